"""The standardised solution: each cell of a model, if every variable had a variance of 1 given the covariates."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial

from ..specification.table import PairTable, Row, Variable, value_of
from ..syntax.algebra import ONE, ZERO, Poly
from .quantities import Quantity, each_person, signs_of
from .structure import Structure


def standardised_cell(table: PairTable, row: Row, variance: Callable[[str], Poly]) -> Poly | None:
    """A cell's standardised value, if it has one. A covariate keeps its units."""
    (to, origin), covariates = row.ends, {covariate.name for covariate in table.covariates}
    sized = [end for end in row.ends if end in table.reach and end not in covariates]
    if row.op == "~*~" or row.value.symbols & set(map(value_of, table.covariates)) or not all(map(variance, sized)):
        return None
    if row.op == "~~" and to == origin:
        return ONE if row.value == variance(to) else row.value / variance(to)
    if row.op == "~~":  # as in lavaan, the correlation of the two disturbances
        own = [table.own_variances.get((row.group, end), ZERO) for end in row.ends]
        return row.value * own[0] ** -0.5 * own[1] ** -0.5 if all(own) else None
    if len(sized) == 2:
        return row.value * variance(origin) ** 0.5 * variance(to) ** -0.5
    already = not table.whole_pair and any(v.name == to and v.trait in table.standardised for v in table.observed)
    return row.value * (ONE if already else variance(to) ** -0.5)


def _correlations(table: PairTable, rows: list[Row]) -> set[tuple[str, str]]:
    """The paths that are correlations, because their cause is independent of the outcome's other causes."""
    paths = [
        row.ends for row in rows if row.op in ("=~", "~") and row.value and row.rhs in (*table.latent, *table.member)
    ]
    joined = (row for row in rows if row.op == "~~" and row.value and row.lhs != row.rhs)
    tied = {to for to, _ in paths} | {
        end for row in joined if table.reach[row.lhs] & table.reach[row.rhs] for end in row.ends
    }
    tied_causes = Counter(to for to, origin in paths if origin in tied)
    return {(to, origin) for to, origin in paths if origin not in tied or tied_causes[to] == 1}


def _of_person(structure: Structure, group: int, person: list[Variable]) -> Iterator[Quantity]:
    """The `name` of each is the cell's label, and its `other_trait` spells the cell."""
    table, implied, rows = structure.table, structure.implied[group], structure.table.group_rows(group)
    variance, correlations = cache(lambda name: implied.covariance(name, name)), _correlations(table, rows)
    squared = {name for name, square in zip(structure.names, structure.squared, strict=True) if square}
    traits, member, whole = (
        {v.name: v.trait for v in table.observed},
        person[0].member,
        table.whole_pair or table.saturated,
    )
    definite = bool(signs := signs_of(structure)) and all(map(all, signs.values()))
    for row in rows:
        members = {table.member[name] for end in row.ends[: 1 + (row.op == "~~")] for name in table.reach.get(end, ())}
        mine = min(members, default=-1) == member and (whole or len(members) == 1)
        wanted = row.value.number is None or (row.value and row.op == "=~")
        if not (mine and wanted) or (value := standardised_cell(table, row, variance)) is None:
            continue
        lhs, rhs = (end if whole else end.removesuffix(f"_T{member}") for end in (row.lhs, row.rhs))
        cell = f"{lhs} ~ 1" if row.op == "~1" else f"{lhs} {row.op} {'t' * (row.op == '|')}{rhs}"
        own_variance, square = row.op == "~~" and row.lhs == row.rhs, row.value.name in squared and row.op == "=~"
        kind = "path" if row.op == "=~" else "correlation" if row.op == "~~" and not own_variance else "label"
        most = 1.0 if definite and (row.op == "~~" or row.ends in correlations) else math.inf
        least = 0.0 if square or (definite and own_variance) else -most
        label = table.named.get(row.value, cell.replace(" ", ""))
        yield Quantity(label, kind, value, traits.get(row.ends[0], ""), cell, "", least, most, square=square)


@lru_cache(maxsize=64)
def standardized(structure: Structure) -> tuple[Quantity, ...]:
    """Each label once for each value that it has. The squares that some paths' intervals come from are last."""
    found: dict[tuple[str, Poly], Quantity] = {}
    for item in each_person(structure, structure.table.observed, partial(_of_person, structure)):
        found.setdefault((item.name, item.value), item)
    squares = (
        replace(item, name=f"{item.name}^2", kind="square", value=item.value * item.value, square=False)
        for item in found.values()
        if item.square
    )
    return (*found.values(), *squares)
