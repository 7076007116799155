"""How a likelihood's parameters follow from the coefficients that are estimated, and its derivatives in those."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product as pairs_of
from typing import Self

import numpy as np
from scipy import sparse

from ..support import Array
from ..support.linalg import product, summed_product, summed_sandwich, transposed
from .program import Function, pull_back
from .separated import Separated, separated

_MANY_SITES = 30


class Constant:
    """Every parameter is one coefficient, the same for all pairs."""

    by_site = False  # whether a Hessian in the parameters is needed at each site, or only their sum

    def at(self, inputs: Array) -> Self:
        """The basis of the cells with these inputs."""
        return self

    def size(self, parameters: int) -> int:
        return parameters

    def point(self, theta: Array, inputs: Array) -> Array:
        return Function.point(theta, inputs)

    def separated(self, function: Function, point: Array) -> Separated | None:
        """The quicker form of the function for so many sites, if there is one."""
        own = separated(function) if point.shape[1] >= _MANY_SITES and not self.by_site else None
        return own if own and own.growth < point.shape[1] else None

    def value(self, function: Function, point: Array) -> Array:
        return (own.value if (own := self.separated(function, point)) else function.value)(point)

    def chain(
        self, function: Function, point: Array, slope: Array, moment_hessian: Array, curved: bool
    ) -> tuple[Array, Array]:
        """The gradient and Hessian, from those in the function's outputs: (K, sites, fits), (K, K, sites, fits)."""
        if own := self.separated(function, point):
            return self.chain(own.coefficients, *own.summed(point, slope, moment_hessian), curved)
        if function.linear and point.shape[1] == 1:
            back = pull_back(function, point)
            return back(slope)[:, 0], back(transposed(back(moment_hessian)))[:, :, 0]
        jacobian, hessian = summed_sandwich(function.jacobian(point), moment_hessian)
        return self.derivatives(function, point, slope, hessian[:, :, None], curved, jacobian)

    def derivatives(
        self, function: Function, point: Array, slope: Array, local: Array, curved: bool, jacobian: Array
    ) -> tuple[Array, Array]:
        """The same from the `local` Hessian in the parameters (P, P, sites, fits), without the model's curvature."""
        gradient, hessian = self.gradient(jacobian, slope), local[:, :, 0]
        if curved and not function.linear:
            hessian += function.curvature(point, slope)
        return gradient, hessian

    def slope(self, function: Function, point: Array, slope: Array) -> Array:
        """The gradient alone."""
        if function.linear and point.shape[1] == 1 and not self.by_site:
            return pull_back(function, point)(slope)[:, 0]
        return self.gradient(function.jacobian(point), slope)

    def gradient(self, jacobian: Array, slope: Array) -> Array:
        return summed_product(jacobian, slope[:, None])[:, 0]

    def scores(self, scores: Array, cells: Array | slice) -> Array:
        """The scores (fits, coefficients, pairs) of pairs in these cells, from those in the parameters."""
        return scores


CONSTANT = Constant()


@dataclass(frozen=True, eq=False)
class Varying(Constant):
    """Parameter p at node n is the sum over k of `values[member[p], n, k]` times the coefficient `place[p, k]`.

    The functions add up to 1, so a parameter that has the same coefficient in each place is a constant. A pair's one
    input is the number of its node. Any other parameter's places follow each other.
    """

    place: Array
    member: Array
    values: Array
    by_site = True

    def at(self, inputs: Array) -> Self:
        other = replace(self, values=self.values[:, inputs[:, 0].astype(int)])
        vars(other)["_gather"] = self._gather
        return other

    def size(self, parameters: int) -> int:
        return int(self.place.max()) + 1

    @cached_property
    def _gather(self) -> Array | sparse.csr_array:
        """The matrix that adds up the places of each coefficient."""
        count = self.place.size
        matrix = sparse.csr_array((np.ones(count), (self.place.ravel(), np.arange(count))))
        return matrix.toarray() if count < 150 else matrix

    @cached_property
    def _products(self) -> dict[tuple[int, int], sparse.csc_array]:
        """For any two members, the products of their functions (functions², nodes), few of which are not zero."""
        (members, nodes, count), found = self.values.shape, {}
        which = np.argsort(self.values == 0, kind="stable")[..., : np.count_nonzero(self.values, axis=-1).max()]
        values, starts = np.take_along_axis(self.values, which, -1), np.arange(nodes + 1) * which.shape[-1] ** 2
        for one, other in pairs_of(range(members), repeat=2):
            products, places = values[one, :, :, None] * values[other, :, None], which[one, :, :, None] * count
            entries = products.ravel(), (places + which[other, :, None]).ravel(), starts
            found[one, other] = sparse.csc_array(entries, (count * count, nodes))
        return found

    def _gathered(self, array: Array) -> Array:
        """(places, ...) as (coefficients, ...)."""
        return (self._gather @ array.reshape(len(array), -1)).reshape(-1, *array.shape[1:])

    def point(self, theta: Array, inputs: Array) -> Array:
        own = self.values[self.member] @ theta[self.place]
        return np.concatenate([own, np.broadcast_to(inputs[..., None], (len(inputs), *own.shape[1:]))])

    def chain(
        self, function: Function, point: Array, slope: Array, moment_hessian: Array, curved: bool
    ) -> tuple[Array, Array]:
        jacobian = function.jacobian(point)
        local = product(transposed(jacobian), product(moment_hessian, jacobian))
        return self.derivatives(function, point, slope, local, curved, jacobian)

    def derivatives(
        self, function: Function, point: Array, slope: Array, local: Array, curved: bool, jacobian: Array
    ) -> tuple[Array, Array]:
        (size, count), (sites, fits) = self.place.shape, slope.shape[1:]
        if curved and not function.linear:
            apart = (array.reshape(len(array), 1, -1) for array in (point, slope))
            local = local + function.curvature(*apart).reshape(local.shape)
        hessian = np.empty((size, size, fits, count, count))
        for (one, other), products in self._products.items():
            part = local[block := np.ix_(self.member == one, self.member == other)]
            sums = products @ np.moveaxis(part, 2, 0).reshape(sites, -1)
            hessian[block] = sums.T.reshape(*part.shape[:2], fits, count, count)
        hessian = self._gathered(hessian.transpose(0, 3, 1, 4, 2).reshape(size * count, size * count, fits))
        return self.gradient(jacobian, slope), self._gathered(transposed(hessian))

    def gradient(self, jacobian: Array, slope: Array) -> Array:
        gradient = self.values[self.member].swapaxes(1, 2) @ np.einsum("kp...,k...->p...", jacobian, slope)
        return self._gathered(gradient.reshape(-1, slope.shape[-1]))

    def scores(self, scores: Array, cells: Array | slice) -> Array:
        found = np.zeros((len(scores), self.size(0), scores.shape[2]))
        values = np.ascontiguousarray(self.values[:, cells].swapaxes(1, 2))
        for places, member, own in zip(self.place, self.member, transposed(scores), strict=True):
            varies = places[-1] > places[0]
            found[:, places[0] : places[-1] + 1] += own[:, None] * values[member] if varies else own[:, None]
        return found
