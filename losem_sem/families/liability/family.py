"""One binary or ordinal trait, as a normal liability that thresholds cut into categories."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtr, ndtri

from ... import limits
from ...engine.observations import Observations
from ...engine.quantities import Quantities
from ...engine.structure import Structure
from ...errors import DataError, ModelError
from ...specification.table import PairTable
from ...support import Array
from ..family import Family, Scores
from ..likelihood import Likelihood
from .bivariate import density
from .likelihood import LiabilityLikelihood
from .structure import LiabilityStarts, LiabilityStructure
from .thresholds import with_thresholds

_FEWEST_CASES = 10  # effective MZ or DZ twins outside the commonest category
_FEWEST_DISCORDANT = 2


def _is_ordinal(scores: Scores, trait: str) -> bool:
    model, own = scores.model, [variable.trait == trait for variable in scores.table.observed]
    if model.ordinal is not None or (model.groups and not scores.table.observed[own.index(True)].member):
        return bool(model.ordinal)
    values = scores.values[scores.selection.kept][:, own]
    between = values[(values > np.nanmin(values)) & (values < np.nanmax(values))]
    if between.size and not np.ptp(between) and trait not in scores.orders:
        levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        if counts.min() < 0.05 * counts.sum() and not scores.data.is_real(rare := levels[counts.argmin()]):
            raise DataError(
                f"'{trait}' would be binary but for {rare:g} (×{counts.min():,}). Declare that with "
                f"`missing=[{rare:g}]`, or if it is a real category, give `ordinal=True`."
            )
    return trait in scores.orders or not between.size


def _refuse(scores: Scores, trait: str, levels: Array) -> None:
    if scores.data.is_adjusted(trait):
        raise DataError(f"'{trait}' is ordinal, and categories have no residuals. Give the model `covariates=`.")
    if scores.model.groups or scores.values.shape[1] > 2:
        raise ModelError(
            f"'{trait}' is ordinal, and the liability model is built for one trait of two twins, in one-twin syntax: "
            "not for several traits, siblings or a whole pair's script. Fit it alone, or give `ordinal=False` to treat "
            "it as continuous."
        )
    if len(levels) > limits.ORDINAL_CATEGORIES:
        raise DataError(
            f"'{trait}' has {len(levels):,} categories; the limit for an ordinal trait is "
            f"{limits.ORDINAL_CATEGORIES}. Merge some, or give `ordinal=False`."
        )
    if scores.uncertain or scores.model.kurtosis:
        raise ModelError(
            "The liability model is not built for unknown zygosity or kurtosis: categories cannot tell MZ from "
            "DZ pairs. Use the pairs of known zygosity."
        )


@dataclass(frozen=True)
class Liability(Family):
    """With `steps_by_sex`, each sex's thresholds lie at distances of their own."""

    categories: tuple[str, ...]
    steps_by_sex: bool
    name = "liability"
    structure_type = LiabilityStructure
    starts_type = LiabilityStarts
    has_units = False
    largest_effect = 3.0
    location = "thresholds"
    fitted_by = "maximum likelihood on the liability scale"
    null_curves = "data sets drawn from the fit with constant shares"
    moderated_notes = (
        "Only shares are reported: a liability has no units, so its total variance cannot be compared across the "
        "moderator.",
    )
    equalities: ClassVar[dict[str, str]] = {
        "twin means": "equal thresholds of twins 1 and 2",
        "group means": "and across zygosity",
    }
    equal_in_same_sex = frozenset({"twin means"})

    @classmethod
    def claim(cls, scores: Scores) -> Family | None:
        if (trait := next((trait for trait in scores.table.traits if _is_ordinal(scores, trait)), None)) is None:
            return None
        values, kept = scores.values, scores.selection.kept
        seen = ~np.isnan(values) & kept[:, None]
        levels, order = np.unique(values[seen]), scores.orders.get(trait)
        _refuse(scores, trait, levels)
        # The name of a category is the score of those in it, so that of a very few is not told.
        told = [np.count_nonzero((values[kept] == level).any(axis=1)) >= limits.FEWEST_PAIRS for level in levels]
        called = [order[int(level)] if order else f"{level:g}" for level in levels]
        categories = tuple(name if common else "…" for name, common in zip(called, told, strict=True))
        scores.selection.notes.append(
            f"{trait} is ordinal ({' < '.join(categories)}), so this is the liability-threshold model."
        )
        values[seen] = np.searchsorted(levels, values[seen])
        # Steps between thresholds can differ by sex only if each sex is seen in every category.
        return cls(categories, len({len(np.unique(values[seen & (scores.sex == sex)])) for sex in (-0.5, 0.5)}) == 1)

    def table(self, table: PairTable) -> PairTable:
        return with_thresholds(table, len(self.categories), self.steps_by_sex)

    def likelihood(self, structure: Structure, observations: Observations) -> Likelihood:
        assert isinstance(structure, LiabilityStructure)
        return LiabilityLikelihood(structure, observations)

    def settings(self) -> dict[str, Any]:
        return {"categories": list(self.categories)}

    def working_response(
        self, observations: Observations, used: Array, weight: Array, smooth: Callable[[Array, Array], Array]
    ) -> tuple[Array, Array]:
        """Five steps of Fisher scoring in a probit regression, whose scores are tabulated on a grid."""
        ranks = np.nan_to_num(observations.traits).astype(int)
        counts = np.bincount(ranks.ravel(), weight.ravel(), len(self.categories)) + 0.5
        marginal, grid = ndtri(np.cumsum(counts)[:-1] / counts.sum()), np.linspace(-4, 4, 321)

        def step(mean: Array) -> tuple[Array, Array]:
            centre = np.average(mean, weights=weight)
            cuts = marginal * np.sqrt(1 + np.average((mean - centre) ** 2, weights=weight)) + centre
            edges = np.concatenate([[-np.inf], cuts, [np.inf]])[:, None] - grid
            chances = np.maximum(np.diff(ndtr(edges), axis=0), 1e-12)
            scores = -np.diff(density(edges), axis=0) / chances
            place = np.rint((mean + 4) * 40).astype(int)
            information = (chances * scores**2).sum(axis=0)[place] + 1e-3
            return grid[place] + scores[ranks, place] / information, weight * information

        working = step(np.zeros(ranks.shape))
        for _ in range(4):
            working = step(np.clip(smooth(*working), -self.largest_effect, self.largest_effect))
        return working

    def without_effect(self, observations: Observations, effect: Array) -> Observations:
        return replace(observations, offset=np.clip(effect, -self.largest_effect, self.largest_effect))

    def null_sampler(self, likelihood: Likelihood, theta: Array) -> Callable[[Array], Array] | None:
        """Categories have no residuals to shuffle, and their information changes with the prevalence. So each
        pair keeps its place, and its liabilities are drawn anew from the fit with constant shares."""
        assert isinstance(likelihood, LiabilityLikelihood)
        if (observations := likelihood.observations).offset is None:
            return None
        cuts, correlation = likelihood.cutpoints(theta)
        cuts -= observations.offset[..., None]

        def traits(liability: Array) -> Array:
            liability[:, 1] = correlation * liability[:, 0] + np.sqrt(1 - correlation**2) * liability[:, 1]
            return np.where(observations.seen, (liability[..., None] > cuts).sum(axis=-1), np.nan)

        return traits

    def scarcity(self, observations: Observations, effective: Callable[[Array], Array]) -> tuple[Array, Array]:
        ranks = observations.traits
        commonest = np.bincount(ranks[observations.seen].astype(int)).argmax()
        cases = effective((observations.seen & (ranks != commonest)).sum(axis=1))
        discordant = effective(np.abs(ranks[:, 0] - ranks[:, 1]) > 0)
        return (cases < _FEWEST_CASES) | (discordant < _FEWEST_DISCORDANT), 2 * discordant + 1  # E rests on these

    def limits(self, items: Quantities, limits: Array, value: Array, steps: Array) -> Array:
        """A prevalence is nearly normal on the probit scale."""
        probit = ndtri(value)
        return np.where(items.of_kind("prevalence")[:, None], ndtr(probit + steps / density(probit)), limits)

    def described(self, traits: Array, scale: Array) -> dict[str, float]:
        """The prevalence of all but the lowest category, and how often an affected twin's co-twin is affected."""
        seen = ~np.isnan(traits)
        probands = (traits > 0).sum(axis=1) * seen.all(axis=1)
        alike, weight = 2.0 * (probands == 2), float(scale @ probands) or math.nan
        rate = float(scale @ alike) / weight
        return {
            "prevalence": float(scale @ (traits > 0).sum(axis=1) / (scale @ seen.sum(axis=1))),
            "concordant": int((probands == 2).sum()),
            "discordant": int((probands == 1).sum()),
            "probandwise": rate,
            "probandwise_se": float(np.linalg.norm(scale * (alike - rate * probands))) / weight,
        }
