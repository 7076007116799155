"""The frozen sample: all that an analysis knows of its model and data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..engine.observations import Observations
from ..errors import ModelError
from ..estimation.constraints import without_constraints
from ..estimation.problem import Problem
from ..families.family import Family
from ..sampling.design import Design
from ..specification.model import TwinModel
from ..specification.saturated import saturate
from ..specification.table import Kin, PairTable
from ..support import Array, distinct_rows
from .likeness import gaps


@dataclass(frozen=True)
class Sample:
    """The pairs analysed. `rows` are their places in the data, and `index` the data's names for them.

    `written` is the model's table for these data, before the family adapts it. `own` (pairs, 1 or members,
    moderators) has the moderators, and `sex` (pairs, members) is as in `Sexed`. A `swapped` pair has twin 2 first.
    """

    model: TwinModel
    written: PairTable
    family: Family
    design: Design
    observations: Observations
    own: Array
    sex: Array
    p_mz: Array
    rows: Array
    index: pd.Index
    source: str
    data_settings: dict[str, Any]
    dropped: dict[str, int]
    notes: list[str]
    swapped: Array
    normal_scores: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def table(self) -> PairTable:
        table = self.family.table(self.written)
        return without_constraints(self.family, table, self.observations, self.scale) if table.constraints else table

    @property
    def scale(self) -> Array:
        return self.design.scale

    @property
    def true_likelihood(self) -> bool:
        """Whether information criteria and normal-theory figures mean anything."""
        return self.design.simple and self.family.is_likelihood

    @cached_property
    def moderator(self) -> Array:
        """The pair's value of each moderator: (pairs, moderators)."""
        return self.own[:, :2].mean(axis=1) if self.own.shape[1] > 1 else self.own[:, 0]

    def own_values(self, members: Array) -> Array:
        """The moderators of these members: (pairs, members, moderators). Member 0 is the pair."""
        return np.hstack([self.moderator[:, None], self.own])[:, np.minimum(members, self.own.shape[1])]

    def own_covariates(self) -> Array:
        """Each variable's standardised covariates, aligned by name across members: (pairs, variables, covariates)."""
        table, observations = self.table, self.observations
        names = list(dict.fromkeys((covariate.trait, covariate.level) for covariate in table.covariates))
        own = np.zeros((*observations.traits.shape, len(names)))
        for covariate, column in zip(table.covariates, observations.centred[len(table.observed) + 1 :], strict=True):
            affected = [variable.name in table.reach[covariate.name] for variable in table.observed]
            own[:, affected, names.index((covariate.trait, covariate.level))] = column[:, None]
        return own / (np.sqrt(np.square(own).mean(axis=(0, 1))) + 1e-300)

    @cached_property
    def strata(self) -> Array:
        """The zygosity groups, within which pairs are resampled. Uncertain pairs go by fifths of their probability."""
        fifth = np.where(self.observations.certain, 0, 1 + (self.p_mz * 5).astype(int))
        return distinct_rows([(self.observations.chances > 0).argmax(axis=1), fifth])[1]

    @cached_property
    def exchangeable(self) -> Array:
        """The strata of a permutation. Pairs trade places only with those of their zygosity and sexes that have as
        many missing values and a like place in the design, so each target keeps its precision."""
        missing = np.minimum(np.count_nonzero(~self.observations.seen, axis=1), 4)
        men = (2 * (self.sex[:, :2] + 0.5).sum(axis=1)).astype(int)
        return distinct_rows([self.strata, missing, men, *self.design.permutation_keys(self.moderator[:, 0])])[1]

    @cached_property
    def order(self) -> Array:
        """An order of the pairs that does not depend on the file's, nor on which twin comes first."""
        traits = np.nan_to_num(self.observations.traits)
        keys = (traits.max(axis=1), np.sort(traits, axis=1).sum(axis=1), *self.moderator.T[::-1], self.strata)
        return np.lexsort(keys)

    def saturated(self, equal: frozenset[str] = frozenset(), every_slope: bool = False) -> Sample:
        """The same pairs under the saturated model; see `saturate`."""
        return replace(self, written=saturate(self.written, equal | self.family.equal_when_saturated, every_slope))

    def as_one_group(self, pairs: Array, kin: Kin) -> Sample:
        return replace(
            self,
            written=replace(self.written, kins=(kin,)),
            family=self.family.within_one_group(),
            design=self.design.subset(np.flatnonzero(pairs)),
            observations=self.observations.subset(pairs, chances=np.ones((pairs.sum(), 1))),
            **{name: getattr(self, name)[pairs] for name in ("own", "sex", "p_mz", "rows", "index", "swapped")},
        )

    def problem(self, table: PairTable | None = None, observations: Observations | None = None) -> Problem:
        """The problem of this sample's model or of another table, on its own or on other observations."""
        try:
            return Problem(self.family, table or self.table, observations or self.observations, self.design)
        except ModelError as error:
            if "not identified" not in str(error) or not (missing := gaps(self.table, self.observations)):
                raise
            raise ModelError(
                f"The model is not identified, because {missing}. Check those columns, or fit a smaller model."
            ) from error

    def accounting(self) -> dict[str, Any]:
        """What was read, kept and dropped."""
        chances, seen, certain = self.observations.chances, self.observations.seen, self.observations.certain
        groups = {kin.name: int(count) for kin, count in zip(self.table.kins, certain @ chances, strict=True) if count}
        first, second = (seen[:, self.table.members == member].any(axis=1) for member in (1, 2))
        return {
            "source": self.source,
            "read": len(self) + sum(self.dropped.values()),
            "analysed": len(self),
            "groups": groups | ({} if certain.all() else {"of uncertain zygosity": int((~certain).sum())}),
            "lone_twins": int(np.count_nonzero(first != second)),
            "dropped": self.dropped,
        }

    def settings(self) -> dict[str, Any]:
        """Those of the model and data, as they are recorded with a result."""
        model = self.model
        found = {"model": model.name, "traits": self.table.traits, "covariates": model.covariates}
        flags = {"groups": list(model.group_names), "sex_means": self.table.sex is not None, "scaled": True}
        flags["normal_scores"] = list(self.normal_scores)
        every = found | flags | {"family": self.family.name} | self.family.settings()
        return {key: value for key, value in every.items() if value} | {"data": self.data_settings}
