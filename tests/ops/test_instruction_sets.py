import os
import subprocess
import sys

import pytest

import opweld
from opweld.registry import OPERATORS
from support import ROOT, run_python

# Best first: a machine has every one from its best on.
FAMILIES = [["avx512", "avx2", "baseline"], ["neon", "baseline"]]
LESSER = next(each[each.index(opweld.isa()) + 1 :] for each in FAMILIES if opweld.isa() in each)


@pytest.mark.op(*(op.python_name for op in OPERATORS.values()))
@pytest.mark.parametrize("isa", LESSER)
def test_the_operators_on_another_instruction_set(isa, request):
    assert run_python("import opweld; print(opweld.isa())", OPWELD_ISA=isa) == isa
    selection = ["tests/ops", "--ignore", __file__, "--ops", request.config.getoption("--ops")]
    selection += ["tests/fusion/test_chains.py", "tests/fusion/test_random_graphs.py"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *selection],
        env={**os.environ, "OPWELD_ISA": isa},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-5000:]


def test_an_instruction_set_that_the_machine_lacks_is_an_error():
    code = "import opweld\ntry: opweld.ops.neg(1)\nexcept opweld.Error as error: print(error)"
    assert "OPWELD_ISA is 'mmx', but this machine has" in run_python(code, OPWELD_ISA="mmx")
