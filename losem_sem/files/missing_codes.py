"""Missing-value codes that nobody declared, and values that cannot be real."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, listing
from ..support import Array

_NINES = re.compile(r"9+[0-8]?|7+|8+|6{3,}|0")
_NO_ANSWER = re.compile(
    r"\b(refus|(do(es)? ?n.?t|not|can.?t|cannot) (know|remember|recall|want|wish|apply)|prefer not|rather not"
    r"|(not|in|un) ?(applic|ask|answer|ascertain|availab|stated|report|record|assess|administ|codab)"
    r"|no (answer|respon|data)|non.?respon|dk\b|n/a\b|weet niet|onbekend|wei(ß|ss) nicht|keine angabe|verweiger)"
    # These words can be part of a real answer too, as in "no teeth missing", and so must stand nearly alone.
    r"|^(?!no |never )[\W\d]*(\w+\W+)?(missing|unknown|skip(ped)?|declined?|invalid|implausible|na)"
    r"(\W*$|\W+(to|by|data|value|answer)\b| ?[-:(,/])",
    re.IGNORECASE,
)
# In the middle of a scale these are its midpoint, and at an end no answer.
_UNDECIDED = re.compile(r"\b(not sure|unsure|(can.?t|cannot) (say|tell|choose)|no opinion|undecided)", re.IGNORECASE)
_TAIL = 30  # distinct values at each end that are looked at
_OUTERMOST = 20


def _looks_like_code(value: float) -> bool:
    """A run of nines such as 99, 998 or 99.9, one of sevens or eights, zero, or a negative whole number."""
    digits = f"{abs(value):.7g}".replace(".", "")
    whole = value == round(value)
    return (whole and value < 0) or (bool(_NINES.fullmatch(digits)) and (whole or set(digits) == {"9"}))


def _is_false(value: float, times: int, inner: Array, counts: Array) -> bool:
    """Whether a value is a code or a slip, judged by the real values on its inner side, the nearest first."""
    gap, spacing = abs(value - inner[0]), float(np.median(np.abs(np.diff(inner[:12]))))
    rare = times < 0.02 * counts.sum()
    if gap < 2 * spacing:
        # Only a scale that starts with a heap at zero shows that a few of −1 are no part of it.
        return bool(value == -1 and inner[0] == 0 and counts[0] > max(0.15 * counts.sum(), 10 * times))
    if len(inner) == 2 and rare:  # which would make a binary trait continuous
        return True
    ends = np.searchsorted(np.cumsum(counts) / counts.sum(), [0.005, 0.995])
    core = slice(ends[0], ends[1] + 1) if ends[1] - ends[0] > 10 else slice(None)
    centre = np.average(inner[core], weights=counts[core])
    spread = np.sqrt(np.average((inner[core] - centre) ** 2, weights=counts[core]))
    if not _looks_like_code(value):
        return bool(len(inner) > 20 and gap > 15 * spread and gap > 5 * abs(inner[0] - centre))
    # The gap to the next real value is about exponential, with the mean excess of the outermost values as its mean.
    outermost = np.repeat(inner[:_OUTERMOST], np.minimum(counts[:_OUTERMOST], _OUTERMOST))[:_OUTERMOST]
    excess = max(float(np.abs(outermost - outermost[-1]).mean()), spacing / 5)
    # Real values seldom cross zero in their very last gap, so there less of one will do.
    if value < 0 <= inner[0] and gap >= 3 * spacing and (gap > 3 * excess or (times >= 3 and inner[0] > 0)):
        return True
    if rare and gap > 8 * excess and gap > spread:
        return True
    if 0 < value < 10 and len(inner) < 12:  # 7, 8 or 9 past the end of a short scale
        return times >= (2 if gap > 2 * np.ptp(inner) else 5)
    return bool(gap > (3 if times > 1 else 10) * spread)


def refuse_labels(name: str, columns: list[pd.Series], real: Collection[Any]) -> None:
    """Stop if a value in use is labelled, or a category is called, something like "Refused"."""
    found = {}
    for column in columns:
        categorical = isinstance(column.dtype, pd.CategoricalDtype)
        labels = {own: own for own in (column.cat.categories if categorical else ())} | column.attrs.get("labels", {})
        ends = (column.min(), column.max()) if labels and (not categorical or column.cat.ordered) else ()
        for value, label in labels.items():
            suspect = _NO_ANSWER.search(str(label)) or (value in ends and _UNDECIDED.search(str(label)))
            if suspect and value not in real and (column == value).any():
                found[f"{value:.10g}" if isinstance(value, float) else repr(value)] = label
    if listed := ", ".join(found):
        raise DataError(
            f"'{name}' has {listing(map(repr, found.values()))} among its values, which is no score. Declare it with "
            f"`missing=[{listed}]`, or if it is a real answer, with `real_values=[{listed}]`."
        )


def refuse_scores(name: str, values: Array, declared: Collection[float]) -> None:
    """Stop if a code that was declared for all variables is an ordinary value of this one, as 99 is of an IQ."""
    for value in declared:
        if (times := np.count_nonzero(values == value)) < 5:
            continue
        others = values[~np.isnan(values) & ~np.isin(values, list(declared))]
        distinct, counts = np.unique(others, return_counts=True)
        place = int(np.searchsorted(distinct, value))
        if len(distinct) > 10 and 2 <= place <= len(distinct) - 2 and times < 3 * counts[place - 2 : place + 2].mean():
            raise DataError(
                f"{value:g} is declared missing everywhere, but is an ordinary value of '{name}'. Declare it only for "
                f"the variables in which it is a code, as in `missing={{'name': {value:.10g}}}`."
            )


def refuse_codes(name: str, values: Array, real: Collection[Any]) -> None:
    """Stop if some of the lowest or highest values stand far from all the others."""
    distinct, counts = np.unique(values.T[~np.isnan(values.T)], return_counts=True)
    if (tail := min(_TAIL, len(distinct) - 2)) < 1:
        return
    found: dict[float, int] = {}
    for ranked, times in ((distinct, counts), (distinct[::-1], counts[::-1])):
        # Codes at the other end must not pass for spread.
        other = next((n for n in range(tail) if not _looks_like_code(ranked[-1 - n])), 0)
        start = min(tail, (len(ranked) + 1) // 2)
        middle = ranked[np.searchsorted(np.cumsum(times), times.sum() / 2)]
        apart = np.abs(np.diff(ranked[: start + 1])) > np.abs(ranked[1 : start + 1] - middle)
        for place in range(start - 1, -1, -1):
            stop, value = max(len(ranked) - other, start + 2), float(ranked[place])
            suspect = value not in real and (found or apart[place] or tail == 1 or _looks_like_code(value))
            if suspect and _is_false(value, int(times[place]), ranked[start:stop], times[start:stop]):
                found[value] = int(times[place])
            elif start == place + 1:
                start = place
    if found:
        listed = ", ".join(f"{value:.10g}" for value in sorted(found))
        raise DataError(
            f"'{name}' has {listing(f'{value:g} (×{times:,})' for value, times in sorted(found.items()))}, far from "
            f"its other values, which looks like a code for missing or a slip. Declare it with `missing=[{listed}]`, "
            f"or if it is a real value, with `real_values=[{listed}]`."
        )
