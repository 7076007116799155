"""Published covariances or correlations, as made-up pairs that have exactly those.

The normal likelihood depends on the data only through their means and covariances, so every fit is then the same.
"""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import limits
from ..errors import DataError, listing, suggestion
from ..files.table import Reading, read_table
from ..files.values import as_numbers, clean
from ..support import Array
from ..syntax.suffixes import folded

_KEYS = ("covariance", "correlation", "sds", "means", "pairs")
_SPELLINGS = {"mean": "means", "sd": "sds", "stddev": "sds", "n": "pairs", "cov": "covariance", "cor": "correlation"}


class Summary(NamedTuple):
    """What was published beside the covariances or correlations."""

    means: bool
    sds: bool


def _key(name: object) -> str:
    return _SPELLINGS.get(folded(name), folded(name))


def read_groups(path: str | os.PathLike[str], how: Reading) -> dict[str, dict[str, Any]]:
    """The groups of a file whose first two columns are the group and the row: a variable, mean, sd or pairs."""
    table = read_table(path, how)
    first = {"group": 0, "row": 1}
    columns = sorted(table.frame.dropna(axis=1, how="all").items(), key=lambda own: first.get(folded(own[0]), 2))
    if len(columns) < 4:
        raise DataError("A file of moments has the columns group and row, and then one for each twin's variable.")
    (_, group), (_, row), *variables = columns
    variables = [(name, own) for name, own in variables if own.astype(str).str.contains(r"\d").any()]  # not remarks
    values = pd.DataFrame({name: as_numbers(clean(own, set(), {}, table.decimal), "matrix") for name, own in variables})
    names, groups = {folded(name): name for name in values}, dict[str, dict[str, Any]]()
    values.index = [names.get(folded(name), _key(name)) for name in row]
    if odd := [name for name in values.index if name not in (*values, "means", "sds", "pairs")]:
        raise DataError(f"The row '{odd[0]}' is no variable, nor mean, sd or pairs. {suggestion(odd[0], values)}")
    for name, rows in values.groupby(group.ffill().astype(str).str.strip().str.upper().to_numpy(), sort=False):
        if rows.index.has_duplicates:
            raise DataError(f"{name} has the row '{rows.index[rows.index.duplicated()][0]}' twice. Keep one.")
        own = {key: rows.loc[key] for key in ("means", "sds") if key in rows.index and rows.loc[key].count()}
        if "pairs" in rows.index and (counts := rows.loc["pairs"].dropna()).nunique() == 1:
            own["pairs"] = counts.iloc[0]
        groups[name] = own | {"correlation" if "sds" in own else "covariance": rows[rows.index.isin(values.columns)]}
    return groups


def _matrix(group: str, given: Any) -> pd.DataFrame:
    """A whole symmetric matrix, from one that may have only a triangle."""
    if not isinstance(given, pd.DataFrame) or not all(isinstance(name, str) for name in given.columns):
        raise DataError(f"The matrix of {group} must be a DataFrame with columns such as bmi_T1 and bmi_T2.")
    given = (
        given.set_axis(given.columns)
        if isinstance(given.index, pd.RangeIndex) and len(given) == given.shape[1]
        else given
    )
    if sorted(map(str, given.index)) != sorted(given.columns) or given.columns.has_duplicates:
        raise DataError(f"The matrix of {group} needs one row for each of its columns, {listing(given.columns)}.")
    values = given.loc[given.columns].apply(pd.to_numeric, errors="coerce").to_numpy(float)
    for other in (np.triu_indices(len(values), 1), np.tril_indices(len(values), -1)):
        if not values[other].any():  # zeros that stand for the other triangle
            values = np.where(values == 0, values.T, values)
    values = np.where(np.isnan(values), values.T, values)
    if not np.isfinite(values).all() or (values.diagonal() <= 0).any():
        raise DataError(f"The matrix of {group} has a gap or a variance that is not positive. Give a whole triangle.")
    if (np.abs(values - values.T) > 1e-6 * np.sqrt(np.outer(values.diagonal(), values.diagonal()))).any():
        raise DataError(
            f"The matrix of {group} is not symmetric. If its triangles hold two groups, or covariances and "
            "correlations, give each by itself."
        )
    return pd.DataFrame(values, given.columns, given.columns)


def _vector(group: str, key: str, given: Any, names: pd.Index) -> Array:
    try:
        values = np.asarray(pd.Series(given)[names] if isinstance(given, pd.Series | Mapping) else given, dtype=float)
    except KeyError, TypeError, ValueError:
        values = np.empty(0)
    if values.shape != names.shape or not np.isfinite(values).all() or (key == "sds" and (values <= 0).any()):
        raise DataError(f"The {key} of {group} need a number for each of {listing(names)}.")
    return values


def _pairs(group: str, given: Mapping[str, Any]) -> tuple[pd.DataFrame, Summary]:
    given = {_key(key): value for key, value in given.items() if value is not None}
    for key in given.keys() - _KEYS:
        raise DataError(f"'{key}' is nothing that a group can have. {suggestion(key, _KEYS)}")
    if "pairs" not in given or ("covariance" in given) == ("correlation" in given):
        raise DataError(f"{group} needs its number of pairs, and either a covariance or a correlation matrix.")
    matrix = _matrix(group, given.get("covariance", given.get("correlation")))
    names, values, count = matrix.columns, matrix.to_numpy(), given["pairs"]
    count = int(count) if isinstance(count, float) and count.is_integer() else count
    count = limits.whole(
        f"The pairs of {group}", count, max(len(names) + 2, limits.FEWEST_PAIRS), limits.SUMMARISED_PAIRS
    )
    correlations = np.allclose(values.diagonal(), 1, rtol=0, atol=1e-9)
    if not correlations and ("correlation" in given or "sds" in given):
        raise DataError(f"The correlations of {group} need 1 on their diagonal. Covariances take no SDs.")
    sds = _vector(group, "sds", given["sds"], names) if "sds" in given else np.ones(len(names))
    try:
        root = np.linalg.cholesky(values * np.outer(sds, sds))
    except np.linalg.LinAlgError:
        raise DataError(f"The matrix of {group} is not positive definite. Look for a typing error in it.") from None
    noise = np.random.default_rng(count).standard_normal((count, len(names)))
    rows = np.linalg.qr(noise - noise.mean(axis=0)).Q @ root.T * np.sqrt(count - 1)
    summary = Summary("means" in given and ("sds" in given or not correlations), "sds" in given or not correlations)
    return pd.DataFrame(
        rows + (_vector(group, "means", given["means"], names) if summary.means else 0), columns=names
    ), summary


def made_up_pairs(groups: Mapping[str, Any]) -> tuple[pd.DataFrame, Summary]:
    """The pairs, with their group in the column `zygosity`."""
    if not 0 < len(groups) <= limits.CATEGORIES or not all(isinstance(own, Mapping) for own in groups.values()):
        raise DataError("Give each group its moments, as in {'MZ': {'covariance': table, 'pairs': 412}, 'DZ': ...}.")
    frames, summaries = zip(*(_pairs(str(name), own) for name, own in groups.items()), strict=True)
    if len(set(summaries)) > 1 or len({frozenset(frame) for frame in frames}) > 1:
        raise DataError(
            "All groups need the same variables; and either all have means, and SDs or covariances, or none."
        )
    parts = (frame.assign(zygosity=name) for name, frame in zip(groups, frames, strict=True))
    return pd.concat(parts, ignore_index=True), summaries[0]
