"""The array type of annotations, and helpers for rows and batches."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


def stretches(labels: Array) -> list[slice]:
    """Those in which some labels, none of them negative, stay the same."""
    return [slice(*ends) for ends in pairwise(np.flatnonzero(np.diff(labels, prepend=-1, append=-1)).tolist())]


def chunks(count: int, most: int) -> Iterator[slice]:
    """Slices of nearly equal length, none longer than `most`, that cover `count` items."""
    pieces = -(-count // max(most, 1))
    for piece in range(pieces):
        yield slice(piece * count // pieces, (piece + 1) * count // pieces)


def side_by_side(values: Sequence[Array]) -> Array:
    """As `column_stack`, but with each column in one piece. NumPy is then ten times as quick across a few of them."""
    return np.array(values).T


def rows_of(values: Array, rows: Array) -> Array:
    """Some rising rows, in that layout."""
    return np.asfortranarray(values) if len(rows) == len(values) else values.T.take(rows, axis=-1).T


def reordered(values: Array, rows: Array, order: Array) -> Array:
    """A copy in which the flagged `rows` have every further axis in this `order`."""
    return np.where(rows, values.T[np.ix_(*[order] * (values.ndim - 1))], values.T).T


def equal(first: Array, second: Array) -> bool:
    """Whether two columns are the same, gaps included. Most that differ do so at once."""
    return all(np.array_equal(first[rows], second[rows], equal_nan=True) for rows in (slice(50), slice(None)))


def run(places: Array) -> Array | slice:
    """Places as a slice if they follow each other, which spares a copy."""
    return slice(places[0], places[-1] + 1) if len(places) and (places[1:] - places[:-1] == 1).all() else places


def distinct_rows(columns: Sequence[Array]) -> tuple[Array, Array]:
    """One row number for each distinct row of `columns`, in sorted order, and which of those each row equals."""
    count = len(columns[0])
    code = np.zeros(count, dtype=np.int64)
    span = 1
    for column in columns:
        if column.dtype.kind == "f":
            column = np.unique(column, return_inverse=True)[1]
        width = int(column.max(initial=0)) + 1
        if width == 1 or (column.dtype == bool and column.all()):
            continue
        if span * width > 2**62:
            code, span = np.unique(code, return_inverse=True)[1], count
        code *= width
        code += column
        span *= width
    if span > 4 * count:
        _, first, which = np.unique(code, return_index=True, return_inverse=True)
        return first, which
    example = np.full(span, -1)
    example[code] = np.arange(count)
    return example[used := example >= 0], code if used.all() else (np.cumsum(used) - 1).take(code)
