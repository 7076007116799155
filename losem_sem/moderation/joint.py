"""One likelihood for all pairs, in which the parameters are splines of the moderators; and its penalised maximum."""

import copy
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from .. import limits
from ..engine.basis import Varying
from ..engine.observations import Observations
from ..engine.structure import compiled
from ..errors import SettingError
from ..estimation.problem import Problem
from ..families.family import Family
from ..families.likelihood import Derivatives
from ..inference.estimates import Fits
from ..inference.hypotheses import weights_at
from ..optimize.solver import Solution, Space, minimise
from ..specification.moderated import by_member, by_source, copy_of
from ..support import Array, chunks
from ..support.linalg import safe_inverse
from .averaging import Averaging, Penalty
from .moderator import Moderator
from .shapes import Shapes

_ROUNDS = 4
_CHANGE = 0.27  # the scale of a path's change, in its natural size
_LEAST_E = 0.02  # of its value in all pairs
_CONFUSED = 0.5  # the correlation of two estimates from which on their parameters may trade places


class Joint:
    """The `problem`'s parameters of these `names` are splines in each person's `own` moderators; the rest are constant.

    Parameter p has the coefficients `place[p]`. B-splines are positive and add up to 1, so a parameter stays within
    its bounds if its coefficients do.
    """

    def __init__(
        self, problem: Problem, moderator: Moderator, own: Array, names: Collection[str], shapes: Shapes | None = None
    ) -> None:
        base, self.problem, self.varying = problem.structure, problem, np.isin(problem.structure.names, list(names))
        self.shapes = shapes = shapes or Shapes(moderator, own, len(names))
        widths = np.where(self.varying, len(shapes.gram), 1)
        if (count := int(widths.sum())) > limits.COEFFICIENTS:
            raise SettingError(
                f"This has {count:,} coefficients; the limit is {limits.COEFFICIENTS:,}. Hold some parameters `equal`, "
                "or fit fewer traits."
            )
        self.place = (np.cumsum(widths) - widths)[:, None] + np.outer(self.varying, np.arange(len(shapes.gram)))
        self.owner, per_twin = np.repeat(np.arange(len(widths)), widths), own.shape[1] > 1
        table = by_member(base.table, names, np.array(base.names)[base.squared].tolist(), per_twin)
        self._structure = compiled(table, problem.family.structure_type)
        copies = {copy_of(name, m): (p, m) for p, name in enumerate(base.names) for m in range(own.shape[1])}
        original, member = np.array([copies[name] for name in self._structure.names]).T
        self._basis = Varying(self.place[original], member, shapes.values)
        self._load(problem.family, problem.observations)
        # Twins' covariance is then the root of a product of two variances, which has no slope at zero.
        self._rooted = (base.squared & self.varying & per_twin)[self.owner] * problem.starts.size[self.owner]
        self._zero = lower = np.where(
            self._rooted > 0, np.maximum(base.lower[self.owner], 1e-5 * self._rooted), base.lower[self.owner]
        )
        mass = np.where(self.varying[self.owner], 1 / len(shapes.gram), 1)
        self.space = Space(
            lower,
            base.upper[self.owner],
            np.diag(problem.space.metric.diagonal()[self.owner] * mass),
            stiff=True,
            rough=self.likelihood.rough,
        )

    def _load(self, family: Family, observations: Observations) -> None:
        observations = replace(observations, inputs=1.0 * self.shapes.node[:, None], basis=self._basis)
        self.likelihood = family.likelihood(self._structure, observations)
        self.totals = self.likelihood.totals(self.problem.weights)

    def assuming(self, family: Family, observations: Observations) -> Joint:
        """The same splines in another likelihood of the same pairs."""
        other = copy.copy(self)
        other._load(family, observations)
        return other

    def at(self, theta: Array, targets: Array) -> Array:
        """The parameters (P, fits × targets) of coefficients (coefficients, fits)."""
        theta = np.where(theta <= self._zero[:, None], self.problem.space.lower[self.owner, None], theta)
        values = theta[self.place].swapaxes(1, 2) @ self.shapes(targets).T
        values[~self.varying] = theta[self.place[~self.varying, 0], :, None]
        return self.problem.space.clip(values.reshape(len(values), -1))

    def solve(self, penalty: Penalty, start: Array, totals: Array) -> Solution:
        """The penalised fit to each column of `totals`, from the coefficients `start`."""
        pairs, curvature = len(self.shapes.node), 2 * (penalty.root.T @ penalty.root)[..., None]
        parts = []
        for piece in chunks(totals.shape[-1], 4_000_000 // len(start) ** 2):

            def objective(theta: Array, which: Array, exact: Array, own: Array = totals[..., piece]) -> Derivatives:
                value, gradient, hessian = self.likelihood.evaluate(theta, own.take(which, axis=-1), exact)
                miss = penalty.root @ theta - penalty.centre[:, None]
                value, gradient = value + np.square(miss).sum(axis=0), gradient + 2 * penalty.root.T @ miss
                return value / pairs, gradient / pairs, (hessian + curvature) / pairs

            parts.append(minimise(objective, start.repeat(piece.stop - piece.start, 1), self.space, iterations=150))
        return Solution.joined(parts)

    def interior(self, theta: Array) -> Array:
        """A point close to these coefficients, at which the likelihood has a slope in every one of them.

        A small path that enters squared has none where it passes zero, so it is taken as level.
        """
        theta, size = theta.copy(), self.problem.starts.size
        for first, *_ in self.problem.structure.flips:
            path = theta[self.place[first], 0] / size[first]
            if np.abs(path).max() < 0.3 and (path * np.sign(path.sum())).min() < max(np.abs(path).max() / 4, 0.005):
                level = max(float(path @ self.shapes.gram @ path) ** 0.5, 0.005)
                theta[self.place[first]] = np.copysign(level, path.sum()) * size[first]
        theta[self.place, 0] = self.problem.interior(theta[self.place, 0])
        return np.where(self._rooted[:, None] > 0, np.maximum(theta, 0.02 * self._rooted[:, None]), theta)

    @np.errstate(all="ignore")
    def quadratic(self, theta: Array) -> tuple[Array, Array]:
        """The gradient of −2LL, and its Hessian without the model's curvature, which is made definite."""
        _, gradient, hessian = self.likelihood.evaluate(theta, self.totals, float(not self.likelihood.expected), False)
        if not self.likelihood.expected:
            hessian = safe_inverse(safe_inverse(hessian)[0])[0]
        return gradient[:, 0], hessian[..., 0]

    def _directions(self, pooled: Fits) -> Array:
        """The typical change of each varying parameter, and of each two whose estimates are hard to tell apart.

        Without the latter, a source that grows at another's expense, which the data show least, would pass for none.
        """
        structure, size, level = self.problem.structure, self.problem.starts.size, pooled.solution.theta[:, 0]
        kinds = np.array([parameter.kind for parameter in structure.table.parameters])
        # A variance moves as the square of a path does, so one that is nearly zero has little room to.
        variances = 2 * np.sqrt(size * (np.abs(level) + size / 20))
        scale = _CHANGE * np.where(structure.squared | (kinds == "variance"), variances, size)[self.varying]
        covariance = replace(pooled, robust=False, direct=False).covariance.bread[np.ix_(self.varying, self.varying)][
            ..., 0
        ]
        sd = np.sqrt(np.abs(covariance.diagonal())) + 1e-100
        correlation = np.nan_to_num(covariance / np.outer(sd, sd)) - np.eye(len(sd))
        partner, columns = np.abs(correlation).argmax(axis=1), list(np.diag(scale))
        for one, other in enumerate(partner):
            if one < other and partner[other] == one and abs(correlation[one, other]) > _CONFUSED:
                columns.append(np.zeros(len(sd)))
                columns[-1][[one, other]] = sd[one], np.sign(correlation[one, other]) * sd[other]
                columns[-1] /= np.max(np.abs(columns[-1]) / scale)
        return np.column_stack(columns)

    def _dispersion(self, pooled: Fits) -> float:
        """How many times as noisy as the likelihood says the varying parameters are, by the sandwich."""
        if not self.problem.family.regular:
            return float(np.mean(self.problem.weights.scale**2))
        weights = weights_at(self.problem, pooled.site.beside, np.eye(len(self.varying))[:, ~self.varying])
        return float(np.clip(np.nan_to_num(weights.mean(), nan=1), 0.25, 1e3))

    def _keep_some_e(self, pooled: Fits) -> None:
        """Where all pairs have one score, such as a floor, the likelihood would grow without end as E vanished."""
        structure = self.problem.structure
        unique = np.isin(structure.names, by_source(structure.table).get("E", [])) & self.varying
        variance = structure.squared | [parameter.kind == "variance" for parameter in structure.table.parameters]
        level = pooled.solution.theta[:, 0]
        least = np.where(unique & variance & (level > 0), _LEAST_E * level, -np.inf)
        self.space = replace(self.space, lower=np.maximum(self.space.lower, least[self.owner]))

    def fit(self, pooled: Fits) -> tuple[Solution, Penalty, float]:
        """The fit that is averaged over the smoothness, its penalty, and the dispersion; from the `pooled` fit.

        The averaging takes the likelihood as quadratic, so it is done again at each new fit until that stays put.
        """
        self._keep_some_e(pooled)
        size, dispersion = self.problem.starts.size, self._dispersion(pooled)
        averaging = Averaging(
            self.shapes, self.place, self.varying, self._directions(pooled), size, len(self.shapes.node)
        )
        theta, found = self.problem.or_generic(pooled.solution)[self.owner], None
        for _ in range(_ROUNDS if pooled.usable[0] else 0):
            gradient, hessian = self.quadratic(beside := self.interior(theta))
            if not np.isfinite(hessian).all():
                break
            averaging.update(beside[:, 0], gradient / (2 * dispersion), hessian / (2 * dispersion))
            solution = self.solve(penalty := averaging.penalty(dispersion), beside, self.totals)
            if not solution.converged[0]:
                break
            found, move, theta = (solution, penalty, dispersion), (solution.theta - theta)[:, 0], solution.theta
            if move @ hessian @ move < 0.5 * dispersion:
                break
        return found or (Solution.failed(len(theta), 1), averaging.penalty(dispersion), dispersion)
