"""Twins drawn from any model, returned with the truth."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from .. import limits
from ..data.twin_data import TwinData
from ..engine.structure import Structure, compiled
from ..errors import SettingError, choose, listing
from ..sample.moderators import moderator_names
from ..specification.model import TwinModel
from ..specification.table import BY_SEX, DZ, MZ, Layout, PairTable
from ..support import Array, checked, chunks, listed
from ..support.linalg import triangle
from ..syntax.spelling import Meaning, spelled
from .functions import Truth, cornish_fisher, evaluate
from .true_model import TrueModel


@dataclass
class Simulation:
    """`frame` has a row per pair, and `data` is the same as `TwinData`."""

    frame: pd.DataFrame
    _options: dict[str, Any]
    _truth: Callable[[Array], pd.DataFrame]
    _grid: Array

    @cached_property
    def data(self) -> TwinData:
        return TwinData(self.frame, double_entered=False, real_values=True, trust_zygosity=True, **self._options)

    @cached_property
    def truth(self) -> pd.DataFrame:
        """The true components and definitions over the moderator's range, before any kurtosis is added."""
        return self.truth_at(self._grid)

    def truth_at(self, targets: Any) -> pd.DataFrame:
        """The same at these values of the moderator, or pairs of values of two."""
        return self._truth(np.asarray(targets, dtype=float).reshape(-1, self._grid.shape[1]))

    def __repr__(self) -> str:
        return f"<Simulation: {len(self.frame):,} pairs with {listing(self.frame.columns)}>"


def _groups(
    structure: Structure, pairs: int, mz_share: float, random: np.random.Generator
) -> tuple[Array, list[Meaning]]:
    """Each pair's group, in fixed proportions, and what the groups' names mean."""
    meanings = [meaning for kin in structure.table.kins if (meaning := spelled(kin.name))]
    if len(meanings) < len(structure.table.kins):
        raise SettingError(
            "To simulate, name the model's groups by their zygosity, such as MZ and DZ, or MZF and DZOS."
        )
    is_mz = np.array([meaning.kind == "MZ" for meaning in meanings])
    sizes = np.array([2.0 if meaning.sexes == "OS" else 1.0 for meaning in meanings])
    shares = np.where(is_mz, mz_share / max(sizes @ is_mz, 1), (1 - mz_share) / max(sizes @ ~is_mz, 1)) * sizes
    group = np.searchsorted(np.cumsum(shares / shares.sum()), (np.arange(pairs) + 0.5) / pairs)
    return random.permutation(group), meanings


def _moderators(
    table: PairTable, group: Array, count: int, distribution: Any, likeness: Sequence[float] | None, normal: Array
) -> Array:
    """Each member's own values (pairs, members, moderators), from `normal` draws for the family and for each."""
    if len(given := [limits.number("A twin correlation", r, 0, 1) for r in listed(likeness)]) != 2:
        raise SettingError("`moderator_correlations` are the moderator's MZ and DZ correlations, as in (0.6, 0.4).")
    mz, dz = given
    if dz > mz:
        raise SettingError("The moderator's MZ correlation comes first, and cannot be less than the DZ one.")
    # Siblings are as alike as DZ twins, and MZ twins share a further part.
    twins = table.is_mz[group, None, None] * (np.arange(normal.shape[1] - 2) < 2)[:, None] * (mz - dz)
    own = dz**0.5 * normal[:, :1] + twins**0.5 * normal[:, 1:2] + (1 - dz - twins) ** 0.5 * normal[:, 2:]
    if isinstance(distribution, str):
        return own if distribution == "normal" else (ndtr(own) - 0.5) * 12**0.5
    return np.stack(
        [np.quantile(distribution[:, n], ndtr(own[..., n]), method="inverted_cdf") for n in range(count)], 2
    )


def _distribution(given: Any, count: int) -> Any:
    if isinstance(given, str):
        return choose("distribution", given, ["normal", "uniform"])
    with suppress(TypeError, ValueError):
        if (values := np.asarray(given, dtype=float)).size and values.shape[1:] == (2,) * (count - 1):
            return values.reshape(len(values), count)
    raise SettingError(
        "The `distribution` is 'normal', 'uniform', or values to draw from: a column for each moderator."
    )


def _shared_moderators(distribution: Any, shape: tuple[int, int], random: np.random.Generator) -> Array:
    if not isinstance(distribution, str):
        return random.choice(distribution, shape[0])
    return random.standard_normal(shape) if distribution == "normal" else random.uniform(-(3**0.5), 3**0.5, shape)


