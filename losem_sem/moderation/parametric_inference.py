"""The tests of a parametric model, and what keeps its intervals right where a path passes zero."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..inference.estimates import Fits
from ..inference.hypotheses import TEST_COLUMNS, ratio_test, ratio_unevenness, weights_at, without_curved_effect
from ..inference.uncertainty import Uncertainty
from ..sample.sample import Sample
from ..specification.moderated import Powers, coefficient, terms
from ..specification.table import PairTable
from ..support import Array, one_thread
from .main_effect import MainEffect, main_effect_test
from .parametric_search import Search

Sets = dict[str, list[str]]  # of parameters, by a name


def _ratio_tests(sample: Sample, errors: Uncertainty, search: Search, starts: Array, sets: Sets) -> pd.DataFrame:
    fits, rows = errors.fits, []
    problem, theta = fits.problem, fits.solution.theta
    for coefficients in sets.values():
        zero, ratio, scale, uneven = np.isin(problem.structure.names, coefficients), np.nan, np.nan, 1.0
        if fits.usable[0]:
            held = search.holding(zero)
            fewer = held.best(np.hstack([problem.interior(theta), starts[:, : max(starts.shape[1] // 2, 1)]]))
            ratio, beside = (
                float(fewer.value[0] - fits.solution.value[0]) * len(sample),
                held.exact.interior(fewer.theta),
            )
            ratio = ratio if ratio > -0.1 else np.nan  # the wider fit is then only a local optimum
            weights = weights_at(problem, beside * ~zero[:, None], np.eye(len(zero))[:, ~zero])
            scale = errors.scaling(weights, [label.rpartition(":")[0] for label in coefficients])
            uneven = ratio_unevenness(weights, sample.family.is_likelihood)
        rows.append(ratio_test(ratio, int(zero.sum()), scale, sample.true_likelihood, uneven=uneven))
    return pd.DataFrame(rows, pd.Index(sets, name="hypothesis", dtype="str"), TEST_COLUMNS)


@one_thread
def parametric_tests(
    sample: Sample, errors: Uncertainty, search: Search, starts: Array, sets: Sets, smooth: bool
) -> pd.DataFrame:
    """Tests that each set of coefficients is zero. A `smooth` main effect has no coefficients, and its own test."""
    table, fits = _ratio_tests(sample, errors, search, starts, sets), errors.fits
    if smooth:
        table.loc["no main effect"] = ratio_test(*main_effect_test(sample), 1.0, true_likelihood=False)
    if sample.table.moderating:
        search, starts = search.on(MainEffect(sample, linear=True).observations), starts[:, :4]
        solution = search.best(np.hstack([fits.problem.interior(fits.problem.or_generic(fits.solution)), starts]))
        straight = replace(fits, problem=search.exact, weights=search.exact.weights, solution=solution)
        table = without_curved_effect(
            table, _ratio_tests(sample, Uncertainty(straight, errors.pooled), search, starts, sets)
        )
    return table.astype({"df": int}).reset_index()


def protected(
    coefficients: pd.DataFrame, tests: Callable[[], pd.DataFrame], sets: Sets, chosen: Sets, level: float
) -> pd.DataFrame:
    """The coefficients, with zero inside the interval of any that a test finds no need for.

    Near zero a path's square has almost no slope, and Wald's interval makes far too much of a small change.
    """
    p_values = tests().set_index("hypothesis").p_value
    sources = sets.keys() & {f"no moderation of {name}" for name in chosen} or sets.keys() & {"no moderation"}
    unneeded = coefficients.label.isin(
        [label for name in sources if p_values[name] > 1 - level for label in sets[name]]
    )
    return coefficients.assign(
        lower=coefficients.lower.mask(unneeded & (coefficients.lower > 0), 0.0),
        upper=coefficients.upper.mask(unneeded & (coefficients.upper < 0), 0.0),
    )


def least_sds(plain: Fits, fits: Fits, degree: int) -> Array:
    """The least SD of each shared source at each target: the one it has without moderation, for its total,
    times what a polynomial of this degree adds to that of a mean.

    A squared path has no slope where it crosses zero, though the variance there is no better known than elsewhere.
    """
    shares = {
        (q.name[0], q.trait, q.group): sd
        for q, sd in zip(plain.quantities, plain.estimates.sd[:, 0], strict=True)
        if q.kind == "share" and (q.name != "E_share" or not plain.positive.any())
    }
    values = fits.quantities.values(fits.point(fits.solution.theta))[..., 0]
    totals = {(q.trait, q.group): values[n] for n, q in enumerate(fits.quantities) if q.name == "total" and q.component}
    floors = np.zeros(values.shape)
    for floor, item in zip(floors, fits.quantities, strict=True):
        if item.kind in ("share", "variance") and not item.name.endswith(("_common", "_specific")):
            size = totals.get((item.trait, item.group), 0.0) if item.kind == "variance" else 1.0
            floor[:] = shares.get((item.name[0], item.trait, item.group), 0.0) * size
    return np.nan_to_num(floors) * np.sqrt(leverage(fits, degree) * len(fits.weights.scale))


def leverage(fits: Fits, degree: int) -> Array:
    """At each target, one over the number of pairs that a polynomial of this degree rests on there."""
    count, inputs = fits.problem.structure.table.moderators, fits.problem.observations.inputs
    points, powers = (
        (inputs[:, : 2 * count].reshape(-1, count), fits.sites[:count].T),
        [(0,) * count, *terms(count, degree)],
    )
    people, sites = (np.column_stack([(own**each).prod(axis=1) for each in powers]) for own in points)
    leverages = np.square(np.linalg.pinv(np.asarray(np.linalg.qr(people, "r")).T) @ sites.T)
    return leverages.sum(axis=0) * len(people) / len(inputs)


def hypotheses(table: PairTable, chosen: Sets, moderators: Sequence[str], degree: int, smooth: bool) -> Sets:
    """The coefficients that each test sets to zero. A `smooth` main effect has none."""
    every, everything = terms(len(moderators), degree), [name for own in chosen.values() for name in own]

    def of(parameters: Iterable[str], own: Sequence[Powers] = every) -> list[str]:
        return [coefficient(name, moderators, powers) for name in parameters for powers in own]

    parts = {name: list(own) for name, own in chosen.items() if len(chosen) > 1}
    for key, own in chosen.items() if table.moderating else ():
        source, _, part = key.rpartition("_")
        for wider in (source, f"the {part} paths") if part in ("common", "specific") else ():
            parts.setdefault(wider, []).extend(own)
    sets = {"no moderation": of(everything)} | {f"no moderation of {name}": of(own) for name, own in parts.items()}
    for name, own in {"": everything, **parts}.items() if len(moderators) > 1 else ():
        for number, moderator in enumerate(moderators):
            sets[f"no moderation{f' of {name}' * bool(name)} by {moderator}"] = of(own, [p for p in every if p[number]])
        sets["no interaction" + f" in {name}" * bool(name)] = of(own, [powers for powers in every if all(powers)])
    if degree > 1:
        lower = terms(len(moderators), degree - 1)
        sets[f"degree {degree - 1} is enough"] = of(everything, [powers for powers in every if powers not in lower])
    sets["no main effect"] = [p.name for p in table.parameters if p.kind == "mean" and p.order and not smooth]
    return {name: coefficients for name, coefficients in sets.items() if coefficients}
