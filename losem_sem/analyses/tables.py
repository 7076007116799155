"""Fitted batches as long tables."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..arrays import Array
from ..engine.quantities import Quantities
from ..inference.covariance import effective_clusters
from ..inference.fits import Fits
from .privacy import withheld
from .sample import Sample

FEWEST_PAIRS = 20  # effective complete pairs of a kind, below which an estimate is marked sparse
_FEWEST_CASES = 10  # effective MZ or DZ twins outside an ordinal trait's commonest category
_FEWEST_DISCORDANT = 2
_FEWEST_CLUSTERS = 10
_STATUSES = ("ok", "sparse", "undefined", "not identified", "failed", "withheld")


def identities(items: Quantities, which: Array) -> dict[str, list[Any]]:
    """The columns that say which quantity a row is about. Definitions have no trait."""
    chosen = [item for item, wanted in zip(items, which, strict=True) if wanted]
    columns: dict[str, list[Any]] = {
        "trait": [item.trait or None for item in chosen],
        "other_trait": [item.other_trait or None for item in chosen],
        "group": [item.group or "all" for item in chosen],
        "quantity": [item.name for item in chosen],
    }
    if not any(item.other_trait for item in chosen):
        del columns["other_trait"]
    if not any(item.group for item in chosen):
        del columns["group"]
    return columns


@lru_cache(maxsize=256)
def _texts(entries: tuple[str | None, ...]) -> Any:
    return pd.Series(entries, dtype=object).infer_objects().array


def long_table(
    names: Mapping[str, list[Any]], targets: Array | None, values: Mapping[str, Any], order: Array | None = None
) -> pd.DataFrame:
    """A row for each target and quantity. `values` broadcast to (quantities, targets); `order` sorts the targets."""
    count, columns = len(next(iter(names.values()))), 1 if targets is None else len(targets)
    column = np.repeat(np.arange(columns) if order is None else order, count)
    row = np.tile(np.arange(count), columns)
    table: dict[str, Any] = {} if targets is None else {"target": targets[column]}
    table |= {name: _texts(tuple(entries)).take(row) for name, entries in names.items()}
    for name, value in values.items():
        flat = np.broadcast_to(value, (count, columns))[row, column]
        table[name] = _texts(_STATUSES).take(flat) if name == "status" else flat
    return pd.DataFrame(table, copy=False)


def counted(sample: Sample, fits: Fits) -> tuple[Fits, dict[str, Array]]:
    """The fits with those marked that have too few pairs of a kind; and (Σw)² / Σw², overall and by zygosity."""
    zygosities, seen = np.column_stack([sample.p_mz, 1 - sample.p_mz]), sample.observations.seen
    members = np.array([variable.member for variable in sample.table.observed])
    # Only pairs with both twins tell the sources apart. Where the sexes have their own, each needs such pairs.
    both = (seen @ (members == 1)) & (seen @ (members == 2)) | (2 not in members)
    kinds = sample.observations.chances if sample.model.by_sex else zygosities
    parts = [zygosities, kinds[:, kinds.any(axis=0)] * both[:, None]]
    if sample.categories:
        traits = sample.observations.traits
        cases = (seen & (traits != np.bincount(traits[traits >= 0].astype(int)).argmax())).sum(axis=1)
        parts += [zygosities * cases[:, None], zygosities * (np.abs(traits[:, :1] - traits[:, 1:]) > 0)]
    edges, features = np.cumsum([part.shape[1] for part in parts[:-1]]), np.hstack(parts)
    first, second = (
        np.split(each.sums(features.__getitem__)[:, 0], edges) for each in (fits.weights, fits.weights.squared())
    )
    second = [np.abs(part) + 1e-300 for part in second]
    counts = {"n_eff": first[0].sum(axis=0) ** 2 / second[0].sum(axis=0)}
    counts["n_eff_mz"], counts["n_eff_dz"] = first[0] ** 2 / second[0]
    # In a gap in the data many distant pairs weigh alike, so the total weight must suffice as well.
    fewest = (first[1] ** 2 / second[1]).min(axis=0)
    sparse = np.minimum(fewest, 2 * first[1].min(axis=0)) < FEWEST_PAIRS - 1e-6
    if sample.cluster is not None:
        sparse |= effective_clusters(fits.weights, sample.cluster) < _FEWEST_CLUSTERS
    if sample.categories:
        cases, discordant = ((part * first[0] / second[0])[zygosities.any(axis=0)].min(axis=0) for part in first[2:])
        sparse |= (cases < _FEWEST_CASES) | (discordant < _FEWEST_DISCORDANT)
        fewest = np.minimum(fewest, 2 * discordant + 1)  # E rests on the discordant pairs alone
    return replace(fits, fewest=fewest, sparse=sparse, withheld=withheld(sample, fits)), counts


def statuses(fits: Fits) -> Array:
    """The place in `_STATUSES` of each estimate."""
    conditions = [
        ~fits.covariance.identified,
        ~fits.solution.converged,
        fits.withheld,
        np.isnan(fits.estimates.value),
        fits.sparse,
    ]
    return np.select(np.broadcast_arrays(*conditions), [3, 4, 5, 2, 1], 0)


def estimate_tables(
    fits: Fits,
    intervals: Array,
    targets: Array | None = None,
    counts: Mapping[str, Array] | None = None,
    order: Array | None = None,
) -> dict[str, Any]:
    """`components` and `parameters`, and a parametric fit's `coefficients`."""
    items, estimates = fits.quantities, fits.estimates
    values = {"estimate": estimates.value, "se": estimates.se, "lower": intervals[0], "upper": intervals[1]}
    values["status"] = statuses(fits)

    def table(which: Array, names: Mapping[str, list[Any]], extra: Mapping[str, Array]) -> pd.DataFrame:
        return long_table(names, targets, {name: value[which] for name, value in values.items()} | dict(extra), order)

    components, labels = (np.array([item.component for item in items]), items.of_kind("label", "path", "definition"))
    defined = items.of_kind("definition")[labels, None]
    tables: dict[str, Any] = {
        "components": table(components, identities(items, components), counts or {}),
        "parameters": lambda: table(labels, {"label": identities(items, labels)["quantity"]}, {"defined": defined}),
    }
    if (coefficients := items.of_kind("coefficient")).any():
        first = {name: value[coefficients, :1] for name, value in values.items()}
        tables["coefficients"] = long_table({"label": identities(items, coefficients)["quantity"]}, None, first)
    return tables


def histogram(values: Array) -> pd.DataFrame:
    """Counts in round bins over all but the outer half per cent. A bin of a very few values would give them
    away, so it counts as empty."""
    low, high = np.percentile(values, [0.5, 99.5])
    rough = (high - low or np.ptp(values) or 1.0) / np.clip(len(values) / 15, 2, 30)
    power = 10 ** np.floor(np.log10(rough))
    width = power * min(step for step in (1, 2, 5, 10) if step * power >= rough)
    whole = bool((values[:1000] % 1 == 0).all()) and width <= 10
    width = max(width, 1.0) if whole else width
    edges = np.arange(np.floor(low / width), np.floor(high / width) + 2) * width - 0.5 * whole
    counts = np.histogram(values, edges)[0]
    table = pd.DataFrame({"from": edges[:-1], "to": edges[1:], "count": counts * (counts >= limits.FEWEST_PAIRS)})
    inside = (table["count"].cumsum() > 0) & (table["count"][::-1].cumsum() > 0)
    return table[inside].reset_index(drop=True)
