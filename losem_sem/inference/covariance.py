"""The sampling covariance of a batch of estimates, at and away from the bounds of the parameters.

At a bound such as C = 0 the usual covariance treats C as known. It is kept, because it gives the standard
errors that other programs print. Intervals rest on a second one, taken just off the bound and without the
model's curvature: that is the covariance of the same model with the bound lifted.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, chunks
from ..engine.linalg import diagonal, inverse, sandwich
from ..engine.problem import Problem, null_directions
from ..engine.solver import Solution
from ..engine.weights import Weights


@dataclass(frozen=True)
class Covariance:
    """`usual` holds at the estimates; `lifted` and its `bread` hold at `theta`, which differs only `on_boundary`."""

    usual: Array
    lifted: Array
    bread: Array
    theta: Array
    on_boundary: Array
    identified: Array


def _inverted(hessian: Array) -> tuple[Array, Array, Array]:
    """The inverses, the log determinants, and which are not clearly positive definite."""
    inverted, pivots = inverse(hessian)
    weak = ~np.all(pivots > 1e-11 * np.abs(diagonal(hessian)), axis=0)
    if weak.any():
        scale = np.sqrt(np.abs(diagonal(hessian[..., weak]))) + 1e-150
        outer = scale * scale[:, None]
        values, vectors = np.linalg.eigh(np.nan_to_num(np.moveaxis(hessian[..., weak] / outer, -1, 0)))
        inverted[..., weak] = (
            np.einsum("fpa,fa,fqa->pqf", vectors, 1 / np.maximum(np.abs(values), 1e-13), vectors) / outer
        )
    return inverted, np.log(np.abs(pivots)).sum(axis=0), weak


def _breads(problem: Problem, totals: Array, theta: Array) -> tuple[Array, ...]:
    likelihood = problem.likelihood
    held = problem.space.at_bound(theta)
    hessian = likelihood.evaluate(theta, totals, 1.0)[2] * ~(held[:, None] | held)
    diagonal(hessian)[...] += held
    usual, _, weak = _inverted(hessian)
    usual *= ~(held[:, None] | held)
    on_boundary = weak | held.any(axis=0)
    nudged, identified = problem.nudged(theta), np.ones(theta.shape[1], dtype=bool)
    # Where a path is zero, the information vanishes at the estimates but not just beside them.
    paths = [p.kind in ("loading", "root") and not p.order for p in problem.structure.table.parameters]
    small = np.any(np.abs(theta[paths]) < 0.02 * problem.starts.size[paths, None], axis=0)
    small |= any(
        p.kind == "unit" and not p.order for p in problem.structure.table.parameters
    )  # an angle at its end
    unsure = np.flatnonzero(~on_boundary & small & (not problem.structure.linear))
    if not on_boundary.any() and not unsure.size:
        return usual, usual, theta, on_boundary, identified
    exact = float(not likelihood.expected)
    lifted, size, weak = _inverted(likelihood.evaluate(nudged, totals, exact, curved=False)[2])
    if unsure.size:
        there = likelihood.evaluate(theta[:, unsure], totals[..., unsure], exact, curved=False)
        on_boundary[unsure] = ~(size[unsure] - _inverted(there[2])[1] < 1)
    if weak.any():
        generic = np.repeat(problem.generic, weak.sum(), axis=1)
        information = likelihood.evaluate(generic, totals[..., weak], 0.0, curved=False)[2]
        identified[weak] = ~(null_directions(information) > 1e-6).any(axis=0)
    return (
        usual,
        np.where(on_boundary, lifted, usual),
        np.where(on_boundary, nudged, theta),
        on_boundary,
        identified,
    )


@np.errstate(all="ignore")
def covariance(
    problem: Problem, weights: Weights, solution: Solution, cluster: Array | None, robust: bool
) -> Covariance:
    """Sandwich covariances over pairs or clusters, or without `robust` the inverse of the observed information."""
    theta = np.where(solution.converged, solution.theta, problem.generic)
    parts = []
    for fits in chunks(weights.fits, problem.batch):
        totals = problem.totals if weights is problem.weights else problem.likelihood.totals(weights[fits])
        parts.append(_breads(problem, totals, theta[:, fits]))
    usual, bread, beside, on_boundary, identified = (
        np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)
    )
    if not robust:
        return Covariance(2 * usual, 2 * bread, bread, beside, on_boundary, identified)
    # The scores just off a bound are those on it, but for the vanishing ones, so one meat serves both.
    meat = problem.likelihood.meat(beside, weights, cluster)
    if cluster is not None:
        meat *= (cluster.max() + 1) / cluster.max()
    return Covariance(sandwich(usual, meat), sandwich(bread, meat), bread, beside, on_boundary, identified)
