"""The normal −2LL of some cells, and its derivatives, from their weighted sums and cross-products."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ..engine.observations import Observations
from ..engine.program import Function, LinearMap
from ..optimize.solver import Derivatives
from ..support import Array
from ..support.arrays import stretches
from ..support.linalg import diagonal, inverse, product, sandwich, transposed, triangle
from ..support.memory import remembered


@lru_cache(maxsize=32)
def _maps(function: Function, size: int, predictors: int) -> tuple[LinearMap, LinearMap]:
    """Into the function's distinct outputs: from the slopes in all of them; and from the precision times the `factors`
    of `from_state`, to the Hessian. Either comes group by group."""
    (rows, columns, place), between, (distinct, own) = triangle(size), triangle(predictors)[2], function.distinct
    cells, count = len(rows), len(distinct.outputs)
    outputs, entries = cells + size * predictors, []
    factors, mean = outputs + predictors * (predictors + 1) // 2, cells + np.arange(size * predictors).reshape(size, -1)
    groups = len(own) // outputs

    def add(k: Array, m: Array, precision: Array, factor: Array, value: float) -> None:
        for group, places in enumerate(own.reshape(groups, -1)):
            entry = places[k] * count + places[m], (group * cells + precision) * factors + factor, value
            entries.append(np.stack(np.broadcast_arrays(*entry), -1).reshape(-1, 3))

    a, b, c, d = np.ogrid[:size, :size, :size, :size]
    add(place[a, b], place[c, d], place[a, c], place[b, d], 1.0)
    a, b, c, x = np.ogrid[:size, :size, :size, :predictors]
    add(place[a, b], mean[c, x], place[a, c], mean[b, x], 2.0)
    add(mean[c, x], place[a, b], place[a, c], mean[b, x], 2.0)
    a, x, c, y = np.ogrid[:size, :predictors, :size, :predictors]
    add(mean[a, x], mean[c, y], place[a, c], outputs + between[x, y], 2.0)
    twice = np.tile(np.append(np.where(rows == columns, 1.0, 2.0), np.ones(outputs - cells)), groups)
    slopes = LinearMap(np.column_stack([own, np.arange(len(own)), twice]), (count, len(own)))
    return slopes, LinearMap(np.vstack(entries), (count * count, groups * cells * factors))


@dataclass(frozen=True)
class State:
    """A block's moments at some parameters. A precision is zero in the rows and columns of missing variables."""

    point: Array
    coefficients: Array
    precision: Array
    log_determinant: Array

    @cached_property
    def solving(self) -> Array:
        """From a pair's columns to the precision times its residuals."""
        return np.concatenate([self.precision, -product(self.precision, self.coefficients)], axis=1)


