"""Profile-likelihood intervals of a single fit, with every limit solved in one batch.

A stiff penalty pulls a quantity towards a goal. Wherever that fit settles lies exactly on the quantity's
profile, and the penalty's force is the profile's slope there, which says where to move the goal.

Normal theory gives the profile its shape. How far it may rise is scaled, for each limit, by the square of what the
sandwich does to the same limit of a quadratic likelihood.
"""

import numpy as np

from ..engine.program import Function
from ..optimize.solver import minimise
from ..support import Array
from .intervals import half_widths, student
from .uncertainty import Uncertainty

_STIFFNESS = 20.0
_ROUNDS = 24
_SETBACKS = 3  # fits that may fail on the way to one limit


def _next(here: Array, anchor: Array, slope: Array, wanted: Array) -> tuple[Array, Array]:
    """How far from the estimate the profile has risen by `wanted`, and its slope there, by the parabola through
    `anchor` that has this slope `here`. Both points are (distance, rise)."""
    (reach, rise), (run, climb) = here, here - anchor
    curvature = (slope * run - climb) / run**2
    new_slope = np.sqrt(np.maximum(slope**2 + 4 * curvature * (wanted - rise), slope**2 / 100))
    new_reach = np.clip(reach + 2 * (wanted - rise) / (slope + new_slope), reach / 50, 50 * reach)
    stuck = ~(rise > 1e-6) | ~np.isfinite(new_reach)  # the penalty was too weak to leave a bound
    return np.where(stuck, reach, new_reach), np.where(stuck, 3 * slope, new_slope)


class _Pulls:
    """For each limit, the furthest goal that fell short of it and the nearest that did not, from the estimate.

    A profile can be flat up to another parameter's bound, and steep from there. No parabola then fits, but the rise
    still grows with the goal, so that can be doubled, or the stretch between these two halved.
    """

    def __init__(self, count: int) -> None:
        self._ends, self._gap = np.array([np.zeros(count), np.full(count, np.inf)]), np.full(count, np.inf)
        self.setbacks = np.zeros(count, dtype=int)

    def after(self, which: Array, tried: Array, gap: Array, proposed: Array) -> Array:
        """The next goals, where those `tried` left the root of the rise a `gap` too high, or NaN if the fit failed."""
        self._ends[np.where(gap <= 0, 0, 1), which] = tried
        self.setbacks[which] += np.isnan(gap)
        (short, past), gaining = self._ends[:, which], np.abs(gap) < self._gap[which] / 2
        self._gap[which] = np.fmin(self._gap[which], np.abs(gap))
        if_open = np.where(gaining, proposed, np.maximum(proposed, 2 * tried))
        trusted = gaining & (short < proposed) & (proposed < past)
        return np.where(np.isinf(past), if_open, np.where(trusted, proposed, (short + past) / 2))


def _own_sds(errors: Uncertainty) -> Array:
    """The sds that the likelihood itself implies, whatever the weights and clusters."""
    found = errors.fits.covariance
    return errors.sds_under(2 * found.bread + found.prior)


@np.errstate(all="ignore")
def _criticals(errors: Uncertainty, critical: float) -> Array:
    """The root of the rise at each limit: (2, quantities)."""
    own, wide = _own_sds(errors), student(errors, critical)
    plain, robust = half_widths(errors, own, critical), half_widths(errors, errors.sds, wide)
    factor = np.where(np.abs(plain) > critical * own[0] / 100, robust / plain, wide / critical * errors.sds[0] / own[0])
    # With few pairs, or an irregular likelihood, the sandwich means little, and the profile is the better guide.
    factor = np.where(
        errors.fits.sparse | (not errors.fits.problem.family.regular), np.maximum(errors.sds[0] / own[0], 1), factor
    )
    return critical * np.nan_to_num(factor[..., 0], nan=1, posinf=1).clip(0.1)


