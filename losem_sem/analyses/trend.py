"""The moderator's main effect, which inside a window would be shared by both twins and so count as C."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from ..arrays import Array
from ..engine.kernels import Smoother
from ..engine.problem import Problem
from ..engine.structure import compiled
from .sample import Sample


@dataclass(frozen=True)
class Trend:
    """The problem without the main effect, and the function that adds it back to parameters (P, ..., targets)."""

    problem: Problem
    restore: Callable[[Array], Array]


def _pools(sample: Sample) -> Array:
    """The number of the trend that each variable has in each group: one for each trait and sex."""
    table, structure = sample.table, compiled(sample.table)
    keys = [
        (v.trait, structure.implied[0].mean(v.name) if table.whole_pair else kin.sexes[v.member - 1 : v.member])
        for kin in table.kins
        for v in table.observed
    ]
    return np.array([keys.index(key) for key in keys]).reshape(len(table.kins), -1)


def _own_covariates(sample: Sample) -> Array:
    """Each variable's centred covariates, aligned by name across members: (pairs, variables, covariates)."""
    table, observations = sample.table, sample.observations
    names = list(dict.fromkeys((covariate.trait, covariate.level) for covariate in table.covariates))
    own = np.zeros((*observations.traits.shape, len(names)))
    for covariate, column in zip(table.covariates, observations.centred[len(table.observed) + 1 :], strict=True):
        affected = [variable.name in table.reach[covariate.name] for variable in table.observed]
        own[:, affected, names.index((covariate.trait, covariate.level))] = column[:, None] / (column.std() or 1)
    return own


def _slopes(left: Array, right: Array, weight: Array) -> Array:
    """The regression of `left` on `right`. A covariate that the moderator explains fully gets no slope."""
    products = np.einsum("nva,nvb,nv->ab", right, right, weight) / weight.sum()
    values, vectors = np.linalg.eigh(products)
    inverse = vectors * np.where(values > 1e-6, 1 / np.maximum(values, 1e-6), 0) @ vectors.T
    return inverse @ np.einsum("nva,nv,nv->a", right, left, weight) / weight.sum()


def _smooth(
    smoother: Smoother, values: Array, covariates: Array, weight: Array, targets: Array
) -> tuple[Array, Array, Array]:
    """The trend at the pairs and at the targets, net of the covariates' effects; and those effects."""
    columns = np.concatenate([values[..., None], covariates], axis=-1)
    at_pairs, at_targets = smoother(np.einsum("nvc,nv->nc", columns, weight), weight.sum(axis=1), targets)
    if not covariates.shape[-1]:
        return at_pairs[:, 0], at_targets[:, 0], np.zeros(1)
    residuals = columns - at_pairs[:, None]
    slopes = _slopes(residuals[..., 0], residuals[..., 1:], weight)
    return (
        at_pairs[:, 0] - at_pairs[:, 1:] @ slopes,
        at_targets[:, 0] - at_targets[:, 1:] @ slopes,
        covariates @ slopes,
    )


def main_effect(sample: Sample, smoother: Smoother, targets: Array) -> tuple[Array, Array]:
    """The traits without their local-linear trends, and the trends at the targets (groups × variables, targets)."""
    observations, pools = sample.observations, _pools(sample)
    traits, covariates = observations.traits.copy(), _own_covariates(sample)
    centred = observations.centred[: traits.shape[1]].T
    curves = np.zeros((pools.size, len(targets)))
    for pool in np.unique(pools):
        used = (pools == pool).any(axis=0)
        inside = (pools[:, used] == pool)[observations.group]
        weight = inside * observations.seen[:, used] * sample.scale[:, None]
        if weight.any():
            at_pairs, curves[pools.ravel() == pool], _ = _smooth(
                smoother, centred[:, used], covariates[:, used], weight, targets
            )
            traits[:, used] -= inside * at_pairs[:, None]
    return traits, curves


def _probit_trend(sample: Sample, smoother: Smoother, targets: Array, inside: Array) -> tuple[Array, Array]:
    """The local-linear probit trend of the twins `inside`, at the pairs and at the targets, by local scoring."""
    observations, covariates = sample.observations, _own_covariates(sample)
    ranks = np.nan_to_num(observations.traits).astype(int)
    weight = inside * observations.seen * sample.scale[:, None] + 1e-12
    counts = np.bincount(ranks.ravel(), weight.ravel(), len(sample.categories)) + 0.5
    marginal = ndtri(np.cumsum(counts)[:-1] / counts.sum())
    mean, grid = np.zeros(ranks.shape), np.linspace(-4, 4, 321)
    for _ in range(5):
        centre = np.average(mean, weights=weight)
        cuts = marginal * np.sqrt(1 + np.average((mean - centre) ** 2, weights=weight)) + centre
        limits = np.concatenate([[-np.inf], cuts, [np.inf]])[:, None] - grid
        chances = np.maximum(np.diff(ndtr(limits), axis=0), 1e-12)
        scores = -np.diff(np.exp(-(limits**2) / 2), axis=0) / np.sqrt(2 * np.pi) / chances
        place = np.rint((np.clip(mean, -4, 4) + 4) * 40).astype(int)
        information = (chances * scores**2).sum(axis=0)[place] + 1e-3
        working = grid[place] + scores[ranks, place] / information
        at_pairs, at_targets, effects = _smooth(smoother, working, covariates, weight * information, targets)
        at_pairs, at_targets = np.clip(at_pairs, -3, 3), np.clip(at_targets, -3, 3)
        mean = np.broadcast_to(at_pairs[:, None] + effects, ranks.shape)
    return at_pairs - at_pairs.mean(), at_targets - at_pairs.mean()


def liability_effect(sample: Sample, smoother: Smoother, targets: Array) -> tuple[Array, Array]:
    """Each twin's shift on the liability, and each parameter's shift at the targets (P, 1, targets)."""
    table, pools = sample.table, _pools(sample)
    names, observed = [parameter.name for parameter in table.parameters], [variable.name for variable in table.observed]
    offset, shifts = np.zeros(sample.observations.traits.shape), np.zeros((len(names), 1, len(targets)))
    for pool in np.unique(pools):
        inside = (pools == pool)[sample.observations.group]
        at_pairs, at_targets = _probit_trend(sample, smoother, targets, inside)
        offset += inside * at_pairs[:, None]
        for row in table.rows:
            if (row.op, row.rhs) == ("|", "1") and pools[row.group, observed.index(row.lhs)] == pool:
                shifts[names.index(str(row.value.name))] = -at_targets
    return offset, shifts


def detrended(sample: Sample, smoother: Smoother, targets: Array) -> Trend:
    if sample.categories:
        offset, shifts = liability_effect(sample, smoother, targets)
        return Trend(sample.problem(offset=offset), lambda theta: theta + shifts)
    traits, curves = main_effect(sample, smoother, targets)
    problem = sample.problem(traits=traits)
    return Trend(problem, restorer(problem, curves))


def restorer(problem: Problem, curves: Array) -> Callable[[Array], Array]:
    """The function that moves the intercepts of parameters (P, replicates, targets) by these trends."""

    def restore(theta: Array) -> Array:
        return problem.starts.shifted(theta.reshape(len(theta), -1), np.tile(curves, theta.shape[1])).reshape(
            theta.shape
        )

    return restore
