"""Where a table starts and ends in a text file or sheet that may have a title above it and notes below."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

from ..syntax.suffixes import twin_sets

_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The commonest number of cells in a row that has any; the larger one in a tie."""
    counts = Counter(len(row) for row in rows if any(row))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def count_numbers(row: Sequence[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row)


def tells_twins(row: Sequence[str]) -> bool:
    """Whether a row has the names of two twins' columns."""
    return bool(twin_sets(row)) and 2 * count_numbers(row) < len(row)


def header_row(rows: Sequence[Sequence[str]]) -> int | None:
    """The row above the data that is most like column names. R leaves the column of row names unnamed."""
    width = usual_width(rows)
    full = [row for row in rows if len(row) == width and any(row)]
    fullest = max((sum(map(bool, row)) for row in full), default=0)
    numeric = median(map(count_numbers, full)) if full else 0
    scores: dict[int, tuple[int, int, bool]] = {}
    for number, row in enumerate(rows[:30]):
        filled = sum(map(bool, row))
        if len(row) >= width - 1 and 1 < filled <= width and 2 * filled > fullest:
            if 2 * count_numbers(row) < numeric or not count_numbers(row):
                telling = bool(twin_sets(row)) + any(re.fullmatch(r"\S*zyg\S*", cell, re.IGNORECASE) for cell in row)
                scores[number] = (telling, filled, not any(" " in cell for cell in row))
            elif scores:
                break
    best = max(scores, key=scores.__getitem__, default=None)
    data_above = sum(row in full and all(row) and 2 * count_numbers(row) >= numeric > 0 for row in rows[: best or 0])
    return None if data_above > 2 else best


def footer_rows(rows: Sequence[Sequence[str]], width: int) -> int:
    """How many of the last rows are notes: they start with a sentence, and have fewer cells than the table."""
    for count, row in enumerate(reversed(rows)):
        cells = [cell for cell in row if cell]
        if cells and not (len(cells) < width and len(cells[0].split()) >= 3):
            return count
    return 0
