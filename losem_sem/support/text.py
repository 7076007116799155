"""Text from files, and to consoles."""

import codecs
import sys

lazy from charset_normalizer import from_bytes

from ..errors import SettingError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_PLAIN = str.maketrans({"−": "-", "–": "-", "×": "x", "χ": "chi", "²": "2"})


def check_encoding(name: str) -> None:
    try:
        b"".decode(codecs.lookup(name).name)
    except LookupError:
        raise SettingError(f"'{name}' is not an encoding. Give one such as cp1251, cp932 or latin-1.") from None


def decode(raw: bytes) -> str | None:
    """The text in the first of UTF-8, UTF-16 and Western Windows in which it is valid, or None if it is not text."""
    matches = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=float("inf"))
    return next((str(match) for name in _ENCODINGS for match in matches if name in match.could_be_from_charset), None)


def printable(text: str) -> str:
    """The text, with plain stand-ins for what the console's encoding lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if encoding.lower().startswith("utf"):
        return text
    return text.translate(_PLAIN).encode(encoding, "replace").decode(encoding)
