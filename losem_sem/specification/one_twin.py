"""One twin's syntax, completed with its defaults."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

from .. import limits
from ..errors import ModelError, listing
from ..syntax.algebra import ONE, Poly, symbol, total
from ..syntax.parser import Script
from .cells import Cells, Roles, declare, dummy, free_labels
from .table import Layout, Parameter, Row, Variable


@dataclass(frozen=True)
class OneTwin:
    """The model of one person. A covariate's `member` is 1 if each person has their own value."""

    traits: list[str]
    covariates: list[Variable]
    sources: dict[str, str]
    rows: list[Row]
    parameters: dict[str, Parameter]
    labels: dict[str, Poly]
    by_sex: list[str]
    by_zygosity: list[str]
    opposite_sex: list[str]
    members: int
    saturated: bool


def _defaults(cells: Cells, roles: Roles) -> None:
    paths = [cell for cell in cells.having("=~", "~") if not (cell.fixed and cell.value == 0)]
    causes: dict[str, list[str]] = {}
    for cell in paths:
        causes.setdefault(cell.key[1], []).append(cell.key[2])
    for name in roles.latent:
        if name not in roles.sources and not set(causes.get(name, ())) - set(roles.covariates):
            at = next(cell for cell in cells.values() if name in (cell.lhs, cell.rhs))
            raise at.error(
                f"Nothing says how far twins share '{name}'. Name its source with a line such as `additive: {name}`"
                " (or dominant, shared, unique). If this script is for a whole pair, give `groups=['MZ', 'DZ']`."
            )
    for name in roles.latent + roles.observed:
        if name in roles.sources:
            cells.add(name, "~~", name, value=1.0)
        else:
            has_unique = any(roles.sources.get(cause) == "E" for cause in causes.get(name, ()))
            cells.add(name, "~~", name, value=0.0 if has_unique else None)
    known_size = {cell.lhs for cell in cells.having("~~") if cell.lhs == cell.rhs and cell.fixed and cell.value}
    scaled = known_size | {cell.key[1] for cell in paths if cell.fixed and cell.key[2] in known_size}
    scaled |= {cell.key[2] for cell in paths if cell.fixed}
    for name, (first, *_) in cells.loadings().items():
        if name not in scaled and first.value is None:
            first.value = 1.0
    for cell in cells.having("~~"):
        first_source, second_source = (roles.sources.get(name, "E") for name in (cell.lhs, cell.rhs))
        if first_source != second_source and not (cell.fixed and cell.value == 0):
            raise cell.error("Different sources cannot covary in one-twin syntax. Write the whole pair, with groups.")


def _members(script: Script) -> int:
    for command in script.commands:
        if command.name == "siblings":
            if command.numbers[0] not in range(limits.SIBLINGS + 1):
                raise command.at.error(f"`siblings:` takes a whole number from 0 to the limit of {limits.SIBLINGS}.")
            if script.operands("by_sex") or script.operands("opposite_sex"):
                raise command.at.error("Siblings cannot join a sex-limitation model. Use sex as a covariate.")
            return 2 + int(command.numbers[0])
    return 2


