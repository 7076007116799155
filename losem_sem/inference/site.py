"""Where the errors of a batch of estimates are taken, and in which coordinates.

These are the parameters, but with the products of any Cholesky factors in the place of their paths. In those a
covariance stays finite, and smooth along a curve, however near to singular a factor is.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..engine.gradients import Gradients
from ..engine.quantities import Quantities
from ..estimation.cone import Cone
from ..estimation.problem import STEP, Problem
from ..support import Array
from ..support.linalg import inverse_without

_TURNING = 0.005  # of a path's natural size


@dataclass(frozen=True)
class Site:
    """The `problem` is that in the coordinates. `beside` has the parameters, but off any bound and any zero that would
    hide a slope. The coordinates of the `estimates`, and of the `point` beside them, are (P, fits) too; and so are the
    flags of those that are `held` at a bound, `moved` to be beside it, `turning` or `unresolved`. The factors have
    their `ranks`."""

    problem: Problem
    cone: Cone | None
    beside: Array
    estimates: Array
    point: Array
    held: Array
    moved: Array
    turning: Array
    unresolved: Array
    on_boundary: Array
    ranks: Array

    @classmethod
    def of(cls, problem: Problem, theta: Array, direct: bool = True) -> Site:
        structure, size, cone = problem.structure, problem.starts.size[:, None], problem.cone if direct else None
        held, unresolved = (
            problem.space.at_bound(theta),
            problem.family.unresolved(problem.likelihood, theta, size[:, 0]),
        )
        # A path at zero, or an angle at its end, is a boundary too. One that is merely small may be taken for such.
        on_boundary = (held | unresolved).any(axis=0) | problem.has_small_path(theta)
        on_boundary |= any(p.kind == "unit" and not p.order and np.isinf(p.lower) for p in structure.table.parameters)
        sizes, turning = np.abs(theta / size), np.zeros(theta.shape, dtype=bool)
        moved = held | (problem.paths[:, None] & (sizes < STEP / 2) & on_boundary)
        beside = problem.interior(theta)
        for flip in structure.flips:
            largest = sizes[flip].max(axis=0)
            moved[flip[1:]] &= largest < STEP / 2
            # Where a factor's first path nearly vanishes and the others do not, these can turn almost freely. Only the
            # unbounded covariance of the paths is stable there, and only with that one a little further from zero.
            turning[flip[0]] = short = (sizes[flip[0]] < _TURNING) & (largest > 0.1) & (not structure.table.inputs)
            beside[flip[0], short] = _TURNING * size[flip[0], 0]
        beside = np.where(moved | turning, beside, theta)
        flags = held, moved, turning, unresolved, on_boundary | turning.any(axis=0)
        if cone is None:
            return cls(problem, None, beside, theta, beside, *flags, np.empty((0, theta.shape[1])))
        estimates, point = cone.factors.products(theta), beside.copy()
        point[cone.factors.places] = estimates[cone.factors.places]
        return cls(problem.in_products(cone), cone, beside, estimates, point, *flags, cone.ranks(theta))

    def __getitem__(self, fits: Array | slice) -> Site:
        arrays: dict[str, Any] = {name: own for name, own in vars(self).items() if isinstance(own, np.ndarray)}
        return replace(self, **{name: own[..., fits] for name, own in arrays.items()})

    @property
    def regime(self) -> Array:
        """Flags or counts (..., fits) between whose changes the covariances are smooth."""
        beside = self.moved | self.turning
        if self.cone:
            beside[self.cone.factors.places] = False
        return np.vstack([self.held, beside, self.turning & beside, self.unresolved, self.on_boundary, self.ranks])

    def inverse(self, slope: Array, hessian: Array, fixed: Array) -> tuple[Array, Array]:
        """That of the observed Hessian if the bounds are taken as known, and where it is not clearly definite."""
        if self.cone and self.held[self.cone.factors.places].any():
            return self.cone.inverse(self.estimates, slope, hessian, self.held | fixed)
        return inverse_without(hessian, self.held | fixed)

    @np.errstate(all="ignore")
    def gradients(self, items: Quantities, point: Array, usual: bool = False) -> Gradients:
        """At a point (symbols, columns) of the parameters. The `usual` ones take the bounds as known."""
        if not self.cone:
            found, unstable = items.gradients(point), np.where(self.turning.any(axis=0), np.nan, 1)
            return found.without(self.held).scaled(unstable[None]) if usual else found
        found, held = (
            items.direct_gradients(point, self._inverses, self.moved & usual, self.turning & usual),
            self.held.copy(),
        )
        held[self.cone.factors.places] = False
        return found.without(held) if usual and held.any() else found

    @cached_property
    def _inverses(self) -> list[Array]:
        return self.cone.factors.inverse_jacobian(self.beside) if self.cone else []

    def widest(self, items: Quantities) -> Array:
        """The largest errors (quantities, 1) that mean anything. Behind a small pivot, or beside another path at zero,
        a source's path has a linear error without limit, but it stays within its trait's SD."""
        structure, sizes = self.problem.structure, self.problem.starts.plain_size
        table, sources = structure.table, dict(structure.table.sources)
        bounded = ~structure.squared & [p.kind == "loading" and p.ends[1] in sources for p in table.parameters]
        bounded &= not (table.whole_pair or table.inputs)
        bounded[self.cone.factors.places if self.cone else []] = True
        most = {structure.names[place]: sizes[place] for place in np.flatnonzero(bounded)}
        squares = {f"{name}^2": size**2 for name, size in most.items()}
        names = (q.value.name or q.name * (q.kind in ("path", "label")) for q in items)  # a liability's are rescaled
        each = (squares.get(q.name) if q.kind == "square" else most.get(n) for q, n in zip(items, names, strict=True))
        return np.array([own or np.inf for own in each] if most else [np.inf])[:, None]
