"""The model library: the files in `models/`, and their families for any number of traits."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.resources import files
from typing import Any

from .. import limits
from ..errors import ModelError, choose, suggestion
from ..support import checked, listed
from ..syntax.parser import SOURCES, Script, parse
from ..syntax.tokens import quoted
from .cells import Roles
from .model import TwinModel, names, read_syntax
from .table import DZ, MZ
from .whole_pair import identify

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


def _growth(source: str, traits: range, factors: int) -> Iterator[str]:
    letter = source.lower()
    yield f"{source}1 =~ {letter}i*intercept + {letter}si*slope"
    yield f"{source}2 =~ {letter}s*slope"
    yield from (f"Es{i} =~ es{i}*y{i}" for i in traits if source == "E")
    yield _declared(source, [f"{source}1", f"{source}2"] + [f"Es{i}" for i in traits if source == "E"])


def _cross_lagged(source: str, traits: range, factors: int) -> Iterator[str]:
    for i, j in zip(traits[::2], traits[1::2], strict=True):
        yield f"{source}{i} =~ {source.lower()}{i}_{i}*y{i} + {source.lower()}{j}_{i}*y{j}"
        yield f"{source}{j} =~ {source.lower()}{j}_{j}*y{j}"
    yield _declared(source, [f"{source}{i}" for i in traits])


def _direction_of_causation(source: str, traits: range, factors: int) -> Iterator[str]:
    yield from (f"{source}{i} =~ {source.lower()}{i}*y{i}" for i in traits)
    yield _declared(source, [f"{source}{i}" for i in traits])


def _sibling_interaction(sources: str) -> str:
    """The library's file, with these sources in place of its own."""
    lines = [model_file("sibling_interaction").partition("\nA1 =~")[0].partition("groups:")[2]]
    for place, source in enumerate(sources):
        path, (first, second) = source.lower(), (f"{source}{member}" for member in (1, 2))
        lines += [
            f"{first} =~ NA*P1 + {path}*P1; {second} =~ NA*P2 + {path}*P2",
            f"{first} ~~ 1*{first} + c({MZ.sharing(source):g}, {DZ.sharing(source):g})*{second}",
            f"{second} ~~ 1*{second}",
            _declared(source, [first, second]),
            *(f"{first} + {second} ~~ 0*{other}1 + 0*{other}2" for other in sources[:place]),
        ]
    return "groups:" + "\n".join(lines) + "\n"


def _structural(family: str, traits: range, times: Sequence[float]) -> Iterator[str]:
    """What joins the traits, beside their sources."""
    if family == "growth":
        yield "intercept =~ " + " + ".join(f"1*y{i}" for i in traits)
        yield "slope =~ " + " + ".join(f"{float(time)!r}*y{i}" for i, time in zip(traits, times, strict=True))
        yield "intercept ~ mi*1; slope ~ ms*1"
    for i in traits[2:] if family == "cross_lagged" else ():
        other = i - 3 + 2 * (i % 2)
        yield f"y{i} ~ b{i}_{i - 2}*y{i - 2} + b{i}_{other}*y{other}"
        yield f"{'second_to_first' if i % 2 else 'first_to_second'}{(i + 1) // 2} := b{i}_{other}"
    if family == "direction_of_causation":
        yield from ("y2 ~ b*y1", "effect := b")


_FAMILIES: dict[str, Callable[[str, range, int], Iterator[str]]] = {
    "cholesky": _cholesky,
    "correlated_factors": _correlated_factors,
    "ace_direct": _direct,
    "common_pathway": _common_pathway,
    "independent_pathway": _independent_pathway,
    "simplex": _simplex,
    "sex_limitation": _sex_limitation,
    "growth": _growth,
    "cross_lagged": _cross_lagged,
    "direction_of_causation": _direction_of_causation,
}
# The numbers of traits that a family takes, where not any will do.
_COUNTS = {
    "growth": (range(3, 99), "three or more waves, in time order"),
    "cross_lagged": (range(4, 99, 2), "two traits at each of two or more waves, as in x1, y1, x2, y2"),
    "direction_of_causation": (range(2, 3), "two traits: the cause, and then its effect"),
}


def _generated(family: str, count: int, sources: str, factors: int, times: Sequence[float] = ()) -> str:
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
    if structural := list(_structural(family, traits, times)):
        blocks.insert(0 if family == "growth" else len(blocks), structural)
    blocks.append([f"y{i} ~ {0 if family == 'growth' else f'm{i}'}*1" for i in traits])
    if family == "sex_limitation":
        blocks[-1].append("by_sex: " + " ".join(f"m{i}" for i in traits))
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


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
    *named: str | Sequence[str],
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
    named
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
    traits = tuple(trait for item in named for trait in map(str, listed(item)))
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
    if key in _COUNTS and count not in _COUNTS[key][0]:
        raise ModelError(f"The {key} model takes {_COUNTS[key][1]}. {count} were named.")
    waves = [limits.number("A time", time, -1e9, 1e9) for time in (range(count) if times is None else times)]
    if times is not None and (key != "growth" or not len(waves) == len(set(waves)) == count):
        raise ModelError("`times` belongs to the growth model, and has a different time for each of its waves.")
    if key in _UNIVARIATE and sources is not None and sources.lower() != key:
        raise ModelError(f"The {key} model has its own sources. Use the model '{sources.lower()}' instead.")
    letters = choose("sources", key if key in _UNIVARIATE else sources or "ACE", [name.upper() for name in _UNIVARIATE])
    if key in (*_UNIVARIATE, "siblings", "relatives"):
        return model_file(letters.lower()) if count == 1 else _generated("cholesky", count, letters, 1)
    if key == "ace_direct" and count == 1 and letters == "ACE":
        return model_file(key)
    if key == "sibling_interaction":
        return model_file(key) if sources is None else _sibling_interaction(letters)
    if key not in (*_FAMILIES, "saturated"):
        if sources is not None:
            raise ModelError(f"The {key} model has its own sources. Leave `sources=` out, and use `drop=`.")
        return model_file(key)
    return _generated(key, count, letters, limits.whole("factors", factors, 1, count), waves)
