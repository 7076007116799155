"""The order in which a curve's targets are visited: a few far apart, and then those between, level by level.

What is known of the levels before predicts the next. Kernel weights make everything smooth along the curve but for
kinks at the bounds, so most predictions are soon exact to within a tolerance, and only the others need any work.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from ..support import Array

_POINTS = 8  # through which a prediction goes. Leaving out the outer two shows how far off it could be


def _lagrange(points: Array, at: Array) -> Array:
    """The weights (targets, points) of the polynomial through each row of points."""
    gaps, own = points[:, :, None] - points[:, None], np.eye(points.shape[1], dtype=bool)
    return np.where(own, 1, (at[:, None] - points)[:, None] / np.where(own, 1, gaps)).prod(axis=2)


@dataclass(frozen=True)
class Level:
    """The `new` targets, each predicted from some `known` ones, which its row of `stencil` numbers among all."""

    targets: Array
    known: Array
    new: Array

    @cached_property
    def _after(self) -> Array:
        return np.searchsorted(self.known, self.new)

    def _stencil(self, size: int) -> Array:
        size = min(size, len(self.known))
        return self.known[np.clip(self._after - size // 2, 0, len(self.known) - size)[:, None] + np.arange(size)]

    def _matrix(self, stencil: Array, weights: Array) -> sparse.csr_array:
        starts = np.arange(0, stencil.size + 1, stencil.shape[1])
        return sparse.csr_array((weights.ravel(), stencil.ravel(), starts), (len(self.new), len(self.targets)))

    def _through(self, size: int) -> sparse.csr_array:
        stencil = self._stencil(size)
        if self.targets.ndim > 1:  # with two moderators, the nearest stands in
            gaps = (self.targets[self.new, None] - self.targets[self.known]) / (self.targets.std(axis=0) + 1e-300)
            return self._matrix(self.known[np.square(gaps).sum(axis=-1).argmin(axis=1), None], np.ones(len(self.new)))
        return self._matrix(stencil, _lagrange(self.targets[stencil], self.targets[self.new]))

    @cached_property
    def predict(self) -> sparse.csr_array:
        """The matrix from values at all targets (targets, ...) to those at the new ones."""
        return self._through(_POINTS)

    @cached_property
    def rough(self) -> sparse.csr_array:
        """The same by straight lines."""
        return self._through(2)

    @cached_property
    def _lower(self) -> sparse.csr_array:
        return self._through(_POINTS - 2)

    def error(self, values: Array, predicted: Array) -> Array:
        """How far off the predictions may be."""
        checked = self.targets.ndim == 1 and len(self.known) >= 2 * _POINTS
        return np.abs((self._lower if checked else self.rough) @ values - predicted) + (0 if checked else np.inf)

    def changes(self, flags: Array) -> Array:
        """Whether flags (targets, ...) differ anywhere among the targets that each new one is predicted from."""
        passed = np.cumsum(np.diff(flags[self.known], axis=0, prepend=flags[self.known[:1]]), axis=0)
        first, last = np.searchsorted(self.known, self._stencil(_POINTS)[:, [0, -1]]).T
        return passed[last] > passed[first]


class Ladder:
    """About so many `first` targets, and the `levels` after them. Unless it is `fine`, one level has all the rest."""

    def __init__(self, targets: Array, first: int, fine: bool) -> None:
        count = len(targets)
        stride = 2 ** round(np.log2(count / first)) if count > 2 * first else 1
        strides = [stride, *(stride >> k for k in range(1 + (stride > 8), 12) if fine and stride >> k > 1), 1]
        grids = [np.union1d(np.arange(0, count, step), [count - 1]) for step in dict.fromkeys(strides)]
        self.first = grids[0]
        self.levels = [Level(targets, known, np.setdiff1d(grid, known, True)) for known, grid in pairwise(grids)]
