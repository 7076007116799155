"""Penalised regression splines, whose smoothness is estimated like a variance component."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.interpolate import BSpline

from ..support import Array, distinct_rows

_BINS = 4_000
_ROUNDS = 40


@dataclass(frozen=True)
class Spline:
    """B-splines. Any function of them is a constant, plus some of the `fixed` shapes and the penalised `wiggles`.

    Shapes are columns of B-spline coefficients.
    """

    knots: Array
    degree: int
    fixed: Array
    wiggles: Array

    @classmethod
    def smooth(cls, values: Array, breaks: int, by_rank: float = 0.75) -> Spline:
        """Cubic splines in which a straight line is free. The knots lie closest where the values do."""
        ranked = np.quantile(values, np.linspace(0, 1, breaks))
        knots = np.pad(by_rank * ranked + (1 - by_rank) * np.linspace(ranked[0], ranked[-1], breaks), 3, "edge")
        # With the mean of its three inner knots as each coefficient, the B-splines add up to the identity.
        line = (np.convolve(knots[1:-1], np.ones(3) / 3, "valid") - values.mean()) / values.std()
        return cls(knots, 3, line[:, None], np.linalg.pinv(np.diff(np.eye(len(line)), 2, axis=0)))

    @classmethod
    def unpenalised(cls, breaks: Array, degree: int) -> Spline:
        """Polynomials between the `breaks`, of which the first and last are the ends of the range."""
        size = len(breaks) + degree - 1
        return cls(np.pad(breaks.astype(float), degree, "edge"), degree, np.eye(size)[:, 1:], np.empty((size, 0)))

    @property
    def terms(self) -> Array:
        """For each wiggle, a number that those of one smoothness have in common."""
        return np.zeros(self.wiggles.shape[1], dtype=int)

    def __call__(self, values: Array) -> Array:
        """The B-splines at these values: (values, splines)."""
        return BSpline.design_matrix(values.ravel(), self.knots, self.degree, extrapolate=True).toarray()

    def bins(self, values: Array, count: int) -> Array:
        """The number of each value's bin, of about `count` that are even between the knots."""
        breaks = np.unique(self.knots)
        edges = np.arange(len(breaks)) * max(count // len(breaks), 1)
        return np.rint(np.interp(values.ravel(), breaks, edges)).astype(np.int32)

    def binned(self, values: Array, count: int = _BINS) -> tuple[Array, Array]:
        """The means of bins so narrow that a spline hardly changes in one, and the bin of each value (..., 1)."""
        return _means(values, [self.bins(values, count)])


def _means(values: Array, bins: Sequence[Array]) -> tuple[Array, Array]:
    which = distinct_rows(bins)[1].astype(np.int32)
    sums = [np.bincount(which, column) for column in values.reshape(len(which), -1).T]
    return np.column_stack(sums) / np.bincount(which)[:, None], which.reshape(values.shape[:-1])


@dataclass(frozen=True)
class Surface:
    """The products of two moderators' splines, used as a `Spline` is. The two lines and their product are `fixed`.

    The wiggles of the first moderator, those of the second, and those of their interaction are three `terms`.
    """

    first: Spline
    second: Spline

    def _products(self, *kinds: tuple[int, int]) -> Array:
        one, other = ([np.ones((len(s.fixed), 1)), s.fixed, s.wiggles] for s in (self.first, self.second))
        return np.hstack([np.kron(one[i], other[j]) for i, j in kinds])

    @cached_property
    def fixed(self) -> Array:
        return self._products((1, 0), (0, 1), (1, 1))

    @cached_property
    def wiggles(self) -> Array:
        return self._products((2, 0), (0, 2), (2, 1), (1, 2), (2, 2))

    @property
    def terms(self) -> Array:
        edges = np.cumsum([self.first.wiggles.shape[1], self.second.wiggles.shape[1]])
        return np.searchsorted(edges, np.arange(self.wiggles.shape[1]), "right")

    def __call__(self, values: Array) -> Array:
        return (self.first(values[:, 0])[:, :, None] * self.second(values[:, 1])[:, None]).reshape(len(values), -1)

    def binned(self, values: Array, count: int = 5 * _BINS) -> tuple[Array, Array]:
        each = int(count**0.5)
        return _means(values, [self.first.bins(values[..., 0], each), self.second.bins(values[..., 1], each)])


def splines_of(values: Array, breaks: int, by_rank: float = 0.75) -> Spline | Surface:
    """The smooth functions of one or two moderators (..., moderators), with this many breaks along each."""
    first, *second = (Spline.smooth(own, breaks, by_rank) for own in np.moveaxis(values, -1, 0))
    return Surface(first, *second) if second else first


def penalties(gram: Array, moment: Array, ridge: Array, blocks: Sequence[Array], noise: float) -> Array:
    """The ridge on each coefficient, when each of the `blocks` is a random effect with a variance of its own.

    This is Schall's iteration for restricted maximum likelihood: a block's variance is its coefficients' sum of
    squares over the degrees of freedom that they use.
    """
    ridge, used = ridge.copy(), np.zeros(len(blocks))
    for _ in range(_ROUNDS if blocks else 0):
        inverse = np.linalg.inv(gram + np.diag(ridge))
        coefficients, degrees, before = inverse @ moment, np.einsum("ij,ij->i", inverse, gram), used.copy()
        for number, block in enumerate(blocks):
            used[number], size = max(degrees[block].sum(), 1e-9), gram.diagonal()[block].mean()
            wanted = noise * used[number] / (coefficients[block] @ coefficients[block] + 1e-300)
            ridge[block] = np.clip(wanted, 1e-9 * size + 1e-12, 1e6 * size + 1e-12)
        if np.abs(used - before).max() < 0.01:
            break
    return ridge
