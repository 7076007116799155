"""Whether one fitted model is a special case of another, and the test of it if so.

It is if the wider model can reproduce its moments exactly. That asks nothing of labels or
groups, so it works between a pathway model and a Cholesky, or between a pasted script and one twin's syntax.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import orth
from scipy.special import chdtrc

from ..engine.program import Function
from ..families.intervals.moments import moments_of
from ..families.likelihood import Derivatives
from ..optimize.solver import Solution, Space, minimise
from ..sample.sample import Sample
from ..specification.moderated import by_source
from ..support import Array, chunks, distinct_rows
from ..support.linalg import product, transposed
from .hypotheses import boundary_p, chi2_p, informative, ratio_test, unevenness, weights_at
from .model_fit import Solved

_EXACT = 1e-8  # a rise in −2LL, for each pair, that counts as none
_FLAT = 3e-3  # how little a direction may move the moments, beside its effect at a generic point, to count as singular
_WORK = 4e9  # multiplications for the simulation of an irregular test


def places(sample: Sample, like: Sample) -> Array | None:
    """For each pair, this sample's place of each of the other's variables; or None if they have different ones."""
    own, wanted = ([(v.trait.casefold(), v.member) for v in each.table.observed] for each in (sample, like))
    if sorted(own) != sorted(wanted):
        return None
    order = np.array([own.index(variable) for variable in wanted])
    return np.where((sample.swapped != like.swapped)[:, None], sample.table.swapped[order], order)


@dataclass(frozen=True)
class _Curve:
    """A model's moments as a point in a space in which the squared distance is the rise in −2LL for each pair."""

    model: Solved
    matrix: Array

    @cached_property
    def _function(self) -> Function:
        return moments_of(self.model.problem.structure, standardised=True).function

    def _point(self, theta: Array) -> Array:
        return Function.point(theta, self.model.problem.observations.centres[:, None])

    def at(self, theta: Array) -> Array:
        return self.matrix @ self._function.value(self._point(theta))[:, 0]

    def slopes(self, theta: Array) -> Array:
        return product(self.matrix[..., None], self._function.jacobian(self._point(theta))[:, :, 0])

    def nearest(self, goals: Array, starts: Array, sharpness: float = 1.0) -> Solution:
        """The parameters that come closest to each goal, from its own start. `sharpness` tightens the tolerance."""

        def objective(theta: Array, which: Array, exact: Array) -> Derivatives:
            miss, slopes = self.at(theta) - goals[:, which], self.slopes(theta)
            hessian = product(transposed(slopes), slopes) + np.zeros(len(which))
            if not self._function.linear:
                hessian = hessian + self._function.curvature(
                    self._point(theta), (self.matrix.T @ miss * exact)[:, None]
                )
            gradient = product(transposed(slopes), miss[:, None])[:, 0]
            return sharpness * (miss**2).sum(axis=0), 2 * sharpness * gradient, 2 * sharpness * hessian

        own = self.model.problem.space
        found = minimise(objective, starts, Space(own.lower, own.upper, own.information * sharpness), iterations=150)
        return replace(found, value=found.value / sharpness)

    def reproducing(self, goal: Array) -> Array | None:
        """The parameters that give exactly this point, if there are any."""
        problem = self.model.problem
        starts = np.hstack(
            [problem.interior(self.model.solution.theta), problem.starts(6 if problem.multimodal else 1)]
        )
        found = self.nearest(goal.repeat(starts.shape[1], 1), starts)
        if not (found.value < 100 * _EXACT).any():
            return None
        best = found[np.array([np.nanargmin(found.value)])]
        best.improve(np.zeros(1, dtype=int), sharp := self.nearest(goal, best.theta, 1e7))
        best = sharp if sharp.converged[0] else best
        return best.theta if best.value[0] < _EXACT else None


def _groups(sample: Sample) -> Array:
    """Each pair's likeliest group if it is MZ and if it is not (2, pairs), or -1 where it cannot be."""
    chances = [sample.observations.chances * own for own in (sample.table.is_mz, ~sample.table.is_mz)]
    return np.array([np.where(own.any(axis=1), own.argmax(axis=1), -1) for own in chances])


