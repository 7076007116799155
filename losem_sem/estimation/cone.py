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
from ..support.linalg import inverse_without, transposed, triangle

VANISHED = 2e-5  # of its natural size, below which a path is zero
_LARGEST = 30.0  # variance along an axis. Past it the axis grows, as it must for ever where a liability's E vanishes


class Cone:
    """A point has the other parameters in their places, the cells of the products in those of the paths, and then the
    rows of the frames. The traits are in units of the paths' natural `sizes`. Matrices are (fits, factors, k, k)."""

    def __init__(self, factored: Factored, space: Space, sizes: Array) -> None:
        self.likelihood, self.factors = factored.direct, (factors := factored.factors)
        self._count, places = len(sizes), factors.places
        self._units = sizes[places[: factors.size]].T[..., None]
        self._first, self._second, self._place = triangle(factors.size)
        self._diagonal, self._cells = places[self._place.diagonal()], places[self._place]
        lower, information = space.lower.copy(), space.information.copy()
        lower[self._diagonal] = information[places] = information[:, places] = 0
        information[places, places] = 1
        self.space = Space(lower, space.upper, information, space.fixed, rough=space.rough)

    def _matrices(self, point: Array) -> Array:
        return point[self._cells].T

    def _eigen(self, matrices: Array) -> tuple[Array, Array]:
        """From the largest down, and none negative."""
        values, vectors = np.linalg.eigh(-np.nan_to_num(matrices, posinf=0, neginf=0))
        return np.where(values < -(VANISHED**2), -values, 0), vectors

    def _projected(self, point: Array) -> tuple[Array, Array]:
        spread = point[self._diagonal].T > 0  # two axes without variance have no covariance
        values, vectors = self._eigen(self._matrices(point) * (spread[..., None] | spread[..., None, :]))
        return values, point[self._count :].T.reshape(vectors.shape) @ vectors

    def entered(self, theta: Array) -> Array:
        frames = np.broadcast_to(np.eye(self.factors.size), (len(self._units), *self._place.shape))
        point = np.vstack([self.factors.products(theta), frames.reshape(-1, 1).repeat(theta.shape[1], axis=1)])
        point[self.factors.places] /= (self._units[:, self._first] * self._units[:, self._second]).swapaxes(0, 1)
        return point

    def visit(self, point: Array, evaluate: Callable[[Array], Derivatives]) -> tuple[Array, Array, Array, Array]:
        values, frame = self._projected(point)
        frame *= np.sqrt(np.maximum(values / _LARGEST, 1))[..., None, :]
        values = np.minimum(values, _LARGEST)
        point, axes = point[: self._count].copy(), frame * self._units
        products = (axes * values[..., None, :]) @ axes.swapaxes(2, 3)
        point[self.factors.places] = products[..., self._first, self._second].T
        value, gradient, hessian = evaluate(point)
        _, gradient, hessian = self._turned(values, frame, gradient, hessian)
        point[self.factors.places], point[self._diagonal] = 0, values.T
        return np.vstack([point, frame.reshape(len(frame), -1).T]), value, gradient, hessian

    def _turned(self, values: Array, frame: Array, gradient: Array, hessian: Array) -> tuple[list[Array], Array, Array]:
        """The products' Jacobian in the cells of a frame, and the derivatives in those. All change in place."""
        factors, first, second, identity = self.factors, self._first, self._second, np.eye(self.factors.size)
        if (several := values[..., -2] == 0).any():
            # Any axes would do for a null space. Those of the slope show whether the product should grow there.
            null, axes = values[several] == 0, (frame * self._units)[several]
            slope = axes.swapaxes(1, 2) @ (self._matrices(gradient)[several] * (1 + identity) / 2) @ axes
            slope = np.nan_to_num(slope * (null[:, None] & null[..., None]), posinf=0, neginf=0)
            apart = ~null * (1 + np.abs(slope).sum(axis=(1, 2)))[:, None] * np.arange(factors.size, 0, -1)
            frame[several] @= np.linalg.eigh(-slope - apart[:, None] * identity)[1]
        axes = (frame * self._units).T.swapaxes(0, 1)
        jacobian = factors.symmetric(axes, axes, np.where(first == second, 0.5, 1))
        gradient, hessian = factors.left(jacobian, gradient[:, None])[:, 0], factors.both(jacobian, hessian)
        # Turning an axis towards a null one adds variance along that, at the cost of the slope there.
        pressed, off = np.maximum(gradient[self._diagonal], 0), first != second
        first, second, cells = first[off], second[off], factors.places[off]
        hessian[cells, cells] += 2 * (pressed[first] + pressed[second]) / (values.T[first] + values.T[second] + 1e-12)
        return jacobian, gradient, hessian

    def inverse(self, products: Array, gradient: Array, hessian: Array, held: Array) -> tuple[Array, Array]:
        """As `inverse_without`, of the Hessian among the products that have the same ranks as these."""
        (values, frame), held = self._standard(products), held.copy()
        jacobian, _, hessian = self._turned(values, frame, gradient.copy(), hessian.copy(order="K"))
        held[self.factors.places] = values.T[self._first] + values.T[self._second] == 0
        inverse, weak = inverse_without(hessian, held)
        return self.factors.both([transposed(part) for part in jacobian], inverse), weak

    def _standard(self, products: Array) -> tuple[Array, Array]:
        return self._eigen(self._matrices(products) / (self._units * self._units.swapaxes(1, 2)))

    def _paths(self, point: Array, values: Array, vectors: Array) -> Array:
        upper = np.linalg.qr((vectors * np.sqrt(values)[..., None, :]).swapaxes(2, 3), mode="r")
        upper *= np.copysign(1, np.einsum("...ii->...i", upper))[..., None] * self._units.swapaxes(1, 2)
        theta = point[: self._count].copy()
        theta[self.factors.places] = upper[..., self._first, self._second].T + 0.0
        theta[self._diagonal[-1]] **= 2
        return theta

    def restored(self, point: Array) -> Array:
        return self._paths(point, *self._projected(point))

    def ranks(self, theta: Array) -> Array:
        """(factors, fits)."""
        return np.sum(theta[self._diagonal] != 0, axis=0)

    def of_rank(self, products: Array, ranks: Array) -> Array:
        """The parameters whose products are nearest to these, and of no higher `ranks`."""
        values, vectors = self._standard(products)
        return self._paths(products, values * (np.arange(self.factors.size) < ranks.T[..., None]), vectors)
