"""The likelihood of any mix of continuous, censored and ordinal scores: the full one, or the pairwise.

The scores that are simply observed have their normal likelihood. The rest have `Terms`, given those.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from ...engine.observations import Observations
from ...engine.program import Function
from ...engine.structure import Structure
from ...optimize.weights import Weights
from ...support import Array, chunks, distinct_rows
from ...support.arrays import stretches
from ..likelihood import Derivatives, Likelihood, added
from ..normal_likelihood import NormalLikelihood
from .moments import moments_of
from .shifts import Shifts
from .terms import ABSENT, EXACT, GIVEN, INTERVAL, Shape, Terms

_MEMORY = 4_000_000  # numbers in a Jacobian, or in some pairs' weights
_STEP = 1e-6  # of a finite difference, in SDs


def _frequencies(observations: Observations, traits: list[str], ordinal: Array) -> Array:
    """How common each score's category is in its trait, from 0 to under 1."""
    common = np.zeros(observations.traits.shape)
    for own in (np.equal(traits, trait) & ordinal for trait in set(traits)):
        ranks = np.nan_to_num(observations.traits[:, own]).astype(int)
        common[:, own] = np.bincount(ranks.ravel(), observations.seen[:, own].ravel())[ranks] / (ranks.size + 1)
    return common


def _products(left: Array, right: Array, site: Array, sites: int) -> Array:
    """The sums (P, P, sites, fits) of the products of rows (fits, rows, P) at each site; or over all, for one."""
    if sites == 1:
        return (left.swapaxes(1, 2) @ right).T[:, :, None]
    sums = np.zeros((sites, *left.shape[::2], left.shape[2]))
    for own in stretches(site):
        sums[site[own.start]] += left[:, own].swapaxes(1, 2) @ right[:, own]
    return sums.transpose(2, 3, 0, 1)


