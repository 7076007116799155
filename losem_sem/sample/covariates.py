"""A model's covariates as columns of the sample."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from .. import limits
from ..data.covariates import Columns, covariate_columns
from ..data.twin_data import TwinData
from ..errors import DataError, ModelError
from ..specification.model import TwinModel
from ..specification.table import PairTable
from ..support import Array, equal
from ..syntax.products import columns_of
from ..syntax.suffixes import folded


def _columns(data: TwinData, members: int, name: str) -> list[pd.Series]:
    """Those of so many members, or the one that a script names."""
    return data.variable(name)[:members] if members else [data.single(name)]


def read_covariates(model: TwinModel, data: TwinData, present: Array) -> dict[str, Columns]:
    """The columns of each covariate, but for a sex that only the zygosity codes give.

    `present` (pairs, members) says who has a trait. The others' covariates do not count.
    """
    members = int(model.table().members.max())
    found, taken = {}, {folded(name) for name in (*model.traits, *model.table().member)}
    for name in model.covariates:
        for part in (part for part in columns_of(name) if folded(part) in taken):
            raise ModelError(f"'{part}' is a trait, so it cannot be a covariate too.")
        if data.implies(name) and (name in model.added or not model.groups):
            continue
        read = partial(_columns, data, 0 if model.groups and name not in model.added else max(members, 2))
        found[name] = covariate_columns(data, name, read, present)
    if sum(map(len, found.values())) > limits.COVARIATE_COLUMNS:
        raise DataError(
            f"With their categories the covariates are past the limit of {limits.COVARIATE_COLUMNS} columns."
        )
    return found


def covariate_matrix(table: PairTable, covariates: dict[str, Columns], pairs: int) -> Array:
    matrix = np.full((pairs, len(table.covariates)), np.nan, order="F")
    for place, variable in enumerate(table.covariates):
        values = covariates[variable.trait][variable.level]
        if variable.member <= values.shape[1]:
            matrix[:, place] = values[:, max(variable.member - 1, 0)]
    return matrix


def refuse_own_values(predictors: list[tuple[str, Array]], traits: Array) -> None:
    for (name, column), trait in product(predictors, traits.T):
        if equal(column, trait):
            raise DataError(f"'{name}' holds a twin's value of a trait, so it cannot be a covariate or moderator too.")


def pooled_means(values: Array, names: list[str], scale: Array) -> Array:
    """Each column's mean, pooled over the columns of the same name, so that it does not matter who is twin 1."""
    same, gaps = np.equal.outer(names, names) if names else np.zeros((0, 0)), np.isnan(values)
    sums, masses = (scale @ np.where(gaps, 0, values), scale @ ~gaps) if gaps.any() else (scale @ values, scale.sum())
    return same @ sums / ((same * masses).sum(axis=1) + 1e-300)


def covariate_centres(table: PairTable, matrix: Array, scale: Array) -> Array:
    """The mean of each column of the analysed pairs' covariates, each of which must vary over enough pairs."""
    columns = [f"{covariate.trait}[{covariate.level}]" for covariate in table.covariates]
    for covariate, name in zip(table.covariates, columns, strict=True):
        values = matrix[:, np.equal(columns, name)]
        known = values.T[~np.isnan(values.T)]
        usual = np.median(known) if known.size else np.nan
        if (others := np.count_nonzero((np.abs(values - usual) > 0).any(axis=1))) < limits.FEWEST_PAIRS:
            but = " but for fewer than five, whose scores its slope would give away" * bool(others)
            raise DataError(f"The covariate '{covariate.trait}' is constant in the pairs analysed{but}. Leave it out.")
    return pooled_means(matrix, columns, scale)
