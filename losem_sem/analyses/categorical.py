"""The categorical G×E model: a fit in each category, and tests that the categories agree."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from .. import limits
from ..arguments import checked
from ..arrays import Array
from ..data.twin_data import TwinData
from ..data.values import as_categories
from ..data.zygosity import listed
from ..engine.problem import Problem
from ..engine.solver import Solution, Space, minimise
from ..engine.weights import Weights
from ..errors import DataError, SettingError
from ..inference.fits import Fits, critical_value
from ..inference.hypotheses import clearly_present, test_row, wald
from ..syntax.model import TwinModel
from ..syntax.moderation import by_source
from ..threads import one_thread
from .fitted import Fitted, confidence, is_robust, likelihood_statistics
from .sample import Sample, draw
from .tables import effective_pairs, estimate_tables


def _categories(
    data: TwinData, moderator: str, cuts: float | Sequence[float] | None, pair_mean: bool
) -> tuple[Array, list[str]]:
    """Each pair's category number, or -1, and the categories' names."""
    if cuts is not None:
        edges = sorted({limits.number("A cut point", cut, -1e300, 1e300) for cut in listed(cuts)})
        if not edges:
            raise SettingError("`cuts` needs at least one cut point.")
        values = data.pair_numbers(moderator, "moderator", pair_mean)
        names = [f"below {edges[0]:g}", *(f"{a:g} to below {b:g}" for a, b in pairwise(edges)), f"{edges[-1]:g} and up"]
        return np.where(np.isnan(values), -1, np.searchsorted(edges, values, "right")), names
    column = data.pair_values(moderator, "moderator")
    if column.dtype.kind == "f":
        data.numbers([column], moderator, "moderator")
    if column.nunique() > limits.CATEGORIES:
        raise DataError(
            f"'{moderator}' has {column.nunique():,} values; the limit is {limits.CATEGORIES} categories. Give `cuts=`."
        )
    which, names = as_categories([column])
    return which[:, 0], names


def _shared_fit(fits: Fits, totals: Array, shared: Array, pooled: Array) -> float:
    """The −2LL when the `shared` parameters are equal in all categories, and the others free in each."""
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
    return float(np.fmin.reduce(solution.value)) * float(mass.sum())


def _separate_fits(problem: Problem, weights: Weights) -> tuple[Solution, Array]:
    """The fit in each category, and the estimates of all together."""
    pooled = problem.fit()
    centre = pooled.theta if pooled.converged[0] else problem.generic
    starts = np.hstack([problem.nudged(centre), problem.starts(problem.effort)])
    return problem.aligned(problem.search(problem.likelihood.totals(weights), starts)), centre


def _hypotheses(sample: Sample) -> dict[str, list[str]]:
    kinds = {parameter.name: parameter.kind for parameter in sample.table.parameters}
    locations = [name for name, kind in kinds.items() if kind in ("mean", "threshold", "step")]
    sources = by_source(sample.table)
    sets = {"equal components": [name for name, kind in kinds.items() if name not in locations and kind != "slope"]}
    for source, parameters in sources.items() if len(sources) > 1 else ():
        sets[f"equal {source}" + " paths" * ("loadings" in sources and source != "loadings")] = parameters
    return sets | {"equal thresholds" if sample.categories else "equal means": locations}


@one_thread
def _tests(sample: Sample, fits: Fits) -> pd.DataFrame:
    """Tests that all components, each source, and the means are equal across the categories."""
    # Means are compared where the covariates are at their own means, so those become their origin.
    observations, size = sample.observations, len(sample.table.observed)
    origin = np.append(observations.centres[:size], np.zeros(len(sample.table.covariates)))
    problem = sample.problem(covariates=observations.covariates - observations.centres[size:], centres=origin)
    solution, pooled = _separate_fits(problem, fits.weights)
    fits, totals = replace(fits, problem=problem, solution=solution), problem.likelihood.totals(fits.weights)
    names, count, found = problem.structure.names, fits.weights.fits, fits.covariance
    if fits.robust:
        maps = np.repeat(np.eye(len(names))[..., None], count, axis=-1)
        covariance = sum(
            flat @ flat.T for part in fits.influences(maps) for flat in [part.reshape(count * len(names), -1)]
        )
    else:
        covariance = block_diag(*np.moveaxis(found.lifted, -1, 0))
    # Where paths may be zero, or a mixture may have no genetic variance, a Wald test does not hold.
    regular = np.ones(len(names), dtype=bool)
    for source, members in by_source(sample.table).items() if problem.mixed or not problem.structure.linear else ():
        own = np.isin(names, members)
        clear = all(
            clearly_present(solution.theta[own, n], found.lifted[..., n][np.ix_(own, own)]) for n in range(count)
        )
        if problem.mixed and source == "A" and not clear:
            regular &= [parameter.kind == "mean" for parameter in sample.table.parameters]
        elif (own & ~problem.structure.squared).any():
            regular[own] &= clear
    rows, steps = [], np.diff(np.eye(count), axis=0)
    for hypothesis, parameters in _hypotheses(sample).items():
        if (shared := np.isin(names, parameters)).any():
            differences, ratio = np.kron(steps, np.eye(len(names))[shared & regular & fits.usable.all()]), math.nan
            by_wald = wald(
                differences @ solution.theta.T.ravel(), differences @ covariance @ differences.T, found.clusters.min()
            )
            if fits.usable.all() and sample.simple:
                ratio = _shared_fit(fits, totals, shared, pooled) - float(
                    solution.value @ problem.likelihood.mass(totals)
                )
            rows.append(test_row(hypothesis, int(shared.sum()) * (count - 1), ratio, by_wald))
    return pd.DataFrame(rows)


@one_thread
@checked
def categorical(
    model: TwinModel,
    data: TwinData,
    moderator: str,
    cuts: float | Sequence[float] | None = None,
    *,
    pair_mean: bool = False,
    level: float = 0.95,
    standard_errors: str = "robust",
) -> Fitted:
    """Fit a twin model in each category of a moderator. `target` is the category, and `tests` compares them.

    Parameters
    ----------
    cuts
        Cut points for a numeric moderator. A value at a cut point goes to the category above.
    pair_mean, level
        As in `losem`.
    standard_errors
        As in `fit`.
    """
    level = confidence(level)
    names: list[str] = []

    def read() -> Array:
        which, names[:] = _categories(data, moderator, cuts, pair_mean)
        return np.where(which < 0, np.nan, which)[:, None]

    sample = draw(model if cuts is not None else model.without_covariate(moderator), data, moderator, read)
    used, which = np.unique(sample.moderator[:, 0].astype(int), return_inverse=True)
    if cuts is not None and len(used) < len(names):
        empty = next(name for number, name in enumerate(names) if number not in used)
        raise DataError(f"No pair has {moderator} {empty}. Choose cut points within the data.")
    if not 2 <= len(used) <= limits.CATEGORIES:
        raise DataError(
            f"'{moderator}' needs from 2 to {limits.CATEGORIES} categories in the pairs analysed, and has {len(used)}."
        )
    if (free := len(used) * len(sample.table.parameters)) > limits.PARAMETERS:
        raise SettingError(f"This has {free:,} parameters; the limit is {limits.PARAMETERS}. Use fewer categories.")
    problem = sample.problem()
    weights = Weights.by_node(which, np.eye(len(used)), sample.scale)
    solution = _separate_fits(problem, weights)[0]
    robust = is_robust(standard_errors, sample)
    fits = Fits(problem, weights, solution, sample.cluster, robust)
    targets = np.array(names, dtype=np.object_)[used]
    tables = estimate_tables(fits, fits.intervals(critical_value(level)), targets, *effective_pairs(sample, fits))
    value = float(np.where(fits.usable, solution.value, np.nan) @ np.bincount(which, sample.scale)) / len(sample)
    tables["tests"] = lambda: _tests(sample, fits)
    settings = {"moderator": moderator, "cuts": listed(cuts), "pair_mean": pair_mean, "level": level}
    settings["standard_errors"] = "robust" if robust else "normal"
    statistics = {"pairs": len(sample)} | likelihood_statistics(sample, value, free)
    return Fitted("categorical", sample, fits, settings, statistics, tables, targets)
