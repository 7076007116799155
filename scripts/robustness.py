"""Fit seeded hard cases, and compare some with OpenMx's mxTryHard.

    python scripts/robustness.py [--cases 2400] [--rscript PATH --compared 400]

A case has 50 to 300 pairs, and a mix of: A or C truly zero, an MZ correlation near 1, DZ above MZ, heavy tails,
a scale from 1e-6 to 1e6, a mean far from zero, and a skewed or tied moderator. OpenMx gets standardised data.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import losem_sem as ls
from losem_sem.support.workers import run_jobs

ROOT = Path(__file__).resolve().parent.parent
KINDS = ["ace", "ade", "ace_direct", "curve", "cholesky", "parametric", "mixture", "ordinal"]
CORRELATIONS = [(0.4, 0.4), (0.6, 0.3), (0.0, 0.0), (0.995, 0.5), (0.9999, 0.9), (0.2, 0.6), (0.7, 0.1), (0.7, 0.5)]


def hard_case(seed):
    """The kind of analysis, the standardised twins, and the scale and mean at which we get them."""
    random, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    pairs = int(random.integers(50, 301))
    is_mz = np.arange(pairs) < pairs * random.uniform(0.3, 0.6)
    moderators = [random.normal(size=pairs), random.lognormal(size=pairs), random.integers(0, 5, pairs) * 1.0]
    frame = pd.DataFrame({"zygosity": np.where(is_mz, "MZ", "DZ"), "m": moderators[random.integers(3)]})
    values = 0
    for trait in ("y1", "y2")[: 1 + (kind == "cholesky")]:
        r = np.where(is_mz, *CORRELATIONS[random.integers(len(CORRELATIONS))])[:, None]
        own = np.sqrt(r) * random.normal(size=(pairs, 1)) + np.sqrt(1 - r) * random.normal(size=(pairs, 2))
        values = own + random.uniform(-1, 1) * values
        heavy = values / np.sqrt(random.chisquare(3, (pairs, 1)) / 3) if random.random() < 0.3 else values
        heavy = 1.0 * (heavy > np.quantile(heavy, random.uniform(0.5, 0.9))) if kind == "ordinal" else heavy
        frame[[f"{trait}_T1", f"{trait}_T2"]] = np.where(
            random.random((pairs, 2)) < random.choice([0, 0.1]), np.nan, heavy
        )
    frame = frame.dropna(subset=frame.columns[2:], how="all")
    plain = kind == "ordinal"
    return (kind, frame, 1 if plain else 10 ** random.uniform(-6, 6), 0 if plain else random.choice([0, 1e2, 1e5]))


def fitted(seed):
    """The number of fits, how many failed, and the −2LL on the standardised scale."""
    kind, frame, scale, mean = hard_case(seed)
    columns = frame.columns[2:]
    moved = frame.assign(**(frame[columns] + mean) * scale)
    data = ls.TwinData(
        moved, double_entered=False, real_values=True, trust_zygosity=True, p_mz=0.5 if kind == "mixture" else None
    )
    model = ls.model(
        kind if kind in ls.models() else "ace", *dict.fromkeys(column[:2] for column in columns), scale="measured"
    )
    if kind == "curve":
        status = ls.losem(model, data, "m", target_count=11).components.query("quantity == 'E'").status
        return {"kind": kind, "fits": len(status), "failed": int((~status.isin(["ok", "sparse"])).sum())}
    result = (
        ls.parametric(model, data, "m", mean_degree=1)
        if kind == "parametric"
        else ls.fit(model, data, intervals="wald")
    )
    minus2ll = result.minus2ll - 2 * np.log(scale) * frame[columns].count().sum()
    return {"kind": kind, "fits": 1, "failed": int(result.components.estimate.isna().all()), "minus2ll": minus2ll}


def by_openmx(rscript, seeds):
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            kind, frame, _, _ = hard_case(seed)
            frame.to_csv(Path(folder) / f"{seed}-{kind}.csv", index=False)
        found = json.loads(subprocess.check_output([rscript, "scripts/peers/try_hard.R", folder], cwd=ROOT))
    return {int(seed): np.nan if value is None else value for seed, value in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=2400)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--compared", type=int, default=400, help="how many of the cases OpenMx fits too")
    parser.add_argument("--rscript")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.cases)
    found = {seeds[place]: row for place, row in run_jobs(fitted, [(seed,) for seed in seeds], options.workers)}
    table = pd.DataFrame(found.values(), found).sort_index().assign(peer=np.nan)
    if options.rscript:
        compared = table.index[table.kind != "curve"][: options.compared]
        shares = [(options.rscript, compared[start :: options.workers].tolist()) for start in range(options.workers)]
        for _, peer in run_jobs(by_openmx, shares, options.workers):
            table.loc[list(peer), "peer"] = list(peer.values())
    gap = table.minus2ll - table.peer
    table = table.assign(cases=1, compared=gap.notna(), worse=gap > 0.01, better=gap < -0.01)
    counts = table.groupby("kind", sort=False)[["cases", "fits", "failed", "compared", "worse", "better"]].sum()
    print(pd.concat([counts, counts.sum().to_frame("all").T]).to_markdown())
    if len(trouble := table[table.worse | (table.failed > 0)]):
        print(trouble[["kind", "failed", "minus2ll", "peer"]].to_string(), file=sys.stderr)
    sys.exit(int(table.worse.any() or (table.failed > 0).mean() >= 0.005))


if __name__ == "__main__":
    main()
