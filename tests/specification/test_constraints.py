"""Nonlinear constraints and inequalities."""

import numpy as np
import pytest
from helpers import PAPERS, assert_recovers, by_label, cut, pick, twin_data, twins
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import losem_sem as ls

ACE = "A =~ a*y1; C =~ c*y1; E =~ e*y1; y1 ~ m*1; additive: A; shared: C; unique: E\n"
Y = ACE.replace("y1", "y")


@pytest.mark.parametrize("case", PAPERS["constraints"].values(), ids=PAPERS["constraints"])
def test_against_lavaan(case, waves):
    fit = ls.fit(ls.TwinModel(ACE + case["rule"]), waves, standard_errors="normal")
    assert fit.minus2ll == approx(case["minus2ll"], abs=1e-3) and fit.statistics["df"] == case["df"]
    assert by_label(fit).to_dict() == approx(case["estimate"], abs=5e-4)
    # lavaan leaves the constraint's own curvature out of the information, which matters where it binds hard.
    known = {label: se for label, se in case["se"].items() if se != "NA" and "1.5" not in case["rule"]}
    assert by_label(fit, "se")[list(known)].to_dict() == approx(known, rel=0.1)


def test_a_factor_with_a_variance_of_one(waves):
    model = ls.TwinModel("""
        F =~ NA*y1 + l1*y1 + l2*y2 + l3*y3; A =~ a*F; C =~ c*F; E =~ e*F; As =~ as*y1
        y1 ~~ u1*y1; additive: A As; shared: C; unique: E
        a^2 + c^2 + e^2 == 1
    """)
    fit, peer, labels = ls.fit(model, waves), PAPERS["pathway"], ["l1", "l2", "l3", "a", "c", "e", "as", "u1"]
    assert fit.minus2ll == approx(peer["minus2ll"], abs=1e-3) and fit.statistics["df"] == peer["df"]
    for table, known in (("parameters", peer), ("standardized", peer["standardized"])):
        assert by_label(fit, table=table)[labels].tolist() == approx([known["estimate"][k] for k in labels], abs=2e-4)
        assert by_label(fit, "se", table)[labels].tolist() == approx([known["se"][k] for k in labels], rel=2e-3)


def test_the_errors_are_those_of_the_same_model_written_without_a_constraint(waves):
    direct = (
        ACE.replace("a*y1", "1*y1; A ~~ A2*A").replace("c*y1", "1*y1; C ~~ C2*C").replace("e*y1", "1*y1; E ~~ E2*E")
    )
    linear, curved = (
        ls.fit(ls.TwinModel(text), waves) for text in (direct + "A2 + C2 + E2 == 1.5", ACE + "a^2 + c^2 + e^2 == 1.5")
    )
    for column in ("estimate", "se", "lower", "upper"):
        assert pick(curved, "A", column) == approx(pick(linear, "A", column), abs=5e-3 if column[0] in "lu" else 1e-5)


def test_the_data_choose_the_branch():
    frame = twins(1, pairs=600).assign(x=np.random.default_rng(5).standard_normal(600))
    data = ls.TwinData(frame.assign(**{y: frame[y] - 0.6 * frame.m - 0.8 * frame.x for y in ("y1", "y2")}))
    fit = ls.fit(ls.TwinModel(Y + "y ~ b1*m + b2*x; b1^2 + b2^2 == 1"), data)
    assert_recovers(fit, "b1", -0.6, 0.05)
    assert by_label(fit).b2 == approx(-np.sqrt(1 - by_label(fit).b1 ** 2))


def test_a_range_holds_at_either_end_and_in_the_interval(waves):
    for low, high, end in ((0.4, 0.6, 0.4), (0.05, 0.15, 0.15)):
        text = f"{ACE}h2 := a^2 / (a^2 + c^2 + e^2); h2 > {low}; h2 < {high}"
        found = ls.fit(ls.TwinModel(text), waves).parameters.iloc[-1]
        assert found.estimate == approx(end) and low - 1e-4 <= found.lower <= found.upper <= high + 1e-4


@given(st.floats(1e-2, 1e3))
def test_units_do_not_matter(unit):
    frame, model = twins(2, pairs=300), ls.TwinModel(Y + "a*c == 2*e^2; e > c/3")
    first, second = (
        ls.fit(model, ls.TwinData(frame.assign(y1=k * frame.y1, y2=k * frame.y2)), intervals="wald") for k in (1, unit)
    )
    assert pick(second, "A_share") == approx(pick(first, "A_share"), abs=1e-5)


@pytest.mark.parametrize("analysis", [ls.losem, ls.smooth, ls.parametric])
def test_it_holds_at_every_target(analysis):
    data = twin_data(
        4,
        pairs=1500,
        a=lambda m: (0.4 + 0.1 * np.tanh(m)) ** 0.5,
        c=0.2**0.5,
        e=lambda m: (0.4 - 0.1 * np.tanh(m)) ** 0.5,
    )
    found = analysis(ls.TwinModel(Y + "a^2 + c^2 + e^2 == 1"), data, "m", targets=[-1, 0, 1])
    assert pick(found, "total") == approx(1) and (np.diff(pick(found, "E")) < 0).all()


def test_a_liability_has_a_variance_of_one_already():
    data = ls.TwinData(cut(twins(5), "y", [0.3]))
    plain, told, half = (ls.fit(ls.TwinModel(Y + rule), data) for rule in ("", "a^2 + c^2 + e^2 == 1", "a^2 == 0.5"))
    assert told.statistics["parameters"] == plain.statistics["parameters"] and told.minus2ll == approx(plain.minus2ll)
    assert pick(half, "A_share") == approx(0.5)


def test_one_that_cannot_hold_is_refused(waves):
    with pytest.raises(ls.ModelError, match=r"`a\^2 \+ e\^2 == -1` holds"):
        ls.fit(ls.TwinModel(ACE + "a^2 + e^2 == -1"), waves)
    with pytest.raises(ls.ModelError, match="limit of 40"):
        ls.TwinModel(ACE + "\n".join(f"a*c > {k}" for k in range(50)))


def test_an_inequality_that_is_slack_lets_a_path_reach_zero():
    data, unit = twin_data(2, c=0, a=0.8, e=0.6), Y + "e == 0.6; a^2 + c^2 == 0.6\n"
    plain, told = (ls.fit(ls.TwinModel(unit + rule), data) for rule in ("", "a > c"))
    assert pick(plain, "C") < 1e-6 and told.minus2ll == approx(plain.minus2ll)


def test_one_far_from_the_data_holds_in_any_unit():
    frame, model = twins(1, 200, a=0.5, c=0.86, e=0.01), ls.TwinModel(Y + "a^2 + c^2 == e^2; a > c")
    for unit in (1e-6, 1, 1e6):
        fit = ls.fit(model, ls.TwinData(frame.assign(y1=frame.y1 * unit, y2=frame.y2 * unit)), intervals="wald")
        assert pick(fit, "E_share") == approx(0.5) and pick(fit, "A_share") >= 0.25 - 1e-6
