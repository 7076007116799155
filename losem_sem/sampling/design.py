"""Sampling designs. Each says what its independent units are, and how to draw them again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.selection import Selection
from ..data.twin_data import TwinData
from ..errors import DataError
from ..families.likelihood import Likelihood, outer_sum
from ..optimize.weights import Weights
from ..support import Array, rows_of
from .resampling import Resampler

_MANY_CLUSTERS = 5_000
_FEWEST_CLUSTERS = 10


@dataclass(frozen=True)
class Design:
    """Independent pairs. `scale` holds their sampling weights, with a mean of 1."""

    scale: Array
    weighted: bool

    @property
    def simple(self) -> bool:
        """Whether the pairs are independent and equally weighted, so that there is a true likelihood."""
        return not self.weighted

    @property
    def units(self) -> int:
        return len(self.scale)

    def subset(self, rows: Array) -> Design:
        scale = rows_of(self.scale, rows)
        return replace(self, scale=scale / scale.mean() if self.weighted else scale)

    def of_pairs(self) -> Design:
        """The design if every pair were its own unit."""
        return Design(self.scale, self.weighted)

    def sums(self, values: Array) -> Array:
        """The pairs' values (pairs, columns), added up in each unit."""
        return values

    def scores(self, likelihood: Likelihood, theta: Array, weights: Weights) -> Iterator[Array]:
        """Each unit's weighted score, some units at a time: (fits, P, units)."""
        return likelihood.weighted_scores(theta, weights)

    def meat(self, likelihood: Likelihood, theta: Array, weights: Weights) -> Array:
        return likelihood.meat(theta, weights)

    def effective_units(self, weights: Weights) -> Array:
        """How many units each fit rests on, where these may be fewer than its pairs; otherwise infinity."""
        return np.full(weights.fits, np.inf)

    def sparse(self, weights: Weights) -> Array:
        return self.effective_units(weights) < _FEWEST_CLUSTERS

    def shrunk(self, own: Array, expected: Array) -> Array:
        """The variance to use, of a fit's own and one that was moved towards what independent pairs would give."""
        return expected

    def bootstrap_counts(self, resampler: Resampler) -> Array:
        return resampler.counts()

    def folds(self, order: Array, count: int) -> Array:
        """Each pair's fold in cross-validation, dealt out in this order."""
        return np.argsort(order) % count

    def permutation_keys(self, moderator: Array) -> list[Array]:
        """Pairs may trade places only if they agree in these: the quarter of their weight among pairs near them."""
        if not self.weighted:
            return []
        tenths = pd.Series(moderator).rank(pct=True).mul(9.999).astype(int)
        return [pd.Series(self.scale).groupby(tenths).rank(pct=True).mul(3.999).astype(int).to_numpy()]


@dataclass(frozen=True)
class Clustered(Design):
    """Pairs in independent clusters, which are numbered from 0."""

    cluster: Array

    @property
    def simple(self) -> bool:
        return False

    @property
    def units(self) -> int:
        return int(self.cluster.max()) + 1

    def subset(self, rows: Array) -> Design:
        return Clustered(
            super().subset(rows).scale, self.weighted, np.unique(self.cluster[rows], return_inverse=True)[1]
        )

    def sums(self, values: Array) -> Array:
        return np.column_stack([np.bincount(self.cluster, column) for column in values.T])

    def scores(self, likelihood: Likelihood, theta: Array, weights: Weights) -> Iterator[Array]:
        return likelihood.weighted_scores(theta, weights, self.cluster)

    def meat(self, likelihood: Likelihood, theta: Array, weights: Weights) -> Array:
        return outer_sum(self.scores(likelihood, theta, weights))

    @np.errstate(all="ignore")
    def effective_units(self, weights: Weights) -> Array:
        """(Σw)² / Σw² over the clusters' weights."""
        if self.units > _MANY_CLUSTERS:
            return super().effective_units(weights)
        sizes = weights.sums(np.ones((len(self.cluster), 1)).__getitem__, self.cluster, self.units)[0]
        return sizes.sum(axis=0) ** 2 / (sizes**2).sum(axis=0)

    def shrunk(self, own: Array, expected: Array) -> Array:
        return np.maximum(own, expected)  # what leaves out the clusters can only be too low

    def bootstrap_counts(self, resampler: Resampler) -> Array:
        return np.bincount(resampler.random.integers(self.units, size=self.units), minlength=self.units)[self.cluster]

    def folds(self, order: Array, count: int) -> Array:
        return self.cluster % count

    def permutation_keys(self, moderator: Array) -> list[Array]:
        if len(self.cluster) > 1.2 * self.units:
            raise DataError(
                "Pairs in clusters cannot be shuffled as if independent. Use `shape_tests`, which allows for clusters."
            )
        return super().permutation_keys(moderator)


def read_design(data: TwinData, selection: Selection) -> Design:
    """The design of all pairs of the data. Those that have no place in it are dropped."""
    scale, cluster = data.sampling_weights(), data.clusters()
    selection.drop(~(scale > 0), "sampling weight missing or zero")
    if cluster is None:
        return Design(scale, data.weights is not None)
    selection.drop(cluster < 0, "no cluster")
    if (count := len(np.unique(cluster[selection.kept]))) < _FEWEST_CLUSTERS:
        raise DataError(f"'{data.cluster}' has {count} clusters, too few for standard errors. Use it as a covariate.")
    return Clustered(scale, data.weights is not None, cluster)


def design_words(data: Mapping[str, Any]) -> tuple[list[str], str]:
    """For the methods text, from the recorded settings of the data: any sentence on weights, and the units."""
    units = f"clusters of {data['cluster']}" if "cluster" in data else "pairs"
    return [f"Pairs were weighted by {data.get('weights')}."] * ("weights" in data), units
