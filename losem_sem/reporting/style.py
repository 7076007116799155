"""The look that all plots share. Colours are from Okabe and Ito's set, which colour-blind readers can tell apart."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import RLock
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..errors import SettingError
from .layout import LAYOUT

PALETTE = ["#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333"]
DASHES: list[Any] = ["-", (0, (5, 1.5)), (0, (4, 1.2, 1, 1.2)), (0, (1.2, 1.2)), (0, (7, 2)), (0, (2, 2)), "-"]
MARKERS = "os^DvPX"
_SOURCES = {"A": 0, "C": 1, "E": 2, "D": 3, "T": 4}
_SETTINGS: Any = {
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.7,
    "text.parse_math": False,  # a trait's name is text, whatever dollar signs it has
    "text.usetex": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "losem",
}
_DRAWING = RLock()  # matplotlib's settings are global, so threads would undo each other's


@contextmanager
def styled() -> Iterator[None]:
    with _DRAWING, matplotlib.rc_context(_SETTINGS):
        yield


def render(figure: Figure, file_format: str) -> bytes:
    buffer = io.BytesIO()
    with styled():
        figure.savefig(buffer, format=file_format, dpi=300 if LAYOUT.get().size else 160)
    return buffer.getvalue()


class Plot(Figure):
    """A matplotlib figure that shows itself in a notebook, and needs no window or pyplot."""

    render = render

    def _repr_png_(self) -> bytes:
        return self.render("png")


def source_of(quantity: str) -> str:
    """The source that a share or a part is of, or else the quantity itself."""
    return re.sub("_(share|common|specific)$", "", quantity)


def look(quantity: str) -> int:
    """A quantity's place in the palette: its source's, or the last for totals and means."""
    return _SOURCES.get(source_of(quantity).removeprefix("r"), 6)


def grid(
    panels: int, columns: int, height: float = 2.9, width: float = 3.5, **sharing: Any
) -> tuple[Plot, Sequence[Axes]]:
    """A figure and the axes of its panels, which are the user's own if they gave some."""
    layout = LAYOUT.get()
    if not panels:
        raise SettingError("That leaves this plot nothing to draw. Choose other `panels`, `quantities` or `traits`.")
    if len(layout.axes):
        if len(layout.axes) < panels:
            raise SettingError(
                f"This plot has {panels} panels, but `axes` has {len(layout.axes)}. Choose fewer `panels`."
            )
        return layout.axes[0].figure, layout.axes[:panels]
    columns = min(layout.columns or columns, panels)
    rows = -(-panels // columns)
    size = layout.size or (width * max(columns, 1.4), height * rows + 0.35)
    figure = Plot(figsize=(size[0], size[1]), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).ravel())
    for spare in axes[panels:]:
        spare.remove()
    return figure, axes[:panels]


def legend(figure: Plot) -> None:
    """One legend under the panels, or in the first of the user's own, with each label once."""
    entries: dict[str, Any] = {}
    for axes in (own := LAYOUT.get().axes) or figure.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            entries.setdefault(label, handle)
    if entries and own:
        own[0].legend(entries.values(), entries.keys())
    elif entries:
        words = LAYOUT.get().labels or {}
        fitting = int(figure.get_figwidth() / (0.65 + 0.065 * max(len(words.get(own, own)) for own in entries)))
        figure.legend(
            entries.values(), entries.keys(), loc="outside lower center", ncols=max(min(len(entries), fitting), 1)
        )
