"""A column's cells as numbers or categories."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError
from ..syntax.suffixes import folded
from .dates import holds_dates

BLANKS = ["", ".", "NA", "na", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "#NULL!", "<NA>"]
_BLANKS = {blank.casefold() for blank in BLANKS}
EITHER = "?"  # the decimal mark of a file in which 1.088 may be a thousand and eighty-eight
_TAIL = r"([eE][-+]?[0-9]+)?"
_POINT = re.compile(rf"[-+]?(([1-9][0-9]{{0,2}}(,[0-9]{{3}})+|[0-9]+)(\.[0-9]*)?|\.[0-9]+){_TAIL}")
_COMMA = re.compile(rf"[-+]?(([1-9][0-9]{{0,2}}(\.[0-9]{{3}})+|[0-9]+)(,[0-9]*)?|,[0-9]+){_TAIL}")


def _narrow(value: object) -> str:
    """A value as text, with full-width and half-width characters in their usual forms."""
    return re.sub("[\uff01-\uffee]+", lambda run: unicodedata.normalize("NFKC", run[0]), str(value))


def code(value: object) -> str:
    """One spelling for each code: 1, 1.0 and " 1 " are the same, and so are "mz", "MZ" and "M.Z."."""
    text = re.sub(r"(?<=[^\W\d])[.。]|(?<=[^.])[.。]$", "", folded(_narrow(value)))
    if not isinstance(value, bool) and (isinstance(value, Real) or re.fullmatch(r"[-+]?[0-9]+([.,][0-9]*)?", text)):
        return str(int(text)) if re.fullmatch(r"[-+]?[0-9]+", text) else f"{float(text.replace(',', '.')):.17g}"
    return "" if text in _BLANKS else text


def codes(column: pd.Series, missing: Collection[str] = ()) -> tuple[np.ndarray, list[str], list[str]]:
    """Each cell's number (-1 if blank), with the `code` and the first spelling of each number."""
    which, values = pd.factorize(column)
    numbers: dict[str, int] = {}
    spellings = []
    renumbered = []
    for value in values.tolist():
        key = code(value)
        if key and key not in missing and key not in numbers:
            numbers[key] = len(numbers)
            spellings.append(key if isinstance(value, float) else " ".join(_narrow(value).split()))
        renumbered.append(numbers.get(key, -1))
    return np.array([*renumbered, -1])[which], list(numbers), spellings


def _numbers(name: str, texts: list[str], decimal: str | None) -> list[float | None]:
    """The texts as numbers, with None for those that are not. One decimal mark holds for the whole column."""
    texts = [re.sub(r"(?<=[0-9])[ '’](?=[0-9]{3}\b)", "", text.replace("−", "-")) for text in texts]
    point = [float(text.replace(",", "")) if _POINT.fullmatch(text) else None for text in texts]
    comma = [float(text.replace(".", "").replace(",", ".")) if _COMMA.fullmatch(text) else None for text in texts]
    if point.count(None) != comma.count(None):
        return min(point, comma, key=lambda values: values.count(None))
    if point != comma and (decimal == EITHER or (decimal is None and any("," in text for text in texts))):
        example = next(text for text, a, b in zip(texts, point, comma, strict=True) if a != b)
        raise DataError(
            f"'{example}' in column '{name}' could have a decimal mark or a thousands mark. Give `decimal=`."
        )
    return comma if decimal == "," else point


def floats(column: pd.Series) -> np.ndarray:
    """A numeric column's own copy as floats. R's NA is a NaN that would raise warnings, so it becomes a plain one."""
    values = column.to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isnan(values), np.nan, values)


def numeric_codes(keys: Collection[str]) -> list[float]:
    return [float(key) for key in keys if _POINT.fullmatch(key)]


