"""Likelihood-ratio tests that hold without normality, and with sampling weights or clusters.

Under the hypothesis the ratio is a sum of χ² variables whose weights compare the variance of the scores with the
information (Satorra & Bentler, 1994). Both are taken at the restricted estimates, so no weight is negative.
"""

import math

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ..estimation.problem import Problem
from ..optimize.weights import Weights
from ..support import Array

_NONE = 1e-10  # an eigenvalue of the scaled information that counts as zero
TEST_COLUMNS = ["chi2", "df", "p_value", "chi2_normal", "p_value_normal"]


def chi2_p(statistic: float, df: float) -> float:
    return float(chdtrc(df, max(statistic, 0.0))) if df > 0 and math.isfinite(statistic) else math.nan


def boundary_p(statistic: float, traits: int) -> float:
    """The p of dropping a source, whose covariance matrix cannot be less than zero.

    The statistic is then the squared length of a random symmetric matrix's positive part. For one trait that
    is the even mixture of 0 and χ² with one degree of freedom. For more it is exact if the source's matrix is
    estimated as precisely as a covariance matrix is, and close otherwise.
    """
    if not statistic > 1e-6:
        return 1.0 if math.isfinite(statistic) else math.nan
    noise = np.random.default_rng(0).normal(size=(1 if traits == 1 else 5_000, traits, traits))
    values = np.linalg.eigvalsh(noise + noise.swapaxes(1, 2))
    positive = (np.maximum(values, 0) ** 2).sum(axis=1) / (values**2).sum(axis=1)
    shares = np.concatenate([positive, 1 - positive])
    return float(np.mean(chdtrc(traits * (traits + 1) / 2, statistic / np.maximum(shares, 1e-100))))


@np.errstate(all="ignore")
def information(problem: Problem, theta: Array, totals: Array) -> Array:
    """The Hessian of −2LL without the model's curvature: the expected one, where the likelihood has it."""
    return problem.likelihood.evaluate(theta, totals, float(not problem.likelihood.expected), curved=False)[2]


def chi2_weights(hessian: Array, meat: Array, free: Array) -> Array:
    """The weights for a hypothesis under which the parameters can move only along the columns of `free`."""
    scale = np.sqrt(np.abs(hessian.diagonal())) + 1e-150
    if not np.isfinite(hessian + meat).all():
        return np.full(1, np.nan)
    values, vectors = np.linalg.eigh(hessian / np.outer(scale, scale))
    values, vectors = np.abs(values[np.abs(values) > _NONE]), vectors[:, np.abs(values) > _NONE]
    # In units in which the information is the identity, the tested directions are at right angles to the free.
    free = (vectors * np.sqrt(values)).T @ (free * scale[:, None])
    axes, lengths, _ = np.linalg.svd(free / (np.linalg.norm(free, axis=0) + 1e-150))
    tested = (vectors / np.sqrt(values) / scale[:, None]) @ axes[:, np.count_nonzero(lengths**2 > _NONE) :]
    return np.linalg.eigvalsh(tested.T @ meat @ tested) / 2


@np.errstate(all="ignore")
def weights_at(problem: Problem, theta: Array, free: Array, local: Weights | None = None) -> Array:
    """The same for a fit to all pairs, or under `local` weights, at the restricted estimates `theta`."""
    if not np.isfinite(theta).all():
        return np.full(1, np.nan)
    meat, totals = (
        problem.meat(theta, local or problem.weights),
        problem.likelihood.totals(local) if local else problem.totals,
    )
    return chi2_weights(information(problem, theta, totals)[..., 0], meat[..., 0], free)


def informative(problem: Problem, df: int, weights: Array) -> tuple[int, Array]:
    """The df and weights without those of variances that were set to 1, which cannot misfit."""
    if problem.family.raw or not (none := weights < 0.02).any():
        return df, weights
    return df - int(none.sum()), np.ones(1) if none.all() else weights[~none]


def ratio_unevenness(weights: Array, is_likelihood: bool) -> float:
    """That of a test of some parameters, which matches the variance only under a pairwise likelihood."""
    return 1.0 if is_likelihood else unevenness(weights)


def unevenness(weights: Array) -> float:
    """The root mean square of χ² weights over their mean. Those of a pairwise likelihood differ fiftyfold."""
    return float(np.sqrt(np.mean((weights / weights.mean()) ** 2))) if weights.sum() > 0 else 1.0


def ratio_test(
    ratio: float, df: int, scale: float, true_likelihood: bool, dropped: int = 0, uneven: float = 1.0
) -> dict[str, float]:
    """The `TEST_COLUMNS` of a rise in −2LL. Normal theory needs a `true_likelihood`.

    If the hypothesis drops a bounded source, `dropped` is the number of traits. With `uneven` weights the ratio is
    shifted too, to the variance of χ² as well as its mean.
    """

    def p_value(statistic: float) -> float:
        return boundary_p(statistic, dropped) if dropped else chi2_p(statistic, df)

    ratio = float(np.maximum(ratio, 0.0))
    scaled = (ratio / scale - df) / uneven + df if scale > 0 else math.nan
    normal = ratio if true_likelihood else math.nan
    return dict(zip(TEST_COLUMNS, (scaled, df, p_value(scaled), normal, p_value(normal)), strict=True))


def without_curved_effect(tests: pd.DataFrame, straightened: pd.DataFrame) -> pd.DataFrame:
    """The tests of Purcell's bivariate model, to which a curved main effect is moderation of the common paths.

    A finding must also hold in the `straightened` traits, so each p is the larger one.
    """
    smaller = {name: np.minimum(tests[name], straightened[name]) for name in ("chi2", "statistic") if name in tests}
    return tests.assign(
        **smaller, p_value=np.maximum(tests.p_value, straightened.p_value), p_value_as_fitted=tests.p_value
    )


def score_test(units: Array) -> tuple[float, int]:
    """The statistic that the units' scores (units, directions) have a mean of zero, and its df."""
    units = units / (np.linalg.norm(units, axis=0) + 1e-300)
    fitted, _, rank, _ = np.linalg.lstsq(units, np.ones(len(units)), rcond=1e-8)
    return float((units @ fitted).sum()), int(rank)
