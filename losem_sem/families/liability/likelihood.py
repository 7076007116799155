"""The liability-threshold likelihood, from the weighted count of pairs in each combination of categories."""

from collections.abc import Iterator

import numpy as np

from ...engine.observations import Observations
from ...engine.program import LinearMap
from ...engine.structure import Structure
from ...optimize.weights import Weights
from ...support import Array, chunks
from ...support.bivariate import Rectangle
from ...support.linalg import cross_products, product, summed_sandwich, transposed
from ...support.memory import remembered
from ...support.normal import FAR
from ..intervals.moments import Moments, moments_of
from ..likelihood import BLOCK, Derivatives, KnownGroups, in_one_order

_FEWEST = 36  # cells in a group, below which a fit takes no less time
_OPEN = FAR * np.array([-1, 1, -1, 1])[:, None]


class _Block:
    """Some cells. Their five arguments, each twin's lower and upper limit and the correlation, are linear in the
    `moments`. `theta` may end with five moments of the twins' known shifts, for each group."""

    def __init__(self, moments: Moments, observations: Observations, examples: Array) -> None:
        self.function, self._group, cells = moments.function, observations.group[examples], len(examples)
        self._basis = observations.basis.at(inputs := observations.inputs[examples])
        sites = cells if inputs.size else 1
        self.inputs = np.vstack([observations.centres[:, None].repeat(sites, 1), inputs.T[:, :sites]])
        numbers = observations.traits[examples].T.repeat(2, axis=0) - [[1], [0], [1], [0]]
        finite = (numbers >= 0) & (numbers < moments.counts[0])
        outputs = np.zeros((5, cells, moments.limit.shape[-1]), dtype=int)
        outputs[:4] = moments.limit[self._group, [[0], [0], [1], [1]], np.where(finite, numbers, 0).astype(int)]
        outputs[:4] *= finite[..., None]
        outputs[4, :, 0] = moments.covariance[self._group, 0, 1]
        argument, cell, predictor = where = np.nonzero(outputs)
        places = argument * cells + cell, outputs[where] * sites + cell % sites
        values, shape = (
            observations.centred[2 + predictor, examples[cell]],
            (5 * cells, len(self.function.outputs) * sites),
        )
        self._forth = LinearMap(np.column_stack([*places, values]), shape)
        self._back = LinearMap(np.column_stack([*places[::-1], values]), shape[::-1])
        # Where each cell has a moderator of its own, it also has its own shifts.
        shifts = (
            observations.offset[examples].T.repeat(2, axis=0) if observations.offset is not None and inputs.size else 0
        )
        self._finite, self._beyond = finite[..., None], np.where(finite, -shifts, _OPEN)[..., None]

    @remembered
    def _terms(self, theta: Array) -> tuple[Array, Rectangle, Array]:
        """The function's point, each cell's rectangle, and the factors by which its arguments were standardised."""
        size, fits = self._basis.size(len(self.function.parameters)), theta.shape[1]
        point, factor = self._basis.point(theta[:size], self.inputs), np.ones((1, 1, 1))
        arguments = self._forth(self.function.value(point).reshape(-1, fits)).reshape(5, -1, fits)
        arguments[:4] += self._beyond
        if len(theta) > size:
            # Within a window the twins' shifts are two more normal variables, with these means and covariances.
            shifts = theta[size + 5 * self._group + np.arange(5)[:, None]]
            first, second = (1 + shifts[[2, 4]]) ** -0.5
            factor = np.array([first, first, second, second, first * second])
            arguments[:4] -= shifts[[0, 0, 1, 1]]
            arguments[4] += shifts[3]
            arguments *= factor
            arguments[:4] = np.where(self._finite, arguments[:4], self._beyond)
        return point, Rectangle(arguments[:4], arguments[4]), factor

    def _jacobians(self, point: Array) -> tuple[Array, Array]:
        """That of the function, and that of the arguments: (5, P, cells, fits)."""
        _, size, _, fits = (jacobian := self.function.jacobian(point)).shape
        own = self._forth(jacobian.swapaxes(1, 2).reshape(-1, size, fits))
        return jacobian, own.reshape(5, -1, size, fits).swapaxes(1, 2)

    def derivatives(self, theta: Array, totals: Array, exact: Array, curved: bool) -> Derivatives:
        (point, cell, factor), counts = self._terms(theta), totals[0]
        value, slope, hessian = np.log(cell.chance), cell.gradient * (factor / cell.chance), cell.hessian
        hessian *= factor * factor[:, None] * (exact / cell.chance)
        if not (known := np.isfinite(value + slope.sum(axis=0))).all():
            empty = ~known & (np.abs(counts) <= 1e-9 * counts.sum(axis=0))
            value[empty] = slope[:, empty] = hessian[:, :, empty] = 0
        hessian -= slope * slope[:, None]
        hessian *= (weights := -2 * counts)
        jacobian, own = self._jacobians(point)
        own = np.broadcast_to(own, (*own.shape[:3], len(exact)))
        if self._basis.by_site:
            local = product(transposed(own), product(hessian, own))
        else:
            local = summed_sandwich(own, hessian)[1][:, :, None]
        slope = self._back((slope * weights).reshape(-1, len(exact))).reshape(-1, *point.shape[1:])
        return (value * weights).sum(axis=0), *self._basis.derivatives(
            self.function, point, slope, local, curved, jacobian
        )

    def cell_scores(self, theta: Array) -> Array:
        point, cell, factor = self._terms(theta)
        slope = np.nan_to_num(cell.gradient * (-2 * factor / cell.chance), posinf=0, neginf=0)
        scores = np.einsum("kp...,k...->p...", self._jacobians(point)[1], slope).transpose(2, 0, 1)
        return self._basis.scores(scores, slice(None))

    def scores(self, theta: Array, rows: Array, local: Array) -> Array:
        return self.cell_scores(theta).take(local, axis=-1)


