"""The liability-threshold likelihood, from the weighted count of pairs in each combination of categories."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from ...engine.observations import Observations
from ...optimize.weights import Weights
from ...support import Array
from ...support.bivariate import Rectangle
from ...support.linalg import cross_products
from ...support.normal import FAR
from ..likelihood import Derivatives, KnownGroups
from .structure import LiabilityStructure

_ONE_BLOCK = 100  # cells, up to which a call for each group would take longer than the work on them
_OPEN = FAR * np.array([-1, 1, -1, 1])[:, None, None]
_function = lru_cache(maxsize=64)(LiabilityStructure.liability)


class _Block:
    """Some cells. `theta` ends with five moments of the twins' known shifts, for each group."""

    def __init__(self, structure: LiabilityStructure, observations: Observations, examples: Array) -> None:
        groups, categories = np.unique(own := observations.group[examples]), len(structure.numbers) + 1
        self.function, self._groups = _function(structure, tuple(groups.tolist())), own if len(groups) > 1 else groups
        self._basis = observations.basis.at(observations.inputs[examples])
        numbers = np.arange(1, categories)[:, None]
        picks = [numbers == level + side for level in observations.traits[examples].T for side in (0, 1)]
        self._finite = np.array([pick.any(axis=0) for pick in picks])
        self._offset = np.zeros((2, 1))
        if observations.offset is not None and observations.inputs.shape[1]:  # each cell has a moderator of its own
            self._offset = observations.offset[examples].T
        self.inputs = np.vstack(
            [observations.covariates[examples].T, observations.inputs[examples].T, *picks, groups[:, None] == own]
        )

    def limits(self, theta: Array) -> tuple[Array, Array]:
        """The point of the free parameters, and the function's outputs there."""
        point = self._basis.point(theta, self.inputs)
        return point, self.function.value(point)

    def _terms(self, theta: Array) -> tuple[Array, Array, Array, Array]:
        """The point, and each cell's −2 log probability with its gradient and Hessian in the function's outputs."""
        size = self._basis.size(len(self.function.parameters))
        point, limits = self.limits(theta[:size])
        # Within a window the twins' shifts are two more normal variables, with these means and covariances.
        shifts = theta[size + 5 * self._groups + np.arange(5)[:, None]]
        limits[:4] -= (shifts[:2] + self._offset[..., None])[[0, 0, 1, 1]]
        limits[4] += shifts[3]
        first, second = (1 + shifts[[2, 4]]) ** -0.5
        factor = np.array([first, first, second, second, first * second])
        limits = limits * factor
        cell = Rectangle(np.where(self._finite[..., None], limits[:4], _OPEN), limits[4])
        chance, gradient, hessian = cell.chance, cell.gradient, cell.hessian
        gradient *= factor / chance
        hessian *= factor * factor[:, None] / chance
        return point, -2 * np.log(chance), -2 * gradient, -2 * hessian

    def derivatives(self, theta: Array, totals: Array, exact: Array, curved: bool) -> Derivatives:
        point, value, slope, moment_hessian = self._terms(theta)
        counts = totals[0]
        empty = ~np.isfinite(value + slope.sum(axis=0)) & (np.abs(counts) <= 1e-9 * counts.sum(axis=0))
        if empty.any():
            value[empty] = slope[:, empty] = moment_hessian[:, :, empty] = 0
        moment_hessian = (slope * slope[:, None] / 2 + moment_hessian * exact) * counts
        derivatives = self._basis.chain(self.function, point, slope * counts, moment_hessian, curved)
        return (value * counts).sum(axis=0), *derivatives

    def cell_scores(self, theta: Array) -> Array:
        point, _, slope, _ = self._terms(theta)
        slope = np.nan_to_num(slope, posinf=0, neginf=0)
        scores = np.einsum("kp...,k...->p...", self.function.jacobian(point), slope).transpose(2, 0, 1)
        return self._basis.scores(scores, slice(None))

    def scores(self, theta: Array, rows: Array, local: Array) -> Array:
        return self.cell_scores(theta).take(local, axis=-1)


class LiabilityLikelihood(KnownGroups[_Block]):
    """One ordinal trait of two twins, in closed form. A lone twin's cell has no limits for the co-twin."""

    structure: LiabilityStructure

    def __init__(self, structure: LiabilityStructure, observations: Observations) -> None:
        levels = np.where(observations.seen, observations.traits + 1, 0).astype(int)
        super().__init__(structure, observations, [levels, observations.covariates, observations.inputs])
        self.work = int(np.bincount(observations.group[self._example]).max().clip(max=self.widest)) * 10
        offset = None if observations.inputs.shape[1] else observations.offset
        shifts = np.empty((0, len(levels))) if offset is None else offset.T
        self._features = cross_products(np.vstack([np.ones(len(levels)), shifts]))
        self._members = np.eye(len(structure.table.kins))[observations.group[self._example]].T

    def _block(self, examples: Array) -> _Block:
        return _Block(self.structure, self.observations, examples)

    def _pieces(self, examples: Array) -> Iterator[slice]:
        return iter([slice(0, len(examples))]) if self.cells <= _ONE_BLOCK else super()._pieces(examples)

    def totals(self, weights: Weights) -> Array:
        return weights.sums(self._features.__getitem__, self.cell, self.cells)

    def _extended(self, theta: Array, totals: Array) -> Array:
        moments = np.zeros((5, len(self._members), theta.shape[1]))
        if len(totals) > 1:
            sums = self._members @ totals
            moments = sums[1:] / np.where(sums[0] > 0, sums[0], np.inf)
            moments[2:] -= moments[[0, 0, 1]] * moments[[0, 1, 1]]
            moments[2:] *= (moments[2] > 0) & (moments[4] > 0)  # local-linear weights leave no spread
        return np.vstack([theta, *moments.swapaxes(0, 1)])

    def given(self, theta: Array, weights: Weights) -> Array:
        return self._extended(theta, self.totals(weights))

    def _evaluate(self, theta: Array, totals: Array, exact: Array, curved: bool) -> Derivatives:
        return super()._evaluate(self._extended(theta, totals), totals, exact, curved)

    def meat(self, theta: Array, weights: Weights) -> Array:
        """Pairs in one cell have the same score, so their squared weights can be added first."""
        if self.cells > len(self.cell) / 4:
            return super().meat(theta, weights)
        theta, squares = self.given(theta, weights), self.totals(weights.squared)[0]
        meat = np.zeros(1)
        for block, cells in self.blocks:
            scores = block.cell_scores(theta)
            meat = meat + (scores * squares[cells].T[:, None]) @ scores.swapaxes(1, 2)
        return np.moveaxis(meat, 0, -1)
