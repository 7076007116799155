"""What is reported of a model: components, shares, correlations, means, labels and definitions."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import combinations, product

import numpy as np

from ..errors import ModelError
from ..specification.table import PairTable, Variable
from ..specification.whole_pair import identify
from ..support import Array, run
from ..support.linalg import product as times
from ..syntax.algebra import ONE, ZERO, Poly, Substitution, symbol, total
from .gradients import Gradients, Layout
from .program import Function, Program
from .structure import Structure

Signs = dict[str, tuple[bool, bool]]
_NEGLIGIBLE = 1e-4  # the share of a trait's variance below which a source has no correlations


@dataclass(frozen=True)
class Quantity:
    """`kind` is variance, share, correlation or a kind of location; or label, path, definition or coefficient.
    A path that enters only squared has its interval from its `square`, a quantity of that kind that no table shows.

    It cannot leave the range from `least` to `most`, and it means nothing where `support` is near zero.
    The `trait` of a `latent` one is a factor.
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
    latent: bool = False

    @property
    def component(self) -> bool:
        return self.kind not in ("label", "path", "square", "definition", "coefficient")


class Quantities(list[Quantity]):
    """A structure's quantities, which can be evaluated together."""

    def __init__(self, structure: Structure, items: list[Quantity]) -> None:
        super().__init__(items)
        self.structure = structure
        self._subsets: dict[tuple[int, ...], Quantities] = {}
        self._of_kind: dict[tuple[str, ...], Array] = {}

    @cached_property
    def function(self) -> Function:
        return self.structure.function([item.value for item in self], self.structure.inputs)

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self.function.outputs, range(len(self)), self.structure.names, self.structure.inputs)

    def gradients(self, point: Array) -> Gradients:
        """At a point (symbols, columns)."""
        return Gradients(self._layout(point), (len(self), len(self.structure.names), point.shape[1]))

    @cached_property
    def _direct_layouts(self) -> tuple[Layout, Layout]:
        """Those of the quantities that follow from the products of the Cholesky factors, and of the others."""
        structure, factors = self.structure, self.structure.factors
        assert factors is not None
        found = structure.in_products([item.value for item in self])
        direct, others = ([row for row, own in enumerate(found) if (own is None) == left] for left in (False, True))
        outputs = [structure.in_parameters(own or ZERO) for own in found]
        return (
            Layout(outputs, direct, structure.direct.names, structure.inputs),
            Layout(self.function.outputs, others, structure.names, structure.inputs, list(factors.places.T)),
        )

    def direct_gradients(self, point: Array, inverses: list[Array], still: Array, unstable: Array) -> Gradients:
        """The same in the products, given the `inverses` of their Jacobians in the paths.

        Paths that are `still` (P, columns) are taken as known. A factor with an `unstable` one has no gradients.
        """
        (direct, others), factors, size = self._direct_layouts, self.structure.factors, len(still)
        assert factors is not None
        blocks = others(point)
        for (_, (support,), values), (places, inverse) in product(blocks, zip(factors.places.T, inverses, strict=True)):
            if places[0] in support:
                part = values[:, own := run(np.searchsorted(support, places))]
                np.copyto(part, 0, where=still[places])
                part[..., unstable[places].any(axis=0)] = np.nan
                values[:, own] = times(part, inverse)
        return Gradients([*direct(factors.products(point)), *blocks], (len(self), size, point.shape[1]))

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
        if kinds not in self._of_kind:
            self._of_kind[kinds] = np.array([item.kind in kinds for item in self], dtype=bool)
        return self._of_kind[kinds].copy()

    def subset(self, which: Array) -> Quantities:
        key = tuple(np.flatnonzero(which).tolist())
        return self._subsets.setdefault(key, Quantities(self.structure, [self[i] for i in key]))


def signs_of(structure: Structure) -> Signs:
    """For each source in the model: whether its variances cannot be negative, and whether it stays definite."""
    table = structure.table
    sources, member = table.named_sources, table.member
    floor = {parameter.name: parameter.lower for parameter in table.parameters}
    found: Signs = {}
    for row in table.rows if sources else ():
        if row.op == "~~" and row.value and table.reach[row.lhs] and table.reach[row.rhs]:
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


def _person(structure: Structure, signs: Signs, group: int, person: list[Variable]) -> Iterator[Quantity]:
    """The components of one member of one group."""
    table, implied = structure.table, structure.implied[group]
    sources = table.named_sources

    def part(source: str, first: Variable, second: Variable, among: Callable[[str], bool] = bool) -> Poly:
        return implied.covariance(first.name, second.name, lambda n: source in ("P", sources.get(n, "E")) and among(n))

    shares = {}
    for variable in person:
        whole, trait = part("P", variable, variable), variable.trait
        parts = {source: part(source, variable, variable) for source in signs}
        if latent := variable.name not in table.member:
            parts = {source: value for source, value in parts.items() if value}
        least = {source: 0.0 if positive else -math.inf for source, (positive, _) in signs.items()}
        most = 1.0 if all(bound == 0 for bound in least.values()) else math.inf
        for source, value in parts.items():
            yield Quantity(source, "variance", value, trait, least=least[source])
        yield Quantity("total", "variance", whole, trait, least=0.0)
        for source, value in parts.items():
            shares[source, trait] = value.folded(3) / whole if len(parts) > 1 else ONE
            yield Quantity(f"{source}_share", "share", shares[source, trait], trait, least=least[source], most=most)
        for source, value in parts.items() if table.moderating not in ("", trait) and not latent else ():
            common = part(source, variable, variable, table.in_moderator)
            for name, own in (("common", common), ("specific", value - common)) if common else ():
                support = shares[source, table.moderating]  # without which the split could be any
                yield Quantity(f"{source}_{name}", "variance", own, trait, least=least[source], support=support)
        # A factor has a mean only if the model gives it one, and a liability's has no units.
        located = table.has_means and not (latent and (table.thresholds or not implied.mean(variable.name)))
        for sex, coded in structure.sexes.items() if located else ():
            for name, kind, value, low, high in structure.locations(implied, variable.name, coded):
                yield Quantity(name, kind, value, trait, "", sex, low, high)
    for first, second in combinations(person, 2) if sources or (table.decomposed and not table.whole_pair) else ():
        for source in [*signs, "P"]:
            if (spreads := [part(source, v, v) for v in (first, second)]) and all(spreads):
                value = part(source, first, second).folded(3) * spreads[0] ** -0.5 * spreads[1] ** -0.5
                most = 1.0 if all(signs.get(source, [True])) else math.inf
                needed = [shares.get((source, v.trait), ONE) for v in (first, second)]
                if source == "E" and most == 1 and table.thresholds and first.name in structure.observed:
                    needed.append(ONE - value * value)  # at ±1 the likelihood has kinks, and errors collapse
                support = total(own**-1 for own in needed) ** -1
                yield Quantity(f"r{source}", "correlation", value, first.trait, second.trait, "", -most, most, support)


