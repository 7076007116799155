"""Weighted sums against direct ones."""

import numpy as np
import pytest
from pytest import approx

from losem_sem.optimize.weights import Weights


def test_sums_do_not_depend_on_the_number_of_cells():
    random = np.random.default_rng(0)
    features, table = random.normal(size=(300, 3)), random.random((40, 5))
    weights = Weights.by_node(random.integers(40, size=300), table, random.random(300))
    for cells in (2, 200):
        cell = random.integers(cells, size=300)
        expected = np.einsum("nf,nc,nb->fcb", features, np.eye(cells)[cell], weights.dense(slice(None)))
        assert weights.sums(features.__getitem__, cell, cells) == approx(expected)


@pytest.mark.parametrize("weighted", [0, 10, 45_000])
def test_sums_under_the_weights_and_under_their_squares(weighted):
    random = np.random.default_rng(0)
    features, scale = random.normal(size=(3, 45_000)), np.ones(45_000)
    scale[:weighted] = random.random(weighted)
    weights = Weights.by_node(random.integers(40, size=45_000), random.random((40, 5)), scale)
    (first, second), dense = weights.two_sums(lambda rows: features[:, rows]), weights.dense(slice(None))
    assert first == approx(features @ dense) and second == approx(features @ dense**2)
