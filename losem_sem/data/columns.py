"""A table's columns by name, whatever their case, and as sets of one column for each family member."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from ..errors import DataError, listing, suggestion
from ..files.missing_codes import refuse_scores
from ..files.table import Table
from ..files.values import clean, code, codes, floats, numeric_codes
from ..support import listed
from ..syntax.suffixes import folded, says_twin, sibling_sets, split_suffix, twin_sets


class Columns:
    """`explicit` names a variable's columns outright, and `suffixes` gives the members' endings."""

    def __init__(
        self, table: Table, explicit: Mapping[str, Sequence[str]], suffixes: Sequence[str], missing: Any
    ) -> None:
        self.table = table
        self._names = [str(name) for name in table.frame.columns]
        self._folded: dict[str, list[str]] = {}
        for name in self._names:
            self._folded.setdefault(folded(name), []).append(name)
        self._sets, self._siblings = twin_sets(self._names), sibling_sets(self._names)
        self._suffixes = list(suffixes)
        self._explicit = {name: [self.find(column) for column in listed(columns)] for name, columns in explicit.items()}
        if len(self._suffixes) == 1 or any(
            len(set(columns)) < max(len(columns), 2) for columns in self._explicit.values()
        ):
            raise DataError(
                "`columns` and `suffixes` need one different entry for each twin, and then for any siblings."
            )
        self._missing = missing if isinstance(missing, Mapping) else {None: missing}
        for variable in filter(None, self._missing):
            if not self.exact(variable) and not self.members(variable, 2):
                raise self.unknown(variable)

    def exact(self, name: str) -> str | None:
        """The column of this name, if there is one."""
        found = self._folded.get(folded(name), [])
        found = [column for column in found if column == name] or found
        if len(found) > 1:
            raise DataError(f"Several columns are called '{name}'. Give each its own name.")
        return found[0] if found else None

    def find(self, name: str) -> str:
        if (column := self.exact(name)) is None:
            raise self.unknown(name)
        return column

    def unknown(self, name: str) -> DataError:
        half = [column for column in self._names if folded(column).rstrip("12").rstrip("_.tw ") == folded(name)]
        if len(half) == 1:
            return DataError(
                f"'{name}' has {listing(half)} but no matching column for the other twin. Name both with `columns=`."
            )
        stems = [stem for stem, _ in self._sets]
        return DataError(
            f"There is no column '{name}'. {suggestion(name, [*stems, *self._explicit, *filter(None, self._names)])}"
        )

    def twins(self) -> list[tuple[str, str]]:
        """The columns of twins 1 and 2 of every variable that has them."""
        found = [(members[1], members[2]) for members in self._sets.values()]
        found += [(columns[0], columns[1]) for columns in self._explicit.values()]
        if self._suffixes:
            first = self._suffixes[0]
            stems = [
                folded(name).removesuffix(folded(first)) for name in self._names if folded(name).endswith(folded(first))
            ]
            found += [(both[0], both[1]) for stem in stems if len(both := self.members(stem, 2)) > 1]
        return [pair for pair in dict.fromkeys(found) if all(self._names.count(name) == 1 for name in pair)]

    @property
    def marks_twins(self) -> bool:
        """Whether any column is beyond doubt that of one twin."""
        return bool(self._explicit or self._suffixes) or any(says_twin(style) for _, style in self._sets)

    def members(self, name: str, wanted: int) -> list[str]:
        """The columns of a variable's twins and then its siblings; none if it is not stored by member."""
        if name in self._explicit:
            return self._explicit[name]
        if self._suffixes:
            found = [self.exact(name + suffix) for suffix in self._suffixes]
            return [column for column in found if column] if all(found[:2]) else []
        sets = {key: members for key, members in self._sets.items() if folded(key[0]) == folded(name)}
        sets = {key: members for key, members in sets.items() if key[0] == name} or sets
        sets = {key: members for key, members in sets.items() if says_twin(key[1])} or sets
        if not sets:
            return []
        (_, style), members = next(iter(sets.items()))
        columns = [self.find(members[number]) for number in sorted(members)]
        if len(sets) > 1 or (not says_twin(style) and (len(members) > wanted or self.marks_twins)):
            candidates = [column for members in sets.values() for column in members.values()]
            raise DataError(
                f"It is not clear which of {listing(candidates)} are twins 1 and 2; a last digit can also be a wave. "
                "Give the twins' endings with `suffixes=`, or `pair=` if the file has a row per person."
            )
        return columns + self._siblings.get(folded(name), [])

    def narrowed(self, names: Iterable[str]) -> Columns:
        """A copy that holds only the columns which might belong to these variables."""
        stems = {folded(name) for name in names}
        stems |= {folded(split[0]) for name in stems if (split := split_suffix(name))}
        wanted = {column for stem in stems for column in self._by_stem.get(stem, ())}
        other, kept = copy.copy(self), [n for n, name in enumerate(self.table.frame.columns.tolist()) if name in wanted]
        other.table = replace(self.table, frame=self.table.frame.iloc[:, kept])
        return other

    @cached_property
    def _by_stem(self) -> dict[str, set[str]]:
        groups = [(name, [name]) for name in self._names]
        groups += [(stem, list(members.values())) for (stem, _), members in self._sets.items()]
        groups += [*self._explicit.items(), *self._siblings.items()]
        groups += [(folded(n).removesuffix(folded(suffix)), [n]) for suffix in self._suffixes for n in self._names]
        found: dict[str, set[str]] = {}
        for stem, columns in groups:
            found.setdefault(folded(stem), set()).update(columns)
        return found

    def missing(self, *names: str) -> set[str]:
        """The codes declared missing everywhere, or for one of these names."""
        wanted = {folded(name) for name in names}
        entries = (values for name, values in self._missing.items() if name is None or folded(name) in wanted)
        return {code(value) for values in entries for value in listed(values)}

    def identifiers(self, name: str) -> list[pd.Series]:
        """A variable's columns as they were read, without the codes for missing."""
        found = [own] if (own := self.exact(name)) else self.members(name, 2)[:2] or [self.find(name)]
        columns = [self.table.frame[column] for column in found]
        for column in columns if (everywhere := numeric_codes(self.missing())) else ():
            refuse_scores(name, floats(pd.to_numeric(column, errors="coerce")), everywhere)
        columns = [column.astype("Int64") if column.dtype.kind in "iu" else column for column in columns]
        return [column.where(codes(column, self.missing(str(column.name), name))[0] >= 0) for column in columns]

    def labels(self, column: str) -> dict[Any, str]:
        return self.table.labels.get(column, {})

    def cleaned(self, column: str, variable: str) -> pd.Series:
        raw = self.table.frame[column]
        if raw.dtype.kind in "iuf" and (everywhere := self.missing() - {code(value) for value in self.labels(column)}):
            refuse_scores(column, floats(raw), numeric_codes(everywhere))
        return clean(raw, self.missing(column, variable), self.labels(column), self.table.decimal)
