"""Polynomials and their compiled derivatives, against SymPy."""

import pickle

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from losem_sem.engine.program import Function
from losem_sem.syntax.algebra import ONE, ZERO, Substitution, symbol

A, B = symbol("a"), symbol("b")
POINT = np.array([0.7, 1.3])
SYMPY = {"pnorm": lambda x: (1 + sympy.erf(x / sympy.sqrt(2))) / 2}
FORMULAS = {
    "polynomial": lambda a, b, f: (a + 2 * b) ** 3 - a * b,
    "share": lambda a, b, f: a**2 / (a**2 + b**2),
    "correlation": lambda a, b, f: a * b * (a**2 + 1) ** -0.5,
    "functions": lambda a, b, f: f("exp", a * b) * f("log", a + b) + f("sin", a) * f("cos", f("pnorm", a - b)),
    "long product": lambda a, b, f: ((a + b + 1) ** 4) ** 4 * (a - b) ** 4,
}
polys = st.recursive(
    st.sampled_from([A, B, ONE, ONE * -2]),
    lambda inner: st.tuples(inner, inner).flatmap(lambda both: st.sampled_from([both[0] + both[1], both[0] * both[1]])),
    max_leaves=5,
)


@pytest.mark.parametrize("name", FORMULAS)
def test_value_gradient_and_hessian(name):
    a, b = sympy.symbols("a b")
    exact = FORMULAS[name](a, b, lambda function, x: (SYMPY.get(function) or getattr(sympy, function))(x))
    ours = Function([FORMULAS[name](A, B, lambda function, x: x.apply(function))], ["a", "b"])
    point, at = POINT[:, None, None], dict(zip((a, b), POINT, strict=True))
    expected = (exact, sympy.Matrix([exact]).jacobian([a, b]), sympy.hessian(exact, [a, b]))
    found = (ours.value(point), ours.jacobian(point), ours.curvature(point, np.ones((1, 1, 1))))
    for own, other in zip(found, expected, strict=True):
        assert own.ravel() == approx(np.array(other.subs(at), dtype=float).ravel(), rel=1e-9)


@given(polys, polys, polys)
def test_the_laws_of_a_ring_and_the_product_rule(p, q, r):
    assert p * (q + r) == q * p + r * p and p - p == ZERO
    assert (p * q).derivative("a") == p.derivative("a") * q + p * q.derivative("a")


def test_substitution_is_simultaneous_and_reaches_into_calls():
    assert Substitution({"a": B, "b": A})((A - B * 2).apply("exp")) == (B - A * 2).apply("exp")
    assert Substitution({}, squares=["a"])(A**4 + A**2 * B) == A**2 + A * B


def test_calls_survive_pickling():
    share = A**2 / (A**2 + B**2)
    assert pickle.loads(pickle.dumps(share)).derivative("a") == share.derivative("a")
