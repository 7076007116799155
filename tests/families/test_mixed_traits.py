"""Ordinal, censored and continuous traits together, and thresholds in a whole pair's script."""

import numpy as np
import pandas as pd
import pytest
from helpers import ACE, LIABILITY, assert_recovers, cut, pick, run, twins
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import losem_sem as ls

CUTS = {"p": ("y1", [4.5, 5.8]), "q": ("y3", [5.5]), "r": ("y4", [4, 5])}


@pytest.fixture(scope="module")
def frame(twin_families):
    """As in scripts/peers/liability.R."""
    frame = twin_families.copy()
    for member in "123":
        for name, (trait, cuts) in CUTS.items():
            values = frame[f"{trait}_T{member}"]
            frame[f"{name}_T{member}"] = np.where(values.isna(), np.nan, np.digitize(values, cuts))
        frame[f"f_T{member}"] = frame[f"y1_T{member}"].clip(4.5)
    return frame


def fit(model, frame):
    return ls.fit(model, ls.TwinData(frame), intervals="wald")


def assert_matches(result, name, tolerance):
    for quantity in {"A_share", "C_share", "E_share", "rA", "rE"} & LIABILITY[name].keys():
        if any(LIABILITY[name][quantity]):
            assert pick(result, quantity) == approx(LIABILITY[name][quantity], abs=tolerance), quantity


@pytest.mark.parametrize(
    ("name", "model"),
    {
        "with_continuous": ls.model("ace", "p", "y2"),
        "two_ordinal": ls.model("ace", "p", "q"),
        "siblings": ls.model("siblings", "p"),
        "floor": ls.model("ace", "f", floor=4.5),
        "floor_with_continuous": ls.model("ace", "f", "y2", floor={"f": 4.5}),
    }.items(),
)
def test_the_full_likelihood_matches_openmx(frame, name, model):
    result = fit(model, frame)
    assert result.minus2ll == approx(LIABILITY[name]["minus2ll"], abs=0.01)
    assert_matches(result, name, 0.002)


def test_the_pairwise_likelihood_of_three_traits_is_near_openmx_and_has_no_aic(frame):
    result = fit(ls.model("ae", "p", "q", "r"), frame)
    assert pick(result, "A_share") == approx(LIABILITY["three_ordinal"]["A_share"], abs=0.02)
    # It is another estimator, so a correlation that 750 pairs pin down badly may differ by part of its error.
    for quantity in ("rA", "rE"):
        assert (
            np.abs(pick(result, quantity) - LIABILITY["three_ordinal"][quantity]) < pick(result, quantity, "se")
        ).all()
    assert "pairwise" in str(result) and np.isnan(result.statistics.get("aic", np.nan))


@pytest.mark.parametrize("name", ["factor", "scaled"])
def test_thresholds_and_scale_factors_mean_what_they_do_in_lavaan(frame, name):
    lavaan = LIABILITY[name]
    complete = frame.dropna(subset=[f"{trait}_T{twin}" for trait in lavaan["traits"] for twin in "12"])
    result = fit(ls.TwinModel(lavaan["script"], groups=["MZ", "DZ"]), complete)
    assert {label: pick(result, label)[0] for label in lavaan["estimates"]} == approx(lavaan["estimates"], abs=0.002)


@settings(max_examples=2)
@given(st.integers(0, 99), st.floats(0.01, 100))
def test_units_the_order_of_rows_and_twins_and_a_mirror_change_nothing(frame, seed, unit):
    expected = fit(ls.model("ae", "r", "f", floor={"f": 4.5}), frame)
    other = frame.sample(frac=1, random_state=seed)
    other = other.rename(columns=lambda name: name.replace("_T1", "_T0").replace("_T2", "_T1").replace("_T0", "_T2"))
    other[["f_T1", "f_T2"]] *= -unit
    other[["r_T1", "r_T2"]] = 2 - other[["r_T1", "r_T2"]]
    found = fit(ls.model("ae", "r", "f", ceiling={"f": -4.5 * unit}), other)
    for quantity in ("A_share", "rA", "rE"):
        for column in ("estimate", "se"):
            assert pick(found, quantity, column) == approx(pick(expected, quantity, column), abs=1e-3)


def test_a_few_whole_numbers_are_ordinal_by_default():
    data = ls.TwinData(cut(twins(1, 20_000, a=0.5**0.5, c=0.2**0.5, e=0.3**0.5), "y", [0.8, 1.6]))
    assert_recovers(ls.fit(ACE, data, intervals="wald"), "C_share", 0.2, 0.04)
    assert pick(ls.fit(ls.model("ace", "y", ordinal=False), data, intervals="wald"), "C_share") < 0.1


def test_a_scale_of_forty_categories_gives_what_its_liability_does():
    frame = twins(2, 3000)
    coarse = fit(ls.model("ace", "y", ordinal=True), cut(frame, "y", np.linspace(-2, 2, 39)))
    assert pick(coarse, "A_share") == approx(pick(fit(ACE, frame), "A_share"), abs=0.015)