def _levels(observations: Observations) -> Array:
    return np.fmax(observations.traits + 1, 0).astype(int)


class LiabilityLikelihood(KnownGroups[_Block]):
    """One ordinal trait of two twins, in closed form. A lone twin's cell has no limits for the co-twin."""

    def __init__(self, structure: Structure, observations: Observations) -> None:
        self._moments, offset = moments_of(structure, standardised=True), observations.offset
        # Nothing may tell the twins apart, as the shifts of a window are taken together for each of them.
        alike = (self._moments.limit[:, 0] == self._moments.limit[:, 1]).all()
        if alike and (offset is None or (offset[:, 0] == offset[:, 1]).all()):
            observations = in_one_order(structure, observations, _levels(observations))
        super().__init__(structure, observations, [_levels(observations), observations.covariates, observations.inputs])
        self.work = 10 * int(np.bincount(observations.group[self._example]).max().clip(_FEWEST, BLOCK))
        self.kept = 40 * self.cells
        offset = None if observations.inputs.shape[1] else observations.offset
        shifts = np.empty((0, len(self.cell))) if offset is None else offset.T
        self._features = cross_products(np.vstack([np.ones(len(self.cell)), shifts]))
        self._members = np.eye(len(structure.table.kins))[observations.group[self._example]].T

    def _block(self, examples: Array) -> _Block:
        return _Block(self._moments, self.observations, examples)

    def _pieces(self, examples: Array) -> Iterator[slice]:
        return chunks(len(examples), BLOCK)

    def implied(self, theta: Array) -> tuple[Array, Array]:
        return self._moments.implied(theta, self.observations.centres)

    def totals(self, weights: Weights) -> Array:
        return weights.sums(self._features.__getitem__, self.cell, self.cells)

    def _extended(self, theta: Array, totals: Array) -> Array:
        if len(totals) == 1:
            return theta
        sums = self._members @ totals
        moments = sums[1:] / np.where(sums[0] > 0, sums[0], np.inf)
        moments[2:] -= moments[[0, 0, 1]] * moments[[0, 1, 1]]
        moments[2:] *= (moments[2] > 0) & (moments[4] > 0)  # local-linear weights leave no spread
        return np.vstack([theta, *moments.swapaxes(0, 1)])

    def given(self, theta: Array, weights: Weights) -> Array:
        return self._extended(theta, self.totals(weights)) if self._features.shape[1] > 1 else theta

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
