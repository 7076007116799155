"""The moderator's main effect, which both twins share and which would so count as C, taken out of the traits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
lazy from scipy.stats import rankdata

from ..engine.starts import Starts
from ..engine.structure import compiled
from ..estimation.problem import Problem
from ..inference.estimates import Fits
from ..inference.hypotheses import score_test
from ..inference.uncertainty import Uncertainty
from ..sample.sample import Sample
from ..support import Array, distinct_rows
from .kernels import Window
from .regression import Effect, Regression
from .splines import Spline, splines_of

_MOST_KNOTS = 30


def _pools(sample: Sample) -> Array:
    """For each variable in each group, a number that those with the same mean in the model have in common."""
    table, structure = sample.table, compiled(sample.table, sample.family.structure_type)
    keys = [
        (v.trait, structure.implied[0].mean(v.name) if table.whole_pair else kin.sexes[v.member - 1 : v.member])
        for kin in table.kins
        for v in table.observed
    ]
    return np.array([keys.index(key) for key in keys]).reshape(len(table.kins), -1)


def _by_trait(sample: Sample) -> Iterator[tuple[str, Array, Array, Array]]:
    """Each moderated trait's name, variables, their members, and their weights (pairs, variables)."""
    for trait in sample.table.traits[bool(sample.table.moderating) :]:
        used = sample.table.variables_of(trait)
        members = sample.table.members[used]
        yield trait, used, members, sample.observations.seen[:, used] * sample.scale[:, None]


@dataclass(frozen=True)
class _Part:
    """One trait's effect. `classes` (sexes, groups, variables) says whose curve each mean of the model follows."""

    used: Array
    regression: Regression
    effect: Effect
    classes: Array


def _restored(starts: Starts, curves: Array, theta: Array) -> Array:
    return starts.shifted(theta.reshape(len(theta), -1), np.tile(curves, theta.shape[1])).reshape(theta.shape)


class MainEffect:
    """`observations` are the sample's without the main effect, but for the part that the model has terms for.

    That part is a mean for each of the `categories`, and if `linear` also a straight line.
    """

    def __init__(
        self, sample: Sample, spline: Spline | None = None, categories: Array | None = None, linear: bool = False
    ) -> None:
        self._sample, self._parts = sample, {}
        knots = np.clip(1.2 * len(sample) ** (1 / 3), 5, _MOST_KNOTS) ** (1 / sample.own.shape[2])
        self._spline = splines_of(sample.own, int(knots) + 2) if spline is None else spline
        observations, pools, covariates = sample.observations, _pools(sample), sample.own_covariates()
        categories = np.zeros(len(sample), dtype=int) if categories is None else categories
        sexes = np.array([0, 2] if sample.table.sex else [1])[:, None, None]
        shift = np.zeros(observations.traits.shape)
        for trait, used, members, weight in _by_trait(sample):
            sex = (2 * sample.sex[:, np.maximum(members - 1, 0)] + 1).astype(int)
            keys = np.where(weight > 0, 3 * pools[:, used][observations.group] + sex, -1)
            known = np.flatnonzero(np.bincount(keys[keys >= 0]))
            classes, of_means = (np.searchsorted(known[:-1], key) for key in (keys, 3 * pools[:, used] + sexes))
            regression = Regression(sample, self._spline, members, classes, covariates[:, used], categories)
            effect = regression.fit(
                *sample.family.working_response(observations, used, weight, regression.smooth), linear
            )
            shift[:, used] = regression.at_people(effect.coefficients).reshape(weight.shape)
            self._parts[trait] = _Part(used, regression, effect, of_means)
        self.observations = sample.family.without_effect(observations, shift)

    @property
    def degrees(self) -> float:
        """The effective number of parameters that were taken out."""
        return sum(part.effect.degrees for part in self._parts.values())

    def restorer(self, problem: Problem, targets: Array) -> Callable[[Array], Array]:
        """The function that adds the effect at the targets back to parameters (P, replicates, targets)."""
        basis, first = self._spline(targets), next(iter(self._parts.values()))
        curves = np.zeros((*first.classes.shape[:2], len(first.used), len(targets)))
        for part in self._parts.values():
            own = [part.regression.terms_at(basis, k) @ part.effect.coefficients for k in range(part.regression.count)]
            curves[:, :, part.used] = np.array(own)[part.classes]
        most = self._sample.family.largest_effects()[:, None]
        return partial(_restored, problem.starts, np.clip(curves, -most, most).reshape(-1, len(targets)))

    @np.errstate(all="ignore")
    def inflation(self, targets: Array, window: Window | None = None) -> dict[str, Array]:
        """By trait, how much more a mean varies at each target for having this effect in it than the model's own
        terms would. With a `window`, those terms are refitted at each target."""
        basis, found = self._spline(targets), {}
        if window is not None:
            weights, windows = window.weights, window.averages(self._spline)
            mass = weights.total() + 1e-300
            concentration = len(weights.scale) * np.abs(weights.squared.total()) / mass**2 + 1e-300
        for trait, part in self._parts.items():
            effect, ratios = part.effect, []
            own = np.linalg.inv(effect.gram[np.ix_(effect.kept, effect.kept)])
            for kind in np.unique(part.classes):
                terms = part.regression.terms_at(basis, kind)
                plain = ((terms[:, effect.kept] @ own) * terms[:, effect.kept]).sum(axis=1)
                whole = ((terms @ effect.inverse) * terms).sum(axis=1)
                if window is not None:
                    # The mean is the curve at the target, plus the window's mean of what the curve leaves.
                    local, plain = part.regression.terms_at(windows, kind), plain * concentration
                    whole = whole + plain - ((local @ effect.inverse) * local).sum(axis=1)
                ratios.append(whole / plain)
            found[trait] = np.sqrt(np.nan_to_num(np.mean(ratios, axis=0), posinf=1).clip(1))
        return found

    def directions(self, targets: Array) -> dict[str, Array]:
        """By trait, rows of length 1 whose products are the correlations of its mean's errors between the targets."""
        basis, found = self._spline(targets), {}
        for trait, part in self._parts.items():
            values, vectors = np.linalg.eigh(part.effect.inverse)
            root = vectors * np.sqrt(np.maximum(values, 0))
            rows = np.hstack([part.regression.terms_at(basis, kind) @ root for kind in np.unique(part.classes)])
            found[trait] = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        return found


