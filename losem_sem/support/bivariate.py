"""Probabilities of rectangles under the standard bivariate normal distribution, with their derivatives."""

import numpy as np
from scipy.special import ndtr, owens_t

from .arrays import Array
from .linalg import diagonal
from .normal import FAR, density

_SIGNS = np.array([[1.0, -1.0], [-1.0, 1.0]])
_POINTS, _WEIGHTS = np.polynomial.laguerre.laggauss(24)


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
        self._ends, self._rho, self._rest = ends, rho, 1 - rho * rho
        h, k, signs = ends[:2, None], ends[None, 2:], _SIGNS.reshape(2, 2, *[1] * (ends.ndim - 1))  # of the corners
        u, v = np.where(ends[0] + ends[1] > 0, -1.0, 1.0), np.where(ends[2] + ends[3] > 0, -1.0, 1.0)
        corners, inner = ndtr(np.minimum(u * h, v * k)), (np.abs(h) < FAR) & (np.abs(k) < FAR)
        corners[inner] = orthant(*(np.broadcast_to(own, inner.shape)[inner] for own in (u * h, v * k, u * v * rho)))
        self.chance = u * v * (signs * corners).sum(axis=(0, 1))
        root, self._dh, self._dk = np.sqrt(self._rest), (h - rho * k) / self._rest, (k - rho * h) / self._rest
        self._joint = signs * np.exp(np.maximum(-(h * self._dh + k * self._dk) / 2, -600)) / (2 * np.pi * root)
        along_h = v * density(ends[:2]) * (signs * ndtr(v * self._dk * root)).sum(axis=1)
        along_k = u * density(ends[2:]) * (signs * ndtr(u * self._dh * root)).sum(axis=0)
        self.gradient = np.concatenate([along_h, along_k, self._joint.sum(axis=(0, 1))[None]])

    @property
    def hessian(self) -> Array:
        joint, rho, dh, dk = self._joint, self._rho, self._dh, self._dk
        hessian, edges = np.zeros((5, *self.gradient.shape)), np.concatenate([joint.sum(axis=1), joint.sum(axis=0)])
        hessian[:2, 2:4], hessian[2:4, :2] = joint, joint.swapaxes(0, 1)
        diagonal(hessian)[:4] = -self._ends * self.gradient[:4] - rho * edges
        hessian[4, :4] = hessian[:4, 4] = -np.concatenate([(joint * dh).sum(axis=1), (joint * dk).sum(axis=0)])
        hessian[4, 4] = (joint * (rho / self._rest + dh * dk)).sum(axis=(0, 1))
        return hessian
