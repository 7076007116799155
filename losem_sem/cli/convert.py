"""The text of shared options, as arguments of the Python interface."""

import os
import re
from typing import Any

import losem_sem as ls

from .options import Given, assignments, items, number_or_text, numbers


def _names(texts: list[str]) -> list[str]:
    """Names that are repeated or separated by commas. A comma followed by a space is part of a name."""
    return [name for text in texts for name in re.split(r",(?! )", text) if name]


def model_options(given: Given) -> tuple[list[str], str | None, dict[str, Any]]:
    """The traits, the model's name or file, and the options of `model`."""
    options = given.get("model", {}) | given["traits"]
    traits, name = _names(options.pop("trait", [])), options.pop("model", None)
    if "covariate" in options:
        options["covariates"] = _names(options.pop("covariate"))
    if "order" in options:
        options["ordinal"] = items(options.pop("order"))
    if "groups" in options:
        options["groups"] = [group.split("+") for group in items(options["groups"])]
    if "kurtosis" in options:
        options["kurtosis"] = number_or_text(options["kurtosis"])
    return traits, name, options


def twin_data(file: str, given: Given, traits: list[str]) -> "ls.TwinData":
    options = dict(given["data"])
    adjusted_for, limit, hide = (
        _names(options.pop("adjust", [])),
        options.pop("exclude_sd", None),
        options.pop("hide_zygosity", False),
    )
    if "sibling_codes" in options:
        options["siblings"] = options.pop("sibling_codes")
    options |= {
        key: items(options[key]) for key in ("mz", "dz", "unknown", "siblings", "suffixes", "names") if key in options
    }
    options |= {
        key: numbers(key.replace("_", "-"), options[key])
        for key in ("misclassification", "real_values")
        if key in options
    }
    if "codes" in options:
        options["codes"] = assignments("codes", items(options["codes"]))
    if "columns" in options:
        options["columns"] = {key: items([value]) for key, value in assignments("columns", options["columns"]).items()}
    if "relatedness" in options:
        options["relatedness"] = {
            k: numbers("relatedness", [v]) for k, v in assignments("relatedness", options["relatedness"]).items()
        }
    if "missing" in options:
        codes: dict[str | None, list[str]] = {}
        for variable, _, values in (text.rpartition("=") for text in options["missing"]):
            codes.setdefault(variable or None, []).extend(items([values]))
        options["missing"] = codes[None] if list(codes) == [None] else codes
    if "p_mz" in options:
        options["p_mz"] = number_or_text(options["p_mz"])
    p_mz = options.pop("p_mz", None) if hide else None
    data = (
        ls.example(file, **options)
        if file == "australian" and not os.path.exists(file)
        else ls.TwinData(file, **options)
    )
    data = data.without_zygosity(p_mz) if hide else data
    return ls.adjust(data, traits, adjusted_for, limit) if adjusted_for or limit else data


def design(given: Given) -> tuple["ls.TwinModel", dict[str, Any]]:
    """The model and the other arguments of `simulate`."""
    traits, name, options = model_options(given)
    named = traits or ["y"] * ((name or "ace") in ls.models())
    arguments = dict(given["design"])
    arguments["parameters"] = assignments("set", arguments.pop("set", []))
    if "thresholds" in arguments:
        arguments["thresholds"] = numbers("thresholds", arguments["thresholds"])
    if "trait_kurtosis" in arguments:
        arguments["kurtosis"] = arguments.pop("trait_kurtosis")
    return ls.model(name or "ace", *named, **options), arguments
