"""Every case, on every machine. The cases hold the assertions."""

from functools import partial

import c_api as api
import lamb_cases
import machines
import multilabel_cases
import operator_cases
import plan_cases
import pytest
import stream_cases

CASES = [
    *lamb_cases.cases(),
    *multilabel_cases.cases(),
    *plan_cases.cases(),
    *stream_cases.cases(),
    *operator_cases.cases(api.Library(machines.LIBRARY)),
]


def name_of(case):
    return "-".join(getattr(part, "__name__", str(part)) for part in (case.func, *case.args))


def each_of(cases):
    return pytest.mark.parametrize("case", cases, ids=name_of)


@each_of(CASES)
def test_emulated_kernels_agree_with_the_cpu(case, emulator, outcome, request):
    outcome(request.node, emulator)


@each_of([*CASES, partial(operator_cases.beyond_32_bits)])
def test_a_gpu_agrees_with_the_cpu(case, gpu, outcome, request):
    outcome(request.node, gpu)


@pytest.mark.parametrize("index", [machines.SM_75, machines.SM_90], ids=["sm_75", "sm_90"])
@each_of([case for case in CASES if case.func.__module__ != stream_cases.__name__])
def test_nvrtc_compiles(case, index, compiler, outcome, request):
    outcome(request.node, compiler)


@pytest.mark.parametrize("index", [machines.SM_75, machines.SM_86], ids=["refused", "not offered"])
@each_of([partial(lamb_cases.clipped_steps), partial(stream_cases.host_runs_ahead)])
def test_lamb_without_a_cooperative_launch(case, index, emulator, outcome, request):
    outcome(request.node, emulator)
