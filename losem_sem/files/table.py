"""Data files of every supported format, read into one kind of table."""

import gzip
import os
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
lazy import pyreadstat

from .. import limits
from ..errors import DataError, LosemError, listing, suggestion
from ..support import check_encoding, decode
from ..syntax.suffixes import folded
from .dates import FORMATS
from .delimited import read_delimited
from .header import count_numbers, footer_rows, header_row, tells_twins
lazy from .r_files import read_r

_STATISTICAL = {".sav": "sav", ".zsav": "sav", ".por": "por", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}


@dataclass
class Table:
    """A frame with tidy column names, the value labels of its columns, and its decimal mark if that is known."""

    frame: pd.DataFrame
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    decimal: str | None = None
    index: Any = None  # the rows' labels before empty ones were left out


@dataclass(frozen=True)
class Reading:
    """The user's account of a file; see `TwinData`. The `identifiers` are columns that stay text."""

    names: Sequence[str] | None
    sheet: str | int | None
    decimal: str | None
    encoding: str | None
    identifiers: Sequence[str]


def _one[Found](tables: Mapping[str, Found], sheet: str | int | None, likely: Sequence[str]) -> Found:
    """The table that was asked for, or the only one of those that are `likely` to hold the data."""
    if sheet is None:
        if len(likely) != 1:
            several = f"The file has several tables: {listing(likely)}. Choose one with `sheet=`."
            raise DataError(
                several if likely else "The file has no table. Of mice's imputations, save complete(imp, 'long')."
            )
        return tables[likely[0]]
    for place, name in enumerate(tables):
        if sheet == place or folded(sheet) == folded(name):
            return tables[name]
    raise DataError(f"The file has no table '{sheet}'. {suggestion(sheet, tables)}")


def _texts(cells: pd.DataFrame) -> list[list[str]]:
    return cells.fillna("").astype(str).map(str.strip).to_numpy().tolist()


def _data_sheets(sheets: Mapping[str, pd.DataFrame]) -> list[str]:
    """The sheets that are not a read-me or codebook, which has far fewer numbers, and none under twins' columns."""
    tops = {name: _texts(cells.head(200)) for name, cells in sheets.items() if cells.size}
    numbers = {name: sum(map(count_numbers, rows)) for name, rows in tops.items()}
    twins = [name for name, rows in tops.items() if numbers[name] >= 10 and any(map(tells_twins, rows[:30]))]
    return twins or [name for name in tops if numbers[name] >= max(numbers.values()) / 10]


def _excel(path: Path, names: Sequence[str] | None, sheet: str | int | None) -> pd.DataFrame:
    sheets = pd.read_excel(path, sheet_name=None, header=None, keep_default_na=False, na_values=[""], dtype=object)
    cells = _one(sheets, sheet, _data_sheets(sheets))
    if names is not None:
        return cells.set_axis(list(names), axis=1).infer_objects()
    rows, last = _texts(cells.head(200)), _texts(cells.tail(20))
    if (top := header_row(rows)) is None:
        raise DataError("The sheet has no row of column names. If it has no header, give them with `names=`.")
    return cells.iloc[top + 1 : len(cells) - footer_rows(last, 2)].set_axis(rows[top], axis=1).infer_objects()


def _unpacked(path: Path, how: Reading) -> Table:
    with tempfile.TemporaryDirectory() as folder, gzip.open(path) as packed:
        with open(inner := Path(folder) / path.stem, "wb") as file:
            while file.write(packed.read(2**24)):
                _check_size(file.tell())
        return _read(inner, how)


def _check_size(size: int) -> None:
    if size > limits.FILE_BYTES:
        raise DataError(f"The file is past the limit of {limits.FILE_BYTES // 10**9} GB. Keep the columns you need.")


def _read(path: Path, how: Reading) -> Table:
    _check_size(path.stat().st_size)
    suffix, decimal = path.suffix.lower(), how.decimal
    if suffix == ".gz":
        return _unpacked(path, how)
    if suffix in _STATISTICAL:
        encoding = {"encoding": how.encoding} if how.encoding else {}
        frame, about = getattr(pyreadstat, f"read_{_STATISTICAL[suffix]}")(str(path), **encoding)
        dates = [name for name, shown in about.original_variable_types.items() if FORMATS.match(shown or "")]
        dates = [name for name in dates if frame[name].dtype.kind in "if"]
        return Table(frame.astype(dict.fromkeys(dates, "datetime64[ns]")), about.variable_value_labels, decimal)
    if suffix in (".rda", ".rdata", ".rds"):
        frames = read_r(path, how.encoding)
        return Table(*_one(frames, how.sheet, [name for name, (frame, _) in frames.items() if frame.size]), decimal)
    if suffix in (".xlsx", ".xlsm", ".xls"):
        return Table(_excel(path, how.names, how.sheet), {}, decimal)
    if suffix in (".parquet", ".pq"):
        return Table(pd.read_parquet(path, dtype_backend="numpy_nullable"), {}, decimal)
    text = path.read_bytes().decode(how.encoding) if how.encoding else decode(path.read_bytes())
    if not text or "\0" in text:
        raise DataError(
            "The file is empty or is not text. Unpack it, give it the extension of its format, such as .xlsx or "
            ".sav, or name its encoding with `encoding=`."
        )
    frame, decimal = read_delimited(text.removeprefix("\ufeff"), how.names, decimal, how.identifiers)
    return Table(frame, {}, decimal)


def read_table(source: pd.DataFrame | str | os.PathLike[str], how: Reading) -> Table:
    """The table of a file or frame, without its empty rows."""
    if how.encoding:
        check_encoding(how.encoding)
    if isinstance(source, pd.DataFrame):
        table = Table(source.copy(), {}, how.decimal)
    else:
        path = Path(source).expanduser()
        if not os.path.isfile(path):
            near = [other.name for other in path.parent.iterdir()] if os.path.isdir(path.parent) else []
            hint = suggestion(path.name, near)
            raise DataError(f"There is no file '{source}'. {hint if hint.startswith('Did') else 'Check the path.'}")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                warnings.simplefilter("error", pd.errors.ParserWarning)
                table = _read(path, how)
        except LosemError as error:
            raise DataError(f"{path.name}: {error}") from None
        except UnicodeError:
            raise DataError(
                f"{path.name} is not {how.encoding or 'UTF-8'} text. Name its own with `encoding=`."
            ) from None
        except Exception as error:  # each reader has exceptions of its own for a damaged file
            raise DataError(
                f"{path.name} could not be read ({str(error).strip()[:200]}). Check that it opens in the program that "
                "wrote it, and that its extension matches its format."
            ) from error
    frame = table.frame
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    frame = frame.set_axis([" ".join(str(name).split()) for name in frame.columns], axis=1)
    if frame.size and frame.iloc[:, 0].isna().any():
        frame = frame.dropna(how="all")
    if frame.empty:
        raise DataError("The data have no rows. Check the file, or the filter that made the frame.")
    table.frame, table.index = frame.reset_index(drop=True), frame.index
    return table
