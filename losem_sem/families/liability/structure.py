"""A table with thresholds, compiled; and its starting values."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from ...engine.implied import Implied
from ...engine.program import Function
from ...engine.starts import Starts
from ...engine.structure import Location, Structure
from ...specification.table import PairTable, Parameter, value_of
from ...support import Array
from ...syntax.algebra import ZERO, Poly, Substitution, symbol, total

_LONGEST = 23.0  # leaves E a share of 1e-10


class LiabilityStructure(Structure):
    """E is 1, so the other variances are `logged` to log(1 + variance): the solver then reaches twins who never
    differ too."""

    unreported = ("variance",)

    def __init__(self, table: PairTable) -> None:
        super().__init__(table)
        self.numbers = range(1, 1 + max(int(row.rhs) for row in table.rows if row.op == "|"))
        variances = self.squared | np.array([p.kind == "variance" for p in table.parameters])
        self.logged = variances & (self.lower == 0) & np.isinf(self.upper)
        self.upper[self.logged] = _LONGEST
        self._unlog = Substitution({n: symbol(n).apply("exp") - 1 for n in np.array(self.names)[self.logged].tolist()})

    def in_parameters(self, output: Poly) -> Poly:
        return self._unlog(super().in_parameters(output))

    def origin(self, group: Implied, name: str) -> Poly:
        return group.threshold(name, 1)

    def locations(self, group: Implied, name: str, sex: float | None) -> Iterator[Location]:
        mean = self.typical_mean(group, name, sex)
        as_sex = Substitution({value_of(column): self.typical(column, sex) for column in self.table.sex_columns})
        for number in self.numbers:
            above = (mean - as_sex(group.threshold(name, number))).apply("pnorm")
            yield f"prevalence{number if len(self.numbers) > 1 else ''}", "prevalence", above, 0, 1

    def drawn(self, written: PairTable) -> PairTable:
        labels = dict(self.table.labels)
        return written.replacing({parameter.name: labels.get(parameter.name, ZERO) for parameter in written.parameters})

    @cached_property
    def liability(self) -> list[Function]:
        """For each group, each twin's lower and upper limit and then the twins' correlation.

        The inputs are the covariates, the table's own, and for each twin and threshold whether it is the
        lower limit and whether it is the upper.
        """
        covariates = [value_of(covariate) for covariate in self.table.covariates]
        picks = [(name, [f"\1{side} {name} {n}" for n in self.numbers]) for name in self.observed for side in "<>"]
        inputs = [*covariates, *self.table.inputs, *(name for _, pick in picks for name in pick)]
        functions, (first, second) = [], self.observed
        for group, cells in zip(self.implied, self.covariances, strict=True):
            outputs = []
            for name, pick in picks:
                slopes = zip(self.table.covariates, covariates, strict=True)
                mean = group.mean(name) + total(group.mean(name, c.name) * symbol(value) for c, value in slopes)
                outputs.append(total(group.threshold(name, n) * symbol(pick[n - 1]) for n in self.numbers) - mean)
            outputs.append(cells[first, second] * cells[first, first] ** -0.5 * cells[second, second] ** -0.5)
            functions.append(self.function(outputs, inputs))
        return functions


class LiabilityStarts(Starts):
    """Every source starts as large as E, and the thresholds where the categories' frequencies put them."""

    _structure: LiabilityStructure

    def _sd(self, variance: float) -> float:
        return 1.0

    def _share(self, variable: str) -> float:
        return 1.0

    def _guess(self, parameter: Parameter) -> tuple[float, float]:
        if parameter.kind not in ("threshold", "step"):
            return super()._guess(parameter)
        ranks, number = self._observations.traits[self._observations.seen], int(parameter.ends[1])
        below, before = (ndtri((np.sum(ranks < number - n) + 0.5) / (len(ranks) + 1)) for n in (0, 1))
        return 1.0, below if parameter.kind == "threshold" else max(below - before, 0.01)

    def _placed(self, theta: Array) -> Array:
        theta[self._structure.logged] = np.log1p(np.abs(theta[self._structure.logged]))
        return self._inside(theta)
