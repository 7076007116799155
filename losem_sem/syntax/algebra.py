"""Polynomials in named symbols, closed under differentiation.

Every cell of a model, every implied moment and every `:=` definition is a `Poly`. Whatever is not a
polynomial (a quotient, a root, a feedback loop) enters as a `Call`, a new symbol that stands for a
function of a `Poly`. Model text therefore becomes data, and is never evaluated as code.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ..support import Array

Monomial = tuple[str, ...]

# A product with more terms than this keeps its longer factor as one symbol, so expansion stays bounded.
_LONGEST_PRODUCT = 200
_HIGHEST_DEGREE = 16
FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "pnorm": ndtr,
}


class Root(NamedTuple):
    """As a function: the value of the `unknown` at which the argument is zero, looked for in steps of up to `size`."""

    unknown: str
    start: float
    size: float


class Call(str):
    """The symbol for `function(argument)`. A number as `function` is a power."""

    function: str | float | Root
    argument: Poly
    _derivatives: dict[str, Poly]

    def __new__(cls, function: str | float | Root, argument: Poly) -> Call:
        digest = blake2b(repr((function, argument.key)).encode(), digest_size=12).hexdigest()
        call = super().__new__(cls, "\0" + digest)
        call.function, call.argument, call._derivatives = function, argument, {}
        return call

    def __reduce__(self) -> tuple[type, tuple[str | float | Root, Poly]]:
        return Call, (self.function, self.argument)

    def derivative(self, name: str) -> Poly:
        if name not in self._derivatives:
            inner, function = self.argument, self.function
            if isinstance(function, Root):  # by the implicit function theorem
                at_root = Substitution({function.unknown: symbol(self)})
                self._derivatives[name] = at_root(-inner.derivative(name) / inner.derivative(function.unknown))
                return self._derivatives[name]
            if function == "exp":
                outer = symbol(self)
            elif function == "log":
                outer = inner**-1
            elif function == "sin":
                outer = inner.apply("cos")
            elif function == "cos":
                outer = -inner.apply("sin")
            elif function == "pnorm":
                outer = (inner**2 * -0.5).apply("exp") / math.sqrt(2 * math.pi)
            else:
                outer = float(function) * inner ** (float(function) - 1)
            self._derivatives[name] = outer * inner.derivative(name).folded(8)
        return self._derivatives[name]


def evaluate_call(function: str | float, values: Array) -> Array:
    """What a `Call` with this function makes of its argument's values."""
    return FUNCTIONS[function](values) if isinstance(function, str) else np.power(values, function)


