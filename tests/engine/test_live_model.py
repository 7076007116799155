"""`semopy_model()`: what semopy then prints is right, or is refused."""

import graphviz
import numpy as np
import pandas as pd
import pytest
import semopy
from helpers import ACE, BMI, PEERS, cut, pick, twins
from pytest import approx

import losem_sem as ls

FRAME = twins(3, a=0.7, c=0.5, e=0.5, slope=0.4)
DZ = FRAME[FRAME.zygosity == "DZ"]
FIT = ls.fit(ACE, ls.TwinData(FRAME))


def test_it_holds_the_observed_moments():
    live = FIT.semopy_model("DZ")
    assert isinstance(live, semopy.Model) and live.n_samples == len(DZ)
    assert live.mx_cov == approx(np.cov(DZ[["y1", "y2"]].T, bias=True))
    curve = ls.losem(ACE, ls.TwinData(FRAME), "m", [0], "published", 0.5)
    weights = np.exp(-(((DZ.m - 1) / 0.5) ** 2) / 2)
    live = curve.semopy_model("DZ", target=1)
    assert live.mx_cov == approx(np.cov(DZ[["y1", "y2"]].T, aweights=weights, bias=True))
    assert live.n_samples == round(weights.sum() ** 2 / (weights**2).sum())


def test_it_is_at_the_estimates_of_any_target(australian):
    for analysis in (ls.losem, ls.parametric):
        a, c, total = (pick(analysis(BMI, australian, "age", targets=[30]), name)[0] for name in ("A", "C", "total"))
        live = analysis(BMI, australian, "age", targets=[25, 50]).semopy_model("DZ", target=30)
        assert live.calc_sigma()[0] == approx(np.array([[total, a / 2 + c], [a / 2 + c, total]]))
    bins = ls.categorical(BMI, australian, "cohort")
    assert bins.semopy_model("MZ", "younger").calc_sigma()[0][0, 0] == approx(pick(bins, "total")[1])


@pytest.mark.parametrize("options", [{}, {"information": "observed"}, {"se_robust": True}, {"std_est": True}])
def test_inspect_shows_the_joint_standard_errors(options, australian):
    for result, target, trait in ((FIT, None, "y"), (ls.losem(BMI, australian, "age", [40]), 40, "bmi")):
        table = result.semopy_model("MZ", target).inspect(**options).set_index(["lval", "rval"])
        for label in "ace":
            row = table.loc[f"{trait}_T1", f"{label.upper()}_T1"]
            assert [row["Estimate"], row["Std. Err"]] == approx([pick(result, label, c)[0] for c in ("estimate", "se")])


def test_a_cell_that_is_half_a_label():
    result = ls.fit(ls.model("ace_direct", "y"), ls.TwinData(FRAME))
    row = result.semopy_model("DZ").inspect().query("lval == 'A_T1' and rval == 'A_T2'")
    assert row["Std. Err"].item() == approx(pick(result, "A", "se")[0] / 2)


def test_a_liability_is_standardised(families):
    frame = cut(families.frame, "y1", [5.8])
    complete = frame.dropna(subset=["y1_T1", "y1_T2"])
    both_ways = complete.rename(columns={"y1_T1": "y1_T2", "y1_T2": "y1_T1"})
    data = ls.TwinData(pd.concat([complete, both_ways]), double_entered=False)
    live = ls.fit(ls.model("ace", "y1"), data).semopy_model("MZ")
    assert live.calc_sigma()[0].diagonal() == approx(1) and live.mx_cov[0, 1] == approx(
        PEERS["tetrachoric_mz"], abs=1e-4
    )
    with pytest.raises(ls.ModelError, match="continuous"):
        live.predict_factors()


def test_factor_scores_are_the_regression_on_the_twins():
    a, total, mean = pick(FIT, "a")[0], pick(FIT, "total")[0], pick(FIT, "mean")[0]
    shared = a**2 / 2 + pick(FIT, "C")[0]
    expected = (DZ[["y1", "y2"]] - mean) @ np.linalg.solve([[total, shared], [shared, total]], [a, a / 2])
    live = FIT.semopy_model("DZ")
    assert live.predict_factors().A_T1.to_numpy() == approx(expected) and live.predict_factors().index.equals(DZ.index)
    assert live.predict_factors(DZ[:3]).A_T1.to_numpy() == approx(expected[:3])
    assert live.predict_factors(DZ.assign(y2=np.nan)).A_T1.to_numpy() == approx((DZ.y1 - mean) * a / total)
    with pytest.raises(ls.DataError, match="y_T2"):
        live.predict_factors(DZ[["y1"]])


def test_factor_scores_leave_out_the_covariates():
    result = ls.fit(ls.model("ace", "y", covariates="m"), ls.TwinData(FRAME))
    live = result.semopy_model("DZ")
    scores = live.predict_factors()[["A_T1", "C_T1", "E_T1"]] @ [pick(result, label)[0] for label in "ace"]
    assert scores.to_numpy() == approx(DZ.y1 - pick(result, "m") - pick(result, "y~m") * DZ.m)
    with pytest.raises(ls.ModelError, match="without data"):
        live.predict_factors(DZ)


def test_factor_scores_in_a_category_and_near_a_target():
    for result, target, own in (
        (ls.categorical(ACE, ls.TwinData(FRAME), "m", [0]), "0 and up", DZ.m >= 0),
        (ls.losem(ACE, ls.TwinData(FRAME), "m", [1], bandwidth=0.5), 1, np.exp(-2 * (DZ.m - 1) ** 2) > 0.6),
    ):
        scores = result.semopy_model("DZ", target).predict_factors()
        assert scores.index.equals(DZ.index[own]) and abs(scores.C_T1.corr(DZ.m)) < 0.15


def test_semplot_draws_the_estimates(monkeypatch):
    monkeypatch.setattr(graphviz.Digraph, "render", lambda *given, **options: None)  # which needs Graphviz itself
    assert f'A_T1 -> y_T1 [label="{pick(FIT, "a")[0]:.3f}' in semopy.semplot(FIT.semopy_model("MZ"), "a.png").source


@pytest.mark.parametrize(
    "call",
    [
        lambda live, path: semopy.calc_stats(live),
        lambda live, path: semopy.report(live, "name", str(path)),
        lambda live, path: live.fit(),
        lambda live, path: live.predict(DZ),
    ],
)
def test_what_would_take_one_group_for_the_whole_is_refused(call, tmp_path):
    with pytest.raises(ls.ModelError, match="one group for the whole fit"):
        call(FIT.semopy_model("MZ"), tmp_path)
    assert not list(tmp_path.iterdir())
