"""Tests that a model's parameters are equal in the categories of a moderator."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from ..inference.estimates import Fits
from ..inference.hypotheses import chi2_weights, information, ratio_test, ratio_unevenness
from ..inference.uncertainty import Uncertainty
from ..optimize.solver import Space, minimise
from ..sample.sample import Sample
from ..specification.moderated import by_source
from ..support import Array, one_thread


def _places(shared: Array, count: int) -> Array:
    """For each category's parameters (categories, P), their places among all, where the `shared` ones have one."""
    numbers = np.arange(len(shared)) + len(shared) * np.outer(np.arange(count), ~shared)
    return np.unique(numbers, return_inverse=True)[1].reshape(count, -1)


@np.errstate(all="ignore")
def _shared_fit(fits: Fits, totals: Array, shared: Array, always: Array, pooled: Array) -> tuple[float, Array]:
    """The −2LL when the `shared` parameters are equal in all categories, and the others free in each; and the weights
    of its χ² against the model that shares only those that are `always` equal."""
    problem, count = fits.problem, fits.weights.fits
    size, mass, place = len(shared), problem.likelihood.mass(totals), _places(shared | always, count)
    expand, shared = np.eye(place.max() + 1)[place], shared | always

    def joined(matrices: Array) -> Array:
        return (expand.swapaxes(1, 2) @ np.moveaxis(matrices, (0, 1), (-2, -1)) @ expand).sum(axis=-3)

    def objective(theta: Array, which: Array, exact: Array) -> tuple[Array, Array, Array]:
        tries = theta.shape[1]
        each = theta[place].transpose(1, 2, 0).reshape(size, -1)
        value, gradient, hessian = problem.likelihood.evaluate(
            each, np.tile(totals / mass.sum(), tries), np.repeat(exact, count)
        )
        gradient = np.einsum("cpj,ptc->jt", expand, gradient.reshape(size, tries, count))
        hessian = np.moveaxis(joined(hessian.reshape(size, size, tries, count)), 0, -1)
        return value.reshape(tries, -1).sum(axis=1), gradient, hessian

    own = np.zeros(expand.shape[-1], dtype=int)
    own[place] = np.arange(size)
    metric = joined(problem.space.information[..., None] * mass / mass.sum())
    space = Space(problem.space.lower[own], problem.space.upper[own], metric, rough=problem.space.rough)
    starts = np.hstack([problem.interior(pooled), problem.starts(max(problem.start_count // 4, 1))])[own]
    separate = starts[:, :1].copy()
    separate[place[:, ~shared], 0] = problem.interior(fits.solution.theta)[~shared].T
    solution = minimise(objective, np.hstack([separate, starts]), space)
    if not solution.converged.any():
        return np.nan, np.full(1, np.nan)
    best = int(np.nanargmin(solution.value))
    theta = problem.interior(solution.theta[place.T, best])
    scores = (part.reshape(count * size, -1) for part in problem.design.scores(problem.likelihood, theta, fits.weights))
    hessian = block_diag(*np.moveaxis(information(problem, theta, totals), -1, 0))
    wider = np.eye((places := _places(always, count)).max() + 1)[places.ravel()]
    meat, free = np.asarray(sum(part @ part.T for part in scores)), wider.T @ expand.reshape(count * size, -1)
    weights = chi2_weights(wider.T @ hessian @ wider, wider.T @ meat @ wider, 1.0 * (free > 0))
    return float(solution.value[best] * mass.sum()), weights


def _hypotheses(sample: Sample) -> dict[str, list[str]]:
    table = sample.table
    locations = [p.name for p in table.parameters if p.location and p.kind != "slope"] + [*table.sex_parameters]
    sources = by_source(sample.table)
    sets = {"equal components": [parameter.name for parameter in table.parameters if not parameter.location]}
    for source, parameters in sources.items() if len(sources) > 1 else ():
        sets[f"equal {source}" + " paths" * ("loadings" in sources and source != "loadings")] = parameters
    return sets | {f"equal {sample.family.location.removesuffix('s')}s": locations}


@one_thread
def category_tests(sample: Sample, errors: Uncertainty) -> pd.DataFrame:
    """Tests that all components, each source, and the means are equal across the categories."""
    # Means are compared where the covariates are at their own means, so those become their origin.
    fits, size = errors.fits, len(sample.table.observed)
    observations = fits.problem.observations
    moves = observations.centres[size:] * [c not in sample.table.sex_columns for c in sample.table.covariates]
    origin = observations.centres - np.append(np.zeros(size), moves)
    problem = sample.problem(
        observations=replace(observations, covariates=observations.covariates - moves, centres=origin)
    )
    solution = problem.fit_each(fits.weights, pooled := problem.fit())
    fits, totals = replace(fits, problem=problem, solution=solution), problem.likelihood.totals(fits.weights)
    lowest, rows = float(solution.value @ problem.likelihood.mass(totals)), []
    always = errors.fits.problem.fixed
    if always.any():
        lowest = _shared_fit(fits, totals, always, always, problem.or_generic(pooled))[0]
    for hypothesis, parameters in _hypotheses(sample).items():
        if (shared := np.isin(problem.structure.names, parameters) & ~always).any():
            df, ratio, scale, uneven = int(shared.sum()) * (fits.weights.fits - 1), np.nan, np.nan, 1.0
            if errors.fits.usable.all() and errors.fits.covariance.units.min() > 2.5:
                minus2ll, weights = _shared_fit(fits, totals, shared, always, problem.or_generic(pooled))
                ratio, scale = minus2ll - lowest, errors.scaling(weights, parameters)
                uneven = ratio_unevenness(weights, sample.family.is_likelihood)
                # A category in which a covariate is constant has fewer means to compare.
                df = len(weights) if sample.table.parameters[shared.argmax()].location and ratio == ratio else df
            rows.append(
                {"hypothesis": hypothesis} | ratio_test(ratio, df, scale, sample.true_likelihood, uneven=uneven)
            )
    return pd.DataFrame(rows)
