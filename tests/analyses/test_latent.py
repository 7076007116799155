"""Latent traits, the parts of components and correlations, and the standardised solution."""

import numpy as np
import pytest
from helpers import OF_WAVES, PAPERS, by_label, pick
from pytest import approx

import losem_sem as ls

PATHWAY = ls.model("common_pathway", "y1", "y2", "y3", sources="AE")
TRUTH = {"a1": "0.8 + 0.2*m", "e1": 0.6, "l2_1": 0.8, "l3_1": 1.2} | {f"{s}s{i}": 0.4 for s in "ae" for i in (1, 2, 3)}


@pytest.fixture(scope="module")
def pathway():
    return ls.simulate(PATHWAY, TRUTH, 1500, seed=2)


def test_a_growth_models_factors_against_lavaan(waves):
    fit = ls.fit(ls.model("growth", *OF_WAVES["growth"]), waves, standard_errors="normal", intervals="wald")
    factors, peer = fit.factors.set_index(["trait", "quantity"]), PAPERS["growth"]
    rows = {
        "A_slope": ("slope", "A"),
        "share": ("intercept", "A_share"),
        "rA": ("intercept", "rA"),
        "ms": ("slope", "mean"),
    }
    for column, tolerance in (("estimate", 1e-3), ("se", 1e-2)):
        assert [factors[column][row] for row in rows.values()] == approx([peer[column][k] for k in rows], rel=tolerance)
    assert set(fit.components.trait) == set(OF_WAVES["growth"])


@pytest.mark.parametrize("analysis", [ls.losem, ls.smooth, ls.parametric])
def test_factors_along_a_curve(analysis, pathway):
    found = analysis(PATHWAY, pathway.data, "m", targets=[-1, 1])
    own = found.factors.query("quantity == 'A'")
    assert (np.abs(own.estimate - [0.36, 1.0]) < 3 * own.se).all() and (own.trait == "F1").all()
    assert pick(found.parts.query("trait == 'y1'"), "A_common") == approx(own.estimate)
    assert found.standardized.query("label == 'a1'").estimate.to_numpy() ** 2 == approx(pick(found.factors, "A_share"))


@pytest.mark.parametrize("analysis", [ls.losem, ls.smooth, ls.parametric])
def test_the_mean_of_a_slope_follows_the_moderator(analysis):
    model = ls.model("growth", "w", "x", "y", sources="AE")
    truth = {"ai": 0.8, "asi": 0.1, "as": 0.3, "ei": 0.5, "esi": 0, "es": 0.2, "es1": 0.4, "es2": 0.4, "es3": 0.4}
    data = ls.simulate(model, truth | {"mi": 5, "ms": "1 + 0.3*m"}, 500).data
    means = analysis(model, data, "m", targets=[-1, 1]).factors.query("quantity == 'mean' and trait == 'slope'")
    assert (np.abs(means.estimate - [0.7, 1.3]) < 3 * means.se).all() and means.se.max() < 0.05


def test_factors_are_tested_plotted_and_saved(pathway, tmp_path):
    curve = ls.losem(PATHWAY, pathway.data, "m", target_count=9, equal="loadings")
    tests = curve.shape_tests().query("trait == 'F1' and hypothesis == 'flat'").set_index("quantity").p_value
    assert tests["A"] < 0.001 and tests["E"] > 0.05
    loaded = ls.load(curve.save(tmp_path / "out", plots=False))
    assert len(loaded.plot("factors").axes) == 2 and len(loaded.plot("parts").axes) == 9 and "F1" in loaded.summary()
    assert pathway.truth_at([1]).query("trait == 'F1' and quantity == 'A'").estimate.item() == approx(1)
    assert len(ls.categorical(PATHWAY, pathway.data, "m", 0).factors.query("quantity == 'A_share'")) == 2


def test_parts_add_up(pathway):
    fit = ls.fit(PATHWAY, pathway.data)
    parts, whole = (
        table.set_index(["trait", "quantity"]).estimate.sort_index() for table in (fit.parts, fit.components)
    )
    for ending in ("", "_share"):
        assert parts["y2", f"A_common{ending}"].item() + parts["y2", f"A_specific{ending}"].item() == approx(
            whole["y2", f"A{ending}"].item()
        )
    assert pick(fit.parts, "rP_A") + pick(fit.parts, "rP_E") == approx(pick(fit, "rP"))
    shares = pick(fit, "A_share")
    assert pick(fit.parts, "rP_A")[0] == approx(pick(fit, "rA")[0] * np.sqrt(shares[0] * shares[1]))


@pytest.mark.parametrize("name", ["cholesky", "correlated_factors", "simplex"])
def test_what_is_common_is_not_left_to_the_order_of_the_traits(name, waves):
    fit = ls.fit(ls.model(name, "y1", "y2", "y3", sources="AE"), waves, intervals="wald")
    assert set(fit.parts.quantity) == {"rP_A", "rP_E"} and "factors" not in fit.tables


def test_a_standardised_path_has_the_root_of_its_shares_interval(waves):
    fit = ls.fit(ls.model("ace", "y1"), waves)
    for column in ("estimate", "lower", "upper"):
        assert by_label(fit, column, "standardized").a ** 2 == approx(pick(fit, "A_share", column)[0], abs=2e-3)
    texts = {text.get_text() for text in fit.diagram(standardized=True).axes[0].texts}
    assert f"{by_label(fit, table='standardized').a:.2g}" in texts


def test_cross_twin_cross_trait_correlations_against_lavaan(waves):
    found = ls.check(waves, "y1", "y4").cross_correlations.set_index(["group", "quantity"])
    for group, peer in PAPERS["cross"].items():
        for column in ("estimate", "se"):
            assert found.loc[group][column].tolist() == approx([peer[column][k] for k in ("within", "cross")], rel=1e-3)
