"""The shape of a trait and of its pair differences, on which the mixture model rests."""

import math

import numpy as np
lazy from statsmodels.stats.diagnostic import lilliefors

from ..support import Array
from .hypotheses import chi2_p

_FEWEST = 8


def shape(values: Array, scale: Array, tests: bool = True) -> dict[str, float]:
    """The moments and normality tests of values (pairs, 1 or 2). Standard errors allow for the twins' likeness."""
    seen = values[~np.isnan(values)]
    count = len(seen)
    if count < _FEWEST or not seen.std() > 0:
        return {"n": count}
    weights = np.broadcast_to(scale[:, None], values.shape)[~np.isnan(values)]
    mean = float(np.average(seen, weights=weights))
    sd = math.sqrt(np.average((seen - mean) ** 2, weights=weights))
    z = (values - mean) / sd
    both = z[~np.isnan(z).any(axis=1)]
    paired = 2 * len(both) / count if values.shape[1] == 2 else 0.0
    likeness = float(np.mean(both[:, 0] * both[:, -1])) if paired else 0.0
    third, fourth = (float(np.average(((seen - mean) / sd) ** k, weights=weights)) - 3 * (k == 4) for k in (3, 4))
    skewness = third * math.sqrt(count * (count - 1)) / (count - 2)
    kurtosis = ((count + 1) * fourth + 6) * (count - 1) / ((count - 2) * (count - 3))
    skewness_variance = 6 * count * (count - 1) / ((count - 2) * (count + 1) * (count + 3))
    kurtosis_variance = 4 * (count**2 - 1) * skewness_variance / ((count - 3) * (count + 5))
    design = count * float(weights @ weights) / float(weights.sum()) ** 2  # Kish's effect of unequal weights
    skewness_se = math.sqrt(design * skewness_variance * max(1 + paired * likeness**3, 0.01))
    kurtosis_se = math.sqrt(design * kurtosis_variance * (1 + paired * likeness**4))
    one_each = np.where(np.isnan(values[:, 0]), values[:, -1], values[:, 0])
    one_each = one_each[~np.isnan(one_each)]
    return {
        "n": count,
        "mean": mean,
        "sd": sd * math.sqrt(count / (count - 1)),
        "skewness": skewness,
        "skewness_se": skewness_se,
        "kurtosis": kurtosis,
        "kurtosis_se": kurtosis_se,
        "moments_p_value": chi2_p((skewness / skewness_se) ** 2 + (kurtosis / kurtosis_se) ** 2, 2),
        "ks_p_value": float(lilliefors(one_each)[1])
        if tests and len(one_each) >= _FEWEST and one_each.std() > 0
        else math.nan,
    }
