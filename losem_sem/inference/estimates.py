"""A solved batch, and the estimates and standard errors of its quantities."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from ..engine.gradients import Gradients
from ..engine.observations import Observations
from ..engine.quantities import Quantities, Quantity, quantities
from ..estimation.equal import fit_jointly
from ..estimation.problem import Problem
from ..families.family import Family
from ..optimize.solver import Solution
from ..optimize.weights import Weights
from ..support import Array, chunks
from ..support.linalg import joined, product, sandwich
from .between import Ladder
from .covariance import Covariance, covariance, for_few
from .hypotheses import information
from .site import Site


@dataclass(frozen=True)
class Estimates:
    """Arrays of (quantities, columns). `se` is printed, and `sd` is the sampling SD that intervals use."""

    value: Array
    se: Array
    sd: Array


@dataclass(frozen=True)
class Fits:
    """Fits to each column of `weights`. Results have a column for each fit, or for each of a parametric fit's `sites`.

    `restore` adds a main effect that was taken out back to the parameters (P, ..., columns), and `inflation` is
    what estimating it adds to the standard error of each trait's mean. No `sd` is less than its `floor`.
    `fewest` counts each fit's effective pairs of the rarest kind, and `sparse` says where those are too few.
    `counts` are all its effective pairs. Estimates that are `withheld` are not told. What is estimated are the
    model's own quantities, or some `others`. The errors of a curve are interpolated `between` its targets.
    Unless they are `direct`, covariances are those of the paths of Cholesky factors, and not of their products.
    """

    problem: Problem
    weights: Weights
    solution: Solution
    robust: bool = True
    sites: Array = field(default_factory=lambda: np.empty((0, 1)))
    restore: Callable[[Array], Array] | None = None
    inflation: Mapping[str, Array] = field(default_factory=dict)
    floor: Array | float = 0.0
    counts: Mapping[str, Array] = field(default_factory=dict)
    fewest: Array | float = np.inf
    withheld: Array = field(default_factory=lambda: np.zeros((1, 1), dtype=bool))
    sparse: Array = field(default_factory=lambda: np.zeros(1, dtype=bool))
    others: Quantities | None = None
    between: Array | None = None
    direct: bool = True

    @property
    def quantities(self) -> Quantities:
        return self.others or quantities(self.problem.structure)

    def also(self, more: Sequence[Quantity]) -> Self:
        """The same fits with `more` quantities after their own. These are withheld wherever any other is."""
        items, rows = self.quantities, ((0, len(more)), (0, 0))
        withheld = np.broadcast_to(self.withheld, (len(items), self.withheld.shape[1]))
        other = replace(
            self,
            others=Quantities(items.structure, [*items, *more]),
            withheld=np.pad(withheld, rows, "maximum"),
            floor=np.pad(self.floor, rows) if np.ndim(self.floor) else self.floor,
        )
        vars(other).update(site=self.site, covariance=self.covariance)
        return other

    @property
    def columns(self) -> int:
        return self.weights.fits * self.sites.shape[1]

    @cached_property
    def site(self) -> Site:
        return Site.of(self.problem, self.problem.or_generic(self.solution), self.direct)

    @cached_property
    def covariance(self) -> Covariance:
        every = self.weights.remembering()

        def exact(some: Array | slice) -> list[Array]:
            weights = self.weights if self.weights.fits == 1 else every[some]
            return list(vars(covariance(self.site[some], weights, self.robust)).values())

        return Covariance(*self._along(exact, every))

    def _ladder_under(self, further: Array) -> Ladder:
        assert self.between is not None
        return Ladder(self.problem, self.between, np.vstack([self.site.regime, self.solution.converged, further]))

    @cached_property
    def _ladder(self) -> Ladder | None:
        pays = self.between is not None and Ladder.pays(self.problem, self.between)
        return self._ladder_under(np.empty((0, self.weights.fits))) if pays else None

    def _along(
        self, exact: Callable[[Array | slice], Sequence[Array]], weights: Weights, strict: bool = False
    ) -> Sequence[Array]:
        """What `exact` gives for some fits, for all of them. Be `strict` with what an interval's limits magnify."""
        if self._ladder is None:
            return exact(slice(None))
        # Whatever else a likelihood takes from the weights has a kink where it is cut at zero.
        further = self.problem.likelihood.given(theta := self.solution.theta, weights)[len(theta) :] == 0
        ladder = self._ladder_under(further) if np.any(further != further[:, :1]) else self._ladder
        return ladder(exact, strict)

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
        """Which quantities depend on the means or thresholds."""
        names = {p.name for p in self.problem.structure.table.parameters if p.kind in ("mean", "threshold")}
        return np.array([item.kind == "mean" or bool(item.value.symbols & names) for item in self.quantities])

    @cached_property
    def positive(self) -> Array:
        """Which quantities are variances that are never near zero, and whose errors grow with them."""
        return np.array([item.kind == "variance" and item.name in ("E", "total") for item in self.quantities])

    @cached_property
    def unique_share(self) -> Array:
        """Which quantities are E's share."""
        return np.array([item.kind == "share" and item.name == "E_share" for item in self.quantities])

    @np.errstate(all="ignore")
    def gradients(self, theta: Array, usual: bool = False) -> Gradients:
        """The gradients of the quantities in the site's coordinates, times any inflation."""
        items, site = self.quantities, self.site
        gradients = site.gradients(items, self.point(theta)[..., 0], usual)
        if self.restore:
            means, factors = items.of_kind("mean"), np.ones((len(items), self.columns))
            if means.any() and not items.subset(means).function.linear:
                gradients = gradients.replacing(means, site.gradients(items, self.point(theta, False)[..., 0], usual))
            widest = np.max(list(self.inflation.values()), axis=0)
            for place in np.flatnonzero(self.locations & ~items.of_kind("coefficient")):
                factors[place] = self.inflation.get(items[place].trait, widest)
            gradients = gradients.scaled(factors)
        return gradients

    @cached_property
    def unbounded_gradients(self) -> Gradients:
        return self.gradients(self.site.beside)

    @cached_property
    def unbounded_sds(self) -> Array:
        return self.unbounded_gradients.sds(self.covariance.unbounded)

    @cached_property
    def estimates(self) -> Estimates:
        items, found, theta = self.quantities, self.covariance, self.solution.theta
        value, gradients = items.values(self.point(theta))[..., 0], self.unbounded_gradients
        if self.restore and (own := items.of_kind("coefficient")).any():  # these belong to no one target
            value[own] = items.values(self.point(theta, restored=False))[own, :, 0]
        known = self.usable & ~self.withheld
        if found.unknown.any():
            unknown = np.zeros((len(theta), len(theta), found.unknown.shape[-1]))
            unknown[self.problem.locations] = found.unknown
            known = known & ~(gradients.sds(unknown) > 1e-5 * gradients.size(self.problem.starts.size))
        value = np.where(known, value, np.nan)
        se = sd = self.unbounded_sds
        if found.on_boundary.any():
            usual = self.gradients(theta, usual=True).sds(found.usual)
            with np.errstate(all="ignore"):
                # A path at zero has no slope to go by, so its error is the root of the error of its square.
                beside = np.abs(items.function.value(self.point(self.site.beside))[..., 0])
                at_zero = items.of_kind("path", "coefficient")[:, None] & (np.abs(value) < beside / 2)
                sd = np.where(at_zero & found.on_boundary, np.minimum(sd, np.sqrt(beside * sd)), sd)
                at_edge = np.abs(items.limits - value).min(axis=0) < sd / 100
                se = np.where(np.isfinite(usual) & (usual > sd / 100) & ~(at_edge & (usual < sd / 10)), usual, sd)
        se, sd = np.where(se < 0.1 * self.floor, self.floor, se), np.maximum(sd, self.floor)
        se, sd = (np.minimum(own, self.site.widest(items)) for own in (se, sd))
        se = np.minimum(se, np.diff(items.limits, axis=0)[0] / 2)  # nothing varies more than its range allows
        return Estimates(value, *(np.where(np.isnan(value), np.nan, errors) for errors in (se, sd)))

    def _derivative(self, derivative: Callable[[Array, Array], Array], weights: Weights, some: Array | slice) -> Array:
        """A function of the point and the totals, at some estimates and under other weights of the same shape."""
        totals, point, columns = self.site.problem.likelihood.totals, self.site.point, np.arange(weights.fits)[some]
        pieces = (columns[piece] for piece in chunks(len(columns), self.problem.batch))
        return joined([derivative(point[:, fits], totals(weights[fits])) for fits in pieces])

    @np.errstate(all="ignore")
    def step(self, weights: Weights) -> Array:
        """One Newton step (P, 1, fits) under other weights, as if there were no bounds."""
        bread, point, weights = self.covariance.bread, self.site.point, weights.remembering()

        def end(some: Array | slice) -> list[Array]:  # which is smoother than the step, where that starts at a bound
            slope = self._derivative(lambda *at: self.site.problem.likelihood.slope(*at)[1], weights, some)
            return [point[:, some] - product(bread[..., some], slope[:, None])[:, 0]]

        return (self._along(end, weights, strict=True)[0] - point)[:, None]

    @np.errstate(all="ignore")
    def sandwich(self, weights: Weights, normal: bool = False) -> Array:
        """The covariance of the estimates under other weights; with `normal`, as it would be for normal traits."""
        found, weights = self.covariance, weights.remembering()

        def exact(some: Array | slice) -> list[Array]:
            # Beside a boundary the bread would magnify the least error in its filling, so that is not interpolated.
            if normal:
                filling = 2 * self._derivative(partial(information, self.site.problem), weights.squared, some)
            else:
                filling = self.site.problem.meat(self.site.point[:, some], weights[some]) * for_few(found.units[some])
            return [sandwich(found.bread[..., some], filling)]

        return self._along(exact, weights.squared if normal else weights, strict=not normal)[0]

    def influences(self, maps: Array, weights: Weights, columns: Array | slice) -> Iterator[Array]:
        """Each independent unit's influence on linear `maps` (outputs, P, all columns) of the estimates, some units
        at a time: (columns, outputs, units). Their cross-products are covariances, between columns too."""
        found, problem, equal, done = self.covariance, self.site.problem, self.problem.equal, 0
        with np.errstate(all="ignore"):
            breads, follows = (
                np.nan_to_num(np.moveaxis(product(maps, own) * self.usable, -1, 0), posinf=0, neginf=0)[columns]
                for own in (found.bread, found.follow if equal else found.bread[:, :1])
            )
            for scores in problem.design.scores(problem.likelihood, self.site.point[:, columns], weights[columns]):
                units, done = slice(done, done + scores.shape[-1]), done + scores.shape[-1]
                own = breads @ np.nan_to_num(scores)
                yield own - follows @ equal.influence[:, units] if equal and equal.influence is not None else own

    def refit(self, replicates: Sequence[Weights]) -> Solution:
        """The fits under other weights of the same shape, each starting from these estimates."""
        problem = self.problem
        start = np.tile(problem.interior(problem.or_generic(self.solution)), len(replicates))
        totals = np.concatenate([problem.likelihood.totals(weights) for weights in replicates], axis=-1)
        if problem.equal:
            return fit_jointly(problem, problem.fixed, totals, start.reshape(len(start), len(replicates), -1))
        solution = problem.solve(totals, start)
        if (failed := np.flatnonzero(~solution.converged)).size:
            solution.improve(failed, problem.search(totals, problem.generic, failed))
        return problem.aligned(solution, np.arange(len(solution.value)) // self.weights.fits)

    def assuming(self, family: Family, observations: Observations) -> Solution:
        """The fits under another likelihood of the same pairs."""
        other = Problem(family, self.problem.structure.table, observations, self.problem.design)
        solution = replace(self, problem=other.keeping(self.problem.equal)).refit([self.weights])
        if not len(self.sites) and not self.problem.equal:
            solution.improve(
                np.arange(self.columns), other.search(other.likelihood.totals(self.weights), other.starts(2))
            )
        return solution

    def only(self, columns: Array) -> Fits:
        """The fits of some columns, for their estimates alone."""
        if len(self.sites):
            return replace(self, sites=self.sites[:, columns])
        return replace(self, weights=self.weights[columns], solution=self.solution[columns], between=None)
