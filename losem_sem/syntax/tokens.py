"""Model text as tokens that remember their place, grouped into statements."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from .. import limits
from ..errors import ModelError

_NAME = r"[\w.][\w.\u0300-\u036f]*"
_NUMBER = r"(?:[0-9]+L(?=\s*[*,)])|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?![\w.]))"
_TOKEN = re.compile(
    rf"""(?P<skip>[^\S\n]+|[\#!][^\n]*)
      | (?P<end>[\n;])
      | (?P<number>{_NUMBER})
      | (?P<name>{_NAME})
      | (?P<quoted>`(?:[^`\x00-\x1f]|``)+`)
      | (?P<text>"[^"\x00-\x1f]*"|'[^'\x00-\x1f]*')
      | (?P<sign>~\*~|<~|=[ ]*~|~[ ]*~|:[ ]*=|==|<=|>=|\*\*|[-+*/^(),:~<>|?=])""",
    re.VERBOSE,
)
_R_STRING = re.compile(r"\s*[\w.]+\s*(?:<-|=)\s*(?P<quote>['\"])(?P<body>.*)(?P=quote)\s*", re.DOTALL)
RELATIONS = frozenset({"=~", "~", "~~", ":=", "==", "<", ">", "<=", ">=", "|", "<~", "~*~"})
_UNFINISHED = RELATIONS | {"+", "-", "*", "/", "^", "**", ",", "(", "?"}


@dataclass(frozen=True)
class Token:
    """A word, number or sign. `kind` is name, number, text or sign; `start` and `stop` index `source`."""

    kind: str
    text: str
    start: int
    stop: int
    source: str = field(repr=False, compare=False)

    def is_sign(self, *signs: str) -> bool:
        return self.kind == "sign" and self.text in signs

    def error(self, message: str) -> ModelError:
        """An error that shows this token's line, with a caret under the token."""
        begin = self.source.rfind("\n", 0, self.start) + 1
        line, column = self.source.count("\n", 0, begin) + 1, self.start - begin
        hidden = max(column - 60, 0)
        shown = self.source[begin:].partition("\n")[0][hidden : hidden + 100]
        shown = "".join(letter if letter.isprintable() else " " for letter in shown)
        caret = " " * (column - hidden) + "^"
        return ModelError(f"Line {line}, column {column + 1}: {message}\n    {shown}\n    {caret}")


def quoted(name: str) -> str:
    """`name` as the syntax must spell it."""
    plain = re.fullmatch(_NAME, name) and not re.fullmatch(_NUMBER, name) and name != "NA"
    return name if plain else "`" + name.replace("`", "``") + "`"


def bare(source: str) -> str:
    """The syntax without any R assignment and quotes around it."""
    return script["body"] if (script := _R_STRING.fullmatch(source)) else source


def _tokens(source: str) -> Iterator[Token]:
    script = _R_STRING.fullmatch(source)
    place, stop = script.span("body") if script else (0, len(source))
    while place < stop:
        match = _TOKEN.match(source, place, stop)
        if not match:
            raise Token("sign", source[place], place, place + 1, source).error(
                f"{source[place]!r} has no meaning here. Put a name with unusual characters in `backticks`."
            )
        kind, text = str(match.lastgroup), match.group()
        if kind == "quoted":
            kind, text = "name", text[1:-1].replace("``", "`")
        elif kind == "text":
            text = text[1:-1]
        elif kind == "number":
            text = text.removesuffix("L")  # R's mark of a whole number
        elif kind == "sign":
            text = text.replace(" ", "")
        if kind != "skip":
            yield Token(kind, text, place, match.end(), source)
        place = match.end()


def is_command(line: list[Token]) -> bool:
    """Whether a line is `command: operands`, or one of semopy's `COMMAND(...) operands`."""
    if line[0].kind != "name" or any(token.is_sign("=~", "~", "~~", ":=") for token in line):
        return False
    upper_case = line[0].text in ("START", "BOUND", "DEFINE", "FORCE", "CONSTRAINT", "constraint")
    return upper_case or any(token.is_sign(":") for token in line)


def statements(source: str) -> list[list[Token]]:
    """The tokens of each statement. A line that ends in an operator, or has no relation, joins its neighbour."""
    if len(source) > limits.SYNTAX_CHARACTERS:
        raise ModelError(f"The syntax has {len(source):,} characters; the limit is {limits.SYNTAX_CHARACTERS:,}.")
    lines: list[list[Token]] = [[]]
    for token in _tokens(source):
        if token.kind != "end":
            lines[-1].append(token)
        elif lines[-1] and (token.text == ";" or not lines[-1][-1].is_sign(*_UNFINISHED)):
            lines.append([])
    joined: list[list[Token]] = []
    for line in filter(None, lines):
        continues = line[0].kind == "sign" and not any(token.is_sign(*RELATIONS) for token in line)
        if joined and (continues or line[0].is_sign(*RELATIONS)):
            joined[-1] += line
        else:
            joined.append(line)
    return joined
