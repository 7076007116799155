"""`Result`: what every analysis returns, and what `load` gives back."""

import inspect
import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from ..errors import DataError, SettingError, choose, listing
from ..registry import ANALYSES, result_modules
from ..reporting import export
from ..reporting.record import Record
from ..reporting.report import page
from ..reporting.summary import Text, as_text
from ..support import checked, listed
from . import folder as folders

if TYPE_CHECKING:
    from ..reporting.style import Plot

_EXPORTS = {"latex": ("tex", export.to_latex), "markdown": ("md", export.to_markdown)}
_TYPES: dict[str, type["Result"]] = {}
FORMATS = ("latex", "markdown", "svg", "pdf")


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
        if name in vars(self).get("tables", ()):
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
        against: "Record | Sequence[Record]" = (),
        truth: pd.DataFrame | None = None,
    ) -> "Plot":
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

        Returns
        -------
        matplotlib.figure.Figure
        """
        from ..reporting.style import styled

        if not (figures := self._figures([against] if isinstance(against, Record) else against, truth)):
            raise SettingError("This result has no plot of its own. Open one of its jobs with `load`.")
        with styled():
            figure = figures[next(iter(figures)) if kind is None else choose("plot", kind, list(figures))][1]()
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
        """A table as Markdown."""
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
            files |= {f"{kind}.{end}": figure.render(end) for end in ("png", *extras) if end not in _EXPORTS}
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
            Any of "latex", "markdown", "svg" and "pdf", to write as well.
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
