"""The data that ship with the package."""

from importlib.resources import as_file, files
from typing import Any

from ..errors import choose
from ..support import call
from .twin_data import TwinData


def example(name: str = "australian", **options: Any) -> TwinData:
    """A bundled data set.

    Parameters
    ----------
    name
        "australian" has 3,808 adult pairs with `ht` (m), `wt` (kg), `bmi` (7 × log BMI), `age` and `cohort`. It is
        `twinData` of the OpenMx package (Apache-2.0), collected by Martin & Jardine (1986) and Martin et al. (1986).
    options
        Those of `TwinData`.

    Returns
    -------
    TwinData

    Examples
    --------
    >>> len(example("australian"))
    3808
    """
    name = choose("example", name, ["australian"])
    own: dict[str, Any] = {"zygosity": "zygosity", "codes": {"DZOS": "DZFM"}, "double_entered": False}
    with as_file(files("losem_sem.data") / "examples" / f"{name}.csv") as path:
        data = TwinData(path, **own | options)
    data.recipe = call("example", repr(name), **options)
    return data
