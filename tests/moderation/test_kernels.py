"""Kernel weights against their formulas."""

import numpy as np
import pytest

from losem_sem.moderation.kernels import Window
from losem_sem.moderation.plane import moderator_of

FORMULAS = {
    "gaussian": lambda z: np.exp(-(z**2) / 2),
    "epanechnikov": lambda z: np.maximum(1 - z**2, 0),
    "uniform": lambda z: 1.0 * (np.abs(z) <= 1),
}


@pytest.mark.parametrize("kernel", FORMULAS)
def test_interpolated_kernel_weights_are_the_exact_ones(kernel):
    values = (1024 * np.random.default_rng(0).lognormal(size=(20_000, 1))).round() / 1024  # with ties on the edges
    targets = np.array([0.5, 0.75, 1.0, 3.0])
    weights = Window(moderator_of(("m",), values[:, None]), targets, 0.25, kernel, np.ones(20_000)).weights
    exact = FORMULAS[kernel]((values - targets) / 0.25)
    assert len(weights.table) < 2000
    assert np.abs(weights.dense(slice(None)) - exact).max() < 1e-8
    assert np.abs(weights.squared.dense(slice(None)) - exact**2).max() < 1e-7


def test_two_moderators_have_the_product_of_their_kernels():
    values, targets = np.random.default_rng(0).normal(size=(30_000, 2)) * [10, 1], np.array([[0, 0], [10, -1.0]])
    window = Window(moderator_of(("a", "b"), values[:, None]), targets, np.array([5, 0.4]), "gaussian", np.ones(30_000))
    exact = FORMULAS["gaussian"]((values[:, None] - targets) / [5, 0.4]).prod(axis=2)
    assert len(window.weights.table) < 10_000
    assert np.abs(window.weights.dense(slice(None)) - exact).max() < 2e-4


def test_local_linear_weights_keep_a_plane_at_its_value():
    values, targets = (
        np.random.default_rng(0).normal(size=(900, 2)) @ [[1, 0.7], [0, 1]],
        np.array([[1.5, 0], [-1, -2]]),
    )
    moderator, strata = moderator_of(("a", "b"), values[:, None]), np.arange(900) % 2
    weights = Window(moderator, targets, np.array([0.6, 0.6]), "gaussian", np.ones(900), strata).weights.dense(
        slice(None)
    )
    assert weights.T @ values / weights.sum(axis=0)[:, None] == pytest.approx(targets, abs=1e-6)


def test_distances_on_a_map_are_along_the_globe():
    # By the haversine formula, on a sphere of 6,371 km, Sydney lies 713 km from Melbourne and 3,291 km from Perth.
    cities = np.array([[151.21, -33.87], [144.96, -37.81], [115.86, -31.95]])
    distances = moderator_of(("east", "north"), cities[:, None], geographic=True).distances(cities[1:], cities[:1], 1.0)
    assert np.sqrt(distances[:, 0]) == pytest.approx([713, 3291], abs=1.5)
