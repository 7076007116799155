"""Twins of unknown zygosity."""

import numpy as np
import pandas as pd
import pytest
from helpers import OPENMX, PEERS, pick, twins
from pytest import approx
from scipy import optimize, stats

import losem_sem as ls

# The paper's model, which the peers fit. The default scale is tested with the tests on any scale.
ACE, BMI = ls.model("ace", "y", scale="measured"), ls.model("ace", "bmi", sex_means=False, scale="measured")


@pytest.fixture(scope="module")
def sexed(frame):
    sexes = frame.zygosity.str[2:].replace("OS", "FM")
    return frame.drop(columns=["zyg", "zygosity"]).assign(sex1=sexes.str[0], sex2=sexes.str[1])


def test_same_sex_australians(sexed):
    result, expected = ls.fit(BMI, ls.TwinData(sexed, p_mz=0.62)), OPENMX["mixture_same_sex_bmi"]
    assert (result.statistics["pairs"], result.statistics["minus2ll"]) == approx((2890, expected["minus2ll"]), abs=0.01)
    for quantity in ("A", "C", "E", "mean"):
        assert pick(result, quantity) == approx(expected[quantity], abs=1e-4)
    assert result.sample["dropped"]["opposite sex"] == 906
    assert ls.fit(BMI, ls.TwinData(sexed, p_mz=0.62, opposite_sex=True)).sample["groups"]["DZ"] == 903


def test_certain_probabilities_give_the_known_fit(australian, frame, sexed):
    data = ls.TwinData(sexed.assign(p=1.0 * frame.zygosity.str.startswith("MZ")), p_mz="p")
    assert ls.fit(BMI, data).components.equals(ls.fit(BMI, australian).components)


def test_two_traits_with_known_and_unknown_pairs(families):
    frame = families.frame.reset_index(drop=True)
    frame = frame.assign(p=stats.logistic.cdf(2 * (frame.zygosity == "MZ") - 1 + frame.ses))
    frame["zygosity"] = frame.zygosity.where(frame.index % 3 == 2, "UD")
    result = ls.fit(ls.model("cholesky", "y1", "y2", scale="measured"), ls.TwinData(frame, "zygosity", p_mz="p"))
    assert result.minus2ll == approx(PEERS["mixture_bivariate"]["minus2ll"], abs=0.01)
    assert pick(result, "A") == approx(PEERS["mixture_bivariate"]["A"], rel=1e-4)


def test_curve(australian):
    curve = ls.losem(BMI, australian.without_zygosity(0.62), "age", [25, 45], "published")
    for source in "ACE":
        assert pick(curve, source) == approx([row[source][0] for row in PEERS["mixture_curve"]], abs=1e-4)
    assert set(curve.sensitivity.target) == {25, 45}


def test_weinbergs_rule(sexed):
    share = 906 / 3808
    data = ls.TwinData(sexed, p_mz="weinberg")
    assert np.unique(data.p_mz) == approx([0, (1 - 2 * share) / (1 - share)])
    with pytest.raises(ls.DataError, match="Weinberg's rule needs more than 0% and less than 50%"):
        ls.TwinData(sexed.assign(sex1="F", sex2=np.where(sexed.index % 3, "M", "F")), p_mz="weinberg")


@pytest.mark.parametrize("p_mz", [1.2, -0.1, float("nan"), "age"])
def test_impossible_probabilities(p_mz, sexed):
    with pytest.raises(ls.LosemError, match="from 0 to 1"):
        ls.TwinData(sexed, p_mz=p_mz)


def test_posterior_follows_bayes_rule():
    frame = twins(1, a=0.8, c=0.3, e=0.3).set_axis(range(5000, 6000))
    result = ls.fit(ACE, ls.TwinData(frame, p_mz=0.35))
    a, c, total, mean = (pick(result, quantity)[0] for quantity in ("A", "C", "total", "mean"))
    mz, dz = (
        stats.multivariate_normal([mean] * 2, [[total, r * a + c], [r * a + c, total]]).pdf(frame[["y1", "y2"]])
        for r in (1, 0.5)
    )
    found = result.zygosity_probabilities()
    assert found.posterior.to_numpy() == approx(0.35 * mz / (0.35 * mz + 0.65 * dz)) and found.index.equals(frame.index)
    assert all(len(table) < 100 for table in result.tables.values())


def test_misclassification_is_corrected():
    frame = twins(1, pairs=40_000, a=0.8, c=0.2, e=0.4, mz=0.5)
    frame["zygosity"] = frame.zygosity.mask(frame.index % 10 == 0, frame.zygosity.map({"MZ": "DZ", "DZ": "MZ"}))
    naive, aware = (pick(ls.fit(ACE, ls.TwinData(frame, misclassification=rate)), "A") for rate in (0, 0.1))
    assert naive < 0.55 and aware == approx(0.64, abs=0.025)


