"""The categorical G×E model: a fit in each category, and tests that the categories agree."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from .. import limits
from ..arguments import checked
from ..arrays import Array, distinct_rows
from ..data.twin_data import TwinData
from ..data.values import as_categories
from ..data.zygosity import listed
from ..engine.problem import Problem
from ..engine.solver import Solution, Space, minimise
from ..engine.splines import Spline
from ..engine.weights import Weights
from ..errors import DataError, SettingError
from ..inference.errors import Errors
from ..inference.fits import Fits
from ..inference.hypotheses import chi2_weights, information, ratio_test
from ..inference.intervals import critical_value, wald_intervals
from ..syntax.model import TwinModel
from ..syntax.moderation import by_source
from ..threads import one_thread
from .fitted import Fitted, confidence, is_robust, likelihood_statistics
from .moderator import own_numbers
from .sample import Sample, draw
from .tables import counted, estimate_tables
from .trend import Trend, without_moderation


def _cut_points(cuts: float | Sequence[float]) -> tuple[list[float], list[str]]:
    """The sorted cut points, and the names of the categories between them."""
    edges = sorted({limits.number("A cut point", cut, -1e300, 1e300) for cut in listed(cuts)})
    if not edges:
        raise SettingError("`cuts` needs at least one cut point.")
    return edges, [
        f"below {edges[0]:g}",
        *(f"{a:g} to below {b:g}" for a, b in pairwise(edges)),
        f"{edges[-1]:g} and up",
    ]


def _categories(data: TwinData, moderator: str) -> tuple[Array, list[str]]:
    """The category numbers (pairs, 1), or (pairs, members) if siblings have their own; and the categories' names."""
    column = data.pair_values(moderator, "moderator")
    if column.dtype.kind == "f":
        data.numbers([column], moderator, "moderator")
    if column.nunique() > limits.CATEGORIES:
        raise DataError(
            f"'{moderator}' has {column.nunique():,} values; the limit is {limits.CATEGORIES} categories. Give `cuts=`."
        )
    siblings = data.variable(moderator)[2:]
    which, names = as_categories([*data.variable(moderator)[:2], *siblings])
    pair = which[:, :2].max(axis=1, keepdims=True)
    which = np.hstack([pair, pair, which[:, 2:]]) if siblings else pair
    return np.where(which < 0, np.nan, which), names


def _main_effect(sample: Sample, which: Array, cut: bool, degree: int | None) -> Trend | None:
    """What is taken out within the categories: a curve in a moderator that was cut, or a sibling's own category."""
    ends = np.array([sample.own.min(), sample.own.max()])
    if degree == 0 or not (cut or (sample.own != sample.moderator).any()):
        return None
    if not cut:
        return Trend(sample, Spline.unpenalised(np.unique(sample.own), 1), which)
    return Trend(sample, None if degree is None else Spline.unpenalised(ends, degree), which)


