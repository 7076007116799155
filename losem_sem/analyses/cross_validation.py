"""The bandwidth under which held-out pairs are likeliest."""

from dataclasses import replace

import numpy as np

from ..arrays import Array, chunks
from ..engine.kernels import Window
from ..engine.problem import Problem
from ..engine.solver import Solution
from ..engine.tracking import Tracker
from ..engine.weights import Weights
from .moderator import Moderator
from .sample import Sample

MULTIPLES = 2 ** np.arange(-1, 2.1, 0.5)
_FOLDS = 5
_GRID = 25


class CrossValidation:
    """Five folds, balanced over the moderator. A held-out pair is scored by the two nearest of 25 targets."""

    def __init__(self, sample: Sample, moderator: Moderator, kernel: str, strata: Array | None) -> None:
        values, self._grid = moderator.values[:, 0], moderator.grid(_GRID)
        self.bandwidths = MULTIPLES * moderator.paper_bandwidth
        self._weights = [Window(values, self._grid, h, kernel, sample.scale).weights(strata) for h in self.bandwidths]
        self._fold = np.empty(len(sample), dtype=int)
        self._fold[sample.order] = np.arange(len(sample)) % _FOLDS
        if sample.cluster is not None:
            self._fold = sample.cluster % _FOLDS
        place = np.interp(values, self._grid, np.arange(_GRID))
        below = np.minimum(place.astype(int), _GRID - 2)
        share = (
            np.column_stack([below + 1 - place, place - below])
            * (np.abs(values - np.clip(values, *self._grid[[0, -1]])) == 0)[:, None]
        )
        self._scoring = Weights(below[:, None] + [0, 1], share, np.eye(_GRID), sample.scale)

    def deviances(self, problem: Problem, pooled: Solution, order: Array | None = None) -> Array:
        """The held-out −2LL of each bandwidth; infinite if a fit fails. `order` shuffles the moderator."""
        order = np.arange(len(self._fold)) if order is None else order
        tracker, likelihood = Tracker(problem, self._grid, pooled), problem.likelihood
        scoring, shuffled = (self._scoring.shuffled(order), [weights.shuffled(order) for weights in self._weights])
        cases = [(fold, candidate) for fold in range(_FOLDS) for candidate in range(len(shuffled))]
        deviances = np.zeros(len(shuffled))
        held = [scoring.scale * (self._fold[order] == fold) for fold in range(_FOLDS)]
        for piece in chunks(len(cases), tracker.together):
            solution = tracker(
                [replace(shuffled[candidate], scale=scoring.scale - held[fold]) for fold, candidate in cases[piece]]
            )
            totals = {
                fold: likelihood.totals(replace(scoring, scale=held[fold])) for fold, _ in dict(cases[piece]).items()
            }
            held_out = np.concatenate([totals[fold] for fold, _ in cases[piece]], axis=-1)
            with np.errstate(all="ignore"):
                values = np.where(
                    likelihood.mass(held_out) > 0, likelihood.evaluate(solution.theta, held_out, 0.0)[0], 0
                )
            np.add.at(deviances, [candidate for _, candidate in cases[piece]], values.reshape(-1, _GRID).sum(axis=1))
        return np.where(np.isnan(deviances), np.inf, deviances)

    def best(self, deviances: Array) -> float:
        """The bandwidth with the lowest deviance, and the widest of those that tie."""
        return float(self.bandwidths[::-1][np.argmin(deviances[::-1])])
