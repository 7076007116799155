"""Joint estimation: the sum of a curve's weighted likelihoods, in which some parameters are equal at all targets."""

from dataclasses import replace

import numpy as np

from ..families.likelihood import Derivatives
from ..optimize.solver import Solution, Space, minimise
from ..support import Array
from ..support.linalg import inverse_without, product, transposed
from .problem import Equal, Problem


def following(bread: Array, hessian: Array, equal: Array) -> Array:
    """How all parameters move with the equal ones when the others are refitted: (P, equal, fits).

    `bread` is the inverse of the others' part of the Hessian.
    """
    return np.eye(len(equal))[:, equal, None] - product(bread, hessian[:, equal])


def profiled(hessian: Array, equal: Array, held: Array | bool = False) -> tuple[Array, Array]:
    """That, and the Hessian of the equal parameters' profile, if any others that are `held` stay still."""
    bread = inverse_without(hessian, np.broadcast_to(equal[:, None] | held, hessian.shape[1:]))[0]
    follow = following(bread, hessian, equal)
    return follow, product(transposed(follow), hessian[:, equal])


def fit_jointly(problem: Problem, equal: Array, totals: Array, start: Array) -> Solution:
    """The fits of whole curves from `start` (P, curves, targets). The columns of `totals` are in the same order.

    The solver minimises the profile of the equal parameters, and at each of its steps refits every target.
    """
    size, curves, count = start.shape
    local, likelihood, last = problem.keeping(Equal(equal)), problem.likelihood, start.copy()
    columns, mass = np.arange(curves * count).reshape(curves, count), likelihood.mass(totals).reshape(curves, count)

    def refit(shared: Array, which: Array) -> tuple[Solution, Array]:
        first = last[:, which]
        first[equal] = shared[..., None]
        found = local.solve(totals[..., columns[which].ravel()], first := first.reshape(size, -1), warm=True)
        last[:, which] = np.where(found.converged, found.theta, first).reshape(size, -1, count)
        return found, last[:, which].reshape(size, -1)

    def objective(shared: Array, which: Array, exact: Array) -> Derivatives:
        theta, own = refit(shared, which)[1], totals[..., columns[which].ravel()]
        value, gradient, hessian = likelihood.evaluate(theta, own, np.repeat(exact, count))
        follow, curvature = profiled(hessian, equal, problem.space.at_bound(theta))
        parts = (value, (follow * gradient[:, None]).sum(axis=0), curvature)
        first, second, third = (
            p.reshape(*p.shape[:-1], -1, count).sum(axis=-1) / mass[which].sum(axis=1) for p in parts
        )
        return first, second, third

    whole = problem.space
    space = Space(whole.lower[equal], whole.upper[equal], profiled(whole.information[..., None], equal)[1][..., 0])
    space = replace(space, rough=whole.rough)
    outer = minimise(objective, start[equal, :, 0], space, iterations=60)
    return refit(outer.theta, np.arange(curves))[0]
