"""A mean for each sex, as one more covariate of each person.

A difference between the sexes makes same-sex twins alike and opposite-sex twins unlike, and so passes for A.
"""

from dataclasses import dataclass, field

import numpy as np

from .. import limits
from ..data.covariates import Columns
from ..data.twin_data import TwinData
from ..errors import DataError
from ..specification.model import TwinModel
from ..specification.table import SexCoding
from ..support import Array
from ..syntax.suffixes import folded

NAME = "sex"
LOCATION = "\1location"  # in a note, for what the family has in the place of a mean
_HARMLESS = 0.005  # the share of a trait's variance that people of unknown sex may add
_ENOUGH = 20  # MZ and DZ pairs of known sex, without which the others cannot be left out
_CLEAR = 3.0  # standard errors


@dataclass(frozen=True)
class Sexed:
    """`values` (pairs, members) is −0.5 for women and 0.5 for men, 0 for those who stay in midway, and NaN for those
    who are left out. `added` holds the covariate, unless the model has one of its own that says the same."""

    values: Array
    coding: SexCoding | None = None
    added: dict[str, Columns] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def present(traits: Array) -> Array:
    """Who has any of the traits (pairs, members, traits)."""
    return np.asarray(~np.isnan(traits).all(axis=-1))


def _difference(sex: Array, traits: Array) -> tuple[Array, Array, Array]:
    """For traits (pairs, members, traits): men's mean minus women's, its standard error, and the SD within sex."""
    sides = [np.ma.masked_invalid(traits[sex == value]) for value in (-0.5, 0.5)]
    counts = np.array([side.count(axis=0) for side in sides]) + 1e-9
    variance = (counts * [side.var(axis=0).filled(0) for side in sides]).sum(axis=0) / counts.sum(axis=0)
    gap = (sides[1].mean(axis=0) - sides[0].mean(axis=0)).filled(0)
    # Twins are not independent, so a pair counts as little as one person.
    return gap, np.sqrt(2 * variance * (1 / counts).sum(axis=0)) + 1e-300, np.sqrt(variance) + 1e-300


def _woman_first(sex: Array, traits: Array, unordered: Array) -> bool | None:
    """Whether twin 1 of these opposite-sex pairs is the woman, if the twins' means show one order for all."""
    gap, error, _ = _difference(sex, traits)
    telling = int(np.argmax(np.abs(gap) / error))
    within = traits[unordered, 1, telling] - traits[unordered, 0, telling]
    if len(within := within[~np.isnan(within)]) < limits.FEWEST_PAIRS or abs(gap[telling]) < _CLEAR * error[telling]:
        return None
    own_error = within.std(ddof=1) / np.sqrt(len(within))
    whole = min(0.9 * abs(gap[telling]), abs(gap[telling]) - _CLEAR * np.hypot(own_error, error[telling]))
    return bool(within.mean() * gap[telling] > 0) if abs(within.mean()) > max(_CLEAR * own_error, whole) else None


def _completed(sex: Array, traits: Array, opposite: Array) -> tuple[Array, list[str]]:
    """The sexes, with what the traits show of the order in opposite-sex pairs, and 0 for harmless gaps."""
    notes, there = [], present(traits)
    unordered = opposite & np.isnan(sex[:, :2]).all(axis=1) & there.any(axis=1)
    if unordered.any() and (first := _woman_first(sex, traits, unordered)) is not None:
        sex[unordered, :2] = [-0.5, 0.5] if first else [0.5, -0.5]
        notes.append(f"In opposite-sex pairs twin {2 - first} has the women's mean, and is taken as the woman.")
    if (unknown := np.isnan(sex) & there).any():
        gap, error, sd = _difference(sex, traits)
        if (unknown.sum() / there.sum() * (gap**2 - 2 * error**2) / (4 * sd**2)).max() > _HARMLESS:
            remedy = "Give it with `sex=`" + ", or as in `codes={'DZOS': 'DZFM'}`" * bool((unknown[unordered]).any())
            return sex, [*notes, f"{unknown.sum():,} people of unknown sex were left out, as means differ. {remedy}."]
        notes.append(f"{unknown.sum():,} people of unknown sex have the mean midway between the sexes'.")
    return np.nan_to_num(sex), notes


