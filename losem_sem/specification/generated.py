"""The syntax of the library's families, for any number of traits and any sources."""

from collections.abc import Callable, Iterator, Sequence

from ..syntax.parser import SOURCES
from .table import DZ, MZ

_COMMAND = {source: command for command, source in SOURCES.items()}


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


def sibling_interaction(file: str, sources: str) -> str:
    """The library's file, with these sources in place of its own."""
    lines = [file.partition("\nA1 =~")[0].partition("groups:")[2]]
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


FAMILIES: dict[str, Callable[[str, range, int], Iterator[str]]] = {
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
COUNTS = {
    "growth": (range(3, 99), "three or more waves, in time order"),
    "cross_lagged": (range(4, 99, 2), "two traits at each of two or more waves, as in x1, y1, x2, y2"),
    "direction_of_causation": (range(2, 3), "two traits: the cause, and then its effect"),
}


def generated(family: str, count: int, sources: str, factors: int, times: Sequence[float] = ()) -> str:
    """The syntax of a family for the traits y1, y2, and so on."""
    traits = range(1, count + 1)
    if family == "saturated":
        return "saturated: " + " ".join(f"y{i}" for i in traits) + "\n"
    blocks = [list(FAMILIES[family](source, traits, factors)) for source in sources]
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
