"""The twin builder: one person's model, repeated for each member and joined by what each group shares."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from ..syntax.algebra import Substitution, symbol
from ..syntax.parser import Equation
from .one_twin import OneTwin, definite_blocks
from .table import SIBLINGS, Kin, Layout, PairTable, Parameter, Row, Variable

_SEXES = {"F": "_f", "M": "_m"}


def _of(name: str, member: int) -> str:
    return f"{name}_T{member}" if name else name


def _for_sex(labels: list[str], sex: str) -> Substitution:
    return Substitution({label: symbol(label + _SEXES[sex]) for label in labels} if sex else {})


def _zygosity(kin: Kin) -> str:
    return "_" + (kin.zygosity or kin.name).lower()


def _cross_rows(twin: OneTwin, group: int, kin: Kin) -> Iterator[Row]:
    """The covariances of the sources across members."""
    for first, second in combinations(range(1, twin.members + 1), 2):
        for row in twin.rows:
            source = twin.sources.get(row.lhs, "E")
            if row.op == "~~" and source != "E":
                value = row.value * (kin if second == 2 else SIBLINGS).sharing(source)
                if kin.sexes == "FM" and {row.lhs, row.rhs} & set(twin.opposite_sex):
                    value = value * symbol(f"r{source}_opposite_sex")
                for lhs, rhs in dict.fromkeys([(row.lhs, row.rhs), (row.rhs, row.lhs)]):
                    yield Row(group, _of(lhs, first), "~~", _of(rhs, second), value)


def double(twin: OneTwin, layout: Layout, equations: list[Equation]) -> PairTable:
    """The table of the whole family, before its equations are applied."""
    members = range(1, twin.members + 1)
    shared = {covariate.name for covariate in twin.covariates if not covariate.member}

    def name(variable: str, member: int) -> str:
        return variable if variable in shared else _of(variable, member)

    rows: list[Row] = []
    for group, kin in enumerate(layout.kins):
        first = len(rows)
        for member in members:
            own = _for_sex(twin.by_sex, kin.sexes[member - 1 : member])
            rows += [Row(group, name(r.lhs, member), r.op, name(r.rhs, member), own(r.value)) for r in twin.rows]
        rows += _cross_rows(twin, group, kin)
        if twin.by_zygosity:
            own = Substitution({label: symbol(label + _zygosity(kin)) for label in twin.by_zygosity})
            rows[first:] = [replace(row, value=own(row.value)) for row in rows[first:]]
    suffixes = dict.fromkeys(twin.by_sex, tuple(_SEXES.values()))
    suffixes |= dict.fromkeys(twin.by_zygosity, tuple(dict.fromkeys(map(_zygosity, layout.kins))))
    mentioned = {label for equation in equations if equation.op != ":=" for label in equation.value.symbols}
    blocks, roots = definite_blocks(twin, mentioned | set(suffixes)) if layout.definite else ({}, [])

    def placed(parameter: Parameter, suffix: str = "") -> Parameter:
        ends = (name(parameter.ends[0], 1), name(parameter.ends[1], 1))
        return replace(parameter, name=parameter.name + suffix, ends=ends)

    parameters = [
        placed(parameter, suffix)
        for parameter in twin.parameters.values()
        for suffix in suffixes.get(parameter.name, [""])
    ]
    for source in dict.fromkeys(
        twin.sources[factor] for factor in twin.opposite_sex if any(kin.sexes == "FM" for kin in layout.kins)
    ):
        parameters.append(Parameter(f"r{source}_opposite_sex", "unit", ("", ""), 0.0, 1.0, 0.8))
    fixed = {label: value for label, value in twin.labels.items() if label not in twin.parameters}
    table = PairTable(
        kins=layout.kins,
        sex=layout.sex,
        observed=tuple(Variable(_of(trait, m), trait, m) for m in members for trait in twin.traits),
        covariates=tuple(
            replace(covariate, name=name(covariate.name, m), member=m * covariate.member)
            for covariate in twin.covariates
            for m in (members if covariate.member else [1])
        ),
        rows=tuple(rows),
        parameters=tuple(parameters),
        labels=(*((p.name, symbol(p.name)) for p in parameters), *fixed.items()),
        sources=tuple((_of(factor, m), source) for factor, source in twin.sources.items() for m in members),
    )
    return table.replacing(blocks, map(placed, roots))


def sexed_equations(equations: list[Equation], by_sex: list[str]) -> list[Equation]:
    """The equations, with one copy for each sex of those that use a label that differs by sex."""
    sexed = set(by_sex)
    for _ in equations:
        more = {e.name for e in equations if e.op == ":=" and e.value.symbols & sexed} - sexed
        if not more:
            break
        sexed |= more
    copies = []
    for equation in equations:
        if equation.value.symbols & sexed:
            copies += [
                replace(equation, name=equation.name + suffix, value=_for_sex(sorted(sexed), sex)(equation.value))
                for sex, suffix in _SEXES.items()
            ]
        else:
            copies.append(equation)
    return copies
