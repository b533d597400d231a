"""Streams, allocators and CUDA graphs."""

import ctypes as c
from contextlib import contextmanager
from functools import partial

import c_api as api
import lamb_cases
import multilabel_cases
import numpy as np
import plan_cases
import pytest
from operator_cases import draw, eighths


def driver(name, *arguments):
    assert getattr(c.CDLL("libcuda.so.1"), name)(*arguments) == 0, name


def created(name, *arguments):
    handle = c.c_void_p()
    driver(name, c.byref(handle), *arguments)
    return handle


class Stream:
    """A stream that the default one does not wait for. On the CPU, work is done at once."""

    def __init__(self, side):
        self.handle = None if side.device is api.CPU else created("cuStreamCreate", 1)
        side.context.stream = self.handle

    def wait(self):
        if self.handle:
            driver("cuStreamSynchronize", self.handle)

    def capture(self, work):
        """Gives a function that replays the work, and the number of kernels in it. A capture
        fails if anything in it waits, or goes to another stream."""
        if not self.handle:
            return work, None
        graph, nodes, count = c.c_void_p(), (c.c_void_p * 99)(), c.c_size_t(99)
        driver("cuStreamBeginCapture_v2", self.handle, 0)
        work()
        driver("cuStreamEndCapture", self.handle, c.byref(graph))
        driver("cuGraphGetNodes", graph, nodes, c.byref(count))
        types = [c.c_int() for _ in range(count.value)]
        for node, kind in zip(nodes, types, strict=False):
            driver("cuGraphNodeGetType", c.c_void_p(node), c.byref(kind))
        instance = created("cuGraphInstantiateWithFlags", graph, c.c_ulonglong(0))
        kernels = sum(kind.value == 0 for kind in types)
        return partial(driver, "cuGraphLaunch", instance, self.handle), kernels


@contextmanager
def own_stream(side):
    """With a lasting workspace."""
    workspace, on_gpu = c.c_void_p(), side.device is not api.CPU
    side.library.workspace_create(c.byref(workspace))
    side.context.workspace = workspace
    if on_gpu:
        side.library.describe(side.device)
        driver("cuCtxPushCurrent_v2", created("cuDevicePrimaryCtxRetain", side.device.index))
    stream = Stream(side)
    yield stream
    stream.wait()
    side.library.raw.ow_workspace_destroy(workspace)
    if on_gpu:
        created("cuCtxPopCurrent_v2")


def host_runs_ahead(gpu):
    """Each step has new gradients at new addresses, and a new learning rate."""

    def scenario(side, random):
        with own_stream(side):
            model = lamb_cases.Model(side, random, [5, 20_000, 300], max_grad_norm=1.0)
            for step in range(8):
                model.new_gradients()
                model.groups[0].lr = 0.01 * step
                model.step()

    lamb_cases.compare(gpu, scenario)


def captured_step(max_grad_norm, launches, gpu):
    def scenario(side, random):
        with own_stream(side) as stream:
            model = lamb_cases.Model(side, random, [5, 20_000], max_grad_norm=max_grad_norm)
            lr = np.array(0.5, np.float32)
            model.groups[0].lr_tensor = model.scalar(lr)
            model.step()
            replay, kernels = stream.capture(model.step)
            assert kernels in (launches, None)
            lamb_cases.Model(side, random, [9] * 60).step()  # the workspace grows
            for value in (0.25, 0.125):
                stream.wait()
                side.write(lr, np.array(value, np.float32))
                replay()
        if gpu.computes:
            assert side.read(model.progress)[0, 0] == 3

    lamb_cases.compare(gpu, scenario)


def captured_operators_and_plan(gpu):
    def scenario(side, random):
        x, target = multilabel_cases.batch(random, "spills", np.float32)
        terms, loss = eighths(random, np.float32, 99_999), np.zeros((), np.float32)
        loss_operands = [side.tensor(each) for each in (x, target, loss, np.zeros_like(target))]
        sum_operands = [side.tensor(each) for each in (terms, loss.copy())]
        with (
            plan_cases.planned(side, *plan_cases.lamb_graph(random)) as run_plan,
            own_stream(side) as stream,
        ):

            def work():
                side.call(multilabel_cases.LOSS, loss_operands[:2], loss_operands[2:])
                side.call("ReduceSumD", sum_operands[:1], sum_operands[1:], axes=[0])
                run_plan()

            replay, _ = stream.capture(work)
            replay()
            replay()

    gpu.compare(scenario, ulps=8)


def callers_allocator(gpu):
    with gpu.side() as side, own_stream(side) as stream:
        x, room = np.ones(999_999, np.float32), side.address(np.zeros(1 << 16))
        events, grants = [], [room, None]

        def allocate(_user, _size, device, on_stream):
            events.append(("allocate", device.index, on_stream))
            return grants.pop(0)

        def release(_user, memory, _device, on_stream):
            events.append(("release", memory, on_stream))

        side.context.workspace = None
        side.context.allocator = c.pointer(
            api.Allocator(api.Allocate(allocate), api.Release(release))
        )
        (total,) = side.call("ReduceSumD", [x], axes=[0])
        handle = stream.handle.value
        assert events == [("allocate", gpu.device.index, handle), ("release", room, handle)]
        with pytest.raises(api.CallError, match="out of memory"):
            side.call("ReduceSumD", [x], axes=[0])
        stream.wait()
        assert side.read(total) == x.size or not gpu.computes


def misaligned_elements_are_refused(gpu):
    with gpu.side() as side:
        x = side.tensor(draw(np.random.default_rng(0), np.float32, 9)[:8])
        x.data += 2
        with pytest.raises(api.CallError, match="must be a multiple of 4"):
            side.call("Neg", [x])


def cases():
    yield partial(captured_step, 0.0, 1)
    yield partial(captured_step, 1.0, 2)
    yield from map(partial, (host_runs_ahead, captured_operators_and_plan, callers_allocator))
    yield partial(misaligned_elements_are_refused)
