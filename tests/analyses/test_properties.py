"""Changes of units, of twin order and of row order change nothing that they should not."""

import numpy as np
import pytest
from helpers import cut, pick, twins
from hypothesis import example, given
from hypothesis import strategies as st
from pytest import approx

import losem_sem as ls

SEEDS = st.integers(0, 10**6)
ANALYSES = {
    "fit": lambda model, data: ls.fit(model, data),
    "curve": lambda model, data: ls.losem(model, data, "m", target_count=4),
    "local-linear": lambda model, data: ls.losem(
        model, data, "m", method="local-linear", bandwidth="2x", target_count=3
    ),
    "parametric": lambda model, data: ls.parametric(model, data, "m", target_count=3),
    "smooth": lambda model, data: ls.smooth(model, data, "m", target_count=4),
    "equal": lambda model, data: ls.losem(model, data, "m", equal="c", target_count=4),
}


def sample(seed):
    frame = twins(seed, pairs=500, a=0.8, c=0.4, e=0.4, slope=0.3, mz=0.5)
    other = twins(seed + 1, pairs=500, mz=0.5)
    frame.loc[::11, "y1"] = np.nan
    return frame.assign(
        z1=other.y1 + frame.y1 / 2, z2=other.y2 + frame.y2 / 2, x1=np.sin(other.y2), x2=np.sin(other.y1)
    )


def same(first, second, columns=("estimate", "se")):
    for column in columns:
        assert second[column].to_numpy() == approx(first[column].to_numpy(), rel=2e-3, abs=2e-5, nan_ok=True), column


@pytest.mark.parametrize("analysis", ANALYSES)
@given(
    seed=SEEDS, power=st.integers(-6, 6), shift=st.sampled_from([0, -40, 1e5]), stretch=st.sampled_from([1e-3, 1, 365])
)
def test_rescaling(analysis, seed, power, shift, stretch):
    frame, model, scale = sample(seed), ls.model("ace", "y", covariates="x"), 10.0**power
    moved = frame.assign(y1=(frame.y1 + shift) * scale, y2=(frame.y2 + shift) * scale, m=frame.m * stretch + 1990)
    moved = moved.assign(x1=frame.x1 * stretch + 2000 * stretch, x2=frame.x2 * stretch + 2000 * stretch)
    first, second = (ANALYSES[analysis](model, ls.TwinData(each)).components for each in (frame, moved))
    units = np.select([second.quantity.str.endswith("share"), second.quantity == "mean"], [1, scale], scale**2)
    same(
        first,
        second.assign(estimate=second.estimate / units - shift * (second.quantity == "mean"), se=second.se / units),
    )


@pytest.mark.parametrize("case", ["covariate", "two traits", "ordinal", "mixture"])
@given(seed=SEEDS)
@example(seed=4420)  # where the mixture has no information on A
def test_swapping_twins_and_reordering_rows(case, seed):
    frame, random = (cut(sample(seed), "y", [0.2]) if case == "ordinal" else sample(seed), np.random.default_rng(seed))
    model = ls.model("ace", *["y", "z"][: 1 + (case == "two traits")], covariates=["x"] * (case == "covariate"))
    swapped, turned = frame.copy(), random.random(len(frame)) < 0.5
    swapped.loc[turned, ["y1", "z1", "x1", "y2", "z2", "x2"]] = frame.loc[
        turned, ["y2", "z2", "x2", "y1", "z1", "x1"]
    ].to_numpy()
    options = {"p_mz": 0.5} if case == "mixture" else {}
    first, second = (
        ls.losem(model, ls.TwinData(each, **options), "m", [-0.5, 0.5])
        for each in (frame, swapped.sample(frac=1, random_state=random))
    )
    same(first.components, second.components)
    if case in ("covariate", "two traits"):
        same(first.permutation_test(9), second.permutation_test(9), ["p_value"])


@given(seed=SEEDS)
def test_order_of_traits(seed):
    data = ls.TwinData(sample(seed))
    first, second = (ls.fit(ls.model("cholesky", *traits), data, intervals="wald") for traits in ("yz", "zy"))
    assert first.minus2ll == approx(second.minus2ll, abs=1e-4)
    assert pick(first, "A") == approx(pick(second, "A")[::-1], abs=1e-4)


@given(seed=SEEDS, factor=st.sampled_from([1e-4, 3, 1e6]))
def test_whole_weights_are_repeated_rows(seed, factor):
    frame, model = sample(seed), ls.model("ace", "y")
    counts = np.random.default_rng(seed).integers(1, 4, len(frame))
    weighted = ls.fit(model, ls.TwinData(frame.assign(w=counts * factor), weights="w"))
    same(
        ls.fit(model, ls.TwinData(frame.loc[frame.index.repeat(counts)], double_entered=False)).components,
        weighted.components,
        ["estimate"],
    )
