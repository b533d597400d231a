"""Fused programs, from planned graphs."""

import ctypes as c
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import c_api as api
import numpy as np
from ml_dtypes import bfloat16
from operator_cases import draw, eighths, transposed
from sides import assert_close

from opweld.cli import main

GRAPHS = Path(__file__).parents[1] / "graphs"


def edges(names):
    return api.array_of(api.Edge, [api.Edge(name.encode(), 0) for name in names]), len(names)


@contextmanager
def planned(side, feeds, nodes, results, constants=None, unfused=False):
    """Gives a function that runs the graph. A node is "name = Op input input", and attributes."""
    library, graph, plan = side.library, c.c_void_p(), c.c_void_p()
    library.graph_create(c.byref(graph))
    given = side.tensors(feeds.values())
    for name, tensor in zip(feeds, given[0], strict=True):
        add = library.graph_add_variable if name.startswith("state") else library.graph_add_input
        add(graph, name.encode(), c.byref(tensor))
    for name, value in (constants or {}).items():
        tensor = api.make_tensor(value, value.ctypes.data, api.CPU)
        library.graph_add_constant(graph, name.encode(), c.byref(tensor))
    for line, attrs in nodes.items():
        name, _, op, *inputs = line.split()
        node = api.Node(name.encode(), op.encode(), *edges(inputs), *api.make_attrs(attrs))
        library.graph_add_node(graph, c.byref(node))
    library.graph_set_outputs(graph, *edges(results))
    request = api.PlanRequest(*given, device=side.device, unfused=unfused)
    library.plan_create(graph, c.byref(request), c.byref(plan))
    library.raw.ow_graph_destroy(graph)
    types = [library.raw.ow_plan_output(plan, k)[0] for k in range(len(results))]
    outputs = side.tensors([api.zeros_like(each) for each in types])
    yield lambda: library.plan_run(plan, *given, *outputs, c.byref(side.context))
    library.raw.ow_plan_destroy(plan)


def run_once(side, *graph, **options):
    with planned(side, *graph, **options) as run:
        run()


def chain(dtype, gpu):
    """Fusion changes no bit, since each node's result is still rounded."""

    def scenario(side, random, unfused=False):
        feeds = {"n0": draw(random, dtype, (33, 40)), "row": draw(random, dtype, 40), "k": 0.75}
        links = ["Mul {} row", "Add {} k", "Abs {}", "Sqrt {}", "RealDiv n0 {}"] * 4
        nodes = {f"n{k + 1} = {link.format(f'n{k}')}": {} for k, link in enumerate(links)}
        nodes |= {"big = Greater n20 n10": {}, "y = Select big n20 half": {}}
        constants = {"half": np.array(0.5, dtype)}
        run_once(side, feeds, nodes, ["y", "big", "n7"], constants, unfused=unfused)

    gpu.compare(scenario)
    if gpu.computes:
        unfused = gpu.results(partial(scenario, unfused=True))
        for pair in zip(gpu.results(scenario), unfused, strict=True):
            assert_close(*pair, ulps=0)


def stores_beside_sums(axes, gpu):
    def scenario(side, random):
        feeds = {"x": eighths(random, bfloat16, (900, 24)), "y": eighths(random, bfloat16, 24)}
        nodes = {
            "z = Add x y": {},
            "wide = Cast z": {"dst_type": 0},
            "whole = Cast z": {"dst_type": 3},
            "mean = ReduceMeanD z": {"axes": axes},
            "squares = SquareSumV1 wide": {"axis": axes},
            "total = ReduceSumD whole": {"axes": axes},
        }
        run_once(side, feeds, nodes, ["z", "mean", "squares", "total"])

    gpu.compare(scenario)


def scalar_updated_beside_its_readers(gpu):
    def scenario(side, random):
        feeds = {"state": np.array(3, np.float32), "x": eighths(random, np.float32, 40_000)}
        nodes = {"old = Square state": {}, "y = Mul x old": {}, "new = AssignAdd state old": {}}
        run_once(side, feeds, nodes, ["y"])
        run_once(side, feeds, nodes | {"sum = ReduceSumD y": {"axes": [0]}}, ["sum"])

    gpu.compare(scenario)


def lamb_graph(random):
    feeds = {name: draw(random, np.float32, (120, 100)) for name in ("state_w", "state_m")}
    feeds |= {"g": transposed(draw(random, np.float32, (120, 100))), "lr": 0.01}
    feeds["state_v"] = abs(draw(random, np.float32, (120, 100)))
    numbers = {"b1": 0.9, "a1": 0.1, "b2": 0.99, "a2": 0.01, "eps": 1e-6, "t": 3, "d": 1, "k": 0.1}
    nodes = {
        "u = LambApplyOptimizerAssign g state_v state_m state_w " + " ".join(numbers): {},
        "w2 = SquareSumV1 state_w": {"axis": []},
        "u2 = SquareSumV1 u": {"axis": []},
        "w_norm = Sqrt w2": {},
        "u_norm = Sqrt u2": {},
        "w = LambApplyWeightAssign w_norm u_norm lr u state_w": {},
    }
    return feeds, nodes, ["u_norm"], {k: np.array(n, np.float32) for k, n in numbers.items()}


def lamb_from_operators(gpu):
    gpu.compare(lambda side, random: run_once(side, *lamb_graph(random)), ulps=4)


def command_line(name, gpu):
    """Through the Python package, from the host and back."""
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for device in (f"cuda:{gpu.device.index}", "cpu"):
            output = f"{folder}/out.npz"
            files = [f"{GRAPHS / name}.air", "--inputs", f"{GRAPHS / name}.npz", "--output", output]
            assert main(["run", *files, "--device", device]) == 0
            results.append(dict(np.load(output)))
    assert results[0].keys() == results[1].keys() != set()
    for key in results[0] if gpu.computes else ():
        assert_close(results[0][key], results[1][key], ulps=4)


def cases():
    yield from (partial(command_line, file.stem) for file in sorted(GRAPHS.glob("*.npz")))
    yield from (partial(chain, dtype) for dtype in (np.float16, np.float32))
    yield from (partial(stores_beside_sums, axes) for axes in ([0], [1], [0, 1]))
    yield from map(partial, (scalar_updated_beside_its_readers, lamb_from_operators))
