"""A main effect of any smooth shape, and of each person's own value, is never moderation."""

import numpy as np
import pytest
from helpers import ACE, cut, pick, twins
from pytest import approx

import losem_sem as ls


def shifted(frame, mean):
    return frame.assign(y1=frame.y1 + mean, y2=frame.y2 + mean)


def rejections(tables):
    return np.mean([table.p_value.to_numpy()[:-1] <= 0.05 for table in tables], axis=0)


@pytest.mark.simulation
def test_curved_main_effect_in_a_parametric_model():
    """The tests are those of the same twins without a main effect."""
    for seed in range(10):
        frame = twins(seed, 2000)
        expected = ls.parametric(ACE, ls.TwinData(frame), "m", target_count=2, mean_degree=1).tests
        found = ls.parametric(ACE, ls.TwinData(shifted(frame, 0.35 * frame.m**2)), "m", target_count=2).tests
        assert np.sqrt(found.chi2[:4]).to_numpy() == approx(np.sqrt(expected.chi2[:4]).to_numpy(), abs=0.3)
        assert found.p_value[4] < 1e-6


@pytest.mark.simulation
def test_skewed_moderator_in_categories():
    frames = (twins(seed, 2000).assign(m=lambda f: np.exp(0.7 * f.m)) for seed in range(40))
    results = [(ls.TwinData(shifted(frame, 0.5 * frame.m)), frame) for frame in frames]
    assert rejections([ls.categorical(ACE, data, "m", 1).tests for data, _ in results]).max() <= 0.15
    data, frame = results[0]
    textbook, default = (ls.categorical(ACE, data, "m", 1, mean_degree=degree) for degree in (0, None))
    above = 0.5 * frame.m[frame.m >= 1]
    assert pick(textbook, "total")[1] - pick(default, "total")[1] == approx(above.var(), abs=0.07)
    assert pick(default, "mean") == approx(pick(textbook, "mean"), abs=1e-3)


def test_curved_main_effect_on_a_liability():
    frame = twins(1, 20_000)
    data = ls.TwinData(cut(shifted(frame, 0.35 * frame.m**2), "y", [0.8]))
    line = ls.parametric(ACE, data, "m", targets=[-1.5, 0, 1.5], starts=2)
    assert pick(line, "C_share") == approx(0.4, abs=0.08)
    assert pick(line, "prevalence") == approx([0.495, 0.212, 0.495], abs=0.025)


@pytest.mark.parametrize(
    "analysis",
    [
        lambda data: ls.losem(ACE, data, "m", [-0.5, 0.5], pair_mean=True),
        lambda data: ls.categorical(ACE, data, "m", 0, pair_mean=True),
        lambda data: ls.parametric(ACE, data, "m", targets=[-0.5, 0.5], pair_mean=True, starts=2),
        lambda data: ls.parametric(ACE, data, "m", targets=[-0.5, 0.5], starts=2),
    ],
)
def test_heritable_moderator(analysis):
    frame = twins(1, 40_000, a=0.3**0.5, c=0.3**0.5, e=0.4**0.5, mz=0.5).drop(columns="m")
    frame[["m1", "m2"]] = twins(2, 40_000, a=0.5**0.5, c=0, e=0.5**0.5, mz=0.5)[["y1", "y2"]]
    frame[["y1", "y2"]] += 0.6 * frame[["m1", "m2"]].to_numpy()
    result = analysis(ls.TwinData(frame))
    for source, truth in zip("ACE", (0.3, 0.3, 0.4), strict=True):
        assert (np.abs(pick(result, source) - truth) < 3 * pick(result, source, "se")).all()
        assert pick(result, source, "se").max() < 0.025


@pytest.mark.parametrize(
    "analysis",
    [
        lambda model, data: ls.losem(model, data, "age", [40]),
        lambda model, data: ls.parametric(model, data, "age", targets=[40], starts=2),
        lambda model, data: ls.parametric(model, data, "age", targets=[40], starts=2, mean_degree=1),
        lambda model, data: ls.categorical(model, data, "age", 40),
        lambda model, data: ls.categorical(model, data, "band"),
    ],
)
def test_a_siblings_own_value(analysis):
    model, random = ls.model("siblings", "y"), np.random.default_rng(1)
    frame = ls.simulate(model, {"A": 0.5, "C": 0.2, "E": 0.3}, 2000).frame.drop(columns="m")
    ages = random.uniform(20, 60, (2000, 1)) + random.normal(0, 4, (2000, 1)) * [0, 0, 1]
    frame[["age_T1", "age_T2", "age_T3"]], frame[["band_T1", "band_T2", "band_T3"]] = ages, 1 * (ages > 40)
    flat, aged = analysis(model, ls.TwinData(frame)), frame.copy()
    aged[["y_T1", "y_T2", "y_T3"]] += 0.15 * ages if flat.settings["moderator"] == "age" else 3.0 * (ages > 40)
    for source in "ACE":
        assert pick(analysis(model, ls.TwinData(aged)), source) == approx(pick(flat, source), abs=1e-3)
