"""The first tables of a twin paper: counts, twin correlations, and the assumptions of the twin design."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .. import limits
from ..data.chances import Sexes
from ..data.twin_data import TwinData
from ..errors import ModelError
from ..inference.distributions import shape
from ..inference.model_fit import Solved, nested_test
from ..reporting.record import Figures, Record
from ..results.model_result import ModelResult
from ..results.result import Result
from ..results.tables import histogram, stacked
from ..sample.draw import draw
from ..sample.sample import Sample
from ..specification.library import model as library_model
from ..specification.model import TwinModel, for_traits
from ..support import Array, checked, listed, one_thread
from .fit import fit_sample
from .imputed import over_imputations
from .options import confidence
lazy from ..reporting.check_plots import differences, twin_correlations

_ESTIMATE = ("estimate", "se", "lower", "upper", "status")


class Check(ModelResult):
    analysis, heading = "check", "Twin correlations and assumptions"
    names_model = False
    captions: ClassVar[dict[str, str]] = {
        "correlations": "Twin correlations",
        "cross_correlations": "Correlations between traits, in one person and across twins",
        "assumptions": "Equal means and variances (each line against the one before)",
        "distributions": "Distributions",
        "ends": "Scores at either end",
    }

    def _fitted(self) -> str:
        return "saturated models"

    def _own_methods(self) -> Iterator[str]:
        if "assumptions" in self.tables:
            yield "Equal means and variances across twins and zygosities were tested in turn."
        if "distributions" in self.tables:
            yield "Normality was tested by skewness and kurtosis, and by Lilliefors's test of one twin from each pair."
        yield from super()._own_methods()

    def _figures(self, against: Sequence[Record], truth: pd.DataFrame | None) -> Figures:
        found: Figures = {"correlations": ("Correlations with their intervals.", partial(twin_correlations, self))}
        if "differences" in self.tables:
            found["differences"] = "Pair differences against a normal distribution.", partial(differences, self)
        return found


def _by_sex(model: TwinModel, data: TwinData) -> Sample | None:
    """The sample in five groups, if the data give the sexes."""
    try:
        return draw(model.changed(by_sex=True, sex_means=True, kurtosis=0.0), data)
    except ValueError:
        return None


def _subsets(sample: Sample) -> dict[str, Array]:
    """The pairs of each group whose zygosity is certain, and the rest."""
    chances = sample.observations.chances
    subsets = {kin.name: column == 1 for kin, column in zip(sample.table.kins, chances.T, strict=True)}
    subsets["unknown"] = ~sample.observations.certain
    return {name: pairs for name, pairs in subsets.items() if pairs.any()}


def _alone(sample: Sample, name: str, pairs: Array) -> Sample:
    kins = sample.table.kins
    return sample.as_one_group(pairs, next((kin for kin in kins if kin.name == name), replace(kins[0], name=name)))


def _correlations(sample: Sample, level: float) -> Iterator[dict[str, Any]]:
    """Counts and the maximum-likelihood twin correlation of each group, each from a saturated fit of its own."""
    for name, pairs in _subsets(sample).items():
        alone, seen = _alone(sample, name, pairs), sample.observations.seen[pairs].sum(axis=1)
        row = {"group": name, "pairs": len(seen), "complete": np.sum(seen == 2), "lone": np.sum(seen == 1)}
        told = np.sum(seen == 2) >= limits.FEWEST_PAIRS
        try:
            saturated = alone.saturated(frozenset() if alone.table.kins[0].sexes else sample.family.equal_in_same_sex)
            found = fit_sample(saturated, "wald", level).parameters.iloc[-1]
        except ModelError:
            found = pd.Series({"status": "not identified"})
        found = pd.Series({"status": "withheld"}) if not told and found.status == "sparse" else found
        row |= {column: found.get(column, np.nan) for column in _ESTIMATE}
        yield row | (sample.family.described(alone.observations.traits, alone.scale) if told else {})


def _cross_correlations(model: TwinModel, data: TwinData, level: float) -> Iterator[dict[str, Any]]:
    """Two traits' correlations in each group, from a saturated fit of its own with the twins alike."""
    sample, equal = (
        draw(model.changed(scale=model.scale or "measured"), data),
        frozenset({"twin means", "twin variances", "twin covariances"}),
    )
    for name, pairs in _subsets(sample).items():
        alone, about = (
            _alone(sample, name, pairs),
            {"trait": model.traits[0], "other_trait": model.traits[1], "group": name},
        )
        found = pd.DataFrame({"status": "not identified"}, ["within person", "cross-twin"])
        with suppress(ModelError):
            found = fit_sample(alone.saturated(equal), "wald", level).parameters.set_index("label").loc[found.index]
        seen = alone.observations.seen.astype(int)
        for kind, other in zip(found.index, ([1, 3], [3, 1]), strict=True):
            count = int(np.count_nonzero((seen[:, [0, 2]] * seen[:, other]).any(axis=1)))
            row = found.loc[kind] if count >= limits.FEWEST_PAIRS or not count else pd.Series({"status": "withheld"})
            yield about | {"quantity": kind, "pairs": count} | {column: row.get(column, np.nan) for column in _ESTIMATE}


