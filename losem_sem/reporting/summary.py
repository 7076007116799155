"""A result in words and short tables, for the terminal and for the report alike."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..text import printable
from .record import Record

_CAPTIONS = {
    "models": "Models",
    "correlations": "Twin correlations",
    "assumptions": "Equal means and variances (each line against the one before)",
    "distributions": "Distributions",
    "coefficients": "Coefficients, per SD of the moderator from its mean",
    "tests": "Tests",
    "permutation_test": "Permutation test",
    "shape_tests": "Tests of the curve's shape",
    "parametric_tests": "Tests in the parametric models",
    "cross_validation": "Cross-validation",
    "power": "Power",
    "jobs": "Jobs",
}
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
_STATUS_NOTES = {
    "failed": "did not converge, and are left empty",
    "not identified": "are not identified by their pairs, and are left empty",
    "withheld": "have estimates that rest on fewer than five pairs, which are left empty",
    "sparse": "rest on few complete pairs or cases of one kind (marked *), so trust them less",
}
_SHOWN_TARGETS = 7
_FOR_COMPARISON = ("_normal", "_mlr")  # figures that other programs print, and that a summary does not


class Text(str):
    """Text that a notebook or prompt shows as it is."""

    def __repr__(self) -> str:
        return printable(self[:])

    __str__ = __repr__


def number(value: Any, column: str = "") -> str:
    """A cell for people to read."""
    if not isinstance(value, float | np.floating):
        return (
            f"{value:,}"
            if isinstance(value, int | np.integer) and not isinstance(value, bool)
            else ""
            if pd.isna(value)
            else str(value)
        )
    if np.isnan(value):
        return ""
    if "p_value" in column or "q_value" in column:
        return f"{value:.3f}" if value >= 0.001 else f"{value:.1e}"
    if column in ("minus2ll", "aic", "bic", "chi2", "chi2_normal", "wald"):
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


def _wide(table: pd.DataFrame, rows: list[str]) -> pd.DataFrame:
    """Estimates with their standard errors, a column for each quantity."""
    rows = [
        column
        for column in ("trait", "other_trait", *rows)
        if column in table and (column in rows or table[column].nunique() > 1)
    ]
    errors = table.se if "se" in table else pd.Series(np.nan, table.index)
    digits = np.nan_to_num(np.clip(1 - np.floor(np.log10(errors.where(errors > 0))), 0, 14), nan=3).astype(int)
    marks = table.status if "status" in table else ["ok"] * len(table)
    cells = [
        ("–" if np.isnan(value) else f"{round(value, places) + 0.0:.{places}f}")
        + ("" if np.isnan(se) else f" ({se:.{places}f})")
        + "*" * (status == "sparse")
        for value, se, places, status in zip(table.estimate, errors, digits, marks, strict=True)
    ]
    names = table.quantity + (
        table.group.map(lambda who: f" [{who}]" * (who != "all")).fillna("") if "group" in table else ""
    )
    found: dict[tuple[str, ...], dict[str, str]] = {}
    keys = zip(*([number(value) for value in table[column].tolist()] for column in rows), strict=True)
    for key, name, cell in zip(keys, names, cells, strict=True):
        found.setdefault(key, dict(zip(rows, key, strict=True)))[name] = cell
    wide = pd.DataFrame(found.values()).fillna("")
    return wide.sort_values([c for c in rows if "trait" in c], kind="stable") if "trait" in rows else wide


def _few_targets(table: pd.DataFrame) -> pd.DataFrame:
    if "target" not in table or table.target.dtype.kind != "f":
        return table
    targets = np.unique(table.target)
    return table[table.target.isin(targets[np.linspace(0, len(targets) - 1, _SHOWN_TARGETS).round().astype(int)])]


def _by_kind(table: pd.DataFrame, rows: list[str], caption: str) -> Iterator[tuple[str, pd.DataFrame]]:
    paired = table.other_trait.notna() if "other_trait" in table else False
    kinds = np.select([table.trait.isna(), paired, table.quantity.str.contains("share|prevalence")], [3, 2, 1], 0)
    for kind, name in enumerate(["Variances and mean", "Shares", "Correlations", "Definitions"]):
        if (kinds == kind).any():
            yield f"{name}{caption}", _wide(table[kinds == kind], rows)


def sections(record: Record) -> Iterator[tuple[str, pd.DataFrame]]:
    """The captions and text tables of a summary."""
    tables = record.tables
    if record.analysis == "fit":
        yield "Components", readable(tables["components"])
        yield "Parameters", readable(tables["parameters"])
    elif record.analysis in ("compare", "zygosity"):
        shown = tables["components"]
        yield from _by_kind(shown[shown.quantity.str.contains("share|^r")], ["model"], " (SE)")
    elif record.analysis in ("curve", "parametric", "categorical"):
        yield from _by_kind(_few_targets(record.plotted()), ["target"], f" by {record.settings['moderator']} (SE)")
    elif record.analysis == "batch" and "components" in tables:
        shown = tables["components"].query("analysis == 'fit' and quantity.str.endswith('share')")
        yield from _by_kind(shown, ["model"], " of the fits (SE)") if len(shown) else ()
    for name, caption in _CAPTIONS.items():
        if name in tables and len(tables[name]):
            hidden = [c for c in tables[name] if c.endswith(_FOR_COMPARISON) or (c == "job" and name != "jobs")]
            yield caption, readable(tables[name].drop(columns=hidden))
    if "contrasts" in tables:
        yield from _by_kind(tables["contrasts"], ["contrast", "from", "to"], ": contrasts (SE)")
    if "bootstrap" in tables and record.analysis != "batch":
        shown = _few_targets(tables["bootstrap"])
        yield from (
            _by_kind(shown, ["target"], " (bootstrap SE)") if "target" in shown else [("Bootstrap", readable(shown))]
        )
    if "sensitivity" in tables and record.analysis != "batch":
        rows = [column for column in ("assumption", "kurtosis", "p_mz", "target") if column in tables["sensitivity"]]
        yield ("Without zygosity, the estimates depend on these assumptions", _wide(tables["sensitivity"], rows))


def facts(record: Record) -> Iterator[str]:
    """What was read, kept and dropped; the statistics; and whatever the reader should not miss."""
    sample, settings = record.sample, record.settings
    if sample:
        groups = ", ".join(f"{count:,} {name}" for name, count in sample["groups"].items())
        lone = f"; {sample['lone_twins']:,} with one twin only" * bool(sample["lone_twins"])
        yield (
            f"Read {sample['read']:,} pairs from {sample['source']}; analysed {sample['analysed']:,} ({groups}{lone})."
        )
        yield from (f"Dropped {count:,}: {reason}." for reason, count in sample["dropped"].items())
    if record.analysis == "curve":
        yield f"Method {settings['method']}, {settings['kernel']} kernel."
    shown = {key: value for key, value in record.statistics.items() if key != "pairs" and number(value)}
    shown = {key: value for key, value in shown.items() if not key.endswith(_FOR_COMPARISON)}
    if shown:
        yield (
            ", ".join(
                f"{_STATISTICS.get(key, key.replace('_', ' '))} {number(value, key)}" for key, value in shown.items()
            )
            + "."
        )
    if "intervals" in settings:
        yield (
            f"Intervals: {settings['level'] * 100:g}%, "
            f"{'profile likelihood' if settings['intervals'] == 'profile' else 'Wald'}."
        )
    if settings.get("categories") and "moderator" in settings:
        yield (
            "Only shares are reported: a liability has no units, so its total variance cannot be compared across the "
            "moderator."
        )
    yield from record.notes
    if "components" in record.tables and record.analysis != "batch":
        table = record.tables["components"]
        key = next((column for column in ("target", "model") if column in table), None)
        for status, meaning in _STATUS_NOTES.items():
            marked = table[table.status == status]
            if len(marked) and key:
                yield f"Warning: {marked[key].nunique()} of {table[key].nunique()} {key}s {meaning}."
            elif len(marked):
                yield f"Warning: the estimates {meaning}."


def summary(record: Record) -> Text:
    lines = [record.title, *facts(record)]
    for caption, table in sections(record):
        lines += ["", caption, table.to_string(index=False) if len(table) else "none"]
    return Text("".join(letter for letter in "\n".join(lines) if letter.isprintable() or letter == "\n"))
