"""A main effect on ordinal traits, within a window: one more normal variable, with the window's mean and covariance."""

import numpy as np
from scipy import sparse

from ...engine.observations import Observations
from ...optimize.weights import Weights
from ...support import Array
from ...support.linalg import cross_products, triangle
from .moments import Moments


def _pooling(outputs: Array, count: int) -> sparse.csr_array:
    """The matrix that adds up whatever belongs to each of so many outputs, but for the first, which is zero."""
    return sparse.csr_array(
        (1.0 * (outputs.ravel() > 0), (outputs.ravel(), np.arange(outputs.size))), (count, outputs.size)
    )


class Shifts:
    """What the pairs' `offset` adds to the moments. Pairs with inputs have theirs in their own terms instead."""

    def __init__(self, moments: Moments, observations: Observations) -> None:
        self._count, self._observations = len(moments.function.outputs), observations
        groups, variables, self._thresholds, _ = moments.limit.shape
        shifted = observations.offset is not None and not observations.inputs.size
        self.size = shifted * groups * (variables + 1) * (variables + 2) // 2
        self._covariances, self._limits = (
            _pooling(o, self._count) for o in (moments.covariance, moments.limit[..., 0])
        )

    def _features(self, rows: slice) -> Array:
        assert self._observations.offset is not None
        offset, chances = self._observations.offset[rows], self._observations.chances[rows]
        products = cross_products(np.vstack([np.ones(len(offset)), offset.T]))
        return (chances[:, :, None] * products[:, None]).reshape(len(offset), -1)

    def totals(self, weights: Weights) -> Array:
        return weights.sums(self._features)[:, 0] if self.size else np.empty((0, weights.fits))

    def __call__(self, totals: Array) -> Array:
        """The additions (outputs, fits)."""
        fits, (_, size) = totals.shape[1], self._observations.traits.shape
        if not self.size:
            return np.zeros((self._count, fits))
        sums = totals.reshape(self._observations.chances.shape[1], -1, fits)[:, triangle(size + 1)[2]]
        mass, first = sums[:, :1, :1], sums[:, 1:, :1]
        second = sums[:, 1:, 1:] - first * first.swapaxes(1, 2) / np.where(mass > 0, mass, np.inf)
        second *= (np.einsum("giif->gif", second) >= 0).all(axis=1)[
            :, None, None
        ]  # local-linear weights leave no spread

        def pooled(matrix: sparse.csr_array, values: Array) -> Array:
            whole = matrix @ np.broadcast_to(mass, values.shape).reshape(-1, fits)
            return matrix @ values.reshape(-1, fits) / np.where(whole > 0, whole, np.inf)

        return pooled(self._covariances, second) - pooled(self._limits, first.repeat(self._thresholds, 2))
