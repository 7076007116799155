"""A model against a wider one whose moments are linear in its parameters, such as the saturated model."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..engine.likelihood import KnownGroups
from ..engine.linalg import triangle
from ..engine.normal import Normal
from ..engine.problem import Problem
from ..engine.solver import Solution
from .hypotheses import ratio_test, weights_at


def _inverse(matrix: Array) -> Array:
    scale = np.outer(*[np.sqrt(np.abs(matrix.diagonal())) + 1e-100] * 2)
    return np.linalg.pinv(np.nan_to_num(matrix / scale), 1e-11, hermitian=True) / scale


@dataclass(frozen=True)
class Solved:
    """One model fitted to all pairs."""

    problem: Problem
    solution: Solution
    cluster: Array | None

    @property
    def minus2ll(self) -> float:
        return float(self.solution.value[0]) * len(self.problem.weights.scale)

    @cached_property
    @np.errstate(all="ignore")
    def hessian(self) -> Array:
        return self.problem.likelihood.evaluate(self.solution.theta, self.problem.totals, 1.0)[2][..., 0]

    @cached_property
    @np.errstate(all="ignore")
    def meat(self) -> Array:
        return self.problem.likelihood.meat(self.solution.theta, self.problem.weights, self.cluster)[..., 0]

    @property
    def effective_parameters(self) -> float:
        """The trace that is the number of parameters inside their bounds if the traits are normal."""
        inside = np.ix_(*[~self.problem.space.at_bound(self.solution.theta)[:, 0]] * 2)
        return float(np.sum(_inverse(self.hessian[inside]) * self.meat[inside])) / 2

    def within(self, wider: "Solved") -> tuple[Array, Array]:
        """The wider model's parameters that give these moments, and the directions in which this model moves them."""
        own, other = self.problem.likelihood, wider.problem.likelihood
        assert isinstance(own, KnownGroups) and isinstance(other, KnownGroups)
        moments, base = own.implied(self.solution.theta)[0], np.zeros(wider.solution.theta.shape)
        (origin, linear), slopes = other.implied(base), own.implied(self.problem.nudged(self.solution.theta))[1]
        found = _inverse(linear.T @ linear) @ (linear.T @ np.column_stack([moments - origin, slopes]))
        return found[:, :1], found[:, 1:]


def nested_test(model: Solved, wider: Solved, simple: bool) -> dict[str, float]:
    """The scaled likelihood-ratio test of a model that is a special case of the wider one."""
    ratio, scale = model.minus2ll - wider.minus2ll, 1.0
    if (
        math.isfinite(ratio)
        and not model.problem.mixed
        and (weights := weights_at(wider.problem, *model.within(wider), wider.cluster)).size
    ):
        scale = float(weights.mean())
    return ratio_test(ratio, wider.problem.free - model.problem.free, scale, simple)


def _mlr_scale(model: Solved, saturated: Solved) -> float:
    """Yuan and Bentler's factor on the χ² of fit, in the form that lavaan's and Mplus's MLR print.

    It is taken at each model's own estimates, where it is too small if a few hundred pairs are skewed.
    """
    df = saturated.problem.free - model.problem.free
    return (saturated.effective_parameters - model.effective_parameters) / df if df > 0 else 1.0


def _completed(saturated: Solved) -> tuple[Normal, Array]:
    """The likelihood and the expected totals of the same pairs if no value were missing."""
    problem, observations = saturated.problem, saturated.problem.observations
    likelihood = Normal(problem.structure, replace(observations, traits=np.zeros(observations.traits.shape)))
    totals, size = likelihood.totals(problem.weights), observations.traits.shape[1]
    rows, columns, place = triangle(len(observations.centred))
    moments = likelihood.implied(saturated.solution.theta)[0].reshape(likelihood.cells, -1)
    for cell, own in enumerate(moments):
        predictors = totals[place[size:, size:], cell, 0]
        slopes = np.vstack([own[size * (size + 1) // 2 :].reshape(size, -1), np.eye(len(predictors))])
        products = slopes @ predictors @ slopes.T
        products[:size, :size] += predictors[0, 0] * own[triangle(size)[2]]
        totals[:, cell, 0] = products[rows, columns]
    return likelihood, totals


def _misfits(models: list[Solved], saturated: Solved) -> list[float]:
    """How far each model's χ² would exceed its expectation with complete data (Zhang & Savalei, 2023, version 3)."""
    likelihood, totals = _completed(saturated)
    lowest, _, complete = (part[..., 0] for part in likelihood.evaluate(saturated.solution.theta, totals, 1.0))
    inverse, found = _inverse(saturated.hessian), []
    for model in models:
        theta, slopes = model.within(saturated)
        residual = inverse - slopes @ _inverse(slopes.T @ saturated.hessian @ slopes) @ slopes.T
        expected = np.sum(complete * (residual @ saturated.meat @ residual)) / 2
        found.append(float(likelihood.evaluate(theta, totals, 1.0)[0][0] - lowest - expected))
    return found


def _indices(misfit: float, df: float, worst: float, worst_df: float, pairs_a_group: float) -> dict[str, float]:
    """CFI and TLI against independence, and RMSEA, from each model's χ² less its expectation."""
    largest = max(misfit, worst, 0.0)
    return {
        "cfi": 1 - max(misfit, 0.0) / largest if largest else 1.0,
        "tli": 1 - misfit * worst_df / (worst * df) if df > 0 and worst else 1.0,
        "rmsea": math.sqrt(max(misfit, 0.0) / (df * pairs_a_group)) if df > 0 else 0.0,
    }


def fit_indices(model: Solved, saturated: Solved, independent: Solved, simple: bool) -> dict[str, float]:
    """The test of fit and the robust indices, and for a `simple` sample their normal-theory forms."""
    own, worst = (nested_test(each, saturated, True) for each in (model, independent))
    if not (math.isfinite(own["chi2_normal"] + worst["chi2_normal"]) and own["df"] >= 0 < worst["df"]):
        return {}
    table = saturated.problem.structure.table
    pairs = len(saturated.problem.weights.scale) / len(table.kins)
    if table.categories:
        robust = [test["chi2_normal"] * (1 - test["df"] / (test["chi2"] + 1e-12)) for test in (own, worst)]
    else:
        robust = _misfits([model, independent], saturated)
    found = {name: own[name] for name in ("chi2", "df", "p_value")}
    found["chi2_mlr"] = own["chi2_normal"] / scale if (scale := _mlr_scale(model, saturated)) > 0 else math.nan
    found |= _indices(robust[0], own["df"], robust[1], worst["df"], pairs)
    if simple:
        normal = _indices(
            own["chi2_normal"] - own["df"], own["df"], worst["chi2_normal"] - worst["df"], worst["df"], pairs
        )
        found |= {name: own[name] for name in ("chi2_normal", "p_value_normal")}
        found |= {f"{name}_normal": value for name, value in normal.items()}
    return found
