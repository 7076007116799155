"""A solved batch, and the estimates and standard errors of its quantities."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from ..arrays import Array
from ..engine.linalg import product
from ..engine.problem import Problem
from ..engine.quantities import Quantities, quantities
from ..engine.solver import Solution
from ..engine.weights import Weights
from .covariance import Covariance, covariance
from .liability_scale import moved


@dataclass(frozen=True)
class Estimates:
    """Arrays of (quantities, columns). `spread` is the standard error that intervals use; see `covariance`."""

    value: Array
    se: Array
    spread: Array


@dataclass(frozen=True)
class Fits:
    """Fits to each column of `weights`. Results have a column for each fit, or for each of a parametric fit's `sites`.

    `restore` adds a main effect that was taken out back to the parameters (P, ..., columns), and `widening` is
    what estimating it adds to the standard error of a mean. No `spread` is less than its `floor`.
    """

    problem: Problem
    weights: Weights
    solution: Solution
    cluster: Array | None = None
    robust: bool = True
    sites: Array = field(default_factory=lambda: np.empty((0, 1)))
    restore: Callable[[Array], Array] | None = None
    widening: Array | float = 1.0
    floor: Array | None = None

    @property
    def quantities(self) -> Quantities:
        return quantities(self.problem.structure)

    @property
    def columns(self) -> int:
        return self.weights.fits * self.sites.shape[1]

    @cached_property
    def covariance(self) -> Covariance:
        return covariance(self.problem, self.weights, self.solution, self.cluster, self.robust)

    @property
    def usable(self) -> Array:
        return np.broadcast_to(self.solution.converged & self.covariance.identified, self.columns)

    def point(self, theta: Array, restored: bool = True) -> Array:
        """The point (symbols, replicates × columns, 1) of the estimates of any number of replicates."""
        size, centres = len(theta), self.problem.observations.centres
        theta = theta.reshape(size, -1, self.weights.fits)
        point = np.empty((size + len(centres) + len(self.sites), theta.shape[1], self.columns))
        point[:size] = theta
        point[size : size + len(centres)] = centres[:, None, None]
        point[size + len(centres) :] = self.sites[:, None]
        if self.restore and restored:
            point[:size] = self.restore(point[:size])
        return point.reshape(len(point), -1, 1)

    @cached_property
    def locations(self) -> Array:
        """Which quantities are means, thresholds or prevalences."""
        names = {p.name for p in self.problem.structure.table.parameters if p.kind in ("mean", "threshold")}
        return np.array([item.kind == "mean" or bool(item.value.symbols & names) for item in self.quantities])

    @cached_property
    def unique_liability(self) -> Array:
        """Which quantities are E's share of an ordinal trait's liability."""
        named = np.array([item.kind == "share" and item.name == "E_share" for item in self.quantities])
        return named & bool(self.problem.structure.table.categories)

    @np.errstate(all="ignore")
    def gradients(self, theta: Array) -> Array:
        """The gradients of the quantities, times any widening: (quantities, P, columns)."""
        gradients = self.quantities.function.jacobian(self.point(theta))[..., 0]
        if self.restore:
            means = self.quantities.of_kind("mean")
            if means.any() and not (function := self.quantities.subset(means).function).linear:
                gradients[means] = function.jacobian(self.point(theta, restored=False))[..., 0]
            gradients[self.locations] *= self.widening
        return gradients

    @cached_property
    def estimates(self) -> Estimates:
        found, theta = self.covariance, self.solution.theta
        value = np.where(self.usable, self.quantities.values(self.point(theta))[..., 0], np.nan)
        gradients = self.gradients(found.theta)
        se = spread = _standard_errors(gradients, found.lifted)
        if found.on_boundary.any():
            usual = _standard_errors(
                np.where(self.problem.space.at_bound(theta), 0, self.gradients(theta)), found.usual
            )
            with np.errstate(all="ignore"):
                # A path at zero has no slope to go by, so its interval is the root of the interval of its square.
                beside = np.abs(self.quantities.function.value(self.point(found.theta))[..., 0])
                at_zero = self.quantities.of_kind("path", "coefficient")[:, None] & (np.abs(value) < beside / 2)
                spread = np.where(at_zero & found.on_boundary, np.minimum(spread, np.sqrt(beside * spread)), spread)
                at_edge = np.abs(self.quantities.limits - value).min(axis=0) < spread / 100
                se = np.where(
                    np.isfinite(usual) & (usual > spread / 100) & ~(at_edge & (usual < spread / 10)), usual, spread
                )
        if self.floor is not None:
            se, spread = np.where(se < 0.1 * self.floor, self.floor, se), np.maximum(spread, self.floor)
        se = np.minimum(se, np.diff(self.quantities.limits, axis=0)[0] / 2)  # nothing varies more than its range allows
        return Estimates(value, *(np.where(np.isnan(value), np.nan, errors) for errors in (se, spread)))

    def for_clusters(self, critical: Array | float) -> Array | float:
        """A normal critical value as Student's, on the effective number of clusters."""
        return (
            critical if self.cluster is None else stdtrit(np.clip(self.covariance.clusters - 1, 1, 1e9), ndtr(critical))
        )

    def intervals(self, critical: Array | float) -> tuple[Array, Array]:
        """Wald intervals within each quantity's range, on a scale on which it is nearly normal."""
        items, value, critical = self.quantities, self.estimates.value, self.for_clusters(critical)
        half = self.estimates.spread * critical
        least, most = items.limits
        positive = np.array([item.kind == "variance" and item.name in ("E", "total") for item in items])[:, None]
        correlation = items.of_kind("correlation")[:, None] & (np.abs(value) < 0.95)
        prevalence = items.of_kind("prevalence")[:, None]
        bounds = []
        with np.errstate(all="ignore"):
            for step in (-half, half):
                bound = np.where(positive & (half < 2 * value), value * np.exp(step / value), value + step)
                if correlation.any():
                    bound = np.where(correlation, np.tanh(np.arctanh(value) + step / (1 - value**2)), bound)
                if prevalence.any():
                    slope = np.exp(-(ndtri(value) ** 2) / 2) / np.sqrt(2 * np.pi)
                    bound = np.where(prevalence, ndtr(ndtri(value) + step / slope), bound)
                if self.unique_liability.any():
                    bound = np.where(self.unique_liability[:, None], moved(value, step), bound)
                bounds.append(np.clip(bound, np.fmin(least, value), np.fmax(most, value)))
        # With the bound lifted, A could rise by making C negative. It cannot, so A stays below A + C.
        reach = np.take(value, items.ceilings, axis=0) + (self.estimates.spread[items.ceilings] * critical)
        return bounds[0], np.where(
            items.ceilings[:, None] == np.arange(len(items))[:, None], bounds[1], np.fmin(bounds[1], reach)
        )

    def influences(self, maps: Array) -> Iterator[Array]:
        """Each independent unit's influence on linear `maps` (outputs, P, columns) of the estimates, some units at
        a time: (columns, outputs, units). Their cross-products are covariances, between columns too."""
        found = self.covariance
        with np.errstate(all="ignore"):
            maps = np.nan_to_num(np.moveaxis(product(maps, found.bread), -1, 0), posinf=0, neginf=0)
            maps *= self.usable[:, None, None]
            for scores in self.problem.likelihood.weighted_scores(found.theta, self.weights, self.cluster):
                yield maps @ np.nan_to_num(scores)

    def refit(self, replicates: Sequence[Weights]) -> Solution:
        """The fits under other weights of the same shape, each starting from these estimates."""
        problem = self.problem
        start = problem.nudged(np.where(self.solution.converged, self.solution.theta, problem.generic))
        totals = np.concatenate([problem.likelihood.totals(weights) for weights in replicates], axis=-1)
        solution = problem.solve(totals, np.tile(start, len(replicates)))
        if (failed := np.flatnonzero(~solution.converged)).size:
            solution.improve(failed, problem.search(totals, problem.generic, failed))
        return problem.aligned(solution, self.weights.fits)


@np.errstate(all="ignore")
def _standard_errors(gradients: Array, covariances: Array) -> Array:
    return np.sqrt(np.maximum((product(gradients, covariances) * gradients).sum(axis=1), 0))


def critical_value(level: float) -> float:
    return float(ndtri(0.5 + level / 2))
