"""A model's Cholesky factors: triangles of paths that enter the moments only through the products L Lᵀ.

The moments are mostly linear in those products, which makes their derivatives cheap.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from ..support import Array
from ..support.linalg import product, transposed, triangle, whole
from ..syntax.algebra import Monomial, Poly, Substitution, symbol, total


def _sums(outputs: Sequence[Poly]) -> list[set[Monomial]]:
    """The sets of products of two symbols that only ever occur added together."""
    where: dict[Monomial, list[tuple[int, float]]] = defaultdict(list)
    for place, output in enumerate(outputs):
        for monomial, factor in output.terms.items():
            where[monomial].append((place, factor))
    found: dict[tuple[tuple[int, float], ...], set[Monomial]] = defaultdict(set)
    for monomial in (monomial for monomial in where if len(monomial) == 2):
        found[tuple(where[monomial])].add(monomial)
    return list(found.values())


def _rows(first: str, sums: list[set[Monomial]]) -> list[list[str]]:
    """The rows of the triangle that starts with this path. Each row's squares are a sum, one longer than the last."""
    partners: dict[str, set[str]] = defaultdict(set)
    for one, other in (monomial for own in sums for monomial in own):
        partners[one].add(other)
        partners[other].add(one)
    squares = [{one for one, _ in own} for own in sums if all(one == other for one, other in own)]
    rows: list[list[str]] = []
    for row in sorted((row for row in squares if row & partners[first]), key=len):
        under = [row & partners[above[-1]] for above in rows]
        if len(row) != len(rows) + 1 or any(len(own) != 1 for own in under):
            return []
        rows.append([*map(min, under), min(row.difference(*under))])
    return rows


def find(outputs: Sequence[Poly], free: Collection[str]) -> list[list[list[str]]]:
    """The rows of each of the largest factors that consist of `free` paths."""
    sums, triangles = _sums(outputs), []
    for first in sorted(one for own in sums if len(own) == 1 for one, other in own if one == other):
        if len(rows := _rows(first, sums)) > 1 and rows[0] == [first] and all(p in free for row in rows for p in row):
            # A path that occurs in any other way is left over when the products are taken out.
            paths, products = {path for row in rows for path in row}, _products([rows])
            back = Substitution({name: value for name, value in products.values()})
            if all(back(own) == output and own.symbols.isdisjoint(paths) for output, own in _apart(outputs, products)):
                triangles.append(rows)
    return [rows for rows in triangles if len(rows) == max(map(len, triangles))]


Products = dict[Monomial, tuple[str, Poly]]


def _products(triangles: list[list[list[str]]]) -> Products:
    """The name and value of each cell of L Lᵀ, by its first term."""
    return {
        tuple(sorted([row[0], above[0]])): (
            product_name(row[j]),
            total(symbol(one) * symbol(other) for one, other in zip(row, above, strict=False)),
        )
        for rows in triangles
        for row in rows
        for j, above in enumerate(rows[: len(row)])
    }


def product_name(path: str) -> str:
    return f"\1product {path}"


def _apart(outputs: Sequence[Poly], products: Products) -> list[tuple[Poly, Poly]]:
    """Each output, and the same with a symbol in place of each product."""
    gone = {monomial for _, value in products.values() for monomial in value.terms}
    renamed = {first: (name,) for first, (name, _) in products.items()}
    return [
        (output, Poly({renamed.get(m, m): c for m, c in output.terms.items() if m in renamed or m not in gone}))
        for output in outputs
    ]


def in_products(outputs: Sequence[Poly], triangles: list[list[list[str]]]) -> list[Poly]:
    return [own for _, own in _apart(outputs, _products(triangles))]


class Factors:
    """`places` (cells, factors) numbers the paths column by column. The last of each factor is estimated as its square.

    Matrices are (k, k, factors, fits).
    """

    def __init__(self, places: Array) -> None:
        self.places, self.size = places, int((2 * len(places)) ** 0.5)
        self._column, self._row, self._place = triangle(self.size)
        self._in_one_column = np.nonzero(self._column[:-1, None] == self._column[:-1])
        # A slice spares a copy.
        self._own = [slice(own[0], own[-1] + 1) if (np.diff(own) == 1).all() else own for own in places.T]

    def _lower(self, theta: Array, last: float) -> Array:
        lower = np.zeros((self.size, self.size, self.places.shape[1], theta.shape[1]))
        lower[self._row, self._column] = theta[self.places]
        lower[-1, -1] = last
        return lower

    def products(self, theta: Array) -> Array:
        """The parameters with each cell of L Lᵀ in the place of its path."""
        lower, found = self._lower(theta, 0), theta.copy()
        found[self.places] = np.einsum("ik...,jk...->ij...", lower, lower)[self._row, self._column]
        found[self.places[-1]] += theta[self.places[-1]]
        return found

    def symmetric(self, left: Array, right: Array, scale: Array | float = 1.0) -> list[Array]:
        """For each factor, the matrix (cells, cells, fits) from a triangle X, times `scale`, to A X Bᵀ + B Xᵀ Aᵀ."""
        left, right = left[:, self._row] * np.reshape(scale, (-1, 1, 1)), right[:, self._column]
        matrix = left[self._row] * right[self._column]
        matrix += left[self._column] * right[self._row]
        return [whole(own) for own in np.moveaxis(matrix, 2, 0)]

    def jacobian(self, theta: Array) -> list[Array]:
        """That of each factor's products in its paths. A half in the last cell gives that in the path's square."""
        return self.symmetric(np.eye(self.size)[..., None, None], self._lower(theta, 0.5))

    def left(self, jacobian: list[Array], array: Array) -> Array:
        """Derivatives in the products (P, columns, fits), turned in place into those that the `jacobian` is in."""
        for own, part in zip(self._own, jacobian, strict=True):
            array[own] = product(transposed(part), array[own])
        return array

    def both(self, jacobian: list[Array], matrix: Array) -> Array:
        """The same on both sides of a symmetric matrix."""
        return transposed(self.left(jacobian, transposed(self.left(jacobian, whole(matrix)))))

    def add_curvature(self, slope: Array, hessian: Array) -> None:
        """Add the products' second derivatives, weighted by the `slope` in them. They join the paths of a column."""
        first, second = self._in_one_column
        twice = slope[self.places][self._place[self._row[first], self._row[second]]]
        hessian[self.places[first], self.places[second]] += twice * (1 + (first == second))[:, None, None]
