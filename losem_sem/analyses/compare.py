"""The model-comparison table of a twin paper, and the known-zygosity fit beside the mixture."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import checked
from ..data.twin_data import TwinData
from ..errors import DataError
from ..inference.hypotheses import boundary_p, chi2_p, information_criteria
from ..reporting.result import Result
from ..syntax.library import model as library_model
from ..syntax.model import TwinModel
from .fit import deviance, fit_sample, saturated_table
from .fitted import describe
from .sample import draw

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


@checked
def compare(
    data: TwinData, *traits: str | Sequence[str], intervals: str = "auto", level: float = 0.95, **options: Any
) -> Result:
    """Fit the saturated, ACE, ADE, AE, CE and E models; with several traits, as Cholesky models.

    `models` has each one's −2LL, AIC and BIC. `tests` has the likelihood-ratio tests, and those that drop a source
    allow for its bound at zero. `options` are those of `model`, such as `covariates` and `ordinal`.
    """
    samples = {name: draw(library_model(name, *traits, **options), data) for name in _MODELS}
    sample = samples["ACE"]
    if not sample.simple:
        raise DataError(
            "Likelihood ratios do not hold with sampling weights or clusters. Fit ace_direct and use its intervals."
        )
    results = {name: fit_sample(each, intervals, level) for name, each in samples.items()}
    # Without zygosity, groups with means and variances of their own would fit any lump in the data.
    full = saturated_table(sample, ALL_EQUAL if sample.uncertain else frozenset())
    fitted = {"saturated": (len(full.parameters), deviance(sample, full))}
    fitted |= {name: (len(samples[name].table.parameters), result.minus2ll) for name, result in results.items()}
    models = pd.DataFrame(
        {"model": name, "parameters": free} | information_criteria(value, free, len(sample))
        for name, (free, value) in fitted.items()
    )
    tests = []
    for name, against in _NESTED:
        ratio, df = fitted[name][1] - fitted[against][1], fitted[against][0] - fitted[name][0]
        p_value = chi2_p(ratio, df) if against == "saturated" else boundary_p(ratio, len(sample.table.traits))
        tests.append({"model": name, "against": against, "chi2": np.maximum(ratio, 0), "df": df, "p_value": p_value})
    tables: dict[str, Any] = {"models": models, "tests": pd.DataFrame(tests)}
    for table in ("components", "parameters"):
        tables[table] = stacked({name: result.tables[table] for name, result in results.items()}, "model")
    if sample.uncertain:
        tables["sensitivity"] = lambda: results["ACE"].sensitivity
    settings = describe(sample) | {
        "model": "comparison",
        "intervals": results["ACE"].settings["intervals"],
        "level": level,
    }
    best = models.model[models.aic.fillna(math.inf).idxmin()]
    return Result(
        "compare",
        settings,
        {"pairs": len(sample), "lowest_aic": best},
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
