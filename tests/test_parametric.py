"""Purcell's model and the categorical model."""

import numpy as np
import pytest
from helpers import ACE, BMI, OPENMX, PEERS, pick, twin_data, twins
from pytest import approx

import losem_sem as ls


def test_purcell(australian):
    case = OPENMX["purcell_bmi"]
    line = ls.parametric(BMI, australian, "age", targets=[row["target"] for row in case["targets"]])
    assert line.statistics["minus2ll"] == approx(case["minus2ll"], abs=0.01)
    for quantity in ("A", "C", "E", "mean"):
        assert pick(line, quantity) == approx([row[quantity] for row in case["targets"]], abs=1e-4)
    assert (pick(line, "C", "upper") > 0.005).all()


def test_quadratic(australian):
    found = ls.parametric(BMI, australian, "age", degree=2).statistics
    assert (found["minus2ll"], found["parameters"]) == approx(tuple(PEERS["quadratic"].values()), abs=0.01)


def test_bivariate(families):
    line = ls.parametric(ls.model("cholesky", "y1", "y2"), families, "ses")
    assert line.statistics["minus2ll"] == approx(PEERS["bivariate_parametric"]["minus2ll"], abs=0.01)
    target = line.statistics["moderator_mean"] + line.statistics["moderator_sd"]
    at_one_sd = ls.parametric(ls.model("cholesky", "y1", "y2"), families, "ses", targets=target)
    assert pick(at_one_sd, "A") == approx(PEERS["bivariate_parametric"]["A_at_one_sd"], rel=1e-3)


@pytest.mark.parametrize(
    ("case", "moderator", "options"),
    [("exponential", "ses", {"form": "exponential"}), ("extended_means", "x", {})],
)
def test_other_forms(case, moderator, options, families):
    found = ls.parametric(ls.model("ace", "y1"), families, moderator, **options).statistics
    assert (found["minus2ll"], found["parameters"]) == approx(tuple(PEERS[case].values()), abs=0.01)


def test_likelihood_ratio_is_the_difference_of_two_fits():
    data = twin_data(1, pairs=4000, e=lambda m: 0.5 + 0.03 * m)
    full, fewer = (
        ls.parametric(ACE, data, "m", moderate=chosen, standard_errors="normal")
        for chosen in (None, ["A", "c"])
    )
    test = full.tests.set_index("hypothesis").loc["no moderation of E"]
    assert test.chi2 == approx(fewer.minus2ll - full.minus2ll, abs=1e-3)
    assert test.wald == approx(test.chi2, rel=0.15)
    assert np.ptp(pick(fewer, "E")) == 0


def test_residualising_absorbs_a_bent_mean():
    frame = twins(1, pairs=20_000)
    data = ls.TwinData(frame.assign(y1=frame.y1 + np.cos(2 * frame.m), y2=frame.y2 + np.cos(2 * frame.m)))
    plain, residual = (ls.parametric(ACE, data, "m", targets=[0], residualise=flag) for flag in (False, True))
    assert pick(plain, "C") > 0.7 and pick(residual, "C") == approx(0.4, abs=0.04)
    assert pick(residual, "mean") == approx(1, abs=0.17)  # the smoother takes 14% off the top of this cosine
    assert pick(ls.parametric(ACE, data, "m", targets=[0], mean_degree=8), "C") == approx(0.4, abs=0.04)


def test_categorical(australian):
    result = ls.categorical(BMI, australian, "cohort")
    expected = OPENMX["cohort_ace_bmi"]
    assert pick(result, "A", "target").tolist() == list(expected)
    for quantity in ("A", "C", "E", "mean"):
        assert pick(result, quantity) == approx([row[quantity] for row in expected.values()], abs=1e-4)
    assert pick(result, "A", "n_eff") == approx([row["pairs"] for row in expected.values()])
    free = sum(row["minus2ll"] for row in expected.values())
    assert result.statistics["minus2ll"] == approx(free, abs=0.01)
    tests = result.tests.set_index("hypothesis")
    assert tests.chi2["equal components"] == approx(
        PEERS["cohort_equal_components"]["minus2ll"] - free, abs=0.01
    )
    assert tests.chi2["equal A"] == approx(PEERS["cohort_equal_A"]["minus2ll"] - free, abs=0.01)
    assert tests.df.tolist() == [3, 1, 1, 1, 1]


def test_cut_points(australian, frame):
    result = ls.categorical(BMI, australian, "age", cuts=[30, 50])
    middle = ls.fit(BMI, ls.TwinData(frame[(frame.age >= 30) & (frame.age < 50)]))
    assert pick(result, "E", "target").tolist() == ["below 30", "30 to below 50", "50 and up"]
    for column in ("estimate", "se"):
        assert pick(result, "E", column)[1] == approx(pick(middle, "E", column)[0], rel=1e-5)
