"""Small, seeded versions of the worst cells of scripts/operating.py, and scaled tests against lavaan's.

Each limit on a rate lies about three Monte Carlo errors from the nominal one.
"""

import sys

import numpy as np
import pytest
from helpers import ACE, ROBUST, ROOT, pick, twin_data, twins
from pytest import approx

import losem_sem as ls

sys.path.insert(0, str(ROOT / "scripts"))
import operating
from operating_designs import draw, study_3


def rates(design, pairs, analysis, sets):
    rows = [row for seed in range(sets) for row in operating.one_data_set(design, pairs, seed, [analysis])]
    return operating.cells(rows).set_index(["measure", "kind", "quantity"]).percent.sort_index()


@pytest.mark.parametrize("design", ["skewed", "real twins"])
@pytest.mark.simulation
def test_intervals_of_a_fit(design):
    found = rates(design, 1000, "fit", 150)["coverage"]
    assert found.min() >= 89.5 and found[:, "E"].max() <= 99


@pytest.mark.parametrize(
    ("design", "analysis"),
    [
        ("real twins", "parametric"),
        ("real twins", "categorical"),
        ("clusters", "categorical"),
        ("weights", "compare"),
        ("skewed", "compare"),
    ],
)
@pytest.mark.simulation
def test_size_of_likelihood_ratio_tests(design, analysis):
    found = rates(design, 600, analysis, 100 if analysis == "compare" else 60)["size"]
    assert found.max() <= 12 and 1 <= found.mean() <= 8


@pytest.mark.simulation
def test_flat_test_of_a_skewed_trait():
    tests = (ls.losem(ACE, draw("skewed", 1000, seed).data, "m", target_count=9).shape_tests() for seed in range(100))
    assert 0.005 <= np.mean([pick(table, "E", "p_value") <= 0.05 for table in tests]) <= 0.08


def test_scaled_tests_against_lavaan():
    """lavaan scales by the observed information and we by the expected, so the two agree only where the
    hypothesis nearly holds. Its own two forms differ by a quarter for E, and normal theory's by a factor of 2.5."""
    women = ls.example(mz="MZFF", dz="DZFF")
    dropped = ls.compare(women, "bmi").tests.set_index(["model", "against"]).chi2["AE", "ADE"]
    assert dropped == approx(ROBUST["ae_against_ade"]["at_restricted"], rel=0.1)
    tests = ls.categorical(ls.model("ae", "bmi"), women, "cohort").tests.set_index("hypothesis").chi2
    assert tests["equal A"] == approx(ROBUST["cohort_equal_A"]["at_restricted"], rel=0.1)
    assert tests["equal E"] == approx(ROBUST["cohort_equal_E"]["at_own"], rel=0.25)


def test_a_path_that_crosses_zero_is_tested():
    for seed in range(5):
        tests = ls.parametric(ACE, twin_data(seed, pairs=2000, a=lambda m: 0.1 + 0.6 * m), "m").tests
        assert (tests.p_value[:2] < 0.001).all()


def test_intervals_agree_with_standard_errors_away_from_bounds():
    table = ls.fit(ls.model("ace", "plain"), draw("skewed", 10_000, 1).data).components
    assert ((table.upper - table.lower) / table.se).to_numpy() == approx(2 * 1.96, rel=0.05)


def test_one_mz_pair_rules_out_little():
    data = twin_data(4, pairs=501, mz=1 / 501)
    result = ls.fit(ACE, data)
    assert set(result.components.status) == {"sparse"}
    # With the MZ pair nearly free to be anything, A can take all that DZ twins share: twice 1 − rDZ.
    reach = 2 * (1 - data.frame.y1[1:].corr(data.frame.y2[1:]))
    assert pick(result, "A_share") < 0.1 and pick(result, "A_share", "upper") > 0.85 * reach
    assert pick(ls.fit(ACE, data, intervals="wald"), "A_share", "upper") > 0.85 * reach


