"""The places at which a result is read."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..support import Array


@dataclass(frozen=True)
class Targets:
    """`values` name the columns of some fits: numbers, categories, or a row of two numbers each.

    Tables have those that were `asked` for, in the user's order. Each has its `column`, or -1 where there are no pairs.
    """

    values: Array
    asked: Array
    column: Array

    @classmethod
    def of(cls, values: Array) -> Targets:
        return cls(values, values, np.arange(len(values)))

    def __len__(self) -> int:
        return len(self.values)

    def named(self) -> Iterator[tuple[str, Array]]:
        """The columns `target` and, with two moderators, `target2`."""
        return zip(("target", "target2"), self.asked.reshape(len(self.asked), -1).T, strict=False)
