"""Values that are no scores stop the run, and real tails do not."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import ACE, cut, pick, twins
from pytest import approx

import losem_sem as ls

FRAME = twins(1)


def scored(rule):
    return FRAME.assign(y1=rule(FRAME.y1), y2=rule(FRAME.y2))


IQ = scored(lambda y: (100 + 15 * y).round()).assign(m=(40 + 8 * FRAME.m).round())
SYMPTOMS = scored(lambda y: np.floor(np.exp(y)).clip(0, 9))


def shares(source, **options):
    return pick(ls.losem(ACE, ls.TwinData(source, **options), "m", target_count=2), "A_share")


@pytest.mark.parametrize(
    ("frame", "column", "value", "times"),
    [
        (IQ, "y1", -9, 1),
        (IQ, "y2", -1, 40),
        (IQ, "y2", 0, 1),
        (IQ, "y2", 999, 1),
        (IQ, "m", -9, 1),
        (IQ, "m", 99, 4),
        (cut(FRAME, "y", [0.8]), "y1", 9, 1),
        (cut(FRAME, "y", [0.8]), "y1", -1, 1),
        (cut(FRAME, "y", [0.8]), "y1", -1, 60),
        (cut(FRAME, "y", [0.8]), "y1", 2, 1),
        (cut(FRAME, "y", [0.8]), "y1", 3, 60),
        (scored(lambda y: (170 + 7 * y).round()), "y1", 1.72, 2),
        (SYMPTOMS, "y1", -1, 60),
        (cut(FRAME, "y", [-1, 0, 1]), "y2", 9, 3),
        (SYMPTOMS, "y1", -1, 3),
    ],
)
def test_a_code_is_named_with_its_remedy(frame, column, value, times):
    coded = frame.assign(**{column: frame[column].mask(frame.index < times, value)})
    with pytest.raises(ls.DataError, match=rf"missing=\[{value}\]"):
        shares(coded)
    assert shares(coded, missing={column: value}) == approx(
        shares(frame.assign(**{column: frame[column].mask(frame.index < times)}))
    )


def test_a_code_of_one_variable_is_a_score_of_another():
    coded = IQ.assign(m=IQ.m.mask(IQ.index < 4, 99))
    with pytest.raises(ls.DataError, match="99 is declared missing everywhere, but is an ordinary value of 'y1'"):
        shares(coded, missing=99)


@pytest.mark.parametrize(
    "label",
    [
        "Refused",
        "Don't know",
        "DON’T KNOW",
        "Not applicable",
        "prefer not to say",
        "Not sure",
        "Can't remember",
        "NA",
        "System missing",
    ],
)
def test_a_label_that_is_no_answer(label, tmp_path):
    scale, path = scored(lambda y: np.digitize(y, [-1.5, -0.8, 0, 0.8, 1.5]) + 1.0), tmp_path / "a.sav"
    pyreadstat.write_sav(
        scale.assign(y1=scale.y1.mask(scale.index < 90, 7)), path, variable_value_labels={"y1": {7: label}}
    )
    with pytest.raises(ls.DataError, match=rf"{label}.*missing=\[7\]"):
        shares(path)
    expected = shares(scale.assign(y1=scale.y1.mask(scale.index < 90)))
    assert shares(path, missing=7) == approx(expected) and shares(path, missing=label) == approx(expected)


@pytest.mark.parametrize(
    "labels", [{3: "Not sure"}, {1: "Never skip breakfast", 5: "No teeth missing"}, {5: "Declined a lot"}]
)
def test_labels_that_are_answers(labels, tmp_path):
    scale, path = scored(lambda y: np.digitize(y, [-1.2, -0.4, 0.4, 1.2]) + 1.0), tmp_path / "a.sav"
    pyreadstat.write_sav(scale, path, variable_value_labels={"y1": labels})
    assert shares(path) == approx(shares(scale))


def test_no_answer_is_no_category_of_a_covariate_or_moderator():
    frame = FRAME.assign(income=np.array(["low", "high", "Refused"])[FRAME.index % 3])
    for analysis in (
        lambda d: ls.fit(ls.model("ace", "y", covariates="income"), d),
        lambda d: ls.categorical(ACE, d, "income"),
    ):
        with pytest.raises(ls.DataError, match="Refused"):
            analysis(ls.TwinData(frame))
        assert [
            analysis(ls.TwinData(frame, **{how: "Refused"})).statistics["pairs"] for how in ("missing", "real_values")
        ] == [667, 1000]


def test_an_ordered_category_that_is_no_answer():
    levels = ["never", "sometimes", "often", "don't know"]
    frame = scored(lambda y: pd.Categorical.from_codes(np.digitize(y, [0, 1, 2]), levels, ordered=True))
    with pytest.raises(ls.DataError, match="don't know"):
        shares(frame)


@pytest.mark.parametrize(
    "rule",
    [
        lambda y: np.exp(y).round(1),
        lambda y: np.floor(np.exp(y)),
        lambda y: (10 * y).round(),
        lambda y: (100 - 6 * np.exp(y / 1.5)).round(),
        lambda y: np.maximum(y, 0).round(2),
        lambda y: np.digitize(y, [-2.6, -1.5, 0, 1.5, 2.6]) - 3,
    ],
)
def test_skewed_and_negative_scores_pass(rule):
    for seed in range(15):
        frame = twins(seed)
        data = ls.TwinData(frame.assign(y1=rule(frame.y1), y2=rule(frame.y2)))
        assert ls.fit(ACE, data, intervals="wald").statistics["pairs"] == 1000
