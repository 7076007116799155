"""The errors of a smooth fit, read at any targets as if each had a fit of its own."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..engine.observations import Observations
from ..families.family import Family
from ..inference.covariance import Covariance, for_few
from ..inference.estimates import Fits
from ..inference.site import Site
from ..inference.uncertainty import Uncertainty
from ..optimize.solver import Solution
from ..optimize.weights import Weights
from ..support import Array
from ..support.linalg import inverse_without, laid_out, safe_inverse
from .averaging import Penalty
from .joint import Joint


@dataclass(frozen=True)
class Errors:
    """Of the coefficients: the inverse of the penalised Hessian, and three covariances as in `Covariance` and
    `Uncertainty`. Without bounds the estimates would lie one `step` from the interior point."""

    bread: Array
    usual: Array
    robust: Array
    normal: Array
    step: Array

    @cached_property
    def root(self) -> Array:
        """A matrix whose product with its transpose is the robust covariance."""
        scale = np.sqrt(np.abs(self.robust.diagonal())) + 1e-150
        values, vectors = np.linalg.eigh(np.nan_to_num(self.robust / np.outer(scale, scale)))
        return scale[:, None] * vectors * np.sqrt(np.maximum(values, 0))


class JointFit:
    """A `Joint` with its `solution`. The errors are those of its `posterior`, or of a `lightly_penalised` fit."""

    def __init__(self, joint: Joint, pooled: Fits, solution: Solution, penalty: Penalty, dispersion: float) -> None:
        self.joint, self.pooled, self.solution, self.penalty, self._dispersion = (
            joint,
            pooled,
            solution,
            penalty,
            dispersion,
        )
        problem, start = joint.problem, joint.problem.or_generic(pooled.solution)[joint.owner]
        self.beside = joint.interior(np.where(solution.converged, solution.theta, start))
        self._gradient, self._hessian = joint.quadratic(self.beside)
        self.units = problem.design.effective_units(problem.weights)
        with np.errstate(all="ignore"):
            self._meat = problem.design.meat(joint.likelihood, self.beside, problem.weights)[..., 0] * for_few(
                self.units
            )
        # A level of which the likelihood is degenerate gets half its natural size as its SD, as in a single fit.
        levels, size = np.zeros((len(joint.place), len(start))), problem.starts.size
        np.add.at(levels, (np.arange(len(levels))[:, None], joint.place), joint.shapes.gram.sum(axis=0))
        levels *= (
            problem.family.unresolved(problem.likelihood, problem.or_generic(pooled.solution), size) * 2 / size[:, None]
        )
        self._vague = 2 * levels.T @ levels

    @property
    def on_boundary(self) -> bool:
        """Whether a coefficient is at its bound, or a path may be as good as at one."""
        return bool(self.joint.space.at_bound(self.solution.theta).any() or self.joint.problem.structure.flips)

    def _inverse(self, hessian: Array) -> Array:
        return safe_inverse(np.nan_to_num(hessian + self._vague)[..., None])[0][..., 0]

    @cached_property
    @np.errstate(all="ignore")
    def posterior(self) -> Errors:
        """The sandwich, with the prior's variance in its filling: what the penalty may hide counts as error."""
        joint, root = self.joint, self.penalty.root
        curvature, miss = 2 * root.T @ root, root @ self.beside[:, 0] - self.penalty.centre
        bread, filling = (
            self._inverse(self._hessian + curvature),
            self._meat + 2 * (self._dispersion * curvature + self._vague),
        )
        usual = robust = bread @ filling @ bread
        if self.on_boundary and self.solution.converged[0]:
            hessian = joint.likelihood.evaluate(theta := self.solution.theta, joint.totals, 1.0)[2]
            exact = inverse_without(hessian + (curvature + self._vague)[..., None], joint.space.at_bound(theta))[0][
                ..., 0
            ]
            usual = exact @ filling @ exact
        return Errors(bread, usual, robust, 2 * bread, -bread @ (self._gradient + 2 * root.T @ miss))

    @property
    def degrees(self) -> Array:
        """The effective degrees of freedom of each parameter: 1 for a constant, 2 for a straight line."""
        own = np.bincount(self.joint.owner, np.einsum("ij,ji->i", self.posterior.bread, self._hessian))
        return np.where(self.solution.converged, np.maximum(own, 1), np.nan)

    def wiggles(self, extra: float) -> float:
        """The degrees of freedom that a lightly penalised fit gives each term's wiggles."""
        return max(len(self.joint.shapes.node) ** (1 / (4 + self.joint.shapes.points.shape[1])) - 2, 1) + extra

    @np.errstate(all="ignore")
    def lightly_penalised(self, extra: float = 0.0) -> Errors:
        """The errors of one Newton step to a fit whose smoothness is fixed. Tests need that, as the data have not
        chosen it. The penalty is in proportion to the information, so that all parameters are smoothed alike and a
        change in one cannot pass for a change in another."""
        joint, places = self.joint, self.joint.place[self.joint.varying]
        block, curvature = np.ix_(places.ravel(), places.ravel()), np.zeros(self._hessian.shape)
        information = self._hessian[block].reshape(places.shape * 2).sum(axis=(1, 3))
        curvature[block] = np.kron(information, joint.shapes.roughness(self.wiggles(extra)))
        bread = self._inverse(self._hessian + curvature)
        robust, normal = (bread @ (filling + 2 * self._vague) @ bread for filling in (self._meat, 2 * self._hessian))
        return Errors(bread, robust, robust, normal, -bread @ (self._gradient + curvature @ self.beside[:, 0]))

    def averages(self, targets: Array, functions: Callable[[Array], Array]) -> Array:
        """What the lightly penalised fit makes of some functions of the moderator: (targets, functions)."""
        shapes = self.joint.shapes
        return shapes(targets) @ shapes.smoothed(functions(shapes.points), self.wiggles(0))

    def at(self, targets: Array, weights: Weights, errors: Errors) -> JointFits:
        """The fit at each target. The `weights` say which pairs are near it."""
        theta, count = self.joint.at(self.solution.theta, targets), len(targets)
        solution = Solution(theta, self.solution.value.repeat(count), self.solution.converged.repeat(count))
        return JointFits(self.joint.problem, weights, solution, fit=self, targets=targets, errors=errors)


