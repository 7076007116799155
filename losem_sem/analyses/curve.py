"""LOSEM (Briley, Harden, Bates & Tucker-Drob, 2015): a twin model refitted at each value of a moderator."""

from functools import partial
from typing import Any

import pandas as pd

from ..data.twin_data import TwinData
from ..errors import choose
from ..inference.intervals import critical_value, wald_intervals
from ..moderation.kernels import KERNELS
from ..moderation.moderator import Moderator
from ..moderation.smoother import METHODS, Smoother
from ..results.curve import Curve, Smoothed
from ..results.fitted import State
from ..results.tables import estimate_tables, histogram
from ..sample.draw import draw
from ..sample.moderators import pair_means, read_moderator
from ..specification.model import TwinModel
from ..support import checked, one_thread
from .options import confidence, engine_and_estimator
from .parametric import parametric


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
    engine: str = "fast",
    estimator: str = "ML",
) -> Curve:
    """Refit a twin model at each target value of a moderator, weighting the pairs by their distance from it.

    Parameters
    ----------
    model, data, engine, estimator
        As in `fit`.
    moderator
        A numeric variable of the pair.
    targets, target_count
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

    Returns
    -------
    Result
        With `components` and `parameters` at each `target`. Its methods `permutation_test`, `bands`, `shape_tests`,
        `contrasts`, `bootstrap`, `bandwidths` and `add_parametric` each add a table.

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
    own = read_moderator(model, data, moderator, pair_mean)
    if method == "published":
        sample = draw(model, data, moderator, pair_means(own), estimator)
    else:
        sample = draw(model.without_covariate(moderator), data, moderator, own, estimator)
    values = Moderator(moderator, sample.moderator)
    targets, order = values.targets(targets, target_count)

    # 2. Unlike the paper, take out the main effect. Both twins share it, so within a window it would count as C.
    smoother = Smoother(sample, values, method, kernel)
    pooled = smoother.fit_pooled()

    # 3. The bandwidth: the paper's 2·N^(−1/5)·SD, the user's, or that under which held-out pairs are likeliest.
    validated = str(bandwidth).lower() == "cv"
    width, held_out = (
        smoother.validation.choose(smoother.problem, pooled) if validated else (values.bandwidth(bandwidth), None)
    )

    # 4. At each target, weigh every pair by its distance from it, and maximise the weighted likelihood.
    window = smoother.window(targets, width)
    solution = smoother.solve(window, pooled, engine)

    # 5. The components along the moderator, with their sandwich errors and intervals.
    local = smoother.with_errors(window, solution, pooled)
    tables = estimate_tables(local.true.fits, wald_intervals(local.true, critical_value(level)), targets, order)
    tables["moderator"] = partial(histogram, values.values[:, 0])
    if validated:
        tables["cross_validation"] = pd.DataFrame({"bandwidth": smoother.validation.bandwidths, "minus2ll": held_out})

    settings = {"moderator": moderator, "pair_mean": pair_mean, "method": method, "kernel": kernel, "level": level}
    settings |= {"bandwidth": "cv" if validated else width, "smooth_mean": method != "published", "engine": engine}
    statistics = {"pairs": len(sample), "bandwidth": width, "targets": len(targets)} | values.statistics
    curve = Curve.keeping(State(sample, local.true, targets, order), settings, statistics, tables)
    beside = partial(parametric, model, data.only([*model.traits, *model.covariates, moderator]), moderator)
    curve._smoothed = Smoothed(smoother, pooled, local, beside)
    return curve