def _check_unique(structure: Structure) -> None:
    """What no source line names counts as E, so it must not make twins alike."""
    sources, reach = dict(structure.table.sources), structure.table.reach
    for (first, second), implied in product(combinations(structure.table.observed, 2), structure.implied):
        apart = first.member and second.member and first.member != second.member
        linked = first.name in reach[second.name] or second.name in reach[first.name]
        linked |= any(own == "E" and {first.name, second.name} <= reach[name] for name, own in sources.items())
        if apart and not linked and implied.covariance(first.name, second.name, lambda n: sources.get(n, "E") == "E"):
            raise ModelError(
                f"'{first.name}' and '{second.name}' covary through something that no source line names, which would "
                "count as E. Name every shared factor with additive:, dominant: or shared:."
            )


def factors(table: PairTable) -> list[Variable]:
    """The latent traits: factors that the sources act on, and that are not just another name for one trait."""
    sources, found = table.named_sources, []
    for name in (name for name in table.latent if sources and name not in sources):
        acted_on = any(
            row.ends[0] == name and row.op in ("=~", "~") and row.value and row.ends[1] in table.latent
            for row in table.rows
        )
        if acted_on and len({v.trait for v in table.observed if v.name in table.reach[name]}) > 1:
            found.append(name)
    return identify(found)


def _components(structure: Structure) -> Iterator[Quantity]:
    table, make = structure.table, partial(_person, structure, signs_of(structure))
    if table.named_sources and table.whole_pair:
        _check_unique(structure)
    for item in each_person(structure, table.observed, make):
        if item.kind != "variance" or item.trait not in table.standardised:
            yield item
    for item in each_person(structure, factors(table), make):
        if item.kind != "variance" or not table.standardised:
            yield replace(item, latent=True)


def each_person(
    structure: Structure, variables: Iterable[Variable], make: Callable[[int, list[Variable]], Iterable[Quantity]]
) -> Iterator[Quantity]:
    """What `make` gives of a group and one member's variables: once, or for each kind of person where they differ."""
    table, people = structure.table, dict[object, list[Variable]]()
    for variable in variables:
        people.setdefault(variable.member or variable.name, []).append(variable)
    # Results are read where all members have the same value of the moderator, so they need not be told apart.
    same = Substitution({name: symbol(table.inputs[n % table.moderators]) for n, name in enumerate(table.inputs)})
    found: dict[tuple[str, ...], dict[Quantity, list[tuple[int, int]]]] = {}
    for group in range(len(table.kins)):
        for person in people.values():
            for item in make(group, person):
                item = replace(item, value=same(item.value), support=same(item.support))
                versions = found.setdefault((item.trait, item.other_trait, item.name, item.group), {})
                versions.setdefault(item, []).append((group, person[0].member))
    for versions in map(_merged, found.values()):
        for item, owners in versions.items():
            who = _who(structure, owners) if len(versions) > 1 else ""
            yield replace(item, group=", ".join(filter(None, [who, item.group])))


@np.errstate(all="ignore")
def _merged(versions: dict[Quantity, list[tuple[int, int]]]) -> dict[Quantity, list[tuple[int, int]]]:
    """The versions of a quantity, without those that are only another way of writing one, as feedback loops give."""
    if len({item.value.symbols for item in versions}) == len(versions):
        return versions
    names = sorted(frozenset().union(*(item.value.symbols for item in versions)))
    point = np.random.default_rng(0).uniform(0.2, 0.5, (len(names), 1))
    first, merged = dict[object, Quantity](), dict[Quantity, list[tuple[int, int]]]()
    for (item, owners), value in zip(versions.items(), Program([q.value for q in versions], names)(point), strict=True):
        merged.setdefault(first.setdefault(f"{value[0]:.10g}" if np.isfinite(value[0]) else item, item), []).extend(
            owners
        )
    return merged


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
        for p in (p for p in table.parameters if p.kind != "step"):
            # The exponent of a source without variance may be anything within its bounds.
            least, most = (p.lower, p.upper) if p.kind == "unit" and p.order else (-math.inf, math.inf)
            yield Quantity(p.name, "coefficient", symbol(p.name), least=least, most=most)


@lru_cache(maxsize=64)
def quantities(structure: Structure) -> Quantities:
    return Quantities(structure, [*_components(structure), *_labels(structure)])
