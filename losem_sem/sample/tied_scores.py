"""Where on a normal scale people lie who share a value, such as a floor, given what their relatives scored."""

import numpy as np

from ..support import Array, chunks
from ..support.linalg import diagonal, inverse
from ..support.normal import truncated

_ROUNDS = 20
_SWEEPS = 6
_ENOUGH = 20_000  # pairs, for the covariances
_EXACT = 1e6  # the precision of a value that is known


class _Families:
    """Normal families (variables, pairs) of which some values are `known`, and others lie within `limits`.

    By expectation propagation, each pair of limits is replaced by a normal factor: its `precision` and `pull`.
    """

    def __init__(self, known: Array, limits: Array) -> None:
        self._limits, self._tied = limits, np.isfinite(limits).any(axis=0)
        self.precision, self.pull = _EXACT * ~np.isnan(known), _EXACT * np.nan_to_num(known)

    def moments(self, prior: Array) -> tuple[Array, Array]:
        """The means and covariances under these prior precisions, after which the factors are brought up to date."""
        diagonal(precision := prior.copy())[...] += self.precision
        covariance, tied = inverse(precision)[0], self._tied
        mean = np.einsum("ijn,jn->in", covariance, self.pull)
        own = 1 / diagonal(covariance)[tied]
        cavity, pull = own - self.precision[tied], own * mean[tied] - self.pull[tied]
        shift, variance = truncated(*(self._limits[:, tied] - pull / cavity) * np.sqrt(cavity))
        self.pull[tied] += 0.8 * ((pull + shift * np.sqrt(cavity)) / variance - pull - self.pull[tied])
        self.precision[tied] += 0.8 * (cavity / variance - cavity - self.precision[tied])
        return mean, covariance


def tied_moments(
    known: Array, limits: Array, classes: Array, scale: Array, swap: Array, order: Array
) -> tuple[Array, Array]:
    """Each family's expected residuals (pairs, variables) and their covariances (pairs, variables, variables).

    `limits` are (2, pairs, variables), and infinite for what is `known` or missing. Each of the `classes` has a
    covariance matrix of its own, which is the same when the variables are put in the order `swap`.
    """
    size, some = len(swap), order[:: len(order) // _ENOUGH + 1]
    shares = np.eye(classes.max() + 1)[classes[some]] * scale[some, None]
    prior, families = (
        np.eye(size)[..., None].repeat(shares.shape[1], -1),
        _Families(known[some].T, limits[:, some].swapaxes(1, 2)),
    )
    for _ in range(_ROUNDS):  # of the EM algorithm
        mean, covariance = families.moments(prior[..., classes[some]])
        sums = (covariance + mean * mean[:, None]) @ shares + np.eye(size)[..., None]
        prior = inverse((sums + sums[np.ix_(swap, swap)]) / 2 / (shares.sum(axis=0) + 1))[0]
    means, covariances = np.empty(known.shape), np.empty((*known.shape, size))
    for rows in chunks(len(known), 2_000_000 // size**2):
        families = _Families(known[rows].T, limits[:, rows].swapaxes(1, 2))
        for _ in range(_SWEEPS):
            mean, covariance = families.moments(prior[..., classes[rows]])
        means[rows], covariances[rows] = mean.T, covariance.T
    return means, covariances
