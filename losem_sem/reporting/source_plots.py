"""Plots with the sources apart or piled up: simultaneous bands, and stacked shares."""

from typing import Any

import numpy as np
import pandas as pd

from .estimate_plots import KEYS, matching, on_one_scale, telling, true_curve
from .layout import PANELS
from .panels import curve, split
from .record import Record
from .style import PALETTE, Plot, grid, legend, look, source_of


def bands(record: Record, truth: pd.DataFrame | None = None) -> Plot:
    """A panel for each source and for the total, and for one trait each share. A trait's variances share a scale."""
    table = record.plotted()
    table = table[~table.quantity.str.contains("^mean$|^prevalence")] if table.quantity.nunique() > 1 else table
    table = table[table.quantity.isin(record.tables["bands"].quantity)]
    table = table if table.trait.nunique() == 1 else telling(table, totals=True)
    parts = [part for part in split(table, KEYS) if part[1].estimate.count()]
    variances = table.quantity[table.quantity.str.contains(PANELS["variance"])].nunique()
    figure, axes = grid(len(parts), variances if 1 < variances < 5 else 3, 2.5, 3.0)
    for own, (_, rows) in zip(axes, parts, strict=True):
        name, band = rows.quantity.iloc[0], matching(record.tables["bands"], rows).sort_values("target")
        own.fill_between(band.target, band.lower, band.upper, alpha=0.13, color=PALETTE[look(name)], linewidth=0)
        own.fill_between([], [], [], color="0.4", alpha=0.13, linewidth=0, label="simultaneous band")
        own.fill_between([], [], [], color="0.4", alpha=0.3, linewidth=0, label="pointwise interval")
        curve(own, rows, look(name), None, linestyle="-")
        true_curve(own, truth, rows)
    on_one_scale(record, axes, parts)
    legend(figure)
    return figure


def shares(record: Record) -> Plot:
    """The sources' shares on top of each other: as areas along a moderator, and otherwise as bars."""
    table = record.plotted()
    table = table[table.quantity.str.fullmatch("[ADCTE]_share") & table.trait.notna()]
    along = "target" in table and table.target.dtype.kind == "f" and table.target.nunique() > 1
    if "target" in table:
        parts = list(split(table, ["trait", "group"]))
    else:
        parts = [("", pd.concat([part.assign(target=title) for title, part in split(table, ["trait", "group"])]))]
    figure, axes = grid(len(parts), 3)
    for own, (title, rows) in zip(axes, parts, strict=True):
        wide = rows.pivot_table("estimate", "target", "quantity", dropna=False, sort=False)[rows.quantity.unique()]
        wide, below = wide.sort_index() if along else wide, np.zeros(len(wide))
        for name, values in wide.items():
            style: dict[str, Any] = {"color": PALETTE[look(str(name))], "label": source_of(str(name)), "alpha": 0.8}
            if along:
                own.fill_between(wide.index, below, below + values, linewidth=0, **style)
            else:
                own.bar(list(map(str, wide.index)), values, 0.7, below, **style)
            below = below + values.to_numpy()
        own.set(title=title, ylabel="share of variance", xlabel=record.settings.get("moderator", ""))
        own.margins(x=0 if along else 0.05, y=0)
        own.tick_params("x", labelrotation=35 * (not along and sum(len(str(name)) for name in wide.index) > 36))
    legend(figure)
    return figure
