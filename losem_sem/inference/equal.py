"""Parameters that are held equal across targets: each pair's influence on them, and the test that they are."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..errors import ModelError, listing
from ..estimation.equal import fit_jointly, profiled
from ..estimation.problem import Equal, Problem
from ..optimize.solver import Solution
from ..optimize.weights import Weights
from ..support import Array
from ..support.linalg import pseudo_inverse
from .hypotheses import information

_DRAWS = 19_999


class Profile:
    """The likelihood of the `equal` parameters at each target, with the others fitted anew, about `theta`.

    Its curvature is the `observed` one only if asked, and only away from the bounds, which it would take as known.
    """

    def __init__(self, problem: Problem, equal: Array, weights: Weights, theta: Array, observed: bool = False) -> None:
        self._problem, self._weights, self._theta = problem, weights, problem.interior(theta)
        hessian = information(problem, self._theta, totals := problem.likelihood.totals(weights))
        if observed:
            inside = ~(problem.space.at_bound(theta).any(axis=0) | problem.has_small_path(theta))
            hessian = np.where(inside, problem.likelihood.evaluate(theta, totals, 1.0)[2], hessian)
        follow, curvature = profiled(hessian, equal)
        self._follow, self._curvature = np.nan_to_num(follow.T), np.moveaxis(curvature, -1, 0)

    def _scores(self) -> Iterator[Array]:
        """Each unit's efficient score, some units at a time: (targets, equal, units)."""
        scores = self._problem.design.scores(self._problem.likelihood, self._theta, self._weights)
        return (self._follow @ np.nan_to_num(part) for part in scores)

    def influence(self) -> Array:
        """Each unit's influence on the joint estimates: (equal, units)."""
        return -pseudo_inverse(self._curvature.sum(axis=0)) @ np.hstack([part.sum(axis=0) for part in self._scores()])

    def departures(self) -> tuple[Array, Array]:
        """How far one Newton step at each target alone would move them (targets, equal), and the covariance."""
        inverse, steps, covariance = pseudo_inverse(self._curvature), np.zeros(1), np.zeros(1)
        for part in self._scores():
            moves = -(inverse @ part).reshape(-1, part.shape[-1])
            steps, covariance = steps + moves.sum(axis=1), covariance + moves @ moves.T
        return steps.reshape(inverse.shape[:2]), covariance


def held_equal(
    problem: Problem, labels: Sequence[str], weights: Weights, fit: Callable[[Problem], Solution], pooled: Solution
) -> Problem:
    """The problem in which these parameters are kept at their joint estimates from all columns of `weights`.

    `fit` solves each column alone, to start from.
    """
    which = np.isin(problem.structure.names, labels)
    found = fit(problem.keeping(Equal(which, problem.or_generic(pooled))))
    if found.converged.any():
        weights = weights[found.converged]
        found = fit_jointly(problem, which, problem.likelihood.totals(weights), found.theta[:, None, found.converged])
    if not found.converged.any():
        raise ModelError(f"No fit was found with {listing(labels)} equal along the moderator. Try `fit` on this model.")
    weights, theta = weights[found.converged], found.theta[:, found.converged]
    return problem.keeping(
        Equal(which, theta[:, :1], Profile(problem, which, weights, theta, observed=True).influence())
    )


def constancy_test(values: Array, covariance: Array) -> tuple[float, float]:
    """The mean squared standardised distance of values (targets, parameters) from their mean, and its p.

    The statistic is a quadratic form in normal errors, so its distribution is that of a weighted sum of χ² variables.
    """
    count, size = values.shape
    if count < 2 or not np.isfinite(covariance).all():
        return np.nan, np.nan
    scale = np.sqrt(covariance.diagonal().reshape(count, size).mean(axis=0)) + 1e-150
    values, covariance = values / scale, covariance / np.outer(*[np.tile(scale, count)] * 2)
    variances, axes = np.linalg.eigh(np.einsum("tatb->tab", covariance.reshape(count, size, count, size)))
    roots = (
        axes.swapaxes(1, 2) * ((variances > 1e-9 * variances.max()) / np.sqrt(np.abs(variances) + 1e-300))[..., None]
    )
    whitener = np.einsum("st,tab->satb", np.eye(count), roots).reshape(covariance.shape)
    constants = roots.reshape(-1, size)
    away = whitener - constants @ np.linalg.lstsq(constants, whitener)[0]
    statistic, weights = np.square(away @ values.ravel()).sum(), np.linalg.eigvalsh(away @ covariance @ away.T)
    weights = weights[weights > 1e-4 * weights.max()]
    drawn = np.random.default_rng(0).chisquare(1, (len(weights), _DRAWS)).T @ weights[::-1]
    return float(statistic / values.size), float((1 + np.sum(drawn >= statistic)) / (1 + _DRAWS))


def equality_tests(labels: list[str], values: Array, covariance: Array) -> list[dict[str, object]]:
    """Rows of `tests`: that all these parameters are equal across the targets, and that each is."""
    sets = {", ".join(labels): np.arange(len(labels))} | {label: np.array([n]) for n, label in enumerate(labels)}
    rows = []
    for name, own in sets.items():
        places = (np.arange(len(values))[:, None] * len(labels) + own).ravel()
        statistic, p_value = constancy_test(values[:, own], covariance[np.ix_(places, places)])
        rows.append({"quantity": name, "hypothesis": "equal", "statistic": statistic, "p_value": p_value})
    return rows
