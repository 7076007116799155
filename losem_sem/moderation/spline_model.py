"""The steps of a smooth fit, which can be read at any targets."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from ..engine.observations import Observations
from ..inference.estimates import Fits
from ..inference.precision import counted
from ..inference.uncertainty import Uncertainty
from ..sample.sample import Sample
from ..support import Array
from .joint import Joint
from .joint_errors import Errors, JointFit, JointUncertainty
from .kernels import Window
from .main_effect import MainEffect
from .moderator import Moderator


class SplineModel:
    """The sample's model, with the `varying` parameters as splines in each person's `own` moderators.

    The main effect is taken out first, unless it is that of a trait and so runs through the model's own paths.
    """

    def __init__(
        self,
        sample: Sample,
        moderator: Moderator,
        own: Array,
        varying: Collection[str],
        observations: Observations | None = None,
    ) -> None:
        self.sample, self.moderator, self._own, self._varying = sample, moderator, own, varying
        self._effect = None if sample.table.moderating else MainEffect(sample)
        self.problem = problem = sample.problem(observations=observations or (self._effect or sample).observations)
        pooled = Fits(problem.of_pairs(), problem.weights, problem.fit(None if problem.multimodal else 1))
        joint, self._pooled = Joint(problem, moderator, own, varying), Uncertainty(pooled)
        self.fit = JointFit(joint, pooled, *joint.fit(pooled))

    def errors(self, targets: Array, errors: Errors | None = None) -> JointUncertainty:
        """The estimates at the targets, with the posterior's errors or with these.

        Each target has as many pairs to speak for it as it has in a local fit.
        """
        sample, moderator = self.sample, self.moderator
        window = Window(moderator, targets, moderator.paper_bandwidth, "gaussian", sample.scale)
        fits = self.fit.at(targets, window.weights, errors or self.fit.posterior)
        if effect := self._effect:
            fits = replace(fits, restore=effect.restorer(self.problem, targets), inflation=effect.inflation(targets))
            fits = replace(fits, directions=effect.directions)
        return JointUncertainty(counted(sample, fits), self._pooled)

    def straightened(self) -> SplineModel:
        """The same model of the traits without any curve in their main effect."""
        straight = MainEffect(self.sample, linear=True).observations
        return SplineModel(self.sample, self.moderator, self._own, self._varying, straight)

    def departures(self, labels: Sequence[str]) -> tuple[Array, Array]:
        """Where these constant parameters would go (targets, labels) if they were splines too, and the covariance."""
        fit, names = self.fit, self.problem.structure.names
        joint = Joint(self.problem, self.moderator, self._own, {*self._varying, *labels}, fit.joint.shapes)
        theta = np.empty((len(joint.owner), 1))
        theta[joint.place] = fit.solution.theta[fit.joint.place]
        wider = JointFit(joint, fit.pooled, replace(fit.solution, theta=theta), fit.penalty, 1.0)
        errors, places = wider.lightly_penalised(), joint.place[[names.index(label) for label in labels]]
        splines = joint.shapes(self.moderator.targets(count=self.moderator.tested // 2 + 1).values)
        moves = (splines @ errors.root[places]).swapaxes(0, 1).reshape(-1, len(theta))
        values = splines @ (wider.beside[:, 0] + errors.step)[places].T
        return np.where(fit.solution.converged, values, np.nan), moves @ moves.T
