"""The result of `losem`, and the inference that goes with a curve."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from .. import limits
from ..errors import SettingError
from ..inference.bands import thinned
from ..inference.equal import Profile, equality_tests
from ..inference.estimates import Fits
from ..inference.intervals import critical_value, wald_intervals
from ..inference.model_fit import local_fit_indices
from ..moderation.moderator import Bandwidth, numbered
from ..moderation.smoother import LocalFits, Smoother
from ..moderation.targets import Targets
from ..optimize.solver import Solution
from ..reporting.record import Figures, Record
from ..sampling.resampling import percentiles, replicate, variance_test
from ..support import Array, listed
from .along import Evidence, Flexible, by_column
from .fitted import Step
from .tables import estimate_tables
lazy from ..reporting.estimate_plots import local_fit, overlay, permutations

_NULL_CURVES = ("permutations of the moderator within zygosity", "data sets drawn from the fit without moderation")
_INDICES = ["chi2", "df", "p_value", "cfi", "tli", "rmsea"]
_METHODS = {
    "published": "as published",
    "detrended": "after removing a {} estimate of the moderator's main effect",
    "local-linear": "with local-linear weights, after removing a {} estimate of the moderator's main effect",
}


class Smoothed(NamedTuple):
    """What a curve's steps need beside its `State`."""

    smoother: Smoother
    pooled: Solution
    local: LocalFits


