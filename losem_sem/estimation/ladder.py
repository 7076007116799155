"""The order in which a curve's targets are visited: some evenly spread, and then more wherever those leave doubt.

Kernel weights make everything smooth along the curve but for kinks at the bounds. So between two kinks a polynomial
through the known targets soon predicts the rest to within a tolerance, and only the others need any work.
"""

from functools import cached_property, lru_cache

import numpy as np
from scipy import sparse

from ..support import Array, chunks

ROUND = 20_000  # the work that takes as long as the calls of one more round
_POINTS = 12  # through which a prediction goes. Leaving out two of them shows how far off it could be
_CACHED = 250  # gaps whose working arrays stay in the processor's cache
_STEPS = np.arange(_POINTS)


@lru_cache(maxsize=512)
def rungs(count: int, about: int) -> Array:
    """About so many of `count` targets. They crowd at the ends, where a polynomial has points on one side only."""
    if count <= 1.5 * about:
        return np.arange(count)
    inward = np.minimum(np.arange(about - 1), np.arange(about - 1)[::-1]) + 0.5
    places = np.append(0, np.sin(np.minimum(inward / min(about / 2, 5), 1) * np.pi / 2).cumsum())
    return np.unique(np.rint(places * ((count - 1) / places[-1])).astype(int))


def runs(regime: Array) -> Array:
    """For each target, how often any of its flags (flags, targets) have changed so far."""
    return np.append(0, (regime[:, 1:] != regime[:, :-1]).any(axis=0).cumsum())


class Gaps:
    """The stretches of `open_` targets, each between two `known` ones, and the polynomials across them.

    A polynomial goes through targets that have the same `regime` (flags, known). Across a change it is a straight line.
    Values have a row for every target, of which only the known ones are read.
    """

    def __init__(self, targets: Array, known: Array, open_: Array, regime: Array) -> None:
        run = runs(regime)
        left = np.flatnonzero(open_[known[:-1] + 1])
        self.before, self.after, self._targets = known[left], known[left + 1], targets
        first, last = run.searchsorted(run[left]), run.searchsorted(run[left], "right")
        first, last = np.where(left + 1 < last, first, left), np.maximum(last, left + 2)
        self._size = size = np.minimum(last - first, _POINTS)
        start = np.minimum(np.maximum(left + 1 - size // 2, first), last - size)
        self._stencil, self._lead = known[start[:, None] + np.minimum(_STEPS, size[:, None] - 1)], left + 1 - start
        self._middle = (targets[self.before] + targets[self.after]) / 2
        self._half = targets[self.after] - self._middle
        self._points = (targets[self._stencil] - self._middle[:, None]) / self._half[:, None]
        self._barycentric = np.empty(self._points.shape)
        for some in chunks(len(size), _CACHED):
            points, used = self._points[some].T.copy(), size[some] > _STEPS[:, None]
            apart = (points - points[:, None]) * used[:, None]
            self._barycentric[some] = (used / (apart + (apart == 0)).prod(axis=0)).T
        self.inside = np.flatnonzero(open_)
        self.gap = self.before.searchsorted(self.inside) - 1

    def _matrix(self, weights: Array, stencil: Array) -> sparse.csr_array:
        entries = weights.ravel(), stencil.ravel(), np.arange(0, stencil.size + 1, _POINTS)
        return sparse.csr_array(entries, (len(stencil), len(self._targets)))

    def along(self, which: Array | slice) -> Array:
        """How far some of those `inside` lie across their gaps, from −1 to 1."""
        gap = self.gap[which]
        return (self._targets[self.inside[which]] - self._middle[gap]) / self._half[gap]

    def predictor(self, which: Array | slice) -> sparse.csr_array:
        """The matrix from the values to their predictions at some of those `inside`."""
        gap = self.gap[which]
        weights = self._barycentric.take(gap, axis=0) / (self.along(which)[:, None] - self._points.take(gap, axis=0))
        weights /= (weights @ np.ones(_POINTS))[:, None]
        return self._matrix(weights, self._stencil.take(gap, axis=0))

    @cached_property
    def error(self) -> sparse.csr_array:
        """The matrix from the values to what two outer points add to the prediction in the middle of each gap.

        These lie on one side, as all centred polynomials agree halfway up a step. It is NaN with too few points.
        """
        points, outer = self._points, np.where(2 * self._lead >= self._size, 0, self._size - 2)[:, None]
        one, other = np.take_along_axis(points, outer + _STEPS[:2], 1).T[..., None]
        whole = np.where(self._size < 4, np.nan, (self._barycentric / points).sum(axis=1))[:, None]
        return self._matrix(self._barycentric * (points - one - other) / (-whole * one * other), self._stencil)

    def splitting(self, which: Array, fits: int) -> Array:
        """Which of those `inside` to visit next: about so many `fits`, evenly spread over the gaps `which`."""
        lengths = self.after - self.before
        parts = np.minimum(fits // max(np.count_nonzero(which), 1) + 2, lengths)[self.gap]
        return which[self.gap] & ((self.inside - self.before[self.gap]) * parts % lengths[self.gap] < parts)
