"""The likelihood of any mix of continuous, censored and ordinal scores: the full one, or the pairwise.

The scores that are simply observed have their normal likelihood. The rest have `Terms`, given those.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...engine.observations import Observations
from ...engine.structure import Structure
from ...optimize.weights import Weights
from ...support import Array, chunks, distinct_rows, run
from ...support.arrays import stretches
from ...support.memory import remembered
from ..likelihood import Derivatives, Likelihood, added
from ..normal_likelihood import NormalLikelihood
from .moments import moments_of
from .shapes import Evaluated
from .shifts import Shifts
from .terms import ABSENT, EXACT, GIVEN, INTERVAL, Terms

_MEMORY = 4_000_000  # numbers in a Jacobian
_TOGETHER = 240_000  # the work of the fits that are evaluated at once


def _frequencies(observations: Observations, traits: list[str], ordinal: Array) -> Array:
    """How common each score's category is in its trait, from 0 to under 1."""
    common = np.zeros(observations.traits.shape)
    for own in (np.equal(traits, trait) & ordinal for trait in set(traits)):
        ranks = np.nan_to_num(observations.traits[:, own]).astype(int)
        common[:, own] = np.bincount(ranks.ravel(), observations.seen[:, own].ravel())[ranks] / (ranks.size + 1)
    return common


def _products(left: Array, right: Array, site: Array, sites: int) -> Array:
    """The sums (P, P, sites, fits) of the products of rows (fits, units, ..., P) at each site; or over all, for one."""

    def summed(units: slice) -> Array:
        first, second = (own[:, units].reshape(len(own), -1, own.shape[-1]) for own in (left, right))
        return first.swapaxes(1, 2) @ second

    if sites == 1:
        return summed(slice(None)).T[:, :, None]
    sums = np.zeros((sites, len(left), left.shape[-1], left.shape[-1]))
    for own in stretches(site):
        sums[site[own.start]] += summed(own)
    return sums.transpose(2, 3, 0, 1)


