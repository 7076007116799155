"""What all likelihoods share: pairs sorted into cells, their totals, and their scores."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Protocol

import numpy as np

from ..engine.observations import Observations
from ..engine.program import Function
from ..engine.structure import Structure
from ..optimize.solver import Derivatives
from ..optimize.weights import Weights
from ..support import Array, chunks, distinct_rows
from ..support.arrays import stretches
from ..support.linalg import joined

_CACHED = 40_000  # numbers in one working array, so that several stay in the processor's cache
_KEPT = 10_000_000  # numbers that are remembered at once
BLOCK = 4_000  # cells


def added(parts: list[Derivatives]) -> Derivatives:
    value, gradient, hessian = (sum(part[1:], part[0]) for part in zip(*parts, strict=True))
    return value, gradient, hessian


def in_one_order(structure: Structure, observations: Observations, keys: Array) -> Observations:
    """If the twins are exchangeable, the same pairs with that twin first whose `keys` (pairs, variables) are higher.

    Cells that are mirror images of each other then become one.
    """
    if (order := structure.mirror) is None or observations.inputs.shape[1]:
        return observations
    places = (keys.max() + 1.0) ** -np.arange(keys.shape[1])
    lower = keys @ (places - places[order[: len(places)]]) < 0
    return observations.mirrored(lower, order) if lower.any() else observations


def outer_sum(scores: Iterable[Array]) -> Array:
    """The sum (P, P, fits) of the outer products of scores that come in parts (fits, P, units)."""
    return np.moveaxis(np.asarray(sum(part @ part.swapaxes(1, 2) for part in scores)), 0, -1)


class Block(Protocol):
    """Some cells of one group, whose moments are a `function` of the parameters and of their `inputs`."""

    function: Function
    inputs: Array

    def derivatives(self, theta: Array, totals: Array, exact: Array, curved: bool) -> Derivatives: ...

    def scores(self, theta: Array, rows: Array, local: Array) -> Array: ...


class Likelihood(ABC):
    """A weighted −2LL. It needs of the weights only their `totals`: (features, cells, fits), linear in them."""

    cell: Array
    cells: int
    work: int  # numbers in the largest working array of one fit
    count = 0  # the feature that is 1 for every pair
    expected = True  # whether `exact = 0` gives the expected information
    rough = False  # whether the observed Hessian costs so much that a solver should do with the expected one
    quick_slope = False  # whether `slope` costs much less than `evaluate`
    kept = 0  # numbers that are `remembered` of one fit
    score_memory = 600_000  # numbers in the scores of the pairs that are taken together

    def __init__(self, structure: Structure, observations: Observations) -> None:
        self.structure, self.observations = structure, observations

    @abstractmethod
    def totals(self, weights: Weights) -> Array: ...

    @abstractmethod
    def _evaluate(self, theta: Array, totals: Array, exact: Array, curved: bool) -> Derivatives: ...

    @abstractmethod
    def scores(self, theta: Array, rows: Array) -> Array:
        """The gradient of some pairs' own −2LL: (fits, P, pairs). `theta` comes from `given`."""

    def given(self, theta: Array, weights: Weights) -> Array:
        """The parameters, followed by whatever else of a fit its pairs' scores depend on."""
        return theta

    def mass(self, totals: Array) -> Array:
        return totals[self.count].sum(axis=0)

    @property
    def together(self) -> int:
        """How many fits are evaluated at once."""
        return most if (most := _CACHED // self.work) >= 4 else 1

    @property
    def shared(self) -> int:
        """How many fits' `remembered` work on the pairs may be kept, to serve for all parts of a sandwich."""
        return min(self.together, _KEPT // self.kept) if self.kept else 0

    def evaluate(self, theta: Array, totals: Array, exact: Array | float, curved: bool = True) -> Derivatives:
        """`exact` is 1 for the observed Hessian and 0 for the expected; `curved` adds the model's curvature."""
        exact = exact + np.zeros(theta.shape[1])
        pieces = list(chunks(theta.shape[1], self.together))
        if len(pieces) == 1:
            return self._evaluate(theta, totals, exact, curved)
        parts = [self._evaluate(theta[:, f], np.ascontiguousarray(totals[..., f]), exact[f], curved) for f in pieces]
        value, gradient, hessian = map(joined, zip(*parts, strict=True))
        return value, gradient, hessian

    def slope(self, theta: Array, totals: Array) -> tuple[Array, Array]:
        """The value and the gradient alone."""
        return self.evaluate(theta, totals, 0.0, curved=False)[:2]

    def weighted_scores(self, theta: Array, weights: Weights, unit: Array | None = None) -> Iterator[Array]:
        """The weighted scores of the pairs, or their sums in each `unit`, some at a time: (fits, P, units)."""
        key = self.cell if unit is None else unit
        order = np.argsort(key, kind="stable")
        units = np.arange(len(key)) if unit is None else np.flatnonzero(np.diff(key[order], prepend=-1))
        width = max(len(theta), 2 * self.observations.traits.shape[1] ** 2) * theta.shape[1]
        theta = self.given(theta, weights)
        edges = np.append(units, len(key))
        for piece in chunks(len(units), max(self.score_memory * len(units) // (width * len(key)), 32)):
            rows = order[edges[piece.start] : edges[piece.stop]]
            scores = self.scores(theta, rows)
            scores *= np.ascontiguousarray(weights.dense(rows).T)[:, None]
            yield (scores if unit is None else np.add.reduceat(scores, units[piece] - units[piece.start], axis=-1))

    def meat(self, theta: Array, weights: Weights) -> Array:
        """The sum of the outer products of the pairs' weighted scores, the filling of the sandwich: (P, P, fits)."""
        return outer_sum(self.weighted_scores(theta, weights))

    def implied(self, theta: Array) -> tuple[Array, Array]:
        """The moments of all groups at one column of parameters, and their Jacobian (moments, P)."""
        raise NotImplementedError

    def group_chances(self, theta: Array) -> Array:
        """Each pair's posterior probability of each group, at one column of parameters: (pairs, groups)."""
        return self.observations.chances


class KnownGroups[Own: Block](Likelihood):
    """A likelihood in which each pair's group is known, and pairs that agree on `keys` share a cell."""

    def __init__(self, structure: Structure, observations: Observations, keys: list[Array]) -> None:
        super().__init__(structure, observations)
        self._example, self.cell = distinct_rows([observations.group, *(c for key in keys for c in key.T)])
        self.cells = len(self._example)
        self.widest = max(cells.stop - cells.start for cells in self._pieces(self._example))

    @cached_property
    def blocks(self) -> list[tuple[Own, slice]]:
        return [(self._block(self._example[cells]), cells) for cells in self._pieces(self._example)]

    @abstractmethod
    def _block(self, examples: Array) -> Own:
        """The block whose cells are those of these pairs, which are of one group."""

    def _pieces(self, examples: Array) -> Iterator[slice]:
        for own in stretches(self.observations.group[examples]):
            yield from (slice(own.start + p.start, own.start + p.stop) for p in chunks(own.stop - own.start, BLOCK))

    def _evaluate(self, theta: Array, totals: Array, exact: Array, curved: bool) -> Derivatives:
        return added([block.derivatives(theta, totals[:, cells], exact, curved) for block, cells in self.blocks])

    def implied(self, theta: Array) -> tuple[Array, Array]:
        points = [(block.function, Function.point(theta, block.inputs)) for block, _ in self.blocks]
        slopes = [function.jacobian(point).swapaxes(1, 2).reshape(-1, len(theta)) for function, point in points]
        return np.concatenate([function.value(point).ravel() for function, point in points]), np.vstack(slopes)

    def scores(self, theta: Array, rows: Array) -> Array:
        used, local = np.unique(self.cell[rows], return_inverse=True)
        scores = np.empty((theta.shape[1], self.observations.basis.size(len(self.structure.names)), len(rows)))
        for cells in self._pieces(self._example[used]):
            mine = np.flatnonzero((local >= cells.start) & (local < cells.stop))
            block = self._block(self._example[used[cells]])
            scores[..., mine] = block.scores(theta, rows[mine], local[mine] - cells.start)
        return scores
