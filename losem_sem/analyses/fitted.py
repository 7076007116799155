"""What every result can do while its data are still at hand."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..algebra import Poly
from ..arrays import Array
from ..engine.mixture import Mixture
from ..engine.semopy_model import live_model
from ..errors import ModelError, SettingError, choose, listing
from ..inference.errors import Errors
from ..inference.fits import Fits
from ..inference.hypotheses import information_criteria
from ..inference.intervals import critical_value, wald_intervals
from ..inference.model_fit import Solved
from ..inference.resampling import Resampler, percentiles, replicate
from ..reporting.paths import path_table
from ..reporting.result import Result
from ..syntax.model import group_number
from ..syntax.semopy_text import semopy_text
from ..threads import one_thread
from .sample import Sample
from .sensitivity import sensitivity
from .tables import identities, long_table


def confidence(level: float) -> float:
    return limits.number("level", level, 0.5, 0.9999)


def is_robust(standard_errors: str, sample: Sample) -> bool:
    robust = choose("standard_errors", standard_errors, ["robust", "normal"]) == "robust"
    if not robust and not sample.simple:
        raise SettingError(
            "Normal-theory standard errors are wrong with sampling weights or clusters. Keep the robust ones."
        )
    return robust


def likelihood_statistics(sample: Sample, minus2ll: float, parameters: int, taken_out: float = 0.0) -> dict[str, float]:
    """Information criteria need a true likelihood. They also count what a main effect used that was `taken_out`."""
    criteria = information_criteria(minus2ll, parameters + taken_out, len(sample))
    counts = {"parameters": parameters} | ({"main_effect_df": taken_out} if taken_out else {})
    return counts | (criteria if sample.simple else {"minus2ll": minus2ll})


def describe(sample: Sample) -> dict[str, Any]:
    """The settings of a sample's model and data, as they are recorded with a result."""
    model = sample.model
    settings: dict[str, Any] = {
        "model": model.name,
        "traits": sample.table.traits,
        "covariates": model.covariates,
        "groups": list(model.group_names),
    }
    settings |= {"categories": sample.categories, "kurtosis": sample.kurtosis, "mixture": sample.uncertain}
    settings |= {"sex_means": sample.table.sex is not None, "scaled": True}
    return {key: value for key, value in settings.items() if value} | {"data": sample.data.settings}


