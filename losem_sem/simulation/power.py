"""Power by simulation."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..analyses.compare import dropping_test
from ..analyses.curve import losem
from ..analyses.parametric import parametric
from ..analyses.sample import draw
from ..arguments import checked
from ..arrays import chunks
from ..data.twin_data import TwinData
from ..data.zygosity import listed
from ..errors import DataError, ModelError, SettingError, choose
from ..inference.model_fit import Solved
from ..progress import progress_bar
from ..reporting.result import Result
from ..syntax.model import TwinModel
from ..syntax.moderation import by_source
from ..workers import run_jobs
from .functions import Truth
from .simulate import simulate

TESTS = ("permutation", "parametric", "drop-A", "drop-C", "drop-D")


def _dropping(model: TwinModel, data: TwinData, source: str) -> float:
    """The p of the likelihood-ratio test that a source is absent."""
    sample = draw(model, data)
    problem = sample.problem()
    return dropping_test(sample, Solved(problem, problem.fit(), sample.cluster), source)["p_value"]


def _p_values(
    model: TwinModel,
    data: TwinData,
    test: str,
    moderator: str,
    permutations: int,
    seed: int,
    options: Mapping[str, Any],
) -> dict[str, float]:
    if test == "permutation":
        table = losem(model, data, moderator, **options).permutation_test(permutations, seed, progress=False)
        columns = [
            column
            for column in ("quantity", "trait", "other_trait", "group")
            if column in table and (column == "quantity" or table[column].nunique() > 1)
        ]
        return dict(zip(table[columns].fillna("").agg(" ".join, axis=1).str.strip(), table.p_value, strict=True))
    if test == "parametric":
        table = parametric(model, data, moderator, targets=None, target_count=2).tests
        table = table[table.hypothesis.str.startswith("no moderation")]
        return dict(zip([name[17:] or "any" for name in table.hypothesis], table.p_value, strict=True))
    return {test[-1]: _dropping(model, data, test[-1])}


def _replicates(
    model: TwinModel,
    design: dict[str, Any],
    seeds: list[int],
    tests: list[str],
    permutations: int,
    options: Mapping[str, Any],
) -> list[tuple[str, str, float]]:
    """The test, quantity and p of each replicate. One whose data cannot be analysed gives none."""
    found = []
    for seed in seeds:
        twins = simulate(model, **design, seed=seed)
        for test in tests:
            try:
                p_values = _p_values(model, twins.data, test, design.get("moderator", "m"), permutations, seed, options)
            except (DataError, ModelError) as error:
                found.append((test, f"\0{error}", np.nan))
            else:
                found += [(test, quantity, p_value) for quantity, p_value in p_values.items()]
    return found


@checked
def power(
    model: TwinModel,
    parameters: Mapping[str, Truth],
    pairs: int | Sequence[int] = 1000,
    effects: float | Sequence[float] = 0.0,
    test: str | Sequence[str] = "permutation",
    *,
    replicates: int = 200,
    alpha: float = 0.05,
    permutations: int = 99,
    curve: Mapping[str, Any] | None = None,
    seed: int = 1,
    workers: int = 1,
    scheduler: str | None = None,
    progress: bool = True,
    **design: Any,
) -> Result:
    """The share of simulated studies in which a test rejects, for each sample size and effect size.

    The table `power` has the Monte Carlo `se`, and counts the replicates that `failed` as not rejecting.

    Parameters
    ----------
    parameters, design
        As in `simulate`. Formulas use each of the `effects` as `effect`, as in "sqrt(0.4) + effect*m".
    test
        One or more of "permutation", "parametric" (linear paths), "drop-A", "drop-C" and "drop-D".
    curve
        Options of `losem` for the permutation test.
    workers, scheduler
        The number of processes, or the address of a Dask scheduler. The result does not depend on them.
    """
    tests = [choose("test", str(name).replace(" ", "-"), TESTS) for name in listed(test)]
    for name in tests:
        if name.startswith("drop") and name[-1] not in by_source(model.table()):
            raise SettingError(f"The model has no source {name[-1]} to drop.")
    alpha, seed = limits.number("alpha", alpha, 1e-9, 0.5), limits.whole("seed", seed, 0, limits.SEED)
    replicates = limits.whole("replicates", replicates, 1, limits.RESAMPLES)
    if "permutation" in tests and 1 / (1 + limits.whole("permutations", permutations, 1, limits.RESAMPLES)) > alpha:
        raise SettingError(f"With {permutations} permutations p cannot reach {alpha:g}. Use at least {int(1 / alpha)}.")
    sizes = [limits.whole("pairs", size, 10, limits.SIMULATED_PAIRS) for size in listed(pairs)]
    cells = list(
        dict.fromkeys(product(sizes, (limits.number("An effect", size, -1e9, 1e9) for size in listed(effects))))
    )
    limits.whole(
        "The number of sample sizes times effects times replicates", len(cells) * replicates, 1, 10 * limits.RESAMPLES
    )
    simulate(model, parameters, 10, **design)  # so that a bad design stops here, not in a worker
    plan = [(cell, piece) for cell in cells for piece in chunks(replicates, 10)]
    seeds = np.random.default_rng(seed).integers(limits.SEED, size=replicates).tolist()
    jobs = (
        (
            model,
            design | {"parameters": parameters, "pairs": size, "effect": effect},
            seeds[piece],
            tests,
            permutations,
            curve or {},
        )
        for (size, effect), piece in plan
    )
    outcomes: list[list[tuple[Any, ...]]] = [[] for _ in plan]
    with progress_bar("Replicates", len(cells) * replicates, progress) as advance:
        for place, found in run_jobs(_replicates, jobs, workers, scheduler):
            cell, piece = plan[place]
            outcomes[place] = [(*cell, *row) for row in found]
            advance(piece.stop - piece.start)
    rows = pd.DataFrame(
        [row for part in outcomes for row in part], columns=["pairs", "effect", "test", "quantity", "p_value"]
    )
    refused = rows.quantity.str.startswith("\0")
    if refused.all():
        raise DataError(f"No replicate could be analysed: {rows.quantity.iloc[0][1:]}")
    grouped = rows[~refused].groupby(["test", "quantity", "pairs", "effect"], sort=False).p_value
    table = grouped.agg(
        power=lambda p: (p <= alpha).sum() / replicates, failed=lambda p: replicates - p.count()
    ).reset_index()
    table.insert(5, "se", np.sqrt(table.power * (1 - table.power) / replicates))
    truths = {label: truth if not callable(truth) else "a function" for label, truth in parameters.items()}
    settings = {
        "model": model.name,
        "traits": model.traits,
        "parameters": truths,
        "tests": tests,
        "alpha": alpha,
        "seed": seed,
    }
    settings |= {
        "permutations": permutations,
        "curve": curve or {},
        "design": {k: "a function" if callable(v) else v for k, v in design.items()},
    }
    settings["methods"] = [
        f"Power was estimated from {replicates:,} simulated samples for each sample size and effect size (seed "
        f"{seed}), at a level of {alpha:g}. The true values were "
        f"{', '.join(f'{label} = {truth}' for label, truth in truths.items())}."
    ]
    return Result("power", settings, {"replicates": replicates, "alpha": alpha}, {"power": table}, syntax=model.syntax)
