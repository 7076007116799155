"""`TwinModel`: a user's syntax and the options that go with it."""

import copy
import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from .. import limits
from ..errors import ModelError, choose, suggestion
from ..support import checked, decode, listed, printable
from ..syntax.parser import Script, parse
from ..syntax.suffixes import folded
from . import one_twin, whole_pair
from .builder import double, sexed_equations
from .cells import Roles
from .equations import apply_equations
from .saturated import saturate
from .semopy_text import semopy_text
from .table import BY_SEX, DZ, MZ, Layout, PairTable

Names = tuple[str, ...]


def read_syntax(source: str | os.PathLike[str]) -> str:
    """`source` itself, or the text of the file that it names."""
    if isinstance(source, str) and re.search(r"\n|.~|: ", source) and not os.path.isfile(source):
        return source.replace("\r\n", "\n").replace("\r", "\n")
    if not isinstance(source, str | os.PathLike) or not os.path.isfile(path := os.path.expanduser(source)):
        raise ModelError(
            f"{str(source)[:200]!r} is neither model syntax nor a file. See `losem models` for the library."
        )
    with open(path, "rb") as file:
        text = decode(file.read(4 * limits.SYNTAX_CHARACTERS + 8))
    if text is None:
        raise ModelError(f"{path} is not a text file. Save the model as plain text.")
    return "\n".join(text.splitlines())


def names(value: str | Sequence[str] | None) -> tuple[str, ...]:
    """One name or several, as a tuple without repeats."""
    return tuple(dict.fromkeys(map(str, listed(value))))


@lru_cache(maxsize=64)
def _read(syntax: str) -> tuple[Script, Roles]:
    script = parse(syntax)
    return script, Roles.of(script)


@lru_cache(maxsize=64)
def _table(
    syntax: str, groups: Names, added: Names, sem: bool, std_lv: bool, sex_means: bool, layout: Layout
) -> PairTable:
    script, roles = _read(syntax)
    equations = script.equations
    if layout.sex and layout.sex.covariate not in (*added, *roles.covariates):
        added = (*added, layout.sex.covariate)
    if groups:
        return apply_equations(whole_pair.build(script, roles, groups, added, layout, sem, std_lv), equations)
    twin = one_twin.build(script, roles, added, layout, sex_means)
    table = double(twin, layout, equations)
    return saturate(table) if twin.saturated else apply_equations(table, sexed_equations(equations, twin.by_sex))


