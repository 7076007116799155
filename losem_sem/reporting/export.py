"""Tables as CSV, Markdown and LaTeX, in each of which a user's text stays text."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from .office import is_numeric
from .summary import Section, readable

# A spreadsheet would run a cell that starts like this as a formula. An apostrophe in front keeps it text.
_FORMULA = r"^(?=[=+\-@\t\r'])"
_IN_LATEX = str.maketrans(
    {"<": r"\textless{}", ">": r"\textgreater{}", "−": "$-$", "–": "--", "×": r"$\times$", "χ": r"$\chi$", "²": "$^2$"}
)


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


def _tabular(text: pd.DataFrame) -> str:
    aligned = "".join("r" if is_numeric(cells) else "l" for cells in text.to_numpy().T)
    latex = text.to_latex(index=False, escape=True, column_format=aligned)
    latex = latex.translate(_IN_LATEX)
    return re.sub(r"(?<=\n)([\[*])", r"{\1}", latex)  # which would be read as part of the line break before


def to_latex(blocks: Sequence[Section]) -> str:
    """Each block as a table with its caption, or without one as a bare tabular."""
    parts = []
    for caption, text in blocks:
        words = _tabular(pd.DataFrame({"": [caption]})).splitlines()[4].removesuffix(r" \\")
        floating = f"\\begin{{table}}\n\\centering\\small\n\\caption{{{words}}}\n{_tabular(text)}\\end{{table}}\n"
        parts.append(floating if caption else _tabular(text))
    return "\n".join(parts)