class IntervalLikelihood(Likelihood):
    """Far from the optimum the solver takes the outer product of the categories' scores for the Hessian. It keeps to
    that where three or more intervals make the observed one costly, unless a score is censored: such a score is an
    interval only where it is extreme, so its outer product says little.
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
        self._common = _frequencies(observations, traits, ordinal)
        # Given scores follow the order of their people's categories, so that mirror images share a pattern.
        of_person = np.equal.outer(table.members, table.members) / len(traits)
        self._common += (self._kinds == GIVEN) * ((self._common * observations.seen) @ of_person)
        plain = replace(observations, traits=np.where(self._kinds == GIVEN, observations.traits, np.nan))
        self._normal = NormalLikelihood(structure, plain) if plain.seen.any() else None
        self._shifts, everyone = Shifts(self._moments, observations), np.arange(len(censored))
        self.cell = self._normal.cell if self._normal else everyone  # in which order scores are quickest
        self._pieces = [(rows, self._terms(rows)) for rows in self._split(everyone)]
        self.cells, shapes = (
            sum(len(terms.site) for _, terms in self._pieces),
            [terms.shapes for _, terms in self._pieces],
        )
        self.work = max(sum(shape.work for shape in own) for own in shapes) + 100
        self.kept = 40 * sum(len(shape.pattern) + shape.constant.size for own in shapes for shape in own)
        self.rough = not censored.any() and any(shape.intervals > 2 for own in shapes for shape in own)
        self._entries = max(sum(shape.constant.size for shape in own) for own in shapes)

    @property
    def together(self) -> int:
        return max(_TOGETHER // (self.work + self._entries * len(self.structure.names) // 8), 1)

    def _split(self, rows: Array) -> Iterator[Array]:
        """The rows in parts that each have few enough distinct inputs."""
        site = distinct_rows([np.zeros(len(rows), dtype=int), *self.observations.inputs[rows].T])[1]
        for own in chunks(site.max() + 1, _MEMORY // (len(self._moments.function.outputs) * len(self.structure.names))):
            yield rows[(site >= own.start) & (site < own.stop)]

    def _terms(self, rows: Array) -> Terms:
        return Terms(self._moments, self.observations, rows, self._kinds, self._common, self._pairwise)

    def totals(self, weights: Weights) -> Array:
        """One feature: the cells' weights, the totals of the normal part and of the shifts, and the whole weight."""
        parts = [weights.counts(terms.incidence, rows) for rows, terms in self._pieces]
        parts += [self._normal.totals(weights).reshape(-1, weights.fits)] if self._normal else []
        return np.vstack([*parts, self._shifts.totals(weights), weights.total()])[None]

    def mass(self, totals: Array) -> Array:
        return totals[0, -1]

    def _shifted(self, totals: Array) -> Array:
        return self._shifts(totals[0, -1 - self._shifts.size : -1])

    def given(self, theta: Array, weights: Weights) -> Array:
        return np.vstack([theta, self._shifts(self._shifts.totals(weights))])

    @remembered
    def _at(self, terms: Terms, theta: Array, shifts: Array) -> tuple[Array, Array, list[Evaluated]]:
        """The point, the moments' Jacobian there, and each shape's terms."""
        observations, function, fits = self.observations, self._moments.function, theta.shape[1]
        inputs = observations.inputs[terms.sites]
        own = np.vstack([observations.centres[:, None].repeat(len(inputs), 1), inputs.T])
        point = observations.basis.at(inputs).point(theta, own)
        moments, jacobian = (function.value(point) + shifts[:, None]).reshape(-1, fits), function.jacobian(point)
        moves = np.broadcast_to(jacobian, (*jacobian.shape[:2], len(inputs), fits)).transpose(0, 2, 3, 1)
        moves = moves.reshape(*moments.shape, -1)
        return point, jacobian, [Evaluated(shape, moments, moves) for shape in terms.shapes]

    @staticmethod
    def _cells(terms: Terms, parts: list[Evaluated]) -> tuple[Array, Array]:
        """The log probabilities of the terms and of the cells, with a row for each."""
        values = np.hstack([part.value for part in parts]).T
        return values, values if terms.mixture is None else np.log(terms.mixture @ np.exp(values))

    def _scores(self, terms: Terms, parts: list[Evaluated]) -> Array:
        """Those of the cells: (fits, cells, P). One that cannot happen has none."""
        scores = np.hstack([part.scores() for part in parts])
        if terms.mixture is None:
            return scores
        values, mixed = self._cells(terms, parts)
        scores = np.array([terms.mixture @ own for own in scores * np.exp(values).T[..., None]])
        return np.nan_to_num(scores * np.exp(-mixed).T[..., None])

    def _part(
        self, terms: Terms, theta: Array, shifts: Array, counts: Array, exact: Array, curved: bool
    ) -> Derivatives:
        point, jacobian, parts = self._at(terms, theta, shifts)
        (own, values), shares, factors = self._cells(terms, parts), counts, []
        if not (known := np.isfinite(values)).all():  # what cannot happen does not count where it did not
            values = np.where(~known & (np.abs(counts) <= 1e-9 * np.abs(counts).sum(axis=0)), 0, values)
        if terms.mixture is not None:  # Louis (1982): the terms count by their posterior probabilities
            shares, scores = np.exp(own) * (terms.mixture.T @ (counts * np.exp(-values))), self._scores(terms, parts)
            factors.append((scores, scores * (counts / 2).T[..., None], terms.site))
        slope = np.zeros(1)
        for part, share in zip(parts, np.split(shares, np.cumsum([p.value.shape[1] for p in parts[:-1]])), strict=True):
            added_slope, pairs = part.derivatives(np.ascontiguousarray(share.T), exact, terms.mixture is None)
            slope = slope + added_slope
            factors += [(left, right, part.shape.site) for left, right in pairs]
        basis = self.observations.basis.at(self.observations.inputs[terms.sites])
        local = np.asarray(sum(_products(*each, len(terms.sites) if basis.by_site else 1) for each in factors))
        slope, local = slope.reshape(-1, *point.shape[1:]), (local + local.swapaxes(0, 1)) / 2
        derivatives = basis.derivatives(self._moments.function, point, slope, local, curved, jacobian)
        return -2 * (values * counts).sum(axis=0), *derivatives

    def _evaluate(self, theta: Array, totals: Array, exact: Array, curved: bool) -> Derivatives:
        edges, shifts = np.cumsum([len(terms.site) for _, terms in self._pieces]), self._shifted(totals)
        *counts, rest = np.split(totals[0], edges)
        pieces = zip(self._pieces, counts, strict=True)
        parts = [self._part(terms, theta, shifts, own, exact, curved) for (_, terms), own in pieces if terms.shapes]
        if self._normal:
            own = rest[: -1 - self._shifts.size].reshape(-1, self._normal.cells, theta.shape[1])
            parts.append(self._normal.evaluate(theta, own, exact, curved))
        return added(parts)

    def _cell_scores(self, terms: Terms, given: Array) -> Iterator[tuple[slice, Array]]:
        """Some fits at a time, with their scores (fits, cells, P)."""
        theta, shifts = np.split(given, [-len(self._moments.function.outputs)])
        for fits in chunks(theta.shape[1] * bool(terms.shapes), self.together):
            yield fits, self._scores(terms, self._at(terms, theta[:, fits], shifts[:, fits])[2])

    def scores(self, theta: Array, rows: Array) -> Array:
        size, place = len(theta) - len(self._moments.function.outputs), np.zeros(len(self.cell), dtype=int)
        place[rows], everyone = np.arange(len(rows)), len(rows) == len(self.cell)
        scores = (
            self._normal.scores(theta[:size], rows) if self._normal else np.zeros((theta.shape[1], size, len(rows)))
        )
        for own, terms in self._pieces if everyone else ((own, self._terms(own)) for own in self._split(rows)):
            order = np.argsort(place[own])
            basis, spread = self.observations.basis.at(self.observations.inputs[own[order]]), terms.incidence.T[order]
            for fits, cells in self._cell_scores(terms, theta):
                of_pairs = np.array([spread @ each for each in cells]).swapaxes(1, 2)
                scores[fits, :, run(place[own[order]])] += basis.scores(of_pairs, slice(None))
        return scores

    def meat(self, theta: Array, weights: Weights) -> Array:
        """Where a pair's score is that of its one cell, the squared weights can be added first."""
        (rows, terms), *others = self._pieces
        if self._normal or others or self.observations.inputs.shape[1] or np.any(terms.incidence.sum(axis=0) != 1):
            return super().meat(theta, weights)
        squares = weights.squared.counts(terms.incidence, rows).T[..., None]
        each = self._cell_scores(terms, self.given(theta, weights))
        return np.concatenate([cells.swapaxes(1, 2) @ (cells * squares[fits]) for fits, cells in each]).T

    def implied(self, theta: Array) -> tuple[Array, Array]:
        return moments_of(self.structure, standardised=True).implied(theta, self.observations.centres)
