"""LOSEM: a twin model refitted at each value of a moderator, and the inference that goes with the curve."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from .. import limits
from ..arguments import checked
from ..arrays import Array
from ..data.twin_data import TwinData
from ..engine.kernels import KERNELS
from ..errors import DataError, SettingError, choose
from ..inference.bands import band_widths, difference, sampling, shape_tests
from ..inference.fits import Fits
from ..inference.intervals import critical_value, wald_intervals
from ..inference.resampling import Resampler, percentiles, replicate, variance_test
from ..syntax.model import TwinModel
from ..threads import one_thread
from .fitted import Fitted, confidence
from .local import METHODS, LocalFits, Smoothing
from .moderator import Moderator, own_numbers
from .parametric import parametric
from .sample import draw
from .tables import estimate_tables, histogram, identities, long_table

# The contrasts of the paper's Table 1, in SDs of the moderator.
PAPER_CONTRASTS = {"overall": (-2, 2), "low": (-2, -1), "mid": (-0.5, 0.5), "high": (1, 2)}


def contrast_ends(between: Sequence[Any]) -> Sequence[Any]:
    if any(np.shape(ends) != (2,) for ends in between):
        raise SettingError("Each contrast is two targets, as in contrasts((20, 60)) or, in a plan, [[20, 60]].")
    return between


class Curve(Fitted):
    """The result of `losem`. Each method returns a table, which then joins the summary, plots and saved files."""

    def __init__(self, local: LocalFits, order: Array, level: float, pair_mean: bool) -> None:
        sample, (fits, self._counts), smoothing = local.sample, local.counted, local.smoothing
        self._local, intervals = local, wald_intervals(local.total_errors, critical_value(level))
        tables = estimate_tables(fits, intervals, local.targets, self._counts, order)
        tables["moderator"] = lambda: histogram(local.moderator.values[:, 0])
        if local.deviances is not None:
            tables["cross_validation"] = pd.DataFrame(
                {"bandwidth": local.validation.bandwidths, "minus2ll": local.deviances}
            )
        settings = {"moderator": local.moderator.name, "pair_mean": pair_mean, "method": smoothing.method}
        settings |= {"kernel": smoothing.kernel, "bandwidth": smoothing.bandwidth or "cv", "level": level}
        settings["smooth_mean"] = smoothing.method != "published"
        statistics = {"pairs": len(sample), "bandwidth": local.bandwidth, "targets": len(local.targets)}
        statistics |= {"moderator_mean": local.moderator.mean, "moderator_sd": local.moderator.sd}
        super().__init__("curve", sample, local.total_errors, settings, statistics, tables, local.targets, order)

    def _at(self, target: object) -> tuple[Fits, int]:
        if target is None or target in self._local.targets.tolist():
            return super()._at(target)
        return self._local.at(self._local.moderator.targets(target)[0][:1]).counted[0], 0

    def _names(self, which: Array) -> pd.DataFrame:
        return long_table(identities(self._fits.quantities, which), None, {})

    def _moderated(self) -> Array:
        """The quantities whose change is G×E: all that are tested but the means, whose change is the main effect."""
        if len(self._local.targets) < 2:
            raise SettingError("A test of the curve needs at least two targets.")
        wanted = self._tested() & ~self._fits.locations
        if not wanted.any():
            raise SettingError(
                "The model has no components or definitions to test. Add source lines or := definitions."
            )
        return wanted

    @one_thread
    def permutation_test(self, permutations: int = 999, seed: int = 1, progress: bool = True) -> pd.DataFrame:
        """The paper's test that a quantity varies over the moderator, for each component, share and correlation.

        The statistic is the curve's variance over the targets. `failed` counts the permutations that could not
        be refitted at every target; they count against the curve.
        """
        sample, fits, wanted = self._sample, self._fits, self._moderated()
        if sample.cluster is not None and len(sample) > 1.2 * (sample.cluster.max() + 1):
            raise DataError(
                "Pairs in clusters cannot be shuffled as if independent. Use `shape_tests`, which allows for clusters."
            )
        items = fits.quantities.subset(wanted)
        solve, together = self._local.without_moderation(Resampler(sample.exchangeable, sample.order, seed))

        def refit(count: int) -> Array:
            return items.values(fits.point(solve(count).theta, restored=False))

        values = replicate(refit, "permutations", permutations, (len(items), fits.columns), together, progress)
        observed = fits.estimates.value[wanted]
        statistic, p_value, failed = zip(*map(variance_test, observed, values), strict=True)
        lower, upper = np.stack([percentiles(each, self.settings["level"]) for each in values], axis=1)
        envelope = {"estimate": observed, "lower": lower + 0 * observed, "upper": upper + 0 * observed}
        self.settings["permutation_test"] = {"permutations": permutations, "seed": seed}
        self.tables["envelope"] = long_table(identities(fits.quantities, wanted), self._targets, envelope, self._order)
        self.tables["permutation_test"] = self._names(wanted).assign(
            statistic=statistic, p_value=p_value, failed=failed
        )
        return self.tables["permutation_test"]

    @one_thread
    def bands(self, seed: int = 1) -> pd.DataFrame:
        """Simultaneous confidence bands: each covers its whole curve with the result's `level`."""
        fits, wanted = self._fits, self._tested()
        widths = band_widths(self._errors, wanted, self.settings["level"], limits.whole("seed", seed, 0, limits.SEED))
        # Far in its tails a sandwich statistic is closer to Student's t, on the pairs of the smaller zygosity.
        fewest = np.maximum(np.minimum(self._counts["n_eff_mz"], self._counts["n_eff_dz"]) / 2, 3)
        critical = widths[:, None] if self._errors.refined else stdtrit(fewest, ndtr(widths[:, None]))
        lower, upper = wald_intervals(self._errors, critical)
        values = {"estimate": fits.estimates.value[wanted], "lower": lower[wanted], "upper": upper[wanted]}
        self.settings["bands"] = {"seed": seed}
        self.tables["bands"] = long_table(identities(fits.quantities, wanted), self._targets, values, self._order)
        return self.tables["bands"]

    @one_thread
    def shape_tests(self, seed: int = 1) -> pd.DataFrame:
        """For each quantity, tests that its curve is flat and that a straight line is enough. No refits are needed."""
        fits, wanted = self._fits, self._moderated()
        columns = np.column_stack(
            [np.ones(len(self._sample)), self._local.moderator.values - self._local.moderator.mean]
        )
        mass, first = fits.weights.sums(columns.__getitem__)[:, 0]
        found = np.full((len(wanted), 2, 2), np.nan)
        for number, degree, *outcome in shape_tests(
            self._local.errors, wanted, first / (mass + 1e-300), limits.whole("seed", seed, 0, limits.SEED)
        ):
            found[number, degree] = outcome
        parts = [
            self._names(wanted).assign(
                hypothesis=name, statistic=found[wanted, degree, 0], p_value=found[wanted, degree, 1]
            )
            for degree, name in enumerate(["flat", "straight line"])
        ]
        self.settings["shape_tests"] = {"seed": seed}
        self.tables["shape_tests"] = pd.concat(parts, ignore_index=True)
        return self.tables["shape_tests"]

    @one_thread
    def contrasts(self, *between: Sequence[float]) -> pd.DataFrame:
        """Differences along the curve, with standard errors: between each given (from, to), or those of the paper.

        The paper's are overall (−2 to 2 SD), low (−2 to −1), mid (−0.5 to 0.5) and high (1 to 2). One that
        reaches outside the data is marked, not extrapolated.
        """
        moderator = self._local.moderator
        if between:
            moderator.targets(contrast_ends(between))
        paper = {name: moderator.mean + moderator.sd * np.array(ends) for name, ends in PAPER_CONTRASTS.items()}
        spans = {
            f"{ends[0]:g} to {ends[1]:g}": np.array(ends, dtype=float) for ends in np.array(between, dtype=float)
        } or paper
        ends = np.concatenate(list(spans.values()))
        local = self._local.at(np.unique(np.clip(ends, moderator.values.min(), moderator.values.max())))
        fits, wanted, level = local.counted[0], self._tested(), self.settings["level"]
        places = {name: np.abs(local.targets[:, None] - span).argmin(axis=0) for name, span in spans.items()}
        found = np.full((2, len(spans), len(wanted), 4), np.nan)
        for own, errors in zip(found, (local.errors, local.total_errors), strict=True):
            for curve in sampling(errors, wanted, np.arange(fits.columns), 1):
                own[:, curve.number] = [difference(errors, curve, (i, j), level) for i, j in places.values()]
        parts = []
        for (name, span), smoothed, true in zip(spans.items(), *found[:, :, wanted], strict=True):
            (i, j), inside = places[name], bool(moderator.inside(span).all())
            estimate = np.diff(fits.estimates.value[wanted][:, [i, j]])[:, 0] * (1 if inside else np.nan)
            table = self._names(wanted).assign(estimate=estimate, se=smoothed[:, 1] + 0 * estimate)
            table["lower"] = np.minimum(true[:, 0] - true[:, 2], estimate)
            table["upper"] = np.maximum(true[:, 0] + true[:, 2], estimate)
            table["p_value"] = smoothed[:, 3] + 0 * estimate
            status = "outside the data" if not inside else "failed" if not fits.usable[[i, j]].all() else ""
            table["status"] = status or np.where(
                np.isnan(estimate), "undefined", "sparse" if fits.sparse[[i, j]].any() else "ok"
            )
            about = {"contrast": name, "from": span[0], "to": span[1]}
            parts.append(table.assign(**about)[[*about, *table.columns]])
        self.tables["contrasts"] = pd.concat(parts, ignore_index=True)
        return self.tables["contrasts"]

    @one_thread
    def bandwidths(self, multiples: Sequence[float] = (0.5, 1, 2)) -> pd.DataFrame:
        """The components at several multiples of this curve's bandwidth, to see which features survive."""
        local, parts = self._local, []
        if not 0 < len(multiples) <= 12:
            raise SettingError("Give from 1 to 12 multiples of the bandwidth.")
        for multiple in multiples:
            bandwidth = local.moderator.bandwidth(limits.number("A multiple", multiple, 0.01, 100) * local.bandwidth)
            smoothing = Smoothing(local.smoothing.method, local.smoothing.kernel, bandwidth)
            other = LocalFits(self._sample, local.moderator, smoothing, local.targets)
            curve = Curve(other, np.arange(len(local.targets)), self.settings["level"], False)
            parts.append(curve.plotted().assign(bandwidth=bandwidth))
        self.tables["bandwidths"] = pd.concat(parts, ignore_index=True)
        return self.tables["bandwidths"]

    def add_parametric(self, *degrees: int, **options: Any) -> pd.DataFrame:
        """Fit Purcell's model of each degree at the same targets, for the comparison plot. Returns their tests."""
        sample, curves, tests = self._sample, [], []
        common: dict[str, Any] = (
            {key: self.settings[key] for key in ("level", "pair_mean")} | {"targets": self._targets} | options
        )
        for degree in degrees or (1,):
            line = parametric(sample.model, sample.data, self.settings["moderator"], degree=degree, **common)
            curves.append(line.plotted().assign(fit=line.label))
            tests.append(line.tests.assign(fit=line.label)[["fit", *line.tests.columns]])
        self.settings["parametric"] = list(degrees or (1,))
        self.tables["parametric"] = pd.concat(curves, ignore_index=True)
        self.tables["parametric_tests"] = pd.concat(tests, ignore_index=True)
        return self.tables["parametric_tests"]


