"""The path diagram of any model: traits in a row, what they share above, and what is specific to each below."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse, FancyArrowPatch, Patch, Rectangle

from ..support import Array
from .layout import LAYOUT
from .record import Record
from .style import PALETTE, Plot, look

_ROW, _HEIGHT, _LETTER = 2.6, 0.66, 0.115  # in the diagram's units, of which an inch holds 1 / _INCH
_INCH = 0.7
_SQUARE = ("observed", "covariate")


def _text(rows: pd.DataFrame, groups: int) -> str:
    """An arrow's estimate or label, with each group's where they differ."""
    texts = [
        ("" if "~" in label or " " in label else label) if np.isnan(value) else f"{value + 0.0:.3g}"
        for label, value in zip(rows.label, rows.estimate, strict=True)
    ]
    if len(set(texts)) == 1 and len(texts) == groups:
        return texts[0]
    by_text: dict[str, list[str]] = {}
    for group, text in zip(rows.group, texts, strict=True):
        by_text.setdefault(text, []).append(group)
    return "\n".join(f"{'/'.join(dict.fromkeys(names))} {text}" for text, names in by_text.items() if text)


def _levels(
    roles: dict[str, str], effects: dict[str, list[str]], joined: set[str]
) -> tuple[dict[str, int], dict[str, float]]:
    """Each variable's row, and the place along it that suits it best, counted in traits."""
    observed = [name for name, role in roles.items() if role == "observed"]
    chained = {
        end
        for name, tos in effects.items()
        for to in tos
        if roles[to] == roles[name] not in ("latent", *_SQUARE)
        for end in (name, to)
    }
    widths = {len(tos) for name, tos in effects.items() if roles[name] not in _SQUARE}
    has_specifics = max(widths, default=0) > 2 and not {1, 2, 3} <= widths
    level, x = dict.fromkeys(observed, 0), {name: float(place) for place, name in enumerate(observed)}
    while waiting := [name for name in roles if name not in level]:
        placed = dict(level)
        for name in [name for name in waiting if any(to in placed for to in effects.get(name, ()))] or waiting:
            tos = [to for to in effects.get(name, ()) if to in placed] or observed
            x[name], level[name] = float(np.mean([x[to] for to in tos])), 1 + max(0, *(placed[to] for to in tos))
            if name in chained:
                level[name] = {"A": 1, "E": -1}.get(roles[name], 2)
                x[name] += {1: -0.2, 2: 0.3}.get(level[name], 0)
            elif roles[name] == "covariate":
                level[name] = -1 - has_specifics
            elif has_specifics and len(tos) == 1 and tos[0] in observed and name not in joined:
                level[name] = -1
    return level, x


def _places(level: dict[str, int], x: dict[str, float], gap: float) -> dict[str, Array]:
    counts = [list(level.values()).count(row) for row in (0, *set(level.values()))]
    spacing = max(1.1 * gap * max(counts) / counts[0], 2.2)
    places: dict[str, Array] = {}
    for row in set(level.values()):
        names = sorted((name for name in level if level[name] == row), key=x.__getitem__)
        # The nearest positions that keep the order and a gap between neighbours.
        steps = np.arange(len(names)) * gap
        wanted = np.array([x[name] * spacing for name in names]) - steps
        spread = (np.maximum.accumulate(wanted) + np.minimum.accumulate(wanted[::-1])[::-1]) / 2 + steps
        places |= {name: np.array([where, row * _ROW]) for name, where in zip(names, spread, strict=True)}
    return places


def _node(axes: Axes, name: str, role: str, place: Array) -> Patch:
    width, (x, y) = max(_LETTER * len(name) + 0.4, _HEIGHT), place
    style: dict[str, Any] = {"fc": "white", "ec": PALETTE[look(role)], "lw": 1.4, "zorder": 3}
    box = Rectangle((x - width / 2, y - _HEIGHT / 2), width, _HEIGHT, **style)
    axes.text(x, y, name, ha="center", va="center", fontsize=8.5, zorder=4)
    return axes.add_patch(box if role in _SQUARE else Ellipse((x, y), width, _HEIGHT, **style))


