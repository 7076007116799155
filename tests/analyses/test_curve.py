"""What a curve must get right, by simulation and by direct computation."""

import gc
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import pytest
from helpers import ACE, BMI, ROOT, cut, pick, twin_data, twins
from pytest import approx
from scipy import stats
from scipy.optimize import minimize

import losem_sem as ls


def by_scipy(frame, weights):
    """A, C and E that maximise the weighted likelihood, with the variances bounded at zero."""

    def deviance(x):
        total = 0.0
        for zygosity, r in (("MZ", 1), ("DZ", 0.5)):
            own, shared = (frame.zygosity == zygosity).to_numpy(), r * x[0] + x[1]
            density = stats.multivariate_normal([x[3]] * 2, [[sum(x[:3]), shared], [shared, sum(x[:3])]])
            total -= weights[own] @ density.logpdf(frame[["y1", "y2"]][own]) / weights.sum()
        return total

    bounds = [(0, None), (0, None), (0.01, None), (None, None)]
    return minimize(deviance, [0.3, 0.3, 0.3, 0], bounds=bounds, method="SLSQP", tol=1e-13).x[:3]


def test_curve_that_enters_and_leaves_zero_c():
    frame = twins(4, pairs=3000, a=0.8, c=lambda m: 0.9 * np.maximum(np.abs(m) - 0.9, 0) ** 0.5, e=0.5)
    targets = np.linspace(-2, 2, 121)
    curve = ls.losem(ACE, ls.TwinData(frame), "m", targets, "published", bandwidth=0.3)
    c = pick(curve, "C")
    assert c[0] > 0.2 and c[-1] > 0.2 and (c == 0).sum() > 5
    edges = np.flatnonzero(np.diff(c == 0))
    for place in [0, 60, 120, *edges, *edges + 1]:
        expected = by_scipy(frame, np.exp(-(((frame.m.to_numpy() - targets[place]) / 0.3) ** 2) / 2))
        assert [pick(curve, source)[place] for source in "ACE"] == approx(expected, abs=1e-4)
    assert (pick(curve, "C", "upper")[c == 0] > 0.05).all() and (pick(curve, "C", "se") > 0.02).all()
    order = np.random.default_rng(0).permutation(121)[:30]
    shuffled = ls.losem(ACE, ls.TwinData(frame), "m", targets[order], "published", bandwidth=0.3)
    assert pick(shuffled, "C", "target") == approx(targets[order])
    assert pick(shuffled, "C") == approx(c[order], abs=1e-7)


@pytest.mark.simulation
def test_intervals_cover_a_small_c():
    covered = []
    for seed in range(150):
        curve = ls.losem(ACE, twin_data(seed, a=0.75, c=0.08**0.5, e=0.6), "m", [0])
        covered.append(
            [pick(curve, q, "lower") <= truth <= pick(curve, q, "upper") for q, truth in (("A", 0.5625), ("C", 0.08))]
        )
    assert np.mean(covered, axis=0).min() > 0.92


def test_main_effect_does_not_pass_for_c():
    found = {"detrended": [], "published": []}
    means = []
    for seed in range(120):
        data = twin_data(seed, slope=0.6)
        for method, values in found.items():
            curve = ls.losem(ACE, data, "m", [-1.5, -0.75, 0, 0.75, 1.5], method)
            values.append(pick(curve, "C").mean())
            means += [(pick(curve, "mean"), pick(curve, "mean", "se"))] * (method == "detrended")
    assert abs(np.mean(found["detrended"]) - 0.4) < 0.02
    assert np.mean(found["published"]) - 0.4 > 0.05
    estimates, errors = np.moveaxis(means, 1, 0)
    assert estimates.mean(axis=0) == approx(0.6 * np.array([-1.5, -0.75, 0, 0.75, 1.5]), abs=0.025)
    assert np.mean(errors.mean(axis=0) / estimates.std(axis=0)) == approx(1, abs=0.1)


def test_covariate_that_follows_the_moderator_does_not_pass_for_c():
    frame = twins(1, pairs=40_000)
    x = frame.m + np.random.default_rng(2).normal(size=len(frame))
    data = ls.TwinData(frame.assign(x=x, y1=frame.y1 + 2 * x, y2=frame.y2 + 2 * x))
    curve = ls.losem(ls.model("ace", "y", covariates=["x", "m"]), data, "m", [0], bandwidth=0.8)
    assert [*pick(curve, "C"), *pick(curve, "y~x")] == approx([0.4, 2], abs=0.03)


@pytest.mark.parametrize(
    ("kernel", "shape"),
    [("epanechnikov", lambda z: np.maximum(1 - z**2, 0)), ("uniform", lambda z: 1.0 * (np.abs(z) <= 1))],
)
def test_compact_kernels_with_sampling_weights(kernel, shape):
    frame = twins(2).assign(w=np.linspace(0.5, 3, 1000))
    curve = ls.losem(ACE, ls.TwinData(frame, weights="w"), "m", 0.4, "published", 0.7, kernel=kernel)
    weights = (shape((frame.m - 0.4) / 0.7) * frame.w).to_numpy()
    assert [pick(curve, source)[0] for source in "ACE"] == approx(by_scipy(frame, weights), abs=1e-4)
    assert pick(curve, "A", "n_eff") == approx(weights.sum() ** 2 / (weights**2).sum())


