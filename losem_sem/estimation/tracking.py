"""Fits along curves: a few targets from scratch, and the rest from between their neighbours."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from ..optimize.solver import Solution
from ..optimize.weights import Weights
from ..support import Array, chunks
from ..support.arrays import stretches
from ..support.progress import progress_bar
from .ladder import WORTH_LEVELS, Ladder, Level
from .problem import Problem

_MEMORY = 16_000_000  # numbers in the totals of the fits that are made together
_SMALL = 100  # numbers in the totals of one fit, up to which those of all targets are found at once
_TOLERANCE = 1e-6  # of a parameter's natural size, within which a prediction stands for the fit


def ladder_of(problem: Problem, targets: Array, curves: int = 1) -> Ladder:
    work = problem.likelihood.work * len(targets) * curves
    if targets.ndim > 1 or problem.multimodal:
        return Ladder(targets, 13, work > WORTH_LEVELS and targets.ndim == 1)
    return Ladder(targets, 7 if work > 10 * WORTH_LEVELS else 26, work > WORTH_LEVELS)


class Tracker:
    """Fits any number of curves over the same `targets`, each of which lies beside the one before.

    `pooled`, the fit to all pairs, is the best start where there is one. Without it, the generic start serves.
    """

    def __init__(self, problem: Problem, targets: Array, pooled: Solution | None, many: bool = False) -> None:
        self._problem, self._count, self._most = problem, len(targets), max(_MEMORY // problem.totals.size, 1)
        self.together = max(min(self._most, 8 * problem.batch) // len(targets), 1)
        self._ladder = ladder_of(problem, targets, self.together if many else 1)
        self._centre = problem.interior(pooled.theta) if pooled is not None and pooled.converged[0] else problem.generic
        others = problem.multimodal and (problem.start_count > 3 or not problem.family.regular)
        self._starts = (
            np.hstack([self._centre, problem.starts(problem.start_count // 2 + 1)]) if others else self._centre
        )

    def __call__(self, curves: Iterable[Weights]) -> Solution:
        """The fits of each curve in turn. No more than `together` curves should be given at once."""
        problem, count, weights = self._problem, self._count, [curve.remembering() for curve in curves]
        totals, shape = problem.likelihood.totals, (len(weights), count)
        whole = np.concatenate(list(map(totals, weights)), axis=-1) if problem.totals.size <= _SMALL else None

        def totals_of(columns: Array) -> Array:
            curve, target = np.divmod(columns, count)
            parts = [totals(weights[curve[own.start]][target[own]]) for own in stretches(curve)]
            return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

        def each(fit: Callable[[Array, Array, Array], Solution], columns: Array) -> Solution:
            """`fit` takes totals, their columns for these fits, and those fits' places among `columns`."""
            if whole is not None:
                return fit(whole, columns, np.arange(len(columns)))
            pieces = (np.arange(piece.start, piece.stop) for piece in chunks(len(columns), self._most))
            return Solution.joined([fit(totals_of(columns[own]), own - own[0], own) for own in pieces])

        def search(columns: Array) -> Solution:
            return each(lambda sums, own, _: problem.search(sums, self._starts, own), columns)

        def solve(columns: Array, start: Array, warm: bool = True) -> Solution:
            return each(lambda sums, own, places: problem.solve(sums, start[:, places], own, warm), columns)

        numbers = np.arange(shape[0] * count).reshape(shape)
        solution, outset = Solution.failed(len(self._centre), numbers.size), numbers[:, self._ladder.first].ravel()
        with progress_bar("Fitting", numbers.size) as advance:
            solution[outset] = search(outset)
            advance(len(outset))
            for level in self._ladder.levels:
                known, new = numbers[:, level.known].ravel(), numbers[:, level.new].ravel()
                if problem.structure.flips:
                    solution[known] = problem.aligned(solution[known], len(level.known))
                solution[new], start = self._predicted(level, solution, shape)
                if (open_ := ~solution.converged[new]).any():
                    solution[new[open_]] = solve(new[open_], start)
                if (failed := new[~solution.converged[new]]).size:
                    solution.improve(failed, search(failed))
                advance(len(new))
        solution = problem.aligned(solution, count)
        if problem.multimodal and count > 1:
            self._cross_jumps(solve, solution)
            solution = problem.aligned(solution, count)
        return solution

    @np.errstate(all="ignore")
    def _predicted(self, level: Level, solution: Solution, shape: tuple[int, int]) -> tuple[Solution, Array]:
        """The new targets' fits, which count as converged where they are sure; and starting values for the others."""
        space, size, checked = self._problem.space, self._problem.starts.size[:, None], len(self._ladder.levels) > 1

        def mapped(function: Callable[[Array], Array], values: Array) -> Array:
            return function(np.ascontiguousarray(values.reshape(-1, shape[1]).T)).T.reshape(*values.shape[:-1], -1)

        known = np.where(solution.converged, solution.theta, self._centre)
        theta = mapped(level.predict.dot, known)
        found = replace(Solution.failed(*theta.shape), theta=theta)
        if checked:
            held, by_target = space.at_bound(known), np.ascontiguousarray(theta.reshape(-1, len(level.new)).T)
            error = mapped(lambda values: level.error(values, by_target), known)
            found.value, found.gradient = (
                mapped(level.predict.dot, own) for own in (solution.value, solution.gradient)
            )
            changes = mapped(level.changes, np.vstack([held, ~solution.converged])).any(axis=0)
            # A parameter that is at its bound on both sides must be pressed against it between them too.
            still = mapped(level.rough.dot, 1.0 * held) > 0.5
            nearest = np.where(
                theta - space.lower[:, None] < space.upper[:, None] - theta, space.lower[:, None], space.upper[:, None]
            )
            pressed = np.where(nearest == space.lower[:, None], found.gradient, -found.gradient) >= 0
            sound = np.where(
                still, pressed | np.reshape(space.fixed, (-1, 1)), (error < _TOLERANCE * size) & ~space.at_bound(theta)
            )
            found.theta, found.converged = (
                np.where(still, nearest, theta),
                sound.all(axis=0) & ~changes & np.isfinite(found.value),
            )
        open_ = ~found.converged
        theta = theta[:, open_]

        def smooth(values: Array) -> Array:
            return mapped(level.predict.dot, values)[:, open_]

        def straight(values: Array) -> Array:
            return mapped(level.rough.dot, values)[:, open_]

        if cone := self._problem.cone:
            return found, cone.between(known, smooth, straight)
        line = straight(known)
        return found, np.where((np.abs(theta - line) < 0.05 * size).all(axis=0), theta, line)

    def _cross_jumps(self, solve: Callable[..., Solution], solution: Solution) -> None:
        """Where neighbours lie in different valleys, try each one's valley for the other, and follow any gain."""
        inside = np.arange(len(solution.value) - 1) % self._count < self._count - 1
        fresh = np.ones(len(solution.value), dtype=bool)
        for _ in range(self._count):
            steps = np.abs(np.diff(solution.theta) / self._problem.starts.size[:, None]).max(axis=0)
            left = np.flatnonzero(inside & ~(steps < 0.08) & (fresh[:-1] | fresh[1:]))
            before = solution.value.copy()
            for origin, to in ((left, left + 1), (left + 1, left)):
                origin, to = origin[solution.converged[origin]], to[solution.converged[origin]]
                if to.size:
                    solution.improve(to, solve(to, solution.theta[:, origin], warm=False))
            fresh = solution.converged & (solution.value != before)
            if not fresh.any():
                return
