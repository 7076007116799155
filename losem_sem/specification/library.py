"""The model library: the files in `models/`, and their families for any number of traits."""

import os
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files
from typing import Any

from .. import limits
from ..errors import ModelError, choose, suggestion
from ..support import checked, listed
from ..syntax.parser import SOURCES, parse
from ..syntax.tokens import quoted
from .cells import Roles
from .model import TwinModel, names, read_syntax

_COMMAND = {source: command for command, source in SOURCES.items()}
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


def _declared(source: str, factors: Sequence[str]) -> str:
    return f"{_COMMAND[source]}: {' '.join(factors)}"


def _specifics(source: str, traits: range) -> Iterator[str]:
    yield from (f"{source}s{i} =~ {source.lower()}s{i}*y{i}" for i in traits)


def _cholesky(source: str, traits: range, factors: int) -> Iterator[str]:
    for j in traits:
        yield f"{source}{j} =~ " + " + ".join(f"{source.lower()}{i}_{j}*y{i}" for i in traits[j - 1 :])
    yield _declared(source, [f"{source}{j}" for j in traits])


def _correlated_factors(source: str, traits: range, factors: int) -> Iterator[str]:
    yield from (f"{source}{i} =~ 1*y{i}" for i in traits)
    for i in traits:
        yield f"{source}{i} ~~ " + " + ".join(f"V{source}{i}_{j}*{source}{j}" for j in traits[i - 1 :])
    yield _declared(source, [f"{source}{i}" for i in traits])


def _direct(source: str, traits: range, factors: int) -> Iterator[str]:
    yield from _correlated_factors(source, traits, factors)
    yield "bound(-Inf, Inf): " + " ".join(f"V{source}{i}_{i}" for i in traits)


def _independent_pathway(source: str, traits: range, factors: int) -> Iterator[str]:
    common = traits[:factors]
    for j in common:
        yield f"{source}{j} =~ " + " + ".join(f"{source.lower()}{i}_{j}*y{i}" for i in traits[j - 1 :])
    yield from _specifics(source, traits)
    yield _declared(source, [f"{source}{j}" for j in common] + [f"{source}s{i}" for i in traits])


def _common_pathway(source: str, traits: range, factors: int) -> Iterator[str]:
    common = traits[:factors]
    yield from (f"{source}{j} =~ {source.lower()}{j}*F{j}" for j in common)
    yield from _specifics(source, traits)
    yield _declared(source, [f"{source}{j}" for j in common] + [f"{source}s{i}" for i in traits])


def _simplex(source: str, traits: range, factors: int) -> Iterator[str]:
    letter = source.lower()
    yield from (f"{source}{i} =~ 1*y{i}" for i in traits)
    yield from (f"{source}{i} ~ t{letter}{i}*{source}{i - 1}" for i in traits[1:])
    yield from (f"{source}{i} ~~ i{letter}{i}*{source}{i}" for i in traits)
    yield _declared(source, [f"{source}{i}" for i in traits])


def _sex_limitation(source: str, traits: range, factors: int) -> Iterator[str]:
    paths = [f"{source.lower()}{i}" for i in traits]
    yield from (f"{source}{i} =~ {path}*y{i}" for i, path in zip(traits, paths, strict=True))
    for i in traits[:-1]:
        yield f"{source}{i} ~~ " + " + ".join(f"r{source}{i}_{j}*{source}{j}" for j in traits[i:])
    yield _declared(source, [f"{source}{i}" for i in traits])
    yield "by_sex: " + " ".join(paths)
    yield "bound(0, Inf): " + " ".join(paths)
    if source == "A":
        yield "opposite_sex: " + " ".join(f"A{i}" for i in traits)


_FAMILIES: dict[str, Callable[[str, range, int], Iterator[str]]] = {
    "cholesky": _cholesky,
    "correlated_factors": _correlated_factors,
    "ace_direct": _direct,
    "common_pathway": _common_pathway,
    "independent_pathway": _independent_pathway,
    "simplex": _simplex,
    "sex_limitation": _sex_limitation,
}