def _curves(samples: tuple[Sample, Sample], models: tuple[Solved, Solved]) -> tuple[_Curve, _Curve]:
    """Both models in one space. Its metric is the information of complete, normal pairs under the first."""
    first, moments = samples[0], [moments_of(model.problem.structure, standardised=True) for model in models]
    orders, groups = [places(each, first) for each in samples], [_groups(each) for each in samples]
    edges, size = np.cumsum([0, *(len(own.function.outputs) for own in moments)]), len(first.table.observed)
    values = moments[0].function.value(_Curve(models[0], np.empty(0))._point(models[0].solution.theta))[:, 0, 0]
    # Pairs of uncertain zygosity count in both of their groups.
    kind, row = np.nonzero((groups[0] >= 0) & (groups[1] >= 0))
    share = first.scale[row] * np.where(first.observations.certain[row], 1, 0.5) / len(first)
    examples, cell = distinct_rows(
        [groups[0][kind, row], groups[1][kind, row], (first.swapped != samples[1].swapped)[row]]
    )
    blocks, (upper, right) = [], np.triu_indices(size)
    for number, example in enumerate(examples):
        rows, root = row[cell == number], np.sqrt(share[cell == number])
        variances, axes = np.linalg.eigh(values[moments[0].covariance[groups[0][kind[example], row[example]]]])
        whitener = axes.T / np.sqrt(np.abs(variances) + 1e-12 * variances.max())[:, None]
        predictors = [each.observations.centred[size:, rows] * root for each in samples]
        design = np.split(np.linalg.qr(np.vstack(predictors).T, "r"), [len(predictors[0])], axis=1)
        parts = []
        for own, group, order, predictor in zip(moments, groups, orders, design, strict=True):
            assert order is not None
            index, order, outputs = (
                group[kind[example], row[example]],
                order[row[example]],
                np.eye(len(own.function.outputs)),
            )
            covariance = whitener @ outputs[:, own.covariance[index][np.ix_(order, order)]] @ whitener.T
            covariance = covariance[:, upper, right] * np.where(upper == right, 0.5, 1) ** 0.5 * np.linalg.norm(root)
            limits = np.einsum(
                "ij,ojtx,rx->oitr", whitener, outputs[:, own.limit[index][order]], predictor, optimize=True
            )
            parts.append(np.hstack([covariance, limits.reshape(len(outputs), -1)]))
        blocks.append(np.vstack(parts).T)
    joint = np.vstack(blocks)
    lengths = np.linalg.norm(joint, axis=0) + 1e-300
    _, singular, axes = np.linalg.svd(joint / lengths, full_matrices=False)
    narrow, wide = np.split((singular[:, None] * axes * lengths)[singular > 1e-9], edges[1:2], axis=1)
    return _Curve(models[0], narrow), _Curve(models[1], wide)


