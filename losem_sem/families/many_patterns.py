"""The normal likelihood where many patterns of missing values have few pairs each.

A cell for each would need the inverse of most of a covariance matrix. As in an EM step, a pair's missing values are
instead replaced by their expectations, and it joins the complete pairs. That needs only the inverse of the missing
block of the precision matrix, which is the covariance that is `left` around them.
"""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..engine.observations import Observations
from ..engine.structure import Structure
from ..optimize.solver import Derivatives
from ..optimize.weights import Weights
from ..support import Array, chunks
from ..support.linalg import inverse, joined, products_of, sandwich, triangle
from ..support.memory import remembered
from .likelihood import Likelihood, added
from .normal_block import NormalBlock, State
from .normal_likelihood import NormalLikelihood

_MOST_MISSING = 7  # values, above which a pattern is cheaper as a cell
_WORTH_IT = 30_000  # numbers in the precision matrices of the rare patterns
_PAIRS = 4_000  # that are completed together


class _Completed(NamedTuple):
    """The completed `columns` (fits, columns, pairs), the entries (fits, entries) of the covariances that are `left`,
    and what each pair's −2LL (fits, pairs) lacks if it is taken for a complete one with that spread."""

    precision: Array
    solving: Array
    columns: Array
    left: Array
    lacking: Array


def _between(matrices: Array, precision: Array) -> Array:
    """K M K for packed symmetric matrices M (slots, ...)."""
    first, second, place = triangle(len(precision))
    return sandwich(precision[..., None], matrices[place])[first, second]


