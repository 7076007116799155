"""The parameter table: a whole pair's model, group by group. Both syntaxes lead to it; all else reads it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..support import Array
from ..syntax.algebra import Poly, Substitution


@dataclass(frozen=True)
class Kin:
    """A group of pairs: how much of each source its two members share, their sexes if these matter, and their
    zygosity if they are twins who all have the same."""

    name: str
    additive: float = 0.5
    dominant: float = 0.25
    shared: float = 1.0
    twin: float = 0.0
    sexes: str = ""
    zygosity: str = ""

    def sharing(self, source: str) -> float:
        return {"A": self.additive, "D": self.dominant, "C": self.shared, "T": self.twin, "E": 0.0}[source]


MZ = Kin("MZ", 1.0, 1.0, twin=1.0, zygosity="MZ")
DZ = Kin("DZ", twin=1.0, zygosity="DZ")
SIBLINGS = Kin("siblings")
BY_SEX = (
    replace(MZ, name="MZF", sexes="FF"),
    replace(MZ, name="MZM", sexes="MM"),
    replace(DZ, name="DZF", sexes="FF"),
    replace(DZ, name="DZM", sexes="MM"),
    replace(DZ, name="DZOS", sexes="FM"),
)


@dataclass(frozen=True)
class Variable:
    """A column of the model. `member` is 1 or 2 for a twin, more for a sibling, and 0 for the pair.

    A dummy column of a categorical covariate has the category as its `level`.
    """

    name: str
    trait: str
    member: int
    level: str | None = None


@dataclass(frozen=True)
class Covariate:
    """How the data hold a covariate: for each twin or for the pair, and its categories after the first."""

    per_member: bool = False
    levels: tuple[str | None, ...] = (None,)


@dataclass(frozen=True)
class SexCoding:
    """The covariate that gives each sex its own mean, and its value for each."""

    covariate: str
    names: tuple[str, str]
    values: tuple[float, float]


def value_of(covariate: Variable) -> str:
    """The symbol that stands for a pair's value of a covariate."""
    return f"\1value {covariate.name}"


@dataclass(frozen=True)
class Layout:
    """What the data add to a model: their kinds of pair, their covariates and their sexes.

    A simulation sets every label itself, so it does without the roots that keep matrices `definite`.
    """

    kins: tuple[Kin, ...] = (MZ, DZ)
    covariates: tuple[tuple[str, Covariate], ...] = ()
    definite: bool = True
    sex: SexCoding | None = None

    def covariate(self, name: str) -> Covariate:
        return dict(self.covariates).get(name, Covariate())


@dataclass(frozen=True)
class Row:
    """One cell in one group. `op` is =~, ~, ~~, ~1 (intercept), | (threshold) or ~*~ (scale factor)."""

    group: int
    lhs: str
    op: str
    rhs: str
    value: Poly

    @property
    def ends(self) -> tuple[str, str]:
        """The variable that the cell points to, and the one it comes from."""
        return (self.rhs, self.lhs) if self.op == "=~" else (self.lhs, self.rhs)


@dataclass(frozen=True)
class Parameter:
    """A free parameter. Its `kind` and `ends` (as in `Row.ends`) give it a natural size and a start.

    Kinds: loading, regression, variance, covariance, root (of a covariance matrix), mean, slope (on a
    covariate), threshold, step (to the next threshold) and unit (no dimension). In a parametric model,
    the parameter multiplies these `powers` of the moderators. A `square` path is estimated as its square. A `margin`
    is by how much an inequality holds. All starts of one that is `anchored` lie near its own, where constraints hold.
    """

    name: str
    kind: str
    ends: tuple[str, str]
    lower: float = -math.inf
    upper: float = math.inf
    start: float | None = None
    powers: tuple[int, ...] = ()
    square: bool = False
    margin: bool = False
    anchored: bool = False

    @property
    def order(self) -> int:
        return sum(self.powers)

    @property
    def location(self) -> bool:
        """Whether it belongs to the means or thresholds, and not to the covariances."""
        return self.kind in ("mean", "slope", "threshold", "step")


@dataclass(frozen=True)
class Constraint:
    """That a polynomial in the labels is zero, or as an `inequality` not negative."""

    value: Poly
    inequality: bool
    text: str


