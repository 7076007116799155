"""Two moderators at once, and longitude and latitude."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
lazy from scipy.spatial import KDTree

from .. import limits
from ..errors import DataError, SettingError
from ..optimize.weights import Weights
from ..support import Array, listed
from .moderator import Bandwidth, Moderator
from .splines import Spline
from .targets import Targets

_REACH = 0.75  # default bandwidths, within which a target must have five pairs
_RADIUS = 6371.0  # of the earth, in km
_DEGREE = _RADIUS * np.pi / 180


class Plane(Moderator):
    """Targets are rows of two numbers. Where there are no pairs, a target is left blank."""

    shown, tested = 21, 9
    scored: ClassVar[int] = 15

    def __post_init__(self) -> None:
        super().__post_init__()
        if abs(np.corrcoef(self.everyone.T)[0, 1]) > 0.98:
            raise DataError(
                f"{' and '.join(self.names)} correlate over 0.98, so their effects cannot be told apart. Use one."
            )

    @property
    def paper_bandwidth(self) -> Bandwidth:
        """The paper's rule, at the rate that suits two dimensions."""
        return 2 * len(self.values) ** (-1 / 6) * self.sd

    def bandwidth(self, given: Any) -> Bandwidth:
        each = listed(given) or ["1x"]
        if len(each) > 2 or (len(each) == 1 and not str(each[0]).lower().endswith(("x", "×"))):
            raise SettingError(
                "Two moderators take a bandwidth each, as in (5, 0.4), or a multiple of the default such as '1.5x'."
            )
        own = zip(each * 2, np.ravel(self.paper_bandwidth), self.sd, self.names, strict=False)
        return np.array([self._stated(value, paper, sd, f"units of {name}") for value, paper, sd, name in own])

    def _axes(self, count: int) -> list[Array]:
        """A moderator with only a few values, each of them common, has those."""
        axes = []
        for number, values in enumerate(self.everyone.T):
            distinct, counts = np.unique(values, return_counts=True)
            few = len(distinct) <= min(count, 12) and counts.min() >= 2 * limits.FEWEST_PAIRS
            axes.append(distinct if few else np.linspace(*self._span(number), count))
        return axes

    def grid(self, count: int) -> Array:
        return np.stack(np.meshgrid(*self._axes(count), indexing="ij"), axis=-1).reshape(-1, 2)

    def _embedded(self, points: Array) -> Array:
        """Points in a space whose unit is the default bandwidth."""
        return points / self.paper_bandwidth

    @cached_property
    def _homes(self) -> KDTree:
        return KDTree(self._embedded(self.pairs), balanced_tree=False)

    def inside(self, targets: Array) -> Array:
        return self._homes.query(self._embedded(targets), [limits.FEWEST_PAIRS])[0][:, 0] <= _REACH

    def _read(self, given: Any) -> Array:
        try:
            values = np.array(given, dtype=float, ndmin=2)
        except TypeError, ValueError:
            values = np.empty(0)
        if values.shape[1:] != (2,) or not np.isfinite(values).all():
            raise SettingError(
                f"Each target is a value of {' and one of '.join(self.names)}, as in [(20, -1), (20, 1)]; "
                f"not {str(given)[:60]}."
            )
        return values

    def placed(self, asked: Array) -> Targets:
        asked = asked[np.sort(np.unique(asked, axis=0, return_index=True)[1])]
        if not (inside := self.inside(asked)).any():
            raise SettingError(
                f"No target has five pairs near it. Targets are values of {' and '.join(self.names)}, in that order "
                "and in their own units."
            )
        # The fits go up one column of a grid and down the next, so that each lies beside the one before.
        turn = 1 - 2 * (np.unique(asked[:, 0], return_inverse=True)[1] % 2)
        path = np.lexsort([asked[:, 1] * turn, asked[:, 0], ~inside])
        return Targets(asked[path[: inside.sum()]], asked, np.where(inside, np.argsort(path), -1))

    def scoring(self, scale: Array) -> tuple[Array, Weights]:
        """Each pair is scored by its nearest target."""
        grid = self.targets(count=self.scored).values
        distance, nearest = KDTree(self._embedded(grid)).query(self._embedded(self.pairs))
        return grid, Weights(nearest[:, None], 1.0 * (distance < _REACH)[:, None], np.eye(len(grid)), scale)

    @cached_property
    def _curves(self) -> list[Spline]:
        return [Spline.smooth(values, 4) for values in self.everyone.T]

    def _sums(self, numbers: tuple[int, ...], points: Array) -> Array:
        return np.hstack([self._curves[number](points[:, number]) for number in numbers])

    def shapes(self) -> dict[str, Callable[[Array], Array]]:
        flat, plane = super().shapes().values()
        without = {f"no moderation by {name}": partial(self._sums, (1 - n,)) for n, name in enumerate(self.names)}
        return {"flat": flat, **without, "no interaction": partial(self._sums, (0, 1)), "plane": plane}

    def contrasts(self) -> dict[str, Array]:
        """From 1 SD below the mean of each moderator to 1 SD above, at the other's mean."""
        steps = np.diag(self.sd)
        low, high = np.transpose([self._span(number) for number in (0, 1)])
        return {
            name: np.clip(self.mean + np.outer([-1, 1], step), low, high)
            for name, step in zip(self.names, steps, strict=True)
        }