def _assumptions(sample: Sample) -> Iterator[dict[str, Any]]:
    """Each equality in turn, tested against the model before it."""
    equal, before = frozenset[str](), Solved.of(sample.saturated())
    for assumption, hypothesis in sample.family.equalities.items():
        now = Solved.of(sample.saturated(equal := equal | {assumption}))
        yield {"hypothesis": hypothesis, "minus2ll": now.minus2ll} | nested_test(now, before, sample.true_likelihood)
        before = now


def _within_sex(sample: Sample) -> Array:
    """The traits without any difference between the sexes' means."""
    traits, seen = sample.observations.traits, sample.observations.seen
    sex = sample.sex[:, :2] - sample.sex[:, :2][seen].mean()
    return traits - sex * (traits[seen] @ sex[seen] / (sex[seen] @ sex[seen])) if sample.table.sex else traits


def _distributions(sample: Sample, sexes: Sexes) -> dict[str, pd.DataFrame]:
    traits, opposite = sample.observations.traits, sexes.opposite[sample.rows]
    gaps = (traits[:, :1] - traits[:, 1:]) * sexes.woman_first[sample.rows, None]
    subsets = {name: pairs & ~opposite for name, pairs in _subsets(sample).items()} | {"opposite sex": opposite}
    complete = {name: gaps[pairs & ~np.isnan(gaps[:, 0]), 0] for name, pairs in subsets.items()}
    complete = {name: values for name, values in complete.items() if len(values) >= limits.FEWEST_PAIRS}
    shapes = pd.DataFrame(
        {"group": name, "of": what} | shape(values[subsets[name]], sample.scale[subsets[name]])
        for what, values in (("trait", _within_sex(sample)), ("pair difference", gaps))
        for name in complete
    )
    binned = [bins.assign(group=name) for name, values in complete.items() if len(bins := histogram(values))]
    return {"distributions": shapes} | ({"differences": pd.concat(binned)} if binned else {})


def _ends(sample: Sample) -> pd.DataFrame:
    """The share of scores at the lowest and highest value, where five pairs have it, and whether they pile up.

    They do if they are 5% or more and no fewer than at the next value, or 15% or more.
    """
    traits, trait, rows = sample.observations.traits, sample.table.traits[0], []
    values, counts = np.unique(traits[sample.observations.seen], return_counts=True)
    for end, place, beside in (("floor", 0, 1), ("ceiling", -1, -2)):
        if np.count_nonzero((traits == values[place]).any(axis=1)) >= limits.FEWEST_PAIRS:
            share = counts[place] / counts.sum()
            piled = bool(share >= 0.15 or (share >= 0.05 and counts[place] >= counts[beside]))
            rows.append({"end": end, "value": values[place], "share": share, "pile_up": piled})
            if piled and np.isinf(sample.model.limits(trait)[place]):
                sample.notes.append(
                    f"{share:.0%} of {trait}'s scores pile up at {values[place]:g}, which biases a continuous model."
                    + f" Give `{end}={values[place]:g}` or `ordinal=True`." * bool(sample.observations.certain.all())
                )
    return pd.DataFrame(rows, columns=["end", "value", "share", "pile_up"])