def clean(column: pd.Series, missing: Collection[str], labels: Mapping[Any, str], decimal: str | None) -> pd.Series:
    """The column as floats if it holds numbers, and otherwise as a categorical, without the `missing` codes.

    Value labels travel in `attrs`. A categorical keeps its order, and stays one even if it spells numbers.
    """
    name = str(column.name)
    missing = {*missing, *(code(value) for value, label in labels.items() if code(label) in missing)}
    if holds_dates(column):
        raise DataError(f"Column '{name}' holds dates or times. Turn it into a number, such as an age or a year.")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_categories([c for c in column.cat.categories if code(c) in ("", *missing)])
    if column.dtype.kind in "biuf":
        values = floats(column)
    else:
        which, _, spellings = codes(column, missing)
        words = {"true": "1", "false": "0"}
        parsed = _numbers(name, [words.get(text.casefold(), text) for text in spellings], decimal)
        if None in parsed:
            if parsed.count(None) < len(parsed) / 2 and len(parsed) > 5:
                text = parsed.index(None)
                raise DataError(
                    f"Column '{name}' holds numbers, but row {int(np.argmax(which == text)) + 1} has "
                    f"'{spellings[text][:40]}'. Correct it, or declare it with `missing=`."
                )
            return pd.Series(pd.Categorical.from_codes(which, spellings), name=name)
        values = np.array([*parsed, np.nan], dtype=float)[which]
    if numeric := numeric_codes(missing):
        values[np.isin(values, [*numeric, *np.array(numeric, dtype=np.float32)])] = np.nan
    if (np.abs(values) > 1e100).any():
        row = int(np.argmax(np.abs(values) > 1e100))
        raise DataError(f"Column '{name}' has {values[row]:g} in row {row + 1}. Correct it, or make it missing.")
    cleaned = pd.Series(values, name=name, copy=False)
    cleaned.attrs = {"labels": dict(labels)} if labels else {}
    return cleaned


def as_numbers(column: pd.Series, role: str) -> np.ndarray:
    """A cleaned column as floats. A categorical gives the numbers that it spells, never its internal codes."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column.to_numpy()
    column = column.cat.remove_unused_categories()
    texts = [str(category).strip() for category in column.cat.categories]
    parsed = _numbers(str(column.name), texts, None)
    if None in parsed:
        remedy = {
            "moderator": "Use a numeric column, or compare its categories with the categorical analysis.",
            "trait": "If its categories have an order, give them from lowest to highest with `ordinal=`. Declare one "
            "that stands for no answer with `missing=`.",
        }.get(role, "Use a numeric column.")
        raise DataError(
            f"The {role} '{column.name}' is not numeric: it has '{texts[parsed.index(None)][:40]}'. {remedy}"
        )
    return np.array([*parsed, np.nan], dtype=float)[column.cat.codes.to_numpy()]


def as_categories(columns: list[pd.Series]) -> tuple[np.ndarray, list[str]]:
    """Cleaned columns as category numbers (rows, columns), with -1 for missing, and the categories in order."""
    labels = {code(value): label for column in columns for value, label in column.attrs.get("labels", {}).items()}
    which, keys, spellings = codes(pd.concat([column.astype(object) for column in columns], ignore_index=True))
    ordered = [c.cat.categories for c in columns if isinstance(c.dtype, pd.CategoricalDtype) and c.cat.ordered]
    given = [code(category) for categories in sorted(ordered, key=len, reverse=True) for category in categories]

    def rank(number: int) -> tuple[int, float, str]:
        key = keys[number]
        return (given.index(key) if key in given else len(given), float(key) if _POINT.fullmatch(key) else np.inf, key)

    order = sorted(range(len(keys)), key=rank)
    names = [
        labels.get(keys[n]) or (f"{float(keys[n]):.12g}" if _POINT.fullmatch(keys[n]) else spellings[n]) for n in order
    ]
    return np.append(np.argsort(order), -1).astype(int)[which].reshape(len(columns), -1).T, names


def is_categorical(columns: list[pd.Series]) -> bool:
    """Whether cleaned columns hold text, a categorical, or numbers that all have value labels."""
    if any(isinstance(column.dtype, pd.CategoricalDtype) for column in columns):
        return True
    labelled = [value for column in columns for value in column.attrs.get("labels", {})]
    return bool(labelled) and all(column.dropna().isin(labelled).all() for column in columns)