@np.errstate(all="ignore")
def _limits(errors: Uncertainty, wanted: Array, criticals: Array) -> Array:
    """The lower and upper limits (2, wanted quantities), with NaN where the search fails."""
    fits, critical = errors.fits, criticals[:, wanted].ravel()
    problem, items = fits.problem, fits.quantities.subset(wanted)
    likelihood, function = problem.likelihood, items.function
    pairs = float(likelihood.mass(problem.totals)[0])
    totals, inputs = problem.totals / pairs, problem.observations.centres[:, None]
    item = np.tile(np.arange(len(items)), 2)
    side = np.repeat([-1.0, 1.0], len(items))
    estimate, unit = (np.tile(array[wanted, 0], 2) for array in (errors.value, _own_sds(errors)[0]))
    edge = items.limits.ravel()
    unit = np.minimum(unit, np.where(items.of_kind("share", "correlation")[item], 0.25, np.inf))
    stiffness = _STIFFNESS / unit**2
    goal = estimate + side * critical * unit * (1 + 1 / _STIFFNESS)
    theta = np.repeat(problem.interior(fits.solution.theta), len(item), axis=1)
    limits = np.where(np.abs(edge - estimate) < 1e-7 * unit, edge, np.nan)
    open_ = np.flatnonzero(np.isnan(limits) & (unit > 0))

    def objective(theta: Array, which: Array, exact: Array) -> tuple[Array, Array, Array]:
        own, columns = open_[which], np.arange(len(which))
        value, gradient, hessian = likelihood.evaluate(theta, np.repeat(totals, len(own), axis=-1), exact)
        point, weight = Function.point(theta, inputs), stiffness[own] / pairs
        miss = function.value(point)[item[own], 0, columns] - goal[own]
        jacobian = np.broadcast_to(function.jacobian(point), (len(items), *point[: len(theta)].shape))
        slope = jacobian[item[own], :, 0, columns].T
        force = np.zeros((len(items), 1, len(own)))
        force[item[own], 0, columns] = 2 * weight * miss
        hessian = hessian + 2 * weight * slope * slope[:, None] + function.curvature(point, force)
        return value + weight * miss**2, gradient + 2 * weight * miss * slope, hessian

    margins, before = [p.margin for p in problem.structure.table.parameters], np.full(len(item), np.nan)
    brackets = np.zeros((2, 2, len(item)))  # the last point short of each limit, and the last beyond it
    inside = theta.copy()  # the last fit short of each limit, from which the next starts after a failure
    pulls = _Pulls(len(item))
    for _ in range(_ROUNDS):
        if not open_.size:
            break
        solution = minimise(objective, theta[:, open_], problem.space, warm=True, iterations=80)
        theta[:, open_] = np.where(found := solution.converged, solution.theta, inside[:, open_])
        value = function.value(Function.point(solution.theta, inputs))[item[open_], 0, np.arange(len(open_))]
        miss, toward = goal[open_] - value, side[open_]
        rise = np.maximum((solution.value - fits.solution.value) * pairs - stiffness[open_] * miss**2, 0)
        here, beyond = np.array([toward * (value - estimate[open_]), rise]), (rise > critical[open_] ** 2).astype(int)
        inside[:, open_] = np.where(beyond, inside[:, open_], theta[:, open_])
        anchor = brackets[1 - beyond, :, open_].T
        brackets[beyond[found], :, open_[found]] = here.T[found]
        reach, slope = _next(here, anchor, toward * 2 * stiffness[open_] * miss, critical[open_] ** 2)
        # Where the profile is far from a parabola, halve the bracket instead of leaving it.
        short, past = brackets[:, 0, open_]
        reach = np.where((past > 0) & ((reach <= short) | (reach >= past)), (short + past) / 2, reach)
        reach = np.minimum(reach, np.where(past > 0, np.inf, 4 * np.maximum(short, unit[open_])))
        at_edge = (toward * (edge[open_] - value) < 1e-6 * unit[open_]) & (rise < critical[open_] ** 2)
        # An inequality is an edge too, where a harder pull moves the quantity no further.
        held = problem.space.at_bound(solution.theta)[margins].any(axis=0) & (rise < critical[open_] ** 2)
        held &= np.abs(value - before[open_]) < 1e-5 * unit[open_]
        before[open_], reach = value, np.where(held, here[0], reach)
        gap = np.sqrt(rise) - critical[open_]
        settled = at_edge | held | (np.abs(gap) < 0.01 * critical[open_])
        limits[open_[settled]] = np.where(at_edge, edge[open_], estimate[open_] + toward * reach)[settled]
        tried, proposed = toward * (goal - estimate)[open_], reach + slope / (2 * stiffness[open_])
        goal[open_] = estimate[open_] + toward * pulls.after(open_, tried, gap, proposed)
        open_ = open_[~settled & (pulls.setbacks[open_] < _SETBACKS)]
    return np.clip(limits.reshape(2, -1), *items.limits[..., 0])


def profile_intervals(errors: Uncertainty, critical: float) -> Array:
    """The limits (2, quantities) of components, correlations, definitions and squared paths; NaN for the rest."""
    items, defined = errors.fits.quantities, np.isfinite(errors.fits.estimates.sd[:, 0])
    criticals = _criticals(errors, critical)
    limits = np.full((2, len(items)), np.nan)
    wanted = items.of_kind("variance", "share", "definition", "square", "part") & defined
    if wanted.any():
        limits[:, wanted] = _limits(errors, wanted, criticals)
    # If a trait's variance from a source may be zero, its correlations from that source may be anything.
    vanishing = {(item.name, item.trait) for item, low in zip(items, limits[0], strict=True) if low <= 0}
    loose = np.array(
        [any((item.name[1:], trait) in vanishing for trait in (item.trait, item.other_trait)) for item in items]
    )
    correlations = items.of_kind("correlation") & defined
    limits[:, correlations & loose] = items.limits[:, correlations & loose, 0]
    if (wanted := correlations & ~loose).any():
        limits[:, wanted] = _limits(errors, wanted, criticals)
    return items.from_squares(np.where(np.isfinite(limits), limits, np.nan))
