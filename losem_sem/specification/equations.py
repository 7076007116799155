"""Definitions, bounds and constraints, applied to a parameter table."""

import math
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from .. import limits
from ..errors import ModelError, suggestion
from ..syntax.algebra import Poly, Substitution, symbol
from ..syntax.expressions import checked
from ..syntax.parser import Equation
from .elimination import closed_form
from .table import Constraint, PairTable


def apply_equations(table: PairTable, equations: list[Equation]) -> PairTable:
    """The table with its definitions, and with one free parameter fewer for each equality that is solved
    in the same way whatever the data. The other constraints wait in the table."""
    labels = dict(table.labels)
    written: dict[str, Equation] = {}
    for equation in equations:
        if equation.op == ":=":
            if equation.name in labels or equation.name in written:
                raise equation.at.error(f"'{equation.name}' is already a label or a definition. Choose another name.")
            written[equation.name] = equation
    for equation in equations:
        for token in equation.mentions:
            if token.text in equation.value.symbols and token.text not in labels and token.text not in written:
                raise token.error(
                    f"No parameter has the label '{token.text}'. {suggestion(token.text, [*labels, *written])}"
                )
    definitions = _expanded(written)
    table = replace(table, definitions=tuple(definitions.items()))
    for equation in sorted(equations, key=lambda equation: equation.op != "=="):
        if equation.op != ":=":
            value = Substitution(dict(table.labels))(Substitution(definitions)(equation.value))
            if not value.linear:
                table = _nonlinear(table, value, equation)
            else:
                table = _equate(table, value, equation) if equation.op == "==" else _bound(table, value, equation)
    for parameter in table.parameters:
        if not parameter.lower < parameter.upper:
            raise ModelError(f"The bounds of '{parameter.name}' leave it no room. Widen them, or fix its value.")
        if parameter.start is not None and not math.isfinite(parameter.start):
            raise ModelError(f"The starting value of '{parameter.name}' is not finite. Give a number.")
    if not table.parameters:
        raise ModelError("The model has no free parameter. Free one with NA* or a label.")
    return table


def _expanded(written: dict[str, Equation]) -> dict[str, Poly]:
    """Each definition in terms of labels alone, in the order written."""
    uses = {name: sorted(equation.value.symbols & written.keys()) for name, equation in written.items()}
    try:
        order = list(TopologicalSorter(uses).static_order())
    except CycleError as cycle:
        raise written[cycle.args[1][0]].at.error("This definition depends on itself.") from None
    values: dict[str, Poly] = {}
    for name in order:
        known = Substitution({used: values[used].folded(40) for used in uses[name]})
        values[name] = checked(known(written[name].value), written[name].at)
    return {name: values[name] for name in written}


def _waiting(table: PairTable, value: Poly, equation: Equation) -> PairTable:
    if len(table.constraints) >= limits.CONSTRAINTS:
        raise equation.at.error(
            f"This is past the limit of {limits.CONSTRAINTS} inequalities and nonlinear constraints."
        )
    return replace(table, constraints=(*table.constraints, Constraint(value, equation.op != "==", equation.text)))


def _nonlinear(table: PairTable, value: Poly, equation: Equation) -> PairTable:
    """In a script, `label == formula` replaces that label if it has no bounds."""
    first = next((p for p in table.parameters if p.name == equation.mentions[0].text), None)
    free = first and table.whole_pair and equation.op == "==" and math.isinf(first.lower) and math.isinf(first.upper)
    if first and free and value.derivative(first.name).number and (formula := closed_form(value, first.name)):
        return table.replacing({first.name: formula[0]})
    own = Substitution(dict(table.definitions))(equation.value)
    return _waiting(table, -own if equation.op == "<" else own, equation)


def _equate(table: PairTable, value: Poly, equation: Equation) -> PairTable:
    """Solve `value == 0` for one parameter, an unbounded one if there is any."""
    value = Poly({monomial: factor for monomial, factor in value.terms.items() if abs(factor) > 1e-14})
    involved = [parameter for parameter in table.parameters if parameter.name in value.symbols]
    if not involved:
        if value:
            raise equation.at.error("This constraint contradicts the fixed values or an earlier constraint.")
        return table
    solved = min(
        reversed(involved), key=lambda p: (math.isfinite(p.lower) or math.isfinite(p.upper), p.kind == "variance")
    )
    rest = symbol(solved.name) - value / value.terms[(solved.name,)]
    table = table.replacing({solved.name: rest})
    for op, bound in ((">", solved.lower), ("<", solved.upper)):
        if math.isfinite(bound):
            table = _bound(table, rest - bound, replace(equation, op=op))
    return table


def _bound(table: PairTable, value: Poly, equation: Equation) -> PairTable:
    """Turn `value > 0` or `value < 0` into a bound, if it has one parameter."""
    value = value if equation.op == ">" else -value
    offset = value.terms.get((), 0.0)
    floors = {parameter.name: parameter.lower for parameter in table.parameters}
    if all(factor > 0 for monomial, factor in value.terms.items() if monomial):
        lowest = offset + sum(factor * floors[monomial[0]] for monomial, factor in value.terms.items() if monomial)
        if lowest >= 0:
            return table
    if not value.symbols:
        raise equation.at.error("This contradicts a fixed value or a bound.")
    if len(value.symbols) > 1:
        return _waiting(table, value, equation)
    (name,) = value.symbols
    factor = value.terms[(name,)]
    edge = -offset / factor + 0.0
    parameters = (
        (replace(p, lower=max(p.lower, edge)) if factor > 0 else replace(p, upper=min(p.upper, edge)))
        if p.name == name
        else p
        for p in table.parameters
    )
    return replace(table, parameters=tuple(parameters))
