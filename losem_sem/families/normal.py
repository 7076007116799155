"""Continuous traits of known zygosity, by full-information maximum likelihood."""

from dataclasses import replace

import numpy as np

from ..engine.observations import Observations
from ..engine.semopy_fit import GroupObjective, weighted_likelihood
from ..engine.semopy_model import GroupModel
from ..engine.structure import Structure
from ..optimize.weights import Weights
from ..support import Array
from ..support.linalg import triangle
from .factored import factored
from .family import Family, Scores
from .likelihood import Likelihood
from .many_patterns import normal_likelihood
from .normal_likelihood import NormalLikelihood


class Normal(Family):
    name = "normal"

    @classmethod
    def claim(cls, scores: Scores) -> Family | None:
        return cls()

    def likelihood(self, structure: Structure, observations: Observations) -> Likelihood:
        return factored(normal_likelihood, structure, observations)

    def semopy_objective(self, model: GroupModel, columns: Array, weights: Array) -> GroupObjective:
        return weighted_likelihood(model, columns, weights)

    def complete_data(self, likelihood: Likelihood, weights: Weights, theta: Array) -> tuple[Likelihood, Array]:
        observations = likelihood.observations
        complete = NormalLikelihood(
            likelihood.structure, replace(observations, traits=np.zeros(observations.traits.shape))
        )
        totals, size = complete.totals(weights), observations.traits.shape[1]
        rows, columns, place = triangle(len(observations.centred))
        for cell, own in enumerate(complete.implied(theta)[0].reshape(complete.cells, -1)):
            predictors = totals[place[size:, size:], cell, 0]
            slopes = np.vstack([own[size * (size + 1) // 2 :].reshape(size, -1), np.eye(len(predictors))])
            products = slopes @ predictors @ slopes.T
            products[:size, :size] += predictors[0, 0] * own[triangle(size)[2]]
            totals[:, cell, 0] = products[rows, columns]
        return complete, totals
