"""The model library: the files in `models/`, and their families for any number of traits."""

import os
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from .. import limits
from ..errors import ModelError, choose, suggestion
from ..support import checked, listed
from ..syntax.parser import Script, parse
from ..syntax.tokens import quoted
from .cells import Roles
from .generated import COUNTS, FAMILIES, generated, sibling_interaction
from .model import TwinModel, names, read_syntax
from .whole_pair import identify

_UNIVARIATE = ("ace", "ade", "ae", "ce", "e")
_FILES = files("losem_sem.model_files")


def models() -> dict[str, str]:
    """The model library.

    Returns
    -------
    dict
        What each model is for, by its name.

    Examples
    --------
    >>> list(models())[:3]
    ['ace', 'ace_direct', 'ade']
    """
    found = sorted((path for path in _FILES.iterdir() if path.name.endswith(".txt")), key=lambda path: path.name)
    return {path.name.removesuffix(".txt"): path.read_text("utf-8").partition("\n")[0].strip("# ") for path in found}


def model_file(name: str) -> str:
    """The commented file of a library model, to read, copy and edit.

    Parameters
    ----------
    name
        One of `models()`.

    Returns
    -------
    str

    Examples
    --------
    >>> "additive: A" in model_file("ace")
    True
    """
    if name not in (known := models()):
        raise ModelError(f"The library has no model '{name}'. {suggestion(name, known)}")
    return (_FILES / f"{name}.txt").read_text("utf-8")


def _renamed(syntax: str, traits: Sequence[str], covariates: Sequence[str]) -> str:
    """The syntax with the user's traits in place of its own, and with its factors out of their way."""
    script = parse(syntax)
    roles = Roles.of(script)
    if script.operands("groups"):
        return _with_names(syntax, script, _of_family(roles.observed, traits))
    own = roles.observed
    if all(name[:1] == "y" and name[1:].isdigit() for name in own):
        own = sorted(own, key=lambda name: int(name[1:]))
    if len(own) != len(traits):
        raise ModelError(f"This model has {len(own)} trait(s), {', '.join(own)}, but {len(traits)} were named.")
    new = dict(zip(own, traits, strict=True))
    for factor in roles.latent:
        name = factor
        while name in (*traits, *covariates) or (name != factor and name in roles.latent):
            name += "_"
        new[factor] = name
    return _with_names(syntax, script, new)


def _of_family(observed: Sequence[str], traits: Sequence[str]) -> dict[str, str]:
    """New names for a whole family's variables. One trait stands for itself in the parents too, as in bmi_father."""
    variables = identify(observed)
    own = list(dict.fromkeys(variable.trait for variable in variables))
    if len(traits) == 1 and all(name.startswith(own[0]) for name in own):
        traits = [traits[0] + name.removeprefix(own[0]) for name in own]
    if len(own) != len(traits):
        raise ModelError(f"This model has {len(own)} trait(s), {', '.join(own)}, but {len(traits)} were named.")
    return {v.name: traits[own.index(v.trait)] + f"_T{v.member}" * bool(v.member) for v in variables}


def _with_names(syntax: str, script: Script, new: Mapping[str, str]) -> str:
    for token in sorted(set(script.variables), key=lambda token: -token.start):
        if token.text in new:
            syntax = syntax[: token.start] + quoted(new[token.text]) + syntax[token.stop :]
    return syntax


