"""`Result`: what every analysis returns, and what `load` gives back."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..arguments import checked
from ..errors import SettingError, choose
from . import export
from . import folder as folders
from .record import Record
from .report import page
from .summary import Text, summary

if TYPE_CHECKING:
    from .style import Plot

_EXPORTS = {"latex": ("tex", export.to_latex), "markdown": ("md", export.to_markdown)}
FORMATS = ("latex", "markdown", "svg", "pdf")


def extra_formats(formats: str | Sequence[str]) -> list[str]:
    return [choose("format", name, FORMATS) for name in ([formats] if isinstance(formats, str) else formats)]


class Result(Record):
    """Tables, statistics and settings, with the summary, plots and files that follow from them."""

    def summary(self) -> Text:
        """The sample, the main estimates and any tests, as text."""
        return summary(self)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return page(self, {}, fragment=True)

    def plots(self) -> list[str]:
        """The kinds of plot that this result has, the main one first."""
        from .plots import available

        return list(available(self))

    @checked
    def plot(
        self,
        kind: str | None = None,
        path: str | os.PathLike[str] | None = None,
        *,
        against: "Record | Sequence[Record]" = (),
        truth: pd.DataFrame | None = None,
    ) -> "Plot":
        """A matplotlib figure, which is also written to `path` if one is given.

        `kind` is one of `plots()`. With other curves or parametric fits `against` it, the kind is "overlay" or
        "beside". `truth` is that of a simulation.
        """
        from .plots import draw

        figure = draw(self, kind, [against] if isinstance(against, Record) else against, truth)
        if path is not None:
            picture = figure.render(choose("picture format", Path(path).suffix[1:], ["png", "svg", "pdf"]))
            try:
                Path(path).expanduser().write_bytes(picture)
            except OSError as error:
                raise SettingError(f"{path} could not be written ({error.strerror}). Check its folder.") from error
        return figure

    def to_latex(self, table: str = "components") -> str:
        """A table for LaTeX's booktabs package."""
        return export.to_latex(self.tables[choose("table", table, list(self.tables))])

    def to_markdown(self, table: str = "components") -> str:
        return export.to_markdown(self.tables[choose("table", table, list(self.tables))])

    def _report(self, pictures: dict[str, bytes]) -> str:
        return page(self, pictures)

    def files(self, formats: str | Sequence[str] = (), plots: bool = True) -> dict[str, bytes]:
        """The name and content of each file that `save` writes."""
        extras = extra_formats(formats)
        files: dict[str, Any] = {f"{name}.csv": export.to_csv(table) for name, table in self.tables.items()}
        for suffix, convert in (_EXPORTS[extra] for extra in extras if extra in _EXPORTS):
            files |= {f"{name}.{suffix}": convert(table) for name, table in self.tables.items() if len(table)}
        kinds = self.plots() if plots else []
        for kind in kinds:
            figure = self.plot(kind)
            files |= {
                f"{kind}.{suffix}": figure.render(suffix) for suffix in ("png", *extras) if suffix not in _EXPORTS
            }
        files["report.html"] = self._report({kind: files[f"{kind}.png"] for kind in kinds})
        files = {name: content.encode() if isinstance(content, str) else content for name, content in files.items()}
        return files | {folders.MANIFEST: folders.manifest(self, files).encode()}

    @checked
    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        formats: str | Sequence[str] = (),
        plots: bool = True,
    ) -> Path:
        """Write each table as CSV, each plot as PNG, report.html and run.json.

        `formats` adds any of "latex", "markdown", "svg" and "pdf". Without `plots` nothing is drawn, which is quicker.
        """
        folders.check_free(folder, overwrite)
        return folders.write(folder, self.files(formats, plots), overwrite)


@checked
def load(folder: str | os.PathLike[str]) -> Result:
    """Reopen saved results: their tables, summary and plots. The data are not needed, and nothing is unpickled."""
    return Result(**folders.read(folder))
