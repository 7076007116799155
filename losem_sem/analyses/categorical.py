"""The categorical G×E model: a fit in each category, and tests that the categories agree."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from .. import limits
from ..arrays import Array
from ..data.twin_data import TwinData
from ..data.values import as_categories
from ..data.zygosity import listed
from ..engine.solver import Space, minimise
from ..engine.weights import Weights
from ..errors import DataError, SettingError
from ..inference.fits import Fits, critical_value
from ..inference.hypotheses import test_row, wald
from ..syntax.model import TwinModel
from ..syntax.moderation import by_source
from ..threads import one_thread
from .fitted import Fitted, confidence, is_robust, likelihood_statistics
from .sample import Sample, draw
from .tables import effective_pairs, estimate_tables


def _categories(
    data: TwinData, moderator: str, cuts: Sequence[float] | None, pair_mean: bool
) -> tuple[Array, list[str]]:
    """Each pair's category number, or -1, and the categories' names."""
    if cuts is not None:
        edges = sorted({limits.number("A cut point", cut, -1e300, 1e300) for cut in listed(cuts)})
        if not edges:
            raise SettingError("`cuts` needs at least one cut point.")
        values = data.pair_numbers(moderator, "moderator", pair_mean)
        names = [
            f"below {edges[0]:g}",
            *(f"{a:g} to below {b:g}" for a, b in pairwise(edges)),
            f"{edges[-1]:g} and up",
        ]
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
    place = np.unique(np.arange(size) + size * np.outer(np.arange(count), ~shared), return_inverse=True)[
        1
    ].reshape(count, size)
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


@one_thread
def _tests(sample: Sample, fits: Fits, totals: Array, minus2ll: float, pooled: Array) -> pd.DataFrame:
    """Tests that all sources, each source, and the means are equal across the categories."""
    names, count = fits.problem.structure.names, fits.weights.fits
    sources = by_source(sample.table)
    sets = {"equal components": [name for parameters in sources.values() for name in parameters]}
    if len(sources) > 1:
        sets |= {f"equal {source}": parameters for source, parameters in sources.items()}
    locations = [p.name for p in sample.table.parameters if p.kind in ("mean", "threshold", "step")]
    sets["equal thresholds" if sample.categories else "equal means"] = locations
    maps = np.repeat(np.eye(len(names))[..., None], count, axis=-1)
    flat = (part.reshape(count * len(names), -1) for part in fits.influences(maps))
    covariance = sum(part @ part.T for part in flat)
    rows = []
    for hypothesis, parameters in sets.items():
        shared = np.isin(names, parameters)
        differences = np.kron(np.diff(np.eye(count), axis=0), np.eye(len(names))[shared])
        ratio = statistic = math.nan
        if fits.usable.all() and shared.any():
            statistic = wald(
                differences @ fits.solution.theta.T.ravel(), differences @ covariance @ differences.T
            )
            ratio = _shared_fit(fits, totals, shared, pooled) - minus2ll if sample.simple else math.nan
        rows += [test_row(hypothesis, len(differences), ratio, statistic)] * bool(shared.any())
    return pd.DataFrame(rows)


@one_thread
def categorical(
    model: TwinModel,
    data: TwinData,
    moderator: str,
    cuts: Sequence[float] | None = None,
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

    sample = draw(model, data, moderator, read)
    used, which = np.unique(sample.moderator[:, 0].astype(int), return_inverse=True)
    if cuts is not None and len(used) < len(names):
        empty = next(name for number, name in enumerate(names) if number not in used)
        raise DataError(f"No pair has {moderator} {empty}. Choose cut points within the data.")
    if not 2 <= len(used) <= limits.CATEGORIES:
        raise DataError(
            f"'{moderator}' needs from 2 to {limits.CATEGORIES} categories in the pairs analysed, and has {len(used)}."
        )
    if (free := len(used) * len(sample.table.parameters)) > limits.PARAMETERS:
        raise SettingError(
            f"This has {free:,} parameters; the limit is {limits.PARAMETERS}. Use fewer categories."
        )
    problem = sample.problem()
    weights = Weights.by_node(which, np.eye(len(used)), sample.scale)
    totals, pooled = problem.likelihood.totals(weights), problem.fit()
    centre = pooled.theta if pooled.converged[0] else problem.generic
    solution = problem.aligned(
        problem.search(totals, np.hstack([problem.nudged(centre), problem.starts(problem.effort)]))
    )
    robust = is_robust(standard_errors, sample)
    fits = Fits(problem, weights, solution, sample.cluster, robust)
    targets = np.array(names, dtype=np.object_)[used]
    tables = estimate_tables(
        fits, fits.intervals(critical_value(level)), targets, *effective_pairs(sample, weights)
    )
    value = float(np.where(fits.usable, solution.value, np.nan) @ problem.likelihood.mass(totals)) / len(
        sample
    )
    tables["tests"] = lambda: _tests(sample, fits, totals, value * len(sample), centre)
    settings = {"moderator": moderator, "cuts": listed(cuts), "pair_mean": pair_mean, "level": level}
    settings["standard_errors"] = "robust" if robust else "normal"
    statistics = {"pairs": len(sample)} | likelihood_statistics(sample, value, free)
    return Fitted("categorical", sample, fits, settings, statistics, tables, targets)
