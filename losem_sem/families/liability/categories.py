"""Which traits are ordinal, and their categories."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ... import limits
from ...errors import DataError, ModelError
from ...support import rows_of
from ..family import Scores

_FEW_VALUES = 5  # whole numbers, which by default make a trait ordinal


@dataclass(frozen=True)
class Categories:
    """A trait's categories. With `steps_by_sex`, each sex's thresholds lie at distances of their own.

    If its variance may change along a moderator, `spacing` has each inner category's share of all people and its
    width in the whole sample. The mean width, weighted by those shares, then sets the liability's unit.
    """

    trait: str
    names: tuple[str, ...]
    steps_by_sex: bool
    spacing: tuple[tuple[float, float], ...]


def is_ordinal(scores: Scores, trait: str) -> bool:
    model, table, own = scores.model, scores.table, scores.table.variables_of(trait)
    if (stated := model.ordinal_of(trait)) is not None or trait == table.moderating:
        if stated and (trait == table.moderating or np.isfinite(model.limits(trait, everyone=False)).any()):
            raise ModelError(f"'{trait}' cannot be ordinal and also be the moderator or have a floor or ceiling.")
        return bool(stated)
    if (model.groups and not table.members[own].any()) or np.isfinite(model.limits(trait)).any():
        return False
    rows = np.flatnonzero(scores.selection.kept)
    first = scores.values[rows[:200]][:, own]
    if trait in scores.orders or len(np.unique(first[~np.isnan(first)])) > _FEW_VALUES:
        return trait in scores.orders
    values = rows_of(scores.values, rows)[:, own].T
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    rare = levels[counts.argmin()]
    if len(levels) == 3 and counts.min() < 0.05 * counts.sum() and not scores.data.is_real(rare):
        raise DataError(
            f"'{trait}' would be binary but for {rare:g} (×{counts.min():,}). Declare that with "
            f"`missing=[{rare:g}]`, or if it is a real category, give `ordinal=True`."
        )
    # A whole pair's script stays as it is written, unless that cannot be meant.
    return len(levels) == 2 or (len(levels) <= _FEW_VALUES and not (levels % 1).any() and not model.groups)


def recoded(scores: Scores, trait: str) -> Categories:
    """The categories of an ordinal trait, whose scores become their ranks."""
    values, kept, order = scores.values, scores.selection.kept, scores.orders.get(trait)
    seen = ~np.isnan(values) & kept[:, None] & scores.table.variables_of(trait)
    levels, counts = np.unique(values.T[seen.T], return_counts=True)
    if scores.data.is_adjusted(trait):
        raise DataError(f"'{trait}' is ordinal, and categories have no residuals. Give the model `covariates=`.")
    if len(levels) > limits.ORDINAL_CATEGORIES:
        raise DataError(
            f"'{trait}' has {len(levels):,} categories; the limit for an ordinal trait is "
            f"{limits.ORDINAL_CATEGORIES}. Merge some, or give `ordinal=False`."
        )
    # The name of a category is the score of those in it, so that of a very few is not told.
    told = [np.count_nonzero(((values == level) & seen).any(axis=1)) >= limits.FEWEST_PAIRS for level in levels]
    called = [order[int(level)] if order else f"{level:g}" for level in levels]
    names = tuple(name if common else "…" for name, common in zip(called, told, strict=True))
    shown = " < ".join(names if len(names) <= 12 else [*names[:3], f"{len(names) - 4} more", names[-1]])
    scores.selection.notes.append(f"{trait} is ordinal ({shown}), so this is the liability-threshold model.")
    values.T[seen.T] = levels.searchsorted(values.T[seen.T])
    # Steps between thresholds can differ by sex only if each sex is seen in every category.
    steps_by_sex = all(len(np.unique(values.T[(seen & (scores.sex == sex)).T])) == len(levels) for sex in (-0.5, 0.5))
    if not steps_by_sex and len(levels) > 2 and scores.table.sex_columns:
        scores.selection.notes.append(
            f"One sex lacks a category of {trait}, so the sexes' thresholds differ by one shift."
        )
    shares = counts / counts.sum()
    spacing = zip(shares[1:-1].round(6).tolist(), np.diff(ndtri(np.cumsum(shares)[:-1])).round(6).tolist(), strict=True)
    return Categories(
        trait, names, steps_by_sex, tuple(spacing) if scores.comparing and not scores.model.groups else ()
    )
