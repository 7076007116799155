"""The result of one model, which can go on to further steps while its sample is at hand."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, wraps
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from ..engine.observations import Observations
from ..engine.parts import parts
from ..engine.quantities import Quantity
from ..engine.standardized import standardized
from ..engine.structure import Structure
from ..errors import DataError, SettingError, listing
from ..inference.bootstrap import bootstrap
from ..inference.estimates import Fits
from ..inference.intervals import critical_value, wald_intervals
from ..inference.uncertainty import Uncertainty
from ..moderation.targets import Targets
from ..optimize.weights import Weights
from ..reporting.record import Figures, Record
from ..reporting.summary import Section, by_kind, few_targets, wide
from ..sample.sample import Sample
from ..support import Array, one_thread, plain
from .at_target import Diagram, live_group, paths_at
from .model_result import ModelResult
from .pooling import pooled_table, pooled_tables
from .sensitivity import sensitivity
from .tables import further_table, identities, long_table
lazy from ..reporting import estimate_plots
lazy from ..reporting.source_plots import shares


class State(NamedTuple):
    """What further steps need. `targets` name the columns of the fits."""

    sample: Sample
    errors: Uncertainty
    targets: Targets | None = None


class _Repeatable(pd.DataFrame):
    """The table of a step that has been taken. Calling it takes the step again."""

    _metadata: ClassVar[list[str]] = ["again"]

    def __call__(self, *args: Any, **kwargs: Any) -> pd.DataFrame:
        return self.again(*args, **kwargs)


class Step:
    """A method whose table joins the result. From then on its name is that table too, before and after `load`.

    A loaded result has no data, so a call gives the saved table if it was saved as asked for.
    """

    def __init__(self, method: Callable[..., pd.DataFrame], table: str = "") -> None:
        self.method, self.table = method, table or method.__name__

    def __get__(self, result: Fitted | None, owner: type) -> Callable[..., pd.DataFrame]:
        if result is None:
            return self.method
        bound = wraps(self.method.__get__(result))(partial(self._take, result))
        if self.method.__name__ not in result.tables:
            return bound
        table = _Repeatable(result.tables[self.table])
        table.again = bound
        return table

    def _take(self, result: Fitted, /, *args: Any, **kwargs: Any) -> pd.DataFrame:
        call, name = inspect.signature(self.method).bind(result, *args, **kwargs), self.method.__name__
        saved = result.settings.get(name, {})
        if result._imputed:
            for own in result._imputed:
                self._take(own, *args, **kwargs)
            result.settings |= result._imputed[0].settings
            result.tables.update(pooled_tables(result._imputed))
        elif (
            result._kept
            or self.table not in result.tables
            or any(saved.get(k) != v for k, v in _recorded(call).items())
        ):
            result._state()
            table = one_thread(self.method)(result, *args, **kwargs)
            if result._doubted and "lower" in table:
                table = spanning(table, one_thread(self.method)(result._doubted, *args, **kwargs))
            result.tables[self.table] = table
            call.apply_defaults()
            result.settings[name] = _recorded(call)
        return result.tables[self.table]


def _recorded(bound: inspect.BoundArguments) -> dict[str, Any]:
    return {name: plain(value) for name, value in bound.arguments.items() if name not in ("self", "progress")}


def spanning(table: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """The table with intervals that hold the `other`'s too."""
    lower, upper = np.fmin(table.lower, other.lower), np.fmax(table.upper, other.upper)
    return table.assign(lower=lower.where(table.lower.notna()), upper=upper.where(table.upper.notna()))


def _spanning(tables: Mapping[str, pd.DataFrame], others: Mapping[str, pd.DataFrame], name: str) -> pd.DataFrame:
    return spanning(tables[name], others[name])


