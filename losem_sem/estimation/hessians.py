"""Hessians that serve again for fits nearby. With many parameters they cost far more than a gradient.

Newton's method then converges only linearly, but the faster the closer the Hessian is.
"""

from bisect import bisect

import numpy as np

from ..families.likelihood import Derivatives, Likelihood
from ..support import Array
from ..support.linalg import taken

_CLOSE = 5e-4  # the squared distance, in the Hessian itself, within which it serves


class Hessians:
    """The latest observed Hessian of some fits, which are numbered curve by curve over these `targets`."""

    def __init__(self, targets: Array) -> None:
        self._targets, self._found = targets, dict[int, tuple[Array, Array]]()

    def _near(self, fit: int, known: list[int]) -> tuple[Array, Array] | None:
        """A point and its Hessian: the fit's own, or those on the line between its neighbours'."""
        place, count = bisect(known, fit), len(self._targets)
        if fit in self._found or not 0 < place < len(known) or self._targets.ndim > 1:
            return self._found.get(fit)
        if (before := known[place - 1]) // count != (after := known[place]) // count:
            return None
        first, own, last = self._targets[np.array([before, fit, after]) % count]
        ends = zip(self._found[before], self._found[after], strict=True)
        point, hessian = (one + (own - first) / (last - first) * (other - one) for one, other in ends)
        return point, hessian

    def evaluate(self, fits: Array, likelihood: Likelihood, theta: Array, totals: Array, exact: Array) -> Derivatives:
        """As the likelihood's own."""
        known, (size, count) = sorted(self._found), theta.shape
        hessians, served = np.empty((count, size, size)), np.zeros(count, dtype=bool)
        for place in np.flatnonzero(exact):
            if near := self._near(int(fits[place]), known):
                apart = theta[:, place] - near[0]
                if abs(apart @ near[1] @ apart) < _CLOSE:
                    self._found[int(fits[place])], hessians[place], served[place] = near, near[1], True
        value, gradient = np.empty(count), np.empty(theta.shape)
        if (own := np.flatnonzero(served)).size:
            value[own], gradient[:, own] = likelihood.slope(theta[:, own], taken(totals, own))
        if (own := np.flatnonzero(~served)).size:
            value[own], gradient[:, own], fresh = likelihood.evaluate(theta[:, own], taken(totals, own), exact[own])
            hessians[own] = fresh.transpose(2, 0, 1)
            for place in own[exact[own] > 0]:
                self._found[int(fits[place])] = theta[:, place].copy(), hessians[place].copy()
        return value, gradient, hessians.transpose(1, 2, 0)
