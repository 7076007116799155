"""The probability that standard normal variables lie in some intervals, with its derivatives.

One or two intervals have a closed form. With more, the variables are conditioned on one after the other (Genz, 1992),
and all but the last two are integrated over by Gauss–Legendre quadrature. The gradient is that of the same sum, taken
backwards through each step, so that a solver sees one smooth function.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

from ...support import Array
from ...support.bivariate import Rectangle
from ...support.linalg import diagonal
from ...support.normal import FAR, density

POINTS = {3: 10, 4: 8}  # of the quadrature, by the number of intervals
_STEP = 1e-7  # of a finite difference


@cache
def _quadrature(count: int) -> tuple[Array, Array]:
    """Points and weights on (0, 1). They crowd at the ends, where an open interval's quantiles run off."""
    points, weights = np.polynomial.legendre.leggauss(count)
    return (2 + 3 * points - points**3) / 4, 0.75 * weights * (1 - points**2)


def _cholesky(covariance: Array) -> Array:
    root = np.zeros(covariance.shape)
    for j in range(len(root)):
        rest = covariance[j:, j] - (root[j:, :j] * root[j, :j]).sum(axis=1)
        root[j:, j] = rest / np.sqrt(rest[0])
    return root


def _before_cholesky(root: Array, slope: Array) -> Array:
    """The gradient in the lower triangle of a covariance matrix, from the `slope` in its root, which is overwritten."""
    for j in reversed(range(len(root))):
        slope[j + 1 :, j] /= root[j, j]
        slope[j, j] = (slope[j, j] - (slope[j + 1 :, j] * root[j + 1 :, j]).sum(axis=0)) / (2 * root[j, j])
        slope[j:, :j] -= slope[j:, j, None] * root[j, :j]
        slope[j, :j] -= (slope[j:, j, None] * root[j:, :j]).sum(axis=0)
    return slope


def _summed(array: Array, dimensions: int) -> Array:
    """Over the quadrature's leading axes, until so many are left."""
    return array.sum(axis=tuple(range(array.ndim - dimensions))) if array.ndim > dimensions else array


def _mirrored(lower: Array, upper: Array) -> tuple[Array, Array, Array]:
    """The sign that takes an interval to the lower tail, where nothing cancels; its start there; and its mass."""
    sign = np.where(lower + upper > 0, -1.0, 1.0)
    return sign, (below := ndtr(sign * lower)), sign * (ndtr(sign * upper) - below)


def integrated(arguments: Array, size: int, points: int) -> tuple[Array, Array]:
    """The probability of three or more intervals, and its gradient in the limits and correlations."""
    limits, below_diagonal = arguments[: 2 * size].reshape(size, 2, -1), np.tril_indices(size, -1)
    correlations = np.eye(size)[..., None].repeat(arguments.shape[1], 2)
    correlations[below_diagonal] = arguments[2 * size :]
    root, (nodes, weights), last = _cholesky(correlations), _quadrature(points), size - 2
    sds, chance = diagonal(root).copy(), np.ones(root.shape[2:])
    sds[-1] = np.hypot(root[-1, -2], root[-1, -1])  # the last variable is not conditioned on the one before it
    scores: list[Array] = []
    ends, masses = [], []
    for k in range(size):
        shift = sum(root[k, j] * score for j, score in enumerate(scores))
        ends.append([np.clip((limit - shift) / sds[k], -FAR, FAR) for limit in limits[k]])
        if k < last:
            sign, below, mass = _mirrored(*ends[k])
            masses.append(mass + 1e-300)
            along = (-1, *[1] * mass.ndim)
            scores.append(sign * ndtri(np.clip(below + sign * mass * nodes.reshape(along), 1e-300, 1 - 1e-16)))
            chance = chance * mass * weights.reshape(along)
    both = Rectangle(np.array([*ends[-2], *ends[-1]]), root[-1, -2] / sds[-1])
    of_both, share = chance * both.gradient, chance * np.maximum(both.chance, 0)
    of_root, of_limits = np.zeros(root.shape), np.zeros(limits.shape)
    of_scores = [np.zeros(score.shape) for score in scores]
    for k, (a, b) in reversed(list(enumerate(ends))):
        if k >= last:
            of_a, of_b = of_both[2 * (k - last) :][:2]
        else:
            share, pushed = _summed(share, a.ndim), of_scores[k] / density(scores[k])
            of_b = share / masses[k] + np.tensordot(nodes, pushed, 1)
            of_a, of_b = (pushed.sum(axis=0) - of_b) * density(a), of_b * density(b)
        of_limits[k] = _summed(of_a, 1) / sds[k], _summed(of_b, 1) / sds[k]
        of_root[k, k] = -_summed(of_a * a + of_b * b, 1) / sds[k]
        of_shift = -(of_a + of_b) / sds[k]
        for j in reversed(range(min(k, last))):
            of_shift = _summed(of_shift, scores[j].ndim)
            of_root[k, j] = _summed(of_shift * scores[j], 1)
            of_scores[j] += root[k, j] * of_shift
    # The last variable's SD and correlation are the polar coordinates of the root's last two entries.
    of_rho, (rho, rest) = _summed(of_both[4], 1) / sds[-1], root[-1, -2:] / sds[-1]
    of_root[-1, -2:] = of_root[-1, -1] * np.array([rho, rest]) + of_rho * rest * np.array([rest, -rho])
    return share, np.vstack([*of_limits, _before_cholesky(root, of_root)[below_diagonal]])


