"""Some pairs' scores as the distinct terms of a likelihood, each a linear function of the moments."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy import sparse

from ...engine.observations import Observations
from ...support import Array, distinct_rows
from ...support.arrays import equal
from ...support.linalg import triangle
from .moments import Moments
from .shapes import Shape

# What a score is in a term, in the order in which they are taken.
GIVEN, EXACT, INTERVAL, ABSENT = range(4)
_LONGEST = 4_000  # terms that share a pattern


class _Items:
    """The distinct scores of one variable of one person, in any of the groups: `which` (groups, pairs, variables).

    Its two limits are its `values` (items, 2 + covariates) times 1 and its `outputs` (items, 2, 1 + covariates), plus
    what lies `beyond` (items, 2). Items of one `form` have the same outputs. The last is all zeros, to pad with.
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
        level = np.where(ordinal, -offset, values)
        # Only the covariates that reach a variable count, so twins 1 and 2 can share an item.
        reaches = moments.limit.max(axis=(0, 2)) > 0
        reaches[:, 0] = True
        used = np.argsort(~reaches, axis=1, kind="stable")[:, : reaches.sum(axis=1).max()]
        predictors = observations.centred[size:, rows].T[:, used] * np.take_along_axis(reaches, used, 1)
        limits = np.take_along_axis(moments.limit, used[None, :, None], 3)
        kind = distinct_rows(list(limits.reshape(groups * size, -1).T))[1].reshape(groups, 1, size)
        keys = (rank, *open_ends, level, *predictors.T.swapaxes(1, 2), site.repeat(size))
        scores = distinct_rows([key.ravel() for key in keys])[1]
        first, which = distinct_rows([a.ravel() for a in np.broadcast_arrays(kind, scores.reshape(pairs, size))])
        group, pair, variable = np.unravel_index(first, (groups, pairs, size))
        self.which, self.site = which.reshape(groups, pairs, size), site[pair]
        numbers = np.clip(rank[pair, variable, None] - [1, 0], 0, limits.shape[2] - 1)
        beyond = np.where(np.array(open_ends)[:, pair, variable].T, [-np.inf, np.inf], 0)
        self.outputs, self.beyond, self.values = (
            np.concatenate([own, np.zeros_like(own[:1])])
            for own in (
                limits[group[:, None], variable[:, None], numbers],
                beyond,
                np.column_stack([level[pair, variable], predictors[pair, variable]]),
            )
        )
        self.form = distinct_rows(list(self.outputs.reshape(len(self.outputs), -1).T))[1]


def _features(values: Array) -> tuple[Array, Array]:
    """A row of ones and the other distinct rows of `values`; and which of those each is, or −1 if it is zero."""
    features, which = [np.ones(values.shape[1])], np.full(len(values), -1)
    for number in np.flatnonzero(values.any(axis=1)):
        which[number] = next((k for k, own in enumerate(features) if equal(own, values[number])), len(features))
        features += [values[number]] * int(which[number] == len(features))
    return np.array(features), which


