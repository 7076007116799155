"""Terms with as many intervals each, and their derivatives.

Terms share a pattern if they differ only in `features`: the scores that are given, and any covariates. Their limits are
linear in those, so a term needs only the probability of standard normal variables. All else is done for each pattern.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ...support import Array
from ...support.arrays import stretches
from ...support.linalg import cross_products, triangle
from ...support.normal import FAR
from .conditional import Conditional, coordinates
from .probability import POINTS, probability

_MEMORY = 8_000_000  # numbers, up to which the products of the features are kept


@dataclass(frozen=True)
class Shape:
    """Terms that are the probability of so many `intervals`, or for none the density of one score, when some others
    are `given`.

    The patterns' matrices, as `Conditional` takes them, are `matrix` times the moments (outputs × sites), plus
    `constant`. Terms are ordered by `pattern`, and patterns by `site`. The first of the `features` (features, terms) is
    1, and `beyond` (limits, terms) is infinite at an open end and otherwise zero.
    """

    given: int
    intervals: int
    site: Array
    matrix: sparse.csr_array
    constant: Array
    pattern: Array
    features: Array
    beyond: Array

    @property
    def work(self) -> int:
        """The closed form of the last two intervals costs about as much as a quadrature of ten points."""
        return len(self.pattern) * (10 * POINTS.get(k, 1) ** (k - 2) if (k := self.intervals) > 1 else 1)

    @cached_property
    def transposed(self) -> sparse.csr_array:
        return sparse.csr_array(self.matrix.T)

    @cached_property
    def stretches(self) -> list[slice]:
        """The terms of each pattern, unless each has one."""
        return stretches(self.pattern) if len(self.pattern) > len(self.site) else []

    @cached_property
    def _products(self) -> Array | None:
        return cross_products(self.features) if self.features.size * len(self.features) < _MEMORY else None

    def sums(self, values: Array, squares: bool = False) -> Array:
        """Of values (..., fits, terms) times each feature, or each product of two: (patterns, ..., fits, features)."""
        if not self.stretches:
            return np.moveaxis(values, -1, 0)[..., None]
        rows, features = values.reshape(-1, values.shape[-1]), self._products if squares else self.features.T
        sums = [
            rows[:, own] @ (cross_products(self.features[:, own]) if features is None else features[own])
            for own in self.stretches
        ]
        return np.reshape(sums, (len(sums), *values.shape[:-1], -1))


class Evaluated:
    """A shape's terms at some moments (outputs × sites, fits), whose Jacobian is (outputs × sites, fits, P).

    `value` (fits, terms) is each one's log probability. Its second derivatives are found only when needed.
    """

    def __init__(self, shape: Shape, moments: Array, jacobian: Array) -> None:
        self.shape, size, fits = shape, shape.constant.shape, moments.shape[1]
        matrix = np.moveaxis((shape.matrix @ moments).reshape(*size, fits), -1, 0) + shape.constant
        moves = (shape.matrix @ jacobian.reshape(len(moments), -1)).reshape(*size, fits, -1)
        self._conditional = Conditional(matrix, np.moveaxis(moves, -2, 0), shape.given)
        ends, width = len(shape.beyond), len(shape.features)
        _, _, self._argument, self._feature = coordinates(ends // 2, width)
        if shape.intervals:  # whose probabilities do not depend on the SDs
            self._argument, self._feature = self._argument[: -ends // 2], self._feature[: -ends // 2]
        own = np.moveaxis(self._conditional.value[..., : len(self._argument)], -1, 0).take(shape.pattern, axis=-1)
        limits = np.einsum("lxft,xt->lft", own[: ends * width].reshape(ends, width, fits, -1), shape.features)
        limits = np.clip(limits + shape.beyond[:, None], -FAR, FAR) if shape.intervals else limits
        self.value, self._gradient, self._curvature = probability(limits, own[ends * width :], shape.intervals)
        self._impossible = ~np.isfinite(self.value)
        if self._impossible.any():
            self._conditional.make_finite()
            self._gradient[..., self._impossible] = 0

    @cached_property
    def _hessian(self) -> Array:
        """Its distinct entries."""
        hessian = self._curvature()[triangle(len(self._gradient))[:2]]
        hessian[..., self._impossible] = 0
        return hessian

    def scores(self) -> Array:
        """The gradient of each term's −2 log probability: (fits, terms, P)."""
        shape, jacobian = self.shape, self._conditional.jacobian[:, :, : len(self._argument)]
        slopes = (self._gradient[self._argument] * (-2 * shape.features[self._feature, None])).transpose(1, 2, 0)
        if not shape.stretches:
            return np.einsum("ftu,ftup->ftp", slopes, jacobian)
        scores = np.empty((*self.value.shape, jacobian.shape[-1]))
        for number, own in enumerate(shape.stretches):
            np.matmul(slopes[:, own], jacobian[:, number], out=scores[:, own])
        return scores

    def derivatives(self, counts: Array, exact: Array, whole: bool) -> tuple[Array, list[tuple[Array, Array]]]:
        """Those of −2 times the values times their `counts`: the slope in the moments, and factors of the Hessian.

        That has the outer products of the scores only if each term is a `whole` cell.
        """
        shape, argument, feature, used = self.shape, self._argument, self._feature, len(self._argument)
        gradient = -2 * counts * self._gradient
        first, second, place = triangle(len(gradient))
        each = gradient[first] * self._gradient[second] * -float(whole)
        if exact.any():
            each -= self._hessian * (2 * counts * exact[:, None])
        slope: Array = np.zeros(self._conditional.value.shape)
        hessian = np.zeros(slope.shape + slope.shape[-1:])
        slope[..., :used] = shape.sums(gradient).transpose(2, 0, 1, 3)[:, :, argument, feature]
        products = triangle(len(shape.features))[2][feature[:, None], feature]
        hessian[..., :used, :used] = shape.sums(each, True).transpose(2, 0, 1, 3)[
            :, :, place[argument[:, None], argument], products
        ]
        slope, factors = self._conditional.back(slope, hessian, exact)
        return shape.transposed @ slope.reshape(len(slope), -1).T, factors
