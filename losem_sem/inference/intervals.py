"""Wald intervals that respect each quantity's range, and the bound of its partner."""

import numpy as np
from scipy.special import exprel, ndtr, ndtri, stdtrit

from ..arrays import Array
from .errors import Errors
from .liability_scale import moved

_STEEPEST = 1.5
_LOOSEST = 1.5  # times its standard error, that lifting a bound may make the spread of a path


def critical_value(level: float) -> float:
    return float(ndtri(0.5 + level / 2))


def student(errors: Errors, critical: Array | float) -> Array:
    """A normal critical value as Student's, on each spread's degrees of freedom."""
    degrees, level = np.broadcast_arrays(errors.degrees, ndtr(critical))
    if np.ndim(critical) or degrees.size < 64:
        return stdtrit(degrees, level)
    # The quantile is slow to find, and smooth in the reciprocal of the degrees.
    grid = np.linspace(1e-9, (1 / degrees).max() + 2e-9, 48)
    return np.exp(np.interp(1 / degrees, grid, np.log(stdtrit(1 / grid, level.flat[0]))))


def centres(errors: Errors, lifted: bool = False) -> tuple[Array, Array]:
    """Each estimate without its smoothing bias, and where its partner would then lie if it had no bound.

    With several traits other bounds than the partner's can hold too. They are kept, unless they are `lifted`.
    """
    value = errors.value + errors.shift + errors.beyond * lifted
    at_zero = (np.abs(errors.value) < 1e-6 * errors.robust[0]) & (not lifted)
    unbounded = np.nan_to_num(value + errors.beyond * at_zero)[errors.partner]
    return value + errors.slope * (np.maximum(unbounded, 0) - np.nan_to_num(value)[errors.partner]), unbounded


@np.errstate(all="ignore")
def reaches(errors: Errors, spreads: Array, critical: Array | float) -> Array:
    """How far below and above its centre each quantity can go: (2, quantities, columns).

    These are its extremes over the ellipse in which the quadratic −2LL has risen by the square of `critical`, cut
    where the partner is negative. A window says little about the partner, so it is also cut where that would
    exceed its local estimate by more than all pairs together leave room for.
    """
    fits, partner, pooled = errors.fits, errors.partner, errors.pooled
    (whole, rest), sign = spreads, np.sign(errors.slope)
    if pooled is not None and len(fits.sites):  # a path that passes zero gives its square no slope to go by
        whole = np.maximum(whole, fits.floor)
        rest = whole * errors.from_pooled(pooled.spreads[1] / pooled.spreads[0], 1.0)
        sign = errors.from_pooled(np.sign(pooled.slope), 0.0)
    lowest = -centres(errors)[1] / whole[partner]
    start, highest = np.maximum(lowest, 0), np.full(1, np.inf)
    if pooled is not None and errors.refined:
        room = errors.from_pooled(pooled.value + reaches(pooled, pooled.spreads, np.nanmax(critical))[1], np.inf)
        highest = np.where(sign < 0, start + room[partner] / whole[partner], np.inf)
    radius, tied = np.hypot(critical, start), sign * np.sqrt(np.maximum(whole**2 - rest**2, 0))
    sides = np.array([-1.0, 1.0])[:, None, None]
    along = np.clip(sides * radius * tied / whole, lowest, highest)
    rest = np.where(start > 0, rest, np.minimum(rest, whole))
    steps = tied * (along - start) + sides * rest * np.sqrt(np.maximum(radius**2 - along**2, 0))
    return np.where((sign != 0) & np.isfinite(steps), steps, sides * critical * whole)


@np.errstate(all="ignore")
def wald_intervals(errors: Errors, critical: Array | float) -> Array:
    """The limits (2, quantities, columns), each found on a scale on which its quantity is nearly normal."""
    fits, critical = errors.fits, student(errors, critical)
    items, value, se = fits.quantities, errors.value, fits.estimates.se
    centre, steps = centres(errors)[0], reaches(errors, errors.spreads, critical)
    # Beside a bound a path has almost no slope, and the linear error that would undo that is far too large. So is
    # that of any label when the bounds of several sources are lifted at once.
    labels = items.of_kind("path", "coefficient") | (items.of_kind("label") & (errors.partner < 0))
    loose = (labels & ~fits.locations)[:, None] & fits.covariance.on_boundary
    centre = np.where(loose, value, np.clip(centre, *items.limits))
    steps = np.where(loose, np.clip(steps, -_LOOSEST * critical * se, _LOOSEST * critical * se), steps)
    # A source's error grows with the trait's whole variance, so that part of its upper limit is on the log scale.
    totals = {(item.trait, item.group): place for place, item in enumerate(items) if item.name == "total"}
    whole = value[[totals.get((item.trait, item.group), place) for place, item in enumerate(items)]]
    growth = exprel(np.clip(np.sign(steps) * critical * errors.spreads[1] / whole, 0, 1))
    bounds = centre + steps * np.where(items.of_kind("variance")[:, None] & ~fits.positive[:, None], growth, 1)
    above = np.maximum(centre, value / 3)
    logs = np.minimum(steps / above, _STEEPEST)  # from there on the upper limit grows in a straight line
    bounds = np.where(fits.positive[:, None], above + steps * exprel(logs), bounds)
    kinds = ["correlation", *["definition"] * fits.problem.structure.table.saturated]
    if (correlation := items.of_kind(*kinds)[:, None] & (2 * errors.spreads[0] < 1 - centre**2)).any():
        bounds = np.where(correlation, np.tanh(np.arctanh(centre) + steps / (1 - centre**2)), bounds)
    if (prevalence := items.of_kind("prevalence")[:, None]).any():
        slope = np.exp(-(ndtri(value) ** 2) / 2) / np.sqrt(2 * np.pi)
        bounds = np.where(prevalence, ndtr(ndtri(value) + (errors.shift + steps) / slope), bounds)
    if (unique := fits.unique_share[:, None]).any():
        bounds = np.where(unique, moved(above, steps), bounds)
    # Where the errors cannot be found, as for a prevalence of zero, nothing is ruled out.
    bounds = np.where(np.isnan(bounds) & np.isfinite(items.limits), items.limits, np.clip(bounds, *items.limits))
    return items.from_squares(np.array([np.minimum(bounds[0], value), np.maximum(bounds[1], value)]))
