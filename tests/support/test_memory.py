"""What is remembered is what would be computed again."""

import numpy as np
import pandas as pd
import pytest
from helpers import ACE, cut, twins

import losem_sem as ls
from losem_sem.support.memory import remembered, remembering


def test_only_equal_arrays_and_the_same_objects_share_a_result():
    once, owner = remembered(lambda *arguments: object()), []
    assert once(owner, np.ones(2)) is not once(owner, np.ones(2))
    with remembering():
        first = once(owner, np.ones(2))
        assert once(owner, np.ones(2)) is first
        assert first not in (once([], np.ones(2)), once(owner, np.zeros(2)), once(owner, np.ones((2, 1))))
    assert once(owner, np.ones(2)) is not first


@pytest.mark.parametrize(("traits", "ordinal"), [(1, True), (2, True), (5, False)])
def test_errors_are_the_same_if_nothing_is_kept(traits, ordinal, monkeypatch):
    names = [f"t{letter}" for letter in "vwxyz"[:traits]]
    frame = twins(0, pairs=900)[["zygosity", "m"]]
    for seed, name in enumerate(names):
        values = twins(seed, pairs=900, c=0.3)[["y1", "y2"]]
        frame[[f"{name}1", f"{name}2"]] = values.mask(np.random.default_rng(seed).random(values.shape) < 0.25)
    data = ls.TwinData(cut(frame, names[0], [0.2]) if ordinal else frame)
    curve = ls.losem(ls.model("ace", *names), data, "m", [-1, 0, 1])
    assert curve._state().errors.fits.problem.likelihood.shared
    monkeypatch.setattr("losem_sem.families.likelihood._KEPT", 0)
    again = ls.losem(ls.model("ace", *names), data, "m", [-1, 0, 1])
    pd.testing.assert_frame_equal(curve.components, again.components, rtol=1e-7)


def test_new_values_of_a_checked_trait_are_checked_again():
    data = ls.TwinData(frame := twins(1, pairs=300))
    ls.fit(ACE, data, intervals="wald")
    values = frame[["y1", "y2"]].to_numpy(copy=True)
    values[:9, 0] = -99
    with pytest.raises(ls.DataError, match="-99"):
        ls.fit(ACE, data.replacing({"y": values}, "Changed."))
    ls.fit(ACE, data, intervals="wald")
    data.variable("y", 2)[0].iloc[:9] = -99
    with pytest.raises(ls.DataError, match="-99"):
        ls.fit(ACE, data)
