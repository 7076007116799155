"""A table for one continuous trait, turned into the liability-threshold model of an ordinal one."""

from dataclasses import replace

from ..algebra import ONE, ZERO, Poly, symbol
from ..errors import ModelError, listing
from .table import PairTable, Parameter, Row


def with_thresholds(table: PairTable) -> PairTable:
    """Replace each mean by thresholds, and fix the scale of the liability.

    The unique variance is held at 1 while fitting. The engine divides by the total variance, so thresholds,
    slopes and reported labels all belong to a liability of variance 1.
    """
    sources = dict(table.sources)
    unique = [
        parameter
        for parameter in table.parameters
        if parameter.kind in ("loading", "variance") and sources.get(parameter.ends[1], "E") == "E"
    ]
    if sources and len({parameter.name.removesuffix("_f").removesuffix("_m") for parameter in unique}) != 1:
        raise ModelError(
            "An ordinal trait needs exactly one free parameter for E, which sets the scale of its liability; "
            f"this model has {listing(parameter.name for parameter in unique) or 'none'}. Start from `losem models "
            "ace`."
        )
    observed = {variable.name for variable in table.observed}
    means = {row.value.name: row for row in table.rows if row.op == "~1" and row.lhs in observed}
    if None in means:
        raise ModelError("An ordinal trait's thresholds take the place of its mean. Leave `trait ~ 1` free.")
    new: list[Parameter] = []
    thresholds: dict[str | None, list[Poly]] = {}
    labels = [(name, value) for name, value in table.labels if name not in means]
    for mean, row in means.items():
        whose = f" [{str(mean).removeprefix('mean ')}]" if len(means) > 1 else ""
        value = ZERO
        thresholds[mean] = []
        for number in range(1, table.categories):
            # Each threshold is the one before plus a step that cannot be negative, so they stay in order.
            name = f"{'threshold' if number == 1 else 'step'}{number}{whose}"
            kind, ends = ("threshold" if number == 1 else "step"), (row.lhs, str(number))
            new.append(Parameter(name, kind, ends) if number == 1 else Parameter(name, kind, ends, lower=0.0))
            value = value + symbol(name)
            thresholds[mean].append(value)
            labels.append((f"threshold{number}{whose}", value))
    rows = [
        Row(row.group, row.lhs, "|", str(number), value)
        for row in table.rows
        if row.op == "~1" and row.lhs in observed
        for number, value in enumerate(thresholds[row.value.name], start=1)
    ]
    powers = {
        p.name: 0.5 if p.kind == "loading" else 1.0 for p in table.parameters if p.kind in ("loading", "variance")
    }
    scaled = {
        name: (name, row.group, min(table.reach[row.lhs]), powers[name])
        for row in table.rows
        if (name := str(row.value.name)) in powers and table.reach[row.lhs] and row.lhs in (row.rhs, *sources)
        if row.op != "~~" or row.lhs == row.rhs
    }
    table = replace(table, rows=table.rows + tuple(rows), labels=tuple(labels), scaled=tuple(scaled.values()))
    return table.replacing({str(mean): ZERO for mean in means} | {parameter.name: ONE for parameter in unique}, new)
