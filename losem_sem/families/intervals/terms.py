"""Some pairs' scores as the distinct terms of a likelihood, each a linear function of the moments."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from scipy import sparse

from ...engine.observations import Observations
from ...support import Array, distinct_rows
from .moments import Moments
from .probability import log_probability

# What a score is in a term, in the order in which they are taken.
GIVEN, EXACT, INTERVAL, ABSENT = range(4)
_POINTS = {3: 10, 4: 8}  # of the quadrature, by the number of intervals
_lower = cache(np.tril_indices)


@dataclass(frozen=True)
class Shape:
    """The terms that have so many variables of each kind.

    A term's `width` arguments are its covariances' lower triangle, its lower limits and its upper limits. They are
    `matrix` (terms × width, outputs × sites) times the moments, plus `constant`. Terms are ordered by `site`.
    """

    given: int
    exact: int
    intervals: int
    points: int
    site: Array
    matrix: sparse.csr_array
    constant: Array

    @property
    def width(self) -> int:
        return len(self.constant) // len(self.site)

    @property
    def work(self) -> int:
        """The closed form of the last two intervals costs about as much as a quadrature of ten points."""
        return len(self.site) * (10 * self.points ** (self.intervals - 2) if self.intervals > 1 else 1)

    def arguments(self, moments: Array) -> Array:
        return self.matrix @ moments + self.constant[:, None]

    def deviance(self, arguments: Array) -> tuple[Array, Array]:
        """Each term's −2 log probability (terms, fits), and its gradient in the arguments (terms × width, fits)."""
        size, terms = self.given + self.exact + self.intervals, len(self.site)
        own, lower = arguments.reshape(terms, self.width, -1).swapaxes(0, 1).reshape(self.width, -1), _lower(size)
        covariance = np.zeros((size, size, own.shape[1]))
        covariance[lower] = own[: -2 * size]
        limits = own[-2 * size :].reshape(2, size, -1)
        value, of_covariance, of_limits = log_probability(covariance, limits, self.given, self.exact, self.points)
        slope = np.concatenate([of_covariance[lower], *of_limits]).reshape(self.width, terms, -1)
        return -2 * value.reshape(terms, -1), -2 * slope.swapaxes(0, 1).reshape(arguments.shape)

    def scores(self, slope: Array, jacobian: Array) -> Array:
        """Each term's gradient (fits, terms, P), from the moments' Jacobian (fits, outputs × sites, P)."""
        matrix, fits = self.matrix, np.arange(len(jacobian))[:, None]
        values = np.repeat(slope.T, np.diff(matrix.indptr), axis=1) * matrix.data
        starts = np.append(matrix.indptr[: -1 : self.width] + matrix.nnz * fits, values.size)
        size = (len(starts) - 1, len(fits) * matrix.shape[1])
        each = sparse.csr_array((values.ravel(), (matrix.indices + matrix.shape[1] * fits).ravel(), starts), size)
        return (each @ jacobian.reshape(size[1], -1)).reshape(len(fits), len(self.site), -1)


class _Items:
    """The distinct scores of one variable of one person, in any of the groups: `which` (groups, pairs, variables).

    Each has its `ends` (2, items), which are added to the `outputs` (2, items, 1 + covariates) times its `predictors`.
    """

    def __init__(self, moments: Moments, observations: Observations, site: Array, rows: Array) -> None:
        (groups, size, _, _), pairs = moments.limit.shape, len(rows)
        ordinal, values = moments.counts > 0, observations.centred[:size, rows].T
        rank = np.where(ordinal, np.nan_to_num(observations.traits[rows]), 0).astype(int)
        censored = np.zeros(rank.shape) if observations.censored is None else observations.censored[rows]
        offset = observations.offset[rows] if observations.offset is not None and observations.inputs.size else 0
        open_ends = [
            np.where(ordinal, rank == 0, censored < 0),
            np.where(ordinal, rank == moments.counts, censored > 0),
        ]
        ends = np.where(open_ends, [[[-np.inf]], [[np.inf]]], np.where(ordinal, -offset, values))
        # Only the covariates that reach a variable count, so twins 1 and 2 can share an item.
        reaches = moments.limit.max(axis=(0, 2)) > 0
        reaches[:, 0] = True
        used = np.argsort(~reaches, axis=1, kind="stable")[:, : reaches.sum(axis=1).max()]
        predictors = observations.centred[size:, rows].T[:, used] * np.take_along_axis(reaches, used, 1)
        limits = np.take_along_axis(moments.limit, used[None, :, None], 3)
        kind = distinct_rows(list(limits.reshape(groups * size, -1).T))[1].reshape(groups, 1, size)
        scores = distinct_rows([a.ravel() for a in (rank, *ends, *predictors.T.swapaxes(1, 2), site.repeat(size))])[1]
        first, which = distinct_rows([a.ravel() for a in np.broadcast_arrays(kind, scores.reshape(pairs, size))])
        group, pair, variable = np.unravel_index(first, (groups, pairs, size))
        self.which, self.site = which.reshape(groups, pairs, size), site[pair]
        self.ends, self.predictors = ends[:, pair, variable], predictors[pair, variable]
        numbers = np.clip(rank[pair, variable] - [[1], [0]], 0, limits.shape[2] - 1)
        self.outputs = limits[group, variable, numbers] * np.isfinite(self.ends)[..., None]


