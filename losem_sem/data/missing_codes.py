"""Missing-value codes that nobody declared."""

import re
from collections.abc import Collection

import numpy as np

from ..arrays import Array
from ..errors import DataError, listing

_NINES = re.compile(r"9+[0-8]?|7+|8+|6{3,}")


def _looks_like_code(value: float) -> bool:
    """A run of nines such as 99, 998 or 99.9, one of sevens or eights, or a negative whole number."""
    digits = f"{abs(value):.7g}".replace(".", "")
    whole = value == round(value)
    return (whole and value < 0) or (bool(_NINES.fullmatch(digits)) and (whole or set(digits) == {"9"}))


def refuse_codes(name: str, values: Array, real: Collection[float]) -> None:
    """Stop if the lowest or highest values look like codes and stand far from all the others."""
    values = values[~np.isnan(values)]
    if not values.size or not (_looks_like_code(values.min()) or _looks_like_code(values.max())):
        return
    distinct, counts = np.unique(values, return_counts=True)
    most = min(15, len(distinct) - 2)
    low, high = (
        next((n for n in range(most) if not _looks_like_code(end[n]) or end[n] in real), max(most, 0))
        for end in (distinct, distinct[::-1])
    )
    found = []
    for side, count, other in ((1, low, high), (-1, high, low)):
        ranked, times = distinct[::side], counts[::side]
        for peeled in range(count, 0, -1):
            stop = max(len(ranked) - other, peeled + 2)
            rest, rest_times = ranked[peeled:stop], times[peeled:stop]
            spread = np.sqrt(np.cov(rest, fweights=rest_times))
            gap, repeats = abs(ranked[peeled - 1] - rest[0]), times[:peeled].max()
            spacing = np.abs(np.diff(rest[:12])).max()
            if abs(ranked[peeled - 1]) < 10 and len(rest) < 12:  # 7, 8 or 9 past the end of a short scale
                plain = gap >= 2 * spacing and repeats >= (2 if gap > 2 * np.ptp(rest) else 5)
            else:
                plain = gap > 2 * spacing and gap > (3 if times[:peeled].sum() > 1 else 10) * spread
            if plain:
                found += list(zip(ranked[:peeled].tolist(), times[:peeled].tolist(), strict=True))
                break
    if found:
        listed = ", ".join(f"{value:g}" for value, _ in found)
        raise DataError(
            f"'{name}' has {listing(f'{value:g} ({times:,} times)' for value, times in found)}, far from its other "
            f"values, which looks like a code for missing. Declare it with `missing=[{listed}]`, or if it is a real "
            f"value, with `real_values=[{listed}]`."
        )
