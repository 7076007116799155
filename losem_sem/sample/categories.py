"""A sample whose pairs fall into the categories of a moderator."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .. import limits
from ..data.twin_data import TwinData
from ..errors import DataError, SettingError
from ..files.values import as_categories
from ..specification.model import TwinModel
from ..support import Array, distinct_rows, listed
from .draw import draw
from .moderators import read_moderators, refuse_trait
from .sample import Sample


def _cut_points(cuts: float | Sequence[float]) -> tuple[list[float], list[str]]:
    """The sorted cut points, and the names of the categories between them."""
    edges = sorted({limits.number("A cut point", cut, -1e300, 1e300) for cut in listed(cuts)})
    if not edges:
        raise SettingError("`cuts` needs at least one cut point.")
    between = (f"{a:g} to below {b:g}" for a, b in pairwise(edges))
    return edges, [f"below {edges[0]:g}", *between, f"{edges[-1]:g} and up"]


def _levels(data: TwinData, moderator: str) -> tuple[Array, list[str]]:
    """The category numbers (pairs, 1, 1), or one for each member if siblings have their own; and their names."""
    column = data.pair_values(moderator, "moderator")
    data.check_labels(data.variable(moderator), moderator)
    if column.dtype.kind == "f":
        data.numbers([column], moderator, "moderator")
    if column.nunique() > limits.CATEGORIES:
        raise DataError(
            f"'{moderator}' has {column.nunique():,} values; the limit is {limits.CATEGORIES} categories. Give `cuts=`."
        )
    which, names = as_categories(data.variable(moderator))
    pair = which[:, :2].max(axis=1, keepdims=True)
    which = np.hstack([pair, pair, which[:, 2:]]) if which.shape[1] > 2 else pair
    return np.where(which < 0, np.nan, which)[..., None], names


def draw_categories(
    model: TwinModel, data: TwinData, name: str, cuts: float | Sequence[float] | None, pair_mean: bool, estimator: str
) -> tuple[Sample, Array, Array]:
    """The sample, each pair's category as a number, and the categories' names."""
    data.need_raw("A moderator")
    refuse_trait(model, name)
    if cuts is None:
        edges, (values, names) = None, _levels(data, name)
    else:
        (edges, names), values = _cut_points(cuts), read_moderators(data, [name], pair_mean)

    def numbers(sample: Sample) -> Array:
        return np.searchsorted(edges, sample.moderator[:, 0], "right") if edges else sample.moderator[:, 0].astype(int)

    sample = draw(model, data, [name], values, estimator, "categories")
    if (few := np.bincount(numbers(sample))[numbers(sample)] < limits.FEWEST_PAIRS).any():
        excluded = np.isin(np.arange(len(data)), sample.rows[few])
        data, values = data.excluding(excluded, "in a category of fewer than five pairs"), values[~excluded]
        sample = draw(sample.model, data, [name], values, estimator, "categories")
    used, which = np.unique(numbers(sample), return_inverse=True)
    if sample.table.sex and len(used) == 2 and len(distinct_rows([which, sample.sex[:, 0]])[0]) == 2:
        sample = draw(sample.model.changed(sex_means=False), data, [name], values, estimator, "categories")  # the sexes
    if edges and len(used) < len(names):
        empty = next(category for number, category in enumerate(names) if number not in used)
        raise DataError(f"No pair has {name} {empty}, or fewer than five have. Choose cut points within the data.")
    if not 2 <= len(used) <= limits.CATEGORIES:
        raise DataError(
            f"'{name}' needs from 2 to {limits.CATEGORIES} categories in the pairs analysed, and has {len(used)}."
        )
    if (free := len(used) * len(sample.table.parameters)) > limits.PARAMETERS:
        raise SettingError(f"This has {free:,} parameters; the limit is {limits.PARAMETERS}. Use fewer categories.")
    return sample, which, np.array(names, dtype=np.object_)[used]
