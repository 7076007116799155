"""The text of shared options, as arguments of the Python interface."""

import os
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import losem_sem as ls

from .options import Given, assignments, items, number_or_text, numbers


def _names(texts: list[str]) -> list[str]:
    """Names that are repeated or separated by commas. A comma followed by a space is part of a name."""
    return [name for text in texts for name in re.split(r",(?! )", text) if name]


def _missing(texts: list[str]) -> Any:
    codes: dict[str | None, list[str]] = {}
    for variable, _, values in (text.rpartition("=") for text in texts):
        codes.setdefault(variable or None, []).extend(items([values]))
    return codes[None] if list(codes) == [None] else codes


def _targets(name: str, texts: list[str]) -> list[Any]:
    """Numbers, or pairs of them that a colon joins."""
    if not any(":" in text for text in texts):
        return numbers(name, texts)
    return [numbers(name, item.split(":")) for item in items(texts)]


def _by_trait(name: str, texts: list[str], read: Callable[[str], Any]) -> Any:
    """One value for all traits, or `trait=value` for each of some."""
    if not any("=" in text for text in texts):
        return read(",".join(texts))
    return {trait: read(value) for trait, value in assignments(name, texts).items()}


def one_or_more(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def moderators(texts: list[str]) -> Any:
    return one_or_more(_names(texts))


_LISTS = ("mz", "dz", "unknown", "sibling_codes", "suffixes", "names", "moderate", "equal", "models")
_NUMBERS = ("misclassification", "cuts", "bandwidths", "moderator_correlations", "times")
_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(_LISTS, items),
    **{key: partial(numbers, key.replace("_", "-")) for key in _NUMBERS},
    **dict.fromkeys(("trait", "covariate", "adjust"), _names),
    **dict.fromkeys(("p_mz", "kurtosis"), number_or_text),
    **dict.fromkeys(("drop", "equate"), lambda texts: [items([text]) for text in texts]),
    "imputation": lambda text: False if text.lower() in ("no", "false") else text,
    "moderator": moderators,
    "thresholds": partial(_by_trait, "thresholds", read=lambda text: numbers("thresholds", [text])),
    "order": partial(_by_trait, "order", read=lambda text: items([text])),
    **{end: partial(_by_trait, end, read=number_or_text) for end in ("floor", "ceiling")},
    "targets": partial(_targets, "targets"),
    "bandwidth": lambda text: one_or_more(text.split(",")),
    "missing": lambda value: _missing(value) if isinstance(value, list) else value,
    "real_values": lambda texts: [number_or_text(text) for text in items(texts)],
    "set": partial(assignments, "set"),
    "codes": lambda texts: assignments("codes", items(texts)),
    "groups": lambda texts: [group.split("+") for group in items(texts)],
    "contrast": lambda texts: [_targets("contrast", [ends]) for ends in texts],
    "columns": lambda texts: {key: items([value]) for key, value in assignments("columns", texts).items()},
    "relatedness": lambda texts: {k: numbers("relatedness", [v]) for k, v in assignments("relatedness", texts).items()},
}
# Options whose arguments have other names.
RENAMED = {"sibling_codes": "siblings", "covariate": "covariates", "order": "ordinal", "contrast": "contrasts"}


def arguments(options: Given) -> Given:
    return {RENAMED.get(key, key): _READERS[key](text) if key in _READERS else text for key, text in options.items()}


def model_options(given: Given) -> tuple[list[str], str | None, dict[str, Any]]:
    """The traits, the model's name or file, and the options of `model`."""
    options = arguments(given.get("model", {}) | given["traits"])
    if named := [name.partition("=") for name in _names(options.pop("ordinal_trait", []))]:
        orders = options["ordinal"] if isinstance(options.get("ordinal"), dict) else {}
        options["ordinal"] = {trait: answer.lower() not in ("no", "false") for trait, _, answer in named} | orders
    return options.pop("trait", []), options.pop("model", None), options


def twin_data(file: str, given: Given, traits: list[str]) -> ls.TwinData:
    options = arguments(given["data"])
    adjusted_for, limit = options.pop("adjust", []), options.pop("exclude_sd", None)
    hide = options.pop("hide_zygosity", False)
    p_mz = options.pop("p_mz", None) if hide else None
    bundled = file == "australian" and not os.path.exists(file)
    read: Any = ls.TwinData.from_moments if options.pop("moments", False) else ls.example if bundled else ls.TwinData
    data = read(file, **options)
    data = data.without_zygosity(p_mz) if hide else data
    return ls.adjust(data, traits, adjusted_for, limit) if adjusted_for or limit else data


def design(given: Given) -> tuple[ls.TwinModel, dict[str, Any]]:
    """The model and the other arguments of `simulate`."""
    traits, name, options = model_options(given)
    named = traits or ["y"] * ((name or "ace") in ls.models())
    renamed = {"set": "parameters", "trait_kurtosis": "kurtosis"}
    own = {renamed.get(key, key): value for key, value in arguments(given["design"]).items()}
    return ls.model(name or "ace", *named, **options), {"parameters": {}} | own
