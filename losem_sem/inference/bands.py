"""Inference about a whole curve without refits, from the covariance of its estimates across targets."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Array, chunks
from .fits import Fits
from .liability_scale import steadied

_DRAWS = 4_999


def across_targets(fits: Fits, wanted: Array) -> Iterator[tuple[int, Array]]:
    """The number and covariance (targets, targets) of each wanted quantity, from the pairs' influence values."""
    numbers, gradients = np.flatnonzero(wanted), fits.gradients(fits.covariance.theta)
    for piece in chunks(len(numbers), 40_000_000 // fits.columns**2):
        total = np.zeros((piece.stop - piece.start, fits.columns, fits.columns))
        for influence in fits.influences(gradients[numbers[piece]]):
            influence = np.ascontiguousarray(influence.swapaxes(0, 1))
            total += influence @ influence.swapaxes(1, 2)
        blind = np.flatnonzero(fits.covariance.blind)
        total[:, blind, blind] = np.nan_to_num(fits.estimates.spread[numbers[piece]][:, blind] ** 2)
        yield from zip(numbers[piece].tolist(), total, strict=True)


def error_curves(fits: Fits, wanted: Array, seed: int) -> Iterator[tuple[int, Array, Array, Array]]:
    """For each wanted quantity: the targets where it varies, its standard errors, and errors (draws, targets) in
    units of those. The errors are what random multipliers on the influence values give."""
    for number, matrix in across_targets(fits, wanted):
        usable = np.flatnonzero(np.isfinite(fits.estimates.spread[number]) & (matrix.diagonal() > 0))
        if usable.size:
            se = np.sqrt(matrix.diagonal()[usable])
            values, vectors = np.linalg.eigh(matrix[np.ix_(usable, usable)] / np.outer(se, se))
            large = values > 1e-7
            noise = np.random.default_rng(seed).standard_normal((int(large.sum()), _DRAWS))
            vectors = vectors[:, large][:, ::-1]
            vectors = vectors * np.sign(np.linspace(1, 2, len(usable)) @ vectors)
            errors = noise.T @ (vectors * np.sqrt(values[large][::-1])).T
            if fits.cluster is not None:  # the standard errors are then uncertain too
                degrees = np.clip(fits.covariance.clusters[usable] - 1, 1, 1e9)
                wobble = np.random.default_rng(seed + 1).standard_normal((_DRAWS, 1))
                errors /= np.maximum(1 - 2 / 9 / degrees + wobble * np.sqrt(2 / 9 / degrees), 0.05) ** 1.5
            yield number, usable, se, errors


def band_widths(fits: Fits, wanted: Array, level: float, seed: int) -> Array:
    """How many standard errors each quantity's band must reach to cover its whole curve."""
    widths = np.full(len(wanted), np.nan)
    for number, _, _, errors in error_curves(fits, wanted, seed):
        widths[number] = np.quantile(np.abs(errors).max(axis=1), level)
    return widths


def shape_tests(fits: Fits, wanted: Array, centres: Array, seed: int) -> Iterator[tuple[int, int, float, float]]:
    """For each quantity and degree (0 or 1): the mean squared standardised distance from such a line, and its p.

    `centres` are the weighted means of the moderator, at which smoothing leaves a straight line's values.
    """
    for number, usable, se, errors in error_curves(fits, wanted, seed):
        place = (centres[usable] - centres[usable].mean()) / (centres[usable].std() or 1)
        for degree in range(min(2, len(usable) - 1)):
            value, slope = fits.estimates.value[number, usable], np.ones(1)
            if fits.unique_liability[number] and not degree:  # a flat curve is flat on any scale
                value, slope = steadied(value)
            curves = np.vstack([value / (se * slope), errors])
            basis = np.linalg.qr(np.vander(place, degree + 1) / (se * slope)[:, None])[0]
            distances = ((curves - curves @ basis @ basis.T) ** 2).mean(axis=1)
            yield number, degree, float(distances[0]), float(np.mean(distances >= distances[0]))
