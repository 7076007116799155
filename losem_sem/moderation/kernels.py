"""Kernel weights around targets, at a cost that is linear in the pairs."""

from dataclasses import replace

import numpy as np

from ..optimize.weights import Weights
from ..support import Array, chunks

# The standard deviation of each kernel, in bandwidths. The last two are zero beyond one bandwidth.
KERNELS = {"gaussian": 1.0, "epanechnikov": 5**-0.5, "uniform": 3**-0.5}
_NARROWER = 0.85


def kernel_table(kernel: str, nodes: Array, targets: Array, bandwidth: float) -> Array:
    """The weight of each node at each target: (nodes, targets)."""
    z = nodes[:, None] - targets
    z /= bandwidth
    if kernel == "gaussian":
        return np.exp(np.maximum(np.square(z, out=z) * -0.5, -300, out=z), out=z)
    inside = (nodes[:, None] >= targets - bandwidth) & (nodes[:, None] <= targets + bandwidth)
    return inside * (np.maximum(1 - z * z, 0) if kernel == "epanechnikov" else 1.0)


def local_linear(table: Array, offsets: Array, mass: Array) -> Array:
    """Weights with the same totals under which a straight line averages to its value at the target."""
    total = mass @ table + 1e-300
    centre = mass @ (table * offsets) / total
    spread = mass @ (table * (offsets - centre) ** 2) / total
    return table * (1 - centre * (offsets - centre) / (np.abs(spread) + 1e-8))


class Nodes:
    """Points of the moderator that stand in for the pairs, with each pair's share in each.

    With few distinct values these are the values themselves. Otherwise the range is cut into panels no wider
    than a bandwidth, and each pair is shared out among its panel's Chebyshev points as in interpolation.
    That is exact for the two compact kernels, whose edges are panel edges, and within 1e-8 for the Gaussian.
    """

    def __init__(self, moderator: Array, bandwidth: float, edges: Array | None = None) -> None:
        values, which = np.unique(moderator, return_inverse=True)
        panel = np.floor((values - values[0]) / bandwidth)
        order = 10
        if edges is not None:
            order = 7
            panel += np.searchsorted(np.sort(edges - bandwidth), values, "right")
            panel += np.searchsorted(np.sort(edges + bandwidth), values, "left")
        first = np.flatnonzero(np.diff(panel, prepend=-1))
        if len(values) <= order * len(first):
            self.points: Array = values
            self.node: Array = which[:, None]
            self.share: Array = np.ones((len(which), 1))
            return
        last = np.append(first[1:], len(values)) - 1
        middle, half = (values[first] + values[last]) / 2, (values[last] - values[first]) / 2
        unit = np.polynomial.chebyshev.chebpts1(order)
        self.points = np.clip(middle[:, None] + half[:, None] * unit, values[first, None], values[last, None]).ravel()
        panel = np.repeat(np.arange(len(first), dtype=np.int32), last - first + 1)[which]
        self.node = panel[:, None] * order + np.arange(order, dtype=np.int32)
        lagrange = np.linalg.inv(np.polynomial.chebyshev.chebvander(unit, order - 1))
        self.share = np.empty(self.node.shape)
        for rows in chunks(len(moderator), 100_000):
            place = (moderator[rows] - middle[panel[rows]]) / np.where(half > 0, half, 1)[panel[rows]]
            self.share[rows] = np.polynomial.chebyshev.chebvander(place, order - 1) @ lagrange


class Window:
    """A moderator's kernel `weights` at the targets: constant, or with `strata`, local-linear within each stratum."""

    def __init__(
        self, moderator: Array, targets: Array, bandwidth: float, kernel: str, scale: Array, strata: Array | None = None
    ) -> None:
        self.targets, self.bandwidth, self.kernel = targets, bandwidth, kernel
        self._nodes = nodes = Nodes(moderator, bandwidth, None if kernel == "gaussian" else targets)
        self.points, table = nodes.points, kernel_table(kernel, nodes.points, targets, bandwidth)
        self._constant = Weights(nodes.node, nodes.share, table, scale)
        self.weights = self._constant if strata is None else self._linear(table, strata)

    def corrected(self, strata: Array) -> Weights:
        """Local-linear weights with the same totals, from a kernel so narrow that little smoothing bias is left."""
        # Powers of a Gaussian kernel are narrower ones, and the others keep their edges, where the nodes have theirs.
        offsets = (self._nodes.points[:, None] - self.targets) / (self.bandwidth * KERNELS[self.kernel])
        narrower = np.exp((1 - _NARROWER**-2) / 2 * np.minimum(offsets**2, 600))
        return self._linear(self._constant.table * narrower, strata)

    def _linear(self, table: Array, strata: Array) -> Weights:
        """The local-linear form of a kernel's `table`, with the constant weights' totals in each stratum."""
        nodes, constant, count = self._nodes, self._constant, int(strata.max()) + 1
        node = nodes.node + (strata * len(table)).astype(nodes.node.dtype)[:, None]
        stratified = Weights(node, nodes.share, np.empty((count * len(table), 0)), constant.scale)
        masses = stratified.at_nodes().reshape(count, -1)
        offsets = (nodes.points[:, None] - self.targets) / self.bandwidth
        tables = [
            local_linear(table, offsets, mass) * (mass @ constant.table / (mass @ table + 1e-300)) for mass in masses
        ]
        return replace(stratified, table=np.vstack(tables))
