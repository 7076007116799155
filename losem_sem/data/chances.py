"""The twins' sexes, and each pair's probability of being MZ."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..arrays import Array
from ..errors import DataError, listing
from .values import as_categories, code
from .zygosity import listed

_FEMALE = {"f", "female", "w", "woman", "women", "girl"}
_MALE = {"m", "male", "man", "men", "boy"}


@dataclass(frozen=True)
class Sexes:
    """`twins` (pairs, 2) is 1 for female, 2 for male and 0 for not known; `named` says that 1 is surely female."""

    twins: Array
    opposite: Array
    named: bool

    @property
    def same(self) -> Array:
        return (self.twins > 0).all(axis=1) & ~self.opposite


def read_sexes(columns: list[pd.Series], spelled: Array, female: Any) -> Sexes:
    """The sexes from their own columns, completed from the zygosity codes, whose `spelled` sexes are like "FM"."""
    twins = np.zeros((len(spelled), 2), dtype=int)
    named = True
    if columns:
        which, names = as_categories(columns[:2])
        labels = {code(value): code(label) for value, label in columns[0].attrs.get("labels", {}).items()}
        keys = [code(name) for name in names]
        women = _FEMALE if female is None else {code(female), labels.get(code(female), "")}
        if all(key in _FEMALE | _MALE for key in keys) or (female is not None and len(keys) <= 2 and women & set(keys)):
            numbers = [1 if key in women | _FEMALE else 2 for key in keys]
        elif len(keys) > 2 or female is not None:
            raise DataError(
                f"The sex column has the values {listing(names)}. It needs two, and `female=` must be one of them; "
                "declare any others with `missing=`."
            )
        else:
            numbers, named = [1, 2][: len(keys)], False
        twins[:] = np.array([*numbers, 0])[which]
    told = np.array(
        [(np.char.find(spelled, "F", i, i + 1) >= 0) + 2 * (np.char.find(spelled, "M", i, i + 1) >= 0) for i in (0, 1)]
    ).T
    opposite, same = np.isin(spelled, ("OS", "FM", "MF")), np.isin(spelled, ("FF", "MM"))
    twins = np.where((twins == 0) & opposite[:, None], (3 - twins[:, ::-1]) % 3, twins)
    twins = np.where((twins == 0) & same[:, None], twins[:, ::-1], twins)
    if named:
        twins = np.where(twins == 0, told, twins)
    return Sexes(twins, opposite | (twins.sum(axis=1) == 3), named)


def weinberg(sexes: Sexes) -> Array:
    """Each pair's probability of being MZ, from the share s of opposite-sex pairs.

    Same-sex DZ pairs are as many as those, so 1 − 2s of all pairs are MZ, and (1 − 2s)/(1 − s) of same-sex pairs.
    """
    known = sexes.same | sexes.opposite
    if not known.any():
        raise DataError("Weinberg's rule needs the sex of both twins. Name their columns' stem with `sex=`.")
    share = sexes.opposite.sum() / known.sum()
    if not 0 < share < 0.5:
        raise DataError(
            f"{share:.0%} of the pairs are of opposite sex, and Weinberg's rule needs more than 0% and less than 50%. "
            "It holds only for unselected samples; give `p_mz` as a number instead."
        )
    return np.where(sexes.same, (1 - 2 * share) / (1 - share), 1 - 2 * share)


def mz_chances(kind: Array, prior: Array, opposite: Array, misclassification: Any) -> Array:
    """The probabilities: `prior` where zygosity is unknown, and 1 or 0 but for misclassification elsewhere."""
    rates = [limits.number("misclassification", rate, 0, 0.49) for rate in listed(misclassification)]
    if len(rates) not in (1, 2):
        raise DataError("`misclassification` is one rate, or two: of pairs called MZ, and of pairs called DZ.")
    if (outside := (prior < 0) | (prior > 1)).any():
        raise DataError(
            f"`p_mz` is a probability from 0 to 1, but {int(outside.sum()):,} pairs have values such as "
            f"{prior[outside][0]:g}. Divide percentages by 100, and declare codes with `missing=`."
        )
    chances = np.select([kind == "MZ", kind == "DZ", kind == "unknown"], [1 - rates[0], rates[-1], prior], 0.0)
    return np.where(opposite, 0.0, chances)
