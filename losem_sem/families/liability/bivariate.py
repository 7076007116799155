"""Probabilities of rectangles under the standard bivariate normal distribution, with their derivatives."""

import numpy as np
from scipy.special import ndtr, owens_t

from ...support import Array
from ...support.linalg import diagonal
from ...support.normal import FAR, density

_SIGNS = np.array([[1.0, -1.0], [-1.0, 1.0]])[..., None, None]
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


def rectangle(limits: Array, finite: Array) -> tuple[Array, Array, Array]:
    """The probability, gradient (5, ...) and Hessian (5, 5, ...) of cells (5, cells, fits).

    `limits` holds the lower and upper limit of X, those of Y, and the correlation. `finite` (4, cells) says
    which limits exist. Each axis is mirrored so that the cell lies in its lower tail, where sums do not cancel.
    """
    rho, shape = limits[4], limits.shape[1:]
    ends = np.where(finite[..., None], limits[:4], FAR * np.array([-1, 1, -1, 1])[:, None, None])
    h, k = ends[:2, None], ends[None, 2:]  # the corners lie along the first two axes
    u, v = np.where(ends[0] + ends[1] > 0, -1.0, 1.0), np.where(ends[2] + ends[3] > 0, -1.0, 1.0)
    corners = ndtr(np.minimum(u * h, v * k))
    inner = np.nonzero(finite[:2, None] & finite[None, 2:])
    cell = inner[2]
    corners[inner] = orthant((u * ends[:2])[inner[0], cell], (v * ends[2:])[inner[1], cell], (u * v * rho)[cell])
    rest = 1 - rho * rho
    dh, dk = (h - rho * k) / rest, (k - rho * h) / rest
    joint = _SIGNS * np.exp(np.maximum(-(h * dh + k * dk) / 2, -600)) / (2 * np.pi * np.sqrt(rest))
    along_h = v * density(ends[:2]) * (_SIGNS * ndtr(v * dk * np.sqrt(rest))).sum(axis=1)
    along_k = u * density(ends[2:]) * (_SIGNS * ndtr(u * dh * np.sqrt(rest))).sum(axis=0)
    gradient = np.concatenate([along_h, along_k, joint.sum(axis=(0, 1))[None]])
    hessian = np.zeros((5, 5, *shape))
    hessian[:2, 2:4], hessian[2:4, :2] = joint, joint.swapaxes(0, 1)
    diagonal(hessian)[:4] = -ends * gradient[:4] - rho * np.concatenate([joint.sum(axis=1), joint.sum(axis=0)])
    hessian[4, :4] = hessian[:4, 4] = -np.concatenate([(joint * dh).sum(axis=1), (joint * dk).sum(axis=0)])
    hessian[4, 4] = (joint * (rho / rest + dh * dk)).sum(axis=(0, 1))
    return u * v * (_SIGNS * corners).sum(axis=(0, 1)), gradient, hessian
