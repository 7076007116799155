"""Twins drawn from any model, returned with the truth."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..data.twin_data import TwinData
from ..engine.quantities import quantities
from ..engine.structure import Structure, compiled
from ..errors import SettingError, choose, listing, suggestion
from ..moderation.targets import Targets
from ..results.tables import identities, long_table
from ..specification.model import TwinModel
from ..specification.moderated import by_source
from ..specification.table import BY_SEX, DZ, MZ, Layout
from ..support import Array, checked, chunks, listed
from ..support.linalg import triangle
from ..syntax.spelling import Meaning, spelled
from .functions import Truth, cornish_fisher, evaluate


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

    def truth_at(self, targets: Sequence[float] | Array) -> pd.DataFrame:
        return self._truth(np.atleast_1d(np.asarray(targets, dtype=float)))

    def __repr__(self) -> str:
        return f"<Simulation: {len(self.frame):,} pairs with {listing(self.frame.columns)}>"


def _points(structure: Structure, parameters: Mapping[str, Truth], name: str, effect: float, values: Array) -> Array:
    """The structure's point at each value of the moderator. A source with one parameter can be given as a variance."""
    table = structure.table
    single = {source: names[0] for source, names in by_source(table).items() if len(names) == 1 and table.sources}
    kinds = {parameter.name: parameter.kind for parameter in table.parameters}
    point = np.zeros((len(structure.names) + len(structure.inputs), len(values)))
    for label, truth in parameters.items():
        if label not in kinds and label not in single:
            raise SettingError(f"The model has no free parameter '{label}'. {suggestion(label, [*kinds, *single])}")
        own = label if label in kinds else single[label]
        place, value = structure.names.index(own), evaluate(label, truth, name, values, effect)
        as_variance = label not in kinds and kinds[own] == "loading"
        if as_variance and (value < 0).any():
            raise SettingError(
                f"The variance {label} is negative at {name} = {values[value < 0][0]:.3g}. Give its path instead."
            )
        point[place] = value ** ((1 + structure.squared[place]) / (1 + as_variance))
    given = {single.get(label, label) for label in parameters} | set(parameters)
    if unset := [label for label, kind in kinds.items() if kind not in ("mean", "slope") and label not in given]:
        raise SettingError(f"Give a true value for {listing(unset, 20)}.")
    return point


def _main_effect(main_effect: Truth, moderator: str, effect: float, at: Array) -> Array:
    shape = evaluate("main_effect", main_effect, moderator, at, effect)
    return shape if callable(main_effect) or moderator in str(main_effect).replace("effect", "") else shape * at


def _truth(structure: Structure, points: partial[Array], trend: partial[Array], cut: bool, at: Array) -> pd.DataFrame:
    items = quantities(structure)
    found = items.values(points(at)) + items.of_kind("mean")[:, None] * trend(at)
    shown = ~items.of_kind("label", "path", "square", *["variance", "mean"] * cut)
    return long_table(identities(items, shown), Targets.of(at), {"estimate": found[shown]})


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


