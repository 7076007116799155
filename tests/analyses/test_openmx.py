"""Fits and curves against OpenMx's. Variances agree within 0.01% of the trait's variance, and −2LL within 0.01."""

import numpy as np
import pandas as pd
import pytest
from helpers import BMI, OPENMX, PEERS, REFERENCE, ROOT, pick
from pytest import approx

import losem_sem as ls

WAVES = ["y1", "y2", "y3", "y4"]


def agrees(result, expected, units=1.0, sources="ACE"):
    total = pick(result, "total") * units
    for source in sources:
        found = pick(result, source) if source in set(result.components.quantity) else 0
        assert np.all(np.abs(found * units - np.array(expected[source])) < 1e-4 * total), source


def by_target(case):
    return {key: np.ravel([row[key] for row in case["targets"]]) for key in case["targets"][0] if key != "se"}


@pytest.mark.parametrize("name", ["ace", "ade", "ae", "ce", "ace_direct"])
def test_univariate_fits(name, australian):
    result, expected = ls.fit(ls.model(name, "bmi", sex_means=False), australian), OPENMX[f"{name}_bmi"]
    if name == "ade":
        expected = expected | {"D": expected["C"], "C": 0}
    agrees(result, expected, sources="ACDE" if name == "ade" else "ACE")
    assert pick(result, "mean") == approx(expected["mean"], abs=1e-4)
    assert result.statistics["minus2ll"] == approx(expected["minus2ll"], abs=0.01)
    assert result.statistics["pairs"] == expected["pairs"]


def test_classic_mx_result(csv):
    result = ls.fit(BMI, ls.TwinData(csv, "zyg", mz=1, dz=3))
    agrees(result, {"A": 0.6173, "C": 0, "E": 0.1730})
    assert result.statistics["minus2ll"] == approx(4067.663, abs=0.01)


@pytest.mark.parametrize("name", ["ace", "ace_direct"])
def test_curves(name, australian):
    case = OPENMX[f"curve_{name}_bmi"]
    expected = by_target(case)
    curve = ls.losem(ls.model(name, "bmi", sex_means=False), australian, "age", expected["target"], method="published")
    agrees(curve, expected)
    assert pick(curve, "mean") == approx(expected["mean"], abs=1e-4)
    assert curve.statistics["bandwidth"] == approx(case["bandwidth"])
    assert curve.statistics["pairs"] == case["pairs"]
    for quantity in case["targets"][0].get("se", ()):
        assert pick(curve, quantity, "se") == approx([row["se"][quantity] for row in case["targets"]], rel=0.01)


@pytest.mark.parametrize("name", ["cholesky", "correlated_factors"])
def test_height_in_metres_beside_weight(name, australian, frame):
    model, expected, units = ls.model(name, "ht", "wt", sex_means=False), OPENMX["cholesky_ht_wt"], np.array([1e4, 1])
    result = ls.fit(model, australian)
    agrees(result, expected, units)
    jacobian = 2 * np.log(100) * frame[["ht1", "ht2"]].count().sum()
    assert result.statistics["minus2ll"] + jacobian == approx(expected["minus2ll"], abs=0.01)
    assert [*pick(result, "rA"), *pick(result, "rE")] == approx([expected["rA"], expected["rE"]], abs=1e-4)
    assert pick(result, "rC", "status") == ["undefined"]
    expected = by_target(OPENMX["curve_cholesky_ht_wt"])
    curve = ls.losem(model, australian, "age", expected["target"], method="published")
    agrees(curve, expected, np.tile(units, 7))
    assert pick(curve, "rA") == approx(expected["rA"], abs=1e-4)
    assert pick(curve, "rE") == approx(expected["rE"], abs=1e-4)


