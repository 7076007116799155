"""A result in words and short tables, for the terminal and for the report alike."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..support import printable

Section = tuple[str, pd.DataFrame]  # a caption, and a table of text
_STATISTICS = {
    "minus2ll": "−2LL",
    "aic": "AIC",
    "bic": "BIC",
    "chi2": "χ²",
    "p_value": "p",
    "cfi": "CFI",
    "tli": "TLI",
    "rmsea": "RMSEA",
}
_SHOWN_TARGETS = 7
FOR_COMPARISON = ("_normal", "_mlr")  # figures that other programs print, and that a summary does not


class Text(str):
    """Text that a notebook or prompt shows as it is."""

    def __repr__(self) -> str:
        return printable(self[:])

    __str__ = __repr__


def number(value: Any, column: str = "") -> str:
    """A cell for people to read."""
    if pd.isna(value):
        return ""
    if not isinstance(value, float | np.floating):
        return f"{value:,}" if isinstance(value, int | np.integer) and not isinstance(value, bool) else str(value)
    if "p_value" in column or "q_value" in column:
        return f"{value:.3f}" if value >= 0.001 else f"{value:.1e}" if value else "<1e-300"
    if column in ("minus2ll", "aic", "bic", "chi2", "chi2_normal", "wald", "main_effect_df"):
        return f"{value:.2f}"
    return f"{value + 0.0:.0f}" if 1e4 <= abs(float(value)) < 1e12 else f"{value + 0.0:.4g}"


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """The table as text, without columns that say nothing. Rounding error beside a standard error shows as 0."""
    if "se" in table and "estimate" in table:
        table = table.assign(estimate=table.estimate.mask(table.estimate.abs() < 1e-6 * table.se, 0.0))
    silent = [
        c for c in table if c == "defined" or table[c].isna().all() or (c == "status" and (table[c] == "ok").all())
    ]
    return pd.DataFrame(
        {str(c): [number(value, str(c)) for value in table[c].tolist()] for c in table if c not in silent}
    )


def wide(table: pd.DataFrame, rows: list[str]) -> pd.DataFrame:
    """Estimates with their standard errors, a column for each quantity."""
    rows = [key for key in ("trait", "other_trait") if key in table and table[key].nunique() > 1] + rows
    errors = table.se if "se" in table else pd.Series(np.nan, table.index)
    digits = np.nan_to_num(np.clip(1 - np.floor(np.log10(errors.where(errors > 0))), 0, 14), nan=3).astype(int)
    marks = table.status if "status" in table else ["ok"] * len(table)
    cells = [
        ("–" if np.isnan(value) else f"{round(value, places) + 0.0:.{places}f}")
        + ("" if np.isnan(se) else f" ({se:.{places}f})")
        + "*" * (status == "sparse")
        for value, se, places, status in zip(table.estimate, errors, digits, marks, strict=True)
    ]
    who = (
        table.group.map(lambda who: f" [{who}]" * (who != "all"), "ignore").astype(object).fillna("")
        if "group" in table
        else ""
    )
    found: dict[tuple[str, ...], dict[str, str]] = {}
    keys = zip(*([number(value) for value in table[column].tolist()] for column in rows), strict=True)
    for key, name, cell in zip(keys, table.quantity + who, cells, strict=True):
        found.setdefault(key, dict(zip(rows, key, strict=True)))[name] = cell
    text = pd.DataFrame(found.values()).fillna("")
    return text.sort_values([c for c in rows if "trait" in c], kind="stable") if "trait" in rows else text


def few_targets(table: pd.DataFrame, count: int = _SHOWN_TARGETS) -> pd.DataFrame:
    if "target" not in table or table.target.dtype.kind != "f":
        return table
    for column in (columns := [*table.filter(like="target")]):
        known = np.unique(table[column][table.estimate.notna() | (len(columns) == 1) | table.estimate.isna().all()])
        places = np.linspace(0, 1, count) if len(columns) == 1 else np.array([0.15, 0.5, 0.85])
        table = table[table[column].isin(known[(places * (len(known) - 1)).round().astype(int)])]
    return table


def p_values(table: pd.DataFrame) -> pd.DataFrame:
    """Tests as text, with a row for each quantity and a column for each hypothesis."""
    keys = [key for key in ("trait", "other_trait", "group") if key in table and table[key].nunique(dropna=False) > 1]
    found: dict[tuple[str, ...], dict[str, str]] = {}
    for row in table.to_dict("records"):
        about = {key: number(row[key]) for key in [*keys, "quantity"]}
        own = found.setdefault(tuple(about.values()), about)
        own.setdefault(row["hypothesis"], number(row["p_value"], "p_value"))
        if any_scale := number(row.get("p_value_any_scale"), "p_value"):
            own.setdefault("on any scale" + " " * list(own).index(row["hypothesis"]), any_scale)
    return pd.DataFrame(found.values()).fillna("")


def by_kind(table: pd.DataFrame, rows: list[str], caption: str) -> Iterator[Section]:
    paired = table.other_trait.notna() if "other_trait" in table else False
    shares, parts = (table.quantity.str.contains(words) for words in ("share|prevalence", "_common$|_specific$"))
    kinds = np.select([table.trait.isna(), paired, parts, shares], [4, 3, 2, 1], 0)
    names = ["Variances and mean", "Shares", "Common with the moderator, and specific", "Correlations", "Definitions"]
    for kind, name in enumerate(names):
        if (kinds == kind).any():
            yield f"{name}{caption}", wide(table[kinds == kind], rows)


def statistics_line(statistics: Mapping[str, Any]) -> list[str]:
    shown = [
        f"{_STATISTICS.get(key, key.replace('_', ' '))} {number(value, key)}"
        for key, value in statistics.items()
        if key != "pairs" and number(value) and not key.endswith(FOR_COMPARISON)
    ]
    return [", ".join(shown) + "."] * bool(shown)


def as_text(lines: Iterable[str], sections: Iterable[Section]) -> Text:
    tables = (f"\n{caption}\n{table.to_string(index=False) if len(table) else 'none'}" for caption, table in sections)
    return Text("".join(letter for letter in "\n".join([*lines, *tables]) if letter.isprintable() or letter == "\n"))
