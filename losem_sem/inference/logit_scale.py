"""A scale on which E's share is nearly normal.

E rests on the differences within MZ pairs, so its standard error shrinks with it, and a small estimate looks too
sure. The scale is the logit up to a half, and goes on as a straight line.
"""

import numpy as np
from scipy.special import expit, logit

from ..support.arrays import Array

_LEAST = 1e-12


def stabilised(share: Array) -> tuple[Array, Array]:
    """The share on that scale, and the scale's slope there."""
    low = np.clip(share, _LEAST, 0.5)
    return logit(low) + 4 * np.maximum(share - 0.5, 0), 1 / (low * (1 - low))


def moved(share: Array, step: Array) -> Array:
    """The share after a step that is taken on that scale."""
    place, slope = stabilised(share)
    place = place + step * slope
    return expit(np.minimum(place, 0)) + np.maximum(place, 0) / 4
