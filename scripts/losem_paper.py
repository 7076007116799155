"""Rerun Briley, Harden, Bates & Tucker-Drob (2015), with the three methods side by side.

Studies 2 and 3 have 100 data sets of 1,000 pairs for each truth, 401 targets and 99 permutations. The paper gives
no c or e for Study 3; these are Study 2's. Its Study 1 used restricted data, so its workflow is shown on other twins.
"""

import numpy as np
import pandas as pd
from reproduction import Run

import losem_sem as ls
from losem_sem.reporting.style import DASHES, MARKERS, PALETTE, grid

METHODS = ["published", "detrended", "local-linear"]
MODEL = ls.model("ace", "y")
STUDY_2 = {"a": "sqrt(0.4) + effect*m", "c": "sqrt(0.4) - effect*m", "E": 0.2}
STUDY_3 = {"a": "1 + 0.25*m - 0.2*m^2 - 0.05*m^3", "C": 0.4, "E": 0.2}


def sources(table, column="estimate"):
    return np.array([table[column][table.quantity == source] for source in "ACE"])


def one_data_set(truth, effect, seed, targets, permutations):
    """For each analysis: its curves and their standard errors (sources, targets), and its p for A."""
    twins = ls.simulate(MODEL, truth, 1000, effect=effect, main_effect=0.3, mz_share=1 / 3, seed=seed)
    found = {"truth": (sources(twins.truth_at(targets)),)}
    for method in METHODS:
        curve = ls.losem(MODEL, twins.data, "m", targets, method)
        p_value = curve.permutation_test(permutations, seed, progress=False).p_value[0]
        found[method] = (sources(curve.components), sources(curve.components, "se"), p_value)
    for name, degree in [("linear", 1), ("cubic", 3)][: 1 + (truth == STUDY_3)]:
        line = ls.parametric(MODEL, twins.data, "m", degree, targets, mean_degree=1)
        p_value = line.tests.set_index("hypothesis").p_value["no moderation of A"]
        found[name] = (sources(line.components), sources(line.components, "se"), p_value)
    return found


def summarised(data_sets):
    """The true curves, each analysis's mean curves, and a table of its power and its errors."""
    truth, means, rows = data_sets[0]["truth"][0], {}, []
    for name in list(data_sets[0])[1:]:
        curves, errors, p_values = (np.array(part) for part in zip(*(each[name] for each in data_sets), strict=True))
        means[name] = np.nanmean(curves, axis=0)
        se_bias = 100 * (np.nanmean(errors, axis=0) / np.nanstd(curves, axis=0, ddof=1) - 1).mean(axis=1)
        row = {"analysis": name, "power for A": np.mean(p_values <= 0.05)}
        row |= {
            "RMS bias of A": np.sqrt(np.mean((means[name] - truth)[0] ** 2)),
            "RMSE of A": np.sqrt(np.nanmean((curves - truth)[:, 0] ** 2)),
        }
        row |= {f"SE bias of {source}, %": bias for source, bias in zip("ACE", se_bias, strict=True)}
        rows.append(row | {"fits failed, %": 100 * np.isnan(curves).mean()})
    return truth, means, pd.DataFrame(rows)


def weights_figure():
    figure, axes = grid(2, 2, sharey=True)
    m = np.linspace(-3, 3, 301)
    for own, pairs in zip(axes, (650, 6500), strict=True):
        for style, target in enumerate((-1, 0, 1)):
            weights = np.exp(-(((m[:, None] - target) / (2 * pairs**-0.2)) ** 2) / 2)
            own.plot(m, weights, color=PALETTE[style], linestyle=DASHES[style], label=f"target {target}")
        own.set(title=f"{pairs:,} pairs", xlabel="moderator", ylabel="weight")
    return figure


