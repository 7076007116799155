"""Purcell's parametric G×E model, for any twin model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from .. import limits
from ..data.twin_data import TwinData
from ..engine.observations import Observations
from ..errors import DataError, SettingError, choose
from ..inference.estimates import Fits
from ..inference.intervals import critical_value, wald_intervals
from ..inference.model_fit import likelihood_statistics
from ..inference.precision import counted
from ..inference.uncertainty import Uncertainty
from ..moderation.main_effect import MainEffect, without_moderation
from ..moderation.moderator import Moderator
from ..moderation.parametric_inference import hypotheses, least_sds, parametric_tests, protected
from ..moderation.parametric_search import Search
from ..moderation.smoother import Smoother
from ..optimize.weights import Weights
from ..results.fitted import Along, State
from ..results.tables import estimate_tables, histogram
from ..sample.draw import draw
from ..sample.moderators import read_moderator
from ..sample.sample import Sample
from ..specification.model import TwinModel, names
from ..specification.moderated import by_source, chosen_parameters, moderated
from ..support import checked, one_thread
from .options import confidence, is_robust


class Parametric(Along):
    analysis, heading = "parametric", "Parametric G×E"
    captions: ClassVar[dict[str, str]] = {
        "coefficients": "Coefficients, per SD of the moderator from its mean",
        "tests": "Tests",
    }

    def _at(self, target: object) -> tuple[Fits, int]:
        fits, (mean, sd) = self._state().errors.fits, (self.statistics[f"moderator_{key}"] for key in ("mean", "sd"))
        place = (limits.number("The `target`", target, -1e100, 1e100) - mean) / sd
        return replace(fits, sites=np.full((len(fits.sites), 1), place), restore=None, floor=0.0), 0

    def _near(self, fits: Fits, column: int, target: object) -> tuple[Observations, Weights]:
        """A target has no pairs of its own, so its moments are those of a curve there."""
        sample = self._state().sample
        values = Moderator(self.settings["moderator"], sample.moderator)
        smoother = Smoother(sample, values, "detrended", "gaussian")
        return smoother.problem.observations, smoother.window(np.array([target], float), values.paper_bandwidth).weights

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
            f"{'Variances were exponentials of' if exponential else 'Paths were'} polynomials of degree "
            f"{settings['degree']} in {self._moderator()} for {', '.join(settings['moderate'])} (Purcell, 2002); "
            f"{mean}."
        )
        if settings["per_twin"]:
            yield "Both twins' values of the moderator entered each mean, by zygosity (van der Sluis et al., 2012)."
        yield from super()._own_methods()


def _sample(model: TwinModel, data: TwinData, moderator: str, pair_mean: bool) -> Sample:
    """Twins whose paths follow their own values of the moderator both need one."""
    values = read_moderator(model, data, moderator, twins_may_differ=True)
    if not pair_mean and (np.abs(values[:, 0] - values[:, :2][:, -1]) > 1e-12 * np.abs(values[:, 0])).any():
        values[np.isnan(values[:, :2]).any(axis=1)] = np.nan
    return draw(model.without_covariate(moderator), data, moderator, values)


@one_thread
@checked
def parametric(
    model: TwinModel,
    data: TwinData,
    moderator: str,
    degree: int = 1,
    targets: Any = None,
    *,
    mean_degree: int | None = None,
    form: str = "polynomial",
    moderate: str | Sequence[str] | None = None,
    residualise: bool = False,
    pair_mean: bool = False,
    target_count: int = 101,
    level: float = 0.95,
    standard_errors: str = "robust",
    starts: int = 12,
) -> Parametric:
    """Fit a model whose paths are polynomials in the standardised moderator (Purcell, 2002).

    A moderator that differs within a family moderates each person's own paths, and both twins' values enter each
    mean, by zygosity.

    Parameters
    ----------
    model, data, standard_errors, starts
        As in `fit`.
    degree
        The degree of the paths.
    mean_degree
        The degree of a polynomial mean, as in the textbook model. By default the mean is a straight line, and a
        spline takes any other smooth main effect out first, so that it cannot pass for moderation.
    moderator, targets, target_count, pair_mean, level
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
    smooth, form = residualise or mean_degree is None, choose("form", form, ["polynomial", "exponential"])
    mean_degree = limits.whole("mean_degree", 1 - residualise if mean_degree is None else mean_degree, 0, limits.DEGREE)
    sample = _sample(model, data, moderator, pair_mean)
    own, robust = sample.moderator if pair_mean else sample.own, is_robust(standard_errors, sample)
    values, per_twin = Moderator(moderator, own[:, : 1 + bool(np.ptp(own[:, :2], axis=1).any())]), own.shape[1] > 1
    targets, order = values.targets(targets, target_count)
    if (count := len(np.unique(values.values))) <= max(degree, mean_degree):
        raise DataError(
            f"'{moderator}' has only {count} distinct values. Use a lower degree, or the categorical analysis."
        )

    # The model, with its paths and means as functions of the moderator.
    chosen = chosen_parameters(sample.table, None if moderate is None else names(moderate))
    everything = {name for parameters in chosen.values() for name in parameters}
    differ = np.abs(values.values[:, 0] - values.values[:, -1]) > 1e-3 * values.sd
    apart = (differ @ sample.observations.chances).tolist() if per_twin else None
    table = moderated(sample.table, everything, moderator, degree, mean_degree, form == "exponential", apart)
    if (count := len(table.parameters)) > limits.PARAMETERS:
        raise SettingError(f"This has {count:,} parameters; the limit is {limits.PARAMETERS}. Moderate fewer.")

    # The best of its local optima, once the main effect that its mean cannot follow is out.
    effect = MainEffect(sample, linear=not residualise and own.shape == sample.own.shape) if smooth else None
    observations = replace((effect or sample).observations, inputs=(own - values.mean) / values.sd)
    search = Search.of(sample, table, observations, max(degree, mean_degree))
    problem, first = search.exact, search.exact.starts(limits.whole("starts", starts, 1, limits.STARTS))
    solution, pole = search.checked(search.best(first))

    sites, pooled = np.tile((targets - values.mean) / values.sd, (own.shape[1], 1)), without_moderation(sample, robust)
    fits = counted(sample, Fits(problem, problem.weights, solution, robust, sites))
    if effect:
        fits = replace(fits, restore=effect.restorer(problem, targets), inflation=effect.inflation(targets))
    if len(shared := by_source(sample.table).keys() & set("ADCT")) > 1:
        fits = replace(fits, floor=least_sds(pooled.fits, fits, degree * (shared <= chosen.keys())))
    errors, sets = Uncertainty(fits, pooled), hypotheses(table, chosen, moderator, degree, smooth)
    tables = estimate_tables(fits, wald_intervals(errors, critical_value(level)), targets, order)
    tables["tests"] = partial(parametric_tests, sample, errors, search, first, sets, smooth)
    tables["moderator"] = partial(histogram, sample.moderator[:, 0])
    settings = {"moderator": moderator, "pair_mean": pair_mean, "per_twin": per_twin, "degree": degree, "form": form}
    settings |= {"mean_degree": mean_degree, "smooth_mean": smooth, "residualise": residualise, "level": level}
    settings |= {"moderate": list(chosen), "starts": starts}
    minus2ll, taken_out = float(solution.value[0]) * len(sample), effect.degrees if effect else 0
    statistics = {"pairs": len(sample)} | likelihood_statistics(sample, minus2ll, problem.free, taken_out)
    result = Parametric.keeping(State(sample, errors, targets, order), settings, statistics | values.statistics, tables)
    result.tables["coefficients"] = partial(protected, tables["coefficients"], result.tables, sets, level)
    if pole:
        result.notes.append(
            f"The likelihood has no maximum: it rises without end as the whole variance vanishes at one pair at an end "
            f"of {moderator}. Use `form='exponential'`, a curve, or a less skewed scale of {moderator}."
        )
    elif search.near_pole(solution):
        result.notes.append(
            f"E falls to nearly zero within the range of {moderator}, so a few pairs steer this fit. "
            "Compare it with the exponential form, or with a curve."
        )
    return result
