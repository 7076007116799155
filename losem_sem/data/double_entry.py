"""Files that hold each pair twice, the second time with the twins swapped."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..errors import DataError
from ..files.values import floats
from ..support import Array, distinct_rows

_MIRRORED = 0.7  # the share of rows with a mirror image in a whole file; lone twins are often entered once
_CERTAIN, _SUSPECT = 20, 8  # how unlikely that symmetry is by chance, in bits
_PARTLY = 6  # how many SDs more symmetric than chance a file is if only some of its pairs are entered twice


@dataclass(frozen=True)
class _Symmetry:
    """Rows by `key`, which a swap of the twins does not change, and by `side`, which it reverses."""

    key: Array
    side: Array

    @cached_property
    def counts(self) -> tuple[Array, Array, Array]:
        """For each key: its rows, their excess on one side, and how many have a side."""
        return np.bincount(self.key), np.bincount(self.key, self.side), np.bincount(self.key, np.abs(self.side))

    @cached_property
    def matched(self) -> Array:
        return (self.counts[1] == 0) & (self.counts[0] % 2 == 0)

    @cached_property
    def share(self) -> float:
        return float(self.matched[self.key].mean()) if self.key.size else 0.0

    @property
    def bits(self) -> float:
        tilted = self.counts[2][self.matched]
        return float(np.log2(np.pi * tilted[tilted > 0] / 2).sum() / 2)

    @cached_property
    def excess(self) -> float:
        """Bowker's statistic of symmetry, in SDs below what chance gives."""
        lean, tilted = (count[self.counts[2] > 0] for count in self.counts[1:])
        return float((1 - lean**2 / tilted).sum() / np.sqrt(2 * (1 - 1 / tilted).sum() + 1e-9))


def _numbers(first: pd.Series, second: pd.Series) -> tuple[Array, Array]:
    if first.dtype.kind in "biuf" and second.dtype.kind in "biuf":
        return floats(first), floats(second)
    which = pd.factorize(pd.concat([first.astype(object), second.astype(object)]))[0]
    both = np.where(which < 0, np.nan, which)
    return both[: len(first)], both[len(first) :]


@np.errstate(all="ignore")
def _may_mirror(first: Array, second: Array) -> bool:
    """Whether pairs (a, b) tend to have a (b, a), judged on a few thousand that a swap would not change."""
    differ = np.flatnonzero(np.abs(first - second) > 0)
    if len(differ) > 3000:
        sums = (first + second)[differ]
        differ = differ[sums <= np.partition(sums, 3000)[3000]]
    a, b = first[differ], second[differ]
    found = _Symmetry(distinct_rows([np.minimum(a, b), np.maximum(a, b)])[1], np.sign(a - b))
    return found.share >= _MIRRORED or found.excess > _PARTLY / 1.5


def _symmetry(frame: pd.DataFrame, twins: list[tuple[str, str]], kind: Array) -> _Symmetry | None:
    """The symmetry of the rows, keyed on every column that mirrored rows agree on, such as a family number."""
    values = ((names, _numbers(frame[names[0]], frame[names[1]])) for names in twins)
    mirrored = {names: np.nan_to_num(pair, nan=-np.inf) for names, pair in values if _may_mirror(*pair)}
    if not mirrored:
        return None
    side = np.zeros(len(frame), dtype=int)
    for first, second in mirrored.values():
        side = np.where(side == 0, (first > second).astype(int) - (first < second), side)
    columns = [np.where(side > 0, pair[i], pair[1 - i]) for pair in mirrored.values() for i in (0, 1)]
    found = _Symmetry(distinct_rows([kind + 1, *columns])[1], side)
    used = {name for names in mirrored for name in names}
    for place, name in enumerate(frame.columns):
        if name not in used and (found.share >= _MIRRORED or found.excess > _PARTLY / 1.5):
            finer = _Symmetry(distinct_rows([found.key, pd.factorize(frame.iloc[:, place])[0] + 1])[1], side)
            if finer.share >= found.share or (found.share < 0.95 and finer.excess >= found.excess > _PARTLY / 1.5):
                found = finer
    return found


def second_entries(frame: pd.DataFrame, twins: list[tuple[str, str]], kind: Array, declared: bool) -> Array:
    """Which rows repeat an earlier pair. `twins` are the columns of twins 1 and 2, and `kind` is the zygosity."""
    found = _symmetry(frame, twins, kind)
    whole = found is not None and found.share >= _MIRRORED
    if found is None or not (whole or found.excess > _PARTLY):
        if declared:
            raise DataError("No rows mirror each other, so the file is not double-entered. Drop `double_entered=`.")
        return np.zeros(len(frame), dtype=bool)
    size, lean, tilted = found.counts
    if not declared and not (found.bits >= _CERTAIN if whole else np.mean(size[found.key] > 2) < 0.02):
        if whole and (found.share < 1 or found.bits < _SUSPECT):
            return np.zeros(len(frame), dtype=bool)
        raise DataError(
            "Many rows have a mirror image with the twins swapped, but the values are too coarse to be sure which "
            "pairs are double-entered. Give `double_entered=True` or `False`."
        )
    pairs = np.where(tilted > 0, (size + np.abs(lean)) / 2, np.ceil(size / 2))
    return pd.Series(found.key).groupby(found.key).cumcount().to_numpy() >= pairs[found.key]
