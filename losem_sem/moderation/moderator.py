"""A continuous moderator: its checks, the paper's bandwidth, the targets, and the shapes that are tested along it."""

import re
from collections.abc import Callable, Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
lazy from scipy.spatial.distance import cdist

from .. import limits
from ..errors import DataError, SettingError, listing
from ..optimize.weights import Weights
from ..support import Array, listed
from .targets import Targets

Bandwidth = float | Array  # one, or one for each moderator


def stated_bandwidth(given: Any) -> tuple[float, bool]:
    """A bandwidth's number, and whether that is a multiple of the paper's."""
    match = re.fullmatch(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([x×]?)\s*", str(given or "1x"), re.IGNORECASE)
    if not match or given == 0:
        raise SettingError(
            f"A bandwidth is a positive number, a multiple of the paper's such as '1.5x', or 'cv'; not {given!r}."
        )
    return float(match[1]), bool(match[2])


def numbered(key: str, values: Any) -> dict[str, Any]:
    """What each moderator has one of, under `key` for the first and as in `bandwidth2` for the second."""
    return dict(zip((key, f"{key}2"), np.atleast_1d(values).tolist(), strict=False))


@dataclass(frozen=True)
class Moderator:
    """`values` are (pairs, people, moderators), with two people if each twin's own value counts.

    This is one moderator. A `Plane` has two, and a `Map` has longitude and latitude.
    """

    names: tuple[str, ...]
    values: Array
    shown: ClassVar[int] = 101  # targets along each moderator, by default
    tested: ClassVar[int] = 26  # and in a test of a shape

    def __post_init__(self) -> None:
        for name, mean, sd in zip(self.names, self.mean, self.sd, strict=True):
            if not sd > 1e-12 * abs(mean):
                raise DataError(f"The moderator '{name}' is constant in the pairs analysed. Choose one that varies.")

    @property
    def everyone(self) -> Array:
        """All values: (people, moderators)."""
        return self.values.reshape(-1, len(self.names))

    @cached_property
    def pairs(self) -> Array:
        """Each pair's place: (pairs, moderators)."""
        return self.values.mean(axis=1) if self.values.shape[1] > 1 else self.values[:, 0]

    @cached_property
    def mean(self) -> Array:
        return self.everyone.mean(axis=0)

    @cached_property
    def sd(self) -> Array:
        return self.everyone.std(axis=0, ddof=len(self.everyone) > 1)

    def points(self, targets: Any) -> Array:
        """Targets as rows: (targets, moderators)."""
        return np.reshape(targets, (-1, len(self.names)))

    def standardised(self, values: Array) -> Array:
        return (values - self.mean) / self.sd

    @property
    def settings(self) -> dict[str, Any]:
        return numbered("moderator", self.names)

    @property
    def statistics(self) -> dict[str, float]:
        own = zip(numbered("moderator", self.names), self.mean.tolist(), self.sd.tolist(), strict=True)
        return {name: value for key, mean, sd in own for name, value in ((f"{key}_mean", mean), (f"{key}_sd", sd))}

    @property
    def paper_bandwidth(self) -> Bandwidth:
        return 2 * len(self.values) ** -0.2 * float(self.sd[0])

    def _stated(self, given: Any, paper: float, sd: float, units: str) -> float:
        size, relative = stated_bandwidth(given)
        return limits.number(f"The bandwidth, in {units},", size * (paper if relative else 1), sd / 100, sd * 1e12)

    def bandwidth(self, given: Any) -> Bandwidth:
        """A value in the moderator's units, or text such as "1.5x" for a multiple of the paper's."""
        return self._stated(given, float(self.paper_bandwidth), self.sd[0], f"units of {self.names[0]}")

    def widths(self, bandwidth: Bandwidth) -> Array:
        """How far a bandwidth reaches along each moderator, in its own units."""
        return np.atleast_1d(bandwidth)

    def distances(self, points: Array, targets: Array, bandwidth: Bandwidth) -> Array:
        """The squared distances (points, targets), in bandwidths."""
        widths = self.widths(bandwidth)
        places = ((own - self.mean) / widths for own in (points, self.points(targets)))
        return np.asarray(cdist(*places, "sqeuclidean"))

    def _span(self, number: int) -> tuple[float, float]:
        """A moderator's mean ± 2 SD, cut to its 1st to 99th percentile."""
        values, mean, sd = self.everyone[:, number], self.mean[number], self.sd[number]
        first, last = np.percentile(values, [1, 99])
        if len(np.unique(values[:: len(values) // 1000 + 1])) == 2 and np.isin(values, [first, last]).all():
            return first, last  # of two values, the rarer may lie past 2 SD
        if first == last:
            first, last = values.min(), values.max()
        return max(first, mean - 2 * sd), min(last, mean + 2 * sd)

    def grid(self, count: int) -> Array:
        """The default targets."""
        return np.linspace(*self._span(0), count)

    def inside(self, targets: Array) -> Array:
        """Whether there are pairs at each target."""
        return (targets >= self.values.min()) & (targets <= self.values.max())

    def _read(self, given: Any) -> Array:
        try:
            return np.array(listed(given), dtype=float).ravel()
        except TypeError, ValueError:
            raise SettingError(
                f"The targets are numbers, in units of {self.names[0]}; not {str(given)[:60]}."
            ) from None

    def placed(self, asked: Array) -> Targets:
        if not asked.size or not self.inside(asked).all():
            outside = listing(f"{value:g}" for value in asked[~self.inside(asked)]) or "none"
            raise SettingError(
                f"Targets must lie within the data, where {self.names[0]} runs from {self.values.min():g} to "
                f"{self.values.max():g}; these do not: {outside}. Targets are in the moderator's own units."
            )
        values, first = np.unique(asked, return_index=True)
        return Targets(values, asked[np.sort(first)], np.argsort(first))

    def targets(self, given: Any = None, count: int | None = None) -> Targets:
        """The user's targets, or a grid with `count` along each moderator."""
        if given is None:
            most = int(limits.TARGETS ** (1 / len(self.names)))
            return self.placed(self.grid(limits.whole("target_count", self.shown if count is None else count, 2, most)))
        if isinstance(given, Sized) and len(given) > limits.TARGETS:
            raise SettingError(
                f"{len(given):,} targets are past the limit of {limits.TARGETS:,}. A coarser grid draws the same curve."
            )
        return self.placed(self._read(given))

    def scoring(self, scale: Array) -> tuple[Array, Weights]:
        """The targets whose fits score held-out pairs, and each pair's share in each: the two nearest of 25."""
        values, grid = self.pairs[:, 0], self.grid(25)
        place = np.interp(values, grid, np.arange(len(grid)))
        below = np.minimum(place.astype(int), len(grid) - 2)
        inside = (values >= grid[0]) & (values <= grid[-1])
        share = np.column_stack([below + 1 - place, place - below]) * inside[:, None]
        return grid, Weights(below[:, None] + [0, 1], share, np.eye(len(grid)), scale)

    def shapes(self) -> dict[str, Callable[[Array], Array]]:
        """By hypothesis, what gives the functions (points, functions) of which a quantity is then a sum."""
        return {
            "flat": lambda points: np.ones((len(points), 1)),
            "straight line": lambda points: np.column_stack([np.ones(len(points)), self.standardised(points)]),
        }

    def contrasts(self) -> dict[str, Array]:
        """The two ends of each default contrast: those of the paper's Table 1, if the data reach ±2 SD."""
        spans = {"overall": (-2, 2), "low": (-2, -1), "mid": (-0.5, 0.5), "high": (1, 2)}
        return {name: np.interp(ends, (-2, 2), self._span(0)) for name, ends in spans.items()}
