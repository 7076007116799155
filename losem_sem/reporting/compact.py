"""A result's table as a paper would print it: a few short blocks, with intervals and only the digits that matter."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from .summary import FOR_COMPARISON, Section, few_targets, number

_BLOCKS = {
    "Variances": "^(?:[ADCTE]|total)$",
    "Shares": "^[A-Za-z]+_share$",
    "Common variance": "_common$",
    "Specific variance": "_specific$",
    "Common shares": "_common_share$",
    "Specific shares": "_specific_share$",
    "Correlations": "^r[ADCTEP]$",
    "Parts of the correlations": "^rP_",
    "Means": "^mean$",
    "Prevalence": "^prevalence",
}
_HEADINGS = {
    "minus2ll": "−2LL",
    "aic": "AIC",
    "bic": "BIC",
    "chi2": "χ²",
    "se": "SE",
    "sd": "SD",
    "p_value": "p",
    "p_value_any_scale": "p, any scale",
    "p_value_measured": "p, as measured",
    "q_value": "q",
    "other_trait": "with",
}
_UNPRINTED = ("lower", "upper", "status", "defined", "n_eff_mz", "n_eff_dz", "job", "statistic", "failed")
_TARGETS, _WIDEST = 5, 4  # rows of a curve, and columns of estimates, in one block


def p_text(p: float) -> str:
    return "" if np.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def decimals(width: float, estimate: float) -> int:
    """Enough to tell the ends of an interval apart, and at least two for what lies within ±1."""
    scale = width if width > 1e-9 * abs(estimate) else abs(estimate) or 1.0
    return int(np.clip(1 - np.floor(np.log10(scale * 2)), 2 * (abs(estimate) <= 1), 12)) if np.isfinite(scale) else 2


def fixed(value: float, places: int) -> str:
    return f"{round(value, places) + 0.0:.{places}f}".replace("-", "−")


def _intervals(table: pd.DataFrame, alike: list[str]) -> list[str]:
    """Each estimate with its interval. Those that are `alike` have the same number of decimals."""
    table = table.assign(width=table.upper - table.lower, size=table.estimate.abs(), every=0)
    groups = table.groupby(alike or ["every"], dropna=False)
    places = map(decimals, groups["width"].transform("median"), groups["size"].transform("max"), strict=True)
    marks = (table.status == "sparse") if "status" in table else np.zeros(len(table), dtype=bool)
    return [
        "–"
        if np.isnan(value)
        else fixed(value, k) + f" [{fixed(low, k)}, {fixed(high, k)}]" * bool(low == low) + "*" * bool(mark)
        for value, low, high, k, mark in zip(table.estimate, table.lower, table.upper, places, marks, strict=True)
    ]


def _cell(value: object, column: str) -> str:
    if isinstance(value, float) and re.match("[pq]_value|.*_p_value", column):
        return p_text(value)
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float) and column not in ("minus2ll", "aic", "bic", "chi2") and abs(value) < 100:
        return f"{value + 0.0:.{4 if column == 'mean' else 3}g}".replace("-", "−") if value == value else ""
    return number(value, column)


def _plain(table: pd.DataFrame, moderators: list[str]) -> pd.DataFrame:
    shown = [c for c in table if c not in _UNPRINTED and not c.endswith(FOR_COMPARISON) and table[c].notna().any()]
    shown = [c for c in shown if c != "group" or (table.group != "all").any()]
    headings = _HEADINGS | dict(zip(("target", "target2"), moderators, strict=False))
    cells = pd.DataFrame({c: [_cell(value, c) for value in table[c].tolist()] for c in shown})
    return cells.set_axis([headings.get(c, c.replace("_", " ")) for c in shown], axis=1)


def _block(table: pd.DataFrame, moderators: list[str]) -> Iterator[pd.DataFrame]:
    """Estimates with a column for each quantity, and a row for whatever else tells them apart."""
    keys = [c for c in table if table[c].dtype.kind == "O" or re.fullmatch("(target|bandwidth|from|to)2?", c)]
    keys = [c for c in keys if c not in ("quantity", "status") and table[c].notna().any()]
    keys.sort(key=lambda c: "trait" not in c and c != "group")
    scaled = table.quantity.str.contains("^(?:[ADCTE]|total|mean)$|_common$|_specific$").all()
    cells = table.assign(
        cell=_intervals(table, ["trait"] if scaled else ["quantity"] if table.trait.isna().all() else [])
    )
    rows = cells.groupby(keys or np.zeros(len(cells)), sort=False, dropna=False).ngroup()
    wide = cells.assign(row=rows).pivot_table("cell", "row", "quantity", "first", sort=False).fillna("").sort_index()
    about = cells[keys][~rows.duplicated()].reset_index(drop=True)
    order = np.argsort(
        about.groupby(
            [c for c in keys if "trait" in c or c == "group"] or np.zeros(len(about)), sort=False, dropna=False
        ).ngroup(),
        kind="stable",
    )
    for first in range(0, wide.shape[1], _WIDEST):
        some = wide.iloc[order, first : first + _WIDEST].reset_index(drop=True)
        some.columns = [re.sub("_(share|common|specific)", "", name) for name in some.columns]
        yield pd.concat([_plain(about.iloc[order], moderators), some], axis=1)


def compact(table: pd.DataFrame, caption: str, moderators: list[str], level: float | None) -> Iterator[Section]:
    if not {"estimate", "lower"} <= set(table) or table.empty:
        yield caption, _plain(table, moderators)
        return
    table = few_targets(table, _TARGETS).reset_index(drop=True)
    interval = f"{level * 100:g}% intervals" if level else "intervals"
    note = " (* rests on few pairs)" * bool("status" in table and (table.status == "sparse").any())
    patterns = _BLOCKS if {"quantity", "trait"} <= set(table) and "p_value" not in table else {}
    for name, pattern in patterns.items():
        own = table.quantity.str.contains(pattern) & table.trait.notna()
        for block in _block(table[own], moderators) if own.any() else ():
            yield f"{caption}: {name.lower()}, with {interval}{note}", block
        table = table[~own]
    if len(table):
        alike = [c for c in ("trait", "label", "quantity") if c in table]
        rest = table.assign(estimate=_intervals(table, alike)).drop(columns=table.filter(["se", "n_eff"]).columns)
        yield f"{caption}, with {interval}{note}", _plain(rest, moderators)
