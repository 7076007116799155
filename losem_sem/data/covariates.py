"""A covariate as numeric columns: its values, its dummies, or the products of those of several variables."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from .. import limits
from ..errors import DataError
from ..files.values import as_categories, is_categorical
from ..support import Array
from ..syntax.products import factors
from .twin_data import TwinData

Columns = dict[str | None, Array]  # each (pairs, 1 or members): values under None, or dummies by category


def _of_variable(data: TwinData, name: str, columns: list[pd.Series], used: Array) -> Columns:
    """The first category in use has no dummy. A slope on a few people would give their scores away, so a category of
    under five families counts as missing."""
    used = used[:, : len(columns)] if len(columns) > 1 else np.asarray(used.any(axis=1, keepdims=True))
    if all(column.isna().all() for column in columns):
        raise DataError(f"The covariate '{name}' has no values. It needs one number or category in each row.")
    if not is_categorical(columns):
        return {None: data.numbers(columns, name, "covariate")}
    data.check_labels(columns, name)
    which, names = as_categories(columns)
    ranked = np.sort(np.where(used, which, -1), axis=1) + 1
    families = np.bincount(ranked[np.diff(ranked, prepend=-1) > 0])
    present = np.flatnonzero(families[1:]).tolist()
    if len(present) > limits.CATEGORIES:
        raise DataError(f"The covariate '{name}' has {len(present):,} categories; the limit is {limits.CATEGORIES}.")
    present = [number for number in present if families[number + 1] >= limits.FEWEST_PAIRS]
    dummies: Columns = {names[n]: np.where(np.isin(which, present), which == n, np.nan) for n in present[1:] or present}
    return dummies or {None: which * np.nan}


def for_members(values: Array, members: int) -> Array:
    """A pair's value for each of so many members; or the members' own, with NaN for those who have no column."""
    absent = (members - values.shape[1]) * (values.shape[1] > 1)
    return np.broadcast_to(np.pad(values, ((0, 0), (0, absent)), constant_values=np.nan), (len(values), members))


def covariate_columns(data: TwinData, term: str, read: Callable[[str], list[pd.Series]], used: Array) -> Columns:
    """The columns of a variable or a term, whose variables `read` finds. Only the people who are `used` count."""
    found: Columns = {None: np.ones((len(data), 1))}
    for name, power in [(term, 1)] if data.has(term) else factors(term):
        own = _of_variable(data, name, read(name), used)
        if power > 1 and None not in own:
            raise DataError(f"'{name}' has categories, so '{term}' is no power of it. Leave that term out.")
        if len(found) * len(own) > limits.COVARIATE_COLUMNS:
            raise DataError(f"With its categories '{term}' is past the limit of {limits.COVARIATE_COLUMNS} columns.")
        members = max(values.shape[1] for values in (*found.values(), *own.values()))
        found = {
            ":".join(filter(None, [first, second])) or None: for_members(a, members) * for_members(b, members) ** power
            for first, a in found.items()
            for second, b in own.items()
        }
    return found
