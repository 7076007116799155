"""Estimates that rest on so few pairs that their scores could be worked out."""

import numpy as np

from .. import limits
from ..sample.sample import Sample
from ..support.arrays import Array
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


def _sides(sample: Sample) -> list[Array]:
    """For each covariate of two values, such as sex, the pairs that have someone at the one and at the other."""
    table, observations, sides = sample.table, sample.observations, []
    for key in dict.fromkeys((covariate.trait, covariate.level) for covariate in table.covariates):
        own = np.array([(covariate.trait, covariate.level) == key for covariate in table.covariates])
        values, counts = observations.covariates[:, own], (observations.seen @ table.reached)[:, own]
        ends = [(values == end) & counts for end in (values.min(), values.max())]
        if np.count_nonzero(ends) > 0.5 * counts.sum():
            sides += [end.any(axis=1) for end in ends]
    return sides


def withheld(sample: Sample, fits: Fits) -> Array:
    """Which estimates (quantities, fits) are not told: all in a fit to too few pairs; those of a group of too few;
    and the means and slopes where too few lie on one side of a covariate."""
    items, by_groups = fits.quantities, _own_groups(fits)
    subsets = [sample.observations.chances[:, list(groups)].sum(axis=1) for groups in by_groups]
    features = np.column_stack([np.ones(len(sample)), *subsets, *_sides(sample)])
    first, second = (each.sums(features.__getitem__)[:, 0] for each in (fits.weights, fits.weights.squared()))
    few = (first**2 < (limits.FEWEST_PAIRS - 1e-6) * np.abs(second)) & (np.abs(first) > 0)
    hidden = np.tile(few[0], (len(items), 1))
    locations = {parameter.name for parameter in fits.problem.structure.table.parameters if parameter.location}
    sets = [*by_groups.values(), *[locations] * (len(few) - len(by_groups) - 1)]
    for names, where in zip(sets, few[1:], strict=True):
        if where.any():
            hidden[np.ix_([bool(item.value.symbols & names) for item in items], where)] = True
    return hidden
