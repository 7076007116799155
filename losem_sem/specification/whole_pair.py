"""A lavaan script for a whole pair, completed with lavaan's defaults."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import combinations

from .. import limits
from ..errors import ModelError
from ..syntax.parser import FREE, Script
from ..syntax.spelling import spelled
from ..syntax.suffixes import sibling_sets, twin_sets
from .cells import Cells, Roles, declare, dummy
from .table import Kin, Layout, PairTable, Variable


def identify(names: Sequence[str]) -> list[Variable]:
    """Which trait and family member each name stands for. A name without a twin suffix is its own trait."""
    known: dict[str, Variable] = {}
    siblings = sibling_sets(names)
    for (stem, _), members in twin_sets(names).items():
        extra = enumerate(siblings.get(stem.casefold(), []), start=max(members) + 1)
        known |= {name: Variable(name, stem, member) for member, name in [*members.items(), *extra]}
    return [known.get(name, Variable(name, name, 0)) for name in names]


def _spelled(group: str) -> str:
    """The zygosity that all codes in a group's name spell, which holds until the data say what it is."""
    kinds = {getattr(spelled(code), "kind", "") for code in group.split("+")}
    return kinds.pop() if len(kinds) == 1 else ""


def _standardise(cells: Cells) -> None:
    """lavaan's `std.lv`: first loadings are free, and each factor's own variance is 1 unless the script fixes it."""
    for name, (first, *_) in cells.loadings().items():
        first.value = FREE if first.value is None else first.value
        variance = cells.add(name, "~~", name)
        variance.value = 1.0 if variance.value is None else variance.value


def _single_indicators(cells: Cells) -> None:
    """A factor's only indicator, observed or latent, has no residual unless it is ordinal or serves another too."""
    ordinal = {cell.lhs for cell in cells.having("|")}
    times_indicator = Counter(cell.rhs for cell in cells.having("=~"))
    for first, *others in cells.loadings().values():
        if not others and times_indicator[first.rhs] == 1 and first.rhs not in ordinal:
            cells.add(first.rhs, "~~", first.rhs, value=0.0)


def _sem_defaults(cells: Cells, roles: Roles) -> None:
    """What `lavaan::sem` adds to a multiple-group script."""
    loadings = cells.loadings()
    times_indicator = Counter(cell.rhs for cell in cells.having("=~"))
    for first, *_ in loadings.values():
        if first.value is None:
            first.value = 1.0 if first.start is None else first.start
    for name in roles.observed + roles.latent:
        cells.add(name, "~~", name)
    outcomes = {cell.lhs for cell in cells.having("~")}
    predictors = {cell.rhs for cell in cells.having("~")}
    exogenous = [name for name in roles.latent if name not in outcomes and name not in times_indicator]
    final = [name for name in roles.latent + roles.observed if name in outcomes - predictors - set(times_indicator)]
    for first_name, second_name in [*combinations(exogenous, 2), *combinations(final, 2)]:
        cells.add(first_name, "~~", second_name)
    for name in roles.observed:
        cells.add(name, "~1")


def build(
    script: Script, roles: Roles, groups: Sequence[str], added: Sequence[str], layout: Layout, sem: bool, std_lv: bool
) -> PairTable:
    """The table of a script. `added` covariates get one slope per trait, equal across twins and groups."""
    for command in script.commands:
        if command.name in ("ordinal", "saturated", "by_sex", "by_zygosity", "opposite_sex", "siblings"):
            raise command.at.error(
                f"`{command.name}:` belongs to one-twin syntax, and a script with groups cannot use it."
            )
    for term in script.terms.values():
        for label in term.modifiers.get("label", ()):
            if label == "pi" or re.fullmatch(r"\.p\d+\.", str(label)):
                raise term.at.error(f"'{label}' has a meaning of its own in lavaan. Write a number, or another label.")
    observed, known = identify(roles.observed), {kin.name: kin for kin in layout.kins}
    covariates = {
        dummy(name, level): Variable(dummy(name, level), name, 0, level)
        for name in roles.covariates
        for level in layout.covariate(name).levels
    }
    by_group = {}
    for index, group in enumerate(groups):
        cells = by_group[group] = Cells.written(script, index, len(groups))
        for cell in cells.having("|"):  # thresholds take the place of the intercept
            cells.add(cell.lhs, "~1", value=0.0)
        if sem:
            _single_indicators(cells)
        if std_lv:
            _standardise(cells)
        if sem:
            _sem_defaults(cells, roles)
        cells.spread_levels(roles.covariates, layout)
        if len(cells) * len(groups) > limits.CELLS:
            raise ModelError(f"With lavaan's defaults the groups are past the limit of {limits.CELLS:,} cells.")
        for name in added:
            for level in layout.covariate(name).levels:
                for variable in observed:
                    member = variable.member * layout.covariate(name).per_member
                    if (
                        not variable.member
                        and layout.sex
                        and name == layout.sex.covariate
                        and script.operands("groups")
                    ):
                        continue  # the twins' sexes say nothing of a parent
                    column = dummy(name, level) + (f"_T{member}" if member else "")
                    covariates[column] = Variable(column, name, member, level)
                    cells.add(variable.name, "~", column, label=f"{variable.trait}~{dummy(name, level)}")
    rows, parameters, labels = declare(by_group, script, covariates, variance_floor=-math.inf)
    table = PairTable(
        kins=tuple(
            Kin(group, zygosity=known[group].zygosity if group in known else _spelled(group)) for group in groups
        ),
        observed=tuple(observed),
        covariates=tuple(covariates.values()),
        rows=tuple(rows),
        parameters=tuple(parameters.values()),
        labels=tuple(labels.items()),
        sources=tuple(roles.sources.items()),
        whole_pair=True,
        decomposed=not script.operands("components"),
        sex=layout.sex,
    )
    _check_order(table)
    return table


def _check_order(table: PairTable) -> None:
    """Refuse a script in which DZ twins share more of a factor than MZ twins, or not what its source says."""
    sources = dict(table.sources)
    sharing: dict[tuple[str, str], dict[str, float]] = {}
    for row in table.rows:
        if row.op == "~~" and row.lhs != row.rhs and row.lhs in table.latent and (row.value.number or 0) > 0:
            sharing.setdefault(row.ends, {})[table.kins[row.group].zygosity] = row.value.number or 0
    for (first, second), values in sharing.items():
        if {"MZ", "DZ"} <= values.keys():
            stated = f"`{first} ~~ {second}` is {values['MZ']:g} for MZ and {values['DZ']:g} for DZ pairs"
            if values["MZ"] < values["DZ"]:
                raise ModelError(f"{stated}. List `groups` in the order of the script's c(...).")
            if (
                first in sources
                and (sources[first] in "AD") != (values["MZ"] > values["DZ"])
                and table.reach[first] != table.reach[second]
            ):
                raise ModelError(f"{stated}, which does not suit its source line. Check additive: and shared:.")
