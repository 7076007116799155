"""The solver on functions whose minima are known, and against SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import nnls, rosen, rosen_der, rosen_hess

from losem_sem.optimize.solver import Solution, Space, minimise


def batched(value, gradient, hessian):
    def objective(theta, which, exact):
        return tuple(np.stack([function(x) for x in theta.T], axis=-1) for function in (value, gradient, hessian))

    return objective


def unbounded(size):
    return Space(np.full(size, -np.inf), np.full(size, np.inf), np.eye(size))


ROSENBROCK = batched(rosen, rosen_der, rosen_hess)
STARTS = np.random.default_rng(0).uniform(-2, 2, (2, 20))


def test_a_curved_valley_from_every_start():
    solution = minimise(ROSENBROCK, STARTS, unbounded(2))
    assert solution.converged.all() and solution.theta == approx(1, abs=1e-6)


def test_a_fit_does_not_depend_on_its_batch():
    together = minimise(ROSENBROCK, STARTS, unbounded(2)).theta
    assert minimise(ROSENBROCK, STARTS[:, 7:8], unbounded(2)).theta[:, 0] == approx(together[:, 7], abs=1e-12)


@given(st.integers(0, 10_000), st.floats(-8, 8))
def test_bounds_are_met_exactly_in_any_units(seed, power):
    random = np.random.default_rng(seed)
    units = 10 ** (power * random.uniform(-1, 1, 6))
    design, y = random.normal(size=(30, 6)), random.normal(size=30)
    x = design * units
    objective = batched(lambda b: np.sum((x @ b - y) ** 2), lambda b: 2 * x.T @ (x @ b - y), lambda b: 2 * x.T @ x)
    solution = minimise(objective, 1 / units[:, None], Space(np.zeros(6), np.full(6, np.inf), 2 * x.T @ x))
    expected = nnls(design, y)[0]
    assert solution.theta[:, 0] * units == approx(expected, abs=1e-8)
    assert np.array_equal(solution.theta[:, 0] == 0, expected == 0)


def test_a_saddle_is_left():
    """(a² − 1)² has no gradient at zero, as a path has none there."""
    objective = batched(lambda a: (a[0] ** 2 - 1) ** 2, lambda a: 4 * a * (a**2 - 1), lambda a: np.diag(12 * a**2 - 4))
    assert np.abs(minimise(objective, np.zeros((1, 1)), unbounded(1)).theta) == approx(1)


def test_steps_out_of_the_domain_are_taken_back():
    objective = batched(lambda v: np.log(v[0]) + 0.01 / v[0], lambda v: 1 / v - 0.01 / v**2, lambda v: np.diag(v**-2.0))
    assert minimise(objective, np.array([[0.001, 5.0]]), unbounded(1)).theta == approx(0.01)


@pytest.mark.parametrize("value", [lambda x: x[0], lambda x: np.nan])
def test_no_minimum_is_no_result(value):
    solution = minimise(batched(value, np.ones_like, lambda x: np.zeros((1, 1))), np.zeros((1, 1)), unbounded(1))
    assert not solution.converged.any() and np.isnan(solution.theta).all()


def test_only_a_lower_converged_fit_is_taken_over():
    solution = Solution(np.zeros((1, 4)), np.array([1.0, 1.0, 1.0, np.nan]), np.array([True, True, True, False]))
    other = Solution(np.ones((1, 4)), np.array([0.0, 2.0, 0.0, 5.0]), np.array([True, True, False, True]))
    solution.improve(np.arange(4), other)
    assert solution.theta[0].tolist() == [1, 0, 0, 1]
