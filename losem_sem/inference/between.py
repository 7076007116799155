"""Matrices and gradients along a curve: computed at some targets, and interpolated wherever that is checked to do."""

from collections.abc import Callable, Sequence

import numpy as np

from ..estimation.ladder import WORTH_LEVELS, Ladder, Level
from ..estimation.problem import Problem
from ..support import Array, chunks
from ..support.progress import progress_bar

_TOLERANCE = 1e-5  # relative, of a polynomial two degrees lower than the one that is used


def ladder_of_errors(problem: Problem, targets: Array) -> Ladder | None:
    """That along which a curve's errors are interpolated, if that pays."""
    pairs = len(problem.design.scale)
    by_pair = bool(problem.equal) or problem.design.units < pairs  # so that each one's score is needed
    work = (problem.likelihood.work + pairs * by_pair) * len(targets)
    ladder = Ladder(targets, 26 if work > 100 * WORTH_LEVELS else 51, fine=True)
    return ladder if work > WORTH_LEVELS and targets.ndim == 1 and ladder.levels else None


@np.errstate(all="ignore")
def along(first: Array, levels: list[Level], exact: Callable[[Array], Sequence[Array]], most: int) -> list[Array]:
    """What `exact` gives for up to `most` targets, as arrays (..., targets), for all of them.

    Nothing is interpolated across a change in an array of flags.
    """
    stores: list[Array] = []
    count = len(levels[0].targets)

    def compute(columns: Array) -> None:
        for some in (columns[piece] for piece in chunks(len(columns), most)):
            parts = exact(some)
            stores.extend(np.zeros((count, *part.shape[:-1]), part.dtype) for part in parts[len(stores) :])
            for store, part in zip(stores, parts, strict=True):
                store[some] = np.moveaxis(part, -1, 0)
            advance(len(some))

    with progress_bar("Standard errors", count) as advance:
        compute(first)
        for level in levels:
            sure = np.all([_predictable(store, level) for store in stores], axis=0)
            new, beside, predict = level.new[sure], level.beside[sure], level.predict[np.flatnonzero(sure)]
            for own in (store.reshape(count, -1) for store in stores if len(new)):
                own[new] = own[beside] if own.dtype == bool or np.isinf(own[0]).all() else predict @ own
            advance(len(new))
            compute(level.new[~sure])
    return [np.moveaxis(store, 0, -1) for store in stores]


def _predictable(store: Array, level: Level) -> Array:
    """At which of a level's new targets some values (targets, ...) follow from the known ones."""
    own = store.reshape(len(store), -1)
    if own.dtype == bool:
        return ~np.any(level.changes(own), axis=1)
    # A matrix is judged by its diagonal, and anything else by how much it varies.
    square = store.ndim == 3 and store.shape[1] == store.shape[2]
    signs = np.einsum("tii->ti", store).copy() if square else own
    size = np.abs(signs[level.beside]) if square else signs[level.known].std(axis=0) + 1e-8 * np.abs(signs[0])
    same = (signs[level.known] == signs[0]).all(axis=0)
    return np.all((level.error(signs, level.predict @ signs) <= _TOLERANCE * size) | same, axis=1)
