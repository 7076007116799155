"""Imports run one way, and semopy has one door."""

import ast

from helpers import ROOT

LAYERS = ["", "syntax", "data", "engine", "inference", "reporting", "analyses", "simulation", "batch", "cli"]
PACKAGE = ROOT / "losem_sem"


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield node.level, (node.module or "").partition(".")[0]
        elif isinstance(node, ast.Import):
            yield from ((0, alias.name.partition(".")[0]) for alias in node.names)


def test_each_layer_imports_only_earlier_ones():
    for path in PACKAGE.glob("*/*.py"):
        for level, name in imports(path):
            assert level != 2 or name not in LAYERS[LAYERS.index(path.parent.name) :], (path, name)


def test_one_module_imports_semopy():
    assert [path.name for path in PACKAGE.rglob("*.py") if (0, "semopy") in imports(path)] == ["semopy_model.py"]
