"""Your own fits of the same pairs, side by side, with a test wherever one is nested in another."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..errors import DataError, SettingError, listing
from ..inference.hypotheses import TEST_COLUMNS
from ..inference.model_fit import Solved, likelihood_statistics
from ..inference.nesting import Nesting, places
from ..sample.sample import Sample
from .fit import Fit, solved


def named(fits: Sequence[Any] | Mapping[str, Any]) -> dict[str, Fit]:
    """The fits by their models' names, and where those are the same by their traits, covariates or places."""
    given = list(fits.values() if isinstance(fits, Mapping) else fits)
    if not all(isinstance(fit, Fit) for fit in given) or not 2 <= len(given) <= limits.COMPARED:
        raise SettingError(
            f"`compare` takes data and traits, or from 2 to the limit of {limits.COMPARED} results of `fit`. "
            "A moderated result has its own `tests`."
        )
    names = list(map(str, fits)) if isinstance(fits, Mapping) else [fit.settings["model"] for fit in given]
    for key, word in (("traits", "of"), ("covariates", "on")):
        told = [
            f"{name} {word} {', '.join(fit.settings.get(key, ['nothing']))}"
            for name, fit in zip(names, given, strict=True)
        ]
        names = [own if told.count(own) < names.count(name) else name for name, own in zip(names, told, strict=True)]
    counts = Counter(names)
    names = [name + f" {names[: n + 1].count(name)}" * (counts[name] > 1) for n, name in enumerate(names)]
    return dict(zip(names, given, strict=True))


def _difference(first: Sample, second: Sample) -> str:
    """What keeps two samples' likelihoods from being compared, in words; or nothing."""
    if len(first) != len(second):
        return (
            f"used different pairs, {len(first):,} and {len(second):,}. Fit both to the same data, without the people "
            "who lack a covariate that only one of them has"
        )
    if (order := places(second, first)) is None:
        return f"have different traits or relatives: {listing(first.table.member)} and {listing(second.table.member)}"
    scores = np.take_along_axis(second.observations.traits, order, axis=1)
    if not np.array_equal(first.observations.traits, scores, equal_nan=True) or not np.allclose(
        first.p_mz, second.p_mz
    ):
        return "used different pairs or scores. Fit both to the same data, in the same order and on the same scale"
    if first.design.units != second.design.units or not np.allclose(first.scale, second.scale):
        return "have different sampling weights or clusters. Fit both to the same data"
    kinds = [(each.family.name, sorted(map(str, each.family.settings().items()))) for each in (first, second)]
    if kinds[0][0] != kinds[1][0] or (kinds[0] != kinds[1] and first.table.traits == second.table.traits):
        return "have different likelihoods. Give both the same `ordinal`, `floor`, `ceiling`, `kurtosis` and estimator"
    return ""


def compared(fits: Mapping[str, Fit]) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The tables `models` and `tests`, and notes."""
    samples, models = {name: fit._state().sample for name, fit in fits.items()}, {k: solved(v) for k, v in fits.items()}
    first, rows, apart, notes = next(iter(fits)), [], [], []
    for name in fits:
        if why := _difference(samples[first], samples[name]):
            raise DataError(f"The fits '{first}' and '{name}' {why}.")
        if not models[name].solution.converged[0]:
            raise SettingError(f"The fit '{name}' did not converge. Fit it with more `starts`, or leave it out.")
    nested: dict[tuple[str, str], Nesting] = {}
    for wider, name in combinations(sorted(fits, key=lambda name: -models[name].free), 2):
        both = (samples[name], samples[wider]), (models[name], models[wider])
        if models[name].free < models[wider].free and (nesting := Nesting.of(*both)):
            nested[name, wider] = nesting
        else:
            apart.append(f"{wider} and {name}")
    best: dict[str, Solved] = dict(models)
    for (name, wider), nesting in nested.items():
        if models[name].minus2ll < best[wider].minus2ll - 0.01:
            best[wider] = nesting.better_wider()
            notes.append(
                f"{wider} had stopped at a local optimum, so its −2LL is from {name}'s estimates. Use more `starts`."
            )
    for (name, wider), nesting in nested.items():
        rows.append({"model": name, "against": wider} | nesting.test(best[wider]))
    notes += [
        f"These have no test, as neither is a special case of the other with fewer parameters: {'; '.join(apart)}."
    ] * bool(apart)
    listed = [{"model": k} | likelihood_statistics(samples[k], v.minus2ll, v.problem.free) for k, v in best.items()]
    return {
        "models": pd.DataFrame(listed),
        "tests": pd.DataFrame(rows, columns=["model", "against", *TEST_COLUMNS]),
    }, notes
