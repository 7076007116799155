"""The package's exceptions, and help with wording their messages."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class LosemError(ValueError):
    """Input that cannot be used. The message gives the cause and the remedy."""


class ModelError(LosemError):
    """The model's syntax cannot be read, or the model cannot be fitted."""


class DataError(LosemError):
    """The data cannot be read, or do not suit the analysis."""


class SettingError(LosemError):
    """An argument has a value that the analysis cannot use."""


class KeywordError(TypeError):
    """A function, a keyword that it does not take, and those that it does."""

    def __str__(self) -> str:
        function, keyword, known = self.args
        return f"{function}() got an unexpected keyword argument '{keyword}'. {suggestion(keyword, known)}"


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join the first few items for a message, and count the rest."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def suggestion(name: object, options: Iterable[object]) -> str:
    """A sentence that offers the nearest option, or lists them when none is near."""
    known = {str(option).casefold(): str(option) for option in options}
    near = get_close_matches(str(name).casefold()[:200], known, n=1, cutoff=0.6)
    if near:
        return f"Did you mean '{known[near[0]]}'?"
    return f"Choose from: {listing(known.values(), 20)}." if known else ""


def choose(what: str, value: object, options: Sequence[str]) -> str:
    """The option that `value` spells, whatever its case and whether it has `-` or `_`."""
    spelled = {option.casefold().replace("_", "-"): option for option in options}
    try:
        return spelled[str(value).casefold().replace("_", "-")]
    except KeyError:
        raise SettingError(f"Unknown {what} '{value}'. Choose from: {', '.join(options)}.") from None
