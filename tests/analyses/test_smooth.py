"""Smooth curves against known truths, and against fits that they must reduce to."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import ACE, ROOT, assert_recovers, cut, pick, run, twin_data, twins
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import losem_sem as ls

AT = np.array([-1.5, 0, 1.5])


def bump(m):
    return np.sqrt(0.3 + 0.5 * np.exp(-2 * m**2))


def test_each_source_gets_the_smoothness_that_it_has():
    curve = ls.smooth(ACE, twin_data(1, pairs=40_000, a=bump, e=lambda m: np.sqrt(0.3 + 0.05 * m), slope=0.5), "m", AT)
    assert pick(curve, "A") == approx(bump(AT) ** 2, abs=0.04)
    assert pick(curve, "C") == approx([0.4] * 3, abs=0.03)
    assert pick(curve, "E") == approx(0.3 + 0.05 * AT, abs=0.015)
    assert pick(curve, "mean") == approx(0.5 * AT, abs=0.03)
    degrees = curve.smoothness.set_index("source").df
    assert degrees.A > 5 and degrees.C < 2 and 1.9 < degrees.E < 3
    p_values = curve.tests.set_index(["quantity", "hypothesis"]).p_value
    assert max(p_values["A", "straight line"], p_values["E", "flat"]) < 0.001
    assert min(p_values["C", "flat"], p_values["E", "straight line"]) > 0.05


@pytest.mark.simulation
def test_it_has_little_over_half_the_error_of_the_published_method(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from curve_error import one_data_set

    rows = [row for seed in range(80) for row in one_data_set("random", seed, ["smooth", "losem, published"])]
    found = pd.DataFrame(rows).groupby("method")[["error", "coverage"]].mean()
    assert found.error["smooth"] < 0.65 * found.error["losem, published"]
    assert found.coverage["smooth"] > 92


def test_with_two_values_and_a_large_difference_it_is_the_fit_to_each():
    parts = [
        twins(seed, 20_000, a=a, c=c, e=e).assign(m=seed)
        for seed, (a, c, e) in enumerate([(1, 0.4, 0.5), (0.5, 0.9, 0.8)])
    ]
    curve = ls.smooth(ACE, ls.TwinData(pd.concat(parts)), "m", [0, 1])
    for target, part in enumerate(parts):
        own, fit = curve.components.query(f"target == {target}"), ls.fit(ACE, ls.TwinData(part), intervals="wald")
        assert np.abs((own.estimate.to_numpy() - fit.components.estimate) / fit.components.se).max() < 0.4
        assert own.se.to_numpy()[:-1] == approx(fit.components.se.to_numpy()[:-1], rel=0.05)


def test_variances_stay_in_range_and_keep_an_interval():
    for seed in range(5):
        table = ls.smooth(ACE, twin_data(seed, a=0.8, c=lambda m: np.sqrt(np.maximum(-0.2 * m, 0))), "m").components
        table = table.query("quantity != 'mean'")
        assert (table.status == "ok").all() and table.lower.min() >= 0 and (table.upper - table.lower).min() > 0.01
    bounded = ls.TwinModel(ACE.syntax + "\nbound(0.5, 0.7): a")
    paths = pick(ls.smooth(bounded, twin_data(1, pairs=8000, a=lambda m: 0.6 + 0.2 * m), "m"), "a")
    assert (paths.min(), paths.max()) == approx((0.5, 0.7), abs=0.01) and 0.5 <= paths.min() < paths.max() <= 0.7


def test_targets_only_say_where_it_is_read():
    data = twin_data(2, a=bump)
    one, many = (ls.smooth(ACE, data, "m", targets) for targets in ([0.5], [1, 0.5, -1]))
    pd.testing.assert_frame_equal(one.components, many.components.query("target == 0.5").reset_index(drop=True))
    pd.testing.assert_frame_equal(one.tests, many.tests)
    assert list(one.components) == list(ls.losem(ACE, data, "m", [0.5]).components)
    assert many.semopy_model("MZ", 0.2).calc_sigma()[0][0, 0] == approx(
        pick(ls.smooth(ACE, data, "m", [0.2]), "total")[0]
    )


@pytest.mark.simulation
def test_tests_find_the_source_that_changes_and_no_other():
    found = []
    for seed in range(60):
        frame = twins(seed, a=0.6, c=lambda m: 0.6 + 0.2 * np.tanh(2 * m), slope=0.5)
        found.append(
            ls.smooth(ACE, ls.TwinData(frame), "m", [0]).tests.query("hypothesis == 'flat'").p_value[:3] < 0.05
        )
    a, c, e = np.mean(found, axis=0)
    assert c > 0.6 and max(a, e) < 0.12


def test_the_mean_has_the_errors_of_a_regression():
    curve = ls.smooth(ACE, twin_data(3, pairs=4000, slope=0.3), "m")
    change = curve.contrasts((-1, 1)).query("quantity == 'mean'").iloc[0]
    # A pair's mean has a variance of about 0.83, so twice the slope has a standard error of 2 √(0.83 / 4000).
    assert change.se == approx(0.029, rel=0.3) and change.lower < 0.6 < change.upper


@pytest.mark.parametrize(
    "kind", ["ordinal", pytest.param("mixture", marks=pytest.mark.simulation), "missing", "weights", "two traits"]
)
def test_every_kind_of_data(kind):
    frame, other = twins(4, 30_000, a=lambda m: 0.8 + 0.15 * m, c=0.4, e=0.4, slope=0.3), twins(5, 30_000)
    model, options, random = ACE, {}, np.random.default_rng(0)
    if kind == "ordinal":
        frame, model = cut(frame, "y", [0, 1]), ls.model("ace", "y", ordinal=True)
    elif kind == "mixture":
        frame, options = frame.drop(columns="zygosity"), {"p_mz": 1 / 3}
        model = ls.model("ace", "y", scale="measured")  # on which the truth is known
    elif kind == "missing":  # at random, given the co-twin
        frame = frame.assign(x1=other.y1, x2=other.y2, y1=frame.y1 + other.y1, y2=frame.y2 + other.y2)
        frame, model = frame.assign(y2=frame.y2.mask(frame.y1 > 1)), ls.model("ace", "y", covariates="x")
    elif kind == "weights":  # that undo a selection on the trait
        chance = np.where((frame.y1 - frame.y2).abs() > 0.7, 0.3, 1)
        frame, options = frame.assign(w=1 / chance)[random.random(len(frame)) < chance], {"weights": "w"}
    else:
        frame, model = frame.assign(z1=other.y1 + frame.y1, z2=other.y2 + frame.y2), ls.model("ace", "y", "z")
    curve = ls.smooth(model, ls.TwinData(frame, **options), "m", AT)
    a = (0.8 + 0.15 * AT) ** 2
    assert pick(curve.components.query("trait == 'y'"), "A_share") == approx(a / (a + 0.32), abs=0.07)
    assert pick(curve.tests, "E_share", "p_value")[0] < 0.001
    assert ("sensitivity" in curve.tables) == (kind == "mixture") and all(len(table) for table in curve.tables.values())


def test_copies_in_a_cluster_add_nothing():
    frame = twins(6, a=bump).assign(school=np.arange(1000))
    once = ls.smooth(ACE, ls.TwinData(frame), "m", AT).components
    thrice = ls.smooth(ACE, ls.TwinData(pd.concat([frame] * 3), cluster="school", double_entered=False), "m", AT)
    assert pick(thrice, "A") == approx(pick(once, "A"), abs=0.02)
    assert pick(thrice, "A", "se") == approx(pick(once, "A", "se"), rel=0.1)


def test_each_twin_follows_their_own_moderator():
    truth = {"a": "0.7 + 0.2*m", "c": 0.5, "e": 0.5}
    drawn = ls.simulate(ACE, truth, 30_000, moderator_correlations=(0.5, 0.25), main_effect=0.6)
    curve = ls.smooth(ACE, drawn.data, "m", AT)
    assert_recovers(curve, "A", (0.7 + 0.2 * AT) ** 2, se=0.04)
    assert [*pick(curve, "C"), *pick(curve, "E")] == approx([0.25] * 6, abs=0.03)


@given(seed=st.integers(0, 10**6))
def test_swapping_twins_reordering_rows_and_mirroring_the_moderator(seed):
    truth, random = {"a": "0.7 + 0.1*m", "c": 0.5, "e": 0.5}, np.random.default_rng(seed)
    frame = ls.simulate(ACE, truth, 600, moderator_correlations=(0.6, 0.4), missing=0.1, seed=seed).frame
    other, turned = frame.copy(), random.random(600) < 0.5
    other.loc[turned, ["y_T1", "m_T1", "y_T2", "m_T2"]] = frame.loc[turned, ["y_T2", "m_T2", "y_T1", "m_T1"]].to_numpy()
    other = other.assign(m_T1=-other.m_T1, m_T2=-other.m_T2).sample(frac=1, random_state=1)
    first, second = (ls.smooth(ACE, ls.TwinData(each), "m", at) for each, at in ((frame, AT), (other, -AT)))
    for column in ("estimate", "se", "lower", "upper"):
        assert second.components[column].to_numpy() == approx(first.components[column].to_numpy(), abs=2e-3)


def test_steps_files_and_command(tmp_path, capsys):
    twins(7, a=bump).to_csv(file := tmp_path / "twins.csv", index=False)
    steps = "--bands --contrast -1,0 --bootstrap 20 --parametric 1"
    assert run(f"smooth {file} --trait y --moderator m --target-count 9 {steps} --out {tmp_path / 'out'}") == 0
    saved, curve = (
        ls.load(tmp_path / "out"),
        pickle.loads(pickle.dumps(ls.smooth(ACE, ls.TwinData(file), "m", target_count=9))),
    )
    for name in ("components", "tests", "smoothness"):
        pd.testing.assert_frame_equal(saved.tables[name], curve.tables[name], check_dtype=False)
    assert (curve.bands().lower <= curve.components.lower + 1e-9).all() and saved.bootstrap.failed.sum() == 0
    assert (
        set(saved.plots()) == {"components", "shares", "bands", "rescaling", "overlay", "beside"}
        and "Degrees of freedom" in capsys.readouterr().out
    )
    assert "Minka" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_too_many_coefficients_are_refused():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 22)))
    frame.columns = ["u", "v", *(f"t{n}_T{twin}" for n in range(10) for twin in (1, 2))]
    data = ls.TwinData(frame.assign(zygosity=["MZ", "DZ"] * 200), trust_zygosity=True)
    with pytest.raises(ls.SettingError, match="coefficients; the limit is 2,000"):
        ls.smooth(ls.model("cholesky", *(f"t{n}" for n in range(10))), data, ["u", "v"])


def test_a_source_that_is_held_at_zero_does_not_change():
    for seed in range(3):
        frame = twins(seed, 3000, a=0.8, c=0, e=0.6, mz=0.5)
        frame.loc[frame.zygosity == "DZ", "y2"] = frame.y2.sample(frac=1, random_state=seed).to_numpy()[1500:]
        curve = ls.smooth(ACE, ls.TwinData(frame), "m", target_count=5)
        assert pick(curve.tests, "C", "p_value").tolist() == [1, 1]
        assert curve.contrasts().query("quantity == 'A_share'")[["lower", "upper"]].abs().max(axis=None) <= 1
