"""Nothing that is saved rests on under five pairs, or quotes a cell."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import ACE, cut, pick, twins

import losem_sem as ls

FRAME = twins(6, pairs=500)
FEW = FRAME.index.isin([3, 4, 300, 301])


def numbers(result):
    """Every number in the tables, but for those that say where an estimate is and how many pairs it has."""
    tables = (table.select_dtypes("float").filter(regex="^(?!target|n_eff)") for table in result.tables.values())
    return np.concatenate([table.to_numpy().ravel() for table in tables])


def unmoved(analyse, frame):
    """The result, which must not depend on the scores of the few."""
    first, second = (
        analyse(ls.TwinData(frame.assign(y1=frame.y1 + shift * FEW), real_values=True)) for shift in (0, 0.5)
    )
    assert numbers(first) == pytest.approx(numbers(second), abs=1e-5, nan_ok=True)
    return first


def text(result):
    return "".join(content.decode() for content in result.files(["markdown", "latex"], False).values())


SITES = FRAME.assign(site=np.where(FEW, "Tiny Island", np.where(FRAME.m > 0, "north", "south")))


def test_a_category_of_four_pairs():
    result = unmoved(lambda data: ls.categorical(ACE, data, "site"), SITES)
    assert result.sample["dropped"] == {"in a category of fewer than five pairs": 4}
    assert "Tiny" not in text(result)


def test_a_covariate_level_of_four_pairs():
    result = unmoved(lambda data: ls.fit(ls.model("ace", "y", covariates="site"), data), SITES)
    assert result.statistics["pairs"] == 496 and "Tiny" not in text(result)
    with pytest.raises(ls.DataError, match="give away"):
        ls.fit(ls.model("ace", "y", covariates="flag"), ls.TwinData(FRAME.assign(flag=1.0 * FEW), real_values=True))


@pytest.mark.parametrize("method", ["published", "detrended", "local-linear"])
def test_a_target_among_four_pairs(method):
    frame = FRAME.assign(m=np.where(FEW, 12 + FRAME.index / 1000, FRAME.m))
    curve = ls.losem(ACE, ls.TwinData(frame, real_values=True), "m", [-1, 0, 12.1], method, 0.6)
    curve.bands(), curve.bootstrap(19), curve.permutation_test(19), curve.contrasts((0, 12.1)), curve.bandwidths([0.5])
    for name, table in curve.tables.items():
        far = table[table.get("target", table.get("to", table.index * 0)) > 11]
        assert far.filter(regex="estimate|se$|lower|upper|count").isna().all(axis=None), name
    assert np.isfinite(pick(curve, "E")[:2]).all()
    assert curve.diagram(0).axes and not re.search(
        r"\d\.\d\d", " ".join(t.get_text() for t in curve.diagram(12.1).axes[0].texts)
    )


def test_a_reference_category_or_a_trait_with_few_pairs():
    made = FRAME.assign(d1=1 * (~FEW & (FRAME.m > 0)), d2=1 * (~FEW & (FRAME.m <= 0)))
    sites = FRAME.assign(site=np.where(FRAME.index < 8, "a", "b"), z1=FRAME.m + FRAME.y2, z2=FRAME.y1 - FRAME.m)
    sites.loc[1:7, ["z1", "z2"]] = np.nan
    for frame, model in (
        (made, ls.model("ae", "y", covariates=["d1", "d2"])),
        (sites, ls.model("ae", "y", "z", covariates="site")),
    ):
        result = ls.fit(model, ls.TwinData(frame, trust_zygosity=True))
        assert set(result.parameters.query("label.str.contains('~|^m')").status) == {"withheld"}
        assert np.isfinite(pick(result, "A")).all()


def test_a_group_of_four_pairs():
    sexed = FRAME.assign(zygosity=np.where(FEW, "DZMM", FRAME.zygosity + "FF"))
    result = ls.check(ls.TwinData(sexed), "y")
    assert result.correlations.query("group == 'DZM' or group == 'DZMM'").estimate.isna().all()
    lone = ls.fit(ls.model("saturated", "y"), ls.TwinData(FRAME[163:]))
    table = lone.parameters
    assert lone.sample["groups"]["MZ"] == 4
    assert set(table.status[table.label.str.contains("MZ")]) == {"withheld"}
    assert table.estimate[table.label.str.contains("MZ")].isna().all()


def test_a_rare_category_of_a_trait_is_not_named():
    scale = cut(FRAME, "y", [0, 1])
    scale = scale.assign(y1=scale.y1.mask(FRAME.index == 3, 3.25))
    assert "3.25" not in text(ls.fit(ls.model("ace", "y", ordinal=True), ls.TwinData(scale)))


def test_a_mistyped_zygosity_is_not_quoted():
    frame = FRAME.assign(zygosity=FRAME.zygosity.mask(FRAME.index == 3, "ask Jo Smith"))
    assert "smith" not in text(ls.fit(ACE, ls.TwinData(frame, mz="MZ", dz="DZ"))).lower()


def test_histograms_have_no_bin_of_a_few():
    frame = FRAME.assign(m=np.where(FEW, 0, FRAME.m + 2 * np.sign(FRAME.m)))
    bins = ls.losem(ACE, ls.TwinData(frame), "m", [2]).moderator
    assert bins.query("`from` <= 0 < to")["count"].tolist() == [0] and bins["count"].sum() > 480


@pytest.mark.parametrize("cell", ["see Jo Smith", 4711.25])
def test_a_batch_saves_no_cell_in_its_errors(cell, tmp_path):
    frame = FRAME.assign(z1=pd.Series([cell, *FRAME.y1[1:]]), z2=FRAME.y2)
    plan = {"data": ls.TwinData(frame), "traits": ["y", "z"], "analyses": ["fit"], "plots": False}
    batch = ls.run_batch(plan | {"formats": ["markdown"]}, tmp_path)
    saved = "".join(path.read_text("utf-8") for path in tmp_path.rglob("*.*"))
    assert batch.failed == 1 and str(cell) in batch.summary()
    assert "missing=" in saved and "Smith" not in saved and "4711" not in saved


def test_a_polynomial_is_not_read_where_one_pair_holds_it():
    frame = twins(1, 300)
    frame.loc[0, "m"] = 7.7
    line = ls.parametric(
        ACE, ls.TwinData(frame, real_values=True), "m", targets=[0, 7.6], mean_degree=3, form="exponential"
    )
    assert line.components.groupby("target").status.agg(set).tolist() == [{"ok"}, {"withheld"}]
    assert line.coefficients.estimate.notna().all()
    with pytest.raises(ls.LosemError):
        line.semopy_model("MZ", 7.6)
