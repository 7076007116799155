"""A parameter table, compiled: its free parameters and each group's moments as functions of them."""

import math
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement

import numpy as np

from ..algebra import ZERO, Poly, Substitution, constant, monomials, symbol, total
from ..syntax.table import PairTable, Variable, value_of
from .implied import Implied
from .program import Function
from .signs import reflections

_LONGEST = 23.0  # leaves E a share of 1e-10
SPREAD = "\1spread"


class Structure:
    """Nothing here depends on the data, so one structure serves every data set of the same layout.

    A path that enters only as its square is estimated as that square, with a bound at zero. The solver then
    reaches C = 0 exactly, and leaves it as easily. On the liability scale, where E is 1, a variance is
    `stretched` to log(1 + variance), so that the solver also reaches twins who never differ.
    """

    def __init__(self, table: PairTable) -> None:
        self.table = table
        self.implied = [Implied(table, group) for group in range(len(table.kins))]
        self.names = [parameter.name for parameter in table.parameters]
        self.observed = [variable.name for variable in table.observed]
        self.centres = [f"\1centre {variable.name}" for variable in table.observed + table.covariates]
        self.inputs = [*self.centres, *table.inputs]
        pairs = list(combinations_with_replacement(self.observed, 2))
        self._covariances = [{pair: group.covariance(*pair) for pair in pairs} for group in self.implied]
        self._means = [[part for name in self.observed for part in self._mean(group, name)] for group in self.implied]
        thresholds = [row.value for row in table.rows if row.op == "|"]
        cells = [cell for group in self._covariances for cell in group.values()]
        terms = monomials([*cells, *thresholds, *(part for group in self._means for part in group)])
        odd = {atom for monomial in terms for atom in monomial if monomial.count(atom) % 2}
        self.squared = np.array(
            [p.kind in ("loading", "root") and p.name not in odd and p.upper >= -p.lower for p in table.parameters]
        )
        self._in_squares = Substitution({}, np.array(self.names)[self.squared].tolist())
        lower, upper = np.array([(parameter.lower, parameter.upper) for parameter in table.parameters]).T
        self.lower = np.where(self.squared, np.maximum(lower, 0) ** 2, lower)
        self.upper = np.where(self.squared, upper**2, upper)
        variances = self.squared | np.array([p.kind == "variance" for p in table.parameters])
        self.stretched = variances & (self.lower == 0) & np.isinf(self.upper) & bool(table.categories)
        self.upper[self.stretched] = _LONGEST
        self._stretch = Substitution(
            {n: symbol(n).apply("exp") - 1 for n in np.array(self.names)[self.stretched].tolist()}
        )
        bounded = np.isfinite(self.lower) | np.isfinite(self.upper)
        self.flips = reflections(terms, self.names, np.array(self.names)[bounded].tolist())

    def _mean(self, group: Implied, name: str) -> list[Poly]:
        """The intercept and slopes of a centred variable on the centred covariates."""
        slopes = [group.mean(name, covariate.name) for covariate in self.table.covariates]
        return [self.typical_mean(group, name) - symbol(f"\1centre {name}"), *slopes]

    def typical(self, covariate: Variable, sex: float | None = None) -> Poly:
        """A covariate's mean, which is the same for all members; or for sex, the value given."""
        if sex is not None and covariate in self.table.sex_columns:
            return constant(sex)
        first = next(c for c in self.table.covariates if (c.trait, c.level) == (covariate.trait, covariate.level))
        return symbol(f"\1centre {first.name}")

    def typical_mean(self, group: Implied, name: str, sex: float | None = None) -> Poly:
        """A variable's mean where each covariate is `typical`."""
        return group.mean(name) + total(group.mean(name, c.name) * self.typical(c, sex) for c in self.table.covariates)

    @property
    def sexes(self) -> dict[str, float | None]:
        """The name and value of each sex that has its own mean, or one blank entry."""
        return dict(zip(sex.names, sex.values, strict=True)) if (sex := self.table.sex) else {"": None}

    def function(self, outputs: list[Poly], inputs: list[str]) -> Function:
        return Function([self._stretch(self._in_squares(output)) for output in outputs], self.names, inputs)

    @cached_property
    def moments(self) -> list[Function]:
        """For each group: the upper triangle of its covariance matrix, then each variable's intercept and slopes."""
        groups = zip(self._covariances, self._means, strict=True)
        return [self.function([*cells.values(), *means], self.inputs) for cells, means in groups]

    @cached_property
    def linear(self) -> bool:
        """Whether the moments are linear in the parameters, as they are for one continuous trait."""
        return not self.table.categories and all(function.linear for function in self.moments)

    @cached_property
    def intercepts(self) -> Function:
        """The centred mean of each of the `sexes`, for every variable in every group.

        A liability's is measured from its first threshold.
        """
        means = [
            self.typical_mean(group, name, sex)
            - (group.threshold(name, 1) if self.table.categories else symbol(f"\1centre {name}"))
            for sex in self.sexes.values()
            for group in self.implied
            for name in self.observed
        ]
        return self.function(means, self.inputs)

    @cached_property
    def spread_moments(self) -> list[Function]:
        """The same, with the variance of the twins' differences multiplied by one more input, `SPREAD`."""
        twins = {(variable.trait, variable.member): variable.name for variable in self.table.observed}
        contrast = {
            variable.name: {
                twins[variable.trait, variable.member]: 0.5,
                twins[variable.trait, 3 - variable.member]: -0.5,
            }
            for variable in self.table.observed
            if variable.member in (1, 2)
        }
        functions = []
        for cells, means in zip(self._covariances, self._means, strict=True):
            outputs = []
            for (first, second), cell in cells.items():
                difference = total(
                    cells.get((a, b), cells.get((b, a), ZERO)) * (u * v)
                    for a, u in contrast.get(first, {}).items()
                    for b, v in contrast.get(second, {}).items()
                )
                outputs.append(cell + difference * (symbol(SPREAD) - 1))
            functions.append(self.function([*outputs, *means], [*self.inputs, SPREAD]))
        return functions

    @cached_property
    def liability(self) -> list[Function]:
        """For an ordinal trait, each twin's lower and upper limit and then the twins' correlation.

        The inputs are the covariates, the table's own, and for each twin and threshold whether it is the
        lower limit and whether it is the upper.
        """
        numbers = range(1, self.table.categories)
        covariates = [value_of(covariate) for covariate in self.table.covariates]
        picks = {(name, side): [f"\1{side} {name} {n}" for n in numbers] for name in self.observed for side in "<>"}
        functions = []
        first, second = self.observed
        for group, cells in zip(self.implied, self._covariances, strict=True):
            outputs = []
            for (name, _), pick in picks.items():
                slopes = zip(self.table.covariates, covariates, strict=True)
                mean = group.mean(name) + total(group.mean(name, c.name) * symbol(value) for c, value in slopes)
                outputs.append(total(group.threshold(name, n) * symbol(pick[n - 1]) for n in numbers) - mean)
            outputs.append(cells[first, second] * cells[first, first] ** -0.5 * cells[second, second] ** -0.5)
            inputs = [*covariates, *self.table.inputs, *(name for pick in picks.values() for name in pick)]
            functions.append(self.function(outputs, inputs))
        return functions

    @cached_property
    def rugged(self) -> bool:
        """Whether to expect local optima: the covariances span more dimensions than they have parameters."""
        cells = list({self._in_squares(cell) for group in self._covariances for cell in group.values()})
        terms = {monomial for cell in cells for monomial in cell.terms if monomial}
        if self.table.inputs or math.prod([len(cells), len(terms)]) > 4e6:
            return True
        span = np.linalg.matrix_rank([[cell.terms.get(term, 0.0) for term in terms] for cell in cells]) if terms else 0
        return bool(span > len(frozenset().union(*(cell.symbols for cell in cells))))


@lru_cache(maxsize=64)
def compiled(table: PairTable) -> Structure:
    return Structure(table)
