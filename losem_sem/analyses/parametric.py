"""Purcell's parametric G×E model, for any twin model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..arguments import checked
from ..arrays import Array
from ..data.twin_data import TwinData
from ..engine.kernels import Nodes, Smoother
from ..engine.problem import Problem
from ..errors import DataError, SettingError, choose
from ..inference.fits import Fits, critical_value
from ..inference.hypotheses import clearly_present, test_row, wald
from ..syntax.model import TwinModel, names
from ..syntax.moderation import by_source, chosen_parameters, coefficient, moderated
from ..threads import one_thread
from .fitted import Fitted, confidence, is_robust, likelihood_statistics
from .moderator import Moderator
from .parametric_search import Search
from .sample import Sample, draw
from .tables import estimate_tables, histogram
from .trend import main_effect, restorer


@one_thread
def _tests(sample: Sample, fits: Fits, search: Search, starts: Array, sets: dict[str, list[str]]) -> pd.DataFrame:
    """Tests that each set of coefficients is zero."""
    table, theta, found = fits.problem.structure.table, fits.solution.theta, fits.covariance
    names, covariance = fits.problem.structure.names, found.lifted[..., 0]
    # The slope of a path that may be zero is not identified, so it stays out of the Wald tests.
    regular = np.ones(len(names), dtype=bool)
    for source, members in by_source(table).items() if table.sources else ():
        own = np.isin(names, members)
        first = own & [not parameter.order for parameter in table.parameters]
        regular[own] = (
            source == "E"
            or fits.problem.structure.linear
            or clearly_present(theta[first, 0], covariance[np.ix_(first, first)])
        )
    rows = []
    for name, coefficients in sets.items():
        zero, ratio = np.isin(names, coefficients), math.nan
        if fits.usable[0] and sample.simple:
            fewer = np.hstack([fits.problem.nudged(theta), starts[:, : max(starts.shape[1] // 2, 1)]])
            ratio = float(search.holding(zero).best(fewer).value[0] - fits.solution.value[0]) * len(sample)
        tested = zero & regular
        rows.append(
            test_row(
                name,
                int(zero.sum()),
                ratio,
                wald(theta[tested, 0], covariance[np.ix_(tested, tested)], found.clusters[0]),
            )
        )
    return pd.DataFrame(rows, columns=list(test_row("", 0, 0, (0, 0, 0))))


def _floors(sample: Sample, fits: Fits, traits: Array) -> Array:
    """The least spread of each shared source at each target: the one it has without moderation, for its total.

    A squared path has no slope where it crosses zero, though the variance there is no better known than elsewhere.
    """
    problem = sample.problem(traits=traits)
    plain = Fits(problem, problem.weights, problem.fit(1), sample.cluster, fits.robust)
    shares = {
        (q.name[0], q.trait, q.group): spread
        for q, spread in zip(plain.quantities, plain.estimates.spread[:, 0], strict=True)
        if q.kind == "share" and q.name != "E_share"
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
    return np.nan_to_num(floors)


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
    """The moderator of the pair, or of each twin if they differ."""
    values = data.numbers(data.variable(moderator)[:2], moderator, "moderator")
    differ = (np.abs(values[:, 0] - values[:, -1]) > 1e-12 * np.abs(values[:, 0])).any()
    return values if differ and not pair_mean else data.pair_numbers(moderator, "moderator", True)[:, None]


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
    """Fit a model whose paths and mean are polynomials in the standardised moderator (Purcell, 2002).

    The result has `coefficients`, and `tests` with likelihood-ratio and Wald tests. A moderator that differs
    between twins moderates each twin's own paths, and both twins' values enter each mean, by zygosity.

    Parameters
    ----------
    degree, mean_degree
        The degree of the paths, and of the mean (by default the same, and at least 1).
    targets, target_count, pair_mean, level
        As in `losem`.
    form
        "polynomial" for paths, or "exponential" for variances that are the exponential of a polynomial.
    moderate
        The sources or labels to moderate, such as ["A", "e"]. By default, every source.
    residualise
        Take the LOSEM mean curve out first, in place of a polynomial mean.
    standard_errors, starts
        As in `fit`.
    """
    degree, level = limits.whole("degree", degree, 0, limits.DEGREE), confidence(level)
    mean_degree = (0 if residualise else max(degree, 1)) if mean_degree is None else mean_degree
    form = choose("form", form, ["polynomial", "exponential"])
    sample = draw(model.without_covariate(moderator), data, moderator, lambda: _read(data, moderator, pair_mean))
    values, per_twin = Moderator(moderator, sample.moderator), sample.moderator.shape[1] == 2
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
    traits, curves = sample.observations.traits, None
    if residualise:
        if per_twin or sample.categories:
            raise SettingError(
                "Residualising needs a continuous trait and a moderator of the pair. Raise `mean_degree` instead."
            )
        smoother = Smoother(Nodes(values.values[:, 0], values.paper_bandwidth), values.paper_bandwidth)
        traits, curves = main_effect(sample, smoother, distinct)
    inputs = (values.values - values.mean) / values.sd
    search = Search.of(sample, table, traits, inputs, max(degree, mean_degree))
    problem = search.exact
    first = problem.starts(limits.whole("starts", starts, 1, limits.STARTS))
    sites = np.tile((distinct - values.mean) / values.sd, (inputs.shape[1], 1))
    restore, widening = None, np.ones(1)
    if curves is not None:
        restore, widening = (
            restorer(problem, curves),
            smoother.widening(lambda at: np.ones((len(smoother.points), len(at))), sample.scale, distinct),
        )
    robust = is_robust(standard_errors, sample)
    fits = Fits(problem, problem.weights, search.best(first), sample.cluster, robust, sites, restore, widening)
    fits = (
        replace(fits, floor=_floors(sample, fits, traits))
        if len(by_source(sample.table).keys() & set("ADCT")) > 1
        else fits
    )
    tables = estimate_tables(fits, fits.intervals(critical_value(level)), distinct, order=order)
    tables["tests"] = lambda: _tests(sample, fits, search, first, _hypotheses(problem, chosen, moderator, degree))
    tables["moderator"] = lambda: histogram(values.values.ravel())
    settings = {
        "moderator": moderator,
        "pair_mean": pair_mean,
        "per_twin": per_twin,
        "degree": degree,
        "mean_degree": mean_degree,
    }
    settings |= {"form": form, "moderate": list(chosen), "residualise": residualise, "starts": starts, "level": level}
    settings["standard_errors"] = "robust" if robust else "normal"
    statistics = {"pairs": len(sample)} | likelihood_statistics(
        sample, float(fits.solution.value[0]), len(table.parameters)
    )
    statistics |= {"moderator_mean": values.mean, "moderator_sd": values.sd}
    result = Fitted("parametric", sample, fits, settings, statistics, tables, distinct, order)
    if search.pinched(fits.solution):
        result.notes.append(
            f"E falls to nearly zero within the range of {moderator}, so a few pairs steer this fit. "
            "Compare it with the exponential form, or with a curve."
        )
    return result
