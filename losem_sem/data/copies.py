"""Rows that repeat another in every column: a file appended to itself, or a record entered twice."""

import numpy as np
import pandas as pd

from ..arrays import Array, distinct_rows
from ..errors import DataError

_FEWEST = 20  # distinct rows, below which nothing can be said of chance
_ALIKE = 10  # how many times likelier twins are to agree than strangers, at most


def _keys(frame: pd.DataFrame) -> dict[int, Array]:
    """Each column's values as numbers, by its place. R and pandas write row numbers in a column without a name."""
    named = [place for place, name in enumerate(frame.columns) if name and not name.startswith("Unnamed:")]
    return {
        place: pd.factorize(
            frame.iloc[:, place].map(repr) if _unhashable(frame.iloc[:, place]) else frame.iloc[:, place]
        )[0]
        + 1
        for place in named
    }


def _unhashable(column: pd.Series) -> bool:
    return column.dtype == object and isinstance(next(iter(column.dropna()), None), list | dict | np.ndarray)


def _repeats(frame: pd.DataFrame) -> tuple[Array, dict[int, Array]]:
    """Which rows repeat an earlier one; and if any do, the `_keys`."""
    numeric = [place for place, dtype in enumerate(frame.dtypes) if dtype.kind == "f" and frame.columns[place]][:3]
    if numeric and not frame.iloc[:, numeric].sum(axis=1).duplicated().any():
        return np.zeros(len(frame), dtype=bool), {}
    keys = _keys(frame)
    return pd.Series(distinct_rows(list(keys.values()))[1]).duplicated().to_numpy(), keys


def _chance(columns: list[Array]) -> float:
    """The probability that two of these rows agree in all of these columns."""
    if not columns:
        return 1.0
    counts = np.bincount(distinct_rows(columns)[1])
    return float(counts @ (counts - 1.0) + 1) / len(columns[0]) ** 2


def copied_pairs(frame: pd.DataFrame, twins: list[tuple[str, str]]) -> Array:
    """Which rows of a file with a row per pair are copies, and not pairs that happen to agree."""
    again, keys = _repeats(frame)
    if not again.any() or (count := int((~again).sum())) < _FEWEST:
        return np.zeros(len(frame), dtype=bool)
    # A column that tells nearly all other rows apart is a family number, or a value too fine to coincide.
    telling = [
        key > 0 for key in keys.values() if len(np.unique(key[~again])) > 0.95 * np.count_nonzero(key[~again]) > _FEWEST
    ]
    if telling:
        return again & np.any(telling, axis=0)
    second = {name for _, name in twins}
    halves = [[key[~again] for place, key in keys.items() if (frame.columns[place] in second) == own] for own in (0, 1)]
    whole = np.all([key > 0 for place, key in keys.items() if frame.columns[place] in second], axis=0)
    expected = count**2 / 2 * _chance(halves[0]) * _chance(halves[1]) * _ALIKE
    if expected < 0.05 or (again & whole).sum() > max(20 * expected, count / 2):
        return again & (whole | (expected >= 0.05) | (again.sum() > count / 2))
    sizes = np.bincount(distinct_rows(list(keys.values()))[1])
    if np.gcd.reduce(sizes) > 1:
        raise DataError(
            f"Every row is in the file {np.gcd.reduce(sizes)} times or a multiple of that, as if it were appended to "
            "itself. Remove the copies, or give `double_entered=False` if all are real pairs."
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
    # The twins' order is a column of two values in which all other twins differ, whatever their traits.
    ordered = len(own) > 1 and any(share == 1 and keys[place].max() <= 6 for place, share in differ.items())
    seen = rows[np.any([key[rows] > 0 for key in own], axis=0)] if own else rows
    return again & (
        ordered or bool(own and same.sum() * _ALIKE * _chance([key[seen] for key in own]) < 0.1 + 0.1 * again.sum())
    )
