"""Likelihood-ratio and Wald tests, and the usual indices of fit."""

import math

import numpy as np
from scipy.special import chdtrc, fdtrc

from ..arrays import Array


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


def wald(values: Array, covariance: Array, clusters: float = math.inf) -> tuple[float, int, float]:
    """The statistic that these estimates are all zero, its df and its p. With clusters it is Hotelling's."""
    scale, df = np.sqrt(covariance.diagonal()), len(values)
    if not (
        df and np.isfinite(values).all() and np.isfinite(covariance).all() and (scale > 0).all() and clusters > df + 3
    ):
        return math.nan, 0, math.nan
    statistic = float(
        values / scale @ np.linalg.pinv(covariance / np.outer(scale, scale), 1e-12, hermitian=True) @ (values / scale)
    )
    if math.isinf(clusters):
        return statistic, df, chi2_p(statistic, df)
    return statistic, df, float(fdtrc(df, clusters - df, statistic * (clusters - df) / df / (clusters - 1)))


def clearly_present(values: Array, covariance: Array) -> bool:
    """Whether paths are far enough from zero for a Wald test of their change to hold."""
    return wald(values, covariance)[2] < 1e-6


def test_row(hypothesis: str, df: int, ratio: float, by_wald: tuple[float, int, float]) -> dict[str, object]:
    row = {"hypothesis": hypothesis, "df": df, "chi2": np.maximum(ratio, 0.0), "p_value": chi2_p(ratio, df)}
    return row | dict(zip(("wald", "wald_df", "wald_p_value"), by_wald, strict=True))


def information_criteria(minus2ll: float, parameters: int, pairs: int) -> dict[str, float]:
    return {"minus2ll": minus2ll, "aic": minus2ll + 2 * parameters, "bic": minus2ll + parameters * math.log(pairs)}


def fit_indices(
    chi2: float, df: int, baseline_chi2: float, baseline_df: int, pairs: int, groups: int
) -> dict[str, float]:
    """χ² against the saturated model, CFI and TLI against independence, and RMSEA scaled for several groups."""
    misfit, worst = max(chi2 - df, 0.0), max(baseline_chi2 - baseline_df, chi2 - df, 0.0)
    ratio = baseline_chi2 / baseline_df
    return {
        "chi2": max(chi2, 0.0),
        "df": df,
        "p_value": chi2_p(chi2, df),
        "cfi": 1 - misfit / worst if worst else 1.0,
        "tli": (ratio - chi2 / df) / (ratio - 1) if df > 0 else 1.0,
        "rmsea": math.sqrt(groups * misfit / (df * pairs)) if df > 0 else 0.0,
    }
