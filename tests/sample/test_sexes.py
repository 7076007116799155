"""Each sex has its own mean, against lavaan, OpenMx and simulated truths."""

import numpy as np
import pandas as pd
import pytest
from helpers import ACE, BMI, OPENMX, ROBUST, cut, pick, run, twins
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import losem_sem as ls

HEIGHT = ls.model("ace", "ht")


def sexed(seed, pairs=4000, gap=2.0):
    """A, C and E are .4, .4 and .2 within each sex, and men score `gap` higher."""
    frame = twins(seed, pairs)
    male = np.random.default_rng(seed + 1).random((pairs, 2)) < 0.5
    male[:, 1] = np.where(frame.zygosity == "MZ", male[:, 0], male[:, 1])
    frame[["y1", "y2"]] += gap * male
    frame[["sex1", "sex2"]] = np.where(male, "M", "F")
    return frame


def without_gap(seed, pairs=4000):
    return ls.TwinData(twins(seed, pairs))


@pytest.mark.parametrize(("trait", "units"), [("ht", 100), ("wt", 1)])
def test_lavaan_with_a_mean_for_each_sex(trait, units, australian, frame):
    result, expected = ls.fit(ls.model("ace", trait), australian), ROBUST["sex_means"][trait]
    jacobian = 2 * np.log(units) * frame[[f"{trait}1", f"{trait}2"]].count().sum()
    assert result.minus2ll + jacobian == approx(expected["minus2ll"], abs=0.01)
    for ours, theirs in (("estimate", "est"), ("se", "se")):
        assert pick(result, "A_share", ours) == approx(expected["h2"][theirs], rel=1e-4)
        means = [expected[sex][theirs] for sex in ("female", "male")]
        assert units * pick(result, "mean", ours) == approx(means, rel=1e-4)
    assert pick(result, "mean", "group").tolist() == ["female", "male"]
    assert "Each sex has its own mean." in result.summary()


def test_openmx_with_thresholds_for_each_sex(frame):
    data = ls.TwinData(cut(frame, "bmi", [21.3, 22.4]), codes={"DZOS": "DZFM"})
    result, expected = ls.fit(ls.model("ae", "bmi", ordinal=True), data), ROBUST["thresholds_by_sex"]
    assert result.minus2ll == approx(expected["minus2ll"], abs=0.01)
    assert pick(result, "A_share") == approx(expected["A"], abs=1e-4)
    for sex in ("female", "male"):
        assert [pick(result, f"threshold{n} [{sex}]")[0] for n in (1, 2)] == approx(expected[sex], abs=1e-4)


ANALYSES = {
    "fit": lambda data: ls.fit(ACE, data),
    "curve": lambda data: ls.losem(ACE, data, "m", [0.5]),
    "published": lambda data: ls.losem(ACE, data, "m", [0.5], "published"),
    "parametric": lambda data: ls.parametric(ACE, data, "m", targets=[0.5]),
    "categorical": lambda data: ls.categorical(ACE, data, "m", 0),
    "compare": lambda data: ls.compare(data, "y"),
}


@pytest.mark.parametrize("analysis", ANALYSES)
def test_a_difference_between_the_sexes_changes_no_component(analysis):
    found, expected = (ANALYSES[analysis](data) for data in (ls.TwinData(sexed(1)), without_gap(1)))
    for source in "ACE":
        assert pick(found, source) == approx(pick(expected, source), abs=0.01)
    assert np.diff(pick(found, "mean"))[0] == approx(2, abs=0.12)


def test_check_correlates_within_sex():
    result = ls.check(ls.TwinData(sexed(1)), "y")
    assert result.correlations.estimate[:2].tolist() == approx([0.8, 0.6], abs=0.03)
    assert result.distributions.sd[0] == approx(1, abs=0.05)


def test_pooled_on_request_and_in_a_whole_pairs_script(australian, csv, capsys):
    assert ls.fit(BMI, australian).minus2ll == approx(OPENMX["ace_bmi"]["minus2ll"], abs=0.01)
    script = ls.TwinModel("bmi1 ~~ bmi2; bmi1 + bmi2 ~ m*1", groups=["MZ", "DZ"])
    assert len(pick(ls.fit(script, australian), "mean")) == 1
    assert run("compare australian --trait bmi --no-sex-means") == 0
    assert f"{OPENMX['ace_bmi']['minus2ll']:.2f}" in capsys.readouterr().out


def test_sex_as_a_covariate_is_the_same_model(australian):
    expected = ls.fit(HEIGHT, australian)
    for options in ({}, {"sex_means": False}):
        assert ls.fit(ls.model("ace", "ht", covariates=["sex"], **options), australian).minus2ll == approx(
            expected.minus2ll
        )
    frame = sexed(1).assign(male1=lambda f: 1 * (f.sex1 == "M"), male2=lambda f: 1 * (f.sex2 == "M"))
    expected = ls.fit(ACE, ls.TwinData(frame))
    for name in ("sex", "male"):
        found = ls.fit(ls.model("ace", "y", covariates=name), ls.TwinData(frame))
        assert found.components.group.equals(expected.components.group)
        assert found.components.estimate.to_numpy() == approx(expected.components.estimate.to_numpy(), abs=1e-6)


