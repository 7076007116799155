"""The result of `losem`, and the inference that goes with a curve."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from .. import limits
from ..errors import SettingError
from ..families.family import Family
from ..inference.bands import bands, differences, shape_tests
from ..inference.estimates import Fits
from ..inference.intervals import critical_value, wald_intervals
from ..moderation.smoother import LocalFits, Smoother
from ..optimize.solver import Solution
from ..reporting.record import Figures, Record
from ..reporting.summary import Section, by_kind
from ..sampling.resampling import percentiles, replicate, variance_test
from ..support import Array, listed
from .fitted import Along, Fitted, Step
from .tables import estimate_tables, identities, long_table, stacked

# The contrasts of the paper's Table 1, in SDs of the moderator.
PAPER_CONTRASTS = {"overall": (-2, 2), "low": (-2, -1), "mid": (-0.5, 0.5), "high": (1, 2)}
_METHODS = {
    "published": "as published",
    "detrended": "after removing a {} estimate of the moderator's main effect",
    "local-linear": "with local-linear weights, after removing a {} estimate of the moderator's main effect",
}


class Smoothed(NamedTuple):
    """What a curve's steps need beside its `State`. `parametric` fits Purcell's model to the same data."""

    smoother: Smoother
    pooled: Solution
    local: LocalFits
    parametric: Callable[..., Fitted]


def contrast_ends(between: Sequence[Any]) -> Sequence[Any]:
    if any(np.shape(ends) != (2,) for ends in between):
        raise SettingError("Each contrast is two targets, as in contrasts((20, 60)) or, in a plan, [[20, 60]].")
    return between


def _by(table: pd.DataFrame, column: str, label: str) -> dict[str, pd.DataFrame]:
    return {label.format(value): part.drop(columns=column) for value, part in table.groupby(column, sort=False)}


class Curve(Along):
    """Each method returns a table, which then joins the summary, plots and saved files."""

    analysis, heading = "curve", "LOSEM curve"
    steps = (*Fitted.steps, "permutations", "bands", "contrasts", "shape_tests", "bandwidths", "parametric")
    captions: ClassVar[dict[str, str]] = {
        "permutation_test": "Permutation test",
        "shape_tests": "Tests of the curve's shape",
        "parametric_tests": "Tests in the parametric models",
        "cross_validation": "Cross-validation",
    }
    _smoothed: Smoothed

    def _refit(self, targets: Array, bandwidth: float | None = None) -> LocalFits:
        smoother, pooled, local, _ = self._smoothed
        window = smoother.window(targets, bandwidth or local.bandwidth)
        return smoother.with_errors(window, smoother.solve(window, pooled, self.settings["engine"]), pooled)

    def _at(self, target: object) -> tuple[Fits, int]:
        if self._kept is None or target is None or target in self._smoothed.local.targets.tolist():
            return super()._at(target)
        return self._refit(self._smoothed.smoother.moderator.targets(target)[0][:1]).true.fits, 0

    def _moderated(self) -> tuple[Fits, Array, pd.DataFrame]:
        """The fits; the quantities whose change is G×E, which leaves out the means; and a row that names each."""
        fits = self._state().errors.fits
        if fits.columns < 2:
            raise SettingError("A test of the curve needs at least two targets.")
        if not (wanted := fits.quantities.tested & ~fits.locations).any():
            raise SettingError("The model has no components or definitions to test. Add source lines or definitions.")
        return fits, wanted, long_table(identities(fits.quantities, wanted), None, {})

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
            The `statistic`, which is the curve's variance over the targets, and its `p_value`. `failed` counts the
            permutations that could not be refitted at every target; they count against the curve.

        Examples
        --------
        >>> import losem_sem as ls
        >>> curve = ls.losem(ls.model("ae", "bmi"), ls.example("australian"), "age")
        >>> curve.permutation_test(99).query("quantity == 'E'").p_value.item()
        0.01
        """
        (fits, wanted, names), (smoother, pooled, local, _) = self._moderated(), self._smoothed
        items, observed = fits.quantities.subset(wanted), fits.estimates.value[wanted]
        solve, together = smoother.null_curves(local, pooled, self.settings["bandwidth"] == "cv", seed)

        def refit(count: int) -> Array:
            return items.values(fits.point(solve(count).theta, restored=False))

        values = replicate(refit, "permutations", permutations, (len(items), fits.columns), together, progress)
        statistic, p_value, failed = zip(*map(variance_test, observed, values), strict=True)
        lower, upper = np.stack([percentiles(each, self.settings["level"]) for each in values], axis=1) + 0 * observed
        self.tables["envelope"] = self._long(wanted, {"estimate": observed, "lower": lower, "upper": upper})
        return names.assign(statistic=statistic, p_value=p_value, failed=failed)

    @Step
    def bands(self, seed: int = 1) -> pd.DataFrame:
        """Simultaneous confidence bands.

        Parameters
        ----------
        seed
            That of the simulated errors.

        Returns
        -------
        pandas.DataFrame
            Like `components`, but `lower` and `upper` cover a whole curve with the result's `level`.
        """
        errors = self._state().errors
        wanted = errors.fits.quantities.tested
        lower, upper = bands(errors, wanted, self.settings["level"], seed)[:, wanted]
        return self._long(wanted, {"estimate": errors.value[wanted], "lower": lower, "upper": upper})

    @Step
    def shape_tests(self, seed: int = 1) -> pd.DataFrame:
        """For each quantity, tests that its curve is flat and that a straight line is enough. No refits are needed.

        Parameters
        ----------
        seed
            That of the simulated errors.

        Returns
        -------
        pandas.DataFrame
            The `statistic` and `p_value` of each `hypothesis`.
        """
        (_, wanted, names), (smoother, _, local, _) = self._moderated(), self._smoothed
        found = shape_tests(local.smoothed, wanted, smoother.moderator.values - smoother.moderator.mean, seed)
        parts = (
            names.assign(hypothesis=name, statistic=statistic[wanted], p_value=p_value[wanted])
            for name, (statistic, p_value) in zip(["flat", "straight line"], found, strict=True)
        )
        return pd.concat(parts, ignore_index=True)

    @Step
    def contrasts(self, *between: Sequence[float]) -> pd.DataFrame:
        """Differences along the curve.

        Parameters
        ----------
        between
            Pairs of targets (from, to). By default they are the paper's: overall (−2 to 2 SD), low (−2 to −1),
            mid (−0.5 to 0.5) and high (1 to 2). One that reaches outside the data is marked, not extrapolated.

        Returns
        -------
        pandas.DataFrame
            For each `contrast` and quantity, the `estimate` with its `se`, interval and `p_value`.
        """
        moderator = self._smoothed.smoother.moderator
        if between:
            moderator.targets(contrast_ends(between))
        spans = {f"{ends[0]:g} to {ends[1]:g}": ends for ends in np.array(between, dtype=float)}
        spans = spans or {
            name: moderator.mean + moderator.sd * np.array(ends) for name, ends in PAPER_CONTRASTS.items()
        }
        local = self._refit(np.unique(np.clip([*spans.values()], moderator.values.min(), moderator.values.max())))
        fits, parts = local.true.fits, []
        wanted, places = fits.quantities.tested, [np.abs(local.targets[:, None] - s).argmin(0) for s in spans.values()]
        found = (differences(errors, wanted, places, self.settings["level"]) for errors in (local.smoothed, local.true))
        for (name, span), ends, smoothed, true in zip(spans.items(), places, *found, strict=True):
            inside = bool(moderator.inside(span).all())
            estimate = np.diff(fits.estimates.value[wanted][:, ends])[:, 0] * (1 if inside else np.nan)
            columns = {"estimate": estimate, "se": smoothed[1] + 0 * estimate}
            columns["lower"], columns["upper"] = (
                np.minimum(true[0] - true[2], estimate),
                np.maximum(true[0] + true[2], estimate),
            )
            flaws = np.broadcast_arrays(
                not inside, not fits.usable[ends].all(), np.isnan(estimate), fits.sparse[ends].any()
            )
            status = np.select(flaws, ["outside the data", "failed", "undefined", "sparse"], "ok")
            about = {"contrast": name, "from": span[0], "to": span[1]} | identities(fits.quantities, wanted)
            parts.append(pd.DataFrame(about | columns | {"p_value": smoothed[3] + 0 * estimate, "status": status}))
        return pd.concat(parts, ignore_index=True)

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
        (smoother, _, local, _), critical, parts = self._smoothed, critical_value(self.settings["level"]), []
        if not 0 < len(multiples) <= 12:
            raise SettingError("Give from 1 to 12 multiples of the bandwidth.")
        for multiple in multiples:
            bandwidth = smoother.moderator.bandwidth(limits.number("A multiple", multiple, 0.01, 100) * local.bandwidth)
            errors = self._refit(local.targets, bandwidth).true
            tables = estimate_tables(errors.fits, wald_intervals(errors, critical), local.targets)
            parts.append(Record({}, {}, tables).plotted().assign(bandwidth=bandwidth))
        return pd.concat(parts, ignore_index=True)

    @partial(Step, table="parametric_tests")
    def add_parametric(self, *degrees: int, **options: Any) -> pd.DataFrame:
        """Fit Purcell's model at the same targets, for the comparison plots.

        Parameters
        ----------
        degrees, options
            As in `parametric`, with a fit of each degree. The default is a straight line.

        Returns
        -------
        pandas.DataFrame
            The `tests` of each `fit`. Their estimates join the result as the table `parametric`.
        """
        common = {key: self.settings[key] for key in ("level", "pair_mean")} | {"targets": self._state().targets}
        lines = [self._smoothed.parametric(degree=degree, **common | options) for degree in degrees or (1,)]
        self.settings["parametric"] = list(degrees or (1,))
        self.tables["parametric"] = pd.concat([own.plotted().assign(fit=own.label) for own in lines], ignore_index=True)
        return stacked({line.label: line.tests for line in lines}, "fit")

    def _follow(self, steps: Mapping[str, Any], progress: bool) -> None:
        super()._follow(steps, progress)
        if steps.get("permutations"):
            self.permutation_test(steps["permutations"], steps.get("seed", 1), progress)
        for name in filter(steps.get, ("bands", "shape_tests")):
            getattr(self, name)(steps.get("seed", 1))
        if contrasts := steps.get("contrasts"):
            self.contrasts(*([] if contrasts is True else contrasts))
        if multiples := steps.get("bandwidths"):
            self.bandwidths(*([] if multiples is True else [listed(multiples)]))
        if degrees := listed(steps.get("parametric")):
            self.add_parametric(*degrees)

    @property
    def label(self) -> str:
        return f"LOSEM ({self.settings['method']})"

    def _others(self) -> dict[str, pd.DataFrame]:
        return _by(self.tables["parametric"], "fit", "{}") if "parametric" in self.tables else {}

    def _facts(self) -> Iterator[str]:
        yield f"Method {self.settings['method']}, {self.settings['kernel']} kernel."
        yield from super()._facts()

    def _sections(self) -> Iterator[Section]:
        yield from super()._sections()
        if "contrasts" in self.tables:
            yield from by_kind(self.tables["contrasts"], ["contrast", "from", "to"], ": contrasts (SE)")

    def _figures(self, against: Sequence[Record], truth: pd.DataFrame | None) -> Figures:
        from ..reporting.estimate_plots import overlay, permutations

        found = super()._figures(against, truth)
        if "bandwidths" in self.tables:
            curves = {f"bandwidth {self.statistics['bandwidth']:.3g}": self.plotted()}
            curves |= _by(self.tables["bandwidths"], "bandwidth", "bandwidth {:.3g}")
            found["bandwidths"] = "The curve at several bandwidths.", partial(overlay, self, curves, truth)
        if "envelope" in self.tables:
            found["permutations"] = "Each curve over the range of its permutations.", partial(permutations, self)
        return found

    def _own_methods(self) -> Iterator[str]:
        settings, published = self.settings, self.settings["method"] == "published"
        how = _METHODS[settings["method"]].format("penalised-spline" if settings.get("smooth_mean") else "local-linear")
        chosen = ", chosen by five-fold cross-validation" * (settings["bandwidth"] == "cv")
        yield (
            f"It was refitted at {self.statistics['targets']} values of {self._moderator()} by local structural "
            f"equation modelling (Briley et al., 2015), {how}, using a {settings['kernel'].capitalize()} kernel of "
            f"bandwidth {self.statistics['bandwidth']:.4g}{chosen}."
        )
        if "scaled" in settings and not published:
            yield "Intervals were corrected for smoothing bias by local-linear weights from a narrower kernel."
        if test := settings.get("permutation_test"):
            null = f"{test['permutations']:,} {(Family if published else self._family()).null_curves}"
            yield f"Each curve's variance over the targets was tested against {null} (seed {test['seed']})."
        if "bands" in settings:
            yield "Simultaneous bands come from random multipliers on the pairs' influence values."
        if degrees := ", ".join(map(str, settings.get("parametric", ()))):
            yield f"Parametric models of degree {degrees} (Purcell, 2002) were fitted by maximum likelihood."
            yield from super()._own_methods()
