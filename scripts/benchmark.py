"""Time losem-sem beside OpenMx and lavaan in one run, and check that their answers agree.

    python scripts/benchmark.py --rscript PATH [--all | --only TEXT]

The peers refit from warm starts and without a Hessian. Each case takes the fastest of OpenMx on raw data (with
one or two threads) and lavaan, and for complete data of OpenMx on weighted moments too. Their time for a curve or
a bootstrap is scaled from as many refits as fit in three seconds; the first case runs all 401.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from benchmark_cases import EVERY_ANALYSIS, HEADLINE, TARGETS, VARIED, frame_of, ours

import losem_sem as ls

ROOT = Path(__file__).resolve().parent.parent
TASKS = {"reading": "read", "parametric": "fit", "permutation": "curve", "batch": "curve", "report": None}


def fastest(work):
    """The best time of a few runs in this process, and the result."""
    times = []
    while len(times) < 2 - (sum(times) > 20) or (sum(times) < 2 and len(times) < 20):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def command_time(line):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "losem_sem", *line.split()], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def peer_times(case, file, frame, options):
    """The name, seconds and answer of each peer that finished within the time limit."""
    task = TASKS.get(case.analysis, case.analysis.split()[-1])
    if task is None:
        return
    complete = not frame.isna().to_numpy().any()
    job = {"file": str(file), "task": task, "kind": case.kind, "traits": case.names, "complete": bool(complete)}
    job |= {"cut": float(frame.m.median()), "replicates": case.repeats, "budget": 1000 if case == HEADLINE[0] else 3}
    if task == "curve":
        curve = ls.losem(ls.model("e", *case.names, ordinal=False), ls.TwinData(file), "m", target_count=TARGETS)
        job |= {"targets": np.unique(curve.components.target).tolist(), "bandwidth": curve.statistics["bandwidth"]}
    peers = [("R", 1)] if task == "read" else [("OpenMx", 1), ("OpenMx", 2)]
    if case.kind == "normal" and task in ("fit", "curve", "categorical", "bootstrap"):
        peers += [("lavaan", 1)] + [("OpenMx on moments", 1)] * bool(complete)
    for peer, threads in peers:
        (path := file.with_suffix(".json")).write_text(json.dumps(job | {"peer": peer, "threads": threads}))
        try:
            command = [options.rscript, "scripts/peers/timed.R", path]
            found = json.loads(subprocess.check_output(command, cwd=ROOT, timeout=options.limit))
        except subprocess.TimeoutExpired:
            continue
        curves = {"permutation": case.repeats + 1, "batch": 5}.get(case.analysis, 1)
        yield peer, found["seconds"] * curves, found


def measure(case, options):
    with tempfile.TemporaryDirectory() as name:
        frame, file = frame_of(case, options.seed), Path(name) / "twins.csv"
        frame.to_csv(file, index=False)
        work, answer, line = ours(case, file, Path(name))
        seconds, result = fastest(work)
        row = dict(zip(("analysis", "data"), str(case).split(" | "), strict=True)) | {"Python s": seconds}
        row["command s"] = command_time(line) if line and options.commands else np.nan
        peers = list(peer_times(case, file, frame, options)) if options.rscript else []
    if not peers:
        return row | {"peer": f"none in {options.limit} s" * bool(options.rscript and case.analysis != "report")}
    peer, peer_seconds, _ = min(peers, key=lambda found: found[1])
    row |= {"peer": peer, "peer s": peer_seconds, "ratio": peer_seconds / seconds}
    if answer is not None:
        found, values = peers[0][2], np.asarray(answer(result))
        values = values[np.array(found["at"], dtype=int)] if found["at"] else values
        # A −2LL may be lower than the peer's; a share or a limit must be the same.
        gaps = values - found["values"]
        row["gap"] = max(gaps.max(), 0) if case.analysis in ("parametric", "compare") else np.abs(gaps).max()
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--rscript", help="Rscript with OpenMx, lavaan and jsonlite; without it only our times are taken"
    )
    parser.add_argument("--all", action="store_true", help="every analysis and size, not just the headline cases")
    parser.add_argument("--only", help="the cases whose description contains this")
    parser.add_argument("--no-commands", dest="commands", action="store_false", help="skip the command line")
    parser.add_argument("--limit", type=int, default=75, help="seconds allowed to each peer for each case")
    parser.add_argument("--seed", type=int, default=1, help="of the simulated data")
    options = parser.parse_args()
    cases = HEADLINE + (EVERY_ANALYSIS + VARIED) * bool(options.all or options.only)
    rows = []
    for case in cases:
        if (options.only or "") in str(case):
            rows.append(measure(case, options))
            print(
                *(f"{value:.3g}" if isinstance(value, float) else value for value in rows[-1].values()),
                sep=" | ",
                file=sys.stderr,
            )
    table = pd.DataFrame(rows)
    cells = table.map(
        lambda v: "" if pd.isna(v) else v if isinstance(v, str) else f"{v:,.0f}" if v >= 100 else f"{v:.2g}"
    )
    print(cells.to_markdown(index=False, disable_numparse=True))
    if "gap" in table and (table.gap > np.where(table.analysis.isin(["parametric", "compare"]), 0.01, 0.002)).any():
        sys.exit("Some answers differ from the peer's: see the column gap.")


if __name__ == "__main__":
    main()
