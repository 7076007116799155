"""Rerun Benyamin, Deary & Visscher (2006), with 1,000 replicates of each setting.

The values of its Table 1, and the settings on the axes of Figures 4 and 7, were not available to us. We take a² from
0.1 to 0.9 with the rest split evenly, p from 0.2 to 0.8, and a kurtosis from -0.5 to 1. Its Tables 2 to 4 are
shown on the Australian twins.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from reproduction import Run

import losem_sem as ls
from losem_sem.estimation.problem import Problem
from losem_sem.families.mixture.family import Mixture
from losem_sem.optimize.weights import Weights
from losem_sem.reporting.style import DASHES, MARKERS, PALETTE, grid
from losem_sem.sample.draw import draw
from losem_sem.sampling.design import Design

MODEL = ls.model("ace", "y", scale="measured")
HERITABILITIES = [number / 10 for number in range(1, 10)]
PAPERS_C = [-2, -1, -0.75, -0.5, -0.25, 0, 0.25, 0.5, 0.75, 1, 2]


@dataclass(frozen=True)
class Setting:
    shares: tuple = (0.5, 0.25, 0.25)
    pairs: int = 2000
    p_mz: float = 0.5
    kurtosis: float = 0.0
    difference_kurtosis: float = 0.0
    told: float = 0.0


def evenly(heritability, pairs=2000):
    return Setting((heritability, *[round((1 - heritability) / 2, 6)] * 2), pairs)


def exact_kurtosis(c):
    k = c / 24
    return np.polyval([3348, 1296, 252, 24, 3], k) / (1 + 6 * k * k) ** 2 - 3


def replicates(setting, count, seed):
    """The shares (known or mixture, replicates, sources). They go straight to the solver, as no errors are needed."""
    design = {"kurtosis": setting.kurtosis, "difference_kurtosis": setting.difference_kurtosis, "seed": seed}
    frame = ls.simulate(MODEL, dict(zip("ACE", setting.shares, strict=True)), setting.pairs * count, **design).frame
    sample = draw(MODEL, ls.TwinData(frame.sort_values("zygosity", kind="stable"), double_entered=False))
    known, everyone = sample.problem(), sample.observations
    weights = Weights.by_node(np.arange(len(sample)) % count, np.eye(count), sample.scale)
    fits = [known.search(known.likelihood.totals(weights), known.generic).theta]
    chances = np.tile([setting.p_mz, 1 - setting.p_mz], (setting.pairs, 1))
    each = [everyone.subset(slice(number, None, count), chances=chances) for number in range(count)]
    mixture = Problem(Mixture(setting.told), sample.table, each[0], Design(np.ones(setting.pairs), False))
    starts = mixture.starts(1)  # a failed fit is tried again from others
    fits.append(np.hstack([(own := mixture.on(pairs)).search(own.totals, starts).theta for pairs in each]))
    variances = np.array(fits)[:, [known.structure.names.index(path) for path in "ace"]].swapaxes(1, 2)
    return variances / variances.sum(axis=2, keepdims=True)


def scatter_figure(results, source):
    figure, axes = grid(9, 3, height=2.5, sharex=True, sharey=True)
    for own, heritability in zip(axes, HERITABILITIES, strict=True):
        known, mixture = results[evenly(heritability)][..., source]
        own.plot(known, mixture, ".", color=PALETTE[source], markersize=2, alpha=0.4)
        own.axline((0, 0), slope=1, color="0.5", linewidth=0.7)
        own.set(
            title=f"a² = {heritability}; mean {'ac'[source]}² of the mixture {np.nanmean(mixture):.2f}",
            xlim=(-0.02, 1),
            ylim=(-0.02, 1),
        )
        own.set(xlabel=f"{'ac'[source]}², known zygosity", ylabel=f"{'ac'[source]}², mixture")
        own.label_outer()
    return figure


def lines_figure(table, ylabel):
    figure, (axes,) = grid(1, 1, height=3.3)
    for style, column in enumerate(table.columns[1:]):
        axes.plot(
            table.iloc[:, 0],
            table[column],
            color=PALETTE[style],
            linestyle=DASHES[style],
            marker=MARKERS[style],
            markersize=4,
            label=column,
        )
    axes.axhline(0, color="0.75", linewidth=0.7, zorder=0)
    axes.set(xlabel=table.columns[0], ylabel=ylabel)
    return figure


def australians(run):
    traits = ["bmi"] if run.quick else ["ht", "wt", "bmi"]
    frame = ls.example("australian").frame
    frame = frame.assign(
        sex1=np.where(frame.zygosity.str.endswith("MM"), "M", "F"),
        sex2=np.where(frame.zygosity.str.endswith("FF"), "F", "M"),
    )
    data = ls.adjust(ls.TwinData(frame), traits, on=["age", "sex"], exclude_sd=3)
    checked = ls.check(data, *traits)
    run.table("Table 2: distributions", checked.distributions.drop(columns=["mean", "sd", "ks_p_value"]))
    run.table("Table 3: twin correlations", checked.correlations[["trait", "group", "complete", "estimate", "se"]])
    tables = pd.concat(
        ls.compare_zygosity(ls.model("ace", trait, scale="measured"), data, intervals="profile").components
        for trait in traits
    )
    tables["cell"] = [f"{row.estimate:.2f} ({row.lower:.2f} to {row.upper:.2f})" for row in tables.itertuples()]
    shares = tables[tables.quantity.str.endswith("share")]
    run.table(
        "Table 4: known zygosity and the mixture",
        shares.pivot(index=["trait", "model"], columns="quantity", values="cell").reset_index(),
    )
    raw, rows = ls.example("australian"), []
    cases = {
        "known zygosity": (raw.excluding(raw.sexes.opposite, "opposite sex"), 0),
        "normal mixture": (raw.without_zygosity(), 0),
    }
    cases["kurtosis from opposite-sex pairs"] = (raw.without_zygosity(), "estimate")
    shapes = ls.check(raw, "bmi").distributions.query("of == 'pair difference' and group != 'opposite sex'")
    cases["kurtosis from same-sex pairs"] = (
        raw.without_zygosity(),
        float(np.average(shapes["kurtosis"], weights=shapes.n)),
    )
    for name, (pairs, kurtosis) in cases.items():
        fit = ls.fit(ls.model("ace", "bmi", kurtosis=kurtosis, scale="measured"), pairs)
        estimates = fit.components.set_index("quantity").estimate.filter(like="share").to_dict()
        rows.append({"fit": name, "kurtosis": fit.settings.get("kurtosis", 0)} | estimates)
    run.table("The kurtosis correction on same-sex BMI, unadjusted", pd.DataFrame(rows))


def main():
    run = Run(__doc__, "mixture-paper")
    count, pieces, sizes = (2, 1, [2000]) if run.quick else (50, 20, [500, 2000, 5000])
    fifth = Setting((0.22, 0.3, 0.48))
    table_5 = {"normal": fifth, "kurtosis 0.48": replace(fifth, difference_kurtosis=0.48)}
    table_5["kurtosis 0.48, model told"] = replace(table_5["kurtosis 0.48"], told=0.48)
    sweeps = {
        "figure-4": ("p given (true 0.5)", {p / 10: Setting(p_mz=p / 10) for p in range(2, 9)}),
        "figure-5": ("kurtosis of the trait", {(k := float(exact_kurtosis(c))): Setting(kurtosis=k) for c in PAPERS_C}),
        "figure-7": (
            "kurtosis of the pair difference",
            {k: Setting(difference_kurtosis=k) for k in (-0.5, -0.25, 0, 0.25, 0.5, 1)},
        ),
    }
    settings = [evenly(heritability, pairs) for pairs in sizes for heritability in HERITABILITIES] + list(
        table_5.values()
    )
    settings = list(dict.fromkeys(settings + [setting for _, sweep in sweeps.values() for setting in sweep.values()]))
    done = run.map(replicates, [(setting, count, seed) for setting in settings for seed in range(pieces)])
    results = {
        setting: np.concatenate(done[n * pieces : (n + 1) * pieces], axis=1) for n, setting in enumerate(settings)
    }
    gaps = {setting: shares[1] - shares[0] for setting, shares in results.items()}
    for source in (0, 1):
        run.figure(f"figure-{source + 1}", scatter_figure, results, source)
    rows = []
    for heritability in HERITABILITIES:
        known, mixture = results[evenly(heritability)][..., 0]
        ratio = np.nanstd(mixture) / np.nanstd(known)
        rows.append(
            {
                "a²": heritability,
                "known": np.nanmean(known),
                "mixture": np.nanmean(mixture),
                "SD, mixture over known": ratio,
            }
        )
    run.table("Figure 1: heritability in 2,000 pairs", pd.DataFrame(rows))
    spread = pd.DataFrame(
        {"a²": HERITABILITIES}
        | {f"{n:,} pairs": [np.nanstd(gaps[evenly(h, n)][:, 0]) for h in HERITABILITIES] for n in sizes}
    )
    run.figure("figure-3", lines_figure, spread, "SD of mixture − known, a²")
    run.table("Figure 3: SD of mixture − known", spread)
    for name, (axis, sweep) in sweeps.items():
        table = pd.DataFrame(
            [[x, *np.nanmean(gaps[setting], axis=0)] for x, setting in sweep.items()], columns=[axis, "a²", "c²", "e²"]
        )
        run.figure(name, lines_figure, table, "mean of mixture − known")
        run.table(f"Figure {name[-1]}: mean of mixture − known", table)
    rows = [
        [data, model, *np.nanmean(shares, axis=0), np.nanstd(shares[:, 0]) / len(shares) ** 0.5]
        for data, setting in table_5.items()
        for model, shares in zip(("known", "mixture"), results[setting], strict=True)
    ]
    run.table("Table 5", pd.DataFrame(rows, columns=["data", "model", "a²", "c²", "e²", "SE of a²"]))
    failed = sum(np.isnan(shares[..., 0]).sum() for shares in results.values())
    run.table("Fits", pd.DataFrame({"made": [2 * len(settings) * count * pieces], "failed": [failed]}))
    australians(run)
    run.finish()


if __name__ == "__main__":
    main()