def _arrow(axes: Axes, nodes: list[Patch], ends: list[Array], colour: str, two_way: bool, bent: bool) -> Array:
    """Draws an arrow, and gives the points along it where its label may stand, the best first."""
    start, stop = ends
    outward = np.sign(stop[0] - start[0]) * (-1 if start[1] > 0 else 1)
    bend = 0.4 * outward if two_way and start[1] == stop[1] else 0.25 * (two_way or bent)
    style: dict[str, Any] = {"arrowstyle": "<|-|>" if two_way else "-|>", "connectionstyle": f"arc3,rad={bend}"}
    axes.add_patch(
        FancyArrowPatch(
            tuple(start), tuple(stop), patchA=nodes[0], patchB=nodes[1], color=colour, lw=1, mutation_scale=10, **style
        )
    )
    control = (start + stop) / 2 + bend * np.array([stop[1] - start[1], start[0] - stop[0]])
    along = np.array([0.5, 0.4, 0.6, 0.32, 0.68, 0.24] if two_way else [0.42, 0.32, 0.52, 0.24, 0.62, 0.7])[:, None]
    return (1 - along) ** 2 * start + 2 * along * (1 - along) * control + along**2 * stop


def _in_the_way(node: Array, start: Array, stop: Array) -> bool:
    along = (node - start) @ (stop - start) / ((stop - start) @ (stop - start))
    return bool(0.05 < along < 0.95 and np.linalg.norm(start + along * (stop - start) - node) < 0.55 * _HEIGHT)


def diagram(record: Record, standardized: bool = False) -> Plot:
    table = record.tables["paths"]
    table = table.assign(estimate=table.standardized.round(2), label="") if standardized else table
    roles = dict(zip(table["to"], table.to_role, strict=True)) | dict(zip(table["from"], table.from_role, strict=True))
    arrows = dict(list(table.groupby(["from", "to", "two_way"], sort=False)))
    effects: dict[str, list[str]] = {}
    for origin, to, two_way in arrows:
        if not two_way:
            effects.setdefault(origin, []).append(to)
    joined = {end for origin, to, two_way in arrows if two_way and origin != to for end in (origin, to)}
    places = _places(*_levels(roles, effects, joined), gap=max(_LETTER * max(map(len, roles)) + 0.55, 1.25))
    layout = LAYOUT.get()
    figure = layout.axes[0].figure if layout.axes else Plot()
    axes = layout.axes[0] if layout.axes else figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    nodes = {name: _node(axes, name, roles[name], place) for name, place in places.items()}
    taken, groups = list(places.values()), max(map(len, arrows.values()))
    for (origin, to, two_way), rows in arrows.items():
        text, (x, y) = _text(rows, groups), places[origin]
        if origin == to:
            above = y > 0
            if text not in ("", "1"):
                taken.append(np.array([x + 0.2, y + (0.42 if above else -0.42)]))
                axes.text(x + 0.2, taken[-1][1], f"var {text}", va="bottom" if above else "top", fontsize=7.5)
            continue
        passes = any(_in_the_way(p, places[origin], places[to]) for p in places.values())
        bent = passes or (to, origin, False) in arrows
        spots = _arrow(
            axes, [nodes[origin], nodes[to]], [places[origin], places[to]], PALETTE[look(roles[origin])], two_way, bent
        )
        room = np.abs((spots[:, None] - np.array(taken)) / [0.8, 0.32]).max(axis=-1).min(axis=-1)
        taken.append(spots[np.minimum(room, 1).argmax()])
        backing = {"fc": "white", "ec": "none", "pad": 0.6}
        axes.text(taken[-1][0], taken[-1][1], text, ha="center", va="center", fontsize=8, bbox=backing, zorder=4)
    (left, bottom), (right, top) = np.min(taken, axis=0) - [1.3, 0.8], np.max(taken, axis=0) + np.array([1.5, 0.8])
    axes.set(xlim=(left, right), ylim=(bottom, top))
    scale = min(_INCH, 40 / (right - left), 40 / (top - bottom))
    if not layout.axes:
        figure.set_size_inches(*layout.size or ((right - left) * scale, (top - bottom) * scale))
    return figure