@dataclass(frozen=True)
class PairTable:
    """`labels` are polynomials in the free `parameters` and `inputs`; `definitions`, in the labels.

    The inputs are each member's values of so many `moderators`. A `moderating` trait is the others' moderator.
    """

    kins: tuple[Kin, ...]
    observed: tuple[Variable, ...]
    covariates: tuple[Variable, ...]
    rows: tuple[Row, ...]
    parameters: tuple[Parameter, ...]
    labels: tuple[tuple[str, Poly], ...]
    definitions: tuple[tuple[str, Poly], ...] = ()
    sources: tuple[tuple[str, str], ...] = ()
    inputs: tuple[str, ...] = ()
    whole_pair: bool = False
    saturated: bool = False  # its definitions are then the twin correlations
    sex: SexCoding | None = None
    moderators: int = 1
    moderating: str = ""
    standardised: tuple[str, ...] = ()  # traits whose variance is 1 by convention
    constraints: tuple[Constraint, ...] = ()  # those that can be solved only once there are data
    decomposed: bool = True  # whether the sources' variances mean anything
    has_means: bool = True
    parametric: bool = False  # whether its paths will be made functions of a moderator

    @cached_property
    def traits(self) -> list[str]:
        return list(dict.fromkeys(variable.trait for variable in self.observed))

    @cached_property
    def named(self) -> dict[Poly, str]:
        """The first label of each value that is not fixed."""
        return {value: name for name, value in reversed(self.labels) if value.number is None}

    @cached_property
    def member(self) -> dict[str, int]:
        return {variable.name: variable.member for variable in self.observed}

    @cached_property
    def members(self) -> Array:
        return np.array([variable.member for variable in self.observed])

    @cached_property
    def twins(self) -> list[list[int]]:
        """The places of twins 1 and 2 of each trait that has both."""
        place = {(variable.trait, variable.member): i for i, variable in enumerate(self.observed)}
        return [[place[t, 1], place[t, 2]] for t in self.traits if (t, 1) in place and (t, 2) in place]

    @cached_property
    def thresholds(self) -> dict[str, int]:
        """How many each ordinal variable has."""
        return {
            row.lhs: int(row.rhs) for row in sorted((r for r in self.rows if r.op == "|"), key=lambda r: int(r.rhs))
        }

    def variables_of(self, trait: str) -> Array:
        return np.array([variable.trait == trait for variable in self.observed])

    @cached_property
    def swapped(self) -> Array:
        """The order of the variables in which twins 1 and 2 have changed places."""
        order = np.arange(len(self.observed))
        for both in self.twins:
            order[both] = both[::-1]
        return order

    @cached_property
    def swapped_covariates(self) -> Array:
        """The same of the covariates."""
        place = {(own.trait, own.level, own.member): number for number, own in enumerate(self.covariates)}
        return np.array(
            [place.get((*key[:2], {1: 2, 2: 1}.get(key[2], -1)), own) for key, own in place.items()], dtype=int
        )

    @cached_property
    def is_mz(self) -> Array:
        return np.array([kin.zygosity == "MZ" for kin in self.kins])

    @cached_property
    def latent(self) -> list[str]:
        known = {variable.name for variable in self.observed + self.covariates}
        ends = (end for row in self.rows if row.op in ("=~", "~", "~~") for end in (row.lhs, row.rhs))
        return [name for name in dict.fromkeys(ends) if name not in known]

    @cached_property
    def sex_columns(self) -> list[Variable]:
        """The covariates that hold the members' sexes."""
        return [covariate for covariate in self.covariates if self.sex and covariate.trait == self.sex.covariate]

    @cached_property
    def sex_parameters(self) -> frozenset[str]:
        """The slopes on sex."""
        columns = {covariate.name for covariate in self.sex_columns}
        return frozenset(p.name for p in self.parameters if p.kind == "slope" and p.ends[1] in columns)

    @property
    def named_sources(self) -> dict[str, str]:
        """The source of each factor that has one, if the model's variances are split by those."""
        return dict(self.sources) if self.decomposed else {}

    @cached_property
    def own_variances(self) -> dict[tuple[int, str], Poly]:
        """The variance of each disturbance, by group and variable."""
        return {(row.group, row.lhs): row.value for row in self.rows if row.op == "~~" and row.lhs == row.rhs}

    def group_rows(self, group: int) -> list[Row]:
        return [row for row in self.rows if row.group == group]

    @cached_property
    def reach(self) -> dict[str, set[str]]:
        """For each variable, the observed variables that it is or that its paths lead to."""
        causes: dict[str, set[str]] = {}
        for row in self.rows:
            if row.op in ("=~", "~") and row.value:
                causes.setdefault(row.ends[0], set()).add(row.ends[1])
        reach: dict[str, set[str]] = {name: set() for name in self.latent + [c.name for c in self.covariates]}
        for variable in self.observed:
            waiting = [variable.name]
            while waiting:
                name = waiting.pop()
                if variable.name not in reach.setdefault(name, set()):
                    reach[name].add(variable.name)
                    waiting += causes.get(name, ())
        return reach

    def in_moderator(self, name: str) -> bool:
        """Whether a variable is the `moderating` trait, or has a path that leads to it."""
        return any(v.trait == self.moderating and v.name in self.reach.get(name, ()) for v in self.observed)

    @cached_property
    def reached(self) -> Array:
        """Which covariates lead to each observed variable: (variables, covariates)."""
        return np.array([[v.name in self.reach[c.name] for c in self.covariates] for v in self.observed], dtype=bool)

    def replacing(
        self, values: Mapping[str, Poly], new: Iterable[Parameter] = (), squares: Iterable[str] = ()
    ) -> PairTable:
        """The table with some free parameters, or their `squares`, as polynomials in the others and in `new` ones."""
        rooted, replaced = Substitution({}, squares), Substitution(values)

        def substitute(value: Poly) -> Poly:
            return replaced(rooted(value))

        return replace(
            self,
            rows=tuple(replace(row, value=substitute(row.value)) for row in self.rows),
            labels=tuple((name, substitute(value)) for name, value in self.labels),
            parameters=(*(p for p in self.parameters if p.name not in values), *new),
        )
