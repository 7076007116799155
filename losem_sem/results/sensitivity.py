"""How the estimates move with the assumptions that their family asks to vary."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..inference.estimates import Fits
from ..moderation.targets import Targets
from ..sample.sample import Sample
from ..support import one_thread
from .tables import identities, long_table


@one_thread
def sensitivity(sample: Sample, fits: Fits, targets: Targets | None) -> pd.DataFrame:
    """The shares (or the definitions) under each assumption, at up to three of the targets."""
    problem, items, table, parts = fits.problem, fits.quantities, sample.table, []
    shown = items.of_kind("share" if table.named_sources else "definition" if table.definitions else "variance")
    places = np.quantile(np.arange(fits.columns), [0, 0.5, 1] if fits.columns < 9 else [0.2, 0.5, 0.8])
    few = np.unique(places.round().astype(int))
    hidden = np.broadcast_to(fits.withheld, (len(items), fits.columns))[shown][:, few]
    fits, named = replace(fits.only(few), restore=None), targets and Targets.of(targets.values[few])
    for number, (about, family, observations) in enumerate(sample.family.alternatives(table, problem.observations)):
        solution = fits.assuming(family, observations) if number else fits.solution
        values = np.where(hidden, np.nan, items.values(fits.point(solution.theta))[shown, :, 0])
        found = long_table(identities(items, shown), named, {"estimate": values})
        parts.append(found.assign(**about)[[*about, *found.columns]])
    return pd.concat(parts, ignore_index=True)
