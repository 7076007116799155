"""The sampling covariance of a batch of estimates, at and away from the bounds of the parameters.

At a bound such as C = 0 the usual covariance treats C as known. It is kept, because it gives the standard
errors that other programs print. Intervals rest on a second one, taken just off the bound and without the
model's curvature: that is the covariance of the same model without the bound.
"""

from dataclasses import dataclass

import numpy as np

from ..estimation.equal import following
from ..estimation.problem import Problem, null_directions
from ..optimize.weights import Weights
from ..support import Array, chunks
from ..support.linalg import inverse_without, joined, product, sandwich, taken, transposed
from ..support.memory import remembering
from .site import Site


@dataclass(frozen=True)
class Covariance:
    """Matrices in the coordinates of a `Site`. `usual` holds at the estimates; `unbounded` and its `bread` hold beside
    them, and differ only `on_boundary`. There a Newton step without the bounds would lead to `free`.

    `units` are each fit's `effective_units`. A fit is `degenerate` if its family finds parameters in it that may be
    anything, and `prior` is the variance that these add. `unknown` spans the combinations of means and
    slopes that a fit's pairs do not determine. Parameters that are equal across targets are no part of the bread:
    the others `follow` them, and what they add is in the `prior`. Where there can be none, that is (1, 1, fits).
    """

    usual: Array
    unbounded: Array
    bread: Array
    prior: Array
    unknown: Array
    free: Array
    on_boundary: Array
    identified: Array
    degenerate: Array
    units: Array
    follow: Array


def _breads(site: Site, totals: Array, local: bool) -> tuple[Array, ...]:
    problem, fits = site.problem, totals.shape[-1]
    likelihood, unresolved = problem.likelihood, site.unresolved
    degenerate: Array = np.any(unresolved, axis=0)
    _, slope, full = likelihood.evaluate(site.estimates, totals, 1.0)
    unknown, filler = problem.undetermined(full, likelihood.mass(totals), local)
    full[problem.locations] += filler
    fixed = np.broadcast_to(problem.fixed[:, None], unresolved.shape)
    usual, weak = site.inverse(slope, full, unresolved | fixed)
    follows = np.array([following(usual, full, problem.fixed)] * 2)
    on_boundary, identified, free = weak | site.on_boundary, np.ones(fits, dtype=bool), site.point.copy()
    # An unresolved parameter gets half its natural size as its SD, and the others move to match.
    prior = np.zeros((1, 1, fits) if problem.family.regular else usual.shape)
    if degenerate.any():
        moves = (np.eye(len(slope))[..., None] - product(usual, full)) * unresolved * problem.starts.size[:, None] / 2
        prior = product(moves, transposed(moves))
    bread = usual
    if on_boundary.any():
        some = slice(None) if on_boundary.all() else np.flatnonzero(on_boundary)
        own = (
            site.point[:, some],
            totals if isinstance(some, slice) else taken(totals, some),
            float(not likelihood.expected),
        )
        _, slope, full = likelihood.evaluate(*own, curved=False)
        full[problem.locations] += filler[..., some]
        unbounded, weak = inverse_without(full, (fixed | unresolved)[:, some])
        if (weak := np.arange(fits)[some][weak & ~degenerate[some]]).size:
            generic = np.repeat(problem.generic, len(weak), axis=1)
            expected = likelihood.evaluate(generic, totals[..., weak], 0.0, curved=False)[2]
            expected[problem.locations] += filler[..., weak]
            identified[weak] = ~(null_directions(expected) > 1e-6).any(axis=0)
        bread = usual.copy(order="K")
        bread[..., some], follows[1][..., some] = unbounded, following(unbounded, full, problem.fixed)
        # What is unresolved stays held beside the estimates too, so the two differ only if another bound holds as well.
        alone = degenerate & ~np.any(site.held & ~unresolved, axis=0)
        bread[..., alone] = usual[..., alone]
        free[:, some] -= product(unbounded, slope[:, None])[:, 0] * ~degenerate[some]
    return usual, bread, prior, unknown, free, on_boundary, identified, degenerate, follows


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
def covariance(site: Site, weights: Weights, robust: bool) -> Covariance:
    """Sandwich covariances over the design's units, or without `robust` the inverse of the observed information."""
    problem, parts, meats = site.problem, [], []
    for fits in chunks(weights.fits, problem.likelihood.shared or problem.batch):
        own = weights if fits == slice(0, weights.fits) else weights[fits]
        totals = problem.totals if own is problem.weights else problem.likelihood.totals(own)
        with remembering(problem.likelihood.shared > 0):
            parts.append(_breads(site[fits], totals, len(weights.table) > 1))
            # The scores just off a bound are those on it, but for the vanishing ones, so one meat serves both.
            meats += [problem.meat(site.point[:, fits], own)] if robust else []
    usual, bread, prior, unknown, free, on_boundary, identified, degenerate, follows = map(
        joined, zip(*parts, strict=True)
    )
    added = _from_equal(problem, weights, site.point, np.array([usual, bread]), follows) if problem.equal else None
    units = problem.design.effective_units(weights)
    if robust:
        meat = joined(meats)
        meat *= for_few(units)
        unbounded = sandwich(bread, meat)
        usual = unbounded if usual is bread else sandwich(usual, meat)
    else:
        usual, unbounded = 2 * usual, 2 * bread
    if added:
        usual, prior = usual + added[0], prior + added[1]
    unbounded = unbounded + prior if prior.any() else unbounded
    return Covariance(
        usual, unbounded, bread, prior, unknown, free, on_boundary, identified, degenerate, units, follows[1]
    )


@np.errstate(all="ignore")
def for_few(units: Array) -> Array:
    """The factor on the meat: residuals from a few units are too small, and from one or two say nothing."""
    return np.where(units > 2.5, 1 / (1 - 1 / units), np.nan)
