"""Imports run one way, each special case has one home, and a new one is one file and its entry."""

import ast
import re
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT

PACKAGE = ROOT / "losem_sem"
PAGE = (ROOT / "docs" / "architecture.md").read_text("utf-8")
LAYERS = re.findall(r"^\| `(\w+)/`", PAGE, re.MULTILINE)


def imports(path):
    """The folders of the package, and the libraries, that a file imports."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            above = path.relative_to(PACKAGE).parts[: -node.level] if node.level else ()
            yield [*above, (node.module or "").partition(".")[0]][0]
        elif isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)


def code(path):
    """The names and attributes in a file, without its comments and texts."""
    nodes = ast.walk(ast.parse(path.read_text("utf-8")))
    return " ".join(f".{n.attr}" if isinstance(n, ast.Attribute) else getattr(n, "id", "") for n in nodes)


def test_each_folder_imports_only_those_above_it_in_the_manual():
    assert set(LAYERS) == {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    for place, layer in enumerate(LAYERS):
        for path in (PACKAGE / layer).rglob("*.py"):
            assert not set(imports(path)) & set(LAYERS[place + 1 :]), path


def test_only_the_engine_imports_semopy():
    assert {path.parent.name for path in PACKAGE.rglob("*.py") if "semopy" in imports(path)} == {"engine"}


@pytest.mark.parametrize(
    ("pattern", "homes"),
    [
        (r"Liability|Mixture|LeastSquares|\.offset|\.uncertain", {"families"}),
        (r"\.cluster\b|Clustered|\.weighted\b", {"data", "sampling"}),
        (r"TwinData", {"data", "families", "sampling", "sample", "analyses", "simulation", "batch", "cli"}),
        (r"\.analysis\b", {"reporting", "results", "batch"}),
    ],
)
def test_a_special_case_stays_at_home(pattern, homes):
    assert {p.relative_to(PACKAGE).parts[0] for p in PACKAGE.glob("*/**/*.py") if re.search(pattern, code(p))} <= homes


def test_nothing_branches_on_the_name_of_an_analysis():
    assert not [
        p
        for p in PACKAGE.rglob("*.py")
        if re.search(r"(record|result|self)\.analysis (==|!=|in )", p.read_text("utf-8"))
    ]


FAMILY = """
import numpy as np
from .normal import Normal

class LogNormal(Normal):
    name, fitted_by = "log-normal", "maximum likelihood on the logarithms"

    @classmethod
    def claim(cls, scores):
        if scores.table.traits == ["income"]:
            np.log(scores.values, out=scores.values)
            return cls()
"""
ANALYSIS = """
import pandas as pd
from ..results.result import Result
from .check import check

class Falconer(Result):
    analysis, heading, names_model, captions = "falconer", "Falconer's formula", False, {"rule": "Rule of thumb"}

def falconer(data, *traits, level=0.95):
    mz, dz = check(data, *traits, level=level).correlations.estimate[:2]
    return Falconer({"traits": traits}, {}, {"rule": pd.DataFrame({"h2": [2 * (mz - dz)]})})
"""
TRIAL = """
import numpy as np, pandas as pd, pytest, losem_sem as ls
from losem_sem.cli.main import main

data = ls.example()
frame = data.frame.assign(income1=np.exp(data.frame.ht1), income2=np.exp(data.frame.ht2))
income = ls.TwinData(frame, codes={"DZOS": "DZFM"})
for analysis in (ls.losem, ls.parametric):
    new, old = (analysis(ls.model("ace", trait), income, "age", targets=[30, 50]) for trait in ("income", "ht"))
    assert new.components.estimate.to_numpy() == pytest.approx(old.components.estimate, abs=1e-6)
assert b"on the logarithms" in ls.load(new.save("new", plots=False)).files(plots=False)["report.html"]

h2 = ls.load(ls.falconer(data, "bmi").save("rule")).rule.h2[0]
assert ls.run_batch({"data": data, "traits": ["bmi"], "analyses": ["falconer"]}, "batch").rule.h2[0] == h2
main(["falconer", "australian", "--trait", "bmi", "--level", "0.9"])
"""


def test_a_new_family_and_a_new_analysis_are_a_file_each_and_its_entry(tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "losem_sem")
    shutil.copytree(ROOT / "models", package / "model_files")
    (package / "families" / "log_normal.py").write_text(FAMILY)
    (package / "analyses" / "falconer.py").write_text(ANALYSIS)
    lines = {
        "families/__init__.py": "from .log_normal import LogNormal; FAMILIES.insert(0, LogNormal)",
        "registry.py": 'ANALYSES["falconer"] = Analysis("falconer", "falconer", "A rule of thumb.", "level")',
        "__init__.py": "lazy from .analyses.falconer import falconer",
    }
    for name, line in lines.items():
        (package / name).write_text(f"{(package / name).read_text('utf-8')}{line}\n", "utf-8")
    done = subprocess.run([sys.executable, "-c", TRIAL], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "Falconer's formula: bmi" in done.stdout and "Rule of thumb" in done.stdout, (
        done.stderr
    )
