"""Kernel weights around targets, at a cost that is linear in the pairs."""

from collections.abc import Callable
from functools import cache

import numpy as np

from ..optimize.weights import Weights
from ..support import Array, chunks, distinct_rows
from .moderator import Bandwidth, Moderator

# The standard deviation of each kernel, in bandwidths. The last two are zero beyond one bandwidth.
KERNELS = {"gaussian": 1.0, "epanechnikov": 5**-0.5, "uniform": 3**-0.5}
_NARROWER = 0.85


def kernel_table(kernel: str, moderator: Moderator, points: Array, targets: Array, bandwidth: Bandwidth) -> Array:
    """The weight of each point at each target: (points, targets). A compact kernel takes one moderator."""
    squares = moderator.distances(points, targets, bandwidth)
    if kernel == "gaussian":
        return np.exp(np.maximum(np.multiply(squares, -0.5, out=squares), -300, out=squares), out=squares)
    inside = (points >= targets - bandwidth) & (points <= targets + bandwidth)
    return inside * (np.maximum(1 - squares, 0) if kernel == "epanechnikov" else 1.0)


def local_linear(table: Array, points: Array, targets: Array, mass: Array, totals: Array, out: Array) -> None:
    """Weights, put in `out`, with these `totals` and under which a straight line averages to its value at the target.

    The `points` and `targets` have a row each, in bandwidths from the middle of the data.
    """
    terms = np.column_stack([np.ones(len(points)), points])
    count = terms.shape[1]
    sums = table.T @ (mass[:, None, None] * terms[:, :, None] * terms[:, None]).reshape(len(terms), count**2)
    moments = sums.reshape(-1, count, count) / (total := sums[:, :1] + 1e-300)[..., None]
    means = moments[:, 0, 1:]
    spreads = moments[:, 1:, 1:] - means[:, :, None] * means[:, None] + 1e-8 * np.eye(count - 1)
    slopes = np.linalg.solve(spreads, (targets - means)[..., None])[..., 0]
    lines = np.column_stack([1 - (slopes * means).sum(axis=1), slopes]) * (totals[:, None] / total)
    np.multiply(np.matmul(terms, lines.T, out=out), table, out=out)


@cache
def _chebyshev(order: int) -> tuple[Array, Array]:
    """So many Chebyshev points, and the matrix from Chebyshev's polynomials to Lagrange's through them."""
    points = np.polynomial.chebyshev.chebpts1(order)
    return points, np.linalg.inv(np.polynomial.chebyshev.chebvander(points, order - 1))


class _Panels:
    """One moderator's range, cut into panels no wider than a bandwidth, with `order` Chebyshev `points` in each."""

    def __init__(self, moderator: Array, bandwidth: float, order: int, edges: Array | None) -> None:
        self.values, self.which = values, which = np.unique(moderator, return_inverse=True)
        panel = np.floor((values - values[0]) / bandwidth)
        if edges is not None:
            panel += np.searchsorted(np.sort(edges - bandwidth), values, "right")
            panel += np.searchsorted(np.sort(edges + bandwidth), values, "left")
        first = np.flatnonzero(np.diff(panel, prepend=-1))
        last, (unit, self._lagrange) = np.append(first[1:], len(values)) - 1, _chebyshev(order)
        self._middle, self._half = (values[first] + values[last]) / 2, (values[last] - values[first]) / 2
        self.points = np.clip(
            self._middle[:, None] + self._half[:, None] * unit, values[first, None], values[last, None]
        )
        self.panel = np.repeat(np.arange(len(first), dtype=np.int32), last - first + 1)[which]

    def shares(self, rows: slice) -> Array:
        panel = self.panel[rows]
        place = (self.values[self.which[rows]] - self._middle[panel]) / np.where(self._half > 0, self._half, 1)[panel]
        return np.polynomial.chebyshev.chebvander(place, len(self._lagrange) - 1) @ self._lagrange


