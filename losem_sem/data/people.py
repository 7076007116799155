"""A file with a row per person, gathered into families."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import DataError, listing
from ..files.values import BLANKS, codes
from ..support import Array


@dataclass(frozen=True)
class Families:
    """`rows` (families, members) has each member's row, twins first, and -1 for one who is absent."""

    rows: Array
    names: list[str]

    def named(self, which: Iterable[int] | Array) -> str:
        return listing(self.names[family] for family in which)


def identifiers(column: pd.Series) -> tuple[Array, list[str]]:
    """A number for each distinct identifier, -1 for a blank, and the identifiers as text."""
    if column.dtype.kind == "f" and (column.abs() > 2 ** (24 if column.dtype.itemsize == 4 else 53)).any():
        raise DataError(
            f"'{column.name}' has identifiers that are too long to be stored as numbers, so their last digits are "
            "lost. Store them as text."
        )
    if column.dtype.kind in "iuf":
        which, values = pd.factorize(column)
        return which, [str(value).removesuffix(".0") for value in values.tolist()]
    which, values = pd.factorize(column.astype("string").str.strip().replace(BLANKS, pd.NA))
    return which, values.tolist()


def gather(family: Array, names: list[str], member: pd.Series | None, sibling: Array) -> Families:
    """Place each person in their family: by `member` where it is given, and otherwise in the file's order."""
    people = np.flatnonzero(family >= 0)
    order = np.zeros(len(family), dtype=int)
    if member is not None:
        which, keys, _ = codes(member)
        numeric = all(key.lstrip("-").isdigit() for key in keys)
        order = np.append(np.argsort(np.argsort(np.array(keys, dtype=int if numeric else str))), len(keys))[which]
    people = people[np.lexsort((order[people], sibling[people], family[people]))]
    place = pd.Series(people).groupby([family[people], sibling[people]]).cumcount().to_numpy()
    families = Families(np.full((len(names), 2 + int(place[sibling[people]].max(initial=-1)) + 1), -1), names)
    twins = ~sibling[people]
    if (crowded := np.unique(family[people][twins & (place > 1)])).size:
        raise DataError(
            f"These families have more than two twins: {families.named(crowded)}. Keep two of any triplets and one row "
            "for each person (one visit), and mark non-twin siblings with `siblings=`."
        )
    slots = np.unique(order[people][twins])
    if member is not None and 2 < len(slots) <= 12 < len(names):
        raise DataError(
            f"'{member.name}' has {len(slots)} values among the twins. Mark those of non-twin siblings with "
            "`siblings=`."
        )
    if len(slots) == 2:
        repeated = pd.DataFrame({"family": family[people], "order": order[people]})[twins].duplicated().to_numpy()
        if repeated.any():
            raise DataError(
                "These families have the same twin twice: "
                f"{families.named(np.unique(family[people][twins][repeated]))}. Keep one row for each person."
            )
        place = np.where(twins, order[people] == slots[1], place)
    families.rows[family[people], place + 2 * ~twins] = people
    if not (families.rows[:, :2] >= 0).all(axis=1).any():
        raise DataError("No two twins share a value of the `pair` column. Name the column that identifies the family.")
    return families
