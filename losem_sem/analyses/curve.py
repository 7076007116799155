"""LOSEM (Briley, Harden, Bates & Tucker-Drob, 2015): a twin model refitted at each value of a moderator."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..data.twin_data import TwinData
from ..errors import SettingError, choose
from ..moderation.cross_validation import MULTIPLES
from ..moderation.kernels import KERNELS
from ..moderation.moderator import Moderator, numbered
from ..moderation.smoother import METHODS, Smoother
from ..moderation.targets import Targets
from ..results.curve import Curve, Smoothed
from ..sample.sample import Sample
from ..specification.model import TwinModel, names
from ..specification.moderated import named_parameters
from ..support import checked, one_thread
from .drawing import draw_shared
from .imputed import over_imputations
from .options import confidence, engine_and_estimator
from .parametric import parametric


@one_thread
@checked
@over_imputations
def losem(
    model: TwinModel,
    data: TwinData,
    moderator: str | Sequence[str],
    targets: Any = None,
    method: str = "detrended",
    bandwidth: float | str | Sequence[float | str] | None = None,
    *,
    equal: str | Sequence[str] | None = None,
    geographic: bool = False,
    kernel: str = "gaussian",
    target_count: int | None = None,
    pair_mean: bool = False,
    level: float = 0.95,
    engine: str = "fast",
    estimator: str = "ML",
) -> Curve:
    """Refit a twin model at each target value of a moderator, weighting the pairs by their distance from it.

    Parameters
    ----------
    model, data, engine, estimator
        As in `fit`.
    moderator
        A numeric variable of the pair, or a list of two.
    targets, target_count
        Values in the moderator's units, or with two moderators, pairs of values. By default there are `target_count`
        (101, or 21 along each of two) over its mean ± 2 SD, cut to its 1st to 99th percentile.
    method
        "detrended" takes the moderator's main effect out first, so that it cannot pass for C. "published" is
        the paper's method exactly. "local-linear" also removes most of the flattening, at some cost in noise.
    bandwidth
        A value in the moderator's units, a multiple of the paper's 2·N^(−1/5)·SD such as "1.5x", or "cv".
        Two moderators take a value each.
    equal
        Labels or sources, or "loadings", that are held equal across the targets. `tests` has the test that they are.
    geographic
        The two moderators are longitude and latitude in degrees. The bandwidth is then in km, and the plot a map.
    kernel
        "gaussian", whose SD is the bandwidth; or "epanechnikov" or "uniform", which reach one bandwidth each way.
    pair_mean
        Place each pair at the mean of a moderator that differs between the twins. Its main effect is still that
        of each twin's own value.
    level
        The coverage of intervals and bands.

    Returns
    -------
    Result
        With `components` and `parameters` at each `target`. Its methods `permutation_test`, `bands`, `shape_tests`,
        `contrasts`, `bootstrap`, `bandwidths`, `fit_indices` and `add_parametric` each add a table. Two moderators
        add `target2`, and the `tests` of each and of their interaction.

    Examples
    --------
    >>> import losem_sem as ls
    >>> curve = ls.losem(ls.model("ace", "bmi"), ls.example("australian"), "age", targets=[20, 40])
    >>> curve.components.query("quantity == 'E'").estimate.round(2).tolist()
    [0.16, 0.27]
    """
    method, kernel = choose("method", method, METHODS), choose("kernel", kernel, list(KERNELS))
    level, (engine, estimator) = confidence(level), engine_and_estimator(engine, estimator)

    # 1. The pairs, and the values of the moderator at which the model is to be fitted.
    sample, values = draw_shared(model, data, moderator, pair_mean, geographic, method != "published", estimator)
    chosen = named_parameters(sample.table, names(equal), means=method == "published")
    held = list(dict.fromkeys(name for each in chosen.values() for name in each))
    if held and engine != "fast":
        raise SettingError("semopy's engine fits each target alone. Leave `engine=` out to hold parameters `equal`.")
    if len(values.names) > 1 and kernel != "gaussian":
        raise SettingError("Two moderators take the Gaussian kernel. Leave `kernel=` out.")

    settings = {"pair_mean": pair_mean, "method": method, "kernel": kernel, "level": level, "engine": engine}
    settings |= {
        "bandwidth": "cv" if str(bandwidth).lower() == "cv" else np.array(values.bandwidth(bandwidth)).tolist()
    }
    settings |= {"smooth_mean": method != "published"} | ({"equal": held} if held else {})
    places = values.targets(targets, target_count)
    curve = (again := partial(_curve, values, places, settings))(sample)._allow_for_doubt(again)
    curve._parametric = partial(
        parametric, model, data.only([*model.traits, *model.covariates, *values.names]), moderator
    )
    curve._again = None if method == "published" else partial(_curve, values, places, settings | {"engine": "fast"})
    if len(values.names) > 1:
        curve._test_with(partial(Curve._tests, shapes=True))
    elif held:
        curve.tables["tests"] = partial(curve._tests, False)
    return curve


def _curve(values: Moderator, places: Targets, settings: Mapping[str, Any], sample: Sample) -> Curve:
    # 2. Unlike the paper, take out the main effect. Both twins share it, so within a window it would count as C.
    smoother = Smoother(sample, values, settings["method"], settings["kernel"])
    pooled = smoother.fit_pooled()

    # 3. The bandwidth: the paper's 2·N^(−1/5)·SD, the user's, or that under which held-out pairs are likeliest.
    validated = settings["bandwidth"] == "cv"
    width, held_out = (
        smoother.validation.choose(smoother.problem, pooled)
        if validated
        else (values.bandwidth(settings["bandwidth"]), None)
    )

    # 4. At each target, weigh every pair by its distance from it, and maximise the weighted likelihood.
    window = smoother.window(places.values, width)
    smoother.hold_equal(settings.get("equal", ()), window, pooled)
    solution = smoother.solve(window, pooled, settings["engine"])

    # 5. The components along the moderator, with their sandwich errors and intervals.
    local, statistics = (
        smoother.with_errors(window, solution, pooled),
        numbered("bandwidth", width) | {"targets": len(places)},
    )
    curve = Curve.made(sample, values, places, local.true, settings, statistics)
    curve._smoothed = Smoothed(smoother, pooled, local)
    if validated:
        tried = numbered("bandwidth", smoother.validation.bandwidths.reshape(len(MULTIPLES), -1).T)
        curve.tables["cross_validation"] = pd.DataFrame(tried | {"minus2ll": held_out})
    return curve
