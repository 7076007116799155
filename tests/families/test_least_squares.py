"""ULS, GLS and WLS against lavaan, and against semopy's objectives on plain data."""

import numpy as np
import pytest
import semopy
from helpers import ACE, OPENMX, pick, twin_data, twins
from pytest import approx
from scipy.optimize import minimize

import losem_sem as ls

ESTIMATORS = ["ULS", "GLS", "WLS"]


@pytest.mark.parametrize("estimator", OPENMX["least_squares"])
def test_against_lavaan(estimator, australian):
    """lavaan divides by n − 1, which in groups of 1,700 pairs is 0.06%."""
    result = ls.fit(ls.model("ace_direct", "bmi", sex_means=False), australian, engine="semopy", estimator=estimator)
    expected = OPENMX["least_squares"][estimator]
    assert [pick(result, name)[0] for name in "ACE"] == approx([*expected["est"].values()], abs=6e-4)
    assert [pick(result, name, "se")[0] for name in "ACE"] == approx([*expected["se"].values()], rel=0.01)
    assert result.sample["dropped"][f"not complete, as {estimator} needs"] == 224
    assert not {"minus2ll", "aic", "p_value_normal"} & result.statistics.keys()


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_optimum_is_that_of_plain_semopy(estimator):
    frame, groups = twins(3, a=0.7, c=0.5, e=0.5).rename(columns={"y1": "y_T1", "y2": "y_T2"}), []
    for zygosity, pairs in frame.groupby("zygosity"):
        plain = semopy.Model(ACE.semopy_syntax(zygosity), cov_diag=True)
        for label in "ace":
            plain.parameters[label].start = 0.5
        plain.load(pairs[["y_T1", "y_T2"]], cov=pairs[["y_T1", "y_T2"]].cov(ddof=0))
        plain.prepare_wls("WLS")
        groups.append((plain.objectives[estimator][0], len(pairs)))
    found = minimize(lambda x: sum(n * f(x) for f, n in groups), [0.5] * 3, method="Nelder-Mead", tol=1e-10)
    result = ls.fit(ACE, ls.TwinData(frame), engine="semopy", estimator=estimator)
    assert [pick(result, label)[0] for label in "ace"] == approx(np.abs(found.x), abs=1e-5)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_curves_and_categories_find_the_truth(estimator):
    data, how = (
        twin_data(2, pairs=20_000, a=lambda m: 0.7 + 0.2 * m, slope=0.5),
        {"engine": "semopy", "estimator": estimator},
    )
    curve = ls.losem(ACE, data, "m", [-1, 0, 1], "local-linear", **how)
    assert np.all(np.abs(pick(curve, "A") - [0.25, 0.49, 0.81]) < 3 * pick(curve, "A", "se"))
    assert pick(curve, "mean") == approx([-0.5, 0, 0.5], abs=0.03)
    assert pick(curve.permutation_test(19), "A", "p_value") == 0.05
    tests = ls.categorical(ACE, data, "m", [0], **how).tests.set_index("hypothesis").p_value
    assert tests["equal A"] < 0.001 and tests["equal E"] > 0.01


@pytest.mark.parametrize("estimator", ["GLS", "WLS"])
def test_intervals_at_the_edge_of_the_data_are_like_those_of_maximum_likelihood(estimator, australian):
    curves = (
        ls.losem(ls.model("ace", "bmi"), australian, "age", [17], engine="semopy", estimator=e)
        for e in ("ML", estimator)
    )
    likelihood, own = (pick(curve, "E", "upper") - pick(curve, "E", "lower") for curve in curves)
    assert own == approx(likelihood, rel=0.3)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_cross_validation_finds_a_wiggle(estimator):
    for seed in range(3):
        data = twin_data(seed, pairs=4000, e=lambda m: 0.6 + 0.4 * np.sin(3 * m))
        assert (
            ls.losem(ACE, data, "m", [0], bandwidth="cv", engine="semopy", estimator=estimator).statistics["bandwidth"]
            < 0.3
        )


def test_uls_refuses_traits_in_very_different_units(australian):
    with pytest.raises(ls.DataError, match="adjust"):
        ls.fit(ls.model("ae", "ht", "wt"), australian, engine="semopy", estimator="ULS")
