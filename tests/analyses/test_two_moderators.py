"""Two moderators, and maps."""

import numpy as np
import pandas as pd
import pytest
from helpers import ACE, MODERATION, pick, run, twins
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import losem_sem as ls

ANALYSES, BOTH = [ls.losem, ls.smooth, ls.parametric], ["u", "v"]
CORNERS = [(-1, -1), (-1, 1), (1, -1), (1, 1)]
CORRELATED = np.random.default_rng(0).normal(size=(50_000, 2)) @ [[1, 0.6], [0, 0.8]]


def drawn(a, pairs=12_000, seed=1, **design):
    return ls.simulate(ACE, {"a": a, "c": 0.5, "e": 0.5}, pairs, moderator=BOTH, seed=seed, **design)


def test_against_openmx(twin_families):
    model, data, expected = ls.model("ace", "y1"), ls.TwinData(twin_families), MODERATION["two_moderators"]
    line = ls.parametric(model, data, ["ses", "survey"], mean_degree=1)
    assert line.minus2ll == approx(expected["minus2ll"], abs=1e-3)
    assert line.tests.set_index("hypothesis").chi2_normal["no interaction"] == approx(expected["interaction"], abs=1e-3)
    assert {"a:ses", "a:survey", "a:ses*survey"} < set(line.coefficients.label)
    local = ls.losem(model, data, ["ses", "survey"], [(0.5, 2)], "published", (0.8, 1.5))
    for source, value in expected["local"].items():
        assert pick(local, source) == approx(value, abs=1e-4)


def p_values_of_a(result):
    tests = result.tests
    if "quantity" in tests:
        return tests.query("quantity == 'A'").set_index("hypothesis").p_value
    return (
        tests.set_index(tests.hypothesis.str.replace(" (of|in) A", " ", regex=True).str.split().str.join(" "))
        .p_value.groupby(level=0)
        .last()
    )


@pytest.mark.parametrize("analysis", ANALYSES)
def test_an_interaction_is_found_and_drawn(analysis):
    twins = drawn("0.7 + 0.1*u + 0.15*u*v", main_effect="0.4*u*v + 0.3*v^2")
    found, truth = analysis(ACE, twins.data, BOTH, targets=CORNERS), twins.truth_at(CORNERS)
    assert found.components[["target", "target2"]].drop_duplicates().to_numpy().tolist() == [*map(list, CORNERS)]
    for quantity in ("A", "C", "E", "mean"):
        assert pick(found, quantity) == approx(pick(truth, quantity), abs=0.13 if analysis is ls.losem else 0.08)
    assert p_values_of_a(found)["no interaction"] < 0.01


@pytest.mark.parametrize(
    "analysis", [ls.losem, *(pytest.param(own, marks=pytest.mark.simulation) for own in (ls.smooth, ls.parametric))]
)
def test_a_moderator_that_only_correlates_with_the_true_one_is_no_finding(analysis):
    each = (drawn("0.7 + 0.2*u", 6000, seed, distribution=CORRELATED).data for seed in range(4))
    p_values = pd.DataFrame([p_values_of_a(analysis(ACE, data, BOTH, target_count=3)) for data in each])
    assert p_values["no moderation by u"].max() < 0.01
    assert p_values[["no moderation by v", "no interaction"]].median().min() > 0.1


@pytest.mark.parametrize("analysis", ANALYSES)
def test_it_is_blank_where_there_are_no_pairs(analysis, tmp_path):
    found = analysis(ACE, drawn(0.7, 1500, distribution=CORRELATED).data, BOTH, target_count=5)
    table = ls.load(found.save(tmp_path / "out", plots=False)).components.query("quantity == 'A'")
    opposite, alike = table.target * table.target2 < -3, (table.target - table.target2).abs() < 0.2
    assert len(table) == 25 and (table.status[opposite] == "no pairs").all() and table.estimate[opposite].isna().all()
    assert table.estimate[alike].notna().all() and found.plots() == ["surface", "slices", "rescaling"]
    cells = found.plot().axes[0].collections[0].get_array()
    assert cells.shape == (5, 5) and cells.mask.sum() == table.estimate.isna().sum()


@pytest.mark.parametrize("analysis", ANALYSES)
@given(seed=st.integers(0, 10**6), stretch=st.sampled_from([1e-3, 365]))
def test_their_order_and_units_change_nothing(analysis, seed, stretch):
    frame, at = drawn("0.7 + 0.1*u", 700, seed).frame, np.array([(0, 0.5), (1, -0.5)])
    moved = ls.TwinData(frame.assign(u=frame.u * stretch + 1990).sample(frac=1, random_state=1))
    first = analysis(ACE, ls.TwinData(frame), BOTH, targets=at).components
    second = analysis(ACE, moved, BOTH[::-1], targets=(at * [stretch, 1] + [1990, 0])[:, ::-1]).components
    assert second[["estimate", "se"]].to_numpy() == approx(first[["estimate", "se"]].to_numpy(), abs=2e-3)


def test_a_second_moderator_with_two_values():
    values = np.column_stack([CORRELATED[:, 0], CORRELATED[:, 1] > 0])
    twins = drawn("0.6 + 0.2*u*v", distribution=values)
    for analysis in ANALYSES:
        found = analysis(ACE, twins.data, BOTH, target_count=5)
        assert set(found.components.target2) == {0, 1} and p_values_of_a(found)["no interaction"] < 0.01


