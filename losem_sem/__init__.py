"""Twin models and nonparametric gene-by-environment curves (LOSEM), from lavaan-style syntax."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import DataError, LosemError, ModelError, SettingError

__version__ = "0.2.0"

# Each name is imported when it is first used, so that `losem --help` does not wait for semopy.
_HOMES = {
    "TwinData": "data.twin_data",
    "TwinModel": "syntax.model",
    "Result": "reporting.result",
    "adjust": "data.design",
    "categorical": "analyses.categorical",
    "check": "analyses.check",
    "compare": "analyses.compare",
    "compare_zygosity": "analyses.compare",
    "diagram": "analyses.diagram",
    "example": "data.example",
    "fit": "analyses.fit",
    "load": "reporting.result",
    "losem": "analyses.curve",
    "model": "syntax.library",
    "model_file": "syntax.library",
    "models": "syntax.library",
    "parametric": "analyses.parametric",
    "power": "simulation.power",
    "run_batch": "batch.run",
    "simulate": "simulation.simulate",
}
__all__ = ["DataError", "LosemError", "ModelError", "SettingError", *_HOMES]

if TYPE_CHECKING:
    from .analyses.categorical import categorical as categorical
    from .analyses.check import check as check
    from .analyses.compare import compare as compare
    from .analyses.compare import compare_zygosity as compare_zygosity
    from .analyses.curve import losem as losem
    from .analyses.diagram import diagram as diagram
    from .analyses.fit import fit as fit
    from .analyses.parametric import parametric as parametric
    from .batch.run import run_batch as run_batch
    from .data.design import adjust as adjust
    from .data.example import example as example
    from .data.twin_data import TwinData as TwinData
    from .reporting.result import Result as Result
    from .reporting.result import load as load
    from .simulation.power import power as power
    from .simulation.simulate import simulate as simulate
    from .syntax.library import model as model
    from .syntax.library import model_file as model_file
    from .syntax.library import models as models
    from .syntax.model import TwinModel as TwinModel


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'losem_sem' has no attribute '{name}'")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(__all__)
