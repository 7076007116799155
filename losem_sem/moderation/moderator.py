"""A continuous moderator: its checks, the paper's bandwidth, and the targets."""

import re
from collections.abc import Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import limits
from ..errors import DataError, SettingError, listing
from ..support import Array, listed


def stated_bandwidth(given: Any) -> tuple[float, bool]:
    """A bandwidth's number, and whether that is a multiple of the paper's."""
    match = re.fullmatch(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([x×]?)\s*", str(given or "1x"), re.IGNORECASE)
    if not match or given == 0:
        raise SettingError(
            f"A bandwidth is a positive number, a multiple of the paper's such as '1.5x', or 'cv'; not {given!r}."
        )
    return float(match[1]), bool(match[2])


@dataclass(frozen=True)
class Moderator:
    """`values` has a row for each analysed pair, and a column for each twin if the twins' values differ."""

    name: str
    values: Array

    def __post_init__(self) -> None:
        if not self.sd > 1e-12 * abs(self.mean):
            raise DataError(f"The moderator '{self.name}' is constant in the pairs analysed. Choose one that varies.")

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    @property
    def sd(self) -> float:
        return float(self.values.std(ddof=1)) if self.values.size > 1 else 0.0

    @property
    def statistics(self) -> dict[str, float]:
        return {"moderator_mean": self.mean, "moderator_sd": self.sd}

    @property
    def paper_bandwidth(self) -> float:
        return 2 * len(self.values) ** -0.2 * self.sd

    def bandwidth(self, given: float | str | None) -> float:
        """A value in the moderator's units, or text such as "1.5x" for a multiple of the paper's."""
        size, relative = stated_bandwidth(given)
        value = size * (self.paper_bandwidth if relative else 1)
        return limits.number(f"The bandwidth, in units of {self.name},", value, self.sd / 100, self.sd * 1e12)

    def grid(self, count: int) -> Array:
        """Even targets over the mean ± 2 SD, cut to the 1st to 99th percentile."""
        first, last = np.percentile(self.values, [1, 99])
        if first == last:
            first, last = self.values.min(), self.values.max()
        return np.linspace(max(first, self.mean - 2 * self.sd), min(last, self.mean + 2 * self.sd), count)

    def inside(self, targets: Array) -> Array:
        return (targets >= self.values.min()) & (targets <= self.values.max())

    def targets(self, given: Any, count: int = 101) -> tuple[Array, Array]:
        """The distinct targets, sorted, and the order in which the user gave them."""
        if given is None:
            count = limits.whole("target_count", count, 2, limits.TARGETS)
            return self.grid(count), np.arange(count)
        if isinstance(given, Sized) and len(given) > limits.TARGETS:
            raise SettingError(
                f"{len(given):,} targets are past the limit of {limits.TARGETS:,}. A coarser grid draws the same curve."
            )
        try:
            values = np.array(listed(given), dtype=float).ravel()
        except (TypeError, ValueError):
            raise SettingError(f"The targets are numbers, in units of {self.name}; not {str(given)[:60]}.") from None
        if not values.size or not self.inside(values).all():
            outside = listing(f"{value:g}" for value in values[~self.inside(values)]) or "none"
            raise SettingError(
                f"Targets must lie within the data, where {self.name} runs from {self.values.min():g} to "
                f"{self.values.max():g}; these do not: {outside}. Targets are in the moderator's own units."
            )
        targets, first = np.unique(values, return_index=True)
        return targets, np.argsort(first)
