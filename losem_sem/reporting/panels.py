"""Estimates with intervals in one panel: as curves over a moderator, or as points over categories."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .style import DASHES, MARKERS, PALETTE, look

_MOST_PANELS = 36


def split(table: pd.DataFrame, keys: list[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """The table by whichever of `keys` it has, with a title for each part."""
    keys = [key for key in keys if key in table]
    for place, (values, part) in enumerate(table.groupby(keys, sort=False, dropna=False)):
        named = dict(zip(keys, values, strict=True))
        traits = " and ".join(str(named[key]) for key in ("trait", "other_trait") if isinstance(named.get(key), str))
        group = f" ({named['group']})" if isinstance(named.get("group"), str) and named["group"] != "all" else ""
        if place < _MOST_PANELS:
            yield ": ".join(filter(None, [traits + group, str(named.get("quantity", ""))])), part


def series_look(series: str, name: str, number: int, several: bool) -> int:
    """A source keeps its own look. Several others, such as the sexes, get those that A, C, D and E leave."""
    return 4 + number if several and (series != "quantity" or name.startswith("prevalence")) else look(name)


def curve(axes: Axes, table: pd.DataFrame, style: int, label: str | None, band: bool = True, **line: Any) -> None:
    """One curve with its interval. Failed targets leave a gap, and sparse ones are drawn faintly."""
    table = table.sort_values("target")
    colour, x = PALETTE[style % 7], table.target.to_numpy()
    sparse = (table.status == "sparse").to_numpy() if "status" in table else np.zeros(len(x), dtype=bool)
    line = {"color": colour, "linestyle": DASHES[style % 7], "marker": "o" * (len(x) < 12), "markersize": 3} | line
    if band and "lower" in table and len(x) > 1:
        axes.fill_between(x, table.lower, table.upper, color=line["color"], alpha=0.16, linewidth=0)
    elif band and "lower" in table:
        axes.vlines(x, table.lower, table.upper, color=line["color"])
    if sparse.any():
        axes.plot(x, table.estimate, alpha=0.35, **line)
        crosses: dict[str, Any] = {"color": "0.35", "markersize": 3.5, "transform": axes.get_xaxis_transform()}
        axes.plot(x[sparse], np.full(sparse.sum(), 0.99), "x", label="few pairs", **crosses)
    axes.plot(x, table.estimate.mask(sparse), label=label, **line)


def points(axes: Axes, table: pd.DataFrame, x: str, series: str = "quantity") -> None:
    """Points with intervals over the categories of `x`, side by side for each `series`. Sparse ones are hollow."""
    places = {name: place for place, name in enumerate(dict.fromkeys(table[x]))}
    parts = list(table.groupby(series, sort=False))
    for number, (name, part) in enumerate(parts):
        style = series_look(series, str(name), number, len(parts) > 1) % 7
        where = part[x].map(places).to_numpy(dtype=float) + (number - (len(parts) - 1) / 2) * min(
            0.6 / len(parts), 0.18
        )
        label = str(name).removesuffix("_share") if len(parts) > 1 or style < 6 else None
        axes.vlines(where, part.lower, part.upper, color=PALETTE[style], linewidth=1.3)
        axes.plot(where, part.estimate, MARKERS[style], color=PALETTE[style], markersize=5.5, label=label)
        if (sparse := (part.status == "sparse").to_numpy()).any():
            axes.plot(where[sparse], part.estimate[sparse], MARKERS[style], color="white", markersize=3)
            axes.plot([], [], "o", color="0.35", markerfacecolor="white", label="few pairs")
    slanted = sum(len(str(name)) for name in places) > 36
    axes.set_xticks(
        range(len(places)), [str(name) for name in places], rotation=35 * slanted, ha="right" if slanted else "center"
    )
    axes.set_xlim(-0.6, len(places) - 0.4)


def distribution(axes: Axes, histogram: pd.DataFrame) -> None:
    """The moderator's distribution as a grey strip below everything else in the panel."""
    if histogram.empty:
        return
    left, right = axes.get_xlim()
    low, high = axes.get_ylim()
    ticks = [tick for tick in axes.get_yticks() if low - 1e-9 * (high - low) <= tick <= high + 1e-9 * (high - low)]
    heights = np.repeat(histogram["count"].to_numpy() / max(histogram["count"].max(), 1) * 0.1, 2)
    edges = histogram[["from", "to"]].to_numpy().ravel()
    axes.fill_between(
        edges, 0, heights, color="0.82", linewidth=0, transform=axes.get_xaxis_transform(), label="pairs", zorder=0
    )
    axes.set_yticks(ticks)
    axes.set(xlim=(left, right), ylim=(low - 0.15 * (high - low), high))
