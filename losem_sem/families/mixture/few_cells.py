"""The mixture's likelihood where there are few patterns of missing values, few variables and no moderated parameters.

A pair's deviance and score in each class are then linear in its cross-products, with a few sets of coefficients for all
pairs. Beyond the posterior itself, all work on the pairs is then done by matrix products.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from ...optimize.solver import Derivatives
from ...optimize.weights import Weights
from ...support import Array, chunks
from ...support.linalg import cross_products, products_of, triangle
from ..likelihood import added
from ..normal_block import NormalBlock, State
from .likelihood import MixtureLikelihood, posterior_of

_CACHED = 100_000  # numbers in the posteriors that are found together
_PAIRS = 3_000  # of them


class FewCells(MixtureLikelihood):
    """The pairs are sorted by their cell."""

    together = 256

    @property
    def suitable(self) -> bool:
        width, classes = len(triangle(len(self.observations.centred))[0]), len(self._scales) * len(self._functions)
        few = len(self._example) <= 16 and classes <= 10 and width <= 21 and self.cells * width**2 < 50_000_000
        return few and not self.observations.inputs.shape[1]

    @cached_property
    def _order(self) -> Array:
        return np.argsort(self.cell, kind="stable")

    @cached_property
    def _blocks(self) -> list[NormalBlock]:
        each = ((function, spread) for function in self._functions for spread, _ in self._scales)
        return [NormalBlock(function, self.observations, self._example, spread) for function, spread in each]

    @cached_property
    def _twos(self) -> tuple[Array, ...]:
        """Each two classes."""
        return np.triu_indices(len(self._blocks), 1)

    @cached_property
    @np.errstate(divide="ignore")
    def _runs(self) -> list[tuple[int, slice, Array, Array, Array]]:
        """Some pairs of one cell: places, priors and logs (2, classes, 1, pairs), cross-products and fourth powers."""
        chances = np.kron(self.observations.chances[self._order], [chance for _, chance in self._scales]).T
        priors = np.array([chances, np.log(chances)])
        found = []
        for cell, (start, stop) in enumerate(pairwise(np.append(0, np.bincount(self.cell).cumsum()).tolist())):
            for piece in chunks(stop - start, _PAIRS):
                own = slice(start + piece.start, start + piece.stop)
                products = products_of(self.observations.centred.take(self._order[own], axis=1))
                found.append((cell, own, priors[:, :, None, own].copy(), products, cross_products(products)))
        return found

    def totals(self, weights: Weights) -> Array:
        return weights.by_fit(self._order).T[None]

    def _posteriors(self, states: list[State]) -> Iterator[tuple[int, slice, slice, Array, Array, Array, Array]]:
        """For a cell, some of its pairs and some fits: the posterior (classes, fits, pairs), the pairs' −2LL, and their
        cross-products and those's products."""
        maps = np.array([block.value_maps(state) for block, state in zip(self._blocks, states, strict=True)]) / -2
        for cell, pairs, (chances, priors), products, squares in self._runs:
            alike = np.all(maps[:, :, cell] == maps[0, :, cell])  # as for lone twins, whose posterior is the prior
            for fits in chunks(maps.shape[1], _CACHED // priors.size):
                if alike:
                    yield cell, pairs, fits, chances, -2 * maps[0, fits, cell] @ products, products, squares
                    continue
                logs = maps[:, fits, cell] @ products
                logs += priors
                yield cell, pairs, fits, *posterior_of(logs), products, squares

    def _score_maps(self, states: list[State]) -> Array:
        """From a pair's cross-products to its score: (classes, fits, cells, P, products)."""
        return np.array([block.parameter_maps(state) for block, state in zip(self._blocks, states, strict=True)])

    def _sums(self, fits: int, count: int, squared: bool) -> Array:
        width = self._runs[0][4].shape[1] if squared else len(self._runs[0][3])
        return np.zeros((count, fits, len(self._example), width))

    def _evaluate(self, theta: Array, totals: Array, exact: Array, curved: bool) -> Derivatives:
        states, weights = [block.state(theta) for block in self._blocks], np.ascontiguousarray(totals[0].T)
        first, second = self._twos
        value, sums = np.zeros(len(exact)), self._sums(len(exact), len(states), False)
        # The variance of the score across classes is a sum over each two of them. A lone twin's is mostly none.
        doubts = self._sums(len(exact), len(first), True)
        gaps = (maps := self._score_maps(states))[first] - maps[second] if exact.any() else None
        for cell, pairs, fits, posterior, values, products, squares in self._posteriors(states):
            value[fits] += np.einsum("fn,fn->f", weights[fits, pairs], values)
            shares = posterior * weights[fits, pairs]
            sums[:, fits, cell] += shares @ products.T
            for one in range(len(states) - 1) if gaps is not None and gaps[:, fits, cell].any() else ():
                doubts[first == one, fits, cell] += (shares[one] * posterior[one + 1 :]) @ squares
        each = zip(self._blocks, states, sums, strict=True)
        _, gradient, hessian = added([block.from_state(state, own.T, exact, curved) for block, state, own in each])
        if gaps is not None:
            hessian -= self._between(gaps, doubts, gaps) * (exact / 2)
        return value, gradient, hessian

    @staticmethod
    def _between(left: Array, sums: Array, right: Array) -> Array:
        """The sum (P, P, fits) of the products of two scores, from their maps and the packed fourth moments."""
        return (left @ sums.take(triangle(left.shape[-1])[2], axis=-1) @ right.swapaxes(-1, -2)).sum(axis=(0, 2)).T

    def meat(self, theta: Array, weights: Weights) -> Array:
        parts, (first, second, _) = [], triangle(len(self._blocks))
        for some in chunks(weights.fits, min(self.together, 2_000_000 // self.cells)):
            states, squared = (
                [block.state(theta[:, some]) for block in self._blocks],
                weights[some].by_fit(self._order) ** 2,
            )
            sums = self._sums(len(squared), len(first), True)
            for cell, pairs, fits, posterior, _, _, squares in self._posteriors(states):
                for one, share in enumerate(posterior * squared[fits, pairs]):
                    sums[first == one, fits, cell] += (share * posterior[one:]) @ squares
            sums[first == second] /= 2
            half = self._between((maps := self._score_maps(states))[first], sums, maps[second])
            parts.append(half + half.swapaxes(0, 1))
        return np.concatenate(parts, axis=-1)
