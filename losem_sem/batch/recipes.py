"""Each analysis with its follow-up steps, from the flat options of the command line and of batch plans."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import limits
from ..analyses.options import ENGINES, confidence
from ..data.twin_data import TwinData
from ..errors import SettingError, choose, suggestion
from ..moderation.kernels import KERNELS
from ..moderation.moderator import stated_bandwidth
from ..moderation.smoother import METHODS
from ..registry import ANALYSES
from ..results.along import contrast_ends
from ..results.result import Result, result_type
from ..specification.library import model as library_model
from ..support import listed

OF_TRAITS = ("covariates", "sex_means", "ordinal", "floor", "ceiling", "scale", "kurtosis")  # that any analysis takes
_CHECKS: dict[str, Callable[[Any], object]] = {
    "method": lambda value: choose("method", value, METHODS),
    "engine": lambda value: choose("engine", value, ENGINES),
    "kernel": lambda value: choose("kernel", value, list(KERNELS)),
    "form": lambda value: choose("form", value, ["polynomial", "exponential"]),
    "intervals": lambda value: choose("intervals", value, ["auto", "profile", "wald"]),
    "standard_errors": lambda value: choose("standard_errors", value, ["robust", "normal"]),
    "bandwidth": lambda value: str(value).lower() == "cv" or [*map(stated_bandwidth, listed(value))],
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
    check_keys(
        analysis,
        options,
        [*keywords(ANALYSES[analysis].load(), ["moderator", "progress"]), *result_type(analysis).steps],
    )
    for key, value in options.items():
        _CHECKS.get(key, bool)(value)


def run(
    analysis: str,
    data: TwinData,
    traits: Sequence[str],
    model: str | None,
    moderator: str | Sequence[str] | None,
    model_options: Mapping[str, Any],
    options: Mapping[str, Any],
    progress: bool = False,
) -> Result:
    """One analysis of the `traits` under a library model or model file, with the steps that `options` ask for."""
    check_options(analysis, options)
    about, steps = ANALYSES[analysis], {k: v for k, v in options.items() if k in result_type(analysis).steps}
    own = {key: value for key, value in options.items() if key not in steps}
    if about.takes_model:
        built = library_model(model or "ace", *traits, **model_options)
        arguments = [built, data, *[moderator] * bool(about.moderator)]
    else:
        arguments, own = (
            [data, *traits],
            own
            | {
                k: v
                for k, v in model_options.items()
                if k in OF_TRAITS or ("models" in own and k not in ("drop", "equate"))
            },
        )
        own |= {"moderator": moderator} if moderator else {}
    own |= {"progress": progress} if "progress" in keywords(about.load()) else {}
    result = about.load()(*arguments, **own)
    result._follow(steps, progress)
    return result
