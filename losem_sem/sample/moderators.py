"""Each member's value of one or two moderators, as numbers."""

from collections.abc import Sequence

import numpy as np

from ..data.twin_data import TwinData
from ..errors import DataError, SettingError
from ..specification.model import TwinModel
from ..support import Array, listed
from ..syntax.suffixes import folded

_ALIKE = 0.2  # SDs by which relatives may differ for one's value to stand in for another's


def moderator_names(given: str | Sequence[str]) -> tuple[str, ...]:
    names = tuple(listed(given)[:3])
    if not all(isinstance(name, str) for name in names) or not len(names) == len(set(map(folded, names))) in (1, 2):
        raise SettingError("The moderator must be the name of a column, or a list of two different names.")
    return names


def is_trait(model: TwinModel, name: str) -> bool:
    return folded(name) in map(folded, model.traits)


def refuse_trait(model: TwinModel, name: str) -> None:
    if is_trait(model, name):
        remedy = f" To make it a covariate of the script, delete `{name} ~~ {name}` and `{name} ~ 1`."
        purcell = " `parametric` and `smooth` take the first of several traits, if it is the only moderator."
        raise DataError(
            f"'{name}' is a trait of the model, so it cannot be the moderator too.{remedy if model.groups else purcell}"
        )


def _values(data: TwinData, name: str, twins_may_differ: bool) -> Array:
    pair = data.pair_numbers(name, "moderator", twins_may_differ)[:, None]
    values = data.numbers(columns, name, "moderator") if len(columns := data.variable(name)) > 1 else pair
    return values if (np.abs(values - pair) > 1e-12 * np.abs(pair)).any() else pair


def read_moderators(data: TwinData, names: Sequence[str], twins_may_differ: bool) -> Array:
    """Each member's values (pairs, members, moderators), with one member for all if they all agree."""
    data.need_raw("A moderator")
    each = [_values(data, name, twins_may_differ) for name in names]
    members = max(values.shape[1] for values in each)
    return np.stack(
        [_widened(values, members) if values.shape[1] > 1 else values.repeat(members, 1) for values in each], 2
    )


def _widened(values: Array, members: int) -> Array:
    return np.hstack([values, np.full((len(values), members - values.shape[1], *values.shape[2:]), np.nan)])


def pair_means(values: Array) -> Array:
    """The mean of the twins' values, or the one that there is, as one member's."""
    return (np.fmin.reduce(values[:, :2], axis=1) + np.fmax.reduce(values[:, :2], axis=1))[:, None] / 2


def completed(values: Array, members: int) -> tuple[Array, Array]:
    """The members' values with the twins' in place of a missing one; and for whom that is too poor a guess."""
    values, pair = _widened(values, members), pair_means(values)
    gaps = np.ma.masked_invalid(values - values[:, [1, 0, *[0] * (members - 2)]])
    unlike = (gaps**2).mean(axis=0).filled(0) > (_ALIKE * np.nanstd(pair, axis=0)) ** 2
    return np.where(np.isnan(values), pair, values), (np.isnan(values) & unlike).any(axis=2)
