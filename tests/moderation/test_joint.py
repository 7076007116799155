"""The likelihood of spline coefficients, and the averaging over their smoothness."""

from itertools import product

import numpy as np
import pytest
from helpers import ACE, cut
from pytest import approx
from scipy.special import softmax
from scipy.stats import multivariate_normal

import losem_sem as ls
from losem_sem.moderation import averaging

FRAME = ls.simulate(ACE, {"a": "0.7 + 0.2*m", "c": 0.6, "e": 0.5}, 400, moderator_correlations=(0.6, 0.4)).frame


def fitted(frame=FRAME, pair_mean=False, **options):
    return ls.smooth(ACE, ls.TwinData(frame, **options), "m", [0], pair_mean=pair_mean)._model.fit


@pytest.mark.parametrize("pair_mean", [False, True])
@pytest.mark.parametrize("kind", ["normal", "binary", "mixture"])
def test_derivatives_and_scores(kind, pair_mean):
    frame = {"normal": FRAME, "binary": cut(FRAME, "y", [0]), "mixture": FRAME.drop(columns="zygosity")}[kind]
    fit = fitted(frame, pair_mean, **{"p_mz": 0.5} if kind == "mixture" else {})
    likelihood, size = fit.joint.likelihood, len(fit.beside)
    theta = fit.beside + np.random.default_rng(0).uniform(0.05, 0.1, (size, 1))
    _, gradient, hessian = likelihood.evaluate(theta, fit.joint.totals, 1.0)
    above, below = (
        likelihood.evaluate(theta + step * np.eye(size), fit.joint.totals.repeat(size, -1), 1.0)
        for step in (1e-5, -1e-5)
    )
    assert gradient[:, 0] == approx((above[0] - below[0]) / 2e-5, abs=1e-4)
    assert hessian[..., 0] == approx((above[1] - below[1]) / 2e-5, abs=1e-3)
    scores = likelihood.weighted_scores(theta, fit.joint.problem.weights)
    assert sum(part.sum(axis=-1) for part in scores)[0] == approx(gradient[:, 0])


def test_the_likelihood_is_that_of_each_twin_s_own_paths():
    fit = fitted()
    joint, theta = fit.joint, fit.beside[:, 0]
    a, c, e, mean = (joint.shapes.values[:, joint.shapes.node] @ theta[places] for places in joint.place)
    shared = np.where(FRAME.zygosity == "MZ", 1, 0.5) * np.sqrt(a.prod(axis=0)) + np.sqrt(c.prod(axis=0))
    pairs = zip(joint.problem.observations.traits, mean.T, (a + c + e).T, shared, strict=True)
    expected = sum(multivariate_normal(m, [[v[0], r], [r, v[1]]]).logpdf(y) for y, m, v, r in pairs)
    assert joint.likelihood.evaluate(fit.beside, joint.totals, 1.0)[0] == approx(-2 * expected)


def test_the_sites_give_the_average_over_all_smoothnesses():
    """With two parameters, all 21 × 21 states can be added up."""
    shapes, pairs = fitted(pair_mean=True).joint.shapes, 400
    (term,), count = shapes.terms, len(shapes.gram)
    place, line = np.arange(2 * count).reshape(2, count), shapes.splines.fixed[:, 0]
    information, data = (
        np.kron([[200, 120], [120, 200]], shapes.gram),
        np.append(0.25 * line + 0.1 * np.sin(2 * line), 0 * line),
    )
    sites = averaging.Averaging(shapes, place, np.ones(2, bool), np.eye(2), np.full(2, 1e3), pairs)
    sites.update(data, np.zeros(2 * count), information)
    penalty = sites.penalty(1.0)
    covariance = np.linalg.inv(information + penalty.root.T @ penalty.root)
    mean = covariance @ (information @ data + penalty.root.T @ penalty.centre)

    states = [(0, 0, 0.5)] + [
        (a, b, p * q / 2) for a, p in averaging._LINES.items() for b, q in averaging._WIGGLES.items()
    ]
    logs, means, squares = [], [], []
    for both in product(states, repeat=2):
        prior = np.zeros(information.shape)
        for own, (a, b, _) in zip(place, both, strict=True):
            prior[np.ix_(own, own)] = (
                100 + term.shapes * (a**2 * term.line + b**2 * term.wiggle + 1e-3 / pairs) @ term.shapes.T
            )
        spread = prior + np.linalg.inv(information)
        logs.append(
            np.log(both[0][2] * both[1][2]) - (np.linalg.slogdet(spread)[1] + data @ np.linalg.solve(spread, data)) / 2
        )
        means.append(prior @ np.linalg.solve(spread, data))
        squares.append(prior - prior @ np.linalg.solve(spread, prior) + np.outer(means[-1], means[-1]))
    exact = softmax(logs) @ means
    sd = np.sqrt(np.tensordot(softmax(logs), squares, 1).diagonal() - exact**2)
    assert np.abs((mean - exact) / sd).max() < 0.1 and np.sqrt(covariance.diagonal()) == approx(sd, rel=0.1)