def test_paths_beside_a_bound_have_intervals_near_them(families):
    growth = """
        I =~ 1*y1 + 1*y2 + 1*y3 + 1*y4;  S =~ 0*y1 + 1*y2 + 2*y3 + 3*y4
        A1 =~ a11*I + a21*S; A2 =~ a22*S;  C1 =~ c11*I + c21*S; C2 =~ c22*S;  E1 =~ e11*I + e21*S; E2 =~ e22*S
        additive: A1 A2; shared: C1 C2; unique: E1 E2
    """
    table = ls.fit(ls.TwinModel(growth), families).parameters
    paths = table[table.label.isin(["a11", "a21", "c11", "c21", "e11", "e21"])]
    assert (table.estimate == 0).any() and ((paths.upper - paths.lower) / paths.se).max() < 6.5


@pytest.mark.simulation
def test_intervals_cover_the_true_curve_of_study_3():
    targets, covered, widths = np.linspace(-2, 2, 9), [], []
    for seed in range(100):
        table = ls.losem(ACE, draw("study 3", 1000, seed).data, "m", targets).components
        covered.append(
            (pick(table, "A", "lower") <= study_3(targets)[0]) & (study_3(targets)[0] <= pick(table, "A", "upper"))
        )
    assert np.mean(covered) >= 0.9 and np.mean(covered, axis=0).min() >= 0.75
    for seed in range(20):
        default, linear = (
            ls.losem(ACE, twin_data(seed), "m", targets, method) for method in ("detrended", "local-linear")
        )
        widths.append(
            [np.mean(pick(default, "E", "upper") - pick(default, "E", "lower")), 3.92 * pick(linear, "E", "se").mean()]
        )
    assert np.divide(*np.mean(widths, axis=0)) < 1.3


@pytest.mark.simulation
def test_power_for_a_where_c_is_at_zero():
    found = []
    for seed in range(60):
        data = twin_data(seed, pairs=2000, a=lambda m: 0.77 + 0.1 * m, c=0, e=0.4**0.5)
        curve = ls.losem(ACE, data, "m", target_count=11)
        tables = (curve.permutation_test(39, seed), curve.shape_tests(), curve.contrasts((-1.5, 1.5)))
        found.append([pick(table, "A", "p_value")[0] <= 0.05 for table in tables])
    permutation, flat, contrast = np.mean(found, axis=0)
    assert permutation > 0.6 and min(flat, contrast) > permutation - 0.12


@pytest.mark.simulation
def test_the_test_of_fit_of_a_skewed_trait():
    model = ls.model("ace", "plain")
    fits = (ls.fit(model, draw("skewed", 1000, seed).data, intervals="wald") for seed in range(200))
    assert 0.005 <= np.mean([result.statistics["p_value"] <= 0.05 for result in fits]) <= 0.095


@pytest.mark.simulation
def test_bands_hold_the_intervals_and_two_traits_at_a_bound_keep_their_size():
    rejected = []
    for seed in range(25):
        study = draw("two traits", 600, seed)
        curve = ls.losem(study.model("y"), study.data, "m", target_count=5)
        both = curve.bands().merge(curve.components, on=["target", "trait", "other_trait", "quantity"])
        assert not ((both.lower_x > both.lower_y + 1e-9) | (both.upper_x < both.upper_y - 1e-9)).any()
        rejected += list(curve.shape_tests().query("quantity in ['A', 'C']").p_value <= 0.05)
    assert np.mean(rejected) <= 0.1


def test_a_compact_kernel_between_the_values_of_a_moderator():
    frame = twins(1).assign(m=lambda f: np.digitize(f.m, [-1, 1]))
    table = ls.losem(ACE, ls.TwinData(frame), "m", [0, 0.5, 1], kernel="epanechnikov", bandwidth=0.3).components
    assert pick(table, "E", "status").tolist() == ["ok", "not identified", "ok"]


@pytest.mark.simulation
def test_no_slope_is_announced_that_its_test_does_not_find():
    for seed in range(25):
        line = ls.parametric(ACE, ls.TwinData(twins(seed, 400, c=0)), "m", target_count=2)
        slope = line.coefficients.set_index("label").loc["c:m"]
        assert slope.lower <= 0 <= slope.upper or line.tests.p_value[2] <= 0.05
