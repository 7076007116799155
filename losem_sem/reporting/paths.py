"""A model's arrows as a plain table, from which its diagram is drawn."""

import numpy as np
import pandas as pd

from ..specification.table import PairTable
from ..support.arrays import Array


def path_table(table: PairTable, estimates: Array | None = None) -> pd.DataFrame:
    """A row for each path and covariance in each group. `estimates` has one for each of the table's rows.

    One twin stands for the pair where the model has several traits and is written for one twin.
    """
    roles = dict.fromkeys(table.latent, "latent") | dict(table.sources)
    roles |= {v.name: "observed" for v in table.observed} | {c.name: "covariate" for c in table.covariates}
    member = {variable.name: variable.member for variable in table.observed}
    alone = not table.whole_pair and len(table.traits) > 1 and bool(table.sources)
    named = {value: name for name, value in reversed(table.labels) if value.number is None}
    rows = []
    for place, row in enumerate(table.rows):
        to, origin = row.ends
        if row.op not in ("=~", "~", "~~") or not row.value:
            continue
        if alone and any(
            member[name] > 1 for end in (to, origin) if roles[end] != "covariate" for name in table.reach[end]
        ):
            continue
        label = named.get(row.value, repr(row.value) if row.value.linear else "")
        names = [end.removesuffix("_T1") if alone else end for end in (origin, to)]
        estimate = np.nan if estimates is None or row.value.number is not None else float(estimates[place])
        # What belongs to one person goes by their sex, where the groups have one.
        kin, owners = table.kins[row.group], {member[name] for name in table.reach[to] | table.reach[origin]}
        who = kin.sexes[min(owners) - 1] if kin.sexes and len(owners) == 1 else kin.name
        rows.append((who, *names, roles[origin], roles[to], row.op == "~~", label, estimate))
    return pd.DataFrame(rows, columns=["group", "from", "to", "from_role", "to_role", "two_way", "label", "estimate"])
