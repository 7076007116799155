"""Progress bars for long runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress


@contextmanager
def progress_bar(what: str, total: int, show: bool) -> Iterator[Callable[..., None]]:
    """Gives a function that advances the bar, and may rename it. It shows on standard error, if that is a terminal."""
    console = Console(stderr=True, force_jupyter=False)
    hidden = not (show and console.is_terminal)
    with Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=console, transient=True, disable=hidden
    ) as bar:
        task = bar.add_task(what, total=total)
        yield lambda steps, name=None: bar.update(task, advance=steps, description=name and escape(name))
