"""Counts, means and spreads of the people in a sample, and who among them lies far out."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .. import limits
from ..sample.normal_scale import Means
from ..sample.sample import Sample
from ..support import Array
from .distributions import shape

FAR_OUT = 3.0  # SDs from a person's expected score


def _variables(sample: Sample, moderator: str | None) -> Iterator[tuple[str, Array, Array]]:
    """Each one's name, values (pairs, people) and sexes."""
    table, observations = sample.table, sample.observations
    for trait in table.traits:
        used = table.variables_of(trait)
        yield trait, observations.traits[:, used], sample.sex[:, np.maximum(table.members[used] - 1, 0)]
    if moderator:
        there = np.column_stack([observations.seen @ (table.members == member) for member in (1, 2)])
        yield moderator, np.where(there, sample.own_values(np.array([1, 2]))[..., 0], np.nan), sample.sex[:, :2]


def described(
    sample: Sample, moderator: str | None, groups: Mapping[str, Array] | None = None
) -> Iterator[dict[str, Any]]:
    """A row for each variable in some `groups` of pairs; by default in all, by zygosity and by sex."""
    chances, coding = sample.observations.chances, sample.table.sex
    kins = {kin.name: chances[:, place] == 1 for place, kin in enumerate(sample.table.kins)}
    for name, values, sex in _variables(sample, moderator):
        people = {key: pairs[:, None] for key, pairs in (groups or {"all": np.ones(len(sample), bool)} | kins).items()}
        if coding and not groups:
            people |= {key: sex == code for key, code in zip(coding.names, (-0.5, 0.5), strict=True)}
        for group, who in people.items():
            own = np.where(who, values, np.nan)
            if (pairs := np.count_nonzero(~np.isnan(own).all(axis=1))) >= limits.FEWEST_PAIRS:
                found = shape(own, sample.scale, tests=False)
                numbers = {key: found.get(key, np.nan) for key in ("mean", "sd", "skewness", "kurtosis")}
                yield {"variable": name, "group": group, "pairs": pairs, "people": found["n"]} | numbers


def outlying(sample: Sample) -> Array:
    """The pairs in which someone's continuous score is far from what their sex, covariates and moderator predict."""
    found, table = np.zeros(len(sample), dtype=bool), sample.table
    for trait in dict.fromkeys(v.trait for v in table.observed if v.name not in table.thresholds):
        means = Means(sample, used := table.variables_of(trait), categories=False)
        residual = (values := sample.observations.traits[:, used][means.seen]) - means(values)
        found[np.nonzero(means.seen)[0][np.abs(residual) > FAR_OUT * np.sqrt(means.weight @ residual**2)]] = True
    return found
