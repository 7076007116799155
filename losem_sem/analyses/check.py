"""The first tables of a twin paper: counts, twin correlations, and the assumptions of the twin design."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..arguments import checked
from ..arrays import Array
from ..data.twin_data import TwinData
from ..errors import ModelError
from ..inference.model_fit import nested_test
from ..reporting.result import Result
from ..syntax.library import model as library_model
from ..syntax.model import TwinModel
from ..threads import one_thread
from .compare import ALL_EQUAL
from .distributions import concordance, shape
from .fit import fit_sample, saturated_table, solved
from .fitted import confidence, describe
from .sample import Sample, draw
from .tables import histogram

_ASSUMPTIONS = {
    "twin means": "equal means of twins 1 and 2",
    "group means": "and across zygosity",
    "twin variances": "and equal variances of twins 1 and 2",
    "group variances": "and across zygosity too",
}


def _by_sex(model: TwinModel, data: TwinData) -> Sample | None:
    """The sample in five groups, if the data give the sexes."""
    sexed = TwinModel(model.syntax, covariates=model.added, ordinal=model.ordinal)
    sexed.by_sex = True
    try:
        return draw(sexed, data)
    except ValueError:
        return None


def _subsets(sample: Sample) -> dict[str, Array]:
    """The pairs of each group whose zygosity is certain, and the rest."""
    chances = sample.observations.chances
    subsets = {kin.name: column == 1 for kin, column in zip(sample.table.kins, chances.T, strict=True)}
    subsets["unknown"] = ~sample.observations.certain
    return {name: pairs for name, pairs in subsets.items() if pairs.any()}


def _correlations(sample: Sample, level: float) -> Iterator[dict[str, Any]]:
    """Counts and the maximum-likelihood twin correlation of each group, each from a saturated fit of its own."""
    observations = sample.observations
    for name, pairs in _subsets(sample).items():
        seen = observations.seen[pairs].sum(axis=1)
        row: dict[str, Any] = {
            "group": name,
            "pairs": int(pairs.sum()),
            "complete": int((seen == 2).sum()),
            "lone": int((seen == 1).sum()),
        }
        kin = next((kin for kin in sample.table.kins if kin.name == name), replace(sample.table.kins[0], name=name))
        own = replace(
            observations, **{field: getattr(observations, field)[pairs] for field in ("traits", "covariates", "inputs")}
        )
        alone = replace(
            sample,
            table=replace(sample.table, kins=(kin,)),
            observations=replace(own, chances=np.ones((len(seen), 1))),
            rows=sample.rows[pairs],
            own=sample.own[pairs],
            sex=sample.sex[pairs],
            scale=sample.scale[pairs] / sample.scale[pairs].mean(),
            cluster=None if sample.cluster is None else np.unique(sample.cluster[pairs], return_inverse=True)[1],
            kurtosis=0.0,
        )
        equal = frozenset({"twin means"} if sample.categories and not sample.table.kins[0].sexes else ())
        try:
            found = fit_sample(replace(alone, table=saturated_table(alone, equal)), "wald", level).parameters.iloc[-1]
        except ModelError:
            found = pd.Series({"status": "not identified"})
        row |= {column: found.get(column, np.nan) for column in ("estimate", "se", "lower", "upper", "status")}
        if row["complete"] < limits.FEWEST_PAIRS and row["status"] == "sparse":
            row |= dict.fromkeys(("estimate", "se", "lower", "upper"), np.nan) | {"status": "withheld"}
        yield row | (
            concordance(own.traits, alone.scale) if sample.categories and row["complete"] >= limits.FEWEST_PAIRS else {}
        )


def _assumptions(sample: Sample) -> Iterator[dict[str, Any]]:
    """Each equality in turn, tested against the model before it."""
    equal: frozenset[str] = frozenset()
    before = solved(sample, saturated_table(sample))
    for assumption, hypothesis in list(_ASSUMPTIONS.items())[: 2 if sample.categories else 4]:
        now = solved(sample, saturated_table(sample, equal := equal | {assumption}))
        hypothesis = hypothesis.replace("means", "thresholds") if sample.categories else hypothesis
        yield {"hypothesis": hypothesis, "minus2ll": now.minus2ll} | nested_test(now, before, sample.simple)
        before = now


def _within_sex(sample: Sample) -> Array:
    """The traits without any difference between the sexes' means."""
    traits, seen = sample.observations.traits, sample.observations.seen
    sex = sample.sex[:, :2] - sample.sex[:, :2][seen].mean()
    return traits - sex * (traits[seen] @ sex[seen] / (sex[seen] @ sex[seen])) if sample.table.sex else traits


