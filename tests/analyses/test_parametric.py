"""Purcell's model and the categorical model."""

import numpy as np
import pytest
from helpers import ACE, BMI, OPENMX, PEERS, REFERENCE, pick, twin_data, twins
from pytest import approx

import losem_sem as ls


def test_purcell(australian):
    case = OPENMX["purcell_bmi"]
    line = ls.parametric(BMI, australian, "age", mean_degree=1, targets=[row["target"] for row in case["targets"]])
    assert line.statistics["minus2ll"] == approx(case["minus2ll"], abs=0.01)
    for quantity in ("A", "C", "E", "mean"):
        assert pick(line, quantity) == approx([row[quantity] for row in case["targets"]], abs=1e-4)
    assert (pick(line, "C", "upper") > 0.005).all()


def test_quadratic(australian):
    found = ls.parametric(BMI, australian, "age", degree=2, mean_degree=2).statistics
    assert (found["minus2ll"], found["parameters"]) == approx(tuple(PEERS["quadratic"].values()), abs=0.01)


def test_bivariate(families):
    line = ls.parametric(ls.model("cholesky", "y1", "y2"), families, "ses", mean_degree=1)
    assert line.statistics["minus2ll"] == approx(PEERS["bivariate_parametric"]["minus2ll"], abs=0.01)
    target = line.statistics["moderator_mean"] + line.statistics["moderator_sd"]
    at_one_sd = ls.parametric(ls.model("cholesky", "y1", "y2"), families, "ses", targets=target, mean_degree=1)
    assert pick(at_one_sd, "A") == approx(PEERS["bivariate_parametric"]["A_at_one_sd"], rel=1e-4)


@pytest.mark.parametrize(
    ("case", "moderator", "options"), [("exponential", "ses", {"form": "exponential"}), ("extended_means", "x", {})]
)
def test_other_forms(case, moderator, options, families):
    found = ls.parametric(ls.model("ace", "y1"), families, moderator, mean_degree=1, **options).statistics
    assert (found["minus2ll"], found["parameters"]) == approx(tuple(PEERS[case].values()), abs=0.01)


def test_likelihood_ratio_is_the_difference_of_two_fits():
    data = twin_data(1, pairs=4000, e=lambda m: 0.5 + 0.03 * m)
    full, fewer = (
        ls.parametric(ACE, data, "m", moderate=chosen, standard_errors="normal") for chosen in (None, ["A", "c"])
    )
    test = full.tests.set_index("hypothesis").loc["no moderation of E"]
    assert test.chi2_normal == approx(fewer.minus2ll - full.minus2ll, abs=1e-3)
    assert np.ptp(pick(fewer, "E")) == 0


def test_bent_mean_passes_for_c_only_in_the_textbook_model():
    frame = twins(1, pairs=20_000)
    data = ls.TwinData(frame.assign(y1=frame.y1 + np.cos(2 * frame.m), y2=frame.y2 + np.cos(2 * frame.m)))
    assert pick(ls.parametric(ACE, data, "m", targets=[0], mean_degree=1), "C") > 0.7
    for options in ({}, {"residualise": True}, {"mean_degree": 8}):
        line = ls.parametric(ACE, data, "m", targets=[0], **options)
        assert [*pick(line, "C"), *pick(line, "mean")] == approx([0.4, 1], abs=0.04)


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
    assert tests.chi2_normal["equal components"] == approx(
        PEERS["cohort_equal_components"]["minus2ll"] - free, abs=0.01
    )
    assert tests.chi2_normal["equal A"] == approx(PEERS["cohort_equal_A"]["minus2ll"] - free, abs=0.01)
    assert tests.df.tolist() == [3, 1, 1, 1, 1]


def test_cut_points(australian, frame):
    result = ls.categorical(BMI, australian, "age", cuts=[30, 50], mean_degree=0)
    middle = ls.fit(BMI, ls.TwinData(frame[(frame.age >= 30) & (frame.age < 50)]))
    assert pick(result, "E", "target").tolist() == ["below 30", "30 to below 50", "50 and up"]
    for column in ("estimate", "se"):
        assert pick(result, "E", column)[1] == approx(pick(middle, "E", column)[0], rel=1e-5)