class Fitted(ModelResult):
    steps: ClassVar[tuple[str, ...]] = ("bootstrap", "seed")
    _kept: State | None = None
    _doubted: Self | None = None

    @classmethod
    def keeping(cls, state: State, settings: Mapping[str, Any], statistics: Any, tables: Mapping[str, Any]) -> Self:
        sample, fits = state.sample, state.errors.fits
        result = cls.of(
            sample, {**settings, "standard_errors": "robust" if fits.robust else "normal"}, statistics, tables
        )
        result._kept = state
        if len(sample.table.traits) > 1 and sample.table.named_sources and parts(fits.problem.structure):
            result.tables["parts"] = partial(result._further, parts)
        result.tables["standardized"] = partial(result._standardized)
        if any(sample.family.alternatives(sample.table, sample.observations)):
            result.tables["sensitivity"] = partial(sensitivity, sample, fits, state.targets)
        return result

    def _limits(self, errors: Uncertainty) -> Array:
        """The intervals of some quantities, of the kind that this result has."""
        return wald_intervals(errors, critical_value(self.settings["level"]))

    @one_thread
    def _further(self, more: Callable[[Structure], Sequence[Quantity]]) -> pd.DataFrame:
        _, errors, targets = self._state()
        wider = errors.also(more)
        return further_table(wider.fits, self._limits(wider), targets, len(errors.fits.quantities))

    def _standardized(self) -> pd.DataFrame:
        table = self._further(standardized).rename(columns={"quantity": "label", "other_trait": "cell"})
        first = [*table.filter(like="target"), "label"]
        return table[[*first, *table.columns.drop([*first, "trait"])]].assign(defined=False)

    def _allow_for_doubt(self, again: Callable[[Sample], Self]) -> Self:
        """Widen the intervals to span those under the family's other assumption. `again` is the same analysis."""
        sample = self._state().sample
        if (family := sample.family.doubt()) and not sample.table.saturated:
            self._doubted = other = again(replace(sample, family=family))
            own = self.tables.copy()
            for name in {"components", "parameters", "coefficients", "factors", "parts", "standardized"}.intersection(
                own
            ):
                self.tables[name] = partial(_spanning, own, other.tables, name)
        return self

    def _state(self) -> State:
        if self._imputed:
            raise SettingError("That belongs to one imputation. Analyse one of the data's `imputations` by itself.")
        if self._kept is None:
            raise SettingError("That needs the data, which a loaded result does not have. Run the analysis again.")
        return self._kept

    def _follow(self, steps: Mapping[str, Any], progress: bool) -> None:
        if steps.get("bootstrap"):
            self.bootstrap(steps["bootstrap"], steps.get("seed", 1), progress)

    @property
    def minus2ll(self) -> float:
        """The −2LL, where the result has one."""
        return self.statistics.get("minus2ll", np.nan)

    def _at(self, target: object) -> tuple[Fits, int]:
        """The fits that hold a target, and its column in them."""
        _, errors, targets = self._state()
        names = [None] if targets is None else targets.values.tolist()
        for column, own in enumerate(names):
            if own in (target, str(target)):
                return errors.fits, column
        remedy = "Leave `target` out" if targets is None else f"Give a `target`, such as one of {listing(names, 5)}"
        raise SettingError(f"This result has no fit at {target}. {remedy}.")

    def _near(self, fits: Fits, column: int, target: object) -> tuple[Observations, Weights]:
        """The observations and weights that a target's moments are taken from."""
        return fits.problem.observations, fits.weights[column : column + 1]

    @one_thread
    def semopy_model(self, group: str, target: object = None) -> Any:
        """One group's covariance model as a live `semopy.Model`.

        Parameters
        ----------
        group
            Such as "MZ".
        target
            The value or category of the moderator, if there is one.

        Returns
        -------
        semopy.Model
            At the joint estimates, and loaded with the group's observed, weighted covariances. `inspect()` shows the
            joint standard errors, and `semplot` and `predict_factors` work. `calc_stats`, `report` and `fit` would
            take the group for the whole, and are refused.

        Examples
        --------
        >>> import losem_sem as ls
        >>> live = ls.fit(ls.model("ae", "bmi"), ls.example("australian")).semopy_model("MZ")
        >>> live.predict_factors().shape
        (1792, 4)
        """
        fits, column = self._at(target)
        return live_group(self._state().sample, fits, column, group, *self._near(fits, column, target))

    def diagram(self, target: object = None, path: Any = None, *, standardized: bool = False) -> Any:
        """The path diagram with the estimates.

        Parameters
        ----------
        target
            The value or category of the moderator, if there is one.
        path
            A .png, .svg or .pdf file to write it to.
        standardized
            Show the standardised solution.

        Returns
        -------
        matplotlib.figure.Figure
        """
        saved = self.tables.get("paths") if target is None else None
        paths = self._paths(target) if saved is None or (standardized and "standardized" not in saved) else saved
        return Diagram({}, {}, {"paths": paths}).plot("standardized" if standardized else None, path)

    def _paths(self, target: object) -> pd.DataFrame:
        if self._imputed:
            return pooled_table([own._paths(target) for own in self._imputed], self.settings["level"])
        return paths_at(self._state().sample, *self._at(target))

    def zygosity_probabilities(self) -> pd.DataFrame:
        """Each analysed pair's probability of being MZ.

        Returns
        -------
        pandas.DataFrame
            `prior` and `posterior`, by the pair's row in the data. These are per-pair values, so they are never saved
            or reported with the result. A curve or a categorical result uses its fit to all pairs.
        """
        if self._imputed:
            each = [own.zygosity_probabilities() for own in self._imputed]
            return pooled_table(each, self.settings["level"])
        sample, errors, targets = self._state()
        if not sample.family.raw:
            raise DataError("Each pair's probability needs raw data, and these are published moments.")
        fits, certain = errors.fits, sample.observations.certain
        theta = (fits.solution if targets is None or len(fits.sites) else fits.problem.fit()).theta
        posterior = np.where(certain, sample.p_mz, fits.problem.likelihood.group_chances(theta) @ sample.table.is_mz)
        return pd.DataFrame({"prior": sample.p_mz, "posterior": posterior}, index=sample.index)

    def _long(self, wanted: Array, columns: Mapping[str, Any]) -> pd.DataFrame:
        _, errors, targets = self._state()
        return long_table(identities(errors.fits.quantities, wanted), targets, columns)

    @Step
    def bootstrap(self, replicates: int = 999, seed: int = 1, progress: bool = True) -> pd.DataFrame:
        """Standard errors and intervals from resampled pairs, or clusters if the data name them.

        Parameters
        ----------
        replicates, seed
            How many samples are drawn, and from which seed.
        progress
            Whether a terminal shows a progress bar.

        Returns
        -------
        pandas.DataFrame
            Like `components`, with the number of refits that `failed`.
        """
        sample, errors, _ = self._state()
        columns = bootstrap(sample, errors, self.settings["level"], replicates, seed, progress)
        return self._long(errors.fits.quantities.tested, columns)

    def _moderator(self) -> str:
        return "the pair's mean " * self.settings["pair_mean"] + " and ".join(self.moderators)

    def _estimates(self) -> Iterable[Section]:
        table = few_targets(self.plotted())
        rows, caption = [*table.filter(like="target")], f" by {' and '.join(self.moderators)} (SE)"
        yield from by_kind(table, rows, caption)
        if "parts" in self.tables and len(paired := few_targets(self.parts).query("quantity.str.startswith('rP')")):
            yield f"Parts of the phenotypic correlations{caption}", wide(paired, rows)

    def _sections(self) -> Iterator[Section]:
        yield from super()._sections()
        if "bootstrap" in self.tables and "target" in (table := few_targets(self.tables["bootstrap"])):
            yield from by_kind(table, [*table.filter(like="target")], " (bootstrap SE)")

    def _figures(self, against: Sequence[Record], truth: pd.DataFrame | None) -> Figures:
        found = super()._figures(against, truth)
        if self.components.quantity.str.endswith("_share").any() and "target" in self.components:
            found["shares"] = "The sources' shares of the variance.", partial(shares, self)
        if "factors" in self.tables:
            found["factors"] = (
                "The latent traits' estimates with their intervals.",
                partial(estimate_plots.factors, self, truth),
            )
        if "parts" in self.tables:
            found["parts"] = (
                "What the traits' variances and correlations consist of.",
                partial(estimate_plots.parts, self),
            )
        if not self.tables["parameters"].defined.any():
            return found
        own: Figures = {
            "definitions": (
                "The := definitions, with their intervals.",
                partial(estimate_plots.definitions, self, truth),
            )
        }
        return found | own if self.tables["components"].quantity.str.endswith("_share").any() else own | found
