"""Fits along curves: a few targets from scratch, and the rest from between their neighbours."""

from collections.abc import Callable, Iterable

import numpy as np

from ..optimize.solver import Solution
from ..optimize.weights import Weights
from ..support import Array, chunks
from ..support.arrays import stretches
from ..support.progress import progress_bar
from .hessians import Hessians
from .ladder import ROUND, Gaps, rungs
from .problem import Problem

_MEMORY = 16_000_000  # numbers in the totals of the fits that are made together
_SMALL = 100  # numbers in the totals of one fit, up to which those of all targets are found at once
_TOLERANCE = 4e-7  # of a parameter's natural size, within which a prediction stands for the fit
_MANY = 30  # parameters, from which on Hessians are kept
_RUNGS = 41  # targets that are fitted before any is predicted


class Tracker:
    """Fits any number of curves over the same `targets`, each of which lies beside the one before.

    `pooled`, the fit to all pairs, is the best start where there is one. Without it, the generic start serves.
    """

    def __init__(self, problem: Problem, targets: Array, pooled: Solution | None, many: bool = False) -> None:
        self._problem, self._count, self._most = problem, len(targets), max(_MEMORY // problem.totals.size, 1)
        self.together = max(min(self._most, 8 * problem.batch) // len(targets), 1)
        self._targets, self._rungs = targets, rungs(len(targets), _RUNGS)
        # Where a fit from scratch is costly, only a few are, and they give the others their starts.
        work = problem.likelihood.work * len(self._rungs) * (self.together if many else 1)
        strides = (3, 1) if problem.multimodal else (4, 2, 1) if work > 2 * ROUND else (1,)
        stages = [np.union1d(self._rungs[::stride], self._rungs[-1]) for stride in strides]
        self._scouts, *self._stages = stages if len(targets) > 14 else stages[-1:]
        self._centre = problem.interior(pooled.theta) if pooled is not None and pooled.converged[0] else problem.generic
        others = problem.multimodal and (problem.start_count > 3 or not problem.family.regular)
        self._starts = (
            np.hstack([self._centre, problem.starts(problem.start_count // 2 + 1)]) if others else self._centre
        )

    def __call__(self, curves: Iterable[Weights]) -> Solution:
        """The fits of each curve in turn. No more than `together` curves should be given at once."""
        problem, count, weights = self._problem, self._count, [curve.remembering() for curve in curves]
        totals, hessians = problem.likelihood.totals, Hessians(self._targets)
        worth_keeping = problem.likelihood.quick_slope and len(self._centre) >= _MANY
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
            def fit(sums: Array, own: Array, places: Array) -> Solution:
                reusing = (hessians, columns[places]) if warm and worth_keeping else None
                return problem.solve(sums, start[:, places], own, warm, reusing)

            return each(fit, columns)

        curve, target = np.divmod(np.arange(len(weights) * count), count)
        solution, open_ = Solution.failed(len(self._centre), len(curve)), np.ones(len(curve), dtype=bool)
        known = new = (self._scouts + count * np.arange(len(weights))[:, None]).ravel()
        with progress_bar("Fitting", len(curve)) as advance:
            solution[new], open_[new] = search(new), False
            advance(len(new))
            while left := np.count_nonzero(open_):
                if problem.structure.flips:
                    solution[known] = problem.aligned(solution[known], curve[known])
                if self._targets.ndim > 1:
                    new, start = self._nearest(solution, open_)
                else:
                    new, start = self._between(solution, known, open_, curve, self._targets[target])
                if new.size:
                    solution[new], open_[new], known = solve(new, start), False, np.sort(np.append(known, new))
                    if (failed := new[~solution.converged[new]]).size:
                        solution.improve(failed, search(failed))
                advance(left - np.count_nonzero(open_))
        solution = problem.aligned(solution, curve)
        if problem.multimodal and count > 1:
            self._cross_jumps(solve, solution)
            solution = problem.aligned(solution, curve)
        return solution

    def _nearest(self, solution: Solution, open_: Array) -> tuple[Array, Array]:
        """Over two moderators nothing is predicted. All open targets come next, and start from the nearest fit."""
        places, new = self._targets / (self._targets.std(axis=0) + 1e-300), np.flatnonzero(open_)
        nearest = self._scouts[np.square(places[:, None] - places[self._scouts]).sum(axis=-1).argmin(axis=1)]
        source = new - (target := new % self._count) + nearest[target]
        return new, np.where(solution.converged[source], solution.theta[:, source], self._centre)

    @np.errstate(all="ignore")
    def _between(
        self, solution: Solution, known: Array, open_: Array, curve: Array, targets: Array
    ) -> tuple[Array, Array]:
        """Fill in the open targets that the known ones predict, and give those to be fitted next with their starts."""
        problem, cone, size = self._problem, self._problem.cone, self._problem.starts.size[:, None]
        theta = np.where(solution.converged, solution.theta, self._centre)
        regime = [curve[None, known], solution.converged[None, known], problem.space.at_bound(theta[:, known])]
        regime += [cone.ranks(theta[:, known])] if cone else []
        stages = [stage for stage in self._stages if len(known) < len(stage) * (curve[-1] + 1)]
        gaps = Gaps(targets, known, open_, regime[0] if stages else np.concatenate(regime))
        if stages:
            next_ = np.isin(gaps.inside % self._count, stages[0], kind="table")
        elif len(gaps.inside) * problem.likelihood.work < ROUND / 2:  # to fit them all is as quick as to check
            next_ = np.ones(len(gaps.inside), dtype=bool)
        else:
            sure = self._fill(solution, gaps)
            open_[gaps.inside[sure[gaps.gap]]] = False
            next_ = gaps.splitting(~sure, ROUND // problem.likelihood.work)
        if not (new := gaps.inside[next_]).size:
            return new, theta
        predict, share = gaps.predictor(next_), (gaps.along(next_) + 1) / 2
        before, after = (theta[:, ends[gaps.gap[next_]]] for ends in (gaps.before, gaps.after))
        if cone:
            ranks = np.maximum(cone.ranks(before), cone.ranks(after))
            return new, cone.of_rank((predict @ cone.factors.products(theta).T).T, ranks)
        smooth, line = (predict @ theta.T).T, before + share * (after - before)
        return new, np.where((np.abs(smooth - line) < 0.05 * size).all(axis=0), smooth, line)

    def _fill(self, solution: Solution, gaps: Gaps) -> Array:
        """Which gaps are predicted well enough. The predictions there join the solution."""
        space, size, count = self._problem.space, self._problem.starts.size, len(solution.theta)
        sure = (np.abs(gaps.error @ solution.theta.T) < _TOLERANCE * size).all(axis=1)
        inside, gap = gaps.inside[some := sure[gaps.gap]], gaps.gap[some]
        found = (gaps.predictor(some) @ np.vstack([solution.theta, solution.gradient, solution.value]).T).T
        theta, gradient, beside = found[:count], found[count:-1], solution.theta.take(gaps.before[gap], axis=1)
        # Within a gap no parameter may reach a bound, and one that is at it on both sides must be pressed against it.
        still = space.at_bound(beside) | space.still
        pressed = (np.where(beside <= space.lower[:, None], gradient, -gradient) >= 0) | space.still
        sure[gap[~np.where(still, pressed, ~space.at_bound(theta)).all(axis=0)]] = False
        solution[inside] = Solution(np.where(still, beside, theta), found[-1], sure[gap], gradient)
        return sure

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
