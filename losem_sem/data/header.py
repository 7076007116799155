"""Where a table starts in a text file or sheet that may have a title above it."""

import re
from collections import Counter
from collections.abc import Sequence

_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The commonest number of cells in a row that has any; the larger one in a tie."""
    counts = Counter(len(row) for row in rows if any(row))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def has_numbers(row: Sequence[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) for cell in row)


def header_row(rows: Sequence[Sequence[str]]) -> int | None:
    """The fullest row of words above the first row of data. R leaves the column of row names unnamed."""
    width = usual_width(rows)
    fullest = max((sum(map(bool, row)) for row in rows if len(row) == width), default=0)
    best, best_filled = None, 1
    for number, row in enumerate(rows):
        filled = sum(map(bool, row))
        if len(row) < width - 1 or filled > width or 2 * filled <= fullest:
            continue
        if has_numbers(row):
            if best is not None:
                break
        elif filled > best_filled:
            best, best_filled = number, filled
    data_above = (
        best is not None
        and sum(len(row) == width and all(row) and has_numbers(row) for row in rows[:best]) > 2
    )
    return None if data_above else best
