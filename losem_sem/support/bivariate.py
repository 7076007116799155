"""Probabilities of rectangles under the standard bivariate normal distribution, with their derivatives."""

import numpy as np
from scipy.special import ndtr, owens_t

from .arrays import Array
from .linalg import diagonal
from .normal import FAR, density

_SIGNS = np.array([[1.0, -1.0], [-1.0, 1.0]])
_POINTS, _WEIGHTS = np.polynomial.laguerre.laggauss(24)


def orthant(h: Array, k: Array, rho: Array, margins: Array) -> Array:
    """P(X < h, Y < k) for finite limits, by Owen's T function; far in a tail, to relative accuracy too.

    `margins` is P(X < h) + P(Y < k).
    """
    h, k = h + 1e-150 * (h == 0), k + 1e-150 * (k == 0)
    root = np.sqrt(1 - rho * rho)
    tails = owens_t(h, (k / h - rho) / root) + owens_t(k, (h / k - rho) / root)
    chance = (margins - ((h < 0) != (k < 0))) / 2 - tails
    far = chance < 1e-9
    if far.any():
        # The terms above cancel here. Integrate over X instead, whose integrand falls almost exponentially.
        h, k, rho, root = np.minimum(h, k)[far], np.maximum(h, k)[far], rho[far], root[far]
        edge = np.maximum((k - rho * h) / root, -36)
        rate = np.maximum(-h - rho / root * density(edge) / ndtr(edge), 1)
        x = h - _POINTS[:, None] / rate
        chance[far] = (_WEIGHTS * np.exp(_POINTS)) @ (density(x) * ndtr((k - rho * x) / root)) / rate
    return chance


class Rectangle:
    """Cells whose `ends` (4, ...) are the lower and upper limit of X and those of Y, with `FAR` for infinity.

    Derivatives are in these and the correlation. Each axis is mirrored so that the cell lies in its lower tail, where
    sums do not cancel.
    """

    def __init__(self, ends: Array, rho: Array) -> None:
        self._ends, self._rho = ends, rho
        signs = _SIGNS.reshape(2, 2, *[1] * (ends.ndim - 1))  # of the corners
        mirror = (1 - 2.0 * (ends[::2] + ends[1::2] > 0)).repeat(2, axis=0)
        (u, _, v, _), below, finite = mirror, ndtr(mirrored := mirror * ends), np.abs(ends) < FAR
        # Only the corners with two finite limits need a special function. Mirrored, any other limit is −∞ or a margin.
        corners, inner = (
            np.minimum(below[:2, None], below[None, 2:]),
            np.flatnonzero(finite[:2, None] & finite[None, 2:]),
        )
        self._joint, given = np.zeros(corners.shape), np.empty((2, *corners.shape))
        given[0], given[1] = mirrored[None, 2:] > 0, mirrored[:2, None] > 0
        case, corner = np.divmod(inner, ends[0].size)[::-1]
        first, second = case + corner // 2 * ends[0].size, case + (2 + corner % 2) * ends[0].size
        x, y, r = mirrored.take(first), mirrored.take(second), (u * v * rho).take(case)
        np.put(corners, inner, orthant(x, y, r, below.take(first) + below.take(second)))
        self.chance = u * v * (signs * corners).sum(axis=(0, 1))
        root = np.sqrt(1 - r * r)
        apart = np.array([y - r * x, x - r * y]) / root
        given.reshape(2, -1)[:, inner] = ndtr(apart)
        np.put(self._joint, inner, np.exp(np.maximum(-(x * x + apart[0] ** 2) / 2, -600)) / (2 * np.pi * root))
        self._joint *= signs
        given *= signs
        along = np.concatenate([v * given[0].sum(axis=1), u * given[1].sum(axis=0)]) * density(ends)
        self.gradient = np.concatenate([along, self._joint.sum(axis=(0, 1))[None]])

    @property
    def hessian(self) -> Array:
        joint, rho, h, k = self._joint, self._rho, self._ends[:2, None], self._ends[None, 2:]
        dh, dk = (h - rho * k) / (rest := 1 - rho * rho), (k - rho * h) / rest
        hessian, edges = np.zeros((5, *self.gradient.shape)), np.concatenate([joint.sum(axis=1), joint.sum(axis=0)])
        hessian[:2, 2:4], hessian[2:4, :2] = joint, joint.swapaxes(0, 1)
        diagonal(hessian)[:4] = -self._ends * self.gradient[:4] - rho * edges
        hessian[4, :4] = hessian[:4, 4] = -np.concatenate([(joint * dh).sum(axis=1), (joint * dk).sum(axis=0)])
        hessian[4, 4] = (joint * (rho / rest + dh * dk)).sum(axis=(0, 1))
        return hessian
