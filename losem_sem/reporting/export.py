"""Tables as CSV, Markdown and LaTeX, in each of which a user's text stays text."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from .summary import readable

# A spreadsheet would run a cell that starts like this as a formula. An apostrophe in front keeps it text.
_FORMULA = r"^(?=[=+\-@\t\r'])"


def column_types(table: pd.DataFrame) -> dict[str, str]:
    return {
        str(name): {"f": "float64", "i": "int64", "b": "bool"}.get(dtype.kind, "text")
        for name, dtype in table.dtypes.items()
    }


def to_csv(table: pd.DataFrame) -> str:
    texts = [name for name, kind in column_types(table).items() if kind == "text"]
    guarded = {name: table[name].astype("string").str.replace(re.compile(_FORMULA), "'", regex=True) for name in texts}
    return table.assign(**guarded).to_csv(index=False, lineterminator="\n")


def from_csv(path: Path, types: Mapping[str, str]) -> pd.DataFrame:
    # Read as text first, since the parser of older pandas loses a float's last digit.
    table = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])
    readers = {"text": lambda cells: cells.str.removeprefix("'"), "bool": lambda cells: cells == "True"}
    return table.assign(
        **{k: readers[kind](table[k]) if kind in readers else table[k].astype(kind) for k, kind in types.items()}
    )


def to_markdown(table: pd.DataFrame) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*\[\]|~$]|(?<!\w)_|_(?!\w))", r"\\\1", text.replace("&", "&amp;").replace("<", "&lt;"))

    columns = [[str(name), "---", *cells] for name, cells in readable(table).map(escaped).items()]
    padded = (np.char.ljust(cells, max(map(len, cells))) for cells in columns)
    return "".join(f"| {' | '.join(row)} |\n" for row in zip(*padded, strict=True))


def to_latex(table: pd.DataFrame) -> str:
    text = readable(table)
    aligned = "".join("r" if table[name].dtype.kind in "fi" else "l" for name in text)
    latex = text.to_latex(index=False, escape=True, column_format=aligned)
    latex = latex.replace("<", r"\textless{}").replace(">", r"\textgreater{}")
    return re.sub(r"(?<=\n)([\[*])", r"{\1}", latex)  # which would be read as part of the line break before
