"""Moments that are polynomials in the inputs, as those of a parametric model are in its moderators.

Each is a sum of terms: a coefficient that depends on the parameters alone, times a `feature`, which is a product
of inputs. Derivatives can then be added up over the sites for each feature first, and the chain rule is needed once.
"""

from collections import defaultdict
from functools import lru_cache

import numpy as np

from ..support import Array
from ..syntax.algebra import Call, Monomial, Poly
from .program import Function, Program

_MOST = 40  # features


class Separated:
    """A function as `terms`, by their output and feature. A point's parameters must be the same at all its sites."""

    def __init__(self, function: Function, terms: dict[tuple[int, Monomial], dict[Monomial, float]]) -> None:
        self.coefficients = Function(list(map(Poly, terms.values())), function.parameters)
        self._output, self._outputs = np.array([output for output, _ in terms]), len(function.outputs)
        self._size, self.growth = len(function.parameters), (len(terms) / self._outputs) ** 2  # of the Hessian
        self._features, self._feature = _distinct([own for _, own in terms], function.inputs)
        features = list(dict.fromkeys(own for _, own in terms))
        self._products, place = _distinct([tuple(sorted(a + b)) for a in features for b in features], function.inputs)
        self._product = place.reshape(len(features), -1)[self._feature[:, None], self._feature]

    def value(self, point: Array) -> Array:
        features = self._features(point[self._size :, :, 0])
        table = np.zeros((self._outputs, len(features), point.shape[2]))
        table[self._output, self._feature] = self.coefficients.value(point[: self._size, 0])
        return features.T @ table

    def summed(self, point: Array, slope: Array, hessian: Array) -> tuple[Array, Array, Array]:
        """The coefficients' point, and the derivatives in them from those in the outputs at each site."""
        inputs, output = point[self._size :, :, 0], self._output
        both = np.tensordot(hessian, self._products(inputs), (2, 1))[output[:, None], output, :, self._product]
        return point[: self._size, :1], (self._features(inputs) @ slope)[output, self._feature, None], both[:, :, None]

    def scores(self, point: Array, slope: Array, sites: Array) -> Array:
        """The gradients (fits, P, pairs) of pairs at these sites, from those in the outputs (outputs, fits, pairs)."""
        features = self._features(point[self._size :, :, 0]).take(sites, axis=1)
        of_terms = slope[self._output] * features[self._feature, None]
        return self.coefficients.jacobian(point[: self._size, 0]).T @ of_terms.swapaxes(0, 1)


def _distinct(monomials: list[Monomial], inputs: list[str]) -> tuple[Program, Array]:
    """The program of the distinct ones, and each one's place in it."""
    places = {monomial: place for place, monomial in enumerate(dict.fromkeys(monomials))}
    return Program([Poly({own: 1.0}) for own in places], inputs), np.array([places[own] for own in monomials])


@lru_cache(maxsize=64)
def separated(function: Function) -> Separated | None:
    """None if an input is inside a quotient, root or other call, or if there are too many products of them."""
    inputs, terms = set(function.inputs), defaultdict[tuple[int, Monomial], dict[Monomial, float]](dict)
    for output, poly in enumerate(function.outputs):
        for monomial, factor in poly.key:
            if any(isinstance(atom, Call) and atom.argument.symbols & inputs for atom in monomial):
                return None
            own, others = (tuple(atom for atom in monomial if (atom in inputs) == side) for side in (True, False))
            terms[output, own][others] = factor
    return Separated(function, terms) if 0 < len({own for _, own in terms}) <= _MOST else None
