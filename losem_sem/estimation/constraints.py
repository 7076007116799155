"""Nonlinear constraints and inequalities, turned into a table that has none.

An inequality is an equality with a `margin`, a new parameter that cannot be negative. Each equality then fixes one
parameter, given the others. Every standard error, test and curve so respects the constraints with no code of its own.
Which parameter can be solved for, and on which branch, depends on where the estimates lie. A rough fit finds that out.
"""

from dataclasses import replace

import numpy as np

from ..engine.observations import Observations
from ..engine.program import Function
from ..engine.starts import Starts
from ..engine.structure import Structure, compiled
from ..errors import ModelError
from ..families.family import Family
from ..families.likelihood import Derivatives
from ..optimize.solver import Space, minimise
from ..optimize.weights import Weights
from ..specification.elimination import closed_form, eliminated
from ..specification.table import PairTable, Parameter
from ..support import Array
from ..syntax.algebra import Poly, Substitution, symbol

_STIFFNESS = (3.0, 300.0, 30_000.0)
_UNMET = 3e-3  # of the change that a parameter's natural size makes in a constraint


def _values(table: PairTable) -> list[Poly]:
    return [Substitution(dict(table.labels))(constraint.value) for constraint in table.constraints]


def _terms(value: Poly) -> list[Poly]:
    """Its terms, whose sizes say what is mere rounding in their sum."""
    return [Poly({term: factor}) for term, factor in value.terms.items()] or [value]


