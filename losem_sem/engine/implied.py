"""The means and covariances that one group's model implies, as polynomials in its parameters."""

from collections.abc import Callable

from ..specification.semopy_text import semopy_text
from ..specification.table import PairTable
from ..syntax.algebra import ONE, ZERO, Poly, total
from .semopy_model import placement

_LONGEST_EFFECT = 12


def _total_effects(names: list[str], paths: dict[tuple[str, str], Poly]) -> dict[str, dict[str, Poly]]:
    """The rows of (I − B)⁻¹: each variable in terms of all disturbances. Feedback loops are allowed."""
    causes: dict[str, dict[str, Poly]] = {name: {} for name in names}
    effects = {name: {name: ONE} for name in names}
    for (to, origin), value in paths.items():
        causes[to][origin] = value
    for name in names:
        if name in causes[name]:
            gain = (ONE - causes[name].pop(name)) ** -1
            for part in (causes[name], effects[name]):
                part.update({key: value * gain for key, value in part.items()})
        for other in names:
            if name in causes[other]:
                path = causes[other].pop(name)
                for part, addition in ((causes[other], causes[name]), (effects[other], effects[name])):
                    for key, value in addition.items():
                        part[key] = (part.get(key, ZERO) + path * value).folded(_LONGEST_EFFECT)
    return effects


class Implied:
    """The implied moments of one group, for any observed variables."""

    def __init__(self, table: PairTable, group: int) -> None:
        placed = placement(semopy_text(table, group))
        self._effects = _total_effects(table.latent + [variable.name for variable in table.observed], placed.paths)
        self._partners: dict[str, dict[str, Poly]] = {}
        for (first, second), value in placed.covariances.items():
            self._partners.setdefault(first, {})[second] = value
        self._rows = {(row.lhs, row.op, row.rhs): row.value for row in table.group_rows(group)}

    def covariance(self, first: str, second: str, source: Callable[[str], bool] = lambda name: True) -> Poly:
        """The covariance of two variables, with only the disturbances that pass `source` switched on."""
        effects = self._effects[second]
        return total(
            effect * value * effects[partner]
            for name, effect in self._effects[first].items()
            if source(name)
            for partner, value in self._partners.get(name, {}).items()
            if partner in effects
        )

    def mean(self, variable: str, covariate: str = "") -> Poly:
        """A variable's intercept, or its slope on a covariate, through every path."""
        op = "~" if covariate else "~1"
        return total(
            effect * self._rows.get((name, op, covariate), ZERO) for name, effect in self._effects[variable].items()
        )

    def threshold(self, variable: str, number: int) -> Poly:
        return self._rows[variable, "|", str(number)]
