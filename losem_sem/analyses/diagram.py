"""The path diagram of a model that has not been fitted."""

import os
from typing import Any

from ..reporting.paths import path_table
from ..results.at_target import Diagram
from ..specification.model import TwinModel
from ..support import checked


@checked
def diagram(model: TwinModel, path: str | os.PathLike[str] | None = None) -> Any:
    """The path diagram of a model, with its labels. A result's `diagram()` has the estimates.

    Parameters
    ----------
    model
        From `model` or `TwinModel`.
    path
        A .png, .svg or .pdf file to write it to.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import losem_sem as ls
    >>> len(ls.diagram(ls.model("ace", "bmi")).axes)
    1
    """
    return Diagram({}, {}, {"paths": path_table(model.table())}).plot(path=path)
