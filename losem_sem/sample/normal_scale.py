"""The increasing rescaling of a trait under which it is normal around its mean.

The mean depends on the sex, the covariates and the moderators, so this is an ordinal probit model with a category for
each distinct value. It uses the ranks alone, so every increasing rescaling of a trait leads to the same one.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri
lazy from scipy.interpolate import BSpline

from ..support import Array
from ..support.normal import truncated
from .sample import Sample

_ROUNDS = 30
_RAREST = 1e-12  # a share of the weight
_LEVELS = 8  # a moderator with no more has a mean for each


def _curve(values: Array, breaks: int) -> sparse.csr_array:
    """B-splines of a moderator, which are indicators if it has few values."""
    distinct, which = np.unique(values, return_inverse=True)
    if len(distinct) <= max(_LEVELS, breaks):
        return sparse.eye_array(len(distinct), format="csr")[which]
    knots = np.unique(np.quantile(values, np.linspace(0, 1, breaks)))
    return BSpline.design_matrix(values, np.pad(knots, 3, "edge"), 3)


class Means:
    """The regression of one trait, in the `used` variables, on all that its mean may depend on."""

    def __init__(self, sample: Sample, used: Array, categories: bool) -> None:
        members, self.seen = sample.table.members[used], sample.observations.seen[:, used]
        own, sex = sample.own_values(members)[self.seen], sample.sex[:, np.maximum(members - 1, 0)][self.seen]
        pair = np.broadcast_to(sample.moderator[:, None], (*self.seen.shape, own.shape[1]))[self.seen]
        own, pair = ((each - own.mean(axis=0)) / own.std(axis=0) for each in (own, pair))
        zygosity = np.broadcast_to(sample.p_mz[:, None], self.seen.shape)[self.seen, None]
        # Where twins differ on a moderator the co-twin's value matters too, by zygosity.
        others = [np.ones(len(own)), sex, own * sex[:, None], own.prod(axis=1), own - pair, (own - pair) * zygosity]
        breaks = len(np.unique(own)) if categories else int(np.clip(len(sample) ** 0.25 - 1, 2, 12))
        plain = sparse.csr_array(np.column_stack([*others, sample.own_covariates()[:, used][self.seen]]))
        self._design = sparse.hstack([plain, *(_curve(values, breaks) for values in own.T)], format="csr")
        self.weight = (
            np.broadcast_to(sample.scale[:, None], self.seen.shape)[self.seen] / (sample.scale @ self.seen).sum()
        )
        gram = (self._design.T @ self._design.multiply(self.weight[:, None])).toarray()
        self._inverse = np.linalg.pinv(gram, 1e-10, hermitian=True)

    def __call__(self, values: Array) -> Array:
        """The fitted values of the people who were seen."""
        return self._design @ (self._inverse @ (self._design.T @ (self.weight * values)))


def _cuts(cumulative: Array, means: Array, weight: Array) -> Array:
    """Where these shares of all people lie below, if each is standard normal around their mean."""
    mass, edges = np.histogram(means, 100, weights=weight)
    centres = np.histogram(means, edges, weights=weight * means)[0][mass > 0] / mass[mass > 0]
    grid = np.linspace(centres[0] - 7, centres[-1] + 7, 300)
    below = ndtri(np.clip(ndtr(grid[:, None] - centres) @ mass[mass > 0], 1e-14, 1 - 1e-14))
    return np.concatenate([[-np.inf], np.interp(ndtri(cumulative), below, grid), [np.inf]])


@dataclass(frozen=True)
class NormalScale:
    """A trait's distinct `levels`, the `cuts` between them, and each seen person's `rank` and `mean`.

    The unit is the SD around the mean.
    """

    levels: Array
    cuts: Array
    rank: Array
    mean: Array

    @classmethod
    def of(cls, values: Array, means: Means) -> NormalScale:
        """The EM algorithm: each person's expected score within their cuts is regressed, and the cuts are moved."""
        levels, rank = np.unique(values, return_inverse=True)
        cumulative, mean = (
            np.cumsum(np.bincount(rank, means.weight))[:-1].clip(_RAREST, 1 - _RAREST),
            np.zeros(len(values)),
        )
        for _ in range(_ROUNDS):
            scale = cls(levels, _cuts(cumulative, mean, means.weight), rank, mean)
            residual, variance = truncated(*scale.limits)
            fitted = means(mean + residual)
            mean = fitted / np.sqrt(means.weight @ (np.square(mean + residual - fitted) + variance))
            if means.weight @ np.square(mean - scale.mean) < 1e-6:
                break
        return scale

    @property
    def limits(self) -> Array:
        """Between which each person lies, from their mean: (2, people)."""
        return self.cuts[[self.rank, self.rank + 1]] - self.mean

    def scores(self, weight: Array) -> Array:
        """The mean score at each level."""
        own = self.mean + truncated(*self.limits)[0]
        return np.maximum.accumulate(np.bincount(self.rank, weight * own) / np.bincount(self.rank, weight))


def in_units_of(measured: Array, scores: Array, weight: Array) -> tuple[float, float]:
    """The intercept and slope that give scores the mean and SD that a trait has as measured."""
    first, second = (np.sqrt(weight @ np.square(own - weight @ own)) for own in (measured, scores))
    return float(weight @ (measured - scores * first / second)), float(first / second)


def on_normal_scale(sample: Sample, traits: list[str], categories: bool) -> Sample:
    """The sample with these traits as their normal scores, which keep their mean and SD."""
    if not traits:
        return sample
    values = sample.observations.traits.copy()
    for used in map(sample.table.variables_of, traits):
        means, own = Means(sample, used, categories), values[:, used]
        scale = NormalScale.of(own[means.seen], means)
        scores = scale.scores(means.weight)[scale.rank]
        own[means.seen] = np.polynomial.polynomial.polyval(scores, in_units_of(own[means.seen], scores, means.weight))
        values[:, used] = own
    note = f"{', '.join(traits)} was rescaled to be normal. `scale='measured'` fits the scores as they are."
    observations = replace(sample.observations, traits=values)
    return replace(sample, observations=observations, normal_scores=traits, notes=[*sample.notes, note])