class Completion:
    """Some incomplete pairs of one group. An entry is one cell, or `slot`, of one `pair`'s missing block."""

    def __init__(self, observations: Observations, rows: Array) -> None:
        counts, size = (~observations.seen[rows]).sum(axis=1), observations.traits.shape[1]
        self.rows = rows[order := np.argsort(counts, kind="stable")]
        self._columns, self._size, self._counts = observations.centred.take(self.rows, axis=1), size, counts[order]
        self._alike, slots, pairs = [], [], []  # the pairs that lack equally many values, and those (count, pairs)
        for start, stop in pairwise(np.flatnonzero(np.diff(self._counts, prepend=0, append=0)).tolist()):
            missing = np.nonzero(~observations.seen[self.rows[start:stop]])[1].reshape(stop - start, -1).T
            first, second, _ = triangle(len(missing))
            self._alike.append((slice(start, stop), missing, missing * len(rows) + np.arange(start, stop)))
            slots.append(triangle(size)[2][missing[first], missing[second]])
            pairs.append(np.tile(np.arange(start, stop), len(first)))
        self._slots, self.slot, self.pair = slots, np.concatenate(slots, axis=None), np.concatenate(pairs)
        self._in_products = triangle(len(self._columns))[2][triangle(size)[:2]]
        self._by_slot = sparse.csr_array(
            (np.ones(len(self.slot)), (self.slot, np.arange(len(self.slot)))), (len(self._in_products), len(self.slot))
        )

    @remembered
    def __call__(self, state: State) -> _Completed:
        """Under the moments of the last cell of the state, which is that of the complete pairs."""
        precision, coefficients = (np.moveaxis(own[:, :, -1], -1, 0) for own in (state.precision, state.coefficients))
        solving, fits = np.concatenate([precision, -precision @ coefficients], axis=2), len(precision)
        pull, flat = (solving @ self._columns).reshape(fits, -1), precision.reshape(fits, -1)
        columns, lacking, left = self._columns[None].repeat(fits, axis=0), np.empty((fits, len(self.rows))), []
        for pairs, missing, places in self._alike:
            block, pivots = inverse(flat.take(missing[:, None] * self._size + missing, axis=1).transpose(1, 2, 0, 3))
            columns.reshape(fits, -1)[:, places] = -np.einsum("ijfn,fjn->fin", block, pull.take(places, axis=1))
            lacking[:, pairs] = np.log(pivots).sum(axis=0) - len(missing) * np.log(2 * np.pi * np.e)
            left.append(block[triangle(len(missing))[:2]].swapaxes(0, 1).reshape(fits, -1))
        return _Completed(precision, solving, columns, np.hstack(left), lacking)

    def totals(self, found: _Completed, weights: Array) -> tuple[Array, Array]:
        """The expected sums of the cross-products under weights (fits, pairs); and the part that is from the spread."""
        products = (found.columns * weights[:, None]) @ found.columns.swapaxes(1, 2)
        totals, spread = products.T[triangle(len(self._columns))[:2]], self._by_slot @ self._weighted(found, weights).T
        totals[self._in_products] += spread
        return totals, spread

    def _weighted(self, found: _Completed, weights: Array) -> Array:
        return found.left * weights.take(self.pair, axis=1)

    @cached_property
    def _slot_pairs(self) -> Array:
        """Where the product of each two entries of one pair belongs, in a matrix of slots by slots."""
        twos = ((own, *triangle(len(own))[:2]) for own in self._slots)
        return np.concatenate([own[i] * len(self._in_products) + own[j] for own, i, j in twos], axis=None)

    def _spread_squared(self, left: Array, weighted: Array) -> Array:
        """The weighted sum of those products in one fit."""
        products, done, made, count = np.empty(len(self._slot_pairs)), 0, 0, len(self._in_products)
        for slots in self._slots:
            own = slice(done, done := done + slots.size)
            later = left[own].reshape(slots.shape)
            for k, entry in enumerate(weighted[own].reshape(slots.shape)):
                out = products[made : (made := made + later[k:].size)]
                np.multiply(entry, later[k:], out=out.reshape(-1, len(entry)))
        half = np.bincount(self._slot_pairs, products, count**2).reshape(count, count)
        return half + half.T - np.diag(half.diagonal())

    @remembered
    def _squared(self, found: _Completed, weights: Array) -> list[Array]:
        each = zip(found.left, self._weighted(found, weights), found.precision, strict=True)
        return [_between(self._spread_squared(left, weighted), precision).T for left, weighted, precision in each]

    def lost(self, found: _Completed, weights: Array, spread: Array, exact: Array) -> Array:
        """The information that is missing, as `NormalBlock.from_state` takes it: (slots, factors, fits).

        In the observed information it is the variance of the complete pairs' score, by Louis's identity. The expected
        one follows from a pair's precision being K − K V K, where V is the covariance that is left.
        """
        size, (first, second, _), order = self._size, triangle(self._size), self._by_slot.indices
        weighted, pair, width = self._weighted(found, weights), self.pair[order], len(self._columns)
        rest = triangle(width - size)
        rows = np.concatenate([first, np.arange(size).repeat(width - size), size + rest[0]])
        columns = np.concatenate([second, np.tile(np.arange(size, width), size), size + rest[1]])
        lost, edges = np.empty((len(exact), len(first), len(rows))), list(pairwise(self._by_slot.indptr.tolist()))
        each = zip(found.precision, self._squared(found, weights), exact > 0, strict=True)
        for fit, (precision, squared, observed) in enumerate(each):
            own = self._columns[size:]
            own = np.vstack([found.solving[fit] @ found.columns[fit], own]) if observed else own
            own, sums = own.take(pair, axis=1), np.zeros((len(first), width, width))
            scaled, own, used = own * weighted[fit, order], own.T, slice(width - len(own), width)
            for out, (start, stop) in zip(sums[:, used, used], edges, strict=True):
                np.matmul(scaled[:, start:stop], own[start:stop], out=out)
            sums = sums[:, rows, columns]
            sums[:, : len(first)] = 2 * sums[:, : len(first)] + squared if observed else -squared
            lost[fit] = _between(sums, precision)
            if not observed:
                total = _between(spread[:, fit, None], precision)[:, 0]
                lost[fit, :, : len(first)] += np.outer(precision[first, second], 2 * total)
        return np.moveaxis(lost, 0, -1)

    def products(self, found: _Completed, fit: int) -> Array:
        """Each pair's expected cross-products in one fit: (products, pairs)."""
        products = products_of(found.columns[fit])
        products[self._in_products[self.slot], self.pair] += found.left[fit]
        return products


def normal_likelihood(structure: Structure, observations: Observations) -> Likelihood:
    """The quicker form of the likelihood for these pairs."""
    cells, size = NormalLikelihood(structure, observations), observations.traits.shape[1]
    plain = observations.inputs.shape[1] or observations.spread is not None or observations.seen.all()
    return cells if plain or size < 6 or cells.cells * cells.width <= len(cells.cell) / 2 else ManyPatterns(cells)


