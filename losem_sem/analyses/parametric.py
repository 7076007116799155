"""Purcell's parametric G×E model, for any twin model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .. import limits
from ..data.twin_data import TwinData
from ..engine.observations import Observations
from ..errors import DataError, SettingError, choose
from ..inference.estimates import Fits
from ..inference.model_fit import likelihood_statistics
from ..inference.precision import counted
from ..inference.uncertainty import Uncertainty
from ..moderation.main_effect import MainEffect, without_moderation
from ..moderation.moderator import Moderator
from ..moderation.parametric_inference import hypotheses, least_sds, leverage, parametric_tests, protected
from ..moderation.parametric_search import Search
from ..moderation.smoother import Smoother
from ..moderation.targets import Targets
from ..optimize.weights import Weights
from ..results.along import Along
from ..sample.sample import Sample
from ..specification.model import TwinModel, names
from ..specification.moderated import by_source, chosen_parameters, moderated
from ..support import Array, checked, listed, one_thread
from .drawing import draw_own
from .imputed import over_imputations
from .options import confidence, is_robust


class Parametric(Along):
    analysis, heading = "parametric", "Parametric G×E"
    captions: ClassVar[dict[str, str]] = {
        "coefficients": "Coefficients, per SD of the moderator from its mean",
        "tests": "Tests",
    }

    _tested: Callable[[], pd.DataFrame] | pd.DataFrame

    def _own_tests(self) -> pd.DataFrame:
        """The tests on this result's own scale, which are made once."""
        self._tested = self._tested if isinstance(self._tested, pd.DataFrame) else self._tested()
        return self._tested.copy()

    def _at(self, target: object) -> tuple[Fits, int]:
        fits, count = self._state().errors.fits, len(self.moderators)
        place = [limits.number("The `target`", value, -1e100, 1e100) for value in listed(target) or [None]]
        if len(place) != count:
            raise SettingError(f"The `target` is a value of {' and one of '.join(self.moderators)}.")
        sites = np.resize(self._along.standardised(np.array(place)), (len(fits.sites), 1))
        fits = replace(fits, sites=sites, restore=None, floor=0.0)
        alone = leverage(fits, max(self.settings["degree"], self.settings["mean_degree"])) * limits.FEWEST_PAIRS > 1
        return replace(fits, withheld=fits.withheld.all(axis=1, keepdims=True) | alone), 0

    def _near(self, fits: Fits, column: int, target: object) -> tuple[Observations, Weights]:
        """A target has no pairs of its own, so its moments are those of a curve there."""
        smoother = Smoother(self._state().sample, self._along, "detrended", "gaussian")
        window = smoother.window(np.array([target], float), self._along.paper_bandwidth)
        if window.weights.total() ** 2 < limits.FEWEST_PAIRS * window.weights.squared.total():
            raise SettingError(
                "Fewer than five pairs lie near this target, and their scores would show. Choose another."
            )
        return smoother.problem.observations, window.weights

    @property
    def label(self) -> str:
        degree = self.settings["degree"]
        name = {0: "constant", 1: "linear", 2: "quadratic", 3: "cubic"}.get(degree, f"degree {degree}")
        return f"parametric ({'exponential, ' * (self.settings['form'] == 'exponential')}{name})"

    def _own_methods(self) -> Iterator[str]:
        settings, exponential = self.settings, self.settings["form"] == "exponential"
        mean = f"the mean had degree {settings['mean_degree']}"
        mean = "its LOSEM curve was removed from the mean first" if settings["residualise"] else mean
        if settings.get("smooth_mean"):
            mean = "its main effect was a penalised spline, which was estimated first"
        yield (
            f"In a parametric model, {'variances were exponentials of' if exponential else 'paths were'} polynomials "
            f"of degree {settings['degree']} in {self._moderator()} for {', '.join(settings['moderate'])} "
            "(Purcell, 2002); "
            f"{mean}."
        )
        yield "Likelihood ratios tested its moderation, of all sources and of each."
        if settings["per_twin"] and not settings.get("moderating"):
            yield "Both twins' values of the moderator entered each mean, by zygosity (van der Sluis et al., 2012)."
        yield from super()._own_methods()


def _mean(sample: Sample, degree: int | None, residualise: bool) -> tuple[bool, int]:
    """Whether a spline takes a main effect out first, and the degree of the model's own mean."""
    if not sample.table.moderating:
        own = limits.whole("mean_degree", 1 - residualise if degree is None else degree, 0, limits.DEGREE)
        return residualise or degree is None, own
    if degree or residualise:
        raise SettingError(
            f"The main effect of the trait {sample.table.moderating} runs through the paths that the others have in "
            "common with it. Leave `mean_degree` and `residualise` out."
        )
    return False, 0