class IntervalLikelihood(Likelihood):
    """The solver takes the outer product of the categories' scores for the Hessian. That is too large where a model
    fits real data badly, so errors and tests use the observed one, by finite differences. A censored score is an
    interval only where it is extreme, so there the solver needs the observed one too.
    """

    score_memory = 20_000_000
    expected = False

    def __init__(self, structure: Structure, observations: Observations, pairwise: bool) -> None:
        super().__init__(structure, observations)
        self._moments, self._pairwise, table = moments_of(structure), pairwise, structure.table
        ordinal, traits = self._moments.counts > 0, [variable.trait for variable in table.observed]
        censored = (
            np.zeros(observations.traits.shape, bool) if observations.censored is None else observations.censored != 0
        )
        limited = np.isin(traits, np.array(traits)[censored.any(axis=0)]) & pairwise
        self._kinds = np.select([~observations.seen, ordinal | censored, limited], [ABSENT, INTERVAL, EXACT], GIVEN)
        self._common, self.rough = _frequencies(observations, traits, ordinal), not censored.any()
        plain = replace(observations, traits=np.where(self._kinds == GIVEN, observations.traits, np.nan))
        self._normal = NormalLikelihood(structure, plain) if plain.seen.any() else None
        self._shifts, self.cell = Shifts(self._moments, observations), np.arange(len(censored))
        self._pieces = [(rows, self._terms(rows)) for rows in self._split(self.cell)]
        self.cells, shapes = (
            sum(len(terms.site) for _, terms in self._pieces),
            [terms.shapes for _, terms in self._pieces],
        )
        self.work = max(sum(shape.work for shape in own) for own in shapes) + 100

    def _split(self, rows: Array) -> Iterator[Array]:
        """The rows in parts that each have few enough distinct inputs."""
        site = distinct_rows([np.zeros(len(rows), dtype=int), *self.observations.inputs[rows].T])[1]
        for own in chunks(site.max() + 1, _MEMORY // (len(self._moments.function.outputs) * len(self.structure.names))):
            yield rows[(site >= own.start) & (site < own.stop)]

    def _terms(self, rows: Array) -> Terms:
        return Terms(self._moments, self.observations, rows, self._kinds, self._common, self._pairwise)

    def totals(self, weights: Weights) -> Array:
        """One feature: the cells' weights, the totals of the normal part and of the shifts, and the whole weight."""
        parts = [
            sum(
                terms.incidence[:, some] @ weights.dense(rows[some])
                for some in chunks(len(rows), _MEMORY // weights.fits)
            )
            for rows, terms in self._pieces
        ]
        parts += [self._normal.totals(weights).reshape(-1, weights.fits)] if self._normal else []
        return np.vstack([*parts, self._shifts.totals(weights), weights.total()])[None]

    def mass(self, totals: Array) -> Array:
        return totals[0, -1]

    def _shifted(self, totals: Array) -> Array:
        return self._shifts(totals[0, -1 - self._shifts.size : -1])

    def given(self, theta: Array, weights: Weights) -> Array:
        return np.vstack([theta, self._shifts(self._shifts.totals(weights))])

    def _at(self, terms: Terms, theta: Array, shifts: Array) -> tuple[Array, Array, Array]:
        """The point, the moments (outputs × sites, fits) and their Jacobian (fits, outputs × sites, P)."""
        observations, function = self.observations, self._moments.function
        inputs = observations.inputs[terms.sites]
        own = np.vstack([observations.centres[:, None].repeat(len(inputs), 1), inputs.T])
        point = observations.basis.at(inputs).point(theta, own)
        moments, jacobian = function.value(point) + shifts[:, None], function.jacobian(point).transpose(3, 0, 2, 1)
        jacobian = np.broadcast_to(jacobian, (theta.shape[1], *jacobian.shape[1:]))
        return point, moments.reshape(-1, theta.shape[1]), jacobian.reshape(theta.shape[1], -1, jacobian.shape[-1])

    @staticmethod
    def _cells(terms: Terms, moments: Array, jacobian: Array) -> tuple[Array, Array, list[Array], Array | None]:
        """The cells' deviances (cells, fits) and scores (fits, cells, P); each shape's slopes; and under a mixture,
        the terms' probabilities."""
        values, slopes = zip(*(shape.deviance(shape.arguments(moments)) for shape in terms.shapes), strict=True)
        scores = np.hstack([shape.scores(slope, jacobian) for shape, slope in zip(terms.shapes, slopes, strict=True)])
        if terms.mixture is None:
            return np.vstack(values), scores, list(slopes), None
        mixed = terms.mixture @ (chances := np.exp(np.vstack(values) / -2))
        scores = np.array([terms.mixture @ own for own in scores * chances.T[..., None]]) / mixed.T[..., None]
        return -2 * np.log(mixed), scores, list(slopes), chances

    @staticmethod
    def _differenced(shape: Shape, moments: Array, jacobian: Array, slope: Array) -> tuple[Array, Array]:
        """The arguments' Jacobian (fits, terms × width, P), and how the slopes change along each of its columns."""
        fits, _, size = jacobian.shape
        moves = (shape.matrix @ jacobian.swapaxes(0, 1).reshape(len(moments), -1)).reshape(-1, fits, size)
        arguments, count = shape.arguments(moments), shape.given + shape.exact + shape.intervals
        first, second = np.tril_indices(count)
        sds = np.sqrt(arguments.reshape(-1, shape.width, fits)[:, np.flatnonzero(first == second)])
        units = np.hstack([sds[:, first] * sds[:, second], sds, sds])[..., None]
        # Where a term has fewer arguments than there are parameters, it is quicker to move each argument.
        by_argument = shape.width < size
        ways = np.tile(np.eye(shape.width)[:, None], (len(units), fits, 1)) if by_argument else moves
        sizes = np.abs(ways.reshape(*units.shape[:3], -1) / units).max(axis=1) + 1e-100
        steps = _STEP / sizes.repeat(shape.width, 0)
        moved = shape.deviance((arguments[..., None] + steps * ways).reshape(len(ways), -1))[1].reshape(ways.shape)
        changes = np.nan_to_num((moved - slope[..., None]) / steps).swapaxes(0, 1)
        moves = moves.swapaxes(0, 1)
        if by_argument:
            by_term = (fits, len(units), shape.width, -1)
            changes = (changes.reshape(by_term) @ moves.reshape(by_term)).reshape(moves.shape)
        return moves, changes

    def _part(
        self, terms: Terms, theta: Array, shifts: Array, counts: Array, exact: Array, curved: bool
    ) -> Derivatives:
        point, moments, jacobian = self._at(terms, theta, shifts)
        values, scores, slopes, chances = self._cells(terms, moments, jacobian)
        if not (known := np.isfinite(values)).all():  # what cannot happen does not count where it did not
            empty = ~known & (np.abs(counts) <= 1e-9 * np.abs(counts).sum(axis=0))
            values, scores, slopes = np.where(empty, 0, values), np.nan_to_num(scores), list(map(np.nan_to_num, slopes))
        shares = counts if terms.mixture is None else chances * (terms.mixture.T @ (counts * np.exp(values / 2)))
        edges = np.cumsum([len(shape.site) for shape in terms.shapes])[:-1]
        shares = [own.repeat(shape.width, 0) for shape, own in zip(terms.shapes, np.split(shares, edges), strict=True)]
        basis = self.observations.basis.at(self.observations.inputs[terms.sites])
        sites = len(terms.sites) if basis.by_site else 1
        local = _products(scores, scores * (counts * (1 - exact) / 2).T[..., None], terms.site, sites)
        slope = np.zeros(moments.shape)
        for shape, own, share in zip(terms.shapes, slopes, shares, strict=True):
            slope += shape.matrix.T @ (own * share)
            if exact.any():
                moves, changes = self._differenced(shape, moments, jacobian, own)
                part = _products(moves, changes * (share * exact).T[..., None], shape.site.repeat(shape.width), sites)
                local = local + (part + part.swapaxes(0, 1)) / 2
        slope = slope.reshape(-1, *point.shape[1:])
        jacobian = jacobian.reshape(len(jacobian), *slope.shape[:2], -1).transpose(1, 3, 2, 0)
        return (values * counts).sum(axis=0), *basis.derivatives(
            self._moments.function, point, slope, local, curved, jacobian
        )

    def _evaluate(self, theta: Array, totals: Array, exact: Array, curved: bool) -> Derivatives:
        edges, shifts = np.cumsum([len(terms.site) for _, terms in self._pieces]), self._shifted(totals)
        *counts, rest = np.split(totals[0], edges)
        pieces = zip(self._pieces, counts, strict=True)
        parts = [self._part(terms, theta, shifts, own, exact, curved) for (_, terms), own in pieces if terms.shapes]
        if self._normal:
            own = rest[: -1 - self._shifts.size].reshape(-1, self._normal.cells, theta.shape[1])
            parts.append(self._normal.evaluate(theta, own, exact, curved))
        return added(parts)

    def scores(self, theta: Array, rows: Array) -> Array:
        theta, shifts = np.split(theta, [-len(self._moments.function.outputs)])
        place, everyone = np.zeros(len(self.cell), dtype=int), len(rows) == len(self.cell)
        place[rows] = np.arange(len(rows))
        scores = self._normal.scores(theta, rows) if self._normal else np.zeros((theta.shape[1], len(theta), len(rows)))
        for own, terms in self._pieces if everyone else ((own, self._terms(own)) for own in self._split(rows)):
            basis, spread = (
                self.observations.basis.at(self.observations.inputs[own]),
                sparse.csr_array(terms.incidence.T),
            )
            for fits in chunks(theta.shape[1] * bool(terms.shapes), 40_000 // self.work):
                cells = np.nan_to_num(self._cells(terms, *self._at(terms, theta[:, fits], shifts[:, fits])[1:])[1])
                scores[fits, :, place[own]] += basis.scores(
                    np.array([(spread @ each).T for each in cells]), slice(None)
                )
        return scores

    def implied(self, theta: Array) -> tuple[Array, Array]:
        moments = moments_of(self.structure, standardised=True)
        point = Function.point(theta, self.observations.centres[:, None])
        return moments.function.value(point)[moments.every, 0, 0], moments.function.jacobian(point)[
            moments.every, :, 0, 0
        ]