def _one_trait(model: TwinModel, data: TwinData, level: float) -> tuple[Sample, dict[str, pd.DataFrame]]:
    model = model.changed(scale=model.scale or "measured")
    sample, sexed = draw(model, data), _by_sex(model, data)
    correlations, known = list(_correlations(sample, level)), sample.observations.certain.all()
    if sexed is not None:
        for sexes, word in () if sexed.observations.certain.all() else (("FF", "female"), ("MM", "male")):
            among = sexed.observations.chances[:, [kin.sexes == sexes for kin in sexed.table.kins]].any(axis=1)
            own = draw(model, data.excluding(~np.isin(np.arange(len(data)), sexed.rows[among]), ""))
            correlations += [
                r | {"group": f"unknown, {word}"} for r in _correlations(own, level) if r["group"] == "unknown"
            ]
        correlations += [row for row in _correlations(sexed, level) if row["group"] != "unknown"]
    tables = {"correlations": pd.DataFrame(correlations)}
    for grouped in [each for each in (sexed, sample) if each is not None and known and each.family.equalities]:
        with suppress(ModelError):  # a group lacks complete pairs
            tables["assumptions"] = pd.DataFrame(_assumptions(grouped))
            break
    tables |= (
        _distributions(sample, data.sexes) | {"ends": _ends(sample)}
        if sample.family.has_units and sample.family.raw
        else {}
    )
    try:
        saturated = fit_sample(sample.saturated(), "wald", level)
        tables |= {"components": saturated.components, "parameters": saturated.parameters}
    except ModelError:
        sample.notes.append(
            f"The saturated model of {model.traits[0]} is not identified: a group lacks complete pairs."
        )
    return sample, tables


@one_thread
@checked
@over_imputations
def check(data: TwinData, *traits: str | Sequence[str], level: float = 0.95, **options: Any) -> Result:
    """Describe each trait before modelling it.

    Parameters
    ----------
    data, level
        As in `fit`.
    traits, options
        As in `model`, such as `covariates` and `ordinal`.

    Returns
    -------
    Result
        `correlations` has the counts and twin correlations of each group, by sex too where the data give it; for an
        ordinal trait they are tetrachoric or polychoric, with prevalence and probandwise concordance. `assumptions`
        tests equal means and variances, within sex where it is known. `distributions` has skewness, kurtosis and
        normality tests of the trait and of pair differences, and `ends` any pile-up at a floor or ceiling. With several
        traits, `cross_correlations` has each two's correlations by zygosity, within a person and across twins.

    Examples
    --------
    >>> import losem_sem as ls
    >>> ls.check(ls.example("australian"), "bmi").correlations.estimate[:2].round(2).tolist()
    [0.75, 0.33]
    """
    level, names = confidence(level), [name for item in traits for name in listed(item)] or [""]
    models = {
        name: library_model("saturated", *filter(None, [name]), **for_traits(options, [name], names)) for name in names
    }
    found = {name: _one_trait(model, data, level) for name, model in models.items()}
    tables: dict[str, dict[str, pd.DataFrame]] = {}
    for trait, (_, own) in found.items():
        for name, table in own.items():
            tables.setdefault(name, {})[trait] = table.drop(columns="trait", errors="ignore")
    sample = max((sample for sample, _ in found.values()), key=len)
    notes = list(dict.fromkeys(note for each, _ in found.values() for note in each.notes))
    if len(found) > 1:
        notes.append(f"The sample is that of {sample.table.traits[0]}, the largest; each trait's is in the table.")
    settings, joined = {"traits": list(found), "level": level}, {k: stacked(v, "trait") for k, v in tables.items()}
    both = (library_model("saturated", *two, **for_traits(options, two, names)) for two in combinations(names, 2))
    if rows := [row for model in both for row in _cross_correlations(model, data, level)]:
        joined["cross_correlations"] = pd.DataFrame(rows)
    return Check(sample.settings() | settings, {"pairs": len(sample)}, joined, sample.accounting(), notes)
