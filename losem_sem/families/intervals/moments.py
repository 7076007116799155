"""A structure's moments as an interval likelihood reads them: each distinct one once."""

from functools import lru_cache
from itertools import product

import numpy as np

from ...engine.implied import Implied
from ...engine.structure import Structure
from ...specification.table import value_of
from ...support import Array
from ...syntax.algebra import ONE, ZERO, Poly, Substitution


class Moments:
    """The outputs of one `function`, and which is which.

    `covariance` is (groups, variables, variables). `limit` (groups, variables, thresholds, 1 + covariates) has how far
    each threshold lies above the mean, and that distance's slopes on the centred covariates. A variable without
    thresholds has its centre as the first. Output 0 is zero.
    """

    def __init__(self, structure: Structure, standardised: bool = False) -> None:
        table, names = structure.table, structure.observed
        outputs: dict[tuple[Poly, tuple[object, ...]], int] = {(ZERO, ()): 0}
        self._structure, self.counts = structure, np.array([table.thresholds.get(name, 0) for name in names])
        self.covariance = np.zeros((len(table.kins), len(names), len(names)), dtype=int)
        self.limit = np.zeros(
            (*self.covariance.shape[:2], max(self.counts.max(), 1), 1 + len(table.covariates)), dtype=int
        )
        for number, group in enumerate(structure.implied):
            units = [structure.unit(group, name) for name in names]
            scales = [
                group.covariance(name, name) ** -0.5 if standardised and count and unit == ONE else ONE
                for name, count, unit in zip(names, self.counts, units, strict=True)
            ]
            units = [unit * scale for unit, scale in zip(units, scales, strict=True)]
            for (i, first), (j, second) in product(enumerate(table.observed), repeat=2):
                whole = i == j and units[i] != ONE
                value = (
                    ONE
                    if whole
                    else structure.covariances[number][names[min(i, j)], names[max(i, j)]] * (units[i] * units[j])
                )
                # Covariances that are equal stay apart unless a main effect would add the same to them.
                key: tuple[object, ...] = (*sorted([first.trait, second.trait]), first.member == second.member)
                self.covariance[number, i, j] = outputs.setdefault((value, key), len(outputs))
            for i, variable in enumerate(table.observed):
                for threshold in range(max(self.counts[i], 1)):
                    for place, value in enumerate(self._limit(group, variable.name, threshold + 1)):
                        key = () if place else (variable.trait,)
                        output = outputs.setdefault((value * scales[i], key), len(outputs))
                        self.limit[number, i, threshold, place] = output
        self.function = structure.function([value for value, _ in outputs], structure.inputs)

    def _limit(self, group: Implied, name: str, number: int) -> list[Poly]:
        structure, covariates = self._structure, self._structure.table.covariates
        limit = group.threshold(name, number) if name in structure.table.thresholds else structure.centre(name)
        typical = Substitution({value_of(covariate): structure.typical(covariate) for covariate in covariates})
        slopes = (limit.derivative(value_of(covariate)) - group.mean(name, covariate.name) for covariate in covariates)
        return [typical(limit) - structure.typical_mean(group, name), *slopes]

    def implied(self, theta: Array, centres: Array) -> tuple[Array, Array]:
        """The outputs and their Jacobian, in an order that is the same for all models of the same variables."""
        point, every = (
            np.append(theta, centres),
            np.append(self.covariance[:, *np.triu_indices(len(self.counts))], self.limit),
        )
        return self.function.value(point)[every], self.function.jacobian(point[:, None])[every, :, 0]


@lru_cache(maxsize=32)
def moments_of(structure: Structure, standardised: bool = False) -> Moments:
    return Moments(structure, standardised)
