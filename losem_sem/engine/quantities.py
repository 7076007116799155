"""What is reported of a model: components, shares, correlations, means, labels and definitions."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations, product

import numpy as np

from ..errors import ModelError
from ..specification.table import Variable
from ..support import Array
from ..syntax.algebra import ONE, Poly, Substitution, symbol, total
from .program import Function
from .structure import Structure

_NEGLIGIBLE = 1e-4  # the share of a trait's variance below which a source has no correlations


@dataclass(frozen=True)
class Quantity:
    """`kind` is variance, share, correlation or a kind of location; or label, path, definition or coefficient.
    A path that enters only squared has its interval from its `square`, a quantity of that kind that no table shows.

    It cannot leave the range from `least` to `most`, and it means nothing where `support` is near zero.
    """

    name: str
    kind: str
    value: Poly
    trait: str = ""
    other_trait: str = ""
    group: str = ""
    least: float = -math.inf
    most: float = math.inf
    support: Poly = ONE
    square: bool = False

    @property
    def component(self) -> bool:
        return self.kind not in ("label", "path", "square", "definition", "coefficient")


class Quantities(list[Quantity]):
    """A structure's quantities, which can be evaluated together."""

    def __init__(self, structure: Structure, items: list[Quantity]) -> None:
        super().__init__(items)
        self.structure = structure
        self._subsets: dict[tuple[int, ...], Quantities] = {}

    @cached_property
    def function(self) -> Function:
        return self.structure.function([item.value for item in self], self.structure.inputs)

    @cached_property
    def _support(self) -> Function:
        return self.structure.function([item.support for item in self], self.structure.inputs)

    @cached_property
    def limits(self) -> Array:
        """The least and the most of each quantity: (2, quantities, 1)."""
        return np.array([(item.least, item.most) for item in self]).T.reshape(2, -1, 1)

    @cached_property
    def tested(self) -> Array:
        """The quantities that tests, bands and the bootstrap are about: components and definitions."""
        return np.array([item.component or item.kind == "definition" for item in self])

    def from_squares(self, limits: Array) -> Array:
        """Limits (2, quantities, ...) in which those of each squared path are the roots of its square's."""
        limits = limits.copy()
        limits[:, [item.square for item in self]] = np.sqrt(np.maximum(limits[:, self.of_kind("square")], 0))
        return limits

    @np.errstate(all="ignore")
    def values(self, point: Array) -> Array:
        """The values, with NaN for what is undefined, such as the correlation of a source with no variance."""
        values = self.function.value(point)
        return np.where(np.isfinite(values) & (np.abs(self._support.value(point)) > _NEGLIGIBLE), values, np.nan)

    def of_kind(self, *kinds: str) -> Array:
        return np.array([item.kind in kinds for item in self], dtype=bool)

    def subset(self, which: Array) -> "Quantities":
        key = tuple(np.flatnonzero(which).tolist())
        return self._subsets.setdefault(key, Quantities(self.structure, [self[i] for i in key]))


def _nonnegative(structure: Structure) -> dict[str, tuple[bool, bool]]:
    """For each source in the model: whether its variances cannot be negative, and whether it stays definite."""
    table = structure.table
    sources, member = dict(table.sources), table.member
    floor = {parameter.name: parameter.lower for parameter in table.parameters}
    found: dict[str, tuple[bool, bool]] = {}
    for row in table.rows:
        if row.op == "~~" and row.value:
            source = sources.get(row.lhs, "E")
            if source != sources.get(row.rhs, "E"):
                raise ModelError(
                    f"`{row.lhs} ~~ {row.rhs}` joins two sources, so the variance does not split into components. "
                    "Fix that covariance at 0, or delete the source lines and use := definitions."
                )
            positive, definite = found.get(source, (True, True))
            names = row.value.symbols & floor.keys()
            if row.lhs == row.rhs:
                positive &= not (row.value.linear and any(floor[name] < 0 for name in names))
            elif {member[name] for name in table.reach[row.lhs]} == {member[name] for name in table.reach[row.rhs]}:
                definite &= not (row.value.linear and names)
            found[source] = (positive, definite)
    return {source: found[source] for source in "ADCTE" if source in found}


def _person(
    structure: Structure, group: int, person: list[Variable], signs: dict[str, tuple[bool, bool]]
) -> Iterator[Quantity]:
    """The components of one member of one group."""
    table, implied = structure.table, structure.implied[group]
    sources = dict(table.sources)

    def part(source: str, first: Variable, second: Variable, among: Callable[[str], bool] = bool) -> Poly:
        return implied.covariance(first.name, second.name, lambda n: source in ("P", sources.get(n, "E")) and among(n))

    shares = {}
    for variable in person:
        whole, trait = part("P", variable, variable), variable.trait
        parts = {source: part(source, variable, variable) for source in signs}
        least = {source: 0.0 if positive else -math.inf for source, (positive, _) in signs.items()}
        most = 1.0 if all(bound == 0 for bound in least.values()) else math.inf
        for source, value in parts.items():
            yield Quantity(source, "variance", value, trait, least=least[source])
        yield Quantity("total", "variance", whole, trait, least=0.0)
        for source, value in parts.items():
            shares[source, trait] = value.folded(3) / whole if len(parts) > 1 else ONE
            yield Quantity(f"{source}_share", "share", shares[source, trait], trait, least=least[source], most=most)
        for source, value in parts.items() if table.moderating not in ("", trait) else ():
            common = part(source, variable, variable, table.in_moderator)
            for name, own in (("common", common), ("specific", value - common)) if common else ():
                support = shares[source, table.moderating]  # without which the split could be any
                yield Quantity(f"{source}_{name}", "variance", own, trait, least=least[source], support=support)
        for sex, coded in structure.sexes.items():
            for name, kind, value, low, high in structure.locations(implied, variable.name, coded):
                yield Quantity(name, kind, value, trait, "", sex, low, high)
    for first, second in combinations(person, 2) if sources or not table.whole_pair else ():
        for source in [*signs, "P"]:
            if (spreads := [part(source, v, v) for v in (first, second)]) and all(spreads):
                value = part(source, first, second).folded(3) * spreads[0] ** -0.5 * spreads[1] ** -0.5
                most = 1.0 if all(signs.get(source, [True])) else math.inf
                support = total(shares.get((source, v.trait), ONE) ** -1 for v in (first, second)) ** -1
                yield Quantity(f"r{source}", "correlation", value, first.trait, second.trait, "", -most, most, support)


