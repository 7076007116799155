"""Covariates as numeric columns, and traits adjusted for them beforehand."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .. import limits
from ..arguments import checked
from ..arrays import Array
from ..errors import DataError, listing
from .twin_data import TwinData
from .values import as_categories, is_categorical
from .zygosity import listed


def covariate_columns(data: TwinData, name: str, columns: list[pd.Series], used: Array) -> dict[str | None, Array]:
    """A covariate's values (pairs, members) under None, or its dummies by category, but for the first in use."""
    if not is_categorical(columns):
        return {None: data.numbers(columns, name, "covariate")}
    which, names = as_categories(columns)
    present = [number for number in np.unique(which[used]) if number >= 0]
    if len(present) > limits.CATEGORIES:
        raise DataError(f"The covariate '{name}' has {len(present):,} categories; the limit is {limits.CATEGORIES}.")
    return {names[n]: np.where(which < 0, np.nan, which == n) for n in present[1:] or present} or {None: which * np.nan}


def trait_columns(data: TwinData, trait: str, members: int = 2) -> list[pd.Series]:
    """A trait's columns for up to this many members."""
    columns = data.variable(trait, members)[:members]
    if len(columns) < 2:
        raise DataError(
            f"'{trait}' is one column, but a trait needs one for each twin. Name it without the twins' suffix, or if "
            "the file has a row per person, name the family column with `pair=`."
        )
    return columns


@checked
def adjust(
    data: TwinData, traits: str | Sequence[str], on: str | Sequence[str] = (), exclude_sd: float | None = None
) -> TwinData:
    """The data with `traits` replaced by their standardised residuals from a regression on `on`.

    With `exclude_sd`, a pair is dropped if either twin lies more than that many SDs from the mean on any of
    the traits. Benyamin, Deary & Visscher (2006) adjust for age and sex, and exclude beyond 3 SD.
    """
    residuals = {}
    excluded = np.zeros(len(data), dtype=bool)
    for trait in listed(traits):
        values = data.numbers(trait_columns(data, trait), trait, "trait")
        design = [np.ones(values.shape)]
        for name in listed(on):
            parts = covariate_columns(data, name, data.variable(name)[:2], np.ones(len(data), dtype=bool)).values()
            design += [np.broadcast_to(part, values.shape) for part in parts]
        predictors = np.stack(design, axis=-1)
        usable = np.isfinite(values + predictors.sum(axis=-1))
        if len(np.unique(values[usable])) <= 2:
            raise DataError(f"'{trait}' has too few distinct values to adjust. Give a binary trait covariates instead.")
        predictors[..., 1:] -= predictors[usable][:, 1:].mean(axis=0)
        left = values - predictors @ np.linalg.lstsq(predictors[usable], values[usable])[0]
        residuals[trait] = left / np.nanstd(left, ddof=1)
        if exclude_sd is not None:
            excluded |= (np.abs(residuals[trait]) > limits.number("exclude_sd", exclude_sd, 1, 100)).any(axis=1)
    how = f"adjusted for {listing(listed(on))} and " * bool(listed(on))
    adjusted = data.replacing(residuals, f"{listing(residuals)}: {how}standardised.")
    return adjusted.excluding(excluded, f"a score beyond {exclude_sd or 0:g} SD")
