"""Statements read into a `Script`: what the user wrote, before any default is applied."""

import math
import re
from dataclasses import dataclass, field, replace

from .. import limits
from ..errors import ModelError, suggestion
from .algebra import Poly
from .expressions import Reader
from .tokens import RELATIONS, Token, is_command, statements

SOURCES = {"additive": "A", "dominant": "D", "shared": "C", "twin": "T", "unique": "E"}
# How many numbers each command takes before its colon.
_OF_VARIABLES = (*SOURCES, "ordinal", "latent", "saturated", "opposite_sex")
_COMMANDS = dict.fromkeys([*_OF_VARIABLES, "by_sex", "by_zygosity", "siblings", "groups", "components"], 0)
_COMMANDS |= {"start": 1, "bound": 2}
_UNSUPPORTED = {"<~": "Composites (<~) are not supported."}
_CELLS = ("=~", "~", "~~", "|", "~*~")
FREE = True  # the modifier NA
Item = float | str | bool | None


@dataclass
class Term:
    """One cell of the model. Each modifier (value, label, start, lower, upper) has an item for each group."""

    lhs: str
    op: str
    rhs: str
    at: Token
    modifiers: dict[str, tuple[Item, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Equation:
    """A definition `name := value`, or a constraint `value == 0`, `value > 0` or `value < 0`."""

    name: str
    op: str
    value: Poly
    at: Token
    mentions: tuple[Token, ...]
    text: str


@dataclass(frozen=True)
class Command:
    name: str
    numbers: tuple[float, ...]
    operands: tuple[Token, ...]
    at: Token


@dataclass
class Script:
    terms: dict[tuple[str, ...], Term] = field(default_factory=dict)
    equations: list[Equation] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    variables: list[Token] = field(default_factory=list)

    def operands(self, command: str) -> list[Token]:
        return [token for item in self.commands if item.name == command for token in item.operands]


def cell_key(lhs: str, op: str, rhs: str) -> tuple[str, ...]:
    """The same key for every way of writing one cell."""
    if op == "~~":
        return (op, *sorted([lhs, rhs]))
    return ("~", rhs, lhs) if op == "=~" else (op, lhs, rhs)


def parse(source: str) -> Script:
    script = Script()
    for tokens in statements(source):
        reader = Reader(_with_products(tokens))
        relation = next((token for token in tokens if token.is_sign(*RELATIONS)), None)
        if is_command(tokens):
            _command(reader, script)
        elif relation is None:
            raise next((token for token in tokens if token.is_sign("=")), tokens[0]).error(
                "This line has no operator. Use =~ (loadings), ~ (regression), ~~ (covariance), := or ==."
            )
        elif relation.text in _UNSUPPORTED:
            raise relation.error(_UNSUPPORTED[relation.text])
        elif relation.text in _CELLS:
            _relation(reader, script)
        else:
            script.equations.append(_equation(reader, relation, source[tokens[0].start : tokens[-1].stop]))
        reader.finish()
    if len({token.text for token in script.variables}) > limits.VARIABLES or len(script.equations) > limits.PARAMETERS:
        raise ModelError(
            f"The syntax is past the limit of {limits.VARIABLES} variables or {limits.PARAMETERS} definitions."
        )
    return script


def _with_products(tokens: list[Token]) -> list[Token]:
    """A regression's tokens, with each predictor such as `age^2` or `age:sex` as one name."""
    joined: list[Token] = []
    if not any(token.is_sign("~") for token in tokens):
        return tokens
    for token, after in zip(tokens, [*tokens[1:], None], strict=True):
        joined.append(token)
        if len(joined) > 2 and joined[-3].kind == "name" and not (after and after.is_sign("*", ")", ",")):
            first, sign, _ = joined[-3:]
            if (sign.is_sign(":") and token.kind == "name") or (sign.is_sign("^") and token.kind == "number"):
                joined[-3:] = [replace(first, text=first.text + sign.text + token.text, stop=token.stop)]
    return joined


def _equation(reader: Reader, relation: Token, text: str) -> Equation:
    if relation.text == ":=":
        name = reader.name()
        reader.expect(":=")
        return Equation(name.text, ":=", reader.expression(), name, tuple(reader.names), text)
    left = reader.expression()
    reader.expect(relation.text)
    op = relation.text if relation.text == "==" else relation.text[0]
    return Equation("", op, left - reader.expression(), relation, tuple(reader.names), " ".join(text.split()))


def _number(reader: Reader) -> float:
    """A constant, which may be `Inf` or `-Inf`."""
    token, negative = reader.peek(), reader.peek().is_sign("-")
    if reader.peek(negative).text.casefold() == "inf":
        reader.skip("-")
        reader.take()
        return -math.inf if negative else math.inf
    value = reader.signed().number
    if value is None:
        raise token.error("Expected a number here.")
    return value


def _command(reader: Reader, script: Script) -> None:
    at = reader.take()
    name = at.text.lower()
    if name == "constraint":
        raise at.error("Write a constraint on a line of its own, as in `a == b`.")
    if name in ("group", "level", "block", "class"):
        raise at.error("Blocks are not supported. Write the model once, with c(...) where the groups differ.")
    if name == "define" and reader.skip("("):
        name = reader.name().text
        reader.expect(")")
    if name not in _COMMANDS:
        raise at.error(f"'{name}' is not a command. {suggestion(name, _COMMANDS)}")
    bracketed = reader.skip("(")
    numbers = []
    for _ in range(_COMMANDS[name]):
        numbers.append(_number(reader))
        reader.skip(",")
    if bracketed:
        reader.expect(")")
    if not reader.skip(":") and not at.text.isupper():
        reader.expect(":")
    operands: list[Token] = []
    while not operands or reader.peek().kind != "end":
        if name == "siblings":
            numbers.append(_number(reader))
            break
        operands.append(reader.name())
        reader.skip(",", "+")
    if name == "components" and [token.text for token in operands] != ["none"]:
        raise at.error("This line is `components: none`, for a model whose sources are not A, C and E. Or delete it.")
    if name in _OF_VARIABLES:
        script.variables += operands
    script.commands.append(Command(name, tuple(numbers), tuple(operands), at))


def _relation(reader: Reader, script: Script) -> None:
    left = [reader.name()]
    while reader.skip("+", ","):
        left.append(reader.name())
    op = reader.take()
    if not op.is_sign(*_CELLS):
        raise op.error("Only names, joined by +, may stand on the left of =~, ~ or ~~.")
    script.variables += left
    while True:
        modifiers, at = _modified(reader)
        intercept = at.kind == "number"
        if intercept and (op.text != "~" or float(at.text) not in (0, 1)):
            raise at.error("Expected a variable here. A number needs `*name` after it; only `y ~ 1` stands alone.")
        if intercept and float(at.text) == 0:
            modifiers.append(("value", (0.0,)))
        if op.text == "|" and not re.fullmatch(r"t[1-9][0-9]?", at.text):
            raise at.error("Thresholds are called t1, t2 and so on, as in `y | t1 + t2`.")
        if not intercept and op.text != "|":
            script.variables.append(at)
        for lhs in left:
            if op.text == "~*~" and lhs.text != at.text:
                raise at.error("A scale factor has the same variable on both sides, as in `y ~*~ s*y`.")
            if lhs.text == at.text and op.text in ("=~", "~") and not intercept:
                raise at.error(f"'{at.text}' cannot cause itself.")
            cell = (lhs.text, "~1", "") if intercept else (lhs.text, op.text, at.text[op.text == "|" :])
            term = script.terms.setdefault(cell_key(*cell), Term(*cell, at))
            for kind, items in modifiers:
                term.modifiers[kind] = _merged(term.modifiers.get(kind, (None,)), items, at)
        if len(script.terms) > limits.CELLS:
            raise at.error(f"The syntax is past the limit of {limits.CELLS:,} terms.")
        if reader.peek().is_sign("-", ":"):
            raise reader.peek().error(
                "Terms are joined by +. Write a negative value as `+ -1*x`. Only covariates have products."
            )
        if not reader.skip("+"):
            return


def _merged(old: tuple[Item, ...], new: tuple[Item, ...], at: Token) -> tuple[Item, ...]:
    """A modifier that a repeated term gives again. The repeats must not contradict each other."""
    size = max(len(old), len(new))
    old, new = (items * size if len(items) == 1 else items for items in (old, new))
    if len(old) != len(new) or any(None not in (a, b) and repr(a) != repr(b) for a, b in zip(old, new, strict=True)):
        raise at.error("This parameter is given twice, in different ways. Keep one value and one label.")
    return tuple(b if a is None else a for a, b in zip(old, new, strict=True))


def _modified(reader: Reader) -> tuple[list[tuple[str, tuple[Item, ...]]], Token]:
    """The modifiers of one term, and its variable (or the 1 of an intercept)."""
    modifiers: list[tuple[str, tuple[Item, ...]]] = []
    while not (reader.peek().kind in ("name", "number") and not reader.peek(1).is_sign("*", "(", "?", "/", "^")):
        at = reader.peek()
        if at.kind == "end" or at.is_sign("+"):
            raise at.error("Expected a variable here.")
        if at.text in ("start", "lower", "upper", "label", "equal") and reader.peek(1).is_sign("("):
            reader.take()
            reader.take()
            items = _vector(reader, bound=at.text in ("lower", "upper"))
            while reader.skip(","):
                items += _vector(reader, bound=at.text in ("lower", "upper"))
            reader.expect(")")
            kind = "label" if at.text == "equal" else at.text
            if any(isinstance(item, str) != (kind == "label") and item is not FREE for item in items):
                raise at.error(f"{at.text}() takes {'a label' if kind == 'label' else 'a number'} for each group.")
            modifiers.append((kind, tuple(None if item is FREE else item for item in items)))
        else:
            items = _vector(reader, bound=False)
            labels = tuple(item if isinstance(item, str) else None for item in items)
            # Among labels, NA is only the lack of one. As in lavaan, it frees nothing.
            values = tuple(None if isinstance(item, str) or (item is FREE and any(labels)) else item for item in items)
            if reader.peek().is_sign("?"):
                if not all(isinstance(item, float) for item in items):
                    raise at.error("A starting value must be a number.")
                modifiers.append(("start", values))
            else:
                modifiers += [("value", values), ("label", labels)]
        if not reader.skip("?"):
            reader.expect("*")
    given = {type(item) for kind, items in modifiers if kind in ("value", "label") for item in items}
    if len(modifiers) > 2 and sum(kind == "label" for kind, _ in modifiers) > 1 and {float, str} <= given:
        raise reader.peek().error("A number times a label is not a modifier. Use a new label and `new == 0.5*old`.")
    return modifiers, reader.take()


def _vector(reader: Reader, bound: bool) -> tuple[Item, ...]:
    """One item, or those of c(...) or rep(item, times)."""
    if not (reader.peek().text in ("c", "rep") and reader.peek(1).is_sign("(")):
        return (_number(reader) if bound else _item(reader, inside=False),)
    at, _ = reader.take(), reader.take()
    items: list[Item] = []
    while not items or reader.skip(","):
        if reader.peek().text == "rep" and at.text == "c":
            items += _vector(reader, bound)
        else:
            items.append(_number(reader) if bound and reader.peek().text != "NA" else _item(reader, inside=True))
    reader.expect(")")
    if at.text == "rep" and (len(items) != 2 or items[1] not in range(1, limits.CATEGORIES + 1)):
        raise at.error("rep() takes one item and the number of groups that have it.")
    return (items[0],) * int(items[1] or 0) if at.text == "rep" else tuple(items)


def _item(reader: Reader, inside: bool) -> Item:
    at = reader.peek()
    if at.kind == "text":
        return re.sub(r"\s+", "", reader.take().text) or None
    value = reader.expression() if inside else reader.signed()
    while reader.skip("/"):
        value = value / reader.signed()
    if value.name == "NA":
        return FREE
    if value.name is None and (value.number is None or not math.isfinite(value.number)):
        raise at.error(
            "A modifier is a number or one label. For more, use a new label and a line like `new == -old`. Write a "
            "square or product of covariates as `y ~ age^2 + age:sex`."
        )
    return value.name or value.number
