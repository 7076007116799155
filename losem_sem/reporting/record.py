"""What a result consists of. Summaries, plots, saved folders and reports read nothing else."""

import platform
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from functools import cache, cached_property, partial
from importlib.metadata import version
from types import MethodType
from typing import Any, ClassVar, NamedTuple

import pandas as pd

from .. import __version__
from .compact import compact
from .summary import FOR_COMPARISON, Section, readable, statistics_line

Figures = dict[str, tuple[str, Callable[[], Any]]]  # by kind: a caption, and what draws it


class Chapter(NamedTuple):
    """A part of a report. It has those of its `figures`, by kind, that the result has."""

    heading: str
    sentences: list[str]
    figures: list[str]
    sections: list[Section]


@cache
def _installed() -> dict[str, str]:
    libraries = {name: version(name) for name in ("semopy", "numpy", "scipy", "pandas")}
    return {"losem-sem": __version__, "python": platform.python_version()} | libraries


class _OfOwner(NamedTuple):
    method: Callable[..., pd.DataFrame]
    arguments: tuple[Any, ...]


class Tables(MutableMapping[str, pd.DataFrame]):
    """A record's tables by name. One that is given as a `partial` is made when it is first read, and until then still
    pickles. What the record stores does not refer back to it, so its memory is freed as soon as it is let go."""

    def __init__(self, stored: dict[str, Any], owner: Record) -> None:
        self._tables, self._owner = stored, owner

    def copy(self) -> Tables:
        return Tables(dict(self._tables), self._owner)

    def __getitem__(self, name: str) -> pd.DataFrame:
        if isinstance(table := self._tables[name], _OfOwner):
            self._tables[name] = table.method(self._owner, *table.arguments)
        elif not isinstance(table, pd.DataFrame):
            self._tables[name] = table()
        return self._tables[name]

    def __setitem__(self, name: str, table: pd.DataFrame | partial[pd.DataFrame]) -> None:
        self._tables[name] = table
        if isinstance(table, partial) and isinstance(own := table.func, MethodType) and own.__self__ is self._owner:
            self._tables[name] = _OfOwner(partial(own.__func__, **table.keywords), table.args)

    def __delitem__(self, name: str) -> None:
        del self._tables[name]

    def __contains__(self, name: object) -> bool:
        return name in self._tables

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)


class Record:
    """`sample` says what was read, kept and dropped. Each kind of result says how it is shown, by overriding the
    class attributes and the private methods."""

    analysis: ClassVar[str]
    heading: ClassVar[str]
    names_model: ClassVar[bool] = True  # in its title
    captions: ClassVar[dict[str, str]] = {}  # of the tables that a summary shows as they are
    titles: ClassVar[dict[str, str]] = {}  # of the others, where their names do not do

    def __init__(
        self,
        settings: Mapping[str, Any],
        statistics: Mapping[str, Any] | partial[dict[str, Any]],
        tables: Mapping[str, Any],
        sample: Mapping[str, Any] | None = None,
        notes: Sequence[str] = (),
        syntax: str = "",
        versions: Mapping[str, str] | None = None,
    ) -> None:
        self.settings, self._statistics, self._tables = dict(settings), statistics, dict(tables)
        self.sample, self.notes, self.syntax = dict(sample or {}), list(notes), syntax
        self.versions = dict(versions or _installed())  # of what made the numbers, however often they are saved again

    @property
    def tables(self) -> Tables:
        return Tables(self._tables, self)

    @cached_property
    def statistics(self) -> dict[str, Any]:
        return dict(self._statistics() if callable(self._statistics) else self._statistics)

    @property
    def moderators(self) -> list[str]:
        return [self.settings[key] for key in ("moderator", "moderator2") if key in self.settings]

    @property
    def title(self) -> str:
        settings = self.settings
        what = ", ".join(settings.get("traits", [])) + f" over {' and '.join(self.moderators)}" * bool(self.moderators)
        return self.heading + f": {what}" * bool(what) + f" ({settings.get('model')})" * self.names_model

    @property
    def label(self) -> str:
        """What a legend calls this result."""
        return self.analysis

    def plotted(self) -> pd.DataFrame:
        """The components, those of any latent traits, and the definitions as quantities without a trait."""
        components, parameters = self.tables["components"], self.tables["parameters"]
        defined = parameters[parameters.defined].drop(columns="defined").rename(columns={"label": "quantity"})
        others = [table for table in (self.tables.get("factors", ()), defined) if len(table)]
        if not others:
            return components
        table = pd.concat([components, *others], ignore_index=True)
        return table.assign(group=table.group.fillna("all")) if "group" in table else table

    def _estimates(self) -> Iterable[Section]:
        return ()

    def _sections(self) -> Iterator[Section]:
        """The captions and text tables of a summary."""
        yield from self._estimates()
        for name, caption in self.captions.items():
            if name in self.tables and len(table := self.tables[name]):
                hidden = [c for c in table if c.endswith(FOR_COMPARISON) or (c == "job" and name != "jobs")]
                yield caption, readable(table.drop(columns=hidden))

    def _compact(self, name: str) -> list[Section]:
        """A table as a paper would print it."""
        caption = (self.captions | self.titles).get(name, name.replace("_", " ").capitalize())
        return list(compact(self.tables[name], caption, self.moderators, self.settings.get("level")))

    def _chapters(self) -> Iterable[Chapter]:
        return [Chapter("", list(self._facts()), list(self._figures((), None)), list(self._sections()))]

    def _facts(self) -> Iterator[str]:
        """Sentences that the reader should not miss."""
        yield from statistics_line(self.statistics)
        yield from self.notes

    def _figures(self, against: Sequence[Record], truth: pd.DataFrame | None) -> Figures:
        """Each kind of plot, the main one first."""
        return {}

    def _methods(self) -> Iterable[str]:
        """The sentences of the methods text."""
        return self.settings.get("methods", ())
