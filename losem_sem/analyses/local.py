"""The local fits of one curve, and of the same curve when the moderator has no effect."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from ..arrays import Array
from ..engine.kernels import Window
from ..engine.ordinal import Ordinal
from ..engine.solver import Solution
from ..engine.tracking import Tracker
from ..engine.weights import Weights
from ..errors import ModelError
from ..inference.errors import Errors
from ..inference.fits import Fits
from ..inference.resampling import Resampler
from .cross_validation import CrossValidation
from .moderator import Moderator
from .sample import Sample
from .tables import counted
from .trend import Trend

METHODS = ("detrended", "published", "local-linear")


@dataclass(frozen=True)
class Smoothing:
    """A curve's settings. `bandwidth` is None until cross-validation has chosen it; see `chosen`."""

    method: str
    kernel: str
    bandwidth: float | None
    chosen: float | None = None


class LocalFits:
    """The fits at sorted `targets`."""

    def __init__(self, sample: Sample, moderator: Moderator, smoothing: Smoothing, targets: Array) -> None:
        self.sample, self.moderator, self.smoothing, self.targets = sample, moderator, smoothing, targets
        self._strata = sample.strata if smoothing.method == "local-linear" else None
        self._window = cache(lambda h: Window(moderator.values[:, 0], targets, h, smoothing.kernel, sample.scale))
        self.weights_of = cache(lambda h: self._window(h).weights(self._strata))
        self._trend = None if smoothing.method == "published" else Trend(sample)
        self.problem = sample.problem(observations=self._trend.observations if self._trend else None)
        self.deviances = None
        self.bandwidth = smoothing.bandwidth or smoothing.chosen or 0.0
        if not self.bandwidth:
            self.deviances = self.validation.deviances(self.problem, self._pooled)
            self.bandwidth = self.validation.best(self.deviances)
        self.weights: Weights = self.weights_of(self.bandwidth)

    @cached_property
    def _pooled(self) -> Solution:
        return self.problem.fit(None if self.problem.rugged else 1)

    def solved(self) -> Solution:
        pays = self.problem.rugged or self.problem.likelihood.work > 1_000
        return Tracker(self.problem, self.targets, self._pooled if pays else None)([self.weights])

    @cached_property
    def validation(self) -> CrossValidation:
        return CrossValidation(self.sample, self.moderator, self.smoothing.kernel, self._strata)

    @cached_property
    def counted(self) -> tuple[Fits, dict[str, Array]]:
        """The fits, and their effective numbers of pairs."""
        fits = Fits(self.problem, self.weights, self.solved(), self.sample.cluster)
        if self._trend is not None:
            restore = self._trend.restorer(self.problem, self.targets)
            widening = self._trend.widening(self.targets, (self.weights, self._window(self.bandwidth).points))
            fits = replace(fits, restore=restore, widening=widening)
        return counted(self.sample, fits)

    @cached_property
    def errors(self) -> Errors:
        """The errors of the estimates, as estimates of the smoothed curve."""
        pooled = Errors(Fits(self.problem, self.problem.weights, self._pooled))
        return Errors(self.counted[0], pooled, refined=self._trend is not None)

    @cached_property
    def total_errors(self) -> Errors:
        """Their errors as estimates of the true curve, which the published method does not allow for."""
        if self._trend is None:
            return self.errors
        sharper = self._window(self.bandwidth).sharper(self.sample.strata)
        return Errors(self.errors.fits, self.errors.pooled, sharper)

    def at(self, targets: Array) -> "LocalFits":
        """The same curve at other targets."""
        return LocalFits(self.sample, self.moderator, replace(self.smoothing, chosen=self.bandwidth), targets)

    def without_moderation(self, resampler: Resampler) -> tuple[Callable[[int], Solution], int]:
        """A function that fits the next n curves of the reference distribution, and how many to ask for at once.

        The pairs, without the main effect if the method takes it out, get each other's moderator within zygosity.
        """
        if self.problem.observations.offset is not None:
            return self._redrawn(resampler.random), 1

        def weights(order: Array) -> Weights:
            if self.smoothing.bandwidth:
                return self.weights.shuffled(order)
            deviances = self.validation.deviances(self.problem, self._pooled, order)
            return self.weights_of(self.validation.best(deviances)).shuffled(order)

        tracker = Tracker(self.problem, self.targets, self._pooled)
        together = tracker.together if self.smoothing.bandwidth else min(tracker.together, 10)
        return lambda count: tracker(weights(resampler.permutation()) for _ in range(count)), together

    def _redrawn(self, random: np.random.Generator) -> Callable[[int], Solution]:
        """Categories have no residuals to shuffle, and their information changes with the prevalence. So each
        pair keeps its place, and its liabilities are drawn anew from the fit with constant shares."""
        likelihood, observations, order = (self.problem.likelihood, self.problem.observations, self.sample.order)
        assert isinstance(likelihood, Ordinal) and observations.offset is not None
        cuts, correlation = likelihood.cutpoints(self._pooled.theta)
        cuts -= observations.offset[..., None]

        def refit(count: int) -> Solution:
            liability = np.empty(observations.traits.shape)
            liability[order] = random.standard_normal(liability.shape)
            liability[:, 1] = correlation * liability[:, 0] + np.sqrt(1 - correlation**2) * liability[:, 1]
            traits = np.where(observations.seen, (liability[..., None] > cuts).sum(axis=-1), np.nan)
            sample = replace(self.sample, observations=replace(self.sample.observations, traits=traits))
            try:
                other = LocalFits(sample, self.moderator, self.smoothing, self.targets)
            except ModelError:
                return Solution.failed(len(self._pooled.theta), len(self.targets))
            return other.solved()

        return refit
