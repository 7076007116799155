"""The larger library models against lavaan and OpenMx, and along a moderator; and covariates as terms."""

import numpy as np
import pytest
from helpers import OF_WAVES, PAPERS, by_label, cut, pick, run, twins
from pytest import approx

import losem_sem as ls

SHARED = {
    "growth": ["mi", "ms", "ai", "asi", "ci"],
    "cross_lagged": ["b3_1", "b3_2", "b4_1", "b4_2"],
    "direction_of_causation": ["b", "a1", "c2"],
}


@pytest.mark.parametrize("name", SHARED)
def test_against_lavaan(name, waves):
    fit, peer = ls.fit(ls.model(name, *OF_WAVES[name]), waves, standard_errors="normal", intervals="wald"), PAPERS[name]
    assert fit.minus2ll == approx(peer["minus2ll"], abs=1e-3) and fit.statistics["df"] == peer["df"]
    for label in SHARED[name]:
        assert by_label(fit)[label] == approx(peer["estimate"][label], abs=2e-4)
        assert by_label(fit, "se")[label] == approx(peer["se"][label], rel=5e-3)


@pytest.mark.parametrize("name", ["sibling_interaction", "twins_with_parents", "children_of_twins"])
def test_against_openmx(name, waves):
    fit, peer = ls.fit(ls.model(name, *OF_WAVES[name]), waves, intervals="wald"), dict(PAPERS[name])
    assert fit.minus2ll == approx(peer.pop("minus2ll"), abs=1e-3)
    assert by_label(fit)[list(peer)].to_dict() == approx(peer, abs=5e-4)


def test_co_twin_control_has_the_slopes_of_the_differences(waves):
    found = by_label(fit := ls.fit(ls.model("co_twin_control", "y1", "y2"), waves))
    assert {"MZ": found.within_mz, "DZ": found.within_dz} == approx(PAPERS["co_twin_control"], abs=1e-6)
    assert set(fit.components.quantity) == {"total", "mean"}


def test_co_twin_control_of_a_binary_outcome_sees_through_confounding():
    frame = twins(3, pairs=3000, a=0.8, c=0.4, e=0.45, mz=0.5)
    family, noise = frame[["y1", "y2"]].mean(axis=1), np.random.default_rng(0).standard_normal((2, 3000))
    frame = cut(frame.assign(ill1=family + noise[0], ill2=family + noise[1]), "ill", [0.5])
    found = ls.fit(ls.model("co_twin_control", "y", "ill"), ls.TwinData(frame)).parameters.set_index("label")
    assert found.lower["within_mz"] < 0 < found.upper["within_mz"] and found.lower["individual"] > 0.5


@pytest.mark.parametrize("name", OF_WAVES)
def test_the_file_is_the_model_that_the_library_writes(name, waves):
    written = ls.model(ls.model_file(name), *OF_WAVES[name])
    made = ls.model(name, *OF_WAVES[name], **{"sources": "AE"} if name == "sibling_interaction" else {})
    assert ls.fit(written, waves, intervals="wald").minus2ll == approx(ls.fit(made, waves, intervals="wald").minus2ll)


@pytest.mark.parametrize("name", OF_WAVES)
def test_along_a_moderator(name, waves):
    model = ls.model(name, *OF_WAVES[name], **{"sources": "AE"} if name in ("growth", "cross_lagged") else {})
    wide = ls.losem(model, waves, "age", [40], "published", bandwidth=1e6)
    assert by_label(wide).to_numpy() == approx(by_label(ls.fit(model, waves, intervals="wald")), abs=2e-3)
    for analysis in (ls.losem, ls.smooth):
        assert analysis(model, waves, "age", [30, 50]).plotted().status.isin(["ok", "undefined"]).all()


def test_covariates_of_a_growth_model_act_on_its_factors_whatever_their_origin(waves):
    model = ls.model("growth", *OF_WAVES["growth"], sources="AE", covariates="age", times=[0, 2, 4, 6])
    shifted = ls.TwinData(waves.frame.assign(age=waves.frame.age - 1000))
    first, second = (ls.fit(model, data, intervals="wald") for data in (waves, shifted))
    assert first.minus2ll == approx(second.minus2ll) and "slope~age" in by_label(first)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["growth", "a", "b"], {}, "three or more waves"),
        (["cross_lagged", "a", "b", "c"], {}, "two traits at each"),
        (["growth", "a", "b", "c"], {"times": [0, 1]}, "a different time for each"),
        (["co_twin_control", "a", "b"], {"sources": "AE"}, "its own sources"),
        (["ace", "a"], {"drop": "d"}, "No parameter has the label 'd'"),
        (["ace", "a"], {"equate": ["a"]}, "two or more"),
    ],
)
def test_what_a_model_cannot_take(arguments, options, message):
    with pytest.raises(ls.ModelError, match=message):
        ls.model(*arguments, **options)


def test_terms_are_the_columns_that_one_would_make(australian, frame):
    male = {k: frame.zygosity.isin(["MZMM", "DZMM"]) | ((frame.zygosity == "DZOS") & (k == 2)) for k in (1, 2)}
    made = frame.assign(square=frame.age**2, **{f"both{k}": frame.age * male[k] for k in male})
    data = ls.TwinData(made, codes={"DZOS": "DZFM"})
    by_hand = ls.fit(ls.model("ae", "bmi", covariates=["age", "square", "both"]), data)
    script = ls.TwinModel("A =~ a*bmi; E =~ e*bmi; additive: A; unique: E; bmi ~ age + q*age^2 + age:sex")
    for model in (
        script,
        *(ls.model("ae", "bmi", covariates=own) for own in (["age", "age^2", "age:sex"], ["age*sex", "I(age^2)"])),
    ):
        fit = ls.fit(model, australian)
        assert fit.minus2ll == approx(by_hand.minus2ll) and (fit.parameters.status == "ok").all()
        assert sorted(fit.parameters.se) == approx(sorted(by_hand.parameters.se), rel=1e-4)
    adjusted = (ls.adjust(data, "bmi", on) for on in (["age", "age^2"], ["age", "square"]))
    assert np.ptp([ls.fit(ls.model("ae", "bmi"), own).minus2ll for own in adjusted]) < 1e-6


def test_terms_of_the_moderator_are_left_to_its_main_effect(australian):
    plain, terms = (
        ls.losem(ls.model("ae", "bmi", covariates=own), australian, "age", [30]) for own in (None, ["age*sex", "age^2"])
    )
    assert pick(terms, "A") == approx(pick(plain, "A"))


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("cohort^2", "has categories"),
        ("age^0.5", "whole number"),
        ("age:bmi", "is a trait"),
        ("age:agee", "Did you mean"),
    ],
)
def test_a_bad_term(term, message, australian):
    with pytest.raises(ls.LosemError, match=message):
        ls.fit(ls.model("ae", "bmi", covariates=term), australian)


def test_terms_in_a_command_and_a_plan(tmp_path, capsys):
    assert (
        run("fit australian --trait bmi --covariate age,age^2,age:sex") == 0 and "bmi~age^2" in capsys.readouterr().out
    )
    plan = {"data": {"example": "australian"}, "traits": "bmi", "analyses": "fit", "plots": False}
    batch = ls.run_batch(plan | {"model": {"covariates": ["age^2", "age:cohort"], "drop": "c"}}, tmp_path)
    assert {"bmi~age^2", "bmi~age:cohort[younger]"} < set(batch.parameters.label) and "c" not in set(
        batch.parameters.label
    )
