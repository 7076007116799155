"""Twin models and nonparametric gene-by-environment curves (LOSEM), from lavaan-style syntax."""

# The imports are lazy, so that `losem --help` waits for no numerical library, and an analysis only for its own.
from .errors import DataError, LosemError, ModelError, SettingError
lazy from .analyses.categorical import categorical
lazy from .analyses.check import check
lazy from .analyses.compare import compare
lazy from .analyses.curve import losem
lazy from .analyses.diagram import diagram
lazy from .analyses.fit import fit
lazy from .analyses.parametric import parametric
lazy from .analyses.smooth import smooth
lazy from .analyses.study import study
lazy from .analyses.zygosity import compare_zygosity
lazy from .batch.run import run_batch
lazy from .data.adjust import adjust
lazy from .data.example import example
lazy from .data.twin_data import TwinData
lazy from .results.result import Result, load
lazy from .simulation.power import power
lazy from .simulation.simulate import simulate
lazy from .specification.library import model, model_file, models
lazy from .specification.model import TwinModel

__version__ = "0.6.2"
__all__ = [
    "DataError",
    "LosemError",
    "ModelError",
    "Result",
    "SettingError",
    "TwinData",
    "TwinModel",
    "adjust",
    "categorical",
    "check",
    "compare",
    "compare_zygosity",
    "diagram",
    "example",
    "fit",
    "load",
    "losem",
    "model",
    "model_file",
    "models",
    "parametric",
    "power",
    "run_batch",
    "simulate",
    "smooth",
    "study",
]