class NormalBlock:
    """Cells of one group: its patterns of missing values, and in a parametric model its moderator values too.

    For the derivatives of their sum alone, they can be those of all groups, and the `function` all of theirs in turn.
    """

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
        self._distinct, own = function.distinct
        self._slopes, self._hessian = _maps(function, self._size, self._predictors)
        by_group = own.reshape(-1, len(rows) + self._size * self._predictors)
        group = observations.group[examples] if len(by_group) > 1 else np.zeros(1, dtype=int)
        self._groups = stretches(group) if len(by_group) > 1 else [slice(None)]
        self._places = (
            by_group[group].T[self._place],
            by_group[group].T[len(rows) :].reshape(self._size, -1, len(group)),
        )

    def moments(self, theta: Array) -> tuple[Array, Array, Array]:
        """The function's point, and the covariances and the means' coefficients there."""
        moments = self._basis.value(self._distinct, point := self._basis.point(theta, self.inputs))
        covariance, coefficients = (moments.take(own, axis=0) for own in self._places)
        shape = self._size, -1, covariance.shape[2] * covariance.shape[3], theta.shape[1]
        return point, covariance.reshape(shape), coefficients.reshape(shape)

    @remembered
    def state(self, theta: Array) -> State:
        point, covariance, coefficients = self.moments(theta)
        covariance = covariance * self._both
        diagonal(covariance)[...] += self._absent
        precision, pivots = inverse(covariance)
        diagonal(precision)[...] -= self._absent
        return State(point, coefficients, precision, np.log(pivots).sum(axis=0) + self._constant)

    def derivatives(self, theta: Array, totals: Array, exact: Array, curved: bool) -> Derivatives:
        return self.from_state(self.state(theta), totals, exact, curved)

    def _terms(self, state: State, totals: Array) -> tuple[Array, Array, Array, Array]:
        """The value, its slope in the distinct moments, and each cell's misfit and solved residuals."""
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
        misfit = precision[self._upper] * count - product(scaled, precision)[self._upper]
        solved = product(precision, residual).reshape(-1, *count.shape)
        slope = np.concatenate([misfit, -2 * solved])
        if state.point.shape[1] == 1:
            slope = np.concatenate([slope[:, own].sum(axis=1, keepdims=True) for own in self._groups])
        return value, self._slopes(slope), misfit, solved

    def slope(self, state: State, totals: Array) -> tuple[Array, Array]:
        value, slope, _, _ = self._terms(state, totals)
        return value, self._basis.slope(self._distinct, state.point, slope)

    def from_state(
        self, state: State, totals: Array, exact: Array, curved: bool, lost: Array | None = None
    ) -> Derivatives:
        """The Hessian is linear in the products of the precisions with some factors. Any are `lost` from their sum."""
        value, slope, misfit, solved = self._terms(state, totals)
        packed, predictors = state.precision[self._upper], totals[-len(triangle(self._predictors)[0]) :]
        factors = np.concatenate([packed * predictors[0] - misfit * (2 * exact), solved * exact, predictors])
        if state.point.shape[1] == 1:
            products = np.concatenate([product(packed[:, own], transposed(factors[:, own])) for own in self._groups])
            products = (products if lost is None else products - lost)[:, :, None]
        else:
            products = packed[:, None] * factors
        moment_hessian = self._hessian(products.reshape(-1, *slope.shape[1:])).reshape(len(slope), *slope.shape)
        return value, *self._basis.chain(self._distinct, state.point, slope, moment_hessian, curved)

    def value_maps(self, state: State) -> Array:
        """From a pair's cross-products to its −2LL: (fits, cells, products)."""
        first, second, place = triangle(self._size + self._predictors)
        form = np.concatenate([state.solving, -product(transposed(state.coefficients), state.solving)])[first, second]
        form[place[self._size, self._size]] += state.log_determinant
        return form.T * np.where(first == second, 1, 2)

    def parameter_maps(self, state: State) -> Array:
        """The same to its score: (fits, cells, P, products)."""
        every = np.arange(len(triangle(self._size + self._predictors)[0]))
        return self._distinct.jacobian(state.point).transpose(3, 2, 1, 0) @ self.score_maps(state, every)

    def score_maps(self, state: State, which: Array) -> Array:
        """From these of a pair's cross-products to its slopes in the distinct moments: (fits, cells, slopes, which)."""
        size, (rows, columns), (first, second, place) = self._size, self._upper, triangle(self._size + self._predictors)
        first, second, precision, solving = first[which], second[which], state.precision, state.solving
        left, right = solving[:, first] * np.where(first == second, -0.5, -1)[:, None, None], solving[:, second]
        of_covariances = left[rows] * right[columns]
        of_covariances += left[columns] * right[rows]
        of_covariances[:, which == place[size, size]] += precision[self._upper][:, None]
        is_first, is_second = (np.arange(size, len(place))[:, None] == own for own in (first, second))
        of_means = 2 * left[:, None] * is_second[..., None, None]
        of_means -= right[:, None] * (is_first * np.where(first == second, 1, 2))[..., None, None]
        maps = self._slopes(np.concatenate([of_covariances, of_means.reshape(-1, *of_covariances.shape[1:])]))
        return np.ascontiguousarray(maps.transpose(3, 2, 0, 1))

    def in_parameters(self, state: State, matrix: Array) -> Array:
        """A matrix (moments, moments, fits) in the distinct moments that all cells share, as one in the parameters."""
        return sandwich(transposed(self._distinct.jacobian(state.point)[:, :, 0]), matrix)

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
        if separated := self._basis.separated(self._distinct, state.point):
            return value, separated.scores(state.point, slope, local)
        if (jacobian := self._distinct.jacobian(state.point)).shape[2] == 1:
            scores = jacobian[:, :, 0].T @ slope.swapaxes(0, 1)
        else:
            scores = np.einsum("kp...,k...->p...", at_rows(jacobian), slope).swapaxes(0, 1)
        return value, self._basis.scores(scores, local)

    def scores(self, theta: Array, rows: Array, local: Array) -> Array:
        left = None if self._spread is None else self._spread[rows].T
        return self.row_terms(self.state(theta), self._columns[:, rows], local, left)[1]
