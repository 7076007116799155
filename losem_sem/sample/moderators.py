"""Each member's value of a moderator, as a number."""

import numpy as np

from ..data.twin_data import TwinData
from ..errors import DataError
from ..specification.model import TwinModel
from ..support import Array
from ..syntax.suffixes import folded

_ALIKE = 0.2  # SDs by which relatives may differ for one's value to stand in for another's


def refuse_trait(model: TwinModel, name: str) -> None:
    if folded(name) in map(folded, model.traits):
        remedy = f" To make it a covariate of the script, delete `{name} ~~ {name}` and `{name} ~ 1`."
        raise DataError(
            f"'{name}' is a trait of the model, so it cannot be the moderator too.{remedy * bool(model.groups)}"
        )


def read_moderator(model: TwinModel, data: TwinData, name: str, twins_may_differ: bool) -> Array:
    """Each member's value (pairs, members), or one column if they all agree."""
    refuse_trait(model, name)
    pair = data.pair_numbers(name, "moderator", twins_may_differ)[:, None]
    values = data.numbers(columns, name, "moderator") if len(columns := data.variable(name)) > 1 else pair
    return values if (np.abs(values - pair) > 1e-12 * np.abs(pair)).any() else pair


def pair_means(values: Array) -> Array:
    """The mean of the twins' values, or the one that there is, as a column."""
    return (np.fmin.reduce(values[:, :2], axis=1) + np.fmax.reduce(values[:, :2], axis=1))[:, None] / 2


def completed(values: Array, members: int) -> tuple[Array, Array]:
    """The members' values with the twins' in place of a missing one; and where that is too poor a guess."""
    values, pair = np.pad(values, ((0, 0), (0, members - values.shape[1])), constant_values=np.nan), pair_means(values)
    gaps = np.ma.masked_invalid(values - values[:, [1, 0, *[0] * (members - 2)]])
    unlike = (gaps**2).mean(axis=0).filled(0) > (_ALIKE * np.nanstd(pair)) ** 2
    return np.where(np.isnan(values), pair, values), np.isnan(values) & unlike
