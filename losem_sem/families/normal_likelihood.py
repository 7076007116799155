"""The normal likelihood, with missing values, from each cell's weighted sums and cross-products."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ..engine.observations import Observations
from ..engine.program import Function, LinearMap
from ..engine.structure import Structure
from ..optimize.weights import Weights
from ..support import Array, chunks
from ..support.linalg import diagonal, inverse, product, sandwich, transposed, triangle
from .likelihood import Derivatives, KnownGroups


def cross_products(columns: Array) -> Array:
    """The distinct products of each pair's columns (columns, pairs): (pairs, products)."""
    first, second, _ = triangle(len(columns))
    products = np.empty((columns.shape[1], len(first)))
    for rows in chunks(len(products), 30_000 // len(first) + 64):  # so many stay in the processor's cache
        products[rows] = (columns[first, rows] * columns[second, rows]).T
    return products


@lru_cache(maxsize=32)
def _maps(function: Function, size: int, predictors: int) -> tuple[LinearMap, LinearMap]:
    """Into the function's distinct outputs: from the slopes in all of them; and from the precision times the `factors`
    of `from_state`, to the Hessian."""
    (rows, columns, place), between, (distinct, own) = triangle(size), triangle(predictors)[2], function.distinct
    cells, count = len(rows), len(distinct.outputs)
    outputs, entries = cells + size * predictors, []
    factors, mean = outputs + predictors * (predictors + 1) // 2, cells + np.arange(size * predictors).reshape(size, -1)

    def add(k: Array, m: Array, precision: Array, factor: Array, value: float) -> None:
        entries.append(
            np.stack(np.broadcast_arrays(own[k] * count + own[m], precision * factors + factor, value), -1).reshape(
                -1, 3
            )
        )

    a, b, c, d = np.ogrid[:size, :size, :size, :size]
    add(place[a, b], place[c, d], place[a, c], place[b, d], 1.0)
    a, b, c, x = np.ogrid[:size, :size, :size, :predictors]
    add(place[a, b], mean[c, x], place[a, c], mean[b, x], 2.0)
    add(mean[c, x], place[a, b], place[a, c], mean[b, x], 2.0)
    a, x, c, y = np.ogrid[:size, :predictors, :size, :predictors]
    add(mean[a, x], mean[c, y], place[a, c], outputs + between[x, y], 2.0)
    twice = np.append(np.where(rows == columns, 1.0, 2.0), np.ones(outputs - cells))
    slopes = LinearMap(np.column_stack([own, np.arange(outputs), twice]), (count, outputs))
    return slopes, LinearMap(np.vstack(entries), (count * count, cells * factors))


@dataclass(frozen=True)
class State:
    """A block's moments at some parameters. A precision is zero in the rows and columns of missing variables."""

    point: Array
    coefficients: Array
    precision: Array
    log_determinant: Array


class NormalBlock:
    """Cells of one group: its patterns of missing values, and in a parametric model its moderator values too."""

    def __init__(self, function: Function, observations: Observations, examples: Array, spread: float | None = None):
        self.function, self._columns, self._spread = function, observations.centred, observations.spread
        self._basis = observations.basis.at(observations.inputs[examples])
        seen = observations.seen[examples].T
        self._size, self._predictors = len(seen), len(self._columns) - len(seen)
        self._both = (seen[:, None] & seen)[..., None].astype(float)
        self._absent = (~seen)[..., None].astype(float)
        self._constant = np.log(2 * np.pi) * seen.sum(axis=0)[:, None]
        own = observations.inputs[examples].T if observations.inputs.shape[1] else np.empty((0, 1))
        sites = own.shape[1]
        extra = np.empty((0, sites)) if spread is None else np.full((1, sites), spread)
        self.inputs = np.vstack([np.repeat(observations.centres[:, None], sites, axis=1), own, extra])
        rows, columns, self._place = triangle(self._size)
        self._upper = (rows, columns)
        self._distinct, self._own = function.distinct
        self._slopes, self._hessian = _maps(function, self._size, self._predictors)

    def state(self, theta: Array) -> State:
        point = self._basis.point(theta, self.inputs)
        moments = self._distinct.value(point)
        covariance = moments[self._own[self._place]] * self._both
        diagonal(covariance)[...] += self._absent
        precision, pivots = inverse(covariance)
        diagonal(precision)[...] -= self._absent
        coefficients = moments[self._own[len(self._upper[0]) :]].reshape(
            self._size, self._predictors, *moments.shape[1:]
        )
        return State(point, coefficients, precision, np.log(pivots).sum(axis=0) + self._constant)

    def derivatives(self, theta: Array, totals: Array, exact: Array, curved: bool) -> Derivatives:
        return self.from_state(self.state(theta), totals, exact, curved)

    def from_state(self, state: State, totals: Array, exact: Array, curved: bool) -> Derivatives:
        size, precision, coefficients = self._size, state.precision, state.coefficients
        place = triangle(size + self._predictors)[2]
        traits, mixed = totals[place[:size, :size]], totals[place[:size, size:]]
        predictors = totals[place[size:, size:]]
        count = predictors[0, 0]
        residual = mixed - product(coefficients, predictors)
        traits -= product(coefficients, transposed(mixed))
        traits -= product(residual, transposed(coefficients))
        scaled = product(precision, traits)
        value = (count * state.log_determinant + diagonal(scaled).sum(axis=0)).sum(axis=0)
        packed = precision[self._upper]
        expected = packed * count
        misfit = expected - product(scaled, precision)[self._upper]
        solved = product(precision, residual).reshape(-1, *count.shape)
        slope = np.concatenate([misfit, -2 * solved])
        factors = np.concatenate([expected - misfit * (2 * exact), solved * exact, totals[place[size, size] :]])
        if state.point.shape[1] == 1:
            slope = slope.sum(axis=1, keepdims=True)
            products = product(packed, transposed(factors))[:, :, None]
        else:
            products = packed[:, None] * factors
        slope = self._slopes(slope)
        moment_hessian = self._hessian(products.reshape(-1, *slope.shape[1:])).reshape(len(slope), *slope.shape)
        return value, *self._basis.chain(self._distinct, state.point, slope, moment_hessian, curved)

    def row_terms(self, state: State, columns: Array, local: Array, left: Array | None = None) -> tuple[Array, Array]:
        """The −2LL (fits, pairs) and its gradient (fits, P, pairs) of centred `columns` in the cells `local`.

        `left` is their spread (variables, variables, pairs), which the gradient allows for.
        """

        def at_rows(array: Array) -> Array:
            array = array.swapaxes(-1, -2)
            return array if array.shape[-1] == 1 else array.take(local, axis=-1)

        traits, predictors = columns[: self._size, None], columns[self._size :, None]
        precision = at_rows(state.precision)
        residual = traits - (at_rows(state.coefficients) * predictors).sum(axis=1)
        solved = np.einsum("ij...,j...->i...", precision, residual)
        value = at_rows(state.log_determinant) + np.einsum("i...,i...->...", solved, residual)
        rows, cols = self._upper
        spread = precision[self._upper] - solved[rows] * solved[cols]
        if left is not None:
            spread = spread - sandwich(precision, left[:, :, None])[self._upper]
        slope = self._slopes(np.concatenate([spread, (solved[:, None] * (-2 * predictors)).reshape(-1, *value.shape)]))
        jacobian = self._distinct.jacobian(state.point)
        if jacobian.shape[2] == 1:
            scores = jacobian[:, :, 0].T @ slope.swapaxes(0, 1)
        else:
            scores = np.einsum("kp...,k...->p...", at_rows(jacobian), slope).swapaxes(0, 1)
        return value, self._basis.scores(scores, local)

    def scores(self, theta: Array, rows: Array, local: Array) -> Array:
        left = None if self._spread is None else self._spread[rows].T
        return self.row_terms(self.state(theta), self._columns[:, rows], local, left)[1]


class NormalLikelihood(KnownGroups):
    """Full-information maximum likelihood for groups of known zygosity."""

    def __init__(self, structure: Structure, observations: Observations) -> None:
        super().__init__(structure, observations, [observations.seen, observations.inputs])
        size, width = observations.traits.shape[1], len(observations.centred)
        self.count = int(triangle(width)[2][size, size])
        outputs = len(structure.moments[0].outputs)
        self.work = self.widest * (outputs**2 if observations.inputs.shape[1] else size**2) + outputs**2 // 3

    def _block(self, examples: Array) -> NormalBlock:
        return NormalBlock(self.structure.moments[self.observations.group[examples[0]]], self.observations, examples)

    def _products(self, rows: slice) -> Array:
        columns, spread = self.observations.centred, self.observations.spread
        products = cross_products(columns[:, rows])
        if spread is not None:
            first, second, _ = triangle(spread.shape[1])
            products[:, triangle(len(columns))[2][first, second]] += spread[rows, first, second]
        return products

    @cached_property
    def _all_features(self) -> Array | None:
        columns = self.observations.centred
        return self._products(slice(None)) if columns.size * len(columns) < 20_000_000 else None

    def _features(self, rows: slice) -> Array:
        kept = self._all_features
        return self._products(rows) if kept is None else kept[rows]

    def totals(self, weights: Weights) -> Array:
        return weights.sums(self._features, self.cell, self.cells)

    def meat(self, theta: Array, weights: Weights) -> Array:
        """A score is linear in the pair's cross-products, so with few cells their products suffice for all pairs."""
        columns = self.observations.centred
        first, second, _ = triangle(len(columns))
        width, pairs = len(first), len(self.cell)
        if weights.fits < 4 or self.cells * width > pairs / 2:
            return super().meat(theta, weights)
        # The scores of a few made-up pairs, with independent cross-products, reveal the linear map.
        constant = self.observations.traits.shape[1]
        steps = np.diag(np.abs(columns[:, :: max(pairs // 500, 1)]).mean(axis=1) + 1e-3 * np.abs(columns).max(axis=1))
        probes = steps[:, first] + steps[:, second]
        probes[constant] = 1
        size = np.abs(cross_products(probes)).max(axis=0)
        unmix = np.linalg.inv(cross_products(probes) / size).T / size
        meat = np.zeros((weights.fits, len(theta), len(theta)))
        for many in chunks(weights.fits, 20_000_000 // (self.cells * width**2)):
            fourth = weights[many].squared().squares(self._features, self.cell, self.cells)
            for block, cells in self.blocks:
                assert isinstance(block, NormalBlock)
                count = cells.stop - cells.start
                tiled, local = np.tile(probes, count), np.repeat(np.arange(count), width)
                for fits in chunks(len(fourth), 100_000 // (count * width**2)):
                    scores = block.row_terms(block.state(theta[:, many][:, fits]), tiled, local)[1]
                    maps = (scores.reshape(-1, width) @ unmix).reshape(-1, len(theta), count, width)
                    filled = (maps.swapaxes(1, 2) @ fourth[fits, cells]).swapaxes(1, 2)
                    meat[many][fits] += filled.reshape(scores.shape) @ maps.reshape(scores.shape).swapaxes(1, 2)
        return np.moveaxis(meat, 0, -1)