def test_table_5():
    design = {"pairs": 2000, "difference_kurtosis": 0.48, "hide_zygosity": True}
    samples = (ls.simulate(ACE, {"A": 0.22, "C": 0.3, "E": 0.48}, **design, seed=seed).data for seed in range(40))
    found = [ls.fit(ACE, data, intervals="wald").components.estimate[4:7] for data in samples]
    assert np.mean(found, axis=0) == approx([0.58, 0.01, 0.41], abs=0.03)


def test_a_stated_kurtosis_gives_back_the_truth():
    """The pairs are a grid, weighted by the density of a log-normal mixture, so there is no sampling error."""
    spread, differences, parts = np.sqrt(np.log(1 + 0.48 / 3)), np.linspace(-12, 12, 241), []
    normal, sums = np.linspace(-6, 6, 61), np.linspace(-9, 9, 37)
    for r in (0.52, 0.41):  # A, C and E are .22, .3 and .48
        sds = np.sqrt(2 * (1 - r) * np.exp(spread * normal - spread**2 / 2))
        of_differences = stats.norm.pdf(differences[:, None], scale=sds) @ stats.norm.pdf(normal)
        parts.append(np.outer(of_differences, stats.norm.pdf(sums, scale=np.sqrt(2 * (1 + r)))))
    d, s = np.meshgrid(differences, sums, indexing="ij")
    grid = pd.DataFrame({"y1": (s + d).ravel() / 2, "y2": (s - d).ravel() / 2, "w": sum(parts).ravel()})
    data = ls.TwinData(grid, p_mz=0.5, weights="w", double_entered=False, real_values=True)
    told, untold = (ls.fit(ACE.changed(kurtosis=k), data, intervals="wald") for k in (0.48, 0))
    assert told.components.estimate[4:7].to_numpy() == approx([0.22, 0.3, 0.48], abs=0.002)
    assert pick(untold, "A_share") > 0.5


def test_kurtosis_is_estimated_from_opposite_sex_pairs(australian, frame):
    result = ls.fit(ls.model("ace", "bmi", kurtosis="estimate"), australian.without_zygosity())
    opposite = frame[frame.zygosity == "DZOS"]
    assert result.settings["kurtosis"] == approx(stats.kurtosis((opposite.bmi1 - opposite.bmi2).dropna()), abs=1e-5)
    with pytest.raises(ls.DataError, match="State a number"):
        ls.fit(ls.model("ace", "y", kurtosis="estimate"), ls.TwinData(twins(1), p_mz=0.4))


def test_summary_shows_what_the_estimates_depend_on():
    frame = twins(1, a=0.8, c=0.3, e=0.3)
    result = ls.fit(ACE, ls.TwinData(frame, p_mz=0.35))
    table = result.sensitivity.query("quantity == 'A_share'")
    assert "depend on these assumptions" in result.summary()
    kurtotic = ls.fit(ACE.changed(kurtosis=1), ls.TwinData(frame, p_mz=0.35))
    assert table.query("kurtosis == 1").estimate.item() == approx(pick(kurtotic, "A_share")[0], abs=1e-5)
    more = table.iloc[-1]
    assert more.estimate == approx(pick(ls.fit(ACE, ls.TwinData(frame, p_mz=more.p_mz)), "A_share")[0], abs=1e-5)


def test_every_analysis_finds_a_known_truth_without_zygosity():
    frame = twins(2, pairs=2500, a=lambda m: 0.9 + 0.2 * m, c=0.3, e=0.3, mz=0.5)
    frame.loc[::9, "y2"] = np.nan
    data = ls.TwinData(frame.assign(x=np.sin(frame.index)), p_mz=0.5)
    line = ls.parametric(ls.model("ace", "y", covariates="x"), data, "m", targets=[-1, 1])
    assert pick(line, "A") == approx([0.49, 1.21], abs=0.15)
    assert pick(ls.losem(ACE, data, "m", [-1, 0, 1]).permutation_test(19), "A", "p_value") == 0.05
    assert ls.categorical(ACE, data, "m", cuts=[0]).tests.p_value[0] < 1e-6
    assert ls.compare(data, "y").tests.set_index(["model", "against"]).p_value["CE", "ACE"] < 1e-6
    result = ls.fit(ACE, data, intervals="profile")
    assert pick(result, "A", "lower") < 0.85 < pick(result, "A", "upper") and not result.notes


def test_known_beside_mixture(australian, frame):
    table = ls.compare_zygosity(BMI, australian, 0.62).components
    known = ls.fit(BMI, ls.TwinData(frame[frame.zygosity != "DZOS"]))
    assert pick(table, "A") == approx([*pick(known, "A"), OPENMX["mixture_same_sex_bmi"]["A"]], abs=1e-4)
    assert pick(table, "familial_share") == approx(pick(table, "A_share") + pick(table, "C_share"))


