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


def align(theta: Array, flips: Sequence[Array], size: Array, along: bool) -> Array:
    """`theta` with each leading path positive. With `along`, its last axis is a curve, which keeps its signs."""
    theta = theta.copy()
    for flip in flips:
        part = np.nan_to_num(theta[flip] / size[flip].reshape(-1, *[1] * (theta.ndim - 1)))
        leading = np.take_along_axis(part, (np.abs(part) > 1e-4).argmax(axis=0)[None], axis=0)[0]
        sign = np.where(leading < 0, -1.0, 1.0)
        if along:
            part *= sign
            turned = (part[..., 1:] * part[..., :-1]).sum(axis=0) < -1e-7
            steps = np.concatenate([np.ones_like(sign[..., :1]), np.where(turned, -1.0, 1.0).cumprod(axis=-1)], axis=-1)
            sign *= steps * np.where((part[0] * steps).sum(axis=-1, keepdims=True) < 0, -1.0, 1.0)
        theta[flip] *= sign
    return theta
