"""semopy's ULS, GLS and WLS estimators, on the complete pairs.

Each minimises n (s − σ)ᵀ W (s − σ) over the groups, where s holds a group's covariances about its own regression on
the covariates. That regression is fitted by generalised least squares. semopy finds the estimates; the derivatives
here give their sandwich, their tests and any refits.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..engine.basis import CONSTANT
from ..engine.observations import Observations
from ..engine.program import Function
from ..engine.semopy_fit import GroupObjective
from ..engine.semopy_model import GroupModel
from ..engine.structure import Structure
from ..errors import DataError
from ..optimize.weights import Weights
from ..support import Array
from ..support.linalg import cross_products, pseudo_inverse, triangle
from .family import Family, Scores
from .likelihood import Derivatives, KnownGroups, Likelihood, added
from .normal import Normal
from .normal_block import NormalBlock
from .normal_likelihood import NormalLikelihood

ESTIMATORS = {"ULS": "unweighted", "GLS": "generalised", "WLS": "weighted"}


class _Moments(NamedTuple):
    """One group's, with the fits first. `residual` turns a pair's columns into its residuals."""

    pairs: Array
    observed: Array  # the distinct covariances, then each variable's intercept and slopes
    of_covariances: Array
    precision: Array
    residual: Array
    design: Array  # the mean products of the predictors

    @property
    def weight(self) -> Array:
        """W, for all of the `observed` moments."""
        (fits, size), first = self.observed.shape, self.of_covariances.shape[1]
        weight = np.zeros((fits, size, size))
        weight[:, :first, :first] = self.of_covariances
        weight[:, first:, first:] = np.einsum("fij,fxy->fixjy", self.precision, self.design).reshape(
            fits, size - first, -1
        )
        return weight


def _on_products(matrices: Array) -> Array:
    """For matrices T, the maps from the distinct products of z to those of Tz."""
    (i, j, _), (a, b, _) = triangle(matrices.shape[1]), triangle(matrices.shape[2])
    first, second = matrices[:, i], matrices[:, j]
    return first[..., a] * second[..., b] + first[..., b] * second[..., a] * (a != b)


@dataclass(frozen=True)
class LeastSquares(Family):
    """`unit` is the traits' mean variance, which brings ULS to about the scale of a −2LL."""

    estimator: str
    unit: float
    name = "least squares"
    is_likelihood = False
    fitted_by = "least squares on the complete pairs"

    @classmethod
    def claim(cls, scores: Scores) -> Family | None:
        if scores.estimator not in ESTIMATORS:
            return None
        scores.selection.drop(np.isnan(scores.values.sum(axis=1)), f"not complete, as {scores.estimator} needs")
        size, kept = scores.values.shape[1], scores.selection.kept
        least = size * (size + 1) // 2 if scores.estimator == "WLS" else size
        if (counts := kept @ scores.chances)[counts > 0].min() <= least + len(scores.table.covariates) + 1:
            raise DataError(f"A group has too few complete pairs for {scores.estimator}. Leave `estimator=` out.")
        variances = scores.values[kept].var(axis=0)
        if scores.estimator == "ULS" and variances.max() > 100 * variances.min():
            raise DataError(
                "ULS would all but ignore the traits in small units. Standardise with `adjust`, or use GLS."
            )
        return cls(scores.estimator, float(variances.mean()))

    def rescaled(self, observations: Observations) -> tuple[Family, Observations]:
        return Normal(), observations

    def likelihood(self, structure: Structure, observations: Observations) -> Likelihood:
        return Discrepancy(structure, observations, self)

    def predictive(self, likelihood: Likelihood) -> Likelihood:
        return NormalLikelihood(likelihood.structure, likelihood.observations)

    def settings(self) -> dict[str, Any]:
        return {"estimator": self.estimator}

    @staticmethod
    def methods(settings: Mapping[str, Any]) -> Iterable[str]:
        yield f"The estimator was semopy's {ESTIMATORS[settings['estimator']]} least squares ({settings['estimator']})."

    def wants_profile(self, likelihood: Likelihood, quantities: int, share_sds: Array) -> bool:
        return False

    def features(self, columns: Array) -> Array:
        """Each pair's cross-products, and for WLS their products too."""
        products = cross_products(columns)
        return np.hstack([products, cross_products(products.T)]) if self.estimator == "WLS" else products

    def moments(self, totals: Array, size: int, width: int) -> _Moments:
        """From a group's sums of the `features` of `width` columns, `size` of them traits: (features, fits) under the
        weights, and below those under their absolute values. W comes from the second, so that it stays definite."""
        own, positive = (self._moments(half, size, width) for half in np.split(totals, 2))
        return positive._replace(pairs=own.pairs, observed=own.observed, residual=own.residual, design=own.design)

    @np.errstate(all="ignore")
    def _moments(self, totals: Array, size: int, width: int) -> _Moments:
        (i, j, _), place = triangle(size), triangle(width)[2]
        count, distinct = totals[place[size, size]], width * (width + 1) // 2
        means = np.nan_to_num(totals / count).T
        second = means[:, place]
        slopes = second[:, :size, size:] @ pseudo_inverse(second[:, size:, size:])
        residual = np.concatenate([np.broadcast_to(np.eye(size), (len(count), size, size)), -slopes], axis=2)
        covariance = residual @ second @ residual.swapaxes(1, 2)
        s, precision = covariance[:, i, j], pseudo_inverse(covariance)
        if self.estimator == "WLS":  # the inverse of the covariance of the residuals' products
            maps = _on_products(residual)
            fourth = maps @ means[:, distinct + triangle(distinct)[2]] @ maps.swapaxes(1, 2)
            of_covariances = pseudo_inverse(fourth - s[:, None] * s[..., None])
        else:  # half the trace of (P (S − Σ))², in which a covariance counts twice
            metric = precision if self.estimator == "GLS" else np.eye(size)[None] / self.unit
            of_covariances = _on_products(metric) * np.where(i == j, 0.5, 1.0)[:, None]
        observed = np.hstack([s, slopes.reshape(len(s), -1)])
        return _Moments(count, observed, of_covariances, precision, residual, second[:, size:, size:])

    def semopy_objective(self, model: GroupModel, columns: Array, weights: Array) -> GroupObjective:
        size = len(model.vars["observed"])
        totals = np.array([weights, np.abs(weights)]) @ self.features(columns)
        found, distinct = self.moments(totals.reshape(-1, 1), size, len(columns)), size * (size + 1) // 2
        count, observed, weight = found.pairs[0], found.observed[0], found.weight[0]
        model.load_moments(observed[triangle(size)[2]])
        model.mx_w_inv, model.mx_cov_inv = found.of_covariances[0], found.precision[0]
        model.mx_covlike_identity = model.mx_cov @ model.mx_cov_inv  # the identity, unless some weights are negative
        function, gradient = model.objectives[self.estimator]
        factor = count * {"ULS": 0.5 / self.unit**2, "GLS": 0.5, "WLS": 1.0}[self.estimator]

        def objective(labels: Array, slopes: Array) -> tuple[float, Array, Array]:
            gap = slopes.ravel() - observed[distinct:]
            weighted = count * weight[distinct:, distinct:] @ gap
            return factor * function(labels) + gap @ weighted, factor * gradient(labels), 2 * weighted

        return objective


