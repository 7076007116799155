"""Binary and ordinal traits, as normal liabilities that thresholds cut into categories. Other traits may join them."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtr, ndtri

from ...engine.observations import Observations
from ...engine.program import Function
from ...engine.quantities import Quantities
from ...engine.structure import Structure
from ...errors import DataError, ModelError
from ...specification.table import PairTable
from ...support import Array, distinct_rows
from ...support.normal import density
from ..family import Family, Scores
from ..intervals.censored import Censored, censoring, is_pairwise, refuse_mixture
from ..intervals.moments import moments_of
from ..likelihood import Likelihood
from .categories import Categories, is_ordinal, recoded
from .likelihood import LiabilityLikelihood
from .structure import LiabilityStarts, LiabilityStructure
from .thresholds import with_thresholds

_FEWEST_CASES = 10  # effective MZ or DZ twins outside the commonest category
_FEWEST_DISCORDANT = 2
_FEWEST_KNOWN = 20  # the worth, in pairs of known zygosity, of the differences in the probability of being MZ
_LARGEST_EFFECT = 3.0
_FEW_CATEGORIES = 20


def _with_shared_offsets(observations: Observations, offset: Array) -> Observations:
    """Pairs with the same predictors get the mean of their offsets, so that they can share a cell."""
    predictors = np.hstack([observations.seen, observations.covariates, observations.inputs])
    alike = distinct_rows([observations.group, *predictors.T])[1]
    sums = np.column_stack([np.bincount(alike, column) for column in offset.T])
    return replace(observations, offset=(sums / np.bincount(alike)[:, None])[alike])


@dataclass(frozen=True)
class Liability(Censored):
    """`traits` has each variable's categories, or None. One trait of `two_twins` has a quicker likelihood."""

    traits: tuple[Categories | None, ...]
    two_twins: bool
    name = "liability"
    structure_type = LiabilityStructure
    starts_type = LiabilityStarts
    location = "thresholds"
    fitted_by = "maximum likelihood on the liability scale"
    equalities: ClassVar[dict[str, str]] = {
        "twin means": "equal thresholds of twins 1 and 2",
        "group means": "and across zygosity",
    }
    equal_in_same_sex = frozenset({"twin means"})

    @classmethod
    def claim(cls, scores: Scores) -> Family | None:
        table = scores.table
        if not (ordinal := {trait: recoded(scores, trait) for trait in table.traits if is_ordinal(scores, trait)}):
            return None
        if len(ordinal) < len(table.traits) or scores.model.kurtosis:
            refuse_mixture(scores)
        if len(ordinal) == len(table.traits) and np.isfinite(scores.model.limits(table.traits[0])).any():
            raise ModelError("An ordinal trait has no floor or ceiling. Give one or the other, or merge categories.")
        p_mz = (scores.chances @ table.is_mz)[scores.selection.kept]
        if scores.uncertain and 4 * len(p_mz) * p_mz.var() < _FEWEST_KNOWN:
            raise DataError(
                f"'{next(iter(ordinal))}' is ordinal, and categories cannot tell MZ from DZ. It needs some pairs of "
                "known zygosity, or probabilities of being MZ that differ much between pairs."
            )
        censored, (first, *_) = censoring(scores, [t for t in table.traits if t not in ordinal]), ordinal.values()
        plain = len(table.observed) == 2 and not (table.whole_pair or scores.uncertain or first.spacing)
        pairwise = is_pairwise(scores, [*ordinal, *(trait for trait, _, _ in censored)], bool(censored))
        traits = tuple(ordinal.get(variable.trait) for variable in table.observed)
        return cls(
            censored, cls.ends_of(scores, censored), pairwise, traits, plain and len(first.names) <= _FEW_CATEGORIES
        )

    @property
    def _ordinal(self) -> tuple[Categories, ...]:
        return tuple(dict.fromkeys(filter(None, self.traits)))

    @property
    def has_units(self) -> bool:  # type: ignore[override]
        return not all(self.traits)

    def table(self, table: PairTable) -> PairTable:
        return with_thresholds(table, self._ordinal)

    def likelihood(self, structure: Structure, observations: Observations) -> Likelihood:
        if observations.offset is not None and observations.inputs.size:
            observations = _with_shared_offsets(observations, observations.offset)
        return (
            LiabilityLikelihood(structure, observations)
            if self.two_twins
            else super().likelihood(structure, observations)
        )

    def start_count(self, multimodal: bool, work: int) -> int:
        """Beside a continuous trait, a few pairs' categories can have local optima where E correlates almost ±1."""
        return max(super().start_count(multimodal, work), 16 * (self.has_units and work < 5_000))

    def settings(self) -> dict[str, Any]:
        names = {own.trait: list(own.names) for own in self._ordinal}
        found = {"categories": names if len(names) > 1 or self.has_units else list(self._ordinal[0].names)}
        return super().settings() | found | {"equal_thresholds": [own.trait for own in self._ordinal if own.spacing]}

    @staticmethod
    def methods(settings: Mapping[str, Any]) -> Iterable[str]:
        yield from Censored.methods(settings)
        if equal := ", ".join(settings.get("equal_thresholds", ())):
            yield f"The distances between the thresholds of {equal} were held equal along the moderator."
        if {"p_mz", "misclassification"} & settings["data"].keys():
            yield "Any pairs of uncertain zygosity entered as a mixture of MZ and DZ pairs."

    @staticmethod
    def notes(settings: Mapping[str, Any]) -> Iterable[str]:
        yield from Censored.notes(settings)
        names, equal = settings["categories"], settings.get("equal_thresholds", ())
        if equal:
            yield (
                f"The thresholds of {', '.join(equal)} are equal along the moderator, so variances can be compared. "
                "Their unit is the liability's variance in the whole sample."
            )
        if "moderator" in settings and len(equal) < (len(names) if isinstance(names, dict) else 1):
            yield (
                "Only shares are reported where the thresholds are free: a liability then has no units, so its total "
                "variance cannot be compared across the moderator."
            )

    def along(self, table: PairTable) -> tuple[list[str], list[str]]:
        """A trait whose variance may change keeps the steps between its thresholds. Its main effect was estimated as
        if that were constant, so its level may change too."""
        spaced = {v.name for v, own in zip(table.observed, self.traits, strict=True) if own and own.spacing}
        steps, levels = ([p for p in table.parameters if p.kind == kind] for kind in ("step", "threshold"))
        changing = [p.name for p in steps if p.ends[0] not in spaced] + [p.name for p in levels if p.ends[0] in spaced]
        return [p.name for p in steps if p.ends[0] in spaced], changing

    def largest_effects(self) -> Array:
        return np.array([_LARGEST_EFFECT if own else np.inf for own in self.traits])

    def working_response(
        self, observations: Observations, used: Array, weight: Array, smooth: Callable[[Array, Array], Array]
    ) -> tuple[Array, Array]:
        """Five steps of Fisher scoring in a probit regression, whose scores are tabulated on a grid."""
        if (own := self.traits[int(used.argmax())]) is None:
            return super().working_response(observations, used, weight, smooth)
        ranks = np.nan_to_num(observations.traits[:, used]).astype(int)
        counts = np.bincount(ranks.ravel(), weight.ravel(), len(own.names)) + 0.5
        marginal, grid = ndtri(np.cumsum(counts)[:-1] / counts.sum()), np.linspace(-4, 4, 321)

        def step(mean: Array) -> tuple[Array, Array, float]:
            centre = np.average(mean, weights=weight)
            sd = float(np.sqrt(1 + np.average((mean - centre) ** 2, weights=weight)))
            edges = np.concatenate([[-np.inf], marginal * sd + centre, [np.inf]])[:, None] - grid
            chances = np.maximum(np.diff(ndtr(edges), axis=0), 1e-12)
            scores = -np.diff(density(edges), axis=0) / chances
            place = np.rint((mean + 4) * 40).astype(int)
            information = (chances * scores**2).sum(axis=0)[place] + 1e-3
            return grid[place] + scores[ranks, place] / information, weight * information, sd

        values, weights, sd = step(np.zeros(ranks.shape))
        for _ in range(4):
            values, weights, sd = step(np.clip(smooth(values, weights), -_LARGEST_EFFECT, _LARGEST_EFFECT))
        return values / (sd if own.spacing else 1), weights

    def without_effect(self, observations: Observations, effect: Array) -> Observations:
        ordinal = np.array(list(map(bool, self.traits)))
        offset = np.clip(effect * ordinal, -_LARGEST_EFFECT, _LARGEST_EFFECT)
        return replace(observations, traits=observations.traits - effect * ~ordinal, offset=offset)

    def null_sampler(
        self, structure: Structure, observations: Observations, theta: Array
    ) -> Callable[[Array], Array] | None:
        """Categories have no residuals to shuffle, and their information changes with the prevalence. So each
        pair keeps its place, and its liabilities are drawn anew from the fit without moderation."""
        moments = moments_of(structure)
        if observations.offset is None or self.has_units or not observations.certain.all():
            return None
        values = moments.function.value(Function.point(theta, observations.centres[:, None]))[:, 0, 0]
        variances, axes = np.linalg.eigh(np.nan_to_num(values[moments.covariance]))
        roots, groups = axes * np.sqrt(variances.clip(0))[:, None] @ axes.swapaxes(1, 2), observations.group
        predictors, offset = observations.centred[len(self.traits) :], observations.offset

        def traits(normal: Array) -> Array:
            ranks = np.empty(normal.shape)
            for group, (root, limits) in enumerate(zip(roots, values[moments.limit], strict=True)):
                liability, cuts = (normal @ root + offset)[groups == group], (limits @ predictors[:, groups == group]).T
                ranks[groups == group] = (
                    (liability[:, None] > cuts) & (np.arange(cuts.shape[1])[:, None] < moments.counts)
                ).sum(axis=1)
            return np.where(observations.seen, ranks, np.nan)

        return traits

    def scarcity(self, observations: Observations, effective: Callable[[Array], Array]) -> tuple[Array, Array]:
        scarce, most = super().scarcity(observations, effective)
        for own in self._ordinal:
            ranks = observations.traits[:, [other == own for other in self.traits]]
            seen = ~np.isnan(ranks)
            cases = effective((seen & (ranks != np.bincount(ranks[seen].astype(int)).argmax())).sum(axis=1))
            discordant = effective(np.abs(ranks[:, 0] - ranks[:, 1]) > 0) if ranks.shape[1] > 1 else np.inf
            scarce = scarce | (cases < _FEWEST_CASES) | (discordant < _FEWEST_DISCORDANT)
            most = np.minimum(most, 2 * discordant + 1)  # E rests on these
        return scarce, most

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
