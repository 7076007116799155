"""Kernel weights against their formulas."""

import numpy as np
import pytest

from losem_sem.moderation.kernels import Window, kernel_table


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "uniform"])
def test_interpolated_kernel_weights_are_the_exact_ones(kernel):
    moderator = np.random.default_rng(0).lognormal(size=20_000).round(3)  # with ties on the kernels' edges
    targets = np.array([0.5, 0.7, 1.0, 3.0])
    weights = Window(moderator, targets, 0.3, kernel, np.ones(20_000)).weights
    exact = kernel_table(kernel, moderator, targets, 0.3)
    assert len(weights.table) < 2000
    assert np.abs(weights.dense(slice(None)) - exact).max() < 1e-8
    assert np.abs(weights.squared().dense(slice(None)) - exact**2).max() < 1e-7
