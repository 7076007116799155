"""What intervals and tests along a moderator rest on: each quantity's bias, its spread, and its tie to a bound.

Near a bound such as C = 0, a quantity is split in two: a multiple of the bounded quantity, its `partner`, and a
`rest` that is as it would be with the partner known. The bound cuts off the first part, and not the second.
"""

from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..engine.linalg import product, sandwich
from ..engine.weights import Weights
from .fits import Fits, standard_errors
from .hypotheses import weights_at

_PRIOR_PAIRS = 300  # of the rarest kind, with which a local sandwich counts as much as the pooled one
_MANY_UNITS = 100_000  # from which on a sandwich is as good as known


class Errors:
    """Arrays are (quantities, columns), under the fits' own weights or under `sharper` ones.

    The sandwich of a few heavy-tailed pairs is mostly too small, and now and then far too large. So it is moved
    towards normal theory's, times the factor by which the `pooled` fit to all pairs exceeds that. Without
    `refined`, the spreads are the sandwich's own, and are taken as known.
    """

    def __init__(
        self, fits: Fits, pooled: "Errors | None" = None, sharper: Weights | None = None, refined: bool = True
    ) -> None:
        self.fits, self.pooled, self.refined = fits, pooled, refined and fits.robust
        self.weights = fits.weights if sharper is None else sharper

    @cached_property
    def _gradients(self) -> Array:
        return np.nan_to_num(self.fits.lifted_gradients, posinf=0, neginf=0)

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
        return np.where(
            self.matches[:, None] >= 0, np.nan_to_num(values[..., self.matches, :], nan=otherwise), otherwise
        )

    def _step(self, weights: Weights) -> Array:
        """How far one Newton step under these weights moves each quantity, with the bounds lifted."""
        return -product(self._gradients, product(self.fits.covariance.bread, self.fits.gradient(weights)[:, None]))[
            :, 0
        ]

    @cached_property
    def beyond(self) -> Array:
        """How far each estimate would move if the bounds were lifted."""
        found = self.fits.covariance
        lifted = found.on_boundary & ~found.blind & (not len(self.fits.sites))
        return np.where(lifted, self._step(self.fits.weights), 0) if lifted.any() else np.zeros(self.value.shape)

    @cached_property
    def shift(self) -> Array:
        """How far the sharper weights move each estimate: its smoothing bias, reversed."""
        if self.weights is self.fits.weights:
            return np.zeros(self.value.shape)
        moved = self._step(self.weights) - self.beyond
        return np.where(self.fits.covariance.blind, 0, np.nan_to_num(moved))

    @property
    def value(self) -> Array:
        return self.fits.estimates.value

    @cached_property
    def partner(self) -> Array:
        """The place of the bounded quantity that is nearest to zero, among those of each quantity's trait; or -1."""
        items = self.fits.quantities
        if self.pooled is not None and (self.refined or len(self.fits.sites)):
            own = {match: place for place, match in reversed(list(enumerate(self.matches.tolist()))) if match >= 0}
            found = [own.get(self.pooled.partner[match], -1) if match >= 0 else -1 for match in self.matches.tolist()]
            return np.where(items.of_kind("label", "coefficient") & bool(len(self.fits.sites)), -1, found)
        with np.errstate(all="ignore"):
            distance = np.nan_to_num((self.value + self.beyond) / self.fits.estimates.spread, nan=np.inf).mean(axis=1)
        bounded = [n for n, q in enumerate(items) if q.kind == "share" and q.least == 0 and q.name != "E_share"]
        bounded = sorted(bounded or np.flatnonzero(items.of_kind("square")).tolist(), key=distance.__getitem__)
        nearest = {(items[n].trait, items[n].group): n for n in reversed(bounded)}
        if len(self.fits.problem.structure.table.traits) == 1 and bounded:
            nearest["", ""] = bounded[0]
        tied = items.of_kind("variance", "share", "square", "definition", "label") & ~self.fits.locations
        return np.where(tied, [nearest.get((item.trait, item.group), -1) for item in items], -1)

    @cached_property
    def slope(self) -> Array:
        """How much each estimate moves with its partner, when the partner is held and the rest is refitted."""
        partners = self._gradients[self.partner] * (self.partner >= 0)[:, None, None]
        along = product(partners, self.fits.covariance.bread)
        with np.errstate(all="ignore"):
            slope = (along * self._gradients).sum(axis=1) / (along * partners).sum(axis=1)
        return np.nan_to_num(slope, posinf=0, neginf=0) * ~self.fits.covariance.blind

    @cached_property
    def maps(self) -> Array:
        """The gradients of the quantities, and of their rests: (2, quantities, P, columns)."""
        return np.array([self._gradients, self._gradients - self.slope[:, None] * self._gradients[self.partner]])

    def _spreads(self, covariance: Array) -> Array:
        return np.array([standard_errors(maps, covariance) for maps in self.maps])

    @cached_property
    def normal(self) -> Array:
        """The spreads (2, quantities, columns) that the quantities and their rests would have if traits were normal."""
        found = self.fits.covariance
        if not self.fits.problem.likelihood.expected:
            return self._spreads(2 * found.bread + found.doubt)
        return self._spreads(sandwich(found.bread, 2 * self.fits.information(self.weights.squared())))

    @cached_property
    def robust(self) -> Array:
        """The same by the sandwich, or by whatever the fits' own standard errors use."""
        found = self.fits.covariance
        if self.weights is self.fits.weights:
            return self._spreads(found.lifted)
        return self._spreads(sandwich(found.bread, self.fits.meat(self.weights)) + found.doubt)

    @cached_property
    def excess(self) -> Array:
        """The factor by which the spreads exceed normal theory's."""
        with np.errstate(all="ignore"):
            return np.nan_to_num(self.robust / self.normal, nan=1, posinf=1)

    def _steadied(self, own: Array, pooled: Array, pairs: Array | float | None = None) -> Array:
        """A variance moved towards what all pairs lead one to expect, the further the fewer `pairs` it rests on.

        That expectation leaves out the clusters, so with those it can only be too low.
        """
        trust = _PRIOR_PAIRS / (_PRIOR_PAIRS + (self.fits.fewest if pairs is None else pairs))
        steadied = own + trust * (pooled - own)
        return steadied if self.fits.cluster is None else np.maximum(steadied, own)

    @cached_property
    def spreads(self) -> Array:
        """The spreads (2, quantities, columns) that intervals use."""
        fits, spreads = self.fits, self.robust
        if self.refined and self.pooled is not None and fits.problem.likelihood.expected:
            spreads = np.sqrt(
                self._steadied(spreads**2, (self.normal * self.from_pooled(self.pooled.excess, 1.0)) ** 2)
            )
        if self.refined and fits.sparse.any():
            spreads = np.where(fits.sparse, np.maximum(spreads, self.normal), spreads)
        return spreads

    def scaling(self, weights: Array, names: Collection[str]) -> float:
        """What divides a likelihood ratio with these χ² `weights`, in a test that the named parameters are constant.

        As with the spreads, it is moved towards what all pairs show for those parameters themselves.
        """
        assert self.pooled is not None
        plain, own = self.pooled.fits, float(weights.mean()) if weights.size else np.nan
        tested = np.array([p.name in names and not p.location for p in plain.problem.structure.table.parameters])
        if not (tested.any() and plain.usable[0] and plain.problem.likelihood.expected):
            return own
        pooled = weights_at(plain.problem, plain.covariance.theta, np.eye(len(tested))[:, ~tested], None)
        return float(self._steadied(np.array(own), pooled.mean(), np.min(self.fits.fewest))) if pooled.size else own

    def influences(self, maps: Array, columns: Array | slice = slice(None)) -> Iterator[Array]:
        return self.fits.influences(maps, self.weights, columns)

    @cached_property
    def degrees(self) -> Array:
        """The degrees of freedom of each spread. It is uncertain where a few pairs or clusters make up most of it."""
        fits, doubt = self.fits, np.zeros((len(self.value), 1))
        if self.refined and self.pooled is not None and len(fits.sites):
            doubt = self.from_pooled(1 / self.pooled.degrees, 0.0)
        elif self.refined and self.pooled is None and fits.units < _MANY_UNITS:
            second, fourth = np.zeros((2, *self.value.T.shape))
            for influence in self.influences(self._gradients / (self.robust[0][:, None] + 1e-300)):
                squares = np.square(influence)
                second, fourth = second + squares.sum(axis=-1), fourth + np.square(squares).sum(axis=-1)
            # Satterthwaite's: twice the squared sum of the squared influences, over that sum's variance.
            doubt = np.maximum(fourth / (second**2 + 1e-300) - 1 / fits.units, 0).T / 2
        fewest = np.minimum(fits.covariance.clusters, fits.fewest if self.refined else np.inf)
        if self.weights is not fits.weights:  # sharper weights rest on fewer pairs
            fewest = fewest * np.abs(fits.weights.squared().total() / (self.weights.squared().total() + 1e-300))
        return 1 / np.maximum(np.maximum(doubt, 1e-9), 1 / np.maximum(fewest - 1, 1))
