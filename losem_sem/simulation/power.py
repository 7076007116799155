"""Power by simulation."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .. import limits
from ..analyses.curve import losem
from ..analyses.parametric import parametric
from ..analyses.smooth import smooth
from ..data.twin_data import TwinData
from ..errors import DataError, ModelError, SettingError, choose
from ..inference.model_fit import Solved, dropping_test
from ..reporting.record import Figures, Record
from ..results.result import Result
from ..sample.draw import draw
from ..specification.model import TwinModel
from ..specification.moderated import by_source
from ..support import checked, chunks, listed
from ..support.progress import progress_bar
from ..support.workers import run_jobs
from .functions import Truth
from .simulate import simulate
lazy from ..reporting import check_plots

TESTS = ("permutation", "shape", "smooth", "parametric", "drop-A", "drop-C", "drop-D")


class Power(Result):
    analysis, heading = "power", "Power"
    captions: ClassVar[dict[str, str]] = {"power": "Power"}

    def _figures(self, against: Sequence[Record], truth: pd.DataFrame | None) -> Figures:
        return {"power": ("Power, with 95% Monte Carlo intervals.", partial(check_plots.power, self))}


def _named(table: pd.DataFrame) -> dict[str, float]:
    """Each p by its quantity, and by whatever else tells it from the others. The test of "flat" needs no more."""
    table = table.replace({"hypothesis": {"flat": ""}})
    varying = [
        c for c in ("trait", "other_trait", "group") if c in table and table[c].nunique(dropna=c != "other_trait") > 1
    ]
    names = table[["quantity", *varying, *table.filter(["hypothesis"])]].fillna("").agg(" ".join, axis=1)
    return _by_name(names.str.split().str.join(" "), table)


def _by_name(names: pd.Series, table: pd.DataFrame) -> dict[str, float]:
    """Each p, followed by those on any scale."""
    any_scale = table.get("p_value_any_scale", pd.Series(dtype=float)).dropna()
    return dict(zip(names, table.p_value, strict=True)) | {
        f"{names[row]}, any scale": p for row, p in any_scale.items()
    }


def _p_values(data: TwinData, test: str, model: TwinModel, seed: int, settings: Mapping[str, Any]) -> dict[str, float]:
    moderator, options = settings["design"].get("moderator", "m"), settings["curve"]
    if test in ("permutation", "shape"):
        curve = losem(model, data, moderator, **{"pair_mean": True} | options)
        if test == "permutation":
            return _named(curve.permutation_test(settings["permutations"], seed, progress=False))
        return _named(curve._checked(partial(type(curve)._tests, shapes=True)))
    if test == "smooth":
        return _named(
            smooth(model, data, moderator, **{k: options[k] for k in options.keys() & {"equal", "geographic"}}).tests
        )
    if test == "parametric":
        table = parametric(model, data, moderator, target_count=3).tests.query("hypothesis != 'no main effect'")
        names = table.hypothesis.str.replace(r"^no (moderation( of)?)? ?", "", regex=True).replace("", "any")
        return _by_name(names, table)
    problem = (sample := draw(model, data)).problem()
    return {test[-1]: dropping_test(sample, Solved(problem, problem.fit()), test[-1])["p_value"]}


def _replicates(
    model: TwinModel, design: dict[str, Any], seeds: list[int], settings: Mapping[str, Any]
) -> list[tuple[str, str, float]]:
    """The test, quantity and p of each replicate. One whose data cannot be analysed gives none."""
    found = []
    for seed in seeds:
        twins = simulate(model, **design, seed=seed)
        for test in settings["tests"]:
            try:
                p_values = _p_values(twins.data, test, model, seed, settings)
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

    Parameters
    ----------
    model, parameters, design
        As in `simulate`.
    pairs, effects
        The sample sizes, and the values that formulas use as `effect`, as in "sqrt(0.4) + effect*m".
    test
        One or more of "permutation", "shape" (a curve's shape tests), "smooth", "parametric" (linear paths), "drop-A",
        "drop-C" and "drop-D".
    replicates, alpha, seed
        How many studies are simulated in each case, the level of the test, and the seed.
    permutations, curve
        The number of permutations, and options of `losem`. With `equal`, "shape" and "smooth" test that too.
    workers, scheduler, progress
        As in `run_batch`. The result does not depend on them.

    Returns
    -------
    Result
        Its table `power` has the Monte Carlo `se`, and counts the replicates that `failed` as not rejecting.

    Examples
    --------
    >>> import losem_sem as ls
    >>> ls.power(ls.model("ace", "y"), {"A": 0.6, "C": 0.1, "E": 0.3}, test="drop-A", replicates=5).power.power.item()
    1.0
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
    cells = list(dict.fromkeys(product(sizes, (limits.number("An effect", e, -1e9, 1e9) for e in listed(effects)))))
    limits.whole("Sample sizes times effects times replicates", len(cells) * replicates, 1, 10 * limits.RESAMPLES)
    simulate(model, parameters, 10, **design)  # so that a bad design stops here, not in a worker
    plan = [(cell, piece) for cell in cells for piece in chunks(replicates, 10)]
    seeds = np.random.default_rng(seed).integers(limits.SEED, size=replicates).tolist()
    truths, shown = (
        {k: "a function" if callable(v) else "values" if np.size(v) > 20 else v for k, v in own.items()}
        for own in (parameters, design)
    )
    settings = {"model": model.name, "traits": model.traits, "parameters": truths, "tests": tests, "alpha": alpha}
    settings |= {"seed": seed, "permutations": permutations, "curve": curve or {}, "design": shown}
    design |= {"parameters": parameters}
    jobs = (
        (model, design | {"pairs": size, "effect": effect}, seeds[piece], settings) for (size, effect), piece in plan
    )
    outcomes: list[list[tuple[Any, ...]]] = [[] for _ in plan]
    with progress_bar("Replicates", len(cells) * replicates, progress, at_once=True) as advance:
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
    settings["methods"] = [
        f"Power was estimated from {replicates:,} simulated samples for each sample size and effect size (seed "
        f"{seed}), at a level of {alpha:g}. The true values were "
        f"{', '.join(f'{label} = {truth}' for label, truth in truths.items())}."
    ]
    return Power(settings, {"replicates": replicates, "alpha": alpha}, {"power": table}, syntax=model.syntax)
