"""The common and specific parts of components, and each source's part of a correlation."""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import combinations

from ..specification.table import PairTable, Variable
from ..syntax.algebra import Poly
from .quantities import Quantity, Signs, each_person, factors, signs_of
from .structure import Structure


def _specific(table: PairTable) -> set[str]:
    """The disturbances that belong to one trait; or none, unless every trait has one and others are common.

    Where one variable leads on to the next, as in a simplex, what is common would depend on their order.
    """
    trait, sources = {variable.name: variable.trait for variable in table.observed}, table.named_sources
    cells = [row for row in table.rows if row.value and row.op in ("~", "~~") and row.rhs in table.reach]
    if any(row.op == "~" and row.lhs in (*trait, *sources) and row.rhs in (*trait, *sources) for row in cells):
        return set()
    reached = {row.lhs: set[str]() for row in cells if row.op == "~~"}
    for row in (row for row in cells if row.op == "~~"):
        for end in {row.lhs, row.rhs} & reached.keys():
            reached[end] |= {trait[name] for name in table.reach[row.lhs] | table.reach[row.rhs]}
    own = {name for name, traits in reached.items() if len(traits) == 1}
    everyone = set().union(*(reached[name] for name in own)) == set(table.traits)
    return own if everyone and any(len(traits) > 1 for traits in reached.values()) else set()


def _of_person(
    structure: Structure, signs: Signs, specific: set[str], group: int, person: list[Variable]
) -> Iterator[Quantity]:
    table, implied = structure.table, structure.implied[group]
    sources, most = table.named_sources, 1.0 if all(positive for positive, _ in signs.values()) else float("inf")

    def part(source: str, first: Variable, second: Variable, own: bool | None = None) -> Poly:
        return implied.covariance(
            first.name, second.name, lambda n: sources.get(n, "E") == source and own in (None, n in specific)
        )

    whole = {variable: implied.covariance(variable.name, variable.name) for variable in person}
    for variable in (variable for variable in person if specific and variable.name in table.member):
        for source, (positive, _) in signs.items():
            for name, own in (("common", False), ("specific", True)):
                if value := part(source, variable, variable, own):
                    made = partial(Quantity, kind="part", trait=variable.trait, least=0.0 if positive else -most)
                    if variable.trait not in table.standardised:
                        yield made(f"{source}_{name}", value=value)
                    yield made(f"{source}_{name}_share", value=value.folded(3) / whole[variable], most=most)
    for first, second in combinations(person, 2):
        for source in signs if whole[first] and whole[second] else ():
            if covariance := part(source, first, second):
                value = covariance.folded(3) * whole[first] ** -0.5 * whole[second] ** -0.5
                limit = most if all(signs[source]) else float("inf")
                yield Quantity(f"rP_{source}", "part", value, first.trait, second.trait, "", -limit, limit)


@lru_cache(maxsize=64)
def parts(structure: Structure) -> tuple[Quantity, ...]:
    table = structure.table
    make = partial(_of_person, structure, signs_of(structure), _specific(table))
    return (*each_person(structure, table.observed, make), *each_person(structure, factors(table), make))
