"""The cases of the benchmark: their data, and each analysis through Python and the command line."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import losem_sem as ls

TARGETS = 401
# Those that peers have models of. A mixed model's first trait is ordinal, and a pairwise one's all are.
KINDS = ("mixture", "ordinal", "mixed", "pairwise", "censored", "bivariate", "two-moderator parametric", "parametric")
FLOOR = -0.3


@dataclass(frozen=True)
class Case:
    """`pairs` of 0 stands for the Australian twins. `repeats` counts permutations or bootstrap samples."""

    analysis: str
    pairs: int = 4000
    traits: int = 1
    missing: float = 0.2
    whole: bool = False
    repeats: int = 0

    def __str__(self):
        values = "complete" if not self.missing else f"{self.missing:.0%} missing"
        made_up = f"{self.pairs:,} pairs, {values}, {'whole' if self.whole else 'continuous'} m"
        traits = f"{self.traits} trait{'s' * (self.traits > 1)}"
        return (
            f"{self.analysis}{f' × {self.repeats}' * bool(self.repeats)} | {traits}, "
            f"{made_up if self.pairs else 'Australian'}"
        )

    @property
    def kind(self):
        return next((kind for kind in KINDS if kind in self.analysis), "normal")

    @property
    def names(self):
        return [f"y{number}" for number in range(1, self.traits + 1)]


AUSTRALIAN = Case("", pairs=0)
ANALYSES = ["fit", "profile", "compare", "published curve", "detrended curve", "local-linear curve", "semopy curve"]
ANALYSES += [
    "parametric",
    "categorical",
    "mixture fit",
    "mixture curve",
    "ordinal fit",
    "ordinal curve",
    "reading",
    "report",
    "batch",
    "smooth curve",
    "own smooth curve",
    "equal curve",
    "two-moderator curve",
    "two-moderator smooth curve",
]
HEADLINE = [
    replace(AUSTRALIAN, analysis="published curve"),
    replace(AUSTRALIAN, analysis="permutation", repeats=999),
    replace(AUSTRALIAN, analysis="published curve", traits=2),
    *(replace(AUSTRALIAN, analysis=name) for name in ("parametric", "mixture fit", "ordinal curve")),
]
EVERY_ANALYSIS = [*map(Case, ANALYSES), Case("permutation", repeats=999), Case("bootstrap", repeats=999)]
EVERY_ANALYSIS += [Case("bivariate parametric", 2100, 2, 0), Case("two-moderator parametric", 1000)]
EVERY_ANALYSIS += [Case("mixed fit", 2100, 2), Case("pairwise fit", 2100, 3), Case("censored fit", 2100)]
EVERY_ANALYSIS += [Case("study", 0), Case("own comparison", traits=3), Case("constrained"), Case("imputed", repeats=20)]
VARIED = [
    *(Case("published curve", missing=missing, whole=whole) for missing, whole in ((0, False), (0, True), (0.2, True))),
    *(Case(name, pairs) for pairs in (300, 40_000, 1_000_000) for name in ("fit", "published curve", "reading")),
    *(
        Case(name, pairs)
        for pairs in (300, 40_000)
        for name in ("profile", "parametric", "mixture fit", "ordinal curve")
    ),
    *(Case("permutation", pairs, repeats=repeats) for pairs, repeats in ((300, 999), (40_000, 999), (1_000_000, 19))),
    *(Case(name, 1_000_000, missing=0, whole=True) for name in ("fit", "published curve")),
    *(
        Case(name, traits=traits, missing=missing)
        for traits in (2, 6)
        for missing in (0, 0.2)
        for name in ("fit", "published curve")
    ),
    *(Case(name, traits=2) for name in ("profile", "compare", "parametric")),
    Case("permutation", traits=2, repeats=99),
    *(Case("smooth curve", pairs) for pairs in (1000, 40_000, 1_000_000)),
    *(Case("smooth curve", traits=traits, missing=missing) for traits, missing in ((2, 0.2), (6, 0))),
    Case("two-moderator curve", 40_000),
    Case("published curve", traits=12, missing=0),
    Case("published curve", traits=12, missing=0.1),
    *(Case("study", pairs) for pairs in (400, 40_000)),
    Case("own comparison", 40_000, 3),
    Case("constrained", 40_000),
    Case("imputed", 40_000, repeats=20),
    *(Case(f"{kind} curve", 2100, traits) for kind, traits in (("mixed", 2), ("pairwise", 3), ("censored", 1))),
]

PAGE = [  # the further rows of docs/performance.md
    *(Case("published curve", traits=traits) for traits in (1, 2, 6)),
    *(Case("published curve", traits=traits, missing=missing) for traits, missing in ((6, 0), (12, 0), (12, 0.1))),
    *map(Case, ["detrended curve", "smooth curve", "equal curve", "two-moderator curve", "two-moderator smooth curve"]),
    *map(Case, ["ordinal curve", "mixture curve", "semopy curve", "parametric", "fit", "reading", "constrained"]),
    *(Case(f"{kind} curve", 2100, traits) for kind, traits in (("censored", 1), ("mixed", 2))),
    *(Case(name, traits=2, repeats=199) for name in ("permutation", "published permutation")),
    Case("bootstrap", repeats=999),
    Case("fit", traits=6, missing=0),
    Case("fit", 1_000_000, missing=0, whole=True),
    Case("published curve", 1_000_000),
    Case("own comparison", traits=3),
    Case("imputed", repeats=20),
    *(Case("study", pairs) for pairs in (0, 40_000)),
]
UNMATCHED = ("report", "study", "own comparison", "constrained", "imputed")  # which no peer is timed for

# The function, moderators and options of the analyses that have several moderators or one fit for all targets.
JOINT = {
    "smooth curve": ("smooth", ["m"], {"target_count": TARGETS}),
    "own smooth curve": ("smooth", ["own"], {"target_count": TARGETS}),
    "equal curve": ("losem", ["m"], {"target_count": TARGETS, "equal": "c"}),
    "two-moderator curve": ("losem", ["m", "s"], {"target_count": 20}),
    "two-moderator smooth curve": ("smooth", ["m", "s"], {"target_count": 20}),
    "two-moderator parametric": ("parametric", ["m", "s"], {"mean_degree": 1}),
    "bivariate parametric": ("parametric", ["y1"], {}),
}


def frame_of(case, seed):
    """A row per pair, with the traits y1, y2, ... and the moderator m."""
    if case.pairs:
        paths = {"a": (0.7, 0.3), "c": (0.4, 0.15), "e": (0.55, 0.1)}
        rows = range(1, case.traits + 1)
        truth = {f"{s}{i}_{j}": both[i != j] for s, both in paths.items() for i in rows for j in rows[:i]}
        truth["a1_1"] = "0.7 + 0.08*m"
        model = ls.model("cholesky", *case.names)
        frame = ls.simulate(model, truth, case.pairs, main_effect=0.2, missing=case.missing, seed=seed).frame.round(5)
        frame["m"] = (40 + 10 * frame.m).round(0 if case.whole else 5)
    else:
        source = ls.example().frame.dropna(subset="age")
        source = source[source.zygosity != "DZOS"] if case.kind == "mixture" else source
        frame = source[["zygosity"]].assign(zygosity=source.zygosity.str[:2], m=source.age)
        for name, (trait, units) in zip(
            case.names, [("bmi", 1)] if case.traits == 1 else [("ht", 100), ("wt", 1)], strict=True
        ):
            frame[[f"{name}_T1", f"{name}_T2"]] = source[[f"{trait}1", f"{trait}2"]].to_numpy() * units
    noise = np.random.default_rng([seed, 1]).normal(size=(2, len(frame))).round(5)
    if case.analysis.startswith("two-moderator"):
        frame["s"] = noise[0]
    if case.analysis.startswith("own"):
        frame["own_T1"], frame["own_T2"] = frame.m.to_numpy() + 8 * noise
    for name in case.names[: {"ordinal": 1, "mixed": 1, "pairwise": case.traits}.get(case.kind, 0)]:
        values = frame[[f"{name}_T1", f"{name}_T2"]]
        ranks = np.digitize(values, np.nanquantile(values, [0.42, 0.8]))
        frame[values.columns] = np.where(values.isna(), np.nan, ranks)
    if case.kind == "censored":
        frame[["y1_T1", "y1_T2"]] = frame[["y1_T1", "y1_T2"]].clip(FLOOR)
    if case.analysis == "imputed":  # only the time matters, so any draws will do
        draws = np.random.default_rng([seed, 2]).normal(size=(case.repeats, len(frame))).round(5)
        copies = (frame.fillna({"y1_T2": pd.Series(own)}).assign(**{".imp": k + 1}) for k, own in enumerate(draws))
        frame = pd.concat(copies)
    return frame


def share(result, quantity="A_share", column="estimate"):
    return result.components.query(f"quantity == '{quantity}' and trait == 'y1'")[column].to_numpy()


def ours(case, file, folder):
    """The work to time in Python, a function that reads its answer, and the same work as a command."""
    data = ls.TwinData(file, p_mz=0.5) if case.kind == "mixture" else ls.TwinData(file)
    name = re.sub("^(mixture|ordinal|mixed|pairwise|censored) ", "", case.analysis)
    floor, cut = FLOOR if case.kind == "censored" else None, float(data.frame.m.median())
    model = ls.model("ace", *case.names, floor=floor, scale="measured")
    common = f"{file} " + " ".join(f"--trait {trait}" for trait in case.names)
    common += " --p-mz 0.5 --scale measured" * (case.kind == "mixture") + f" --floor {floor}" * bool(floor)
    method = name.split()[0] if " " in name else "published" if name == "curve" else "detrended"
    method, engine = ("published", method) if method == "semopy" else (method, "fast")
    curve_line = f"curve {common} --moderator m --target-count {TARGETS} --method {method} --engine {engine}"

    def curve():
        return ls.losem(model, data, "m", method=method, target_count=TARGETS, engine=engine)

    if name in JOINT:
        function, moderators, options = JOINT[name]
        line = f"{function.replace('losem', 'curve')} {common} --moderator {','.join(moderators)} "
        line += " ".join(f"--{key.replace('_', '-')} {value}" for key, value in options.items())
        answer = (lambda found: [found.minus2ll]) if function == "parametric" else None
        return lambda: getattr(ls, function)(model, data, moderators, **options), answer, line
    if name == "own comparison":
        models = {own: ls.model(own, *case.names) for own in ("common_pathway", "independent_pathway", "cholesky")}
        line = f"compare {common} --models {','.join(models)}"
        return lambda: ls.compare({key: ls.fit(own, data) for key, own in models.items()}).tests, None, line
    if name == "constrained":
        (path := folder / "model.txt").write_text(f"{model.syntax}\na^2 + c^2 + e^2 == 1; a > c")
        return lambda: ls.fit(ls.TwinModel(path), data), None, f"fit {file} --model {path}"
    if name.endswith("curve") or name == "imputed":
        return curve, share if method == "published" else None, curve_line
    if name == "batch":
        models = ["ace", "ade", "ae", "ce", "ace_direct"]
        plan = f"traits = ['y1']\nmoderators = ['m']\nmodels = {models}\nanalyses = ['curve']\nplots = false\n"
        (path := folder / "plan.toml").write_text(f"{plan}[data]\nfile = '{file}'\n[curve]\ntarget_count = {TARGETS}\n")
        outs = (folder / f"batch{number}" for number in range(99))
        return lambda: ls.run_batch(path, next(outs)), None, f"batch {path} --out {folder / 'command'}"
    name = name.removeprefix("published ")
    fitted = curve() if name == "report" else None
    return {
        "fit": (lambda: ls.fit(model, data, intervals="wald"), share, f"fit {common} --intervals wald"),
        "profile": (
            lambda: ls.fit(model, data, intervals="profile", standard_errors="normal"),
            lambda fit: np.concatenate([share(fit, "E_share", end) for end in ("lower", "upper")]),
            f"fit {common} --intervals profile --standard-errors normal",
        ),
        "compare": (
            lambda: ls.compare(data, *case.names, intervals="wald"),
            lambda result: np.roll(result.models.minus2ll, -1),
            f"compare {common} --intervals wald",
        ),
        "permutation": (
            lambda: curve().permutation_test(case.repeats),
            None,
            f"{curve_line} --permutations {case.repeats}",
        ),
        "bootstrap": (
            lambda: ls.fit(model, data, intervals="wald").bootstrap(case.repeats),
            None,
            f"fit {common} --intervals wald --bootstrap {case.repeats}",
        ),
        "parametric": (
            lambda: ls.parametric(model, data, "m", mean_degree=1),
            lambda line: [line.minus2ll],
            f"parametric {common} --moderator m --mean-degree 1",
        ),
        "categorical": (
            lambda: ls.categorical(model, data, "m", [cut], mean_degree=0),
            share,
            f"categorical {common} --moderator m --cuts {cut} --mean-degree 0",
        ),
        "study": (
            lambda: ls.study(data, *case.names, moderator="m"),
            None,
            f"study {common} --moderator m --out {folder / 'command'}",
        ),
        "reading": (lambda: ls.TwinData(file), None, None),
        "report": (
            lambda: fitted.save(folder / "report", overwrite=True),
            None,
            f"{curve_line} --out {folder / 'command'}",
        ),
    }[name]
