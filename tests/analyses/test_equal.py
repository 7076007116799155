"""Parameters held equal across targets, and the fit of a model along a curve."""

import numpy as np
import pandas as pd
import pytest
from helpers import ACE, MODERATION, pick, run, twin_data, twins
from pytest import approx

import losem_sem as ls

FACTOR = ls.TwinModel("F =~ 1*u + l2*v + l3*w; A =~ a*F; E =~ e*F; additive: A; unique: E")
TRUTH = {"a": "0.7 + 0.15*m", "e": 0.5, "l2": 0.8, "l3": 1.2} | {
    p.name: 0.3 for p in FACTOR.table().parameters if p.kind == "variance"
}


@pytest.fixture(scope="module")
def first_twins(twin_families):
    frame = twin_families[["zygosity", "ses", *(f"y{n}_T1" for n in range(1, 5))]].dropna()
    return ls.TwinData(frame.set_axis(["zygosity", "ses", "p", "q", "r", "s"], axis=1))


def test_joint_estimates_are_openmx_s(twin_families):
    model = ls.model("common_pathway", "y1", "y2", "y3", sources="AE")
    curve = ls.losem(model, ls.TwinData(twin_families), "ses", [-1, 0, 1], "published", 0.6, equal="loadings")
    for label, expected in zip(("l2_1", "l3_1"), MODERATION["joint"]["loadings"], strict=True):
        assert pick(curve, label) == approx([expected] * 3, rel=1e-4)
    assert pick(curve.components.query("trait == 'y1'"), "A") == approx(MODERATION["joint"]["A"], rel=1e-3)


def test_joint_estimates_are_sirt_s(first_twins):
    model = ls.TwinModel("F =~ p + l2*q + l3*r + l4*s; F ~~ v*F", groups=[["MZ", "DZ"]])
    curve = ls.losem(model, first_twins, "ses", [-1, 0, 1], "published", 0.6, equal="loadings")
    # sirt rounds each target's weight to whole people, and takes n − 1 over n of their covariances.
    for label, expected in MODERATION["sirt"].items():
        assert pick(curve, label) == approx(expected, rel=0.01 if label == "v" else 1e-3)


def test_standard_errors_are_the_jackknife_s():
    frame, settings = twins(1, 120, a=0.8, c=0.7, mz=0.5), ("m", [-1, 0, 1], "published", 0.8)
    curve = ls.losem(ACE, ls.TwinData(frame), *settings, equal="e")
    # The derivative in each pair's weight, which is what the sandwich adds up.
    nudged = (ls.TwinData(frame.assign(w=1 + 1e-2 * (np.arange(120) == pair)), weights="w") for pair in range(120))
    moves = [
        (ls.losem(ACE, data, *settings, equal="e").components.estimate - curve.components.estimate) / 1e-2
        for data in nudged
    ]
    assert curve.components.se.to_numpy() == approx(np.linalg.norm(moves, axis=0), rel=0.01)


@pytest.mark.parametrize("analysis", [ls.losem, pytest.param(ls.smooth, marks=pytest.mark.simulation)])
def test_the_test_finds_the_loading_that_changes(analysis):
    def p_values(truth, seed):
        curve = analysis(
            FACTOR, ls.simulate(FACTOR, truth, 1000, main_effect=0.3, seed=seed).data, "m", equal="loadings"
        )
        assert np.ptp(pick(curve, "l2")) == 0 and np.ptp(pick(curve, "a")) > 0.2
        return curve.tests.query("hypothesis == 'equal'").set_index("quantity").p_value

    broken = p_values(TRUTH | {"l2": "0.8 + 0.15*m"}, 1)
    assert max(broken["l2, l3"], broken["l2"]) < 0.001 and broken["l3"] > 0.01
    assert 0.3 < np.mean([p_values(TRUTH, seed)["l2, l3"] for seed in range(15)]) < 0.7


def test_further_steps_keep_them_equal():
    curve = ls.losem(ACE, twin_data(2, a=lambda m: 0.7 + 0.2 * m), "m", equal="E", target_count=9)
    assert np.ptp(pick(curve.bandwidths([0.5, 2]), "E")) == 0 and "E" not in set(curve.contrasts((-1, 1)).quantity)
    permuted = curve.permutation_test(39)
    assert "E" not in set(permuted.quantity) and pick(permuted, "A", "p_value") == [0.025]
    assert pick(curve.bootstrap(300), "E", "se") == approx(pick(curve, "E", "se"), rel=0.15)


def test_local_fit_is_lavaan_s(first_twins):
    model = ls.TwinModel("F =~ p + 1*q + r + s; r ~~ e*r; s ~~ e*s", groups=[["MZ", "DZ"]])
    found, expected = (
        ls.losem(model, first_twins, "ses", [1], "published", 0.6).fit_indices().iloc[0],
        MODERATION["local_fit"],
    )
    assert found.df == expected["df"]
    assert [found.cfi, found.rmsea] == approx([expected["cfi.robust"], expected["rmsea.robust"]], abs=0.005)


def test_local_fit_shows_where_a_model_is_wrong(tmp_path):
    twins(3, 6000, a=0.5, c=lambda m: 0.9 * (m > 0.5)).to_csv(file := tmp_path / "twins.csv", index=False)
    assert (
        run(
            f"curve {file} --model ae --trait y --moderator m --targets -1.5,1.5 --fit-indices --out {tmp_path / 'out'}"
        )
        == 0
    )
    saved = ls.load(tmp_path / "out")
    low, high = saved.fit_indices.itertuples()
    assert (
        low.p_value > 0.05 and low.rmsea < 0.03 and high.p_value < 1e-6 and high.rmsea > 0.1 and "fit" in saved.plots()
    )


def test_what_cannot_be_held_equal():
    data = twin_data(1)
    for options, message in [
        ({"equal": "x"}, "neither a source nor a free parameter"),
        ({"equal": "m"}, "follows the moderator's main effect"),
        ({"equal": "a", "engine": "semopy"}, "fits each target alone"),
    ]:
        with pytest.raises(ls.SettingError, match=message):
            ls.losem(ACE, data, "m", **options)
    with pytest.raises(ls.SettingError, match="nothing is left to change"):
        ls.smooth(ACE, data, "m", equal=list("ACE"))
    assert isinstance(ls.losem(ACE, data, "m", method="published", equal="m").tests, pd.DataFrame)
