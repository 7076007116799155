"""The bandwidth under which held-out pairs are likeliest."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..estimation.problem import Problem
from ..estimation.tracking import Tracker
from ..optimize.solver import Solution
from ..sample.sample import Sample
from ..support import Array, chunks
from .kernels import Window
from .moderator import Bandwidth, Moderator

MULTIPLES = 2 ** np.arange(-1, 2.1, 0.5)
_FOLDS = 5


class CrossValidation:
    """Five folds, balanced over the moderator."""

    def __init__(self, sample: Sample, moderator: Moderator, window: Callable[[Array, Bandwidth], Window]) -> None:
        self._grid, self._scoring = moderator.scoring(sample.scale)
        self.bandwidths = np.multiply.outer(MULTIPLES, moderator.paper_bandwidth)
        self._weights = [window(self._grid, h).weights for h in self.bandwidths]
        self._fold = sample.design.folds(sample.order, _FOLDS)

    def choose(self, problem: Problem, pooled: Solution | None, order: Array | None = None) -> tuple[Bandwidth, Array]:
        """The best bandwidth, the widest of any that tie; and the held-out −2LL of each, infinite if a fit fails.

        `order` shuffles the moderator.
        """
        order = np.arange(len(self._fold)) if order is None else order
        tracker, likelihood = (
            Tracker(problem, self._grid, pooled, many=True),
            problem.family.predictive(problem.likelihood),
        )
        scoring, shuffled = self._scoring.shuffled(order), [weights.shuffled(order) for weights in self._weights]
        cases = [(fold, candidate) for fold in range(_FOLDS) for candidate in range(len(shuffled))]
        deviances = np.zeros(len(shuffled))
        held = [scoring.scale * (self._fold[order] == fold) for fold in range(_FOLDS)]
        for piece in chunks(len(cases), tracker.together):
            trained = (
                replace(shuffled[candidate], scale=scoring.scale - held[fold]) for fold, candidate in cases[piece]
            )
            totals = {fold: likelihood.totals(replace(scoring, scale=held[fold])) for fold in dict(cases[piece])}
            held_out = np.concatenate([totals[fold] for fold, _ in cases[piece]], axis=-1)
            with np.errstate(all="ignore"):
                values = likelihood.evaluate(tracker(trained).theta, held_out, 0.0)[0]
            values[likelihood.mass(held_out) <= 0] = 0
            sums = values.reshape(-1, len(self._grid)).sum(axis=1)
            np.add.at(deviances, [candidate for _, candidate in cases[piece]], sums)
        deviances = np.where(np.isnan(deviances), np.inf, deviances)
        return self.bandwidths[::-1][np.argmin(deviances[::-1])], deviances
