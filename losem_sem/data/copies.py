"""Rows that repeat another in every column: a file appended to itself, or a record entered twice."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from ..errors import DataError
from ..support import Array, distinct_rows

_FEWEST = 20  # distinct rows, below which nothing can be said of chance
_ALIKE = 10  # how many times likelier twins are to agree than strangers, at most


def _key(column: pd.Series) -> Array:
    """A column's values as whole numbers, with 0 for a blank."""
    nested = column.dtype == object and isinstance(next(iter(column.dropna()), None), list | dict | np.ndarray)
    return np.asarray(pd.factorize(column.map(repr) if nested else column)[0] + 1)


def _repeats(frame: pd.DataFrame) -> tuple[Array, dict[int, Array]]:
    """Which rows repeat an earlier one; and if any may, each column's `_key` by its place."""
    # R and pandas write row numbers in a column without a name.
    named = [place for place, name in enumerate(frame.columns) if name and not name.startswith("Unnamed:")]
    numeric = [place for place in named if frame.dtypes.iloc[place].kind == "f"][:3]
    if numeric and not frame.iloc[:, numeric].sum(axis=1).duplicated().any():
        return np.zeros(len(frame), dtype=bool), {}
    keys = {place: _key(frame.iloc[:, place]) for place in named}
    return pd.Series(distinct_rows(list(keys.values()))[1]).duplicated().to_numpy(), keys


def _chance(columns: list[Array]) -> float:
    """The probability that two of these rows agree in all of these columns."""
    if not columns:
        return 1.0
    counts = np.bincount(distinct_rows(columns)[1])
    return float(counts @ (counts - 1.0) + 1) / len(columns[0]) ** 2


def _coincide(keys: dict[int, Array], fine: int, again: Array, repeats: int) -> bool:
    """Whether chance explains the repeats, as in age by day beside coarse traits: other rows share a value of the
    `fine` column too, and of all that do, no more agree in the rest than strangers would."""
    values = keys[fine][~again & (keys[fine] > 0)]
    others = len(values) - np.count_nonzero(np.bincount(values))
    rest = [key[~again] for place, key in keys.items() if place != fine]
    return bool(others and bdtrc(repeats - 1, repeats + others, _chance(rest)) > 1e-3)


def _beyond_chance(
    frame: pd.DataFrame, twins: list[tuple[str, str]], again: Array, keys: dict[int, Array]
) -> Array | None:
    """The repeated rows that chance cannot explain, or None if it can."""
    first, second = ({place for place in keys if frame.columns[place] in names} for names in zip(*twins, strict=True))
    complete = np.all([keys[place] > 0 for place in second], axis=0)
    # A column that tells nearly all other rows apart is a family number, or a value too fine to coincide.
    telling = {
        place: key > 0
        for place, key in keys.items()
        if np.count_nonzero(np.bincount(key[~again])) > 0.95 * np.count_nonzero(key[~again]) > _FEWEST
    }
    if telling:
        # One such value of a lone twin may yet coincide, so it counts only beside surer copies.
        told = np.sum([there * (1 if place in first | second else 2) for place, there in telling.items()], axis=0)
        surer = np.count_nonzero(again & (told > 1))
        if surer and len(telling) == 1 and _coincide(keys, next(iter(telling)), again, int(surer)):
            return None
        return again & (told > 0) & bool(surer)
    count = np.count_nonzero(~again)
    halves = [[key[~again] for place, key in keys.items() if (place in second) == own] for own in (False, True)]
    expected = count**2 / 2 * _chance(halves[0]) * _chance(halves[1]) * _ALIKE
    if expected < 0.05:  # but lone twins have only half as much to agree in
        return again & (complete | (again.sum() > count / 2))
    # With more rows there are more couples of them to agree, and in a coarse trait nearly all rows repeat another.
    return again if (again & complete).sum() > max(5 * expected * (len(again) / count) ** 2, count / 2) else None


def _refuse_near_copies(frame: pd.DataFrame, twins: list[tuple[str, str]]) -> None:
    """Stop if complete pairs agree in all the twins' columns beyond chance, but differ in one such as a row number."""
    own = frame[list(dict.fromkeys(name for both in twins for name in both))].dropna()
    again, keys = _repeats(own)
    copies = _beyond_chance(own, twins, again, keys) if min(again.sum(), (~again).sum()) >= _FEWEST else None
    if copies is not None and copies.sum() >= _FEWEST:
        raise DataError(
            f"{again.sum():,} rows have the same values for both twins as another row, far more than chance gives. "
            "Keep one row for each pair, or give `double_entered=False` if all are real pairs."
        )


def copied_pairs(frame: pd.DataFrame, twins: list[tuple[str, str]]) -> Array:
    """Which rows of a file with a row per pair are copies, and not pairs that happen to agree."""
    again, keys = _repeats(frame)
    varied = np.count_nonzero(~again) >= _FEWEST
    copies = _beyond_chance(frame, twins, again, keys) if varied and again.any() else None
    if copies is not None or not again.any():
        _refuse_near_copies(frame[~again], twins)
        return again if copies is None else copies
    rows = distinct_rows(list(keys.values()))[1]
    times = int(np.gcd.reduce(np.bincount(rows)))
    if times > 1 and (varied or (len(rows) >= _FEWEST * times and not np.ptp(rows.reshape(times, -1), axis=0).any())):
        raise DataError(
            f"Every row is in the file {times} times or a multiple of that, as if it were appended to itself. Remove "
            "the copies, or give `double_entered=False` if all are real pairs."
        )
    return np.zeros(len(frame), dtype=bool)


def copied_people(frame: pd.DataFrame, family: Array) -> Array:
    """Which rows of a file with a row per person are copies, and not twins who agree in everything."""
    again, keys = _repeats(frame)
    again = again & (family >= 0)
    rows = np.flatnonzero(~again & (family >= 0))
    rows = rows[np.argsort(family[rows], kind="stable")]
    same = family[rows[1:]] == family[rows[:-1]]
    if not again.any() or same.sum() < _FEWEST:
        return np.zeros(len(frame), dtype=bool)
    differ = {place: np.mean((key[rows[1:]] != key[rows[:-1]])[same]) for place, key in keys.items()}
    own = [keys[place] for place, share in differ.items() if share > 0.25]
    if not own:
        return np.zeros(len(frame), dtype=bool)
    # The twins' order is a column of a few values in which all other twins differ, whatever their traits.
    ordered = len(own) > 1 and any(share == 1 and keys[place].max() <= 6 for place, share in differ.items())
    seen = rows[np.any([key[rows] > 0 for key in own], axis=0)]
    expected = same.sum() * _ALIKE * _chance([key[seen] for key in own])
    return again & (ordered or expected < 0.1 + 0.1 * again.sum())
