"""The sampling covariance of a batch of estimates, at and away from the bounds of the parameters.

At a bound such as C = 0 the usual covariance treats C as known. It is kept, because it gives the standard
errors that other programs print. Intervals rest on a second one, taken just off the bound and without the
model's curvature: that is the covariance of the same model with the bound lifted.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, chunks
from ..engine.linalg import diagonal, inverse, product, sandwich, transposed
from ..engine.problem import Problem, null_directions
from ..engine.solver import Solution
from ..engine.weights import Weights
from ..syntax.moderation import by_source
from .hypotheses import information

_MANY_CLUSTERS = 5_000
_TURNING = 0.005  # of a path's natural size


@dataclass(frozen=True)
class Covariance:
    """`usual` holds at the estimates; `lifted` and its `bread` hold at `theta`, which differs only `on_boundary`.

    `clusters` is each fit's effective number of clusters, and infinite without them. A fit is `blind` if it is a
    mixture whose classes coincide, and `doubt` is what that adds. `unknown` spans the combinations of means and
    slopes that a fit's pairs do not determine.
    """

    usual: Array
    lifted: Array
    bread: Array
    doubt: Array
    unknown: Array
    theta: Array
    on_boundary: Array
    identified: Array
    blind: Array
    clusters: Array


def _genetic_at_zero(problem: Problem, theta: Array) -> Array:
    """In a mixture whose MZ and DZ pairs are alike, the parameters that would make them differ."""
    table, quiet = problem.structure.table, np.zeros(theta.shape, dtype=bool)
    if not problem.observations.certain.all() and problem.observations.certain.mean() < 0.05:
        genetic = np.isin(problem.structure.names, [name for s in "AD" for name in by_source(table).get(s, ())])
        variances = problem.structure.squared | np.array([p.kind == "variance" for p in table.parameters])
        small = np.abs(theta) < (np.where(variances, 0.01, 0.1) * problem.starts.size)[:, None]
        quiet[genetic] = np.all(small[genetic], axis=0)
    return quiet


def _inverted(hessian: Array) -> tuple[Array, Array]:
    """The inverses, and which are not clearly positive definite."""
    inverted, pivots = inverse(hessian)
    weak = ~np.all(pivots > 1e-11 * np.abs(diagonal(hessian)), axis=0)
    if weak.any():
        scale = np.sqrt(np.abs(diagonal(hessian[..., weak]))) + 1e-150
        outer = scale * scale[:, None]
        values, vectors = np.linalg.eigh(np.nan_to_num(np.moveaxis(hessian[..., weak] / outer, -1, 0)))
        inverted[..., weak] = (
            np.einsum("fpa,fa,fqa->pqf", vectors, 1 / np.maximum(np.abs(values), 1e-13), vectors) / outer
        )
    return inverted, weak


def _breads(problem: Problem, totals: Array, theta: Array) -> tuple[Array, ...]:
    likelihood, quiet = problem.likelihood, _genetic_at_zero(problem, theta)
    held, full = problem.space.at_bound(theta) | quiet, likelihood.evaluate(theta, totals, 1.0)[2]
    unknown = filler = np.zeros(full.shape)
    if problem.structure.table.covariates:  # one of which may be constant among these pairs
        mass = likelihood.mass(totals)
        unknown, filler = problem.undetermined(full / mass)
        full = full + (filler := filler * mass)
    hessian = full * ~(held[:, None] | held)
    diagonal(hessian)[...] += held
    usual, weak = _inverted(hessian)
    usual *= ~(held[:, None] | held)
    on_boundary, blind = weak | held.any(axis=0), np.any(quiet, axis=0)
    nudged, identified = problem.nudged(theta), np.ones(theta.shape[1], dtype=bool)
    # Such a mixture has no information on its genetic variance, which may be anything; the rest moves to match.
    doubt = np.zeros(usual.shape)
    if blind.any():
        moves = (np.eye(len(theta))[..., None] - product(usual, full)) * quiet * problem.starts.size[:, None] / 2
        doubt = product(moves, transposed(moves))
    # A path at zero, or an angle at its end, is a boundary too. Lifting one that is merely small does no harm.
    parameters = problem.structure.table.parameters
    paths = [p.kind in ("loading", "root") and not p.order for p in parameters] & ~problem.structure.squared
    on_boundary |= np.any(np.abs(theta[paths]) < 0.02 * problem.starts.size[paths, None], axis=0)
    on_boundary |= any(p.kind == "unit" and not p.order and np.isinf(p.lower) for p in parameters)
    # Where a factor's first path nearly vanishes and the others do not, these can turn almost freely. Only the
    # lifted covariance is stable there, and only with that path a little further from zero.
    turning = np.zeros(len(blind), dtype=bool)
    for flip in problem.structure.flips if not problem.structure.table.inputs else ():
        sizes = np.abs(theta[flip] / problem.starts.size[flip, None])
        short = (sizes[0] < _TURNING) & (sizes.max(axis=0) > 0.1)
        nudged[flip[0], short] = _TURNING * problem.starts.size[flip[0]]
        turning |= short
    on_boundary |= turning
    if not on_boundary.any():
        return usual, usual, doubt, unknown, theta, on_boundary, identified, blind
    lifted, weak = _inverted(information(problem, nudged, totals) + filler)
    if (weak := weak & ~blind).any():
        generic = np.repeat(problem.generic, weak.sum(), axis=1)
        expected = likelihood.evaluate(generic, totals[..., weak], 0.0, curved=False)[2]
        identified[weak] = ~(null_directions(expected + filler[..., weak]) > 1e-6).any(axis=0)
    usual = np.where(turning, np.nan, usual)
    bread, beside = np.where(on_boundary & ~blind, lifted, usual), np.where(on_boundary, nudged, theta)
    return usual, bread, doubt, unknown, beside, on_boundary, identified, blind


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
    joined = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    usual, bread, doubt, unknown, beside, on_boundary, identified, blind = joined
    clusters = np.full(weights.fits, np.inf) if cluster is None else effective_clusters(weights, cluster)
    if robust:
        # The scores just off a bound are those on it, but for the vanishing ones, so one meat serves both.
        meat = problem.likelihood.meat(beside, weights, cluster) * for_few(clusters)
        usual, lifted = sandwich(usual, meat), sandwich(bread, meat)
    else:
        usual, lifted = 2 * usual, 2 * bread
    return Covariance(usual, lifted + doubt, bread, doubt, unknown, beside, on_boundary, identified, blind, clusters)


@np.errstate(all="ignore")
def effective_clusters(weights: Weights, cluster: Array) -> Array:
    """(Σw)² / Σw² over the clusters' weights in each fit."""
    if cluster.max() >= _MANY_CLUSTERS:
        return np.full(weights.fits, np.inf)
    sizes = weights.sums(np.ones((len(cluster), 1)).__getitem__, cluster, int(cluster.max()) + 1)[0]
    return sizes.sum(axis=0) ** 2 / (sizes**2).sum(axis=0)


@np.errstate(all="ignore")
def for_few(clusters: Array) -> Array:
    """The factor on the meat: residuals from a few clusters are too small, and from one or two say nothing."""
    return np.where(clusters > 2.5, 1 / (1 - 1 / clusters), np.nan)
