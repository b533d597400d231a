"""Fused graphs, and what planning them costs."""

import functools
import itertools

import torch
from bench import lamb_graph
from bench.lamb import parameters
from bench.models import bert
from bench.setting import DTYPES, Case, check

import opweld


def lamb(setting, step, facts):
    shapes = bert()
    graph = lamb_graph.make_graph(shapes, step)
    tensors = [
        [setting.random(shape, positive=letter == "v") for letter in "gmvw"] for shape in shapes
    ]
    feeds = dict(zip(graph.inputs, itertools.chain(*tensors), strict=True))
    expected = lamb_graph.plain_step(*tensors[1])
    graph.run(feeds)
    check(tensors[1][1:], expected)
    facts.update(scratch=graph.plan().intermediate_bytes, allowed=tensors[0][0].nbytes + 4096)

    def in_place(g, *updated):
        for old, new in zip(updated, lamb_graph.plain_step(g, *updated), strict=True):
            old.copy_(new)

    found = {
        "opweld": lambda: graph.run(feeds),
        "opweld.torch.Lamb": opweld.torch.Lamb(
            parameters(setting, shapes), max_grad_norm=None
        ).step,
    }
    if not setting.quick:
        # One kernel for each size: compiling all 199 tensors at once takes minutes.
        torch.compiler.reset()
        fast = torch.compile(in_place, dynamic=False, fullgraph=True)
        flat = [[each.view(-1) for each in four] for four in tensors]
        found["torch.compile"] = lambda: [fast(*four) for four in flat]
    return found


def chain(xp, x, y, z):
    """Twenty elementwise nodes."""
    a = x * y + z
    b = xp.abs(a - x) * 0.5 + 1.0
    c = xp.sqrt(b) * y - z
    d = xp.maximum(c, a) * 0.25 + x
    e = xp.minimum(d * d, b) - 0.125
    return -(e * z + d) / b


def rounding_each_node(setting, tensors):
    """By default torch.compile keeps float32 between 16-bit nodes, which opweld may not. This is
    the same job as opweld's. It is shown beside the peers, and no target goes by it."""
    if tensors[0].itemsize > 2:
        return {}
    return setting.compiled(
        lambda *given: chain(torch, *given),
        *tensors,
        name="compiled, rounding each node",
        options={"emulate_precision_casts": True},
    )


def fused_chain(setting, count, dtype, facts):
    tensors = [setting.random(count, dtype) for _ in range(3)]
    fused = opweld.fuse(functools.partial(chain, opweld.ops))
    check(fused(*tensors), chain(torch, *tensors))
    facts.update(scratch=opweld.trace(fused, *tensors).plan().intermediate_bytes, allowed=0)
    jax = setting.jax()
    return {
        "opweld": functools.partial(fused, *tensors),
        "torch": functools.partial(chain, torch, *tensors),
        **setting.compiled(functools.partial(chain, torch), *tensors),
        **rounding_each_node(setting, tensors),
        **setting.jitted(jax and functools.partial(chain, jax.numpy), tensors),
    }


def planning(setting, node_count):
    tensors = node_count // 36  # that many nodes each
    nodes = lamb_graph.make_graph([(16,)] * tensors, lamb_graph.step_from_primitives).nodes
    graph = opweld.Graph(nodes)
    feeds = {name: setting.random(16, positive=True) for name in graph.inputs}

    def first_run():
        graph._runners.clear()
        graph.run(feeds)

    return {
        "opweld": first_run,
        "later run": lambda: graph.run(feeds),
        "build and infer": lambda: opweld.Graph(nodes).infer(),
    }


def cases(setting):
    for step, limit in [
        (lamb_graph.step_from_operators, 1.3),
        (lamb_graph.step_from_primitives, 1.8),
    ]:
        facts = {"times_lamb": limit}
        name = f"BERT-base LAMB {step.__name__.removeprefix('step_').replace('_', ' ')}"
        yield Case("graphs", name, functools.partial(lamb, setting, step, facts), facts=facts)
    for (label, count), dtype in itertools.product(
        {"1K": 1 << 10, "256K": 1 << 18, "16M": 1 << 24}.items(), ["f32", "bf16"]
    ):
        facts = {}
        make = functools.partial(fused_chain, setting, count, DTYPES[dtype], facts)
        yield Case("graphs", f"chain of 20, {label} {dtype}", make, dtype == "f32", facts)
    for nodes in (10_000, 100_000):
        make = functools.partial(planning, setting, nodes)
        yield Case("planning", f"{nodes} nodes", make, nodes == 10_000, {"nodes": nodes})
