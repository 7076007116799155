"""The size of the tests and the coverage of the bands when nothing is moderated but the mean.

Each data set has 1,000 pairs, a third of them MZ, with A = C = 0.4, E = 0.2 and a main effect of 0.6. The binary
trait has 2,000 such pairs cut at 1.2, so that its prevalence runs from 1% to 50% over the targets.
"""

import numpy as np
import pandas as pd
from reproduction import Run

import losem_sem as ls

MODEL = ls.model("ace", "y")
TRUTH = {"A": 0.4, "C": 0.4, "E": 0.2}


def one_data_set(trait, method, seed):
    binary = trait == "binary"
    design = {"pairs": 2000, "thresholds": 1.2} if binary else {"pairs": 1000}
    twins = ls.simulate(MODEL, TRUTH, main_effect=0.6, mz_share=1 / 3, seed=seed, **design)
    curve = ls.losem(MODEL, twins.data, "m", method=method, target_count=9 if binary else 101)
    tests, bands, shapes = (
        curve.permutation_test(19 if binary else 99, seed, progress=False),
        curve.bands(),
        curve.shape_tests(),
    )
    rows = []
    for source, truth in TRUTH.items():
        own = f"quantity == '{source}{'_share' * binary}'"
        band, (flat, straight) = bands.query(own), shapes.query(own).p_value <= 0.05
        row = {"trait": trait, "method": method, "source": source, "bias": band.estimate.mean() - truth}
        row |= {
            "permutation size": tests.query(own).p_value.item() <= 0.05,
            "flat size": flat,
            "straight size": straight,
        }
        rows.append(row | {"band coverage": not np.any((truth < band.lower) | (band.upper < truth))})
    return rows


def main():
    run = Run(__doc__, "operating")
    counts = {("continuous", "published"): 500, ("continuous", "detrended"): 1000, ("continuous", "local-linear"): 500}
    counts["binary", "detrended"] = 400
    jobs = [(*case, seed) for case, count in counts.items() for seed in range(1 if run.quick else count)]
    rows = pd.DataFrame([row for rows in run.map(one_data_set, jobs) for row in rows])
    grouped = rows.groupby(["trait", "method", "source"], sort=False)
    run.table("At a level of 5%", grouped.mean().assign(**{"data sets": grouped.size()}).reset_index())
    run.finish()


if __name__ == "__main__":
    main()
