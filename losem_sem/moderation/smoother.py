"""The steps of LOSEM, each of which can be taken again at other targets, bandwidths or data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from ..errors import ModelError
from ..estimation.tracking import Tracker
from ..inference.bands import thinned
from ..inference.equal import held_equal
from ..inference.estimates import Fits
from ..inference.precision import counted
from ..inference.uncertainty import Uncertainty
from ..optimize.solver import Solution
from ..optimize.weights import Weights
from ..sample.sample import Sample
from ..sampling.resampling import Resampler
from ..support import Array
from .cross_validation import CrossValidation
from .kernels import Window
from .main_effect import MainEffect
from .moderator import Bandwidth, Moderator

METHODS = ("detrended", "published", "local-linear")
_JOINT_TARGETS = 121  # at most, from which the equal parameters are estimated


@dataclass(frozen=True)
class LocalFits:
    """A solved curve. Its errors are those of an estimate of the `smoothed` curve, or of the `true` one."""

    window: Window
    smoothed: Uncertainty
    true: Uncertainty


class Smoother:
    """A sample with its main effect taken out, unless the method is the published one.

    The `local` problem is that of each target. It is the `problem` of all pairs, unless some parameters are held equal.
    """

    def __init__(self, sample: Sample, moderator: Moderator, method: str, kernel: str) -> None:
        self.sample, self.moderator, self.method, self.kernel = sample, moderator, method, kernel
        self.main_effect = None if method == "published" else MainEffect(sample)
        self.problem = self.local = sample.problem(observations=(self.main_effect or sample).observations)

    def fit_pooled(self) -> Solution:
        return self.problem.fit(None if self.problem.multimodal else 1)

    def window(self, targets: Array, bandwidth: Bandwidth) -> Window:
        strata = self.sample.strata if self.method == "local-linear" else None
        return Window(self.moderator, targets, bandwidth, self.kernel, self.sample.scale, strata)

    @cached_property
    def validation(self) -> CrossValidation:
        return CrossValidation(self.sample, self.moderator, self.window)

    def hold_equal(self, labels: Sequence[str], window: Window, pooled: Solution) -> None:
        """Estimate these parameters, and any that the family holds equal, from all targets at once, and fix them.

        The user's are estimated at the user's targets. The family's alone do not depend on those.
        """
        if not (every := [*labels, *self.sample.family.along(self.sample.table)[0]]):
            return
        if not labels:
            window = self.window(self.moderator.targets(count=9 // len(self.moderator.names)).values, window.bandwidth)
        columns = thinned(len(window.targets), _JOINT_TARGETS)
        targets, weights = window.targets[columns], window.weights[columns]
        self.local = held_equal(
            self.problem, every, weights, lambda own: Tracker(own, targets, pooled)([weights]), pooled
        )

    def solve(self, window: Window, pooled: Solution | None, engine: str = "fast") -> Solution:
        """The fit under each target's weights."""
        if engine == "semopy":
            return self.problem.fit_with_semopy(window.weights, curve=True)
        return Tracker(self.local, window.targets, pooled)([window.weights])

    def with_errors(self, window: Window, solution: Solution, pooled: Solution) -> LocalFits:
        """The fits with the main effect back in their means, and with their sandwich errors."""
        problem, effect, targets = self.problem, self.main_effect, window.targets
        # The edges of a compact kernel put a kink into the errors wherever they pass a pair.
        fits = Fits(self.local, window.weights, solution, between=targets if self.kernel == "gaussian" else None)
        if effect:
            fits = replace(fits, restore=effect.restorer(problem, targets), inflation=effect.inflation(targets, window))
        overall = Uncertainty(Fits(problem.of_pairs(), problem.weights, pooled))
        smoothed = Uncertainty(counted(self.sample, fits), overall, refined=bool(effect))
        # The published method does not allow for its smoothing bias.
        true = Uncertainty(smoothed.fits, overall, window.corrected(self.sample.strata)) if effect else smoothed
        return LocalFits(window, smoothed, true)

    def family_sampler(self, pooled: Solution) -> Callable[[Array], Array] | None:
        return self.sample.family.null_sampler(self.problem.structure, self.problem.observations, pooled.theta)

    def null_curves(
        self, local: LocalFits, pooled: Solution, validated: bool, seed: int
    ) -> tuple[Callable[[int], Solution], int]:
        """A function that fits the next n curves of the reference distribution, and how many to ask for at once.

        The pairs get each other's moderator, unless their family draws new traits. A bandwidth that was `validated`
        is chosen anew each time.
        """
        sample, problem, window = self.sample, self.problem, local.window
        resampler = Resampler(sample.exchangeable, sample.order, seed)
        if sampler := self.family_sampler(pooled):
            return lambda count: self._redrawn(sampler, resampler.random, window, validated), 1
        weights_of = cache(lambda bandwidth: self.window(window.targets, np.array(bandwidth).squeeze()).weights)

        def shuffled(order: Array) -> Weights:
            chosen = tuple(np.ravel(self.validation.choose(problem, pooled, order)[0])) if validated else None
            return (weights_of(chosen) if chosen else window.weights).shuffled(order)

        tracker = Tracker(self.local, window.targets, pooled, many=True)
        together = min(tracker.together, 10) if validated else tracker.together
        return lambda count: tracker(shuffled(resampler.permutation()) for _ in range(count)), together

    def _redrawn(
        self, sampler: Callable[[Array], Array], random: np.random.Generator, window: Window, validated: bool
    ) -> Solution:
        """The whole analysis again, of new traits."""
        observations = self.sample.observations
        draws = np.empty(observations.traits.shape)
        draws[self.sample.order] = random.standard_normal(draws.shape)
        sample = replace(self.sample, observations=replace(observations, traits=sampler(draws)))
        try:
            other = Smoother(sample, self.moderator, self.method, self.kernel)
        except ModelError:
            return Solution.failed(len(self.problem.generic), len(window.targets))
        other.local = other.problem.keeping(self.local.equal)
        pooled = other.fit_pooled() if validated or other.problem.multimodal else None
        bandwidth = other.validation.choose(other.problem, pooled)[0] if validated else window.bandwidth
        return other.solve(other.window(window.targets, bandwidth), pooled)
