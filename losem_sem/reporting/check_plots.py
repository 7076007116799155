"""Plots that describe data or plan a study: twin correlations, pair differences and power."""

import numpy as np

from .panels import points, split
from .record import Record
from .style import DASHES, MARKERS, PALETTE, Plot, grid, legend


def twin_correlations(record: Record) -> Plot:
    """By group, and in a study by the bins of its moderator too."""
    along = record.tables.get("correlations_along")
    parts = list(split(record.tables["correlations"], ["trait"]))
    figure, axes = grid(len(parts) * (1 + (along is not None)), 3 if along is None else 2 + 2 * (len(parts) > 2))
    places = iter(axes)
    for title, rows in parts:
        panels = [(rows.assign(quantity=""), "group", "quantity")]
        panels += [] if along is None else [(along[along.trait == rows.trait.iloc[0]], "bin", "group")]
        lowest = min(0, *(np.nan_to_num(table.lower.min()) - 0.03 for table, _, _ in panels))
        for (table, x, series), own in zip(panels, places, strict=False):
            points(own, table, x, series)
            own.set(
                title=title,
                ylabel="twin correlation",
                ylim=(lowest, 1),
                xlabel=record.settings["moderator"] if x == "bin" else "",
            )
    legend(figure)
    return figure


def differences(record: Record) -> Plot:
    """The pair differences of each group, against the normal distribution that the mixture model assumes."""
    parts = list(split(record.tables["differences"], ["trait", "group"]))
    shapes = record.tables["distributions"].query("of == 'pair difference'").set_index(["trait", "group"])
    figure, axes = grid(len(parts), 3)
    for own, (title, rows) in zip(axes, parts, strict=True):
        shape, width = shapes.loc[rows.trait.iloc[0], rows.group.iloc[0]], rows["to"] - rows["from"]
        own.bar(rows["from"], rows["count"], width, align="edge", color=PALETTE[5], label="pairs")
        if np.isfinite(shape.get("sd", np.nan)):
            x = np.linspace(rows["from"].min(), rows["to"].max(), 200)
            density = np.exp(-(((x - shape["mean"]) / shape.sd) ** 2) / 2) / (shape.sd * np.sqrt(2 * np.pi))
            own.plot(x, density * shape.n * width.iloc[0], color=PALETTE[6], label="normal")
            title += f", kurtosis {shape['kurtosis']:.2f}"
        own.set(title=title, xlabel="difference between the twins", ylabel="pairs")
    legend(figure)
    return figure


def power(record: Record) -> Plot:
    """Power against sample size for each effect, or against the effect where that has more values."""
    table = record.tables["power"]
    x, series = ("effect", "pairs") if table.effect.nunique() > table.pairs.nunique() else ("pairs", "effect")
    parts = list(table.groupby(["test", "quantity"], sort=False))
    figure, axes = grid(len(parts), 3)
    for own, ((test, quantity), rows) in zip(axes, parts, strict=True):
        for number, (value, part) in enumerate(rows.sort_values(x).groupby(series, dropna=False)):
            style = {"color": PALETTE[number % 7], "linestyle": DASHES[number % 7], "marker": MARKERS[number % 7]}
            label = f"{series} {value:g}" if value == value else None
            own.errorbar(part[x], part.power, 1.96 * part.se, label=label, markersize=4, **style)
        for level in (record.settings["alpha"], 0.8):
            own.axhline(level, color="0.75", linewidth=0.7, zorder=0)
        own.set(title=f"{test}: {quantity}", xlabel=x, ylabel="power", ylim=(0, 1.03))
    legend(figure)
    return figure
