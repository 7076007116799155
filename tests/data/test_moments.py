"""Published covariances and correlations."""

import numpy as np
import pandas as pd
import pytest
from helpers import PAPERS, REFERENCE, by_label, pick, run
from pytest import approx

import losem_sem as ls

NAMES = ["y1_T1", "y1_T2"]
GROUPS = dict(list(pd.read_csv(REFERENCE / "waves.csv").groupby("zygosity")[NAMES]))
ACE = ls.model("ace", "y1")
PARTS = {
    "covariance": pd.DataFrame.cov,
    "correlation": pd.DataFrame.corr,
    "means": pd.DataFrame.mean,
    "sds": pd.DataFrame.std,
}


def moments(*keys, **changes):
    return {
        name: {"pairs": len(own)} | {key: PARTS[key](own) for key in keys} | changes for name, own in GROUPS.items()
    }


@pytest.mark.parametrize(
    ("keys", "case"), [("covariance means", "with"), ("correlation sds means", "with"), ("covariance", "without")]
)
def test_against_lavaan(keys, case):
    fit, peer = ls.fit(ACE, ls.TwinData.from_moments(moments(*keys.split()))), PAPERS["moments"][case]
    assert by_label(fit).to_dict() == approx(peer["estimate"], abs=1e-5) and by_label(fit, "se").to_dict() == approx(
        peer["se"], rel=1e-4
    )
    found = [fit.statistics[key] for key in ("minus2ll", "chi2", "df", "cfi", "rmsea")]
    assert found == approx([peer[key] for key in ("minus2ll", "chisq", "df", "cfi", "rmsea")], abs=1e-4)
    assert "assume normality" in fit.summary() and ("mean" in set(fit.components.quantity)) == (case == "with")


def test_correlations_have_the_errors_of_correlations():
    fit = ls.fit(ACE, ls.TwinData.from_moments(moments("correlation")))
    (mz, mz_se), (dz, dz_se) = (
        (r := GROUPS[k].corr().iloc[0, 1], (1 - r**2) / len(GROUPS[k]) ** 0.5) for k in ("MZ", "DZ")
    )
    assert pick(fit, "A_share") == approx(2 * (mz - dz), abs=2e-3) and fit.statistics["df"] == 0
    assert pick(fit, "A_share", "se") == approx(2 * np.hypot(mz_se, dz_se), rel=5e-3)
    assert ls.fit(ls.model("ae", "y1"), ls.TwinData.from_moments(moments("correlation"))).statistics["df"] == 1


def test_correlations_in_a_comparison_and_by_sex():
    def twins(**correlations):
        table = {k: pd.DataFrame([[1, r], [r, 1]], NAMES, NAMES) for k, r in correlations.items()}
        return ls.TwinData.from_moments({k: {"correlation": own, "pairs": 400} for k, own in table.items()})

    data = twins(MZ=0.8, DZ=0.5)
    test, own = ls.compare(data, "y1", models=["saturated", "ace"], drop="c").tests.iloc[1], ls.fit(ACE.drop("c"), data)
    assert [test.df, test.p_value] == approx([1, own.statistics["p_value"]])
    with pytest.raises(ls.DataError, match="correlations hide"):
        ls.fit(ls.model("sibling_interaction", "y1"), data)
    by_sex = ls.fit(ls.model("sex_limitation", "y1"), twins(MZF=0.8, MZM=0.7, DZF=0.5, DZM=0.45, DZFM=0.4))
    assert pick(by_sex, "A_share") == approx([0.6, 0.5], abs=1e-4) and by_sex.statistics["df"] == 0


