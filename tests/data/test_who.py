"""Who is in a file: zygosity that contradicts it, copied rows, and identifiers."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import ACE, cut, pick, run, twins
from pytest import approx

import losem_sem as ls

FRAME = twins(2, a=0.6**0.5, c=0.2**0.5).assign(fam=np.arange(1000))
NUMBERED = FRAME.assign(zygosity=(FRAME.zygosity == "MZ") + 1.0)
SCRIPT = """
    A1 =~ NA*y1 + a*y1; A2 =~ NA*y2 + a*y2; A1 ~~ 1*A1 + c(1, .5)*A2; A2 ~~ 1*A2
    y1 ~~ e*y1; y2 ~~ e*y2; y1 + y2 ~ m*1
"""


def fit(source, model=ACE, **options):
    return ls.fit(model, ls.TwinData(source, **options), intervals="wald")


def same(source, expected=FRAME, **options):
    found, expected = fit(source, **options), fit(expected)
    assert found.components[["estimate", "se"]].to_numpy() == approx(expected.components[["estimate", "se"]].to_numpy())
    return found


def people(frame):
    return pd.wide_to_long(frame, "y", "fam", "twin").reset_index()


@pytest.mark.parametrize("options", [{"mz": 1, "dz": 2}, {"codes": {1: "MZF", 2: "DZF"}}, {"mz": [1, 2]}])
def test_codes_against_the_files_labels(options, tmp_path):
    pyreadstat.write_sav(NUMBERED, path := tmp_path / "a.sav", variable_value_labels={"zygosity": {1: "DZ", 2: "MZ"}})
    with pytest.raises(ls.DataError, match="labels the zygosity code"):
        fit(path, **options)
    same(path, mz=2, dz=1)


@pytest.mark.parametrize(
    "analysis",
    [
        lambda data: ls.fit(ACE, data),
        lambda data: ls.compare(data, "y"),
        lambda data: ls.losem(ACE, data, "m", [0]),
        lambda data: ls.parametric(ACE, data, "m"),
        lambda data: ls.categorical(ACE, data, "m", [0]),
    ],
)
@pytest.mark.parametrize("frame", [NUMBERED, cut(NUMBERED, "y", [0])])
def test_dz_pairs_far_more_alike_than_mz(analysis, frame):
    with pytest.raises(ls.DataError, match=r"DZ pairs are far more alike.*trust_zygosity"):
        analysis(ls.TwinData(frame, mz=1, dz=2))
    assert pick(analysis(ls.TwinData(frame, mz=1, dz=2, trust_zygosity=True)), "A_share")[0] == approx(0, abs=1e-6)


def test_confirming_the_zygosity_in_a_command(tmp_path):
    NUMBERED.to_csv(path := tmp_path / "a.csv")
    command = f"fit {path} --trait y --mz 1 --dz 2"
    assert (run(command), run(f"{command} --trust-zygosity")) == (2, 0)


def test_twins_who_are_equally_alike_pass():
    for seed in range(100):
        assert fit(twins(seed, pairs=150, a=0, c=0.6, e=0.8)).statistics["pairs"] == 150


def test_groups_in_the_wrong_order_under_any_name():
    with pytest.raises(ls.LosemError, match=r"order|other way round"):
        fit(NUMBERED, ls.TwinModel(SCRIPT, groups=[1, 2]), mz=2, dz=1)
    named = FRAME.replace({"MZ": "identical", "DZ": "fraternal"})
    with pytest.raises(ls.LosemError, match=r"order|other way round"):
        fit(named, ls.TwinModel(SCRIPT, groups=["fraternal", "identical"]))
    right = fit(NUMBERED, ls.TwinModel(SCRIPT, groups=[2, 1]), mz=2, dz=1)
    assert right.minus2ll == approx(fit(FRAME, ls.model("ae", "y")).minus2ll)


def test_a_doubtful_zygosity_is_not_a_zygosity():
    doubtful = FRAME.assign(zygosity=FRAME.zygosity.mask(FRAME.index < 50, "MZ?"))
    with pytest.raises(ls.DataError, match=r"MZ\?"):
        fit(doubtful)
    same(doubtful, FRAME[50:], mz="MZ", dz="DZ")


@pytest.mark.parametrize(
    ("frame", "copies"),
    [
        (FRAME, 1000),
        (FRAME, 3),
        (FRAME.drop(columns="fam"), 30),
        (FRAME[["zygosity", "y1", "y2"]].round(4), 1000),
        (cut(FRAME, "y", [0]).drop(columns="m"), 30),
    ],
)
def test_copies_are_not_further_pairs(frame, copies, tmp_path):
    longer = pd.concat([frame, frame[:copies]], ignore_index=True)
    longer.to_csv(tmp_path / "a.csv")  # with row numbers, which differ
    for source in (longer, tmp_path / "a.csv"):
        assert sum(same(source, frame).sample["dropped"].values()) == copies


def test_pairs_that_happen_to_agree_in_age_by_day_and_in_a_diagnosis_are_kept():
    random, repeats = np.random.default_rng(0), 0
    for _ in range(20):
        columns = {"zygosity": random.choice(["MZ", "DZ"], 500), "age": random.integers(7_000, 18_000, 500) / 365.25}
        frame = pd.DataFrame(columns | {f"y_T{twin}": random.binomial(1, 0.15, 500) for twin in (1, 2)})
        repeats += frame.duplicated().sum()
        assert not ls.fit(ls.model("ae", "y"), ls.TwinData(frame), intervals="wald").sample["dropped"]
    assert repeats > 20
    twice = ls.TwinData(pd.concat([frame, frame[:100]], ignore_index=True))
    assert sum(ls.fit(ls.model("ae", "y"), twice, intervals="wald").sample["dropped"].values()) >= 100


def test_copies_with_a_row_number_of_their_own():
    with pytest.raises(ls.DataError, match="1,000 rows have the same values for both twins"):
        ls.TwinData(pd.concat([FRAME, FRAME], ignore_index=True).reset_index())


def test_a_script_that_implies_no_order_is_not_refused(families):
    script = "F1 =~ c(NA, 1)*y1_T1 + y2_T1 + y3_T1; F2 =~ y1_T2 + y2_T2 + y3_T2; F1 ~~ c(1, NA)*F1"
    fits = (ls.fit(ls.TwinModel(script, groups=groups), families) for groups in (["MZ", "DZ"], ["DZ", "MZ"]))
    assert next(fits).minus2ll == approx(next(fits).minus2ll)


def test_coarse_values_that_agree_are_further_pairs():
    for cuts in ([0], [-1, 0, 1], np.arange(-3, 3, 0.1)):
        assert len(ls.TwinData(cut(FRAME, "y", cuts)[["zygosity", "y1", "y2"]])) == 1000
    lone = twins(0, 400)[["zygosity", "y1", "y2"]].round(3).assign(y2=lambda f: f.y2.mask(f.index % 2 == 0))
    assert lone.duplicated().any() and len(ls.TwinData(lone)) == 400
    many = twins(1, pairs=100_000)
    for cuts in ([-1, -0.3, 0.3, 1], np.arange(-3, 3, 0.1), np.arange(-4, 4, 0.01), np.arange(-4, 4, 0.001)):
        assert len(ls.TwinData(cut(many, "y", cuts)[["zygosity", "y1", "y2"]])) == 100_000
    binary = cut(FRAME, "y", [0])[["zygosity", "y1", "y2"]]
    with pytest.raises(ls.DataError, match="appended to itself"):
        ls.TwinData(pd.concat([binary, binary]))
    assert len(ls.TwinData(pd.concat([binary, binary]), double_entered=False)) == 2000


@pytest.mark.parametrize(("frame", "kept"), [(FRAME, ["fam", "zygosity", "y"]), (cut(FRAME, "y", [0]), slice(None))])
def test_a_lone_twin_entered_twice_is_no_pair(frame, kept):
    frame = frame.assign(y2=frame.y2.mask(frame.index % 10 == 0))
    rows = people(frame).dropna().loc[:, kept]
    same(pd.concat([rows, rows[rows.fam % 10 == 0]]), frame, pair="fam")


@pytest.mark.parametrize("spell", [lambda n: str(10**17 + n), lambda n: "0" * (n % 2) + str(n // 2)])
def test_identifiers_are_text(spell, tmp_path):
    people(FRAME).assign(fam=lambda rows: rows.fam.map(spell)).to_csv(tmp_path / "a.csv", index=False)
    same(tmp_path / "a.csv", pair="fam")
    schools = FRAME.assign(school=FRAME.fam % 100)
    schools.assign(school=schools.school.map(spell)).to_csv(tmp_path / "b.csv", index=False)
    assert pick(fit(tmp_path / "b.csv", cluster="school"), "A", "se") == approx(
        pick(fit(schools, cluster="school"), "A", "se")
    )


def test_identifiers_that_have_lost_digits_are_refused():
    with pytest.raises(ls.DataError, match="digits"):
        fit(FRAME.assign(school=1e17 + FRAME.fam), cluster="school")
