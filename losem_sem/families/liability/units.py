"""A liability has no unit of its own. Where its thresholds are free, one of its variances is fixed to give it one."""

import math
import re
from dataclasses import replace
from functools import cache, partial, reduce

from ...engine.implied import Implied
from ...errors import ModelError, listing
from ...specification.table import PairTable, Parameter, Row
from ...syntax.algebra import ONE, Poly, Substitution, symbol

_CLOSEST = 1 - 1e-6  # that a partial correlation comes to ±1


def _owner(table: PairTable, variable: str) -> str | None:
    """The first trait that a variable is or leads to."""
    return next((v.trait for v in table.observed if v.name in table.reach.get(variable, ())), None)


def _unique(table: PairTable, trait: str) -> list[Parameter]:
    """The parameter, or each sex's, of the variance that is the trait's alone."""
    sources = dict(table.sources)
    own = [
        p for p in table.parameters if p.kind in ("loading", "variance", "root") and _owner(table, p.ends[0]) == trait
    ]
    own = [p for p in own if sources.get(p.ends[1], "E" if p.ends[0] == p.ends[1] else "") == "E"]
    # Of a Cholesky factor's paths and the like, that is the one whose source starts at this trait.
    own = [p for p in own if _owner(table, p.ends[1]) == trait]
    last = (
        [p for p in own if len({_owner(table, name) for name in table.reach[p.ends[1]]}) == 1]
        if len(table.traits) > 1
        else own
    )
    shared = {row.value.name for row in table.rows if _owner(table, row.ends[0]) not in (trait, None)}
    own = [p for p in last if p.name not in shared] or [p for p in own if p.name not in shared]
    if not table.saturated and len({re.sub("_(f|m|mz|dz)$", "", p.name) for p in own}) != 1:
        raise ModelError(
            f"The ordinal trait '{trait}' needs exactly one free parameter for its own E, which sets the scale of "
            f"its liability; this model has {listing(p.name for p in own) or 'none'}. Start from `losem models ace`."
        )
    return own


def _in_partial_correlations(table: PairTable, unique: str) -> PairTable:
    """The table in which all of a trait's E is 1, and not just the `unique` path's part, which may be nothing.

    Each other path of E then takes a part of what those before it leave: it is estimated as a partial correlation.
    That is the same model only if every path to the trait is free and its own.
    """
    people = {(row.group, row.rhs) for row in table.rows if row.value.name == unique and row.op == "=~"}
    inward = [row for row in table.rows if row.value and row.op != "~1" and (row.group, row.ends[0]) in people]
    inward = [row for row in inward if row.op != "|" and row.rhs not in {c.name for c in table.covariates}]
    elsewhere = frozenset().union(*(row.value.symbols for row in set(table.rows) - set(inward)))
    free = {p.name for p in table.parameters if p.kind == "loading" and p.lower == -p.upper == -math.inf} - elsewhere
    of_e = [row for row in inward if dict(table.sources).get(row.lhs) == "E"]
    paths = {tuple(str(row.value.name) for row in of_e if (row.group, row.rhs) == person) for person in people}
    if len(paths) != 1 or any(row.value.name not in free for row in inward):
        return table.replacing({unique: ONE})
    values, left = dict[str, Poly](), ONE
    for name in (name for name in min(paths) if name != unique):
        values[name], left = symbol(name) * left, left * (ONE - symbol(name) ** 2) ** 0.5
    bounded = (replace(p, lower=-_CLOSEST, upper=_CLOSEST) if p.name in values else p for p in table.parameters)
    parameters = tuple(p for p in bounded if p.name != unique)
    return replace(table.replacing(values | {unique: left}), parameters=parameters)


def _unique_variance_one(table: PairTable, traits: list[str]) -> PairTable:
    """Each trait's unique variance is held at 1 while fitting. The likelihood divides by its total variance, and so do
    the labels, unless a path between traits or through a common factor leaves no one way to."""
    ordinal, scaled = {v.name for v in table.observed if v.trait in traits}, dict[str, list[tuple[int, str]]]()
    sources, plain = dict(table.sources), True
    for row in table.rows:
        if (
            row.op in ("=~", "~", "~~")
            and row.value.number is None
            and row.rhs in table.reach
            and row.rhs not in {c.name for c in table.covariates}
        ):
            ends = [table.reach[end] for end in row.ends[: 1 + (row.op == "~~")]]
            plain &= all(len(end) == 1 for end in ends) and (row.op == "~~" or row.ends[1] in sources)
            for name in (name for name, value in table.labels if value == row.value):
                scaled.setdefault(name, [(row.group, min(end)) for end in ends if end and min(end) in ordinal])
    # In a saturated model the covariances become correlations, which must stay short of ±1.
    free = (
        replace(p, lower=-0.9999, upper=0.9999)
        if table.saturated and p.kind == "covariance" and ordinal >= set(p.ends)
        else p
        for p in table.parameters
    )
    fixed = [parameter.name for trait in traits for parameter in _unique(table, trait)]
    table = replace(table, parameters=tuple(free))
    # A parametric model moderates the paths as they are written, and constraints are solved for them.
    as_written = table.parametric or table.constraints or not plain
    table = table.replacing(dict.fromkeys(fixed, ONE)) if as_written else reduce(_in_partial_correlations, fixed, table)
    labels, implied = dict(table.labels), cache(partial(Implied, table))
    for name, people in scaled.items() if plain else ():
        for group, variable in people:
            labels[name] = labels[name] * implied(group).covariance(variable, variable) ** -0.5
    return replace(table, labels=tuple(labels.items()))


def _total_variance_one(table: PairTable, traits: list[str]) -> PairTable:
    """lavaan's delta parameterisation: a residual variance is what is left of 1, or of what `~*~` makes the total.

    One that the script fixes stays so, which is lavaan's theta parameterisation.
    """
    cells, gone = {(row.group, row.lhs, row.op, row.rhs): row for row in table.rows}, dict[str, Poly]()
    scales = {key[:2]: cells.pop(key).value for key in list(cells) if key[2] == "~*~"}
    people = [(group, v.name) for group in range(len(table.kins)) for v in table.observed if v.trait in traits]
    left: dict[tuple[int, str], str] = {}
    for group, name in people:
        row = cells.get(key := (group, name, "~~", name))
        if row and not row.value:
            raise ModelError(
                f"`{name} ~~ 0*{name}` leaves this ordinal trait no scale. Delete that line and its factor E: the "
                "residual is E, and is what the others leave of a variance of 1."
            )
        if row is None or row.value.number is None:
            left[group, name] = f"\1left {group} {name}"
            cells[key] = Row(group, name, "~~", name, symbol(left[group, name]))
            gone |= {row.value.name: gone.get(row.value.name, cells[key].value)} if row and row.value.name else {}
    table, values = replace(table, rows=tuple(cells.values())), dict[str, Poly]()
    implied = cache(partial(Implied, table))
    # A trait that others are regressed on comes before them.
    for (group, name), own in sorted(left.items(), key=lambda item: -len(table.reach[item[0][1]])):
        rest = implied(group).covariance(name, name) - symbol(own)
        values[own] = Substitution(values)(scales.get((group, name), ONE) ** -2 - rest)
    return table.replacing(gone).replacing(values)


def with_units(table: PairTable, traits: list[str]) -> PairTable:
    """The table in which these ordinal traits have a unit, and so no variances to report."""
    scaled = _total_variance_one if table.whole_pair and not table.saturated else _unique_variance_one
    return replace(scaled(table, traits), standardised=tuple(traits))
