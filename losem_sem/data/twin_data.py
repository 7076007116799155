"""`TwinData`: pairs with their zygosity, whose variables are read on demand."""

import copy
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from hashlib import blake2b
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..errors import DataError, choose, listing
from ..files.missing_codes import refuse_codes, refuse_labels
from ..files.table import Reading, read_table
from ..files.values import as_categories, as_numbers, is_categorical
from ..support import Array, call, checked, listed, printable, run, side_by_side
from ..syntax.products import columns_of
from ..syntax.spelling import Meaning
from ..syntax.suffixes import folded, split_suffix
from .chances import Sexes, mz_chances, read_sexes, weinberg
from .columns import Columns
from .imputations import split_imputations
from .pairs import Arrangement, Pairs, resolve
from .people import identifiers
from .summaries import Summary, made_up_pairs, read_groups
from .zygosity import UNKNOWN, Codebook, kinships

_FORMAT = ("sheet", "decimal", "encoding")


class TwinData:
    """Twin pairs from a file or a DataFrame.

    Parameters
    ----------
    source
        A DataFrame, or the path of a text, Excel, SPSS, Stata, SAS, R or Parquet file; or a list of these,
        one for each imputation.
    zygosity
        The zygosity column. Text such as MZ, dz or DZOS is understood. By default it is the column called
        zygosity or zyg, unless `p_mz` is given.
    mz, dz, unknown
        The codes of each. If `mz` and `dz` are both given, pairs with other codes are dropped and counted.
    codes
        What codes spell, where they also give the sexes: `{1: "MZM", 2: "MZF", 5: "DZMF"}`.
    relatedness
        Other kinds of pair by their code: the additive correlation, or (additive, dominant, shared).
    pair, member, siblings
        For a row per person: the family column, the column that orders its members, and the values (of
        `member`, or without it of `zygosity`) that mark a non-twin sibling.
    suffixes, columns
        For a row per pair, where the usual endings do not do: the members' endings, or each variable's columns.
    double_entered
        Whether each pair is in the file twice. By default this is detected, and so are exact copies of a row.
        False takes every row as it is.
    trust_zygosity
        Confirms the zygosity even if DZ pairs are far more alike than MZ pairs, which otherwise stops an analysis.
    p_mz
        For pairs of unknown zygosity, the probability of being MZ: a number, a column, or "weinberg".
    misclassification
        The probability that a same-sex pair's stated zygosity is wrong; or one for MZ and one for DZ.
    sex, female
        The sex variable (by default sex or gender), and its code for female if it is not spelled out.
    opposite_sex
        Whether opposite-sex pairs are analysed. By default they are, unless no other pair's zygosity is known.
    weights, cluster
        The columns of sampling weights, and of the clusters (such as schools) in which pairs were sampled.
    missing, real_values
        Codes for missing, for all variables or by variable; and odd values that are real (True for all).
    names, sheet, decimal
        The column names of a file without a header; the sheet or R object; and the decimal mark, if ambiguous.
    encoding
        That of a file which is not UTF-8, UTF-16 or Western Windows, such as "cp1251".
    imputation
        The column that numbers stacked imputations, in which 0 is the unimputed copy. Those of mice, SPSS, SAS and
        Stata are recognised, unless this is False. Every analysis is then pooled by Rubin's rules.

    Attributes
    ----------
    frame, dropped
        The rows that were kept, and how many pairs were dropped for each reason.

    Examples
    --------
    >>> frame = pd.DataFrame({"zyg": [1, 2, 2], "iq1": [98, 104, 91], "iq2": [101, 95, None]})
    >>> len(TwinData(frame, zygosity="zyg", mz=1, dz=2))
    3
    """

    _columns: Columns
    summary: Summary | None = None  # what was published, if the pairs are only made up to match that
    _others: tuple[TwinData, ...] = ()  # the imputations after the first, which these data are

    @checked
    def __init__(
        self,
        source: pd.DataFrame | str | os.PathLike[str] | list[Any] | tuple[Any, ...],
        zygosity: str | None = None,
        *,
        mz: Any = None,
        dz: Any = None,
        unknown: Any = None,
        codes: Mapping[Any, str] | None = None,
        relatedness: Mapping[Any, Any] | None = None,
        pair: str | None = None,
        member: str | None = None,
        siblings: Any = None,
        suffixes: Sequence[str] | None = None,
        columns: Mapping[str, Sequence[str]] | None = None,
        double_entered: bool | None = None,
        trust_zygosity: bool | None = None,
        p_mz: float | str | None = None,
        misclassification: float | Sequence[float] = 0.0,
        sex: str | None = None,
        female: Any = None,
        opposite_sex: bool | None = None,
        weights: str | None = None,
        cluster: str | None = None,
        missing: Any = None,
        real_values: Any = None,
        names: str | Sequence[str] | None = None,
        sheet: str | int | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        imputation: str | bool | None = None,
    ) -> None:
        given = {
            name: value for name, value in locals().items() if name not in ("self", "source") and value is not None
        }
        self.settings = {
            name: value for name, value in given.items() if name != "misclassification" or any(listed(value))
        }
        header = names.replace(",", " ").split() if isinstance(names, str) else names
        decimal = decimal and choose("decimal mark", decimal, [".", ","])
        reading, sources = (
            Reading(header, sheet, decimal, encoding, list(filter(None, (pair, cluster)))),
            source if isinstance(source, list | tuple) else [source],
        )
        if not 0 < len(sources) <= limits.IMPUTATIONS or not all(
            isinstance(s, pd.DataFrame | str | os.PathLike) for s in sources
        ):
            raise DataError(f"A list of imputations has from 1 to the limit of {limits.IMPUTATIONS} frames or files.")
        tables = [table for each in sources for table in split_imputations(read_table(each, reading), imputation)]
        if len({len(table.frame) for table in tables}) > 1:
            raise DataError("The imputations have different numbers of rows, but each must hold the same people.")
        self.name = "data frame" if isinstance(sources[0], pd.DataFrame) else os.path.basename(sources[0])
        files = [os.path.basename(own) for own in sources if not isinstance(own, pd.DataFrame)]
        told = repr(files if len(files) > 1 else files[0]) if len(files) == len(sources) else "frame"
        self.recipe = call("TwinData", told, **self.settings)  # how a script would make these data again
        self._real = None if real_values is True else listed(real_values)
        self._sex, self._female, self._opposite_sex = sex, female, opposite_sex
        self.weights, self.cluster, self.trusted = weights, cluster, bool(trust_zygosity)
        kins = kinships(relatedness or {})
        self.kins = {kin.name: kin for kin in kins.values()}
        how, codebook = (
            Arrangement(zygosity, pair, member, siblings, double_entered),
            Codebook(mz, dz, unknown, codes or {}, kins),
        )
        self._others = tuple(copy.copy(self) for _ in tables[1:])
        for own, table in zip((self, *self._others), tables, strict=True):
            own._columns = Columns(table, columns or {}, [str(suffix) for suffix in listed(suffixes)], missing)
            own._find_pairs(how, codebook, p_mz is not None)
            own._set_chances(p_mz, misclassification)

    @classmethod
    @checked
    def from_moments(cls, groups: Mapping[Any, Any] | str | os.PathLike[str], **options: Any) -> TwinData:
        """Published covariances or correlations, for `fit`, `compare` and `check`. Their errors assume normality.

        Parameters
        ----------
        groups
            For each zygosity: its number of `pairs`; a DataFrame as its `covariance` (over n − 1) or `correlation`, of
            which one triangle will do; and any `means`, and `sds` of the correlations. Or a file of the same.
        options
            Those of `TwinData` that name groups, columns or a file's format.

        Returns
        -------
        TwinData

        Examples
        --------
        >>> def twins(r):
        ...     return {"correlation": pd.DataFrame([[1, r], [r, 1]], columns=["iq1", "iq2"]), "pairs": 400}
        >>> len(TwinData.from_moments({"MZ": twins(0.8), "DZ": twins(0.5)}))
        800
        """
        for name in sorted(
            options.keys() - {"mz", "dz", "codes", "relatedness", "suffixes", "columns", "trust_zygosity", *_FORMAT}
        ):
            raise DataError(f"`{name}=` needs raw data, and these are published moments. Leave it out.")
        recipe = call(
            "TwinData.from_moments",
            "groups" if isinstance(groups, Mapping) else repr(os.path.basename(groups)),
            **options,
        )
        sheet, decimal, encoding = (options.pop(name, None) for name in _FORMAT)
        given = (
            groups if isinstance(groups, Mapping) else read_groups(groups, Reading(None, sheet, decimal, encoding, []))
        )
        frame, summary = made_up_pairs(given)
        data = cls(frame, "zygosity", double_entered=False, real_values=True, imputation=False, **options)
        data.summary, data.settings, data.recipe = summary, options, recipe
        data.name = "published moments" if isinstance(groups, Mapping) else os.path.basename(groups)
        return data

    @property
    def has_means(self) -> bool:
        return self.summary is None or self.summary.means

    def need_raw(self, what: str) -> None:
        if self.summary is not None:
            raise DataError(f"{what} needs raw data, and these are published moments. Use `fit`, `compare` or `check`.")

    @property
    def imputations(self) -> list[TwinData]:
        """Each imputation by itself. Data that were not imputed are their only one."""
        if not self._others:
            return [self]
        first = copy.copy(self)
        first._others = ()
        return [first, *self._others]

    def each(self, change: Callable[[TwinData], TwinData]) -> TwinData:
        """The data after a `change`, which gives a copy, to each imputation."""
        first, *others = map(change, self.imputations)
        first._others = tuple(others)
        return first

    def _find_pairs(self, how: Arrangement, codebook: Codebook, mixture: bool) -> None:
        self._checked: dict[str, list[pd.Series]] = {}  # views of the columns in which no codes were found
        self._variables: dict[tuple[str, int], list[pd.Series]] = {}
        self._replaced: dict[str, list[pd.Series]] = {}
        if how.zygosity is None and not mixture:
            how = replace(how, zygosity=self._columns.exact("zygosity") or self._columns.exact("zyg"))
            if how.zygosity is None:
                raise DataError(
                    "Name the zygosity column with `zygosity=`, or give `p_mz=` if zygosity is unknown. The columns "
                    f"are {listing(self._columns.table.frame.columns, 12)}."
                )
        self._pairs: Pairs = resolve(self._columns, how, codebook, mixture)
        if not len(self):
            raise DataError(
                f"No pair is left by the column '{how.zygosity}': {'; '.join(self.dropped)}. Check `zygosity=`, `mz=` "
                "and `dz=`."
            )
        self.set_aside = np.zeros(len(self), dtype=bool)
        for name in filter(None, (self.weights, self._sex)):
            self.variable(name)
        self.clusters()

    def _set_chances(self, p_mz: float | str | None, misclassification: Any) -> None:
        prior = np.full(len(self), np.nan)
        if str(p_mz).casefold() == "weinberg":
            prior = weinberg(self.sexes, np.nan_to_num(self.sampling_weights()))
        elif isinstance(p_mz, str):
            prior = self.pair_numbers(p_mz, "probability")
        elif p_mz is not None:
            prior[:] = limits.number("`p_mz`, a probability,", p_mz, 0, 1)
        uses_sex = p_mz is not None or any(listed(misclassification)) or self._opposite_sex is False or self._sex
        opposite = self.sexes.opposite if uses_sex else np.zeros(len(self), dtype=bool)
        if (impossible := opposite & (self.kind == "MZ")).any():
            raise DataError(
                f"{int(impossible.sum()):,} MZ pairs are of opposite sex. Correct their sex or their zygosity."
            )
        self.p_mz = mz_chances(self.kind, prior, opposite, misclassification)
        all_unknown = p_mz is not None and (opposite | ((self.kind == UNKNOWN) & (self.p_mz % 1 != 0))).all()
        self.set_aside = opposite & (all_unknown if self._opposite_sex is None else not self._opposite_sex)

    def __len__(self) -> int:
        return len(self._pairs.rows)

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in pd.Series(self.kind).value_counts().items())
        dropped = "".join(f"\n  dropped {count:,}: {reason}" for reason, count in self.dropped.items())
        imputed = f" in each of {len(self._others) + 1} imputations" * bool(self._others)
        return printable(f"<TwinData {self.name}: {len(self):,} pairs ({counts}){imputed}>{dropped}")

    @property
    def frame(self) -> pd.DataFrame:
        """The rows as read, without the pairs that were dropped; of imputed data, the first imputation's."""
        self.need_raw("`frame`")
        return self._columns.table.frame.iloc[np.sort(self._pairs.rows[self._pairs.rows >= 0])]

    @cached_property
    def index(self) -> pd.Index:
        """Each pair's row in the data as read; with a row per person, that of its first twin."""
        twins = self._pairs.rows[:, :2]
        return self._columns.table.index[run(np.where(twins[:, 0] >= 0, twins[:, 0], twins[:, -1]))]

    @property
    def dropped(self) -> dict[str, int]:
        """How many pairs were dropped on reading, by reason."""
        return dict(self._pairs.dropped)

    @property
    def notes(self) -> list[str]:
        return list(self._pairs.notes)

    @cached_property
    def kind(self) -> Array:
        """Each pair's kind: MZ, DZ, unknown, or a name from `relatedness`."""
        return self._pairs.lookup("kind")

    @property
    def sex_variable(self) -> str | None:
        """The variable that holds the sexes, if there is one beside the zygosity codes."""
        return self._sex or next((name for name in ("sex", "gender") if self.has(name)), None)

    @cached_property
    def sexes(self) -> Sexes:
        columns = self.variable(self.sex_variable) if self.sex_variable else []
        return read_sexes(columns, self._pairs.lookup("sexes"), self.kind == "MZ", self._female)

    def implies(self, name: str) -> bool:
        """Whether `name` is "sex", which no column is called, but which the codes or another column give."""
        return folded(name) == "sex" and not self.has(name) and bool(self.sexes.members.any())

    def coded(self, keys: set[str]) -> Array:
        """Which pairs have one of these values in the zygosity column."""
        return np.array([bool(keys & spellings) for spellings in self._pairs.spellings])[self._pairs.code]

    def has(self, name: str) -> bool:
        return bool(self._columns.exact(name) or (self._pairs.wide and self._columns.members(name, 6)))

    def require(self, name: str) -> None:
        """Stop, with the nearest name, unless the data have this variable or this twin's column of one."""
        by_stem = (split := split_suffix(name)) and not self._pairs.wide and self.has(split[0])
        if not (self.has(name) or by_stem or self.implies(name)):
            if (parts := columns_of(name)) == [name]:
                raise self._columns.unknown(name)
            for part in parts:
                self.require(part)

    def variable(self, name: str, members: int = 0) -> list[pd.Series]:
        """A variable's cleaned values: one series for the pair, or one for each member.

        A trait asks for a number of `members`, and is then looked for among the twins' columns first.
        """
        if folded(name) in self._replaced:
            return self._replaced[folded(name)]
        if self._sex != name and self.implies(name):
            sexes = self.sexes
            return [pd.Series(pd.Categorical.from_codes(own - 1, sexes.names), name=name) for own in sexes.members.T]
        if (name, members) not in self._variables:
            columns, rows = self._columns, self._pairs.rows
            if self._pairs.wide:
                own = columns.exact(name)
                found = ([] if own and not members else columns.members(name, max(members, 2))) or [columns.find(name)]
                parts = [(columns.cleaned(column, name), rows[:, 0]) for column in found]
            else:
                if not columns.exact(name) and columns.members(name, 6):
                    raise DataError(
                        f"'{name}' has a column for each twin, but pairs such as {self._pairs.example} have several "
                        "rows. Keep one row for each pair."
                    )
                cleaned = columns.cleaned(columns.find(name), name)
                parts = [(cleaned, member) for member in rows.T]
            self._variables[name, members] = [_taken(column, places) for column, places in parts]
        return self._variables[name, members]

    def single(self, name: str) -> pd.Series:
        """The column that a whole pair's script calls `name`, however the file spells or lays it out."""
        stem, member = split_suffix(name) or (name, 0)
        by_stem = member and (folded(stem) in self._replaced or (not self._columns.exact(name) and self.has(stem)))
        if by_stem and len(columns := self.variable(stem, max(member, 2))) >= max(member, 2):
            return columns[member - 1]
        return self.pair_values(name, "variable")

    def numbers(self, columns: list[pd.Series], name: str, role: str) -> Array:
        """Cleaned columns as floats (pairs, columns), checked for undeclared missing codes."""
        self.check_labels(columns, name)
        values = side_by_side([as_numbers(column, role) for column in columns])
        if role == "probability" or self._real is None:
            return values
        # pandas copies on write, so a column that still shares its memory with the checked one has not changed.
        known = self._checked.get(name, [])
        if len(known) != len(columns) or not all(map(np.shares_memory, known, columns, strict=True)):
            refuse_codes(name, values, self._real)
            self._checked[name] = [column.copy(deep=False) for column in columns]
        return values

    def is_real(self, value: float) -> bool:
        """Whether the user has vouched for this odd value."""
        return self._real is None or value in self._real

    def check_labels(self, columns: list[pd.Series], name: str) -> None:
        if self._real is not None:
            refuse_labels(name, columns, self._real)

    def sampling_weights(self) -> Array:
        """Each pair's weight, which is 1 if the data name none."""
        weights = np.ones(len(self)) if self.weights is None else self.pair_numbers(self.weights, "weight")
        if (weights < 0).any():
            raise DataError(f"The weights in '{self.weights}' must not be negative. Declare codes with `missing=`.")
        return weights

    def pair_numbers(self, name: str, role: str, pair_mean: bool = False) -> Array:
        """One number for each pair. Where each twin has their own, they must agree unless `pair_mean` is set."""
        values = self.numbers(self.variable(name)[:2], name, role)
        first, second = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
        if not pair_mean and (differ := (second - first > 1e-12 * np.abs(second)) & ~self.set_aside).any():
            gaps = (second - first)[differ]
            remedy = "Take each pair's mean with `pair_mean=True`, or fit a parametric model." * (role == "moderator")
            raise DataError(
                f"The {role} '{name}' differs within {len(gaps):,} of {len(first):,} pairs, by {np.median(gaps):.3g} "
                f"(median) and at most {gaps.max():.3g}; its SD is {np.nanstd(values):.3g}. "
                + (remedy or "Give one value for each pair.")
            )
        return (first + second) / 2

    def pair_values(self, name: str, role: str) -> pd.Series:
        """One cleaned value of any type for each pair. Where each twin has their own, they must agree."""
        columns = self.variable(name)[:2]
        if len(columns) == 1:
            return columns[0]
        if not is_categorical(columns):
            return pd.Series(self.pair_numbers(name, role), name=name)
        which, names = as_categories(columns)
        if (differ := (which >= 0).all(axis=1) & (which[:, 0] != which[:, 1]) & ~self.set_aside).any():
            raise DataError(
                f"The {role} '{name}' differs within {int(differ.sum()):,} pairs. Give one value for each pair."
                + " To leave out opposite-sex pairs, give `opposite_sex=False`." * (name == self.sex_variable)
            )
        return pd.Series(pd.Categorical.from_codes(which.max(axis=1), names, ordered=True), name=name)

    def clusters(self) -> Array | None:
        """Each pair's cluster as a number, with -1 for missing."""
        if self.cluster is None:
            return None
        columns, rows = self._columns.identifiers(self.cluster), self._pairs.rows[:, :2]
        which = identifiers(pd.concat(columns).rename(self.cluster))[0].reshape(len(columns), -1)
        own = np.hstack([np.where(rows >= 0, column[rows], -1) for column in which])
        if (differ := ((own >= 0) & (own != own.max(axis=1, keepdims=True))).any(axis=1)).any():
            raise DataError(
                f"The cluster '{self.cluster}' differs within {int(differ.sum()):,} pairs. Give each pair one value."
            )
        return own.max(axis=1)

    def is_adjusted(self, name: str) -> bool:
        return folded(name) in self._replaced

    def redacted(self, message: str) -> str:
        """A message without its numbers, and without any text that these data hold in a cell or a value label."""
        for other in self._others:
            message = other.redacted(message)
        table, texts = self._columns.table, {self._pairs.example}
        texts |= {str(label) for labels in table.labels.values() for label in labels.values()}
        for _, column in table.frame.items():
            texts |= set() if column.dtype.kind in "biuf" else set(column.dropna().astype(str))
        # Messages tidy the spaces in a cell, and cut a long one short.
        starts = {" ".join(text.split())[:length].strip() for text in texts for length in (30, 40, None)}
        for text in sorted(
            (text for text in starts if text and text.lower() in message.lower()), key=len, reverse=True
        ):
            message = re.sub(rf"(?<!\w){re.escape(text)}(?!\w)", "…", message, flags=re.IGNORECASE)
        return re.sub(r"(?<![\w.])-?\d(?:[\d,.]*\d)?(?:e[-+]?\d+)?", "…", message)

    def excluding(self, excluded: Array, reason: str) -> TwinData:
        """A copy without some pairs, which are counted as dropped."""
        if self._others:
            return self.each(partial(TwinData.excluding, excluded=excluded, reason=reason))
        other, kept = copy.copy(self), np.flatnonzero(~excluded)
        if not kept.size:
            raise DataError(f"No pair is left: all were dropped ({reason}).")
        for cached in ("kind", "sexes", "index"):
            other.__dict__.pop(cached, None)
        other._pairs, other._variables, other._checked = self._pairs.without(excluded, reason), {}, {}
        other._replaced = {
            name: [_taken(column, kept) for column in columns] for name, columns in self._replaced.items()
        }
        other.p_mz, other.set_aside = self.p_mz[kept], self.set_aside[kept]
        return other

    def replacing(self, variables: Mapping[str, Array], note: str) -> TwinData:
        """A copy with new values (pairs, members) for some variables, and a note that results will carry."""
        other = copy.copy(self)
        other._pairs = replace(self._pairs, notes=[*self.notes, note])
        new = {folded(name): [pd.Series(v, name=name) for v in values.T] for name, values in variables.items()}
        other._replaced = self._replaced | new
        return other

    def only(self, names: Iterable[str]) -> TwinData:
        """A copy that holds only these variables and those of the design, light enough to send to a worker."""
        if self._others:
            return self.each(partial(TwinData.only, names=list(names)))
        other = copy.copy(self)
        design = filter(None, (self.weights, self.cluster, self._sex, "sex", "gender"))
        other._columns = self._columns.narrowed([*chain(*([n, *columns_of(n)] for n in names)), *design])
        other._variables, other._checked = {}, {}
        return other

    def fingerprint(self) -> str:
        """A digest that changes if any value, code or count of these data does."""
        table, pairs = self._columns.table, self._pairs
        labels = [table.labels.get(column) for column in table.frame.columns]
        columns = (list(table.frame.columns), [repr(dtype) for dtype in table.frame.dtypes], labels, table.decimal)
        digest = blake2b(
            repr((columns, self.settings, pairs.meanings, pairs.dropped, pairs.notes)).encode(), digest_size=16
        )
        frames = [table.frame, *(column for columns in self._replaced.values() for column in columns)]
        hashes = (pd.util.hash_pandas_object(frame, index=False).to_numpy() for frame in frames)
        for array in (pairs.rows, pairs.code, self.p_mz, *hashes):
            digest.update(array.tobytes())
        digest.update(repr([self.summary, *map(TwinData.fingerprint, self._others)]).encode())
        return digest.hexdigest()

    def without_zygosity(self, p_mz: float | str | None = None) -> TwinData:
        """The same twins with their zygosity hidden.

        Parameters
        ----------
        p_mz
            As in `TwinData`. By default it is the MZ share of same-sex pairs.

        Returns
        -------
        TwinData
        """
        self.need_raw("Hiding the zygosity")
        if self._others:
            return self.each(partial(TwinData.without_zygosity, p_mz=p_mz))
        if p_mz is None:
            twins = np.isin(self.kind, ("MZ", "DZ")) & ~self.sexes.opposite
            if not twins.any():
                raise DataError("No same-sex pair has a known zygosity, so there is none to hide.")
            p_mz = float(np.average(self.kind[twins] == "MZ", weights=np.nan_to_num(self.sampling_weights())[twins]))
        other = self.replacing({}, "Zygosity is hidden.").excluding(np.isin(self.kind, list(self.kins)), "not twins")
        hidden: list[Meaning | None] = [meaning and replace(meaning, kind=UNKNOWN) for meaning in self._pairs.meanings]
        other._pairs = replace(other._pairs, meanings=hidden, spellings=[set() for _ in hidden])
        other.settings = self.settings | {"p_mz": p_mz}
        other.recipe = f"{self.recipe}.without_zygosity({p_mz!r})"
        other._set_chances(p_mz, 0.0)
        return other


def _taken(column: pd.Series, rows: Array) -> pd.Series:
    """The values at `rows`, with -1 giving a missing one."""
    if len(rows) == len(column) and (np.diff(rows) == 1).all() and rows[0] == 0:
        return column
    taken = pd.Series(column.array.take(rows, allow_fill=True), name=column.name)
    taken.attrs = column.attrs
    return taken
