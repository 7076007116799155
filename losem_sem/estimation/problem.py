"""A structure joined with data: checked for identification, and ready to be solved under any weights."""

import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..engine.observations import Observations
from ..engine.semopy_fit import fit_targets
from ..engine.signs import align
from ..engine.structure import compiled
from ..errors import ModelError, listing
from ..families.factored import Factored
from ..families.family import Family
from ..families.likelihood import Derivatives
from ..optimize.solver import Solution, Space, minimise
from ..optimize.weights import Weights
from ..sampling.design import Design
from ..specification.table import PairTable
from ..support import Array, chunks
from ..support.linalg import diagonal, taken
from .cone import VANISHED, Cone
from .hessians import Hessians

_SINGULAR = 1e-11
_FAINT = 2e-7  # of the information in all pairs
_SHORT = 1e-6  # of its natural size, below which an unresolved parameter is zero
STEP = 3e-4  # of its natural size, by which a path is moved off zero
_BATCH = 8_192
_MEMORY = 12_000_000  # numbers in the totals or Hessians of one batch


def null_directions(information: Array) -> Array:
    """For matrices (P, P, fits), each parameter's part in the directions that carry no information."""
    scale = np.sqrt(np.abs(diagonal(information))) + 1e-300
    values, vectors = np.linalg.eigh(np.nan_to_num(np.moveaxis(information / scale / scale[:, None], -1, 0)))
    return np.einsum("fpa,fa->pf", vectors**2, np.abs(values) < _SINGULAR)


class Equal(NamedTuple):
    """The parameters that are the same at all targets; their `values`, unless each fit keeps its start's; and each
    independent unit's `influence` on them (equal, units)."""

    which: Array
    values: Array | None = None
    influence: Array | None = None


