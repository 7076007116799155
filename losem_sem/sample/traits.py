"""A model's traits as numbers. Categories that have an order become their ranks."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..data.adjust import trait_columns
from ..data.twin_data import TwinData
from ..errors import DataError, listing
from ..files.values import as_categories, as_numbers, code
from ..specification.model import TwinModel
from ..support import Array, equal, rows_of

_KNOWN_ORDERS = ("no<yes", "n<y", "false<true", "absent<present", "control<case", "unaffected<affected")


def _is_ordered(columns: list[pd.Series]) -> bool:
    return any(isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered for column in columns)


def _scores(data: TwinData, trait: str, columns: list[pd.Series], order: object) -> tuple[Array, list[str] | None]:
    """The trait's numbers, or the ranks and names of categories that have an order."""
    given = list(order) if isinstance(order, Sequence) and not isinstance(order, str) else None
    if given is None and not any(isinstance(column.dtype, pd.CategoricalDtype) for column in columns):
        return data.numbers(columns, trait, "trait"), None
    data.check_labels(columns, trait)
    which, names = as_categories(columns)
    keys = [code(name) for name in names]
    if given is None and _is_ordered(columns) and order is not False:
        given = names
    given = given or next((own.split("<") for own in _KNOWN_ORDERS if set(keys) == set(own.split("<"))), None)
    if given is None:
        try:
            return data.numbers([pd.Series(as_numbers(column, "trait")) for column in columns], trait, "trait"), None
        except DataError:
            if not _is_ordered(columns):
                raise
            given = names
    if all(re.fullmatch(r"-?[0-9]+", key) for key in keys):
        data.numbers([pd.Series(as_numbers(column, "trait")) for column in columns], trait, "trait")  # for its check
    labels = {code(value): code(label) for value, label in columns[0].attrs.get("labels", {}).items()}
    ranks = {labels.get(code(name), code(name)): rank for rank, name in enumerate(given)}
    if unplaced := [name for name, key in zip(names, keys, strict=True) if key not in ranks]:
        raise DataError(
            f"'{trait}' has {listing(unplaced)}, which `ordinal` does not list. Add it, or declare it with `missing=`."
        )
    return np.array([*(ranks[key] for key in keys), np.nan])[which], [str(name) for name in given]


def read_traits(model: TwinModel, data: TwinData, used: Array) -> tuple[Array, dict[str, list[str]]]:
    """The values (pairs, observed variables), and the categories of the traits whose values are ranks."""
    observed, orders = model.table().observed, dict[str, list[str]]()
    values = np.full((len(data), len(observed)), np.nan, order="F")
    for trait in model.traits:
        places = [place for place, variable in enumerate(observed) if variable.trait == trait]
        if model.groups:
            columns = [data.single(observed[place].name) for place in places]
        else:
            columns = trait_columns(data, trait, len(places))
            if len(places) > 2 and len(columns) == 2:
                raise DataError(
                    f"The model has siblings, but '{trait}' has none. Call their columns like {trait}_T3 or "
                    f"{trait}_sib1, or mark their rows with `siblings=`."
                )
        scores, names = _scores(data, trait, columns, model.ordinal_of(trait))
        values[:, places[: len(columns)]] = scores
        seen = scores if used.all() else rows_of(scores, np.flatnonzero(used))
        least, most = np.fmin.reduce(seen, axis=None), np.fmax.reduce(seen, axis=None)
        if not least < most:
            fault = "is constant" if least == most else "has no values"
            raise DataError(f"The trait '{trait}' {fault} in the pairs analysed. Choose another.")
        if len(columns) == 2 and equal(*scores.T):
            raise DataError(
                f"'{trait}' is the same for both twins of every pair, so it has no twin model. Check its columns."
            )
        orders |= {trait: names} if names else {}
    return values, orders
