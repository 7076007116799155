"""Simulated twins have the moments that were asked for, and power follows theory."""

import numpy as np
import pytest
from helpers import ACE, pick
from pytest import approx
from scipy import stats

import losem_sem as ls
from losem_sem.simulation.functions import cornish_fisher

TRUTH = {"A": 0.5, "C": 0.25, "E": 0.25}


def test_moments_and_truth():
    twins = ls.simulate(
        ACE,
        {"a": lambda m: 0.7 + 0.2 * m, "C": "0.25", "e": 0.5, "m": 3},
        400_000,
        distribution=[-1, 1],
        main_effect=0.5,
        mz_share=0.25,
    )
    assert (twins.frame.zygosity == "MZ").mean() == 0.25
    for (zygosity, m), pairs in twins.frame.groupby(["zygosity", "m"], observed=True):
        a = (0.7 + 0.2 * m) ** 2
        shared = a * (1 if zygosity == "MZ" else 0.5) + 0.25
        assert pairs[["y_T1", "y_T2"]].cov().to_numpy() == approx(
            np.array([[a + 0.5, shared], [shared, a + 0.5]]), abs=0.02
        )
        assert pairs.y_T1.mean() == approx(3 + 0.5 * m, abs=0.02)
    truth = twins.truth_at([1])
    assert [pick(truth, quantity)[0] for quantity in ("A", "A_share", "mean")] == approx([0.81, 0.81 / 1.31, 3.5])


def test_any_model_can_be_recovered():
    model = ls.model("correlated_factors", "x", "y", sources="AE", covariates="z")
    values = {"VA1_1": 1, "VA1_2": -0.5, "VA2_2": 2, "VE1_1": 0.5, "VE1_2": 0.1, "VE2_2": 1, "x~z": 0.4}
    twins = ls.simulate(model, values, 60_000, missing=0.2)
    assert twins.frame.x_T1.isna().mean() == approx(0.2, abs=0.01)
    result = ls.fit(model, twins.data, intervals="wald")
    assert [pick(result, label)[0] for label in values] == approx(list(values.values()), abs=0.05)
    assert pick(twins.truth, "rA") == approx(-0.5 / 2**0.5)


def test_hidden_zygosity_sexes_and_thresholds():
    hidden = ls.simulate(ACE, TRUTH, 30_000, mz_share=1 / 3, hide_zygosity=True, sexes=True)
    assert "zygosity" not in hidden.frame
    assert (
        hidden.data.p_mz.max() == approx(0.5) == approx(ls.TwinData(hidden.frame, p_mz="weinberg").p_mz.max(), abs=0.02)
    )
    graded = ls.simulate(ACE, TRUTH, 30_000, thresholds=[0, 1])
    assert graded.frame.y_T1.value_counts(normalize=True, sort=False).to_numpy() == approx(
        [0.5, 0.341, 0.159], abs=0.01
    )
    assert pick(ls.fit(ACE, graded.data), "A_share") == approx(0.5, abs=0.05)


def test_kurtosis():
    for c, exact in {-2: -1.008, -1: -0.694, 0.5: 0.603, 1: 1.448, 2: 4.061}.items():
        assert 24 * cornish_fisher(exact) == approx(c, abs=0.005)
    assert ls.simulate(ACE, TRUTH, 400_000, kurtosis=1).frame.y_T1.kurt() == approx(1, abs=0.08)
    mz = ls.simulate(ACE, TRUTH, 400_000, difference_kurtosis=0.5, mz_share=1).frame
    assert (mz.y_T1 - mz.y_T2).kurt() == approx(0.5, abs=0.05)


def test_formulas_are_not_code():
    with pytest.raises(ls.LosemError, match="not a supported function"):
        ls.simulate(ACE, TRUTH | {"A": "exit(1)"})
    with pytest.raises(ls.SettingError, match="Give a true value for e"):
        ls.simulate(ACE, {"a": 1, "c": 1})


@pytest.mark.simulation
def test_power_to_drop_c_follows_theory():
    table = ls.power(ACE, {"A": 0.5, "C": "effect", "E": "0.5 - effect"}, 600, [0, 0.2], "drop-C", replicates=300).power
    # The estimate of C is about normal, with the variance of 2 rDZ − rMZ.
    se = np.sqrt((4 * (1 - 0.45**2) ** 2 + (1 - 0.7**2) ** 2) / 300)
    assert table.power.to_numpy() == approx([0.05, stats.norm.sf(1.645 - 0.2 / se)], abs=3 * table.se.max())
    assert table.se.to_numpy() == approx(np.sqrt(table.power * (1 - table.power) / 300).to_numpy())


def power_for_e(replicates, workers=1):
    truth = {"a": 0.6, "c": 0.6, "e": lambda m, effect: 0.7 + effect * m}
    options = {"permutations": 19, "curve": {"target_count": 5}, "replicates": replicates, "workers": workers}
    return ls.power(ACE, truth, 500, 0.13, ["permutation", "parametric"], **options)


def test_power_is_the_same_on_two_workers():
    one = power_for_e(3)
    assert one.power.equals(power_for_e(3, workers=2).power) and one.plot().axes


@pytest.mark.simulation
def test_power_is_high_only_for_the_source_that_changes():
    one = power_for_e(12)
    assert (pick(one.power, "E", "power") > 0.8).all() and (pick(one.power, "C", "power") < 0.35).all()
