"""Sets of paths whose sign is arbitrary, and one choice of sign for a whole curve."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from ..support import Array
from ..syntax.algebra import Monomial


def _reduced(vectors: Iterable[int]) -> dict[int, int]:
    """A reduced basis, over GF(2), of bit vectors; by each one's lowest bit, which no other has."""
    basis: dict[int, int] = {}
    for vector in vectors:
        for bit, other in basis.items():
            vector ^= other if vector & bit else 0
        if vector:
            lowest = vector & -vector
            basis = {bit: other ^ vector if other & lowest else other for bit, other in basis.items()}
            basis[lowest] = vector
    return basis


def reflections(monomials: Iterable[Monomial], names: Sequence[str], pinned: Collection[str]) -> list[Array]:
    """Sets of parameters that can change sign together without changing any monomial. The first leads its set."""
    bits = {name: 1 << i for i, name in enumerate(names)}
    parities = {bits[name] for name in pinned}
    for monomial in monomials:
        parities.add(sum(bits[atom] for atom in set(monomial) if atom in bits and monomial.count(atom) % 2))
    rules = _reduced(sorted(parities))
    free = (bit + sum(low for low, rule in rules.items() if rule & bit) for bit in bits.values() if bit not in rules)
    return [np.array([i for i in range(len(names)) if flip >> i & 1]) for flip in _reduced(free).values()]


def align(theta: Array, flips: Sequence[Array], size: Array, curve: Array | None) -> Array:
    """`theta` with each leading path positive. Fits that follow each other in one numbered `curve` keep their signs."""
    theta, scaled = theta.copy(), np.where(np.isfinite(theta), theta / size[:, None], 0)
    for flip in flips:
        if (part := scaled[flip]).min(initial=0) == 0:
            continue
        sign = np.where(part[(np.abs(part) > 1e-4).argmax(axis=0), np.arange(part.shape[1])] < 0, -1.0, 1.0)
        if curve is not None:
            part *= sign
            steps = np.append(1, np.where((part[:, 1:] * part[:, :-1]).sum(axis=0) < -1e-7, -1.0, 1.0).cumprod())
            steps *= steps[curve.searchsorted(curve)]
            sign *= steps * np.where(np.bincount(curve, part[0] * steps) < 0, -1.0, 1.0)[curve]
        theta[flip] *= sign
        scaled[flip] *= sign
    return theta