def _differenced(cases: Array, gradient: Array, size: int) -> Array:
    """The Hessian of `integrated`, which has this gradient."""
    hessian = np.zeros((len(cases), *cases.shape))
    for k, row in enumerate(hessian):
        finite = np.flatnonzero(np.abs(cases[k]) < FAR)
        moved = cases[:, finite] + _STEP * (np.arange(len(cases)) == k)[:, None]
        if finite.size:
            row[:, finite] = (integrated(moved, size, POINTS[size])[1] - gradient[:, finite]) / _STEP
    return hessian


def _of_one(limits: Array) -> tuple[Array, Array, Callable[[], Array]]:
    gradient = density(limits)
    gradient[0] *= -1
    return _mirrored(*limits)[2], gradient, lambda: np.eye(2)[..., None, None] * (-limits * gradient)


def _of_two(limits: Array, rho: Array) -> tuple[Array, Array, Callable[[], Array]]:
    both = Rectangle(limits, rho)
    return np.maximum(both.chance, 0), both.gradient, lambda: both.hessian


def _of_more(arguments: Array, size: int) -> tuple[Array, Array, Callable[[], Array]]:
    cases, shape = arguments.reshape(len(arguments), -1), arguments.shape
    chance, gradient = integrated(cases, size, POINTS[size])
    return (
        chance.reshape(shape[1:]),
        gradient.reshape(shape),
        lambda: _differenced(cases, gradient, size).reshape(-1, *shape),
    )


def probability(limits: Array, rest: Array, intervals: int) -> tuple[Array, Array, Callable[[], Array]]:
    """A log probability (fits, terms); the probability's gradient; and what gives its Hessian, both divided by it.

    The arguments are each variable's lower and upper limit, within ±`FAR`, and the `rest`, which are the correlations.
    Without `intervals` it is the density of one score at its lower limit, and the rest is its log SD.
    """
    if not intervals:
        slope = np.array([-limits[0], 0 * limits[0], -np.ones(limits[0].shape)])
        value = -(limits[0] ** 2 + np.log(2 * np.pi)) / 2 - rest[0]
        return value, slope, lambda: slope * slope[:, None] - np.diag([1, 0, 0])[..., None, None]
    if intervals > 2:
        chance, gradient, hessian = _of_more(np.concatenate([limits, rest]), intervals)
    else:
        chance, gradient, hessian = _of_one(limits) if intervals == 1 else _of_two(limits, rest[0])
    return np.log(chance), gradient / chance, lambda: hessian() / chance
