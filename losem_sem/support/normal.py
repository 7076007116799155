"""The standard normal distribution within limits."""

import numpy as np
from scipy.special import log_ndtr

from .arrays import Array

FAR = 30.0  # as good as infinite


def density(x: Array) -> Array:
    return np.exp(-x * x / 2) / np.sqrt(2 * np.pi)


@np.errstate(all="ignore")
def truncated(lower: Array, upper: Array) -> tuple[Array, Array]:
    """The mean and variance between these limits, which may be infinite."""
    sign = np.where(lower > -upper, -1.0, 1.0)  # in the lower tail the probabilities do not cancel
    a, b = np.sort(np.clip([sign * lower, sign * upper], -2 * FAR, 2 * FAR), axis=0)
    mass = log_ndtr(b) + np.log1p(-np.exp(log_ndtr(a) - log_ndtr(b)))
    first, second = (np.exp(-end * end / 2 - mass) / np.sqrt(2 * np.pi) for end in (a, b))
    mean, narrow = first - second, b - a < 0.01
    variance = np.clip(1 + a * first - b * second - mean * mean, 1e-6, 1)
    return sign * np.where(narrow, (a + b) / 2, mean), np.where(narrow, (b - a) ** 2 / 12 + 1e-12, variance)