def _one_trait(model: TwinModel, data: TwinData, level: float) -> tuple[Sample, dict[str, pd.DataFrame]]:
    sample, sexed = draw(model, data), _by_sex(model, data)
    correlations = list(_correlations(sample, level))
    if sexed is not None:
        for sexes, word in (("FF", "female"), ("MM", "male")) if sexed.uncertain else ():
            among = sexed.observations.chances[:, [kin.sexes == sexes for kin in sexed.table.kins]].any(axis=1)
            others = ~np.isin(np.arange(len(data)), sexed.rows[among])
            rows = _correlations(draw(model, data.excluding(others, "")), level)
            correlations += [row | {"group": f"unknown, {word}"} for row in rows if row["group"] == "unknown"]
        correlations += [row for row in _correlations(sexed, level) if row["group"] != "unknown"]
    tables = {"correlations": pd.DataFrame(correlations)}
    for grouped in [each for each in (sexed, sample) if each is not None and not sample.uncertain]:
        with suppress(ModelError):  # a group lacks complete pairs
            tables["assumptions"] = pd.DataFrame(_assumptions(grouped))
            break
    if not sample.categories:
        traits, subsets = sample.observations.traits, _subsets(sample)
        opposite = data.sexes.opposite[sample.rows]
        subsets = {name: pairs & ~opposite for name, pairs in subsets.items()} | {"opposite sex": opposite}
        differences = (traits[:, :1] - traits[:, 1:]) * np.where(
            opposite & (data.sexes.twins[sample.rows, 0] == 2), -1, 1
        )[:, None]
        subsets = {
            name: pairs
            for name, pairs in subsets.items()
            if np.isfinite(differences[pairs]).sum() >= limits.FEWEST_PAIRS
        }
        tables["distributions"] = pd.DataFrame(
            {"group": name, "of": what} | shape(values[pairs], sample.scale[pairs])
            for what, values in (("trait", _within_sex(sample)), ("pair difference", differences))
            for name, pairs in subsets.items()
        )
        counted = (
            histogram(d[~np.isnan(d)]).assign(group=name)
            for name, pairs in subsets.items()
            for d in [differences[pairs, 0]]
        )
        if subsets and len(binned := pd.concat(counted)):
            tables["differences"] = binned
    full = replace(sample, table=saturated_table(sample, ALL_EQUAL if sample.uncertain else frozenset()))
    try:
        saturated = fit_sample(full, "wald", level)
        tables |= {"components": saturated.components, "parameters": saturated.parameters}
    except ModelError:
        sample.notes.append(
            f"The saturated model of {model.traits[0]} is not identified: a group lacks complete pairs."
        )
    return sample, tables


@one_thread
@checked
def check(data: TwinData, *traits: str | Sequence[str], level: float = 0.95, **options: Any) -> Result:
    """Describe each trait before modelling it. `options` are those of `model`, such as `covariates` and `ordinal`.

    `correlations` has the counts and twin correlations of each group, by sex too where the data give it; for an
    ordinal trait they are tetrachoric or polychoric, with prevalence and probandwise concordance. `assumptions`
    tests equal means and variances, within sex where it is known. `distributions` has skewness, kurtosis and
    normality tests of the trait and of pair differences.
    """
    level = confidence(level)
    names = [name for item in traits for name in ([item] if isinstance(item, str) else item)] or [""]
    found = {
        name: _one_trait(library_model("saturated", *filter(None, [name]), **options), data, level) for name in names
    }
    tables: dict[str, list[pd.DataFrame]] = {}
    for trait, (_, own) in found.items():
        for name, table in own.items():
            tables.setdefault(name, []).append(
                table.assign(trait=trait)[list(dict.fromkeys(["trait", *table.columns]))]
            )
    sample = max((sample for sample, _ in found.values()), key=len)
    notes = list(dict.fromkeys(note for each, _ in found.values() for note in each.notes))
    notes += [f"The sample is that of {sample.table.traits[0]}, the largest; each trait's is in the table."] * (
        len(found) > 1
    )
    settings = describe(sample) | {"traits": list(found), "level": level}
    joined = {name: pd.concat(parts, ignore_index=True) for name, parts in tables.items()}
    return Result("check", settings, {"pairs": len(sample)}, joined, sample.accounting(), notes)
