"""The order in which a curve's targets are visited: a few far apart, and then those between, level by level.

What is known of the levels before predicts the next. Kernel weights make everything smooth along the curve but for
kinks at the bounds, so most predictions are soon exact to within a tolerance, and only the others need any work.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from ..support import Array

WORTH_LEVELS = 50_000  # the work at all targets, below which a further level costs more than it saves
_POINTS = 8  # through which a prediction goes. Leaving out two of them shows how far off it could be


def _lagrange(points: Array, used: Array, at: Array) -> Array:
    """The weights (targets, points) of the polynomial through the `used` points of each row."""
    gaps, skipped = points[:, :, None] - points[:, None], np.eye(points.shape[1], dtype=bool) | ~used[:, None]
    skipped |= ~used[..., None]
    return np.where(skipped, 1, (at[:, None] - points)[:, None] / np.where(skipped, 1, gaps)).prod(axis=2) * used


@dataclass(frozen=True)
class Level:
    """The `new` targets, each predicted from some `known` ones. If the targets are numbered by their `run`, each of
    which is smooth, a prediction rests on its own run alone."""

    targets: Array
    known: Array
    new: Array
    run: Array | None = None

    @cached_property
    def _reach(self) -> tuple[Array, Array]:
        """The place among the known of the first that each new target may use, and how many it may."""
        run = np.zeros(len(self.targets)) if self.run is None else self.run
        first, last = (np.searchsorted(run[self.known], run[self.new], side) for side in ("left", "right"))
        return np.minimum(first, len(self.known) - 1), np.maximum(last - first, 1)

    @cached_property
    def _points(self) -> Array:
        return np.minimum(self._reach[1], _POINTS)

    def _stencil(self, sizes: Array, shift: int = 0) -> tuple[Array, Array]:
        """So many known targets around each new one. The last is repeated to fill the row, but not `used`."""
        (first, count), steps = self._reach, np.arange(sizes.max())
        start = np.clip(np.searchsorted(self.known, self.new) - sizes // 2 + shift, first, first + count - sizes)
        return self.known[start[:, None] + np.minimum(steps, sizes[:, None] - 1)], steps < sizes[:, None]

    @cached_property
    def beside(self) -> Array:
        """A known neighbour of each new target."""
        return self._stencil(np.ones(len(self.new), dtype=int))[0][:, 0]

    def _matrix(self, stencil: Array, weights: Array) -> sparse.csr_array:
        starts = np.arange(0, stencil.size + 1, stencil.shape[1])
        return sparse.csr_array((weights.ravel(), stencil.ravel(), starts), (len(self.new), len(self.targets)))

    def _through(self, sizes: Array, shift: int = 0) -> sparse.csr_array:
        if self.targets.ndim > 1:  # with two moderators, the nearest stands in
            gaps = (self.targets[self.new, None] - self.targets[self.known]) / (self.targets.std(axis=0) + 1e-300)
            return self._matrix(self.known[np.square(gaps).sum(axis=-1).argmin(axis=1), None], np.ones(len(self.new)))
        stencil, used = self._stencil(sizes, shift)
        return self._matrix(stencil, _lagrange(self.targets[stencil], used, self.targets[self.new]))

    @cached_property
    def predict(self) -> sparse.csr_array:
        """The matrix from values at all targets (targets, ...) to those at the new ones."""
        return self._through(self._points)

    @cached_property
    def rough(self) -> sparse.csr_array:
        """The same by straight lines."""
        return self._through(np.minimum(self._points, 2))

    @cached_property
    def _lower(self) -> sparse.csr_array:
        """It lies to one side, as all centred polynomials agree halfway up a step."""
        return self._through(np.maximum(self._points - 2, 1), shift=1)

    def error(self, values: Array, predicted: Array) -> Array:
        """How far off the predictions may be."""
        checked = (self._points >= 4) & (self.targets.ndim == 1 and len(self.known) >= 2 * _POINTS)
        return np.where(checked[:, None], np.abs(self._lower @ values - predicted), np.inf)

    def changes(self, flags: Array) -> Array:
        """Whether flags (targets, ...) differ anywhere among the targets that each new one is predicted from."""
        passed = np.cumsum(np.diff(flags[self.known], axis=0, prepend=flags[self.known[:1]]), axis=0)
        first, last = np.searchsorted(self.known, self._stencil(self._points)[0][:, [0, -1]]).T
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

    def within(self, regime: Array) -> list[Level]:
        """The levels if nothing is predicted across a change in some flags (flags, targets)."""
        run = np.cumsum(np.diff(regime, prepend=regime[:, :1]).any(axis=0))
        return [replace(level, run=run) for level in self.levels] if run[-1] else self.levels