def curves_figure(targets, cases):
    """A row of panels for each case, and a column for each analysis."""
    names = list(next(iter(cases.values()))[1])
    figure, axes = grid(len(cases) * len(names), len(names), height=2.3, sharex=True, sharey=True)
    for own, (title, truth, name, mean) in zip(
        axes, [(t, c[0], n, c[1][n]) for t, c in cases.items() for n in names], strict=True
    ):
        for style, source in enumerate("ACE"):
            own.plot(targets, mean[style], color=PALETTE[style], linestyle=DASHES[style], label=source)
            own.plot(targets, truth[style], color="black", linewidth=0.8, linestyle=":", label="truth")
        own.set(title=f"{title}{name}", xlabel="moderator", ylabel="variance")
        own.label_outer()
    return figure


def power_figure(table):
    figure, (axes,) = grid(1, 1, height=3.3)
    for style, (name, part) in enumerate(table.groupby("analysis", sort=False)):
        axes.plot(
            part.effect,
            part["power for A"],
            color=PALETTE[style],
            linestyle=DASHES[style],
            marker=MARKERS[style],
            label=name,
        )
    axes.set(xlabel="effect size", ylabel="power for A", ylim=(0, 1.03))
    return figure


def study_1(run, permutations):
    data, contrasts, tests = ls.example("australian"), [], []
    for trait in ["bmi"] if run.quick else ["ht", "wt", "bmi"]:
        model = ls.model("ace", trait)
        curves = {method: ls.losem(model, data, "age", method=method) for method in METHODS}
        line, bend = (ls.parametric(model, data, "age", degree) for degree in (1, 2))
        first, *others = curves.values()
        run.figure(
            f"figure-3-{trait}", lambda first=first, against=(*others, line): first.plot("beside", against=against)
        )
        for method, curve in curves.items():
            table = curve.contrasts().query("quantity == 'A'")
            cells = [f"{row.estimate:.2g} ({row.se:.2g})" for row in table.itertuples()]
            contrasts.append({"trait": trait, "analysis": method} | dict(zip(table.contrast, cells, strict=True)))
            p_values = curve.permutation_test(permutations, progress=False).set_index("quantity").p_value
            tests.append({"trait": trait, "analysis": method} | p_values[["A", "C", "E"]].to_dict())
        spans = table[["from", "to"]].to_numpy()
        ends = ls.parametric(model, data, "age", 1, np.unique(spans)).components.query("quantity == 'A'")
        changes = [f"{change:.2g}" for change in np.diff(np.interp(spans, ends.target, ends.estimate))[:, 0]]
        contrasts.append(contrasts[-1] | {"analysis": "linear"} | dict(zip(table.contrast, changes, strict=True)))
    run.figure("figure-4", lambda: curves["detrended"].plot(against=[line, bend]))
    run.table("Table 1: changes in A over age (SE), Australian twins", pd.DataFrame(contrasts))
    run.table(f"Table 2: p from {permutations} permutations, Australian twins", pd.DataFrame(tests))


def main():
    run = Run(__doc__, "losem-paper")
    count, permutations, effects = (3, 19, [0, 0.25]) if run.quick else (100, 99, np.arange(6) / 20)
    targets = np.linspace(-2, 2, 9 if run.quick else 401)
    truths = [*((STUDY_2, effect) for effect in effects), (STUDY_3, 0)]
    jobs = [
        (*truth, 1000 * place + seed, targets, permutations)
        for place, truth in enumerate(truths)
        for seed in range(count)
    ]
    done = run.map(one_data_set, jobs)
    *second, third = (summarised(done[start : start + count]) for start in range(0, len(done), count))
    table = pd.concat([case[2].assign(effect=effect) for effect, case in zip(effects, second, strict=True)])
    run.figure("figure-2", weights_figure)
    run.figure(
        "figure-5",
        curves_figure,
        targets,
        {f"ES {effect:.2f}: ": case for effect, case in zip(effects, second, strict=True)},
    )
    run.figure("figure-6", power_figure, table)
    run.figure("figure-7", curves_figure, targets, {"": third})
    run.table("Study 2", table[["effect", *table.columns[:-1]]])
    run.table(
        "Study 2: bias of standard errors, over all effects",
        table.groupby("analysis", sort=False).mean().filter(like="SE bias").reset_index(),
    )
    run.table("Study 3", third[2])
    study_1(run, 19 if run.quick else 999)
    run.finish()


if __name__ == "__main__":
    main()
