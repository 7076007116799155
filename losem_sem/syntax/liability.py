"""A table for one continuous trait, turned into the liability-threshold model of an ordinal one."""

from dataclasses import replace
from itertools import accumulate

from ..algebra import ONE, ZERO, Poly, symbol, total
from ..errors import ModelError, listing
from .table import PairTable, Parameter, Row, value_of


def _thresholds(table: PairTable, row: Row, whose: str, sex: str) -> tuple[list[Parameter], list[Poly]]:
    """The parameters and values of one mean's thresholds. Each is the one before plus a step that cannot be
    negative, so they stay in order. A slope on sex moves them all, and the steps may be that `sex`'s own."""
    parameters = [Parameter(f"threshold1{whose}", "threshold", (row.lhs, "1"))]
    parameters += [
        Parameter(f"step{number}{whose}{sex}", "step", (row.lhs, str(number)), lower=0.0)
        for number in range(2, table.categories)
    ]
    return parameters, list(accumulate(symbol(parameter.name) for parameter in parameters))


def _threshold_rows(table: PairTable, row: Row, whose: str) -> tuple[list[Parameter], list[Poly], dict[str, Poly]]:
    """The parameters, values and labels of the thresholds that take the place of a person's mean."""
    member = next(variable.member for variable in table.observed if variable.name == row.lhs)
    column = next((column for column in table.sex_columns if column.member in (0, member)), None)
    if table.sex is None or column is None:
        parameters, values = _thresholds(table, row, whose, "")
        return parameters, values, {f"threshold{n}{whose}": value for n, value in enumerate(values, start=1)}
    (some, first), (more, second) = (
        _thresholds(table, row, whose, f" [{name}]" * table.sex.steps) for name in table.sex.names
    )
    low, high = table.sex.values
    part = (symbol(value_of(column)) - low) / (high - low)
    slope = total(r.value for r in table.group_rows(row.group) if (r.lhs, r.op, r.rhs) == (row.lhs, "~", column.name))
    labels = {
        f"threshold{number}{whose} [{name}]": value - slope * coded
        for name, coded, values in zip(table.sex.names, table.sex.values, (first, second), strict=True)
        for number, value in enumerate(values, start=1)
    }
    return some + more, [a + (b - a) * part for a, b in zip(first, second, strict=True)], labels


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
    means = {row.value.name for row in table.rows if row.op == "~1" and row.lhs in observed}
    if None in means:
        raise ModelError("An ordinal trait's thresholds take the place of its mean. Leave `trait ~ 1` free.")
    new: dict[str, Parameter] = {}
    labels, rows = {name: value for name, value in table.labels if name not in means}, []
    for row in table.rows:
        if row.op == "~1" and row.lhs in observed:
            whose = f" [{str(row.value.name).removeprefix('mean ')}]" if len(means) > 1 else ""
            parameters, values, named = _threshold_rows(table, row, whose)
            rows += [Row(row.group, row.lhs, "|", str(number), value) for number, value in enumerate(values, start=1)]
            new |= {parameter.name: new.get(parameter.name, parameter) for parameter in parameters}
            labels |= named
    powers = {
        p.name: 0.5 if p.kind == "loading" else 1.0 for p in table.parameters if p.kind in ("loading", "variance")
    }
    scaled = {
        name: (name, row.group, min(table.reach[row.lhs]), powers[name])
        for row in table.rows
        if (name := str(row.value.name)) in powers and table.reach[row.lhs] and row.lhs in (row.rhs, *sources)
        if row.op != "~~" or row.lhs == row.rhs
    }
    table = replace(table, rows=table.rows + tuple(rows), labels=tuple(labels.items()), scaled=tuple(scaled.values()))
    fixed = {str(mean): ZERO for mean in means} | {parameter.name: ONE for parameter in unique}
    return table.replacing(fixed, new.values())
