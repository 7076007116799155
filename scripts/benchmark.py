"""Time losem-sem beside OpenMx and lavaan in one run, and check that their answers agree.

    python scripts/benchmark.py --rscript PATH [--page | --all | --only TEXT]

The peers refit from warm starts and without a Hessian. Each case takes the fastest of OpenMx on raw data and lavaan,
and for complete data of OpenMx on weighted moments too. Their time for a curve or a bootstrap is scaled from as
many refits as fit in two seconds; for the first case OpenMx runs all 401.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from benchmark_cases import EVERY_ANALYSIS, FLOOR, HEADLINE, PAGE, TARGETS, UNMATCHED, VARIED, frame_of, ours

from losem_sem.moderation.moderator import Moderator

ROOT = Path(__file__).resolve().parent.parent
TASKS = {"reading": "read", "parametric": "fit"}
DEVIANCES = ("parametric", "compare")  # the analyses whose answer is a −2LL
FULL_CURVE = HEADLINE[0]


def fastest(work):
    """The best time of a few runs in this process, and the result."""
    times = []
    while len(times) < 2 - (sum(times) > 20) or (sum(times) < 1 and len(times) < 20):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def command_time(line):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "losem_sem", *line.split()], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


@cache
def peer_times(case, seed, rscript, limit, threads):
    """The name, seconds and answer of each peer that finished within the time limit."""
    frame, found = frame_of(case, seed), []
    task, complete = case.analysis.split()[-1], not frame.isna().to_numpy().any()
    job = {"task": TASKS.get(task, task), "kind": case.kind, "traits": case.names, "complete": complete}
    job |= {"cut": float(frame.m.median()), "replicates": case.repeats, "floor": FLOOR}
    if task == "curve":
        moderator = Moderator(("m",), frame.m[frame.filter(like="_T").notna().any(axis=1)].to_numpy()[:, None, None])
        job |= {"targets": moderator.grid(TARGETS).tolist(), "bandwidth": moderator.paper_bandwidth}
    peers = [("R" if task == "reading" else "OpenMx", threads)]
    if case.kind == "normal" and task in ("fit", "curve", "categorical", "bootstrap"):
        peers += [("lavaan", 1)] + [("OpenMx on moments", 1)] * complete
    with tempfile.TemporaryDirectory() as name:
        frame.to_csv(file := Path(name) / "twins.csv", index=False)
        for peer, own in peers:
            job |= {"peer": peer, "threads": own, "budget": 1000 if (case, peer) == (FULL_CURVE, "OpenMx") else 2}
            (path := file.with_suffix(".json")).write_text(json.dumps(job | {"file": str(file)}))
            with suppress(subprocess.TimeoutExpired):
                answer = subprocess.check_output(
                    [rscript, "scripts/peers/timed.R", path], cwd=ROOT, timeout=limit + job["budget"]
                )
                found.append(json.loads(answer) | {"peer": peer})
    return found


def peers_of(case, options):
    """The peers' results, and how many of their jobs the case amounts to. They have no other kind of curve."""
    if not options.rscript or case.analysis in UNMATCHED:
        return [], 0
    jobs = {"permutation": case.repeats + 1, "batch": 5}.get(case.analysis.split()[-1], 1)
    if case.kind == "normal" and (jobs > 1 or "curve" in case.analysis):
        case = replace(case, analysis="published curve", repeats=0)
    return peer_times(case, options.seed, options.rscript, options.limit, options.threads), jobs


def measure(case, options):
    with tempfile.TemporaryDirectory() as name:
        frame, file = frame_of(case, options.seed), Path(name) / "twins.csv"
        frame.to_csv(file, index=False)
        work, answer, line = ours(case, file, Path(name))
        seconds, result = fastest(work)
        row = dict(zip(("analysis", "data"), str(case).split(" | "), strict=True)) | {"Python s": seconds}
        row["command s"] = command_time(line) if line and options.commands else np.nan
    peers, jobs = peers_of(case, options)
    if not peers:
        return row | {"peer": f"none in {options.limit} s" * bool(jobs)}
    best = min(peers, key=lambda found: found["seconds"])
    row |= {"peer": best["peer"], "peer s": best["seconds"] * jobs, "ratio": best["seconds"] * jobs / seconds}
    if answer is not None:
        found, values = peers[0], np.asarray(answer(result))
        values = values[np.array(found["at"], dtype=int)] if found["at"] else values
        # A −2LL may be lower than the peer's; a share or a limit must be the same.
        gaps = values - found["values"]
        row["gap"] = max(gaps.max(), 0) if case.analysis.endswith(DEVIANCES) else np.abs(gaps).max()
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--rscript", help="Rscript with OpenMx, lavaan and jsonlite; without it only our times are taken"
    )
    parser.add_argument("--page", action="store_true", help="the cases of the manual's page on performance")
    parser.add_argument("--all", action="store_true", help="every analysis and size, not just the headline cases")
    parser.add_argument("--only", help="the cases whose description matches this regular expression")
    parser.add_argument("--no-commands", dest="commands", action="store_false", help="skip the command line")
    parser.add_argument("--limit", type=int, default=60, help="seconds allowed to each peer for each case")
    parser.add_argument("--threads", type=int, default=1, help="for OpenMx on raw data; losem-sem always uses one")
    parser.add_argument("--seed", type=int, default=1, help="of the simulated data")
    options = parser.parse_args()
    cases = HEADLINE + (EVERY_ANALYSIS + VARIED) * bool(options.all or options.only) + PAGE * options.page
    rows = []
    for case in cases:
        if re.search(options.only or "", str(case)):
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
    kinds = [table.analysis.str.endswith(DEVIANCES), table.analysis.str.startswith("pairwise")]
    if "gap" in table and (table.gap > np.select(kinds, [0.01, 0.02], 0.002)).any():
        sys.exit("Some answers differ from the peer's: see the column gap.")


if __name__ == "__main__":
    main()