@checked
def model(
    name: str | os.PathLike[str],
    /,
    *trait: str | Sequence[str],
    sources: str | None = None,
    factors: int = 1,
    times: Sequence[float] | None = None,
    siblings: int | None = None,
    drop: str | Sequence[Any] | None = None,
    equate: Sequence[Any] | None = None,
    covariates: str | Sequence[str] | None = None,
    **options: Any,
) -> TwinModel:
    """A library model for your traits, or a model file with your traits in place of its own.

    Parameters
    ----------
    name
        One of `models()`, or a path. With several traits, ace, ade, ae, ce and e are Cholesky models.
    trait
        The traits, without twin suffixes.
    sources
        "ACE" (the default), "ADE", "AE", "CE" or "E", for the models of several traits and sex limitation.
    factors
        The number of common factors of a pathway model.
    times
        When each wave of a growth model was measured. By default they are 0, 1, 2 and so on.
    siblings
        How many non-twin siblings a family may have.
    drop, equate
        As in `TwinModel.drop` and `TwinModel.equate`.
    covariates, options
        As in `TwinModel`.

    Returns
    -------
    TwinModel

    Examples
    --------
    >>> model("cholesky", "ht", "wt", sources="AE").traits
    ['ht', 'wt']
    """
    traits = tuple(str(each) for item in trait for each in listed(item))
    if not len(set(traits) - {""}) == len(traits) <= limits.TRAITS or not all(map(str.isprintable, traits)):
        raise ModelError(f"Name each trait once, by its column name, and at most the limit of {limits.TRAITS}.")
    key = name.lower().replace("-", "_") if isinstance(name, str) else ""
    if key.isidentifier() and (_FILES / f"{key}.txt").is_file():
        if not traits:
            raise ModelError(f"Name the trait too, as in model('{key}', 'bmi') or --trait bmi.")
        syntax = _library_syntax(key, len(traits), sources, factors, times)
        if options.get("groups") and not parse(syntax).operands("groups"):
            raise ModelError(
                f"`groups` belongs to a whole pair's script, and '{key}' is written for one twin. Leave it out."
            )
        siblings = 1 if key == "siblings" and siblings is None else siblings
        options.setdefault("name", key)
    elif isinstance(name, str) and name.isidentifier() and not os.path.isfile(name):
        raise ModelError(f"The library has no model '{name}'. {suggestion(name, models())}")
    elif sources is not None or factors != 1 or times is not None:
        raise ModelError(
            "`sources`, `factors` and `times` belong to library models. Edit your own model's syntax instead."
        )
    else:
        syntax = read_syntax(name)
        options.setdefault("name", os.path.splitext(os.path.basename(name))[0] if os.path.isfile(name) else "custom")
        groups = None if parse(syntax).operands("groups") else options.get("groups")
        own = TwinModel(syntax, groups=groups).traits if groups else Roles.of(parse(syntax)).observed
        if groups and traits and set(traits) != set(own):
            raise ModelError(f"A whole pair's script names its own traits ({', '.join(own)}). Edit it to fit others.")
        traits = () if set(traits) == set(own) else traits
    if traits:
        syntax = _renamed(syntax, traits, names(covariates))
    if siblings:
        syntax += f"\nsiblings: {limits.whole('siblings', siblings, 0, limits.SIBLINGS)}\n"
    built = TwinModel(syntax, covariates=covariates, **options)
    built = built.drop(*listed(drop)) if drop else built
    return built.equate(*equate) if equate else built


def _library_syntax(key: str, count: int, sources: str | None, factors: int, times: Sequence[float] | None) -> str:
    if key in COUNTS and count not in COUNTS[key][0]:
        raise ModelError(f"The {key} model takes {COUNTS[key][1]}. {count} were named.")
    waves = [limits.number("A time", time, -1e9, 1e9) for time in (range(count) if times is None else times)]
    if times is not None and (key != "growth" or not len(waves) == len(set(waves)) == count):
        raise ModelError("`times` belongs to the growth model, and has a different time for each of its waves.")
    if key in _UNIVARIATE and sources is not None and sources.lower() != key:
        raise ModelError(f"The {key} model has its own sources. Use the model '{sources.lower()}' instead.")
    letters = choose("sources", key if key in _UNIVARIATE else sources or "ACE", [name.upper() for name in _UNIVARIATE])
    if key in (*_UNIVARIATE, "siblings", "relatives"):
        return model_file(letters.lower()) if count == 1 else generated("cholesky", count, letters, 1)
    if key == "ace_direct" and count == 1 and letters == "ACE":
        return model_file(key)
    if key == "sibling_interaction":
        return model_file(key) if sources is None else sibling_interaction(model_file(key), letters)
    if key not in (*FAMILIES, "saturated"):
        if sources is not None:
            raise ModelError(f"The {key} model has its own sources. Leave `sources=` out, and use `drop=`.")
        return model_file(key)
    return generated(key, count, letters, limits.whole("factors", factors, 1, count), waves)
