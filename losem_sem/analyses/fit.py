"""One fit of a model to all pairs."""

from contextlib import suppress
from functools import partial

import numpy as np

from .. import limits
from ..algebra import ZERO
from ..arguments import checked
from ..data.twin_data import TwinData
from ..errors import ModelError, choose
from ..inference.errors import Errors
from ..inference.fits import Fits
from ..inference.intervals import critical_value, wald_intervals
from ..inference.model_fit import Solved, fit_indices
from ..inference.profile import profile_intervals
from ..syntax.liability import with_thresholds
from ..syntax.model import TwinModel
from ..syntax.saturated import saturate
from ..syntax.table import PairTable
from ..threads import one_thread
from .fitted import Fitted, confidence, is_robust, likelihood_statistics
from .sample import Sample, draw
from .tables import counted, estimate_tables

_QUICK = 150_000  # the work of one evaluation times the limits wanted, up to which profiles are the default


def saturated_table(sample: Sample, equal: frozenset[str] = frozenset(), every_slope: bool = False) -> PairTable:
    table = saturate(sample.table, equal, every_slope)
    return with_thresholds(table) if table.categories else table


@one_thread
def solved(sample: Sample, table: PairTable) -> Solved:
    """Another table, with no local optima, fitted to the same pairs."""
    problem = sample.problem(table)
    return Solved(problem, problem.fit(1), sample.cluster)


@one_thread
def _statistics(sample: Sample, fits: Fits) -> dict[str, float]:
    own = Solved(fits.problem, fits.solution, sample.cluster)
    statistics = {"pairs": len(sample)} | likelihood_statistics(sample, own.minus2ll, fits.problem.free)
    if not fits.problem.mixed and fits.usable[0]:
        full = saturated_table(sample, every_slope=True)
        unrelated = [p.name for p in full.parameters if p.kind in ("covariance", "slope")]
        independent = full.replacing({name: ZERO for name in unrelated if name not in full.sex_parameters})
        with suppress(ModelError):  # some variables are never seen together
            statistics |= fit_indices(own, solved(sample, full), solved(sample, independent), sample.simple)
    return statistics


@checked
def fit(
    model: TwinModel,
    data: TwinData,
    *,
    intervals: str = "auto",
    level: float = 0.95,
    standard_errors: str = "robust",
    starts: int | None = None,
) -> Fitted:
    """Fit a twin model by full-information maximum likelihood.

    Parameters
    ----------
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

    Examples
    --------
    >>> import losem_sem as ls
    >>> round(ls.fit(ls.model("ace", "bmi"), ls.example("australian")).statistics["minus2ll"], 1)
    18125.3
    """
    return fit_sample(draw(model, data), intervals, level, standard_errors, starts)


@one_thread
def fit_sample(
    sample: Sample,
    intervals: str = "auto",
    level: float = 0.95,
    standard_errors: str = "robust",
    starts: int | None = None,
) -> Fitted:
    intervals, critical = (
        choose("intervals", intervals, ["auto", "profile", "wald"]),
        critical_value(confidence(level)),
    )
    robust = is_robust(standard_errors, sample)
    problem = sample.problem()
    solution = problem.fit(None if starts is None else limits.whole("starts", starts, 1, limits.STARTS))
    fits = counted(sample, Fits(problem, problem.weights, solution, sample.cluster, robust))[0]
    errors = Errors(fits)
    if intervals == "auto":
        small = len(problem.structure.names) <= 30 and not problem.structure.rugged
        quick = small and problem.likelihood.work * len(fits.quantities) <= _QUICK
        if problem.mixed:  # whose likelihood is far from quadratic unless it pins heritability down well
            shares = fits.quantities.of_kind("share")
            quick = (
                small
                and len(sample) * len(sample.table.traits) ** 3 <= 20_000
                and bool((fits.estimates.spread[shares] > 0.075).any())
            )
        intervals = "profile" if quick else "wald"
    bounds = wald_intervals(errors, critical)
    notes = []
    if intervals == "profile" and fits.usable[0]:
        profiled = profile_intervals(errors, critical)[..., None]
        bounds = np.where(np.isnan(profiled), bounds, profiled)
        missed = np.any(np.isnan(profiled), axis=0)[:, 0] & (fits.estimates.spread[:, 0] > 0)
        missed &= fits.quantities.of_kind("variance", "share", "correlation", "definition")
        names = dict.fromkeys(
            " ".join(filter(None, [item.name, item.trait, item.group]))
            for item, bad in zip(fits.quantities, missed, strict=True)
            if bad
        )
        notes = [f"No profile limit was found for {', '.join(names)}; Wald's stands in."] * bool(names)
    settings = {"intervals": intervals, "level": level, "standard_errors": "robust" if robust else "normal"}
    result = Fitted("fit", sample, errors, settings, partial(_statistics, sample, fits), estimate_tables(fits, bounds))
    result.notes += notes
    return result