def test_the_steps_of_a_curve():
    curve = ls.losem(ACE, drawn("0.7 + 0.2*u", 3000).data, BOTH, bandwidth="cv", target_count=5)
    assert len(curve.cross_validation) == 7 and len(curve.fit_indices()) > 20
    assert pick(curve.permutation_test(19), "A", "p_value") == [0.05]
    along_u, along_v = curve.contrasts().query("quantity == 'A'").itertuples()
    assert along_u.lower < 0.56 < along_u.upper and along_v.lower < 0 < along_v.upper
    assert curve.bandwidths([2]).bandwidth2.unique() == approx([2 * curve.statistics["bandwidth2"]])
    assert curve.diagram((0, 0.3)) and "target2" in curve.bands()


@pytest.fixture(scope="module")
def islands():
    """Two islands on either side of the date line, with more A on the eastern; and one far home."""
    random, frame = np.random.default_rng(0), twins(1, 5000, a=lambda m: np.where(m > 0, 1, 0.5))
    east = 180 + 4 * np.sign(frame.m) + random.uniform(-1, 1, 5000)
    frame = frame.assign(lon=(east + 180) % 360 - 180, lat=random.uniform(-42, -39, 5000))
    frame.loc[0, ["lon", "lat"]] = 179.87654, -40.12345
    return frame


@pytest.mark.parametrize("analysis", ANALYSES[:2])
def test_a_map_shows_no_home(analysis, islands, tmp_path):
    found = analysis(ACE, ls.TwinData(islands), ["lon", "lat"], geographic=True)
    table = found.components.query("quantity == 'A'")
    side = table.groupby(np.round((table.target % 360 - 180) / 3)).estimate
    assert [side.mean()[-1], side.mean()[1]] == approx([0.25, 1], abs=0.1) and side.count()[0] == 0
    assert (table[["target", "target2"]].round(2) == table[["target", "target2"]]).all(axis=None)
    assert found.plots()[0] == "map" and not any(
        b"179.876" in file or b"-40.123" in file for file in found.files().values()
    )
    with pytest.raises(ls.SettingError, match="homes"):
        analysis(ACE, ls.TwinData(islands), ["lon", "lat"], islands[["lon", "lat"]][:20].to_numpy(), geographic=True)


def test_a_map_s_bandwidth_is_in_km(islands):
    curve = ls.losem(ACE, ls.TwinData(islands), ["lon", "lat"], [(176, -40)], "published", 50, geographic=True)
    # Near the target the globe is as good as flat, with 111.2 km to a degree of latitude.
    km = np.hypot((islands.lon % 360 - 176) * np.cos(np.radians((islands.lat - 40) / 2)), islands.lat + 40) * 111.2
    weighted = ls.fit(ACE, ls.TwinData(islands.assign(w=np.exp(-((km / 50) ** 2) / 2)), weights="w"))
    assert curve.components.estimate.to_numpy() == approx(weighted.components.estimate.to_numpy(), abs=1e-3)


def test_command_and_plan(tmp_path):
    file = tmp_path / "twins.csv"
    assert run(f"simulate --moderator u,v --set a=0.7+0.1*u*v --set C=0.2 --set E=0.3 --out {file}") == 0
    line = (
        f"curve {file} --trait y --moderator u --moderator v --targets 0:1,1:-1 --bandwidth 0.8,0.9 --contrast 0:0,1:1"
    )
    assert run(f"{line} --out {tmp_path / 'out'}") == 0
    options = {"targets": [[0, 1], [1, -1]], "bandwidth": [0.8, 0.9]}
    plan = {
        "data": {"file": file},
        "traits": ["y"],
        "moderators": [BOTH],
        "analyses": ["curve", "smooth"],
        "curve": options,
    }
    batch = ls.run_batch(plan | {"plots": False}, tmp_path / "batch")
    expected = ls.losem(ACE, ls.TwinData(file), BOTH, **options).components.estimate.to_numpy()
    assert ls.load(tmp_path / "out").components.estimate.to_numpy() == approx(expected)
    assert (
        batch.components.query("analysis == 'curve'").estimate.to_numpy() == approx(expected)
        and "q_value" in batch.tests
    )


@pytest.mark.simulation
def test_power_for_an_interaction():
    truth = {"a": 0.6, "c": 0.5, "e": lambda u, v, effect: 0.6 + effect * np.tanh(u * v)}
    table = ls.power(ACE, truth, 2000, 0.2, ["shape", "smooth", "parametric"], replicates=2, moderator=BOTH).power
    assert table[table.quantity.isin(["E no interaction", "interaction in E"])].power.tolist() == [1, 1, 1]


def test_mistakes(islands):
    data = ls.TwinData(islands.assign(twice=2 * islands.m))
    for arguments, options, message in [
        ([["m", "lat", "lon"]], {}, "a list of two"),
        ([["m", "M"]], {}, "two different"),
        ([["m", "twice"]], {}, "correlate over 0.98"),
        ([["m", "lat"], [0, 1, 2]], {}, "Each target is a value of m and one of lat"),
        ([["m", "lat"], [(0, 0)]], {}, "No target has five pairs"),
        ([["m", "lat"]], {"bandwidth": 2}, "a bandwidth each"),
        ([["m", "lat"]], {"kernel": "uniform"}, "Gaussian kernel"),
        ([["m", "lat"]], {"target_count": 45}, "limit of 44"),
        ([["lat", "lon"]], {"geographic": True}, "in that order"),
        (["lat"], {"geographic": True}, "takes two moderators"),
    ]:
        with pytest.raises(ls.LosemError, match=message):
            ls.losem(ACE, data, *arguments, **options)
