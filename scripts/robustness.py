"""Fit seeded hard cases, and compare some with OpenMx's mxTryHard.

    python scripts/robustness.py [--cases 2400] [--kinds KIND ...] [--rscript PATH --compared 400]

A case has 50 to 300 pairs, and a mix of: A or C truly zero, an MZ correlation near 1, DZ above MZ, heavy tails,
a scale from 1e-6 to 1e6, a mean far from zero, and a skewed or tied moderator. OpenMx gets standardised data.
It has no curves, so a curve is compared with ours of the standardised data, with twins and rows in the other order.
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
CURVES = ["curve", "smooth", "two_moderator_curve", "two_moderator_smooth"]
KINDS = ["ace", "ade", "ace_direct", "cholesky", "parametric", "mixture", "ordinal", "mixed", "censored"]
KINDS += ["constrained", "two_moderator_parametric", *CURVES]
CONSTRAINTS = "\na^2 + c^2 == e^2; a > c"
CORRELATIONS = [(0.4, 0.4), (0.6, 0.3), (0.0, 0.0), (0.995, 0.5), (0.9999, 0.9), (0.2, 0.6), (0.7, 0.1), (0.7, 0.5)]


def hard_case(seed, kind):
    """The standardised twins, and the scale and mean at which we get them."""
    random = np.random.default_rng(seed)
    pairs = int(random.integers(50, 301))
    is_mz = np.arange(pairs) < pairs * random.uniform(0.3, 0.6)
    moderators = [random.normal(size=pairs), random.lognormal(size=pairs), random.integers(0, 5, pairs) * 1.0]
    frame = pd.DataFrame({"zygosity": np.where(is_mz, "MZ", "DZ"), "m": moderators[random.integers(3)]})
    values = 0
    for trait in ("y1", "y2")[: 1 + (kind in ("cholesky", "mixed"))]:
        r = np.where(is_mz, *CORRELATIONS[random.integers(len(CORRELATIONS))])[:, None]
        own = np.sqrt(r) * random.normal(size=(pairs, 1)) + np.sqrt(1 - r) * random.normal(size=(pairs, 2))
        values = own + random.uniform(-1, 1) * values
        heavy = values / np.sqrt(random.chisquare(3, (pairs, 1)) / 3) if random.random() < 0.3 else values
        if kind in ("ordinal", "mixed") and trait == "y1":
            heavy = 1.0 * (heavy > np.quantile(heavy, random.uniform(0.5, 0.9)))
        elif kind == "censored":
            heavy = np.maximum(heavy, np.quantile(heavy, random.uniform(0.1, 0.7)).round(3))
        frame[[f"{trait}_T1", f"{trait}_T2"]] = np.where(
            random.random((pairs, 2)) < random.choice([0, 0.1]), np.nan, heavy
        )
    frame = frame.dropna(subset=frame.columns[2:], how="all")
    plain = kind in ("ordinal", "mixed")
    scale, mean = 1 if plain else 10 ** random.uniform(-6, 6), 0 if plain else random.choice([0, 1e2, 1e5])
    return frame.assign(s=random.normal(size=len(frame)) + frame.m / frame.m.std() / 2), scale, mean


def analysed(kind, frame):
    options = {"double_entered": False, "real_values": True, "trust_zygosity": True}
    data, values = ls.TwinData(frame, p_mz=0.5 if kind == "mixture" else None, **options), frame.filter(like="_T")
    floor, traits = values.min(axis=None) if kind == "censored" else None, sorted({name[:2] for name in values})
    model = ls.model(kind if kind in ls.models() else "ace", *traits, scale="measured", floor=floor)
    moderators, count = (["m", "s"], 3) if kind.startswith("two") else ("m", 11)
    if kind in CURVES:
        return (ls.smooth if kind.endswith("smooth") else ls.losem)(model, data, moderators, target_count=count)
    if kind.endswith("parametric"):
        return ls.parametric(model, data, moderators, mean_degree=1)
    return ls.fit(ls.TwinModel(model.syntax + CONSTRAINTS) if kind == "constrained" else model, data, intervals="wald")


def fitted(seed, kind):
    """The number of fits, how many failed, and the −2LL on the standardised scale or how far a curve's shares move."""
    frame, scale, mean = hard_case(seed, kind)
    values = frame.filter(like="_T")
    result = analysed(kind, frame.assign(**(values + mean) * scale))
    if kind in CURVES:
        other = analysed(kind, frame.assign(y1_T1=frame.y1_T2, y1_T2=frame.y1_T1)[::-1])
        own, again = (found.components.query("quantity.str.endswith('_share')") for found in (result, other))
        failed, moved = own.status[::3].isin(["failed", "not identified"]), (own.estimate - again.estimate).abs().max()
        return {"kind": kind, "fits": len(failed), "failed": int(failed.sum()), "moved": moved}
    scores = (values > values.min(axis=None)) if kind == "censored" else values.notna()
    minus2ll = result.minus2ll - 2 * np.log(scale) * scores.sum().sum()
    return {"kind": kind, "fits": 1, "failed": int(result.components.estimate.isna().all()), "minus2ll": minus2ll}


def by_openmx(rscript, cases):
    with tempfile.TemporaryDirectory() as folder:
        for seed, kind in cases:
            hard_case(seed, kind)[0].to_csv(Path(folder) / f"{seed}-{kind}.csv", index=False)
        found = json.loads(subprocess.check_output([rscript, "scripts/peers/try_hard.R", folder], cwd=ROOT))
    return {int(seed): np.nan if value is None else value for seed, value in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=2400)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--compared", type=int, default=400, help="how many of the cases OpenMx fits too")
    parser.add_argument("--kinds", nargs="+", default=KINDS, choices=KINDS)
    parser.add_argument("--rscript")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.cases)
    cases = [(seed, options.kinds[seed % len(options.kinds)]) for seed in seeds]
    found = {seeds[place]: row for place, row in run_jobs(fitted, cases, options.workers)}
    table = pd.DataFrame(found.values(), found, ["kind", "fits", "failed", "minus2ll", "moved", "peer"], object)
    table = table.sort_index().astype({"fits": int, "failed": int, "minus2ll": float, "moved": float, "peer": float})
    if options.rscript:
        compared = [case for case in cases if case[1] not in CURVES][: options.compared]
        shares = [(options.rscript, compared[start :: options.workers]) for start in range(options.workers)]
        for _, peer in run_jobs(by_openmx, shares, options.workers):
            table.loc[list(peer), "peer"] = list(peer.values())
    gap = (table.minus2ll - table.peer).fillna(table.moved)
    table = table.assign(cases=1, compared=gap.notna(), worse=gap > 0.01, better=gap < -0.01)
    counts = table.groupby("kind", sort=False)[["cases", "fits", "failed", "compared", "worse", "better"]].sum()
    print(pd.concat([counts, counts.sum().to_frame("all").T]).to_markdown())
    if len(trouble := table[table.worse | (table.failed > 0)]):
        print(trouble[["kind", "failed", "minus2ll", "peer", "moved"]].to_string(), file=sys.stderr)
    # Two kinds often have no maximum in such data, and must then say so.
    failing = (table.failed > 0) & ~table.kind.isin(["mixed", "two_moderator_parametric"])
    sys.exit(int(table.worse.any() or failing.mean() >= 0.005))


if __name__ == "__main__":
    main()
