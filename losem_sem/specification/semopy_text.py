"""One group of a parameter table, in the syntax that semopy reads without surprises."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..syntax.algebra import Poly
from .table import PairTable, Row

# semopy reads these as numbers or keywords, not as labels.
_RESERVED = ("nan", "inf", "infinity", "start", "na")


@dataclass(frozen=True)
class SemopyText:
    """`variables` gives semopy's name for each of the table's; `labels`, the value of each semopy label."""

    text: str
    variables: dict[str, str]
    labels: dict[str, Poly]


def _safe(name: str, taken: Iterable[str]) -> str:
    safe = re.sub(r"\W+", "_", name.replace("=~", "_by_").replace("~~", "_with_")).strip("_")
    if not safe[:1].isalpha() or safe.casefold() in _RESERVED:
        safe = "x_" + safe
    taken = set(taken)
    while safe in taken:
        safe += "_"
    return safe


def semopy_text(table: PairTable, group: int) -> SemopyText:
    """The covariance structure given the covariates. The adapter adds the means, which semopy's Model lacks."""
    variables: dict[str, str] = {}
    for name in [variable.name for variable in table.observed] + table.latent:
        variables[name] = _safe(name, variables.values())
    rows = [row for row in table.group_rows(group) if row.op in ("=~", "~", "~~") and row.rhs in variables]
    given = {row.lhs for row in rows if row.op == "~~" and row.lhs == row.rhs}
    rows += [Row(group, name, "~~", name, Poly({})) for name in variables if name not in given]
    labels: dict[Poly, str] = {}
    lines: dict[tuple[str, str], list[str]] = {}
    for row in sorted(rows, key=lambda row: row.op == "~~"):
        if row.value.number is not None:
            modifier = np.format_float_positional(row.value.number, trim="-")
        else:
            if row.value not in labels:
                labels[row.value] = _safe(table.named.get(row.value, row.lhs + row.op + row.rhs), labels.values())
            modifier = labels[row.value]
        lines.setdefault((variables[row.lhs], row.op), []).append(f"{modifier}*{variables[row.rhs]}")
    text = [f"{lhs} {op} {' + '.join(terms)}" for (lhs, op), terms in lines.items()]
    factors = {row.lhs for row in rows if row.op == "=~"}
    if bare := [variables[name] for name in table.latent if name not in factors]:
        text.append("latent: " + " ".join(bare))
    caused = {row.ends[0] for row in rows if row.op != "~~"}
    if uncaused := [name for original, name in variables.items() if original not in caused | factors]:
        text.append("FORCE(endo) " + " ".join(uncaused))
    return SemopyText("\n".join(text), variables, {label: value for value, label in labels.items()})
