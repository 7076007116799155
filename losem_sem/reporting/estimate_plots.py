"""Plots of components, correlations and definitions, alone or against other curves."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .layout import PANELS
from .panels import curve, distribution, points, series_look, split
from .record import Record
from .style import Plot, grid, legend, look, source_of

_AXES = {"share": "share of variance", "common": "common variance", "specific": "specific variance"}
_KINDS = {_AXES.get(kind, kind): pattern for kind, pattern in PANELS.items() if kind != "correlation"}
KEYS = ["trait", "other_trait", "group", "quantity"]


def finish(record: Record, axes: Axes, title: str, kind: str, rows: pd.DataFrame) -> None:
    axes.set(title=title, ylabel=kind, xlabel=record.settings.get("moderator", ""))
    if "variance" in kind and not rows.lower.min() < 0:
        axes.set_ylim(bottom=-0.02 * axes.get_ylim()[1])
    if kind == "share of variance" and not rows.upper.max() > 1:
        axes.set_ylim(top=1.02)
    if "moderator" in record.tables:
        distribution(axes, record.tables["moderator"])


def on_one_scale(record: Record, axes: Sequence[Axes], parts: Sequence[tuple[str, pd.DataFrame]]) -> None:
    """Finish panels of one quantity each. A trait's variances share a scale from zero, and so do its shares."""
    scales: dict[tuple[str, str], list[Axes]] = {}
    for own, (title, rows) in zip(axes, parts, strict=True):
        own.set(title=title.replace("_share", "'s share"), xlabel=record.settings.get("moderator", ""))
        for kind in (kind for kind in ("variance", "share") if re.search(PANELS[kind], rows.quantity.iloc[0])):
            scales.setdefault((rows.trait.iloc[0], kind), []).append(own)
    for (_, kind), alike in scales.items():
        ends = [end for own in alike for end in own.dataLim.intervaly if np.isfinite(end)] + [
            0,
            1.0 * (kind == "share"),
        ]
        alike[0].set_ylabel(_AXES.get(kind, kind))
        for own in alike:
            own.set_ylim(min(ends) - 0.02 * max(ends), 1.04 * max(ends) or 1)


