"""Memory that is used again: costly results which several steps need, and freed arrays."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any

import numpy as np

# Once glibc has freed a block this large, it reuses smaller ones and no longer asks the system for each anew.
np.empty(30_000_000, dtype=np.uint8)

_kept: ContextVar[dict[object, Any] | None] = ContextVar("kept", default=None)


@contextmanager
def remembering(wanted: bool = True) -> Iterator[None]:
    """Within it, a `remembered` function runs only once for the same objects and equal arrays."""
    token = _kept.set({} if wanted else None)
    try:
        yield
    finally:
        _kept.reset(token)


def remembered[*Arguments, Outcome](function: Callable[[*Arguments], Outcome]) -> Callable[[*Arguments], Outcome]:
    """For a function whose result nobody changes."""

    @wraps(function)
    def once(*arguments: *Arguments) -> Outcome:
        if (kept := _kept.get()) is None:
            return function(*arguments)
        key = function, *((own.shape, own.tobytes()) if isinstance(own, np.ndarray) else id(own) for own in arguments)
        if key not in kept:
            kept[key] = function(*arguments), arguments  # which live on, so that no other object gets their id
        return kept[key][0]

    return once