class Problem:
    """Nothing is remembered from one solve to the next."""

    equal: Equal | None = None

    def __init__(self, family: Family, table: PairTable, observations: Observations, design: Design) -> None:
        self.family, self.design, self.weights = family, design, Weights.plain(design.scale)
        self.structure = structure = compiled(table, family.structure_type)
        self.multimodal = structure.multimodal or not family.regular
        self.starts = family.starts_type(structure, observations)
        self._load(observations)
        self.generic, information = self._generic()
        self.free = len(structure.names)
        spare = table.sex_parameters | {p.name for p in table.parameters if table.saturated and p.kind == "slope"}
        needed = np.array([p.name not in spare and p.kind != "step" for p in table.parameters])
        if spare and not (null_directions(information[needed][:, needed]) > 1e-6).any():
            # A group may have one sex only, or twins whose covariates are the same. That does no harm to the rest.
            unknown, filler = self.undetermined(information, np.ones(1))
            self.free -= round(float(np.sum(unknown * filler)))
            information[self.locations] += filler
        if (unidentified := null_directions(information)[:, 0] > 1e-6).any():
            names = listing((name for name, bad in zip(structure.names, unidentified, strict=True) if bad), 12)
            raise ModelError(
                f"The model is not identified: these data cannot tell apart or determine {names}. Fix or remove one of "
                "them, or add relatives or traits that separate them."
                + " (Twins alone cannot separate C from D.)"
                * ({"C", "D"} <= set(dict(structure.table.sources).values()))
            )
        self.space = Space(structure.lower, structure.upper, information[..., 0], rough=self.likelihood.rough)

    @cached_property
    def locations(self) -> tuple[Array, ...]:
        """The part of a matrix that belongs to the means and slopes, if the pairs may leave any of them unknown."""
        table = self.structure.table
        return np.ix_(*[np.flatnonzero([p.location and bool(table.covariates) for p in table.parameters])] * 2)

    def undetermined(self, information: Array, mass: Array, local: bool = False) -> tuple[Array, Array]:
        """The combinations of the `locations` of which the information (P, P, fits) of so many pairs says nothing.

        They come as the sum of their outer products, and as the information that would hold them still. Under
        `local` weights a sandwich has the square of what little far pairs say, which is lost in rounding much sooner.
        """
        if not (block := information[self.locations] / mass).size:
            return block, block
        block = np.nan_to_num(np.moveaxis(block, -1, 0), posinf=0, neginf=0)
        if local:
            root = np.linalg.cholesky(self.space.information[self.locations])
        else:
            own = np.sqrt(np.abs(np.einsum("fpp->fp", block)))
            root = np.maximum(own, 0.03 / self.starts.size[self.locations[1]])[:, None] * np.eye(own.shape[1])
        whitener = np.linalg.inv(root)
        values, vectors = np.linalg.eigh(whitener @ block @ whitener.mT)
        vectors *= (np.abs(values) < (_FAINT if local else 100 * _SINGULAR))[:, None]
        directions, held = whitener.mT @ vectors, root @ vectors
        return (directions @ directions.mT).T, (held @ held.mT).T * mass

    def _load(self, observations: Observations) -> None:
        self.observations, self.likelihood = observations, self.family.likelihood(self.structure, observations)
        self.totals = self.likelihood.totals(self.weights)
        self.batch = min(max(_MEMORY // max(self.totals.size, len(self.structure.names) ** 2), 1), _BATCH)

    def on(self, observations: Observations) -> Problem:
        """The same problem, with its starts and metric, on as many similar pairs."""
        other = copy.copy(self)
        other._load(observations)
        return other

    def of_pairs(self) -> Problem:
        """The same problem if every pair were an independent unit."""
        other = copy.copy(self)
        other.design = self.design.of_pairs()
        return other

    def keeping(self, equal: Equal | None) -> Problem:
        """The same problem, in which the `equal` parameters are not fitted at each target."""
        other = copy.copy(self)
        other.equal, other.space = equal, replace(self.space, fixed=False if equal is None else equal.which)
        return other

    @property
    def fixed(self) -> Array:
        """Which parameters no single fit moves."""
        return self.space.fixed | np.zeros(len(self.structure.names), dtype=bool)

    @property
    def cone(self) -> Cone | None:
        """The chart of any Cholesky factors, unless some of their paths are held."""
        likelihood, held = self.likelihood, self.fixed | (self.space.upper != self.structure.upper)
        if not isinstance(likelihood, Factored) or held[likelihood.factors.places].any():
            return None
        return Cone(likelihood, self.space, self.starts.plain_size)

    def in_products(self, cone: Cone) -> Problem:
        """The same problem for derivatives in the products of its Cholesky factors."""
        other = copy.copy(self)
        other.likelihood, other.generic = cone.likelihood, cone.factors.products(self.generic)
        return other

    def meat(self, theta: Array, weights: Weights) -> Array:
        """The filling of the sandwich, over the design's units: (P, P, fits)."""
        return self.design.meat(self.likelihood, theta, weights)

    @np.errstate(all="ignore")
    def _generic(self) -> tuple[Array, Array]:
        """A point with nothing special about it, and the information per pair there."""
        for count in (1, 12):
            for theta in self.starts(count, written=False).T[:, :, None]:
                value, _, information = self.likelihood.evaluate(theta, self.totals, 0.0, curved=False)
                if np.isfinite(value + information.sum()):
                    return theta, information / self.likelihood.mass(self.totals)
        raise ModelError(
            "The model implies a covariance matrix that is not positive definite. Give every trait variance of its "
            "own, through a unique source or a line like `y ~~ y`, and check the fixed values."
        )

    def solve(
        self,
        totals: Array,
        start: Array,
        columns: Array | None = None,
        warm: bool = False,
        reusing: tuple[Hessians, Array] | None = None,
    ) -> Solution:
        """Fit each column of `start` to its own column of `totals`, or to the one that `columns` gives.

        Fits that are `reusing` some Hessians come with their numbers there.
        """
        competing = columns is not None and len(columns) > 1 and columns[0] == columns[1]
        columns = np.arange(start.shape[1]) if columns is None else columns
        if self.equal and self.equal.values is not None:
            start = np.where(self.fixed[:, None], self.equal.values, start)
        with np.errstate(all="ignore"):
            per_unit = 1 / self.likelihood.mass(totals)
        parts, cone = [], self.cone
        for piece in chunks(len(columns), self.batch):

            def objective(theta: Array, which: Array, exact: Array, first: int = piece.start) -> Derivatives:
                part, likelihood = taken(totals, own := columns[first + which]), (cone or self).likelihood
                part *= per_unit[own]
                if reusing:
                    return reusing[0].evaluate(reusing[1][first + which], likelihood, theta, part, exact)
                return likelihood.evaluate(theta, part, exact)

            rivals = columns[piece] if competing else None
            parts.append(minimise(objective, start[:, piece], self.space, warm, rivals, chart=cone))
        return Solution.joined(parts)

    def _from_each(self, totals: Array, columns: Array, starts: Array, warm: bool = False) -> Solution:
        """The best fit to each of `columns`, from all `starts`."""
        count = starts.shape[1]
        tried = self.solve(totals, np.tile(starts, len(columns)), np.repeat(columns, count), warm)
        values = np.where(tried.converged, tried.value, np.inf).reshape(-1, count)
        first_best = (values <= values.min(axis=1, keepdims=True) + 1e-10).argmax(axis=1)
        return tried[np.arange(len(columns)) * count + first_best]

    def search(self, totals: Array, starts: Array, columns: Array | None = None, warm: bool = False) -> Solution:
        """The best fit to each column from the given starts (P, starts), and from others where all of those fail."""
        columns = np.arange(totals.shape[-1]) if columns is None else columns
        solution = self._from_each(totals, columns, starts, warm)
        if (failed := np.flatnonzero(~solution.converged)).size:
            solution.improve(failed, self._from_each(totals, columns[failed], self.starts(4, written=False)))
        return solution

    @cached_property
    def start_count(self) -> int:
        """How many starts a fit gets unless the user says otherwise."""
        return self.family.start_count(self.structure.multimodal, self.likelihood.work)

    def fit(self, starts: int | None = None) -> Solution:
        """The fit to all pairs."""
        return self.aligned(self.search(self.totals, self.starts(starts or self.start_count)))

    def fit_each(self, weights: Weights, pooled: Solution) -> Solution:
        """A fit to each column of `weights`, from the `pooled` fit and from scratch."""
        starts = np.hstack([self.interior(self.or_generic(pooled)), self.starts(self.start_count)])
        return self.aligned(self.search(self.likelihood.totals(weights), starts))

    def fit_with_semopy(self, weights: Weights, starts: int | None = None, curve: bool = False) -> Solution:
        """The same by semopy's solver alone. Several fits start from its fit to all pairs."""
        first = self.starts(starts or (self.start_count if self.multimodal else 1))
        loop = partial(fit_targets, self.structure, self.observations, self.space, self.family.semopy_objective)
        if weights.fits > 1:
            first = np.hstack([self.interior(self.or_generic(loop(self.weights, first))), first[:, 1:4]])
        return self.aligned(loop(weights, first), np.zeros(weights.fits, dtype=int) if curve else None)

    def or_generic(self, solution: Solution) -> Array:
        """The estimates, with the generic point in place of any that failed."""
        return np.where(solution.converged, solution.theta, self.generic)

    def holding(self, zero: Array) -> Problem:
        """The same problem with some parameters held at zero."""
        other = copy.copy(self)
        other.space = replace(self.space, lower=self.space.lower.copy(), upper=self.space.upper.copy())
        other.space.lower[zero] = other.space.upper[zero] = 0
        return other

    def aligned(self, solution: Solution, curve: Array | None = None) -> Solution:
        """The solution with vanished paths at zero and signs settled, along any numbered `curve`s."""
        size, theta = self.starts.size[:, None], solution.theta
        rounding = self._loadings[:, None] & (np.abs(theta) < VANISHED * size)
        # An unresolved variance has no slope at zero, so the solver stops just short of it.
        unresolved = self.family.unresolved(self.likelihood, theta, size[:, 0])
        rounding |= unresolved & (np.abs(theta) < _SHORT * size)
        theta = self.space.clip(np.where(rounding, 0.0, theta))
        flips = [flip for flip in self.structure.flips if not (self.equal and self.fixed[flip].any())]
        return replace(solution, theta=align(theta, flips, self.starts.size, curve))

    @cached_property
    def _loadings(self) -> Array:
        return (
            np.array([p.kind in ("loading", "root") for p in self.structure.table.parameters]) & ~self.structure.squared
        )

    def has_small_path(self, theta: Array) -> Array:
        """Which fits have a path so near zero that its square is as good as at a bound."""
        kinds = [p.kind in ("loading", "root") and not p.order for p in self.structure.table.parameters]
        paths = kinds & ~self.structure.squared
        return np.any(np.abs(theta[paths]) < 0.02 * self.starts.size[paths, None], axis=0)

    @cached_property
    def paths(self) -> Array:
        """The parameters that have no slope at zero if their variable has no other."""
        kinds = [parameter.kind for parameter in self.structure.table.parameters]
        return np.isin(kinds, ("loading", "root", "regression", "unit")) & ~self.structure.squared

    def interior(self, theta: Array) -> Array:
        """A point so close that nothing measurable differs, but off every bound and every exact zero."""
        size = self.starts.size[:, None]
        lower, upper = self.space.lower[:, None], self.space.upper[:, None]
        step = STEP * size * (0.5 + (np.arange(len(size))[:, None] * 0.618034) % 1)
        inward = np.where(self.paths[:, None], 1.0, STEP) * step
        theta = theta + np.where(theta < 0, -step, step) * self.paths[:, None]
        return np.clip(theta, lower + inward, upper - inward)
