"""Progress bars for long runs."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from time import monotonic

lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import MofNCompleteColumn, Progress

DELAY = 1.0  # seconds before a bar appears, so that quick work neither flickers nor pays for one
_outer: ContextVar[Callable[..., None] | None] = ContextVar("outer", default=None)


@contextmanager
def progress_bar(
    what: str, total: int | None, show: bool = True, at_once: bool = False
) -> Iterator[Callable[..., None]]:
    """Gives a function that advances the bar, and may rename it. It shows on standard error, if that is a terminal.

    It appears with the first advance after a delay, or `at_once` where that may be long in coming. A bar inside another
    only keeps that one alive.
    """
    if outer := _outer.get():
        yield lambda steps, name=None: outer(0)
        return
    due, done, bar = monotonic() + DELAY * (not at_once), 0, None

    def advance(steps: int, name: str | None = None) -> None:
        nonlocal done, what, bar
        done, what = done + steps, name or what
        if bar is None and show and monotonic() >= due:
            console, columns = Console(stderr=True, force_jupyter=False), Progress.get_default_columns()
            bar = Progress(
                *columns, MofNCompleteColumn(), console=console, transient=True, disable=not console.is_terminal
            )
            stack.enter_context(bar).add_task("", total=total)
        if bar:
            bar.update(bar.task_ids[0], completed=done, description=escape(what))

    with ExitStack() as stack:
        stack.callback(_outer.reset, _outer.set(advance))
        advance(0)
        yield advance
