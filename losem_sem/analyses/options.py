"""The options that several analyses share."""

from .. import limits
from ..errors import SettingError, choose
from ..families.least_squares import ESTIMATORS
from ..sample.sample import Sample

ENGINES = ("fast", "semopy")


def confidence(level: float) -> float:
    return limits.number("level", level, 0.5, 0.9999)


def is_robust(standard_errors: str, sample: Sample) -> bool:
    robust = choose("standard_errors", standard_errors, ["robust", "normal"]) == "robust"
    if not robust and not sample.true_likelihood:
        raise SettingError(
            "Normal-theory standard errors are wrong with sampling weights, clusters, least squares or a pairwise "
            "likelihood. Keep the robust ones."
        )
    return robust and sample.family.sandwich


def engine_and_estimator(engine: str, estimator: str) -> tuple[str, str]:
    engine, estimator = choose("engine", engine, ENGINES), choose("estimator", estimator, ["ML", *ESTIMATORS])
    if estimator != "ML" and engine != "semopy":
        raise SettingError(f"{estimator} is one of semopy's estimators. Give `engine='semopy'` too.")
    return engine, estimator
