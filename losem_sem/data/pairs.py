"""The rows of a table, wide or long, resolved into pairs with a zygosity."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..errors import DataError, listing
from ..files.values import code, codes
from ..support import Array, listed
from ..syntax.spelling import Meaning
from .columns import Columns
from .copies import copied_pairs, copied_people
from .double_entry import second_entries
from .people import gather, identifiers
from .zygosity import UNKNOWN, Codebook


@dataclass(frozen=True)
class Pairs:
    """`rows` has one column for a wide table, and one for each member otherwise. `code` indexes `meanings`.

    `spellings` gives the ways of naming each code. The last meaning is that of a blank.
    """

    rows: Array
    code: Array
    meanings: list[Meaning | None]
    spellings: list[set[str]]
    dropped: dict[str, int]
    notes: list[str]
    example: str = ""  # a family with several rows

    @property
    def wide(self) -> bool:
        return self.rows.shape[1] == 1

    def lookup(self, field: str) -> Array:
        """Each pair's `kind` or `sexes`."""
        return np.array([getattr(meaning, field, "") for meaning in self.meanings])[self.code]

    def without(self, unwanted: Array, reason: str) -> Pairs:
        if not unwanted.any():
            return self
        dropped = self.dropped | {reason: self.dropped.get(reason, 0) + int(unwanted.sum())}
        return replace(self, rows=self.rows[~unwanted], code=self.code[~unwanted], dropped=dropped)


@dataclass(frozen=True)
class Arrangement:
    """The user's account of how the rows are laid out. See `TwinData`."""

    zygosity: str | None
    pair: str | None
    member: str | None
    siblings: Any
    double_entered: bool | None


def resolve(columns: Columns, how: Arrangement, codebook: Codebook, mixture: bool) -> Pairs:
    """The pairs of a table. With `mixture`, those of unknown zygosity stay in."""
    frame = columns.table.frame
    if how.pair is None and (how.member is not None or how.siblings is not None):
        raise DataError(
            "`member` and `siblings` describe a file with a row per person. Name its family column with `pair=`."
        )
    member = None if how.member is None else frame[columns.find(how.member)]
    marks = {code(value) for value in listed(how.siblings)}
    sibling = np.zeros(len(frame), dtype=bool)
    if marks:
        marked = columns.find(how.member or how.zygosity or "zygosity")
        marks |= {code(value) for value, label in columns.labels(marked).items() if code(label) in marks}
        which, keys, _ = codes(frame[marked])
        sibling = np.array([key in marks for key in [*keys, ""]])[which]
    which, keys, spellings = codes(pd.Series(np.nan, frame.index))
    labels = {}
    if how.zygosity is not None:
        own = [] if columns.exact(how.zygosity) else columns.members(how.zygosity, 6)[:2]
        own = own or [columns.find(how.zygosity)]
        labels = columns.labels(own[0])
        stacked = pd.concat([frame[column].mask(sibling) for column in own])
        which, keys, spellings = codes(stacked, columns.missing(how.zygosity, *own))
        given = which.reshape(len(own), -1)
        if (clash := np.flatnonzero((given[0] != given[-1]) & np.all(given >= 0, axis=0))).size:
            raise DataError(
                f"Co-twins disagree on zygosity in rows {listing(clash + 1)}. Correct them, or leave it blank."
            )
        which = given.max(axis=0)
    meanings = [*codebook.meanings(keys, spellings, labels, mixture), Meaning(UNKNOWN)]
    texts = {code(value): code(label) for value, label in labels.items()}
    names = [{key, texts.get(key, key)} for key in keys] + [set()]
    pairs = Pairs(np.arange(len(frame))[:, None], which, meanings, names, {}, [])
    kind = np.unique([getattr(meaning, "kind", "") for meaning in meanings], return_inverse=True)[1][which]
    twins = columns.twins()
    # Twins who agree in everything are their own mirror image, so double entry is looked for first.
    if how.double_entered or (how.double_entered is None and twins and not marks):
        again = second_entries(frame, twins, kind, declared=bool(how.double_entered))
        pairs = pairs.without(again, "second entry of a double-entered pair")
    if how.double_entered is not False and how.pair is None and twins:
        pairs = pairs.without(
            copied_pairs(frame.iloc[pairs.rows[:, 0]] if pairs.dropped else frame, twins), "exact copy of another row"
        )
    if how.pair is not None:
        family, families = identifiers(frame[columns.find(how.pair)])
        repeated = np.flatnonzero(np.bincount(family[pairs.rows[:, 0]] + 1)[1:] > 1)
        if not twins or (not pairs.dropped and (member is not None or 4 * repeated.size > len(families))):
            copies = copied_people(frame, family) & (how.double_entered is not False)
            copies &= np.bincount(family + 1, ~sibling)[family + 1] <= 2  # the others are named in an error
            pairs = _from_people(pairs, family, copies, families, member, sibling, kind)
        elif repeated.size:
            raise DataError(
                f"The file has a row per pair, but these pairs have several: {listing(families[n] for n in repeated)}. "
                "Keep one row for each. For several pairs in one family, use `cluster=` instead of `pair=`."
            )
    counts = np.bincount(pairs.code % len(meanings), minlength=len(meanings))
    common = [
        text
        for text, meaning, n in zip(spellings, meanings, counts, strict=False)
        if not meaning and n >= limits.FEWEST_PAIRS
    ]
    pairs = pairs.without(
        pairs.lookup("kind") == "", "zygosity code not listed" + f" ({listing(sorted(common))})" * bool(common)
    )
    return pairs if mixture else pairs.without(pairs.lookup("kind") == UNKNOWN, "zygosity missing or unknown")


def _from_people(
    people: Pairs, family: Array, copies: Array, names: list[str], member: Any, sibling: Array, kind: Array
) -> Pairs:
    families = gather(np.where(copies, -1, family), names, member, sibling)
    twins = families.rows[:, :2]
    given = np.where(twins >= 0, people.code[twins], -1)
    known = np.array([meaning is None or meaning.kind != UNKNOWN for meaning in people.meanings])[given]
    if (clash := np.flatnonzero(known.all(axis=1) & (kind[twins[:, 0]] != kind[twins[:, 1]]))).size:
        raise DataError(
            f"Co-twins disagree on zygosity in these families: {families.named(clash)}. Correct them, or leave it "
            "blank."
        )
    notes = [f"The file has {len(family):,} people, a row each."]
    if copies.any():
        notes.append(f"{int(copies.sum()):,} rows that are exact copies of another were left out.")
    if (family < 0).any():
        notes.append(f"{int((family < 0).sum()):,} rows without a family identifier were left out.")
    pairs = replace(
        people,
        rows=families.rows,
        code=np.where(known[:, 0], given[:, 0], given[:, 1]),
        notes=notes,
        example=names[int(np.argmax(np.all(twins >= 0, axis=1)))],
    )
    return pairs.without(np.all(twins < 0, axis=1), "no twin in the family")
