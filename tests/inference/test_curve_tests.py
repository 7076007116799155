"""The permutation test, bands, contrasts, shape tests and bootstrap. scripts/operating.py has them at full size."""

import tracemalloc

import numpy as np
import pytest
from helpers import ACE, BMI, pick, twin_data, twins
from pytest import approx

import losem_sem as ls
from losem_sem.sampling.resampling import Resampler, variance_test

ROOT = 0.4**0.5


@pytest.mark.simulation
def test_size_and_coverage_under_a_main_effect():
    rejected, covered, flat = [], [], []
    for seed in range(100):
        curve = ls.losem(ACE, twin_data(seed, slope=0.6), "m", target_count=15)
        tests, bands, shapes = curve.permutation_test(39, seed), curve.bands(), curve.shape_tests()
        rejected.append([pick(tests, source, "p_value") <= 0.05 for source in "ACE"])
        flat.append([pick(shapes, source, "p_value") <= 0.05 for source in "ACE"])
        truth = zip("ACE", (0.4, 0.4, 0.2), strict=True)
        covered.append([np.all((pick(bands, q, "lower") <= v) & (v <= pick(bands, q, "upper"))) for q, v in truth])
    assert 0.03 <= np.mean(rejected) <= 0.07
    assert np.mean(covered, axis=0).min() >= 0.9
    assert 0.02 <= np.mean(flat) <= 0.08


@pytest.mark.simulation
def test_power_in_the_papers_second_study():
    design = {"a": lambda m: ROOT + 0.15 * m, "c": lambda m: ROOT - 0.15 * m, "slope": 0.3}
    curves = (ls.losem(ACE, twin_data(seed, **design), "m", target_count=15) for seed in range(80))
    assert np.mean([pick(curve.permutation_test(99), "A", "p_value") <= 0.05 for curve in curves]) >= 0.78


@pytest.mark.parametrize("settings", [{}, {"kernel": "epanechnikov", "bandwidth": 0.9}])
def test_a_permutation_is_the_same_curve_on_a_shuffled_moderator(settings):
    frame = twins(1).assign(w=np.linspace(1, 2, 1000))

    def fitted(data):
        return ls.losem(ACE, ls.TwinData(data, weights="w"), "m", [-1, 0, 1], "published", **settings)

    curve = fitted(frame)
    tests = curve.permutation_test(1, seed=5)
    order = Resampler(curve._state().sample.exchangeable, curve._state().sample.order, 5).permutation()
    assert (frame.zygosity.to_numpy()[order] == frame.zygosity).all()
    assert pick(curve.envelope, "A", "lower") == approx(
        pick(fitted(frame.assign(m=frame.m.to_numpy()[order], w=frame.w.to_numpy()[order])), "A"), abs=1e-6
    )
    assert pick(tests, "A", "statistic") == approx(pick(curve, "A").var(ddof=1))


def test_seed_decides_the_p_values(australian):
    curve = ls.losem(ls.model("cholesky", "ht", "wt", sex_means=False), australian, "age", target_count=5)
    first, again, other = (curve.permutation_test(30, seed) for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)
    assert {"rA", "rE", "A_share"} <= set(first.quantity)
    assert np.isnan(pick(first, "rC", "p_value")) and (pick(first, "C", "p_value") == 1).all()


def test_failed_refits_count_against_the_curve():
    permuted = np.zeros((9, 3))
    assert variance_test(np.arange(3.0), permuted)[1:] == (0.1, 0)
    permuted[:4, 1] = np.nan
    assert variance_test(np.arange(3.0), permuted)[1:] == (0.5, 4)


def test_cross_validated_and_local_linear_curves_can_be_tested():
    data = twin_data(1, e=lambda m: 0.5 + 0.15 * m)
    for settings in ({"bandwidth": "cv"}, {"method": "local-linear"}):
        tests = ls.losem(ACE, data, "m", [-1, 0, 1], **settings).permutation_test(19)
        assert pick(tests, "E", "p_value") == 0.05


def test_memory_grows_only_by_the_stored_curves(australian):
    curve, peaks = ls.losem(BMI, australian, "age", target_count=401), []
    for permutations in (326, 978):
        tracemalloc.start()
        curve.permutation_test(permutations)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 1.2 * 652 * 401 * 7 * 8


@pytest.mark.simulation
def test_contrast_errors_match_their_sampling_spread():
    tables = [ls.losem(ACE, twin_data(seed), "m", [0]).contrasts() for seed in range(120)]
    assert list(dict.fromkeys(tables[0].contrast)) == ["overall", "low", "mid", "high"]
    estimates, errors = (np.array([pick(table, "E", column) for table in tables]) for column in ("estimate", "se"))
    assert errors.mean(axis=0) / estimates.std(axis=0) == approx(1, abs=0.17)


def test_contrast_between_any_targets(australian):
    curve = ls.losem(BMI, australian, "age", [25, 55])
    assert pick(curve.contrasts((25, 55)), "E") == approx(np.diff(pick(curve, "E")))
    usual, ages = curve.contrasts(), australian.frame.age
    assert set(usual.status) == {"ok"} and usual["from"].min() >= ages.min() > ages.mean() - 2 * ages.std()


@pytest.mark.simulation
def test_straight_line_is_kept_for_a_line_and_rejected_for_a_bend():
    def rejected(e):
        curves = (ls.losem(ACE, twin_data(seed, pairs=3000, e=e), "m", target_count=15) for seed in range(30))
        return np.mean([pick(curve.shape_tests(), "E", "p_value") <= 0.05 for curve in curves], axis=0)

    flat, straight = rejected(lambda m: np.sqrt(np.maximum(0.4 + 0.1 * m, 0.01)))
    assert flat == 1 and straight < 0.12
    assert rejected(lambda m: np.sqrt(0.2 + 0.1 * m**2))[1] > 0.95


def test_bootstrap_agrees_with_the_sandwich():
    data = twin_data(1, pairs=3000)
    for result in (ls.losem(ACE, data, "m", [-1, 1]), ls.fit(ACE, data)):
        table = result.bootstrap(400)
        assert table.se.to_numpy() == approx(result.components.se.to_numpy(), rel=0.15)
        assert table.failed.sum() == 0


def test_other_bandwidths_are_the_same_curves(australian):
    table = ls.losem(BMI, australian, "age", [30, 40]).bandwidths([2])
    assert pick(table, "E") == approx(pick(ls.losem(BMI, australian, "age", [30, 40], bandwidth="2x"), "E"))


@pytest.mark.simulation
def test_size_when_lone_twins_depend_on_the_moderator():
    rejected = []
    for seed in range(100):
        frame = twins(seed)
        lone = np.random.default_rng(seed + 999).logistic(size=1000) < 1.5 * frame.m - 1
        curve = ls.losem(ACE, ls.TwinData(frame.assign(y2=frame.y2.mask(lone))), "m", target_count=9)
        rejected.append(curve.permutation_test(19, seed).p_value[:3] <= 0.05)
    assert np.mean(rejected) < 0.07
