"""Penalised regression splines, whose smoothness is estimated like a variance component."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline

from ..support import Array

_MOST_KNOTS = 30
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
    def smooth(cls, values: Array, pairs: int) -> "Spline":
        """Cubic splines in which a straight line is free. The knots lie closest where the values do."""
        count = int(np.clip(1.2 * pairs ** (1 / 3), 5, _MOST_KNOTS)) + 2
        by_rank = np.quantile(values, np.linspace(0, 1, count))
        knots = np.pad((3 * by_rank + np.linspace(by_rank[0], by_rank[-1], count)) / 4, 3, "edge")
        # With the mean of its three inner knots as each coefficient, the B-splines add up to the identity.
        line = (np.convolve(knots[1:-1], np.ones(3) / 3, "valid") - values.mean()) / values.std()
        return cls(knots, 3, line[:, None], np.linalg.pinv(np.diff(np.eye(len(line)), 2, axis=0)))

    @classmethod
    def unpenalised(cls, breaks: Array, degree: int) -> "Spline":
        """Polynomials between the `breaks`, of which the first and last are the ends of the range."""
        size = len(breaks) + degree - 1
        return cls(np.pad(breaks.astype(float), degree, "edge"), degree, np.eye(size)[:, 1:], np.empty((size, 0)))

    def __call__(self, values: Array) -> Array:
        """The B-splines at these values: (values, splines)."""
        return BSpline.design_matrix(values, self.knots, self.degree, extrapolate=True).toarray()

    def binned(self, values: Array) -> tuple[Array, Array]:
        """The means of bins so narrow that a spline hardly changes in one, and the bin of each value."""
        breaks = np.unique(self.knots)
        fine = np.rint(np.interp(values, breaks, np.arange(len(breaks)) * (_BINS // len(breaks)))).astype(np.int32)
        which = (np.cumsum(np.bincount(fine.ravel()) > 0, dtype=np.int32) - 1)[fine]
        return np.bincount(which.ravel(), values.ravel()) / np.bincount(which.ravel()), which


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
