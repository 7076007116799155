"""The likelihood of a model with Cholesky factors, by way of that in their products."""

from collections.abc import Callable

import numpy as np

from ..engine.cholesky import Factors
from ..engine.observations import Observations
from ..engine.structure import Structure
from ..optimize.weights import Weights
from ..support import Array
from .likelihood import Derivatives, Likelihood


class Factored(Likelihood):
    """`direct` is the likelihood of `structure.direct`."""

    def __init__(self, structure: Structure, factors: Factors, direct: Likelihood) -> None:
        super().__init__(structure, direct.observations)
        self.factors, self.direct = factors, direct
        self.cell, self.cells, self.work = direct.cell, direct.cells, direct.work
        self.expected, self.rough, self.score_memory = direct.expected, direct.rough, direct.score_memory
        self.quick_slope, self.kept = direct.quick_slope, direct.kept

    def given(self, theta: Array, weights: Weights) -> Array:
        return self.direct.given(theta, weights)

    def totals(self, weights: Weights) -> Array:
        return self.direct.totals(weights)

    @property
    def together(self) -> int:
        return self.direct.together

    def mass(self, totals: Array) -> Array:
        return self.direct.mass(totals)

    def _evaluate(self, theta: Array, totals: Array, exact: Array, curved: bool) -> Derivatives:
        factors, jacobian = self.factors, self.factors.jacobian(theta)
        value, slope, hessian = self.direct._evaluate(factors.products(theta), totals, exact, curved)
        hessian = factors.both(jacobian, hessian)
        if curved:
            factors.add_curvature(slope, hessian)
        return value, factors.left(jacobian, slope[:, None])[:, 0], hessian

    def slope(self, theta: Array, totals: Array) -> tuple[Array, Array]:
        value, slope = self.direct.slope(self.factors.products(theta), totals)
        return value, self.factors.left(self.factors.jacobian(theta), slope[:, None])[:, 0]

    def scores(self, theta: Array, rows: Array) -> Array:
        scores = self.direct.scores(self.factors.products(theta), rows)
        self.factors.left(self.factors.jacobian(theta), np.moveaxis(scores, 0, -1))
        return scores

    def meat(self, theta: Array, weights: Weights) -> Array:
        meat = self.direct.meat(self.factors.products(theta), weights)
        return self.factors.both(self.factors.jacobian(theta), meat)

    def implied(self, theta: Array) -> tuple[Array, Array]:
        moments, slopes = self.direct.implied(self.factors.products(theta))
        return moments, self.factors.left(self.factors.jacobian(theta), slopes.T[..., None])[..., 0].T


def factored(
    make: Callable[[Structure, Observations], Likelihood], structure: Structure, observations: Observations
) -> Likelihood:
    """The likelihood that `make` gives, by way of the products wherever the model has factors that do not vary."""
    if structure.factors is None or observations.inputs.shape[1]:
        return make(structure, observations)
    return Factored(structure, structure.factors, make(structure.direct, observations))
