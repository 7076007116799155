"""Linear algebra on many small matrices at once, with the matrix axes first and the batch last."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.linalg import lapack

from .arrays import Array, chunks

# From this many multiplications a matrix on, one BLAS call per matrix beats loops across the batch.
_BLAS_WORK = 700
_LAPACK_SIZE = 24  # and from this many rows on, one factorisation per matrix does
WEAK = 1e-11  # a pivot's share of its diagonal, below which a matrix is not clearly definite


def _batch_first(a: Array) -> Array:
    """The same matrices in an order that BLAS takes, without a copy if they lie so already."""
    a = a.transpose(*range(2, a.ndim), 0, 1)
    return a if a.itemsize in a.strides[-2:] and min(a.shape[-2:]) > 1 else np.ascontiguousarray(a)


def _batch_last(a: Array) -> Array:
    return a.transpose(-2, -1, *range(a.ndim - 2))


def whole(a: Array) -> Array:
    """The same array, with each matrix in one piece of memory if they are large enough for that to pay."""
    return _batch_last(_batch_first(a)) if a.shape[0] * a.shape[1] ** 2 >= _BLAS_WORK else a


def laid_out(a: Array) -> Array:
    """The same array, with the batch in one piece of memory unless it has such large matrices."""
    return a if a.ndim > 2 and a.shape[0] * a.shape[1] ** 2 >= _BLAS_WORK else np.ascontiguousarray(a)


def taken(a: Array, which: Array) -> Array:
    """Some of a batch, which keep their order in memory."""
    return a.take(which, axis=-1) if a.ndim < 3 or a.flags.c_contiguous else _batch_last(_batch_first(a)[which])


def joined(parts: Sequence[Array]) -> Array:
    """Batches as one, with large matrices each in one piece of memory."""
    if len(parts) == 1:
        return parts[0]
    if parts[0].ndim != 3 or parts[0].shape[0] * parts[0].shape[1] ** 2 < _BLAS_WORK:
        return np.concatenate(parts, axis=-1)
    out = np.empty((sum(part.shape[-1] for part in parts), *parts[0].shape[:2]))
    return np.concatenate(parts, axis=-1, out=_batch_last(out))


def product(a: Array, b: Array) -> Array:
    """The matrix products of (i, j, ...) and (j, k, ...)."""
    rows, inner = a.shape[:2]
    if a.size == rows * inner:
        return (a.reshape(rows, inner) @ b.reshape(inner, -1)).reshape(rows, *b.shape[1:])
    if b.size == inner * b.shape[1]:
        flat = b.reshape(inner, -1).T @ a.reshape(rows, inner, -1)
        return flat.reshape(rows, b.shape[1], *a.shape[2:])
    if inner == 1:
        return a * b
    if rows * inner * b.shape[1] >= _BLAS_WORK:
        return _batch_last(_batch_first(a) @ _batch_first(b))
    return np.einsum("ij...,jk...->ik...", a, b)


def transposed(a: Array) -> Array:
    return a.swapaxes(0, 1)


def sandwich(bread: Array, filling: Array) -> Array:
    """bread · filling · breadᵀ, for a symmetric filling."""
    return product(bread, transposed(product(bread, filling)))


def summed_product(a: Array, b: Array) -> Array:
    """The sums over the sites of aᵀ b, for matrices (rows, columns, sites, fits)."""
    if a.shape[2] == 1:
        return product(transposed(a[:, :, 0]), b[:, :, 0])
    order = (3, 1, 2, 0) if a.strides[2] > a.strides[0] else (3, 1, 0, 2)  # whichever is nearer to their layout
    left, right = (own.transpose(order).reshape(own.shape[3], own.shape[1], -1) for own in (a, b))
    return _batch_last(left @ right.swapaxes(1, 2))


def summed_sandwich(bread: Array, filling: Array) -> tuple[Array, Array]:
    """The bread in the layout that suits it, and the same sums of breadᵀ · filling · bread."""
    if filling.shape[0] ** 2 * bread.shape[1] < _BLAS_WORK:
        return bread, summed_product(bread, product(filling, bread))
    bread = whole(bread.swapaxes(2, 3))
    inner = product(filling.swapaxes(2, 3), bread).swapaxes(2, 3)
    return bread.swapaxes(2, 3), summed_product(bread.swapaxes(2, 3), inner)


def diagonal(a: Array) -> Array:
    """A writable view of the diagonals: (n, ...)."""
    return np.einsum("ii...->i...", a)


def _one_by_one(a: Array) -> bool:
    """Whether there are so few matrices, or such large ones, that a call for each beats a loop over the rows."""
    return len(a) >= _LAPACK_SIZE or 0 < a.size <= 2 * len(a) ** 3


def inverse_roots(a: Array) -> tuple[Array, Array]:
    """The inverses R of the Cholesky roots of symmetric matrices (..., n, n), so that Rᵀ R is their inverse; and their
    pivots, which are NaN unless one is definite."""
    matrices = np.array(a, order="C")
    roots = np.full(matrices.shape[:-1], np.nan)
    for matrix, root in zip(matrices.reshape(-1, *a.shape[-2:]), roots.reshape(-1, a.shape[-1]), strict=True):
        if not lapack.dpotrf(matrix.T, overwrite_a=True)[1]:
            root[:] = matrix.diagonal()
            lapack.dtrtri(matrix.T, overwrite_c=True)
    return matrices, roots**2


def inverse(a: Array) -> tuple[Array, Array]:
    """The inverses of symmetric matrices and their pivots, which are all positive only if one is definite."""
    if _one_by_one(a):
        roots, pivots = inverse_roots(_batch_first(a))
        if len(a) >= _LAPACK_SIZE or not np.isnan(pivots).any():
            return _batch_last(roots.swapaxes(-1, -2) @ roots), pivots.transpose(-1, *range(pivots.ndim - 1))
    work = np.array(a, order="C")
    pivots = np.empty(a.shape[1:])
    for k in range(len(a)):
        pivots[k] = work[k, k]
        scale = 1 / pivots[k]
        row = work[k] * scale
        work -= work[k][:, None] * row
        work[k] = work[:, k] = row
        work[k, k] = -scale
    return np.negative(work, out=work), pivots


def safe_inverse(a: Array) -> tuple[Array, Array]:
    """The inverses of symmetric matrices (n, n, batch), and which are not clearly positive definite. Those are
    inverted as if their eigenvalues were all positive."""
    inverted, pivots = inverse(a)
    weak = ~np.all(pivots > WEAK * np.abs(diagonal(a)), axis=0)
    if weak.any():
        scale = np.sqrt(np.abs(diagonal(a[..., weak]))) + 1e-150
        outer = scale * scale[:, None]
        values, vectors = np.linalg.eigh(np.nan_to_num(np.moveaxis(a[..., weak] / outer, -1, 0)))
        scaled = vectors / np.maximum(np.abs(values), 1e-13)[:, None]
        inverted[..., weak] = _batch_last(scaled @ vectors.swapaxes(1, 2)) / outer
    return inverted, weak


def inverse_without(a: Array, held: Array) -> tuple[Array, Array]:
    """The same without the rows and columns that are `held` (n, batch), in which the inverses are zero."""
    free = ~(held[:, None] | held)
    a = np.multiply(a, free, out=np.empty_like(a))
    diagonal(a)[...] += held
    inverted, weak = safe_inverse(a)
    inverted *= free
    return inverted, weak


def pseudo_inverse(a: Array) -> Array:
    """Those of symmetric matrices on the last two axes, whatever their units."""
    scale = np.sqrt(np.abs(np.einsum("...ii->...i", a))) + 1e-100
    outer = scale[..., None] * scale[..., None, :]
    return np.linalg.pinv(np.nan_to_num(a / outer), 1e-11, hermitian=True) / outer


def solve(a: Array, b: Array) -> tuple[Array, Array]:
    """The solutions of symmetric systems (n, n, batch) with right sides (n, batch), and the pivots."""
    size = len(a)
    if _one_by_one(a):
        solution, pivots = np.full((2, *b.shape[::-1]), np.nan)
        for place, (matrix, side) in enumerate(zip(_batch_first(a), b.T, strict=True)):
            root, found, indefinite = lapack.dposv(matrix.T, side)
            if not indefinite:
                solution[place], pivots[place] = found, root.diagonal() ** 2
        return solution.T, pivots.T
    work = np.concatenate([a, b[:, None]], axis=1)
    pivots = np.empty(b.shape)
    for k in range(size):
        pivots[k] = work[k, k]
        row = work[k, k + 1 :] / pivots[k]
        work[k + 1 :, k + 1 :] -= work[k, k + 1 : size, None] * row
        work[k, k + 1 :] = row
    solution = work[:, size].copy()
    for k in range(size - 1, 0, -1):
        solution[:k] -= work[:k, k] * solution[k]
    return solution, pivots


@cache
def triangle(size: int) -> tuple[Array, Array, Array]:
    """The rows and columns of an upper triangle, and each cell's place in that list."""
    rows, columns = np.triu_indices(size)
    place = np.empty((size, size), dtype=int)
    place[rows, columns] = place[columns, rows] = np.arange(len(rows))
    return rows, columns, place


def products_of(columns: Array) -> Array:
    """The distinct products of each pair's columns (columns, pairs): (products, pairs)."""
    place = triangle(len(columns))[2]
    products = np.empty((place[-1, -1] + 1, columns.shape[1]))
    for first, column in enumerate(columns):
        np.multiply(column, columns[first:], out=products[place[first, first] : place[first, -1] + 1])
    return products


def cross_products(columns: Array) -> Array:
    """The same with a row for each pair."""
    products = np.empty((columns.shape[1], len(triangle(len(columns))[0])))
    for rows in chunks(len(products), 30_000 // products.shape[1] + 256):  # so many stay in the processor's cache
        products[rows] = products_of(columns[:, rows]).T
    return products
