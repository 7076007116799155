"""Every analysis is a set of weights: a pairs × fits matrix, kept in factors so that it never has to exist."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from ..support import Array, chunks, run
from ..support.linalg import cross_products, triangle

_CHUNK = 2_000_000
_CACHED = 200_000  # numbers in the features of the pairs that are added up together
_FEW_CELLS = 6
_WORTH_A_CALL = 20_000  # products at one node, from which a matrix product there beats taking them pair by pair


@dataclass(frozen=True)
class Weights:
    """Pair i weighs `scale[i] * sum(share[i] * table[node[i]])` in the fits, which are the columns of `table`.

    A plain fit has one node and a category one each. A curve's nodes are the moderator's distinct values, or
    a few points between which the kernel is interpolated. `scale` holds sampling weights or bootstrap counts.
    """

    node: Array
    share: Array
    table: Array
    scale: Array
    _known: dict[object, Any] | None = field(default=None, init=False)

    @classmethod
    def by_node(cls, node: Array, table: Array, scale: Array) -> Weights:
        return cls(node[:, None], np.broadcast_to(1.0, (len(node), 1)), table, scale)

    @classmethod
    def plain(cls, scale: Array) -> Weights:
        return cls.by_node(np.broadcast_to(0, len(scale)), np.ones((1, 1)), scale)

    @property
    def fits(self) -> int:
        return self.table.shape[1]

    def __getitem__(self, fits: Array | slice) -> Weights:
        wanted = np.arange(self.fits)[fits]
        table = self.table[:, own] if isinstance(own := run(wanted), slice) else self.table.take(wanted, axis=1)
        return replace(self, table=table)._knowing(self._known)

    @cached_property
    def squared(self) -> Weights:
        other = replace(self, table=self.table**2, scale=self.scale**2)
        return other if self._known is None else other._knowing(self._known.setdefault("squared", {}))

    def among(self, pairs: Array) -> Weights:
        """The weights of these pairs alone. The flags should be the same array each time."""
        other = replace(self, scale=self.scale * pairs)
        return other if self._known is None else other._knowing(self._known.setdefault(id(pairs), {}))

    def remembering(self) -> Weights:
        """A copy whose subsets of fits share their sums at the nodes, for as long as it lives."""
        return replace(self)._knowing({})

    def _knowing(self, known: dict[object, Any] | None) -> Weights:
        vars(self)["_known"] = known
        return self

    def _once(self, key: object, make: Callable[[], Any]) -> Any:
        known = {} if self._known is None else self._known
        return known[key] if key in known else known.setdefault(key, make())

    def at_nodes(self) -> Array:
        """How much of all pairs goes to each node."""
        columns = zip(self.node.T, self.share.T, strict=True)
        return np.sum([np.bincount(node, share * self.scale, len(self.table)) for node, share in columns], axis=0)

    def total(self) -> Array:
        """The sum of the weights in each fit."""
        return self.at_nodes() @ self.table

    def two_sums(self, features: Callable[[slice], Sequence[Array]]) -> tuple[Array, Array]:
        """The sums (features, fits) of the pairs' features under the weights, and under their squares."""
        first = second = np.zeros(1)
        for rows in chunks(len(self.scale), _CACHED // 10):
            own, spread, scale = np.array(features(rows), dtype=float), self._spread(rows, None, 1), self.scale[rows]
            first = first + (sums := spread @ own.T)
            second = second + (sums if (scale == 1).all() else spread @ (own * scale).T)
        return first.T @ self.table, second.T @ self.squared.table

    def shuffled(self, order: Array) -> Weights:
        """The weights when pair i has the moderator, and with it the sampling weight, of pair `order[i]`."""
        return Weights(self.node.take(order, axis=0), self.share.take(order, axis=0), self.table, self.scale[order])

    def spread(self, rows: Array | slice = slice(None), cell: Array | None = None, cells: int = 1) -> sparse.csc_array:
        """How much of each pair (a column) goes to each node of its cell (a row)."""
        node, values = self.node[rows].astype(np.int32), self.share[rows] * self.scale[rows, None]
        if cell is not None:
            node += (cell[rows] * len(self.table)).astype(np.int32)[:, None]
        starts = np.arange(0, node.size + 1, node.shape[1], dtype=np.int32)
        return sparse.csc_array((values.ravel(), node.ravel(), starts), shape=(cells * len(self.table), len(node)))

    def _spread(self, rows: slice, cell: Array | None, cells: int) -> Any:
        """The same, but as an array where that has so few rows that products with it are quicker."""
        if len(self.table) > 1 or cells > _FEW_CELLS:
            return self.spread(rows, cell, cells)
        return self.scale[None, rows] if cell is None else (cell[rows] == np.arange(cells)[:, None]) * self.scale[rows]

    def dense(self, rows: Array | slice) -> Array:
        """The weights of some pairs: (pairs, fits)."""
        if self.node.shape[1] == 1:
            weights = self.table[self.node[rows, 0]]
            return np.multiply(weights, self.share[rows] * self.scale[rows, None], out=weights)
        return self.spread(rows).T @ self.table

    def counts(self, incidence: sparse.csc_array, rows: Array) -> Array:
        """The weights (cells, fits) of cells that some pairs are in as often as `incidence` (cells, pairs) says."""
        if incidence.shape[0] * len(self.table) <= 5 * len(rows):
            return (
                self._once(("counts", id(incidence)), lambda: (incidence @ self.spread(rows).T).toarray()) @ self.table
            )
        pieces = list(chunks(len(rows), 2 * _CHUNK // self.fits))
        return np.asarray(
            sum((incidence[:, own] if pieces[1:] else incidence) @ self.dense(rows[own]) for own in pieces)
        )

    def by_fit(self, rows: Array) -> Array:
        """The same with a row for each fit. The `rows` should be the same array each time."""
        spread = self._once(("by fit", id(rows)), lambda: self.spread(rows).T)
        return np.ascontiguousarray((spread @ self.table).T)

    def sums(self, features: Callable[[slice], Array], cell: Array | None = None, cells: int = 1) -> Array:
        """The weighted sum of each feature within each cell: (features, cells, fits)."""
        pairs, nodes = len(self.scale), len(self.table)
        width = features(slice(0, 1)).shape[1]
        if cell is None or cells * nodes <= 5 * pairs:
            step = max(_CACHED // 2 // (width + self.node.shape[1]), cells * nodes, 5_000)
            parts = (self._spread(rows, cell, cells) @ features(rows) for rows in chunks(pairs, step))
            at_nodes = self._once(features, lambda: np.transpose(sum(parts)).reshape(-1, nodes))
            return (at_nodes @ self.table).reshape(width, cells, -1)
        if cells * 100 <= pairs:
            sums = np.zeros((width, cells, self.fits))
            for rows in chunks(pairs, _CHUNK // width):
                own, order = features(rows), np.argsort(cell[rows], kind="stable")
                for number, alike in enumerate(np.split(order, np.bincount(cell[rows]).cumsum()[:-1])):
                    for some in (alike[piece] for piece in chunks(len(alike), _CACHED // 4 // self.fits + 32)):
                        sums[:, number] += own[some].T @ self.dense(rows.start + some)
            return sums
        sums = np.zeros((width * cells, self.fits))
        for rows in chunks(pairs, max(_CHUNK // (width + self.fits), cells)):
            sums += gatherer(features(rows), cell[rows], cells) @ self.dense(rows)
        return sums.reshape(width, cells, -1)

    def squares(self, features: Callable[[slice], Array], cell: Array, cells: int) -> Array:
        """The weighted sum of the products of any two features within each cell: (fits, cells, features, features)."""
        width, places = features(slice(0, 1)).shape[1], cells * len(self.table)
        if min(len(cell), 50_000) * width**2 < _WORTH_A_CALL * places or places * width**2 > 10 * _CHUNK:
            return np.ascontiguousarray(self.sums(_Products(features), cell, cells).T).take(triangle(width)[2], axis=-1)

        def at_nodes() -> Array:
            squares = np.zeros((places, width, width))
            step = min(max(_CACHED // 2 // width, 500 * places), 4 * _CHUNK // (width + 8 * self.node.shape[1]))
            for rows in chunks(len(cell), step):
                if len(self.table) == 1 and cells <= _FEW_CELLS and cells * width < 40:
                    weighted = (own := features(rows)).T * self._spread(rows, cell, cells)[:, None]
                    squares += (weighted.reshape(cells * width, -1) @ own).reshape(squares.shape)
                    continue
                spread, all_own = self.spread(rows, cell, cells).tocsr(), np.ascontiguousarray(features(rows))
                for square, (start, stop) in zip(squares, pairwise(spread.indptr), strict=True):
                    own = all_own[spread.indices[start:stop]]
                    square += (own.T * spread.data[start:stop]) @ own
            return squares.reshape(cells, -1, width**2)

        return (
            (self.table.T @ self._once(("squares", features), at_nodes)).swapaxes(0, 1).reshape(-1, cells, width, width)
        )


@dataclass(frozen=True)
class _Products:
    """The distinct products of any two features."""

    features: Callable[[slice], Array]

    def __call__(self, rows: slice) -> Array:
        return cross_products(np.ascontiguousarray(self.features(rows).T))


def gatherer(features: Array, cell: Array, cells: int) -> sparse.csc_array:
    """The matrix that turns weights (pairs, fits) into sums (features × cells, fits)."""
    pairs, width = features.shape
    places = cell[:, None] + cells * np.arange(width)
    starts = np.arange(0, features.size + 1, width)
    return sparse.csc_array((features.ravel(), places.ravel(), starts), shape=(width * cells, pairs))