def test_a_covariate_of_each_twin_gives_one_mean():
    frame = twins(1).assign(x1=lambda f: np.sin(f.index), x2=lambda f: np.cos(f.index))
    assert "group" not in ls.fit(ls.model("ace", "y", covariates="x"), ls.TwinData(frame)).components


def test_order_of_opposite_sex_pairs(frame, australian):
    expected = ls.fit(HEIGHT, australian).minus2ll
    swapped = frame.rename(columns={"ht1": "ht2", "ht2": "ht1"})
    for table, twin in ((frame, 1), (swapped, 2)):
        result = ls.fit(HEIGHT, ls.TwinData(table))
        assert result.minus2ll == approx(expected) and f"twin {twin} has the women's mean" in result.summary()
    mixed = ls.fit(HEIGHT, ls.TwinData(pd.concat([frame[::2], swapped[1::2]])))
    assert mixed.sample["dropped"]["sex not known"] == 905 and "DZFM" in mixed.summary()
    assert pick(mixed, "E_share") == approx(1 - ROBUST["sex_means"]["ht"]["h2"]["est"], abs=0.003)


@pytest.mark.parametrize(("gap", "pairs"), [(0.0, 4000), (2.0, 3200)])
def test_people_of_unknown_sex_stay_unless_they_would_bias_the_fit(gap, pairs):
    frame = sexed(1, gap=gap)
    frame.loc[::5, ["sex1", "sex2"]] = None
    result = ls.fit(ACE, ls.TwinData(frame))
    assert result.statistics["pairs"] == pairs and pick(result, "total") == approx(1, abs=0.04)


def test_lone_twins_stay_in_a_sex_limitation_model():
    wide = sexed(1, 1000)
    wide.loc[::3, ["y2", "sex2"]] = None
    people = pd.wide_to_long(wide.reset_index(), ["y", "sex"], "index", "twin").dropna(subset="y").reset_index()
    model = ls.model("sex_limitation", "y")
    result = ls.fit(model, ls.TwinData(people, pair="index"), intervals="wald")
    assert (result.sample["analysed"], result.sample["lone_twins"]) == (1000, 334)
    told = ls.TwinData(wide.assign(sex2=sexed(1, 1000).sex2))  # an absent twin's sex is no part of the likelihood
    assert result.minus2ll == approx(ls.fit(model, told, intervals="wald").minus2ll)


def test_each_sex_has_its_own_main_effect():
    frame = sexed(1, 20_000)
    for twin in "12":
        frame[f"y{twin}"] += np.where(frame[f"sex{twin}"] == "M", frame.m**2 / 2, -frame.m)
    for result in (
        ls.losem(ACE, ls.TwinData(frame), "m", [1]),
        ls.parametric(ACE, ls.TwinData(frame), "m", targets=[1]),
    ):
        assert [*pick(result, "C"), *pick(result, "mean")] == approx([0.4, -1, 2.5], abs=0.06)


def test_a_category_of_one_sex_has_components():
    frame = sexed(1)
    frame = frame[(frame.m < 0) | ((frame.sex1 == "F") & (frame.sex2 == "F"))]
    result = ls.categorical(ACE, ls.TwinData(frame), "m", 0, mean_degree=0)
    women = ls.fit(ACE, ls.TwinData(frame[frame.m >= 0]))
    assert [pick(result, source)[1] for source in "ACE"] == approx([pick(women, source)[0] for source in "ACE"])
    assert pick(result, "mean", "status").tolist() == ["ok", "ok", "ok", "undefined"]
    assert result.tests.df.tolist() == [3, 1, 1, 1, 1]


def test_categories_that_are_the_sexes(australian):
    result = ls.categorical(HEIGHT, ls.example(opposite_sex=False), "sex")
    women = ls.fit(HEIGHT, ls.example(mz="MZFF", dz="DZFF"))
    assert pick(result, "E")[0] == approx(pick(women, "E")[0]) and "group" not in result.components


@given(seed=st.integers(0, 10**6))
def test_swapping_twins_or_the_sexes_names(seed):
    frame = sexed(seed, 400)
    turned = frame.rename(columns={"y1": "y2", "y2": "y1", "sex1": "sex2", "sex2": "sex1"})
    other = pd.concat([frame[::2], turned[1::2]]).replace({"F": "M", "M": "F"})
    first, second = (ls.losem(ACE, ls.TwinData(each), "m", [0.3]).components for each in (frame, other))
    columns = ["estimate", "lower", "upper"]
    assert second[columns].to_numpy()[[*range(7), 8, 7]] == approx(first[columns].to_numpy(), rel=2e-3, abs=1e-4)
