"""A table with thresholds, compiled; and its starting values."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ...engine.implied import Implied
from ...engine.starts import Starts
from ...engine.structure import Location, Structure
from ...specification.table import PairTable, Parameter, value_of
from ...support import Array
from ...syntax.algebra import ONE, ZERO, Poly, Substitution, symbol

_LONGEST = 23.0  # leaves E a share of 1e-10


def _drawn(cell: Poly, labelled: Mapping[Poly, Poly]) -> Poly:
    """A cell that is a label or a multiple of one, as that label now is. A mean that gave way to thresholds is zero."""
    for own, value in labelled.items():
        if own and own.terms.keys() == cell.terms.keys():
            return value * (cell.key[0][1] / own.key[0][1])
    return cell if cell.number is not None else ZERO


class _Standardised(Implied):
    """The means and thresholds of a `standardised` trait are those of a liability of variance 1.

    A script's are divided by the SD. In one-twin syntax they are meant so already, but for what comes through a factor.
    """

    def __init__(self, table: PairTable, group: int) -> None:
        super().__init__(table, group)
        own = (variable.name for variable in table.observed if variable.trait in table.standardised)
        self.units, self._written = {name: self.covariance(name, name) ** -0.5 for name in own}, table.whole_pair

    def mean(self, variable: str, covariate: str = "") -> Poly:
        direct = ZERO if self._written else self._rows.get((variable, "~" if covariate else "~1", covariate), ZERO)
        return direct + (super().mean(variable, covariate) - direct) * self.units.get(variable, ONE)

    def threshold(self, variable: str, number: int) -> Poly:
        return super().threshold(variable, number) * (self.units.get(variable, ONE) if self._written else ONE)


class LiabilityStructure(Structure):
    """Where the one trait's E is 1, the other variances are `logged` to log(1 + variance): the solver then reaches
    twins who never differ too."""

    implied_type = _Standardised

    def __init__(self, table: PairTable) -> None:
        super().__init__(table)
        variances = self.squared | np.array([p.kind == "variance" for p in table.parameters])
        alone = len(table.traits) == 1 and bool(table.standardised) and not table.whole_pair
        self.logged = variances & (self.lower == 0) & np.isinf(self.upper) & alone
        self.upper[self.logged] = _LONGEST
        self._unlog = Substitution({n: symbol(n).apply("exp") - 1 for n in np.array(self.names)[self.logged].tolist()})

    def unit(self, group: Implied, name: str) -> Poly:
        assert isinstance(group, _Standardised)
        return group.units.get(name, ONE)

    def in_parameters(self, output: Poly) -> Poly:
        return self._unlog(super().in_parameters(output))

    def _threshold(self, group: Implied, name: str, number: int, sex: float | None = None) -> Poly:
        as_sex = Substitution({value_of(column): self.typical(column, sex) for column in self.table.sex_columns})
        return as_sex(group.threshold(name, number))

    def origin(self, group: Implied, name: str) -> Poly:
        return self._threshold(group, name, 1) if name in self.table.thresholds else super().origin(group, name)

    def locations(self, group: Implied, name: str, sex: float | None) -> Iterator[Location]:
        if not (count := self.table.thresholds.get(name, 0)):
            yield from super().locations(group, name, sex)
        mean, unit = self.typical_mean(group, name, sex), self.unit(group, name)
        scale = group.covariance(name, name) ** -0.5 if unit == ONE else ONE
        for number in range(1, count + 1):
            above = ((mean - self._threshold(group, name, number, sex)) * scale).apply("pnorm")
            yield f"prevalence{number if count > 1 else ''}", "prevalence", above, 0, 1

    def drawn(self, written: PairTable) -> PairTable:
        if written.whole_pair:
            return self.table
        labels = dict(self.table.labels)
        value = {own: labels[name] for name, own in reversed(written.labels) if name in labels}
        return replace(written, rows=tuple(replace(row, value=_drawn(row.value, value)) for row in written.rows))


class LiabilityStarts(Starts):
    """Where E is 1 every source starts as large, and the thresholds where the categories' frequencies put them."""

    _structure: LiabilityStructure

    def _sd(self, variable: str, variance: float) -> float:
        return 1.0 if variable in self._table.thresholds else super()._sd(variable, variance)

    def _share(self, variable: str) -> float:
        fixed = any(
            v.name in self._table.reach.get(variable, ())
            for v in self._table.observed
            if v.trait in self._table.standardised
        )
        return 1.0 if fixed and not self._table.whole_pair else super()._share(variable)

    def _guess(self, parameter: Parameter) -> tuple[float, float]:
        if parameter.kind not in ("threshold", "step"):
            return super()._guess(parameter)
        table, (variable, number) = self._table, parameter.ends
        trait = next(own.trait for own in table.observed if own.name == variable)
        ranks = self._observations.traits[:, table.variables_of(trait)]
        counts = np.bincount(ranks[~np.isnan(ranks)].astype(int), minlength=table.thresholds[variable] + 1)
        cuts = ndtri((np.cumsum(counts)[:-1] + 0.5) / (counts.sum() + 1))
        if parameter.kind == "threshold":
            return 1.0, cuts[int(number) - 1]
        steps = np.maximum(np.diff(cuts), 1e-3)
        steps /= 1 if trait in table.standardised else steps[counts[1:-1].argmax()]
        return min(20 * steps[int(number) - 2], 1.0), max(steps[int(number) - 2], 0.05)

    def _placed(self, theta: Array) -> Array:
        theta[self._structure.logged] = np.log1p(np.abs(theta[self._structure.logged]))
        ordinal = [p.location and p.ends[0] in self._table.thresholds for p in self._table.parameters]
        inside = self._inside(theta)
        return (
            inside
            if len(self._table.thresholds) == len(self._table.observed)
            else np.where(np.c_[ordinal], inside, super()._placed(theta))
        )