def _spelled_by(columns: Columns, sex: Array) -> bool:
    """Whether a covariate's columns tell everyone's sex."""
    design = np.stack([np.broadcast_to(values[:, :2], sex[:, :2].shape) for values in columns.values()], axis=-1)
    known = (np.abs(sex[:, :2]) > 0) & ~np.isnan(design).any(axis=-1)
    design, male = design[known], sex[:, :2][known]
    if not known.any() or not np.ptp(male):
        return False
    design, male = design - design.mean(axis=0), male - male.mean()
    return bool(np.abs(male - design @ np.linalg.lstsq(design, male)[0]).mean() < 1e-6)


def read_sex(model: TwinModel, data: TwinData, traits: Array, covariates: dict[str, Columns]) -> Sexed:
    """The sex of the people whose `traits` (pairs, members, traits) are not all missing.

    A covariate that tells the sex is taken out of `covariates` if the model has a group for each sex.
    """
    pooled, asked = (
        Sexed(np.zeros(traits.shape[:2], order="F")),
        [name for name in model.covariates if name not in covariates],
    )
    if not asked and (
        model.as_written or not model.sex_means or not data.has_means or NAME in map(folded, model.traits)
    ):
        return pooled
    try:
        sexes = data.sexes
    except DataError as error:
        raise DataError(f"{error} Or give both sexes one mean, with `sex_means=False`.") from None
    if not asked and not sexes.members.any():
        return pooled
    sex: Array = np.full(traits.shape[:2], np.nan, order="F")
    there = present(traits)
    known = sexes.members[:, : sex.shape[1]]
    sex[:, : known.shape[1]] = np.where(known > 0, known - 1.5, np.nan)
    own = next((name for name, columns in covariates.items() if _spelled_by(columns, sex)), None)
    if model.by_sex and set(asked) <= set(model.added):
        if own in model.added:
            del covariates[own]
        return pooled
    counts = [int(((sex == value) & there).any(axis=1).sum()) for value in (-0.5, 0.5)]
    placed, is_mz = (~np.isnan(sex[:, :2]) & there[:, :2]).any(axis=1), data.p_mz > 0
    lacking = [
        (placed & kind).sum() < min(_ENOUGH, (there.any(axis=1) & kind & ~sexes.opposite).sum())
        for kind in (is_mz, ~is_mz)
    ]
    if min(counts) < limits.FEWEST_PAIRS or any(lacking):
        if asked:
            raise DataError(f"The covariate '{asked[0]}' is constant or unknown in the pairs analysed. Leave it out.")
        why = "it is known in too few MZ or DZ pairs" if any(lacking) else "one is in under five families"
        return Sexed(pooled.values, notes=[f"Sex has no part in the means, because {why}."] * bool(min(counts)))
    said = f"Each sex has its own {LOCATION}."
    if data.sex_variable and len(data.variable(data.sex_variable)) == 1:
        said += f" '{data.sex_variable}' is taken as the sex of both twins, unless their code says opposite sex."
    if own is not None and len(covariates[own]) == 1:
        column = np.broadcast_to(next(iter(covariates[own].values()))[:, :2], sex[:, :2].shape)
        first, second = (float(np.nanmax(column[sex[:, :2] == value])) for value in (-0.5, 0.5))
        return Sexed(np.nan_to_num(sex), SexCoding(own, sexes.names, (first, second)), notes=[said])
    if own is not None or NAME in map(folded, covariates):
        return pooled
    name = asked[0] if asked else NAME
    sex, notes = _completed(sex, traits, sexes.opposite)
    return Sexed(sex, SexCoding(name, sexes.names, (-0.5, 0.5)), {name: {sexes.names[1]: sex}}, [said, *notes])
