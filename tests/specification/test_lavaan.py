"""Whole-pair scripts against lavaan's estimates, standard errors and fit indices."""

import numpy as np
import pandas as pd
import pytest
from helpers import PEERS, READINGS, REFERENCE, ROBUST, pick
from pytest import approx

import losem_sem as ls


def script(name):
    path = REFERENCE / "lavaan" / f"{name}.txt"
    data, groups, defaults = path.read_text().splitlines()[0].removeprefix("# ").split("; ")
    return data, ls.TwinModel(path, groups=groups.split(), defaults=defaults)


@pytest.mark.parametrize("name", PEERS["lavaan"])
def test_script_agrees_with_lavaan(name, request):
    source, model = script(name)
    data, expected = request.getfixturevalue(source), PEERS["lavaan"][name]
    peer = pd.DataFrame(expected["parameters"]).set_index("label").query("se > 1e-7")
    robust, normal = (ls.fit(model, data, intervals="wald", standard_errors=kind) for kind in ("robust", "normal"))
    ours = robust.parameters.set_index("label").loc[peer.index]
    # The sign of the path a is arbitrary.
    # lavaan stops sooner than we do, so its estimates are good to a hundredth of a standard error.
    assert np.all(np.abs(ours.estimate - peer.est.where(peer.index != "a", peer.est.abs())) < 0.01 * peer.se)
    assert ours.se.to_numpy() == approx(peer.se.to_numpy(), rel=0.01)
    assert normal.parameters.set_index("label").se[peer.index].to_numpy() == approx(peer.normal.to_numpy(), rel=0.01)
    statistics, fit = robust.statistics, expected["fit"]
    indices = ("cfi", "tli", "rmsea")
    assert statistics["minus2ll"] == approx(-2 * fit["logl"], abs=0.01)
    assert statistics["df"] == fit["df"]
    assert [statistics["chi2_normal"], statistics["aic"]] == approx([fit["chisq"], fit["aic"]], abs=0.01)
    assert [statistics[f"{key}_normal"] for key in indices] == approx([fit[key] for key in indices], abs=1e-4)
    scaled = ROBUST["lavaan"][name]
    assert [statistics[key] for key in indices] == approx([scaled[f"{key}.robust"] for key in indices], abs=1e-4)
    assert statistics["chi2_mlr"] == approx(scaled["chisq.scaled"], abs=0.01)


@pytest.mark.parametrize("name", READINGS["scripts"])
def test_script_means_what_it_does_in_lavaan(name, families):
    peer = READINGS["scripts"][name]
    models = [ls.TwinModel(peer["syntax"], groups=["MZ", "DZ"], std_lv="std_lv" in peer)]
    models += [ls.model("ae", "y1", covariates="x")] * (name == "covariate_of_each_twin")
    for model in models:
        found = ls.fit(model, families, intervals="wald").statistics
        assert [found["minus2ll"], found["chi2_normal"], found["df"]] == approx(
            [-2 * peer["logl"], peer["chisq"], peer["df"]], abs=0.01
        )


@pytest.mark.parametrize("label", ["pi", ".p1."])
def test_words_that_lavaan_reads_otherwise_are_refused(label):
    with pytest.raises(ls.ModelError, match="lavaan"):
        ls.TwinModel(f"y1 ~~ {label}*y2", groups=["MZ", "DZ"])


def test_a_moderator_with_a_variance_in_the_script_has_a_remedy(australian):
    model = ls.TwinModel("bmi1 + bmi2 ~ age; bmi1 ~~ bmi2; age ~~ age", groups=["MZ", "DZ"])
    with pytest.raises(ls.DataError, match="delete `age ~~ age`"):
        ls.losem(model, australian, "age")


def test_pasted_script_runs_through_losem(families):
    _, model = script("repeated_terms")
    library = ls.losem(ls.model("ace", "y1"), families, "ses", [-1, 0, 1])
    pasted = ls.losem(model, families, "ses", [-1, 0, 1])
    assert pick(pasted, "h2") == approx(pick(library, "A_share"), abs=1e-6)
    assert pick(pasted, "h2", "se") == approx(pick(library, "A_share", "se"), rel=1e-4)
    assert pasted.plots()[0] == "definitions"
    tests = pasted.permutation_test(49).set_index("quantity").p_value
    assert tests["h2"] == pick(library.permutation_test(49), "A_share", "p_value")
    named = ls.TwinModel(model.syntax + "\nadditive: A1 A2\nshared: C1 C2\nunique: E1 E2", groups=["MZ", "DZ"])
    for quantity in ("A", "C", "E_share", "mean"):
        assert pick(ls.losem(named, families, "ses", [-1, 0, 1]), quantity) == approx(pick(library, quantity), abs=1e-6)


def test_script_inside_its_r_string(australian):
    _, model = script("direct_variances")
    wrapped = ls.TwinModel(f"model <- '\n{model.syntax}\n'", groups=["MZ", "DZ"])
    assert ls.fit(wrapped, australian).minus2ll == approx(
        -2 * PEERS["lavaan"]["direct_variances"]["fit"]["logl"], abs=0.01
    )


def test_groups_can_be_lists_of_codes(csv):
    _, model = script("direct_variances")
    by_code = ls.TwinModel(model.syntax, groups=[[1, 2, 6, 7], [3, 4, 5, 8, 9, 10]])
    data = ls.TwinData(csv, "zyg", mz=[1, 2, 6, 7], dz=[3, 4, 5, 8, 9, 10])
    assert ls.fit(by_code, data).minus2ll == approx(-2 * PEERS["lavaan"]["direct_variances"]["fit"]["logl"], abs=0.01)


def test_groups_in_the_wrong_order_are_refused():
    _, model = script("repeated_terms")
    with pytest.raises(ls.ModelError, match="order"):
        ls.TwinModel(model.syntax, groups=["DZ", "MZ"])
    with pytest.raises(ls.ModelError, match="does not suit"):
        ls.TwinModel(model.syntax + "\nadditive: C1 C2\nshared: A1 A2", groups=["MZ", "DZ"])
    with pytest.raises(ls.ModelError, match="its own traits"):
        ls.model(model.syntax, "y2", groups=["MZ", "DZ"])


def test_shared_factor_without_a_source_line_is_refused(families):
    _, model = script("repeated_terms")
    with pytest.raises(ls.ModelError, match="no source line"):
        ls.fit(ls.TwinModel(model.syntax + "\nadditive: A1 A2", groups=["MZ", "DZ"]), families)
