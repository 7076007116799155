"""A model and data, validated once and frozen into the arrays that an analysis needs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array, distinct_rows
from ..data.twin_data import TwinData
from ..engine.likelihood import Observations
from ..engine.problem import Problem
from ..engine.structure import compiled
from ..errors import DataError, ModelError
from ..names import folded
from ..syntax.model import TwinModel
from ..syntax.table import Covariate, Layout, PairTable
from .covariates import covariate_centres, covariate_matrix, pooled_means, read_covariates, refuse_own_values
from .groups import Groups, assign, check_present
from .kurtosis import known_kurtosis
from .likeness import gaps, refuse_reversed
from .moderator import completed
from .selection import Selection
from .sexes import present, read_sex
from .traits import read_traits


@dataclass(frozen=True)
class Sample:
    """The pairs analysed. `rows` are their places in `data`.

    `own` is the moderator, in one column or in one for each member, and `sex` (pairs, members) is as in `Sexed`.
    """

    model: TwinModel
    data: TwinData
    table: PairTable
    observations: Observations
    rows: Array
    scale: Array
    cluster: Array | None
    own: Array
    sex: Array
    categories: list[str]
    dropped: dict[str, int]
    notes: list[str]
    kurtosis: float
    kurtosis_seen: float | None

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def moderator(self) -> Array:
        """The pair's value of the moderator, as a column."""
        return self.own[:, :2].mean(axis=1, keepdims=True) if self.own.shape[1] > 1 else self.own

    def own_values(self, members: Array) -> Array:
        """The moderator of these members: (pairs, members). Member 0 is the pair."""
        return np.hstack([self.moderator, self.own])[:, np.minimum(members, self.own.shape[1])]

    @cached_property
    def p_mz(self) -> Array:
        return self.data.p_mz[self.rows]

    @property
    def uncertain(self) -> bool:
        """Whether any pair's zygosity is not known for sure."""
        return not self.observations.certain.all()

    @property
    def simple(self) -> bool:
        """Whether the pairs are independent and equally weighted, so that likelihood ratios hold."""
        return self.data.weights is None and self.cluster is None

    @cached_property
    def strata(self) -> Array:
        """The zygosity groups, within which pairs are resampled. Uncertain pairs go by fifths of their probability."""
        chances = self.observations.chances
        doubt = np.where(self.observations.certain, 0, 1 + (self.p_mz * 5).astype(int))
        key = np.where(doubt > 0, (chances > 0).argmax(axis=1), self.observations.group) * 7 + doubt
        return (np.cumsum(np.bincount(key) > 0) - 1)[key]

    @cached_property
    def exchangeable(self) -> Array:
        """The strata of a permutation. Pairs trade places only with those of their zygosity and sexes that have as
        many missing values, and whose weight ranks alike among pairs near them, so each target keeps its precision."""
        keys = [self.strata, np.minimum(np.count_nonzero(~self.observations.seen, axis=1), 4)]
        keys.append((2 * (self.sex[:, :2] + 0.5).sum(axis=1)).astype(int))
        if self.data.weights is not None:
            tenths = pd.Series(self.moderator[:, 0]).rank(pct=True).mul(9.999).astype(int)
            keys.append(pd.Series(self.scale).groupby(tenths).rank(pct=True).mul(3.999).astype(int).to_numpy())
        return distinct_rows(keys)[1]

    @cached_property
    def order(self) -> Array:
        """An order of the pairs that does not depend on the file's, nor on which twin comes first."""
        traits = np.nan_to_num(self.observations.traits)
        keys = (traits.max(axis=1), np.sort(traits, axis=1).sum(axis=1), self.moderator.sum(axis=1), self.strata)
        return np.lexsort(keys)

    def problem(self, table: PairTable | None = None, observations: Observations | None = None) -> Problem:
        """The problem of this sample's model or of another table, on its own or on other observations."""
        try:
            return Problem(compiled(table or self.table), observations or self.observations, self.scale, self.kurtosis)
        except ModelError as error:
            if "not identified" not in str(error) or not (missing := gaps(self.table, self.observations)):
                raise
            raise ModelError(
                f"The model is not identified, because {missing}. Check those columns, or fit a smaller model."
            ) from error

    def accounting(self) -> dict[str, Any]:
        """What was read, kept and dropped."""
        chances, seen = self.observations.chances, self.observations.seen
        certain = self.observations.certain
        groups = {kin.name: int(count) for kin, count in zip(self.table.kins, certain @ chances, strict=True) if count}
        members = np.array([variable.member for variable in self.table.observed])
        lone = seen[:, members == 1].any(axis=1) != seen[:, members == 2].any(axis=1)
        return {
            "source": self.data.name,
            "read": len(self) + sum(self.dropped.values()),
            "analysed": len(self),
            "groups": groups | ({} if certain.all() else {"of uncertain zygosity": int((~certain).sum())}),
            "lone_twins": int(lone.sum()),
            "dropped": self.dropped,
        }