def test_profile_interval_of_heritability(australian):
    def limits(name):
        result = ls.fit(ls.model(name, "ht", sex_means=False), australian, standard_errors="normal")
        return np.concatenate([pick(result, "A_share", column) for column in ("lower", "estimate", "upper")])

    # With paths, OpenMx's search for the lower limit never leaves c = 0, and so finds the AE model's limit.
    stuck = OPENMX["ace_ht_h2_profile_95"]
    assert limits("ae") == approx([stuck["lbound"], stuck["estimate"], stuck["ubound"]], abs=3e-5)  # 0.05 in −2LL
    assert PEERS["height_profile"]["rise_at_stuck_limit"] < 3.84 - 0.5
    assert limits("ace") == approx([PEERS["height_profile"]["lower"], stuck["estimate"], stuck["ubound"]], abs=1e-5)


def test_profile_intervals_of_two_traits(families):
    result = ls.fit(ls.model("cholesky", "y1", "y2"), families, standard_errors="normal")
    assert result.settings["intervals"] == "profile"
    for quantity, expected in PEERS["profile"].items():
        found = [pick(result, quantity, column)[-(quantity == "E")] for column in ("lower", "estimate", "upper")]
        assert found == approx(expected, abs=1e-3), quantity  # mxCI stops within 0.05 of the critical −2LL


LIBRARY = {
    "cholesky": ls.model("cholesky", *WAVES),
    "direct": ls.model("ace_direct", *WAVES),
    "common_pathway": ls.model("common_pathway", *WAVES),
    "independent_pathway": ls.model("independent_pathway", *WAVES),
    "simplex": ls.model("simplex", *WAVES),
    "simplex_ae": ls.model("simplex", *WAVES, sources="AE"),
    "saturated": ls.model("saturated", "y1", "y2"),
    "siblings": ls.model("siblings", "y1", "y2"),
    "covariates": ls.model("ace", "y1", covariates=["x", "region"]),
}


@pytest.mark.parametrize("name", LIBRARY)
def test_library_models(name, families):
    result, expected = ls.fit(LIBRARY[name], families, intervals="wald"), PEERS[name]
    assert result.minus2ll == approx(expected["minus2ll"], abs=0.01)
    assert result.statistics["parameters"] == expected["parameters"]
    agrees(result, expected, sources=[source for source in "ACE" if source in expected])
    if "slopes" in expected:
        slopes = [pick(result, f"y1~{column}")[0] for column in ("x", "region[south]", "region[west]")]
        assert slopes == approx(expected["slopes"], abs=1e-4)


def test_correlated_factors_of_four_traits_are_the_cholesky_model(families):
    result = ls.fit(ls.model("correlated_factors", *WAVES), families, intervals="wald")
    assert result.minus2ll == approx(PEERS["cholesky"]["minus2ll"], abs=0.01)


@pytest.mark.parametrize("name", ["cholesky", "correlated_factors", "common_pathway", "independent_pathway", "simplex"])
def test_worked_files_are_the_library_models(name, families):
    worked = ls.TwinModel(ROOT / "models" / f"{name}.txt")
    generated = ls.model(name, *worked.traits)
    assert ls.fit(worked, families).minus2ll == approx(ls.fit(generated, families).minus2ll, abs=1e-3)


def test_dominance_in_two_traits(in_cm):
    result = ls.fit(ls.model("cholesky", "ht", "bmi", sources="ADE", sex_means=False), in_cm)
    assert result.minus2ll == approx(PEERS["cholesky_ade"]["minus2ll"], abs=0.01)
    agrees(result, PEERS["cholesky_ade"], sources="AE")


def test_half_siblings():
    result = ls.fit(ls.model("relatives", "y1"), ls.TwinData(REFERENCE / "families.csv", relatedness={"HS": 0.25}))
    assert result.minus2ll == approx(PEERS["relatives"]["minus2ll"], abs=0.01)
    agrees(result, PEERS["relatives"])


