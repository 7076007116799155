"""The results of one analysis in each imputation, as one result of the same kind."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError
from ..inference import rubin
from ..support import Array
from .result import Result

_DESCRIPTIVE = ("moderator", "differences", "rescaling", "ends", "cross_validation")  # the first imputation's stand
_WORST_LAST = ["ok", "sparse", "outside the data", "undefined", "no pairs", "withheld", "not identified", "failed"]
_SHAPE_DF = 4  # for each moderator: about those of a curve's test, which only sets how much imputation adds to it
_UNPOOLED = re.compile("cfi|tli|rmsea|chi2_mlr")  # whose means overstate the misfit
_FROM_ZERO, _TO_ONE = r"([ADCTE]|total)(_\w+)?$|prevalence|familial", r".*share$|prevalence|r[ADCTEP]$"


def _aligned(tables: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """Each table with the rows of the first, which are empty where it has no such row."""
    keys = [c for c in tables[0] if c != "status" and (tables[0][c].dtype.kind == "O" or c.startswith("target"))]
    if all(list(table) == list(tables[0]) and table[keys].equals(tables[0][keys]) for table in tables):
        return list(tables)
    numbered = [t.reindex(columns=tables[0].columns).astype(dict.fromkeys(keys, object)) for t in tables]
    numbered = [t.assign(_repeat=t.groupby(keys, dropna=False).cumcount()) for t in numbered]
    return [numbered[0][[*keys, "_repeat"]].merge(table, "left") for table in numbered]


def _within_range(table: pd.DataFrame, own: Array, limits: Array) -> Array:
    """The limits, kept inside a bound that the quantity has, or that some imputation's `own` limit stopped at."""
    names = table.get("quantity", table.get("label", pd.Series("", table.index))).astype(str)
    bounded = "contrast" not in table and "label" not in table
    from_zero, to_one = (names.str.match(pattern).to_numpy() & bounded for pattern in (_FROM_ZERO, _TO_ONE))
    for side, sign, edge, known in ((0, 1, 0, from_zero), (0, 1, -1, to_one), (1, -1, 1, to_one)):
        room = sign * (own[side] - edge)
        holds = (room >= 0).all(axis=0) & (known | (room == 0).any(axis=0) & ("contrast" not in table))
        limits[side] = np.where(holds & (sign * (limits[side] - edge) < 0), edge, limits[side])
    return limits


def pooled_table(tables: Sequence[pd.DataFrame], level: float, moderators: int = 1) -> pd.DataFrame:
    """Estimates by Rubin's rules, tests by D2, and any other number as its mean."""
    if len(tables) == 1:
        return tables[0]
    table, tables = tables[0].drop(columns=list(filter(_UNPOOLED.match, tables[0]))), _aligned(tables)
    each = {c: np.array([own[c].to_numpy(float) for own in tables]) for c in table if table[c].dtype.kind in "fi"}
    found: dict[str, Any] = {c: values.mean(axis=0) for c, values in each.items() if (values != values[0]).any()}
    found |= {c: np.nan_to_num(found[c]).round().astype(int) for c in found if table[c].dtype.kind == "i"}
    if "se" in each:
        found["se"] = rubin.pooled_se(each["estimate"], each["se"])
    if "lower" in each:
        own = np.array([each["lower"], each["upper"]])
        found["lower"], found["upper"] = _within_range(table, own, rubin.pooled_limits(each["estimate"], own, level))
    df = each["df"][0] if "df" in each else np.full(len(table), _SHAPE_DF * max(moderators, 1))
    for name in (name for name in each if name.startswith("chi2")):
        found[name] = rubin.pooled_chi2(each[name], df)[0]
    for name in (name for name in each if "p_value" in name):
        signed = "contrast" in table
        found[name] = rubin.pooled_signed_p(each["estimate"], each[name]) if signed else rubin.pooled_p(each[name], df)
    if "p_value_any_scale" in found:
        found["p_value_any_scale"] = np.maximum(found["p_value_any_scale"], found["p_value"])
    if "status" in table:
        ranks = [own.status.fillna("failed").map(_WORST_LAST.index).to_numpy(int) for own in tables]
        found["status"] = np.array(_WORST_LAST)[np.max(ranks, axis=0)]
    return table.assign(**found)


def _table(results: Sequence[Result], name: str) -> pd.DataFrame:
    tables, first = [result.tables[name] for result in results], results[0]
    if name in _DESCRIPTIVE or tables[0].empty:
        return tables[0]
    if name == "envelope":  # its limits are those of the permutations, and no interval
        return tables[0].assign(
            **{c: np.mean([t[c] for t in _aligned(tables)], 0) for c in ("estimate", "lower", "upper")}
        )
    return pooled_table(tables, first.settings["level"], len(first.moderators))


def _statistics(results: Sequence[Result]) -> dict[str, Any]:
    names = [name for name in results[0].statistics if all(name in result.statistics for result in results)]
    rows = [pd.DataFrame([{name: result.statistics[name] for name in names}]) for result in results]
    texts = {name: pd.concat(rows)[name].mode()[0] for name in names if rows[0][name].dtype.kind == "O"}
    table = pooled_table([row.assign(**texts) for row in rows], results[0].settings["level"])
    return {"imputations": len(results)} | table.to_dict("records")[0]


def pooled_tables(results: Sequence[Result]) -> Mapping[str, Any]:
    shared = (name for name in results[0].tables if all(name in result.tables for result in results))
    return {name: partial(_table, results, name) for name in shared}


def pooled[Kind: Result](results: Sequence[Kind]) -> Kind:
    first = results[0]
    if len({result.settings["family"] for result in results}) > 1:
        raise DataError("A trait is ordinal in some imputations and continuous in others. Say which with `ordinal=`.")
    settings = first.settings | {"imputations": len(results)}
    notes = first.notes
    result = type(first)(
        settings, partial(_statistics, results), pooled_tables(results), first.sample, notes, first.syntax
    )
    result._imputed = tuple(results)
    return result