def _draw(
    structure: Structure, point: Array, group: Array, covariates: Array, normal: Array
) -> tuple[Array, Array, Array]:
    """Each pair's means, deviations from them, and covariance matrix, from standard `normal` draws.

    A moderating trait comes first in the Cholesky factor, so its values do not depend on the other traits' paths.
    """
    order = np.argsort([v.trait != structure.table.moderating for v in structure.table.observed], kind="stable")
    size = len(structure.observed)
    moments = np.empty((len(structure.moments[0].outputs), len(group)))
    for number, function in enumerate(structure.moments):
        moments[:, group == number] = function.value(point[:, group == number])
    covariance = np.moveaxis(moments[triangle(size)[2]], -1, 0)
    try:
        factors = np.linalg.cholesky(covariance[:, order[:, None], order])
    except np.linalg.LinAlgError:
        raise SettingError(
            "These true values imply a covariance matrix that is not positive definite. Is E above zero?"
        ) from None
    slopes = moments[size * (size + 1) // 2 :].reshape(size, -1, len(group))
    means = slopes[:, 0].T + np.einsum("vcn,nc->nv", slopes[:, 1:], covariates)
    return means, np.einsum("nvw,nw->nv", factors, normal)[:, np.argsort(order)], covariance


def _add_kurtosis(
    structure: Structure, deviations: Array, covariance: Array, of_traits: float, of_differences: float
) -> None:
    """The two transformations of Benyamin et al. (2006), in place."""
    if k := cornish_fisher(of_traits):
        deviations *= (1 + k * (deviations**2 / np.einsum("nvv->nv", covariance) - 3)) / np.sqrt(1 + 6 * k * k)
    for i, j in structure.table.twins if (k := cornish_fisher(of_differences)) else ():
        variance = covariance[:, i, i] + covariance[:, j, j] - 2 * covariance[:, i, j]
        deviations[:, [i, j]] *= (1 + k * ((deviations[:, i] - deviations[:, j]) ** 2 / variance - 3))[:, None]


def _cuts(thresholds: Any, traits: Sequence[str]) -> dict[str, Array]:
    """The sorted thresholds of each trait that has some."""
    given = thresholds if isinstance(thresholds, Mapping) else dict.fromkeys(traits, thresholds)
    cuts = {
        choose("trait", t, traits): [limits.number("A threshold", c, -1e100, 1e100) for c in listed(own)]
        for t, own in given.items()
    }
    return {trait: np.sort(own) for trait, own in cuts.items() if own}


def _sexes(meanings: list[Meaning], group: Array, random: np.random.Generator) -> Array:
    """Each twin's sex: that of the group if it has one, and otherwise at random."""
    sexes = np.array(["F", "M"])[random.integers(2, size=(len(group), 2))]
    for number, meaning in enumerate(meanings):
        own = group == number
        if meaning.sexes or meaning.kind == "MZ":
            sexes[own] = list(meaning.sexes.replace("OS", "FM")) if meaning.sexes else sexes[own, :1]
    return sexes


@checked
def simulate(
    model: TwinModel,
    parameters: Mapping[str, Truth],
    pairs: int = 1000,
    *,
    moderator: str | Sequence[str] = "m",
    distribution: str | Sequence[Any] = "normal",
    moderator_correlations: Sequence[float] | None = None,
    main_effect: Truth = 0.0,
    effect: float = 0.0,
    mz_share: float = 0.5,
    missing: float = 0.0,
    hide_zygosity: bool = False,
    sexes: bool = False,
    thresholds: float | Sequence[float] | Mapping[str, Any] | None = None,
    rescale: Truth | None = None,
    kurtosis: float = 0.0,
    difference_kurtosis: float = 0.0,
    seed: int = 1,
) -> Simulation:
    """Draw twin pairs from a model whose parameters may depend on a moderator.

    Parameters
    ----------
    model, pairs, seed
        The model, the number of pairs, and the seed of the draws.
    parameters
        A true value for each label: a number, a function of the moderator, or a formula such as
        "sqrt(0.4) + 0.15*m". A source with one parameter can be given as a variance, as in {"A": 0.4}. Means and
        slopes are 0 unless given. Covariates are standard normal.
    moderator, distribution
        The moderator's name, or a list of two; and "normal" or "uniform" (mean 0, SD 1), or values to draw it from.
        The name of the model's first trait gives Purcell's bivariate model.
    moderator_correlations
        The moderator's MZ and DZ correlations. Each twin then has their own value, which their paths follow.
    main_effect
        The moderator's slope in every trait's mean, or a function or formula for that mean.
    effect
        A number that formulas can use as `effect`, and functions as their last argument.
    mz_share, missing
        The share of MZ pairs, and of trait values missing at random.
    hide_zygosity, sexes
        Leave out the zygosity column, and give `p_mz` its true value; add the twins' sexes.
    thresholds
        Cut the traits into ordered categories 0, 1, ... at these values; or some traits, each at its own.
    rescale
        A function or formula of `y` that turns the other traits into their scores, such as "exp(0.4*y)". The truth is
        that of `y`. Scores then stop at the model's `floor` and `ceiling`.
    kurtosis, difference_kurtosis
        Excess kurtosis of the traits, or of the pair differences within zygosity.

    Returns
    -------
    Simulation
        With the pairs as `frame` and as `data`, and the true components as `truth` and `truth_at(targets)`.

    Examples
    --------
    >>> import losem_sem as ls
    >>> twins = ls.simulate(ls.model("ace", "y"), {"a": "0.6 + 0.2*m", "c": 0.5, "e": 0.5}, pairs=500)
    >>> twins.truth_at([1.0]).query("quantity == 'A'").estimate.round(2).item()
    0.64
    """
    random = np.random.default_rng(limits.whole("seed", seed, 0, limits.SEED))
    moderators, table = (
        moderator_names(moderator),
        model.table(Layout(BY_SEX if model.by_sex else (MZ, DZ), definite=False)),
    )
    if moderators == (table.traits[0],) and len(table.traits) > 1:
        if (
            moderator_correlations
            or table.traits[0] in _cuts(thresholds, table.traits)
            or kurtosis
            or difference_kurtosis
        ):
            raise SettingError(
                "A moderating trait comes from the normal model. Leave thresholds, kurtosis and its correlations out."
            )
        table = replace(table, moderating=table.traits[0])
    structure, names = compiled(table), [variable.name for variable in table.observed]
    pairs = limits.whole("pairs", pairs, 2, 2 * limits.SIMULATED_PAIRS // len(names))
    mz_share, missing = limits.number("mz_share", mz_share, 0, 1), limits.number("missing", missing, 0, 0.99)
    for name in {*names, *table.traits, "zygosity", "effect"}.intersection(moderators) - {table.moderating}:
        raise SettingError(f"The moderator cannot be called '{name}'. Give it another name with `moderator=`.")
    cuts = _cuts(thresholds, table.traits)

    # The moderators (pairs, people, moderators), groups and covariates.
    true, distribution = (
        TrueModel(structure, parameters, main_effect, moderators, effect),
        _distribution(distribution, len(moderators)),
    )
    values, members = _shared_moderators(distribution, (pairs, len(moderators)), random)[:, None], table.members.max()
    group, meanings = _groups(structure, pairs, mz_share, random)
    if table.moderating:
        values = np.zeros((pairs, members, 1))
    elif moderator_correlations is not None:
        normal = random.standard_normal((pairs, 2 + members, len(moderators)))
        values = _moderators(table, group, len(moderators), distribution, moderator_correlations, normal)
    shared = dict(zip(moderators, values[:, :2].mean(axis=1).T, strict=True))
    covariates = {
        c.name: shared[c.name] if c.name in shared else random.standard_normal(pairs) for c in table.covariates
    }

    # The traits. One that moderates is drawn first, and the others given it.
    design, traits = np.array(list(covariates.values())).reshape(-1, pairs).T, np.empty((pairs, len(names)))
    first = np.array([variable.trait == table.moderating for variable in table.observed])
    for rows in chunks(pairs, 2_000_000 // len(names) ** 2):
        normal = random.standard_normal(traits[rows].shape)
        if table.moderating:
            values[rows, :, 0] = np.add(*_draw(*true.point(values[rows]), group[rows], design[rows], normal)[:2])[
                :, first
            ]
        means, deviations, covariance = _draw(*true.point(values[rows]), group[rows], design[rows], normal)
        _add_kurtosis(structure, deviations, covariance, kurtosis, difference_kurtosis)
        traits[rows] = means + deviations + true.main_effects(values[rows])
        if table.moderating and not np.allclose(traits[rows][:, first], values[rows, :, 0]):
            raise SettingError(f"The true values of {table.moderating}'s own paths and mean cannot depend on it.")
    for trait in table.traits[bool(table.moderating) :]:
        own = traits[:, (used := table.variables_of(trait))]
        if trait not in cuts and rescale is not None:
            own = evaluate("rescale", rescale, ["y"], own.reshape(-1, 1), effect).reshape(own.shape)
        traits[:, used] = np.searchsorted(cuts[trait], own) if trait in cuts else own.clip(*model.limits(trait))
    traits[random.random(traits.shape) < missing] = np.nan
    suffixes = [f"_T{member + 1}" for member in range(members)] if values.shape[1] > 1 else [""]
    moderating = {name + end: values[:, m, n] for n, name in enumerate(moderators) for m, end in enumerate(suffixes)}
    frame = pd.DataFrame(traits, columns=names).assign(**covariates | ({} if table.moderating else moderating))
    for variable in (variable for variable in table.observed if len(cuts.get(variable.trait, ())) > 1):
        categories = pd.CategoricalDtype(np.arange(len(cuts[variable.trait]) + 1.0), ordered=True)
        frame[variable.name] = frame[variable.name].astype(categories)
    if sexes or model.by_sex:
        frame[["sex_T1", "sex_T2"]] = _sexes(meanings, group, random)
    if not hide_zygosity:
        frame.insert(0, "zygosity", pd.Categorical.from_codes(group, [kin.name for kin in table.kins]))
    same_sex = 2 * mz_share / (1 + mz_share) if sexes or model.by_sex else mz_share
    axes = np.linspace(values.min(axis=(0, 1)), values.max(axis=(0, 1)), 201 if len(moderators) == 1 else 41).T
    truth, grid = (
        partial(true.table, list(cuts)),
        np.column_stack([*map(np.ravel, np.meshgrid(*axes, indexing="ij"))]),
    )
    return Simulation(frame, {"p_mz": same_sex} if hide_zygosity else {}, truth, grid)
