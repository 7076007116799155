"""One group's cells while defaults are applied, and their passage into rows and parameters."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from .. import limits
from ..errors import ModelError, suggestion
from ..syntax.algebra import Poly, constant, symbol
from ..syntax.parser import FREE, SOURCES, Script, cell_key
from ..syntax.tokens import Token
from .table import Layout, Parameter, Row


@dataclass
class Cell:
    """`value` is a fixed number, FREE for NA, or None where the syntax leaves it to the defaults."""

    lhs: str
    op: str
    rhs: str
    at: Token | None = None
    value: Any = None
    label: Any = None
    start: Any = None
    lower: Any = None
    upper: Any = None

    @property
    def fixed(self) -> bool:
        return self.value is not None and self.value is not FREE

    @property
    def key(self) -> tuple[str, ...]:
        return cell_key(self.lhs, self.op, self.rhs)

    @property
    def spelling(self) -> str:
        return f"{self.lhs}{self.op}{'t' * (self.op == '|')}{self.rhs}"

    def error(self, message: str) -> ModelError:
        return self.at.error(message) if self.at else ModelError(message)


class Cells(dict[tuple[str, ...], Cell]):
    """The cells of one group, by `cell_key`."""

    @classmethod
    def written(cls, script: Script, group: int, groups: int) -> Cells:
        cells = cls()
        for key, term in script.terms.items():
            for items in term.modifiers.values():
                if len(items) not in (1, groups):
                    raise term.at.error(
                        f"c(...) has {len(items)} items, but `groups` names {groups}."
                        if groups > 1
                        else "c(...) belongs to a whole pair's script. Name its groups, as in `groups=['MZ', 'DZ']`."
                    )
            given = {kind: items[group % len(items)] for kind, items in term.modifiers.items()}
            cells[key] = Cell(term.lhs, term.op, term.rhs, term.at, **given)
        return cells

    def add(self, lhs: str, op: str, rhs: str = "", value: float | None = None, label: str | None = None) -> Cell:
        """The cell, which is made with this default value if the syntax has not written it."""
        return self.setdefault(cell_key(lhs, op, rhs), Cell(lhs, op, rhs, value=value, label=label))

    def having(self, *ops: str) -> list[Cell]:
        return [cell for cell in self.values() if cell.op in ops]

    def loadings(self) -> dict[str, list[Cell]]:
        factors: dict[str, list[Cell]] = {}
        for cell in self.having("=~"):
            factors.setdefault(cell.lhs, []).append(cell)
        return factors

    def with_free_means(self, roles: Roles) -> list[str]:
        """The traits; but for one whose intercept is fixed, any factors of it that have a free mean instead."""
        free, found = {cell.lhs for cell in self.having("~1") if not cell.fixed}, []
        for trait in roles.observed:
            factors = [cell.lhs for cell in self.having("=~") if cell.rhs == trait and cell.lhs in free]
            found += factors if factors and trait not in free else [trait]
        return list(dict.fromkeys(found))

    def spread_levels(self, covariates: Collection[str], layout: Layout) -> None:
        """Give each categorical covariate a regression for every category after the first."""
        for cell in self.having("~"):
            if cell.rhs in covariates and (levels := layout.covariate(cell.rhs).levels) != (None,):
                del self[cell.key]
                for level in levels:
                    label = cell.label and (dummy(cell.label, level) if len(levels) > 1 else cell.label)
                    copy = replace(cell, rhs=dummy(cell.rhs, level), label=label)
                    self[copy.key] = copy


def dummy(name: str, level: str | None) -> str:
    return name if level is None else f"{name}[{level}]"


@dataclass(frozen=True)
class Roles:
    """The variables of a script, in their order of appearance. Covariates are conditioned on."""

    latent: list[str]
    observed: list[str]
    covariates: list[str]
    sources: dict[str, str]

    @classmethod
    def of(cls, script: Script) -> Roles:
        terms = script.terms.values()
        latent = {term.lhs for term in terms if term.op == "=~"} | {t.text for t in script.operands("latent")}
        modelled = {term.lhs for term in terms} | {term.rhs for term in terms if term.op in ("=~", "~~")}
        modelled |= {token.text for token in script.operands("saturated")}
        predictors = {term.rhs for term in terms if term.op == "~"}
        names = list(dict.fromkeys(token.text for token in script.variables))
        sources: dict[str, str] = {}
        for command, source in SOURCES.items():
            for token in script.operands(command):
                if token.text not in latent:
                    raise token.error(
                        f"'{token.text}' is not a factor; give it a line like `{token.text} =~ trait`. "
                        + suggestion(token.text, sorted(latent))
                    )
                if sources.setdefault(token.text, source) != source:
                    raise token.error(f"'{token.text}' is named as two sources. Keep one.")
        for token in script.variables:
            if token.text not in modelled | predictors:
                raise token.error(f"'{token.text}' is in no line of the model. {suggestion(token.text, modelled)}")
        observed = [name for name in names if name in modelled and name not in latent]
        if not observed:
            raise ModelError("The syntax has no observed trait. Start from `losem models ace`.")
        covariates = [name for name in names if name not in modelled and name not in latent]
        return cls([name for name in names if name in latent], observed, covariates, sources)


def _kind(cell: Cell, covariates: Collection[str]) -> str:
    if cell.op == "~~":
        return "variance" if cell.lhs == cell.rhs else "covariance"
    if cell.op == "~":
        return "slope" if cell.rhs in covariates else "regression"
    return {"=~": "loading", "|": "threshold", "~*~": "unit"}.get(cell.op, "mean")


def declare(
    groups: Mapping[str, Cells], script: Script, covariates: Collection[str], variance_floor: float
) -> tuple[list[Row], dict[str, Parameter], dict[str, Poly]]:
    """The rows, free parameters and labels of finished cells. A label that is fixed once is fixed everywhere."""
    everywhere = [(g, name, cell) for g, (name, cells) in enumerate(groups.items()) for cell in cells.values()]
    mentioned = {cell.label for _, _, cell in everywhere}
    labels: dict[str, Poly] = {}
    for g, name, cell in everywhere:
        # The other end of an equal("F=~y"), which lavaan calls F=~y.g2 in the second group.
        spellings = [cell.spelling, f"{cell.rhs}~~{cell.lhs}"][: 1 + (cell.op == "~~")]
        for target in {spelling + f".g{g + 1}" * bool(g) for spelling in spellings} & mentioned:
            if cell.label not in (None, target):
                raise cell.error(f"equal() points at '{target}', which has the label '{cell.label}'. Use that label.")
            cell.label = target
        if cell.label is None and not cell.fixed:
            cell.label = cell.spelling + (f" ({name})" if len(groups) > 1 else "")
        if cell.fixed and cell.label and labels.setdefault(cell.label, constant(cell.value)) != constant(cell.value):
            raise cell.error(f"The label '{cell.label}' is fixed at two different values.")
    parameters: dict[str, Parameter] = {}
    rows = []
    for g, _, cell in everywhere:
        value = constant(cell.value) if cell.fixed else labels.setdefault(cell.label, symbol(cell.label))
        rows.append(Row(g, cell.lhs, cell.op, cell.rhs, value))
        if value.name:
            cell.start = 1.0 if cell.op == "~*~" and cell.start is None else cell.start
            kind = _kind(cell, covariates)
            floor = variance_floor if kind == "variance" else -math.inf
            known = parameters.get(value.name, Parameter(value.name, kind, rows[-1].ends, lower=floor))
            given = {key: getattr(cell, key) for key in ("start", "lower", "upper") if getattr(cell, key) is not None}
            parameters[value.name] = replace(known, **given)
    for command in script.commands:
        if command.name in ("start", "bound"):
            given = dict(
                zip(["start"] if command.name == "start" else ["lower", "upper"], command.numbers, strict=True)
            )
            for token in free_labels(command.operands, parameters):
                parameters[token.text] = replace(parameters[token.text], **given)
    if len(parameters) > limits.PARAMETERS:
        raise ModelError(f"The model has {len(parameters):,} free parameters; the limit is {limits.PARAMETERS}.")
    return rows, parameters, labels


def free_labels(tokens: Iterable[Token], parameters: Collection[str]) -> list[Token]:
    """The tokens, once each is known to name a free parameter."""
    tokens = list(tokens)
    for token in tokens:
        if token.text not in parameters:
            raise token.error(
                f"'{token.text}' is not the label of a free parameter. {suggestion(token.text, parameters)}"
            )
    return tokens
