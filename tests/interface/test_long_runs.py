"""What a training run of weeks does to a library: threads, forks, interrupts and sheer count."""

import concurrent.futures
import contextlib
import gc
import sys
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch

import opweld
from opweld import ops
from support import assert_same_bits, run_python


def normalised(x, scale):
    return x * scale / ops.sqrt(ops.reduce_sum(x * x, 0))


def test_many_threads_at_once():
    fused = opweld.fuse(normalised)
    arrays = [np.random.default_rng(k).random(1000 * 4 ** (k % 5), "f") for k in range(10)]
    expected = [opweld.fuse(normalised)(x, k) for k, x in enumerate(arrays)]

    def work(k):
        for _ in range(30):
            assert_same_bits(fused(arrays[k], k), expected[k])
            assert_same_bits(ops.neg(arrays[k]), -arrays[k])
            with pytest.raises(opweld.ShapeError, match=rf"\[{k + 2}\]"):
                ops.add(arrays[k], arrays[k][: k + 2])

    with concurrent.futures.ThreadPoolExecutor(10) as pool:
        list(pool.map(work, range(10)))


def test_a_long_call_lets_other_threads_run():
    """Python is told never to switch threads by itself, so only a released GIL can."""
    x, woken, ran = np.zeros(1 << 20, "f"), threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(woken.wait()))
    interval = sys.getswitchinterval()
    ops.neg(x, out=x)
    sys.setswitchinterval(1000)
    try:
        other.start()
        woken.set()
        assert any(ops.neg(x, out=x) is x and ran for _ in range(20_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_forked_child_does_not_hang():
    code = """
import os, numpy as np, opweld
opweld.set_threads(2)
x = np.ones(1 << 22, "f")
opweld.ops.reduce_sum(x, 0)
if os.fork() == 0:
    print(float(opweld.ops.reduce_sum(x, 0)), flush=True)
    os._exit(0)
os.wait()
import torch
collate = lambda batch: float(opweld.ops.reduce_sum(x, 0))
workers = {"num_workers": 1, "multiprocessing_context": "fork"}
print(*torch.utils.data.DataLoader([0], collate_fn=collate, **workers))
"""
    assert run_python(code).split() == ["4194304.0"] * 2


def test_an_interrupt_falls_between_steps():
    code = """
import signal, torch, opweld
weights = [torch.nn.Parameter(torch.ones(300_000)) for _ in range(4)]
for each in weights:
    each.grad = torch.ones_like(each)
optimizer = opweld.torch.Lamb(weights, lr=1e-4, weight_decay=0, max_grad_norm=None, eps=0)
optimizer.step()
signal.signal(signal.SIGALRM, signal.default_int_handler)
for _ in range(30):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.003)
        while True:
            optimizer.step()
    except KeyboardInterrupt:
        steps = float(optimizer.state_dict()["param_groups"][0]["step"])
        assert len(torch.cat(weights).unique()) == 1
        assert abs((1 - weights[0][0].item()) / 1e-4 - steps) < 0.01 * steps ** 0.5 + 0.3, steps
print("whole")
"""
    assert run_python(code) == "whole"


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def test_a_million_calls_leak_nothing():
    array, tensor, number = np.ones(8, "f"), torch.ones(8), 1234.5
    fused = opweld.fuse(normalised)

    def calls():
        ops.fused_mul_add(array, number, array)
        ops.fused_mul_add(tensor, number, tensor)
        ops.lamb_next_right(tensor, tensor, 0, 1, 1, number, out=(tensor, None))
        ops.reduce_sum_d(array, axes=[0], keep_dims=True)
        ops.reduce_mean(tensor, (0,))
        ops.assign_add(array, 0)
        ops.poisson_nll_loss(array, array, reduction="sum")
        fused(array, number)
        fused(tensor, number)
        with contextlib.suppress(opweld.Error):
            ops.add(array, None)

    def counts():
        gc.collect()
        return [sys.getrefcount(each) for each in (array, tensor, number, array.dtype)]

    for _ in range(1000):
        calls()
    references, memory, nones = counts(), resident_bytes(), sys.getrefcount(None)
    for _ in range(100_000):
        calls()
    assert counts() == references
    assert abs(sys.getrefcount(None) - nones) < 1000
    assert resident_bytes() - memory < 1 << 20


def test_a_fused_function_can_be_collected():
    class Layer:
        def __init__(self):
            self.fused = opweld.fuse(self.forward)

        def forward(self, x):
            return -x

    layer = Layer()
    layer.fused(np.ones(2, "f"))
    watched = weakref.ref(layer)
    del layer
    gc.collect()
    assert watched() is None


@pytest.mark.long
def test_a_tensor_above_2_to_the_31_elements():
    count = 2**31 + 1001
    x = torch.ones(count, dtype=torch.bfloat16)
    x[-1] = 2**20
    y = ops.fused_mul_add(x, 2, x)
    assert (y[0], y[2**31], y[-1]) == (3, 3, 3 * 2**20)
    total = opweld.fuse(lambda y: ops.reduce_sum(ops.cast(y, "float64"), 0))(y)
    assert total == 3 * (count - 1 + 2**20)
    rows = ops.reduce_sum(y[: 2**31].view(2, -1).T, 1)
    assert (rows[0], rows[-1]) == (6, 6)
