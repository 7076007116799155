"""The analysed pairs, as the arrays that a likelihood reads."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..support import Array
from ..support.arrays import reordered
from .basis import CONSTANT, Constant


@dataclass(frozen=True)
class Observations:
    """The analysed pairs, a row each.

    `traits` has NaN where a value is missing, and `chances` gives each group's probability.
    The `centres` of the traits and covariates are the same for both twins.
    `inputs` are the moderators of a parametric model, and `offset` a known shift of each
    variable that cannot be taken out of its values. The `basis` gives each pair its parameters. If the traits are
    only expected values, `spread` (pairs, variables, variables) is the covariance that is left around them.
    A score is `censored` (−1 or 1) if the true one lies at or below it, or at or above.
    """

    traits: Array
    covariates: Array
    chances: Array
    inputs: Array
    centres: Array
    offset: Array | None = None
    basis: Constant = CONSTANT
    spread: Array | None = None
    censored: Array | None = None

    @cached_property
    def seen(self) -> Array:
        return ~np.isnan(self.traits)

    @cached_property
    def certain(self) -> Array:
        """Which pairs' group is known."""
        return (self.chances == 1).any(axis=1)

    @cached_property
    def group(self) -> Array:
        """The likeliest. This is much quicker than an argmax across so few."""
        group, most, before = np.zeros(len(self.chances), np.int32), self.chances.max(axis=1), np.True_
        for own in self.chances.T[:-1]:
            group += (before := before & (own < most))
        return group

    @cached_property
    def centred(self) -> Array:
        """(columns, pairs): the centred traits with 0 for missing, a row of ones, and the centred covariates."""
        size = self.traits.shape[1]
        columns = np.empty((len(self.centres) + 1, len(self.traits)))
        columns[size] = 1
        np.subtract(self.traits.T, self.centres[:size, None], out=columns[:size])
        np.subtract(self.covariates.T, self.centres[size:, None], out=columns[size + 1 :])
        np.copyto(columns[:size], 0, where=~self.seen.T)
        return columns

    def mirrored(self, pairs: Array, order: Array) -> Observations:
        """With the twins of some `pairs` in each other's place. The `order` is that of the `centred` columns."""
        size = self.traits.shape[1]
        orders = dict.fromkeys(("traits", "offset", "spread", "censored"), order[:size])
        orders["covariates"] = order[size + 1 :] - size - 1
        present = (name for name in orders if getattr(self, name) is not None)
        return replace(self, **{name: reordered(getattr(self, name), pairs, orders[name]) for name in present})

    def subset(self, rows: Array | slice, **changes: Any) -> Observations:
        taken = {name: getattr(self, name)[rows] for name in ("traits", "covariates", "chances", "inputs")}
        return replace(self, **taken | changes, censored=None if self.censored is None else self.censored[rows])