@one_thread
@checked
def losem(
    model: TwinModel,
    data: TwinData,
    moderator: str,
    targets: Any = None,
    method: str = "detrended",
    bandwidth: float | str | None = None,
    *,
    kernel: str = "gaussian",
    target_count: int = 101,
    pair_mean: bool = False,
    level: float = 0.95,
) -> Curve:
    """Refit a twin model at each target value of a moderator, weighting the pairs by their distance from it.

    Parameters
    ----------
    moderator
        A numeric variable of the pair.
    targets
        Values in the moderator's units. By default there are `target_count`, over its mean ± 2 SD, cut to its
        1st to 99th percentile.
    method
        "detrended" takes the moderator's main effect out first, so that it cannot pass for C. "published" is
        the paper's method exactly. "local-linear" also removes most of the flattening, at some cost in noise.
    bandwidth
        A value in the moderator's units, a multiple of the paper's 2·N^(−1/5)·SD such as "1.5x", or "cv".
    kernel
        "gaussian", whose SD is the bandwidth; or "epanechnikov" or "uniform", which reach one bandwidth each way.
    pair_mean
        Place each pair at the mean of a moderator that differs between the twins. Its main effect is still that
        of each twin's own value.
    level
        The coverage of intervals and bands.

    Examples
    --------
    >>> import losem_sem as ls
    >>> curve = ls.losem(ls.model("ace", "bmi"), ls.example("australian"), "age", targets=[20, 40])
    >>> curve.components.query("quantity == 'E'").estimate.round(2).tolist()
    [0.16, 0.27]
    """
    method, kernel, level = (
        choose("method", method, METHODS),
        choose("kernel", kernel, list(KERNELS)),
        confidence(level),
    )
    if method == "published":
        sample = draw(model, data, moderator, lambda: data.pair_numbers(moderator, "moderator", pair_mean)[:, None])
    else:
        sample = draw(
            model.without_covariate(moderator), data, moderator, lambda: own_numbers(data, moderator, not pair_mean)
        )
    values = Moderator(moderator, sample.moderator)
    distinct, order = values.targets(targets, target_count)
    width = None if isinstance(bandwidth, str) and bandwidth.lower() == "cv" else values.bandwidth(bandwidth)
    return Curve(LocalFits(sample, values, Smoothing(method, kernel, width), distinct), order, level, pair_mean)