class Fitted(Result):
    """A result that can still be refitted. `targets` name the columns of `fits`, and `order` is the user's order."""

    def __init__(
        self,
        analysis: str,
        sample: Sample,
        errors: Errors,
        settings: Mapping[str, Any],
        statistics: Mapping[str, Any] | Callable[[], Mapping[str, Any]],
        tables: Mapping[str, Any],
        targets: Array | None = None,
        order: Array | None = None,
    ) -> None:
        super().__init__(
            analysis,
            describe(sample) | dict(settings),
            statistics,
            tables,
            sample.accounting(),
            sample.notes,
            sample.model.syntax,
        )
        self._sample, self._errors, self._targets, self._order = sample, errors, targets, order
        self._fits = fits = errors.fits
        if sample.uncertain:
            self.tables["sensitivity"] = lambda: sensitivity(sample, fits, targets)
        if targets is None:
            self.tables["paths"] = self._paths

    @property
    def minus2ll(self) -> float:
        """The −2LL of a fit to all pairs, without waiting for the fit indices in `statistics`."""
        single = self._targets is None
        return (
            float(self._fits.solution.value[0]) * len(self._sample)
            if single
            else self.statistics.get("minus2ll", np.nan)
        )

    @property
    def solved(self) -> Solved:
        return Solved(self._fits.problem, self._fits.solution, self._sample.cluster)

    def _at(self, target: object) -> tuple[Fits, int]:
        """The fits that hold a target, and its column in them."""
        if self._targets is None:
            if target is not None:
                raise SettingError("This fit has no targets. Leave `target` out.")
            return self._fits, 0
        if len(sites := self._fits.sites) and target is not None:
            mean, sd = (self.statistics[f"moderator_{name}"] for name in ("mean", "sd"))
            place = (limits.number("target", target, -1e100, 1e100) - mean) / sd
            return replace(self._fits, sites=np.full((len(sites), 1), place), restore=None), 0
        for column, own in enumerate(self._targets.tolist()):
            if own == target or own == str(target):
                return self._fits, column
        raise SettingError(f"Give a `target`, such as one of {listing(self._targets.tolist(), 5)}.")

    def _values(self, polys: list[Poly], target: object) -> Array:
        fits, column = self._at(target)
        structure = fits.problem.structure
        values = structure.function(polys, structure.inputs).value(fits.point(fits.solution.theta))[:, column, 0]
        return np.where(
            fits.usable[column] & ~np.broadcast_to(fits.withheld.any(axis=0), fits.columns)[column], values, np.nan
        )

    def semopy_model(self, group: str, target: object = None) -> Any:
        """A live `semopy.Model` of one group's covariances at the estimates, and at a target if there are any."""
        table = self._fits.problem.structure.table
        number = group_number(table, group)
        text = semopy_text(table, number)
        if np.isnan(values := self._values(list(text.labels.values()), target)).any():
            raise ModelError("This fit failed or is not identified, so it has no estimates.")
        pairs = int(self._sample.observations.chances[:, number].sum())
        return live_model(text, dict(zip(text.labels, values.tolist(), strict=True)), pairs)

    def _paths(self, target: object = None) -> pd.DataFrame:
        table = self._fits.problem.structure.table
        if not table.categories:
            return path_table(table, self._values([row.value for row in table.rows], target))
        # The liability is fitted with E at 1, and drawn with the labels' standardised values.
        labels = [item for item in self._fits.quantities if item.kind in ("label", "path")]
        values = self._values([item.value for item in labels], target).tolist()
        return path_table(
            self._sample.model.table(), {item.name: value for item, value in zip(labels, values, strict=True)}
        )

    def diagram(self, target: object = None, path: Any = None) -> Any:
        """The path diagram with the estimates, at a target if there are any."""
        return Result(self.analysis, self.settings, {}, {"paths": self._paths(target)}).plot("diagram", path)

    def zygosity_probabilities(self) -> pd.DataFrame:
        """Each analysed pair's prior and posterior probability of being MZ, by its row in the data.

        These are per-pair values, so they are never saved or reported with the result. A curve or a
        categorical result uses its fit to all pairs.
        """
        sample, fits = self._sample, self._fits
        posterior = sample.p_mz
        if isinstance(likelihood := fits.problem.likelihood, Mixture) and sample.uncertain:
            solution = fits.solution if fits.weights.fits == 1 and self.analysis != "curve" else fits.problem.fit()
            is_mz = [kin.zygosity == "MZ" for kin in sample.table.kins]
            posterior = likelihood.group_chances(solution.theta)[:, is_mz].sum(axis=1)
        return pd.DataFrame({"prior": sample.p_mz, "posterior": posterior}, index=sample.data.index[sample.rows])

    def _tested(self) -> Array:
        """The quantities that tests and bands are about: components and definitions."""
        items = self._fits.quantities
        return np.array([item.component or item.kind == "definition" for item in items])

    @one_thread
    def bootstrap(self, replicates: int = 999, seed: int = 1, progress: bool = True) -> pd.DataFrame:
        """Standard errors and intervals from resampled pairs, or clusters if the data name them.

        Percentiles alone are too close under heavy tails and at a bound, and miss a curve's smoothing bias. So each
        limit is the percentile or Wald's, whichever lies further out.
        """
        sample, fits, wanted = self._sample, self._fits, self._tested()
        resampler, items = Resampler(sample.strata, sample.order, seed), fits.quantities.subset(wanted)

        def refit(count: int) -> Array:
            drawn = [replace(fits.weights, scale=sample.scale * resampler.counts(sample.cluster)) for _ in range(count)]
            return items.values(fits.point(fits.refit(drawn).theta))

        together = max(min(fits.problem.batch // fits.weights.fits, 4_000_000 // len(sample)), 1)
        values = replicate(refit, "replicates", replicates, (len(items), fits.columns), together, progress)
        estimate, level = fits.estimates.value[wanted], self.settings["level"]
        for row, item in enumerate(items):
            if item.kind in ("mean", "prevalence") and item.trait in fits.widening:
                values[row] = estimate[row] + (values[row] - estimate[row]) * fits.widening[item.trait]
        good = np.isfinite(values) & np.isfinite(estimate)[:, None]
        values[~good] = np.nan
        lower, upper = np.stack([percentiles(each, level) for each in values], axis=1)
        se = np.ma.masked_array(values, ~good).std(axis=1, ddof=1).filled(np.nan)
        # At a bound nearly every replicate is on it too, which says nothing of how far off it the truth may be.
        stuck = upper - lower < 1e-3 * fits.estimates.spread[wanted]
        wald = wald_intervals(self._errors, critical_value(level))[:, wanted]
        columns = {"estimate": estimate, "se": np.where(stuck, fits.estimates.spread[wanted], se)}
        outer = stuck | self._errors.refined
        columns["lower"] = np.where(outer, np.fmin(wald[0], lower), lower)
        columns["upper"] = np.where(outer, np.fmax(wald[1], upper), upper)
        columns["failed"] = (~good).sum(axis=1)
        self.settings["bootstrap"] = {"replicates": replicates, "seed": seed}
        self.tables["bootstrap"] = long_table(identities(fits.quantities, wanted), self._targets, columns, self._order)
        return self.tables["bootstrap"]