class TwinModel:
    """A twin model, from one twin's syntax or from a whole pair's lavaan script.

    Parameters
    ----------
    syntax
        The text, or a path to it.
    groups
        For a whole pair's script: its groups, in the order of each `c(...)`. Each is "MZ", "DZ", a value
        of the zygosity column, or a list of such values.
    covariates
        Columns on which every trait is regressed, beside any that the syntax names.
    sex_means
        Whether each sex has its own mean or thresholds, where the data give the sexes. A whole pair's script
        stays as it is written.
    ordinal
        Whether the trait is ordinal, or its categories from lowest to highest. By default a trait is
        ordinal if it has two values or is an ordered categorical.
    kurtosis
        The excess kurtosis of pair differences within a zygosity, or "estimate". It matters when zygosity
        is unknown. The default is the normal model.
    defaults
        "sem" for the defaults of `lavaan::sem`, or "lavaan" for those of `lavaan::lavaan`.
    std_lv
        lavaan's `std.lv`, for a whole pair's script: factor variances are 1, and first loadings are free.
    name
        What summaries call the model.

    Examples
    --------
    >>> TwinModel("A =~ a*bmi; E =~ e*bmi; additive: A; unique: E").traits
    ['bmi']
    """

    @checked
    def __init__(
        self,
        syntax: str | os.PathLike[str],
        *,
        groups: Sequence[Any] | None = None,
        covariates: str | Sequence[str] | None = None,
        sex_means: bool = True,
        ordinal: bool | Sequence[Any] | None = None,
        kurtosis: float | str = 0.0,
        defaults: str = "sem",
        std_lv: bool = False,
        name: str | None = None,
    ) -> None:
        self.syntax = read_syntax(syntax)
        self.name = name or ("custom" if isinstance(syntax, str) and not os.path.isfile(syntax) else Path(syntax).stem)
        self.groups = [list(g) if isinstance(g, list | tuple) else [g] for g in ([] if groups is None else groups)]
        self.group_names = tuple("+".join(map(str, group)) for group in self.groups)
        if len(set(self.group_names)) != len(self.groups) or len(self.groups) > limits.CATEGORIES:
            raise ModelError(f"`groups` is a list of up to {limits.CATEGORIES} different groups, such as ['MZ', 'DZ'].")
        self.defaults = choose("defaults", defaults, ["sem", "lavaan"])
        self.std_lv = bool(std_lv)
        if std_lv and not self.groups:
            raise ModelError("`std_lv` belongs to a whole pair's script. In one-twin syntax sources have variance 1.")
        self.added, self.sex_means = names(covariates), bool(sex_means)
        self.kurtosis = kurtosis if kurtosis == "estimate" else limits.number("kurtosis", kurtosis, 0, 10)
        script, roles = _read(self.syntax)
        self.ordinal = True if ordinal is None and script.operands("ordinal") else ordinal
        self.by_sex = bool(script.operands("by_sex") or script.operands("opposite_sex"))
        self.covariates = list(dict.fromkeys([*roles.covariates, *self.added]))
        for covariate in self.added:
            if covariate in roles.observed + roles.latent:
                raise ModelError(f"'{covariate}' is a trait or factor of the model, so it cannot be a covariate too.")
        if (count := len(self.covariates)) > limits.COVARIATE_COLUMNS:
            raise ModelError(f"The model has {count} covariates; the limit is {limits.COVARIATE_COLUMNS}.")
        spellings = Counter(map(folded, roles.observed))
        if twice := [name for name in roles.observed if spellings[folded(name)] > 1]:
            raise ModelError(
                f"{' and '.join(twice[:2])} differ only in case, so they would read one column. Use one spelling."
            )
        self.traits = self.table().traits
        if len(self.table().observed) > limits.TRAITS * 3:
            raise ModelError(f"The model is past the limit of {limits.TRAITS * 3} observed variables in a family.")

    def table(self, layout: Layout | None = None) -> PairTable:
        """The parameter table for data of this layout; by default MZ and DZ pairs with numeric covariates."""
        layout = layout or Layout(BY_SEX if self.by_sex else (MZ, DZ))
        how = (self.group_names, self.added, self.defaults == "sem", self.std_lv, self.sex_means)
        return _table(self.syntax, *how, layout)

    def without_covariate(self, name: str) -> "TwinModel":
        """The model without this one of its `covariates=`, for an analysis that takes out that effect itself."""
        added = tuple(added for added in self.added if folded(added) != folded(name))
        return self.changed(added=added, covariates=list(dict.fromkeys([*_read(self.syntax)[1].covariates, *added])))

    def changed(self, **options: Any) -> "TwinModel":
        other = copy.copy(self)
        vars(other).update(options)
        return other

    def parameter_table(self) -> pd.DataFrame:
        """Every cell of the whole pair's model: group, lhs, op, rhs and value."""
        table = self.table()
        cells = [
            (table.kins[r.group].name, r.lhs, r.op, r.rhs, table.named.get(r.value, repr(r.value))) for r in table.rows
        ]
        return pd.DataFrame(cells, columns=["group", "lhs", "op", "rhs", "value"])

    def semopy_syntax(self, group: str) -> str:
        """The semopy text of one group."""
        return semopy_text(self.table(), group_number(self.table(), group)).text

    def __str__(self) -> str:
        return printable(self.syntax)

    def __repr__(self) -> str:
        return printable(f"<TwinModel {self.name}: {', '.join(self.traits)}>\n{self.syntax}")


def group_number(table: PairTable, group: object) -> int:
    known = [kin.name.casefold() for kin in table.kins]
    if str(group).casefold() not in known:
        raise ModelError(f"The model has no group '{group}'. {suggestion(group, [kin.name for kin in table.kins])}")
    return known.index(str(group).casefold())
