"""A clear error for an argument of the wrong type, from the annotations of the public functions."""

import inspect
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, wraps
from numbers import Real
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

import numpy as np

from ..errors import KeywordError, SettingError

# What else may stand for a type, and what a message calls it.
_KINDS: dict[Any, tuple[Any, str]] = {
    bool: ((bool, np.bool_), "True or False"),
    int: (Real, "a number"),
    float: (Real, "a number"),
    str: (str, "a name"),
    os.PathLike: (os.PathLike, "a path"),
    Mapping: (Mapping, "a dictionary"),
    Sequence: (Iterable, "a list"),
    NoneType: (NoneType, ""),
}
_BY_KEYWORD = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def listed(values: Any) -> list[Any]:
    """No value, one, or several, as a list."""
    if values is None:
        return []
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def plain(value: Any) -> Any:
    """A value as JSON can hold it. Numbers that are not finite become null."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.generic | np.ndarray):
        return plain(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    return [plain(item) for item in value] if hasattr(value, "__iter__") else str(value)


def _check(function: str, name: str, value: Any, annotation: Any) -> None:
    options = get_args(annotation) if get_origin(annotation) is UnionType else (annotation,)
    kinds = [get_origin(option) or option for option in options]
    if any(kind in (Any, inspect.Parameter.empty) or not isinstance(kind, type) for kind in kinds):
        return
    known = [_KINDS.get(kind, (kind, f"a {kind.__name__}")) for kind in kinds]
    if not any(isinstance(value, types) and not (types is Iterable and isinstance(value, str)) for types, _ in known):
        wanted = " or ".join(dict.fromkeys(words for _, words in known if words))
        given = repr(value) if isinstance(value, str | Real | NoneType) else f"a {type(value).__name__}"
        raise SettingError(f"The {name} of {function} must be {wanted}, not {given[:60]}. See help({function}).")


def checked[**Arguments, Outcome](function: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    title = function.__qualname__.removesuffix(".__init__")

    @cache
    def read() -> tuple[inspect.Signature, list[str], bool]:  # not yet: it may name a class that is being defined
        """The signature, its keywords, and whether it takes any others."""
        signature = inspect.signature(function)
        kinds = {name: parameter.kind for name, parameter in signature.parameters.items() if name != "self"}
        keywords = [name for name, kind in kinds.items() if kind in _BY_KEYWORD]
        return signature, keywords, inspect.Parameter.VAR_KEYWORD in kinds.values()

    @wraps(function)
    def checking(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Outcome:
        signature, known, passes_on = read()
        others = [name for name in kwargs if name not in known]
        if others and not passes_on:
            raise KeywordError(title, others[0], known)
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{title}() {error}. See help({title}).") from None
        for name, value in given.items():
            parameter = signature.parameters[name]
            for item in value if parameter.kind is parameter.VAR_POSITIONAL else [value]:
                _check(title, name, item, parameter.annotation)
        try:
            return function(*args, **kwargs)
        except KeywordError as error:
            if (keyword := error.args[1]) not in others:
                raise
            raise KeywordError(title, keyword, [*known, *error.args[2]]) from None  # it was passed on from here

    return checking


def call(function: str, *arguments: str, **options: Any) -> str:
    """The Python text of a call to the package, whose `arguments` are text already."""
    return f"ls.{function}({', '.join([*arguments, *(f'{name}={plain(value)!r}' for name, value in options.items())])})"
