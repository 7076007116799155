"""The probability of some normal variables' values and intervals, with its gradient.

The variables are conditioned on one after the other (Genz, 1992). The last two intervals have an exact probability,
and any before them are integrated over by Gauss–Legendre quadrature. The gradient is that of the same sum, taken
backwards through each step, so that a solver sees one smooth function.
"""

from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

from ...support import Array
from ...support.bivariate import Rectangle
from ...support.linalg import diagonal
from ...support.normal import FAR, density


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


def log_probability(
    covariance: Array, limits: Array, given: int, exact: int, points: int
) -> tuple[Array, Array, Array]:
    """Of variables (n, n, cases) with mean zero and `limits` (2, n, cases); and its gradients in both.

    The first are `given` and the next `exact`, at their lower limits. The given ones are only conditioned on.
    """
    root, size, (nodes, weights) = _cholesky(covariance), len(covariance), _quadrature(points)
    value, chance, paired = np.zeros(root.shape[2:]), np.ones(root.shape[2:]), size - given - exact > 1
    sds, last = diagonal(root).copy(), size - 1 - paired
    if paired:  # the last variable is not conditioned on the one before it
        sds[-1] = np.hypot(root[-1, -2], root[-1, -1])
    scores: list[Array] = []
    steps = []
    for k in range(size):
        shift = sum(root[k, j] * score for j, score in enumerate(scores))
        if k < given + exact:
            scores.append(a := (limits[0, k] - shift) / sds[k])
            value -= (k >= given) * (a * a / 2 + np.log(sds[k] * np.sqrt(2 * np.pi)))
            steps.append((a, a, a))
            continue
        a, b = (np.clip((limit - shift) / sds[k], -FAR, FAR) for limit in limits[:, k])
        if paired and k >= last:
            steps.append((a, b, a))
            continue
        sign = np.where(a + b > 0, -1.0, 1.0)  # in the lower tail the probabilities do not cancel
        below = ndtr(sign * a)
        mass = sign * (ndtr(sign * b) - below)
        chance = chance * mass
        steps.append((a, b, mass + 1e-300))
        if k < last:
            along = (-1, *[1] * a.ndim)
            scores.append(sign * ndtri(np.clip(below + sign * mass * nodes.reshape(along), 1e-300, 1 - 1e-16)))
            chance = chance * weights.reshape(along)
    if paired:
        both = Rectangle(np.array([*steps[-2][:2], *steps[-1][:2]]), root[-1, -2] / sds[-1])
        of_both, chance = chance * both.gradient, chance * np.maximum(both.chance, 0)
    total = _summed(chance, 1)
    share, of_root, of_limits = chance / total, np.zeros(root.shape), np.zeros(limits.shape)
    of_scores = [np.zeros(score.shape) for score in scores]
    for k, (a, b, mass) in reversed(list(enumerate(steps))):
        if k < given + exact:
            of_a, of_b = (of_scores[k] if k < len(scores) else 0) - (k >= given) * a, np.zeros(1)
            of_root[k, k] = -float(k >= given)
        elif paired and k >= last:
            of_a, of_b = of_both[2 * (k - last) :][:2] / total
        else:
            of_a = of_b = (share := _summed(share, a.ndim)) / mass
            if k < last:
                pushed = of_scores[k] / density(scores[k])
                of_b = of_b + np.tensordot(nodes, pushed, 1)
                of_a = of_b - pushed.sum(axis=0)
            of_a, of_b = -of_a * density(a), of_b * density(b)
        of_limits[0, k], of_limits[1, k] = _summed(of_a, 1) / sds[k], _summed(of_b, 1) / sds[k]
        of_root[k, k] = (of_root[k, k] - _summed(of_a * a + of_b * b, 1)) / sds[k]
        of_shift = -(of_a + of_b) / sds[k]
        for j in reversed(range(min(k, len(scores)))):
            of_shift = _summed(of_shift, scores[j].ndim)
            of_root[k, j] = _summed(of_shift * scores[j], 1)
            of_scores[j] += root[k, j] * of_shift
    if paired:  # its SD and correlation are the polar coordinates of the root's last two entries
        of_rho, (rho, rest) = _summed(of_both[4], 1) / total / sds[-1], root[-1, -2:] / sds[-1]
        of_root[-1, -2:] = of_root[-1, -1] * np.array([rho, rest]) + of_rho * rest * np.array([rest, -rho])
    return value + np.log(total), _before_cholesky(root, of_root), of_limits