def test_defaults_and_multiples(australian):
    curve = ls.losem(BMI, australian, "age", bandwidth="2x")
    targets = pick(curve, "A", "target")
    assert (len(targets), targets[0], targets[-1]) == approx((101, 18, 34.4809 + 2 * 14.1625), abs=0.01)
    assert curve.statistics["bandwidth"] == approx(2 * 5.45037719)


def test_thin_targets_are_marked_and_empty_ones_are_gaps():
    frame = twins(3)
    frame = frame[(frame.zygosity == "DZ") | (frame.m < 0.5)]
    curve = ls.losem(ACE, ls.TwinData(frame), "m", [0, 0.95, 1.5], "published", 0.5, kernel="uniform")
    assert pick(curve, "A", "status").tolist() == ["ok", "sparse", "not identified"]
    assert np.isnan(pick(curve, "A")).tolist() == [False, False, True]
    assert "1 of 3 targets are not identified" in curve.summary()
    assert np.isnan(curve.plot().axes[0].lines[0].get_ydata()[-1])


def test_local_linear_weights_remove_most_flattening():
    targets = np.linspace(-2, 2, 9)
    curves = {"published": [], "local-linear": []}
    for seed in range(60):
        data = twin_data(seed, a=lambda m: 1 + 0.25 * m - 0.2 * m**2 - 0.05 * m**3, slope=0.3)
        for method, values in curves.items():
            values.append(pick(ls.losem(ACE, data, "m", targets, method), "A"))
    truth = (1 + 0.25 * targets - 0.2 * targets**2 - 0.05 * targets**3) ** 2
    published, linear = (np.sqrt(np.mean((np.nanmean(values, axis=0) - truth) ** 2)) for values in curves.values())
    assert linear < published / 2


def test_cross_validation_narrows_for_a_wiggly_truth():
    flat, wiggly = (twin_data(1, pairs=4000, e=e) for e in (0.5, lambda m: 0.6 + 0.4 * np.sin(4 * m)))
    wide, narrow = (ls.losem(ACE, data, "m", bandwidth="cv").statistics["bandwidth"] for data in (flat, wiggly))
    assert narrow < 0.3 and wide > 0.7


def test_paths_keep_their_signs_along_a_curve():
    truth = {"a1_1": "0.5*m", "a2_1": 0.8, "a2_2": 0.3, "e1_1": 0.5, "e2_1": 0, "e2_2": 0.5}
    model = ls.model("cholesky", "x", "y", sources="AE")
    curve = ls.losem(model, ls.simulate(model, truth, 4000).data, "m")
    assert np.abs(np.diff(pick(curve, "e1_1"))).max() < 0.05 and pick(curve, "e1_1").min() > 0
    assert np.abs(np.diff(pick(curve, "a2_1"))).max() < 0.3


def test_six_traits_with_missing_values_converge_everywhere():
    frames = [twins(seed, pairs=700, a=0.7, c=0.3, e=0.6) for seed in range(7)]
    random, data = np.random.default_rng(0), frames[6][["zygosity", "m"]].copy()
    for trait, own in zip("pqrstu", frames, strict=False):
        values = (own[["y1", "y2"]] + 0.7 * frames[6][["y1", "y2"]]).mask(random.random((700, 2)) < 0.2)
        data[[f"{trait}_1", f"{trait}_2"]] = values.to_numpy()
    curve = ls.losem(ls.model("cholesky", *"pqrstu"), ls.TwinData(data), "m", target_count=9)
    assert np.isfinite(pick(curve, "A", "se")).all()
    assert np.median(pick(curve, "rP")) == approx(0.49 / 1.49, abs=0.06)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak memory")