def _blocks(kinds: Array, pairwise: bool) -> Iterator[tuple[Array, Array]]:
    """The pairs and the variables of each block that has a term."""
    counted = (kinds == EXACT) | (kinds == INTERVAL)
    whole = counted.any(axis=1) & (((kinds < ABSENT).sum(axis=1) == 1) | (not pairwise))
    yield np.flatnonzero(whole), np.arange(kinds.shape[1])
    for both in map(np.array, combinations(range(kinds.shape[1]), 2) if pairwise else ()):
        yield np.flatnonzero((kinds[:, both] < ABSENT).all(axis=1) & counted[:, both].any(axis=1)), both


class Terms:
    """The terms of the pairs in `rows`, whose scores are of these `kinds` (pairs, variables).

    A `pairwise` likelihood has a term for each two of a family's scores. A cell is a term, or for pairs of uncertain
    group a `mixture` (cells, terms) of them. `incidence` (cells, pairs) counts each pair's cells. Each of the `sites`
    is a pair that stands for those with its inputs. Intervals are taken from the least `common` on.
    """

    def __init__(
        self, moments: Moments, observations: Observations, rows: Array, kinds: Array, common: Array, pairwise: bool
    ) -> None:
        first, site = distinct_rows([np.zeros(len(rows), dtype=int), *observations.inputs[rows].T])
        self.sites, self._moments = rows[first], moments
        self._items = _Items(moments, observations, site, rows)
        chances, kinds, priority = observations.chances[rows], kinds[rows], (kinds + common)[rows]
        found: dict[tuple[int, ...], list[Array]] = {}
        for block, (pairs, variables) in enumerate(_blocks(kinds, pairwise)):
            pair, group = np.nonzero(chances[pairs])
            own = (pair := pairs[pair])[:, None], variables
            order = variables[np.lexsort([self._items.which[group[:, None], *own], priority[own]])]
            counts = np.array([(kinds[own] == kind).sum(axis=1) for kind in (GIVEN, EXACT, INTERVAL)])
            examples, shape = distinct_rows(list(counts))
            for number, key in enumerate(counts[:, examples].T.tolist()):
                part = np.column_stack([np.full(len(pair), block), pair, group, order[:, : sum(key)]])
                found.setdefault(tuple(key), []).append(part[shape == number])
        self.shapes: list[Shape] = []
        uses = [np.empty((0, 4), dtype=int), *(self._add(key, np.vstack(found[key])) for key in sorted(found))]
        self._gather(np.vstack(uses), chances, bool(observations.certain[rows].all()))

    def _add(self, counts: tuple[int, ...], uses: Array) -> Array:
        """Add the shape of some uses (block, pair, group, variables); and give each its block, pair, group and term."""
        items, sites, (_, pair, group), variables = self._items, len(self.sites), uses[:, :3].T, uses[:, 3:].T
        first, second = np.tril_indices(len(variables))
        own, covariances = (
            items.which[group, pair, variables],
            self._moments.covariance[group, variables[first], variables[second]],
        )
        examples, term = distinct_rows([items.site[own[0]], *own, *covariances])
        own, covariances, count = own[:, examples].T, covariances[:, examples].T, items.predictors.shape[1]
        outputs = np.hstack([covariances[..., None] * (np.arange(count) == 0), *items.outputs[:, own]])
        values = np.hstack([np.ones((*covariances.shape, count)), *[items.predictors[own]] * 2]) * (outputs > 0)
        places = outputs * sites + (site := items.site[own[:, 0]])[:, None, None]
        size = (outputs.size // count, len(self._moments.function.outputs) * sites)
        matrix = sparse.csr_array((values.ravel(), places.ravel(), np.arange(0, outputs.size + 1, count)), size)
        matrix.eliminate_zeros()
        constant = np.hstack([np.zeros(covariances.shape), *items.ends[:, own]]).ravel()
        points, before = _POINTS.get(counts[2], 1), self.count
        self.shapes.append(Shape(counts[0], counts[1], counts[2], points, site, matrix, constant))
        return np.column_stack([uses[:, :3], before + term])

    @property
    def count(self) -> int:
        return sum(len(shape.site) for shape in self.shapes)

    def _gather(self, uses: Array, chances: Array, certain: bool) -> None:
        block, pair, group, cell = uses.T
        self.site = np.concatenate([np.empty(0, dtype=int), *(shape.site for shape in self.shapes)])
        self.mixture = None
        if not certain and len(uses):
            first, which = distinct_rows([block, pair])
            terms = np.zeros((len(first), chances.shape[1]), dtype=int)
            terms[which, group], pair, site = cell, pair[first], self.site[cell[first]]
            first, cell = distinct_rows([site, *terms.T, *chances[pair].T])
            places = np.arange(len(first)).repeat(terms.shape[1]), terms[first].ravel()
            self.mixture = sparse.csr_array((chances[pair[first]].ravel(), places), (len(first), self.count))
            self.site = site[first]
        self.incidence = sparse.csc_array((np.ones(len(pair)), (cell, pair)), (len(self.site), len(chances)))
