"""Jobs on one worker, on several, or on a Dask cluster, with the same numbers from each."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any
from uuid import uuid4

lazy import joblib
lazy from joblib.externals.loky.process_executor import TerminatedWorkerError

from .. import limits
from ..errors import LosemError, SettingError
from .progress import progress_bar
from .threads import one_thread

_QUEUED = 2 * limits.WORKERS  # jobs at the scheduler at once, so that their data need not all be in its memory


@one_thread
def _run[Outcome](function: Callable[..., Outcome], place: int, arguments: tuple[Any, ...]) -> tuple[int, Outcome]:
    with progress_bar("", None, show=False):  # several workers would draw over each other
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


def _on_cluster[Outcome](
    function: Callable[..., Outcome], jobs: Iterable[tuple[Any, ...]], scheduler: str
) -> Iterator[tuple[int, Outcome]]:
    """The jobs wait at the scheduler for however long its workers take to arrive, and none ever runs here."""
    with _connect(scheduler) as client:
        from distributed import KilledWorker, as_completed

        # In a partial function the arguments travel as they are, and are not searched for Dask's own keys.
        futures = (client.submit(partial(_run, function, *job), key=f"losem-{uuid4().hex}") for job in enumerate(jobs))
        running = as_completed(list(islice(futures, _QUEUED)))
        for future in running:
            try:
                yield future.result()
            except KilledWorker as error:
                raise LosemError("A job killed its workers, most likely for lack of memory. Give each more.") from error
            future.release()
            running.update(list(islice(futures, 1)))


def run_jobs[Outcome](
    function: Callable[..., Outcome], jobs: Iterable[tuple[Any, ...]], workers: int = 1, scheduler: str | None = None
) -> Iterator[tuple[int, Outcome]]:
    """Each job's place and `function(*job)`, as they finish."""
    workers = limits.whole("workers", workers, 1, limits.WORKERS)
    if scheduler is not None:
        yield from _on_cluster(function, jobs, scheduler)
        return
    parallel = joblib.Parallel(n_jobs=workers, return_as="generator_unordered", batch_size=1)
    try:
        yield from parallel(joblib.delayed(_run)(function, place, job) for place, job in enumerate(jobs))
    except TerminatedWorkerError as error:
        raise LosemError(
            "A worker was killed, most likely for lack of memory. Run again with fewer workers."
        ) from error
