"""What a family has to say, with the answers that suit a continuous trait of known zygosity."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ..data.selection import Selection
from ..data.twin_data import TwinData
from ..engine.observations import Observations
from ..engine.quantities import Quantities
from ..engine.semopy_fit import GroupObjective
from ..engine.semopy_model import GroupModel
from ..engine.starts import Starts
from ..engine.structure import Structure
from ..errors import SettingError
from ..optimize.weights import Weights
from ..specification.model import TwinModel
from ..specification.table import PairTable
from ..support import Array
from .likelihood import Likelihood


@dataclass(frozen=True)
class Scores:
    """What a family is chosen by. Arrays have a row for every pair of the data; `selection` says which are kept.

    `values` are the traits as they will be analysed, and `as_read` before any twins were swapped or left out.
    `orders` has the categories of the traits that are ordered categories, whose values are then ranks. The
    analysis may be `comparing` variances between values of a moderator, and may fit many times `along` one.
    """

    model: TwinModel
    data: TwinData
    table: PairTable
    values: Array
    as_read: Array
    orders: dict[str, list[str]]
    sex: Array
    chances: Array
    selection: Selection
    estimator: str
    comparing: bool = False
    along: bool = False

    @property
    def uncertain(self) -> bool:
        return bool(((self.chances > 0) & (self.chances < 1) & self.selection.kept[:, None]).any())


class Family(ABC):
    """A kind of trait or pair. To add one, subclass this in a file of its own, and list it in `FAMILIES`."""

    name: ClassVar[str]
    structure_type: ClassVar[Any] = Structure
    starts_type: ClassVar[type[Starts]] = Starts
    is_likelihood = True  # so that −2LL, AIC and normal theory mean something
    regular = True  # whether the usual regularity conditions hold, on which scaled tests and fit indices rest
    has_units = True  # whether the traits have a scale, and so variances, residuals and a distribution
    raw = True  # whether the pairs are real ones, whose distribution can be described and resampled
    sandwich = True  # whether that can differ from the inverse of the information
    location = "mean"
    fitted_by = "full-information maximum likelihood"
    # What `check` tests in turn; and what a saturated model holds equal, in all groups and in one alone.
    equalities: ClassVar[dict[str, str]] = {
        "twin means": "equal means of twins 1 and 2",
        "group means": "and across zygosity",
        "twin variances": "and equal variances of twins 1 and 2",
        "group variances": "and across zygosity too",
    }
    equal_when_saturated: frozenset[str] = frozenset()
    equal_in_same_sex: frozenset[str] = frozenset()

    @classmethod
    @abstractmethod
    def claim(cls, scores: Scores) -> Family | None:
        """The family of these scores if they are of this kind. It may recode them, drop pairs and add notes."""

    @abstractmethod
    def likelihood(self, structure: Structure, observations: Observations) -> Likelihood: ...

    def observed(self, observations: Observations) -> Observations:
        """The observations with whatever else the family reads off them."""
        return observations

    def table(self, table: PairTable) -> PairTable:
        """The table that is fitted in place of one for continuous traits."""
        return table

    def normal_scores(self, table: PairTable, scale: str | None) -> list[str]:
        """The traits that are analysed as normal scores, if the user asks for this `scale`."""
        continuous = dict.fromkeys(v.trait for v in table.observed if v.name not in table.thresholds)
        return [trait for trait in continuous if trait != table.moderating and scale == "normal"]

    def predictive(self, likelihood: Likelihood) -> Likelihood:
        """The likelihood that scores held-out pairs."""
        return likelihood

    def within_one_group(self) -> Family:
        """The family of some pairs that are taken as one group."""
        return self

    def settings(self) -> dict[str, Any]:
        """What is recorded with a result."""
        return {}

    @staticmethod
    def methods(settings: Mapping[str, Any]) -> Iterable[str]:
        """Sentences for the methods text, from what was recorded."""
        return ()

    @staticmethod
    def notes(settings: Mapping[str, Any]) -> Iterable[str]:
        """The same for the summary."""
        return ()

    def along(self, table: PairTable) -> tuple[list[str], list[str]]:
        """The means and thresholds that a moderator must leave equal, and those that a smooth fit lets change."""
        return [], []

    def largest_effects(self) -> Array:
        """Of a moderator on each variable's mean."""
        return np.full(1, np.inf)

    def start_count(self, multimodal: bool, work: int) -> int:
        costly = work > 20_000
        return (8 if costly else 24) if multimodal else (1 if work > 1_000 else 3)

    def wants_profile(self, likelihood: Likelihood, quantities: int, share_sds: Array) -> bool:
        """Whether a small model gets profile intervals by default: if all its limits are quick to find."""
        return likelihood.work * quantities <= 150_000

    def semopy_objective(self, model: GroupModel, columns: Array, weights: Array) -> GroupObjective:
        """One group's part of what semopy's solver minimises."""
        raise SettingError("semopy's engine takes continuous traits of known zygosity. Leave `engine=` out.")

    def working_response(
        self, observations: Observations, used: Array, weight: Array, smooth: Callable[[Array, Array], Array]
    ) -> tuple[Array, Array]:
        """The values and weights of the `used` variables whose least-squares `smooth` is the main effect."""
        return observations.centred[: len(used)][used].T, weight

    def without_effect(self, observations: Observations, effect: Array) -> Observations:
        return replace(observations, traits=observations.traits - effect)

    def rescaled(self, observations: Observations) -> tuple[Family, Observations]:
        """The family and observations of the traits on another scale, where tied ones have a `spread`."""
        return self, observations

    def null_sampler(
        self, structure: Structure, observations: Observations, theta: Array
    ) -> Callable[[Array], Array] | None:
        """A function from standard normal draws to traits without G×E; or None, to shuffle the moderator."""
        return None

    def scarcity(self, observations: Observations, effective: Callable[[Array], Array]) -> tuple[Array, Array]:
        """Which fits are sparse for a reason of this family's, and how many pairs they are worth at most.

        `effective` turns a count for each pair into each fit's effective count, in the zygosity that has less.
        """
        return np.zeros(1, dtype=bool), np.full(1, np.inf)

    def unresolved(self, likelihood: Likelihood, theta: Array, size: Array) -> Array:
        """The parameters (P, fits) of which the likelihood is degenerate at `theta`, so that they may be anything."""
        return np.zeros(theta.shape, dtype=bool)

    def limits(self, items: Quantities, limits: Array, value: Array, steps: Array) -> Array:
        """Wald limits, with those of the family's own quantities remade from the `steps` to either side."""
        return limits

    def complete_data(self, likelihood: Likelihood, weights: Weights, theta: Array) -> tuple[Likelihood, Array] | None:
        """For robust fit indices, the likelihood and expected totals if no value were missing, where they are known."""
        return None

    def described(self, traits: Array, scale: Array) -> dict[str, float]:
        """What `check` says of a group beside its twin correlation."""
        return {}

    def doubt(self) -> Family | None:
        """The family under an assumption that the data cannot rule out, and that the intervals must so allow for."""
        return None

    def alternatives(
        self, table: PairTable, observations: Observations
    ) -> Iterable[tuple[dict[str, Any], Family, Observations]]:
        """The assumptions that the estimates should be shown under, this family's own first."""
        return ()
