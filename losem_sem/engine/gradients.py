"""The gradients of many quantities, each of which depends on a few of the parameters."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..support import Array, chunks, run
from ..support.linalg import product, whole
from ..syntax.algebra import Poly
from .program import Program

_MANY = 24  # parameters, from which on it pays to leave out the zeros
_FEW = 12  # of them, up to which a quantity has a support of its own
_CACHED = 100_000  # numbers in one working array


class Block(NamedTuple):
    """Some `rows`, with their `values` (rows, width, columns) in the parameters of a `support` (rows or 1, width)."""

    rows: Array
    support: Array
    values: Array


@dataclass(frozen=True)
class Gradients:
    """In effect an array of this `shape`: (quantities, P, columns)."""

    blocks: list[Block]
    shape: tuple[int, int, int]

    def __getitem__(self, which: Array | slice) -> Array:
        """Some rows, in full."""
        if len(self.blocks) == 1 and self.blocks[0].support.shape == (1, self.shape[1]):
            return self.blocks[0].values[which]
        wanted = np.arange(self.shape[0])[which]
        full = np.zeros((self.shape[2], len(wanted), self.shape[1])).transpose(1, 2, 0)
        for rows, support, values in self.blocks:
            places, own = np.nonzero(wanted[:, None] == rows)
            full[places[:, None], support[own] if len(support) > 1 else support] = values[own]
        return full

    def scaled(self, factors: Array) -> Self:
        """Times factors (quantities or 1, columns)."""
        factors = np.broadcast_to(factors, self.shape[::2])
        return self._each([block.values * factors[block.rows, None] for block in self.blocks])

    def without(self, held: Array) -> Self:
        """With zeros for the parameters that are `held` (P, columns)."""
        return self._each([np.where(held[b.support], 0, b.values) for b in self.blocks])

    def replacing(self, which: Array, other: Gradients) -> Self:
        """With the rows `which` from another."""
        return self._each([np.where(which[b.rows, None, None], o.values, b.values) for b, o in self._beside(other)])

    def finite(self) -> Self:
        each = (block.values for block in self.blocks)
        return self._each([v if np.isfinite(v.sum()) else np.nan_to_num(v, posinf=0, neginf=0) for v in each])

    def _beside(self, other: Gradients) -> Iterator[tuple[Block, Block]]:
        return zip(self.blocks, other.blocks, strict=True)

    def _each(self, values: list[Array]) -> Self:
        return replace(self, blocks=[b._replace(values=own) for b, own in zip(self.blocks, values, strict=True)])

    def __matmul__(self, array: Array) -> Array:
        """Times an array (P, m, columns)."""
        found = np.empty((self.shape[0], array.shape[1], self.shape[2]))
        for rows, support, values in self.blocks:
            if len(support) == 1:
                found[rows] = product(values, array[run(support[0])])
            else:
                found[rows] = np.einsum("qsf,qsmf->qmf", values, array[support])
        return found

    def dots(self, vectors: Array, which: Array) -> Array:
        """Each gradient times its own of some `vectors` (vectors, P, columns), or 0 where `which` is negative."""
        found = np.zeros(self.shape[::2])
        for rows, support, values in self.blocks:
            own = np.flatnonzero(which[rows] >= 0)
            partners = vectors[which[rows[own], None], support[own] if len(support) > 1 else support]
            found[rows[own]] = np.einsum("qsf,qsf->qf", values[own], partners)
        return found

    def size(self, sizes: Array) -> Array:
        """The sum of each quantity's absolute changes when each parameter moves by its size."""
        return (self._each([np.abs(np.nan_to_num(b.values)) for b in self.blocks]) @ sizes[:, None, None])[:, 0]

    @np.errstate(all="ignore")
    def sds(self, covariances: Array) -> Array:
        """The standard errors (quantities, columns) under these covariances of the parameters."""
        variances = np.empty((self.shape[0], self.shape[2]))
        covariances = np.broadcast_to(covariances, (self.shape[1], *self.shape[1:]))
        for rows, support, values in self.blocks:
            own = run(support[0])
            for some in chunks(self.shape[2], max(_CACHED // (len(rows) * support.shape[1] * 4), 8)):
                part, matrices = values[..., some], covariances[..., some]
                if len(support) == 1:
                    half = product(part, matrices[own][:, own])
                else:
                    half = np.einsum("qsf,qstf->qtf", part, matrices[support[:, :, None], support[:, None]])
                variances[rows, some] = np.einsum("qsf,qsf->qf", half, part)
        return np.sqrt(np.maximum(variances, 0))


class Layout:
    """Compiles the blocks of some `rows` of the outputs. A support that touches one of the `together` has all of it."""

    def __init__(
        self,
        outputs: Sequence[Poly],
        rows: Sequence[int],
        parameters: Sequence[str],
        inputs: Sequence[str],
        together: Sequence[Array] = (),
    ) -> None:
        place, sets = {name: number for number, name in enumerate(parameters)}, [set(own.tolist()) for own in together]
        groups: dict[int | tuple[int, ...], dict[int, set[int]]] = defaultdict(dict)
        for row in rows:
            own = {place[name] for name in outputs[row].symbols if name in place} or {0}
            touched = tuple(number for number, other in enumerate(sets) if own & other)
            if len(parameters) < _MANY:
                own, touched = set(place.values()), ()
            key = len(own) if len(own) <= _FEW and not touched and len(parameters) >= _MANY else touched
            groups[key][row] = own.union(*(sets[number] for number in touched))
        self._parts = []
        for key, group in groups.items():
            supports = [*map(sorted, group.values() if isinstance(key, int) else [set().union(*group.values())])]
            each = zip(group, supports * (len(group) // len(supports)), strict=True)
            slopes = [outputs[row].derivative(parameters[p]) for row, support in each for p in support]
            self._parts.append((np.array(list(group)), np.array(supports), Program(slopes, [*parameters, *inputs])))

    def __call__(self, point: Array) -> list[Block]:
        """At a point (symbols, columns)."""
        return [
            Block(rows, support, whole(values) if len(support) == 1 else values)
            for rows, support, program in self._parts
            for values in [program(point).reshape(len(rows), support.shape[1], -1)]
        ]
