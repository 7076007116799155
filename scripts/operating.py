"""The size of every kind of p-value, and the coverage of every kind of interval, at default settings.

The goal in each cell is a size of 3 to 7% and a coverage of 92 to 98%. results.md has each analysis's mean over its
quantities, and every quantity that misses the goal by over two Monte Carlo errors. cells.csv has them all.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from operating_designs import (
    DESIGNS,
    FACTOR,
    LOADINGS,
    PLAIN,
    draw,
    with_indicators,
    with_moderating_trait,
    with_second_moderator,
)
from operating_outcomes import covered, rejected, true_values
from operating_papers import imputed, own_models, published, whole_study
from operating_scales import HIDDEN, KINDS, OTHER_DESIGNS, POWER, SCALES, draw_other
from reproduction import Run

import losem_sem as ls

GOALS = {"size": (3, 7), "coverage": (92, 98), "power": (0.1, 99.9)}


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
    for estimator in ("ULS", "GLS", "WLS") if study.fits and not study.binary else ():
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


def unchanging(study, table):
    """The rows about what is flat. Where A changes, only C and E are."""
    return table.query("quantity in ['C', 'E']" if study.moderated else "quantity not in ['mean', 'prevalence', 'rC']")


def along(study, found, kind):
    """The intervals, bands, contrasts and shape tests of a curve of either kind."""
    table, targets = found.components, found.components.target.unique()
    truth, named = true_values(study, table, table.target.to_numpy()), "smooth, {}" if kind == "smooth" else "{}"
    yield from covered(kind, table, truth)
    yield from covered(named.format("bands"), found.bands(), truth, whole=True)
    contrasts = found.contrasts(targets[[1, -2]])
    ends = [true_values(study, contrasts, contrasts[end].to_numpy()) for end in ("from", "to")]
    yield from covered(named.format("contrasts"), contrasts, ends[1] - ends[0])
    if study.moderated:
        by_target = table.assign(quantity=table.target.rank(method="dense").map("{:02.0f}".format))
        yield from covered(named.format("A by target"), by_target, np.where(table.quantity == "A", truth, np.nan))
    flat = unchanging(study, contrasts)
    yield from rejected(named.format("contrasts"), flat.quantity, flat.p_value)
    for hypothesis, tests in unchanging(study, found.shape_tests()).groupby("hypothesis"):
        yield from rejected(named.format(hypothesis), tests.quantity, tests.p_value)


def curve(study, data, seed):
    found = ls.losem(study.model("y"), data, "m", target_count=11, pair_mean=True)
    yield from along(study, found, "curve")
    truth = true_values(study, found.components, found.components.target.to_numpy())
    yield from covered("curve, bootstrap", found.bootstrap(99, seed, progress=False), truth)
    if "cluster" not in study.options:
        tests = unchanging(study, found.permutation_test(19 if study.binary else 39, seed, progress=False))
        yield from rejected("permutation", tests.quantity, tests.p_value)


def smooth(study, data, seed):
    yield from along(study, ls.smooth(study.model("y"), data, "m", target_count=11), "smooth")


def two_moderators(study, data, seed):
    study = with_second_moderator(study, seed)
    model, data = study.model("y"), study.data
    for name, analysis in {"curve": ls.losem, "smooth": ls.smooth, "parametric": ls.parametric}.items():
        if name != "parametric" or not study.moderated:
            found, kind = analysis(model, data, ["m", "s"], target_count=5, pair_mean=True), f"two moderators, {name}"
            table, tests = found.components, found.tests.query("hypothesis != 'no main effect'")
            yield from covered(kind, table, true_values(study, table, table.target.to_numpy()))
            if name != "parametric":  # even an A that changes with m has nothing to do with s
                by_s = tests.query("hypothesis in ['no moderation by s', 'no interaction'] and quantity == 'A'")
                tests = pd.concat([unchanging(study, tests), by_s]).drop_duplicates()
                tests = tests.assign(hypothesis=tests.quantity + ", " + tests.hypothesis)
            yield from rejected(kind, tests.hypothesis, tests.p_value)


def bivariate(study, data, seed):
    if study.binary or len(study.traits("y")) > 1:
        return
    curved = study.name == "curved mean"
    study = with_moderating_trait(study, seed, curved)
    own, model, data = np.array(study.truth(0)), ls.model("cholesky", "x", "y"), study.data
    study = replace(study, truth=lambda x: own + 0.16 * np.array(PLAIN))
    for analysis in (ls.parametric, ls.smooth):
        found, kind = analysis(model, data, "x", target_count=5), f"bivariate, {analysis.__name__}"
        table = found.components.query("trait == 'y' and other_trait != other_trait")
        tests = found.tests
        yield from covered(kind, table, true_values(study, table, table.target.to_numpy())) if not curved else ()
        names = tests.quantity + ", " + tests.hypothesis if "quantity" in tests else tests.hypothesis
        yield from rejected(kind, names, tests.p_value)


def equal(study, data, seed):
    if study.binary:
        return
    model, data = ls.TwinModel(FACTOR), with_indicators(study, seed).data
    for name, analysis in {"smooth": ls.smooth, "curve": ls.losem}.items():
        found = analysis(model, data, "m", equal="loadings", target_count=7, pair_mean=True)
        loadings = found.parameters.query("label in ['l2', 'l3']").rename(columns={"label": "quantity"})
        yield from covered(f"equal, {name}", loadings, np.resize(list(LOADINGS.values())[1:], len(loadings)))
        tests = found.tests.query("hypothesis == 'equal'")
        yield from rejected(f"equal, {name}", tests.quantity, tests.p_value)
    if study.fits:
        p_values = found.fit_indices().p_value.to_numpy()
        yield from rejected("local fit", ["low end", "middle"], p_values[[0, len(p_values) // 2]])


def any_scale(study, data, seed):
    model, cuts = study.model("y"), np.quantile(study.frame.filter(regex="^m").mean(axis=1), [0.4, 0.75])
    for name, tests in {
        "permutation": ls.losem(model, data, "m", target_count=11, pair_mean=True).permutation_test(39, seed, False),
        "smooth": ls.smooth(model, data, "m", target_count=11).tests,
        "parametric": ls.parametric(model, data, "m", target_count=2).tests,
        "categorical": ls.categorical(model, data, "m", cuts, pair_mean=True).tests,
    }.items():
        tests = tests.dropna(subset="p_value_any_scale")
        for kind, p_values in {"measured scale": tests.p_value, "any scale": tests.p_value_any_scale}.items():
            if kind == "any scale" or study.name in ("latent", *POWER):  # or else the measured scale does have G×E
                for _, *row in rejected(f"{kind}, {name}", tests.get("quantity", tests.get("hypothesis")), p_values):
                    yield "power" if study.name in POWER else "size", *row


def other_kinds(study, data, seed):
    """Ordinal and censored traits, and unknown zygosity. Only shares and correlations have a truth on every scale."""

    def held(kind, table):
        table = table.query("quantity.str.endswith('_share') or quantity in ['rA', 'rE', 'rP']")
        return covered(kind, table, true_values(study, table, np.zeros(len(table))))

    result = ls.fit(study.model("plain"), data)
    yield from held("fit", result.components)
    yield from rejected("test of fit", ["ACE"], [result.statistics.get("p_value", np.nan)])
    found = ls.losem(study.model("y"), data, "m", target_count=7)
    yield from held("curve", found.components)
    flat = unchanging(study, found.shape_tests()).query("hypothesis == 'flat'")
    yield from rejected("flat", flat.quantity, flat.p_value)
    tests = ls.parametric(study.model("y"), data, "m", target_count=2, starts=1).tests
    tests = tests[tests.hypothesis.str.startswith("no moderation")]
    yield from rejected("parametric", tests.hypothesis, tests.p_value)


PLAINEST = (fit, least_squares, compare, check, parametric, categorical, curve, smooth)
FURTHER = (two_moderators, bivariate, equal, own_models, imputed, published, whole_study, any_scale, other_kinds)
ANALYSES = {each.__name__: each for each in (*PLAINEST, *FURTHER)}
ONLY = {"study 3": ["curve", "smooth", "two_moderators", "equal"]}
ONLY |= dict.fromkeys(SCALES, ("any_scale", "whole_study")) | dict.fromkeys(POWER, ("any_scale",))
ONLY |= dict.fromkeys([*KINDS, *HIDDEN], ("other_kinds",))


def one_data_set(design, pairs, seed, analyses=tuple(ANALYSES)):
    """Rows of (design, pairs, measure, kind, quantity, outcome)."""
    study = replace((draw if design in DESIGNS else draw_other)(design, pairs, seed), name=design)
    usual = [
        name for name in ANALYSES if name != "other_kinds" and (name != "any_scale" or "cluster" not in study.options)
    ]
    data, chosen = study.data, [name for name in analyses if name in ONLY.get(design, usual)]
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
    designs = [*DESIGNS, *OTHER_DESIGNS]
    run = Run(__doc__, "operating", sets=400, first=0, designs=designs, analyses=list(ANALYSES), pairs=[300, 3000])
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
