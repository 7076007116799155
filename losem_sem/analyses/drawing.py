"""A model's sample with its one or two numeric moderators."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ..data.twin_data import TwinData
from ..errors import SettingError
from ..moderation.moderator import Moderator
from ..moderation.plane import Map, moderator_of
from ..sample.draw import draw
from ..sample.moderators import is_trait, moderator_names, pair_means, read_moderators, refuse_trait
from ..sample.sample import Sample
from ..specification.model import TwinModel
from ..support import Array


def _read(data: TwinData, names: Sequence[str], twins_may_differ: bool, geographic: bool) -> Array:
    values = read_moderators(data, names, twins_may_differ)
    return Map.degrees(names, values) if geographic else values


def draw_shared(
    model: TwinModel,
    data: TwinData,
    moderator: str | Sequence[str],
    pair_mean: bool,
    geographic: bool,
    detrended: bool,
    estimator: str,
) -> tuple[Sample, Moderator]:
    """For an analysis that puts each pair in one place. One that is not `detrended` has no use for each twin's own."""
    for name in (names := moderator_names(moderator)):
        refuse_trait(model, name)
    own = _read(data, names, pair_mean, geographic)
    model, own = (reduce(TwinModel.without_covariate, names, model), own) if detrended else (model, pair_means(own))
    sample = draw(model, data, names, own, estimator, "curve" if detrended else "published")
    return sample, moderator_of(names, sample.moderator[:, None], geographic)


def draw_own(
    model: TwinModel, data: TwinData, moderator: str | Sequence[str], pair_mean: bool, geographic: bool, both: bool
) -> tuple[Sample, Moderator, Array]:
    """For one in which each person's paths follow their own values, which come last: (pairs, people, moderators).

    The moderator may be the first of several traits. Twins who differ on it may be asked to `both` have a value.
    """
    names = moderator_names(moderator)
    for name in names:
        if len(names) > 1 or len(model.traits) == 1 or name.casefold() != model.traits[0].casefold():
            refuse_trait(model, name)
        elif pair_mean:
            raise SettingError(f"As a trait, '{name}' moderates each twin by their own value. Leave `pair_mean` out.")
    values = _read(data, names, True, geographic)
    twins = values[:, :2]
    if both and not pair_mean and (np.abs(twins[:, 0] - twins[:, -1]) > 1e-12 * np.abs(twins[:, 0])).any():
        values[np.isnan(twins).any(axis=(1, 2))] = np.nan
    model = model if is_trait(model, names[0]) else reduce(TwinModel.without_covariate, names, model)
    sample = draw(model, data, names, values, use="curve")
    own = sample.moderator[:, None] if pair_mean else sample.own
    return sample, moderator_of(names, own[:, : 1 + bool(np.ptp(own[:, :2], axis=1).any())], geographic), own
