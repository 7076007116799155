"""`Result`: what every analysis returns, and what `load` gives back."""

import copy
import inspect
import os
from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .. import limits
from ..errors import DataError, SettingError, choose, listing
from ..registry import ANALYSES, result_modules
from ..reporting import export, office
from ..reporting.layout import Choice, Layout, laid_out, relabel
from ..reporting.record import Record
from ..reporting.report import page
from ..reporting.summary import Text, as_text, readable
from ..support import checked, listed
from . import folder as folders
lazy from ..reporting.style import Plot, grid, render, styled

_TYPES: dict[str, type[Result]] = {}
FORMATS = ("latex", "word", "excel", "markdown", "svg", "pdf")
_DRAWN = ("paths", "moderator", "envelope", "differences", "rescaling")  # tables that only plots need


def extra_formats(formats: str | Sequence[str]) -> list[str]:
    return [choose("format", name, FORMATS) for name in listed(formats)]


class Result(Record):
    """Tables, statistics and settings, with the summary, plots and files that follow from them.

    Each table is also an attribute, as in `result.components`. A result pickles, with the scores of its
    sample; what `save` writes has none of these.

    Examples
    --------
    >>> import losem_sem as ls
    >>> fit = ls.fit(ls.model("ae", "bmi"), ls.example("australian"))
    >>> list(fit.tables), fit.plots()
    (['components', 'parameters', 'paths', 'standardized'], ['components', 'diagram', 'standardized'])
    """

    steps: ClassVar[tuple[str, ...]] = ()  # the options of a command or plan that `_follow` acts on
    _imputed: tuple[Any, ...] = ()  # the results that this one pools

    def __init_subclass__(cls) -> None:
        if "analysis" in vars(cls):
            _TYPES[cls.analysis] = cls

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name in vars(self).get("_tables", ()):
            return self.tables[name]
        if name.startswith("_"):
            raise AttributeError(name)
        kinds = {analysis.function: result_type(key) for key, analysis in ANALYSES.items()}
        owners = [f"`{function}`" for function, kind in kinds.items() if hasattr(kind, name) or name in kind.captions]
        steps = [key for key, member in inspect.getmembers_static(type(self)) if hasattr(member, "table")]
        raise AttributeError(
            f"This result has no '{name}'."
            + f" The results of {listing(owners)} can have it." * bool(owners)
            + f" Its tables are {', '.join(self.tables)}."
            + f" These methods add more: {', '.join(steps)}." * bool(steps)
        )

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.tables})

    def _follow(self, steps: Mapping[str, Any], progress: bool) -> None:
        """Take the further steps that a command or plan asks for."""

    def summary(self) -> Text:
        """The sample, the main estimates and any tests, as text."""
        return as_text([self.title, *self._facts()], self._sections())

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return page(self, {}, fragment=True)

    def plots(self) -> list[str]:
        """The kinds of plot that this result has, the main one first."""
        return list(self._figures((), None))

    @checked
    def plot(
        self,
        kind: str | None = None,
        path: str | os.PathLike[str] | None = None,
        *,
        against: Result | Sequence[Result] = (),
        truth: pd.DataFrame | None = None,
        panels: str | Sequence[str] = (),
        quantities: str | Sequence[str] = (),
        traits: str | Sequence[str] = (),
        labels: Mapping[str, str] | None = None,
        size: Sequence[float] | None = None,
        columns: int | None = None,
        axes: Any = None,
    ) -> Plot:
        """Draw one of the result's plots.

        Parameters
        ----------
        kind
            One of `plots()`; by default the first.
        path
            A .png, .svg or .pdf file to write it to.
        against
            Other curves or parametric fits. The kind is then "overlay" or "beside".
        truth
            That of a simulation.
        panels, quantities, traits
            Only these. Panels are "variance", "share", "mean", "prevalence", "correlation", "common" or "specific".
        labels
            Other words for any in the figure, as in {"age": "Age (years)", "A": "Genes"}.
        size, columns
            The width and height in inches, which also makes a PNG 300 dpi; and the number of panels in a row.
        axes
            Your own matplotlib axes to draw in, one for each panel.

        Returns
        -------
        matplotlib.figure.Figure
        """
        inches = [limits.number("A size in inches", side, 1, 50) for side in listed(size)]
        own = [] if axes is None else np.ravel(axes).tolist()
        if (inches and len(inches) != 2) or not all(hasattr(each, "fill_between") for each in own):
            raise SettingError("`size` is a width and a height, and `axes` are matplotlib's.")
        layout = Layout(inches, columns and limits.whole("columns", columns, 1, 36), own, labels)
        others = [against] if isinstance(against, Result) else against
        if not (kinds := list(self._figures(others, truth))):
            raise SettingError("This result has no plot of its own. Open one of its jobs with `load`.")
        kind = kinds[0] if kind is None else choose("plot", kind, kinds)
        with styled(), laid_out(layout):
            figures = self._chosen(Choice(*map(listed, (traits, quantities, panels))))._figures(others, truth)
            figure = figures[kind][1]() if kind in figures else grid(0, 0)[0]
            if labels:
                relabel(own or figure.axes, [each.get_legend() for each in own or figure.axes] + figure.legends, labels)
            picture = path and render(figure, choose("picture format", Path(path).suffix[1:], ["png", "svg", "pdf"]))
        if path and picture:
            try:
                Path(path).expanduser().write_bytes(picture)
            except OSError as error:
                raise SettingError(f"{path} could not be written ({error.strerror}). Check its folder.") from error
        return figure

    def _chosen(self, choice: Choice) -> Result:
        """The result with only these parts of its tables."""
        if not any(choice):
            return self
        choice.check(
            [
                self.tables[name]
                for name in ("components", "factors", "parts", "correlations", "power")
                if name in self.tables
            ]
            + [self.plotted()] * ("parameters" in self.tables)
        )
        other = copy.copy(self)
        other._tables = {name: partial(lambda name: choice.of(self.tables[name]), name) for name in self.tables}
        return other

    def to_latex(self, table: str = "components", full: bool = False) -> str:
        """A table for LaTeX's booktabs package, as a paper would print it; or in `full`, with every row and column."""
        name = choose("table", table, list(self.tables))
        return export.to_latex([("", readable(self.tables[name]))] if full else self._compact(name))

    def to_markdown(self, table: str = "components") -> str:
        """A table as Markdown."""
        return export.to_markdown(self.tables[choose("table", table, list(self.tables))])

    def _report(self, pictures: dict[str, bytes]) -> str:
        return page(self, pictures)

    def files(self, formats: str | Sequence[str] = (), plots: bool = True) -> dict[str, bytes]:
        """The name and content of each file that `save` writes."""
        extras = extra_formats(formats)
        files: dict[str, Any] = {f"{name}.csv": export.to_csv(table) for name, table in self.tables.items()}
        printed = [name for name in self.tables if name not in _DRAWN and len(self.tables[name])]
        if {"latex", "word", "excel"} & set(extras):
            blocks = {name: self._compact(name) for name in printed}
            files |= {f"{name}.tex": export.to_latex(own) for name, own in blocks.items() if "latex" in extras}
            files |= {"tables.docx": office.to_word(self.title, blocks)} if "word" in extras else {}
            files |= {"tables.xlsx": office.to_excel(self.title, blocks)} if "excel" in extras else {}
        if "markdown" in extras:
            files |= {f"{name}.md": export.to_markdown(table) for name, table in self.tables.items() if len(table)}
        files |= {"script.py": self.settings["script"]} if "script" in self.settings else {}
        kinds = self.plots() if plots else []
        for kind in kinds:
            figure = self.plot(kind)
            files |= {f"{kind}.{end}": figure.render(end) for end in ("png", *extras) if end in ("png", "svg", "pdf")}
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

        Parameters
        ----------
        folder, overwrite
            Where to write, and whether earlier results there may be replaced.
        formats
            Any of "latex", "word" and "excel" for compact tables, "markdown", "svg" and "pdf", to write as well.
        plots
            False draws nothing, which is quicker.

        Returns
        -------
        pathlib.Path
            The folder.
        """
        folders.check_free(folder, overwrite)
        return folders.write(folder, self.files(formats, plots), overwrite)


def result_type(analysis: str) -> type[Result]:
    if analysis not in result_modules():
        raise DataError(f"'{analysis}' is an analysis of a later release. Upgrade losem-sem.")
    import_module(f"losem_sem.{result_modules()[analysis]}")
    return _TYPES[analysis]


@checked
def load(folder: str | os.PathLike[str]) -> Result:
    """Reopen saved results. The data are not needed, and nothing is unpickled.

    Parameters
    ----------
    folder
        One that `save`, a command or a batch wrote.

    Returns
    -------
    Result
        Of the same kind, with the same tables, summary and plots.

    Examples
    --------
    >>> import tempfile
    >>> import losem_sem as ls
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ls.load(ls.check(ls.example("australian"), "bmi").save(folder, plots=False)).statistics
    {'pairs': 3793}
    """
    content = folders.read(folder)
    return result_type(content.pop("analysis"))(**content)
