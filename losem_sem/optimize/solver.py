"""The one solver: damped Newton steps within bounds, for a whole batch of fits at a time.

Fits lie along the last axis, and leave the batch as they converge. Steps are measured in a fixed metric,
the information at the starting values, so the units of the data do not matter.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from ..support import Array
from ..support.linalg import diagonal, solve, taken
from ..support.progress import progress_bar

Derivatives = tuple[Array, Array, Array]  # a value (fits), its gradient (P, fits) and its Hessian (P, P, fits)
# objective(theta, which, exact) gives the value per unit of weight, the gradient and the Hessian of the
# fits `which`. Where `exact` is 0 it may return the expected Hessian, which is safer far from the optimum.
Objective = Callable[[Array, Array, Array], Derivatives]

TOLERANCE = 1e-9  # of the Newton decrement; the step that meets it is still taken
_NEAR = 2e-2  # the decrement below which the exact Hessian takes over
_FLAT = 1e-9  # curvature, in the metric, that counts as none
_SADDLE = -1e-6  # curvature below which a stationary point is no minimum
_PATIENCE = 12  # iterations before a start can be given up, or a flat valley left unfinished


@dataclass(frozen=True)
class Space:
    """The bounds of the parameters, and the metric in which steps are measured.

    Those that are `fixed` stay where they start. A `stiff` penalty ties neighbours together, so that only the one
    that lies furthest past its bound may need to be held there. With `rough`, the Hessian is never the exact one.
    """

    lower: Array
    upper: Array
    information: Array
    fixed: Array | bool = False
    stiff: bool = False
    rough: bool = False

    @cached_property
    def metric(self) -> Array:
        """The information, with bounded parameters uncoupled so that each can be held alone."""
        free = np.isinf(self.lower) & np.isinf(self.upper)
        coupled = np.outer(free, free)
        return self.information * (coupled * (1 - 1e-11) + np.diag(np.where(free, 1e-11, 1)))

    @cached_property
    def whitener(self) -> Array:
        return np.linalg.inv(np.linalg.cholesky(self.metric))

    @cached_property
    def units(self) -> Array:
        """The length (P, 1) of a step of 1 in each parameter, when those before it follow."""
        return 1 / self.whitener.diagonal()[:, None]

    @cached_property
    def still(self) -> Array:
        """Which parameters (P, 1) cannot move at all."""
        return (self.fixed | (self.lower == self.upper))[:, None]

    def clip(self, theta: Array) -> Array:
        return np.minimum(np.maximum(theta, self.lower[:, None]), self.upper[:, None])

    def at_bound(self, theta: Array) -> Array:
        return (theta <= self.lower[:, None]) | (theta >= self.upper[:, None])


class Chart(Protocol):
    """Coordinates, in a `space`, that are chosen anew at each point. Further rows of a point say which they are."""

    @property
    def space(self) -> Space:
        """The bounds and the metric."""

    def entered(self, theta: Array) -> Array:
        """The point of some parameters."""

    def visit(self, point: Array, evaluate: Callable[[Array], Derivatives]) -> tuple[Array, Array, Array, Array]:
        """The point in its own coordinates, and the value, gradient and Hessian there."""

    def restored(self, point: Array) -> Array:
        """The parameters of a point."""


@dataclass(frozen=True)
class _Plain:
    """The parameters themselves."""

    space: Space

    def entered(self, theta: Array) -> Array:
        return theta

    def visit(self, point: Array, evaluate: Callable[[Array], Derivatives]) -> tuple[Array, Array, Array, Array]:
        return point, *evaluate(point)

    restored = entered


@dataclass
class Solution:
    """Estimates (P, fits), the objective at them, and which fits converged. The `gradient` is that at any bounds."""

    theta: Array
    value: Array
    converged: Array
    gradient: Array = field(default_factory=lambda: np.zeros((1, 1)))

    def __post_init__(self) -> None:
        if self.gradient.shape != self.theta.shape:
            self.gradient = np.zeros(self.theta.shape)

    @classmethod
    def failed(cls, parameters: int, fits: int) -> Solution:
        return cls(np.full((parameters, fits), np.nan), np.full(fits, np.nan), np.zeros(fits, dtype=bool))

    @classmethod
    def joined(cls, parts: Sequence[Solution]) -> Solution:
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return parts[0] if len(parts) == 1 else cls(*(np.concatenate(own, axis=-1) for own in fields))

    def __getitem__(self, which: Array | slice) -> Solution:
        return Solution(*(own[..., which] for own in vars(self).values()))

    def __setitem__(self, which: Array, other: Solution) -> None:
        for own, new in zip(vars(self).values(), vars(other).values(), strict=True):
            own[..., which] = new

    def improve(self, which: Array, other: Solution) -> None:
        """Take over the fits of `other` that converged lower than the fits `which` of this batch."""
        better = other.converged & (~self.converged[which] | (other.value < self.value[which] - 10 * TOLERANCE))
        self[which[better]] = other[better]


def _newton(hessian: Array, gradient: Array, held: Array, damping: Array, space: Space) -> tuple[Array, Array]:
    """The step of the parameters that are not held, and which fits sit on a ridge or saddle."""
    metric = space.metric[:, :, None]
    system = hessian + damping * metric if damping.any() else hessian.copy(order="K")
    if held.any():
        system *= ~(held[:, None] | held)
        diagonal(system)[...] += held * diagonal(metric)
        gradient = gradient * ~held
    step, pivots = solve(system, -gradient)
    saddle = ~(pivots > _FLAT * space.units**2).all(axis=0)
    if saddle.any():
        whitener, extra = space.whitener, damping[saddle, None]
        whitened = whitener @ np.moveaxis(system[..., saddle], -1, 0) @ whitener.T
        curvatures, axes = np.linalg.eigh(np.nan_to_num(whitened, posinf=0, neginf=0))
        curvatures -= extra
        slopes = np.einsum("fpa,pf->fa", axes, whitener @ gradient[:, saddle])
        moves = -slopes / (np.abs(curvatures) + extra + _FLAT)
        # A path at zero has no gradient even where its variance should be positive, so leave by the curvature.
        reach = np.sqrt(np.clip(-curvatures, 0, 1)) * (curvatures < _SADDLE) / (2 + 2 * extra / np.abs(curvatures))
        moves = np.where(np.abs(moves) < reach, np.copysign(reach, -slopes), moves)
        step[:, saddle] = whitener.T @ np.einsum("fpa,fa->pf", axes, moves)
        step *= ~held
        saddle[saddle] = curvatures[:, 0] < _SADDLE
    return step, saddle


def _propose(theta: Array, gradient: Array, hessian: Array, damping: Array, space: Space) -> tuple[Array, Array]:
    """The next point: a Newton step, solved again for the others whenever a parameter meets a bound."""
    lower, upper = space.lower[:, None], space.upper[:, None]
    side = np.subtract(theta >= upper, theta <= lower, dtype=float)
    held = (side * gradient < 0) | space.still
    # Where a saddle lies on a bound, this pull picks the way out that stays inside.
    gradient = gradient + 1e-14 * space.units * side
    step, saddle = _newton(hessian, gradient, held, damping, space)
    point = theta + step
    for _ in range(len(theta) if space.stiff else 3):
        crossed = (point < lower) | (point > upper)
        if not crossed.any():
            return point, saddle
        again = np.flatnonzero(crossed.any(axis=0))
        if space.stiff:
            past = np.abs(point - space.clip(point)) * np.sqrt(space.metric.diagonal())[:, None]
            crossed &= past >= past.max(axis=0)
        held |= crossed
        base = np.where(held[:, again], space.clip(point[:, again]), theta[:, again])
        part = taken(hessian, again)
        slope = gradient[:, again] + np.einsum("pqf,qf->pf", part, base - theta[:, again])
        step, saddle[again] = _newton(part, slope, held[:, again], damping[again], space)
        point[:, again] = base + step
    return space.clip(point), saddle


class _State(NamedTuple):
    """Where each fit stands, and whether its Hessian there is the exact one."""

    theta: Array
    value: Array
    gradient: Array
    hessian: Array
    exact: Array


class _Step(NamedTuple):
    """Where each fit would go: how far (squared, in the metric), and what the quadratic model expects there."""

    point: Array
    length: Array
    curvature: Array
    predicted: Array
    decrement: Array


def _step(now: _State, damping: Array, space: Space, hurried: bool) -> tuple[_Step, Array]:
    """The next step, and which fits it finishes."""
    theta, further = now.theta[: len(now.gradient)], now.theta[len(now.gradient) :]
    point, saddle = _propose(theta, now.gradient, now.hessian, damping, space)
    move, point = point - theta, np.vstack([point, further]) if len(further) else point
    along = np.array([now.gradient, np.einsum("pqf,qf->pf", now.hessian, move), space.metric @ move])
    slope, curvature, length = np.einsum("kpf,pf->kf", along, move)
    decrement = np.maximum(np.abs(slope), np.abs(curvature))
    # In a flat valley a long step gains little, but the estimates are still on their way. They get some time.
    small = decrement < np.where((length < 1e-7) | hurried, TOLERANCE, TOLERANCE / 1000)
    # A Hessian that is too small needs its damping to the end, which then is no sign of being far off.
    undamped = damping < (np.where(decrement < TOLERANCE / 10, 3, 1e-4) if space.rough else 1e-4)
    done = small & ~saddle & undamped & (now.exact > 0) & np.isfinite(now.value)
    return _Step(point, length, curvature, slope + curvature / 2, decrement), done


def _judge(now: _State, trial: _State, step: _Step, damping: Array) -> tuple[_State, Array]:
    """Keep the steps that went downhill, and damp those that did worse than expected."""
    change, noise = trial.value - now.value, 1e-13 * (1 + np.abs(now.value))
    accepted = (change <= noise) & np.isfinite(trial.value + trial.gradient.sum(axis=0))
    good = accepted & (change <= step.predicted / 4 + noise)
    # Close to the end, a step that gains what was expected shows that hardly any damping is needed.
    close = (step.decrement < 1e-5) & (np.abs(change - step.predicted) <= step.decrement / 20 + noise)
    eased = damping / (5 + 95 * close) * (damping > 1e-8)
    if good.all():
        return trial, eased
    raised = 3 * damping + np.maximum(np.abs(step.curvature), step.decrement) / (step.length + 1e-300) / 2 + _FLAT
    kept = _State(*(np.where(accepted, new, old) for new, old in zip(trial, now, strict=True)))
    return kept, np.where(good, eased, np.where(accepted, raised / 2, raised))


@np.errstate(all="ignore")
def minimise(
    objective: Objective,
    start: Array,
    space: Space,
    warm: bool = False,
    rivals: Array | None = None,
    iterations: int = 400,
    chart: Chart | None = None,
) -> Solution:
    """Minimise every fit of a batch from its own column of `start`. `warm` says that they start close.

    Fits with the same number in `rivals` are starts of one problem, and one that lags far behind is given up.
    The steps are taken in any `chart`, which also decides what the objective gets.
    """
    steps: Chart = chart or _Plain(space)
    solution, ends, space = Solution.failed(*start.shape), steps.entered(space.clip(start)), steps.space

    def visit(point: Array, which: Array, exact: Array) -> _State:
        advance(1)
        return _State(*steps.visit(point, lambda own: objective(own, which, exact * (not space.rough))), exact)

    which: Array = np.arange(start.shape[1])
    damping: Array = np.zeros(len(which))
    with progress_bar("Steps", None) as advance:
        now = visit(ends.copy(), which, np.full(len(which), float(warm)))
        best = np.full(0 if rivals is None else rivals.max() + 1, np.inf)
        for iteration in range(iterations):
            step, done = _step(now, damping, space, hurried=iteration >= _PATIENCE)
            leaving = done | ~np.isfinite(now.value + step.decrement) | (damping > 1e12)
            if rivals is not None:
                np.minimum.at(best, rivals[which[done]], now.value[done])
                lag = now.value - 3 * step.decrement - best[rivals[which]]
                leaving |= (iteration >= _PATIENCE) & (lag > 0.5 * 0.9**iteration + 1e-6)
            if leaving.any():
                finished = which[done]
                ends[:, finished], solution.gradient[:, finished] = step.point[:, done], now.gradient[:, done]
                solution.value[finished], solution.converged[finished] = (now.value + step.predicted)[done], True
                if leaving.all():
                    break
                staying = np.flatnonzero(~leaving)
                now = _State(*(taken(array, staying) for array in now))
                step = _Step(*(array.take(staying, axis=-1) for array in step))
                which, damping = which[staying], damping[staying]
            now, damping = _judge(now, visit(step.point, which, (step.decrement < _NEAR).astype(float)), step, damping)
    solution.theta = np.where(solution.converged, steps.restored(ends), np.nan)
    return solution
