"""Kernel weights around targets, and the local-linear smoother, at a cost that is linear in the pairs."""

from collections.abc import Callable

import numpy as np

from ..arrays import Array, chunks
from .weights import Weights

# The standard deviation of each kernel, in bandwidths. The last two are zero beyond one bandwidth.
KERNELS = {"gaussian": 1.0, "epanechnikov": 5**-0.5, "uniform": 3**-0.5}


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
    """A moderator's kernel weights at the targets, and its smoother."""

    def __init__(self, moderator: Array, targets: Array, bandwidth: float, kernel: str, scale: Array) -> None:
        self.moderator, self.targets, self.bandwidth, self.kernel = moderator, targets, bandwidth, kernel
        self._nodes = Nodes(moderator, bandwidth, None if kernel == "gaussian" else targets)
        self._scale = scale

    def weights(self, strata: Array | None = None) -> Weights:
        """Constant weights, or with `strata`, weights that are local-linear within each stratum."""
        nodes = self._nodes
        table = kernel_table(self.kernel, nodes.points, self.targets, self.bandwidth)
        weights = Weights(nodes.node, nodes.share, table, self._scale)
        if strata is None:
            return weights
        count = int(strata.max()) + 1
        masses = weights.spread(cell=strata, cells=count).sum(axis=1).reshape(count, -1)
        offsets = (nodes.points[:, None] - self.targets) / self.bandwidth
        tables = [local_linear(table, offsets, mass) for mass in masses]
        return Weights(nodes.node + (strata * len(table))[:, None], nodes.share, np.vstack(tables), self._scale)

    def smoother(self, bandwidth: float) -> "Smoother":
        """A Gaussian smoother over the same moderator."""
        same = self.kernel == "gaussian" and bandwidth >= self.bandwidth
        return Smoother(self._nodes if same else Nodes(self.moderator, bandwidth), bandwidth)


class Smoother:
    """Local-linear regression on the moderator."""

    def __init__(self, nodes: Nodes, bandwidth: float) -> None:
        self.points, self._bandwidth = nodes.points, bandwidth
        self._spread = Weights(nodes.node, nodes.share, nodes.points[:, None], np.ones(len(nodes.node))).spread()

    def at_nodes(self, values: Array) -> Array:
        """Sums over pairs, shared out among the nodes."""
        return self._spread @ values

    def at_pairs(self, values: Array) -> Array:
        """Values at the nodes, interpolated to the pairs."""
        return self._spread.T @ values

    def operator(self, mass: Array, points: Array) -> Array:
        """The matrix (points, nodes) that turns weighted sums at the nodes into the smooth at `points`."""
        offsets = (self.points[:, None] - points) / self._bandwidth
        table = local_linear(kernel_table("gaussian", self.points, points, self._bandwidth), offsets, mass)
        return (table / (mass @ table + 1e-300)).T

    def __call__(self, sums: Array, mass: Array, targets: Array) -> tuple[Array, Array]:
        """The smooth of `sums / mass`, which have a row for each pair, at the pairs and at the targets."""
        sums, mass = self.at_nodes(sums), self.at_nodes(mass)
        points = np.concatenate([self.points, targets])
        pieces = chunks(len(points), 2_000_000 // len(self.points))
        smooth = np.concatenate([self.operator(mass, points[piece]) @ sums for piece in pieces])
        return self.at_pairs(smooth[: len(self.points)]), smooth[len(self.points) :]

    def widening(self, weights: Callable[[Array], Array], scale: Array, targets: Array) -> Array:
        """How much more a mean varies as the smooth plus the mean residual than as a plain weighted mean.

        `weights(points)` gives that mean's weights (nodes, points). The ratio changes slowly, so it is found
        on a fixed lattice and interpolated.
        """
        steps = np.floor((targets - self.points[0]) / self._bandwidth * 8)
        lattice = self.points[0] + np.union1d(steps, steps + 1) * self._bandwidth / 8
        mass, table = self.at_nodes(scale), weights(lattice)
        plain = (table / (mass @ table + 1e-300)).T
        both = plain + self.operator(mass, lattice)
        for piece in chunks(len(self.points), 2_000_000 // len(self.points)):
            both -= (plain * mass)[:, piece] @ self.operator(mass, self.points[piece])
        usual = np.abs(plain**2 @ mass)
        return np.interp(targets, lattice, np.sqrt(np.abs(both**2 @ mass) / np.where(usual > 0, usual, np.inf)).clip(1))
