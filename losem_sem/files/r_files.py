"""R's data frames, read column by column, so that nothing else in a file can stand in the way."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import rdata
from rdata.parser import _xdr

Labels = dict[Any, str]
_LIKE = {24: 9, 250: 251, 252: 251}  # raw bytes as text, and markers as a missing argument
_TIMES = {"Date", "POSIXt", "difftime", "yearmon", "yearqtr", "hms"}


class _Parser(_xdr.ParserXDR):
    """rdata stops at some things that a fitted `glm` holds. Each is read as another that takes up the same bytes."""

    def parse_R_object(self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: Any = None) -> Any:
        if info_int in (None, 0):  # so the next four bytes give the type, in their last
            with self.file.getbuffer() as content:
                place = self.file.tell() + 3
                content[place] = _LIKE.get(content[place], content[place])
        return super().parse_R_object(reference_list, bytecode_rep_list, info_int)


def _objects(parsed: Any) -> Iterator[tuple[Any, Any]]:
    """The name and value of each object of an .RData file, or the one object of an .rds file."""
    if parsed.info.type.name != "LIST":
        yield None, parsed
    while parsed.info.type.name == "LIST":
        yield parsed.tag, parsed.value[0]
        parsed = parsed.value[1]


def _bare(vector: Any) -> Any:
    return replace(vector, info=replace(vector.info, object=False, attributes=False), attributes=None)


def _attributes(value: Any, wanted: set[str], convert: Callable[[Any], Any]) -> dict[str, Any]:
    """Those attributes that are wanted, still unconverted."""
    found = (
        {} if value.attributes is None else {str(convert(tag)): item for tag, item in _objects(value.attributes) if tag}
    )
    return {name: item for name, item in found.items() if name in wanted}


def _column(vector: Any, rows: int, convert: Callable[[Any], Any]) -> tuple[Any, Labels]:
    """A column's values and value labels. A list or a matrix of several columns has no value of its own."""
    names = {"class", "levels", "labels", "value.labels", "na_values", "na_range"}
    raw = _attributes(vector, names, convert)
    about = {name: convert(_bare(item)) for name, item in raw.items()}
    classes = set(about.get("class", ()))
    if classes & _TIMES:
        return np.full(rows, np.datetime64("NaT", "s")), {}
    if vector.info.type.name not in ("LGL", "INT", "REAL", "STR") or len(values := convert(_bare(vector))) != rows:
        return np.full(rows, np.nan), {}
    if "factor" in classes:
        levels = pd.Categorical(about["levels"], pd.Series(about["levels"]).dropna().unique(), "ordered" in classes)
        return levels.take(np.ma.filled(values, 0) - 1, allow_fill=True), {}
    text = vector.info.type.name == "STR"
    if "integer64" in classes:  # whose bits are stored as if they were a double's
        whole = np.asarray(values).view(np.int64)
        return pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min), {}
    column = pd.Series(values, dtype="string") if text else pd.Series(np.ma.filled(values.astype(float), np.nan))
    column = column.mask(column.isin(about.get("na_values", ())) | column.isna())
    if "na_range" in about:
        column = column.mask(column.between(*about["na_range"]))
    labels: Labels = {}
    for name in {"labels", "value.labels"} & raw.keys():
        texts = convert(_attributes(raw[name], {"names"}, convert)["names"])
        labels = {value: str(label) for value, label in zip(about[name].tolist(), texts, strict=True) if value == value}
    return column, labels


def read_r(path: Path, encoding: str | None) -> dict[str, tuple[pd.DataFrame, dict[str, Labels]]]:
    """Each data frame of a file by name, with its columns' value labels."""
    with patch.object(_xdr, "ParserXDR", _Parser):
        parsed = rdata.parser.parse_file(path)
    convert = rdata.conversion.SimpleConverter(
        {}, default_encoding=encoding or parsed.extra.encoding or "utf-8"
    ).convert
    frames = {}
    for tag, value in _objects(parsed.object):
        about = {
            name: convert(item) for name, item in _attributes(value, {"class", "names", "row.names"}, convert).items()
        }
        if "data.frame" in about.get("class", ()):
            index = about["row.names"]
            index = pd.RangeIndex(1, abs(index[1]) + 1) if np.ma.is_masked(index) else pd.Index(index)
            columns = [_column(vector, len(index), convert) for vector in value.value]
            frame = pd.DataFrame({place: values for place, (values, _) in enumerate(columns)})
            labels = {str(name): own for name, (_, own) in zip(about["names"], columns, strict=True) if own}
            frames[str(convert(tag)) if tag else ""] = frame.set_axis(about["names"], axis=1).set_axis(index), labels
    return frames
