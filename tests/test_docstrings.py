"""Every module and public name says what it is for, and the examples in docstrings run."""

import ast
import doctest
import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = {
    ".".join(file.relative_to(ROOT / "src").with_suffix("").parts): file.read_text("utf-8")
    for file in sorted((ROOT / "src").rglob("*.py"))
}


def test_every_module_class_and_function_that_others_may_use_has_a_docstring():
    bare = []
    for module, text in SOURCES.items():
        tree = ast.parse(text)
        # Of a function's overloads, the last definition counts.
        named = {x.name: x for x in tree.body if isinstance(x, ast.FunctionDef | ast.ClassDef)}
        for name, node in {"": tree, **named}.items():
            if not name.startswith("_") and not ast.get_docstring(node):
                bare.append(f"{module} {name}")
    assert bare == []


@pytest.mark.parametrize("module", [name for name, text in SOURCES.items() if ">>> " in text])
def test_the_examples_run(module, monkeypatch):
    monkeypatch.chdir(ROOT)
    found = doctest.testmod(importlib.import_module(module), optionflags=doctest.ELLIPSIS)
    assert found.failed == 0
