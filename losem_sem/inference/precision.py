"""How many pairs each fit rests on, and whether those are too few."""

from dataclasses import replace

import numpy as np

from ..sample.sample import Sample
from ..support import Array
from .estimates import Fits
from .privacy import withheld

_FEWEST_PAIRS = 20  # effective complete pairs of a kind, below which an estimate is marked sparse


def counted(sample: Sample, fits: Fits) -> Fits:
    """The fits with their effective numbers of pairs, (Σw)² / Σw², and with what is sparse or withheld marked."""
    p_mz, seen, members, weights = sample.p_mz, sample.observations.seen, sample.table.members, fits.weights
    # Only pairs with both twins tell the sources apart. Where the sexes have their own, each needs such pairs.
    both = seen[:, members == 1].any(axis=1) & seen[:, members == 2].any(axis=1) | (2 not in members)
    present = np.array([p_mz.max() > 0, p_mz.min() < 1])

    def zygosities(rows: slice) -> Array:
        return np.array([p_mz[rows], 1 - p_mz[rows]])

    def features(rows: slice) -> list[Array]:
        own = zygosities(rows)
        return [*own, *(sample.observations.chances[rows].T if sample.model.by_sex else own[present]) * both[rows]]

    first, second = weights.two_sums(features)
    second = np.abs(second) + 1e-300
    counts = {"n_eff": first[:2].sum(axis=0) ** 2 / second[:2].sum(axis=0)}
    counts["n_eff_mz"], counts["n_eff_dz"] = first[:2] ** 2 / second[:2]
    # In a gap in the data many distant pairs weigh alike, so the total weight must suffice as well.
    fewest = (first[2:] ** 2 / second[2:]).min(axis=0)
    sparse = np.minimum(fewest, 2 * first[2:].min(axis=0)) < _FEWEST_PAIRS - 1e-6

    def effective(count: Array) -> Array:
        sums = weights.sums(lambda rows: (zygosities(rows) * count[rows]).T)[:, 0]
        return (sums * first[:2] / second[:2])[present].min(axis=0)

    scarce, most = sample.family.scarcity(sample.observations, effective)
    sparse = sparse | scarce | sample.design.sparse(weights)
    return replace(fits, counts=counts, fewest=np.minimum(fewest, most), sparse=sparse, withheld=withheld(sample, fits))
