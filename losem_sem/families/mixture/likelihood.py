"""The likelihood of pairs whose class is unknown: their zygosity, and under kurtosis the size of their difference."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np
from scipy import sparse

from ...engine.observations import Observations
from ...engine.program import Function
from ...engine.structure import Structure
from ...optimize.weights import Weights, gatherer
from ...support import Array, chunks, distinct_rows
from ...support.linalg import cross_products
from ...syntax.algebra import ZERO, symbol, total
from ..likelihood import Derivatives, Likelihood
from ..normal_block import NormalBlock, State

_SCALES = 5
_SCALE = "\1scale"


@cache
def scale_mixture(kurtosis: float) -> tuple[tuple[float | None, float], ...]:
    """Variances with mean 1, and their probabilities, whose mixture of normals has this excess kurtosis.

    They are the Gauss-Hermite points of a log-normal variance. Its kurtosis is three times their variance.
    """
    if kurtosis == 0:
        return ((None, 1.0),)
    points, chances = np.polynomial.hermite_e.hermegauss(_SCALES)
    chances = chances / chances.sum()
    widths = np.linspace(0, 1.5, 3001)[:, None]
    variances = np.exp(widths * points) / (np.exp(widths * points) @ chances)[:, None]
    chosen = np.exp(np.interp(kurtosis / 3, variances**2 @ chances - 1, widths[:, 0]) * points)
    return tuple(zip((chosen / (chosen @ chances)).tolist(), chances.tolist(), strict=True))


@lru_cache(maxsize=64)
def _scaled_moments(structure: Structure) -> list[Function]:
    """Each group's moments, with the variance of the twins' differences multiplied by one more input."""
    names, contrast = structure.observed, {}
    for first, second in (*structure.table.twins, *(both[::-1] for both in structure.table.twins)):
        contrast[names[first]] = {names[first]: 0.5, names[second]: -0.5}
    functions = []
    for cells, means in zip(structure.covariances, structure.means, strict=True):
        outputs = []
        for (row, column), cell in cells.items():
            difference = total(
                cells.get((a, b), cells.get((b, a), ZERO)) * (u * v)
                for a, u in contrast.get(row, {}).items()
                for b, v in contrast.get(column, {}).items()
            )
            outputs.append(cell + difference * (symbol(_SCALE) - 1))
        slopes = [slope for mean in means for slope in mean]
        functions.append(structure.function([*outputs, *slopes], [*structure.inputs, _SCALE]))
    return functions


def posterior_of(logs: Array) -> tuple[Array, Array]:
    """From each class's log prior and log density, in whose place it is put; and the pairs' −2LL."""
    logs -= (highest := logs.max(axis=0))
    if len(logs) == 2:  # of which one is now zero, and needs no exponential
        np.maximum(logs == 0, np.exp(np.maximum(logs[0] + logs[1], -300)), out=logs)
    else:
        np.exp(np.maximum(logs, -300, out=logs), out=logs)
    logs *= 1 / (density := logs.sum(axis=0))
    highest += np.log(density, out=density)
    return logs, np.multiply(highest, -2, out=highest)


@dataclass
class _Class:
    """One class of pair within some rows: the places of those who may be in it, and their log prior."""

    block: NormalBlock
    group: int
    places: Array | slice
    columns: Array
    local: Array
    log_prior: Array

    @cached_property
    def gather(self) -> sparse.csr_array:
        return gatherer(cross_products(self.columns), self.local, int(self.local.max()) + 1).tocsr()


class MixtureLikelihood(Likelihood):
    """Given each pair's posterior class probabilities, which are weights, the normal likelihood does the rest."""

    expected = False

    def __init__(self, structure: Structure, observations: Observations, kurtosis: float) -> None:
        super().__init__(structure, observations)
        self._scales = scale_mixture(kurtosis)
        self._functions = _scaled_moments(structure) if kurtosis else structure.moments
        self._example, self.cell = distinct_rows([*observations.seen.T, *observations.inputs.T])
        self.cells = len(self.cell)
        self._pieces = list(chunks(self.cells, 4_000 if observations.inputs.shape[1] else 8_000))
        self.work = self._pieces[0].stop * (25 if observations.inputs.shape[1] else 1) * len(observations.centred) // 3

    def _classes(self, rows: Array) -> Iterator[_Class]:
        for group, chances in enumerate(self.observations.chances[rows].T):
            if chances.any():
                places = slice(None) if chances.all() else np.flatnonzero(chances)
                used, local = np.unique(self.cell[rows[places]], return_inverse=True)
                columns = self.observations.centred[:, rows[places]]
                for spread, chance in self._scales:
                    block = NormalBlock(self._functions[group], self.observations, self._example[used], spread)
                    yield _Class(block, group, places, columns, local, np.log(chances[places] * chance))

    @cached_property
    def _parts(self) -> list[tuple[slice, list[_Class]]]:
        return [(rows, list(self._classes(np.arange(rows.start, rows.stop)))) for rows in self._pieces]

    def totals(self, weights: Weights) -> Array:
        return weights.dense(slice(None))[None]

    @staticmethod
    def _posterior(
        theta: Array, classes: list[_Class], count: int
    ) -> tuple[list[State], list[Array], Array, Array, Array]:
        """Each class's state and scores, the posterior (classes, fits, pairs), and the pairs' −2LL and scores."""
        states = [item.block.state(theta) for item in classes]
        logs = np.full((len(classes), theta.shape[1], count), -np.inf)
        scores = []
        for log, item, state in zip(logs, classes, states, strict=True):
            value, score = item.block.row_terms(state, item.columns, item.local)
            log[:, item.places] = item.log_prior - value / 2
            scores.append(score)
        posterior, values = posterior_of(logs)
        mean = np.zeros((theta.shape[1], len(theta), count))
        for chance, item, score in zip(posterior, classes, scores, strict=True):
            mean[..., item.places] += score * chance[:, None, item.places]
        return states, scores, posterior, values, mean

    def _evaluate(self, theta: Array, totals: Array, exact: Array, curved: bool) -> Derivatives:
        size, fits = theta.shape
        value, gradient, hessian = np.zeros(fits), np.zeros((size, fits)), np.zeros((size, size, fits))
        for rows, classes in self._parts:
            weights = np.ascontiguousarray(totals[0, rows].T)
            states, scores, posterior, values, mean = self._posterior(theta, classes, weights.shape[1])
            value += np.einsum("fn,fn->f", weights, values)
            # Louis's identity: what is lost by not knowing the class is the variance of the score across classes.
            lost = -(mean * weights[:, None]) @ mean.swapaxes(1, 2)
            for item, state, score, chance in zip(classes, states, scores, posterior, strict=True):
                shares = (weights * chance)[:, item.places]
                moments = (item.gather @ shares.T).reshape(-1, int(item.local.max()) + 1, fits)
                _, slope, moment_hessian = item.block.from_state(state, moments, exact, curved)
                gradient += slope
                hessian += moment_hessian
                lost += (score * shares[:, None]) @ score.swapaxes(1, 2)
            hessian -= np.moveaxis(lost, 0, -1) * (exact / 2)
        return value, gradient, hessian

    def scores(self, theta: Array, rows: Array) -> Array:
        return self._posterior(theta, list(self._classes(rows)), len(rows))[4]

    def group_chances(self, theta: Array) -> Array:
        chances = np.zeros(self.observations.chances.shape)
        for rows, classes in self._parts:
            posterior = self._posterior(theta, classes, rows.stop - rows.start)[2]
            for item, chance in zip(classes, posterior, strict=True):
                chances[rows, item.group] += chance[0]
        return np.where(self.observations.chances > 0, chances, 0.0)
