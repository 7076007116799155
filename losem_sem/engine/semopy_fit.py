"""LOSEM through semopy itself: the plain loop over targets, which the tests hold the fast engine to.

semopy gives each group's covariance matrix and its gradients, and its solver finds the minimum. What it lacks is added
here: weights, means, missing values, and labels that are shared across groups.
"""

import logging
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial

import numpy as np
from semopy.solver import Solver

from ..optimize.solver import Solution, Space
from ..optimize.weights import Weights
from ..specification.semopy_text import semopy_text
from ..support import Array
from .observations import Observations
from .program import Function
from .semopy_model import GroupModel
from .structure import Structure

# A group's objective takes semopy's labels and the slopes (variables, 1 + covariates), and gives both gradients too.
GroupObjective = Callable[[Array, Array], tuple[float, Array, Array]]


def weighted_likelihood(model: GroupModel, columns: Array, weights: Array) -> GroupObjective:
    """The weighted −2LL of pairs whose `columns` are their traits, with NaN for missing, and then their predictors."""
    size = len(model.vars["observed"])
    patterns, which = np.unique(~np.isnan(columns[:size]), axis=1, return_inverse=True)
    columns = np.nan_to_num(columns)
    products = [(columns * weights * (which.ravel() == k)) @ columns.T for k in range(patterns.shape[1])]

    def objective(labels: Array, slopes: Array) -> tuple[float, Array, Array]:
        model.update_matrices(labels)
        sigma, parts = model.calc_sigma()
        residual = np.hstack([np.eye(size), -slopes])  # turns a pair's columns into y − μ
        value, by_sigma, by_slopes = 0.0, np.zeros(sigma.shape), np.zeros(slopes.shape)
        for seen, product in zip(patterns.T, products, strict=True):
            block, own, count = np.ix_(seen, seen), residual[seen], product[size, size]
            log_determinant = 2 * np.log(np.linalg.cholesky(2 * np.pi * sigma[block]).diagonal()).sum()
            precision, scatter = np.linalg.inv(sigma[block]), own @ product @ own.T
            value += count * log_determinant + np.sum(precision * scatter)
            by_sigma[block] += count * precision - precision @ scatter @ precision
            by_slopes[seen] -= 2 * precision @ own @ product[:, size:]
        return value, np.array([np.sum(by_sigma * each) for each in model.calc_sigma_grad(*parts)]), by_slopes

    return objective


def fit_targets(
    structure: Structure,
    observations: Observations,
    space: Space,
    objective_of: Callable[[GroupModel, Array, Array], GroupObjective],
    weights: Weights,
    starts: Array,
) -> Solution:
    """Fit each column of `weights` in turn, from each of the `starts` and from the fit before it."""
    size, groups = len(structure.observed), []
    columns = np.vstack(
        [np.where(observations.seen.T, observations.centred[:size], np.nan), observations.centred[size:]]
    )
    for number, means in enumerate(structure.means):
        model, own = GroupModel.of(semopy_text(structure.table, number)), observations.group == number
        order = [structure.observed.index(name) for name in model.observed]
        # The parameters that all groups share give this group's labels and slopes, in semopy's order.
        shared = structure.function([*model.labels, *(slope for i in order for slope in means[i])], structure.inputs)
        groups.append((model, shared, own, columns[[*order, *range(size, len(columns))]][:, own]))

    solution = Solution.failed(len(starts), weights.fits)
    for target in range(weights.fits):
        weight = weights[target : target + 1].dense(slice(None))[:, 0]
        if weight.sum() > 0:
            terms = [(shared, objective_of(model, y, weight[own] / weight.sum())) for model, shared, own, y in groups]
            before = solution.theta[:, :target][:, solution.converged[:target]][:, -1:]
            for start in np.hstack([before, starts]).T:
                found = _minimise(partial(_total, terms, observations.centres, size), start, space, structure.squared)
                solution.improve(np.array([target]), found)
    return solution


def _total(
    terms: list[tuple[Function, GroupObjective]], centres: Array, size: int, theta: Array
) -> tuple[float, Array]:
    """The sum over the groups, and its gradient by the chain rule."""
    point, value, gradient = np.append(theta, centres)[:, None], 0.0, np.zeros(len(theta))
    for shared, objective in terms:
        labels, slopes = np.split(shared.value(point)[:, 0], [-size * (len(centres) - size + 1)])
        own, by_labels, by_slopes = objective(labels, slopes.reshape(size, -1))
        value, gradient = value + own, gradient + np.append(by_labels, by_slopes) @ shared.jacobian(point)[..., 0]
    return value, gradient


@np.errstate(all="ignore")
def _minimise(total: Callable[[Array], tuple[float, Array]], start: Array, space: Space, squared: Array) -> Solution:
    """semopy's SLSQP, in units in which the information is the identity, since it does no scaling of its own."""
    axes = space.whitener.T
    # A path is the root of its square, whose slope is infinite at zero. So the bound lies a hair above it.
    lower, upper = space.lower / axes.diagonal() + 1e-12 * squared, space.upper / axes.diagonal()

    @lru_cache(maxsize=1)
    def both(x: tuple[float, ...]) -> tuple[float, Array]:
        with suppress(np.linalg.LinAlgError):
            value, gradient = total(axes @ np.clip(x, lower, upper))
            if np.isfinite(value + gradient.sum()):
                return value, gradient @ axes
        return 1e6, np.zeros(len(x))  # not positive definite, so step back

    first, bounds = np.clip(np.linalg.solve(axes, start), lower, upper), list(zip(lower, upper, strict=True))
    value, gradient = (lambda x: both(tuple(x))[0]), (lambda x: both(tuple(x))[1])
    logging.root.addFilter(quiet := logging.Filter("losem"))  # one start that fails is nothing to warn of
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of a step that meets a bound
            found = Solver("SLSQP", value, gradient, first, bounds, options={"ftol": 1e-13, "maxiter": 2_000}).solve()
    finally:
        logging.root.removeFilter(quiet)
    theta = np.select([found.x < lower + 1e-7, found.x > upper - 1e-7], [space.lower, space.upper], axes @ found.x)
    return Solution(theta[:, None], np.array([found.fun]), np.array([found.success and found.fun < 1e6]))
