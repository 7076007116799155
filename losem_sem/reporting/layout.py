"""The user's choices for one figure: its part of the tables, its words, its size and its axes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import pandas as pd

from ..errors import SettingError, choose, suggestion

# The kinds of panel, by the quantities that each shows.
PANELS = {
    "variance": "^(?:[ADCTE]|total)$",
    "share": "_share$",
    "common": "_common$",
    "specific": "_specific$",
    "mean": "^mean$",
    "prevalence": "^prevalence",
    "correlation": "^r[ADCTEP]",
}


class Layout(NamedTuple):
    size: Sequence[float] | None = None
    columns: int | None = None
    axes: Sequence[Any] = ()
    labels: Mapping[str, str] | None = None


LAYOUT: ContextVar[Layout] = ContextVar("layout", default=Layout())  # noqa: B039


@contextmanager
def laid_out(layout: Layout) -> Iterator[None]:
    token = LAYOUT.set(layout)
    try:
        yield
    finally:
        LAYOUT.reset(token)


class Choice(NamedTuple):
    """The traits, quantities and kinds of panel that are drawn. Where none is named, all are."""

    traits: Sequence[str]
    quantities: Sequence[str]
    panels: Sequence[str]

    def check(self, tables: Sequence[pd.DataFrame]) -> None:
        for what, asked in (("trait", self.traits), ("quantity", self.quantities)):
            known = dict.fromkeys(name for table in tables if what in table for name in table[what].dropna())
            for name in (name for name in asked if name not in known):
                raise SettingError(f"This result has no {what} '{name}'. {suggestion(name, known)}")

    def of(self, table: pd.DataFrame) -> pd.DataFrame:
        kept, names = pd.Series(True, table.index), table.get("quantity", table.label if "defined" in table else None)
        for column in table.filter(["trait", "other_trait"]) if self.traits else ():
            kept &= table[column].isin(self.traits) | table[column].isna()
        if self.quantities and names is not None:
            kept &= names.isin(self.quantities)
        if self.panels and names is not None:
            patterns = (PANELS[choose("panel", name.removesuffix("s"), list(PANELS))] for name in self.panels)
            kept &= names.str.contains("|".join(patterns), na=False)
        return table[kept]


def relabel(axes: Sequence[Any], legends: Sequence[Any], labels: Mapping[str, str]) -> None:
    """Replace whole words and phrases in the titles, labels and legends of a figure that has been drawn."""
    pattern = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, sorted(labels, key=len, reverse=True)))})(?!\w)")

    def new(text: str) -> str:
        return pattern.sub(lambda match: str(labels[match[1]]), text)

    for own in axes:
        own.set_title(new(own.get_title("left")), loc="left")
        names = [text.get_text() for text in own.get_xticklabels()]
        if any(pattern.search(name) for name in names):
            own.set_xticks(own.get_xticks(), list(map(new, names)))
    texts = [text for own in axes for text in (own.xaxis.label, own.yaxis.label, *own.texts)]
    for text in texts + [text for legend in legends if legend for text in legend.get_texts()]:
        text.set_text(new(text.get_text()))
