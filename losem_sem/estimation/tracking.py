"""Fits along curves: a few targets from scratch, and the rest from between their neighbours."""

from collections.abc import Iterable

import numpy as np
from scipy.interpolate import CubicSpline

from ..optimize.solver import Solution
from ..optimize.weights import Weights
from ..support import Array, chunks
from .problem import Problem

_MEMORY = 16_000_000  # numbers in the totals of the curves that are fitted together


class Tracker:
    """Fits any number of curves over the same `targets`, each of which lies beside the one before.

    `pooled`, the fit to all pairs, is the best start where there is one. Without it, the generic start serves.
    """

    def __init__(self, problem: Problem, targets: Array, pooled: Solution | None) -> None:
        self._problem, self._count = problem, len(targets)
        most = max(_MEMORY // problem.totals.size, 1)
        centre = problem.interior(pooled.theta) if pooled is not None and pooled.converged[0] else problem.generic
        self._stretches = [(piece, _Stretch(problem, targets[piece], centre)) for piece in chunks(len(targets), most)]
        self.together = max(min(most, 8 * problem.batch) // len(targets), 1)

    def __call__(self, curves: Iterable[Weights]) -> Solution:
        """The fits of each curve in turn. No more than `together` curves should be given at once."""
        totals = self._problem.likelihood.totals
        if len(self._stretches) == 1:
            return self._stretches[0][1](np.concatenate([totals(weights) for weights in curves], axis=-1))
        parts = [stretch(totals(weights[piece])) for weights in curves for piece, stretch in self._stretches]
        return self._problem.aligned(Solution.joined(parts), self._count)


def _interpolation(anchors: Array, targets: Array) -> Array:
    """Each anchor's weight at each target: a cubic spline's, or with two moderators 1 for the nearest."""
    if targets.ndim == 1:
        return CubicSpline(anchors, np.eye(len(anchors)))(targets).T
    distances = np.square((anchors[:, None] - targets) / (targets.std(axis=0) + 1e-300)).sum(axis=-1)
    return np.eye(len(anchors))[:, distances.argmin(axis=0)]


class _Stretch:
    """Consecutive targets whose totals fit in memory."""

    def __init__(self, problem: Problem, targets: Array, centre: Array) -> None:
        self._problem, self._count, self._centre = problem, len(targets), centre
        others = problem.multimodal and (problem.start_count > 3 or not problem.family.regular)
        self._starts = np.hstack([centre, problem.starts(problem.start_count // 2 + 1)]) if others else centre
        wanted = 13 if problem.multimodal or problem.likelihood.work > 1_000 else 49
        self._anchors = np.arange(len(targets))
        if len(targets) > 2 * wanted:
            self._anchors = np.linspace(0, len(targets) - 1, wanted).round().astype(int)
            self._between = _interpolation(targets[self._anchors], targets)

    def __call__(self, totals: Array) -> Solution:
        """The fits to `totals`, whose columns are whole curves, one after the other."""
        problem, count = self._problem, self._count
        curves = totals.shape[-1] // count
        columns = (np.arange(curves)[:, None] * count + self._anchors).ravel()
        solution = problem.search(totals, self._starts, columns)
        if len(self._anchors) < count:
            known = np.where(solution.converged, problem.aligned(solution, len(self._anchors)).theta, self._centre)
            start = known.reshape(-1, len(self._anchors)) @ self._between
            solution = problem.solve(totals, start.reshape(len(known), -1), warm=True)
            if (failed := np.flatnonzero(~solution.converged)).size:
                solution.improve(failed, problem.search(totals, self._starts, failed))
        solution = problem.aligned(solution, count)
        if problem.multimodal and count > 1:
            self._cross_jumps(totals, solution)
            solution = problem.aligned(solution, count)
        return solution

    def _cross_jumps(self, totals: Array, solution: Solution) -> None:
        """Where neighbours lie in different valleys, try each one's valley for the other, and follow any gain."""
        problem = self._problem
        inside = np.arange(len(solution.value) - 1) % self._count < self._count - 1
        fresh = np.ones(len(solution.value), dtype=bool)
        for _ in range(self._count):
            steps = np.abs(np.diff(solution.theta) / problem.starts.size[:, None]).max(axis=0)
            left = np.flatnonzero(inside & ~(steps < 0.08) & (fresh[:-1] | fresh[1:]))
            before = solution.value.copy()
            for origin, to in ((left, left + 1), (left + 1, left)):
                origin, to = origin[solution.converged[origin]], to[solution.converged[origin]]
                if to.size:
                    solution.improve(to, problem.solve(totals, solution.theta[:, origin], to))
            fresh = solution.converged & (solution.value != before)
            if not fresh.any():
                return
