"""The tests of a parametric model, and what keeps its intervals right where a path passes zero."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..inference.estimates import Fits
from ..inference.hypotheses import TEST_COLUMNS, ratio_test, weights_at
from ..inference.uncertainty import Uncertainty
from ..sample.sample import Sample
from ..specification.moderated import coefficient
from ..specification.table import PairTable
from ..support import Array, one_thread
from .main_effect import main_effect_test
from .parametric_search import Search


@one_thread
def parametric_tests(
    sample: Sample, errors: Uncertainty, search: Search, starts: Array, sets: dict[str, list[str]], smooth: bool
) -> pd.DataFrame:
    """Tests that each set of coefficients is zero. A `smooth` main effect has no coefficients, and its own test."""
    fits, rows = errors.fits, {}
    problem, theta = fits.problem, fits.solution.theta
    for name, coefficients in sets.items():
        zero, ratio, scale = np.isin(problem.structure.names, coefficients), np.nan, np.nan
        if fits.usable[0]:
            held = search.holding(zero)
            fewer = held.best(np.hstack([problem.interior(theta), starts[:, : max(starts.shape[1] // 2, 1)]]))
            ratio, beside = (
                float(fewer.value[0] - fits.solution.value[0]) * len(sample),
                held.exact.interior(fewer.theta),
            )
            weights = weights_at(problem, beside * ~zero[:, None], np.eye(len(zero))[:, ~zero])
            scale = errors.scaling(weights, [label.rpartition(":")[0] for label in coefficients])
        rows[name] = ratio_test(ratio, int(zero.sum()), scale, sample.true_likelihood)
    if smooth:
        rows["no main effect"] = ratio_test(*main_effect_test(sample), 1.0, true_likelihood=False)
    return pd.DataFrame([[name, *row.values()] for name, row in rows.items()], columns=["hypothesis", *TEST_COLUMNS])


def protected(
    coefficients: pd.DataFrame, tables: Mapping[str, pd.DataFrame], sets: dict[str, list[str]], level: float
) -> pd.DataFrame:
    """The coefficients, with zero inside the interval of any that a test finds no need for.

    Near zero a path's square has almost no slope, and Wald's interval makes far too much of a small change.
    """
    p_values = tables["tests"].set_index("hypothesis").p_value
    sources = [name for name in sets if name.startswith("no moderation of")] or sets.keys() & {"no moderation"}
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
        if item.kind in ("share", "variance"):
            size = totals.get((item.trait, item.group), 0.0) if item.kind == "variance" else 1.0
            floor[:] = shares.get((item.name[0], item.trait, item.group), 0.0) * size
    pairs, sites = (np.vander(m.ravel(), degree + 1) for m in (fits.problem.observations.inputs[:, :2], fits.sites[0]))
    leverage = np.square(np.linalg.solve(np.linalg.qr(pairs).R.T, sites.T)).sum(axis=0) * len(pairs)
    return np.nan_to_num(floors) * np.sqrt(leverage)


def hypotheses(
    table: PairTable, chosen: dict[str, list[str]], moderator: str, degree: int, smooth: bool
) -> dict[str, list[str]]:
    """The coefficients that each test sets to zero. A `smooth` main effect has none."""

    def terms(parameters: Sequence[str], orders: Sequence[int]) -> list[str]:
        return [coefficient(name, moderator, order) for name in parameters for order in orders]

    everything = [name for parameters in chosen.values() for name in parameters]
    sets = {"no moderation": terms(everything, range(1, degree + 1))}
    if len(chosen) > 1:
        sets |= {f"no moderation of {name}": terms(own, range(1, degree + 1)) for name, own in chosen.items()}
    if degree > 1:
        sets[f"degree {degree - 1} is enough"] = terms(everything, [degree])
    sets["no main effect"] = [p.name for p in table.parameters if p.kind == "mean" and p.order and not smooth]
    return {name: coefficients for name, coefficients in sets.items() if coefficients}
