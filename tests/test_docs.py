"""The examples in the README, the manual, the docstrings and the notebooks run."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import pytest
from helpers import ROOT, run

import losem_sem as ls

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {}
    for target in re.findall(r"\]\((?!https:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for language, block in re.findall(r"```(python|sh|toml|csv)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, names)
        elif language in ("toml", "csv"):
            Path(block.splitlines()[0].removeprefix("# ")).write_text(block.partition("\n")[2])
        for line in block.splitlines() * (language == "sh"):
            command, _, file = line.removeprefix("losem ").partition(" > ")
            capsys.readouterr()
            assert run(command) == 0, line
            if file:
                Path(file).write_text(capsys.readouterr().out, "utf-8")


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


@pytest.mark.parametrize("path", sorted((ROOT / "docs" / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebook(path, tmp_path):
    import nbclient
    import nbformat

    notebook = nbclient.execute(nbformat.read(path, 4), cwd=str(tmp_path), timeout=120)
    shown = {kind for cell in notebook.cells for output in cell.get("outputs", []) for kind in output.get("data", {})}
    assert {"image/png", "text/html"} <= shown
    assert any("Exercises" in cell.source for cell in notebook.cells)
