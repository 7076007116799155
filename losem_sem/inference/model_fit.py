"""Whole models against each other: information criteria, nested tests and fit indices."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..engine.observations import Observations
from ..estimation.problem import Problem
from ..families.likelihood import Likelihood
from ..optimize.solver import Solution
from ..optimize.weights import Weights
from ..sample.sample import Sample
from ..specification.moderated import by_source
from ..support import Array
from ..support.linalg import pseudo_inverse
from ..syntax.algebra import ZERO
from .hypotheses import informative, ratio_test, ratio_unevenness, unevenness, weights_at


@dataclass(frozen=True, eq=False)
class Solved:
    """One model fitted to all pairs, or under the `local` weights of one target."""

    problem: Problem
    solution: Solution
    local: Weights | None = None

    @classmethod
    def of(cls, sample: Sample) -> Solved:
        """The sample's model, which has no local optima."""
        return cls(problem := sample.problem(), problem.fit(1))

    @property
    def weights(self) -> Weights:
        return self.local or self.problem.weights

    @cached_property
    def totals(self) -> Array:
        return self.problem.totals if self.local is None else self.problem.likelihood.totals(self.local)

    @cached_property
    def pairs(self) -> float:
        return len(self.problem.weights.scale) if self.local is None else float(self.local.total()[0])

    @property
    def free(self) -> int:
        return self.problem.free - int(self.problem.fixed.sum())

    @property
    def minus2ll(self) -> float:
        return float(self.solution.value[0]) * self.pairs

    @cached_property
    @np.errstate(all="ignore")
    def hessian(self) -> Array:
        return self.problem.likelihood.evaluate(self.solution.theta, self.totals, 1.0)[2][..., 0]

    @cached_property
    @np.errstate(all="ignore")
    def meat(self) -> Array:
        return self.problem.meat(self.solution.theta, self.weights)[..., 0]

    @property
    def effective_parameters(self) -> float:
        """The trace that is the number of parameters inside their bounds if the traits are normal."""
        inside = np.ix_(*[~self.problem.space.at_bound(self.solution.theta)[:, 0]] * 2)
        return float(np.sum(pseudo_inverse(self.hessian[inside]) * self.meat[inside])) / 2

    def within(self, wider: Solved) -> tuple[Array, Array]:
        """The wider model's parameters that give these moments, and the directions in which this model moves them."""
        own, other = self.problem.likelihood, wider.problem.likelihood
        moments, base = own.implied(self.solution.theta)[0], np.zeros(wider.solution.theta.shape)
        (origin, linear), slopes = other.implied(base), own.implied(self.problem.interior(self.solution.theta))[1]
        moves = np.column_stack([moments - origin, slopes[:, ~self.problem.fixed]])
        found = pseudo_inverse(linear.T @ linear) @ (linear.T @ moves)
        return found[:, :1], found[:, 1:]


def _chi2_weights(model: Solved, wider: Solved) -> Array:
    known = math.isfinite(model.minus2ll - wider.minus2ll) and model.problem.family.regular
    weights = weights_at(wider.problem, *model.within(wider), wider.local) if known else np.empty(0)
    return weights if weights.size else np.ones(1)


def nested_test(model: Solved, wider: Solved, true_likelihood: bool, weights: Array | None = None) -> dict[str, float]:
    """The likelihood-ratio test of a model that is a special case of a wider, linear one.

    It tests means and covariances at once, whose χ² weights differ much in a skewed trait. So the ratio is both scaled
    and shifted, to the mean and the variance of χ².
    """
    df, weights = wider.free - model.free, _chi2_weights(model, wider) if weights is None else weights
    df, weights = informative(wider.problem, df, weights)
    return ratio_test(model.minus2ll - wider.minus2ll, df, weights.mean(), true_likelihood, uneven=unevenness(weights))


def _mlr_scale(model: Solved, saturated: Solved) -> float:
    """Yuan and Bentler's factor on the χ² of fit, in the form that lavaan's and Mplus's MLR print.

    It is taken at each model's own estimates, where it is too small if a few hundred pairs are skewed.
    """
    df = saturated.free - model.free
    return (saturated.effective_parameters - model.effective_parameters) / df if df > 0 else 1.0


def _misfits(models: list[Solved], saturated: Solved, likelihood: Likelihood, totals: Array) -> list[float]:
    """How far each model's χ² would exceed its expectation with complete data (Zhang & Savalei, 2023, version 3)."""
    lowest, _, complete = (part[..., 0] for part in likelihood.evaluate(saturated.solution.theta, totals, 1.0))
    inverse, found = pseudo_inverse(saturated.hessian), []
    for model in models:
        theta, slopes = model.within(saturated)
        residual = inverse - slopes @ pseudo_inverse(slopes.T @ saturated.hessian @ slopes) @ slopes.T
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