class Nodes:
    """`points` (nodes, moderators) that stand in for the pairs, with each pair's share in each.

    With few distinct values these are the values themselves. Otherwise each pair is shared out among its panel's
    Chebyshev points as in interpolation. That is exact for the two compact kernels, whose edges are panel edges,
    and for the Gaussian within 1e-8, or 2e-4 with two moderators.
    """

    def __init__(self, pairs: Array, widths: Array, edges: Array | None = None) -> None:
        order = 7 if edges is not None else 10 // len(widths)
        axes = [_Panels(values, width, order, edges) for values, width in zip(pairs.T, widths, strict=True)]
        (distinct, which), (examples, panel) = (
            distinct_rows([getattr(axis, name) for axis in axes]) for name in ("which", "panel")
        )
        corners = np.indices([order] * len(axes)).reshape(len(axes), -1)
        if len(distinct) <= len(axes) * corners.shape[1] * len(examples):
            self.points: Array = pairs[distinct]
            self.node: Array = which[:, None]
            self.share: Array = np.ones((len(which), 1))
            return
        own = zip(axes, corners, strict=True)
        self.points = np.column_stack([axis.points[axis.panel[examples]][:, corner].ravel() for axis, corner in own])
        self.node = panel.astype(np.int32)[:, None] * corners.shape[1] + np.arange(corners.shape[1], dtype=np.int32)
        self.share = np.empty(self.node.shape)
        for rows in chunks(len(pairs), 100_000):
            first, *others = (axis.shares(rows) for axis in axes)
            self.share[rows] = first[:, corners[0]] * others[0][:, corners[1]] if others else first


class Window:
    """A moderator's kernel `weights` at the targets: constant, or with `strata`, local-linear within each stratum."""

    def __init__(
        self,
        moderator: Moderator,
        targets: Array,
        bandwidth: Bandwidth,
        kernel: str,
        scale: Array,
        strata: Array | None = None,
    ) -> None:
        self.moderator, self.targets, self.bandwidth, self.kernel = moderator, targets, bandwidth, kernel
        edges = None if kernel == "gaussian" else targets
        self._nodes = nodes = Nodes(moderator.pairs, moderator.widths(bandwidth), edges)
        table = kernel_table(kernel, moderator, nodes.points, targets, bandwidth)
        self._constant = Weights(nodes.node, nodes.share, table, scale)
        self.weights, self._rows = (self._constant, slice(None)) if strata is None else self._linear(table, strata)

    def averages(self, functions: Callable[[Array], Array]) -> Array:
        """What smoothing makes of some functions of the moderator: their weighted means (targets, functions)."""
        values, table, masses = functions(self._nodes.points)[self._rows], self.weights.table, self.weights.at_nodes()
        return table.T @ (masses[:, None] * values) / (masses @ table + 1e-300)[:, None]

    def corrected(self, strata: Array) -> Weights:
        """Local-linear weights with the same totals, from a kernel so narrow that little smoothing bias is left."""
        # Powers of a Gaussian kernel are narrower ones, and the others keep their edges, where the nodes have theirs.
        squares = self.moderator.distances(self._nodes.points, self.targets, self.bandwidth * KERNELS[self.kernel])
        np.multiply(np.minimum(squares, 600, out=squares), (1 - _NARROWER**-2) / 2, out=squares)
        return self._linear(np.multiply(np.exp(squares, out=squares), self._constant.table, out=squares), strata)[0]

    def _linear(self, table: Array, strata: Array) -> tuple[Weights, Array | slice]:
        """The local-linear form of a kernel's `table`, with the constant weights' totals in each stratum; and the
        point of each of its rows."""
        nodes, constant, count = self._nodes, self._constant, int(strata.max()) + 1
        node = nodes.node + (strata * len(table)).astype(nodes.node.dtype)[:, None]
        masses = Weights(node, nodes.share, np.empty((count * len(table), 0)), constant.scale).at_nodes()
        used = np.zeros(len(masses), dtype=bool)
        used[node] = True
        middle, widths = self.moderator.mean, self.moderator.widths(self.bandwidth)
        points, targets = ((own - middle) / widths for own in (nodes.points, self.moderator.points(self.targets)))
        linear, each = np.empty((used.sum(), table.shape[1])), used.reshape(count, -1)
        outs = np.split(linear, each.sum(axis=1).cumsum()[:-1])
        for mass, own, out in zip(masses.reshape(count, -1), each, outs, strict=True):
            local_linear(table[own], points[own], targets, mass[own], mass @ constant.table, out)
        node = (np.cumsum(used, dtype=node.dtype) - 1)[node]
        return Weights(node, nodes.share, linear, constant.scale), np.flatnonzero(used) % len(table)
