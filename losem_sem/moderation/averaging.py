"""The average of a smooth fit over how smooth each parameter may be, by expectation propagation (Minka, 2001).

A parameter's change along a term is nothing, or a line and a wiggle whose SDs are one of a few sizes. That prior is
a mixture of normals. Each is replaced by the one normal `site` that, given all the others, leaves the posterior the
same mean and covariance. The doubt about the smoothness is then part of an ordinary quadratic penalty.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..support import Array
from ..support.linalg import WEAK, inverse, inverse_roots, safe_inverse
from .shapes import Shapes, Term

# The SDs of a line and of a wiggle, in a parameter's own scale, with their probabilities if it changes at all.
_LINES = {0.05: 0.1, 0.15: 0.3, 0.45: 0.55, 1.35: 0.05}
_WIGGLES = {0.0: 0.45, 0.04: 0.1, 0.15: 0.3, 0.4: 0.12, 1.2: 0.03}
_CHANGES = 0.5  # the probability that a parameter changes along a moderator
_TRADES = 0.3  # and that two change in opposite ways, which leaves their sum alone
_WEAKEST = 0.1  # precision of a site
_SWEEPS = 25
_DAMPING = 0.7


@dataclass(frozen=True)
class Penalty:
    """The squared length of `root` times the coefficients, less `centre`."""

    root: Array
    centre: Array


def _covariance_root(precision: Array) -> Array:
    """A matrix R such that Rᵀ R is the `safe_inverse`."""
    root, pivots = inverse_roots(precision)
    if np.all(pivots > WEAK * np.abs(precision.diagonal())):
        return root
    values, vectors = np.linalg.eigh(safe_inverse(precision[..., None])[0][..., 0])
    return (vectors * np.sqrt(np.abs(values))).T


class _Sites:
    """One term's sites, one for each direction: a `precision`, and the `pull` that is its mean times that."""

    def __init__(self, term: Term, changes: Array, least: float) -> None:
        lines, wiggles = np.square([0.0, *_LINES])[:, None] * term.line, np.square([*_WIGGLES])[:, None] * term.wiggle
        variances, self._line = wiggles[:, None] + lines + least, np.flatnonzero(term.line)  # (wiggles, lines, shapes)
        chances = changes[:, None, None] * np.outer([*_WIGGLES.values()], [0.0, *_LINES.values()])
        chances[:, 0, 0] = 1 - changes
        self._log_prior = np.log(chances + 1e-300) - np.log(variances).sum(axis=-1) / 2
        self._widest = 1 / variances[:, -1]
        self._further = (1 / variances - self._widest[:, None])[..., self._line]
        self.precision = np.eye(len(term.line)) / np.tensordot(chances, variances)[:, None]
        self.pull = np.zeros(self.precision.shape[:2])

    def _tilted(self, cavity: Array, pull: Array) -> tuple[Array, Array]:
        """The mean and covariance under the exact prior: a mixture over (directions, wiggles, lines).

        Only the widest line of each wiggle needs an inverse. The others follow from it by Woodbury's identity.
        """
        line, root = self._line, np.sqrt(self._further)
        precisions = cavity[:, None] + np.eye(pull.shape[1]) * self._widest[:, None]
        widest, pivots = inverse(np.moveaxis(precisions, (2, 3), (0, 1)))
        widest = np.moveaxis(widest, (0, 1), (2, 3))
        rows = widest[:, :, None, line] * root[..., None]
        cores = np.eye(len(line)) + rows[..., line] * root[..., None, :]
        solved = np.linalg.solve(cores, rows)
        means = (widest @ pull[:, None, :, None])[:, :, None, :, 0]
        means = means - np.einsum("dwlki,dwlk->dwli", solved, means[..., line] * root)
        logs = np.log(np.abs(pivots)).sum(axis=0)[..., None] + np.linalg.slogdet(cores)[1]
        chances = softmax(self._log_prior + (np.einsum("dwli,di->dwl", means, pull) - logs) / 2, axis=(1, 2))
        mean, flat = np.einsum("dwl,dwli->di", chances, means), (len(pull), -1, pull.shape[1])
        apart = ((means - mean[:, None, None]) * np.sqrt(chances)[..., None]).reshape(flat)
        narrowed = (rows * chances[..., None, None]).reshape(flat).swapaxes(1, 2) @ solved.reshape(flat)
        return mean, np.einsum("dw,dwij->dij", chances.sum(axis=2), widest) - narrowed + apart.swapaxes(1, 2) @ apart

    def update(self, mean: Array, covariance: Array) -> None:
        """Match each site to the exact prior, from the posterior's means (directions, shapes) and covariances."""
        marginal = np.linalg.inv(covariance)
        cavity, pull = marginal - self.precision, np.einsum("dij,dj->di", marginal, mean) - self.pull
        mean, covariance = self._tilted(cavity, pull)
        # Between two states the posterior can be wider than the data alone make it, which no penalty could be.
        values, axes = np.linalg.eigh(np.linalg.inv(covariance) - cavity)
        precision = axes * np.maximum(values, _WEAKEST)[:, None] @ axes.swapaxes(1, 2)
        self.pull += _DAMPING * (np.einsum("dij,dj->di", precision + cavity, mean) - pull - self.pull)
        self.precision += _DAMPING * (precision - self.precision)


