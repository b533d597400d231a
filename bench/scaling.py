"""How time and peak memory grow from a job of the usual size to one ten times as large."""

import ctypes
import functools
import re
from pathlib import Path

from bench import lamb_graph
from bench.graphs import chain
from bench.lamb import parameters
from bench.losses import multilabel_data, with_backward
from bench.models import SHAPES
from bench.setting import Case

import opweld


def resident(field):
    return int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) << 10


def peak_bytes(call):
    """What the first call adds to the resident memory at its highest: results, state, scratch."""
    ctypes.CDLL(None).malloc_trim(0)  # or it would reuse pages that are counted already
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident("VmRSS")
    call()
    return resident("VmHWM") - before


def elementwise(function, setting, times):
    return functools.partial(function, *(setting.random(times << 24) for _ in range(3)))


def lamb(setting, times):
    return opweld.torch.Lamb(parameters(setting, SHAPES["ResNet-50"]() * times)).step


def multilabel(setting, times):
    data = multilabel_data(setting, 16384 * times, 1000, 10)
    return with_backward(opweld.torch.multilabel_margin_loss, *data)


def inference(setting, times):
    shapes = [(16,)] * (10_000 * times // 36)
    nodes = lamb_graph.make_graph(shapes, lamb_graph.step_from_primitives).nodes
    return lambda: opweld.Graph(nodes).plan()


JOBS = {
    "fused_mul_add, 16M": functools.partial(elementwise, opweld.ops.fused_mul_add),
    "chain of 20, 16M": functools.partial(
        elementwise, opweld.fuse(functools.partial(chain, opweld.ops))
    ),
    "LAMB, ResNet-50": lamb,
    "multilabel with backward, 16384 x 1000": multilabel,
    "building and planning 10,000 nodes": inference,
}


def contenders(setting, job, facts):
    job(setting, 1)()  # imports, and all else that happens only once
    found = {"usual size": job(setting, 1), "opweld": job(setting, 10)}
    facts.update({name: peak_bytes(call) for name, call in found.items()})
    return found


def cases(setting):
    for name, job in {} if setting.on_gpu else JOBS.items():
        facts = {}
        make = functools.partial(contenders, setting, job, facts)
        yield Case("scaling", f"ten times {name}", make, facts=facts)
