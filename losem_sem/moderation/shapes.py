"""The splines of a smooth fit, split into a constant and terms that are each a line and wiggles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import null_space
lazy from scipy.optimize import brentq

from ..support import Array, distinct_rows
from .moderator import Moderator
from .plane import Map
from .splines import Spline, Surface

_LENGTH = 1.0  # SDs of the moderator, over which a wiggle keeps its direction
_FEW_VALUES = 4  # a moderator with no more has a coefficient for each
_COEFFICIENTS = 900  # in all, past which the splines get fewer knots
_BINS = 6  # for each knot


@dataclass(frozen=True)
class Term:
    """Orthonormal `shapes` (splines, shapes), and each one's share of the variance of a `line` and of a `wiggle`.

    A wiggle may change along so many `directions`.
    """

    shapes: Array
    line: Array
    wiggle: Array
    directions: int = 1

    @classmethod
    def of(cls, gram: Array, places: Array) -> Term:
        """The term of B-splines that lie at `places` (splines, directions). A wiggle is a Matérn process."""
        root = np.linalg.cholesky(gram + np.eye(len(gram)) / (100 * len(gram))).T
        lines = np.linalg.qr(root @ np.column_stack([np.ones(len(places)), places])).Q
        rest, gaps = null_space(lines.T), 5**0.5 * np.linalg.norm(places[:, None] - places, axis=-1) / _LENGTH
        spectrum, axes = np.linalg.eigh(rest.T @ root @ ((1 + gaps + gaps**2 / 3) * np.exp(-gaps)) @ root.T @ rest)
        shapes, count = np.linalg.solve(root, np.hstack([lines[:, 1:], rest @ axes])), places.shape[1]
        wiggle = np.pad(np.abs(spectrum) / np.abs(spectrum).sum(), (count, 0))
        return cls(shapes, np.pad(np.full(count, 1 / count), (0, len(spectrum))), wiggle, count)

    def times(self, other: Term) -> Term:
        """The interaction, whose line is the product of the lines."""
        line = np.kron(self.line, other.line)
        wiggle = np.kron(self.line + self.wiggle, other.line + other.wiggle) - line
        return Term(np.kron(self.shapes, other.shapes), line, wiggle / (wiggle.sum() or 1))

    def variances(self, degrees: float) -> Array:
        """Each shape's prior variance, in units of its sampling variance, that leaves the line free and gives the
        wiggles these degrees of freedom."""
        degrees = min(degrees * self.directions**2, 0.9 * np.count_nonzero(self.wiggle))

        def excess(log: float) -> float:
            return float(np.sum(self.wiggle / (self.wiggle + np.exp(log))) - degrees)

        return 1e6 * self.line + self.wiggle / np.exp(brentq(excess, -60, 20) if degrees else 0)


def _spline(values: Array, breaks: int) -> Spline:
    if len(np.unique(values[:1000])) <= _FEW_VALUES and len(distinct := np.unique(values)) <= _FEW_VALUES:
        places = (distinct - values.mean()) / values.std()
        return Spline(np.pad(distinct, 1, "edge"), 1, places[:, None], np.empty((len(distinct), 0)))
    return Spline.smooth(values, breaks, by_rank=0.5)


class Shapes:
    """The `splines` of so many `parameters`, where each person has their `own` moderators (pairs, people, moderators).

    People share the mean of a narrow bin, and families whose bins are the same share a `node`. `values` are the
    splines there: (people, nodes, splines).
    """

    def __init__(self, moderator: Moderator, own: Array, parameters: int) -> None:
        self._moderator, (pairs, people, count) = moderator, own.shape
        breaks = 2 * pairs**0.2 if count == 1 else (2.1 + 0.5 * isinstance(moderator, Map)) * pairs ** (1 / 7)
        breaks = max(round(min(breaks, (_COEFFICIENTS / parameters) ** (1 / count) - 2)), 2)
        self._axes = first, *second = [_spline(values, breaks) for values in np.moveaxis(own, -1, 0)]
        self.splines = Surface(first, *second) if second else first
        self._ends = own.min(axis=(0, 1)), own.max(axis=(0, 1))
        along = max(breaks, 6) * (_BINS if people * count == 1 else _BINS // 2)
        self.points, bins = self.splines.binned(own, along**count)
        self._mass = np.bincount(bins.ravel()) / bins.size
        examples, self.node = distinct_rows(list(bins.T))
        self.values = self.splines(self.points)[bins[examples].T]

    def __call__(self, targets: Array) -> Array:
        """The splines (targets, splines). They stay level beyond the data."""
        return self.splines(np.clip(self._moderator.points(targets), *self._ends))

    def _gram(self, values: Array) -> Array:
        return values.T * self._mass @ values

    @cached_property
    def gram(self) -> Array:
        """The mean products of the splines."""
        return self._gram(self.splines(self.points))

    @cached_property
    def terms(self) -> list[Term]:
        """One moderator's; each of two's and their interaction's; or a map's, which has no directions of its own."""
        if isinstance(self._moderator, Map):
            spread = self._moderator.sd / self._moderator.widths(self._moderator.spread)
            return [Term.of(self.gram, self.splines.fixed[:, :2] * spread)]
        first, *others = (
            Term.of(self._gram(axis(points)), axis.fixed)
            for axis, points in zip(self._axes, self.points.T, strict=True)
        )
        if not others:
            return [first]
        second, ones = others[0], [np.ones((len(axis.fixed), 1)) for axis in self._axes]
        alone = Term(np.kron(first.shapes, ones[1]), first.line, first.wiggle)
        return [alone, Term(np.kron(ones[0], second.shapes), second.line, second.wiggle), first.times(second)]

    @cached_property
    def duals(self) -> list[Array]:
        """For each term, what turns a function's coefficients into its shapes' (shapes, splines)."""
        every = np.hstack([np.ones((len(self.gram), 1)), *(term.shapes for term in self.terms)])
        return np.split(np.linalg.inv(every), np.cumsum([1, *(len(term.line) for term in self.terms[:-1])]))[1:]

    def roughness(self, degrees: float) -> Array:
        """The penalty (splines, splines), beside a `gram` of 1, under which each term's wiggles use these degrees."""
        parts = (dual.T / term.variances(degrees) @ dual for term, dual in zip(self.terms, self.duals, strict=True))
        return np.asarray(sum(parts))

    def smoothed(self, functions: Array, degrees: float) -> Array:
        """The coefficients (splines, functions) that so penalised a fit gives some functions of the bins' points."""
        return np.linalg.solve(
            self.gram + self.roughness(degrees), self.splines(self.points).T * self._mass @ functions
        )
