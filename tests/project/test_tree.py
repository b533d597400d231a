import re
import runpy

import pytest

import opweld
from support import ROOT, run_python

# A folder uses only those on lower rungs.
RUNGS = {"core": 0, "ops": 1, "program": 2, "cpu": 3, "cuda": 3, "run": 4, "graph": 5}
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_folders_depend_one_way():
    uses = {
        (path.relative_to(ROOT / "src").parts[0], used)
        for path in (ROOT / "src").rglob("*.[ch]*")
        for used in re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE)
        if used in RUNGS
    }
    assert {user for user, _ in uses} == RUNGS.keys()
    assert [
        (user, used) for user, used in uses if user != used and RUNGS[used] >= RUNGS[user]
    ] == []


def test_the_package_and_the_library_have_one_version():
    assert f'version = "{opweld.__version__}"' in (ROOT / "pyproject.toml").read_text()


def snippets(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if snippets(page)], ids=lambda page: page.name
)
def test_the_snippets_of_a_page_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert run_python("\n".join([*snippets(page), "print('done')"])).endswith("done")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_demo_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    printed = run_python("import runpy; runpy.run_module('examples.demo', run_name='__main__')")
    assert "loss:1     int32[-1, 4]" in printed
    assert "199 tensors" in printed


def test_the_text_check_finds_each_fault(tmp_path):
    faults_in = runpy.run_path(str(ROOT / "tools/check_text.py"))["faults_in"]
    path = tmp_path / "page"
    path.write_text("fine\nspace \n" + "<" * 7 + " ours\nlast")
    assert [fault.split(":", 1)[1] for fault in faults_in(path)] == [
        "2: trailing white space",
        "3: conflict marker",
        "4: no final newline",
    ]
