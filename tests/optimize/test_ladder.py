"""The polynomials between a curve's known targets, against functions that are known everywhere."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from losem_sem.estimation.ladder import Gaps, rungs

TARGETS = np.linspace(-2, 2, 201)
KNOWN = rungs(201, 30)


def gaps_of(regime=None, targets=TARGETS):
    regime = np.zeros(len(targets)) if regime is None else regime
    return Gaps(targets, KNOWN, ~np.isin(np.arange(len(targets)), KNOWN), regime[None, KNOWN])


@given(st.integers(1, 2001), st.integers(6, 50))
def test_rungs_have_both_ends_and_no_target_twice(count, about):
    found = rungs(count, about)
    assert (found[0], found[-1]) == (0, count - 1) and (np.diff(found) > 0).all() and len(found) <= 1.5 * about


@given(st.integers(0, 1000))
def test_a_polynomial_is_predicted_exactly_at_uneven_targets(seed):
    random = np.random.default_rng(seed)
    targets = np.cumsum(random.uniform(0.5, 2, 201))
    values, gaps = np.polyval(random.normal(size=10), targets / 125 - 1), gaps_of(targets=targets)
    assert gaps.predictor(slice(None)) @ values == approx(values[gaps.inside], abs=1e-9)
    assert gaps.error @ values == approx(0, abs=1e-9)


def test_nothing_is_predicted_across_a_kink():
    values, gaps = np.maximum(np.sin(TARGETS - 0.31), 0), gaps_of(TARGETS > 0.31)
    unchecked = np.isnan(gaps.error @ values)
    assert unchecked.sum() == 1 and TARGETS[gaps.before[unchecked]] < 0.31 < TARGETS[gaps.after[unchecked]]
    smooth = ~unchecked[gaps.gap]
    assert gaps.predictor(smooth) @ values == approx(values[gaps.inside[smooth]], abs=1e-10)


@given(st.integers(1, 200))
def test_a_step_is_noticed_wherever_it_lies(place):
    values, gaps = 1.0 * (np.arange(201) >= place), gaps_of()
    assert (np.abs(gaps.error @ values)[(gaps.before < place) & (place <= gaps.after)] > 1e-4).all()


@given(st.integers(0, 400))
def test_every_doubtful_gap_is_split_and_no_other(fits):
    gaps = gaps_of()
    doubtful = np.arange(len(gaps.before)) % 3 == 0
    assert np.array_equal(np.unique(gaps.gap[gaps.splitting(doubtful, fits)]), np.flatnonzero(doubtful))
