"""Each mistake gets an error with its cause and its remedy."""

import numpy as np
import pytest
from helpers import ACE, twins

import losem_sem as ls

FRAME = twins(1, pairs=200)
DATA = ls.TwinData(FRAME)


def changed(**columns):
    return ls.TwinData(FRAME.assign(**columns))


def curve(data=DATA, **options):
    return ls.losem(ACE, data, "m", **options)


PER_TWIN = ls.TwinData(FRAME.assign(m1=FRAME.m, m2=FRAME.m + 0.25).drop(columns="m"))
MISTAKES = {
    "no column 'zigosity'. Did you mean 'zygosity'": lambda: ls.TwinData(FRAME, "zigosity"),
    "Did you mean 'bmi'": lambda: ls.fit(ls.model("ace", "bmj"), ls.example()),
    "Unknown zygosity code: 'XY'": lambda: changed(zygosity=FRAME.zygosity.replace("DZ", "XY")),
    "Unknown zygosity code: 'MZOS'": lambda: changed(zygosity=FRAME.zygosity.replace("DZ", "MZOS")),
    r"numbers \(1, 2\).*mz=": lambda: changed(zygosity=1 + (FRAME.zygosity == "DZ")),
    "two meanings": lambda: ls.TwinData(FRAME, mz=[1, 2], dz=[2, 3]),
    "no DZ pairs": lambda: ls.fit(ACE, changed(zygosity="MZ")),
    "no MZ pairs": lambda: curve(changed(m=FRAME.m.where(FRAME.zygosity == "DZ"))),
    "trait 'y' is constant": lambda: ls.fit(ACE, changed(y1=1, y2=1)),
    "has no values": lambda: ls.fit(ACE, changed(y1=np.nan, y2=np.nan)),
    "same for both twins": lambda: ls.fit(ACE, changed(y2=FRAME.y1)),
    "not numeric": lambda: ls.fit(ACE, changed(y1="tall", y2=FRAME.zygosity)),
    "row 8 has 'refused'": lambda: ls.fit(ACE, changed(y1=FRAME.y1.astype(str).mask(FRAME.index == 7, "refused"))),
    "inf in row 1": lambda: ls.fit(ACE, changed(y1=FRAME.y1.mask(FRAME.index == 0, np.inf))),
    "decimal mark or a thousands mark": lambda: curve(changed(m=[f"1,{n:03}" for n in range(200)])),
    "a trait needs one for each twin": lambda: ls.fit(ls.model("ace", "m"), DATA),
    "no matching column": lambda: ls.fit(ACE, ls.TwinData(FRAME.drop(columns="y2"))),
    "moderator 'm' is constant": lambda: curve(changed(m=0.1)),
    "categorical analysis": lambda: curve(changed(m=FRAME.zygosity)),
    "dates or times": lambda: curve(changed(m=np.datetime64("2020-01-01"))),
    "cannot be the moderator": lambda: ls.losem(ACE, DATA, "y", pair_mean=True),
    "these do not: 9, nan": lambda: curve(targets=[0, 9, np.nan]),
    r"differs within 200 of 200 pairs, by 0.25 .*pair_mean=True": lambda: curve(PER_TWIN),
    "Unknown method 'loess'": lambda: curve(method="loess"),
    "bandwidth, in units of m, must be": lambda: curve(bandwidth=1e-9),
    "multiple of the paper's": lambda: curve(bandwidth="wide"),
    "must not be negative": lambda: ls.fit(ACE, ls.TwinData(FRAME, weights="m")),
    "covariate 'k' is constant": lambda: ls.fit(ls.model("ace", "y", covariates="k"), changed(k=2)),
    "needs the twins' sexes": lambda: ls.fit(ls.model("sex_limitation", "y"), DATA),
    "has siblings, but 'y' has none": lambda: ls.fit(ls.model("siblings", "y"), DATA),
    "Did you mean 'cholesky'": lambda: ls.model("choleski", "y"),
    "neither model syntax nor a file": lambda: ls.TwinModel("missing/model.txt"),
    "no file 'nowhere.csv'": lambda: ls.TwinData("nowhere.csv"),
    "no rows": lambda: ls.TwinData(FRAME.head(0)),
    "model of fit must be a TwinModel, not a TwinData": lambda: ls.fit(DATA, ACE),
    "Give `cuts=`": lambda: ls.categorical(ACE, DATA, "m"),
    "No pair has m 9 and up": lambda: ls.categorical(ACE, DATA, "m", cuts=[0, 9]),
    "neither a source nor": lambda: ls.parametric(ACE, DATA, "m", moderate="D"),
    "holds a twin's value of a trait": lambda: ls.losem(ACE, DATA, "y1"),
    "spells DZ, but is listed as MZ": lambda: ls.TwinData(FRAME, mz="DZFF", dz="MZFF"),
    "differ only in case": lambda: ls.model("ace", "y", "Y"),
    "moderator must be the name of a column": lambda: ls.losem(ACE, DATA, FRAME.m),
    "double_entered of TwinData must be True or False, not 'no'": lambda: ls.TwinData(FRAME, double_entered="no"),
    "columns of TwinData must be a dictionary": lambda: ls.TwinData(FRAME, columns=["y1", "y2"]),
    "data of check must be a TwinData, not a DataFrame": lambda: ls.check(FRAME, "y"),
    "written for one twin": lambda: ls.model("ace", "y", groups=["MZ", "DZ"]),
    "targets are past the limit": lambda: curve(targets=range(10**9)),
    "target_count .* limit of 2,001": lambda: curve(target_count=10**6),
    "permutations .* limit of 100,000": lambda: curve().permutation_test(10**9),
    "stored values": lambda: curve(target_count=2001).permutation_test(10**5),
    "degree .* limit of 10": lambda: ls.parametric(ACE, DATA, "m", degree=500),
    "pairs .* limit": lambda: ls.simulate(ACE, {"A": 1, "C": 1, "E": 1}, 10**10),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistake(message):
    with pytest.raises(ls.LosemError, match=message):
        MISTAKES[message]()


def test_pair_mean_takes_the_mean():
    expected = curve(changed(m=FRAME.m + 0.125), targets=[0], method="published").components.estimate
    assert curve(
        PER_TWIN, targets=[0], method="published", pair_mean=True
    ).components.estimate.to_numpy() == pytest.approx(expected.to_numpy())


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "empty"),
        ("a.csv", bytes(range(256)) * 9, "not text"),
        ("a.sav", b"zygosity,y1,y2\n", "could not be read"),
        ("a.xlsx", b"PK\x03\x04", "could not be read"),
        ("a.rda", b"RDX3\nX\n", "could not be read"),
        ("a.csv", b"zygosity,y1,y2\n" + b"MZ,1,2\n" * 5 + b"DZ,1,5,2\n", "Row 6 .* more cells"),
        ("a.csv", b"zygosity,y1,y2\nDZ,1,5,2,5\n" + b"MZ,1,2\n" * 5, "more cells|could not be read"),
        ("a.txt", b"zygosity y1 y2\n" + b"MZ 1 2\n" * 5 + b"DZ 2\n", "Line 7 has 2 values"),
        ("a.csv", b"zygosity,y1,y1,y2\n" + b"MZ,1,2,3\nDZ,2,3,4\n", "Several columns"),
    ],
)
def test_damaged_files(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ls.DataError, match=message):
        ls.fit(ACE, ls.TwinData(tmp_path / name))


def test_a_fit_that_cannot_converge_is_not_a_result():
    result = ls.fit(ACE, changed(y2=FRAME.y2.where(FRAME.zygosity == "DZ", FRAME.y1)))  # E is exactly zero
    assert result.components.estimate.isna().all() and set(result.components.status) == {"failed"}
    assert "did not converge" in result.summary() and np.isnan(result.statistics["minus2ll"])


def test_a_misspelt_keyword_is_named_with_the_nearest_of_all_that_the_call_takes(australian):
    for wrong, meant in (("moderater", "moderator"), ("covariate", "covariates")):
        with pytest.raises(TypeError, match=rf"^study\(\) .* '{wrong}'. Did you mean '{meant}'"):
            ls.study(australian, "bmi", **{wrong: "age"})
