"""The families' likelihoods against finite differences, SciPy and direct sums."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from helpers import ACE, cut, twins
from pytest import approx
from scipy import integrate, stats

import losem_sem as ls
from losem_sem.families.intervals.likelihood import IntervalLikelihood
from losem_sem.families.intervals.probability import probability
from losem_sem.families.liability.likelihood import LiabilityLikelihood
from losem_sem.families.likelihood import KnownGroups, Likelihood
from losem_sem.families.mixture.few_cells import FewCells
from losem_sem.families.mixture.likelihood import MixtureLikelihood, scale_mixture
from losem_sem.moderation.kernels import Window
from losem_sem.moderation.moderator import Moderator
from losem_sem.sample.draw import draw
from losem_sem.specification.moderated import moderated
from losem_sem.support.bivariate import orthant


def problem_of(case):
    frame = twins(5, pairs=400).assign(
        x1=lambda f: f.m**2, x2=lambda f: f.m**3, z1=lambda f: np.sin(9 * f.y2), z2=lambda f: np.cos(7 * f.y1)
    )
    frame.loc[::7, "y1"] = frame.loc[::5, "z2"] = np.nan
    traits = ["y", "z"] if case in ("normal", "mixture", "ULS", "GLS", "WLS") or "beside" in case else ["y"]
    options = {"ordinal": ["y"] * ("ordinal" in case), "kurtosis": 1.0 * ("kurtosis" in case)}
    frame = cut(frame, "y", [-0.7, 0.1, 1]) if "ordinal" in case else frame
    if "categories" in case:
        frame, options["ordinal"] = cut(frame, "z", [0.2]).iloc[::3], ["y", "z"]
    if "censored" in case:
        options["floor"] = {"z": -0.5} if "beside" in case else -0.5
    wrong = 0.1 if "ordinal" in case else 0.2
    data = ls.TwinData(frame, "zygosity", misclassification=wrong * ("mixture" in case))
    model = ls.model("ace", *traits, covariates="x", **options)
    sample = draw(model, data, estimator=case, use="curve" if "pairwise" in case else "fit")
    m = frame.m.to_numpy()[sample.rows, None]
    observations = replace(
        sample.observations, offset=m * [0.3, 0.2] if "ordinal" in case and len(traits) == 1 else None
    )
    if "parametric" in case:
        table = moderated(sample.table, ["a", "c"], "m", 1, 1, "exponential" in case, None)
        return sample.problem(table, replace(observations, inputs=m))
    return sample.problem(observations=observations)


CASES = [
    "normal",
    "mixture",
    "mixture kurtosis",
    "ordinal",
    "parametric exponential",
    "parametric mixture",
    "parametric ordinal",
    "ordinal mixture",
    "ordinal beside continuous",
    "ordinal beside categories",
    "pairwise ordinal beside censored",
    "censored",
    "parametric censored",
    "ULS",
    "GLS",
    "WLS",
]


@pytest.mark.parametrize("case", CASES)
def test_derivatives_match_finite_differences(case):
    problem = problem_of(case)
    likelihood, theta, size = problem.likelihood, problem.generic, len(problem.generic)
    _, gradient, hessian = likelihood.evaluate(theta, problem.totals, 1.0)
    steps = 1e-5 * np.hstack([np.eye(size), -np.eye(size)])
    values, gradients, _ = likelihood.evaluate(theta + steps, np.repeat(problem.totals, 2 * size, axis=-1), 1.0)
    assert gradient[:, 0] == approx((values[:size] - values[size:]) / 2e-5, rel=1e-5, abs=1e-4)
    assert hessian[..., 0] == approx((gradients[:, :size] - gradients[:, size:]) / 2e-5, rel=1e-5, abs=1e-4)
    scores = sum(part.sum(axis=-1) for part in likelihood.weighted_scores(theta, problem.weights))
    assert scores[0] == approx(gradient[:, 0])


@pytest.mark.parametrize("ordinal", [False, True])
def test_meat_from_moments_is_the_sum_over_pairs(ordinal):
    frame = twins(5, pairs=900)
    frame.loc[::7, "y1"] = np.nan
    sample = draw(ACE, ls.TwinData(cut(frame, "y", [0.3]) if ordinal else frame))
    problem = sample.problem()
    weights = Window(
        Moderator(("m",), frame.m.to_numpy()[:, None, None]),
        np.linspace(-1, 1, 6),
        0.4,
        "gaussian",
        np.linspace(0.5, 2, 900),
    ).weights
    theta = problem.starts(6)
    direct = Likelihood.meat(problem.likelihood, theta, weights)
    assert problem.likelihood.meat(theta, weights) == approx(direct, rel=1e-6, abs=1e-5)


@pytest.mark.parametrize("rho", [-0.99, -0.6, 0.0, 0.3, 0.95, 0.999])
def test_bivariate_normal_probability(rho):
    for h, k in [(0, 0), (0, -1.2), (1.5, 0), (-1, 2), (2.5, 1), (-2, -2), (-3.5, -1), (-1.3, -1.2), (-6.5, 1)]:

        def integrand(x, k=k):
            return stats.norm.pdf(x) * stats.norm.cdf((k - rho * x) / np.sqrt(1 - rho**2))

        expected = integrate.quad(integrand, h - 12, h, epsabs=0, epsrel=1e-11, points=[h - 1, h - 0.1], limit=300)[0]
        assert orthant(*np.array([[h], [k], [rho], [stats.norm.cdf([h, k]).sum()]]))[0] == approx(
            expected, rel=1e-6, abs=1e-100
        )


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_probability_of_intervals_and_its_gradient(size):
    random = np.random.default_rng(size)
    matrix = np.atleast_2d(np.corrcoef(random.normal(size=(size, 12))))
    limits = random.normal(size=(size, 1)) / 2 + [-1.0, 1.5]
    limits[-1, 0] = -30
    arguments = np.append(limits, matrix[np.tril_indices(size, -1)])

    def at(point):
        return probability(point[: 2 * size, None], point[2 * size :, None], size)

    value, gradient, _ = at(arguments)
    expected = stats.multivariate_normal(cov=matrix, seed=1).cdf(limits[:, 1], lower_limit=limits[:, 0])
    assert np.exp(value[0]) == approx(expected, abs=3e-5)
    way = random.normal(size=arguments.shape)
    up, down = (at(arguments + step * way)[0] for step in (1e-6, -1e-6))
    assert way @ gradient == approx((up - down) / 2e-6, rel=1e-6)


@pytest.mark.parametrize("kurtosis", [0.0, 1.0])
def test_a_mixture_of_few_cells_is_the_mixture_pair_by_pair(kurtosis):
    frame = twins(5, pairs=1500)
    frame.loc[::7, "y1"] = np.nan
    sample = draw(ls.model("ace", "y", kurtosis=kurtosis, scale="measured"), ls.TwinData(frame, misclassification=0.2))
    problem, moderator = sample.problem(), Moderator(("m",), frame.m.to_numpy()[:, None, None])
    quick, plain = problem.likelihood, copy.copy(problem.likelihood)
    plain.__class__ = MixtureLikelihood
    assert isinstance(quick, FewCells)
    weights = Window(moderator, np.array([-1.0, 0, 1]), 0.4, "gaussian", np.linspace(0.5, 2, 1500)).weights
    theta, exact = problem.starts(3), np.array([1.0, 0, 1])
    for one, other in zip(*(own.evaluate(theta, own.totals(weights), exact) for own in (quick, plain)), strict=True):
        assert one == approx(other, rel=1e-8, abs=1e-7)
    assert quick.meat(theta, weights) == approx(Likelihood.meat(plain, theta, weights), rel=1e-7)


def test_scores_by_cell_are_those_pair_by_pair():
    frame = twins(5, pairs=900)
    frame.loc[::7, "y1"] = np.nan
    problem = draw(ACE, ls.TwinData(frame)).problem()
    likelihood, theta = problem.likelihood, problem.starts(3)
    rows = np.argsort(likelihood.cell)
    assert likelihood.scores(theta, rows) == approx(KnownGroups.scores(likelihood, theta, rows), abs=1e-10)


@pytest.mark.parametrize("kurtosis", [0.2, 1.0, 4.0, 10.0])
def test_scale_mixture_has_the_stated_kurtosis(kurtosis):
    variances, chances = np.array(scale_mixture(kurtosis)).T
    assert (chances @ variances, 3 * chances @ variances**2 - 3) == approx((1, kurtosis), rel=1e-4)


@pytest.mark.parametrize(("extra", "cells"), [("", 4), ("saturated", 6)])
def test_mirror_images_share_a_cell_only_if_the_twins_are_exchangeable(extra, cells):
    frame = twins(5, pairs=300).assign(x1=lambda own: own.m**2, x2=lambda own: np.sin(9 * own.m))
    frame.loc[::7, "y1"] = frame.loc[3::7, "y2"] = np.nan
    sample = draw(ls.model("ace", "y", covariates="x"), ls.TwinData(frame))
    problem = (sample.saturated() if extra else sample).problem()
    theta, pairs, expected = problem.starts(2)[:, 1:], problem.observations, 0.0
    for group, seen, columns in zip(pairs.group, pairs.seen, pairs.centred.T, strict=True):
        moments = problem.structure.moments[group].value(np.append(theta, pairs.centres))
        mean, covariance = moments[3:].reshape(2, -1) @ columns[2:], moments[[[0, 1], [1, 2]]]
        expected -= 2 * stats.multivariate_normal(mean[seen], covariance[seen][:, seen]).logpdf(columns[:2][seen])
    assert problem.likelihood.cells == cells
    assert problem.likelihood.evaluate(theta, problem.totals, 1.0)[0] == approx([expected], rel=1e-12)


def test_sums_by_powers_of_the_moderators_are_those_site_by_site(monkeypatch):
    frame = twins(5, pairs=600).assign(z1=lambda own: own.m + np.sin(own.index), z2=lambda own: own.m)
    problem = ls.parametric(ACE, ls.TwinData(frame), "z")._state().errors.fits.problem
    likelihood, theta, exact = problem.likelihood, problem.starts(3), np.array([1.0, 0, 1])
    block = likelihood.blocks[0][0]
    assert problem.observations.basis.separated(block.function, block.state(theta).point)

    def found():
        return *likelihood.evaluate(theta, problem.totals.repeat(3, -1), exact), likelihood.scores(
            theta, np.arange(600)
        )

    quick = found()
    monkeypatch.setattr("losem_sem.engine.basis._MANY_SITES", np.inf)
    for one, other in zip(quick, found(), strict=True):
        assert one == approx(other, rel=1e-8, abs=1e-7)


def test_the_two_likelihoods_of_one_ordinal_trait_agree():
    frame = cut(twins(5, pairs=900), "y", [-0.5, 0.5]).round({"m": 1})
    frame.loc[::7, "y1"] = frame.loc[3::7, "y2"] = np.nan
    problem, moderator = draw(ACE, ls.TwinData(frame)).problem(), Moderator(("m",), frame.m.to_numpy()[:, None, None])
    pairs = replace(problem.observations, offset=np.outer(frame.m, [0.2, 0.2]))
    closed, general = LiabilityLikelihood(problem.structure, pairs), IntervalLikelihood(problem.structure, pairs, False)
    weights = Window(moderator, np.array([-1.0, 0, 1]), 0.4, "gaussian", np.linspace(0.5, 2, 900)).weights
    theta = problem.starts(3)
    for own in (closed, general):
        assert own.meat(theta, weights) == approx(Likelihood.meat(own, theta, weights), rel=1e-9)
    plain = problem.likelihood, IntervalLikelihood(problem.structure, problem.observations, False)
    for one, other in zip(*(own.evaluate(theta, own.totals(weights), 1.0) for own in plain), strict=True):
        assert one == approx(other, rel=1e-6, abs=1e-5)
