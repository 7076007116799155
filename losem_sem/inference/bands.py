"""Inference about a whole curve without refits, from the covariance of its estimates across targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import orth
from scipy.special import ndtr, stdtr, stdtrit

from .. import limits
from ..support import Array, chunks
from .intervals import centres, stabilised, wald_intervals
from .uncertainty import Uncertainty

_DRAWS = 4_999


def thinned(count: int, most: int) -> Array:
    """Up to `most` of so many columns. A curve is smooth, so the others add nothing."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _correlations(errors: Uncertainty, maps: Array, columns: Array) -> Iterator[Array]:
    """For each set of `maps` (sets, parts, P, all columns), the correlations of its parts across these columns."""
    size = maps.shape[1] * len(columns)
    for piece in chunks(len(maps), 20_000_000 // size**2):
        total = np.zeros((piece.stop - piece.start, size, size))
        for influence in errors.influences(maps[piece].reshape(-1, *maps.shape[2:]), columns):
            influence = np.ascontiguousarray(influence.swapaxes(0, 1)).reshape(len(total), size, -1)
            total += influence @ influence.swapaxes(1, 2)
        for matrix in total:
            scale = np.sqrt(matrix.diagonal()) + 1e-150
            matrix = matrix / np.outer(scale, scale)
            np.fill_diagonal(matrix, 1)
            yield matrix


@lru_cache(maxsize=2)
def _normals(seed: int, size: int) -> tuple[Array, Array]:
    """Standard normal draws (draws, size), and one more column. Every quantity of a curve gets the same."""
    random = np.random.default_rng(seed)
    return random.standard_normal((_DRAWS, size)), random.standard_normal((_DRAWS, 1))


def _draws(correlation: Array, degrees: Array | float, seed: int) -> Array:
    """Errors (draws, variables) with these correlations, in units of sds with these degrees of freedom."""
    values, vectors = np.linalg.eigh(correlation)
    normals, extra = _normals(limits.whole("seed", seed, 0, limits.SEED), len(values))
    # The symmetric root does not depend on the signs or the order of the eigenvectors.
    errors = normals @ (vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T)
    distinct, which = np.unique(degrees, return_inverse=True)
    wobble = np.maximum(1 - 2 / 9 / distinct + extra * np.sqrt(2 / 9 / distinct), 0.05)
    errors /= (wobble * np.sqrt(wobble)).take(which.ravel(), axis=1)
    return errors


def bands(errors: Uncertainty, wanted: Array, level: float, most: int, seed: int) -> Array:
    """Limits (2, quantities, columns) at the critical value that the largest error, of `most` columns, stays under."""
    widths, columns = np.full(len(wanted), np.nan), thinned(errors.fits.columns, most)
    matrices = _correlations(errors, errors.maps(wanted)[:, None], columns)
    for number, matrix in zip(np.flatnonzero(wanted), matrices, strict=True):
        usable = np.isfinite(errors.value[number, columns]) | np.isnan(errors.value[number, columns]).all()
        widths[number] = np.quantile(np.abs(_draws(matrix[np.ix_(usable, usable)], np.inf, seed)).max(axis=1), level)
    if errors.refined:
        return wald_intervals(errors, widths[:, None])
    # Far in its tails a sandwich statistic is closer to Student's t, on the pairs of the smaller zygosity.
    fewest = np.minimum(errors.fits.counts["n_eff_mz"], errors.fits.counts["n_eff_dz"])
    return wald_intervals(errors, stdtrit(np.maximum(fewest / 2, 3), ndtr(widths[:, None])))


@dataclass(frozen=True)
class Sampling:
    """One quantity at some `columns`: its `curve`, and the `errors` (draws, columns) that such a curve has.

    `covariance` is theirs, and says all unless they are `cut` by a bound. Each one's scale has its `degrees`.
    """

    number: int
    columns: Array
    curve: Array
    errors: Array
    covariance: Array
    cut: bool
    degrees: Array


def sampling(errors: Uncertainty, wanted: Array, columns: Array, seed: int) -> Iterator[Sampling]:
    """The errors of each wanted curve, with its nuisance held within its bound as it is in the estimates.

    As in a permutation test, the nuisance lies everywhere as far from its bound as it does in the pooled fit. So
    where C is at zero, A has nearly the precision that it has in the AE model.
    """
    assert errors.pooled is not None
    pooled, nuisances, centre = errors.pooled, errors.nuisance, centres(errors, unbounded=True)[0]
    sds = np.nan_to_num(errors.sds[..., columns])
    all_degrees = np.broadcast_to(errors.degrees, centre.shape)[:, columns]
    maps = np.stack([errors.maps(wanted, rests=True), errors.maps(nuisances[wanted])], axis=1)
    level, known = (
        np.nan_to_num(errors.from_pooled(v, 0.0))[:, 0] for v in (pooled.value + pooled.overshoot, pooled.robust[0])
    )
    for number, matrix in zip(np.flatnonzero(wanted).tolist(), _correlations(errors, maps, columns), strict=True):
        nuisance, usable = nuisances[number], np.isfinite(centre[number, columns]) & (sds[0, number] > 0)
        if not usable.any():
            continue
        both, size, slope = np.tile(usable, 2), int(usable.sum()), errors.slope[number, columns][usable]
        scale = np.concatenate([sds[1, number], sds[0, nuisance] + 1e-300])[both]
        matrix, degrees = matrix[np.ix_(both, both)], all_degrees[number, usable]
        mixing = np.hstack([np.eye(size), np.diag(slope)]) * scale
        covariance = mixing @ matrix @ mixing.T
        # The pooled estimate is given, so its own variance is no part of the errors around it.
        shared = np.concatenate([np.zeros(size), np.minimum(known[nuisance] / scale[size:], 0.9)]) * (nuisance >= 0)
        drawn = _draws(matrix - np.outer(shared, shared), np.tile(degrees, 2), seed) * scale
        moved = np.maximum(level[nuisance] + drawn[:, size:], 0) - max(level[nuisance], 0)
        cut = bool(slope.any() and np.mean(level[nuisance] + drawn[:, size:] < 0) > 0.005)
        drawn = drawn[:, :size] + slope * moved
        covariance = np.cov(drawn.T).reshape(size, size) if cut else covariance
        yield Sampling(number, columns[usable], centre[number, columns][usable], drawn, covariance, cut, degrees)


def stabilising_scale(errors: Uncertainty, number: int, curve: Array) -> tuple[Array, Array]:
    """A curve on a scale on which its sd does not follow its level, and that scale's slope."""
    if errors.follows_estimates and errors.fits.unique_share[number]:
        return stabilised(curve)
    if errors.follows_estimates and errors.fits.positive[number] and (curve > 0).all():
        return np.log(curve), 1 / curve
    return curve, np.ones(len(curve))


def shape_tests(errors: Uncertainty, wanted: Array, shapes: Sequence[Array], most: int, seed: int) -> Array:
    """For each set of `shapes` (columns, functions), each curve's mean squared standardised distance from the nearest
    sum of them, at up to `most` columns, and its p: (sets, 2, quantities)."""
    outcomes = np.full((len(shapes), 2, len(wanted)), np.nan)
    for found in sampling(errors, wanted, thinned(errors.fits.columns, most), seed):
        # A curve that a bound holds at zero has nothing but rounding in it, which the two small terms here drown.
        se = np.quantile(np.abs(found.errors.T, order="C"), 0.95, axis=1, overwrite_input=True) / 1.96
        se += 1e-3 * errors.sds[0, found.number, found.columns]
        squares = np.square(found.errors) @ se**-2
        steady, slope = stabilising_scale(errors, found.number, found.curve)
        for outcome, functions in zip(outcomes, shapes, strict=True):
            design, line = orth(functions[found.columns], 1e-7), np.full(len(se), np.median(found.curve))
            if design.shape[1] >= len(se):
                continue
            # The line is straight on the quantity's own scale, and the distance from it is taken on the steady one.
            for _ in range(1 if functions.shape[1] == 1 else 3):
                straight, along = stabilising_scale(errors, found.number, line)
                tangents, away = design * (along / slope / se)[:, None], (steady - straight) / slope / se
                line = line + design @ np.linalg.lstsq(tangents, away)[0]
                line = np.maximum(line, found.curve / 10) if (slope != 1).any() else line
            basis = np.linalg.qr(tangents)[0]
            distance = np.mean(np.square(away - basis @ (away @ basis)))
            drawn = (squares - np.square((basis.T / se) @ found.errors.T).sum(axis=0)) / len(se)
            outcome[:, found.number] = distance, (1 + np.sum(drawn >= distance - 1e-4)) / (1 + len(drawn))
    return outcomes


def differences(errors: Uncertainty, wanted: Array, spans: list[Array], level: float) -> Array:
    """The change over each span of two columns: its size, standard error, half interval and p (spans, 4, wanted)."""
    outcomes = np.full((len(spans), 4, len(wanted)), np.nan)
    for found in sampling(errors, wanted, np.arange(errors.fits.columns), 1):
        for own, ends in zip(outcomes, spans, strict=True):
            if np.isin(ends, found.columns).all():
                own[:, found.number] = _difference(errors, found, ends, level)
    return outcomes[..., wanted]


def _difference(errors: Uncertainty, found: Sampling, ends: Array, level: float) -> tuple[float, float, float, float]:
    i, j = np.searchsorted(found.columns, ends)
    change, matrix = found.curve[j] - found.curve[i], found.covariance
    se = np.sqrt(max(matrix[i, i] + matrix[j, j] - 2 * matrix[i, j], 0))
    if not found.cut:
        degrees = found.degrees[[i, j]].min()
        return change, se, stdtrit(degrees, 0.5 + level / 2) * se, 2 * stdtr(degrees, -abs(change) / (se + 1e-300))
    drawn, tiny = np.abs(found.errors[:, j] - found.errors[:, i]), 1e-5 * errors.sds[0, found.number, ends[0]]
    return change, se, np.quantile(drawn, level), (1 + np.sum(drawn >= abs(change) - tiny)) / (1 + len(drawn))
