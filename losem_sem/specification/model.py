"""`TwinModel`: a user's syntax and the options that go with it."""

import copy
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..errors import ModelError, choose, suggestion
from ..support import checked, decode, listed, printable
from ..syntax.parser import Script, parse
from ..syntax.products import columns_of, crossed
from ..syntax.suffixes import folded
from ..syntax.tokens import bare, quoted
from . import one_twin, whole_pair
from .builder import double, sexed_equations
from .cells import Roles
from .equations import apply_equations
from .moderated import by_source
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
    table = replace(double(twin, layout, equations), decomposed=not script.operands("components"))
    return saturate(table) if twin.saturated else apply_equations(table, sexed_equations(equations, twin.by_sex))


def _of_trait(option: Any, trait: str) -> Any:
    """An option that is the same for all traits, or a mapping by trait."""
    if not isinstance(option, Mapping):
        return option
    return next((value for name, value in option.items() if folded(str(name)) == folded(trait)), None)


def _by_name(ordinal: Any, traits: Sequence[str]) -> Any:
    """`ordinal` as a mapping, if it is the names of some traits."""
    named = [] if isinstance(ordinal, Mapping) else listed(ordinal)
    if named and all(isinstance(name, str) and folded(name) in map(folded, traits) for name in named):
        return dict.fromkeys(named, True)
    return ordinal


