"""Any analysis, of each imputation in turn if its data have several."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from ..data.twin_data import TwinData
from ..results.pooling import pooled
from ..results.result import Result
from ..support.progress import progress_bar


def over_imputations[**Arguments, Kind: Result](analysis: Callable[Arguments, Kind]) -> Callable[Arguments, Kind]:
    signature = inspect.signature(analysis)

    @wraps(analysis)
    def each(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Kind:
        call, results = signature.bind(*args, **kwargs), list[Any]()
        if not isinstance(data := call.arguments["data"], TwinData) or len(data.imputations) == 1:
            return analysis(*args, **kwargs)
        with progress_bar("Imputations", len(data.imputations), kwargs.get("progress") is not False) as advance:
            for call.arguments["data"] in data.imputations:
                results.append(analysis(*call.args, **call.kwargs))
                if "targets" in signature.parameters:  # an imputed moderator would give each imputation its own
                    call.arguments["targets"] = results[0]._state().targets.asked
                advance(1)
        return pooled(results)

    return each