def test_sampling_weights():
    data = ls.TwinData(REFERENCE / "families.csv", mz="MZ", dz="DZ", weights="survey")
    result = ls.fit(ls.model("ace", "y1"), data)
    agrees(result, PEERS["weighted"])
    assert result.statistics["minus2ll"] == approx(PEERS["weighted"]["minus2ll"], abs=0.01)
    assert not {"aic", "p_value_normal"} & result.statistics.keys()


@pytest.mark.parametrize(
    "model", [ls.model("sex_limitation", "bmi"), ls.model(ROOT / "models/sex_limitation.txt", "bmi")]
)
def test_sex_limitation(model, australian):
    result, expected = ls.fit(model, australian), PEERS["sex_limitation"]
    assert result.minus2ll == approx(expected["minus2ll"], abs=0.01)
    table = result.components.set_index(["quantity", "group"]).estimate
    found = [table["A", "female"], table["A", "male"], table["E", "female"], *pick(result, "rA_opposite_sex")]
    assert found == approx([expected[key] for key in ("A_female", "A_male", "E_female", "r")], abs=1e-4)


def test_sex_limitation_of_two_traits(in_cm):
    result = ls.fit(ls.model("sex_limitation", "ht", "wt"), in_cm)
    assert result.minus2ll == approx(PEERS["sex_limitation_ht_wt"]["minus2ll"], abs=0.01)


def test_opposite_sex_pairs_in_any_order(frame):
    turned = frame.index % 2 == 0
    women = np.array([[code[2] in "FO", code[3] == "F"] for code in frame.zygosity])
    mixed = pd.DataFrame({"zygosity": frame.zygosity.str[:2]})
    mixed[["bmi1", "bmi2"]] = np.where(turned[:, None], frame[["bmi2", "bmi1"]], frame[["bmi1", "bmi2"]])
    mixed[["sex1", "sex2"]] = np.where(turned[:, None], women[:, ::-1], women) + 1
    result = ls.fit(ls.model("sex_limitation", "bmi"), ls.TwinData(mixed, sex="sex", female=2))
    assert result.minus2ll == approx(PEERS["sex_limitation"]["minus2ll"], abs=0.01)


def test_comparison_table(australian):
    result = ls.compare(australian, "bmi", sex_means=False)
    models, tests = result.models.set_index("model"), result.tests.set_index(["model", "against"])
    for name in ("ACE", "ADE", "AE", "CE"):
        assert models.minus2ll[name] == approx(OPENMX[f"{name.lower()}_bmi"]["minus2ll"], abs=0.01)
    assert models.aic["AE"] == approx(OPENMX["ae_bmi"]["minus2ll"] + 6, abs=0.01)
    assert models.bic["AE"] == approx(OPENMX["ae_bmi"]["minus2ll"] + 3 * np.log(3793), abs=0.01)
    assert tests.p_value["AE", "ACE"] == 1
    assert tests.p_value_normal["AE", "ADE"] == approx(0.000717 / 2, rel=0.01)  # half the tail of χ² = 11.443 on 1 df


def test_check_gives_twin_correlations_and_assumptions(frame):
    complete = frame.dropna(subset=["bmi1", "bmi2"]).assign(zygosity=frame.zygosity.str[:2])
    result = ls.check(ls.TwinData(complete), "bmi")
    found = result.correlations.set_index("group")
    for zygosity, pairs in complete.groupby("zygosity"):
        assert found.estimate[zygosity] == approx(pairs.bmi1.corr(pairs.bmi2), abs=1e-6)
        assert found.complete[zygosity] == len(pairs)
    assert result.assumptions.df.tolist() == [2, 1, 2, 1]
    # With every equality imposed, the saturated model is the direct ACE model.
    direct = ls.fit(ls.model("ace_direct", "bmi"), ls.TwinData(complete))
    assert result.assumptions.minus2ll.iloc[-1] == approx(direct.minus2ll, abs=1e-3)
    assert list(ls.check(ls.example(), "bmi").correlations.group) == ["MZ", "DZ", "MZF", "MZM", "DZF", "DZM", "DZOS"]
