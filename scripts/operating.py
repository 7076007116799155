"""The size of every kind of p-value, and the coverage of every kind of interval, at default settings.

The goal in each cell is a size of 3 to 7% and a coverage of 92 to 98%. results.md has each analysis's mean over its
quantities, and every quantity that misses the goal by over two Monte Carlo errors. cells.csv has them all.
"""

import numpy as np
import pandas as pd
from operating_designs import DESIGNS, draw
from reproduction import Run

import losem_sem as ls

GOALS = {"size": (3, 7), "coverage": (92, 98)}


def true_values(study, table, at):
    """The truth for each row of a table at these values of the moderator, or NaN where it has none."""
    a, c, e = np.broadcast_arrays(*study.truth(at), at)[:3]
    values = {"A": a, "C": c, "E": e, "total": a + c + e}
    values |= {f"{source}_share": values[source] / values["total"] for source in "ACE"}
    values |= dict.fromkeys(["rA", "rE", "rP"], 0.5)
    values["mean"] = study.mean(at) if study.mean is not None else np.nan
    return np.select([table.quantity == name for name in values], list(values.values()), np.nan)


def covered(kind, table, truth, whole=False):
    """How often each quantity's intervals hold the truth, or with `whole`, whether they all do."""
    known = table.assign(truth=truth).dropna(subset=["truth", "estimate"])
    inside = (known.lower - 1e-9 <= known.truth) & (known.truth <= known.upper + 1e-9)
    if whole:
        inside = inside.groupby([known.quantity, known.trait]).all()
    return [("coverage", kind, *row) for row in inside.groupby("quantity" if whole else known.quantity).mean().items()]


def rejected(kind, names, p_values):
    return [("size", kind, name, p <= 0.05) for name, p in zip(names, p_values, strict=True) if p == p]


def fit(study, data, seed):
    for kind, result in {
        "fit": ls.fit(study.model("plain"), data),
        "fit, Wald": ls.fit(study.model("plain"), data, intervals="wald"),
    }.items():
        truth = true_values(study, result.components, np.zeros(len(result.components)))
        yield from covered(kind, result.components, truth)
    yield from covered("fit, bootstrap", result.bootstrap(199, seed, progress=False), truth)


def compare(study, data, seed):
    tests = ls.compare(data, study.traits("z"), intervals="wald").tests.set_index(["model", "against"]).p_value
    yield from rejected("compare", ["AE against ACE"], [tests["AE", "ACE"]])
    if study.fits:
        yield from rejected("compare", ["AE against ADE"], [tests["AE", "ADE"]])
        yield from rejected(
            "test of fit",
            ["ACE"],
            [ls.fit(study.model("plain"), data, intervals="wald").statistics.get("p_value", np.nan)],
        )


def least_squares(study, data, seed):
    for estimator in ("ULS", "GLS", "WLS") if study.fits and study.frame.y1.nunique() > 2 else ():
        result = ls.fit(study.model("plain"), data, engine="semopy", estimator=estimator)
        yield from covered(
            estimator, result.components, true_values(study, result.components, np.zeros(len(result.components)))
        )
        yield from rejected(estimator, ["fit"], [result.statistics.get("p_value", np.nan)])


def check(study, data, seed):
    if study.fits:
        result, (a, c, e) = ls.check(data, "plain"), study.truth(0)
        table = result.correlations.rename(columns={"group": "quantity"})
        yield from covered("check", table, np.array([a + c, a / 2 + c]) / (a + c + e))
        yield from rejected(
            "check",
            ["means 1", "means 2", "variances 1", "variances 2"][: len(result.assumptions)],
            result.assumptions.p_value,
        )


def parametric(study, data, seed):
    line = ls.parametric(study.model("y"), data, "m", target_count=5)
    yield from covered(
        "parametric", line.components, true_values(study, line.components, line.components.target.to_numpy())
    )
    slopes = line.coefficients[line.coefficients.label.isin(["a:m", "c:m", "e:m"])]
    yield from covered("parametric", slopes.rename(columns={"label": "quantity"}), 0.0)
    yield from rejected("parametric", line.tests.hypothesis[:-1], line.tests.p_value[:-1])
    tests = ls.parametric(study.model("z"), data, "m", degree=0, target_count=2, starts=1).tests
    yield from rejected("parametric", tests.hypothesis, tests.p_value)