def _references(sample: Sample, observations: Observations) -> tuple[Problem, Problem]:
    """The saturated model, and that in which all variables are independent."""
    table = sample.saturated(every_slope=True).table
    unrelated = {p.name: ZERO for p in table.parameters if p.kind in ("covariance", "slope")}
    independent = table.replacing({n: unrelated[n] for n in unrelated.keys() - table.sex_parameters})
    return sample.problem(table, observations), sample.problem(independent, observations)


def fit_indices(sample: Sample, model: Solved) -> dict[str, float]:
    """The test of fit and the robust indices, and with a true likelihood their normal-theory forms."""
    saturated, independent = (Solved(own, own.fit(1)) for own in _references(sample, sample.observations))
    return _fit_indices(sample, model, saturated, independent)


def local_fit_indices(sample: Sample, problem: Problem, weights: Weights, solution: Solution) -> list[dict[str, float]]:
    """The robust ones at each target, where all three models are fitted under its weights."""
    fits = [(problem, solution)]
    for own in _references(sample, problem.observations):
        fits.append((own, own.search(own.likelihood.totals(weights), own.or_generic(own.fit(1)))))
    columns = (slice(column, column + 1) for column in range(weights.fits))
    return [_fit_indices(sample, *(Solved(own, found[one], weights[one]) for own, found in fits)) for one in columns]


def _fit_indices(sample: Sample, model: Solved, saturated: Solved, independent: Solved) -> dict[str, float]:
    pairs, whole = model.pairs / len(sample.table.kins), model.local is None
    weights = {each: _chi2_weights(each, saturated) for each in (model, independent)}
    own, worst = tests = [nested_test(each, saturated, True, weights[each]) for each in weights]
    if not (math.isfinite(own["chi2_normal"] + worst["chi2_normal"]) and own["df"] >= 0 < worst["df"]):
        return {}
    robust = [
        test["chi2_normal"] - (w.sum() if len(w) > test["df"] else test["df"] * w.mean())
        for test, w in zip(tests, weights.values(), strict=True)
    ]
    if complete := sample.family.complete_data(
        saturated.problem.likelihood, saturated.weights, saturated.solution.theta
    ):
        robust = _misfits([model, independent], saturated, *complete)
    found = {name: own[name] for name in ("chi2", "df", "p_value")}
    if sample.family.is_likelihood and sample.family.raw and whole:
        found["chi2_mlr"] = own["chi2_normal"] / scale if (scale := _mlr_scale(model, saturated)) > 0 else math.nan
    found |= _indices(robust[0], own["df"], robust[1], worst["df"], pairs)
    if sample.true_likelihood and whole:
        plain = [test["chi2_normal"] - test["df"] for test in tests]
        found |= {name: own[name] for name in ("chi2_normal", "p_value_normal")}
        found |= {f"{k}_normal": v for k, v in _indices(plain[0], own["df"], plain[1], worst["df"], pairs).items()}
    return found


def likelihood_statistics(sample: Sample, minus2ll: float, parameters: int, taken_out: float = 0.0) -> dict[str, float]:
    """Information criteria need a true likelihood. They also count what a main effect used that was `taken_out`."""
    found = {"parameters": parameters} | ({"main_effect_df": taken_out} if taken_out else {})
    found["minus2ll" if sample.family.is_likelihood else "discrepancy"], used = minus2ll, parameters + taken_out
    criteria = {"aic": minus2ll + 2 * used, "bic": minus2ll + used * math.log(len(sample))}
    return found | (criteria if sample.true_likelihood else {})


def dropping_test(sample: Sample, wider: Solved, source: str, fewer: Solved | None = None) -> dict[str, float]:
    """The test that a source is absent, allowing for its bound. `fewer` is the model without it, if that is at hand."""
    problem, traits = wider.problem, len(sample.table.traits)
    names = problem.structure.names
    zero = np.isin(names, by_source(problem.structure.table)[source])
    solution = problem.holding(zero).fit() if fewer is None else fewer.solution
    estimates = dict(zip(names if fewer is None else fewer.problem.structure.names, solution.theta, strict=True))
    theta = problem.interior(np.array([estimates.get(name, [0.0]) for name in names]))
    weights = weights_at(problem, theta, np.eye(len(zero))[:, ~zero])
    # A likelihood that is not regular has no information under the hypothesis, so only the design can call for a scale.
    scale = float(weights.mean()) if weights.size and (sample.family.regular or not sample.design.simple) else 1.0
    bounded = (problem.structure.lower[zero] == 0).any() and zero.sum() == traits * (traits + 1) // 2
    ratio = float(solution.value[0] - wider.solution.value[0]) * len(sample)
    uneven = ratio_unevenness(weights, sample.family.is_likelihood)
    return ratio_test(ratio, int(zero.sum()), scale, sample.true_likelihood, traits * bool(bounded), uneven)