class Averaging:
    """The prior of coefficients that lie in `place` (parameters, splines), as in `Varying`.

    A change along a column of `directions` (varying parameters, directions) moves the `varying` parameters by so
    much. The first are the parameters' own, and the others trade one for another. A level's prior is as good as
    flat, with its `size` as the SD.
    """

    def __init__(
        self, shapes: Shapes, place: Array, varying: Array, directions: Array, size: Array, pairs: int
    ) -> None:
        self._shapes, self._places, self._directions, self._size = shapes, place[varying], directions, size
        self._place, changes = place, np.where(np.arange(directions.shape[1]) < len(directions), _CHANGES, _TRADES)
        self._sites = [_Sites(term, changes, 1e-3 / pairs) for term in shapes.terms]
        # The coefficients are a linear function of the levels and of each site's shapes.
        levels, changing = (
            np.zeros((place.max() + 1, len(place))),
            np.hstack([np.kron(directions, t.shapes) for t in shapes.terms]),
        )
        levels[place, np.arange(len(place))[:, None]] = size[:, None]
        self._map = np.pad(levels, ((0, 0), (0, changing.shape[1])))
        self._map[self._places.ravel(), len(place) :] = changing
        edges = len(place) + np.cumsum([0, *(sites.pull.size for sites in self._sites)])
        self._blocks = [
            start + np.arange(s.pull.size).reshape(s.pull.shape) for start, s in zip(edges, self._sites, strict=False)
        ]

    def update(self, theta: Array, gradient: Array, information: Array) -> None:
        """Fit the sites to a quadratic negative log likelihood, which has this gradient and Hessian at `theta`."""
        count, level = len(self._place), theta[self._place] @ self._shapes.gram.sum(axis=0) / self._size
        precision, pull = self._map.T @ information @ self._map, self._map.T @ (information @ theta - gradient)
        precision[:count, :count] += np.eye(count)
        pull[:count] += level
        before = np.full(len(pull), np.inf)
        for _ in range(_SWEEPS):
            both, pulled = precision.copy(), pull.copy()
            for block, sites in zip(self._blocks, self._sites, strict=True):
                both[block[:, :, None], block[:, None]] += sites.precision
                pulled[block] += sites.pull
            # Of the posterior's covariance only each site's own block is needed.
            root = _covariance_root(both)
            mean = pulled @ root.T @ root
            if np.max(np.square(mean - before) / np.einsum("ij,ij->j", root, root)) < 1e-4:
                return
            for block, sites in zip(self._blocks, self._sites, strict=True):
                own = root[:, block[0, 0] : block[-1, -1] + 1].reshape(-1, *block.shape).swapaxes(0, 1)
                sites.update(mean[block], own.swapaxes(1, 2) @ own)
            before = mean

    def penalty(self, dispersion: float) -> Penalty:
        """The sites as one penalty on −2LL, where the data are this many times as noisy as the likelihood says."""
        roots, centres, directions = [], [], self._directions
        for sites, dual in zip(self._sites, self._shapes.duals, strict=True):
            covariances = np.linalg.inv(sites.precision)
            mean = directions @ np.einsum("dij,dj->di", covariances, sites.pull)
            joint = np.tensordot(directions[:, None] * directions, covariances, 1).swapaxes(1, 2).reshape(mean.size, -1)
            whitener = np.linalg.inv(np.linalg.cholesky(joint)) * dispersion**0.5
            roots.append(np.zeros((mean.size, len(self._map))))
            roots[-1][:, self._places.ravel()] = (whitener.reshape(-1, len(dual)) @ dual).reshape(mean.size, -1)
            centres.append(whitener @ mean.ravel())
        return Penalty(np.vstack(roots), np.concatenate(centres))
