"""The bootstrap of any fits."""

from dataclasses import replace

import numpy as np

from ..errors import DataError
from ..sample.sample import Sample
from ..sampling.resampling import Resampler, percentiles, replicate
from ..support import Array
from .intervals import critical_value, wald_intervals
from .uncertainty import Uncertainty


def bootstrap(
    sample: Sample, errors: Uncertainty, level: float, replicates: int, seed: int, progress: bool
) -> dict[str, Array]:
    """The columns of its table, each (tested quantities, columns).

    Percentiles alone are too close under heavy tails and at a bound, and miss a curve's smoothing bias. So each
    limit is the percentile or Wald's, whichever lies further out.
    """
    if not sample.family.raw:
        raise DataError("The bootstrap needs raw data, and these are published moments. Use the fit's own intervals.")
    fits, resampler = errors.fits, Resampler(sample.strata, sample.order, seed)
    items = fits.quantities.subset(wanted := fits.quantities.tested)

    def refit(count: int) -> Array:
        scales = (sample.scale * sample.design.bootstrap_counts(resampler) for _ in range(count))
        return items.values(fits.point(fits.refit([replace(fits.weights, scale=scale) for scale in scales]).theta))

    together = max(min(fits.problem.batch // fits.weights.fits, 4_000_000 // len(sample)), 1)
    values = replicate(refit, "replicates", replicates, (len(items), fits.columns), together, progress)
    estimate, sd = fits.estimates.value[wanted], fits.estimates.sd[wanted]
    for row, item in enumerate(items):  # the main effect is not estimated anew, so its part is added
        if fits.locations[wanted][row] and item.trait in fits.inflation:
            values[row] = estimate[row] + (values[row] - estimate[row]) * fits.inflation[item.trait]
    good = np.isfinite(values) & np.isfinite(estimate)[:, None]
    values[~good] = np.nan
    lower, upper = np.stack([percentiles(each, level) for each in values], axis=1)
    # At a bound nearly every replicate is on it too, which says nothing of how far off it the truth may be.
    stuck, wald = upper - lower < 1e-3 * sd, wald_intervals(errors, critical_value(level))[:, wanted]
    return {
        "estimate": estimate,
        "se": np.where(stuck, sd, np.ma.masked_array(values, ~good).std(axis=1, ddof=1).filled(np.nan)),
        "lower": np.where(stuck | errors.refined, np.fmin(wald[0], lower), lower),
        "upper": np.where(stuck | errors.refined, np.fmax(wald[1], upper), upper),
        "failed": (~good).sum(axis=1),
    }
