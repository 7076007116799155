"""The whole study: what it announces, what it saves, and that it agrees with the analyses that it is made of."""

import runpy

import numpy as np
import pandas as pd
import pytest
from helpers import pick, run, twin_data, twins
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from statsmodels.stats.multitest import multipletests

import losem_sem as ls
from losem_sem.inference.findings import holm


def found(study):
    return set(study.findings.query("found").quantity)


def quick(frame, *traits, **options):
    return ls.study(ls.TwinData(frame), *traits or ["y"], **{"moderator": "m", "permutations": 0} | options)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
@settings(max_examples=10)
def test_holm_against_statsmodels(p_values):
    assert holm(np.array(p_values)) == approx(multipletests(p_values, method="holm")[1])


def test_it_names_the_source_that_changes_and_its_direction():
    study = quick(twins(1, 2000, e=lambda m: 0.5 + 0.12 * m, slope=0.4))
    assert "E" in found(study) and not {"A", "C"} & found(study)
    assert "(E) rises with m" in study.summary() and "No change was found in A" in study.summary()
    assert study.settings["chosen"] == "ACE"


def test_a_skew_with_a_main_effect_is_no_finding():
    frame = twins(2, 2000, slope=0.5)
    study = quick(frame.assign(y1=np.exp(frame.y1 / 2), y2=np.exp(frame.y2 / 2)))
    assert not found(study) and study.findings.p_value_measured.min() < 0.01
    assert "No G×E was found" in study.summary() and "the scale alone could cause it" in study.summary()


def test_units_twin_order_and_row_order_change_nothing():
    frame = twins(3, 600, a=lambda m: 0.7 + 0.2 * m)
    other = frame.assign(y1=100 * frame.y2 + 5, y2=100 * frame.y1 + 5)[::-1]
    first, second = quick(frame), quick(other)
    assert first.findings.p_value.to_numpy() == approx(second.findings.p_value.to_numpy(), abs=0.02)
    assert pick(first, "A_share") == approx(pick(second, "A_share"), abs=1e-3)


def test_without_a_moderator_it_is_the_classical_study():
    women = ls.example(mz="MZFF", dz="DZFF")
    study, rows = ls.study(women, "bmi", sources="ACE"), women.frame.query("zygosity in ['MZFF', 'DZFF']")
    assert pick(study, "A_share") == approx(pick(ls.fit(ls.model("ace", "bmi"), women), "A_share"))
    everyone = study.descriptives.iloc[0]
    assert everyone["mean"] == approx(rows[["bmi1", "bmi2"]].stack().mean())
    assert "findings" not in study.tables and "G×E" not in study.summary()
    assert ls.study(ls.TwinData(twins(4, 1500, c=0)), "y").settings["chosen"] == "AE"


def test_categories_and_three_traits():
    frame = twins(5, 1200, e=lambda m: np.where(m > 0, 0.8, 0.4))
    study = quick(frame.assign(m=np.where(frame.m > 0, "high", "low")))
    assert "E" in found(study) and "(low)" in study.summary()
    for seed, name in enumerate("xz"):
        frame[[f"{name}1", f"{name}2"]] = twins(seed + 10, 1200)[["y1", "y2"]]
    study = quick(frame, "x", "y", "z", sources="AE")
    assert set(study.findings.query("found").trait) == {"y"} and (study.findings.quantity == "rA").sum() == 3
    alone = ls.smooth(ls.model("ae", "y"), ls.TwinData(frame), "m")
    assert pick(study.components.query("trait == 'y'"), "E") == approx(pick(alone, "E"), rel=1e-4)


def test_the_command_saves_a_report_and_a_script_that_reruns_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    twins(6, 500).to_csv("twins.csv", index=False)
    assert run("study twins.csv --trait y --moderator m --permutations 19 --out out") == 0
    saved, page = ls.load("out"), (tmp_path / "out" / "report.html").read_text("utf-8")
    headings = ["What was found", "The sample", "Assumptions", "The choice of model", "Along m", "Tests, and the scale"]
    places = [page.index(f">{heading}<") for heading in [*headings, "Bandwidth and outliers", "Methods"]]
    assert places == sorted(places) and "19 permutations" in page and "Holm, S." in page and "ls.study(" in page
    monkeypatch.setattr(ls.Result, "save", lambda *_: None)
    again = runpy.run_path("out/script.py")["result"]
    for name in ("findings", "tests"):
        pd.testing.assert_frame_equal(again.tables[name].filter(like="p_"), saved.tables[name].filter(like="p_"))
    assert saved.summary() == again.summary()


def test_what_cannot_be_studied_is_refused():
    data = twin_data(1, pairs=200)
    with pytest.raises(ls.SettingError, match="limit of 6"):
        ls.study(data, *"abcdefg", moderator="m")
    with pytest.raises(ls.DataError, match="cannot be the moderator"):
        ls.study(data, "y", moderator="y")


def test_methods_say_what_was_done_and_sex_leaves_out_mixed_pairs(australian):
    study = ls.study(australian, "ht", moderator="sex", sources="AE")
    methods = " ".join(study._methods())
    assert "The AE model was specified" in methods and "likelier" not in methods and "fitted in the AE" in methods
    assert study.sample["dropped"]["opposite sex"] == (australian.frame.zygosity == "DZOS").sum()
