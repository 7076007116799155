"""Purcell's parametric G×E model, for any twin model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..arguments import checked
from ..arrays import Array
from ..data.twin_data import TwinData
from ..engine.problem import Problem
from ..errors import DataError, SettingError, choose
from ..inference.errors import Errors
from ..inference.fits import Fits
from ..inference.hypotheses import TEST_COLUMNS, ratio_test, weights_at
from ..inference.intervals import critical_value, wald_intervals
from ..syntax.model import TwinModel, names
from ..syntax.moderation import by_source, chosen_parameters, coefficient, moderated
from ..threads import one_thread
from .fitted import Fitted, confidence, is_robust, likelihood_statistics
from .moderator import Moderator, own_numbers
from .parametric_search import Search
from .sample import Sample, draw
from .tables import counted, estimate_tables, histogram
from .trend import Trend, main_effect_test, without_moderation


@one_thread
def _tests(
    sample: Sample, errors: Errors, search: Search, starts: Array, sets: dict[str, list[str]], smooth: bool
) -> pd.DataFrame:
    """Tests that each set of coefficients is zero. A `smooth` main effect has no coefficients, and its own test."""
    fits, rows = errors.fits, {}
    problem, theta = fits.problem, fits.solution.theta
    for name, coefficients in sets.items():
        zero, ratio, scale = np.isin(problem.structure.names, coefficients), np.nan, np.nan
        if fits.usable[0]:
            held = search.holding(zero)
            fewer = held.best(np.hstack([problem.nudged(theta), starts[:, : max(starts.shape[1] // 2, 1)]]))
            ratio, beside = float(fewer.value[0] - fits.solution.value[0]) * len(sample), held.exact.nudged(fewer.theta)
            weights = weights_at(problem, beside * ~zero[:, None], np.eye(len(zero))[:, ~zero], sample.cluster)
            scale = errors.scaling(weights, [label.rpartition(":")[0] for label in coefficients])
        rows[name] = ratio_test(ratio, int(zero.sum()), scale, sample.simple)
    if smooth:
        rows["no main effect"] = ratio_test(*main_effect_test(sample), 1.0, simple=False)
    return pd.DataFrame(
        [{"hypothesis": name} | row for name, row in rows.items()], columns=["hypothesis", *TEST_COLUMNS]
    )


def _protected(
    coefficients: pd.DataFrame, tests: pd.DataFrame, sets: dict[str, list[str]], level: float
) -> pd.DataFrame:
    """The coefficients, with zero inside the interval of any that a test finds no need for.

    Near zero a path's square has almost no slope, and Wald's interval makes far too much of a small change.
    """
    p_values = tests.set_index("hypothesis").p_value
    sources = [name for name in sets if name.startswith("no moderation of")] or ["no moderation"] * (
        "no moderation" in sets
    )
    unneeded = coefficients.label.isin(
        [label for name in sources if p_values[name] > 1 - level for label in sets[name]]
    )
    return coefficients.assign(
        lower=coefficients.lower.mask(unneeded & (coefficients.lower > 0), 0.0),
        upper=coefficients.upper.mask(unneeded & (coefficients.upper < 0), 0.0),
    )


def _floors(plain: Fits, fits: Fits, degree: int) -> Array:
    """The least spread of each shared source at each target: the one it has without moderation, for its total,
    times what a polynomial of this degree adds to that of a mean.

    A squared path has no slope where it crosses zero, though the variance there is no better known than elsewhere.
    """
    shares = {
        (q.name[0], q.trait, q.group): spread
        for q, spread in zip(plain.quantities, plain.estimates.spread[:, 0], strict=True)
        if q.kind == "share" and (q.name != "E_share" or fits.problem.structure.table.categories)
    }
    values = fits.quantities.values(fits.point(fits.solution.theta))[..., 0]
    totals = {
        (q.trait, q.group): value
        for q, value in zip(fits.quantities, values, strict=True)
        if q.name == "total" and q.component
    }
    floors = np.zeros(values.shape)
    for floor, item in zip(floors, fits.quantities, strict=True):
        if item.kind in ("share", "variance"):
            size = totals.get((item.trait, item.group), 0.0) if item.kind == "variance" else 1.0
            floor[:] = shares.get((item.name[0], item.trait, item.group), 0.0) * size
    pairs, sites = (np.vander(m.ravel(), degree + 1) for m in (fits.problem.observations.inputs[:, :2], fits.sites[0]))
    leverage = np.square(np.linalg.solve(np.linalg.qr(pairs).R.T, sites.T)).sum(axis=0) * len(pairs)
    return np.nan_to_num(floors) * np.sqrt(leverage)


def _hypotheses(problem: Problem, chosen: dict[str, list[str]], moderator: str, degree: int) -> dict[str, list[str]]:
    def terms(parameters: Sequence[str], orders: Sequence[int]) -> list[str]:
        return [coefficient(name, moderator, order) for name in parameters for order in orders]

    everything = [name for parameters in chosen.values() for name in parameters]
    sets = {"no moderation": terms(everything, range(1, degree + 1))}
    if len(chosen) > 1:
        sets |= {
            f"no moderation of {name}": terms(parameters, range(1, degree + 1)) for name, parameters in chosen.items()
        }
    if degree > 1:
        sets[f"degree {degree - 1} is enough"] = terms(everything, [degree])
    sets["no main effect"] = [p.name for p in problem.structure.table.parameters if p.kind == "mean" and p.order]
    return {name: coefficients for name, coefficients in sets.items() if coefficients}


def _read(data: TwinData, moderator: str, pair_mean: bool) -> Array:
    """The moderator of the pair, or of each member if they differ. Twins' own paths need both of their values."""
    values = own_numbers(data, moderator, shared=False)
    if not pair_mean and (np.abs(values[:, 0] - values[:, :2][:, -1]) > 1e-12 * np.abs(values[:, 0])).any():
        values[np.isnan(values[:, :2]).any(axis=1)] = np.nan
    return values


