"""The model-comparison table of a twin paper, and the known-zygosity fit beside the mixture."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import checked
from ..data.twin_data import TwinData
from ..errors import ModelError
from ..inference.hypotheses import ratio_test, weights_at
from ..inference.model_fit import Solved, nested_test
from ..reporting.result import Result
from ..syntax.library import model as library_model
from ..syntax.model import TwinModel
from ..syntax.moderation import by_source
from ..threads import one_thread
from .fit import fit_sample, saturated_table, solved
from .fitted import describe, likelihood_statistics
from .sample import Sample, draw

_MODELS = ("ACE", "ADE", "AE", "CE", "E")
_NESTED = [
    ("ACE", "saturated"),
    ("ADE", "saturated"),
    ("AE", "ACE"),
    ("CE", "ACE"),
    ("AE", "ADE"),
    ("E", "AE"),
    ("E", "CE"),
]
ALL_EQUAL = frozenset({"twin means", "group means", "twin variances", "group variances"})


def stacked(tables: dict[str, pd.DataFrame], column: str) -> pd.DataFrame:
    """Tables one under another, with their names in a first column."""
    return pd.concat(tables, names=[column]).reset_index(level=0).reset_index(drop=True)


def dropping_test(sample: Sample, wider: Solved, source: str, fewer: Solved | None = None) -> dict[str, float]:
    """The test that a source is absent, allowing for its bound. `fewer` is the model without it, if that is at hand."""
    problem, traits = wider.problem, len(sample.table.traits)
    names = problem.structure.names
    zero = np.isin(names, by_source(problem.structure.table)[source])
    solution = problem.holding(zero).fit() if fewer is None else fewer.solution
    estimates = dict(zip(names if fewer is None else fewer.problem.structure.names, solution.theta, strict=True))
    theta = problem.nudged(np.array([estimates.get(name, [0.0]) for name in names]))
    weights = weights_at(problem, theta, np.eye(len(zero))[:, ~zero], sample.cluster)
    # A mixture whose classes coincide has no information on what would part them.
    scale = float(weights.mean()) if weights.size and not (problem.mixed and sample.simple) else 1.0
    bounded = (problem.structure.lower[zero] == 0).any() and zero.sum() == traits * (traits + 1) // 2
    ratio = float(solution.value[0] - wider.solution.value[0]) * len(sample)
    return ratio_test(ratio, int(zero.sum()), scale, sample.simple, traits * bool(bounded))


@one_thread
@checked
def compare(
    data: TwinData,
    *traits: str | Sequence[str],
    intervals: str = "auto",
    level: float = 0.95,
    standard_errors: str = "robust",
    **options: Any,
) -> Result:
    """Fit the saturated, ACE, ADE, AE, CE and E models; with several traits, as Cholesky models.

    `models` has each one's −2LL, AIC and BIC. `tests` has the scaled likelihood-ratio tests, and those that drop a
    source allow for its bound at zero. `options` are those of `model`, such as `covariates` and `ordinal`.
    """
    samples = {name: draw(library_model(name, *traits, **options), data) for name in _MODELS}
    sample = samples["ACE"]
    results = {name: fit_sample(each, intervals, level, standard_errors) for name, each in samples.items()}
    fitted = {name: result.solved for name, result in results.items()}
    with suppress(ModelError):  # some variables are never seen together
        # Without zygosity, groups with means and variances of their own would fit any lump in the data.
        full = saturated_table(sample, ALL_EQUAL if sample.uncertain else frozenset())
        fitted = {"saturated": solved(sample, full)} | fitted
    models = pd.DataFrame(
        {"model": name} | likelihood_statistics(sample, each.minus2ll, each.problem.free)
        for name, each in fitted.items()
    )
    tests = [
        {"model": name, "against": against}
        | (
            nested_test(fitted[name], fitted[against], sample.simple)
            if against == "saturated"
            else dropping_test(sample, fitted[against], (set(against) - set(name)).pop(), fitted[name])
        )
        for name, against in _NESTED
        if against in fitted
    ]
    tables: dict[str, Any] = {"models": models, "tests": pd.DataFrame(tests)}
    for table in ("components", "parameters"):
        tables[table] = stacked({name: result.tables[table] for name, result in results.items()}, "model")
    if sample.uncertain:
        tables["sensitivity"] = lambda: results["ACE"].sensitivity
    settings = describe(sample) | {
        "model": "comparison",
        "intervals": results["ACE"].settings["intervals"],
        "level": level,
        "standard_errors": results["ACE"].settings["standard_errors"],
    }
    best = {"lowest_aic": models.model[models.aic.fillna(np.inf).idxmin()]} if sample.simple else {}
    return Result(
        "compare",
        settings,
        {"pairs": len(sample)} | best,
        tables,
        sample.accounting(),
        sample.notes,
        sample.model.syntax,
    )


@checked
def compare_zygosity(
    model: TwinModel, data: TwinData, p_mz: float | str | None = None, *, intervals: str = "auto", level: float = 0.95
) -> Result:
    """Fit same-sex pairs with their known zygosity and with it hidden: Table 4 of Benyamin et al. (2006).

    `components` has both fits, and `familial_share`, which is A + C. `p_mz` is by default the observed share.
    """
    twins = data.excluding(~np.isin(data.kind, ("MZ", "DZ")), "zygosity not known")
    mixture = draw(model, twins.without_zygosity(p_mz))
    known = draw(model, twins.excluding(twins.sexes.opposite, "opposite sex"))
    samples = {"known": replace(known, kurtosis=0.0), "mixture": mixture}
    results = {name: fit_sample(sample, intervals, level) for name, sample in samples.items()}
    tables: dict[str, Any] = {}
    for table in ("components", "parameters"):
        tables[table] = stacked({name: result.tables[table] for name, result in results.items()}, "model")
    unique = tables["components"].query("quantity == 'E_share'")
    familial = unique.assign(
        quantity="familial_share", estimate=1 - unique.estimate, lower=1 - unique.upper, upper=1 - unique.lower
    )
    tables["components"] = pd.concat([tables["components"], familial]).sort_values(
        "model", kind="stable", ignore_index=True
    )
    tables["sensitivity"] = lambda: results["mixture"].sensitivity
    statistics = {"pairs": len(mixture), "p_mz": float(mixture.p_mz.mean())}
    settings = describe(mixture) | {"level": level}
    return Result("zygosity", settings, statistics, tables, known.accounting(), known.notes, model.syntax)