def _draw(
    structure: Structure, point: Array, group: Array, covariates: Array, random: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Each pair's means, normal deviations from them, and covariance matrix."""
    size = len(structure.observed)
    moments = np.empty((len(structure.moments[0].outputs), len(group)))
    for number, function in enumerate(structure.moments):
        moments[:, group == number] = function.value(point[:, group == number])
    covariance = np.moveaxis(moments[triangle(size)[2]], -1, 0)
    try:
        factors = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        raise SettingError(
            "These true values imply a covariance matrix that is not positive definite. Is E above zero?"
        ) from None
    slopes = moments[size * (size + 1) // 2 :].reshape(size, -1, len(group))
    means = slopes[:, 0].T + np.einsum("vcn,nc->nv", slopes[:, 1:], covariates)
    return means, np.einsum("nvw,nw->nv", factors, random.standard_normal((len(group), size))), covariance


def _add_kurtosis(
    structure: Structure, deviations: Array, covariance: Array, of_traits: float, of_differences: float
) -> None:
    """The two transformations of Benyamin et al. (2006), in place."""
    if k := cornish_fisher(of_traits):
        deviations *= (1 + k * (deviations**2 / np.einsum("nvv->nv", covariance) - 3)) / np.sqrt(1 + 6 * k * k)
    for i, j in structure.table.twins if (k := cornish_fisher(of_differences)) else ():
        variance = covariance[:, i, i] + covariance[:, j, j] - 2 * covariance[:, i, j]
        deviations[:, [i, j]] *= (1 + k * ((deviations[:, i] - deviations[:, j]) ** 2 / variance - 3))[:, None]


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
    moderator: str = "m",
    distribution: str | Sequence[float] = "normal",
    main_effect: Truth = 0.0,
    effect: float = 0.0,
    mz_share: float = 0.5,
    missing: float = 0.0,
    hide_zygosity: bool = False,
    sexes: bool = False,
    thresholds: float | Sequence[float] | None = None,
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
        The moderator's name; and "normal" or "uniform" (mean 0, SD 1), or values to draw it from.
    main_effect
        The moderator's slope in every trait's mean, or a function or formula for that mean.
    effect
        A number that formulas can use as `effect`, and functions as their second argument.
    mz_share, missing
        The share of MZ pairs, and of trait values missing at random.
    hide_zygosity, sexes
        Leave out the zygosity column, and give `p_mz` its true value; add the twins' sexes.
    thresholds
        Cut the traits into ordered categories 0, 1, ... at these values.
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
    structure = compiled(model.table(Layout(BY_SEX if model.by_sex else (MZ, DZ), definite=False)))
    table, names = structure.table, structure.observed
    pairs = limits.whole("pairs", pairs, 2, 2 * limits.SIMULATED_PAIRS // len(names))
    mz_share, missing = limits.number("mz_share", mz_share, 0, 1), limits.number("missing", missing, 0, 0.99)
    if moderator in (*names, *table.traits, "zygosity", "effect"):
        raise SettingError(f"The moderator cannot be called '{moderator}'. Give it another name with `moderator=`.")
    if not isinstance(distribution, str):
        values = random.choice(np.asarray(distribution, dtype=float), pairs)
    elif choose("distribution", distribution, ["normal", "uniform"]) == "normal":
        values = random.standard_normal(pairs)
    else:
        values = random.uniform(-(3**0.5), 3**0.5, pairs)
    cuts = np.sort([limits.number("A threshold", cut, -1e100, 1e100) for cut in listed(thresholds)])

    trend = partial(_main_effect, main_effect, moderator, effect)
    points = partial(_points, structure, parameters, moderator, effect)
    group, meanings = _groups(structure, pairs, mz_share, random)
    covariates = {c.name: values if c.name == moderator else random.standard_normal(pairs) for c in table.covariates}
    design, traits = np.array(list(covariates.values())).reshape(-1, pairs).T, np.empty((pairs, len(names)))
    for rows in chunks(pairs, 2_000_000 // len(names) ** 2):
        means, deviations, covariance = _draw(structure, points(values[rows]), group[rows], design[rows], random)
        _add_kurtosis(structure, deviations, covariance, kurtosis, difference_kurtosis)
        traits[rows] = means + deviations + trend(values[rows])[:, None]
    traits = np.searchsorted(cuts, traits).astype(float) if cuts.size else traits
    traits[random.random(traits.shape) < missing] = np.nan
    frame = pd.DataFrame(traits, columns=names).assign(**covariates | {moderator: values})
    if cuts.size > 1:
        frame[names] = frame[names].astype(pd.CategoricalDtype(np.arange(cuts.size + 1.0), ordered=True))
    if sexes or model.by_sex:
        frame[["sex_T1", "sex_T2"]] = _sexes(meanings, group, random)
    if not hide_zygosity:
        frame.insert(0, "zygosity", pd.Categorical.from_codes(group, [kin.name for kin in table.kins]))
    same_sex = 2 * mz_share / (1 + mz_share) if sexes or model.by_sex else mz_share
    truth, grid = (
        partial(_truth, structure, points, trend, bool(cuts.size)),
        np.linspace(values.min(), values.max(), 201),
    )
    return Simulation(frame, {"p_mz": same_sex} if hide_zygosity else {}, truth, grid)
