"""Purcell's bivariate model, in which the moderator is the first trait."""

import numpy as np
import pytest
from helpers import MODERATION, assert_recovers, pick, twins
from pytest import approx

import losem_sem as ls

MODEL, AT = ls.model("cholesky", "x", "y"), np.array([-1.0, 1.0])
CONSTANT = {
    "a1_1": 0.6,
    "c1_1": 0.5,
    "e1_1": 0.6,
    "a2_1": 0.3,
    "c2_1": 0.2,
    "e2_1": 0.1,
    "a2_2": 0.6,
    "c2_2": 0.4,
    "e2_2": 0.5,
}


@pytest.mark.parametrize("sources", ["ACE", "ADE"])
def test_against_openmx(sources, twin_families):
    frame, expected = twin_families.dropna(subset=["y1_T1", "y1_T2"]), MODERATION["bivariate"][sources]
    values = frame[["y1_T1", "y1_T2"]].to_numpy()
    model, at = ls.model("cholesky", "y1", "y2", sources=sources), values.mean() + AT * values.std(ddof=1)
    line = ls.parametric(model, ls.TwinData(twin_families), "y1", targets=at)
    assert line.statistics["pairs"] == expected["pairs"] and line.minus2ll == approx(expected["minus2ll"], abs=1e-3)
    for quantity in ("rA", "rE", "E"):
        assert pick(line, quantity)[[1, 3] if quantity == "E" else slice(None)] == approx(expected[quantity], abs=1e-3)


def test_simulated_twins_follow_the_paths():
    """The covariance of y with x² is 2 var(x) times the slope on a2_1 times a1_1."""
    frame = ls.simulate(MODEL, CONSTANT | {"a2_1": "0.3 + 0.2*x"}, 200_000, moderator="x").frame
    assert frame.x_T1.var() == approx(0.97, abs=0.01)
    assert np.cov(frame.x_T1**2, frame.y_T1)[0, 1] == approx(2 * 0.97 * 0.2 * 0.6, abs=0.015)


@pytest.mark.parametrize("analysis", [pytest.param(ls.parametric, marks=pytest.mark.simulation), ls.smooth])
@pytest.mark.parametrize(("path", "part", "other"), [("a2_1", "common", "specific"), ("a2_2", "specific", "common")])
def test_it_tells_common_from_specific_moderation(analysis, path, part, other):
    drawn = ls.simulate(MODEL, CONSTANT | {path: f"{CONSTANT[path]} + 0.2*x"}, 8000, moderator="x", seed=3)
    found, truth = analysis(MODEL, drawn.data, "x", targets=AT), drawn.truth_at(AT)
    assert_recovers(found, f"A_{part}", (CONSTANT[path] + 0.2 * AT) ** 2, se=0.09)
    for quantity in (f"A_{other}", "rA", "rE"):
        assert_recovers(found, quantity, pick(truth, quantity), se=0.15 if quantity == "rA" else 0.09)
    tests = found.tests
    p_values = (
        tests.query("hypothesis == 'flat'").groupby("quantity").p_value.first()
        if analysis is ls.smooth
        else tests.set_index(tests.hypothesis.str.removeprefix("no moderation of ")).p_value
    )
    assert p_values[f"A_{part}"] < 0.01 < p_values[f"A_{other}"]


@pytest.mark.parametrize("analysis", [pytest.param(ls.parametric, marks=pytest.mark.simulation), ls.smooth])
def test_a_curved_main_effect_is_no_finding(analysis):
    data = ls.simulate(MODEL, CONSTANT, 3000, moderator="x", main_effect="0.3*x^2", seed=2).data
    found = analysis(MODEL, data, "x", targets=AT)
    assert found.tests.p_value.min() > 0.01 and found.tests.p_value_as_fitted.min() < 0.001
    assert "could be a curved main effect" in str(found)
    assert analysis is ls.parametric or found.contrasts((-1, 1)).p_value.min() > 0.01


def test_what_it_cannot_be():
    data = ls.simulate(MODEL, CONSTANT, 300, moderator="x").data
    for call, message in {
        lambda: ls.losem(MODEL, data, "x"): "`parametric` and `smooth` take the first",
        lambda: ls.parametric(MODEL, data, "y"): "take the first of several traits",
        lambda: ls.smooth(MODEL, data, "x", pair_mean=True): "Leave `pair_mean` out",
        lambda: ls.parametric(MODEL, data, "x", mean_degree=2): "runs through the paths",
        lambda: ls.parametric(MODEL, data, "x", moderate="a1_1"): "itself are constant",
        lambda: ls.smooth(ls.model("ace", "y"), ls.TwinData(twins(1)), "y"): "is a trait of the model",
        lambda: ls.simulate(MODEL, CONSTANT | {"a1_1": "0.6 + 0.1*x"}, moderator="x"): "cannot depend on it",
    }.items():
        with pytest.raises(ls.LosemError, match=message):
            call()
