"""Matrices and gradients along a curve: computed at some targets, and interpolated wherever that is checked to do."""

from collections.abc import Callable, Sequence

import numpy as np

from ..estimation.ladder import ROUND, Gaps, rungs, runs
from ..estimation.problem import Problem
from ..support import Array, chunks
from ..support.arrays import stretches
from ..support.linalg import laid_out
from ..support.progress import progress_bar

_TOLERANCE = 1e-5  # relative, of a polynomial two degrees lower than the one that is used
_RUNGS = 36  # targets along the whole curve to begin with
_ENDS = 6  # and further ones between any two kinks
_CACHED = 300_000  # numbers in the matrices of the fits that are taken together


def _work(problem: Problem) -> int:
    pairs = len(problem.design.scale)
    by_pair = bool(problem.equal) or problem.design.units < pairs  # so that each one's score is needed
    return 3 * problem.likelihood.work + pairs * by_pair


class Ladder:
    """A curve's targets, between which nothing is interpolated across a change in the `regime` (flags, targets)."""

    def __init__(self, problem: Problem, targets: Array, regime: Array) -> None:
        self._targets, self._fits = targets, ROUND // _work(problem)
        self._most = max(_CACHED // len(problem.structure.names) ** 2, 16)
        self._run = runs(regime)[None]
        spans = ((run.start, run.stop - run.start) for run in stretches(self._run[0]))
        self._first = np.concatenate([at + rungs(n, n * _RUNGS // len(targets) + _ENDS) for at, n in spans])
        self._open = np.ones(len(targets), dtype=bool)
        self._open[self._first] = False
        self._gaps = Gaps(targets, self._first, self._open, self._run[:, self._first])

    @staticmethod
    def pays(problem: Problem, targets: Array) -> bool:
        return targets.ndim == 1 and _work(problem) * (len(targets) - 2 * _RUNGS) > ROUND / 2

    @np.errstate(all="ignore")
    def __call__(self, exact: Callable[[Array], Sequence[Array]], strict: bool) -> list[Array]:
        """What `exact` gives for some targets, as arrays (..., targets), for all of them."""
        stores: list[Array] = []
        count, known, new, open_, gaps = len(self._targets), self._first, self._first, self._open.copy(), self._gaps
        with progress_bar("Standard errors", count) as advance:
            while True:
                for some in (new[piece] for piece in chunks(len(new), self._most)):
                    parts = exact(some)
                    stores.extend(np.zeros((count, *part.shape[:-1]), part.dtype) for part in parts[len(stores) :])
                    for store, part in zip(stores, parts, strict=True):
                        store[some] = part.transpose(-1, *range(part.ndim - 1))
                    advance(len(some))
                if not open_.any():
                    return [laid_out(store.transpose(*range(1, store.ndim), 0)) for store in stores]
                if len(known) > len(self._first):  # the first gaps are the same in every call
                    gaps = Gaps(self._targets, known, open_, self._run[:, known])
                sure = _fill(stores, gaps, known, _TOLERANCE / (8 if strict else 1))
                done, new = gaps.inside[sure[gaps.gap]], gaps.inside[gaps.splitting(~sure, self._fits)]
                open_[done], open_[new], known = False, False, np.sort(np.append(known, new))
                advance(len(done))


def _fill(stores: list[Array], gaps: Gaps, known: Array, tolerance: float) -> Array:
    """Which gaps the known values (targets, ...) predict well enough. The predictions there join them."""
    varying, signs, sizes = [], [], []
    for store in stores:
        # A matrix is judged by its diagonal, and anything else by how much it varies.
        square = store.ndim == 3 and store.shape[1] == store.shape[2]
        own = store.diagonal(axis1=1, axis2=2) if square else store.reshape(len(store), -1)
        if ((values := own[known]) == own[0]).all():
            store[gaps.inside] = store[0] if own[0].any() else 0
            continue
        varying.append(store.reshape(len(store), -1))
        signs.append(own)
        size = own[gaps.before] if square else np.nanstd(values, axis=0) + 1e-8 * np.abs(own[gaps.before])
        sizes.append(np.abs(size))
    sure = np.ones(len(gaps.before), dtype=bool)
    if varying:
        sure = (np.abs(gaps.error @ np.hstack(signs)) <= tolerance * np.hstack(sizes)).all(axis=1)
    new, predict = gaps.inside[some := sure[gaps.gap]], gaps.predictor(some)
    for own in varying:
        own[new] = predict @ own > 0.5 if own.dtype == bool else predict @ own
    return sure
