"""Which pairs and people an analysis keeps, with a count of all that it does not."""

import numpy as np

from ..errors import DataError
from ..support import Array
from .twin_data import TwinData


class Selection:
    """`kept` marks the pairs that are still in, and `dropped` counts the others by reason."""

    def __init__(self, data: TwinData) -> None:
        self.kept, self.dropped, self.notes = np.ones(len(data), dtype=bool), data.dropped, data.notes

    def drop(self, unwanted: Array, reason: str) -> None:
        if count := int(np.count_nonzero(unwanted & self.kept)):
            self.dropped[reason] = self.dropped.get(reason, 0) + count
            self.kept[unwanted] = False
            if not self.kept.any():
                raise DataError(f"No pair is left: the last {count:,} were dropped ({reason}). Check that column.")

    def leave_out(self, traits: Array, unwanted: Array, why: str, reason: str) -> None:
        """Make some values of `traits` missing, and drop the pairs that have no others. `why` goes into a note."""
        if not unwanted.any():
            return
        if why and (count := np.count_nonzero(unwanted & ~np.isnan(traits) & self.kept[:, None])):
            self.notes.append(f"{count:,} trait values were left out because {why}.")
        traits[unwanted] = np.nan
        self.drop(np.all(np.isnan(traits), axis=1), reason)
