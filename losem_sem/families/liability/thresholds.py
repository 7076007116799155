"""A table for continuous traits, in which some become liabilities: thresholds take the place of their means."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate

from ...errors import ModelError
from ...specification.table import PairTable, Parameter, Row, value_of
from ...syntax.algebra import ONE, ZERO, Poly, symbol, total
from .categories import Categories
from .units import with_units


class _Thresholds:
    """The rows, free parameters and labels of a table's thresholds.

    Each is the one before plus a step that cannot be negative, so they stay in order. A slope on sex moves them all,
    and the steps may be each sex's own.
    """

    def __init__(self, table: PairTable) -> None:
        self._table, self.rows, self.labels = table, list[Row](), dict[str, Poly]()
        self.parameters, self.replaced = dict[str, Parameter](), dict[str, Poly]()

    def _free(self, name: str, variable: str, number: int) -> Poly:
        kind, lower = ("step", 0.0) if number > 1 else ("threshold", -float("inf"))
        self.parameters.setdefault(name, Parameter(name, kind, (variable, str(number)), lower))
        return symbol(name)

    def _steps(self, trait: Categories, variable: str, whose: str, sexes: list[str]) -> Iterator[list[Poly]]:
        """Each sex's steps. With a `spacing` they are relative to the commonest category's, and then scaled to it."""
        spacing = () if self._table.saturated else trait.spacing
        unit = (spacing.index(max(spacing)) + 2, sexes[0]) if spacing else None
        steps = [
            [
                ONE if (n, sex) == unit else self._free(f"step{n}{whose}{sex}", variable, n)
                for n in range(2, len(trait.names))
            ]
            for sex in sexes
        ]
        mean = total(
            step * (share / len(sexes)) for own in steps for step, (share, _) in zip(own, spacing, strict=False)
        )
        scale = mean**-1 * sum(share * width for share, width in spacing) if spacing else ONE
        return ([step * scale for step in own] for own in steps)

    def in_place_of_mean(self, trait: Categories, group: int, variable: str, whose: str) -> None:
        table, first = self._table, self._free(f"threshold1{whose}", variable, 1)
        column = next((column for column in table.sex_columns if column.member in (0, table.member[variable])), None)
        sex = table.sex if column else None
        names = [f" [{name}]" for name in sex.names] if sex else [""]
        steps = self._steps(trait, variable, whose, [name * trait.steps_by_sex for name in names])
        values, *others = each = [list(accumulate(own, initial=first)) for own in steps]
        slope, coded = ZERO, (0.0, 0.0)
        if sex and column:
            slope = total(
                r.value for r in table.group_rows(group) if (r.lhs, r.op, r.rhs) == (variable, "~", column.name)
            )
            part, coded = (symbol(value_of(column)) - sex.values[0]) / (sex.values[1] - sex.values[0]), sex.values
            values = [a + (b - a) * part for a, b in zip(values, others[0], strict=True)]
        for name, code, own in zip(names, coded, each, strict=False):
            self.labels |= {f"threshold{n}{whose}{name}": value - slope * code for n, value in enumerate(own, start=1)}
        self.rows += [Row(group, variable, "|", str(n), value) for n, value in enumerate(values, start=1)]

    def as_written(self, trait: Categories, group: int, variable: str, written: dict[int, Poly]) -> None:
        """Those of a script, completed with free ones."""
        if max(written) >= len(trait.names):
            raise ModelError(
                f"`{variable} | t{max(written)}` needs {max(written) + 1} categories, not {len(trait.names)}."
            )
        before, free = ZERO, {parameter.name for parameter in self._table.parameters}
        for number in range(1, len(trait.names)):
            value = written.get(number) or symbol(f"{variable}|t{number} ({self._table.kins[group].name})")
            if number not in written:
                value = self.labels[str(value.name)] = before + self._free(f"step to {value.name}", variable, number)
            elif number > 1 and value.name in free - self.replaced.keys() - before.symbols:
                self.replaced[str(value.name)] = before + self._free(f"step to {value.name}", variable, number)
            before = self.replaced.get(str(value.name), value)
            self.rows.append(Row(group, variable, "|", str(number), before))


@lru_cache(maxsize=64)
def with_thresholds(table: PairTable, ordinal: tuple[Categories, ...]) -> PairTable:
    """The table in which these traits have thresholds, and their liabilities a unit."""
    cells, found, means = {(r.group, r.lhs, r.op, r.rhs): r.value for r in table.rows}, _Thresholds(table), set[str]()
    for trait in ordinal:
        people = [(group, v.name) for group in range(len(table.kins)) for v in table.observed if v.trait == trait.trait]
        levels = {person: cells.get((*person, "~1", ""), ZERO) for person in people}
        for (group, variable), mean in levels.items():
            if written := {int(key[3]): value for key, value in cells.items() if key[:3] == (group, variable, "|")}:
                found.as_written(trait, group, variable, written)
            elif mean.name is None and not (table.whole_pair and not mean):
                raise ModelError("An ordinal trait's thresholds take the place of its mean. Leave `trait ~ 1` free.")
            else:
                alone = len(set(levels.values())) == 1 and mean
                whose = (
                    trait.trait * (len(table.traits) > 1)
                    if alone
                    else mean.name or f"{variable} ({table.kins[group].name})"
                )
                found.in_place_of_mean(trait, group, variable, f" [{whose.removeprefix('mean ')}]" * bool(whose))
                means |= mean.symbols
    labels = {name: value for name, value in table.labels if name not in means} | found.labels
    rows = (*(row for row in table.rows if row.op != "|"), *found.rows)
    table = replace(table, rows=rows, labels=tuple(labels.items()))
    table = table.replacing(dict.fromkeys(means, ZERO) | found.replaced, found.parameters.values())
    return with_units(table, [trait.trait for trait in ordinal if table.saturated or not trait.spacing])
