"""Estimates and tests from multiply imputed data, pooled over the imputations, which lie along the first axis."""

import numpy as np
from scipy.special import chdtri, fdtrc, ndtri, stdtr, stdtrit

from ..support import Array


def _between(values: Array) -> Array:
    return (1 + 1 / len(values)) * values.var(axis=0, ddof=1)


def _degrees(within: Array | float, between: Array, count: int) -> Array:
    return np.minimum((count - 1) * (1 + within / (between + 1e-300)) ** 2, 1e12)


@np.errstate(all="ignore")
def pooled_se(estimates: Array, errors: Array) -> Array:
    """Rubin's: the mean variance within imputations, and the variance between them."""
    return np.sqrt(np.square(errors).mean(axis=0) + _between(estimates))


@np.errstate(all="ignore")
def pooled_limits(estimates: Array, limits: Array, level: float) -> Array:
    """Rubin's interval (2, ...), by side, so that lopsided `limits` (2, imputations, ...) stay so."""
    between, tail = _between(estimates), 0.5 + level / 2
    within = np.square((limits - estimates) / ndtri(tail)).mean(axis=1)
    half = stdtrit(_degrees(within.mean(axis=0), between, len(estimates)), tail) * np.sqrt(within + between)
    return estimates.mean(axis=0) + half * np.array([[-1], [1]])


@np.errstate(all="ignore")
def pooled_chi2(statistics: Array, df: Array) -> tuple[Array, Array]:
    """The D2 statistic of Li, Meng, Raghunathan and Rubin (1991), times its df; and its p."""
    count, increase = len(statistics), _between(np.sqrt(np.maximum(statistics, 0)))
    ratio = np.maximum((statistics.mean(axis=0) / df - increase * (count + 1) / (count - 1)) / (1 + increase), 0)
    return ratio * df, fdtrc(df, np.maximum(df ** (-3 / count) * _degrees(1.0, increase, count), 1), ratio)


def pooled_p(p_values: Array, df: Array) -> Array:
    """The same for tests whose p does not come straight from χ², each as the χ² on `df` that has that p."""
    return pooled_chi2(chdtri(df, np.maximum(p_values, 1e-300)), df)[1]


@np.errstate(all="ignore")
def pooled_signed_p(estimates: Array, p_values: Array) -> Array:
    """The p of a difference, from each imputation's as a normal deviate with the difference's sign."""
    deviates = -ndtri(np.maximum(p_values, 1e-300) / 2) * np.sign(estimates)
    between = _between(deviates)
    return 2 * stdtr(_degrees(1.0, between, len(deviates)), -np.abs(deviates.mean(axis=0)) / np.sqrt(1 + between))