def test_several_traits_give_the_raw_datas_fit(waves):
    columns = [f"y{k}_T{member}" for k in (1, 2, 3) for member in (1, 2)]
    lower = np.tri(6, dtype=bool)
    given = {
        k: {"covariance": own.cov().where(lower), "means": own.mean(), "pairs": len(own)}
        for k, own in waves.frame.groupby("zygosity")[columns]
    }
    published, raw = (
        ls.compare(
            data, "y1", "y2", "y3", models=["cholesky", "common_pathway"], standard_errors="normal", intervals="wald"
        )
        for data in (ls.TwinData.from_moments(given), waves)
    )
    assert published.models.minus2ll.to_numpy() == approx(raw.models.minus2ll)
    assert published.tests.p_value.item() == approx(raw.tests.p_value_normal.item(), rel=1e-3)


def test_order_of_columns_remarks_and_a_trailing_separator_change_nothing(tmp_path):
    rows = ["y_T1,1,,", "y_T2,{},1,", "pairs,400,,"]
    lines = [f"{row.format(r)}{name},checked," for name, r in (("MZ", 0.7), ("DZ", 0.45)) for row in rows]
    (file := tmp_path / "table.csv").write_text("\n".join(["row,y_T1,y_T2,group,remarks,", *lines]))
    shares = ls.fit(ls.model("ace", "y"), ls.TwinData.from_moments(file)).components.query("quantity == 'A_share'")
    assert shares.estimate.item() == approx(2 * (0.7 - 0.45), abs=1e-4)


def test_the_file(tmp_path, capsys):
    lines = ["Table 2", "", "Group;Row;Y1_T1;Y1_T2"]
    for name, own in GROUPS.items():
        rows = {"y1_t1": [1, ""], "y1_t2": own.corr().iloc[1], "Mean": own.mean(), "SD": own.std(), "N": [len(own), ""]}
        lines += [";".join([name.lower(), row, *map(str, values)]).replace(".", ",") for row, values in rows.items()]
    (file := tmp_path / "table.csv").write_text("\n".join(lines))
    assert ls.fit(ACE, ls.TwinData.from_moments(file)).minus2ll == approx(PAPERS["moments"]["with"]["minus2ll"])
    assert run(f"check {file} --moments --trait y1") == 0 and "published" in capsys.readouterr().out
    plan = {"data": {"file": file, "moments": True}, "traits": "y1", "analyses": "fit", "plots": False}
    assert ls.run_batch(plan, tmp_path / "out").job_statistics.minus2ll.item() == approx(
        PAPERS["moments"]["with"]["minus2ll"]
    )


@pytest.mark.parametrize(
    ("what", "call"),
    [
        ("A moderator", lambda data: ls.losem(ACE, data, "age")),
        ("A moderator", lambda data: ls.smooth(ACE, data, "age")),
        ("A moderator", lambda data: ls.categorical(ACE, data, "age")),
        ("The bootstrap", lambda data: ls.fit(ACE, data).bootstrap()),
        ("An ordinal trait", lambda data: ls.fit(ls.model("ace", "y1", ordinal=True), data)),
        ("A floor", lambda data: ls.fit(ls.model("ace", "y1", floor=0), data)),
        ("Hiding", lambda data: ls.compare_zygosity(ACE, data)),
        ("`adjust`", lambda data: ls.adjust(data, "y1")),
        ("`frame`", lambda data: data.frame),
    ],
)
def test_what_needs_raw_data_is_refused_by_name(what, call):
    with pytest.raises(ls.DataError, match=f"{what}.* needs raw data"):
        call(ls.TwinData.from_moments(moments("covariance")))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"covariance": pd.DataFrame([[1, 2], [2, 2]], NAMES, NAMES)}, "not positive definite"),
        ({"covariance": pd.DataFrame([[2, 0.5], [1, 2]], NAMES, NAMES)}, "not symmetric"),
        ({"covariance": np.eye(2)}, "must be a DataFrame"),
        ({"pairs": 10**9}, "limit"),
        ({"means": [1]}, "a number for each"),
        ({"pair": 5}, "Did you mean 'pairs'"),
    ],
)
def test_bad_moments(changes, message):
    with pytest.raises(ls.LosemError, match=message):
        ls.TwinData.from_moments(moments("covariance", **changes))
