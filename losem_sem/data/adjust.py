"""Covariates as numeric columns, and traits adjusted for them beforehand."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .. import limits
from ..errors import DataError, listing
from ..files.values import as_categories, is_categorical
from ..support import Array, checked, listed
from .twin_data import TwinData


def covariate_columns(data: TwinData, name: str, columns: list[pd.Series], used: Array) -> dict[str | None, Array]:
    """A covariate's values (pairs, members) under None, or its dummies by category, but for the first in use.

    Only the people who are `used` (pairs, members) count. A slope on a few of them would give their scores away, so
    a category of under five families counts as missing.
    """
    used = used[:, : len(columns)] if len(columns) > 1 else np.asarray(used.any(axis=1, keepdims=True))
    if not is_categorical(columns):
        return {None: data.numbers(columns, name, "covariate")}
    data.check_labels(columns, name)
    which, names = as_categories(columns)
    ranked = np.sort(np.where(used, which, -1), axis=1) + 1
    families = np.bincount(ranked[np.diff(ranked, prepend=-1) > 0])
    present = np.flatnonzero(families[1:]).tolist()
    if len(present) > limits.CATEGORIES:
        raise DataError(f"The covariate '{name}' has {len(present):,} categories; the limit is {limits.CATEGORIES}.")
    present = [number for number in present if families[number + 1] >= limits.FEWEST_PAIRS]
    dummies: dict[str | None, Array] = {
        names[n]: np.where(np.isin(which, present), which == n, np.nan) for n in present[1:] or present
    }
    return dummies or {None: which * np.nan}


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
        for name in listed(on):
            for part in covariate_columns(data, name, data.variable(name)[: len(columns)], seen).values():
                absent = (values.shape[1] - part.shape[1]) * (part.shape[1] > 1)
                design.append(
                    np.broadcast_to(np.pad(part, ((0, 0), (0, absent)), constant_values=np.nan), values.shape)
                )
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
    return adjusted.excluding(excluded, f"a score beyond {exclude_sd or 0:g} SD")