@one_thread
@checked
def parametric(
    model: TwinModel,
    data: TwinData,
    moderator: str,
    degree: int = 1,
    targets: Any = None,
    *,
    mean_degree: int | None = None,
    form: str = "polynomial",
    moderate: str | Sequence[str] | None = None,
    residualise: bool = False,
    pair_mean: bool = False,
    target_count: int = 101,
    level: float = 0.95,
    standard_errors: str = "robust",
    starts: int = 12,
) -> Fitted:
    """Fit a model whose paths are polynomials in the standardised moderator (Purcell, 2002).

    The result has `coefficients`, and `tests` with scaled likelihood-ratio tests. A moderator that differs
    within a family moderates each person's own paths, and both twins' values enter each mean, by zygosity.

    Parameters
    ----------
    degree
        The degree of the paths.
    mean_degree
        The degree of a polynomial mean, as in the textbook model. By default the mean is a straight line, and a
        spline takes any other smooth main effect out first, so that it cannot pass for moderation.
    targets, target_count, pair_mean, level
        As in `losem`.
    form
        "polynomial" for paths, or "exponential" for variances that are the exponential of a polynomial.
    moderate
        The sources or labels to moderate, such as ["A", "e"]. By default, every source.
    residualise
        Take the whole main effect out first, the straight line too.
    standard_errors, starts
        As in `fit`.
    """
    degree, level = limits.whole("degree", degree, 0, limits.DEGREE), confidence(level)
    smooth = residualise or mean_degree is None
    mean_degree = int(not residualise) if mean_degree is None else mean_degree
    form = choose("form", form, ["polynomial", "exponential"])
    sample = draw(model.without_covariate(moderator), data, moderator, lambda: _read(data, moderator, pair_mean))
    own = sample.moderator if pair_mean else sample.own
    values, per_twin = Moderator(moderator, own[:, : 1 + bool(np.ptp(own[:, :2], axis=1).any())]), own.shape[1] > 1
    distinct, order = values.targets(targets, target_count)
    if (count := len(np.unique(values.values))) <= max(
        degree, limits.whole("mean_degree", mean_degree, 0, limits.DEGREE)
    ):
        raise DataError(
            f"'{moderator}' has only {count} distinct values. Use a degree below that, or the categorical analysis."
        )
    chosen = chosen_parameters(sample.table, None if moderate is None else names(moderate))
    everything = {name for parameters in chosen.values() for name in parameters}
    differ = np.abs(values.values[:, 0] - values.values[:, -1]) > 1e-3 * values.sd
    apart = (differ @ sample.observations.chances).tolist()
    table = moderated(
        sample.table, everything, moderator, degree, mean_degree, form == "exponential", apart if per_twin else None
    )
    if len(table.parameters) > limits.PARAMETERS:
        raise SettingError(
            f"This has {len(table.parameters):,} parameters; the limit is {limits.PARAMETERS}. Moderate fewer."
        )
    trend = Trend(sample, linear=not residualise and own.shape == sample.own.shape) if smooth else None
    observations = trend.observations if trend else sample.observations
    search = Search.of(
        sample, table, replace(observations, inputs=(own - values.mean) / values.sd), max(degree, mean_degree)
    )
    problem, robust = search.exact, is_robust(standard_errors, sample)
    first = problem.starts(limits.whole("starts", starts, 1, limits.STARTS))
    pooled = without_moderation(sample, robust)
    solution, pole = search.checked(search.best(first))
    sites = np.tile((distinct - values.mean) / values.sd, (own.shape[1], 1))
    fits = counted(sample, Fits(problem, problem.weights, solution, sample.cluster, robust, sites))[0]
    if trend is not None:
        fits = replace(fits, restore=trend.restorer(problem, distinct), widening=trend.widening(distinct))
    if len(shared := by_source(sample.table).keys() & set("ADCT")) > 1:
        fits = replace(fits, floor=_floors(pooled.fits, fits, degree * (shared <= chosen.keys())))
    errors, hypotheses = Errors(fits, pooled), _hypotheses(problem, chosen, moderator, degree)
    if smooth:
        hypotheses.pop("no main effect", None)
    tables = estimate_tables(fits, wald_intervals(errors, critical_value(level)), distinct, order=order)
    tables["tests"] = lambda: _tests(sample, errors, search, first, hypotheses, smooth)
    tables["moderator"] = lambda: histogram(sample.moderator[:, 0])
    settings = {
        "moderator": moderator,
        "pair_mean": pair_mean,
        "per_twin": per_twin,
        "degree": degree,
        "mean_degree": mean_degree,
        "smooth_mean": smooth,
    }
    settings |= {"form": form, "moderate": list(chosen), "residualise": residualise, "starts": starts, "level": level}
    settings["standard_errors"] = "robust" if robust else "normal"
    statistics = {"pairs": len(sample)} | likelihood_statistics(
        sample, float(solution.value[0]) * len(sample), problem.free, trend.degrees if trend else 0.0
    )
    statistics |= {"moderator_mean": values.mean, "moderator_sd": values.sd}
    result = Fitted("parametric", sample, errors, settings, statistics, tables, distinct, order)
    wald = tables["coefficients"]
    result.tables["coefficients"] = lambda: _protected(wald, result.tests, hypotheses, level)
    if pole:
        result.notes.append(
            f"The likelihood has no maximum: it rises without end as the whole variance vanishes at one pair at an end "
            f"of {moderator}. Use `form='exponential'`, a curve, or a less skewed scale of {moderator}."
        )
    elif search.pinched(solution):
        result.notes.append(
            f"E falls to nearly zero within the range of {moderator}, so a few pairs steer this fit. "
            "Compare it with the exponential form, or with a curve."
        )
    return result