def test_diagnostics(australian, frame, sexed):
    table = ls.check(australian, "bmi").distributions.set_index(["group", "of"])
    mz = frame[frame.zygosity.str.startswith("MZ")]
    differences, row = (mz.bmi1 - mz.bmi2).dropna(), table.loc["MZ", "pair difference"]
    assert (row["skewness"], row["kurtosis"]) == approx((differences.skew(), differences.kurt()))
    assert (row.skewness_se, row.kurtosis_se) == approx(np.sqrt(np.array([6, 24]) / len(differences)), rel=0.01)
    assert row.moments_p_value < 1e-9 and row.ks_p_value < 0.01
    groups = ls.check(ls.TwinData(sexed, p_mz="weinberg"), "bmi").correlations.group
    assert list(groups) == ["unknown", "unknown, female", "unknown, male"]


def test_adjustment_and_exclusion(sexed):
    complete = sexed.dropna(subset=["bmi1", "bmi2", "age"])
    adjusted = ls.adjust(ls.TwinData(complete, p_mz=0.62), "bmi", on=["age", "sex"], exclude_sd=3)
    people = pd.wide_to_long(complete, ["bmi", "sex"], "fam", "twin")
    design = np.column_stack([np.ones(len(people)), people.age, people.sex == "M"])
    residual = people.bmi - design @ np.linalg.lstsq(design, people.bmi)[0]
    beyond = (residual.abs() > 3 * residual.std()).groupby("fam").any().sum()
    assert adjusted.dropped == {"a score beyond 3 SD": beyond}
    assert pick(ls.fit(BMI, adjusted), "total") == approx(0.9, abs=0.05)


def test_intervals_stay_wide_where_the_classes_coincide():
    covered, at_zero = [], 0
    for seed in range(40):
        data = ls.TwinData(twins(seed, a=0.3**0.5, c=0.3**0.5, e=0.4**0.5, mz=0.5), p_mz=0.5)
        fit = ls.fit(ACE, data)
        covered += [pick(fit, share, "lower") <= 0.3 <= pick(fit, share, "upper") for share in ("A_share", "C_share")]
        if pick(fit, "A") < 1e-3:
            at_zero += 1
            assert pick(ls.fit(ACE, data, intervals="wald"), "A_share", "upper") > 0.3
    assert at_zero > 5 and np.mean(covered) > 0.9


def test_a_vanished_genetic_path_has_an_error_within_the_traits_sd():
    data = ls.TwinData(twins(3, pairs=400, a=0, c=0.6**0.5, e=0.4**0.5, mz=0.5), p_mz=0.5)
    curve = ls.losem(ls.model("ace", "y", scale="measured"), data, "m", method="published")
    vanished = curve.parameters.query("label == 'a' and estimate < 1e-3")
    assert len(vanished) > 20 and (vanished.estimate == 0).all() and vanished.se.max() < 1


def test_uncorrelated_twins_leave_room_for_c():
    frame = twins(1, pairs=1000, a=0, c=0, e=1, mz=0.5)
    frame["y2"] -= 0.02 * frame.y1 + frame.y1.cov(frame.y2) * frame.y1
    model, data = ls.model("ace", "y", kurtosis=0, scale="measured"), ls.TwinData(frame, p_mz=0.5)
    sums, differences = (frame.y1 + frame.y2).var(ddof=0), np.mean((frame.y1 - frame.y2) ** 2)

    def deviance(r):
        """That of the intraclass correlation, which is all C where C is as large as it can be."""
        return 1000 * (np.log(1 - r * r) + 2 * np.log(sums / (1 + r) + differences / (1 - r)))

    limit = optimize.brentq(lambda r: deviance(r) - deviance(0) - stats.chi2(1).ppf(0.95), 0, 0.5)
    profile, wald = (ls.fit(model, data, intervals=kind, standard_errors="normal") for kind in ("profile", "wald"))
    assert pick(profile, "A") == pick(profile, "C") == 0
    assert pick(profile, "C_share", "upper") == approx(limit, rel=0.01)
    assert pick(wald, "C_share", "se") == approx(1000**-0.5, rel=0.1)


def test_a_profile_that_is_flat_up_to_a_bound_has_its_limit():
    data = ls.simulate(ACE, {"a": 0, "c": 0.7, "e": 0.7}, 200, seed=15).data.without_zygosity()
    fit = ls.fit(ACE, data, intervals="profile")
    assert not any("No profile limit" in note for note in fit.notes)
    assert pick(fit, "A_share", "upper") == approx(1 - pick(fit, "E_share", "lower"), abs=0.01)  # as C is then zero