def for_traits(options: Mapping[str, Any], traits: Sequence[str], others: Sequence[str]) -> dict[str, Any]:
    """The options of a model of some `traits`, without what they say of `others` that are analysed beside it."""
    options = {key: _by_name(value, others) if key == "ordinal" else value for key, value in options.items()}
    apart = set(map(folded, others)) - set(map(folded, traits))
    return {
        key: {name: own for name, own in value.items() if folded(str(name)) not in apart}
        if isinstance(value, Mapping)
        else value
        for key, value in options.items()
    }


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
        Columns on which every trait is regressed, beside any that the syntax names; or terms such as "age^2",
        "age:sex" and "age*sex".
    sex_means
        Whether each sex has its own mean or thresholds, where the data give the sexes. A script that is given
        `groups` here stays as it is written.
    ordinal
        Whether the traits are ordinal, or their categories from lowest to highest; or either, by trait; or which
        are. By default a trait is ordinal if it is an ordered categorical, or has two values or up to five integers.
    floor, ceiling
        A score at which the continuous traits are censored, or one for each such trait.
    scale
        "measured", or "normal" for the increasing rescaling that makes each continuous trait normal. That is the
        default only where zygosity is uncertain.
    kurtosis
        The excess kurtosis of pair differences within a zygosity, or "estimate". It matters when zygosity
        is unknown. By default the estimates assume none, and the intervals allow for what real twins show.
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
        ordinal: bool | str | Sequence[Any] | Mapping[str, Any] | None = None,
        floor: float | Mapping[str, float] | None = None,
        ceiling: float | Mapping[str, float] | None = None,
        scale: str | None = None,
        kurtosis: float | str | None = None,
        defaults: str = "sem",
        std_lv: bool = False,
        name: str | None = None,
    ) -> None:
        self.syntax = read_syntax(syntax)
        self.name = name or ("custom" if isinstance(syntax, str) and not os.path.isfile(syntax) else Path(syntax).stem)
        script, roles = _read(self.syntax)
        self.as_written = groups is not None and bool(len(groups)) and not script.operands("groups")
        groups = [token.text for token in script.operands("groups")] if groups is None else groups
        self.groups = [list(g) if isinstance(g, list | tuple) else [g] for g in groups]
        self.group_names = tuple("+".join(map(str, group)) for group in self.groups)
        if len(set(self.group_names)) != len(self.groups) or len(self.groups) > limits.CATEGORIES:
            raise ModelError(f"`groups` is a list of up to {limits.CATEGORIES} different groups, such as ['MZ', 'DZ'].")
        self.defaults = choose("defaults", defaults, ["sem", "lavaan"])
        self.std_lv = bool(std_lv)
        if std_lv and not self.groups:
            raise ModelError("`std_lv` belongs to a whole pair's script. In one-twin syntax sources have variance 1.")
        self.added, self.sex_means = crossed(names(covariates)), bool(sex_means)
        self.kurtosis = kurtosis if kurtosis in ("estimate", None) else limits.number("kurtosis", kurtosis, 0, 10)
        self.ordinal, self.floor, self.ceiling = ordinal, floor, ceiling
        self.scale = scale and choose("scale", scale, ["measured", "normal"])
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
        self.ordinal = _by_name(ordinal, self.traits)
        for option, given in (("ordinal", ordinal), ("floor", floor), ("ceiling", ceiling)):
            for trait in given if isinstance(given, Mapping) else ():
                if folded(str(trait)) not in map(folded, self.traits):
                    raise ModelError(
                        f"`{option}` names '{trait}', which is no trait here. {suggestion(trait, self.traits)}"
                    )
        for trait in self.traits:
            if not np.diff(self.limits(trait)) > 0:
                raise ModelError(f"The floor of '{trait}' must lie below its ceiling.")
        if len(self.table().observed) > limits.TRAITS * 3:
            raise ModelError(f"The model is past the limit of {limits.TRAITS * 3} observed variables in a family.")

    def ordinal_of(self, trait: str) -> bool | Sequence[Any] | None:
        """Whether the options or the syntax make a trait ordinal, or its categories; None if they leave it open."""
        table, given = self.table(), _of_trait(self.ordinal, trait)
        given = bool(given) if isinstance(given, np.bool_) else given
        if isinstance(given, str) or not isinstance(given, bool | Sequence | None):
            raise ModelError(f"`ordinal` takes True, False or a list of categories for '{trait}', not {given!r}.")
        if any(variable.trait == trait and variable.name in table.thresholds for variable in table.observed):
            return given or True
        declared = trait in (token.text for token in _read(self.syntax)[0].operands("ordinal"))
        return True if given is None and declared else given

    def limits(self, trait: str, everyone: bool = True) -> tuple[float, float]:
        """A trait's floor and ceiling, which may be infinite. One that is for `everyone` may be left out."""
        given = (
            _of_trait(end, trait) if everyone or isinstance(end, Mapping) else None
            for end in (self.floor, self.ceiling)
        )
        floor, ceiling = (
            sign * np.inf if end is None else limits.number("A floor or ceiling", end, -1e300, 1e300)
            for sign, end in zip((-1, 1), given, strict=True)
        )
        return floor, ceiling

    def table(self, layout: Layout | None = None) -> PairTable:
        """The parameter table for data of this layout; by default MZ and DZ pairs with numeric covariates."""
        how = (self.group_names, self.added, self.defaults == "sem", self.std_lv, self.sex_means)
        return _table(self.syntax, *how, layout or self._layout())

    def without_covariate(self, name: str) -> TwinModel:
        """The model without this one of its `covariates=`, for an analysis that takes out that effect itself.

        That covers its powers, and where each sex has its own mean, its products with sex.
        """
        covered = [{folded(name)}, {folded(name), "sex"} if self.sex_means and not self.as_written else None]
        added = tuple(
            a for a in self.added if folded(a) != folded(name) and set(map(folded, columns_of(a))) not in covered
        )
        return self.changed(added=added, covariates=list(dict.fromkeys([*_read(self.syntax)[1].covariates, *added])))

    @checked
    def drop(self, *labels: str | Sequence[str]) -> TwinModel:
        """A new model in which these parameters are zero.

        Parameters
        ----------
        labels
            Labels, or sources such as "C" for all of their parameters.

        Returns
        -------
        TwinModel

        Examples
        --------
        >>> import losem_sem as ls
        >>> ls.model("ace", "bmi").drop("c").name
        'ace without c'
        """
        asked, table = [name for item in labels for name in names(item)], self.table(self._layout(definite=False))
        sources = {source: own for source, own in by_source(table).items() if source not in dict(table.labels)}
        for token in _read(self.syntax)[0].operands("by_zygosity"):
            sources[token.text] = [f"{token.text}_mz", f"{token.text}_dz"]
        if "rA_opposite_sex" in dict(table.labels):
            sources["A"] = [*sources.get("A", ()), "rA_opposite_sex"]
        lines = [f"{quoted(label)} == 0" for name in asked for label in sources.get(name, [name])]
        return self._constrained(lines, f"without {', '.join(asked)}")

    @checked
    def equate(self, *labels: str | Sequence[str]) -> TwinModel:
        """A new model in which these parameters are equal.

        Parameters
        ----------
        labels
            Two or more labels; or lists of them, each of which is a set of its own.

        Returns
        -------
        TwinModel

        Examples
        --------
        >>> import losem_sem as ls
        >>> ls.model("sex_limitation", "bmi").equate(["a1_f", "a1_m"], ["e1_f", "e1_m"]).name
        'sex_limitation with a1_f = a1_m, e1_f = e1_m'
        """
        sets = [names(listed(own)) for own in ([labels] if all(isinstance(item, str) for item in labels) else labels)]
        if min(map(len, sets)) < 2:
            raise ModelError("To equate parameters, name two or more different labels.")
        lines = [f"{quoted(first)} == {quoted(other)}" for first, *others in sets for other in others]
        return self._constrained(lines, f"with {', '.join(map(' = '.join, sets))}")

    def _constrained(self, lines: list[str], words: str) -> TwinModel:
        if not lines:
            raise ModelError("Name a label or a source to drop.")
        other = self.changed(
            syntax="\n".join([bare(self.syntax).rstrip(), "", *lines, ""]), name=f"{self.name} {words}"
        )
        other.table()
        return other

    def _layout(self, definite: bool = True) -> Layout:
        return Layout(BY_SEX if self.by_sex else (MZ, DZ), definite=definite)

    def changed(self, **options: Any) -> TwinModel:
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