class Discrepancy(KnownGroups[NormalBlock]):
    """The function that is minimised, in the place of a −2LL. Each group is one cell."""

    expected = False

    def __init__(self, structure: Structure, observations: Observations, family: LeastSquares) -> None:
        super().__init__(structure, observations, [])
        self._family, self._shape = family, (observations.traits.shape[1], len(observations.centred))
        self.count = int(triangle(self._shape[1])[2][self._shape[0], self._shape[0]])
        self.work = len(structure.moments[0].outputs) ** 2

    def _block(self, examples: Array) -> NormalBlock:
        return NormalBlock(self.structure.moments[self.observations.group[examples[0]]], self.observations, examples)

    def totals(self, weights: Weights) -> Array:
        columns, both = self.observations.centred, (weights, replace(weights, table=np.abs(weights.table)))
        sums = (each.sums(lambda rows: self._family.features(columns[:, rows]), self.cell, self.cells) for each in both)
        return np.concatenate(list(sums))

    def _groups(self, theta: Array, totals: Array) -> Iterator[tuple[Function, Array, Array, _Moments]]:
        """Each group's function, its point, its implied moments (fits, moments) and its observed ones."""
        for cell, (block, _) in enumerate(self.blocks):
            point = Function.point(theta, block.inputs)
            implied = block.function.value(point)[:, 0].T
            yield block.function, point, implied, self._family.moments(totals[:, cell], *self._shape)

    def _evaluate(self, theta: Array, totals: Array, exact: Array, curved: bool) -> Derivatives:
        parts = []
        for function, point, implied, found in self._groups(theta, totals):
            weight, gap = found.pairs[:, None, None] * found.weight, implied - found.observed
            weighted = np.einsum("fkl,fl->kf", weight, gap)
            derivatives = CONSTANT.chain(function, point, 2 * weighted[:, None], 2 * weight.T[:, :, None], curved)
            parts.append(((gap.T * weighted).sum(axis=0), *derivatives))
        return added(parts)

    def given(self, theta: Array, weights: Weights) -> Array:
        return np.vstack([theta, self.totals(weights).reshape(-1, weights.fits)])

    def scores(self, theta: Array, rows: Array) -> Array:
        count, size, fits = len(self.structure.names), self._shape[0], theta.shape[1]
        scores, (i, j, _) = np.empty((fits, count, len(rows))), triangle(size)
        groups = self._groups(theta[:count], theta[count:].reshape(-1, self.cells, fits))
        for cell, (function, point, implied, found) in enumerate(groups):
            own = self.cell[rows] == cell
            y, x = np.split(columns := self.observations.centred[:, rows[own]], [size])
            residuals = found.residual @ columns
            products = residuals[:, i] * residuals[:, j] - implied[:, : len(i), None]
            solved = found.precision @ (y - implied[:, len(i) :].reshape(fits, size, -1) @ x)
            of_means = (solved[:, :, None] * x).reshape(fits, size * len(x), -1)
            terms = np.concatenate([found.of_covariances @ products, of_means], axis=1)
            scores[..., own] = -2 * function.jacobian(point)[:, :, 0].T @ terms
        return scores
