"""Each analysis with its follow-up steps, from the flat options of the command line and of batch plans."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import limits
from ..data.twin_data import TwinData
from ..data.zygosity import listed
from ..engine.kernels import KERNELS
from ..errors import SettingError, choose, suggestion
from ..reporting.result import Result
from ..syntax.library import model as library_model
from .categorical import categorical
from .check import check
from .compare import compare, compare_zygosity
from .curve import Curve, contrast_ends, losem
from .fit import fit
from .fitted import confidence
from .local import METHODS
from .moderator import stated_bandwidth
from .parametric import parametric

ANALYSES: dict[str, Callable[..., Any]] = {
    "fit": fit,
    "curve": losem,
    "parametric": parametric,
    "categorical": categorical,
    "compare": compare,
    "check": check,
    "zygosity": compare_zygosity,
}
MODERATED = ("curve", "parametric", "categorical")
WITHOUT_MODEL = ("compare", "check")
_STEPS = {name: ["bootstrap", "seed"] for name in ("fit", *MODERATED)}
_STEPS["curve"] += ["permutations", "bands", "contrasts", "shape_tests", "bandwidths", "parametric"]
_CHECKS: dict[str, Callable[[Any], object]] = {
    "method": lambda value: choose("method", value, METHODS),
    "kernel": lambda value: choose("kernel", value, list(KERNELS)),
    "form": lambda value: choose("form", value, ["polynomial", "exponential"]),
    "intervals": lambda value: choose("intervals", value, ["auto", "profile", "wald"]),
    "standard_errors": lambda value: choose("standard_errors", value, ["robust", "normal"]),
    "bandwidth": lambda value: str(value).lower() == "cv" or stated_bandwidth(value),
    "contrasts": lambda value: isinstance(value, bool) or contrast_ends(listed(value)),
    "level": confidence,
    "targets": lambda value: limits.whole("The number of targets", len(listed(value)), 1, limits.TARGETS),
    "target_count": lambda value: limits.whole("target_count", value, 2, limits.TARGETS),
    "permutations": lambda value: limits.whole("permutations", value, 0, limits.RESAMPLES),
    "bootstrap": lambda value: limits.whole("bootstrap", value, 0, limits.RESAMPLES),
    "degree": lambda value: limits.whole("degree", value, 0, limits.DEGREE),
    "mean_degree": lambda value: limits.whole("mean_degree", value, 0, limits.DEGREE),
    "parametric": lambda value: [limits.whole("A parametric degree", each, 0, limits.DEGREE) for each in listed(value)],
    "starts": lambda value: limits.whole("starts", value, 1, limits.STARTS),
    "seed": lambda value: limits.whole("seed", value, 0, limits.SEED),
}


def keywords(function: Callable[..., Any], without: Sequence[str] = ()) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.default is not p.empty and p.name not in without]


def check_keys(where: str, options: Mapping[str, Any], known: Sequence[str]) -> None:
    for key in options:
        if key not in known:
            raise SettingError(f"'{key}' is not an option of {where}. {suggestion(key, known)}")


def check_options(analysis: str, options: Mapping[str, Any]) -> None:
    """Refuse what can be refused without looking at the data."""
    check_keys(analysis, options, keywords(ANALYSES[analysis]) + _STEPS.get(analysis, []))
    for key, value in options.items():
        _CHECKS.get(key, bool)(value)


def _follow_up(curve: Curve, steps: Mapping[str, Any], seed: int, progress: bool) -> None:
    if steps.get("permutations"):
        curve.permutation_test(steps["permutations"], seed, progress)
    if steps.get("bands"):
        curve.bands(seed)
    if steps.get("shape_tests"):
        curve.shape_tests(seed)
    if contrasts := steps.get("contrasts"):
        curve.contrasts(*([] if contrasts is True else contrasts))
    if multiples := steps.get("bandwidths"):
        curve.bandwidths(*([] if multiples is True else [listed(multiples)]))
    if degrees := listed(steps.get("parametric")):
        curve.add_parametric(*degrees)


def run(
    analysis: str,
    data: TwinData,
    traits: Sequence[str],
    model: str | None,
    moderator: str | None,
    model_options: Mapping[str, Any],
    options: Mapping[str, Any],
    progress: bool = False,
) -> Result:
    """One analysis of the `traits` under a library model or model file, with the steps that `options` ask for."""
    check_options(analysis, options)
    steps = {key: value for key, value in options.items() if key in _STEPS.get(analysis, [])}
    own = {key: value for key, value in options.items() if key not in steps}
    if analysis in WITHOUT_MODEL:
        shared = {
            key: value
            for key, value in model_options.items()
            if key in ("covariates", "sex_means", "ordinal", "kurtosis")
        }
        return ANALYSES[analysis](data, *traits, **own, **shared)
    built = library_model(model or "ace", *traits, **model_options)
    result = ANALYSES[analysis](built, data, *([moderator] if analysis in MODERATED else []), **own)
    if steps.get("bootstrap"):
        result.bootstrap(steps["bootstrap"], steps.get("seed", 1), progress)
    if isinstance(result, Curve):
        _follow_up(result, steps, steps.get("seed", 1), progress)
    return result
