"""The examples in the README, the manual, the docstrings and the notebooks run."""

import doctest
import importlib
import inspect
import re
import subprocess
import sys

import nbformat
import pytest
from helpers import ROOT

import losem_sem as ls

sys.path.insert(0, str(ROOT / "scripts"))
import manual

NUMBER = r"(?<![\w.])\d+\.\d+"


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    """Its examples run, and print what it shows, but for a last digit that another processor may round otherwise."""
    monkeypatch.chdir(tmp_path)
    text = page.read_text("utf-8")
    for target in re.findall(r"\]\((?!https:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    fresh = manual.with_output(text)
    assert re.sub(NUMBER, "", fresh).split() == re.sub(NUMBER, "", text).split(), "Run scripts/manual.py."
    for new, shown in zip(re.findall(NUMBER, fresh), re.findall(NUMBER, text), strict=True):
        assert float(new) == pytest.approx(float(shown), abs=1.1 * 0.1 ** len(shown.partition(".")[2]))


def test_reference_is_that_of_the_docstrings():
    assert (ROOT / "docs" / "reference.md").read_text("utf-8") == manual.reference(), "Run scripts/manual.py."


def test_site_builds_with_no_broken_link_and_needs_no_other_host(tmp_path):
    build = ["mkdocs", "build", "--strict", "--config-file", ROOT / "scripts" / "mkdocs.yml", "--site-dir", tmp_path]
    subprocess.run([sys.executable, "-m", *build], check=True)
    page = (tmp_path / "mathematics.html").read_text("utf-8")
    assert page.count("<math") > 100 and "$" not in page.partition("<h1")[2] and 'src="http' not in page


def test_docstrings():
    modules = {importlib.import_module(getattr(ls, name).__module__) for name in ls.__all__}
    modules |= {importlib.import_module(f"losem_sem.results.{name}") for name in ("along", "curve", "fitted")}
    outcomes = [doctest.testmod(module) for module in modules]
    assert sum(outcome.attempted for outcome in outcomes) > 10 and not any(outcome.failed for outcome in outcomes)


@pytest.mark.parametrize("name", [name for name in ls.__all__ if name[0].islower()])
def test_a_function_documents_its_parameters_and_result(name):
    function = getattr(ls, name)
    described = ", ".join(re.findall(r"^([\w, ]+)\n    ", inspect.getdoc(function), re.MULTILINE)).split(", ")
    assert set(inspect.signature(function).parameters) <= set(described)
    assert "Returns\n" in function.__doc__ and ">>> " in function.__doc__


def test_interface_page_names_everything():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in ls.__all__ if f"`{name}" not in page and name != "Result"] == []


@pytest.mark.parametrize("path", manual.NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook(path, tmp_path):
    def shown(notebook):
        outputs = (own for cell in notebook.cells for own in cell.get("outputs", []))
        return [kind for own in outputs for kind in sorted(own.get("data", {}))]

    stored = nbformat.read(path, 4)
    assert shown(manual.executed(path, tmp_path)) == shown(stored) and {"image/png", "text/html"} <= set(shown(stored))
    assert any("Exercises" in cell.source for cell in stored.cells)
