"""What intervals and tests along a moderator rest on: each quantity's bias, its sampling SD, and its tie to a bound.

Near a bound such as C = 0, the bounded quantity is a `nuisance` parameter for the others. Each of those is split into
its regression on the nuisance and an orthogonal `rest`. The bound cuts off the first part, and not the second.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from ..engine.gradients import Gradients
from ..engine.quantities import Quantity
from ..engine.structure import Structure
from ..optimize.weights import Weights
from ..support import Array
from ..support.linalg import product
from .estimates import Fits
from .hypotheses import weights_at

_PRIOR_PAIRS = 300  # of the rarest kind, with which a local sandwich counts as much as the pooled one
_MANY_UNITS = 100_000  # from which on a sandwich is as good as known


class Uncertainty:
    """Arrays are (quantities, columns), under the fits' own weights or under `corrected` ones.

    The sandwich of a few heavy-tailed pairs is mostly too small, and now and then far too large. So it is moved
    towards normal theory's, times the factor by which the `pooled` fit to all pairs exceeds that. Without
    `refined`, the sds are the sandwich's own, and are taken as known.
    """

    follows_estimates = True  # whether the sd of a variance is small where its estimate happens to be

    def __init__(
        self, fits: Fits, pooled: Uncertainty | None = None, corrected: Weights | None = None, refined: bool = True
    ) -> None:
        self.fits, self.pooled, self.refined = fits, pooled, refined and fits.robust
        self.weights = fits.weights if corrected is None else corrected

    def also(self, more: Callable[[Structure], Sequence[Quantity]]) -> Self:
        """The same errors, of `more` quantities too."""
        corrected = None if self.weights is self.fits.weights else self.weights
        fits = self.fits.also(more(self.fits.problem.structure))
        return type(self)(fits, self.pooled and self.pooled.also(more), corrected, self.refined)

    @cached_property
    def _gradients(self) -> Gradients:
        return self.fits.unbounded_gradients.finite()

    @cached_property
    def matches(self) -> Array:
        """Each quantity's place among the pooled fit's, or -1. A coefficient goes with the label that it moderates."""
        assert self.pooled is not None
        places = {(q.name, q.trait, q.other_trait, q.group): n for n, q in enumerate(self.pooled.fits.quantities)}
        names = [q.name.rpartition(":")[0] if q.kind == "coefficient" else q.name for q in self.fits.quantities]
        keys = ((name, q.trait, q.other_trait, q.group) for name, q in zip(names, self.fits.quantities, strict=True))
        return np.array([places.get(key, -1) for key in keys])

    def from_pooled(self, values: Array, otherwise: float) -> Array:
        """The pooled fit's values (..., its quantities, 1) for these quantities."""
        own = np.nan_to_num(values[..., self.matches, :], nan=otherwise)
        return np.where(self.matches[:, None] >= 0, own, otherwise)

    @cached_property
    def overshoot(self) -> Array:
        """How far each estimate would move if there were no bounds."""
        found = self.fits.covariance
        if len(self.fits.sites) or not found.on_boundary.any():
            return np.zeros(self.value.shape)
        return (self._gradients @ np.where(found.on_boundary, found.free - self.fits.site.point, 0)[:, None])[:, 0]

    @property
    def held_back(self) -> Array:
        """Which estimates are where they are because of their own bound."""
        return np.abs(self.value) < 1e-6 * self.robust[0]

    @cached_property
    def shift(self) -> Array:
        """How far the corrected weights move each estimate: its smoothing bias, reversed."""
        if self.weights is self.fits.weights:
            return np.zeros(self.value.shape)
        moved = (self._gradients @ self.fits.step(self.weights))[:, 0] - self.overshoot
        return np.where(self.fits.covariance.degenerate, 0, np.nan_to_num(moved))

    @property
    def value(self) -> Array:
        return self.fits.estimates.value

    @cached_property
    def nuisance(self) -> Array:
        """The place of the bounded quantity that is nearest to zero, among those of each quantity's trait; or -1."""
        items = self.fits.quantities
        if self.pooled is not None and (self.refined or len(self.fits.sites)):
            own = {match: place for place, match in reversed(list(enumerate(self.matches.tolist()))) if match >= 0}
            found = [own.get(self.pooled.nuisance[match], -1) if match >= 0 else -1 for match in self.matches.tolist()]
            return np.where(items.of_kind("label", "coefficient") & bool(len(self.fits.sites)), -1, found)
        with np.errstate(all="ignore"):
            distance = np.nan_to_num((self.value + self.overshoot) / self.fits.estimates.sd, nan=np.inf).mean(axis=1)
        bounded = [n for n, q in enumerate(items) if q.kind == "share" and q.least == 0 and q.name != "E_share"]
        bounded = sorted(bounded or np.flatnonzero(items.of_kind("square")).tolist(), key=distance.__getitem__)
        nearest = {(items[n].trait, items[n].group): n for n in reversed(bounded)}
        if len(self.fits.problem.structure.table.traits) == 1 and bounded:
            nearest["", ""] = bounded[0]
        tied = items.of_kind("variance", "share", "square", "definition", "label") & ~self.fits.locations
        return np.where(tied, [nearest.get((item.trait, item.group), -1) for item in items], -1)

    def _with_nuisance(self, matrix: Array) -> tuple[Array, Array]:
        """Under a covariance of the parameters: each quantity's covariance with its nuisance, and its variance."""
        few, which = np.unique(self.nuisance, return_inverse=True)
        vectors, tied = product(own := self._gradients[few], matrix), self.nuisance >= 0
        variances = np.einsum("qpf,qpf->qf", vectors, own)[which]
        return self._gradients.dots(vectors, np.where(tied, which, -1)), np.where(tied[:, None], variances, 0)

    @cached_property
    def slope(self) -> Array:
        """How much each estimate moves with its nuisance, when the nuisance is held and the rest is refitted."""
        with np.errstate(all="ignore"):
            slope = np.divide(*self._with_nuisance(self.fits.covariance.bread))
        return np.nan_to_num(slope, posinf=0, neginf=0) * ~self.fits.covariance.degenerate

    def maps(self, which: Array, rests: bool = False) -> Array:
        """The gradients (quantities, P, columns) of some quantities, or of their rests."""
        own = self._gradients[which]
        if not rests:
            return own
        # What rounding leaves of a rest would have correlations of its own, which would steer any random draws.
        rest = own - self.slope[which, None] * self._gradients[self.nuisance[which]]
        return rest * (np.abs(rest) > 1e-11 * np.abs(own))

    @np.errstate(all="ignore")
    def sds_under(self, covariance: Array) -> Array:
        """The sds (2, quantities, columns) of the quantities and their rests, under a covariance of the parameters."""
        known = covariance is self.fits.covariance.unbounded and np.isfinite(self.fits.unbounded_sds).all()
        own = self.fits.unbounded_sds if known else self._gradients.sds(covariance)
        both, other = self._with_nuisance(covariance)
        rest = own**2 - self.slope * (2 * both - self.slope * other)
        return np.array([own, np.sqrt(np.where(rest < 1e-13 * own**2, 0, rest))])

    @cached_property
    def normal(self) -> Array:
        """The sds (2, quantities, columns) that the quantities and their rests would have if traits were normal."""
        found = self.fits.covariance
        if not self.fits.problem.likelihood.expected:
            return self.sds_under(2 * found.bread + found.prior)
        return self.sds_under(self.fits.sandwich(self.weights, normal=True))

    @cached_property
    def robust(self) -> Array:
        """The same by the sandwich, or by whatever the fits' own standard errors use."""
        found = self.fits.covariance
        if self.weights is self.fits.weights:
            return self.sds_under(found.unbounded)
        return self.sds_under(self.fits.sandwich(self.weights) + found.prior)

    @cached_property
    def excess(self) -> Array:
        """The factor by which the sds exceed normal theory's."""
        with np.errstate(all="ignore"):
            return np.nan_to_num(self.robust / self.normal, nan=1, posinf=1)

    def _shrunk(self, own: Array, pooled: Array, pairs: Array | float | None = None) -> Array:
        """A variance moved towards what all pairs lead one to expect, the further the fewer `pairs` it rests on."""
        trust = _PRIOR_PAIRS / (_PRIOR_PAIRS + (self.fits.fewest if pairs is None else pairs))
        return self.fits.problem.design.shrunk(own, own + trust * (pooled - own))

    @cached_property
    def _from_equal(self) -> Array:
        """The variances that come from parameters which are equal across targets, and so rest on all pairs."""
        return (
            self.sds_under(self.fits.covariance.prior) ** 2 if self.fits.problem.equal else np.zeros(2)[:, None, None]
        )

    @cached_property
    def sds(self) -> Array:
        """The sds (2, quantities, columns) that intervals use."""
        fits, sds = self.fits, self.robust
        if self.refined and self.pooled is not None and fits.problem.likelihood.expected:
            expected = (self.normal * self.from_pooled(self.pooled.excess, 1.0)) ** 2 + self._from_equal
            sds = np.sqrt(self._shrunk(sds**2, expected))
        if self.refined and fits.sparse.any():
            sds = np.where(fits.sparse, np.maximum(sds, self.normal), sds)
        return sds

    def scaling(self, weights: Array, names: Collection[str]) -> float:
        """What divides a likelihood ratio with these χ² `weights`, in a test that the named parameters are constant.

        As with the sds, it is moved towards what all pairs show for those parameters themselves.
        """
        assert self.pooled is not None
        plain, own = self.pooled.fits, float(weights.mean()) if weights.size else np.nan
        tested = np.array([p.name in names and not p.location for p in plain.problem.structure.table.parameters])
        if not (tested.any() and plain.usable[0] and plain.problem.likelihood.expected):
            return own
        pooled = weights_at(plain.problem, plain.site.beside, np.eye(len(tested))[:, ~tested])
        return float(self._shrunk(np.array(own), pooled.mean(), np.min(self.fits.fewest))) if pooled.size else own

    def influences(self, maps: Array, columns: Array | slice = slice(None)) -> Iterator[Array]:
        return self.fits.influences(maps, self.weights, columns)

    @cached_property
    def degrees(self) -> Array:
        """The degrees of freedom of each sd. It is uncertain where a few pairs or clusters make up most of it."""
        fits, inverse_df = self.fits, np.zeros((len(self.value), 1))
        if self.refined and self.pooled is not None and len(fits.sites):
            inverse_df = self.from_pooled(1 / self.pooled.degrees, 0.0)
        elif self.refined and self.pooled is None and (units := fits.problem.design.units) < _MANY_UNITS:
            second, fourth = np.zeros((2, *self.value.T.shape))
            for influence in self.influences(self._gradients[:] / (self.robust[0][:, None] + 1e-300)):
                squares = np.square(influence, out=influence)
                second, fourth = second + squares.sum(axis=-1), fourth + np.vecdot(squares, squares)
            # Satterthwaite's: twice the squared sum of the squared influences, over that sum's variance.
            inverse_df = np.maximum(fourth / (second**2 + 1e-300) - 1 / units, 0).T / 2
        fewest = np.minimum(fits.covariance.units, fits.fewest if self.refined else np.inf)
        if self.weights is not fits.weights:  # corrected weights rest on fewer pairs
            fewest = fewest * np.abs(fits.weights.squared.total() / (self.weights.squared.total() + 1e-300))
        local = (1 - np.nan_to_num(self._from_equal[0] / (self.robust[0] ** 2 + 1e-300))).clip(0) ** 2
        inverse_df = np.maximum(inverse_df, 1 / np.maximum(fits.problem.design.units - 1, 1) * (local < 1))
        return 1 / np.maximum(np.maximum(inverse_df, 1e-9), local / np.maximum(fewest - 1, 1))
