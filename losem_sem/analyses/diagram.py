"""The path diagram of a model that has not been fitted."""

import os
from typing import Any

from ..arguments import checked
from ..reporting.paths import path_table
from ..reporting.result import Result
from ..syntax.model import TwinModel


@checked
def diagram(model: TwinModel, path: str | os.PathLike[str] | None = None) -> Any:
    """The model's path diagram with its labels, as a matplotlib figure. A result's `diagram()` has the estimates."""
    return Result("diagram", {}, {}, {"paths": path_table(model.table())}).plot("diagram", path)
