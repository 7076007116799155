"""Purcell's parametric G×E model, for any twin model."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..arrays import Array
from ..data.twin_data import TwinData
from ..engine.kernels import Nodes, Smoother
from ..engine.problem import Problem
from ..errors import DataError, SettingError, choose
from ..inference.fits import Fits, critical_value
from ..inference.hypotheses import test_row, wald
from ..syntax.model import TwinModel, names
from ..syntax.moderation import chosen_parameters, coefficient, moderated
from ..threads import one_thread
from .fitted import Fitted, confidence, is_robust, likelihood_statistics
from .moderator import Moderator
from .parametric_search import Search
from .sample import Sample, draw
from .tables import estimate_tables, histogram
from .trend import main_effect, restorer


@one_thread
def _tests(
    sample: Sample, fits: Fits, search: Search, starts: Array, sets: dict[str, list[str]]
) -> pd.DataFrame:
    """Tests that each set of coefficients is zero."""
    problem, theta, rows = fits.problem, fits.solution.theta, []
    for name, coefficients in sets.items():
        zero = np.isin(problem.structure.names, coefficients)
        ratio = statistic = math.nan
        if fits.usable[0]:
            statistic = wald(theta[zero, 0], fits.covariance.lifted[..., 0][np.ix_(zero, zero)])
            if sample.simple:
                fewer = np.hstack([problem.nudged(theta), starts[:, : max(starts.shape[1] // 2, 1)]])
                restricted = search.holding(zero).best(fewer)
                ratio = float(restricted.value[0] - fits.solution.value[0]) * len(sample)
        rows.append(test_row(name, int(zero.sum()), ratio, statistic))
    return pd.DataFrame(rows, columns=list(test_row("", 0, 0, 0)))


def _hypotheses(
    problem: Problem, chosen: dict[str, list[str]], moderator: str, degree: int
) -> dict[str, list[str]]:
    def terms(parameters: Sequence[str], orders: Sequence[int]) -> list[str]:
        return [coefficient(name, moderator, order) for name in parameters for order in orders]

    everything = [name for parameters in chosen.values() for name in parameters]
    sets = {"no moderation": terms(everything, range(1, degree + 1))}
    if len(chosen) > 1:
        sets |= {
            f"no moderation of {name}": terms(parameters, range(1, degree + 1))
            for name, parameters in chosen.items()
        }
    if degree > 1:
        sets[f"degree {degree - 1} is enough"] = terms(everything, [degree])
    sets["no main effect"] = [
        p.name for p in problem.structure.table.parameters if p.kind == "mean" and p.order
    ]
    return {name: coefficients for name, coefficients in sets.items() if coefficients}


def _read(data: TwinData, moderator: str, pair_mean: bool) -> Array:
    """The moderator of the pair, or of each twin if they differ."""
    values = data.numbers(data.variable(moderator)[:2], moderator, "moderator")
    differ = (np.abs(values[:, 0] - values[:, -1]) > 1e-12 * np.abs(values[:, 0])).any()
    return values if differ and not pair_mean else data.pair_numbers(moderator, "moderator", True)[:, None]


@one_thread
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
    sample = draw(model, data, moderator, lambda: _read(data, moderator, pair_mean))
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
    table = moderated(
        sample.table, everything, moderator, degree, mean_degree, form == "exponential", per_twin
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
    fits = Fits(
        problem,
        problem.weights,
        search.best(first),
        sample.cluster,
        robust,
        sites,
        restore,
        widening,
    )
    tables = estimate_tables(fits, fits.intervals(critical_value(level)), distinct, order=order)
    tables["tests"] = lambda: _tests(
        sample, fits, search, first, _hypotheses(problem, chosen, moderator, degree)
    )
    tables["moderator"] = lambda: histogram(values.values.ravel())
    settings = {
        "moderator": moderator,
        "pair_mean": pair_mean,
        "per_twin": per_twin,
        "degree": degree,
        "mean_degree": mean_degree,
    }
    settings |= {
        "form": form,
        "moderate": list(chosen),
        "residualise": residualise,
        "starts": starts,
        "level": level,
    }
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