def _simulated(narrow: _Curve, wide: _Curve, inside: Array) -> tuple[int, Array]:
    """In normal data drawn from the narrower fit: the df of its misfit, and what share of that the wider one removes.

    The share depends on the direction of the error and not on its size, whose distribution is χ².
    """
    problem, own, random = wide.model.problem, narrow.model.solution.theta, np.random.default_rng(0)
    size, tries = len(inside), 3 if problem.multimodal else 1
    count = int(np.clip(_WORK / (25 * tries * wide.matrix.size * size), 100, 1_000))
    noise = random.standard_normal((len(wide.matrix), count // 2)) / np.sqrt(narrow.model.pairs)
    goals, ratios = narrow.at(own) + np.hstack([noise, -noise]), []
    for piece in chunks(goals.shape[1], 2_000_000 // (size * len(wide.matrix))):
        some, draws = goals[:, piece], piece.stop - piece.start
        fewer = narrow.nearest(some, narrow.model.problem.interior(own).repeat(draws, 1)).value
        moves = 0.05 * problem.starts.size[:, None] * random.standard_normal((size, tries * draws))
        more = wide.nearest(np.tile(some, tries), problem.interior(inside + moves)).value
        ratios.append(fewer - np.fmin.reduce(more.reshape(tries, -1)))
    tangents = orth(
        np.nan_to_num(narrow.slopes(narrow.model.problem.interior(own))[..., 0]) @ narrow.model.problem.space.whitener.T
    )
    misfits = np.tile(np.square(noise - tangents @ (tangents.T @ noise)).sum(axis=0), 2)
    shares = np.concatenate(ratios) / misfits
    return len(noise) - tangents.shape[1], np.maximum(shares[np.isfinite(shares)], 1e-100)


@dataclass(frozen=True)
class Nesting:
    """A narrower model within a wider one, whose parameters are `inside` at the narrower's estimates and `typical` at
    a point of it that has nothing special."""

    sample: Sample
    narrow: _Curve
    wide: _Curve
    inside: Array
    typical: Array

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, samples: tuple[Sample, Sample], models: tuple[Solved, Solved]) -> Nesting | None:
        """That of the first model in the second, or None if it is not nested."""
        narrow, wide = _curves(samples, models)
        own, problem = models[0].solution.theta, models[0].problem
        # Estimates at a bound may suit another model by accident, as those of ACE suit ADE if C is zero.
        plain = 0.75 * own + 0.25 * np.where(own * problem.generic < 0, -1, 1) * problem.generic
        typical = wide.reproducing(narrow.at(problem.space.clip(plain)))
        inside = None if typical is None else wide.reproducing(narrow.at(own))
        return None if typical is None or inside is None else cls(samples[1], narrow, wide, inside, typical)

    def better_wider(self) -> Solved:
        """The wider fit, or a better one if the narrower's estimates lead to that."""
        model = self.wide.model
        solution = model.solution[np.zeros(1, dtype=int)]
        solution.improve(np.zeros(1, dtype=int), model.problem.solve(model.totals, model.problem.interior(self.inside)))
        return (
            Solved(model.problem, solution) if (model.solution.value - solution.value) * model.pairs > 0.01 else model
        )

    def _boundary(self, df: int) -> tuple[str, int]:
        """Where in the wider model the narrower lies: "inside", on one "bound", at a whole "source" of so many traits,
        or somewhere "irregular"."""
        problem, theta = self.wide.model.problem, self.typical
        size, table = problem.starts.size, problem.structure.table
        bound = np.minimum(theta[:, 0] - problem.space.lower, problem.space.upper - theta[:, 0]) < 1e-5 * size
        slopes = np.nan_to_num(self.wide.slopes(theta)[..., 0]) @ problem.space.whitener.T
        singular = np.count_nonzero(np.linalg.svd(slopes, compute_uv=False) > _FLAT) < problem.free
        if not singular and bound.sum() < 2:
            return "bound" if bound.any() else "inside", 1
        vanished = np.abs(theta[:, 0]) < 0.01 * size
        for names in by_source(table).values():
            own, traits = np.isin(problem.structure.names, names), len(table.traits)
            if (
                vanished[own].all()
                and df == own.sum() == traits * (traits + 1) // 2
                and not problem.structure.overidentified
            ):
                return "source", traits
        return "irregular", 0

    @np.errstate(all="ignore")
    def test(self, wider: Solved) -> dict[str, float]:
        """The scaled likelihood-ratio test, which allows for any bounds that the narrower model lies on."""
        narrow, problem, sample = self.narrow.model, wider.problem, self.sample
        df, theta = wider.free - narrow.free, problem.interior(self.inside)
        slopes = (
            self.wide.slopes(theta)[..., 0],
            self.narrow.slopes(narrow.problem.interior(narrow.solution.theta))[..., 0],
        )
        lengths = np.linalg.norm(slopes[0], axis=0) + 1e-300
        free = np.linalg.lstsq(np.nan_to_num(slopes[0] / lengths), np.nan_to_num(slopes[1]), 1e-9)[0] / lengths[:, None]
        (where, traits), (df, weights) = self._boundary(df), informative(problem, df, weights_at(problem, theta, free))
        scale = float(weights.mean()) if weights.size and (sample.family.regular or not sample.design.simple) else 1.0
        uneven = (
            unevenness(weights)
            if (where == "inside" and sample.family.regular) or not sample.family.is_likelihood
            else 1.0
        )
        dimensions, shares = (
            _simulated(self.narrow, self.wide, self.inside) if where == "irregular" else (0, np.empty(0))
        )

        def p_value(statistic: float) -> float:
            if where == "inside" or not statistic > 1e-6:
                return chi2_p(statistic, df)
            if where == "bound":
                return (chi2_p(statistic, df) + (chi2_p(statistic, df - 1) if df > 1 else 0.0)) / 2
            if where == "source":
                return boundary_p(statistic, traits)
            return float(chdtrc(dimensions, statistic / shares).mean()) if len(shares) > 50 else math.nan

        found = ratio_test(narrow.minus2ll - wider.minus2ll, df, scale, sample.true_likelihood, uneven=uneven)
        return found | {"p_value": p_value(found["chi2"]), "p_value_normal": p_value(found["chi2_normal"])}