class Poly:
    """A sum of monomials with float coefficients. Instances are immutable and hashable."""

    def __init__(self, terms: Mapping[Monomial, float]) -> None:
        self.terms = {monomial: factor for monomial, factor in terms.items() if factor != 0}

    @cached_property
    def key(self) -> tuple[tuple[Monomial, float], ...]:
        return tuple(sorted(self.terms.items()))

    @cached_property
    def symbols(self) -> frozenset[str]:
        """The plain symbols that the value depends on, inside calls too."""
        found: set[str] = set()
        for atom in {atom for monomial in self.terms for atom in monomial}:
            found |= (
                atom.argument.symbols - {getattr(atom.function, "unknown", "")} if isinstance(atom, Call) else {atom}
            )
        return frozenset(found)

    @cached_property
    def depth(self) -> int:
        """How deeply calls are nested."""
        calls = {atom for monomial in self.terms for atom in monomial if isinstance(atom, Call)}
        return max((1 + call.argument.depth for call in calls), default=0)

    @property
    def number(self) -> float | None:
        """The value of a constant, and None for anything else."""
        return None if any(self.terms) else self.terms.get((), 0.0)

    @property
    def name(self) -> str | None:
        """The name of a lone symbol, and None for anything else."""
        if len(self.terms) == 1:
            ((monomial, factor),) = self.terms.items()
            if len(monomial) == 1 and factor == 1 and not isinstance(monomial[0], Call):
                return monomial[0]
        return None

    @property
    def linear(self) -> bool:
        return all(len(m) <= 1 and not any(isinstance(atom, Call) for atom in m) for m in self.terms)

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poly) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return " + ".join("*".join([f"{factor:g}", *monomial]) for monomial, factor in self.key) or "0"

    def __add__(self, other: Poly | float) -> Poly:
        return total([self, constant(other)])

    def __mul__(self, other: Poly | float) -> Poly:
        short, long = sorted([self, constant(other)], key=lambda poly: len(poly.terms))
        if len(short.terms) > 1 and len(short.terms) * len(long.terms) > _LONGEST_PRODUCT:
            long = long.folded(1)
        terms: dict[Monomial, float] = {}
        for left, first in short.terms.items():
            for right, second in long.terms.items():
                monomial = tuple(sorted(left + right))
                terms[monomial] = terms.get(monomial, 0.0) + first * second
        product = Poly(terms)
        return product.folded(0) if any(len(monomial) > _HIGHEST_DEGREE for monomial in terms) else product

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Poly:
        return self * -1.0

    def __sub__(self, other: Poly | float) -> Poly:
        return self + -constant(other)

    def __truediv__(self, other: Poly | float) -> Poly:
        return self * constant(other) ** -1

    def __pow__(self, exponent: float) -> Poly:
        if exponent in (0, 1, 2, 3, 4):
            return math.prod([self] * int(exponent), start=ONE)
        return self.apply(float(exponent))

    def apply(self, function: str | float | Root) -> Poly:
        """`function(self)`, for a name in `FUNCTIONS`, a power or a root."""
        if self.number is None or isinstance(function, Root):
            return symbol(Call(function, self))
        with np.errstate(all="ignore"):
            return constant(float(evaluate_call(function, np.array(self.number))))

    def folded(self, most: int) -> Poly:
        """The same value, as one symbol if it has more than `most` terms."""
        return self.apply(1.0) if len(self.terms) > most else self

    def derivative(self, name: str) -> Poly:
        if name not in self.symbols:
            return ZERO
        plain: dict[Monomial, float] = {}
        chained = []
        for monomial, factor in self.terms.items():
            for place, atom in enumerate(monomial):
                if atom == name:
                    rest = monomial[:place] + monomial[place + 1 :]
                    plain[rest] = plain.get(rest, 0.0) + factor
                elif isinstance(atom, Call) and name in atom.argument.symbols:
                    others = Poly({monomial[:place] + monomial[place + 1 :]: factor})
                    chained.append(others * atom.derivative(name))
        return total([Poly(plain), *chained])


class Substitution:
    """Replaces symbols by polynomials. Each symbol in `squares` is replaced by its own square root."""

    def __init__(self, values: Mapping[str, Poly], squares: Iterable[str] = ()) -> None:
        self._values = dict(values)
        self._squares = frozenset(squares)
        self._touched = self._squares | set(values)

    def __call__(self, poly: Poly) -> Poly:
        if not poly.symbols & self._touched:
            return poly
        return total(
            math.prod((self._power(atom, n) for atom, n in Counter(monomial).items()), start=constant(factor))
            for monomial, factor in poly.terms.items()
        )

    def _power(self, atom: str, exponent: int) -> Poly:
        if atom in self._squares:
            return Poly({(atom,) * (exponent // 2): 1.0}) * symbol(atom) ** (exponent % 2 / 2)
        if isinstance(atom, Call) and atom not in self._values:
            self._values[atom] = self(atom.argument).apply(atom.function)
        return math.prod([self._values.get(atom, symbol(atom))] * exponent, start=ONE)


def symbol(name: str) -> Poly:
    return Poly({(name,): 1.0})


def constant(value: Poly | float) -> Poly:
    return value if isinstance(value, Poly) else Poly({(): float(value)})


def total(polys: Iterable[Poly]) -> Poly:
    terms: dict[Monomial, float] = {}
    for poly in polys:
        for monomial, factor in poly.terms.items():
            terms[monomial] = terms.get(monomial, 0.0) + factor
    return Poly(terms)


def monomials(polys: Iterable[Poly]) -> set[Monomial]:
    """Every monomial of the polynomials and of their calls' arguments."""
    found: set[Monomial] = set()
    visited: set[str] = set()
    waiting = list(polys)
    while waiting:
        for monomial in waiting.pop().terms:
            found.add(monomial)
            for atom in monomial:
                if isinstance(atom, Call) and atom not in visited:
                    visited.add(atom)
                    waiting.append(atom.argument)
    return found


ZERO = Poly({})
ONE = constant(1)
