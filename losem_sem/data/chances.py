"""The twins' sexes, and each pair's probability of being MZ."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..errors import DataError, listing
from ..files.values import as_categories, code
from ..support import Array, listed

_FEMALE = {"f", "female", "w", "woman", "women", "girl"}
_MALE = {"m", "male", "man", "men", "boy"}


@dataclass(frozen=True)
class Sexes:
    """`members` (pairs, twins and siblings) is 1 or 2 for the first or second of the `names`, and 0 for not known."""

    members: Array
    opposite: Array
    names: tuple[str, str] = ("female", "male")

    @property
    def twins(self) -> Array:
        return self.members[:, :2]

    @property
    def woman_first(self) -> Array:
        """The sign that makes a difference of twin 1 less twin 2 the woman's less the man's, where they are that."""
        return np.where(self.opposite & (self.twins[:, 0] == 2), -1, 1)

    @property
    def named(self) -> bool:
        """Whether 1 is surely female."""
        return self.names == Sexes.names

    @property
    def same(self) -> Array:
        return (self.twins > 0).all(axis=1) & ~self.opposite


def _two_sexes(which: Array, names: list[str]) -> tuple[Array, list[str]]:
    """Category numbers and names without any rare ones beside the two commonest, such as a 9 for not known."""
    counts = np.bincount(which[which >= 0], minlength=len(names))
    common = np.sort(np.argsort(counts)[-2:])
    if len(names) <= 2 or counts[common].sum() < 0.9 * counts.sum() or any(code(n) in _FEMALE | _MALE for n in names):
        return which, names
    return np.select([which == common[0], which == common[1]], [0, 1], -1), [names[number] for number in common]


def read_sexes(columns: list[pd.Series], spelled: Array, identical: Array, female: Any) -> Sexes:
    """The sexes from their own columns, completed from the zygosity codes, whose `spelled` sexes are like "FM"."""
    members, called = np.zeros((len(spelled), max(len(columns), 2)), dtype=int, order="F"), Sexes.names
    if columns:
        which, names = as_categories(columns)
        which, names = _two_sexes(which, names)
        labels = {code(value): code(label) for value, label in columns[0].attrs.get("labels", {}).items()}
        keys = [code(name) for name in names]
        women = _FEMALE if female is None else {code(female), labels.get(code(female), "")}
        if all(key in _FEMALE | _MALE for key in keys) or (_FEMALE & set(keys) and _MALE & set(keys)):
            numbers = [(key in _FEMALE) + 2 * (key in _MALE) for key in keys]
        elif len(keys) <= 2 and women & set(keys):
            numbers = [1 if key in women else 2 for key in keys]
        elif len(keys) > 2 or female is not None:
            raise DataError(
                f"The sex column has the values {listing(names)}. It needs two, and `female=` must be one of them; "
                "declare any others with `missing=`."
            )
        else:
            numbers, called = [1, 2][: len(keys)], (f"sex {names[0]}", f"sex {names[-1]}")
        members[:] = np.array([*numbers, 0])[which]
    told = np.array(
        [(np.char.find(spelled, "F", i, i + 1) >= 0) + 2 * (np.char.find(spelled, "M", i, i + 1) >= 0) for i in (0, 1)]
    ).T
    opposite, same = np.isin(spelled, ("OS", "FM", "MF")), np.isin(spelled, ("FF", "MM"))
    # One value for the whole pair cannot be the sex of both opposite-sex twins.
    twins = members[:, :2] * ~(opposite[:, None] & (len(columns) == 1))
    twins = np.where((twins == 0) & opposite[:, None], (3 - twins[:, ::-1]) % 3, twins)
    twins = np.where((twins == 0) & (same | identical)[:, None], twins[:, ::-1], twins)
    members[:, :2] = np.where((twins == 0) & (called == Sexes.names), told, twins)
    return Sexes(members, opposite | (members[:, :2].sum(axis=1) == 3), called)


def weinberg(sexes: Sexes, weights: Array) -> Array:
    """Each pair's probability of being MZ, from the share s of opposite-sex pairs.

    Same-sex DZ pairs are as many as those, so 1 − 2s of all pairs are MZ, and (1 − 2s)/(1 − s) of same-sex pairs.
    """
    known = sexes.same | sexes.opposite
    if not known.any():
        raise DataError("Weinberg's rule needs the sex of both twins. Name their columns' stem with `sex=`.")
    share = weights @ sexes.opposite / (weights @ known)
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
