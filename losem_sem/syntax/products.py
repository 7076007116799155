"""Covariates that are powers and products of columns: `age^2`, `age:sex`, and R's `age*sex`."""

import re
from collections.abc import Iterable
from itertools import combinations

from .. import limits
from ..errors import ModelError

_MOST = 4  # columns in one product


def factors(term: str) -> list[tuple[str, int]]:
    """Each column of a term, with its power."""
    found = []
    for part in re.sub(r"\bI\(([^()]*)\)", r"\1", term).split(":"):
        name, hat, power = (text.strip() for text in part.replace("**", "^").partition("^"))
        if hat and not (power.isdecimal() and len(power) < 3 and 1 <= int(power) <= limits.DEGREE):
            raise ModelError(f"The power in '{term}' must be a whole number from 1 to the limit of {limits.DEGREE}.")
        found.append((name, int(power or 1)))
    if len(found) > _MOST:
        raise ModelError(f"'{term[:60]}' is past the limit of {_MOST} columns in a product.")
    return found


def columns_of(term: str) -> list[str]:
    """The names in a term."""
    return [re.split(r"\^|\*\*", part)[0].strip() for part in re.sub(r"\bI\(([^()]*)\)", r"\1", term).split(":")]


def crossed(terms: Iterable[str]) -> tuple[str, ...]:
    """The terms without repeats, and with each `a*b` as a, b and a:b."""
    found: list[str] = []
    for term in terms:
        parts = [part.strip() for part in re.split(r"(?<!\*)\*(?!\*)", term)]
        parts = parts if all(parts) and 1 < len(parts) <= _MOST else [term]
        found += [":".join(some) for size in range(1, len(parts) + 1) for some in combinations(parts, size)]
    return tuple(dict.fromkeys(found))