@one_thread
@checked
@over_imputations
def parametric(
    model: TwinModel,
    data: TwinData,
    moderator: str | Sequence[str],
    degree: int = 1,
    targets: Any = None,
    *,
    mean_degree: int | None = None,
    form: str = "polynomial",
    moderate: str | Sequence[str] | None = None,
    residualise: bool = False,
    geographic: bool = False,
    pair_mean: bool = False,
    target_count: int | None = None,
    level: float = 0.95,
    standard_errors: str = "robust",
    starts: int = 12,
) -> Parametric:
    """Fit a model whose paths are polynomials in the standardised moderator (Purcell, 2002).

    A moderator that differs within a family moderates each person's own paths, and both twins' values enter each
    mean, by zygosity. If it is the model's first trait, this is Purcell's bivariate model, whose means are constant.
    Two moderators bring their product too.

    Parameters
    ----------
    model, data, standard_errors, starts
        As in `fit`.
    degree
        The degree of the paths.
    mean_degree
        The degree of a polynomial mean, as in the textbook model. By default the mean is a straight line, and a
        spline takes any other smooth main effect out first, so that it cannot pass for moderation.
    moderator, targets, target_count, geographic, pair_mean, level
        As in `losem`.
    form
        "polynomial" for paths, or "exponential" for variances that are the exponential of a polynomial.
    moderate
        The sources or labels to moderate, such as ["A", "e"]. By default, every source.
    residualise
        Take the whole main effect out first, the straight line too.

    Returns
    -------
    Result
        With `coefficients`, `tests` by scaled likelihood ratios, and `components` at each `target`.

    Examples
    --------
    >>> import losem_sem as ls
    >>> line = ls.parametric(ls.model("ae", "bmi"), ls.example("australian"), "age")
    >>> line.tests.query("p_value < 0.001").hypothesis.tolist()
    ['no moderation', 'no moderation of E', 'no main effect']
    """
    degree, level = limits.whole("degree", degree, 0, limits.DEGREE), confidence(level)
    form = choose("form", form, ["polynomial", "exponential"])
    sample, values, own = draw_own(model, data, moderator, pair_mean, geographic, both=True)
    smooth, mean_degree = _mean(sample, mean_degree, residualise)
    for name, each in zip(values.names, values.everyone.T, strict=True):
        if (count := len(np.unique(each))) <= max(degree, mean_degree):
            raise DataError(
                f"'{name}' has only {count} distinct values. Use a lower degree, or the categorical analysis."
            )

    settings = {"pair_mean": pair_mean, "per_twin": own.shape[1] > 1, "degree": degree, "form": form}
    settings |= {"mean_degree": mean_degree, "smooth_mean": smooth, "residualise": residualise, "level": level}
    settings |= {"starts": limits.whole("starts", starts, 1, limits.STARTS)}
    places, sources = values.targets(targets, target_count), None if moderate is None else names(moderate)
    again = partial(_parametric, values, own, places, sources, settings)
    return again(sample, is_robust(standard_errors, sample))._completed(again, Parametric._own_tests)


def _parametric(
    values: Moderator,
    own: Array,
    places: Targets,
    moderate: Sequence[str] | None,
    settings: Mapping[str, Any],
    sample: Sample,
    robust: bool = True,
) -> Parametric:
    # The model, with its paths and means as functions of the moderator.
    degree, mean_degree, smooth, per_twin = (
        settings[key] for key in ("degree", "mean_degree", "smooth_mean", "per_twin")
    )
    chosen = chosen_parameters(sample.table, moderate)
    everything, exponential = (
        {name for parameters in chosen.values() for name in parameters},
        settings["form"] == "exponential",
    )
    differ = np.abs(values.values[:, 0] - values.values[:, -1]) > 1e-3 * values.sd
    apart = sample.observations.chances.T @ differ if per_twin else None
    unmoderated = replace(sample, written=replace(sample.written, parametric=True)).table
    table = moderated(unmoderated, everything, values.names, degree, mean_degree, exponential, apart)
    if (count := len(table.parameters)) > limits.PARAMETERS:
        raise SettingError(f"This has {count:,} parameters; the limit is {limits.PARAMETERS}. Moderate fewer.")

    # The best of its local optima, once the main effect that its mean cannot follow is out.
    effect = (
        MainEffect(sample, linear=not settings["residualise"] and own.shape == sample.own.shape) if smooth else None
    )
    observations = replace((effect or sample).observations, inputs=values.standardised(own).reshape(len(own), -1))
    search = Search.of(sample, table, observations, max(degree, mean_degree))
    problem, first = search.exact, search.exact.starts(settings["starts"])
    solution, pole = search.checked(search.best(first))

    sites = np.tile(values.standardised(values.points(places.values)).T, (own.shape[1], 1))
    fits, pooled = (
        counted(sample, Fits(problem, problem.weights, solution, robust, sites)),
        without_moderation(sample, robust),
    )
    alone = leverage(fits, max(degree, mean_degree)) * limits.FEWEST_PAIRS > 1
    fits = replace(fits, withheld=fits.withheld | (alone & ~fits.quantities.of_kind("coefficient")[:, None]))
    if effect:
        fits = replace(fits, restore=effect.restorer(problem, places.values), inflation=effect.inflation(places.values))
    if len(shared := by_source(sample.table).keys() & set("ADCT")) > 1:
        fits = replace(fits, floor=least_sds(pooled.fits, fits, degree * (shared <= chosen.keys())))
    errors, sets = Uncertainty(fits, pooled), hypotheses(table, chosen, values.names, degree, smooth)
    minus2ll, taken_out = float(solution.value[0]) * len(sample), effect.degrees if effect else 0
    statistics = likelihood_statistics(sample, minus2ll, problem.free, taken_out)
    result = Parametric.made(sample, values, places, errors, {**settings, "moderate": list(chosen)}, statistics)
    result._tested, tables, moderator = (
        partial(parametric_tests, sample, errors, search, first, sets, smooth),
        result.tables,
        " and ".join(values.names),
    )
    tables["coefficients"] = partial(
        protected, tables["coefficients"], result._own_tests, sets, chosen, settings["level"]
    )
    remedy = f"Use `form='exponential'`, a curve, a less skewed scale of {moderator}, or `floor=` if scores pile up."
    if pole:
        result.notes.append(
            f"The likelihood has no maximum: it rises without end as the whole variance vanishes at one pair at an end "
            f"of {moderator}. {remedy}"
        )
    elif not solution.converged[0]:
        result.notes.append(f"No start led to a maximum of the likelihood. {remedy}")
    elif search.near_pole(solution):
        result.notes.append(
            f"E falls to nearly zero within the range of {moderator}, so a few pairs steer this fit. "
            "Compare it with the exponential form, or with a curve."
        )
    return result