@np.errstate(all="ignore")
def _rough_fit(family: Family, structure: Structure, starts: Starts, observations: Observations, scale: Array) -> Array:
    """The estimates (P, 1) under a penalty on breaking the constraints, which grows until they all but hold."""
    table, likelihood = structure.table, family.likelihood(structure, observations)
    totals, function = likelihood.totals(Weights.plain(scale)) / len(scale), structure.function(_values(table), [])
    theta = fresh = starts(max(family.start_count(True, likelihood.work) // 2, 3))
    slopes = function.jacobian(theta) * starts.size[:, None]
    unit = np.median(np.nan_to_num(np.linalg.norm(slopes, axis=1)), axis=1, keepdims=True)
    size = np.array([np.abs(structure.function(_terms(own), []).value(theta[:, :1])).sum(0) for own in _values(table)])
    unit = np.where(unit > 1e-9 * np.nan_to_num(size), unit, np.nan_to_num(size) + (size == 0))
    inequality = np.array([[constraint.inequality] for constraint in table.constraints])
    lower = np.where(structure.squared, np.maximum(structure.lower, 1e-8 * starts.size), structure.lower)
    space = Space(lower, structure.upper, np.diag(starts.size**-2.0), rough=likelihood.rough)

    def misses(theta: Array) -> Array:
        value = function.value(theta) / unit
        return np.where(inequality, np.minimum(value, 0), value)

    for stiffness in _STIFFNESS:

        def objective(theta: Array, which: Array, exact: Array, stiffness: float = stiffness) -> Derivatives:
            value, gradient, hessian = likelihood.evaluate(theta, totals.repeat(len(which), -1), exact)
            miss = misses(theta)
            slope = function.jacobian(theta) * (((miss != 0) | ~inequality) / unit)[:, None]
            curvature = np.einsum("kpf,kqf->pqf", slope, slope)
            if not function.linear:
                curvature = curvature + function.curvature(theta[:, None], (miss / unit * exact)[:, None])
            pull = np.einsum("kf,kpf->pf", miss, slope)
            return (
                value + stiffness * (miss**2).sum(0),
                gradient + 2 * stiffness * pull,
                hessian + 2 * stiffness * curvature,
            )

        # Data that are far from a constraint can pull a soft penalty's fit into a valley that has no way out.
        astray = theta is not fresh and np.abs(misses(theta[:, :1])).max() > 0.1
        found = minimise(objective, np.hstack([theta, fresh]) if astray else theta, space, iterations=150)
        if not found.converged.any():
            break
        theta = found.theta[
            :, np.argsort(np.where(found.converged, found.value, np.inf))[: min(found.converged.sum(), 4)]
        ]
    for constraint, miss in zip(table.constraints, misses(theta[:, :1])[:, 0], strict=True):
        if not abs(miss) < _UNMET:
            raise ModelError(
                f"No fit was found in which `{constraint.text}` holds. Check that it agrees with the other constraints "
                "and bounds and with the traits' units, or give starting values that meet it."
            )
    return theta[:, :1]


def _with_signs(table: PairTable, structure: Structure) -> PairTable:
    """A path whose sign is arbitrary is reported as positive, and is so meant in a constraint too."""
    used = frozenset().union(*(value.symbols for value in _values(table)))
    leading = {structure.names[flip[0]] for flip in structure.flips if used & {structure.names[i] for i in flip}}
    signed = (leading | set(np.array(structure.names)[structure.squared].tolist())) & (used | leading)
    return replace(
        table,
        parameters=tuple(replace(p, lower=max(p.lower, 0.0)) if p.name in signed else p for p in table.parameters),
    )


@np.errstate(all="ignore")
def _slopes(value: Poly, near: dict[str, float], size: dict[str, float]) -> tuple[float, dict[str, float]]:
    """A constraint's value, and how far each parameter's natural size would move it just beside there."""
    names = sorted(value.symbols)
    point = np.array([[near[name], near[name] + 1e-3 * size[name]] for name in names]).reshape(-1, 2)
    function = Function([value], names)
    slopes = np.nan_to_num(np.abs(function.jacobian(point)[0, :, -1]))
    return float(function.value(point)[0, 0]), {n: slope * size[n] for n, slope in zip(names, slopes, strict=True)}


@np.errstate(all="ignore")
def _rounding(value: Poly, near: dict[str, float], room: float) -> float:
    """The size of a constraint's terms if they cancel to `room` but for rounding, or else 0."""
    names = sorted(value.symbols)
    size = np.abs(Function(_terms(value), names).value(np.array([near[name] for name in names])[:, None])).sum()
    return float(size * (abs(room) < 1e-9 * size))


@np.errstate(all="ignore")
def _bounded_by(value: Poly, parameter: Parameter, near: float, size: float) -> Parameter:
    """The parameter, kept to the stretch around `near` in which a `value` of it alone is not negative."""
    function, ends = Function([value], [parameter.name]), []
    for sign, bound in ((-1, parameter.lower), (1, parameter.upper)):
        grid = np.append(near, near + sign * np.minimum(size * np.geomspace(1e-3, 1e3, 300), abs(bound - near)))
        for _ in range(5):  # each round narrows the end down 300 times
            if (broken := ~(function.value(grid[None])[0] >= 0)).any():
                grid = np.linspace(grid[broken.argmax() - 1], grid[broken.argmax()], 300)
        ends.append(float(grid[0]) if broken.any() else bound)
    return replace(parameter, lower=ends[0], upper=ends[1])


def without_constraints(family: Family, table: PairTable, observations: Observations, scale: Array) -> PairTable:
    """The table with a parameter fewer for each equality, and with a margin in place of one for each inequality."""
    table = _with_signs(table, compiled(table, family.structure_type))
    structure = compiled(table, family.structure_type)
    starts = family.starts_type(structure, observations)
    theta = _rough_fit(family, structure, starts, observations, scale)
    plain = structure.function(list(map(symbol, structure.names)), []).value(theta)[:, 0]
    near, size = (dict(zip(structure.names, own.tolist(), strict=True)) for own in (plain, starts.plain_size))
    first = [_slopes(value, near, size)[1] for value in _values(table)]
    margins: dict[Poly, tuple[str, float]] = {}
    for number, constraint in enumerate(table.constraints):
        value, parameters = _values(table)[number], {parameter.name: parameter for parameter in table.parameters}
        other = next((own for own in margins if constraint.inequality and (own + constraint.value).number), None)
        if other is not None:  # the upper end of a range, such as 0.2 < h2 < 0.5
            name, factor = margins[other]
            parameters[name] = replace(parameters[name], upper=float((other + constraint.value).number or 0) / factor)
            table = replace(table, parameters=tuple(parameters.values()))
            continue
        room, slopes = _slopes(value, near, size)
        if max(slopes.values(), default=0) <= 1e-7 * max(
            [*first[number].values(), 1e-4 * _rounding(value, near, room)]
        ):
            continue  # it follows from the others, or from a liability's variance of 1

        def merit(p: Parameter, value: Poly = value, slopes: dict[str, float] = slopes) -> float:
            """One that is solved for cannot reach its bounds, so it should lie far from them."""
            distance = min(near[p.name] - p.lower, p.upper - near[p.name], size[p.name]) / size[p.name]
            return slopes[p.name] * (distance + 0.01) * (1 if closed_form(value, p.name) is None else 5)

        solved = max((parameters[name] for name in slopes), key=merit)
        inside = min(near[solved.name] - solved.lower, solved.upper - near[solved.name]) > 0.05 * size[solved.name]
        if constraint.inequality and len(slopes) == 1 and room > 0 and not inside:  # which a margin could not reach
            parameters[solved.name] = _bounded_by(value, solved, near[solved.name], size[solved.name])
            table = replace(table, parameters=tuple(parameters.values()))
            continue
        if constraint.inequality:
            margin = Parameter(f"margin of {constraint.text}", "variance", solved.ends, 0.0, margin=True)
            size[margin.name] = starts.size_of(margin)
            factor = slopes[solved.name] / size[margin.name]
            near[margin.name], margins[constraint.value] = max(room / factor, 0.0), (margin.name, factor)
            table, value = table.replacing({}, [margin]), value - symbol(margin.name) * factor
        table = eliminated(table, value, solved, near[solved.name], size[solved.name])
    if not table.parameters:
        raise ModelError("The constraints leave no free parameter. Remove one.")
    tied = {name for slopes in first for name in slopes} | {name for name, _ in margins.values()}
    started = (p if p.location and p.name not in tied else replace(p, start=near[p.name]) for p in table.parameters)
    return replace(table, parameters=tuple(replace(p, anchored=p.name in tied) for p in started), constraints=())