def test_a_million_pairs_take_under_a_gigabyte():
    code = (
        "import losem_sem as ls; from helpers import *\n"
        "curve = ls.losem(ACE, twin_data(1, pairs=10**6, slope=0.6), 'm', target_count=401)\n"
        "print(abs(pick(curve, 'C') - 0.4).max(), open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    error, kilobytes = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT / "tests", text=True).split()
    assert float(error) < 0.03 and int(kilobytes) < 1e9 / 1024


def test_clusters_of_copies_give_the_errors_of_the_original():
    frame = twins(1, pairs=600).assign(school=np.arange(600))
    once = ls.losem(ACE, ls.TwinData(frame), "m", [0, 1], "published", 0.4)
    thrice = ls.losem(
        ACE, ls.TwinData(pd.concat([frame] * 3), cluster="school", double_entered=False), "m", [0, 1], "published", 0.4
    )
    correction = np.sqrt(once.components.n_eff / (once.components.n_eff - 1))
    assert thrice.components.se.to_numpy() == approx((once.components.se * correction).to_numpy(), rel=1e-5)
    assert pick(thrice.bootstrap(300), "E", "se") == approx(pick(once, "E", "se"), rel=0.15)
    with pytest.raises(ls.DataError, match="shape_tests"):
        thrice.permutation_test(9)


def test_targets_in_a_gap_are_marked():
    frame = twins(1, pairs=3000).assign(m=lambda f: np.where(f.index % 2, 8, 18) + 0.3 * f.m)
    assert pick(ls.losem(ACE, ls.TwinData(frame), "m", [8, 13], bandwidth=1.2), "A", "status").tolist() == [
        "ok",
        "sparse",
    ]


def of_several_traits(pairs, traits):
    frame, names = twins(3, pairs, c=0.2), "yxuv"[:traits]
    for seed, name in enumerate(names[1:], 4):
        frame[[f"{name}1", f"{name}2"]] = twins(seed, pairs, c=0)[["y1", "y2"]] + frame[["y1", "y2"]] / 2
    frame.loc[::5, "x1"] = frame.loc[::7, "y2"] = frame.loc[::9, "x2"] = frame.loc[::4, "y1"] = np.nan
    return frame, names


@pytest.mark.parametrize(
    ("name", "traits", "pairs", "options"),
    [
        ("ace", 2, 600, {}),
        ("ace", 2, 4000, {}),
        ("ace", 4, 800, {"target_count": 151, "method": "published"}),
        ("ae", 2, 1500, {"kernel": "uniform", "bandwidth": 0.2}),
        ("ace", 2, 1500, {"kernel": "epanechnikov"}),
        ("ordinal", 2, 500, {"target_count": 101}),
    ],
)
def test_interpolated_targets_have_the_answers_of_their_own_fits(name, traits, pairs, options, monkeypatch):
    frame, names = of_several_traits(pairs, traits)
    model, frame = (ACE, cut(frame, "y", [-0.3, 0.8])) if name == "ordinal" else (ls.model(name, *names), frame)
    data = ls.TwinData(frame.round({"m": 1}) if "kernel" in options else frame)

    def fitted():
        return ls.losem(model, data, "m", **{"target_count": 401} | options)

    quick = fitted()
    assert (quick._state().errors.fits._ladder is None) == ("kernel" in options)
    for constant in ("estimation.tracking._TOLERANCE", "inference.between._TOLERANCE", "estimation.hessians._CLOSE"):
        monkeypatch.setattr(f"losem_sem.{constant}", 0)
    exact = fitted().components
    scale = np.maximum(exact.estimate.abs(), exact.se)
    for column in ("estimate", "se", "lower", "upper"):
        assert ((quick.components[column] - exact[column]).abs() / scale).max() < 1e-4


@pytest.mark.parametrize("analysis", [ls.losem, ls.smooth])
def test_shape_tests_do_not_depend_on_the_order_of_the_rows(analysis):
    frame, names = of_several_traits(800, 2)
    model = ls.model("ae", *names)
    one, other = (analysis(model, ls.TwinData(own), "m", target_count=9).shape_tests() for own in (frame, frame[::-1]))
    assert one.statistic.to_numpy() == approx(other.statistic.to_numpy(), rel=1e-5, abs=1e-8)
    assert one.p_value.equals(other.p_value)


def test_a_result_is_freed_as_soon_as_it_is_dropped():
    gc.disable()
    try:
        dropped = weakref.ref(ls.losem(ACE, twin_data(1), "m", target_count=5))
        assert dropped() is None
    finally:
        gc.enable()


def test_a_covariate_that_only_far_pairs_vary_in_leaves_no_error_to_rounding(australian):
    curve = ls.losem(ls.model("ace", "bmi", covariates="cohort", sex_means=False), australian, "age")
    se, status = (pick(curve, "mean", column) for column in ("se", "status"))
    assert status[-1] == "undefined" and (status[:80] == "ok").all() and np.isfinite(pick(curve, "A", "se")).all()
    assert np.nanmax(np.abs(np.diff(np.log(se[60:]), 2))) < 0.01


@pytest.mark.parametrize(("name", "traits"), [("independent_pathway", 3), ("simplex", 2)])
def test_products_of_paths_do_not_stay_in_a_local_optimum(name, traits, australian):
    data = ls.TwinData(australian.frame.drop(columns="zyg").sample(900, random_state=1), codes={"DZOS": "DZFM"})
    fits = ls.losem(ls.model(name, *["ht", "wt", "bmi"][:traits]), data, "age", target_count=21)._state().errors.fits
    totals = fits.problem.likelihood.totals(fits.weights)
    best = fits.problem.search(totals, fits.problem.starts(30))
    assert ((fits.solution.value - best.value) * fits.problem.likelihood.mass(totals)).max() < 0.01
