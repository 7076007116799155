"""Estimates over two moderators: heat maps, which may be maps, and slices."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from .estimate_plots import KEYS, matching, telling
from .panels import curve, split
from .record import Record
from .style import Plot, grid

_AXES = ("target", "target2")
_SHADES = ("#56B4E9", "#0072B2", "#333333")  # from a low value of the other moderator to a high one


def _scale(table: pd.DataFrame, rows: pd.DataFrame) -> Normalize:
    """A trait's variances have scales of one length, and so do its shares. No scale is shorter than a typical interval,
    which would make a landscape of what is flat within its errors."""
    alike = rows
    for kind in (table.quantity.isin([*"ADCTE", "total"]), table.quantity.str.endswith("_share")):
        alike = table[kind & (table.trait == rows.trait.iloc[0])] if kind[rows.index[0]] else alike
    estimates = alike.groupby([key for key in KEYS if key in alike], dropna=False).estimate
    low, high = rows.estimate.min(), rows.estimate.max()
    length = np.nanmax([(estimates.max() - estimates.min()).max(), 4 * rows.se.median(), 1e-9 * abs(high)])
    start = max((low + high - length) / 2, min(low, 0))
    return Normalize(start, start + length)


def _heat(axes: Axes, rows: pd.DataFrame, scale: Normalize) -> ScalarMappable:
    """Cells if the targets make a grid, and otherwise points. Those with few pairs are dotted."""
    cells = rows.pivot(index="target2", columns="target", values="estimate")
    if cells.size <= 2 * len(rows) and min(cells.shape) > 1:
        drawn: ScalarMappable = axes.pcolormesh(cells.columns, cells.index, cells, norm=scale, shading="nearest")
    else:
        drawn = axes.scatter(rows.target, rows.target2, c=rows.estimate, norm=scale, marker="s")
    for axis, values in ((axes.xaxis, cells.columns), (axes.yaxis, cells.index)):
        if len(values) < 5:
            axis.set_ticks(values.to_numpy().round(3))
    sparse = rows[rows.status == "sparse"]
    axes.plot(sparse.target, sparse.target2, ".", color="white", markersize=1.6)
    return drawn


def surface(record: Record) -> Plot:
    """A heat map of each quantity."""
    table = record.plotted()
    table = table[table.groupby([key for key in KEYS if key in table], dropna=False).estimate.transform("count") > 0]
    parts, sources = list(split(table, KEYS)), table.quantity[table.quantity.str.endswith("_share")].nunique()
    figure, axes = grid(len(parts), sources + table.quantity.eq("total").any() if sources > 1 else 3)
    for own, (title, rows) in zip(axes, parts, strict=True):
        figure.colorbar(_heat(own, rows, _scale(table, rows)), ax=own, shrink=0.85)
        own.set(title=title, xlabel=record.moderators[0], ylabel=record.moderators[1])
        if record.settings.get("geographic"):
            own.set_aspect(1 / np.cos(np.radians(record.statistics["moderator2_mean"])))
    if (table.status == "sparse").any():
        figure.supxlabel("Dotted cells rest on few pairs.", fontsize=9)
    return figure


def slices(record: Record, truth: pd.DataFrame | None = None) -> Plot:
    """Each quantity along each moderator, at up to three values of the other."""
    table = telling(record.plotted())
    parts = list(split(table, KEYS))[:12]
    figure, axes = grid(2 * len(parts), 2, 2.5, sharey="row")
    for number, own in enumerate(axes):
        (title, rows), (along, across) = parts[number // 2], _AXES[:: -1 if number % 2 else 1]
        held = np.unique(np.quantile(rows.dropna(subset="estimate")[across], [0.15, 0.5, 0.85], method="nearest"))
        for value, shade, dashes in zip(held, _SHADES[:: 2 if len(held) == 2 else 1], ("-", "--", "-."), strict=False):
            line = rows[rows[across] == value]
            name = f"{record.moderators[1 - number % 2]} {value:.3g}"
            curve(own, line.assign(target=line[along]), 0, name, color=shade, linestyle=dashes)
            if truth is not None and len(true := matching(truth, line).merge(line[list(_AXES)])):
                own.plot(true[along], true.estimate, ":", color=shade, linewidth=1.1)
        own.set(title=title, xlabel=record.moderators[number % 2])
        if number < 2:
            named = dict(zip(*own.get_legend_handles_labels()[::-1], strict=True))
            own.legend(named.values(), named.keys(), fontsize=8)
    return figure