@np.errstate(all="ignore")
def _shared_fit(fits: Fits, totals: Array, shared: Array, pooled: Array) -> tuple[float, Array]:
    """The −2LL when the `shared` parameters are equal in all categories, and the others free in each; and the weights
    of its χ²."""
    problem, count = fits.problem, fits.weights.fits
    size, mass = len(shared), problem.likelihood.mass(totals)
    place = np.unique(np.arange(size) + size * np.outer(np.arange(count), ~shared), return_inverse=True)[1].reshape(
        count, size
    )
    expand = np.eye(place.max() + 1)[place]

    def joined(matrices: Array) -> Array:
        return (expand.swapaxes(1, 2) @ np.moveaxis(matrices, (0, 1), (-2, -1)) @ expand).sum(axis=-3)

    def objective(theta: Array, which: Array, exact: Array) -> tuple[Array, Array, Array]:
        tries = theta.shape[1]
        each = theta[place].transpose(1, 2, 0).reshape(size, -1)
        value, gradient, hessian = problem.likelihood.evaluate(
            each, np.tile(totals / mass.sum(), tries), np.repeat(exact, count)
        )
        gradient = np.einsum("cpj,ptc->jt", expand, gradient.reshape(size, tries, count))
        return (
            value.reshape(tries, -1).sum(axis=1),
            gradient,
            np.moveaxis(joined(hessian.reshape(size, size, tries, count)), 0, -1),
        )

    own = np.zeros(expand.shape[-1], dtype=int)
    own[place] = np.arange(size)
    space = Space(
        problem.space.lower[own],
        problem.space.upper[own],
        joined(problem.space.information[..., None] * mass / mass.sum()),
    )
    starts = np.hstack([problem.nudged(pooled), problem.starts(max(problem.effort // 4, 1))])[own]
    separate = starts[:, :1].copy()
    separate[place[:, ~shared], 0] = problem.nudged(fits.solution.theta)[~shared].T
    solution = minimise(objective, np.hstack([separate, starts]), space)
    if not solution.converged.any():
        return np.nan, np.full(1, np.nan)
    best = int(np.nanargmin(solution.value))
    theta = problem.nudged(solution.theta[place.T, best])
    scores = (
        part.reshape(count * size, -1) for part in problem.likelihood.weighted_scores(theta, fits.weights, fits.cluster)
    )
    hessian = block_diag(*np.moveaxis(information(problem, theta, totals), -1, 0))
    weights = chi2_weights(hessian, np.asarray(sum(part @ part.T for part in scores)), expand.reshape(count * size, -1))
    return float(solution.value[best] * mass.sum()), weights


def _separate_fits(problem: Problem, weights: Weights) -> tuple[Solution, Array]:
    """The fit in each category, and the estimates of all together."""
    pooled = problem.fit()
    centre = pooled.theta if pooled.converged[0] else problem.generic
    starts = np.hstack([problem.nudged(centre), problem.starts(problem.effort)])
    return problem.aligned(problem.search(problem.likelihood.totals(weights), starts)), centre


def _hypotheses(sample: Sample) -> dict[str, list[str]]:
    table = sample.table
    locations = [
        p.name for p in table.parameters if (p.location and p.kind != "slope") or p.name in table.sex_parameters
    ]
    sources = by_source(sample.table)
    sets = {"equal components": [parameter.name for parameter in table.parameters if not parameter.location]}
    for source, parameters in sources.items() if len(sources) > 1 else ():
        sets[f"equal {source}" + " paths" * ("loadings" in sources and source != "loadings")] = parameters
    return sets | {"equal thresholds" if sample.categories else "equal means": locations}


@one_thread
def _tests(sample: Sample, errors: Errors) -> pd.DataFrame:
    """Tests that all components, each source, and the means are equal across the categories."""
    # Means are compared where the covariates are at their own means, so those become their origin.
    fits, size = errors.fits, len(sample.table.observed)
    observations = fits.problem.observations
    moves = observations.centres[size:] * [c not in sample.table.sex_columns for c in sample.table.covariates]
    origin = observations.centres - np.append(np.zeros(size), moves)
    problem = sample.problem(
        observations=replace(observations, covariates=observations.covariates - moves, centres=origin)
    )
    solution, pooled = _separate_fits(problem, fits.weights)
    fits, totals = replace(fits, problem=problem, solution=solution), problem.likelihood.totals(fits.weights)
    lowest, rows = float(solution.value @ problem.likelihood.mass(totals)), []
    for hypothesis, parameters in _hypotheses(sample).items():
        if (shared := np.isin(problem.structure.names, parameters)).any():
            df, ratio, scale = int(shared.sum()) * (fits.weights.fits - 1), np.nan, np.nan
            if errors.fits.usable.all() and errors.fits.covariance.clusters.min() > 2.5:
                minus2ll, weights = _shared_fit(fits, totals, shared, pooled)
                ratio, scale = minus2ll - lowest, errors.scaling(weights, parameters)
                # A category in which a covariate is constant has fewer means to compare.
                df = len(weights) if sample.table.parameters[shared.argmax()].location and ratio == ratio else df
            rows.append({"hypothesis": hypothesis} | ratio_test(ratio, df, scale, sample.simple))
    return pd.DataFrame(rows)


@one_thread
@checked
def categorical(
    model: TwinModel,
    data: TwinData,
    moderator: str,
    cuts: float | Sequence[float] | None = None,
    *,
    mean_degree: int | None = None,
    pair_mean: bool = False,
    level: float = 0.95,
    standard_errors: str = "robust",
) -> Fitted:
    """Fit a twin model in each category of a moderator. `target` is the category, and `tests` compares them.

    Parameters
    ----------
    cuts
        Cut points for a numeric moderator. A value at a cut point goes to the category above.
    mean_degree
        By default a spline takes the moderator's main effect out within the categories too, where it would count
        as C. A number makes that a polynomial; 0 is the textbook model, with nothing but a mean in each category.
    pair_mean, level
        As in `losem`.
    standard_errors
        As in `fit`.
    """
    level = confidence(level)
    edges, names = ([], []) if cuts is None else _cut_points(cuts)
    degree = None if mean_degree is None else limits.whole("mean_degree", mean_degree, 0, limits.DEGREE)

    def read() -> Array:
        if edges:
            return own_numbers(data, moderator, shared=not pair_mean)
        which, names[:] = _categories(data, moderator)
        return which

    def numbers(sample: Sample) -> Array:
        values = sample.moderator[:, 0]
        return np.searchsorted(edges, values, "right") if edges else values.astype(int)

    sample = draw(model if edges and degree == 0 else model.without_covariate(moderator), data, moderator, read)
    if (few := np.bincount(numbers(sample))[numbers(sample)] < limits.FEWEST_PAIRS).any():
        data = data.excluding(np.isin(np.arange(len(data)), sample.rows[few]), "in a category of fewer than five pairs")
        sample = draw(sample.model, data, moderator, read)
    used, which = np.unique(numbers(sample), return_inverse=True)
    if sample.table.sex and len(used) == 2 and len(distinct_rows([which, sample.sex[:, 0]])[0]) == 2:
        sample = draw(sample.model.pooling_sexes(), data, moderator, read)  # the categories are the sexes
    if cuts is not None and len(used) < len(names):
        empty = next(name for number, name in enumerate(names) if number not in used)
        raise DataError(f"No pair has {moderator} {empty}, or fewer than five have. Choose cut points within the data.")
    if not 2 <= len(used) <= limits.CATEGORIES:
        raise DataError(
            f"'{moderator}' needs from 2 to {limits.CATEGORIES} categories in the pairs analysed, and has {len(used)}."
        )
    if (free := len(used) * len(sample.table.parameters)) > limits.PARAMETERS:
        raise SettingError(f"This has {free:,} parameters; the limit is {limits.PARAMETERS}. Use fewer categories.")
    trend = _main_effect(sample, which, bool(edges), degree)
    problem = sample.problem(observations=trend.observations if trend else None)
    weights = Weights.by_node(which, np.eye(len(used)), sample.scale)
    solution, robust = _separate_fits(problem, weights)[0], is_robust(standard_errors, sample)
    fits, counts = counted(sample, Fits(problem, weights, solution, sample.cluster, robust))
    errors = Errors(fits, without_moderation(sample, robust))
    targets = np.array(names, dtype=np.object_)[used]
    tables = estimate_tables(fits, wald_intervals(errors, critical_value(level)), targets, counts)
    minus2ll = float(np.where(fits.usable, solution.value, np.nan) @ np.bincount(which, sample.scale))
    tables["tests"] = lambda: _tests(sample, errors)
    settings = {"moderator": moderator, "cuts": listed(cuts), "pair_mean": pair_mean, "level": level}
    settings |= {"mean_degree": degree, "smooth_mean": trend is not None and degree is None}
    settings["standard_errors"] = "robust" if robust else "normal"
    statistics = {"pairs": len(sample)} | likelihood_statistics(sample, minus2ll, free, trend.degrees if trend else 0.0)
    return Fitted("categorical", sample, errors, settings, statistics, tables, targets)
