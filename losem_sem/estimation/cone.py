"""The solver's chart of a model with Cholesky factors: their products, as positive semi-definite matrices.

The paths themselves are poor coordinates. A variance that goes to zero does so as their square, which Newton's method
follows slowly, and a small pivot lets the columns after it turn almost freely. So each product is written in its own
eigenvectors, the `frame`. The bounds are then on its diagonal, and a step is projected back onto the cone.
"""

from collections.abc import Callable

import numpy as np

from ..families.factored import Factored
from ..optimize.solver import Derivatives, Space
from ..support import Array
from ..support.linalg import triangle

VANISHED = 2e-5  # of its natural size, below which a path is zero


class Cone:
    """A point has the other parameters in their places, the cells of the products in those of the paths, and then the
    rows of the frames. The traits are in units of the paths' natural `sizes`. Matrices are (fits, factors, k, k)."""

    def __init__(self, factored: Factored, space: Space, sizes: Array) -> None:
        self.likelihood, self._factors = factored.direct, (factors := factored.factors)
        self._count, places = len(sizes), factors.places
        self._units = sizes[places[: factors.size]].T[..., None]
        self._first, self._second, self._place = triangle(factors.size)
        self._diagonal, self._cells = places[self._place.diagonal()], places[self._place]
        lower, information = space.lower.copy(), space.information.copy()
        lower[self._diagonal] = information[places] = information[:, places] = 0
        information[places, places] = 1
        self.space = Space(lower, space.upper, information, space.fixed)

    def _matrices(self, point: Array) -> Array:
        return point[self._cells].T

    def _eigen(self, matrices: Array) -> tuple[Array, Array]:
        """From the largest down, and none negative."""
        values, vectors = np.linalg.eigh(-np.nan_to_num(matrices, posinf=0, neginf=0))
        return np.where(values < -(VANISHED**2), -values, 0), vectors

    def _projected(self, point: Array) -> tuple[Array, Array]:
        values, vectors = self._eigen(self._matrices(point))
        return values, point[self._count :].T.reshape(vectors.shape) @ vectors

    def entered(self, theta: Array) -> Array:
        frames = np.broadcast_to(np.eye(self._factors.size), (len(self._units), *self._place.shape))
        point = np.vstack([self._factors.products(theta), frames.reshape(-1, 1).repeat(theta.shape[1], axis=1)])
        point[self._factors.places] /= (self._units[:, self._first] * self._units[:, self._second]).swapaxes(0, 1)
        return point

    def visit(self, point: Array, evaluate: Callable[[Array], Derivatives]) -> tuple[Array, Array, Array, Array]:
        factors, first, second, (values, frame) = self._factors, self._first, self._second, self._projected(point)
        point, axes = point[: self._count].copy(), frame * self._units
        point[factors.places] = ((axes * values[..., None, :]) @ axes.swapaxes(2, 3))[..., first, second].T
        value, gradient, hessian = evaluate(point)
        slope = self._matrices(gradient) * (1 + np.eye(factors.size)) / 2
        if (several := values[..., -2] == 0).any():
            # Any axes would do for a null space. Those of the slope show whether the product should grow there.
            null, own = values[several] == 0, axes[several].swapaxes(1, 2) @ slope[several] @ axes[several]
            own = np.nan_to_num(own * (null[:, None] & null[..., None]), posinf=0, neginf=0)
            apart = ~null * (1 + np.abs(own).sum(axis=(1, 2)))[:, None] * np.arange(factors.size, 0, -1)
            frame[several] @= np.linalg.eigh(-own - apart[:, None] * np.eye(factors.size))[1]
            axes = frame * self._units
        jacobian = factors.symmetric(axes.T.swapaxes(0, 1), axes.T.swapaxes(0, 1), np.where(first == second, 0.5, 1))
        gradient, hessian = factors.left(jacobian, gradient[:, None])[:, 0], factors.both(jacobian, hessian)
        # Turning an axis towards a null one adds variance along that, at the cost of the slope there.
        pressed, off = np.maximum(gradient[self._diagonal], 0), first != second
        first, second, cells = first[off], second[off], factors.places[off]
        hessian[cells, cells] += 2 * (pressed[first] + pressed[second]) / (values.T[first] + values.T[second] + 1e-12)
        point[cells], point[self._diagonal] = 0, values.T
        return np.vstack([point, frame.reshape(len(frame), -1).T]), value, gradient, hessian

    def _paths(self, point: Array, values: Array, vectors: Array) -> Array:
        upper = np.linalg.qr((vectors * np.sqrt(values)[..., None, :]).swapaxes(2, 3), mode="r")
        upper *= np.copysign(1, np.einsum("...ii->...i", upper))[..., None] * self._units.swapaxes(1, 2)
        theta = point[: self._count].copy()
        theta[self._factors.places] = upper[..., self._first, self._second].T + 0.0
        theta[self._diagonal[-1]] **= 2
        return theta

    def restored(self, point: Array) -> Array:
        return self._paths(point, *self._projected(point))

    def between(self, theta: Array, smooth: Callable[[Array], Array], line: Callable[[Array], Array]) -> Array:
        """Starts between some fits, from a `smooth` and a straight interpolation. A product changes smoothly even where
        its paths turn quickly, and its rank is no higher than its neighbours'."""
        products, ranks = smooth(self._factors.products(theta)), line(np.sum(theta[self._diagonal] != 0, axis=0))
        values, vectors = self._eigen(self._matrices(products) / (self._units * self._units.swapaxes(1, 2)))
        return self._paths(products, values * (np.arange(self._factors.size) < ranks.T[..., None] - 1e-9), vectors)
