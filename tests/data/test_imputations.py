"""Multiply imputed data."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import PAPERS, REFERENCE, by_label, pick, run, twins
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import losem_sem as ls
from losem_sem.inference.rubin import pooled_chi2

FILE = REFERENCE / "imputed.csv"
LONG = pd.read_csv(FILE)
EACH = [own.drop(columns=[".imp", ".id"]).reset_index(drop=True) for _, own in LONG.groupby(".imp")]
MODEL = ls.TwinModel(
    "A =~ a*y1; C =~ c*y1; E =~ e*y1; y1 ~ b*age; additive: A; shared: C; unique: E; h2 := a^2 / (a^2 + c^2 + e^2)"
)
AE = ls.model("ae", "y1")


def test_against_mice():
    fit = ls.fit(MODEL, ls.TwinData(FILE), intervals="wald")
    assert fit.sample["analysed"] == 400 and "Pooled over 4 imputations" in fit.summary()
    for label, peer in PAPERS["imputed"].items():
        assert [by_label(fit)[label], by_label(fit, "se")[label]] == approx([peer["estimate"], peer["se"]], rel=2e-3)
    # Each imputation's own interval is Student's, on some 200 degrees of freedom.
    assert by_label(fit, "upper").b - by_label(fit).b == approx(PAPERS["imputed"]["b"]["half"], rel=0.015)
    assert pick(fit, "A_share", "lower") == 0


def test_d2_against_mitml():
    peer = PAPERS["d2"]
    assert pooled_chi2(np.array(peer["statistics"]), peer["df"]) == approx((peer["F"] * peer["df"], peer["p"]))


def stata(style):
    changed = EACH[0].isna().any(axis=1)
    if style == "wide":
        return EACH[0].assign(
            _mi_miss=changed, **{f"_{k}_{c}": EACH[k][c] for k in range(1, 5) for c in ("age", "y1_T1", "y1_T2")}
        )
    return pd.concat(
        own.assign(_mi_m=k, _mi_id=own.index)[changed | (k == 0) | (style == "flong")] for k, own in enumerate(EACH)
    )


plain = LONG.drop(columns=".id")
FORMS = {
    "list": (EACH[1:], {}),
    "spss": (plain.rename(columns={".imp": "Imputation_"}), {}),
    "spss labels": (
        plain.assign(**{".imp": plain[".imp"].astype(object).replace(0, "Original data")}).rename(
            columns={".imp": "Imputation_"}
        ),
        {},
    ),
    "sas": (plain[plain[".imp"] > 0].rename(columns={".imp": "_Imputation_"}), {}),
    "plain": (plain.rename(columns={".imp": "imputation"}), {}),
    "named": (plain.rename(columns={".imp": "copy"}), {"imputation": "Copy"}),
    "shuffled": (LONG.sample(frac=1, random_state=1), {}),
    **{style: (stata(style), {}) for style in ("flong", "mlong", "wide")},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_the_same(form):
    found, known = (
        ls.fit(AE, data, intervals="wald")
        for data in (ls.TwinData(FORMS[form][0], **FORMS[form][1]), ls.TwinData(FILE))
    )
    assert found.components.se.to_numpy() == approx(known.components.se) and found.statistics["imputations"] == 4


def test_a_trait_called_imp_is_no_imputation():
    frame = twins(1, pairs=200)
    assert len(ls.TwinData(frame.assign(imp=frame.index % 4 + 1)).imputations) == 1
    assert len(ls.TwinData(EACH[1].assign(_mj=EACH[1].index % 3), imputation=False)) == 400


ANALYSES = {
    "fit": lambda data: ls.fit(AE, data),
    "curve": lambda data: ls.losem(AE, data, "age", target_count=7),
    "smooth": lambda data: ls.smooth(AE, data, "age", target_count=7),
    "parametric": lambda data: ls.parametric(AE, data, "age", target_count=7),
    "categorical": lambda data: ls.categorical(AE, data, "age", 40),
    "check": lambda data: ls.check(data, "y1", "y2"),
    "compare": lambda data: ls.compare(data, "y1", intervals="wald"),
    "fits": lambda data: ls.compare(ls.fit(AE, data), ls.fit(AE.drop("a"), data)),
    "adjusted": lambda data: ls.fit(AE, ls.adjust(data, "y1", "age")),
}


@pytest.mark.parametrize("name", ANALYSES)
def test_copies_of_one_data_set_give_its_own_result_and_imputations_a_wider_one(name, tmp_path):
    one, copies, imputed = (ANALYSES[name](ls.TwinData(own)) for own in (EACH[1], [EACH[1]] * 2, FILE))
    for table in {"components", "tests", "correlations"} & set(one.tables):
        numbers = copies.tables[table].select_dtypes("number")
        assert numbers.to_numpy() == approx(
            one.tables[table][numbers.columns].to_numpy(float), rel=1e-5, abs=1e-9, nan_ok=True
        )
    assert imputed.components.estimate.notna().all() and imputed.components.se.sum() > one.components.se.sum()
    assert str(ls.load(imputed.save(tmp_path / "out", plots=False))) == str(imputed)


def test_the_steps_of_a_curve_are_pooled():
    data = ls.TwinData(FILE)
    curve = pickle.loads(pickle.dumps(ls.losem(AE, data, "age", [30, 40, 50])))
    each = [ls.losem(AE, own, "age", [30, 40, 50]).contrasts((30, 50)) for own in data.imputations]
    estimates, errors = (np.array([own[column] for own in each]) for column in ("estimate", "se"))
    assert curve.contrasts((30, 50)).se.to_numpy() == approx(
        np.sqrt((errors**2).mean(0) + 1.25 * estimates.var(0, ddof=1))
    )
    curve.permutation_test(19), curve.bands(), curve.bootstrap(20), curve.fit_indices(), curve.add_parametric()
    assert (curve.bands.lower <= curve.components.lower + 1e-9).all() and len(curve.plot("permutations").axes)
    assert curve.diagram(30).axes
    with pytest.raises(ls.SettingError, match="one imputation"):
        curve.semopy_model("MZ", 30)


@given(st.permutations([1, 2, 3, 4]))
def test_their_order_does_not_matter(order):
    found, known = (ls.fit(AE, ls.TwinData([EACH[k] for k in own]), intervals="wald") for own in (order, [1, 2, 3, 4]))
    assert found.components.lower.to_numpy() == approx(known.components.lower)


def test_unequal_imputations_are_refused():
    for source in (LONG.iloc[:-1], [EACH[1], EACH[2][1:]]):
        with pytest.raises(ls.DataError, match="same people"):
            ls.TwinData(source)


def test_the_command_and_a_plan(tmp_path, capsys):
    assert run(f"fit {FILE} --trait y1") == 0 and "4 imputations" in capsys.readouterr().out
    for k in (1, 2):
        EACH[k].to_csv(tmp_path / f"{k}.csv", index=False)
    plan = {
        "data": {"file": [tmp_path / "1.csv", tmp_path / "2.csv"]},
        "traits": "y1",
        "analyses": "fit",
        "plots": False,
    }
    assert ls.run_batch(plan, tmp_path / "out").job_statistics.imputations.item() == 2
    EACH[3].to_csv(tmp_path / "2.csv", index=False)
    assert ls.run_batch(plan, tmp_path / "out").jobs.status.item() == "fitted"
