"""The fast engine is held to the plain loop through semopy."""

import numpy as np
import pytest
import semopy
from helpers import BMI, OF_WAVES, OPENMX, REFERENCE, cut, pick, run, twins
from pytest import approx

import losem_sem as ls

TRAITS = {"cholesky": 3, "correlated_factors": 3, "common_pathway": 3, "independent_pathway": 3, "simplex": 3}


def agree(analysis, *arguments, **options):
    fast, plain = (analysis(*arguments, **options, engine=engine) for engine in ("fast", "semopy"))
    assert plain.minus2ll == approx(fast.minus2ll, abs=1e-5, nan_ok=True)
    assert plain.components.status.tolist() == fast.components.status.tolist()
    assert plain.components.estimate.to_numpy() == approx(fast.components.estimate, rel=1e-5, abs=1e-5, nan_ok=True)
    shares = fast.components.quantity.str.endswith("_share")
    assert plain.components.se[shares].to_numpy() == approx(fast.components.se[shares], rel=1e-3)
    return plain


@pytest.mark.parametrize("name", ls.models())
def test_every_library_model(name, australian, waves):
    data = ls.TwinData(REFERENCE / "families.csv", relatedness={"HS": 0.25})
    if name == "sex_limitation":
        agree(ls.fit, ls.model(name, "bmi"), australian, intervals="wald")
    elif name in OF_WAVES:
        agree(ls.fit, ls.model(name, *OF_WAVES[name]), waves, intervals="wald", starts=2)
    else:
        traits = ["y1", "y2", "y3"][: TRAITS.get(name, 1)]
        agree(ls.fit, ls.model(name, *traits, covariates="x"), data, intervals="wald", starts=4)


def test_a_script_with_feedback_and_one_in_other_units(families, australian):
    script = ls.TwinModel(REFERENCE / "lavaan/sibling_interaction.txt", groups=["MZ", "DZ"], defaults="lavaan")
    source = (REFERENCE / "lavaan/sibling_interaction.txt").read_text()
    agree(ls.fit, script, australian if "australian" in source else families, intervals="wald")
    agree(ls.fit, ls.model("cholesky", "ht", "wt"), australian, intervals="wald")


@pytest.mark.parametrize("method", ["detrended", "published", "local-linear"])
def test_curves(method, australian):
    curve = agree(ls.losem, ls.model("ace", "bmi"), australian, "age", [20, 40, 60], method)
    assert "its SLSQP solver found the estimates" in curve.files(plots=False)["report.html"].decode()


def test_categories_with_weights():
    data = ls.TwinData(REFERENCE / "families.csv", mz="MZ", dz="DZ", weights="survey")
    agree(ls.categorical, ls.model("ace", "y1", "y2"), data, "region")


def test_semopy_does_the_work(australian, monkeypatch):
    """With its covariances doubled, the estimates are halved."""
    sigma, gradient = semopy.Model.calc_sigma, semopy.Model.calc_sigma_grad
    monkeypatch.setattr(semopy.Model, "calc_sigma", lambda self: (2 * sigma(self)[0], sigma(self)[1]))
    monkeypatch.setattr(semopy.Model, "calc_sigma_grad", lambda *given: 2 * np.array(gradient(*given)))
    found = ls.fit(BMI, australian, engine="semopy", intervals="wald")
    assert pick(found, "A") == approx(OPENMX["ace_bmi"]["A"] / 2, rel=1e-4)
    monkeypatch.setattr(semopy.solver.Solver, "solve", None)
    with pytest.raises(TypeError):
        ls.fit(BMI, australian, engine="semopy")


def test_what_it_does_not_take():
    model, frame = ls.model("ace", "y"), twins(1)
    for data in (ls.TwinData(cut(frame, "y", [0])), ls.TwinData(frame, p_mz=0.4)):
        with pytest.raises(ls.SettingError, match="continuous traits of known zygosity"):
            ls.fit(model, data, engine="semopy")
    with pytest.raises(ls.SettingError, match="engine='semopy'"):
        ls.fit(model, ls.TwinData(frame), estimator="GLS")


def test_commands_and_plans(capsys, tmp_path):
    for command in ("fit", "curve --moderator age --targets 30", "categorical --moderator cohort"):
        assert run(f"{command} australian --trait bmi --engine semopy --estimator gls") == 0
        assert "Fitted by semopy, with the estimator GLS" in capsys.readouterr().out
    plan = {"data": {"example": "australian"}, "traits": "bmi", "analyses": "fit", "plots": False}
    batch = ls.run_batch(plan | {"fit": {"engine": "semopy"}, "model": {"sex_means": False}}, tmp_path)
    assert pick(batch, "A") == approx(OPENMX["ace_bmi"]["A"], rel=1e-4)
