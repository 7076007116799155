"""CSV, tab-separated and space-separated text."""

import csv
import io
import re
from collections.abc import Sequence

import pandas as pd

from ..errors import DataError
from ..syntax.suffixes import folded, split_suffix
from .header import count_numbers, footer_rows, header_row, usual_width
from .values import BLANKS, EITHER

_SEPARATORS = ("\t", ";", "|", ",", " ")
_PREVIEW = 200


def _cells(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line.rstrip("\r\n")
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _layout(lines: list[str], names: Sequence[str] | None) -> tuple[str, list[str], int]:
    """The separator, the column names, and the number of lines above the data."""
    for separator in _SEPARATORS:
        rows = [_cells(line, separator) for line in lines]
        width = usual_width(rows)
        if names is not None:
            if width == len(names):
                top = next((n for n, row in enumerate(rows) if len(row) == width and count_numbers(row)), 0)
                return separator, list(names), top
        elif width > 1 and (found := header_row(rows)) is not None:
            header, top = rows[found], found
            row_names = len(header) == width - 1 and any(row[-1] for row in rows[top + 1 :] if len(row) == width)
            return separator, [""] * row_names + header + [""] * (width - len(header) - row_names), top + 1
    if names is not None:
        raise DataError(f"`names` has {len(names)} names, but the file's rows do not have that many columns.")
    raise DataError("The file has no row of column names above its data. If it has no header, give them with `names=`.")


def _decimal_mark(rows: list[list[str]], separator: str) -> tuple[str | None, list[int]]:
    """The mark that the rows show, or EITHER with the columns whose dots might group thousands."""
    cells = [cell for row in rows for cell in row]
    if separator != "," and any(re.fullmatch(r"-?\d+,(\d{1,2}|\d{4,})", cell) for cell in cells):
        return ",", []
    if separator != ";" or any(re.fullmatch(r"-?(0\.\d+|\d+\.(\d{1,2}|\d{4,}))", cell) for cell in cells):
        return None, []
    dotted = sorted(
        {place for row in rows for place, cell in enumerate(row) if re.fullmatch(r"-?\d{1,3}\.\d{3}", cell)}
    )
    return EITHER if dotted else None, dotted


def read_delimited(
    text: str, names: Sequence[str] | None, decimal: str | None, identifiers: Sequence[str]
) -> tuple[pd.DataFrame, str | None]:
    """The table, and its decimal mark if that is known. The `identifiers` stay text, for each twin too."""
    lines = io.StringIO(text, newline=None).readlines()
    separator, columns, top = _layout([re.sub(r"^#\s*", "", line) for line in lines[:_PREVIEW]], names)
    texts: list[int] = []
    if decimal is None:
        decimal, texts = _decimal_mark([_cells(line, separator) for line in lines[top:_PREVIEW]], separator)
    stems = ((folded(name), folded((split_suffix(name) or (name,))[0])) for name in columns)
    texts += [place for place, own in enumerate(stems) if any(folded(name) in own for name in identifiers)]
    notes = footer_rows([_cells(line, separator) for line in lines[top:][-20:]], len(columns))
    lines = ["\n"] * top + lines[top : len(lines) - notes]  # blank lines keep the line numbers true
    frame = pd.read_csv(
        io.StringIO("".join(lines)),
        sep=r"\s+" if separator == " " else separator,
        header=None,
        names=range(len(columns) + 1),
        index_col=False,
        dtype=dict.fromkeys(texts, str),
        decimal="," if decimal == "," and separator != "," else ".",
        na_values=BLANKS,
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
    )
    if (extra := frame.pop(len(columns)).dropna()).size:
        raise DataError(
            f"Row {extra.index[0] + 1} of the data has more cells than there are columns. Put quotes around any cell "
            "that contains the separator."
        )
    if separator == " " and frame.iloc[:, -1].isna().any():
        for number, line in enumerate(lines, start=1):
            if 0 < len(line.split()) < len(columns):
                raise DataError(
                    f"Line {number} has {len(line.split())} values for {len(columns)} columns. In a space-separated "
                    "file, write each missing value as NA or a dot."
                )
    return frame.set_axis(columns, axis=1), decimal
