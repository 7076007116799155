"""Purcell's model for any parameter table: paths and means as functions of a standardised moderator."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from .. import limits
from ..errors import ModelError, SettingError, suggestion
from ..syntax.algebra import ZERO, Poly, Substitution, symbol, total
from .table import PairTable, Parameter, Row

_MODERATORS = tuple(f"\1moderator {member}" for member in range(1, 3 + limits.SIBLINGS))
FEWEST_APART = 20  # pairs of a zygosity whose values differ, below which the co-twin's cannot be told from the own
_STEEPEST = 6.0  # an exponential variance may change by a factor of up to e**6 per SD


def by_source(table: PairTable) -> dict[str, list[str]]:
    """The free parameters of each source, and under "loadings" the other paths, which carry several sources.

    Without source lines, each parameter of the covariances stands alone.
    """
    sources = dict(table.sources)
    found: dict[str, list[str]] = {}
    for parameter in table.parameters:
        if not parameter.location and parameter.ends[1]:
            other = "loadings" if parameter.kind in ("loading", "regression") else "E"
            source = sources.get(parameter.ends[1], other) if sources else parameter.name
            found.setdefault(source, []).append(parameter.name)
    return found


def chosen_parameters(table: PairTable, moderate: Sequence[str] | None) -> dict[str, list[str]]:
    """The parameters that each of these sources or labels stands for; by default those of every source."""
    sources = by_source(table)
    if moderate is None:
        return sources
    options = {p.name: [p.name] for p in table.parameters if p.kind not in ("mean", "threshold", "step")} | sources
    for name in moderate:
        if name not in options:
            raise SettingError(
                f"'{name}' is neither a source nor a free parameter of the model. {suggestion(name, options)}"
            )
    return {name: options[name] for name in moderate}


def coefficient(name: str, moderator: str, order: int) -> str:
    return f"{name}:{['1', moderator, f'{moderator}^{order}'][min(order, 2)]}"


def _function(
    parameter: Parameter, moderator: str, degree: int, exponential: bool, residual: bool
) -> tuple[Poly, list[Parameter]]:
    """A parameter as a function of the first moderator, and that function's coefficients."""
    rooted = parameter.kind == "variance" and (parameter.lower == 0 or residual) and not exponential
    first = replace(parameter, name=coefficient(parameter.name, moderator, 0))
    if rooted:
        first = Parameter(first.name, "root", parameter.ends)
    slope = (
        Parameter("", "unit", first.ends, -_STEEPEST, _STEEPEST)
        if exponential
        else Parameter("", first.kind, first.ends)
    )
    slopes = [replace(slope, name=coefficient(parameter.name, moderator, k), order=k) for k in range(1, degree + 1)]
    change = total(_term(slope, _MODERATORS[0]) for slope in slopes)
    if exponential:
        value = symbol(first.name) * (change * (1.0 if "variance" in parameter.kind else 0.5)).apply("exp")
    else:
        value = (symbol(first.name) + change) ** (2 if rooted else 1)
    return value, [first, *slopes]


def _term(parameter: Parameter, moderator: str) -> Poly:
    return math.prod([symbol(moderator)] * parameter.order, start=symbol(parameter.name))


def moderated(
    table: PairTable,
    names: Collection[str],
    moderator: str,
    degree: int,
    mean_degree: int,
    exponential: bool,
    apart: Sequence[float] | None,
) -> PairTable:
    """The table with these parameters moderated.

    If each person has their own value of the moderator, `apart` counts each group's pairs whose twins differ.
    """
    per_twin, member = apart is not None, table.member
    if per_twin and 0 in member.values():
        raise ModelError("A moderator that differs between twins needs traits of each twin. Give `pair_mean=True`.")
    values, new = {}, []
    for parameter in table.parameters:
        if parameter.name in names and degree:
            values[parameter.name], more = _function(
                parameter, moderator, degree, exponential, parameter.ends[0] in member
            )
            new += more
    table = table.replacing(values, new)
    rows = list(table.rows)
    if per_twin:
        for place, row in enumerate(rows):
            if _MODERATORS[0] in row.value.symbols:
                ends = row.ends if row.op == "~~" else row.ends[:1]
                owners = {member[name] for end in ends for name in table.reach[end]}
                if len(owners) > 1:
                    raise ModelError(
                        f"`{row.lhs} {row.op} {row.rhs}` belongs to two people, whose moderators differ. Write the "
                        "model with paths (as ace or cholesky do), or give `pair_mean=True`."
                    )
                own = Substitution({_MODERATORS[0]: symbol(_MODERATORS[max(owners, default=1) - 1])})
                rows[place] = replace(row, value=own(row.value))
    rows, means = _moderated_means(table, rows, moderator, mean_degree, apart)
    inputs = _MODERATORS[: max(member.values()) if per_twin else 1]
    return replace(table, rows=tuple(rows), parameters=(*table.parameters, *means), inputs=inputs)


def _moderated_means(
    table: PairTable, rows: list[Row], moderator: str, degree: int, apart: Sequence[float] | None
) -> tuple[list[Row], list[Parameter]]:
    """The main effect. Between twins it is the extended means model: both twins' values, by zygosity."""
    means: dict[str, Parameter] = {}
    intercepts = {(row.group, row.lhs): row for row in rows if row.op == "~1"}
    plain = dict(intercepts)
    zygosities = [kin.zygosity or kin.name for kin in table.kins]
    per_twin, differing = apart is not None, Counter[str]()
    for zygosity, count in zip(zygosities, apart or (), strict=False):
        differing[zygosity] += int(count)
    extended = differing.total() > 0
    for group, kin in enumerate(table.kins):
        for variable in table.observed:
            row = intercepts.get((group, variable.name), Row(group, variable.name, "~1", "", ZERO))
            # People whose means differ in the model, such as women and men, have slopes of their own.
            same_trait = {v.name for v in table.observed if v.trait == variable.trait}
            several = table.whole_pair and len({r.value for r in plain.values() if r.lhs in same_trait}) > 1
            who = repr(row.value).removeprefix("1*") if several else kin.sexes[variable.member - 1 : variable.member]
            kind = "sibling" if variable.member > 2 else zygosities[group]
            where = " ".join(filter(None, [kind * extended, who]))
            name = f"mean {variable.trait}" + (f" ({where})" if where else "")
            own = variable.member - 1 if per_twin else 0
            terms = [(coefficient(name, moderator, k), k, own) for k in range(1, degree + 1)]
            if extended and degree:
                orders = range(1, degree + 1) if differing[zygosities[group]] >= FEWEST_APART and own < 2 else ()
                terms += [(coefficient(name, f"co-twin {moderator}", k), k, 1 - own) for k in orders]
                first = plain.get((0, variable.name), row)
                if zygosities[group] != zygosities[0] and own < 2 and not who and row.value == first.value:
                    terms.append((f"{name} minus {zygosities[0]}", 0, own))
            value = row.value
            for label, order, whose in terms:
                parameter = means.setdefault(label, Parameter(label, "mean", (variable.name, ""), order=order))
                value = value + _term(parameter, _MODERATORS[whose])
            intercepts[group, variable.name] = replace(row, value=value)
    return [row for row in rows if row.op != "~1"] + list(intercepts.values()), list(means.values())
