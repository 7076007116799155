"""The command gives what Python gives."""

import subprocess
import sys

import pandas as pd
import pytest
from helpers import REFERENCE, ROOT, run

import losem_sem as ls

BMI = ls.model("ace", "bmi")

SCRIPT = REFERENCE / "lavaan" / "direct_variances.txt"
CASES = {
    "fit --trait bmi --zygosity zyg --mz 1 --dz 3,8 --intervals wald": lambda csv: ls.fit(
        BMI, ls.TwinData(csv, "zyg", mz=1, dz=[3, 8]), intervals="wald"
    ),
    "fit --trait ht --trait wt --model cholesky --sources AE --covariate cohort --weights age": lambda csv: ls.fit(
        ls.model("cholesky", "ht", "wt", sources="AE", covariates="cohort"), ls.TwinData(csv, weights="age")
    ),
    f"fit --model '{SCRIPT}' --groups MZ,DZ": lambda csv: ls.fit(
        ls.TwinModel(SCRIPT, groups=["MZ", "DZ"]), ls.TwinData(csv)
    ),
    f"fit --model '{ROOT}/models/ade.txt' --trait bmi --missing bmi=21.0828": lambda csv: ls.fit(
        ls.model("ade", "bmi"), ls.TwinData(csv, missing={"bmi": 21.0828})
    ),
    "fit --trait bmi --hide-zygosity --p-mz 0.6 --kurtosis 1 --adjust age --exclude-sd 3": lambda csv: ls.fit(
        ls.model("ace", "bmi", kurtosis=1), ls.adjust(ls.TwinData(csv).without_zygosity(0.6), "bmi", "age", 3)
    ),
    "fit --trait bmi --model sex_limitation --codes DZOS=DZFM": lambda csv: ls.fit(
        ls.model("sex_limitation", "bmi"), ls.example()
    ),
    "curve --trait bmi --moderator age --targets 25,50 --bandwidth 2x --kernel uniform": lambda csv: ls.losem(
        BMI, ls.TwinData(csv), "age", [25, 50], bandwidth="2x", kernel="uniform"
    ),
    "parametric --trait bmi --moderator age --degree 2 --mean-degree 0 --moderate A,E": lambda csv: ls.parametric(
        BMI, ls.TwinData(csv), "age", 2, mean_degree=0, moderate=["A", "E"]
    ),
    "categorical --trait bmi --moderator age --cuts 30,50": lambda csv: ls.categorical(
        BMI, ls.TwinData(csv), "age", [30, 50]
    ),
    "compare --trait bmi": lambda csv: ls.compare(ls.TwinData(csv), "bmi"),
    "check --trait bmi": lambda csv: ls.check(ls.TwinData(csv), "bmi"),
    "zygosity --trait bmi --p-mz 0.62": lambda csv: ls.compare_zygosity(BMI, ls.TwinData(csv), 0.62),
}


@pytest.mark.parametrize("line", CASES)
def test_same_summary_as_python(line, csv, capsys):
    assert run(f"{line} '{csv}'") == 0
    assert capsys.readouterr().out.strip() == CASES[line](csv).summary().strip()


def test_curve_with_every_step(tmp_path, australian):
    steps = (
        "--permutations 19 --seed 4 --parametric 1 --bands --contrast 20,60 --shape-tests --bandwidths 0.5,2 "
        "--bootstrap 9"
    )
    assert (
        run(
            f"curve australian --trait bmi --moderator age --target-count 5 --method published {steps} --no-plots "
            f"--out '{tmp_path}'"
        )
        == 0
    )
    saved = ls.load(tmp_path)
    assert {"bands", "contrasts", "shape_tests", "bandwidths", "bootstrap", "parametric"} <= set(saved.tables)
    assert saved.permutation_test.equals(
        ls.losem(BMI, australian, "age", method="published", target_count=5).permutation_test(19, 4)
    )


def test_demo_never_overwrites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("demo") == run("demo --no-plots") == 0
    assert (tmp_path / "losem-demo/components.png").exists() and (tmp_path / "losem-demo-2/components.csv").exists()


def test_simulate_then_fit_without_zygosity(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("simulate --set A=0.7 --set C=0.1 --set 'e=0.4+0.02*m' --hide-zygosity --out twins.csv") == 0
    assert run("fit twins.csv --trait y --p-mz 0.5 --probabilities p.csv") == 0
    assert pd.read_csv("p.csv").row.tolist() == list(range(1, 1001)) and len(pd.read_csv("twins.truth.csv")) > 200
    assert run("simulate --set A=1 --set C=1 --set E=1 --out twins.csv") == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit {csv} --trait bmi --zygosity zyg", "--mz 1 and --dz 2"),
        ("fit {csv}", "--trait bmi"),
        ("curve {csv} --trait bmi --moderator age --targets 20,x", "--targets takes numbers"),
        ("curve {csv} --trait bmi --moderator age --permutations 99999999", "limit"),
        ("fit {csv} --trait bmi --out {csv}", "is a file"),
        ("show .", "run.json"),
    ],
)
def test_errors_speak_of_options(line, message, csv, capsys):
    assert run(line.format(csv=f"'{csv}'")) == 2
    assert message in capsys.readouterr().err


def test_help_does_not_import_semopy():
    code = "import sys; from losem_sem.cli.main import app\napp(['curve', '--help'], standalone_mode=False)\n"
    code += "assert not {'semopy', 'numpy', 'pandas'} & set(sys.modules)"
    assert "--permutations" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_a_fit_loads_only_what_it_uses_and_leaves_semopy_whole():
    code = """
import sys, losem_sem as ls
data = ls.example()
ls.fit(ls.model("ace", "bmi"), data).summary()
assert not {"sklearn", "sympy", "statsmodels", "scipy.stats", "matplotlib"} & set(sys.modules)
assert (sys.get_lazy_imports(), sys.get_lazy_imports_filter()) == ("normal", None)

import semopy
own = semopy.Model("bmi1 ~ b*bmi2\\nCONSTRAINT(b < 0.25)")
own.fit(data.frame[["bmi1", "bmi2"]].dropna())
print(own.inspect().Estimate[0], semopy.efa.OPTICS.__name__)
"""
    slope, loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert float(slope) == pytest.approx(0.25, abs=1e-6) and loaded == "OPTICS"
