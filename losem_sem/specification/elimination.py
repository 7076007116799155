"""A constraint, solved for one parameter in the neighbourhood of given values of all of them."""

import math
from collections.abc import Mapping

from ..syntax.algebra import Call, Poly, Root, Substitution, symbol
from .table import PairTable, Parameter


def _linear_solution(value: Poly, name: str) -> Poly | None:
    """The `name` at which `value` is zero, if it is linear in that."""
    inside = any(isinstance(atom, Call) and name in symbol(atom).symbols for term in value.terms for atom in term)
    if inside or name in (slope := value.derivative(name)).symbols:
        return None
    return -Poly({term: factor for term, factor in value.terms.items() if name not in term}) / slope


def closed_form(value: Poly, name: str) -> tuple[Poly, bool] | None:
    """A solution of `value == 0` as a formula, and whether that is of the square of `name`."""
    if (solution := _linear_solution(value, name)) is not None:
        return solution, False
    solution = _linear_solution(Substitution({}, [name])(value), name)
    return None if solution is None else (solution, True)


def _never_negative(value: Poly, parameters: Mapping[str, Parameter]) -> bool:
    def positive(atom: str, term: tuple[str, ...]) -> bool:
        return term.count(atom) % 2 == 0 or (atom in parameters and parameters[atom].lower >= 0)

    return all(factor > 0 and all(positive(atom, term) for atom in term) for term, factor in value.terms.items())


def _within(value: Poly, lower: float, upper: float, parameters: Mapping[str, Parameter]) -> Poly:
    """The same value, but undefined outside these bounds, so that a solver steps back from there."""
    for sign, bound in ((1.0, lower), (-1.0, upper)):
        if math.isfinite(bound) and not _never_negative(room := (value - bound) * sign, parameters):
            value = room.apply("log").apply("exp") * sign + bound
    return value


def eliminated(table: PairTable, value: Poly, solved: Parameter, near: float, size: float) -> PairTable:
    """The table in which `solved` is whatever makes `value` zero. Of several solutions, it is that `near` a number."""
    name, parameters = solved.name, {parameter.name: parameter for parameter in table.parameters}
    if (formula := closed_form(value, name)) is None:
        unknown = f"\1unknown {name}"
        formula = Substitution({name: symbol(unknown)})(value).apply(Root(unknown, near, size)), False
    solution, of_square = formula
    if not of_square:
        return table.replacing({name: _within(solution, solved.lower, solved.upper, parameters)})
    sign = -1.0 if near < 0 else 1.0
    least, most = sorted([solved.lower * sign, solved.upper * sign])
    square = _within(solution, max(least, 0) ** 2, most**2, parameters)
    return table.replacing({name: symbol(name) * sign}, [solved]).replacing({name: square}, squares=[name])
