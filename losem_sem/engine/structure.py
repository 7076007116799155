"""A parameter table, compiled: its free parameters and each group's moments as functions of them."""

import copy
import math
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import chain, combinations_with_replacement, product
from typing import cast

import numpy as np

from ..specification.table import PairTable, Variable
from ..support import Array
from ..support.linalg import triangle
from ..syntax.algebra import ONE, Poly, Substitution, constant, monomials, symbol, total
from . import cholesky
from .implied import Implied
from .program import Function
from .signs import reflections

Location = tuple[str, str, Poly, float, float]  # a name, a kind, a value and its range


class Structure:
    """Nothing here depends on the data, so one structure serves every data set of the same layout.

    A path that enters only as its square is estimated as that square, with a bound at zero. The solver then
    reaches C = 0 exactly, and leaves it as easily.
    """

    implied_type = Implied
    _in_products = False

    def __init__(self, table: PairTable) -> None:
        self.table = table
        self.implied = [self.implied_type(table, group) for group in range(len(table.kins))]
        self.names = [parameter.name for parameter in table.parameters]
        self.observed = [variable.name for variable in table.observed]
        self.centres = [f"\1centre {variable.name}" for variable in table.observed + table.covariates]
        self.inputs = [*self.centres, *table.inputs]
        pairs = list(combinations_with_replacement(self.observed, 2))
        self.covariances = [{pair: group.covariance(*pair) for pair in pairs} for group in self.implied]
        self.means = [[self._mean(group, name) for name in self.observed] for group in self.implied]
        self._thresholds = [row.value for row in table.rows if row.op == "|"]
        cells = [cell for group in self.covariances for cell in group.values()]
        terms = monomials([*cells, *self._thresholds, *(part for own in self.means for mean in own for part in mean)])
        odd = {atom for monomial in terms for atom in monomial if monomial.count(atom) % 2}
        self.squared = np.array(
            [
                p.square or (p.kind in ("loading", "root") and p.name not in odd and p.upper >= -p.lower)
                for p in table.parameters
            ]
        )
        self._in_squares = Substitution({}, np.array(self.names)[self.squared].tolist())
        lower, upper = np.array([(parameter.lower, parameter.upper) for parameter in table.parameters]).T
        self.lower = np.where(self.squared, np.maximum(lower, 0) ** 2, lower)
        self.upper = np.where(self.squared, upper**2, upper)
        self.flips = reflections(terms, self.names, np.array(self.names)[self.lower != -self.upper].tolist())

    def _mean(self, group: Implied, name: str) -> list[Poly]:
        """The intercept and slopes of a centred variable on the centred covariates."""
        slopes = [group.mean(name, covariate.name) for covariate in self.table.covariates]
        return [self.typical_mean(group, name) - self.centre(name), *slopes]

    def centre(self, name: str) -> Poly:
        """That of a variable, which is the same for all members."""
        trait = self.table.observed[self.observed.index(name)].trait
        return symbol(self.centres[[variable.trait for variable in self.table.observed].index(trait)])

    def typical(self, covariate: Variable, sex: float | None = None) -> Poly:
        """A covariate's mean, which is the same for all members; or for sex, the value given."""
        if sex is not None and covariate in self.table.sex_columns:
            return constant(sex)
        first = next(c for c in self.table.covariates if (c.trait, c.level) == (covariate.trait, covariate.level))
        return symbol(f"\1centre {first.name}")

    def typical_mean(self, group: Implied, name: str, sex: float | None = None) -> Poly:
        """A variable's mean where each covariate is `typical`."""
        return group.mean(name) + total(group.mean(name, c.name) * self.typical(c, sex) for c in self.table.covariates)

    @property
    def sexes(self) -> dict[str, float | None]:
        """The name and value of each sex that has its own mean, or one blank entry."""
        return dict(zip(sex.names, sex.values, strict=True)) if (sex := self.table.sex) else {"": None}

    def unit(self, group: Implied, name: str) -> Poly:
        """What a variable is multiplied by, to be in the units of its scores."""
        return ONE

    def origin(self, group: Implied, name: str) -> Poly:
        """What a variable's mean is measured from."""
        return self.centre(name)

    def locations(self, group: Implied, name: str, sex: float | None) -> Iterator[Location]:
        """What is reported of a variable's level."""
        yield "mean", "mean", self.typical_mean(group, name, sex), -math.inf, math.inf

    def drawn(self, written: PairTable) -> PairTable:
        """The table that a diagram or semopy shows of the model that was `written`, in these parameters."""
        return self.table

    def in_parameters(self, output: Poly) -> Poly:
        """A polynomial in the table's parameters, as one in those that are estimated."""
        return self._in_squares(output)

    def function(self, outputs: list[Poly], inputs: list[str]) -> Function:
        outputs = cast(list[Poly], self.in_products(outputs)) if self._in_products else outputs
        return Function([self.in_parameters(output) for output in outputs], self.names, inputs)

    @property
    def _outputs(self) -> list[list[Poly]]:
        return [[*cells.values(), *chain(*means)] for cells, means in zip(self.covariances, self.means, strict=True)]

    @cached_property
    def moments(self) -> list[Function]:
        """For each group: the upper triangle of its covariance matrix, then each variable's intercept and slopes."""
        return [self.function(outputs, self.inputs) for outputs in self._outputs]

    @cached_property
    def all_moments(self) -> Function:
        """Those of all groups in turn."""
        return Function([output for own in self.moments for output in own.outputs], self.names, self.inputs)

    @cached_property
    def mirror(self) -> Array | None:
        """If the moments stay the same when twins 1 and 2 change places, the order that does so to a pair's columns:
        its variables, a one, and its covariates."""
        table, size, random = self.table, len(self.observed), np.random.default_rng(0)
        if table.inputs:
            return None
        order = np.concatenate([table.swapped, [size], size + 1 + table.swapped_covariates]).astype(int)
        centres = random.uniform(0.2, 0.5, len(order))
        centres = np.delete(centres + centres[order], size)
        point = np.concatenate([random.uniform(0.2, 0.5, len(self.names)), centres])
        for function in self.moments:
            with np.errstate(all="ignore"):
                covariances, means = np.split(
                    function.distinct[0].value(point)[function.distinct[1]], [size * (size + 1) // 2]
                )
            both = np.hstack([covariances[triangle(size)[2]], means.reshape(size, -1)])
            if not np.allclose(both[order[:size]][:, order], both, rtol=1e-12, atol=0):
                return None
        return order

    @cached_property
    def _triangles(self) -> list[list[list[str]]]:
        if self.table.inputs:
            return []
        ends = zip(self.names, self.lower, self.upper, self.squared, strict=True)
        free = {name for name, lower, upper, squared in ends if (lower, upper) == (0 if squared else -np.inf, np.inf)}
        free -= {p.name for p in self.table.parameters if p.square}
        return cholesky.find([*chain(*self._outputs), *self._thresholds], free)

    @cached_property
    def factors(self) -> cholesky.Factors | None:
        """The model's Cholesky factors, if it has any."""
        place = {name: number for number, name in enumerate(self.names)}
        cells = [[place[row[j]] for j in range(len(rows)) for row in rows[j:]] for rows in self._triangles]
        return cholesky.Factors(np.array(cells).T) if cells else None

    def in_products(self, outputs: list[Poly]) -> list[Poly | None]:
        return cholesky.in_products(outputs, self._triangles)

    @cached_property
    def direct(self) -> Structure:
        """A copy whose functions take each cell of the factors' products in the place of its path."""
        paths, other = {path for rows in self._triangles for row in rows for path in row}, copy.copy(self)
        other.names = [cholesky.product_name(name) if name in paths else name for name in self.names]
        other._in_products = True
        for cached in ("moments", "all_moments"):
            vars(other).pop(cached, None)
        return other

    @cached_property
    def intercepts(self) -> Function:
        """The mean of each of the `sexes` from its `origin`, for every variable in every group."""
        cases = product(self.sexes.values(), self.implied, self.observed)
        means = [self.typical_mean(group, name, sex) - self.origin(group, name) for sex, group, name in cases]
        return self.function(means, self.inputs)

    @cached_property
    def multimodal(self) -> bool:
        """Whether to expect local optima. Even with a parameter for each dimension, several traits' covariances have
        them at the bounds, unless they are linear in their parameters or in the products of Cholesky factors."""
        if self.overidentified or len(self.table.traits) == 1 or (self.factors and self.table.standardised):
            return self.overidentified
        cells = self.in_products([cell for group in self.covariances for cell in group.values()])
        return not all(cell is not None and self._in_squares(cell).linear for cell in cells)

    @cached_property
    def overidentified(self) -> bool:
        """Whether the covariances span more dimensions than they have parameters. A variance that is fixed to give a
        trait its unit counts as one, since any other value would fit as well."""
        cells = list({self._in_squares(cell) for group in self.covariances for cell in group.values()})
        terms = {monomial for cell in cells for monomial in cell.terms if monomial}
        if self.table.inputs or math.prod([len(cells), len(terms)]) > 4e6:
            return True
        span = np.linalg.matrix_rank([[cell.terms.get(term, 0.0) for term in terms] for cell in cells]) if terms else 0
        units = max(len(self.table.standardised) - 1, 0) if self.factors else 0
        return bool(span > len(frozenset().union(*(cell.symbols for cell in cells))) + units)


@lru_cache(maxsize=64)
def compiled(table: PairTable, kind: type[Structure] = Structure) -> Structure:
    return kind(table)