def test_equal_means_do_not_depend_on_a_covariates_origin():
    frame = twins(1, slope=0.3).assign(x=lambda f: np.sin(f.index))
    near, far = (
        ls.categorical(
            ls.model("ace", "y", covariates="x"), ls.TwinData(frame.assign(x=frame.x + origin)), "m", 0
        ).tests.iloc[-1]
        for origin in (0, 50)
    )
    assert near.chi2 > 30 and far.chi2 == approx(near.chi2)


def test_loadings_that_carry_the_components_are_tested_and_moderated():
    model = ls.model("common_pathway", "u", "v", "w", sources="AE")
    truth = dict.fromkeys(["a1", "e1", "as1", "as2", "as3", "es1", "es2", "es3", "l3_1"], 0.6) | {"l2_1": "1 + 0.3*m"}
    data = ls.simulate(model, truth, 2000, distribution=[-1, 0, 1]).data
    tests = ls.categorical(model, data, "m").tests.set_index("hypothesis").p_value
    assert tests["equal components"] < 1e-6 and tests["equal loadings"] < 1e-6
    assert pick(ls.parametric(model, data, "m", targets=[-1, 1], starts=3), "l2_1") == approx([0.7, 1.3], abs=0.15)


@pytest.mark.simulation
def test_small_c_is_covered():
    lines = [
        ls.parametric(ACE, twin_data(seed, a=0.5**0.5, c=0.1**0.5, e=0.4**0.5), "m", targets=[-1.5, 0, 1.5])
        for seed in range(60)
    ]
    assert np.mean([(pick(line, "C", "lower") <= 0.1) & (pick(line, "C", "upper") >= 0.1) for line in lines]) > 0.92


def test_moderator_that_differs_only_in_dz_pairs():
    frame = twins(1)
    own = frame.assign(m1=frame.m, m2=frame.m.where(frame.zygosity == "MZ", frame.m[::-1].to_numpy())).drop(columns="m")
    labels = ls.parametric(ACE, ls.TwinData(own), "m").coefficients.label
    assert [label for label in labels if "co-twin" in label] == ["mean y (DZ):co-twin m"]


def test_script_with_means_by_sex_has_slopes_by_sex(australian):
    script = (REFERENCE / "lavaan/five_groups.txt").read_text()
    model = ls.TwinModel(
        script.replace("bmi1 + bmi2 ~ b*age", ""), groups=["MZFF", "MZMM", "DZFF", "DZMM", "DZOS"], defaults="lavaan"
    )
    labels = ls.parametric(model, australian, "age", moderate=["ef", "em"], starts=1).coefficients.label
    assert {"mean bmi (mf):age", "mean bmi (mm):age"} <= set(labels)


@pytest.mark.simulation
def test_few_clusters_do_not_make_tests_liberal():
    p_values = []
    for seed in range(100):
        data = ls.TwinData(twins(seed).assign(school=np.arange(1000) % 20), cluster="school")
        p_values.append(ls.categorical(ACE, data, "m", [-0.5, 0.5]).tests.p_value[0])
    assert np.mean(np.array(p_values) <= 0.05) < 0.1
    alone = twins(1).assign(school=lambda f: np.where(f.m > 0, 0, f.index % 40 + 1))
    result = ls.categorical(ACE, ls.TwinData(alone, cluster="school"), "m", 0)
    assert np.isnan(pick(result, "E", "se")).tolist() == [False, True] and result.tests.p_value.isna().all()


def test_the_exponent_of_a_source_without_variance_may_be_anything():
    found = ls.parametric(ls.model("ace", "bmi"), ls.example("australian"), "age", form="exponential")
    coefficients = found.coefficients.set_index("label")
    assert coefficients.estimate["c:1"] == 0
    assert coefficients.loc["c:age", ["se", "lower", "upper"]].tolist() == [6, -6, 6]
