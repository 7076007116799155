"""Wald intervals that respect each quantity's range, and the bound of its nuisance parameter."""

import numpy as np
from scipy.special import expit, exprel, logit, ndtr, ndtri, stdtrit

from ..support import Array
from .uncertainty import Uncertainty

_STEEPEST = 1.5
_LOOSEST = 1.5  # times its standard error, that ignoring a bound may make the SD of a path


def critical_value(level: float) -> float:
    return float(ndtri(0.5 + level / 2))


def student(errors: Uncertainty, critical: Array | float) -> Array:
    """A normal critical value as Student's, on each sd's degrees of freedom."""
    degrees, level = np.broadcast_arrays(errors.degrees, ndtr(critical))
    if np.ndim(critical) or degrees.size < 64:
        return stdtrit(degrees, level)
    # The quantile is slow to find, and smooth in the reciprocal of the degrees.
    grid = np.linspace(1e-9, (1 / degrees).max() + 2e-9, 48)
    return np.exp(np.interp(1 / degrees, grid, np.log(stdtrit(1 / grid, level.flat[0]))))


def stabilised(share: Array) -> tuple[Array, Array]:
    """E's share as a logit, which goes on straight above a half, and that scale's slope. Its standard error shrinks
    with it, so a small estimate would otherwise look too sure."""
    low = np.clip(share, 1e-12, 0.5)
    return logit(low) + 4 * np.maximum(share - 0.5, 0), 1 / (low * (1 - low))


def moved(share: Array, step: Array) -> Array:
    """The share after a step that is taken on that scale."""
    place, slope = stabilised(share)
    place = place + step * slope
    return expit(np.minimum(place, 0)) + np.maximum(place, 0) / 4


def centres(errors: Uncertainty, unbounded: bool = False) -> tuple[Array, Array]:
    """Each estimate without its smoothing bias, and where its nuisance would then lie if it had no bound.

    With several traits other bounds can hold too. They are kept, unless the centres are to be `unbounded`.
    """
    value = errors.value + errors.shift + errors.overshoot * unbounded
    at_zero = errors.held_back & (not unbounded)
    free_value = np.nan_to_num(value + errors.overshoot * at_zero)[errors.nuisance]
    return value + errors.slope * (np.maximum(free_value, 0) - np.nan_to_num(value)[errors.nuisance]), free_value


@np.errstate(all="ignore")
def half_widths(errors: Uncertainty, sds: Array, critical: Array | float) -> Array:
    """How far below and above its centre each quantity can go: (2, quantities, columns).

    These are its extremes over the ellipse in which the quadratic −2LL has risen by the square of `critical`, cut
    where the nuisance is negative. A window says little about the nuisance, so it is also cut where that would
    exceed its local estimate by more than all pairs together leave room for.
    """
    fits, nuisance, pooled = errors.fits, errors.nuisance, errors.pooled
    (whole, rest), sign = sds, np.sign(errors.slope)
    if pooled is not None and len(fits.sites):  # a path that passes zero gives its square no slope to go by
        whole = np.maximum(whole, fits.floor)
        rest = whole * errors.from_pooled(pooled.sds[1] / pooled.sds[0], 1.0)
        sign = errors.from_pooled(np.sign(pooled.slope), 0.0)
    lowest = -centres(errors)[1] / whole[nuisance]
    start, highest = np.maximum(lowest, 0), np.full(1, np.inf)
    if pooled is not None and errors.refined:
        room = errors.from_pooled(pooled.value + half_widths(pooled, pooled.sds, np.nanmax(critical))[1], np.inf)
        highest = np.where(sign < 0, start + room[nuisance] / whole[nuisance], np.inf)
    radius, tied = np.hypot(critical, start), sign * np.sqrt(np.maximum(whole**2 - rest**2, 0))
    sides = np.array([-1.0, 1.0])[:, None, None]
    along = np.clip(sides * radius * tied / whole, lowest, highest)
    rest = np.where(start > 0, rest, np.minimum(rest, whole))
    steps = tied * (along - start) + sides * rest * np.sqrt(np.maximum(radius**2 - along**2, 0))
    return np.where((sign != 0) & np.isfinite(steps), steps, sides * critical * whole)


@np.errstate(all="ignore")
def wald_intervals(errors: Uncertainty, critical: Array | float) -> Array:
    """The limits (2, quantities, columns), each found on a scale on which its quantity is nearly normal."""
    fits, critical = errors.fits, student(errors, critical)
    items, value, se = fits.quantities, errors.value, fits.estimates.se
    centre, steps = centres(errors)[0], half_widths(errors, errors.sds, critical)
    # Beside a bound a path has almost no slope, and the linear error that would undo that is far too large. So is
    # that of any label when the bounds of several sources are ignored at once.
    labels = items.of_kind("path", "coefficient") | (items.of_kind("label") & (errors.nuisance < 0))
    loose = (labels & ~fits.locations)[:, None] & fits.covariance.on_boundary
    centre = np.where(loose, value, np.clip(centre, *items.limits))
    steps = np.where(loose, np.clip(steps, -_LOOSEST * critical * se, _LOOSEST * critical * se), steps)
    steps = np.clip(steps, -(widest := critical * fits.site.widest(items)), widest)
    # A source's error grows with the trait's whole variance, so that part of its upper limit is on the log scale.
    totals = {(item.trait, item.group): place for place, item in enumerate(items) if item.name == "total"}
    sources, bounds = items.of_kind("variance") & ~fits.positive, centre + steps
    whole = value[[totals.get((items[n].trait, items[n].group), n) for n in np.flatnonzero(sources).tolist()]]
    growth = exprel(np.clip(np.sign(steps[:, sources]) * (critical * errors.sds[1])[sources] / whole, 0, 1))
    bounds[:, sources] = centre[sources] + steps[:, sources] * growth
    above, positive, unique = np.maximum(centre, value / 3), fits.positive, fits.unique_share
    logs = np.minimum(steps[:, positive] / above[positive], _STEEPEST)  # from there on the upper limit is linear
    bounds[:, positive] = above[positive] + steps[:, positive] * exprel(logs)
    if (own := items.of_kind("correlation", *["definition"] * fits.problem.structure.table.saturated)).any():
        rest = 1 - centre[own] ** 2
        fisher = np.tanh(np.arctanh(centre[own]) + steps[:, own] / rest)
        bounds[:, own] = np.where(2 * errors.sds[0, own] < rest, fisher, bounds[:, own])
    bounds = fits.problem.family.limits(items, bounds, value, errors.shift + steps)
    bounds[:, unique] = moved(above[unique], steps[:, unique])
    # Where the errors cannot be found, as for a prevalence of zero, nothing is ruled out.
    bounds = np.where(np.isnan(bounds) & np.isfinite(items.limits), items.limits, np.clip(bounds, *items.limits))
    return items.from_squares(np.array([np.minimum(bounds[0], value), np.maximum(bounds[1], value)]))