def _check_unique(structure: Structure) -> None:
    """What no source line names counts as E, so it must not make twins alike."""
    sources, reach = dict(structure.table.sources), structure.table.reach
    for (first, second), implied in product(combinations(structure.table.observed, 2), structure.implied):
        apart = first.member and second.member and first.member != second.member
        linked = first.name in reach[second.name] or second.name in reach[first.name]
        if apart and not linked and implied.covariance(first.name, second.name, lambda n: sources.get(n, "E") == "E"):
            raise ModelError(
                f"'{first.name}' and '{second.name}' covary through something that no source line names, which would "
                "count as E. Name every shared factor with additive:, dominant: or shared:."
            )


def _components(structure: Structure) -> Iterator[Quantity]:
    """Each component once, or once for each kind of person where the model makes them differ."""
    table = structure.table
    signs = _nonnegative(structure) if table.sources else {}
    if table.sources and table.whole_pair:
        _check_unique(structure)
    people: dict[object, list[Variable]] = {}
    for variable in table.observed:
        people.setdefault(variable.member or variable.name, []).append(variable)
    # Results are read where all members have the same value of the moderator, so they need not be told apart.
    same = Substitution({name: symbol(table.inputs[n % table.moderators]) for n, name in enumerate(table.inputs)})
    found: dict[tuple[str, ...], dict[Quantity, list[tuple[int, int]]]] = {}
    for group in range(len(table.kins)):
        for person in people.values():
            for item in _person(structure, group, person, signs):
                item = replace(item, value=same(item.value), support=same(item.support))
                versions = found.setdefault((item.trait, item.other_trait, item.name, item.group), {})
                versions.setdefault(item, []).append((group, person[0].member))
    for versions in found.values():
        for item, owners in versions.items():
            who = _who(structure, owners) if len(versions) > 1 else ""
            yield replace(item, group=", ".join(filter(None, [who, item.group])))


def _who(structure: Structure, owners: list[tuple[int, int]]) -> str:
    """A name for some members of some groups: their sex, their groups or their places."""
    kins = structure.table.kins
    everyone = {(g, variable.member) for g in range(len(kins)) for variable in structure.table.observed}
    for sex, word in (("F", "female"), ("M", "male")):
        if set(owners) == {(g, member) for g, member in everyone if kins[g].sexes[member - 1 : member] == sex}:
            return word
    members = {member for _, member in owners}
    if set(owners) == {(g, member) for g, member in everyone if member in members} and members != {0}:
        return ", ".join(f"twin {member}" for member in sorted(members))
    names = []
    for group in dict.fromkeys(g for g, _ in owners):
        inside = [member for g, member in owners if g == group]
        whole = {member for g, member in everyone if g == group and member} <= set(inside) or inside == [0]
        names += [kins[group].name] if whole else [f"{kins[group].name} twin {member}" for member in inside]
    return ", ".join(names)


def _labels(structure: Structure) -> Iterator[Quantity]:
    table = structure.table
    parameters = {parameter.name: parameter for parameter in table.parameters}
    flipped = {structure.names[i] for flip in structure.flips for i in flip}
    squared = {name for name, square in zip(structure.names, structure.squared, strict=True) if square}
    labels = dict(table.labels)
    for name, value in labels.items():
        parameter = parameters.get(value.name or "")
        least, most = (parameter.lower, parameter.upper) if parameter else (-math.inf, math.inf)
        if value.number is None:
            kind = "path" if name in flipped | squared or (parameter and parameter.kind == "loading") else "label"
            least = max(least, 0) if name in squared else least
            yield Quantity(name, kind, value, least=least, most=most, square=name in squared)
            if name in squared:
                yield Quantity(f"{name}^2", "square", value * value, least=least**2, most=most**2)
    resolve = Substitution(labels)
    for name, value in table.definitions:
        most = 1.0 if table.saturated else math.inf
        yield Quantity(name, "definition", resolve(value), least=-most, most=most)
    if table.inputs:
        yield from (Quantity(p.name, "coefficient", symbol(p.name)) for p in table.parameters if p.kind != "step")


@lru_cache(maxsize=64)
def quantities(structure: Structure) -> Quantities:
    items = (*_components(structure), *_labels(structure))
    return Quantities(
        structure, [item for item in items if item.kind != "variance" or item.trait not in structure.table.standardised]
    )
