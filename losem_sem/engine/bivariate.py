"""Probabilities of rectangles under the standard bivariate normal distribution, with their derivatives."""

import numpy as np
from scipy.special import ndtr, owens_t

from ..arrays import Array

_POINTS, _WEIGHTS = np.polynomial.laguerre.laggauss(24)


def _density(x: Array) -> Array:
    return np.exp(-x * x / 2) / np.sqrt(2 * np.pi)


def orthant(h: Array, k: Array, rho: Array) -> Array:
    """P(X < h, Y < k) for finite limits, by Owen's T function; far in a tail, to relative accuracy too."""
    h, k = np.where(h == 0, 1e-150, h), np.where(k == 0, 1e-150, k)
    root = np.sqrt(1 - rho * rho)
    tails = owens_t(h, (k / h - rho) / root) + owens_t(k, (h / k - rho) / root)
    chance = (ndtr(h) + ndtr(k) - (np.sign(h) != np.sign(k))) / 2 - tails
    far = chance < 1e-9
    if far.any():
        # The terms above cancel here. Integrate over X instead, whose integrand falls almost exponentially.
        h, k, rho, root = np.minimum(h, k)[far], np.maximum(h, k)[far], rho[far], root[far]
        edge = np.maximum((k - rho * h) / root, -36)
        rate = np.maximum(-h - rho / root * _density(edge) / ndtr(edge), 1)
        x = h - _POINTS[:, None] / rate
        chance[far] = (_WEIGHTS * np.exp(_POINTS)) @ (_density(x) * ndtr((k - rho * x) / root)) / rate
    return chance


def rectangle(limits: Array, finite: Array) -> tuple[Array, Array, Array]:
    """The probability, gradient (5, ...) and Hessian (5, 5, ...) of cells (5, cells, fits).

    `limits` holds the lower and upper limit of X, those of Y, and the correlation. `finite` (4, cells) says
    which limits exist. Each axis is mirrored so that the cell lies in its lower tail, where sums do not cancel.
    """
    rho = limits[4]
    chance, gradient, hessian = np.zeros(rho.shape), np.zeros(limits.shape), np.zeros((5, *limits.shape))
    mirror = []
    for low, high in ((0, 1), (2, 3)):
        middle = np.where(finite[low, :, None], limits[low] + limits[high] > 0, False)
        mirror.append(
            np.where(finite[high, :, None], 1.0 - 2 * middle, np.where(finite[low, :, None], -1.0, 1.0))
        )
    absent = [~finite[0] & ~finite[1], ~finite[2] & ~finite[3]]
    for axis, other in ((0, 1), (1, 0)):
        for i in (2 * axis, 2 * axis + 1):
            cells = np.flatnonzero(finite[i] & absent[other])
            sign, flip, h = (1 if i % 2 else -1), mirror[axis][cells], limits[i, cells]
            chance[cells] += sign * flip * ndtr(flip * h)
            gradient[i, cells] = sign * _density(h)
            hessian[i, i, cells] = -sign * h * _density(h)
    for i, j in ((0, 2), (0, 3), (1, 2), (1, 3)):
        cells = np.flatnonzero(finite[i] & finite[j])
        sign, u, v = (1 if (i + j) % 2 == 0 else -1), mirror[0][cells], mirror[1][cells]
        h, k, r = limits[i, cells], limits[j, cells], rho[cells]
        rest = 1 - r * r
        dh, dk = (h - r * k) / rest, (k - r * h) / rest
        joint = sign * np.exp(-(h * dh + k * dk) / 2) / (2 * np.pi * np.sqrt(rest))
        chance[cells] += sign * u * v * orthant(u * h, v * k, u * v * r)
        gradient[4, cells] += joint
        hessian[4, 4, cells] += joint * (r / rest + dh * dk)
        hessian[i, j, cells] = hessian[j, i, cells] = joint
        for place, own, slope, across, flip in ((i, h, dh, dk, v), (j, k, dk, dh, u)):
            edge = sign * flip * _density(own) * ndtr(flip * across * np.sqrt(rest))
            gradient[place, cells] += edge
            hessian[place, place, cells] -= own * edge + r * joint
            hessian[place, 4, cells] -= joint * slope
            hessian[4, place, cells] -= joint * slope
    return chance, gradient, hessian
