"""The path diagram of any model: traits in a row, what they share above, and what is specific to each below."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from .record import Record
from .style import PALETTE, Plot, look

_ROW = 2.1


def _text(rows: pd.DataFrame, groups: int) -> str:
    """An arrow's estimate or label, with each group's where they differ."""
    texts = [
        ("" if "~" in label or " " in label else label) if np.isnan(value) else f"{round(value, 6) + 0.0:.3g}"
        for label, value in zip(rows.label, rows.estimate, strict=True)
    ]
    if len(set(texts)) == 1 and len(texts) == groups:
        return texts[0]
    by_text: dict[str, list[str]] = {}
    for group, text in zip(rows.group, texts, strict=True):
        by_text.setdefault(text, []).append(group)
    return "\n".join(f"{'/'.join(names)} {text}" for text, names in by_text.items() if text)


def _places(roles: dict[str, str], effects: dict[str, list[str]], joined: set[str]) -> dict[str, np.ndarray]:
    observed = [name for name, role in roles.items() if role == "observed"]
    caused = {to for tos in effects.values() for to in tos}
    shared = any(len(tos) > 1 for name, tos in effects.items() if roles[name] != "covariate")
    level = dict.fromkeys(observed, 0)
    x = {name: float(place) for place, name in enumerate(observed)}
    waiting = [name for name in roles if name not in level]
    while waiting:
        direct = [name for name in waiting if any(to in level for to in effects.get(name, ()))] or waiting
        for name in direct:
            known = [to for to in effects.get(name, ()) if to in x] or observed
            x[name] = float(np.mean([x[to] for to in known]))
        for name in direct:
            tos = effects.get(name, [])
            specific = shared and len(tos) == 1 and tos[0] in observed and name not in caused | joined
            below = roles[name] == "covariate" or (
                specific and not any(roles[o] == roles[name] and len(effects.get(o, ())) == 2 for o in roles)
            )
            chained = any(roles[to] == roles[name] != "latent" for to in tos) or (
                name in caused and roles[name] != "latent"
            )
            above = 1 + max((level[to] for to in tos if to in level and to not in direct), default=0)
            level[name] = (
                -1 - (roles[name] == "covariate" and shared)
                if below
                else {"C": 2, "D": 2, "E": -1}.get(roles[name], above)
                if chained
                else max(above, 1)
            )
        waiting = [name for name in waiting if name not in level]
    widest = max(list(level.values()).count(row) for row in set(level.values()))
    spacing = max(1.15 * widest / len(observed), 1.9)
    places: dict[str, np.ndarray] = {}
    for row in set(level.values()):
        names = sorted((name for name in level if level[name] == row), key=lambda name: x[name])
        wanted = np.array([x[name] * spacing for name in names])
        steps = np.arange(len(names)) * 1.1
        # The nearest positions that keep the order and a gap between neighbours.
        spread = (
            np.maximum.accumulate(wanted - steps) + np.minimum.accumulate((wanted - steps)[::-1])[::-1]
        ) / 2 + steps
        places |= {name: np.array([where, row * _ROW]) for name, where in zip(names, spread, strict=True)}
    return places


def _arrow(
    axes: Axes, nodes: list[Any], ends: list[np.ndarray], text: str, colour: str, two_way: bool, along: float
) -> None:
    start, stop = ends
    level = start[1] == stop[1]
    bend = (
        (-0.45 if start[1] > 0 else 0.45) * np.sign(stop[0] - start[0])
        if two_way and level
        else 0.2
        * ((level and abs(stop[0] - start[0]) > 4) or two_way or abs(stop[1] - start[1]) > 1.5 * _ROW)
    )
    style: dict[str, Any] = {
        "arrowstyle": "<|-|>" if two_way else "-|>",
        "connectionstyle": f"arc3,rad={bend}",
        "mutation_scale": 9,
    }
    axes.add_patch(
        FancyArrowPatch(
            tuple(start), tuple(stop), patchA=nodes[0], patchB=nodes[1], color=colour, linewidth=1, **style
        )
    )
    control = (start + stop) / 2 + bend * np.array([stop[1] - start[1], start[0] - stop[0]])
    where = (1 - along) ** 2 * start + 2 * along * (1 - along) * control + along**2 * stop
    axes.update_datalim([where])
    if text:
        axes.text(
            where[0],
            where[1],
            text,
            ha="center",
            va="center",
            fontsize=8,
            bbox={"fc": "white", "ec": "none", "pad": 0.8},
            zorder=4,
        )


def diagram(record: Record) -> Plot:
    table = record.tables["paths"]
    roles = dict(zip(table["to"], table.to_role, strict=True)) | dict(
        zip(table["from"], table.from_role, strict=True)
    )
    arrows = dict(list(table.groupby(["from", "to", "two_way"], sort=False)))
    effects: dict[str, list[str]] = {}
    for origin, to, two_way in arrows:
        if not two_way:
            effects.setdefault(origin, []).append(to)
    joined = {end for origin, to, two_way in arrows if two_way and origin != to for end in (origin, to)}
    places = _places(roles, effects, joined)
    figure = Plot()
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    nodes, groups = {}, table.group.nunique()
    for name, place in places.items():
        latent = roles[name] not in ("observed", "covariate")
        box = {
            "boxstyle": "circle,pad=0.35" if latent else "square,pad=0.6",
            "fc": "white",
            "ec": PALETTE[look(roles[name])],
            "lw": 1.4,
        }
        nodes[name] = axes.text(
            place[0], place[1], name, ha="center", va="center", fontsize=8.5, bbox=box, zorder=3
        ).get_bbox_patch()
    for (origin, to, two_way), rows in arrows.items():
        text, place = _text(rows, groups), places[origin]
        if origin != to:
            along = (
                0.5 if two_way or place[1] == places[to][1] else 0.45 if len(effects[origin]) == 1 else 0.3
            )
            _arrow(
                axes,
                [nodes[origin], nodes[to]],
                [place, places[to]],
                text,
                PALETTE[look(roles[origin])],
                two_way,
                along,
            )
        elif text not in ("", "1"):
            axes.text(
                place[0] + 0.3,
                place[1] + (0.42 if place[1] > 0 else -0.42),
                f"var {text}",
                va="bottom" if place[1] > 0 else "top",
                fontsize=7.5,
            )
    axes.update_datalim(list(places.values()))
    (left, bottom), (right, top) = axes.dataLim.get_points() + np.array([[-1.1, -0.9], [1.3, 0.9]])
    axes.set(xlim=(left, right), ylim=(bottom, top))
    scale = min(0.72, 40 / (right - left), 40 / (top - bottom))
    figure.set_size_inches((right - left) * scale, (top - bottom) * scale)
    return figure
