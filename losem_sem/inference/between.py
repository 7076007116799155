"""Matrices and gradients along a curve: computed at some targets, and interpolated wherever that is checked to do."""

from collections.abc import Callable, Sequence

import numpy as np

from ..estimation.ladder import Ladder
from ..support import Array

_TOLERANCE = 1e-5  # relative, of a polynomial two degrees lower than the one that is used


@np.errstate(all="ignore")
def along(ladder: Ladder, regime: Array, exact: Callable[[Array], Sequence[Array]]) -> list[Array]:
    """What `exact` gives for some targets, as arrays (..., targets), for all of them.

    Nothing is interpolated across a change in the flags (targets, ...) of the `regime`, or in an array of flags.
    """
    parts = exact(ladder.first)
    stores = [np.zeros((len(regime), *part.shape[:-1]), part.dtype) for part in parts]
    flat = [store.reshape(len(regime), -1) for store in stores]

    def keep(columns: Array, parts: Sequence[Array]) -> None:
        for store, part in zip(stores, parts, strict=True):
            store[columns] = np.moveaxis(part, -1, 0)

    keep(ladder.first, parts)
    for level in ladder.levels:
        flags = np.hstack([regime, *(own for own in flat if own.dtype == bool)])
        beside = level.known[np.searchsorted(level.known, level.new)]
        sure = ~level.changes(flags).any(axis=1) & (regime[level.new] == regime[beside]).all(axis=1)
        moving = [n for n, own in enumerate(flat) if own.dtype != bool and not (own[level.known] == own[0]).all()]
        for store in (stores[n] for n in moving):
            # A matrix is judged by its diagonal.
            square = store.ndim == 3 and store.shape[1] == store.shape[2]
            signs = store.reshape(len(store), -1) if not square else np.einsum("tii->ti", store)
            size = np.abs(signs[beside]) if square else np.abs(signs[level.known]).mean(axis=0)
            sure &= (level.error(signs, level.predict @ signs) <= _TOLERANCE * size).all(axis=1)
            if not sure.any():
                break
        for number, own in enumerate(flat if sure.any() else ()):
            own[level.new[sure]] = level.predict[np.flatnonzero(sure)] @ own if number in moving else own[beside[sure]]
        if not sure.all():
            keep(level.new[~sure], exact(level.new[~sure]))
    return [np.moveaxis(store, 0, -1) for store in stores]
