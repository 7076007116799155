"""Files that hold each pair twice, the second time with the twins swapped."""

import numpy as np
import pandas as pd

from ..arrays import Array, distinct_rows
from ..errors import DataError

_MIRRORED = 0.7  # the share of rows that must have a mirror image; lone twins are often entered once
_CERTAIN, _SUSPECT = 20, 8  # how unlikely the symmetry is by chance, in bits


def _numbers(first: pd.Series, second: pd.Series) -> tuple[Array, Array]:
    if first.dtype.kind in "biuf" and second.dtype.kind in "biuf":
        return first.to_numpy(dtype=float, na_value=np.nan), second.to_numpy(dtype=float, na_value=np.nan)
    which = pd.factorize(pd.concat([first.astype(object), second.astype(object)]))[0]
    both = np.where(which < 0, np.nan, which)
    return both[: len(first)], both[len(first) :]


def _may_mirror(first: Array, second: Array) -> bool:
    """Whether most pairs (a, b) have a (b, a), judged on a few thousand that a swap would not change."""
    differ = np.flatnonzero(np.abs(first - second) > 0)
    if len(differ) > 3000:
        sums = (first + second)[differ]
        differ = differ[sums <= np.partition(sums, 3000)[3000]]
    a, b = first[differ], second[differ]
    key = distinct_rows([np.minimum(a, b), np.maximum(a, b)])[1]
    return bool(differ.size) and (np.bincount(key, np.sign(a - b)) == 0)[key].mean() >= _MIRRORED


def _matching(key: Array, side: Array) -> tuple[float, float]:
    """The share of rows whose key is as often on one side as on the other, and the evidence in that."""
    size, lean, tilted = np.bincount(key), np.bincount(key, side), np.bincount(key, np.abs(side))
    matched = (lean == 0) & (size % 2 == 0)
    return float(matched[key].mean()), float(np.log2(np.pi * tilted[matched & (tilted > 0)] / 2).sum() / 2)


def second_entries(frame: pd.DataFrame, twins: list[tuple[str, str]], kind: Array, declared: bool) -> Array:
    """Which rows repeat an earlier pair. `twins` are the columns of twins 1 and 2, and `kind` is the zygosity."""
    values = {names: _numbers(frame[names[0]], frame[names[1]]) for names in twins}
    mirrored = {
        names: np.nan_to_num(pair, nan=-np.inf) for names, pair in values.items() if _may_mirror(*pair)
    }
    share = evidence = 0.0
    if mirrored:
        side = np.zeros(len(frame), dtype=int)
        for first, second in mirrored.values():
            side = np.where(side == 0, (first > second).astype(int) - (first < second), side)
        columns = [np.where(side > 0, pair[i], pair[1 - i]) for pair in mirrored.values() for i in (0, 1)]
        key = distinct_rows([kind + 1, *columns])[1]
        share, evidence = _matching(key, side)
        for place, name in enumerate(frame.columns):  # what both entries share, such as a family number
            if share >= _MIRRORED and not any(name in names for names in mirrored):
                finer = distinct_rows([key, pd.factorize(frame.iloc[:, place])[0] + 1])[1]
                if (matching := _matching(finer, side))[0] >= share:
                    key, (share, evidence) = finer, matching
    if share < _MIRRORED and declared:
        raise DataError(
            "The rows do not come in mirrored twos, so they are not double-entered. Drop `double_entered=`."
        )
    if not declared and (share < _MIRRORED or evidence < _CERTAIN):
        if share == 1 and evidence >= _SUSPECT:
            raise DataError(
                "Every row has a mirror image with the twins swapped, but the values are too coarse to be sure that the "
                "file is double-entered. Give `double_entered=True` or `False`."
            )
        return np.zeros(len(frame), dtype=bool)
    size, lean, tilted = np.bincount(key), np.bincount(key, side), np.bincount(key, np.abs(side))
    pairs = np.where(tilted > 0, (size + np.abs(lean)) / 2, np.ceil(size / 2))
    return pd.Series(key).groupby(key).cumcount().to_numpy() >= pairs[key]