@dataclass(frozen=True)
class JointFits(Fits):
    """The means are constants in the joint fit, but their errors are those of the main effect's `directions`."""

    fit: JointFit = field(kw_only=True)
    targets: Array = field(kw_only=True)
    errors: Errors = field(kw_only=True)
    directions: Callable[[Array], Mapping[str, Array]] | None = None

    @cached_property
    def splines(self) -> Array:
        return self.fit.joint.shapes(self.targets)

    @cached_property
    def _overlaps(self) -> tuple[Array, Array, Array]:
        """Each two splines that meet at a target, and their products (targets, such twos)."""
        splines = self.splines
        one, other = np.nonzero(np.triu(np.abs(splines).T @ np.abs(splines)))
        return one, other, (splines.T[one] * splines.T[other] * np.where(one == other, 0.5, 1)[:, None]).T

    def of_parameters(self, matrix: Array) -> Array:
        """A covariance of the coefficients as one of the parameters at each target: (P, P, targets)."""
        place, (one, other, products) = self.fit.joint.place.T, self._overlaps
        half = matrix[place[one][:, :, None], place[other][:, None]]
        found = products @ (half + half.swapaxes(1, 2)).reshape(len(half), half.shape[1] ** 2)
        return laid_out(found.reshape(-1, *half.shape[1:]).transpose(1, 2, 0))

    @cached_property
    def site(self) -> Site:
        site = Site.of(self.problem, self.problem.or_generic(self.solution), direct=False)
        beside = self.fit.beside[self.fit.joint.place, 0] @ self.splines.T
        return replace(site, beside=beside, point=beside, turning=np.zeros_like(site.turning))

    @cached_property
    def covariance(self) -> Covariance:
        fit, pooled, count = self.fit, self.fit.pooled.covariance, len(self.targets)
        usual, robust, bread = map(self.of_parameters, (self.errors.usual, self.errors.robust, self.errors.bread))
        flags = fit.on_boundary, pooled.identified[0], pooled.degenerate[0], fit.units[0]
        on_boundary, identified, degenerate, units = (np.full(count, flag) for flag in flags)
        none, flagged = np.zeros((1, 1, count)), (on_boundary, identified, degenerate, units)
        return Covariance(usual, robust, bread, none, pooled.unknown, self.site.point, *flagged, none)

    def influences(self, maps: Array, weights: Weights, columns: Array | slice) -> Iterator[Array]:
        maps = np.nan_to_num(np.moveaxis(maps[..., columns], -1, 0), posinf=0, neginf=0)
        table, moves = self.problem.structure.table, self.splines[columns] @ self.errors.root[self.fit.joint.place]
        directions = self.directions(self.targets[columns]) if self.directions else {}
        for place, parameter in enumerate(table.parameters if directions else ()):
            if parameter.location and parameter.kind != "step":
                trait = next(v.trait for v in table.observed if v.name in table.reach[parameter.ends[0]])
                yield maps[..., place, None] * np.linalg.norm(moves[place, 0]) * directions[trait][:, None]
                moves[place] = 0
        yield maps @ moves.swapaxes(0, 1)

    def _solved(self, joint: Joint, totals: Array) -> Solution:
        found, count = joint.solve(self.fit.penalty, self.fit.beside, totals), len(self.targets)
        return Solution(joint.at(found.theta, self.targets), found.value.repeat(count), found.converged.repeat(count))

    def refit(self, replicates: Sequence[Weights]) -> Solution:
        """The penalty stays as it is."""
        totals = [self.fit.joint.likelihood.totals(Weights.plain(weights.scale)) for weights in replicates]
        return self._solved(self.fit.joint, np.concatenate(totals, axis=-1))

    def assuming(self, family: Family, observations: Observations) -> Solution:
        return self._solved(joint := self.fit.joint.assuming(family, observations), joint.totals)

    def only(self, columns: Array) -> JointFits:
        return replace(
            self, weights=self.weights[columns], solution=self.solution[columns], targets=self.targets[columns]
        )


class JointUncertainty(Uncertainty):
    """The step of a smooth fit's errors is how far its bounds hold it back, or if the errors are those of a rougher
    fit, its smoothing bias. They are taken at the smooth fit, and so do not follow the rougher one's wiggles."""

    fits: JointFits
    follows_estimates = False

    @cached_property
    def _moved(self) -> Array:
        fits = self.fits
        step = (fits.errors.step[fits.fit.joint.place] @ fits.splines.T)[:, None]
        beside = fits.quantities.function.value(fits.point(fits.site.beside))[..., 0]
        moved = np.nan_to_num(beside - self.value + (self._gradients @ step)[:, 0], posinf=0, neginf=0)
        return moved * ~fits.covariance.degenerate

    @cached_property
    def shift(self) -> Array:
        return self._moved * (self.fits.errors is not self.fits.fit.posterior)

    @cached_property
    def overshoot(self) -> Array:
        return self._moved - self.shift

    @property
    def held_back(self) -> Array:
        """A bound that holds anywhere along a spline holds all of it."""
        return np.ones(self.value.shape, dtype=bool)

    @cached_property
    def normal(self) -> Array:
        return self.sds_under(self.fits.of_parameters(self.fits.errors.normal))
