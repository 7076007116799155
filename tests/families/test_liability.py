"""Binary and ordinal traits on the liability scale."""

import numpy as np
import pandas as pd
import pytest
from helpers import ACE, BMI, ORDINAL, PEERS, cut, pick, twins
from pytest import approx
from scipy import stats

import losem_sem as ls

THREE = ls.model("ace", "bmi", ordinal=True, sex_means=False)


@pytest.fixture(scope="module")
def graded(frame):
    return ls.TwinData(cut(frame, "bmi", [21.5, 22.5]))


def shares_and_thresholds(result):
    return np.column_stack([pick(result, name) for name in ("A_share", "C_share", "threshold1", "threshold2")])


def test_fit_and_curve_agree_with_openmx(graded):
    result, curve = ls.fit(THREE, graded), ls.losem(THREE, graded, "age", [25, 40, 60], "published")
    assert result.statistics["minus2ll"] == approx(ORDINAL["ace"]["minus2ll"], abs=0.01)
    for found, rows in ((result, [ORDINAL["ace"]]), (curve, ORDINAL["curve"])):
        expected = [[row["A_share"], row["C_share"], *row["thresholds"]] for row in rows]
        assert shares_and_thresholds(found) == approx(np.array(expected), abs=1e-4)
    assert pick(result, "a") ** 2 + pick(result, "e") ** 2 == approx(1)
    assert set(curve.components.quantity) == {"A_share", "C_share", "E_share", "prevalence1", "prevalence2"}
    assert "Only shares are reported" in curve.summary()


def test_covariates_parametric_and_nested_models_agree_with_openmx(families):
    def data(*at):
        return ls.TwinData(cut(families.frame, "y1", at))

    result, expected = (
        ls.fit(ls.model("ace", "y1", ordinal=True, covariates="ses"), data(4.5, 5.5, 6.3)),
        PEERS["ordinal_covariate"],
    )
    assert result.minus2ll == approx(expected["minus2ll"], abs=0.01)
    found = [pick(result, name)[0] for name in ("A_share", "y1~ses", "threshold1", "threshold2", "threshold3")]
    assert found == approx([*expected["A"], expected["slope"], *expected["thresholds"]], abs=1e-4)
    assert ls.compare(data(5.8), "y1").models.set_index("model").minus2ll["AE"] == approx(
        PEERS["ordinal_ae"]["minus2ll"], abs=0.01
    )
    assert ls.parametric(ls.model("ace", "y1"), data(5.2), "ses", mean_degree=1).minus2ll == approx(
        PEERS["ordinal_parametric"]["minus2ll"], abs=0.01
    )


def test_check(families):
    pairs = cut(families.frame, "y1", [5.8]).dropna(subset=["y1_T1", "y1_T2"])
    row = ls.check(ls.TwinData(pairs), "y1").correlations.iloc[0]
    affected = pairs.query("zygosity == 'MZ'")[["y1_T1", "y1_T2"]].sum(axis=1)
    assert row.estimate == approx(PEERS["tetrachoric_mz"], abs=1e-4)
    assert row.prevalence == approx(affected.mean() / 2)
    assert row.probandwise == approx(2 * (affected == 2).sum() / affected.sum())


@pytest.mark.parametrize("at", [[stats.norm.ppf(0.95)], np.linspace(-1.9, 1.9, 8)])
def test_recovers_a_simulated_truth(at):
    result = ls.fit(ls.model("ace", "y", ordinal=True), ls.TwinData(cut(twins(1, pairs=200_000), "y", at)))
    for quantity, truth in (("A_share", 0.4), ("C_share", 0.4), ("threshold1", at[0]), (f"threshold{len(at)}", at[-1])):
        assert abs(pick(result, quantity) - truth) < 3 * pick(result, quantity, "se") < 0.06


def test_changing_prevalence_is_not_mistaken_for_c():
    data = ls.TwinData(cut(twins(1, pairs=300_000, slope=0.8), "y", [1.0]))
    default, published = (
        ls.losem(ACE, data, "m", [-0.5, 0.5, 1.5], method, bandwidth=0.5) for method in ("detrended", "published")
    )
    assert pick(default, "C_share").mean() == approx(0.4, abs=0.025) and pick(published, "C_share").mean() > 0.44
    assert pick(default, "prevalence") == approx(stats.norm.cdf(0.8 * np.array([-0.5, 0.5, 1.5]) - 1), abs=0.006)


def test_permutation_test_finds_changing_shares():
    data = ls.TwinData(cut(twins(1, pairs=5000, e=lambda m: np.exp(0.6 * m - 0.5), slope=0.3), "y", [0.5]))
    curve = ls.losem(ACE, data, "m", [-1, 0, 1])
    assert pick(curve.permutation_test(19), "E_share", "p_value") == 0.05
    assert ls.categorical(ACE, data, "m", cuts=[0]).tests.p_value[0] < 1e-6


