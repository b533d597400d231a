"""The files that are generated from the registry are up to date."""

import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
GENERATED = runpy.run_path(str(ROOT / "tools/generate.py"))["GENERATED"]


@pytest.mark.parametrize("path", GENERATED)
def test_it_is_fresh(path):
    assert (ROOT / path).read_text("utf-8") == GENERATED[path](), "run tools/generate.py"
