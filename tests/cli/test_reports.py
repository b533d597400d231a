"""The commands that run nothing."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import opweld
from ge_files import GRAPHS, data, op, outputs, write
from opweld.registry import OPERATORS

UNKNOWN = data("x"), op("y", "Custom", ["x:0"]), outputs("y:0")
FAULTY = data("x"), data("h", "FLOAT16"), op("y", "Add", ["x:0", "h:0"]), outputs("y:0")


def test_ops(command):
    assert [line.split()[0] for line in command("ops").out.splitlines()] == sorted(OPERATORS)
    shown = command("ops", "multilabel_margin_loss")
    assert shown == command("ops", "MultilabelMarginLoss")
    assert "is_target  dtype of target" in shown.out
    assert "default 'mean'" in shown.out
    command("ops", "LambNextVM").assert_refused("did you mean LambNextMV")


def test_info(command):
    assert f"instruction set  {opweld.isa()}\n" in command("info").out


def test_check_shows_types(command):
    status, out, _ = command("check", GRAPHS / "losses_dynamic.txt", "--strict")
    assert status == 0
    assert "MultilabelMarginLoss:1  MultilabelMarginLoss  int32[-1, 10]\n" in out
    assert out.endswith("0 faults, 0 warnings; verified 11 of 11 nodes\n")


def test_check_fails_on_a_fault(command, tmp_path):
    status, out, _ = command("check", write(tmp_path, *FAULTY))
    assert status == 1
    assert "fault: node 'y': Add: input 'x2' is float16" in out
    status, out, _ = command("check", "graph.txt", "--json")
    report = json.loads(out)
    assert (status, report["sound"], report["faults"][0]["node"]) == (1, False, "y")
    assert report["tensors"][1].items() >= {"name": "h:0", "dtype": "float16", "shape": [2]}.items()


def test_only_strict_fails_on_an_unknown_operator(command, tmp_path):
    status, out, _ = command("check", write(tmp_path, *UNKNOWN))
    assert status == 0
    assert "lacks: Custom (1)\n0 faults, 0 warnings; verified 2 of 3 nodes" in out
    status, out, _ = command("check", "graph.txt", "--strict")
    assert status == 1
    assert "unverified: node 'y'" in out


@pytest.mark.parametrize("name", ["check", "run", "plan", "draw"])
def test_an_unreadable_file(command, name):
    command(name, GRAPHS / "losses_dynamic.npz").assert_refused("it is not a GE graph")


def test_plan(command):
    fused = command("plan", GRAPHS / "losses_dynamic.air", "--extent", 9).out
    apart = command("plan", GRAPHS / "losses_dynamic.air", "--no-fuse").out
    assert "over [9, 10]" in fused
    assert "Cast, MulNoNan" in fused
    assert len(apart.splitlines()) > len(fused.splitlines())


def drawn_text(path):
    return [each.text.strip() for each in ElementTree.parse(path).iterfind(".//{*}text")]


def test_draw_shows_types_groups_and_faults(command, tmp_path):
    assert command("draw", GRAPHS / "lamb_next_step.air", "--output", "a.svg") == (0, "", "")
    assert {"group 1", "-> float16[33, 17]", "in place", "ten = 10"} <= set(drawn_text("a.svg"))
    command("draw", write(tmp_path, *FAULTY), "--output", "a.dot")
    assert "fault: input 'x2' is float16" in (tmp_path / "a.dot").read_text()
    assert command("draw", "graph.txt").out == (tmp_path / "a.dot").read_text()
    command("draw", "graph.txt", "--output", "a.png").assert_refused(".svg or .dot")


def test_names_stay_text(command, tmp_path):
    quoted, shown = r"<b>&lt;\"];\\N\033[2J\n", r'<b>&lt;"];\N\x1b[2J\n'
    write(tmp_path, data("x"), op(quoted, "Neg", ["x:0"]), outputs(f"{quoted}:0"))
    command("draw", "graph.txt", "--output", "a.svg")
    assert shown in drawn_text("a.svg")
    for arguments in (["check"], ["plan"], ["run", "--random", 0]):
        assert shown in command(*arguments, "graph.txt").out


def test_the_module_runs_and_imports_nothing_slow():
    arguments = ["-X", "importtime", "-m", "opweld", "check", GRAPHS / "losses_dynamic.txt"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, *arguments], capture_output=True, env=environment)
    assert done.returncode == 0
    imported = {line.split()[-1] for line in done.stderr.decode().splitlines()}
    assert "opweld.files" in imported
    assert not imported & {"torch", "ml_dtypes", "graphviz"}
