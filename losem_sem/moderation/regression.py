"""The regression of one trait on each person's own value of the moderator."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..sample.sample import Sample
from ..specification.moderated import FEWEST_APART
from ..support import Array, distinct_rows
from .splines import Spline, Surface, penalties

_PAIR_WIGGLES = 4
_PENALISED = ("wiggle", "wiggles", "pair wiggle")


@dataclass(frozen=True)
class Effect:
    """`coefficients` give the main effect without the part that is left to the model, which is `kept` (columns).

    `inverse` is their covariance, given the covariates' slopes, in units of the noise. `degrees` is what they
    used beyond the model's part, and `fitted` are the coefficients with that part.
    """

    coefficients: Array
    fitted: Array
    inverse: Array
    gram: Array
    kept: Array
    degrees: float


def _relatives(sample: Sample, members: Array) -> list[Array]:
    """What the family's values say of a person beyond their own: columns (pairs, variables).

    A heritable moderator tells more about an MZ than about a DZ co-twin, so the slopes go by zygosity (van der
    Sluis et al., 2012). All are zero for twins who share a value, in a pair of average zygosity.
    """
    if sample.own.shape[1] == 1:
        return []
    twin, zygosity, columns = members <= 2, (sample.p_mz - sample.p_mz.mean())[:, None], []
    for own, pair in zip(np.moveaxis(sample.own_values(members), -1, 0), sample.moderator.T[:, :, None], strict=True):
        apart, centred = (own - pair) / pair.std(), (pair - pair.mean()) / pair.std()
        if np.count_nonzero((np.abs(apart[:, twin]) > 1e-3).any(axis=1)) >= FEWEST_APART:
            columns += [apart * twin, apart * twin * zygosity, centred * twin * zygosity]
        if np.count_nonzero((np.abs(apart[:, ~twin]) > 1e-3).any(axis=1)) >= FEWEST_APART:
            columns.append(apart * ~twin)
    return columns


class Regression:
    """The design of some of a sample's variables, which are one trait.

    `classes` (pairs, variables) numbers the kinds of people who have their own mean, such as the sexes. They share
    a curve, and depart from it as far as the data ask. `categories` (pairs) get a mean each, within each class.
    People who agree in these and in the moderator share a cell, so most terms are needed only once a cell.
    """

    def __init__(
        self,
        sample: Sample,
        spline: Spline | Surface,
        members: Array,
        classes: Array,
        covariates: Array,
        categories: Array,
    ) -> None:
        self._spline, self.count, self._categories = spline, int(classes.max()) + 1, int(categories.max()) + 1
        points, bins = spline.binned(sample.own_values(members))
        keys = [key.ravel() for key in np.broadcast_arrays(bins, classes, categories[:, None])]
        examples, self._cell = distinct_rows(keys)
        shapes = self._shapes(spline(points)[keys[0][examples]], keys[1][examples], keys[2][examples])
        relatives = _relatives(sample, members)
        # The pair's mean value gets the smoothest of the wiggles too.
        axes, sizes, _ = np.linalg.svd(spline.wiggles, full_matrices=False)
        self._pair_shapes, wiggles = (axes * sizes)[:, : _PAIR_WIGGLES * bool(relatives)], []
        if relatives:
            points, bins = spline.binned(sample.moderator)
            wiggles = list((spline(points) @ self._pair_shapes)[bins].T)
        others = {"pair wiggle": [column[:, None] for column in wiggles], "relatives": relatives}
        others["covariates"] = list(np.moveaxis(covariates, -1, 0))
        own = [np.broadcast_to(column, classes.shape).ravel() for columns in others.values() for column in columns]
        self._of_cells, self._of_people = np.hstack(list(shapes.values())), np.array(own).reshape(-1, classes.size)
        self._names = np.array(
            [n for n, part in shapes.items() for _ in part.T] + [n for n in others for _ in others[n]]
        )

    def _shapes(self, basis: Array, kind: Array, category: Array) -> dict[str, Array]:
        """The terms of people with these B-splines, classes and categories."""
        line, wiggle = basis @ self._spline.fixed, basis @ self._spline.wiggles
        departures = (np.eye(self.count) - 1 / self.count)[kind]

        def by_class(columns: Array, first: int) -> Array:
            return (departures[:, first:, None] * columns[:, None]).reshape(len(basis), -1)

        return {
            "means": np.eye(self.count * self._categories)[category * self.count + kind],
            "line": line,
            "lines": by_class(line, 1),
            "wiggle": wiggle,
            "wiggles": by_class(wiggle, self.count == 1),
        }

    def _named(self, *names: str) -> Array:
        return np.isin(self._names, names)

    def _blocks(self) -> Iterator[Array]:
        """The sets of penalised terms that have one smoothness."""
        for name in _PENALISED:
            places = np.flatnonzero(self._named(name))
            terms = np.resize(self._spline.terms * (name != "pair wiggle"), len(places))
            yield from (places[terms == term] for term in np.unique(terms))

    def at_people(self, coefficients: Array) -> Array:
        """The fitted values, a pair after the other."""
        shared, own = np.split(coefficients, [self._of_cells.shape[1]])
        return (self._of_cells @ shared)[self._cell] + own @ self._of_people

    def terms_at(self, basis: Array, kind: int) -> Array:
        """The terms (points, terms) of one class, for pairs who share a value whose B-splines are `basis`."""
        shapes = self._shapes(basis, np.full(len(basis), kind), np.zeros(len(basis), dtype=int))
        terms = np.hstack([*shapes.values(), basis @ self._pair_shapes])
        return np.pad(terms, ((0, 0), (0, len(self._names) - terms.shape[1])))

    def _sums(self, values: Array) -> Array:
        """The sum of each term times these values."""
        return np.append(np.bincount(self._cell, values) @ self._of_cells, self._of_people @ values)

    def smooth(self, values: Array, weight: Array) -> Array:
        """The fitted `values`, with the means and covariates."""
        return self.at_people(self.fit(values, weight).fitted).reshape(values.shape)

    def fit(self, values: Array, weight: Array, linear: bool = False) -> Effect:
        """The effect on `values` (pairs, variables). The means are left to the model, and if `linear` the slopes."""
        shared, flat = self._of_cells.shape[1], weight.ravel()
        gram, moment = np.empty((len(self._names),) * 2), self._sums(flat * values.ravel())
        gram[:shared, :shared] = (self._of_cells.T * np.bincount(self._cell, flat)) @ self._of_cells
        for place, column in enumerate(self._of_people, start=shared):
            gram[place] = gram[:, place] = self._sums(flat * column)
        # What both could explain goes to the moderator, not to a covariate that is a function of it.
        own, blocks = ~self._named("covariates"), list(self._blocks())
        ridge = np.select([~own, self._named(*_PENALISED)], [1e-7, 1e-5], 1e-11) * (gram.diagonal() + 1e-3)
        plain = gram + np.diag(ridge)
        left = values - self.at_people(np.linalg.solve(plain, moment)).reshape(values.shape)
        # Twins' residuals are alike, so the noise is that of a family's sum.
        noise = float(np.square((left * weight).sum(axis=1)).sum() / weight.sum())
        penalised = gram + np.diag(penalties(gram, moment, ridge, blocks, noise))
        whole = np.linalg.solve(penalised, moment)
        inverse = np.linalg.inv(np.where(np.outer(own, own), penalised, np.eye(len(own)))) * own
        effect, kept = whole * own, self._named("means", *["line", "relatives"] * linear)
        effect[kept] -= np.linalg.solve(plain[np.ix_(kept, kept)], gram[kept] @ effect)
        return Effect(effect, whole, inverse, plain, kept, float(np.einsum("ij,ij->i", inverse, gram)[~kept].sum()))
