"""Continuous traits with a floor or a ceiling, at which a score says only that it would have lain there or beyond."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...engine.observations import Observations
from ...engine.structure import Structure
from ...errors import DataError, ModelError
from ...support import Array
from ...support.normal import truncated
from ..factored import factored
from ..family import Family, Scores
from ..likelihood import Likelihood
from ..normal import Normal
from .likelihood import IntervalLikelihood

Limits = tuple[tuple[str, float, float], ...]  # a trait, its floor and its ceiling


def censoring(scores: Scores, traits: Iterable[str]) -> Limits:
    """The limits of those `traits` that have a score at one."""
    found = []
    for trait in traits:
        floor, ceiling = scores.model.limits(trait)
        if np.isinf([floor, ceiling]).all():
            continue
        if scores.model.scale == "normal":
            raise ModelError("A floor or ceiling is on the measured scale. Leave `scale=` out.")
        values = scores.values[scores.selection.kept][:, scores.table.variables_of(trait)]
        low, high, seen = np.sum(values <= floor), np.sum(values >= ceiling), np.sum(~np.isnan(values))
        if scores.data.is_adjusted(trait) or trait == scores.table.moderating:
            raise DataError(
                f"'{trait}' cannot be censored as a residual or as the moderator. Adjust with `covariates=`."
            )
        if seen - low - high < 10:
            raise DataError(
                f"Under ten scores of '{trait}' lie between its floor and ceiling. Check `floor=` and `ceiling=`."
            )
        for name, limit, count in (("floor", floor, low), ("ceiling", ceiling, high)):
            if np.isfinite(limit):
                scores.selection.notes.append(
                    f"{trait} is censored at a {name} of {limit:g}, where {count / seen:.0%} of its scores lie."
                )
        found += [(trait, floor, ceiling)] * bool(low + high)
    return tuple(found)


def is_pairwise(scores: Scores, limited: Iterable[str], censored: bool) -> bool:
    """Whether the full likelihood would take too long, with intervals in the `limited` traits.

    Its work grows eightfold with each interval after the first, and a curve needs it hundreds of times.
    """
    intervals = sum(int(scores.table.variables_of(trait).sum()) for trait in limited)
    return intervals > (2 if scores.along else 4) or len(scores.table.observed) > (4 if censored else 8)


def refuse_mixture(scores: Scores) -> None:
    if scores.uncertain or scores.model.kurtosis:
        raise ModelError(
            "A floor or ceiling, or an ordinal trait beside a continuous one, needs known zygosity and no `kurtosis`. "
            "Use the pairs of known zygosity, or fit one trait without its limits."
        )


@dataclass(frozen=True)
class Censored(Family):
    """`ends` are each variable's floor and ceiling, and `censored` the same by trait."""

    censored: Limits
    ends: tuple[tuple[float, float], ...]
    pairwise: bool
    name = "censored"

    @staticmethod
    def ends_of(scores: Scores, censored: Limits) -> tuple[tuple[float, float], ...]:
        ends = {trait: (floor, ceiling) for trait, floor, ceiling in censored}
        return tuple(ends.get(variable.trait, (-np.inf, np.inf)) for variable in scores.table.observed)

    @classmethod
    def claim(cls, scores: Scores) -> Family | None:
        if not (censored := censoring(scores, scores.table.traits)):
            return None
        refuse_mixture(scores)
        return cls(censored, cls.ends_of(scores, censored), is_pairwise(scores, [own[0] for own in censored], True))

    @property
    def is_likelihood(self) -> bool:  # type: ignore[override]
        return not self.pairwise

    def observed(self, observations: Observations) -> Observations:
        floors, ceilings = np.array(self.ends).T
        censored = (observations.traits >= ceilings).astype(np.int8) - (observations.traits <= floors)
        return replace(
            observations,
            traits=observations.traits.clip(floors, ceilings),
            censored=censored if self.censored else None,
        )

    def likelihood(self, structure: Structure, observations: Observations) -> Likelihood:
        return factored(partial(IntervalLikelihood, pairwise=self.pairwise), structure, observations)

    def settings(self) -> dict[str, Any]:
        ends = {
            "floor": {t: a for t, a, _ in self.censored if a > -np.inf},
            "ceiling": {t: b for t, _, b in self.censored if b < np.inf},
        }
        return ends | {"pairwise": self.pairwise}

    @staticmethod
    def methods(settings: Mapping[str, Any]) -> Iterable[str]:
        for end in ("floor", "ceiling"):
            yield from (
                f"Scores of {trait} at its {end} of {at:g} were censored."
                for trait, at in settings.get(end, {}).items()
            )

    @staticmethod
    def notes(settings: Mapping[str, Any]) -> Iterable[str]:
        return ["Fitted by pairwise likelihood, which has scaled tests but no AIC."] * ("pairwise" in settings)

    def start_count(self, multimodal: bool, work: int) -> int:
        return super().start_count(multimodal, work) if work < 5_000 else 1 + 2 * multimodal

    def wants_profile(self, likelihood: Likelihood, quantities: int, share_sds: Array) -> bool:
        return not self.pairwise and super().wants_profile(likelihood, quantities, share_sds)

    def working_response(
        self, observations: Observations, used: Array, weight: Array, smooth: Callable[[Array, Array], Array]
    ) -> tuple[Array, Array]:
        """The EM algorithm of a Tobit regression: a censored score is replaced by what is expected beyond its limit."""
        values = filled = super().working_response(observations, used, weight, smooth)[0]
        side, left = np.zeros(values.shape) if observations.censored is None else observations.censored[:, used], 0.0
        for _ in range(40 * bool(side.any())):
            residual = filled - (fitted := smooth(filled, weight))
            sd, beyond = np.sqrt((np.sum(weight * residual**2) + left) / weight.sum()), side != 0
            shift, variance = truncated((side * (values - fitted) / sd)[beyond], np.full(beyond.sum(), np.inf))
            before, filled, left = filled, values.copy(), sd**2 * weight[beyond] @ variance
            filled[beyond] = fitted[beyond] + side[beyond] * sd * shift
            if np.abs(filled - before).max() < 3e-3 * sd:
                break
        return filled, weight

    def rescaled(self, observations: Observations) -> tuple[Family, Observations]:
        return Normal(), replace(observations, censored=None)
