"""Permutations and bootstrap samples of whole pairs, and the loop that refits them in batches."""

from collections.abc import Callable

import numpy as np

from .. import limits
from ..errors import SettingError
from ..support import Array, chunks
from ..support.progress import progress_bar


class Resampler:
    """Draws within `strata`. The draws follow `order`, so they do not depend on the order of the file's rows."""

    def __init__(self, strata: Array, order: Array, seed: int) -> None:
        self.random = np.random.default_rng(limits.whole("seed", seed, 0, limits.SEED))
        self._members = [order[strata[order] == stratum] for stratum in range(int(strata.max()) + 1)]
        self._pairs = len(strata)

    def permutation(self) -> Array:
        """For each pair, the pair of the same stratum whose moderator it gets."""
        order = np.empty(self._pairs, dtype=np.intp)
        for members in self._members:
            order[members] = self.random.permutation(members)
        return order

    def counts(self) -> Array:
        """How often each pair is drawn within its stratum."""
        drawn = [self.random.choice(members, len(members)) for members in self._members]
        return np.bincount(np.concatenate(drawn), minlength=self._pairs)


def replicate(
    refit: Callable[[int], Array], what: str, count: int, shape: tuple[int, int], together: int, progress: bool
) -> Array:
    """The values (quantities, replicates, columns) of `count` replicates, of which `refit(n)` makes the next n."""
    count = limits.whole(what, count, 1, limits.RESAMPLES)
    if count * shape[0] * shape[1] > limits.STORED_VALUES:
        raise SettingError(
            f"{count:,} {what} of {shape[0]} quantities at {shape[1]:,} targets are past the limit of "
            f"{limits.STORED_VALUES:,} stored values. Use fewer targets or {what}."
        )
    values = np.empty((shape[0], count, shape[1]))
    with progress_bar(what.capitalize(), count, progress) as advance:
        for piece in chunks(count, together):
            values[:, piece] = refit(piece.stop - piece.start).reshape(shape[0], -1, shape[1])
            advance(piece.stop - piece.start)
    return values


def percentiles(values: Array, level: float) -> Array:
    """The central interval (2, columns) of values (replicates, columns), leaving out those that are NaN."""
    ranked = np.sort(values, axis=0)
    count = np.isfinite(ranked).sum(axis=0)
    places = np.array([[0.5 - level / 2], [0.5 + level / 2]]) * np.maximum(count - 1, 0)
    below, above = (np.take_along_axis(ranked, rounded(places).astype(int), axis=0) for rounded in (np.floor, np.ceil))
    return below + (above - below) * (places % 1)


def variance_test(observed: Array, permuted: Array) -> tuple[float, float, int]:
    """The paper's statistic, the variance of a curve over its targets; its p; and how many refits failed.

    A permutation with a gap counts as at least as variable as the curve, so failures never make p smaller.
    """
    usable = np.isfinite(observed)
    if usable.sum() < 2:
        return np.nan, np.nan, 0
    statistic = float(observed[usable].var(ddof=1))
    reference = permuted[:, usable].var(axis=1, ddof=1)
    flat = np.ptp(observed[usable]) <= 1e-7 * np.nanmax(np.abs(permuted), initial=np.abs(observed[usable]).max())
    as_large = len(reference) if flat else np.count_nonzero(~(reference < statistic * (1 - 1e-6)))
    return statistic, (1 + as_large) / (1 + len(reference)), int(np.isnan(reference).sum())
