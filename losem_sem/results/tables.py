"""Fitted batches as long tables."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..engine.quantities import Quantities
from ..inference.estimates import Fits
from ..moderation.targets import Targets
from ..support import Array

_STATUSES = ("ok", "sparse", "undefined", "not identified", "failed", "withheld", "no pairs")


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


def long_table(names: Mapping[str, list[Any]], targets: Targets | None, values: Mapping[str, Any]) -> pd.DataFrame:
    """A row for each target and quantity. `values` broadcast to (quantities, the targets' columns)."""
    count, columns = len(next(iter(names.values()))), 1 if targets is None else len(targets)
    column = np.repeat([0] if targets is None else targets.column, count)
    row, blank = np.resize(np.arange(count), len(column)), column < 0
    table: dict[str, Any] = {name: np.repeat(own, count) for name, own in (targets.named() if targets else ())}
    table |= {name: _texts(tuple(entries)).take(row) for name, entries in names.items()}
    for name, value in values.items():
        flat = np.broadcast_to(value, (count, columns))[row, column]
        if flat.dtype != bool:
            flat[blank] = _STATUSES.index("no pairs") if name == "status" else np.nan if flat.dtype.kind == "f" else 0
        table[name] = _texts(_STATUSES).take(flat) if name == "status" else flat
    return pd.DataFrame(table, copy=False)


def statuses(fits: Fits) -> Array:
    """The place in `_STATUSES` of each estimate."""
    unknown, failed = ~fits.covariance.identified, ~fits.solution.converged
    conditions = [unknown, failed, fits.withheld, np.isnan(fits.estimates.value), fits.sparse]
    return np.select(np.broadcast_arrays(*conditions), [3, 4, 5, 2, 1], 0)


def _values(fits: Fits, intervals: Array) -> dict[str, Array]:
    values = {"estimate": fits.estimates.value, "se": fits.estimates.se, "lower": intervals[0], "upper": intervals[1]}
    return values | {"status": statuses(fits)}


def further_table(fits: Fits, intervals: Array, targets: Targets | None, first: int) -> pd.DataFrame:
    """The table of the quantities from the `first` on."""
    shown = (np.arange(len(fits.quantities)) >= first) & ~fits.quantities.of_kind("square")
    values = {name: value[shown] for name, value in _values(fits, intervals).items()}
    return long_table(identities(fits.quantities, shown), targets, values)


def estimate_tables(fits: Fits, intervals: Array, targets: Targets | None = None) -> dict[str, Any]:
    """`components` and `parameters`; any latent traits' `factors`; and a parametric fit's `coefficients`."""
    items, values = fits.quantities, _values(fits, intervals)
    latent, labels = np.array([item.latent for item in items]), items.of_kind("label", "path", "definition")
    components = np.array([item.component for item in items]) & ~latent
    of_components, of_labels = (
        {name: value[which] for name, value in values.items()} for which in (components, labels)
    )
    of_labels["defined"] = items.of_kind("definition")[labels, None]
    counts = fits.counts if targets is not None and not len(fits.sites) else {}
    tables: dict[str, Any] = {
        "components": long_table(identities(items, components), targets, of_components | dict(counts)),
        "parameters": partial(long_table, {"label": identities(items, labels)["quantity"]}, targets, of_labels),
    }
    if latent.any():
        of_factors = {name: value[latent] for name, value in values.items()} | dict(counts)
        tables["factors"] = long_table(identities(items, latent), targets, of_factors)
    if (coefficients := items.of_kind("coefficient")).any():
        first = {name: value[coefficients, :1] for name, value in values.items()}
        tables["coefficients"] = long_table({"label": identities(items, coefficients)["quantity"]}, None, first)
    return tables


def stacked(tables: Mapping[str, pd.DataFrame], column: str) -> pd.DataFrame:
    """Tables one under another, with their names in a first column."""
    return pd.concat(tables, names=[column]).reset_index(level=0).reset_index(drop=True)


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
