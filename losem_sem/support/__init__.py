"""Plumbing that knows nothing of twins: arguments, arrays, threads, workers and consoles."""

from .arguments import call, checked, listed, plain
from .arrays import Array, chunks, distinct_rows, equal, rows_of, run, side_by_side
from .text import check_encoding, decode, printable
from .threads import one_thread

__all__ = [
    "Array",
    "call",
    "check_encoding",
    "checked",
    "chunks",
    "decode",
    "distinct_rows",
    "equal",
    "listed",
    "one_thread",
    "plain",
    "printable",
    "rows_of",
    "run",
    "side_by_side",
]