class Curve(Flexible):
    analysis, heading = "curve", "LOSEM curve"
    steps = (*Flexible.steps, "permutations", "bandwidths", "fit_indices")
    captions: ClassVar[dict[str, str]] = {
        "permutation_test": "Permutation test",
        **Flexible.captions,
        "cross_validation": "Cross-validation",
        "fit_indices": "Local fit",
    }
    _smoothed: Smoothed

    def _refit(self, targets: Array, bandwidth: Bandwidth | None = None) -> LocalFits:
        smoother, pooled, local = self._smoothed
        window = smoother.window(targets, local.window.bandwidth if bandwidth is None else bandwidth)
        return smoother.with_errors(window, smoother.solve(window, pooled, self.settings["engine"]), pooled)

    def _at(self, target: object) -> tuple[Fits, int]:
        at, local = self._one_target(target), self._smoothed.local
        same = np.flatnonzero((self._along.points(local.window.targets) == at).all(axis=1))
        return (local.true.fits, int(same[0])) if same.size else (self._refit(at).true.fits, 0)

    def _evidence(self, targets: Array | None) -> Evidence:
        """Shapes are tested at the curve's own targets, and over two moderators on a grid."""
        if targets is None and len(self.moderators) > 1:
            targets = self._along.targets(count=self._along.tested).values
        local = self._smoothed.local if targets is None else self._refit(targets)
        return Evidence(local.smoothed, local.true, local.window.averages)

    def _equality_tests(self) -> list[dict[str, object]]:
        fits = self._evidence(None).smoothed.fits
        usable = np.flatnonzero(fits.usable & ~fits.withheld.all(axis=0))
        columns, problem = usable[thinned(len(usable), 13 * len(self.moderators) ** 2)], fits.problem
        tested = np.isin(problem.structure.names, self.settings["equal"])
        profile = Profile(problem, tested, fits.weights[columns], fits.solution.theta[:, columns])
        return equality_tests(np.array(problem.structure.names)[tested].tolist(), *profile.departures())

    @Step
    def permutation_test(self, permutations: int = 999, seed: int = 1, progress: bool = True) -> pd.DataFrame:
        """The paper's test that a quantity varies over the moderator, for each component, share and correlation.

        Parameters
        ----------
        permutations, seed
            How often the moderator is shuffled, and from which seed.
        progress
            Whether a terminal shows a progress bar.

        Returns
        -------
        pandas.DataFrame
            The `statistic`, which is the curve's variance over the targets, and its `p_value`. Except under
            `published`, `p_value_any_scale` tests that no increasing rescaling of the trait removes the moderation.
            `failed` counts the permutations that could not be refitted at every target; they count against the curve.

        Examples
        --------
        >>> import losem_sem as ls
        >>> curve = ls.losem(ls.model("ae", "bmi"), ls.example("australian"), "age")
        >>> curve.permutation_test(99).query("quantity == 'E'").p_value.item()
        0.01
        """
        return self._checked(partial(Curve._permutation_test, permutations=permutations, seed=seed, progress=progress))

    def _permutation_test(self, permutations: int, seed: int, progress: bool) -> pd.DataFrame:
        (wanted, names), (smoother, pooled, local) = self._moderated(fits := self._state().errors.fits), self._smoothed
        items, observed = fits.quantities.subset(wanted), fits.estimates.value[wanted]
        solve, together = smoother.null_curves(local, pooled, self.settings["bandwidth"] == "cv", seed)
        self.settings["redrawn"] = smoother.family_sampler(pooled) is not None

        def refit(count: int) -> Array:
            return items.values(fits.point(solve(count).theta, restored=False))

        values = replicate(refit, "permutations", permutations, (len(items), fits.columns), together, progress)
        statistic, p_value, failed = zip(*map(variance_test, observed, values, strict=True), strict=True)
        lower, upper = np.stack([percentiles(each, self.settings["level"]) for each in values], axis=1) + 0 * observed
        self.tables["envelope"] = self._long(wanted, {"estimate": observed, "lower": lower, "upper": upper})
        return names.assign(statistic=statistic, p_value=p_value, failed=failed)

    @Step
    def fit_indices(self) -> pd.DataFrame:
        """How well the model fits at each target, against a saturated model under the same weights.

        Returns
        -------
        pandas.DataFrame
            The robust `chi2`, `df`, `p_value`, `cfi`, `tli` and `rmsea`, at up to 30 targets that are evenly spread.
        """
        sample, local = self._state().sample, self._smoothed.local
        if not sample.family.regular:
            raise SettingError("A mixture has no test of fit. Use the pairs of known zygosity, and no `kurtosis`.")
        fits = local.true.fits
        usable = np.flatnonzero(fits.usable & ~fits.withheld.any(axis=0))
        columns = usable[thinned(len(usable), 30)]
        found = local_fit_indices(sample, fits.problem, fits.weights[columns], fits.solution[columns])
        about = dict(Targets.of(local.window.targets[columns]).named()) | {"n_eff": fits.counts["n_eff"][columns]}
        return pd.DataFrame(about).join(pd.DataFrame(found, columns=_INDICES))

    @Step
    def bandwidths(self, multiples: Sequence[float] = (0.5, 1, 2)) -> pd.DataFrame:
        """The curve at other bandwidths, to see which features survive.

        Parameters
        ----------
        multiples
            Of this curve's bandwidth.

        Returns
        -------
        pandas.DataFrame
            Like `components`, for each `bandwidth`.
        """
        window, critical, parts = self._smoothed.local.window, critical_value(self.settings["level"]), []
        if not 0 < len(multiples) <= 12:
            raise SettingError("Give from 1 to 12 multiples of the bandwidth.")
        for multiple in multiples:
            bandwidth = self._along.bandwidth(limits.number("A multiple", multiple, 0.01, 100) * window.bandwidth)
            errors = self._refit(window.targets, bandwidth).true
            tables = estimate_tables(errors.fits, wald_intervals(errors, critical), Targets.of(window.targets))
            parts.append(Record({}, {}, tables).plotted().assign(**numbered("bandwidth", bandwidth)))
        return pd.concat(parts, ignore_index=True)

    def _follow(self, steps: Mapping[str, Any], progress: bool) -> None:
        if steps.get("permutations"):
            self.permutation_test(steps["permutations"], steps.get("seed", 1), progress)
        super()._follow(steps, progress)
        if multiples := steps.get("bandwidths"):
            self.bandwidths(*([] if multiples is True else [listed(multiples)]))
        if steps.get("fit_indices"):
            self.fit_indices()

    @property
    def label(self) -> str:
        return f"LOSEM ({self.settings['method']})"

    def _facts(self) -> Iterator[str]:
        yield f"Method {self.settings['method']}, {self.settings['kernel']} kernel."
        yield from super()._facts()

    def _figures(self, against: Sequence[Record], truth: pd.DataFrame | None) -> Figures:
        found = super()._figures(against, truth)
        if "moderator2" in self.settings:
            return found
        if "cfi" in self.tables.get("fit_indices", ()):
            found["fit"] = "The model's fit along the curve.", partial(local_fit, self)
        if "bandwidths" in self.tables:
            curves = {f"bandwidth {self.statistics['bandwidth']:.3g}": self.plotted()}
            curves |= by_column(self.tables["bandwidths"], "bandwidth", "bandwidth {:.3g}")
            found["bandwidths"] = "The curve at several bandwidths.", partial(overlay, self, curves, truth)
        if "envelope" in self.tables:
            found["permutations"] = "Each curve over the range of its permutations.", partial(permutations, self)
        return found

    def _own_methods(self) -> Iterator[str]:
        settings, published = self.settings, self.settings["method"] == "published"
        how = _METHODS[settings["method"]].format("penalised-spline" if settings.get("smooth_mean") else "local-linear")
        widths = " and ".join(
            f"{self.statistics[key]:.4g}" for key in ("bandwidth", "bandwidth2") if key in self.statistics
        )
        chosen = ", chosen by five-fold cross-validation" * (settings["bandwidth"] == "cv")
        yield (
            f"The model was refitted at {self.statistics['targets']} values of {self._moderator()} by local structural "
            f"equation modelling (Briley et al., 2015), {how}, using a {settings['kernel'].capitalize()} kernel of "
            f"bandwidth {widths}{' km' * ('geographic' in settings)}{chosen}."
        )
        if "scaled" in settings and not published:
            yield "Intervals were corrected for smoothing bias by local-linear weights from a narrower kernel."
        if test := settings.get("permutation_test"):
            null = f"{test['permutations']:,} {_NULL_CURVES[bool(settings.get('redrawn'))]}"
            yield f"Each curve's variance over the targets was tested against {null} (seed {test['seed']})."
        if "bandwidths" in settings:
            multiples = ", ".join(map(str, settings["bandwidths"]["multiples"]))
            yield f"The curve was also fitted at {multiples} times that bandwidth."
        if "fit_indices" in settings:
            yield "Its local fit was tested against a saturated model under the same weights."
        yield from super()._own_methods()
