"""A table for one continuous trait, turned into the liability-threshold model of an ordinal one."""

from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import accumulate

from ...engine.implied import Implied
from ...errors import ModelError, listing
from ...specification.table import PairTable, Parameter, Row, value_of
from ...syntax.algebra import ONE, ZERO, Poly, symbol, total


def _thresholds(categories: int, row: Row, whose: str, sex: str) -> tuple[list[Parameter], list[Poly]]:
    """The parameters and values of one mean's thresholds. Each is the one before plus a step that cannot be
    negative, so they stay in order. A slope on sex moves them all, and the steps may be that `sex`'s own."""
    parameters = [Parameter(f"threshold1{whose}", "threshold", (row.lhs, "1"))]
    parameters += [
        Parameter(f"step{number}{whose}{sex}", "step", (row.lhs, str(number)), lower=0.0)
        for number in range(2, categories)
    ]
    return parameters, list(accumulate(symbol(parameter.name) for parameter in parameters))


def _threshold_rows(
    table: PairTable, row: Row, whose: str, categories: int, steps_by_sex: bool
) -> tuple[list[Parameter], list[Poly], dict[str, Poly]]:
    """The parameters, values and labels of the thresholds that take the place of a person's mean."""
    column = next((column for column in table.sex_columns if column.member in (0, table.member[row.lhs])), None)
    if table.sex is None or column is None:
        parameters, values = _thresholds(categories, row, whose, "")
        return parameters, values, {f"threshold{n}{whose}": value for n, value in enumerate(values, start=1)}
    (some, first), (more, second) = (
        _thresholds(categories, row, whose, f" [{name}]" * steps_by_sex) for name in table.sex.names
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


@lru_cache(maxsize=64)
def with_thresholds(table: PairTable, categories: int, steps_by_sex: bool) -> PairTable:
    """Replace each mean by thresholds, and fix the scale of the liability.

    The unique variance is held at 1 while fitting. Correlations and labels are divided by the total variance, so
    thresholds, slopes and reported labels all belong to a liability of variance 1.
    """
    sources = dict(table.sources)
    sizes = [parameter for parameter in table.parameters if parameter.kind in ("loading", "variance")]
    unique = [parameter for parameter in sizes if sources.get(parameter.ends[1], "E") == "E"]
    if sources and len({parameter.name.removesuffix("_f").removesuffix("_m") for parameter in unique}) != 1:
        raise ModelError(
            "An ordinal trait needs exactly one free parameter for E, which sets the scale of its liability; "
            f"this model has {listing(parameter.name for parameter in unique) or 'none'}. Start from `losem models "
            "ace`."
        )
    means = {row.value.name for row in table.rows if row.op == "~1" and row.lhs in table.member}
    if None in means:
        raise ModelError("An ordinal trait's thresholds take the place of its mean. Leave `trait ~ 1` free.")
    new: dict[str, Parameter] = {}
    labels, rows = {name: value for name, value in table.labels if name not in means}, []
    for row in table.rows:
        if row.op == "~1" and row.lhs in table.member:
            whose = f" [{str(row.value.name).removeprefix('mean ')}]" if len(means) > 1 else ""
            parameters, values, named = _threshold_rows(table, row, whose, categories, steps_by_sex)
            rows += [Row(row.group, row.lhs, "|", str(number), value) for number, value in enumerate(values, start=1)]
            new |= {parameter.name: new.get(parameter.name, parameter) for parameter in parameters}
            labels |= named
    powers = {parameter.name: 0.5 if parameter.kind == "loading" else 1.0 for parameter in sizes}
    scaled = {
        name: (row.group, min(table.reach[row.lhs]))
        for row in table.rows
        if (name := str(row.value.name)) in powers and table.reach[row.lhs] and row.lhs in (row.rhs, *sources)
        if row.op != "~~" or row.lhs == row.rhs
    }
    # In a saturated model the covariances become correlations, which must stay short of ±1.
    free = [
        replace(p, lower=-0.9999, upper=0.9999) if table.saturated and p.kind == "covariance" else p
        for p in table.parameters
    ]
    table = replace(table, rows=table.rows + tuple(rows), labels=tuple(labels.items()), parameters=tuple(free))
    table = table.replacing({str(mean): ZERO for mean in means} | {p.name: ONE for p in unique}, new.values())
    labels, implied = dict(table.labels), cache(partial(Implied, table))
    for name, (group, variable) in scaled.items():
        labels[name] = labels[name] * implied(group).covariance(variable, variable) ** -powers[name]
    return replace(table, labels=tuple(labels.items()))
