"""Twin models and nonparametric gene-by-environment curves (LOSEM), from lavaan-style syntax."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import DataError, LosemError, ModelError, SettingError
from .registry import ANALYSES

__version__ = "0.5.1"

# Each name is imported when it is first used, so that `losem --help` does not wait for semopy.
_HOMES = {
    "TwinData": "data.twin_data",
    "TwinModel": "specification.model",
    "Result": "results.result",
    "adjust": "data.adjust",
    "diagram": "analyses.diagram",
    "example": "data.example",
    "load": "results.result",
    "model": "specification.library",
    "model_file": "specification.library",
    "models": "specification.library",
    "power": "simulation.power",
    "run_batch": "batch.run",
    "simulate": "simulation.simulate",
} | {analysis.function: f"analyses.{analysis.module}" for analysis in ANALYSES.values()}
__all__ = ["DataError", "LosemError", "ModelError", "SettingError", *_HOMES]

if TYPE_CHECKING:
    from .analyses.categorical import categorical as categorical
    from .analyses.check import check as check
    from .analyses.compare import compare as compare
    from .analyses.curve import losem as losem
    from .analyses.diagram import diagram as diagram
    from .analyses.fit import fit as fit
    from .analyses.parametric import parametric as parametric
    from .analyses.smooth import smooth as smooth
    from .analyses.study import study as study
    from .analyses.zygosity import compare_zygosity as compare_zygosity
    from .batch.run import run_batch as run_batch
    from .data.adjust import adjust as adjust
    from .data.example import example as example
    from .data.twin_data import TwinData as TwinData
    from .results.result import Result as Result
    from .results.result import load as load
    from .simulation.power import power as power
    from .simulation.simulate import simulate as simulate
    from .specification.library import model as model
    from .specification.library import model_file as model_file
    from .specification.library import models as models
    from .specification.model import TwinModel as TwinModel


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'losem_sem' has no attribute '{name}'")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(__all__)
