"""How the estimates of a mixture move with its two assumptions: the kurtosis, and the share of MZ pairs."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..arrays import Array
from ..engine.problem import Problem
from ..inference.fits import Fits
from ..threads import one_thread
from .sample import Sample
from .tables import identities, long_table

_KURTOSES = (0.0, 0.5, 1.0, 2.0)
_LOG_ODDS = 0.4  # about 0.1 either way from a probability of a half


@one_thread
def sensitivity(sample: Sample, fits: Fits, targets: Array | None) -> pd.DataFrame:
    """The shares (or the definitions) under other assumptions, at up to three of the targets."""
    problem, items = fits.problem, fits.quantities
    shown = (
        items.of_kind("share")
        if sample.table.sources
        else items.of_kind("definition" if sample.table.definitions else "variance")
    )
    few = np.unique(
        np.quantile(np.arange(fits.columns), [0, 0.5, 1] if fits.columns < 9 else [0.2, 0.5, 0.8]).round().astype(int)
    )
    hidden = np.broadcast_to(fits.withheld, (len(items), fits.columns))[shown][:, few]
    part = slice(None) if fits.weights.fits == 1 else few
    fits = replace(fits, weights=fits.weights[part], solution=fits.solution[part], restore=None)
    fits = replace(fits, sites=fits.sites[:, few]) if len(fits.sites) else fits
    chances = problem.observations.chances
    doubtful = ~problem.observations.certain
    is_mz = np.array([kin.zygosity == "MZ" for kin in sample.table.kins])
    kurtoses = dict.fromkeys(_KURTOSES, "")
    if sample.kurtosis_seen is not None:
        kurtoses[round(min(max(sample.kurtosis_seen, 0.0), 10.0), 6)] = "kurtosis of the known pairs"
    cases = [(sample.kurtosis, 0.0, "as fitted")]
    cases += [
        (kurtosis, 0.0, why or "other kurtosis")
        for kurtosis, why in sorted(kurtoses.items())
        if kurtosis != sample.kurtosis
    ]
    cases += [
        (sample.kurtosis, shift, why) for shift, why in ((-_LOG_ODDS, "fewer MZ pairs"), (_LOG_ODDS, "more MZ pairs"))
    ]
    parts = []
    for kurtosis, shift, why in cases:
        moved = chances * np.exp(shift * is_mz)
        moved /= moved.sum(axis=1, keepdims=True)
        solution = fits.solution
        if why != "as fitted":
            other = Problem(problem.structure, replace(problem.observations, chances=moved), sample.scale, kurtosis)
            solution = replace(fits, problem=other).refit([fits.weights])
            if not len(fits.sites):
                everything = np.arange(fits.weights.fits)
                solution.improve(everything, other.search(other.likelihood.totals(fits.weights), other.starts(2)))
        values = items.values(fits.point(solution.theta))[shown, :, 0]
        values = np.where(hidden, np.nan, values)
        table = long_table(identities(items, shown), None if targets is None else targets[few], {"estimate": values})
        about = {"assumption": why, "kurtosis": kurtosis, "p_mz": float(moved[doubtful][:, is_mz].sum(axis=1).mean())}
        parts.append(table.assign(**about)[[*about, *table.columns]])
    return pd.concat(parts, ignore_index=True)
