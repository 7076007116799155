"""Any parameter table with its paths and means as functions of one or two moderators."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from ..errors import ModelError, SettingError, suggestion
from ..support import Array
from ..syntax.algebra import ZERO, Poly, Substitution, symbol, total
from .table import PairTable, Parameter, Row, Variable
from .whole_pair import identify

Powers = tuple[int, ...]  # of each moderator, in one term of a polynomial
FEWEST_APART = 20  # pairs of a zygosity whose values differ, below which the co-twin's cannot be told from the own
_STEEPEST = 6.0  # an exponential variance may change by a factor of up to e**6 per SD


def by_source(table: PairTable) -> dict[str, list[str]]:
    """The free parameters of each source, and under "loadings" the other paths, which carry several sources.

    A regression stands alone. Without source lines, each parameter of the covariances stands alone.
    """
    sources = table.named_sources
    found: dict[str, list[str]] = {}
    for parameter in table.parameters:
        if parameter.margin:
            found[parameter.name] = [parameter.name]
        elif not parameter.location and parameter.ends[1]:
            other = {"loading": "loadings", "regression": parameter.name}.get(parameter.kind, "E")
            source = sources.get(parameter.ends[1], other) if sources else parameter.name
            found.setdefault(source, []).append(parameter.name)
    return found


def named_parameters(table: PairTable, names: Sequence[str], means: bool = False) -> dict[str, list[str]]:
    """The parameters that each of these sources or labels stands for."""
    levels = [p.name for p in table.parameters if p.kind in ("mean", "threshold", "step")]
    options = {p.name: [p.name] for p in table.parameters if means or p.name not in levels} | by_source(table)
    if loadings := [p.name for p in table.parameters if p.kind == "loading" and not table.named_sources]:
        options.setdefault("loadings", loadings)
    for name in names:
        if name not in options:
            raise SettingError(
                f"'{name}' is a mean or threshold, which follows the moderator's main effect. Leave it out."
                if name in levels
                else f"'{name}' is neither a source nor a free parameter of the model. {suggestion(name, options)}"
            )
    return {name: options[name] for name in names}


def chosen_parameters(table: PairTable, moderate: Sequence[str] | None) -> dict[str, list[str]]:
    """The parameters that are to be moderated, by the names given; by default those of every source.

    If the moderator is a trait, its own parameters are constant. Each source's others are `common` or `specific`.
    """
    chosen = by_source(table) if moderate is None else named_parameters(table, moderate)
    if not table.moderating:
        return chosen
    ends, parts = {p.name: p.ends for p in table.parameters}, dict[str, list[str]]()
    for key, name in ((key, name) for key, names in chosen.items() for name in names):
        if not table.in_moderator(ends[name][0]):
            part = "_common" if table.in_moderator(ends[name][1]) else "_specific"
            parts.setdefault(key + part * (key != name and key != "loadings"), []).append(name)
    if not parts:
        raise SettingError(f"The paths of {table.moderating} itself are constant. Moderate those of another trait.")
    return parts


def terms(moderators: int, degree: int) -> list[Powers]:
    """The terms of a polynomial after its constant. With two moderators, their product is always one."""
    every = (powers[::-1] for powers in product(range(degree + 1), repeat=moderators))
    return sorted((powers for powers in every if any(powers) and (sum(powers) <= degree or max(powers) == 1)), key=sum)


def coefficient(name: str, moderators: Sequence[str], powers: Powers = ()) -> str:
    factors = [f"{own}^{power}" if power > 1 else own for own, power in zip(moderators, powers, strict=False) if power]
    return f"{name}:{'*'.join(factors) or 1}"


def _value(member: int, moderator: int) -> str:
    return f"\1moderator {member} {moderator}"


def _term(parameter: Parameter, member: int = 0) -> Poly:
    factors = (symbol(_value(member, number)) ** power for number, power in enumerate(parameter.powers))
    return math.prod(factors, start=symbol(parameter.name))


def _function(
    parameter: Parameter, moderators: Sequence[str], degree: int, exponential: bool, residual: bool
) -> tuple[Poly, list[Parameter]]:
    """A parameter as a function of the first member's moderators, and that function's coefficients."""
    rooted = parameter.kind == "variance" and (parameter.lower == 0 or residual) and not exponential
    first = replace(parameter, name=coefficient(parameter.name, moderators))
    if rooted:
        first = Parameter(first.name, "root", parameter.ends)
    slope = (
        Parameter("", "unit", first.ends, -_STEEPEST, _STEEPEST)
        if exponential
        else Parameter("", first.kind, first.ends)
    )
    slopes = [
        replace(slope, name=coefficient(parameter.name, moderators, powers), powers=powers)
        for powers in terms(len(moderators), degree)
    ]
    change = total(map(_term, slopes))
    if exponential:
        value = symbol(first.name) * (change * (1.0 if "variance" in parameter.kind else 0.5)).apply("exp")
    else:
        value = (symbol(first.name) + change) ** (2 if rooted else 1)
    return value, [first, *slopes]


def _for_owners(table: PairTable, symbols: Collection[str], own: Callable[[str, int], str]) -> list[Row]:
    """The rows, with each of the `symbols` replaced by the `own` one of the member whom the row belongs to."""
    member, rows = table.member, list(table.rows)
    if 0 in member.values():
        raise ModelError("A moderator that differs between twins needs traits of each twin. Give `pair_mean=True`.")
    for place, row in enumerate(rows):
        if used := row.value.symbols.intersection(symbols):
            ends = row.ends if row.op == "~~" else row.ends[:1]
            if len(owners := {member[name] for end in ends for name in table.reach[end]}) > 1:
                raise ModelError(
                    f"`{row.lhs} {row.op} {row.rhs}` belongs to two people, whose moderators differ. Write the "
                    "model with paths (as ace or cholesky do)"
                    + ", or give `pair_mean=True`" * (not table.moderating)
                    + "."
                )
            owner = max(owners, default=1) - 1
            rows[place] = replace(row, value=Substitution({name: symbol(own(name, owner)) for name in used})(row.value))
    return rows


def moderated(
    table: PairTable,
    names: Collection[str],
    moderators: Sequence[str],
    degree: int,
    mean_degree: int,
    exponential: bool,
    apart: Array | None,
) -> PairTable:
    """Purcell's model: the table with these parameters as polynomials in the standardised moderators.

    If each person has their own values, `apart` (groups, moderators) counts the pairs whose twins differ.
    """
    values, new, numbers = {}, [], range(len(moderators))
    for parameter in table.parameters:
        if parameter.name in names and degree:
            residual = parameter.ends[0] in table.member
            values[parameter.name], more = _function(parameter, moderators, degree, exponential, residual)
            new += more
    table, first = table.replacing(values, new), {_value(0, number): number for number in numbers}
    rows = list(table.rows) if apart is None else _for_owners(table, first, lambda name, own: _value(own, first[name]))
    rows, means = _moderated_means(table, rows, moderators, mean_degree, apart)
    members = range(1 if apart is None else table.members.max())
    inputs = tuple(_value(member, number) for member in members for number in numbers)
    parameters = (*table.parameters, *means)
    return replace(table, rows=tuple(rows), parameters=parameters, inputs=inputs, moderators=len(moderators))


def by_member(table: PairTable, names: Collection[str], squared: Collection[str], per_twin: bool) -> PairTable:
    """The table for pairs whose parameters of these `names` are given from outside, and if `per_twin` by member.

    Each member's copy of one is named by `copy_of`. Those that are `squared` stay so, though twins' now differ.
    """
    table = replace(table, labels=(), definitions=(), inputs=("\1node",))
    if not per_twin:
        return table
    rows, members = _for_owners(table, names, copy_of), range(table.members.max())
    parameters = (
        replace(p, name=copy_of(p.name, member), square=p.name in squared)
        for p in table.parameters
        for member in (members if p.name in names else [0])
    )
    return replace(table, rows=tuple(rows), parameters=tuple(parameters))


def copy_of(name: str, member: int) -> str:
    return f"{name}\1{member}" if member else name


def _with_means(table: PairTable) -> list[Variable]:
    """The observed variables; but for those without a mean of their own, the factors that give them one."""
    free = {row.lhs for row in table.rows if row.op == "~1" and row.value.number is None}
    factors = [name for name in table.latent if name in free and table.reach[name] - free]
    covered = {variable for name in factors for variable in table.reach[name]} - free
    return [variable for variable in table.observed if variable.name not in covered] + identify(factors)


def _moderated_means(
    table: PairTable, rows: list[Row], moderators: Sequence[str], degree: int, apart: Array | None
) -> tuple[list[Row], list[Parameter]]:
    """The main effect. Between twins it is the extended means model: both twins' values, by zygosity."""
    means: dict[str, Parameter] = {}
    intercepts = {(row.group, row.lhs): row for row in rows if row.op == "~1"}
    plain, every = dict(intercepts), terms(len(moderators), degree)
    zygosities, of_co_twin = [kin.zygosity or kin.name for kin in table.kins], [f"co-twin {m}" for m in moderators]
    per_twin = apart is not None
    counts = np.zeros((len(zygosities), 1)) if apart is None else np.equal.outer(zygosities, zygosities) @ apart
    extended, located = bool((counts >= 1).any()), _with_means(table)
    for group, kin in enumerate(table.kins):
        for variable in located:
            row = intercepts.get((group, variable.name), Row(group, variable.name, "~1", "", ZERO))
            # People whose means differ in the model, such as women and men, have slopes of their own.
            same_trait = {v.name for v in located if v.trait == variable.trait}
            several = table.whole_pair and len({r.value for r in plain.values() if r.lhs in same_trait}) > 1
            who = repr(row.value).removeprefix("1*") if several else kin.sexes[variable.member - 1 : variable.member]
            kind = "sibling" if variable.member > 2 else zygosities[group]
            where = " ".join(filter(None, [kind * extended, who]))
            name = f"mean {variable.trait}" + (f" ({where})" if where else "")
            own = variable.member - 1 if per_twin else 0
            parts = [(coefficient(name, moderators, powers), powers, own) for powers in every]
            if extended and degree:
                differ = [powers for powers in every if own < 2 and np.dot(powers, counts[group] >= FEWEST_APART)]
                parts += [(coefficient(name, of_co_twin, powers), powers, 1 - own) for powers in differ]
                first = plain.get((0, variable.name), row)
                if zygosities[group] != zygosities[0] and own < 2 and not who and row.value == first.value:
                    parts.append((f"{name} minus {zygosities[0]}", (), own))
            value = row.value
            for label, powers, whose in parts:
                parameter = means.setdefault(label, Parameter(label, "mean", (variable.name, ""), powers=powers))
                value = value + _term(parameter, whose)
            intercepts[group, variable.name] = replace(row, value=value)
    return [row for row in rows if row.op != "~1"] + list(intercepts.values()), list(means.values())