@pytest.mark.parametrize("analysis", [ls.losem, ls.smooth, ls.parametric])
@pytest.mark.parametrize("censored", [False, True])
def test_a_change_in_e_alone_is_told_from_a_change_in_a(analysis, censored):
    frame = twins(4, 12_000, a=0.5**0.5, c=0.2**0.5, e=lambda m: 0.54 + 0.1 * m, slope=0.3)
    frame = frame.assign(**frame[["y1", "y2"]].clip(-0.4)) if censored else cut(frame, "y", [-0.8, 0, 0.8])
    result = analysis(ls.model("ace", "y", floor=-0.4 if censored else None), ls.TwinData(frame), "m", targets=[-1, 1])
    unit = 1 if censored else 1 + 0.3**2  # a liability's variance in the whole sample
    assert_recovers(result, "E", np.array([0.44, 0.64]) ** 2 / unit, 0.03)
    assert_recovers(result, "A", 0.5 / unit, 0.08)


def test_a_censored_fit_undoes_the_bias_of_a_floor_that_check_points_out():
    frame = twins(4, 8000)
    data = ls.TwinData(frame.assign(**frame[["y1", "y2"]].clip(0)))
    ends = ls.check(data, "y").ends.set_index("end")
    assert ends.pile_up["floor"] and ends.share["floor"] == approx(0.5, abs=0.02)
    assert "floor=0" in str(ls.check(data, "y"))
    assert_recovers(ls.fit(ls.model("ace", "y", floor=0), data), "total", 1, 0.03)
    assert pick(ls.fit(ACE, data), "total") < 0.4


def test_ordinal_traits_take_partly_unknown_zygosity_and_refuse_wholly_unknown():
    frame = cut(twins(5, 9000), "y", [-0.5, 0.5]).sample(frac=1, random_state=1)
    partly = frame.assign(zygosity=frame.zygosity.where(np.arange(9000) < 5000))
    assert_recovers(ls.fit(ACE, ls.TwinData(partly, zygosity="zygosity", p_mz=1 / 3)), "A_share", 0.4, 0.05)
    with pytest.raises(ls.DataError, match="cannot tell MZ from DZ"):
        ls.fit(ACE, ls.TwinData(frame.drop(columns="zygosity"), p_mz=1 / 3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"floor": 3, "ceiling": 1}, "below its ceiling"),
        ({"floor": {"z": 0}}, "no trait here"),
        ({"floor": 50}, "Under ten scores"),
        ({"floor": "low"}, "must be a number"),
        ({"floor": 0, "scale": "normal"}, "measured scale"),
        ({"ordinal": True}, "limit for an ordinal trait"),
    ],
)
def test_limits_that_cannot_be_meant_are_refused(options, message):
    with pytest.raises(ls.LosemError, match=message):
        fit(ls.model("ace", "y", **options), twins(6))


def test_an_ordinal_trait_has_no_floor():
    with pytest.raises(ls.ModelError, match="no floor or ceiling"):
        fit(ls.model("ace", "y", ordinal=True, floor=1), cut(twins(6), "y", [-1, 0, 1]))


def test_simulate_makes_mixed_and_censored_traits():
    model = ls.model("ae", "p", "f", floor={"f": -0.3})
    truth = {"a1_1": 0.8, "e1_1": 0.6, "a2_1": 0.4, "a2_2": 0.4, "e2_1": 0, "e2_2": 0.68**0.5}
    made = ls.simulate(model, truth, 4000, thresholds={"p": [0, 1]}, seed=1)
    assert made.frame.f_T1.min() == -0.3 and made.frame.p_T1.nunique() == 3
    assert_recovers(fit(model, made.frame), "A_share", [0.64, 0.32], 0.03)


def test_the_command_line_takes_each_traits_options(frame, tmp_path):
    frame.to_csv(file := tmp_path / "twins.csv", index=False)
    assert not run(
        f"fit {file} --trait f --trait y2 --floor f=4.5 --intervals wald --no-plots --out {tmp_path / 'out'}"
    )
    assert_matches(pd.read_csv(tmp_path / "out" / "components.csv"), "floor_with_continuous", 0.002)


def test_a_curve_of_ordinal_traits_reaches_a_singular_e():
    own = {"1_1": 0.6, "2_1": 0.3, "2_2": 0.5, "3_1": 0.3, "3_2": 0.2, "3_3": 0.5}
    truth = {f"{source}{cell}": value for source in "ae" for cell, value in own.items()} | {"e3_3": 0.05, "e3_2": 0.5}
    model = ls.model("ae", "x", "y", "z")
    curve = ls.losem(model, ls.simulate(model, truth, 1500, thresholds=[0], seed=1).data, "m", target_count=9)
    assert (pick(curve, "e3_3") < 0.002).any()
    assert pick(curve, "A_share").reshape(9, 3).mean(axis=0) == approx([0.5, 0.5, 0.38 / 0.72], abs=0.1)
