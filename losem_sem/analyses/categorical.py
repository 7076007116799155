"""The categorical G×E model: a fit in each category, and tests that the categories agree."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .. import limits
from ..data.twin_data import TwinData
from ..estimation.problem import Problem
from ..inference.equal import held_equal
from ..inference.estimates import Fits
from ..inference.intervals import critical_value, wald_intervals
from ..inference.model_fit import likelihood_statistics
from ..inference.precision import counted
from ..inference.uncertainty import Uncertainty
from ..moderation.category_tests import category_tests
from ..moderation.main_effect import MainEffect, without_moderation
from ..moderation.splines import Spline
from ..moderation.targets import Targets
from ..optimize.weights import Weights
from ..results.fitted import State
from ..results.scale_check import ScaleChecked
from ..results.tables import estimate_tables
from ..sample.categories import draw_categories
from ..sample.sample import Sample
from ..specification.model import TwinModel
from ..support import Array, checked, listed, one_thread
from .imputed import over_imputations
from .options import confidence, engine_and_estimator, is_robust


class Categorical(ScaleChecked):
    analysis, heading = "categorical", "Categorical G×E"
    captions: ClassVar[dict[str, str]] = {"tests": "Tests"}

    def _own_tests(self) -> pd.DataFrame:
        return category_tests(*self._state()[:2])

    def _own_methods(self) -> Iterator[str]:
        yield f"The model was fitted in each category of {self._moderator()}, and equal components were tested."
        if self.settings.get("smooth_mean"):
            yield "Within the categories, a penalised-spline estimate of its main effect was removed first."
        yield from super()._own_methods()


def _main_effect(sample: Sample, which: Array, cut: bool, degree: int | None) -> MainEffect | None:
    """What is taken out within the categories: a curve in a moderator that was cut, or a sibling's own category."""
    if degree == 0 or not (cut or (sample.own != sample.moderator[:, None]).any()):
        return None
    if not cut:
        return MainEffect(sample, Spline.unpenalised(np.unique(sample.own), 1), which)
    ends = np.array([sample.own.min(), sample.own.max()])
    return MainEffect(sample, None if degree is None else Spline.unpenalised(ends, degree), which)


@one_thread
@checked
@over_imputations
def categorical(
    model: TwinModel,
    data: TwinData,
    moderator: str,
    cuts: float | Sequence[float] | None = None,
    *,
    mean_degree: int | None = None,
    pair_mean: bool = False,
    level: float = 0.95,
    standard_errors: str = "robust",
    engine: str = "fast",
    estimator: str = "ML",
) -> Categorical:
    """Fit a twin model in each category of a moderator.

    Parameters
    ----------
    model, data, standard_errors, engine, estimator
        As in `fit`.
    moderator, cuts
        A variable of the pair, and if it is numeric, any cut points. A value at one goes to the category above.
    mean_degree
        By default a spline takes the moderator's main effect out within the categories too, where it would count
        as C. A number makes that a polynomial; 0 is the textbook model, with nothing but a mean in each category.
    pair_mean, level
        As in `losem`.

    Returns
    -------
    Result
        With `components` and `parameters`, whose `target` is the category, and `tests` that the categories agree.

    Examples
    --------
    >>> import losem_sem as ls
    >>> ls.categorical(ls.model("ae", "bmi"), ls.example("australian"), "cohort").tests.hypothesis.tolist()
    ['equal components', 'equal A', 'equal E', 'equal means']
    """
    level, (engine, estimator) = confidence(level), engine_and_estimator(engine, estimator)
    degree = None if mean_degree is None else limits.whole("mean_degree", mean_degree, 0, limits.DEGREE)
    model = model if cuts is not None and degree == 0 else model.without_covariate(moderator)
    sample, which, targets = draw_categories(model, data, moderator, cuts, pair_mean, estimator)
    settings = {
        "moderator": moderator,
        "cuts": listed(cuts),
        "pair_mean": pair_mean,
        "level": level,
        "mean_degree": degree,
    }
    again = partial(_categorical, which, Targets.of(targets), settings)
    return again(sample, is_robust(standard_errors, sample), engine)._completed(again, Categorical._own_tests)


def _categorical(
    which: Array,
    targets: Targets,
    settings: Mapping[str, Any],
    sample: Sample,
    robust: bool = True,
    engine: str = "fast",
) -> Categorical:
    effect = _main_effect(sample, which, bool(settings["cuts"]), settings["mean_degree"])
    problem = sample.problem(observations=effect.observations if effect else None)
    weights = Weights.by_node(which, np.eye(len(targets)), sample.scale)
    if engine == "semopy":
        solution = problem.fit_with_semopy(weights)
    else:
        each = partial(Problem.fit_each, weights=weights, pooled=(pooled := problem.fit()))
        equal = sample.family.along(sample.table)[0]
        solution = each(problem := held_equal(problem, equal, weights, each, pooled) if equal else problem)

    fits = counted(sample, Fits(problem, weights, solution, robust))
    errors = Uncertainty(fits, without_moderation(sample, robust))
    tables = estimate_tables(fits, wald_intervals(errors, critical_value(settings["level"])), targets)
    settings = {**settings, "engine": engine, "smooth_mean": effect is not None and settings["mean_degree"] is None}
    minus2ll = float(np.where(fits.usable, solution.value, np.nan) @ weights.total())
    free = solution.theta.size - int(problem.fixed.sum()) * (len(targets) - 1)
    statistics = {"pairs": len(sample)} | likelihood_statistics(sample, minus2ll, free, effect.degrees if effect else 0)
    return Categorical.keeping(State(sample, errors, targets), settings, statistics, tables)
