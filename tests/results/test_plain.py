"""Results are plain objects: they pickle, and mean the same after `load`."""

import pickle

import joblib
import pandas as pd
import pytest
from helpers import ACE, cut, twins

import losem_sem as ls

FRAME = twins(1, pairs=400).assign(name="Jo Smith")
DATA = ls.TwinData(FRAME)
ANALYSES = {
    "fit": lambda: ls.fit(ACE, DATA),
    "mixture": lambda: ls.fit(ACE, DATA.without_zygosity(), intervals="wald"),
    "curve": lambda: ls.losem(ACE, DATA, "m", [-1, 0, 1], bandwidth="cv"),
    "ordinal curve": lambda: ls.losem(ACE, ls.TwinData(cut(FRAME, "y", [0])), "m", [-1, 1]),
    "parametric": lambda: ls.parametric(ACE, DATA, "m", target_count=3),
    "categorical": lambda: ls.categorical(ACE, DATA, "m", [0], engine="semopy", estimator="GLS"),
    "compare": lambda: ls.compare(DATA, "y"),
    "check": lambda: ls.check(DATA, "y"),
    "zygosity": lambda: ls.compare_zygosity(ACE, DATA, intervals="wald"),
    "power": lambda: ls.power(ACE, {"A": 1, "C": 1, "E": 1}, test="drop-C", replicates=2),
}


@pytest.mark.parametrize("name", ANALYSES)
def test_a_result_pickles_and_loads(name, tmp_path):
    result = ANALYSES[name]()
    stored = pickle.dumps(result)
    copy, loaded = pickle.loads(stored), ls.load(result.save(tmp_path, plots=False))
    assert copy.summary() == result.summary() == loaded.summary() and b"Jo Smith" not in stored
    public = [{key for key in dir(each) if key[0] != "_"} for each in (result, loaded)]
    assert public[0] == public[1] >= set(result.tables)
    assert all(type(getattr(result, key)) is type(getattr(loaded, key)) for key in public[0])


def test_a_simulation_pickles():
    simulated = ls.simulate(ACE, {"a": "0.6 + 0.1*m", "C": 0.2, "E": 0.3}, 50)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(simulated)).truth, simulated.truth)


def test_results_from_workers_run_their_tests():
    here = ls.losem(ACE, DATA, "m", [-1, 0, 1])
    (there,) = joblib.Parallel(2)([joblib.delayed(ls.losem)(ACE, DATA, "m", [-1, 0, 1])])
    steps = {"permutation_test": [19], "bands": [], "bootstrap": [9], "contrasts": [], "add_parametric": []}
    for step, arguments in steps.items():
        pd.testing.assert_frame_equal(getattr(there, step)(*arguments), getattr(here, step)(*arguments))


def test_a_loaded_step_gives_what_was_saved_and_nothing_else(tmp_path):
    curve = ls.losem(ACE, DATA, "m", [-1, 0, 1])
    bands, tests, contrasts = curve.bands(), curve.permutation_test(19, seed=2), curve.contrasts((-1, 1))
    loaded = ls.load(curve.save(tmp_path, plots=False))
    for found, expected in (
        (loaded.bands(), bands),
        (loaded.bands, bands),
        (curve.bands, bands),
        (curve.bands(), bands),
        (loaded.permutation_test(), tests),
        (loaded.permutation_test(19, 2, progress=False), tests),
        (loaded.contrasts((-1, 1)), contrasts),
    ):
        pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    for call in (lambda: loaded.permutation_test(999), loaded.shape_tests, lambda: loaded.semopy_model("MZ", 0)):
        with pytest.raises(ls.SettingError, match="Run the analysis again"):
            call()


def test_a_method_that_does_not_apply_says_what_would():
    with pytest.raises(AttributeError, match=r"results of `losem` can have it.*tables are .*tests"):
        ls.parametric(ACE, DATA, "m").permutation_test()
    with pytest.raises(AttributeError, match=r"`parametric`.*These methods add more: .*permutation_test, shape_tests"):
        _ = ls.losem(ACE, DATA, "m", [0]).tests
    with pytest.raises(AttributeError, match="`fit`"):
        ls.compare(DATA, "y").bootstrap()
