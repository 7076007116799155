"""The best of a parametric model's many local optima."""

from dataclasses import dataclass, replace

import numpy as np

from ..engine.observations import Observations
from ..engine.program import Function
from ..engine.quantities import quantities
from ..estimation.problem import Problem
from ..optimize.solver import Solution, minimise
from ..sample.sample import Sample
from ..specification.table import PairTable
from ..support import Array, distinct_rows

_BINS = 18
_EXTREMES = 3  # values at each end that keep a bin of their own, because they have the most leverage
_LEVERAGE = 0.1  # a pair with this share of the moderator's variance can hold up optima of its own
_CHEAP = 1_000  # cells


def _binned(inputs: Array, degree: int, moderators: int) -> Array:
    """One moderator's values (pairs, people), each replaced by the mean of its bin. The bins are even in rank and in
    value at once."""
    alone, plane = inputs.shape[1] * moderators == 1, inputs.shape[1] == 1 and moderators == 2
    # On a plane, wide bins blur the product of the moderators so much that two optima can merge.
    bins = max(_BINS, 6 * degree) if alone else max(10 if plane else 5, 2 * degree + 2)
    ranked = np.sort(inputs, axis=None)
    even = ranked[np.linspace(0, len(ranked) - 1, bins + 1).astype(int)]
    edges = (3 * even + np.linspace(ranked[0], ranked[-1], bins + 1))[1:-1] / 4
    ends = [ranked[:_EXTREMES], ranked[-_EXTREMES - 1 : -1]] if alone else []
    which = np.searchsorted(np.sort(np.concatenate([edges, *ends])), inputs.ravel())
    return (np.bincount(which, inputs.ravel()) / np.maximum(np.bincount(which), 1))[which].reshape(inputs.shape)


def _reached(inputs: Array, moderators: int) -> Array:
    """Points (moderators, points) all over the data: along one moderator's range, or at the outermost pairs."""
    if moderators == 1:
        return np.linspace(inputs.min(), inputs.max(), 200)[None]
    points, angles = inputs.reshape(-1, 2), np.linspace(0, 2 * np.pi, 24, endpoint=False)
    outermost = points[[np.argmax(points @ [np.cos(angle), np.sin(angle)]) for angle in angles]]
    return (outermost.T[:, :, None] * np.linspace(0, 1, 40)).reshape(2, -1)


