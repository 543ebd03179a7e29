"""The examples in the docstrings and on the docs' pages run."""

import doctest
import importlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("module", ["_calculator", "_job", "_pixels"])
def test_docstrings(module):
    failed, attempted = doctest.testmod(importlib.import_module(f"skymap.{module}"))
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/from-gammapy.md"])
def test_pages(page, tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    subprocess.run([sys.executable, "-c", "\n".join(blocks)], cwd=tmp_path, check=True)


def test_the_stubs_match_the_module(tmp_path):
    subprocess.run([sys.executable, "-m", "mypy.stubtest", "skymap._native"], cwd=tmp_path, check=True)