def build(script: Script, roles: Roles, added: Sequence[str], layout: Layout, sex_means: bool) -> OneTwin:
    """The person's model. The `added` covariates act wherever a mean is free."""
    cells = Cells.written(script, 0, 1)
    for cell in cells.having("|", "~*~"):
        raise cell.error("Thresholds and scale factors belong to a whole pair's script. Here, write `ordinal: trait`.")
    saturated = bool(script.operands("saturated"))
    if saturated and (
        roles.latent or script.equations or any(c.op != "~" or c.rhs in roles.observed for c in cells.values())
    ):
        raise script.operands("saturated")[0].error("A saturated model takes only regressions on covariates beside it.")
    if not saturated and not roles.sources:
        raise ModelError(
            "The syntax names no source. For one twin, add lines such as `additive: A` and `unique: E`. "
            "For a whole pair's lavaan script, name its groups, as in `groups=['MZ', 'DZ']`."
        )
    if len(roles.observed) > limits.TRAITS:
        raise ModelError(f"The model has {len(roles.observed)} traits; the limit is {limits.TRAITS}.")
    _defaults(cells, roles)
    for trait in roles.observed:
        cells.add(trait, "~1")
    for outcome, name in product(cells.with_free_means(roles), added):
        cells.add(outcome, "~", name)
    names = list(dict.fromkeys([*roles.covariates, *added]))
    cells.spread_levels(names, layout)
    covariates = [
        Variable(dummy(name, level), name, int(layout.covariate(name).per_member), level)
        for name in names
        for level in layout.covariate(name).levels
    ]
    rows, parameters, labels = declare({"": cells}, script, [c.name for c in covariates], variance_floor=0.0)
    by_sex = [token.text for token in free_labels(script.operands("by_sex"), parameters)]
    if sex_means and (by_sex or script.operands("opposite_sex")):
        by_sex += [name for name, parameter in parameters.items() if parameter.kind == "mean" and name not in by_sex]
    for row in rows:
        if row.op == "~~" and roles.sources.get(row.lhs, "E") != "E" and row.value.name in by_sex:
            raise ModelError(
                f"'{row.value.name}' is a variance or covariance of a shared source. Let its paths differ by sex."
            )
    for token in free_labels(script.operands("by_zygosity"), parameters):
        if token.text in by_sex or _members(script) > 2:
            raise token.error("A label that differs by zygosity cannot differ by sex too, nor belong to siblings.")
    by_zygosity = [token.text for token in script.operands("by_zygosity")]
    for token in script.operands("opposite_sex"):
        if roles.sources.get(token.text, "E") == "E":
            raise token.error(f"`opposite_sex:` takes factors that twins share: {listing(roles.sources)}.")
    opposite, members = [token.text for token in script.operands("opposite_sex")], _members(script)
    return OneTwin(
        roles.observed,
        covariates,
        roles.sources,
        rows,
        parameters,
        labels,
        by_sex,
        by_zygosity,
        opposite,
        members,
        saturated,
    )


def definite_blocks(twin: OneTwin, taken: set[str]) -> tuple[dict[str, Poly], list[Parameter]]:
    """Roots for the covariance and correlation matrices whose cells are all free, which keep them definite.

    This does for a matrix what the bound at zero does for one variance. Labels in `taken` are left alone.
    """
    cells = {frozenset(row.ends): row.value for row in twin.rows if row.op == "~~" and row.value}
    uses = [row.value.name for row in twin.rows]

    def free(pair: set[str], lower: float) -> bool:
        name = cells.get(frozenset(pair), ONE).name
        if name is None or name in taken or uses.count(name) > 1:
            return False
        return (twin.parameters[name].lower, twin.parameters[name].upper) == (lower, math.inf)

    values: dict[str, Poly] = {}
    roots: list[Parameter] = []
    variables = [row.lhs for row in twin.rows if row.op == "~~" and row.lhs == row.rhs]
    for name in variables:
        block = [other for other in variables if other == name or frozenset({name, other}) in cells]
        closed = all(pair <= set(block) or pair.isdisjoint(block) for pair in cells)
        if len(block) < 2 or block[0] != name or not closed:
            continue
        if not all(free({first, second}, -math.inf) for first, second in combinations(block, 2)):
            continue
        unit = all(cells.get(frozenset({member})) == ONE for member in block)
        if not unit and not all(free({member}, 0.0) for member in block):
            continue
        factor = [_root_row(block[: i + 1], unit, roots) for i in range(len(block))]
        for i, first in enumerate(block):
            for j, second in enumerate(block[: i + 1 - unit]):
                label = str(cells[frozenset({first, second})].name)
                values[label] = total(a * b for a, b in zip(factor[i], factor[j], strict=False))
    return values, roots


def _root_row(names: list[str], unit: bool, roots: list[Parameter]) -> list[Poly]:
    """The last name's row of a Cholesky factor. Angles give the rows of a correlation matrix length 1."""
    row, left = [], ONE
    for other in names[: len(names) - unit]:
        name = f"root({names[-1]}, {other})"
        roots.append(Parameter(name, "unit" if unit else "root", (names[-1], other), start=0.3 if unit else None))
        row.append(left * symbol(name).apply("sin") if unit else symbol(name))
        left = left * symbol(name).apply("cos")
    return [*row, left] if unit else row
