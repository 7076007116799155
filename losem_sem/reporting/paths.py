"""A model's arrows as a plain table, from which its diagram is drawn."""

import numpy as np
import pandas as pd

from ..specification.table import PairTable
from ..support import Array


def path_table(table: PairTable, estimates: Array | None = None, standardized: Array | None = None) -> pd.DataFrame:
    """A row for each path and covariance in each group. The values have one for each of the table's rows.

    One twin stands for the pair where the model has several traits and is written for one twin.
    """
    roles = dict.fromkeys(table.latent, "latent") | dict(table.sources)
    roles |= {v.name: "observed" for v in table.observed} | {c.name: "covariate" for c in table.covariates}
    alone = not table.whole_pair and len(table.traits) > 1 and bool(table.sources)
    rows, member = [], table.member
    for place, row in enumerate(table.rows):
        to, origin = row.ends
        owners = {
            member[name] for end in row.ends if roles.get(end) != "covariate" for name in table.reach.get(end, ())
        }
        if row.op not in ("=~", "~", "~~") or not row.value or (alone and max(owners, default=0) > 1):
            continue
        label = table.named.get(row.value, repr(row.value) if row.value.linear else "")
        names = [end.removesuffix("_T1") if alone else end for end in (origin, to)]
        estimate = np.nan if estimates is None or row.value.number is not None else float(estimates[place])
        scaled = np.nan if standardized is None else float(standardized[place])
        # What belongs to one person goes by their sex, where the groups have one.
        kin, owners = table.kins[row.group], {member[name] for name in table.reach[to] | table.reach[origin]}
        who = kin.sexes[min(owners) - 1] if kin.sexes and len(owners) == 1 else kin.name
        rows.append((who, *names, roles[origin], roles[to], row.op == "~~", label, estimate, scaled))
    columns = ["group", "from", "to", "from_role", "to_role", "two_way", "label", "estimate", "standardized"]
    return pd.DataFrame(rows, columns=columns)
