"""The one pass from a model and `TwinData` to a `Sample`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from ..data.selection import Selection
from ..data.twin_data import TwinData
from ..engine.observations import Observations
from ..families import FAMILIES
from ..families.family import Scores
from ..sampling.design import read_design
from ..specification.model import TwinModel
from ..specification.table import Covariate, Layout, PairTable
from ..support import Array, rows_of, run
from .covariates import covariate_centres, covariate_matrix, pooled_means, read_covariates, refuse_own_values
from .groups import assign, check_present
from .likeness import refuse_reversed
from .moderators import completed, is_trait
from .normal_scale import on_normal_scale
from .sample import Sample
from .sexes import LOCATION, present, read_sex
from .traits import read_traits


def _woman_first(values: Array, members: Array, swapped: Array | None) -> Array:
    """The `values`, with the twins of the `swapped` pairs in each other's place."""
    if swapped is None or 2 not in members:
        return values
    order, first, second = np.arange(len(members)), members == 1, members == 2
    order[first], order[second] = order[second], order[first]
    return np.where(swapped, values[:, order].T, values.T).T


def _by_member(traits: Array, table: PairTable) -> Array:
    """The values (pairs, variables) as (pairs, members, traits). A variable of the pair goes with twin 1."""
    people = np.full((len(traits), max(table.members.max(), 2), len(table.traits)), np.nan, order="F")
    people[:, np.maximum(table.members - 1, 0), [table.traits.index(v.trait) for v in table.observed]] = traits
    return people


def draw(
    model: TwinModel,
    data: TwinData,
    names: Sequence[str] = (),
    moderator: Array | None = None,
    estimator: str = "ML",
    use: str = "fit",
) -> Sample:
    """The sample of a model. The `moderator` (pairs, 1 or members, moderators) is NaN where one is missing.

    Its `use` is one "fit", "categories", a "curve" of any kind, or the "published" curve.
    """
    members, no_value = model.table().members, f"no value of {' or '.join(names)}"
    person, size = np.maximum(members - 1, 0), max(members.max(), 2)

    # Who can be analysed: pairs with a group, a place in the design, a moderator and a trait.
    groups, selection = assign(model, data), Selection(data)
    selection.drop(data.set_aside, "opposite sex")
    selection.drop(np.isnan(data.p_mz), "no probability of being MZ")
    selection.drop(~np.any(groups.chances, axis=1), groups.reason)
    design, kept = read_design(data, selection), selection.kept
    own = np.empty((len(data), 1, 0)) if moderator is None else moderator[:, :size]
    selection.drop(np.any(np.all(np.isnan(own[:, :2]), axis=1), axis=1), no_value)
    as_read, orders = read_traits(model, data, kept)
    selection.drop(np.all(np.isnan(as_read), axis=1), "no trait value")
    if groups.unplaced is not None:
        selection.leave_out(as_read, groups.unplaced[:, person], "the sex of that twin is not known", groups.reason)
    if own.shape[1] > 1:
        own, lacking = completed(own, size)
        selection.leave_out(as_read, lacking[:, person], f"that person has {no_value}", no_value)

    # The covariates and sexes, which complete the model's table.
    people = _by_member(as_read, model.table())
    people[np.flatnonzero(~kept)] = np.nan
    covariates = read_covariates(model, data, present(people))
    sexed = read_sex(model, data, people, covariates)
    selection.leave_out(as_read, (unsexed := np.isnan(sexed.values))[:, run(person)], "", "sex not known")
    covariates |= sexed.added
    for unused in set(model.added) - set(covariates):
        model = model.without_covariate(unused)
    filled = check_present(model, groups, kept, data)
    shapes = tuple((key, Covariate(next(iter(c.values())).shape[1] > 1, tuple(c))) for key, c in covariates.items())
    table = model.table(Layout(tuple(compress(groups.kins, filled)), shapes, sex=sexed.coding))
    if names and is_trait(model, names[0]):
        table = replace(table, moderating=table.traits[0])
    traits, own = (
        _woman_first(values, whose, groups.swapped)
        for values, whose in ((as_read, members), (own, np.arange(own.shape[1]) + 1))
    )
    matrix = covariate_matrix(table, covariates, len(data))
    matrix = _woman_first(matrix, np.array([variable.member for variable in table.covariates]), groups.swapped)
    predictors = [*zip((c.trait for c in table.covariates), matrix.T, strict=True)]
    predictors += [
        (name, m) for name, each in zip(names, own.T, strict=True) for m in each if not is_trait(model, name)
    ]
    refuse_own_values(predictors, traits)
    if (lacking := np.isnan(matrix)).any():
        why = "a covariate of that person is missing, or has a category of under five families"
        traits = traits.copy(order="K")
        selection.leave_out(traits, (table.reached @ lacking.T.astype(np.float32)).T > 0, why, "a covariate is missing")

    chances, sex = groups.chances[:, run(np.flatnonzero(filled))], sexed.values
    sex = np.where(unsexed, 0, sex) if unsexed.any() else sex
    scores = Scores(model, data, table, traits, as_read, orders, sex[:, run(person)], chances, selection, estimator)
    scores = replace(scores, comparing=use in ("categories", "curve"), along=use in ("curve", "published"))
    family = next(filter(None, (kind.claim(scores) for kind in FAMILIES)))
    check_present(model, groups, kept, data)

    rows = np.flatnonzero(kept)
    traits, matrix, design = rows_of(traits, rows), rows_of(matrix, rows), design.subset(rows)
    # The covariates of a twin who has no trait are no part of the sample's mean.
    centres = covariate_centres(table, np.where(~np.isnan(traits) @ table.reached, matrix, np.nan), design.scale)
    means = pooled_means(traits, [variable.trait for variable in table.observed], design.scale)
    matrix = np.where(np.isnan(matrix), centres, matrix)
    observations = Observations(
        traits, matrix, rows_of(chances, rows), np.empty((len(rows), 0)), np.append(means, centres)
    )
    observations = family.observed(observations)
    if not data.trusted:
        refuse_reversed(table, observations)
    notes = [*(note.replace(LOCATION, family.location) for note in sexed.notes), *selection.notes]
    index = data.index.copy() if kept.all() else data.index[rows]
    pairs = rows_of(own, rows), rows_of(sex, rows), rows_of(data.p_mz, rows), rows, index
    swapped = np.zeros(len(rows), dtype=bool) if groups.swapped is None else groups.swapped[rows]
    told = data.name, data.settings, selection.dropped, notes
    sample = Sample(model, table, family, design, observations, *pairs, *told, swapped)
    return on_normal_scale(sample, family.normal_scores(sample.table, model.scale), use == "categories")
