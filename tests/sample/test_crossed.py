"""Every option of the data, crossed with every analysis, gives what the same pairs give without it."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import ACE, cut, pick, twins
from pytest import approx

import losem_sem as ls

PAIRS = 600


def plain():
    """Twins of both sexes with a covariate x each, some of them alone."""
    random, frame = np.random.default_rng(5), twins(5, PAIRS, slope=0.3, mz=0.4)
    male = random.random((PAIRS, 2)) < 0.5
    male[:, 1] = np.where(frame.zygosity == "MZ", male[:, 0], male[:, 1])
    x, lone = random.normal(size=(PAIRS, 2)), np.arange(PAIRS) % 7 == 0
    frame[["y1", "y2"]] += 0.5 * male + 0.3 * x
    frame[["x1", "x2"]], frame[["sex1", "sex2"]] = x, np.where(male, "M", "F")
    frame.loc[lone, ["y2", "x2"]] = np.nan
    return frame.assign(fam=np.arange(PAIRS), site=np.where(np.arange(PAIRS) % 3, "north", "south"))


def swapped(frame):
    return frame.rename(columns={f"{name}{k}": f"{name}{3 - k}" for name in ("y", "x", "sex") for k in (1, 2)})


def same_sex(frame):
    return frame[frame.sex1 == frame.sex2]


def weighted(frame):
    return ls.TwinData(frame.assign(w=1.0 + frame.fam % 3), weights="w")


# The data with an option, and the data that it should amount to.
OPTIONS = {
    "opposite_sex": lambda f: (ls.TwinData(f, opposite_sex=False), same_sex(f)),
    "missing": lambda f: (ls.TwinData(f.fillna(-99), missing=-99), f),
    "pair": lambda f: (ls.TwinData(pd.wide_to_long(f, ["y", "x", "sex"], "fam", "twin").reset_index(), pair="fam"), f),
    "double_entered": lambda f: (ls.TwinData(pd.concat([f, swapped(f)]), double_entered=True), f),
    "copies": lambda f: (ls.TwinData(pd.concat([f, f[:50]])), f),
    "suffixes": lambda f: (
        ls.TwinData(f.rename(columns=lambda c: c.replace("1", "_a").replace("2", "_b")), suffixes=["_a", "_b"]),
        f,
    ),
    "mz and dz": lambda f: (
        ls.TwinData(f.assign(zygosity=np.where(f.fam % 10, 1 + (f.zygosity == "DZ"), 3)), mz=1, dz=2),
        f[f.fam % 10 > 0],
    ),
    "unknown": lambda f: (
        ls.TwinData(f.assign(zygosity=f.zygosity.where(f.fam % 10 > 0, "x")), unknown="x"),
        f[f.fam % 10 > 0],
    ),
    "sex": lambda f: (
        ls.TwinData(f.assign(g1=f.sex1 == "F", g2=f.sex2 == "F").drop(columns=["sex1", "sex2"]), sex="g", female=1),
        f,
    ),
    "sexes in the codes": lambda f: (
        ls.TwinData(f.assign(zygosity=f.zygosity + f.sex1 + f.sex2).drop(columns=["sex1", "sex2"])),
        f,
    ),
    "an absent twin's covariate": lambda f: (ls.TwinData(f.assign(x2=f.x2.fillna(2 + f.x1))), f),
    "zero weights": lambda f: (ls.TwinData(f.assign(w=3.0 * (f.fam % 10 > 0)), weights="w"), f[f.fam % 10 > 0]),
    "clusters of one": lambda f: (ls.TwinData(f, cluster="fam"), f),
    "weights and opposite_sex": lambda f: (
        ls.TwinData(f.assign(w=1.0 + f.fam % 3), weights="w", opposite_sex=False),
        weighted(same_sex(f)),
    ),
    "p_mz": lambda f: (ls.TwinData(f.assign(p=1.0 * (f.zygosity == "MZ")).drop(columns="zygosity"), p_mz="p"), f),
}
MODEL = ls.model("ace", "y", covariates="x")
ANALYSES = {
    "fit": lambda data: ls.fit(MODEL, data, intervals="wald"),
    "sex limitation": lambda data: ls.fit(ls.model("sex_limitation", "y", sources="AE"), data, intervals="wald"),
    "compare": lambda data: ls.compare(data, "y", covariates="x", intervals="wald"),
    "check": lambda data: ls.check(data, "y", covariates="x"),
    "curve": lambda data: ls.losem(MODEL, data, "m", target_count=3),
    "published": lambda data: ls.losem(MODEL, data, "m", method="published", target_count=3),
    "parametric": lambda data: ls.parametric(MODEL, data, "m", target_count=3),
    "cuts": lambda data: ls.categorical(MODEL, data, "m", [0]),
    "categories": lambda data: ls.categorical(MODEL, data, "site"),
    "adjusted": lambda data: ls.fit(ACE, ls.adjust(data, "y", on=["x", "m"], exclude_sd=2.5), intervals="wald"),
    "zygosity": lambda data: ls.compare_zygosity(MODEL, data, intervals="wald"),
}
FRAMES = {"continuous": plain(), "ordinal": cut(plain(), "y", [0.3])}
CROSSED = [
    (option, analysis, kind)
    for option in OPTIONS
    for analysis in ANALYSES
    for kind in FRAMES
    if (kind == "continuous" or analysis in ("fit", "check", "curve", "cuts"))
    and (option, analysis) != ("p_mz", "zygosity")
]


@cache
def both(option, kind):
    data, expected = OPTIONS[option](FRAMES[kind])
    return data, ls.TwinData(expected) if isinstance(expected, pd.DataFrame) else expected


@pytest.mark.parametrize(("option", "analysis", "kind"), CROSSED)
def test_option_in_analysis(option, analysis, kind):
    found, expected = map(ANALYSES[analysis], both(option, kind))
    assert found.statistics["pairs"] == expected.statistics["pairs"]
    for table in {"components", "correlations"} & set(expected.tables):
        ours, theirs = (result.tables[table] for result in (found, expected))
        assert ours.estimate.to_numpy() == approx(theirs.estimate.to_numpy(), abs=1e-4, nan_ok=True)
        assert ours.se.to_numpy() == approx(theirs.se.to_numpy(), rel=0.03, abs=1e-4, nan_ok=True)


@pytest.mark.parametrize("analysis", ["fit", "sex limitation", "compare", "check", "categories"])
def test_whole_weights_are_repeated_pairs(analysis):
    frame = FRAMES["continuous"]
    repeated = ls.TwinData(frame.loc[frame.index.repeat(1 + frame.fam % 3)], double_entered=False)
    found, expected = (ANALYSES[analysis](data).components.estimate for data in (weighted(frame), repeated))
    assert found.to_numpy() == approx(expected.to_numpy(), abs=1e-5)


def test_adjusting_keeps_weights_and_siblings(families):
    data = ls.TwinData(families.frame, mz="MZ", dz="DZ", weights="survey")
    y, x = (families.frame[[f"{name}_T{k}" for k in (1, 2, 3)]].to_numpy() for name in ("y1", "x"))
    seen, root = ~np.isnan(y + x), np.sqrt(np.repeat(families.frame[["survey"]].to_numpy(), 3, axis=1))
    slope = np.polyfit(x[seen], y[seen], 1, w=root[seen])[0]
    by_hand = families.frame.assign(**{f"y1_T{k + 1}": (y - slope * x)[:, k] for k in range(3)})
    model = ls.model("siblings", "y1")
    found, expected = (
        ls.fit(model, ls.adjust(data, "y1", on="x")),
        ls.fit(model, ls.TwinData(by_hand, weights="survey")),
    )
    for column in ("estimate", "se"):
        assert pick(found, "A_share", column) == approx(pick(expected, "A_share", column), rel=1e-5)


def test_adjusting_never_makes_an_ordinal_trait_continuous():
    scale = cut(twins(1), "y", [0, 1])
    ordered = scale.astype(dict.fromkeys(["y1", "y2"], pd.CategoricalDtype([0, 1, 2], ordered=True)))
    for frame, model in ((ordered, ACE), (cut(twins(1), "y", [0]), ACE), (scale, ls.model("ace", "y", ordinal=True))):
        with pytest.raises(ls.LosemError, match="covariates"):
            ls.fit(model, ls.adjust(ls.TwinData(frame), "y", on="m"))


def test_categories_of_sex_without_opposite_sex_pairs():
    frame = FRAMES["continuous"]
    found = ls.categorical(ACE, ls.TwinData(frame, opposite_sex=False), "sex")
    apart = [ls.fit(ACE, ls.TwinData(same_sex(frame).query("sex1 == @sex"))) for sex in "FM"]
    assert pick(found, "A") == approx([pick(each, "A")[0] for each in apart], abs=1e-6)


def test_a_covariate_that_is_constant_in_one_category():
    frame = twins(1).assign(site=lambda f: np.where(f.index % 2, "a", "b"))
    frame["cohort"] = np.where((frame.site == "b") & (frame.index % 3 == 0), "first", "second")
    found = ls.categorical(ls.model("ace", "y", covariates="cohort"), ls.TwinData(frame), "site")
    assert pick(found, "A")[0] == approx(pick(ls.fit(ACE, ls.TwinData(frame[frame.site == "a"])), "A")[0], abs=1e-6)
    assert found.tests.p_value[:4].notna().all() and np.isnan(pick(found, "mean")[0])


@pytest.mark.parametrize(
    "analysis", [ls.fit, lambda *given: ls.losem(*given, "m"), lambda *given: ls.parametric(*given, "m")]
)
def test_missingness_that_leaves_a_model_unidentified(analysis):
    frame = twins(1)
    with pytest.raises(ls.LosemError, match="no DZ pair is complete"):
        analysis(ACE, ls.TwinData(frame.assign(y2=frame.y2.where(frame.zygosity == "MZ"))))
    even = frame.index % 2 == 0
    apart = frame.assign(y1=frame.y1[even], y2=frame.y2[even], z1=frame.y1[~even], z2=frame.y2[~even])
    with pytest.raises(ls.LosemError, match="y and z are never observed together"):
        analysis(ls.model("ace", "y", "z"), ls.TwinData(apart))


@pytest.mark.parametrize("sites", [10, 20])
def test_sites_that_each_have_one_zygosity(sites):
    frame = twins(1, mz=0.5).assign(site=lambda f: (f.index * sites // 1000).map("s{}".format))
    found = ls.fit(ls.model("ace", "y", covariates="site"), ls.TwinData(frame)).statistics
    assert found["df"] == 2 * sites + 6 - sites - 3