class Map(Plane):
    """Longitude and latitude in degrees. Distances are along the globe, and the one bandwidth is in km.

    Nothing is said of any home: the default targets lie at round numbers of degrees.
    """

    shown = 31

    @staticmethod
    def degrees(names: Sequence[str], values: Array) -> Array:
        """Coordinates that have been checked, with the longitudes in one piece if they cross the date line."""
        if len(names) != 2:
            raise SettingError("`geographic=True` takes two moderators: the longitude and then the latitude.")
        if (np.abs(values) > [360, 90]).any():
            raise DataError(
                f"'{names[0]}' must be a longitude and '{names[1]}' a latitude, in degrees and in that order. For a "
                "national grid in km, leave `geographic` out."
            )
        middle = np.degrees(np.angle(np.nansum(np.exp(1j * np.radians(values[..., 0])))))
        return values + 360 * np.round((middle - values) / 360) * [1, 0]

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"geographic": True}

    @property
    def _km(self) -> Array:
        """The length of a degree each way, in the middle of the map."""
        return _DEGREE * np.array([max(np.cos(np.radians(self.mean[1])), 0.05), 1])

    @property
    def spread(self) -> float:
        """The SD of the homes in any one direction, in km."""
        return float(np.sqrt(np.prod(self.sd * self._km)))

    @property
    def paper_bandwidth(self) -> Bandwidth:
        return 2 * len(self.values) ** (-1 / 6) * self.spread

    def bandwidth(self, given: Any) -> Bandwidth:
        return self._stated(given, float(self.paper_bandwidth), self.spread, "km")

    def widths(self, bandwidth: Bandwidth) -> Array:
        return bandwidth / self._km

    @staticmethod
    def _on_globe(points: Array) -> Array:
        east, north = np.radians(points).T
        return np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])

    def _embedded(self, points: Array) -> Array:
        return self._on_globe(points) * _RADIUS / self.paper_bandwidth

    def distances(self, points: Array, targets: Array, bandwidth: Bandwidth) -> Array:
        cosines = self._on_globe(points) @ self._on_globe(self.points(targets)).T
        return np.square(np.arccos(cosines.clip(-1, 1)) * (_RADIUS / bandwidth))

    def _axes(self, count: int) -> list[Array]:
        """Cells that are nearly square, over all but the outermost homes."""
        ends = np.percentile(self.everyone, [0.5, 99.5], axis=0)
        sides = np.ptp(ends, axis=0) * self._km
        steps = (sides.max() or self.spread) / max(count - 3, 1) / self._km
        units = 10 ** np.floor(np.log10(steps) - 1)
        steps = np.ceil(steps / units) * units
        first, last = np.floor(ends[0] / steps), np.ceil(ends[1] / steps)
        return [np.round(np.arange(a, b + 1) * step, 9) for a, b, step in zip(first, last, steps, strict=True)]

    def _read(self, given: Any) -> Array:
        targets = super()._read(given)
        targets[:, 0] += 360 * np.round((self.mean[0] - targets[:, 0]) / 360)
        at_home = self._homes.query(self._embedded(targets), [1, limits.FEWEST_PAIRS])[0] < 1e-9
        if (at_home[:, 0] & ~at_home[:, 1]).sum() > max(len(targets) // 5, 1) - (len(targets) < 3):
            raise SettingError(
                "These targets are pairs' homes, which the saved tables would give away. Use a grid, or the default."
            )
        return targets


def moderator_of(names: tuple[str, ...], values: Array, geographic: bool = False) -> Moderator:
    """The one or two moderators with these values (pairs, people, moderators)."""
    return (Map if geographic else Moderator if len(names) == 1 else Plane)(names, values)
