"""Each parameter's natural size in the data's own units, and starting values of that size."""

from collections import Counter
from functools import lru_cache

import numpy as np

from ..specification.table import PairTable, Parameter
from ..support import Array
from .observations import Observations
from .program import Function
from .structure import Structure

_SAMPLE = 20_000  # pairs, which is plenty for a start


def _spreads(table: PairTable, known: dict[str, float], parts: Counter[str]) -> dict[str, float]:
    """A likely standard deviation for each latent variable, from its fixed variance or a fixed path."""
    spreads = dict(known)
    fixed = [(row, abs(row.value.number)) for row in table.group_rows(0) if row.value.number]
    for row, value in fixed:
        if row.op == "~~" and row.lhs == row.rhs:
            spreads.setdefault(row.lhs, value**0.5)
    paths = [(*row.ends, value) for row, value in fixed if row.op in ("=~", "~")]
    while links := [(to, origin, value) for to, origin, value in paths if (to in spreads) != (origin in spreads)]:
        for to, origin, value in links:
            if to in spreads:
                spreads.setdefault(origin, spreads[to] / value / max(parts[to], 1) ** 0.5)
            else:
                spreads[to] = spreads[origin] * value
    return spreads


@lru_cache(maxsize=256)
def _scatter(structure: Structure, count: int, sign_changes: bool) -> tuple[Array, Array]:
    """Random factors and additions (P, count) that turn the likely values into different starts."""
    parameters, sources = structure.table.parameters, dict(structure.table.sources)
    noise = np.random.default_rng(0).normal(size=(count, len(parameters))).T
    noise[:, 0] *= 0.1
    noise[:, 1::2] *= 0.6
    factors, additions = np.ones(noise.shape), np.zeros(noise.shape)
    for place, parameter in enumerate(parameters):
        if parameter.order and parameter.kind != "mean":
            # A unique path that changed sign within the data would put a pole of the likelihood in the way.
            width = 0.3 if sign_changes or sources.get(parameter.ends[1], "E") != "E" else 0.02
            additions[place] = width * (noise[place] + 0.01) / parameter.order**2
        elif parameter.kind not in ("threshold", "step"):
            factors[place] = np.exp(noise[place] * (0.2 if parameter.kind == "covariance" else 0.7))
            if parameter.kind in ("loading", "regression", "root") and np.isinf(structure.lower[place]):
                factors[place, noise[place - 1] > 0.8] *= -1
    return factors, additions


