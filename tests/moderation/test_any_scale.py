"""Tests of moderation on any scale, and the normal scale of twins without zygosity."""

import numpy as np
import pytest
from helpers import ACE, cut, pick, twins
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import losem_sem as ls

SCALES = {"lognormal": lambda z: np.exp(0.4 * z), "floor": lambda z: z.clip(-0.4)}


def permuted(data):
    curve = ls.losem(ACE, data, "m", target_count=11)
    curve.permutation_test(39)
    return curve


RESULTS = {
    "permutation": permuted,
    "smooth": lambda data: ls.smooth(ACE, data, "m", target_count=11),
    "parametric": lambda data: ls.parametric(ACE, data, "m", target_count=5, form="exponential"),
    "categorical": lambda data: ls.categorical(ACE, data, "m", [-0.5, 0.5]),
}


def scored(scale, seed, pairs=3000, **design):
    frame = twins(seed, pairs, **{"a": 0.5**0.5, "c": 0.2**0.5, "e": 0.3**0.5, "slope": 0.4} | design)
    return ls.TwinData(frame.assign(**scale(frame[["y1", "y2"]])))


def row_of_e(result):
    table = result.tables["permutation_test" if "permutation_test" in result.tables else "tests"]
    if "quantity" in table:
        return table[table.quantity == "E"].iloc[0]
    return table[table.hypothesis.isin(["no moderation of E", "equal E"])].iloc[0]


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("analysis", RESULTS)
def test_a_main_effect_on_a_bent_scale_is_not_taken_for_moderation(analysis, scale):
    rows = [row_of_e(RESULTS[analysis](scored(SCALES[scale], seed))) for seed in range(5)]
    assert all(row.p_value < 0.05 for row in rows)
    assert sum(row.p_value_any_scale <= 0.05 for row in rows) <= 1


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("analysis", RESULTS)
def test_real_moderation_survives(analysis, scale):
    result = RESULTS[analysis](scored(SCALES[scale], 1, e=lambda m: 0.55 + 0.1 * m))
    assert row_of_e(result).p_value_any_scale < 0.05
    assert "survives any increasing rescaling" in str(result)


def test_the_rescaling_of_a_lognormal_trait_is_its_logarithm():
    result = RESULTS["smooth"](scored(SCALES["lognormal"], 1))
    assert np.corrcoef(np.log(result.rescaling.value), result.rescaling.rescaled)[0, 1] > 0.999
    assert "could come from the scale alone" in str(result) and "rescaling" in result.plots()
    assert np.ptp(pick(result.rescaled, "total")) < 0.2 * np.ptp(pick(result, "total"))


@settings(max_examples=5)
@given(st.integers(0, 99), st.floats(0.01, 100))
def test_units_and_the_order_of_rows_and_twins_leave_the_p_on_any_scale(seed, unit):
    data = scored(SCALES["floor"], 2, 800)
    frame = data.frame.sample(frac=1, random_state=seed)
    other = ls.TwinData(frame.assign(y1=frame.y2 * unit + 3, y2=frame.y1 * unit + 3))
    expected, found = (RESULTS["categorical"](own).tests.p_value_any_scale.to_numpy() for own in (data, other))
    assert found == approx(expected, abs=2e-3, nan_ok=True)


def test_the_published_method_has_no_such_p_and_an_ordinal_traits_is_its_own():
    curve = ls.losem(ACE, scored(np.exp, 1, 500), "m", method="published", target_count=5)
    assert "p_value_any_scale" not in curve.permutation_test(19)
    tests = RESULTS["parametric"](ls.TwinData(cut(twins(1), "y", [-0.5, 0.5]))).tests.dropna(subset="p_value_any_scale")
    assert len(tests) and (tests.p_value == tests.p_value_any_scale).all()


def test_without_zygosity_no_increasing_rescaling_changes_the_shares():
    plain, bent = (ls.fit(ACE, scored(own, 3, slope=0).without_zygosity(1 / 3)) for own in (np.positive, np.exp))
    for column in ("estimate", "lower", "upper"):
        assert pick(bent, "A_share", column) == approx(pick(plain, "A_share", column), abs=1e-3)
    assert pick(bent, "A_share", "lower") < 0.5 < pick(bent, "A_share", "upper")


@pytest.mark.parametrize("trait", ["ht", "wt", "bmi"])
def test_without_zygosity_the_interval_holds_what_zygosity_gives(australian, trait):
    model, same_sex = ls.model("ace", trait), australian.excluding(australian.sexes.opposite, "opposite sex")
    known, hidden = ls.fit(model, same_sex, intervals="wald"), ls.fit(model, same_sex.without_zygosity())
    assert 0 < pick(hidden, "A_share", "lower") < pick(known, "A_share") < pick(hidden, "A_share", "upper")