class ManyPatterns(Likelihood):
    """Its totals have one feature: those of the cells of the common patterns, and then the rare pairs' weights."""

    quick_slope = True

    def __init__(self, cells: NormalLikelihood) -> None:
        super().__init__(cells.structure, observations := cells.observations)
        self._cells, self.cell, self.cells, size = cells, cells.cell, cells.cells, observations.traits.shape[1]
        missing = np.count_nonzero(~observations.seen, axis=1)
        rare = (np.bincount(cells.cell)[cells.cell] <= 2 * size) & (missing > 0) & (missing <= _MOST_MISSING)
        rare &= len(np.unique(cells.cell[rare])) * size**2 > _WORTH_IT
        self._is_complete, self._is_common = missing == 0, ~rare
        self._common = self._joined(rare)
        self._rare, self.work = self._completions(self._common, rare), cells.work
        self.kept = int(np.sum(rare * (size + missing**2))) + 4 * cells.width**2 * bool(self._rare)

    @property
    def together(self) -> int:
        return 8 if self._rare and self._common.work < 40_000 else self._common.together

    def _joined(self, pairs: Array) -> NormalLikelihood:
        """The likelihood in which these pairs are in the complete cells."""
        observations = self.observations
        traits = np.where(pairs[:, None], np.nan_to_num(observations.traits), observations.traits)
        return NormalLikelihood(self.structure, replace(observations, traits=traits)) if pairs.any() else self._cells

    def _completions(self, fewer: NormalLikelihood, pairs: Array) -> dict[NormalBlock, list[Completion]]:
        """Those of some such pairs, by the block that ends with their cell."""
        each = ((block, np.flatnonzero(pairs & (fewer.cell == cells.stop - 1))) for block, cells in fewer.blocks)
        return {
            block: [Completion(self.observations, rows[some]) for some in chunks(len(rows), _PAIRS)]
            for block, rows in each
            if rows.size
        }

    @cached_property
    def _rare_rows(self) -> Array:
        return np.concatenate([np.empty(0, dtype=int), *(own.rows for each in self._rare.values() for own in each)])

    def totals(self, weights: Weights) -> Array:
        common = self._common.totals(weights.among(self._is_common)).reshape(-1, weights.fits)
        return np.vstack([common, weights.dense(self._rare_rows)])[None]

    def _split(self, totals: Array) -> tuple[Array, Array]:
        common, rare = np.split(totals[0], [self._common.width * self._common.cells])
        return common.reshape(self._common.width, self._common.cells, -1), rare

    def mass(self, totals: Array) -> Array:
        common, rare = self._split(totals)
        return self._common.mass(common) + rare.sum(axis=0)

    def _evaluate(self, theta: Array, totals: Array, exact: Array, curved: bool) -> Derivatives:
        return self._derivatives(theta, totals, exact, curved)

    def slope(self, theta: Array, totals: Array) -> tuple[Array, Array]:
        parts = [self._derivatives(theta[:, f], totals[..., f], None, False) for f in chunks(theta.shape[1], 8)]
        return np.hstack([part[0] for part in parts]), np.hstack([part[1] for part in parts])

    def _derivatives(self, theta: Array, totals: Array, exact: Array | None, curved: bool) -> Derivatives:
        """Without `exact`, only the value and the gradient."""
        (common, rare), parts, done = self._split(totals), [], 0
        for block, cells in self._common.blocks:
            state, sums, lacking, lost = block.state(theta), common[:, cells].copy(), np.zeros(theta.shape[1]), None
            for completion in self._rare.get(block, ()):
                found, weights = completion(state), rare[done : (done := done + len(completion.rows))].T.copy()
                completed, spread = completion.totals(found, weights)
                sums[:, -1] += completed
                lacking += np.einsum("fn,fn->f", weights, found.lacking)
                if exact is not None:
                    lost = completion.lost(found, weights, spread, exact) + (0 if lost is None else lost)
            if exact is None:
                value, gradient = block.slope(state, sums)
                parts.append((value + lacking, gradient, lacking))
            else:
                value, gradient, hessian = block.from_state(state, sums, exact, curved, lost)
                parts.append((value + lacking, gradient, hessian))
        return added(parts)

    @cached_property
    def _all_completed(self) -> tuple[NormalLikelihood, dict[NormalBlock, list[Completion]]]:
        complete = self._joined(~self._is_complete)
        return complete, self._rare | self._completions(complete, self._is_common & ~self._is_complete)

    def meat(self, theta: Array, weights: Weights) -> Array:
        """A pair's score is that of a complete one with its expected cross-products."""
        (complete, completions), parts = self._all_completed, []
        for fits in chunks(weights.fits, 8):
            fourth = complete.fourth(weights[fits].among(self._is_complete))
            for block, each in completions.items():
                state = block.state(theta[:, fits])
                for completion in each:
                    found, cell = completion(state), complete.cell[completion.rows[0]]
                    for fit, weight in enumerate(weights[fits].by_fit(completion.rows)):
                        products = complete.folded(completion.products(found, fit))
                        products *= weight
                        fourth[fit, cell] += products @ products.T
            parts.append(complete.meat_from(theta[:, fits], fourth))
        return joined(parts)

    def scores(self, theta: Array, rows: Array) -> Array:
        return self._cells.scores(theta, rows)

    def implied(self, theta: Array) -> tuple[Array, Array]:
        return self._cells.implied(theta)
