"""Which plots a result has."""

from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd

from ..errors import SettingError, choose
from . import check_plots, estimate_plots
from .diagram import diagram
from .record import Record
from .style import Plot, styled


def _by(table: pd.DataFrame, column: str, name: str) -> dict[str, pd.DataFrame]:
    return {name.format(value): part.drop(columns=column) for value, part in table.groupby(column, sort=False)}


def available(
    record: Record, against: Sequence[Record] = (), truth: pd.DataFrame | None = None
) -> dict[str, Callable[[], Plot]]:
    """The functions that draw each of a result's plots, the main one first."""
    tables, found = record.tables, {}
    if record.analysis == "check":
        found["correlations"] = partial(check_plots.twin_correlations, record)
    elif "components" in tables and record.analysis != "batch":
        defined = record.analysis not in ("compare", "zygosity") and tables["parameters"].defined.any()
        if defined and not tables["components"].quantity.str.endswith("_share").any():
            found["definitions"] = partial(estimate_plots.definitions, record, truth)
        found["components"] = partial(estimate_plots.components, record, truth)
        if (
            "other_trait" in tables["components"]
            and tables["components"].dropna(subset="other_trait").estimate.notna().any()
        ):
            found["correlations"] = partial(estimate_plots.correlations, record, truth)
        if defined:
            found["definitions"] = partial(estimate_plots.definitions, record, truth)
    if record.analysis in ("curve", "parametric") and (against or "parametric" in tables):
        curves = {record.label: record.plotted()}
        for other in against:
            if (
                other.analysis not in ("curve", "parametric")
                or other.settings["moderator"] != record.settings["moderator"]
            ):
                raise SettingError("`against` takes curves and parametric fits over the same moderator.")
            curves[other.label + " " * list(map(str.strip, curves)).count(other.label)] = other.plotted()
        curves |= _by(tables["parametric"], "fit", "{}") if not against else {}
        comparisons = {
            kind: partial(draw, record, curves, truth)
            for kind, draw in (("overlay", estimate_plots.overlay), ("beside", estimate_plots.beside))
        }
        found = comparisons | found if against else found | comparisons
    if record.analysis == "curve" and "bandwidths" in tables:
        curves = _by(tables["bandwidths"], "bandwidth", "bandwidth {:.3g}")
        own = f"bandwidth {record.statistics['bandwidth']:.3g}"
        found["bandwidths"] = partial(estimate_plots.overlay, record, {own: record.plotted()} | curves, truth)
    others = (
        ("permutations", "envelope", estimate_plots.permutations),
        ("differences", "differences", check_plots.differences),
        ("power", "power", check_plots.power),
        ("diagram", "paths", diagram),
    )
    return found | {
        kind: partial(draw, record) for kind, table, draw in others if table in tables and record.analysis != "batch"
    }


def draw(record: Record, kind: str | None, against: Sequence[Record] = (), truth: pd.DataFrame | None = None) -> Plot:
    plots = available(record, against, truth)
    if not plots:
        raise SettingError("This result has no plot of its own. Open one of its jobs with `load`.")
    with styled():
        return plots[next(iter(plots)) if kind is None else choose("plot", kind, list(plots))]()
