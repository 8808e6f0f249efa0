"""The examples in the docstrings and the manual run as they are written."""

import doctest
import importlib
import pkgutil
import re

import numpy as np
import pandas as pd
import pytest

import geomatern as gm
from support import ROOT

MODULES = ["geomatern", *(module.name for module in pkgutil.iter_modules(gm.__path__, "geomatern."))]
DOCSTRINGS = [
    test
    for name in MODULES
    for test in doctest.DocTestFinder().find(importlib.import_module(name))
    if test.examples
]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text())
]


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("docstring", DOCSTRINGS, ids=lambda test: test.name)
def test_a_docstring_shows_what_happens(docstring):
    docstring.globs = {"gm": gm, "np": np, "pd": pd}
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(docstring).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_from_top_to_bottom(page):
    exec(compile("".join(BLOCK.findall(page.read_text())), page, "exec"), {})  # noqa: S102
