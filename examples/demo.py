"""A small graph's types and results, then a LAMB step over BERT-base as one graph: `make demo`."""

import itertools

import numpy as np
from bench import lamb_graph
from bench.floor import make_floor
from bench.models import bert
from bench.timing import time_in_turns

import opweld
from opweld import Node


def small_graph():
    graph = opweld.Graph(
        [
            Node("x", "Data", types=[("float16", (-1, 4))]),
            Node("target", "Data", types=[("int32", (-1, 4))]),
            Node("two", "Const", attrs={"value": np.float16(2)}),
            Node("scores", "FusedMulAdd", ["x", "two", "x"]),
            Node("loss", "MultilabelMarginLoss", ["scores", "target"], {"reduction": "none"}),
        ],
        outputs=["loss:0", "loss:1"],
    )
    print("Inferred types, before any data:")
    for name, types in graph.infer().items():
        for port, each in enumerate(types):
            print(f"  {name}:{port}".ljust(12), each)
    x = np.array([[0.1, 0.2, 0.4, 0.8], [0.5, 0.0, -0.5, 0.25]], np.float16)
    loss, is_target = graph.run([x, np.array([[3, 0, -1, 0], [0, -1, 0, 0]], np.int32)])
    print(f"Results for two rows:\n  loss       {loss}\n  is_target  {is_target.tolist()}\n")


def lamb_step():
    shapes, rng = bert(), np.random.default_rng(0)
    graph = lamb_graph.make_graph(shapes)
    arrays = [[rng.random(shape, np.float32) for _ in "gmvw"] for shape in shapes]
    feeds = dict(zip(graph.inputs, itertools.chain(*arrays), strict=True))
    expected = lamb_graph.plain_step(*(each.astype(np.float64) for each in arrays[1]))
    graph.run(feeds)
    np.testing.assert_allclose(arrays[1][1:], expected, atol=1e-6)

    def make_buffer(size):
        buffer = rng.random(size // 4, np.float32)
        return buffer, buffer.ctypes.data

    count = sum(each.size for each, *_ in arrays)
    print(f"LAMB over BERT-base: {len(shapes)} tensors, {count / 1e6:.0f} M parameters")
    print(f"  {len(graph.nodes)} nodes in {len(graph.plan().groups)} fused groups")
    print(f"  {opweld.isa()}, {opweld.threads()} threads")
    contenders = {
        "graph": lambda: graph.run(feeds),
        "streaming floor": make_floor(make_buffer, 4 * count, 4, 3, 3),
    }
    for name, seconds in time_in_turns(contenders).items():
        print(f"  {name:16}{seconds * 1e3:7.1f} ms{28 * count / seconds / 1e9:7.1f} GB/s")
    print("  (both for the 28 bytes a parameter that the step must move)")


if __name__ == "__main__":
    small_graph()
    lamb_step()
