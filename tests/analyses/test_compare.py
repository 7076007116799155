"""Comparing the user's own fits."""

import numpy as np
import pytest
from helpers import ACE, OF_WAVES, REFERENCE, cut, run, twin_data, twins
from pytest import approx
from scipy.stats import chi2

import losem_sem as ls

WAVES = OF_WAVES["growth"]


def fits(data, *models):
    return [ls.fit(model, data, intervals="wald") for model in models]


@pytest.mark.parametrize("traits", [["y1"], ["y1", "y2"]])
def test_the_classical_models_give_the_classical_table(traits, waves):
    names = ["saturated", "ACE", "ADE", "AE", "CE", "E"]
    own = ls.compare(dict(zip(names, fits(waves, *(ls.model(name, *traits) for name in names)), strict=True)))
    both = ls.compare(waves, *traits).tests.merge(own.tests, on=["model", "against"])
    assert (
        len(both) == 7
        and (both.df_x == both.df_y).all()
        and both.p_value_y.to_numpy() == approx(both.p_value_x, rel=0.02)
    )
    assert not len(own.tests.query("model == 'CE' and against == 'ADE'")) and "ACE and ADE" in own.notes[-1]


def test_dropping_and_equating(waves):
    model = ls.model("ace", "y1")
    full, dropped, equal, named = fits(waves, model, model.drop("c"), model.equate("a", "c"), ls.model("ae", "y1"))
    assert dropped.minus2ll == approx(named.minus2ll) and set(dropped.components.quantity) == set(
        named.components.quantity
    )
    tests = ls.compare(full, dropped, equal).tests
    assert tests.chi2_normal.tolist() == approx([own.minus2ll - full.minus2ll for own in (dropped, equal)])
    assert tests.p_value.to_numpy() == approx(chi2.sf(tests.chi2, 1) * [0.5, 1]) and "==" not in model.syntax


def test_nesting_is_found_without_labels(waves):
    models = [ls.model(name, *WAVES, sources="AE") for name in ("independent_pathway", "common_pathway", "simplex")]
    tests = ls.compare(*fits(waves, ls.model("ae", *WAVES[::-1]), *models)).tests
    assert set(zip(tests.model, tests.against, tests.df, strict=True)) == {
        ("independent_pathway", "ae", 4),
        ("common_pathway", "ae", 7),
        ("simplex", "ae", 5),
        ("common_pathway", "independent_pathway", 3),
    }


def test_across_groupings_covariates_and_scripts(australian, frame):
    data = ls.TwinData(frame.dropna(subset="age"), codes={"DZOS": "DZMF"})
    script = "bmi1 ~~ v*bmi1 + c(r, s)*bmi2; bmi2 ~~ v*bmi2; bmi1 + bmi2 ~ m*1"
    models = [
        ls.model("sex_limitation", "bmi", sources="AE"),
        ls.model("ae", "bmi"),
        ls.model("ae", "bmi", covariates="age", name="age"),
    ]
    models += [ls.model("ae", "bmi", sex_means=False, name="pooled"), ls.TwinModel(script, groups=["MZ", "DZ"])]
    tests = ls.compare(*fits(data, *models)).tests.set_index(["model", "against"]).df.to_dict()
    expected = {("ae", "sex_limitation"): 3, ("pooled", "sex_limitation"): 4, ("ae", "age"): 1, ("pooled", "age"): 2}
    assert tests == expected | {("pooled", "ae"): 1, ("pooled", "custom"): 1}


def test_two_bounds_at_once_have_their_mixture_of_chi_squares():
    # A's and C's estimates correlate by −r under the hypothesis, which gives the weight of two degrees of freedom.
    data = twin_data(11, pairs=2000, a=0.2, c=0.1, e=1.0, mz=0.5)
    found = ls.compare(*fits(data, ACE, ls.model("e", "y"))).tests.iloc[0]
    two = np.arccos(0.75 / 0.625**0.5) / (2 * np.pi)
    assert found.p_value == approx(chi2.sf(found.chi2, 1) / 2 + two * chi2.sf(found.chi2, 2), rel=0.15)


def test_ordinal_and_unknown_zygosity():
    binary, hidden = ls.TwinData(cut(twins(1), "y", [0.2])), twin_data(1).without_zygosity()
    for data in (binary, hidden):
        own, known = ls.compare(*fits(data, ACE, ACE.drop("C"))).tests, ls.compare(data, "y", intervals="wald").tests
        assert own.p_value.item() == approx(known.query("model == 'AE' and against == 'ACE'").p_value.item(), rel=0.02)


def test_fits_of_other_data_are_refused(australian, frame, tmp_path):
    (fit,) = fits(australian, model := ls.model("ae", "bmi"))
    others = {
        "different pairs, 3,793 and 3,791": fits(australian, ls.model("ae", "bmi", covariates="age")),
        "different pairs or scores": fits(australian, model.changed(scale="normal")),
        "different traits": fits(
            ls.TwinData(frame.assign(z1=frame.bmi1, z2=frame.bmi2), codes={"DZOS": "DZFM"}), ls.model("ae", "z")
        ),
        "weights or clusters": fits(
            ls.TwinData(frame.assign(w=1 + frame.index % 3), weights="w", codes={"DZOS": "DZFM"}), model
        ),
        "a loaded result": [ls.load(fit.save(tmp_path / "fit", plots=False))],
        "results of `fit`": [ls.losem(model, australian, "age", [30])],
    }
    for message, other in others.items():
        with pytest.raises(ls.LosemError, match=message):
            ls.compare(fit, *other)


def test_the_command_a_plan_and_a_saved_comparison(tmp_path, capsys):
    file = REFERENCE / "waves.csv"
    assert run(f"compare {file} --trait y1 --models ace,ade --drop c --equate a,e --out {tmp_path}/own") == 0
    saved = ls.load(tmp_path / "own")
    assert saved.models.model.tolist() == ["ace", "ade", "ace without c", "ace with a = e"]
    assert (
        "ace with a = e" in capsys.readouterr().out
        and "the models ace, ade" in (tmp_path / "own/report.html").read_text()
    )
    plan = {"data": {"file": file}, "traits": "y1", "analyses": "compare", "compare": {"drop": ["c"]}, "plots": False}
    assert ls.run_batch(plan, tmp_path / "batch").tests.p_value.item() == approx(saved.tests.p_value[0])
