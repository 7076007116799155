"""The quick mode of each script."""

import subprocess
import sys

import pytest
from helpers import ROOT


def script(name, *arguments):
    return subprocess.run(
        [sys.executable, ROOT / "scripts" / f"{name}.py", *arguments],
        check=True,
        capture_output=True,
        text=True,
        encoding="utf-8",
    ).stdout


@pytest.mark.parametrize(
    ("name", "figures", "caption"),
    [
        ("losem_paper", "2 3-bmi 4 5 6 7", "## Study 3"),
        ("mixture_paper", "1 2 3 4 5 7", "## Table 5"),
        ("operating", "", "## Mean coverage"),
        ("curve_error", "", "## The eight shapes"),
    ],
)
@pytest.mark.simulation
def test_reproductions(name, figures, caption, tmp_path):
    designs = ["--designs", "real twins", "sum score", "four categories", "no zygosity"]
    script(name, "--quick", "--out", tmp_path, *designs * (name == "operating"))
    assert sorted(path.stem.removeprefix("figure-") for path in tmp_path.glob("*.png")) == figures.split()
    assert caption in (tmp_path / "results.md").read_text("utf-8")


@pytest.mark.simulation
def test_hard_cases_converge():
    assert "| all " in script("robustness", "--cases", "60", "--workers", "1")


def test_far_pair_does_not_trap_the_parametric_search(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    import robustness

    # OpenMx's value, from `robustness.py --first 10149 --cases 1 --kinds parametric --rscript PATH`.
    assert robustness.fitted(10149, "parametric")["minus2ll"] == pytest.approx(1711.066416, abs=0.01)
    assert robustness.fitted(20023, "two_moderator_parametric")["minus2ll"] == pytest.approx(838.885966, abs=0.01)
    # Here OpenMx stops at 1017 to 1019, on its way to a pole, and our best finite optimum is 1031.5.
    assert robustness.fitted(125, "parametric")["failed"] == 1


def test_censored_twins_that_are_nearly_the_same(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    import robustness

    # OpenMx's value, from `robustness.py --first 30053 --cases 1 --kinds censored --rscript PATH`.
    assert robustness.fitted(30053, "censored")["minus2ll"] == pytest.approx(509.400817, abs=1e-4)


def test_a_unique_correlation_of_one_gets_no_interval(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    import robustness

    table = robustness.analysed("mixed", robustness.hard_case(40222, "mixed")[0]).components.set_index("quantity")
    assert table.status["rE"] == "undefined" and table.status["rP"] == "ok"


@pytest.mark.parametrize(("seed", "openmx"), [(40162, 1636.2678), (40192, 1113.4970), (40222, 1104.0227)])
def test_an_ordinal_trait_whose_e_is_singular_or_vanishes(monkeypatch, seed, openmx):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    import robustness

    # From `robustness.py --first SEED --cases 1 --kinds mixed --rscript PATH`.
    assert robustness.fitted(seed, "mixed")["minus2ll"] == pytest.approx(openmx, abs=0.01)


def test_interpolation_is_compared_with_fits_at_every_target():
    assert "| all " in script("interpolation", "--cases", "2", "--workers", "1")


def test_benchmark_runs_without_the_peers():
    assert "| categorical " in script("benchmark", "--only", "categorical", "--no-commands")