def categorical(study, data, seed):
    cuts = np.quantile(study.frame.filter(regex="^m").mean(axis=1), [0.4, 0.75])
    result = ls.categorical(study.model("y"), data, "m", cuts, pair_mean=True)
    table = result.components.query("quantity != 'mean'")
    yield from covered("categorical", table, true_values(study, table, np.zeros(len(table))))
    yield from rejected("categorical", result.tests.hypothesis[:-1], result.tests.p_value[:-1])


def curve(study, data, seed):
    binary, moderated = study.frame.y1.nunique() == 2, np.ndim(study.truth(np.zeros(2))[0]) > 0
    found = ls.losem(study.model("y"), data, "m", target_count=11, pair_mean=True)
    table, targets = found.components, found.components.target.unique()
    truth = true_values(study, table, table.target.to_numpy())
    yield from covered("curve", table, truth)
    yield from covered("bands", found.bands(), truth, whole=True)
    yield from covered("curve, bootstrap", found.bootstrap(99, seed, progress=False), truth)
    contrasts = found.contrasts(targets[[1, -2]])
    ends = [true_values(study, contrasts, contrasts[end].to_numpy()) for end in ("from", "to")]
    yield from covered("contrasts", contrasts, ends[1] - ends[0])
    if moderated:
        yield from covered(
            "A by target",
            table.assign(quantity=table.target.rank(method="dense").map("{:02.0f}".format)),
            np.where(table.quantity == "A", truth, np.nan),
        )
    # Where A changes, only C and E are flat.
    flat = "quantity in ['C', 'E']" if moderated else "quantity not in ['mean', 'prevalence', 'rC']"
    yield from rejected("contrasts", *contrasts.query(flat)[["quantity", "p_value"]].T.to_numpy())
    for hypothesis, tests in found.shape_tests().query(flat).groupby("hypothesis"):
        yield from rejected(hypothesis, tests.quantity, tests.p_value)
    if "cluster" not in study.options:
        tests = found.permutation_test(19 if binary else 39, seed, progress=False).query(flat)
        yield from rejected("permutation", tests.quantity, tests.p_value)


ANALYSES = {
    function.__name__: function for function in (fit, least_squares, compare, check, parametric, categorical, curve)
}


def one_data_set(design, pairs, seed, analyses=tuple(ANALYSES)):
    """Rows of (design, pairs, measure, kind, quantity, outcome)."""
    study = draw(design, pairs, seed)
    data, chosen = study.data, [name for name in analyses if design != "study 3" or name == "curve"]
    return [(design, pairs, *row) for name in chosen for row in ANALYSES[name](study, data, seed)]


def cells(rows):
    """The per cent in each cell, and by how many Monte Carlo errors it lies outside the goal, on the liberal side."""
    keys = ["design", "pairs", "measure", "kind", "quantity"]
    outcomes = pd.DataFrame(rows, columns=[*keys, "outcome"]).astype({"outcome": float})
    table = outcomes.groupby(keys, sort=False).outcome.agg(percent="mean", sets="size").reset_index()
    table["percent"] *= 100
    low, high = np.array([GOALS[measure] for measure in table.measure]).T
    edge = np.clip(table.percent, low, high)
    off = (table.percent - edge) / np.sqrt(edge * (100 - edge) / table.sets)
    return table.assign(liberal=np.where(table.measure == "size", off, -off))


def main():
    run = Run(
        __doc__, "operating", sets=400, first=0, designs=list(DESIGNS), analyses=list(ANALYSES), pairs=[300, 3000]
    )
    options = run.options
    seeds = range(options.first, options.first + (1 if run.quick else options.sets))
    sizes = options.pairs[:1] if run.quick else options.pairs
    jobs = [(design, pairs, seed, options.analyses) for design in options.designs for pairs in sizes for seed in seeds]
    table = cells([row for rows in run.map(one_data_set, jobs) for row in rows])
    table.to_csv(run.out / "cells.csv", index=False)
    for measure, rows in table.groupby("measure", sort=False):
        means = rows.pivot_table("percent", ["design", "pairs"], "kind", sort=False).round(1)
        run.table(f"Mean {measure}, in per cent", means.reset_index())
    run.table("Liberal cells", table[table.liberal > 2].round(1))
    run.table("Conservative cells", table[table.liberal < -2].round(1))
    run.finish()


if __name__ == "__main__":
    main()
