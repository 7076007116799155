"""The normal likelihood, with a cell for each group and pattern of missing values."""

from functools import cached_property

import numpy as np

from ..engine.observations import Observations
from ..engine.structure import Structure
from ..optimize.weights import Weights
from ..support import Array, chunks
from ..support.arrays import stretches
from ..support.linalg import joined, products_of, triangle
from .likelihood import Derivatives, KnownGroups, added, in_one_order
from .normal_block import NormalBlock

_ONE_BLOCK = 10_000  # of work, up to which all groups are evaluated together
_WORTH_FOLDING = 15  # cross-products


class NormalLikelihood(KnownGroups[NormalBlock]):
    """Full-information maximum likelihood for groups of known zygosity."""

    quick_slope = True

    def __init__(self, structure: Structure, observations: Observations) -> None:
        if not observations.seen.all():
            observations = in_one_order(structure, observations, observations.seen)
        super().__init__(structure, observations, [observations.seen, observations.inputs])
        size, width = observations.traits.shape[1], len(observations.centred)
        self.count, self.width = int(triangle(width)[2][size, size]), width * (width + 1) // 2
        outputs = len(structure.moments[0].outputs)
        self.work = self.widest * (outputs**2 if observations.inputs.shape[1] else size**2) + outputs**2 // 3

    def _block(self, examples: Array) -> NormalBlock:
        return NormalBlock(self.structure.moments[self.observations.group[examples[0]]], self.observations, examples)

    @cached_property
    def _together(self) -> list[tuple[NormalBlock, slice]]:
        """The blocks; or where it can be, one of all cells, which spares the calls for each group."""
        observations, groups = self.observations, np.unique(self.observations.group[self._example])
        if observations.inputs.shape[1] or len(groups) < len(self.structure.moments) or self.work > _ONE_BLOCK:
            return self.blocks
        return [(NormalBlock(self.structure.all_moments, observations, self._example), slice(None))]

    def _evaluate(self, theta: Array, totals: Array, exact: Array, curved: bool) -> Derivatives:
        return added([block.derivatives(theta, totals[:, cells], exact, curved) for block, cells in self._together])

    def _products(self, rows: Array | slice) -> Array:
        columns, spread = self.observations.centred, self.observations.spread
        products = products_of(columns[:, rows]).T
        if spread is not None:
            first, second, _ = triangle(spread.shape[1])
            products[:, triangle(len(columns))[2][first, second]] += spread[rows, first, second]
        return products

    @cached_property
    def _all_features(self) -> Array | None:
        columns = self.observations.centred
        return np.ascontiguousarray(self._products(slice(None))) if columns.size * len(columns) < 4_000_000 else None

    def _features(self, rows: Array | slice) -> Array:
        kept = self._all_features
        return self._products(rows) if kept is None else kept[rows]

    def totals(self, weights: Weights) -> Array:
        return weights.sums(self._features, self.cell, self.cells)

    def slope(self, theta: Array, totals: Array) -> tuple[Array, Array]:
        parts = [block.slope(block.state(theta), totals[:, cells]) for block, cells in self._together]
        return np.sum([value for value, _ in parts], axis=0), np.sum([slope for _, slope in parts], axis=0)

    def scores(self, theta: Array, rows: Array) -> Array:
        """A score is linear in the pair's cross-products, so a cell of many pairs needs one matrix product."""
        alike = stretches(cell := self.cell[rows])
        if self.observations.inputs.shape[1] or len(rows) < 4 * self.width * max(len(alike) + 1, self.cells):
            return super().scores(theta, rows)
        maps = np.concatenate([block.parameter_maps(block.state(theta)) for block, _ in self.blocks], axis=1)
        scores, features = np.empty((maps[:, 0, :, 0].size, len(rows))), self._features(rows).T
        for own in alike:
            np.matmul(maps[:, cell[own.start]].reshape(-1, self.width), features[:, own], out=scores[:, own])
        return scores.reshape(len(maps), -1, len(rows))

    @cached_property
    def _mirrored(self) -> tuple[Array, Array] | None:
        """Where twins are exchangeable and all are seen, a cross-product counts in a score as much as its mirror image
        in the co-twin does, so only their sum is needed. These are the places of both."""
        if self.width <= _WORTH_FOLDING or not self.observations.seen.all() or (order := self.structure.mirror) is None:
            return None
        first, second, place = triangle(len(order))
        mirror = place[order[first], order[second]]
        return (kept := np.flatnonzero(np.arange(self.width) <= mirror)), mirror[kept]

    def folded(self, products: Array) -> Array:
        """The cross-products (products, ...) in which the `fourth` moments are taken."""
        return products if self._mirrored is None else products[self._mirrored[0]] + products[self._mirrored[1]]

    def _folded_features(self, rows: slice) -> Array:
        return self.folded(self._features(rows).T).T

    def fourth(self, weights: Weights) -> Array:
        """The sums of any two cross-products' product, under the squared weights: (fits, cells, width, width)."""
        return weights.squared.squares(self._folded_features, self.cell, self.cells)

    def meat_from(self, theta: Array, fourth: Array) -> Array:
        """As a score is linear in the cross-products, their products in each cell suffice for all pairs."""
        kept, mirror = self._mirrored or (np.arange(self.width), -1)
        meat = np.zeros(1)
        for block, cells in self.blocks:
            maps = block.score_maps(state := block.state(theta), kept) * np.where(kept == mirror, 0.5, 1)
            in_moments = (maps @ fourth[:, cells] @ maps.swapaxes(2, 3)).sum(axis=1)
            meat = meat + block.in_parameters(state, np.moveaxis(in_moments, 0, -1))
        return meat

    def meat(self, theta: Array, weights: Weights) -> Array:
        if self.observations.inputs.shape[1] or self.cells * self.width > len(self.cell) / 2:
            return super().meat(theta, weights)
        pieces = chunks(weights.fits, 4_000_000 // (self.cells * self.width**2) + 1)
        parts = [self.meat_from(theta[:, fits], self.fourth(weights[fits])) for fits in pieces]
        return joined(parts)
