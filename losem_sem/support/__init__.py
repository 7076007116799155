"""Plumbing that knows nothing of twins: arguments, arrays, threads, workers and consoles."""

from .arguments import call, checked, listed, plain
from .arrays import Array, chunks, distinct_rows, run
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
    "listed",
    "one_thread",
    "plain",
    "printable",
    "run",
]
