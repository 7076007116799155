"""Traits adjusted for covariates beforehand."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from .. import limits
from ..errors import DataError, listing
from ..support import call, checked, listed
from ..syntax.products import crossed
from .covariates import covariate_columns, for_members
from .twin_data import TwinData


def trait_columns(data: TwinData, trait: str, members: int = 2) -> list[pd.Series]:
    """A trait's columns for up to this many members."""
    columns = data.variable(trait, members)[:members]
    if len(columns) < 2:
        raise DataError(
            f"'{trait}' is one column, but a trait needs one for each twin. Name it without the twins' suffix, or if "
            "the file has a row per person, name the family column with `pair=`."
        )
    return columns


def _of_members(data: TwinData, members: int, name: str) -> list[pd.Series]:
    return data.variable(name)[:members]


@checked
def adjust(
    data: TwinData, traits: str | Sequence[str], on: str | Sequence[str] = (), exclude_sd: float | None = None
) -> TwinData:
    """The data with `traits` replaced by their standardised residuals from a regression on `on`.

    Parameters
    ----------
    data, traits, on
        The regression uses any sampling weights. Benyamin, Deary & Visscher (2006) adjust for age and sex.
    exclude_sd
        Drops a pair if either twin lies more than this many SDs out on any trait. A sibling is left out alone.

    Returns
    -------
    TwinData
        A copy.

    Examples
    --------
    >>> import losem_sem as ls
    >>> len(ls.adjust(ls.example("australian"), "bmi", on=["age", "sex"]))
    3808
    """
    data.need_raw("`adjust`")
    if len(data.imputations) > 1:
        return data.each(partial(adjust, traits=traits, on=on, exclude_sd=exclude_sd))
    residuals, lost = {}, 0
    scale = np.nan_to_num(data.sampling_weights()) * ~data.set_aside
    excluded = np.zeros(len(data), dtype=bool)
    for trait in listed(traits):
        trait_columns(data, trait)
        columns = data.variable(trait, 2)
        if any(isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered for column in columns):
            raise DataError(f"'{trait}' is ordinal, and categories have no residuals. Give the model `covariates=`.")
        values = data.numbers(columns, trait, "trait")
        design, seen = [np.ones(values.shape)], ~np.isnan(values)
        for term in crossed(listed(on)):
            parts = covariate_columns(data, term, partial(_of_members, data, len(columns)), seen)
            design += [for_members(part, len(columns)) for part in parts.values()]
        predictors = np.stack(design, axis=-1)
        weight = np.isfinite(values + predictors.sum(axis=-1)) * scale[:, None]
        if len(np.unique(values[usable := weight > 0])) <= 2:
            raise DataError(f"'{trait}' has too few distinct values to adjust. Give a binary trait covariates instead.")
        predictors[..., 1:] -= predictors[usable][:, 1:].mean(axis=0)
        root = np.sqrt(weight[usable])
        left = values - predictors @ np.linalg.lstsq(predictors[usable] * root[:, None], values[usable] * root)[0]
        left /= np.sqrt(np.average(left[usable] ** 2, weights=weight[usable]) / (1 - 1 / usable.sum()))
        lost += int((seen & np.isnan(left)).sum())
        if exclude_sd is not None:
            beyond = np.abs(left) > limits.number("exclude_sd", exclude_sd, 1, 100)
            excluded |= beyond[:, :2].any(axis=1)
            left[:, 2:][beyond[:, 2:]] = np.nan
        residuals[trait] = left
    how = f"adjusted for {listing(listed(on))} and " * bool(listed(on))
    gaps = f" {lost:,} values were left out because a covariate of that person is missing." * bool(lost)
    adjusted = data.replacing(residuals, f"{listing(residuals)}: {how}standardised.{gaps}")
    adjusted.recipe = call("adjust", data.recipe, traits=listed(traits), on=listed(on), exclude_sd=exclude_sd)
    return adjusted.excluding(excluded, f"a score beyond {exclude_sd or 0:g} SD")
