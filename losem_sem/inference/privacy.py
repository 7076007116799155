"""Estimates that rest on so few pairs that their scores could be worked out."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import limits
from ..sample.sample import Sample
from ..support import Array
from .estimates import Fits


def _own_groups(fits: Fits) -> dict[frozenset[int], set[str]]:
    """The parameters, by the set of groups in which they appear."""
    table, groups = fits.problem.structure.table, {name: set[int]() for name in fits.problem.structure.names}
    for row in table.rows:
        for name in row.value.symbols & groups.keys():
            groups[name].add(row.group)
    found: dict[frozenset[int], set[str]] = {}
    for name, own in groups.items():
        found.setdefault(frozenset(own), set()).add(name)
    return found


def _sides(sample: Sample, used: Array) -> Iterator[Array]:
    """Of the pairs that have one of the `used` variables, those at either value of each covariate of two values, such
    as sex; and those that dummies leave as their reference."""
    table, observations, high = sample.table, sample.observations, dict[tuple[str, Any], Array]()
    seen = observations.seen[:, used]
    for key in dict.fromkeys((covariate.trait, covariate.level) for covariate in table.covariates):
        own = np.array([(covariate.trait, covariate.level) == key for covariate in table.covariates])
        values, reached = observations.covariates[:, own], table.reached[used][:, own]
        ends = [((values == end) @ reached.T) & seen for end in (values.min(), values.max())]
        if np.count_nonzero(ends) > 0.5 * seen.sum():
            rarer, commoner = sorted(ends, key=np.count_nonzero)
            # A product such as age:sex has one common value, and a whole range beside it.
            rarer = rarer if 2 * rarer.sum() > (others := seen & ~commoner).sum() else others
            yield from (end.any(axis=1) for end in (rarer, commoner))
            high |= {key: ends[1]} if not table.sex or key[0] != table.sex.covariate else {}
    # The dummies of one covariate, or columns that the user made as such.
    for dummies in [[high[key] for key in high if name in (key[0], None)] for name in {None, *dict(list(high))}]:
        if len(dummies) > 1 and (count := np.sum(dummies, axis=0)).max() == 1:
            yield (seen & (count == 0)).any(axis=1)


def withheld(sample: Sample, fits: Fits) -> Array:
    """Which estimates (quantities, fits) are not told: all in a fit to too few pairs with some trait; those of a group
    of too few; and the means and slopes where too few lie on one side of a covariate."""
    items, table, observations = fits.quantities, fits.problem.structure.table, sample.observations
    locations = {parameter.name for parameter in table.parameters if parameter.location}
    cases: list[tuple[set[str] | None, Any]] = []
    for trait in table.traits:
        used = table.variables_of(trait)
        cases.append((None, np.any(observations.seen[:, used], axis=1)))
        cases += [(locations, side) for side in _sides(sample, used)]
    own_groups = _own_groups(fits)

    def pairs(rows: slice) -> list[Array]:
        chances = observations.chances[rows]
        return [*(own[rows] for _, own in cases), *(sum(chances[:, g] for g in groups) for groups in own_groups)]

    first, second = fits.weights.two_sums(pairs)
    few = (first**2 < (limits.FEWEST_PAIRS - 1e-6) * np.abs(second)) & (np.abs(first) > 0)
    hidden = np.zeros((len(items), fits.weights.fits), dtype=bool)
    for names, where in zip([*(names for names, _ in cases), *own_groups.values()], few, strict=True):
        if where.any():
            hidden[np.ix_([names is None or bool(item.value.symbols & names) for item in items], where)] = True
    return hidden
