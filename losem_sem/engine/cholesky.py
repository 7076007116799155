"""A model's Cholesky factors: triangles of paths that enter the moments only through the products L Lᵀ.

The moments are mostly linear in those products, which makes their derivatives cheap.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache

import numpy as np

from ..support import Array, chunks, run
from ..support.linalg import product, transposed, triangle, whole
from ..syntax.algebra import Call, Monomial, Poly, constant, symbol, total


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
        rows = _rows(first, sums)
        alone = len(rows) > 1 and rows[0] == [first] and all(path in free for row in rows for path in row)
        if alone and None not in in_products(outputs, [rows]):
            triangles.append(rows)
    return [rows for rows in triangles if len(rows) == max(map(len, triangles))]


def product_name(path: str) -> str:
    return f"\1product {path}"


def in_products(outputs: Sequence[Poly], triangles: list[list[list[str]]]) -> list[Poly | None]:
    """The outputs with a symbol in the place of each cell of L Lᵀ; or None for those that need the paths themselves."""
    cells = {
        product_name(row[j]): total(symbol(one) * symbol(other) for one, other in zip(row, above, strict=False))
        for rows in triangles
        for row in rows
        for j, above in enumerate(rows[: len(row)])
    }
    paths = {path for rows in triangles for row in rows for path in row}
    owner = {monomial: name for name, value in cells.items() for monomial in value.terms}

    @cache
    def rewritten(poly: Poly) -> Poly | None:
        parts: dict[tuple[Monomial, str], list[float]] = defaultdict(list)
        for monomial, factor in poly.terms.items():
            own = tuple(atom for atom in monomial if atom in paths)
            if own and own not in owner:
                return None
            parts[tuple(atom for atom in monomial if atom not in paths), owner.get(own, "")].append(factor)
        terms = []
        for (others, name), factors in parts.items():
            if name and factors != factors[:1] * len(cells[name].terms):
                return None
            terms.append(symbol(name) * factors[0] if name else constant(factors[0]))
            for atom in others:
                if not isinstance(atom, Call):
                    terms[-1] *= symbol(atom)
                elif (argument := rewritten(atom.argument)) is None:
                    return None
                else:
                    terms[-1] *= argument.apply(atom.function)
        return total(terms)

    return [*map(rewritten, outputs)]


class Factors:
    """`places` (cells, factors) numbers the paths column by column. The last of each factor is estimated as its square.

    Matrices are (k, k, factors, fits).
    """

    def __init__(self, places: Array) -> None:
        self.places, self.size = places, int((2 * len(places)) ** 0.5)
        self._column, self._row, self._place = triangle(self.size)
        self._in_one_column = np.nonzero(self._column[:-1, None] == self._column[:-1])
        self._own = [run(own) for own in places.T]

    def _lower(self, theta: Array, last: Array | float) -> Array:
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

    def inverse_jacobian(self, theta: Array) -> list[Array]:
        """That of each factor's paths in its products. A column depends only on the pivots up to its own."""
        lower, row, column = (
            self._lower(theta, np.sqrt(theta[self.places[-1]])).T.swapaxes(2, 3),
            self._row,
            self._column,
        )
        inverse = np.linalg.inv(lower)
        # dL = L Φ(L⁻¹ dΣ L⁻ᵀ), where Φ keeps the lower triangle and halves its diagonal.
        terms = lower[..., None] * inverse[:, :, None]
        first = (np.eye(self.size)[:, None] - terms.cumsum(axis=3) + terms / 2)[:, :, row, column]
        first[:, :, -1] *= 2 * lower[:, :, -1, -1:]
        second = inverse[:, :, column]
        matrices, half = np.empty((*first.shape[:3], len(row))), np.where(row == column, 0.5, 1)
        for fits in chunks(len(first), 30_000 // len(row) ** 2):
            one, other, out = first[fits], second[fits], matrices[fits]
            np.multiply(one.take(row, -1), other.take(column, -1), out=out)
            out += one.take(column, -1) * other.take(row, -1)
            out *= half
        return list(matrices.transpose(1, 2, 3, 0))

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
