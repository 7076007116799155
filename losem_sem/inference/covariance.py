"""The sampling covariance of a batch of estimates, at and away from the bounds of the parameters.

At a bound such as C = 0 the usual covariance treats C as known. It is kept, because it gives the standard
errors that other programs print. Intervals rest on a second one, taken just off the bound and without the
model's curvature: that is the covariance of the same model without the bound.
"""

from dataclasses import dataclass

import numpy as np

from ..estimation.equal import following
from ..estimation.problem import Problem, null_directions
from ..optimize.solver import Solution
from ..optimize.weights import Weights
from ..support import Array, chunks
from ..support.linalg import inverse_without, product, sandwich, transposed
from .hypotheses import information

_TURNING = 0.005  # of a path's natural size


@dataclass(frozen=True)
class Covariance:
    """`usual` holds at the estimates; `unbounded` and its `bread` hold at `theta`, which differs only `on_boundary`.

    `units` are each fit's `effective_units`. A fit is `degenerate` if its family finds parameters in it that may be
    anything, and `prior` is the variance that these add. `unknown` spans the combinations of means and
    slopes that a fit's pairs do not determine. Parameters that are equal across targets are no part of the bread:
    the others `follow` them, and what they add is in the `prior`.
    """

    usual: Array
    unbounded: Array
    bread: Array
    prior: Array
    unknown: Array
    theta: Array
    on_boundary: Array
    identified: Array
    degenerate: Array
    units: Array
    follow: Array


def _breads(problem: Problem, totals: Array, theta: Array) -> tuple[Array, ...]:
    likelihood, unresolved = (
        problem.likelihood,
        problem.family.unresolved(problem.likelihood, theta, problem.starts.size),
    )
    held, full = problem.space.at_bound(theta) | unresolved, likelihood.evaluate(theta, totals, 1.0)[2]
    unknown = filler = np.zeros_like(full)
    if problem.structure.table.covariates:  # one of which may be constant among these pairs
        mass = likelihood.mass(totals)
        unknown, filler = problem.undetermined(full / mass)
        full = full + (filler := filler * mass)
    fixed = np.broadcast_to(problem.fixed[:, None], held.shape)
    usual, weak = inverse_without(full, held | fixed)
    follows = np.array([following(usual, full, problem.fixed)] * 2)
    on_boundary, degenerate = weak | held.any(axis=0), np.any(unresolved, axis=0)
    interior, identified = problem.interior(theta), np.ones(theta.shape[1], dtype=bool)
    # An unresolved parameter gets half its natural size as its SD, and the others move to match.
    prior = np.zeros_like(usual)
    if degenerate.any():
        moves = (np.eye(len(theta))[..., None] - product(usual, full)) * unresolved * problem.starts.size[:, None] / 2
        prior = product(moves, transposed(moves))
    # A path at zero, or an angle at its end, is a boundary too. Taking one that is merely small for such does no harm.
    parameters = problem.structure.table.parameters
    on_boundary |= problem.has_small_path(theta)
    on_boundary |= any(p.kind == "unit" and not p.order and np.isinf(p.lower) for p in parameters)
    # Where a factor's first path nearly vanishes and the others do not, these can turn almost freely. Only the
    # unbounded covariance is stable there, and only with that path a little further from zero.
    turning = np.zeros(len(degenerate), dtype=bool)
    for flip in problem.structure.flips if not problem.structure.table.inputs else ():
        sizes = np.abs(theta[flip] / problem.starts.size[flip, None])
        short = (sizes[0] < _TURNING) & (sizes.max(axis=0) > 0.1)
        interior[flip[0], short] = _TURNING * problem.starts.size[flip[0]]
        turning |= short
    on_boundary |= turning
    if not on_boundary.any():
        return usual, usual, prior, unknown, theta, on_boundary, identified, degenerate, follows
    some = np.flatnonzero(on_boundary)
    full[..., some] = information(problem, interior[:, some], totals.take(some, axis=-1)) + filler[..., some]
    unbounded, weak = inverse_without(full, fixed)
    if (weak := weak & ~degenerate).any():
        generic = np.repeat(problem.generic, weak.sum(), axis=1)
        expected = likelihood.evaluate(generic, totals[..., weak], 0.0, curved=False)[2]
        identified[weak] = ~(null_directions(expected + filler[..., weak]) > 1e-6).any(axis=0)
    usual = np.where(turning, np.nan, usual)
    bread, beside = np.where(on_boundary & ~degenerate, unbounded, usual), np.where(on_boundary, interior, theta)
    follows[1] = np.where(on_boundary, following(unbounded, full, problem.fixed), follows[1])
    return usual, bread, prior, unknown, beside, on_boundary, identified, degenerate, follows


def _from_equal(problem: Problem, weights: Weights, theta: Array, breads: Array, follows: Array) -> list[Array]:
    """What the errors of the parameters that are equal across targets add to the covariance of each bread."""
    assert problem.equal and problem.equal.influence is not None
    influence, cross, done, added = problem.equal.influence, np.zeros(1), 0, []
    for scores in problem.design.scores(problem.likelihood, theta, weights):
        cross = cross + np.nan_to_num(scores) @ influence[:, done : (done := done + scores.shape[-1])].T
    for bread, follow in zip(breads, follows, strict=True):
        half = product(follow, (influence @ influence.T / 2)[..., None]) - product(bread, np.moveaxis(cross, 0, -1))
        added.append((part := product(half, transposed(follow))) + transposed(part))
    return added


@np.errstate(all="ignore")
def covariance(problem: Problem, weights: Weights, solution: Solution, robust: bool) -> Covariance:
    """Sandwich covariances over the design's units, or without `robust` the inverse of the observed information."""
    theta = problem.or_generic(solution)
    parts = []
    for fits in chunks(weights.fits, problem.batch):
        totals = problem.totals if weights is problem.weights else problem.likelihood.totals(weights[fits])
        parts.append(_breads(problem, totals, theta[:, fits]))
    joined = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    usual, bread, prior, unknown, beside, on_boundary, identified, degenerate, follows = joined
    added = _from_equal(problem, weights, beside, np.array([usual, bread]), follows) if problem.equal else (0, 0)
    units = problem.design.effective_units(weights)
    if robust:
        # The scores just off a bound are those on it, but for the vanishing ones, so one meat serves both.
        meat = problem.meat(beside, weights) * for_few(units)
        usual, unbounded = sandwich(usual, meat), sandwich(bread, meat)
    else:
        usual, unbounded = 2 * usual, 2 * bread
    usual, prior = usual + added[0], prior + added[1]
    return Covariance(
        usual, unbounded + prior, bread, prior, unknown, beside, on_boundary, identified, degenerate, units, follows[1]
    )


@np.errstate(all="ignore")
def for_few(units: Array) -> Array:
    """The factor on the meat: residuals from a few units are too small, and from one or two say nothing."""
    return np.where(units > 2.5, 1 / (1 - 1 / units), np.nan)