@pytest.mark.parametrize("method", ["detrended", "published", "local-linear"])
@pytest.mark.parametrize("at", [[2.0], [-2.6, -1, 0, 0.02, 2.5]])
def test_empty_cells_give_an_estimate_or_a_status(method, at):
    data = ls.TwinData(cut(twins(3, pairs=300, a=0.9, e=0.1, slope=0.8), "y", at))
    table = ls.losem(
        ls.model("ace", "y", ordinal=True), data, "m", method=method, kernel="epanechnikov", target_count=15
    ).components
    assert (table.estimate.notna() == table.status.isin(["ok", "sparse"])).all()
    assert table.estimate.dropna().between(0, 1).all() and (table.status != "ok").any()


def test_ordinal_is_the_default_for_two_values_and_ordered_categories(frame, graded):
    binary = cut(frame, "bmi", [22.5])
    result = ls.fit(BMI, ls.TwinData(binary))
    assert "liability-threshold model" in result.summary()
    assert (
        pick(ls.fit(ls.model("ace", "bmi", ordinal=False), ls.TwinData(binary)), "A_share")
        < pick(result, "A_share") - 0.15
    )
    spelled = binary.assign(**{c: binary[c].map({0: "No", 1: "yes"}) for c in ("bmi1", "bmi2")})
    assert ls.fit(BMI, ls.TwinData(spelled)).minus2ll == approx(result.minus2ll)
    words = ["none", "mild", "severe"]
    texts = graded.frame.assign(**{c: graded.frame[c].map(dict(enumerate(words))) for c in ("bmi1", "bmi2")})
    with pytest.raises(ls.DataError, match="lowest to highest"):
        ls.fit(BMI, ls.TwinData(texts))
    ordered = texts.astype(dict.fromkeys(["bmi1", "bmi2"], pd.CategoricalDtype(words, ordered=True)))
    in_syntax = ls.TwinModel(BMI.syntax + "\nordinal: bmi", sex_means=False)
    for model, data in (
        (BMI, ordered),
        (ls.model("ace", "bmi", ordinal=words, sex_means=False), texts),
        (in_syntax, graded.frame),
    ):
        assert ls.fit(model, ls.TwinData(data)).minus2ll == approx(ORDINAL["ace"]["minus2ll"], abs=0.01)


def test_each_sex_has_its_own_trend():
    frame = twins(1, pairs=100_000).assign(women=lambda f: f.index % 2 == 0)
    slope = np.where(frame.women, 0.6, -0.6) * frame.m
    frame = frame.assign(
        y1=frame.y1 + slope, y2=frame.y2 + slope, zygosity=frame.zygosity + np.where(frame.women, "F", "M")
    )
    curve = ls.losem(ls.model("sex_limitation", "y"), ls.TwinData(cut(frame, "y", [0.5])), "m", [0.5], bandwidth=0.7)
    assert pick(curve, "C_share") == approx([0.4, 0.4], abs=0.045)
    assert pick(curve, "prevalence") == approx(stats.norm.cdf([-0.2, -0.8]), abs=0.01)


def test_twins_who_never_differ():
    frame = cut(twins(1, pairs=200), "y", [0.5])
    result = ls.fit(ACE, ls.TwinData(frame.assign(y2=frame.y2.where(frame.zygosity == "DZ", frame.y1))))
    assert pick(result, "E_share") < 1e-6


def test_bands_and_flat_test_of_e_hold_where_cases_are_rare():
    model, covered, rejected = ls.model("ace", "y"), 0, 0
    for seed in range(30):
        design = {"main_effect": 0.6, "mz_share": 1 / 3, "thresholds": 1.2, "seed": seed}
        twins = ls.simulate(model, {"A": 0.4, "C": 0.4, "E": 0.2}, 2000, **design)
        curve = ls.losem(model, twins.data, "m", target_count=9)
        band = curve.bands().query("quantity == 'E_share'")
        covered += not ((band.lower > 0.2) | (band.upper < 0.2)).any()
        rejected += curve.shape_tests().query("quantity == 'E_share'").p_value.iloc[0] <= 0.05
    assert covered >= 26 and rejected <= 4  # nominal rates break each limit 2% of the time


def test_a_binary_trait_with_a_covariate_gets_profile_intervals():
    data = ls.TwinData(cut(twins(2, 1500), "y", [0.3]))
    assert ls.fit(ls.model("ace", "y", covariates="m"), data).settings["intervals"] == "profile"


def test_a_vanished_path_of_one_sex_has_an_error_within_the_liabilitys_sd():
    data = ls.TwinData(cut(ls.example("australian").frame, "bmi", [21]), codes={"DZOS": "DZFM"})
    path = ls.fit(ls.model("sex_limitation", "bmi"), data).parameters.set_index("label").loc["c1_f"]
    assert (path.estimate, path.se) == (0, 1)
