"""Data files of every supported format, read into one kind of table."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from .. import limits
from ..errors import DataError, LosemError, listing, suggestion
from ..names import folded
from ..text import decode
from .delimited import read_delimited
from .header import footer_rows, header_row

_STATISTICAL = {".sav": "sav", ".zsav": "sav", ".por": "por", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}


@dataclass
class Table:
    """A frame with tidy column names, the value labels of its columns, and its decimal mark if that is known."""

    frame: pd.DataFrame
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    decimal: str | None = None
    index: Any = None  # the rows' labels before empty ones were left out


def _one(tables: Mapping[str, Any], sheet: str | int | None) -> pd.DataFrame:
    frames = {str(name): frame for name, frame in tables.items() if isinstance(frame, pd.DataFrame) and frame.size}
    if sheet is None and len(frames) != 1:
        several = f"The file has several tables: {listing(frames)}. Choose one with `sheet=`."
        raise DataError(several if frames else "The file has no table.")
    for place, name in enumerate(map(str, tables)):
        if name in frames and (sheet in (None, place) or folded(sheet) == folded(name)):
            return frames[name]
    raise DataError(f"The file has no table '{sheet}'. {suggestion(sheet, frames)}")


def _excel(path: Path, names: Sequence[str] | None, sheet: str | int | None) -> pd.DataFrame:
    cells = _one(pd.read_excel(path, sheet_name=None, header=None, keep_default_na=False, na_values=[""]), sheet)
    if names is not None:
        return cells.set_axis(list(names), axis=1)
    rows, last = (
        part.fillna("").astype(str).map(str.strip).to_numpy().tolist() for part in (cells.head(200), cells.tail(20))
    )
    if (top := header_row(rows)) is None:
        raise DataError("The sheet has no row of column names. If it has no header, give them with `names=`.")
    return cells.iloc[top + 1 : len(cells) - footer_rows(last, 2)].set_axis(rows[top], axis=1).infer_objects()


def _read(
    path: Path, names: Sequence[str] | None, sheet: str | int | None, decimal: str | None, verbatim: str | None
) -> Table:
    suffix = path.suffix.lower()
    if suffix in _STATISTICAL:
        import pyreadstat

        frame, about = getattr(pyreadstat, f"read_{_STATISTICAL[suffix]}")(str(path))
        return Table(frame, about.variable_value_labels, decimal)
    if suffix in (".rda", ".rdata", ".rds"):
        import rdata

        return Table(_one({"": rdata.read_rds(path)} if suffix == ".rds" else rdata.read_rda(path), sheet), {}, decimal)
    if suffix in (".xlsx", ".xlsm", ".xls"):
        return Table(_excel(path, names, sheet), {}, decimal)
    if suffix in (".parquet", ".pq"):
        return Table(pd.read_parquet(path), {}, decimal)
    text = decode(path.read_bytes())
    if not text or "\0" in text:
        raise DataError(
            "The file is empty or is not text. Unpack it, or give it the extension of its format, such as .xlsx or "
            ".sav."
        )
    frame, decimal = read_delimited(text, names, decimal, verbatim)
    return Table(frame, {}, decimal)


def read_table(
    source: pd.DataFrame | str | os.PathLike[str],
    names: Sequence[str] | None,
    sheet: str | int | None,
    decimal: str | None,
    verbatim: str | None,
) -> Table:
    """The table of a file or frame, without its empty rows."""
    if isinstance(source, pd.DataFrame):
        indexed = any(name is not None and name not in source.columns for name in source.index.names)
        table = Table(source.reset_index() if indexed else source.copy(), {}, decimal)

    else:
        path = Path(source).expanduser()
        if not os.path.isfile(path):
            near = [other.name for other in path.parent.iterdir()] if os.path.isdir(path.parent) else []
            hint = suggestion(path.name, near)
            raise DataError(f"There is no file '{source}'. {hint if hint.startswith('Did') else 'Check the path.'}")
        if path.stat().st_size > limits.FILE_BYTES:
            raise DataError(
                f"{path.name} is past the limit of {limits.FILE_BYTES // 10**9} GB. Keep the columns you need."
            )
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                warnings.simplefilter("error", pd.errors.ParserWarning)
                table = _read(path, names, sheet, decimal, verbatim)
        except LosemError as error:
            raise DataError(f"{path.name}: {error}") from None
        except Exception as error:  # each reader has exceptions of its own for a damaged file
            raise DataError(
                f"{path.name} could not be read ({str(error).strip()[:200]}). Check that it opens in the program that "
                "wrote it, and that its extension matches its format."
            ) from error
    frame = table.frame.set_axis([" ".join(str(name).split()) for name in table.frame.columns], axis=1)
    if frame.size and frame.iloc[:, 0].isna().any():
        frame = frame.dropna(how="all")
    if frame.empty:
        raise DataError("The data have no rows. Check the file, or the filter that made the frame.")
    table.frame, table.index = frame.reset_index(drop=True), frame.index
    return table
