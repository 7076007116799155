"""Normal variables given some others, in their standard units, with the first two derivatives of that change.

Arrays are (fits, patterns, ...). A pattern's matrix has a row for each variable, of which the first are given. Its
columns are the covariances, and then the coefficients of the lower limits and of the upper limits on some features.
Conditioning is one Schur complement of that matrix, and so is the same for all terms that differ only in the features.
"""

from functools import cache

import numpy as np

from ...support import Array
from ...support.linalg import inverse

# Where E is singular, twins can correlate ±1 given the rest. Their probability then has kinks, which this rounds off.
_SHRUNK = 1 - 1e-8


@cache
def coordinates(counted: int, features: int) -> tuple[Array, Array, Array, Array]:
    """Each variable's two limits, a coefficient for each feature; the correlations; and last the log SDs.

    For each, its place in the complement; which SDs divide it; and the argument and the feature that it belongs to.
    """
    cells = np.arange(counted * (counted + 2 * features)).reshape(counted, -1)
    (first, second), each = np.tril_indices(counted, -1), np.eye(counted)
    places = np.concatenate([cells[:, counted:].ravel(), cells[first, second], cells.diagonal()])
    divided = np.vstack([each.repeat(2 * features, 0), each[first] + each[second], 0 * each])
    widths = np.where(np.arange(3 * counted + len(first)) < 2 * counted, features, 1)
    return places, divided, np.arange(len(widths)).repeat(widths), np.concatenate(list(map(np.arange, widths)))


def _rows(array: Array) -> Array:
    """(fits, patterns, rows, columns, P) with the columns and P as one axis."""
    return array.reshape(*array.shape[:3], array.shape[3] * array.shape[4])


class Conditional:
    """The `value` of the coordinates and their `jacobian` (fits, patterns, coordinates, P), from the patterns'
    `matrix` and how it `moves` with each parameter."""

    def __init__(self, matrix: Array, moves: Array, given: int) -> None:
        batch, (size, width) = matrix.shape[:2], matrix.shape[2:]
        self._given, self._counted = given, (counted := size - given)
        self._places, self._divided, _, _ = coordinates(counted, (width - size) // 2)
        if given:
            precision, pivots = inverse(matrix[..., :given, :given].transpose(2, 3, 0, 1))
            self._precision = np.where((pivots > 0).all(axis=0), precision, np.nan).transpose(2, 3, 0, 1)
            self._slopes = (self._precision @ matrix[..., :given, given:]).swapaxes(2, 3)
            matrix = matrix[..., given:, given:] - matrix[..., given:, :given] @ self._slopes.swapaxes(2, 3)
            moves = moves[..., given:, :] - self._slopes[:, :, None] @ moves[..., :given, :]
            self._moves = moves[:, :, :given]
            moves = _rows(moves[:, :, given:]) - self._slopes[:, :, :counted] @ _rows(self._moves)
        entries = matrix.reshape(*batch, -1).take(self._places, axis=2)
        logs = np.log(variances := entries[..., -counted:]) / 2
        self._scale = np.exp(-logs @ self._divided.T)
        self._scale[..., counted * (width - size) :] *= _SHRUNK
        self._scale[..., -counted:] = 0.5 / variances
        self.value = entries * self._scale
        self.value[..., -counted:] = logs
        self.jacobian = moves.reshape(*batch, matrix[0, 0].size, -1).take(self._places, axis=2)
        self.jacobian *= self._scale[..., None]
        self.jacobian -= (self.value[..., None] * self._divided) @ self.jacobian[:, :, -counted:]

    def make_finite(self) -> None:
        """Put zeros where a covariance matrix is not definite, so that a pattern without weight does no harm."""
        for array in vars(self).values():
            if isinstance(array, np.ndarray):
                array[~np.isfinite(array)] = 0

    def back(self, slope: Array, hessian: Array, exact: Array) -> tuple[Array, list[tuple[Array, Array]]]:
        """From a function's derivatives in the coordinates, which are overwritten, its slope in the matrix; and pairs
        of factors (fits, patterns, rows, P), the symmetric part of whose products is its Hessian in the parameters.

        Where `exact` is 0, that leaves out the curvature of the coordinates themselves.
        """
        given, counted, divided, exact = self._given, self._counted, self._divided, exact[:, None, None, None]
        pulled = (slope * self.value)[..., None] * divided
        slope[..., -counted:] -= pulled.sum(axis=2)
        hessian[..., -counted:] -= 2 * exact * slope[..., None] * divided
        hessian[..., -counted:, -counted:] -= exact * (
            divided.T @ pulled + 2 * slope[..., -counted:, None] * np.eye(counted)
        )
        factors = [(self.jacobian, hessian @ self.jacobian)]
        rest = np.zeros((*slope.shape[:2], counted, self._places.max() // counted + 1))
        rest.reshape(*slope.shape[:2], -1)[..., self._places] = slope * self._scale
        if not given:
            return rest, factors
        if exact.any():
            left, right = self._precision @ _rows(self._moves[..., :counted, :]), -2 * exact * rest
            shape = (*slope.shape[:2], given * counted, -1)
            factors.append((left.reshape(shape), (right[:, :, None] @ self._moves).reshape(shape)))
        rest = np.concatenate([-rest @ self._slopes, rest], axis=3)
        return np.concatenate([-self._slopes[:, :, :counted].swapaxes(2, 3) @ rest, rest], axis=2), factors