def _woman_first(values: Array, members: list[int], swapped: Array | None) -> Array:
    if swapped is None or 2 not in members:
        return values
    order = np.arange(len(members))
    first, second = (np.flatnonzero(np.array(members) == member) for member in (1, 2))
    order[first], order[second] = second, first
    return np.where(swapped[:, None], values[:, order], values)


def _by_member(traits: Array, table: PairTable) -> Array:
    """The values (pairs, variables) as (pairs, members, traits). A variable of the pair goes with twin 1."""
    members = [max(variable.member - 1, 0) for variable in table.observed]
    people = np.full((len(traits), max(*members, 1) + 1, len(table.traits)), np.nan)
    people[:, members, [table.traits.index(variable.trait) for variable in table.observed]] = traits
    return people


def _design(data: TwinData, groups: Groups, selection: Selection) -> tuple[Array, Array | None]:
    """The sampling weights and clusters. Pairs that have no place in the design are dropped."""
    selection.drop(data.set_aside, "opposite sex")
    selection.drop(np.isnan(data.p_mz), "no probability of being MZ")
    selection.drop(~np.any(groups.chances, axis=1), groups.reason)
    scale, cluster = data.sampling_weights(), data.clusters()
    selection.drop(~(scale > 0), "sampling weight missing or zero")
    if cluster is not None:
        selection.drop(cluster < 0, "no cluster")
    return scale, cluster


def _refuse_trait(model: TwinModel, name: str) -> None:
    if name and folded(name) in map(folded, model.traits):
        remedy = f" To make it a covariate of the script, delete `{name} ~~ {name}` and `{name} ~ 1`."
        raise DataError(
            f"'{name}' is a trait of the model, so it cannot be the moderator too.{remedy * bool(model.groups)}"
        )


