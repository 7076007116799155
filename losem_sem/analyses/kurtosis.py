"""The kurtosis of pair differences, from the pairs whose zygosity is known."""

import numpy as np

from ..arrays import Array
from ..data.twin_data import TwinData
from ..syntax.table import PairTable

_FEWEST = 50


def known_kurtosis(data: TwinData, table: PairTable, traits: Array) -> float | None:
    """The excess kurtosis within MZ, same-sex DZ and opposite-sex pairs, pooled over these and over the traits."""
    place = {(variable.trait, variable.member): i for i, variable in enumerate(table.observed)}
    opposite = data.sexes.opposite
    turned = np.where(opposite & (data.sexes.twins[:, 0] == 2), -1, 1)
    estimates, counts = [], []
    for trait in table.traits:
        if (trait, 2) in place:
            differences = (traits[:, place[trait, 1]] - traits[:, place[trait, 2]]) * turned
            for group in (data.kind == "MZ", (data.kind == "DZ") & ~opposite, opposite):
                values = differences[group & ~np.isnan(differences)]
                if len(values) >= _FEWEST and values.std() > 0:
                    estimates.append(np.mean(((values - values.mean()) / values.std()) ** 4) - 3)
                    counts.append(len(values))
    return float(np.average(estimates, weights=counts)) if counts else None