def _factors(order: Array, given: int, exact: int, intervals: int) -> Iterator[tuple[int, Array]]:
    """The terms of a block whose variables are in this order: each exact score given those before it, and then the
    intervals given all. For each, its number of intervals and its variables."""
    yield from ((0, order[:, : given + number + 1]) for number in range(exact))
    if intervals:
        yield intervals, order[:, : given + exact + intervals]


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
        found: dict[int, list[tuple[Array, Array]]] = {}
        for block, (pairs, variables) in enumerate(_blocks(kinds, pairwise)):
            pair, group = np.nonzero(chances[pairs])
            own = (pair := pairs[pair])[:, None], variables
            order = variables[np.lexsort([self._items.which[group[:, None], *own], priority[own]])]
            counts = np.array([(kinds[own] == kind).sum(axis=1) for kind in (GIVEN, EXACT, INTERVAL)])
            examples, shape = distinct_rows(list(counts))
            for number, key in enumerate(counts[:, examples].T.tolist()):
                uses = np.column_stack([np.full(len(pair), block), pair, group])[shape == number]
                for intervals, used in _factors(order[shape == number], *key):
                    found.setdefault(intervals, []).append((uses, used))
        self.shapes: list[Shape] = []
        every = [np.empty((0, 4), dtype=int), *(self._add(key, found[key]) for key in sorted(found))]
        self._gather(np.vstack(every), chances, bool(observations.certain[rows].all()))

    def _add(self, intervals: int, parts: list[tuple[Array, Array]]) -> Array:
        """Add the shape of some uses (block, pair, group) and their variables; and give each use its term too.

        Those with fewer given variables are padded in front, with −1 for one that is independent of all others.
        """
        items, size, uses = self._items, max(own.shape[1] for _, own in parts), np.vstack([own for own, _ in parts])
        variables = np.vstack(
            [np.pad(own, [(0, 0), (size - own.shape[1], 0)], constant_values=-1) for _, own in parts]
        ).T
        (_, pair, group), (first, second, place) = uses.T, triangle(size)
        own = np.where(variables < 0, len(items.form) - 1, items.which[group, pair, variables])
        covariances = self._moments.covariance[group, variables[first], variables[second]] * (variables[first] >= 0)
        pattern = distinct_rows([items.site[own[-1]], *covariances, *items.form[own]])[1]
        examples, term = distinct_rows([pattern, *own])
        own, before = own[:, examples].T, self.count
        self.shapes.append(self._shape(intervals, pattern[examples], own, covariances[:, examples].T[:, place]))
        return np.column_stack([uses, before + term])

    def _shape(self, intervals: int, pattern: Array, own: Array, covariances: Array) -> Shape:
        """That of terms in the order of their `pattern`, with these items (terms, variables) and outputs."""
        items, (terms, size), counted = self._items, own.shape, max(intervals, 1)
        values = items.values[own]
        values[..., 1] = 1  # also where it is padding, whose outputs are zero
        features, feature = _features(values.reshape(terms, -1).T)
        feature = feature.reshape(size, 1, -1)
        if (pattern[-1] + 1) * (len(features) + 2) > terms:  # too few share one, so each has its values in its own
            first = pattern = np.arange(terms)
            features, feature, values = features[:1], 0 * feature, values[:, :, None]
        else:
            first, pattern = distinct_rows([pattern, np.arange(terms) // _LONGEST])
            feature, values = feature.clip(0), np.broadcast_to(1.0 * (feature >= 0), (len(first), *feature.shape))
        constant, site = np.zeros((len(first), size, size + 2 * len(features))), items.site[own[first, -1]]
        cells = np.arange(constant.size).reshape(constant.shape)
        ends = cells[..., size :: len(features), None] + feature
        constant.ravel()[ends[..., 0]] = values[..., 0]
        constant[:, np.arange(size), np.arange(size)] = own[first] == len(items.form) - 1
        parts: list[tuple[Array, Array, Array]] = [
            (cells[..., :size], covariances[first], np.ones(1)),
            (ends[..., 1:], items.outputs[own[first]], values[..., 1:]),
        ]
        rows, outputs, factors = (
            np.hstack([each.reshape(len(first), -1) for each in both])
            for both in zip(*(np.broadcast_arrays(*part) for part in parts), strict=True)
        )
        kept, sites = (outputs > 0) & (factors != 0), len(self.sites)
        entries = factors[kept], (rows[kept], (outputs * sites + site[:, None])[kept])
        matrix = sparse.csr_array(entries, (constant.size, len(self._moments.function.outputs) * sites))
        beyond = items.beyond[own[:, -counted:]].reshape(terms, -1).T.copy()
        return Shape(size - counted, intervals, site, matrix, constant, pattern, features, beyond)

    @property
    def count(self) -> int:
        return sum(len(shape.pattern) for shape in self.shapes)

    def _gather(self, uses: Array, chances: Array, certain: bool) -> None:
        block, pair, group, cell = uses.T
        self.site = np.concatenate([np.empty(0, dtype=int), *(shape.site[shape.pattern] for shape in self.shapes)])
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
