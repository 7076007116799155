"""What the pairs of a sample cannot show, and pairs that are alike in the wrong order."""

from itertools import combinations

import numpy as np

from ..engine.observations import Observations
from ..engine.starts import Starts
from ..engine.structure import compiled
from ..errors import DataError, listing
from ..specification.table import PairTable
from ..support import Array, rows_of
from ..support.linalg import triangle

_BEYOND_CHANCE = 3.3  # standard errors, which one sample in 2,000 passes if the twins are equally alike
_FAR = 0.1  # in a twin correlation
_FEWEST = 20  # complete pairs
_MOST = 20_000  # pairs that are looked at


def gaps(table: PairTable, observations: Observations) -> str:
    """What missing values keep from being seen together, in words; or nothing."""
    seen, found = observations.seen, []
    for kin, chances in zip(table.kins, observations.chances.T, strict=True):
        lacking = [table.observed[both[0]].trait for both in table.twins if not chances @ seen[:, both].all(axis=1)]
        found += [f"no {kin.name} pair is complete for {listing(lacking)}"] * bool(lacking)
    for first, second in combinations(table.traits, 2):
        own = [seen[:, [variable.trait == trait for variable in table.observed]] for trait in (first, second)]
        if not any((a & b).any() for a, b in zip(own[0].T, own[1].T, strict=False)):
            where = " in one person" * bool(np.any(own[0].any(axis=1) & own[1].any(axis=1)))
            found.append(f"{first} and {second} are never observed together{where}")
    if (siblings := table.members > 2).any() and not seen[:, siblings].any():
        found.append("no sibling has a value")
    return "; ".join(found[:6])


def _correlation(traits: Array, rows: Array, twins: list[list[int]]) -> tuple[float, float]:
    """The traits' mean twin correlation, with far values drawn in, and its variance."""
    pairs = rows_of(traits, rows[:: len(rows) // _MOST + 1]).T[np.array(twins)]  # (traits, twins, pairs)
    complete = ~np.isnan(pairs).any(axis=1, keepdims=True)
    if not (enough := np.count_nonzero(complete, axis=(1, 2)) >= _FEWEST).any():
        return np.nan, np.nan
    share = complete[enough] / np.count_nonzero(complete[enough], axis=2, keepdims=True)

    def standardised(values: Array) -> Array:
        values = values - np.vecdot(values, share).mean(axis=1)[:, None, None]
        variance = np.vecdot(np.square(values), share).mean(axis=1)[:, None, None]
        return values / np.sqrt(np.where(variance > 0, variance, 1))

    first, second = standardised(standardised(np.nan_to_num(pairs[enough])).clip(-3, 3)).swapaxes(0, 1)
    values = np.vecdot(first * second, share[:, 0])
    influences = ((first * second - values[:, None] * (first**2 + second**2) / 2) * share[:, 0]).T
    # Where no pair happens to be concordant the influences are too small, so normal theory's variance is the least.
    least = (1 - np.mean(values) ** 2) ** 2 / np.count_nonzero(influences) if influences.any() else np.inf
    return float(np.mean(values)), max(float(np.square(influences.sum(axis=1)).sum()) / len(values) ** 2, least)


def _closest_groups(table: PairTable, observations: Observations) -> Array:
    """The groups whose twins a script makes more alike than the others', whatever its estimates."""
    structure = compiled(table)
    point = np.append(Starts(structure, observations)(1, written=False), observations.centres)[:, None]
    cells = [triangle(len(table.observed))[2][i, j] for i, j in table.twins]
    if len({tuple(function.outputs[cell].symbols for cell in cells) for function in structure.moments}) > 1:
        return np.ones(len(table.kins), dtype=bool)  # the groups have parameters of their own, and so no order
    with np.errstate(all="ignore"):
        covariances = np.array([function.value(point)[cells, 0] for function in structure.moments])
        return np.nan_to_num(covariances / covariances.max(axis=0)).mean(axis=1) > 0.85


def refuse_reversed(table: PairTable, observations: Observations) -> None:
    """Stop if the pairs that should be less alike are far more so, as when MZ and DZ are mixed up."""
    if not (twins := table.twins):
        return
    zygosity, names = (np.array([getattr(kin, field) for kin in table.kins]) for field in ("zygosity", "name"))
    cases = [(zygosity == "MZ", zygosity == "DZ", "Check the zygosity codes, and `mz=` and `dz=`")]
    if table.whole_pair:
        closest = _closest_groups(table, observations)
        cases.append((closest, ~closest, "The script has it the other way round: list `groups` as in its c(...)"))
    likely = observations.chances.T > 0.8
    for closer, further, remedy in cases:
        (high, high_variance), (low, low_variance) = (
            _correlation(observations.traits, np.flatnonzero(likely[own].any(axis=0)), twins)
            for own in (closer, further)
        )
        if low - high > max(_FAR, _BEYOND_CHANCE * np.sqrt(high_variance + low_variance)):
            raise DataError(
                f"{listing(names[further])} pairs are far more alike (r = {low:.2f}) than {listing(names[closer])} "
                f"pairs ({high:.2f}). {remedy}. If all is as it should be, confirm it with `trust_zygosity=True`."
            )