class Starts:
    """`size` is each parameter's natural size. Calling gives starting values, the first column the likeliest."""

    def __init__(self, structure: Structure, observations: Observations) -> None:
        table = self._table = structure.table
        self._structure, self._observations = structure, observations
        columns = observations.centred[:, sampled := slice(None, None, -(-len(observations.traits) // _SAMPLE))]
        count, traits = len(table.observed), [variable.trait for variable in table.observed]
        products, same = columns @ columns.T / columns.shape[1], np.equal.outer(traits, traits)
        variances = same @ products.diagonal()[:count] / (same @ observations.seen[sampled].mean(axis=0) + 1e-9)
        known = {
            variable.name: self._sd(variable.name, own) for variable, own in zip(table.observed, variances, strict=True)
        }
        known |= {
            c.name: own**0.5 or 1.0 for c, own in zip(table.covariates, products.diagonal()[count + 1 :], strict=True)
        }
        self._correlation = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()) + 1e-300)
        self._first: dict[str, str] = {}
        self._parts: Counter[str] = Counter()
        for row in table.group_rows(0):
            if row.value and (row.op == "=~" or (row.op == "~~" and row.lhs == row.rhs)):
                self._parts[row.ends[0]] += 1
                if row.op == "=~":
                    self._first.setdefault(row.lhs, row.rhs)
        self._spread = _spreads(table, known, self._parts)
        self.plain_size, self._likely = np.array([self._guess(parameter) for parameter in table.parameters]).T
        self.size = self.plain_size ** (1 + structure.squared)

    def size_of(self, parameter: Parameter) -> float:
        return self._guess(parameter)[0]

    def _sd(self, variable: str, variance: float) -> float:
        return variance**0.5 or 1.0

    def _share(self, variable: str) -> float:
        """The likely share of each source in a variable."""
        return 1 / max(self._parts[variable], 1)

    def _guess(self, parameter: Parameter) -> tuple[float, float]:
        """A parameter's size, and its likely value in units of that size."""
        to, origin = parameter.ends
        own, other = self._spread.get(to, 1.0), self._spread.get(origin, 1.0)
        share, likeness = self._share(to), self._likeness(to, self._first.get(origin, origin))
        size, likely = {
            "loading": (own / other, share**0.5 * likeness),
            "regression": (own / other, 0.1 if to in self._structure.observed else 0.5),
            "variance": (own * own, share),
            "covariance": (own * other, 0.1 * likeness),
            "root": (own, share**0.5 * (1.0 if to == origin else 0.2)),
            "mean": (own, 0.0),
            "slope": (own / other, 0.0),
        }.get(parameter.kind, (1.0, parameter.start or 0.0))
        return size, 0.0 if parameter.order else likely

    def _likeness(self, first: str, second: str) -> float:
        """The correlation of two observed variables, kept away from zero; 1 for anything else."""
        names = self._structure.observed
        if first not in names or second not in names:
            return 1.0
        correlation = self._correlation[names.index(first), names.index(second)]
        return float(np.copysign(max(abs(correlation), 0.2), correlation))

    def __call__(self, count: int, written: bool = True, sign_changes: bool = False) -> Array:
        """Starting values (P, count), the same in every run. `written` lets the first use the syntax's own.

        `sign_changes` lets a parametric model's unique paths change sign within the data.
        """
        structure = self._structure
        factors, additions = _scatter(structure, count, sign_changes)
        theta = (self._likely[:, None] * factors + additions) * self.plain_size[:, None]
        for place, parameter in enumerate(self._table.parameters):
            if parameter.anchored:
                theta[place] = (parameter.start or 0.0) + 0.02 * theta[place] * (1 if parameter.lower == 0 else -1)
            if written and parameter.start is not None:
                theta[place, 0] = parameter.start
        theta[structure.squared] **= 2
        return self._placed(theta)

    def _inside(self, theta: Array) -> Array:
        lower, upper = self._structure.lower[:, None], self._structure.upper[:, None]
        room = np.minimum(upper - lower, self.size[:, None]) / 20
        return np.clip(theta, lower + room, upper - room)

    def _placed(self, theta: Array) -> Array:
        """Starts within the bounds, and with the sample's means."""
        structure = self._structure
        return np.clip(self.shifted(self._inside(theta), None), structure.lower[:, None], structure.upper[:, None])

    def shifted(self, theta: Array, shift: Array | None) -> Array:
        """`theta` with its intercepts moved so that the means change by `shift` (sexes × groups × variables, fits),
        as far as the model lets them. Without a shift, the means move to the sample's."""
        structure, by_sex = self._structure, self._table.sex_parameters if shift is not None else ()
        movable = np.flatnonzero(
            [(p.kind in ("mean", "threshold") and not p.order) or p.name in by_sex for p in self._table.parameters]
        )
        if not movable.size:
            return theta
        function, groups = structure.intercepts, len(self._table.kins) * len(structure.sexes)
        spreads = np.array([self._spread[name] for name in structure.observed] * groups)[:, None]
        inputs = np.append(self._observations.centres, np.zeros(len(self._table.inputs)))
        point = Function.point(np.nan_to_num(theta), inputs[:, None])[:, 0]
        wanted = -function.value(point) if shift is None else shift
        design = np.nan_to_num(function.jacobian(point)[:, movable] * self.size[movable, None] / spreads[:, None])
        moves = np.linalg.pinv(np.moveaxis(design, -1, 0)) @ (wanted / spreads).T[:, :, None]
        theta = theta.copy()
        theta[movable] += moves[..., 0].T * self.size[movable, None]
        return theta
