"""One fit of a model to all pairs."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd

from .. import limits
from ..data.twin_data import TwinData
from ..errors import ModelError, choose
from ..inference.estimates import Fits
from ..inference.intervals import critical_value, wald_intervals
from ..inference.model_fit import Solved, fit_indices, likelihood_statistics
from ..inference.precision import counted
from ..inference.profile import profile_intervals
from ..inference.uncertainty import Uncertainty
from ..reporting.record import Figures, Record
from ..reporting.summary import Section, readable
from ..results.at_target import Diagram, paths_at
from ..results.fitted import Fitted, State
from ..results.tables import estimate_tables
from ..sample.draw import draw
from ..sample.sample import Sample
from ..specification.model import TwinModel
from ..support import Array, checked, one_thread
from .imputed import over_imputations
from .options import confidence, engine_and_estimator, is_robust


class Fit(Fitted):
    analysis, heading = "fit", "Twin model"
    captions: ClassVar[dict[str, str]] = {"bootstrap": "Bootstrap"}

    @property
    def minus2ll(self) -> float:
        """The −2LL, without waiting for the fit indices in `statistics`."""
        return solved(self).minus2ll if self._kept and self._kept.sample.family.is_likelihood else super().minus2ll

    def _estimates(self) -> Iterable[Section]:
        shown = {"components": "Components", "factors": "Latent traits", "parts": "Parts", "parameters": "Parameters"}
        shown |= {"standardized": "Standardised solution"} if "factors" in self.tables else {}
        return [(caption, readable(self.tables[name])) for name, caption in shown.items() if name in self.tables]

    def _own_methods(self) -> Iterable[str]:
        tested = "Its fit was tested against a saturated model, with robust CFI, TLI and RMSEA."
        return [*[tested] * ("cfi" in self.statistics), *super()._own_methods()]

    def _limits(self, errors: Uncertainty) -> Array:
        return _intervals(errors, self.settings["intervals"], critical_value(self.settings["level"]))[0]

    def _figures(self, against: Sequence[Record], truth: pd.DataFrame | None) -> Figures:
        return super()._figures(against, truth) | Diagram({}, {}, {"paths": self.paths})._figures((), None)


def solved(result: Fit) -> Solved:
    fits = result._state().errors.fits
    return Solved(fits.problem, fits.solution)


def _intervals(errors: Uncertainty, kind: str, critical: float) -> tuple[Array, list[str]]:
    """The limits, and the quantities for which Wald's stand in for a profile's."""
    bounds, fits = wald_intervals(errors, critical), errors.fits
    if kind != "profile" or not fits.usable[0]:
        return bounds, []
    profiled, items = profile_intervals(errors, critical)[..., None], fits.quantities
    wanted = items.of_kind("variance", "share", "correlation", "definition") & (fits.estimates.sd[:, 0] > 0)
    lacking = items.subset(wanted & np.isnan(profiled).any(axis=(0, 2)))
    missed = dict.fromkeys(" ".join(filter(None, [q.name, q.trait, q.group])) for q in lacking)
    return np.where(np.isnan(profiled), bounds, profiled), list(missed)


@one_thread
def _statistics(sample: Sample, fits: Fits) -> dict[str, float]:
    own = Solved(fits.problem, fits.solution)
    statistics = {"pairs": len(sample)} | likelihood_statistics(sample, own.minus2ll, fits.problem.free)
    if sample.family.regular and fits.usable[0]:
        with suppress(ModelError):  # some variables are never seen together
            statistics |= fit_indices(sample, own)
    return statistics


@checked
@over_imputations
def fit(
    model: TwinModel,
    data: TwinData,
    *,
    intervals: str = "auto",
    level: float = 0.95,
    standard_errors: str = "robust",
    starts: int | None = None,
    engine: str = "fast",
    estimator: str = "ML",
) -> Fit:
    """Fit a twin model by full-information maximum likelihood.

    Parameters
    ----------
    model, data
        From `model` or `TwinModel`, and from `TwinData` or `example`.
    intervals
        "profile" or "wald". By default they are profile-likelihood intervals where those are quick.
        Both kinds are scaled by the sandwich.
    level
        The coverage of the intervals.
    standard_errors
        "robust" for the sandwich (MLR in lavaan and Mplus), or "normal" for errors and intervals that
        assume normality, as OpenMx's do.
    starts
        How many starting values to try. The default depends on how prone the model is to local optima.
    engine
        "semopy" finds the same estimates with semopy's own covariances, gradients and solver, more slowly. It takes
        continuous traits of known zygosity.
    estimator
        With that engine, "ULS", "GLS" or "WLS" are semopy's least-squares estimators, on the complete pairs.

    Returns
    -------
    Result
        With `components`, `parameters`, `standardized` and `statistics`; where they apply, `factors` and `parts`; and
        the methods `bootstrap`, `diagram` and `semopy_model`.

    Examples
    --------
    >>> import losem_sem as ls
    >>> round(ls.fit(ls.model("ace", "bmi"), ls.example("australian")).statistics["minus2ll"], 1)
    18125.3
    """
    engine, estimator = engine_and_estimator(engine, estimator)
    return fit_sample(draw(model, data, estimator=estimator), intervals, level, standard_errors, starts, engine)


@one_thread
def fit_sample(
    sample: Sample,
    intervals: str,
    level: float,
    standard_errors: str = "robust",
    starts: int | None = None,
    engine: str = "fast",
) -> Fit:
    intervals, critical = choose("intervals", intervals, ["auto", "profile", "wald"]), critical_value(confidence(level))
    robust, asked = is_robust(standard_errors, sample), intervals
    starts = None if starts is None else limits.whole("starts", starts, 1, limits.STARTS)
    problem = sample.problem()
    solution = problem.fit_with_semopy(problem.weights, starts) if engine == "semopy" else problem.fit(starts)
    fits = counted(sample, Fits(problem, problem.weights, solution, robust))
    errors, items = Uncertainty(fits), fits.quantities
    if intervals == "auto":
        small, sds = len(problem.generic) <= 30 and not problem.structure.overidentified, fits.estimates.sd
        quick = small and sample.family.wants_profile(problem.likelihood, len(items), sds[items.of_kind("share")])
        intervals = "profile" if quick else "wald"
    bounds, missed = _intervals(errors, intervals, critical)
    tables = estimate_tables(fits, bounds) | {"paths": partial(paths_at, sample, fits, 0)}
    settings = {"intervals": intervals, "level": level, "engine": engine}
    result = Fit.keeping(State(sample, errors), settings, partial(_statistics, sample, fits), tables)
    result.notes += [f"No profile limit was found for {', '.join(missed)}; Wald's stands in."] * bool(missed)
    margins = zip(problem.structure.table.parameters, problem.space.at_bound(solution.theta)[:, 0], strict=True)
    result.notes += [
        f"The estimates lie on the edge of {p.name.removeprefix('margin of ')}." for p, at in margins if p.margin and at
    ]
    return result._allow_for_doubt(partial(fit_sample, intervals=asked, level=level, standard_errors=standard_errors))