@dataclass(frozen=True)
class Search:
    """Starts are tried on the `coarse` problem, whose moderator is binned; the best go on to the `exact` one."""

    exact: Problem
    coarse: Problem

    @classmethod
    def of(cls, sample: Sample, table: PairTable, observations: Observations, degree: int) -> Search:
        inputs, count = observations.inputs, table.moderators
        binned = inputs.copy()
        for own in (slice(number, None, count) for number in range(count)):
            coarse = _binned(inputs[:, own], degree, count)
            binned[:, own] = coarse if len(np.unique(coarse)) > 2 * degree else inputs[:, own]
        if len(distinct_rows(list(inputs.T))[0]) <= 2 * _BINS**count or (binned == inputs).all():
            problem = sample.problem(table, observations)
            return cls(problem, problem)
        problem = sample.problem(table, replace(observations, inputs=binned))
        return cls(problem.on(observations), problem)

    def on(self, observations: Observations) -> Search:
        """The same for other traits of the same pairs."""
        coarse, exact = (
            own.on(replace(observations, inputs=own.observations.inputs)) for own in (self.coarse, self.exact)
        )
        return Search(exact, coarse)

    def holding(self, zero: Array) -> Search:
        return Search(self.exact.holding(zero), self.coarse.holding(zero))

    def _from(self, starts: Array) -> Solution:
        exact, coarse = self.exact, self.coarse
        found = coarse.solve(coarse.totals, starts, np.zeros(starts.shape[1], dtype=int))
        deviances = np.where(found.converged, found.value, np.inf) * coarse.likelihood.mass(coarse.totals)
        distinct = np.unique(deviances.round(2), return_index=True)[1][:3]
        close = distinct[(deviances[distinct] < deviances.min() + 4) & found.converged[distinct]]
        first = exact.interior(found.theta[:, close]) if close.size else starts
        return exact.search(exact.totals, first, warm=bool(close.size))

    def near_pole(self, solution: Solution) -> bool:
        """Whether E nearly vanishes somewhere in the moderator's range. The likelihood has a pole where it does."""
        structure, observations = self.exact.structure, self.exact.observations
        items = quantities(structure)
        unique = np.array([item.name == "E" and item.kind == "variance" for item in items])
        table = structure.table
        grid = np.pad(_reached(observations.inputs, table.moderators), ((0, 0), (1, 0)))
        centres = np.repeat(observations.centres[:, None], grid.shape[1], axis=1)
        inputs = np.vstack([centres, *[grid] * (len(table.inputs) // table.moderators)])
        values = items.subset(unique).function.value(Function.point(solution.theta, inputs))[..., 0]
        return bool((values < 0.03 * values[:, :1]).any())

    def _also_from(self, solution: Solution, starts: Array, every: int = 1) -> None:
        """Seek optima that rest on a few pairs, which bins blur. Where bins are needed, `every` nth start is tried."""
        exact, cheap = self.exact, self.exact.likelihood.cells <= _CHEAP
        other = exact.search(exact.totals, starts) if cheap else self._from(starts[:, ::every])
        solution.improve(np.zeros(1, dtype=int), other)

    def best(self, starts: Array) -> Solution:
        solution, exact = self._from(starts), self.exact
        if np.square(inputs := exact.observations.inputs).max() > _LEVERAGE * len(inputs):
            self._also_from(solution, exact.starts(4 * starts.shape[1]))
        if not solution.converged[0] or self.near_pole(solution):
            # Each gap between two pairs is then a valley of its own, so try unique paths that cross zero too.
            self._also_from(solution, exact.starts(8 * starts.shape[1], sign_changes=True), every=2)
        return exact.aligned(solution)

    def checked(self, solution: Solution) -> tuple[Solution, bool]:
        """The solution, or a failed one if the likelihood climbs past it on the way to a pole; and whether it does.

        Where all paths vanish together at an outermost pair whose mean they also hit, −2LL falls without end.
        """
        exact = self.exact
        if not solution.converged[0] or not self.near_pole(solution):
            return solution, False
        parameters, inputs = exact.structure.table.parameters, exact.observations.inputs
        count = exact.structure.table.moderators
        starts, lowest = np.repeat(exact.starts(1), 2 * count, axis=1), [np.inf]
        ends = np.array([end(inputs.reshape(-1, count), axis=0) for end in (np.min, np.max)]).T.ravel()
        constant = {p.name.rpartition(":")[0]: n for n, p in enumerate(parameters) if not p.order and not p.location}
        for place, parameter in enumerate(parameters):
            if parameter.order and parameter.kind != "unit" and not parameter.location:
                paths = starts[constant[parameter.name.rpartition(":")[0]]]
                starts[place] = -0.9 * paths / ends * np.repeat(parameter.powers, 2) * (parameter.order == 1)

        def objective(theta: Array, which: Array, hessian: Array) -> tuple[Array, Array, Array]:
            totals = np.repeat(exact.totals / len(inputs), len(which), axis=-1)
            value, *derivatives = exact.likelihood.evaluate(theta, totals, hessian)
            lowest.extend(value[np.isfinite(value)])
            return value, derivatives[0], derivatives[1]

        found = minimise(objective, starts, exact.space, iterations=150)
        for end in range(len(ends)):
            solution.improve(np.zeros(1, dtype=int), exact.aligned(found[end : end + 1]))
        pole = (solution.value[0] - min(lowest)) * len(inputs) > 0.01
        return Solution.failed(len(parameters), 1) if pole else solution, bool(pole)
