"""The shape of a trait and of its pair differences, on which the mixture model rests."""

import math

import numpy as np
from statsmodels.stats.diagnostic import lilliefors

from ..arrays import Array
from ..inference.hypotheses import chi2_p

_FEWEST = 8


def shape(values: Array) -> dict[str, float]:
    """The moments and normality tests of values (pairs, 1 or 2). Standard errors allow for the twins' likeness."""
    seen = values[~np.isnan(values)]
    count = len(seen)
    if count < _FEWEST or not seen.std() > 0:
        return {"n": count}
    z = (values - seen.mean()) / seen.std()
    both = z[~np.isnan(z).any(axis=1)]
    paired = 2 * len(both) / count if values.shape[1] == 2 else 0.0
    likeness = float(np.mean(both[:, 0] * both[:, -1])) if paired else 0.0
    third, fourth = float(np.nanmean(z**3)), float(np.nanmean(z**4)) - 3
    skewness = third * math.sqrt(count * (count - 1)) / (count - 2)
    kurtosis = ((count + 1) * fourth + 6) * (count - 1) / ((count - 2) * (count - 3))
    skewness_variance = 6 * count * (count - 1) / ((count - 2) * (count + 1) * (count + 3))
    kurtosis_variance = 4 * (count**2 - 1) * skewness_variance / ((count - 3) * (count + 5))
    skewness_se = math.sqrt(skewness_variance * max(1 + paired * likeness**3, 0.01))
    kurtosis_se = math.sqrt(kurtosis_variance * (1 + paired * likeness**4))
    one_each = np.where(np.isnan(values[:, 0]), values[:, -1], values[:, 0])
    one_each = one_each[~np.isnan(one_each)]
    return {
        "n": count,
        "mean": float(seen.mean()),
        "sd": float(seen.std(ddof=1)),
        "skewness": skewness,
        "skewness_se": skewness_se,
        "kurtosis": kurtosis,
        "kurtosis_se": kurtosis_se,
        "moments_p_value": chi2_p((skewness / skewness_se) ** 2 + (kurtosis / kurtosis_se) ** 2, 2),
        "ks_p_value": float(lilliefors(one_each)[1]) if len(one_each) >= _FEWEST and one_each.std() > 0 else math.nan,
    }


def concordance(ranks: Array) -> dict[str, float]:
    """The prevalence of all but the lowest category, and how often an affected twin's co-twin is affected."""
    affected = (ranks[~np.isnan(ranks).any(axis=1)] > 0).sum(axis=1)
    concordant, discordant = int((affected == 2).sum()), int((affected == 1).sum())
    probands = 2 * concordant + discordant
    return {
        "prevalence": float(np.mean(ranks[~np.isnan(ranks)] > 0)),
        "concordant": concordant,
        "discordant": discordant,
        "probandwise": 2 * concordant / probands if probands else math.nan,
        "probandwise_se": math.sqrt(4 * concordant * discordant * (concordant + discordant) / probands**4)
        if probands
        else math.nan,
    }
