"""One BLAS thread for the package's own work.

Its matrices are small, so more threads only wait for each other, and for any other process. With one, sums are
also added in the same order on every worker. Several cores are used through workers instead.
"""

from collections.abc import Callable
from functools import cache, wraps

from threadpoolctl import ThreadpoolController


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def one_thread[**Arguments, Outcome](function: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    @wraps(function)
    def limited(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Outcome:
        if all(library.num_threads == 1 for library in _blas().lib_controllers):
            return function(*args, **kwargs)
        with _blas().limit(limits=1):
            return function(*args, **kwargs)

    return limited
