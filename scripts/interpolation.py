"""Compare seeded curves with the same curves when every target is fitted, and has its errors computed.

    python scripts/interpolation.py [--cases 500] [--first 0]

A case has 200 to 6,000 pairs, one to four traits of any family, any method and kernel, a bandwidth from 0.4 to 2.5
times the paper's, and even or scattered targets. The gap is the largest difference in an estimate, a standard error or
a limit, as a share of the estimate or its standard error, whichever is larger.
"""

import argparse
from unittest.mock import patch

import numpy as np
import pandas as pd
from benchmark_cases import FLOOR, Case, frame_of

import losem_sem as ls
from losem_sem.support.workers import run_jobs

COLUMNS = ["estimate", "se", "lower", "upper"]


def analysis(seed):
    """The kind of a case, and a function that gives its components."""
    random = np.random.default_rng(seed)

    def any_of(*options):
        return options[random.integers(len(options))]

    kind = any_of(*["normal"] * 6, "ordinal", "ordinal", "mixture", "censored", "mixed")
    traits = {"normal": any_of(1, 2, 2, 3, 4), "mixed": 2}.get(kind, 1)
    pairs = any_of(300, 700) if kind == "mixed" else any_of(200, 500, 1500, 6000)
    case = Case(f"{kind} curve", pairs, traits, any_of(0, 0.15), any_of(False, True))
    frame, name = frame_of(case, seed), "ace"
    if any_of(False, False, True):
        frame["m"] = np.exp(frame.m / 15).round(any_of(0, 3))
    if kind == "normal":
        name = any_of("ace", "ace", "ade", "ae", *["common_pathway", "independent_pathway"] * (traits > 2))
        frame.update(np.exp(frame.filter(like="_T") / 1.5) if any_of(False, False, True) else {})
    count, ends = any_of(101, 401), frame.m.quantile([0.01, 0.99])
    options = any_of(*[{"target_count": count}] * 3, {"targets": random.uniform(*ends, count)}) | {
        "method": any_of("published", "detrended", "local-linear"),
        "kernel": any_of(*["gaussian"] * 4, "epanechnikov", "uniform"),
        "bandwidth": any_of("1x", "1x", "0.4x", "2.5x"),
    }
    data = ls.TwinData(frame, real_values=True, **{"p_mz": 0.5} if kind == "mixture" else {})
    model = ls.model(name, *case.names, floor=FLOOR if kind == "censored" else None, scale="measured")
    return kind, lambda: ls.losem(model, data, "m", **options).components


def compared(seed):
    kind, fitted = analysis(seed)
    quick = fitted()
    with (
        patch("losem_sem.estimation.tracking._TOLERANCE", 0),
        patch("losem_sem.estimation.hessians._CLOSE", 0),
        patch("losem_sem.inference.between._TOLERANCE", 0),
    ):
        exact = fitted()
    gaps = (quick[COLUMNS] - exact[COLUMNS]).abs().div(np.maximum(exact.estimate.abs(), exact.se), axis=0)
    return {"kind": kind, "rows": len(gaps), "rows over 0.01%": (gaps > 1e-4).any(axis=1).sum(), **gaps.max()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=500)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    seeds = [(options.first + number,) for number in range(options.cases)]
    table = pd.DataFrame([row for _, row in run_jobs(compared, seeds, options.workers)])
    table = table.assign(cases=1, **{"cases over 0.01%": table["rows over 0.01%"] > 0})
    how = dict.fromkeys(["cases", "cases over 0.01%", "rows", "rows over 0.01%"], "sum") | dict.fromkeys(COLUMNS, "max")
    both = pd.concat([table, table.assign(kind="all")]).groupby("kind", sort=False).agg(how)
    print(both.to_markdown(floatfmt=["", *[",.0f"] * 4, *[".0e"] * 4]))


if __name__ == "__main__":
    main()