def matching(table: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of another table about the same quantity."""
    keys = [key for key in KEYS if key in table and key in rows]
    return table.merge(rows[keys].drop_duplicates(), on=keys)


def true_curve(axes: Axes, truth: pd.DataFrame | None, rows: pd.DataFrame) -> None:
    if truth is not None and len(true := matching(truth, rows)):
        inside = true[true.target.between(rows.target.min(), rows.target.max())]
        curve(axes, inside, 6, "truth", band=False, linewidth=1.1, linestyle=":", marker=None)


def _panel(record: Record, axes: Axes, rows: pd.DataFrame, truth: pd.DataFrame | None) -> None:
    # A panel shows several quantities; or one quantity, of one group or of several.
    series = "group" if "group" in rows and rows.group.nunique() > 1 and "where" not in rows else "quantity"
    if "target" not in rows or rows.target.dtype.kind != "f":
        points(axes, rows, next(column for column in ("target", "model", "where") if column in rows), series)
        return
    several = rows[series].nunique() > 1
    for number, (name, part) in enumerate(rows.groupby(series, sort=False)):
        style = series_look(series, str(name), number, several)
        curve(axes, part, style, source_of(str(name)) if several or style < 6 else None)
        true_curve(axes, truth, part)


def _figure(
    record: Record, panels: list[tuple[str, str, pd.DataFrame]], columns: int, truth: pd.DataFrame | None
) -> Plot:
    figure, axes = grid(len(panels), columns)
    for own, (title, kind, rows) in zip(axes, panels, strict=True):
        _panel(record, own, rows, truth)
        finish(record, own, title, kind, rows)
    legend(figure)
    return figure


def _where(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a column that names each row's traits and group."""
    return pd.concat([part.assign(where=title) for title, part in split(table, KEYS[:3])])


def components(record: Record, truth: pd.DataFrame | None = None, name: str = "components") -> Plot:
    """Variances, shares and the mean: a row of panels for each trait, or for a single fit, the shares of all."""
    table = record.tables[name]
    if (
        record.settings.get("moderating") and name == "components"
    ):  # the moderator's own components are constant, and so are the means
        table = table[(table.trait != table.trait.iloc[0]) & (table.quantity != "mean")]
    kinds = {kind: table.quantity.str.contains(pattern) for kind, pattern in _KINDS.items()}
    kinds = {kind: table[rows] for kind, rows in kinds.items() if rows.any()}
    if not kinds:  # the user has chosen none of these
        return _figure(record, [], 1, None)
    if "target" not in table:
        kind = "share of variance" if "share of variance" in kinds else next(iter(kinds))
        parts = split(kinds[kind], KEYS[:3]) if "model" in table else [("", _where(kinds[kind]))]
        return _figure(record, [(title, kind, part) for title, part in parts], 3, None)
    # Groups that differ only in their means, as the sexes do by default, share a panel.
    together = table[~table.quantity.str.match("mean|prevalence")].get("group", pd.Series()).nunique() <= 1
    keys = {kind: ["trait", "group"][: 2 - (together and rows.quantity.nunique() == 1)] for kind, rows in kinds.items()}
    panels = [
        (title, kind, part)
        for trait in dict.fromkeys(table.trait)
        for kind, rows in kinds.items()
        for title, part in split(rows[rows.trait == trait], keys[kind])
    ]
    titles = [title for title, _, _ in panels]
    panels.sort(key=lambda panel: titles.index(panel[0]))
    columns = len(kinds) if set(map(titles.count, titles)) == {len(kinds)} else 3
    return _figure(record, panels[:36], 2 if columns == 4 else columns, truth)


def factors(record: Record, truth: pd.DataFrame | None = None) -> Plot:
    return components(record, truth, "factors")


def parts(record: Record) -> Plot:
    """The common and the specific shares of each trait, and each source's part of each phenotypic correlation."""
    table, panels = record.tables["parts"], []
    for kind, pattern in (
        ("common share", "_common_share"),
        ("specific share", "_specific_share"),
        ("part of rP", "rP_"),
    ):
        rows = table[table.quantity.str.contains(pattern)]
        rows = rows.assign(quantity=rows.quantity.str.replace(pattern, ""))
        own = split(rows, KEYS[:3]) if "target" in rows else [("", _where(rows))] if len(rows) else []
        panels += [(title, kind, part) for title, part in own]
    return _figure(record, panels[:36], 3, None)


def correlations(record: Record, truth: pd.DataFrame | None = None) -> Plot:
    """Genetic, environmental and phenotypic correlations, for each two traits."""
    table = record.plotted().dropna(subset="other_trait")
    table = table[table.groupby(["trait", "other_trait", "quantity"]).estimate.transform("count") > 0]
    parts = split(table, KEYS[:3]) if "target" in table or "model" in table else [("", _where(table))]
    return _figure(record, [(title, "correlation", part) for title, part in parts], 3, truth)


def definitions(record: Record, truth: pd.DataFrame | None = None) -> Plot:
    """Each := definition."""
    table = record.plotted()
    parts = split(table[table.trait.isna()].assign(where=""), ["quantity"])
    return _figure(record, [(title, "", part) for title, part in parts], 3, truth)


def telling(table: pd.DataFrame, totals: bool = False) -> pd.DataFrame:
    """The quantities that get a panel each: the sources' variances (or else shares), and the rest; any `totals` too."""
    has_variances, has_shares = table.quantity.isin(["E"]).any(), table.quantity.isin(["E_share"]).any()
    table = table[
        ~((table.quantity == "total") & (has_shares and not totals))
        & ~(table.quantity.str.endswith("_share") & has_variances)
    ]
    return table[table.groupby([key for key in KEYS if key in table], dropna=False).estimate.transform("count") > 0]


def overlay(record: Record, curves: Mapping[str, pd.DataFrame], truth: pd.DataFrame | None = None) -> Plot:
    """A panel for each quantity, with every curve in it. The first has its interval."""
    parts = list(split(telling(next(iter(curves.values())), totals=True), KEYS))
    figure, axes = grid(len(parts), 4 if len(parts) % 4 == 0 else 3, 2.5, 3.0)
    for own, (_, rows) in zip(axes, parts, strict=True):
        for number, (name, table) in enumerate(curves.items()):
            dashes = ["--", "-.", (0, (1, 1))][(number - 1) % 3] if number else "-"
            curve(own, matching(table, rows), (6 + number) % 7, name, band=number == 0, linestyle=dashes)
        true_curve(own, truth, rows)
    on_one_scale(record, axes, parts)
    legend(figure)
    return figure


def beside(record: Record, curves: Mapping[str, pd.DataFrame], truth: pd.DataFrame | None = None) -> Plot:
    """A column of panels for each result, on shared axes: variances (or shares) above, the mean below."""
    first = telling(next(iter(curves.values())))
    rows = [
        (title, kind, part)
        for kind, pattern in _KINDS.items()
        for title, part in split(first[first.quantity.str.contains(pattern) & first.trait.notna()], KEYS[:3])
    ]
    rows += [(title, "", part) for title, part in split(first[first.trait.isna()], ["quantity"])]
    figure, axes = grid(len(rows) * len(curves), len(curves), sharey="row", sharex=True)
    cells = [(row, name, table) for row in rows for name, table in curves.items()]
    for own, ((title, kind, part), name, table) in zip(axes, cells, strict=True):
        _panel(record, own, matching(table, part), truth)
        own.tick_params(labelbottom=True)
        own.set(title=f"{title}: {name}", ylabel=kind, xlabel=record.settings["moderator"])
    legend(figure)
    return figure


def rescaling(record: Record) -> Plot:
    """For each trait: its rescaling, and over one moderator the variances as measured and as rescaled."""
    tables = (
        {"as measured": record.plotted(), "rescaled": record.tables["rescaled"]} if len(record.moderators) == 1 else {}
    )
    parts = list(split(record.tables["rescaling"], ["trait"]))[:12]
    figure, axes = grid(len(parts) * (1 + len(tables)), 3)
    places = iter(axes)
    for trait, rows in parts:
        (own := next(places)).plot(rows.value, rows.value, ":", color="0.5", label="no rescaling")
        own.plot(rows.value, rows.rescaled, color="#333333", marker="o" * (len(rows) < 25), markersize=3)
        own.set(title=f"{trait}: the rescaling", xlabel="as measured", ylabel="rescaled")
        panels = [next(places) for _ in tables]
        for own in panels[1:]:
            own.sharey(panels[0])
        for (name, table), own in zip(tables.items(), panels, strict=True):
            kinds = (
                table[(table.trait == trait) & table.quantity.str.contains(pattern)] for pattern in _KINDS.values()
            )
            for _, shown in list(split(next(filter(len, kinds), table[:0]), ["trait", "group"]))[:1]:
                _panel(record, own, shown, None)
                own.set(title=f"{trait}, {name}", xlabel=record.moderators[0])
                own.set_ylabel("variance" * bool(shown.quantity.eq("total").any()))
    legend(figure)
    return figure


def local_fit(record: Record) -> Plot:
    """CFI, TLI and RMSEA along the curve."""
    table, (figure, axes) = record.tables["fit_indices"], grid(3, 3)
    for own, index in zip(axes, ("cfi", "tli", "rmsea"), strict=True):
        curve(own, table.assign(estimate=table[index]), 6, None)
        own.update_datalim([(table.target.min(), value) for value in ((0, 0.08) if index == "rmsea" else (0.9, 1))])
        own.autoscale_view()
        finish(record, own, index.upper(), "", table)
    return figure


def permutations(record: Record) -> Plot:
    """Each curve over the envelope of its permutations, with its p."""
    table = record.tables["envelope"]
    alone = table.trait.nunique() == 1 and table.quantity.nunique() > 1
    parts = list(split(table if alone else telling(table, totals=True), KEYS))
    variances = table.quantity[table.quantity.str.contains(PANELS["variance"])].nunique()
    figure, axes = grid(len(parts), variances if 1 < variances < 5 else 3, 2.5, 3.0)
    for own, (title, rows) in zip(axes, parts, strict=True):
        rows = rows.sort_values("target")
        envelope = f"{record.settings['level'] * 100:g}% of permutations"
        own.fill_between(rows.target, rows.lower, rows.upper, color="#C9D3DC", linewidth=0, label=envelope)
        curve(own, rows, look(rows.quantity.iloc[0]), None, band=False, linestyle="-")
        p_value = matching(record.tables["permutation_test"], rows).p_value.iloc[0]
        finish(record, own, f"{title}, p = {p_value:.3g}" if p_value == p_value else title, "", rows)
    legend(figure)
    return figure