def draw(model: TwinModel, data: TwinData, moderator_name: str = "", read: Callable[[], Array] | None = None) -> Sample:
    """The sample of a model. `read` gives the moderator (pairs, 1 or members), with NaN where it is missing."""
    _refuse_trait(model, moderator_name)
    members = np.array([variable.member for variable in model.table().observed])
    person, size, no_value = np.maximum(members - 1, 0), max(members.max(), 2), f"no value of {moderator_name}"
    moderator = np.empty((len(data), 0)) if read is None else read()[:, :size]
    groups, selection = assign(model, data), Selection(data)
    (scale, cluster), kept = _design(data, groups, selection), selection.kept
    if read is not None:
        selection.drop(np.all(np.isnan(moderator[:, :2]), axis=1), no_value)
    traits, categories = read_traits(model, data, kept)
    selection.drop(np.all(np.isnan(traits), axis=1), "no trait value")
    if groups.unplaced is not None:
        selection.leave_out(traits, groups.unplaced[:, person], "the sex of that twin is not known", groups.reason)
    if moderator.shape[1] > 1:
        moderator, lacking = completed(moderator, size)
        selection.leave_out(traits, lacking[:, person], f"that person has {no_value}", no_value)

    people = _by_member(np.where(kept[:, None], traits, np.nan), model.table())
    covariates = read_covariates(model, data, present(people))
    sexed = read_sex(model, data, people, covariates, bool(categories))
    selection.notes += sexed.notes
    selection.leave_out(traits, np.isnan(sexed.values)[:, person], "", "sex not known")
    covariates |= sexed.added
    for name in set(model.added) - set(covariates):
        model = model.without_covariate(name)

    filled = check_present(model, groups, kept, data)
    shapes = tuple((name, Covariate(next(iter(c.values())).shape[1] > 1, tuple(c))) for name, c in covariates.items())
    kins = tuple(kin for kin, has in zip(groups.kins, filled, strict=True) if has)
    table = model.table(Layout(kins, shapes, len(categories), sex=sexed.coding))
    seen_kurtosis = known_kurtosis(data, table, traits) if model.kurtosis or (data.p_mz % 1 > 0).any() else None
    traits = _woman_first(traits, members.tolist(), groups.swapped)
    matrix = covariate_matrix(table, covariates, len(data))
    matrix = _woman_first(matrix, [variable.member for variable in table.covariates], groups.swapped)
    moderator = _woman_first(moderator, list(range(1, moderator.shape[1] + 1)), groups.swapped)
    predictors = [*zip((c.trait for c in table.covariates), matrix.T, strict=True)]
    refuse_own_values([*predictors, *((moderator_name, m) for m in moderator.T)], traits)
    why = "a covariate of that person is missing, or has a category of under five families"
    selection.leave_out(traits, np.isnan(matrix) @ table.reached.T, why, "a covariate is missing")
    check_present(model, groups, kept, data)

    rows = np.flatnonzero(kept)
    traits, matrix, scale = traits[rows], matrix[rows], scale[rows] / scale[rows].mean()
    # The covariates of a twin who has no trait are no part of the sample's mean.
    centres = covariate_centres(table, np.where(~np.isnan(traits) @ table.reached, matrix, np.nan), scale)
    observations = Observations(
        traits=traits,
        covariates=np.where(np.isnan(matrix), centres, matrix),
        chances=groups.chances[rows][:, filled],
        inputs=np.empty((len(rows), 0)),
        centres=np.concatenate([pooled_means(traits, [variable.trait for variable in table.observed], scale), centres]),
    )
    if not data.trusted:
        refuse_reversed(table, observations)
    if cluster is not None:
        cluster = np.unique(cluster[rows], return_inverse=True)[1]
        if cluster.max() < 9:
            raise DataError(
                f"'{data.cluster}' has {cluster.max() + 1} clusters, too few for standard errors. Use it as a "
                "covariate."
            )
    notes = selection.notes
    sample = Sample(
        model,
        data,
        table,
        observations,
        rows,
        scale,
        cluster,
        moderator[rows],
        np.nan_to_num(sexed.values[rows]),
        categories,
        selection.dropped,
        notes,
        _kurtosis(model, seen_kurtosis),
        seen_kurtosis,
    )
    if categories:
        if sample.uncertain or sample.kurtosis:
            raise ModelError(
                "The liability model is not built for unknown zygosity or kurtosis: categories cannot tell MZ from "
                "DZ pairs. Use the pairs of known zygosity."
            )
        notes.append(
            f"{table.traits[0]} is ordinal ({' < '.join(categories)}), so this is the liability-threshold model."
        )
    return sample


def _kurtosis(model: TwinModel, seen: float | None) -> float:
    if not isinstance(model.kurtosis, str):
        return model.kurtosis
    if seen is None:
        raise DataError(
            "Estimating the kurtosis needs 50 pairs of known zygosity or of opposite sex. State a number instead."
        )
    return round(min(max(seen, 0.0), 10.0), 6)
