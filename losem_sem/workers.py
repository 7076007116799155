"""Jobs on one worker, on several, or on a Dask cluster, with the same numbers from each."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, TypeVar

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

from . import limits
from .errors import LosemError, SettingError
from .threads import one_thread

Outcome = TypeVar("Outcome")


@one_thread
def _run(function: Callable[..., Outcome], place: int, arguments: tuple[Any, ...]) -> tuple[int, Outcome]:
    return place, function(*arguments)


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise SettingError("A scheduler needs Dask. Install it with `pip install distributed`.") from None
    try:
        return Client(scheduler, timeout=15)
    except (OSError, ValueError) as error:
        raise SettingError(f"No Dask scheduler answers at {scheduler}. Start one, or check the address.") from error


def run_jobs(
    function: Callable[..., Outcome], jobs: Iterable[tuple[Any, ...]], workers: int = 1, scheduler: str | None = None
) -> Iterator[tuple[int, Outcome]]:
    """Each job's place and `function(*job)`, as they finish."""
    workers = limits.whole("workers", workers, 1, limits.WORKERS)
    with ExitStack() as stack:
        if scheduler is not None:
            stack.enter_context(_connect(scheduler))
            stack.enter_context(joblib.parallel_config(backend="dask", wait_for_workers_timeout=3600))
        parallel = joblib.Parallel(n_jobs=-1 if scheduler else workers, return_as="generator_unordered", batch_size=1)
        try:
            yield from parallel(joblib.delayed(_run)(function, place, job) for place, job in enumerate(jobs))
        except TerminatedWorkerError as error:
            raise LosemError(
                "A worker was killed, most likely for lack of memory. Run again with fewer workers."
            ) from error