def _generated(family: str, count: int, sources: str, factors: int) -> str:
    """The syntax of a family for the traits y1, y2, and so on."""
    traits = range(1, count + 1)
    if family == "saturated":
        return "saturated: " + " ".join(f"y{i}" for i in traits) + "\n"
    blocks = [list(_FAMILIES[family](source, traits, factors)) for source in sources]
    if family == "common_pathway":
        loadings = ([f"1*y{j}"] + [f"l{i}_{j}*y{i}" for i in traits[j:]] for j in traits[:factors])
        blocks.insert(0, [f"F{j} =~ " + " + ".join(terms) for j, terms in enumerate(loadings, start=1)])
    if family == "simplex" and count > 2:
        blocks.append([f"y{i} ~~ error*y{i}" for i in traits])
    blocks.append([f"y{i} ~ m{i}*1" for i in traits])
    if family == "sex_limitation":
        blocks[-1].append("by_sex: " + " ".join(f"m{i}" for i in traits))
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _renamed(syntax: str, traits: Sequence[str], covariates: Sequence[str]) -> str:
    """The syntax with the user's traits in place of its own, and with its factors out of their way."""
    script = parse(syntax)
    roles = Roles.of(script)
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
    for token in sorted(set(script.variables), key=lambda token: -token.start):
        if token.text in new:
            syntax = syntax[: token.start] + quoted(new[token.text]) + syntax[token.stop :]
    return syntax


@checked
def model(
    name: str | os.PathLike[str],
    /,
    *named: str | Sequence[str],
    sources: str | None = None,
    factors: int = 1,
    siblings: int | None = None,
    covariates: str | Sequence[str] | None = None,
    **options: Any,
) -> TwinModel:
    """A library model for your traits, or a model file with your traits in place of its own.

    Parameters
    ----------
    name
        One of `models()`, or a path. With several traits, ace, ade, ae, ce and e are Cholesky models.
    named
        The traits, without twin suffixes.
    sources
        "ACE" (the default), "ADE", "AE", "CE" or "E", for the models of several traits and sex limitation.
    factors
        The number of common factors of a pathway model.
    siblings
        How many non-twin siblings a family may have.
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
    traits = tuple(trait for item in named for trait in map(str, listed(item)))
    if not len(set(traits) - {""}) == len(traits) <= limits.TRAITS or not all(map(str.isprintable, traits)):
        raise ModelError(f"Name each trait once, by its column name, and at most the limit of {limits.TRAITS}.")
    key = name.lower().replace("-", "_") if isinstance(name, str) else ""
    if key.isidentifier() and (_FILES / f"{key}.txt").is_file():
        if not traits:
            raise ModelError(f"Name the trait too, as in model('{key}', 'bmi') or --trait bmi.")
        if options.get("groups"):
            raise ModelError(
                f"`groups` belongs to a whole pair's script, and '{key}' is written for one twin. Leave it out."
            )
        syntax = _library_syntax(key, len(traits), sources, factors)
        siblings = 1 if key == "siblings" and siblings is None else siblings
        options.setdefault("name", key)
    elif isinstance(name, str) and name.isidentifier() and not os.path.isfile(name):
        raise ModelError(f"The library has no model '{name}'. {suggestion(name, models())}")
    elif sources is not None or factors != 1:
        raise ModelError("`sources` and `factors` belong to library models. Edit your own model's syntax instead.")
    else:
        syntax = read_syntax(name)
        options.setdefault("name", os.path.splitext(os.path.basename(name))[0] if os.path.isfile(name) else "custom")
        groups = options.get("groups")
        own = TwinModel(syntax, groups=groups).traits if groups else Roles.of(parse(syntax)).observed
        if groups and traits and set(traits) != set(own):
            raise ModelError(f"A whole pair's script names its own traits ({', '.join(own)}). Edit it to fit others.")
        traits = () if set(traits) == set(own) else traits
    if traits:
        syntax = _renamed(syntax, traits, names(covariates))
    if siblings:
        syntax += f"\nsiblings: {limits.whole('siblings', siblings, 0, limits.SIBLINGS)}\n"
    return TwinModel(syntax, covariates=covariates, **options)


def _library_syntax(key: str, count: int, sources: str | None, factors: int) -> str:
    if key in _UNIVARIATE and sources is not None and sources.lower() != key:
        raise ModelError(f"The {key} model has its own sources. Use the model '{sources.lower()}' instead.")
    letters = choose("sources", key if key in _UNIVARIATE else sources or "ACE", [name.upper() for name in _UNIVARIATE])
    if key in (*_UNIVARIATE, "siblings", "relatives"):
        return model_file(letters.lower()) if count == 1 else _generated("cholesky", count, letters, 1)
    if key == "ace_direct" and count == 1 and letters == "ACE":
        return model_file(key)
    if key not in (*_FAMILIES, "saturated"):
        return model_file(key)
    return _generated(key, count, letters, limits.whole("factors", factors, 1, count))