def without_moderation(sample: Sample, robust: bool) -> Uncertainty:
    """The errors of the pooled fit: one model for all pairs, once the whole main effect is out.

    That of a moderating trait runs through the model's own paths.
    """
    problem = sample.problem(observations=None if sample.table.moderating else MainEffect(sample).observations)
    return Uncertainty(Fits(problem.of_pairs(), problem.weights, problem.fit(1), robust))


def main_effect_test(sample: Sample) -> tuple[float, int]:
    """The robust score statistic and df of a cubic in the moderator's ranks, beside the means and covariates."""
    pools, covariates, scores = _pools(sample), sample.own_covariates(), []
    ranks = replace(sample, own=rankdata(sample.own.reshape(-1, sample.own.shape[2]), axis=0).reshape(sample.own.shape))
    middle, degrees = ranks.own.mean(), [min(len(np.unique(own)) - 1, 3) for own in sample.own.T]
    for _, used, members, weight in _by_trait(sample):
        classes = distinct_rows([pools[:, used][sample.observations.group].ravel()])[1]
        nuisance = np.hstack([np.eye(classes.max() + 1)[classes], covariates[:, used].reshape(len(classes), -1)])
        centred = (ranks.own_values(members) / middle - 1).reshape(len(classes), -1)
        powers = [own**k for own, degree in zip(centred.T, degrees, strict=True) for k in range(1, degree + 1)]
        powers += [centred.prod(axis=1)] * (len(degrees) > 1)
        both = np.column_stack([sample.observations.centred[: len(used)][used].T.ravel(), *powers])
        root = np.sqrt(weight).reshape(-1, 1)
        left = both * root - nuisance * root @ np.linalg.lstsq(nuisance * root, both * root)[0]
        scores.append((left[:, :1] * left[:, 1:]).reshape(len(sample), len(members), -1).sum(axis=1))
    return score_test(sample.design.sums(np.hstack(scores)))
