"""The traits on the scale that leaves the least sign of G×E, of those that a reader could defend.

A main effect on a skewed, floored or summed scale changes the variances too. If some increasing rescaling makes a
trait a smooth mean plus constant, normal sources, it is the trait's `NormalScale`. If the sources are not normal,
that scale can overshoot, so it is approached from the measured one only for as long as the variance follows the mean.
It can also fall short, as in a sum of items, whose noise is not normal. So a scale a little beyond it is tried too.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
lazy from scipy.optimize import brentq

from .. import limits
from ..sample.normal_scale import Means, NormalScale, in_units_of
from ..sample.sample import Sample
from ..sample.tied_scores import tied_moments
from ..support import Array
from ..support.normal import truncated

_WIDE = 0.1  # SDs, from which on it matters where in their level people lie
_FURTHEST = 1.05  # of the way from the measured scale to the normal one


@dataclass(frozen=True)
class Rescaled:
    """The `samples` on that scale and on any beyond it, and the first one's `rescaling` as a table."""

    samples: list[Sample]
    rescaling: pd.DataFrame


def _part_of_the_way(measured: Array, latent: Array, variance: Array, means: Means, furthest: float) -> float:
    """How far from the measured scale to the normal one the variance stops following the mean, or else `furthest`."""
    first, second = (values - means(values) for values in (measured, latent))
    level = (level := latent - second) - means.weight @ level
    start, both, end = (np.sum(means.weight * level * own) for own in (first**2, first * second, second**2 + variance))
    trend = np.polynomial.Polynomial([start, 2 * (both - start), start - 2 * both + end])
    return float(brentq(trend, 0, furthest)) if start * trend(furthest) < 0 else furthest


def _points(values: Array) -> Array:
    """Values at which a rescaling may be told: those that many share, or else round ones."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= 60:
        return distinct[counts >= 2 * limits.FEWEST_PAIRS]
    low, high = np.percentile(values, [1, 99])
    step = 10 ** np.floor(np.log10((high - low or np.ptp(values)) / 20))
    return np.unique(np.round(np.linspace(np.ceil(low / step), np.floor(high / step), 41))) * step


def rescaled(sample: Sample, categories: bool = False) -> Rescaled:
    """The sample of the tests on any scale. `categories` says that the moderator's values are those of categories."""
    table, observations, shape = sample.table, sample.observations, sample.observations.traits.shape
    parts = []
    known, ends = np.full(shape, np.nan), np.multiply.outer([-np.inf, np.inf], np.ones(shape))
    for trait in table.traits[bool(table.moderating) :]:
        means = Means(sample, used := table.variables_of(trait), categories)
        cells = (rows := np.nonzero(means.seen))[0], np.flatnonzero(used)[rows[1]]
        scale = NormalScale.of(observations.traits[cells], means)
        tied = ((np.diff(scale.cuts) > _WIDE) & (np.bincount(scale.rank) > 1))[scale.rank]
        known[cells] = np.where(tied, np.nan, truncated(*scale.limits)[0])
        ends[:, *cells] = np.where(tied, scale.limits, ends[:, *cells])
        parts.append((trait, cells, means, scale))
    spread, (moves, slopes), ways = np.zeros((1, 1, 1)), np.zeros((2, *shape)), np.zeros(shape[1])
    if has_ties := np.isfinite(ends).any():
        known, spread = tied_moments(known, ends, sample.strata, sample.scale, table.swapped, sample.order)
    tables = []
    for trait, cells, means, scale in parts:
        measured, latent = observations.traits[cells], scale.mean + known[cells]
        variance = spread[*cells, cells[1]] if has_ties else np.zeros(1)
        intercept, slope = in_units_of(measured, latent, means.weight)
        normal = intercept + slope * scale.scores(means.weight)
        flattest = np.min(np.diff(normal) / np.diff(scale.levels), initial=0.5)  # the scale must keep increasing
        part = _part_of_the_way(measured, slope * latent, slope**2 * variance, means, min(_FURTHEST, 1 + flattest))
        moves[cells], slopes[cells], ways[cells[1]] = intercept + slope * latent - measured, slope, part
        at = _points(measured)
        scores = np.interp(at, scale.levels, normal)
        tables.append(pd.DataFrame({"trait": trait, "value": at, "rescaled": at + min(part, 1) * (scores - at)}))

    def moved(ways: Array) -> Sample:
        within = spread * (ways * slopes)[:, None] * (ways * slopes)[..., None] if has_ties else None
        family, own = sample.family.rescaled(
            replace(observations, traits=observations.traits + ways * moves, spread=within)
        )
        return replace(sample, family=family, observations=own)

    tried = [ways.clip(max=1), *[ways] * bool(ways.max() > 1.01)]
    return Rescaled(list(map(moved, tried)), pd.concat(tables, ignore_index=True))
