"""A model with a true value for each parameter, which may depend on the moderators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..engine.quantities import quantities
from ..engine.structure import Structure, compiled
from ..errors import SettingError, listing, suggestion
from ..moderation.targets import Targets
from ..results.tables import identities, long_table
from ..specification.moderated import by_member, by_source, copy_of
from ..support import Array
from .functions import Truth, evaluate, place


def _point(structure: Structure, values: Mapping[str, Array], count: int) -> Array:
    point = np.zeros((len(structure.names) + len(structure.inputs), count))
    for row, name, squared in zip(point, structure.names, structure.squared, strict=False):
        row[:] = values.get(name, 0) ** (1 + squared)
    return point


@dataclass(frozen=True)
class TrueModel:
    """Moderators come as (points, moderators), or for families as (pairs, people, moderators)."""

    structure: Structure
    parameters: Mapping[str, Truth]
    main_effect: Truth
    moderators: Sequence[str]
    effect: float

    def _values(self, at: Array) -> dict[str, Array]:
        """Each parameter's values. A source with one parameter can be given as a variance."""
        table, found = self.structure.table, {}
        single = {source: names[0] for source, names in by_source(table).items() if len(names) == 1 and table.sources}
        kinds = {parameter.name: parameter.kind for parameter in table.parameters}
        for label, truth in self.parameters.items():
            if label not in kinds and label not in single:
                raise SettingError(f"The model has no free parameter '{label}'. {suggestion(label, [*kinds, *single])}")
            own, value = (
                label if label in kinds else single[label],
                evaluate(label, truth, self.moderators, at, self.effect),
            )
            as_variance = label not in kinds and kinds[own] == "loading"
            if as_variance and (value < 0).any():
                where = place(self.moderators, at[value < 0])
                raise SettingError(f"The variance {label} is negative at {where}. Give its path instead.")
            found[own] = np.sqrt(value) if as_variance else value
        if unset := [label for label, kind in kinds.items() if kind not in ("mean", "slope") and label not in found]:
            raise SettingError(f"Give a true value for {listing(unset, 20)}.")
        return found

    def point(self, own: Array) -> tuple[Structure, Array]:
        """The structure of these families, and its point for each."""
        each = [self._values(at) for at in own.swapaxes(0, 1)]
        differ = tuple(name for name in each[0] if any((values[name] != each[0][name]).any() for values in each))
        structure = compiled(by_member(self.structure.table, differ, (), True)) if differ else self.structure
        values = {copy_of(name, member): value for member, some in enumerate(each) for name, value in some.items()}
        return structure, _point(structure, values, len(own))

    def _trend(self, at: Array) -> Array:
        """A main effect that does not use the moderators is the slope on each."""
        shape, text = evaluate("main_effect", self.main_effect, self.moderators, at, self.effect), str(self.main_effect)
        uses = callable(self.main_effect) or any(name in text.replace("effect", "") for name in self.moderators)
        return shape if uses else shape * at.sum(axis=1)

    def main_effects(self, own: Array) -> Array:
        """That of each variable: (pairs, variables). A moderating trait has none."""
        table, trends = self.structure.table, np.column_stack([self._trend(at) for at in own.swapaxes(0, 1)])
        moderated = [variable.trait != table.moderating for variable in table.observed]
        return trends[:, np.clip(table.members - 1, 0, own.shape[1] - 1)] * moderated

    def table(self, cut: Sequence[str], at: Array) -> pd.DataFrame:
        """The true components and definitions. Traits that are `cut` into categories have no variances or means."""
        items, moderating = quantities(self.structure), self.structure.table.moderating
        means = items.of_kind("mean") & [item.trait != moderating for item in items]
        found = items.values(_point(self.structure, self._values(at), len(at))) + means[:, None] * self._trend(at)
        shown = ~items.of_kind("label", "path", "square") & ~(
            items.of_kind("variance", "mean") & [q.trait in cut for q in items]
        )
        return long_table(identities(items, shown), Targets.of(at), {"estimate": found[shown]})
