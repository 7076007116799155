"""A table in which several imputations are stacked, split into one table each."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from .. import limits
from ..errors import DataError, listing, suggestion
from ..files.table import Table
from ..syntax.suffixes import folded

_SURE = (".imp", "x.imp", "_imp", "imputation_", "_imputation_", "_mi_m", "x_mi_m", "_mj")  # mice, SPSS, SAS, Stata
_LIKELY = ("imputation", "imp", "imputation_number", "imputation number", "impnum")
_IDS = ("_mi_id", "_mi")


def _numbers(table: Table, column: str) -> pd.Series:
    """Each row's imputation. SPSS labels the unimputed copy, and a file saved with labels has that text for 0."""
    values = table.frame[column].astype(object)
    return pd.to_numeric(values.mask(values.astype(str).str.match(r"(?i)\s*original"), 0), errors="coerce")


def _looks_stacked(table: Table, column: str) -> bool:
    """Whether a column numbers blocks of one size, which mostly agree with each other in some variable."""
    numbers = _numbers(table, column)
    counts = numbers.value_counts(dropna=False)
    if not (1 < len(counts) <= limits.IMPUTATIONS + 1 and counts.nunique() == 1 and counts.iloc[0] >= 20):
        return False
    first, second = (table.frame[numbers == number].reset_index(drop=True) for number in counts.index[-2:])
    return any(
        own.nunique() > 5 and (own == second.iloc[:, n]).mean() > 0.5 for n, (_, own) in enumerate(first.items())
    )


def _column(table: Table, given: str | bool | None) -> str | None:
    names = {folded(name): str(name) for name in table.frame.columns}
    if isinstance(given, str):
        if folded(given) not in names:
            raise DataError(f"There is no column '{given}' of imputations. {suggestion(given, names.values())}")
        return names[folded(given)]
    likely = (name for name in _LIKELY if name in names and _looks_stacked(table, names[name]))
    found = next((name for name in _SURE if name in names), None) or next(likely, None)
    if given and found is None:
        raise DataError("No column numbers the imputations. Name it, as in `imputation='.imp'`.")
    return names[found] if found else None


def _from_wide(table: Table) -> list[Table]:
    """Stata's wide style, in which `_2_bmi1` is bmi1 in the second imputation."""
    found = [match for name in table.frame.columns if (match := re.fullmatch(r"_(\d+)_(.+)", name))]
    found = [match for match in found if match[2] in table.frame.columns]
    rest = table.frame.drop(columns=[match[0] for match in found])
    numbers = sorted({int(match[1]) for match in found})
    frames = (rest.assign(**{m[2]: table.frame[m[0]] for m in found if int(m[1]) == n}) for n in numbers)
    return [replace(table, frame=frame) for frame in frames] or [table]


def split_imputations(table: Table, given: str | bool | None) -> list[Table]:
    """One table for each imputation, without the unimputed copy; or the table itself, if it has none."""
    if given is False:
        return [table]
    if (column := _column(table, given)) is None:
        return _from_wide(table) if "_mi_miss" in table.frame.columns else [table]
    numbers = _numbers(table, column)
    if (numbers % 1 != 0).any() or (numbers < 0).any() or numbers.nunique() > limits.IMPUTATIONS + 1:
        raise DataError(
            f"'{column}' must give each row's imputation as a whole number, up to the limit of {limits.IMPUTATIONS}. "
            "If it is something else, give `imputation=False`."
        )
    frame = table.frame.drop(columns=column)
    rows = {int(number): np.flatnonzero(numbers == number) for number in np.sort(numbers.unique())}
    original = rows.pop(0) if 0 in rows and len(rows) > 1 else None
    key = next((frame[name].to_numpy() for name in frame.columns if folded(name) in _IDS), None)
    if original is not None and key is not None:  # Stata's mlong style repeats only the incomplete rows
        rows = {n: np.append(original[~np.isin(key[original], key[own])], own) for n, own in rows.items()}
        rows = {n: own[np.argsort(key[own], kind="stable")] for n, own in rows.items()}
    if len(sizes := {len(own) for own in rows.values()}) > 1:
        raise DataError(
            f"The imputations in '{column}' have {listing(sorted(sizes))} rows, but each must hold the same people. "
            "Export them again, or give `imputation=False` if that column is something else."
        )
    return [
        replace(table, frame=frame.iloc[own].reset_index(drop=True), index=table.index[own]) for own in rows.values()
    ]
