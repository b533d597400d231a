"""What fusion makes of a graph."""

import numpy as np
import pytest
from bench import lamb_graph

import opweld
from opweld import Graph, Node, ops
from support import assert_same_bits

X = np.linspace(1, 2, 6000, dtype="f").reshape(60, 100)


def passes(function, *arguments):
    return [
        (group.reads, group.writes) for group in opweld.trace(function, *arguments).plan().groups
    ]


def test_a_tree_with_casts_broadcasts_sums_and_several_outputs_is_one_pass():
    def function(x, y, row):
        half = ops.cast(x * y + x * row, "float16")
        return half, ops.select(half > 3, half, -half), ops.reduce_sum(ops.square(y), 1)

    assert passes(function, X, X, X[0]) == [(3, 3)]
    assert opweld.trace(function, X, X, X[0]).plan().intermediate_bytes == 0


def test_work_moves_to_the_pass_that_uses_it():
    def normalised(x, y):
        return (y * 2 + 1) * x / ops.sqrt(ops.reduce_sum(x * x, [0, 1]))

    assert passes(normalised, X, X) == [(1, 0), (2, 1)]


def test_sums_over_different_axes_are_apart():
    assert passes(lambda x: (ops.reduce_sum(x, 0), ops.reduce_sum(x, 1)), X) == [(1, 1), (1, 1)]


def test_a_reshape_costs_nothing_if_its_input_is_row_major():
    def function(x):
        return ops.reshape(ops.reshape(x, [100, 60]) * 2, [-1]) + 1

    assert passes(function, X) == [(1, 1), (1, 1)]
    fused = opweld.fuse(function)
    for x in (X, np.asfortranarray(X)):
        assert_same_bits(fused(x), X.ravel() * 2 + 1)


def test_constants_fold_and_dead_nodes_go():
    nodes = [
        Node("x", "Data", types=[X]),
        Node("c", "Const", attrs={"value": X}),
        Node("folded", "Sqrt", ["c"]),
        Node("dead", "Exp", ["x"]),
        Node("y", "Mul", ["x", "folded"]),
    ]
    graph = Graph(nodes, ["y"])
    assert [group.nodes for group in graph.plan().groups] == [["y"]]
    assert "reads 2, writes 1: y" in str(graph.plan())
    assert_same_bits(graph.run([X])[0], X * np.sqrt(X))


def test_intermediates_reuse_memory():
    def chain(x):
        for _ in range(20):
            x = -x
        return x

    plan = opweld.trace(chain, X).plan(fuse=False)
    assert len(plan.groups) == 20
    assert plan.intermediate_bytes < 2.1 * X.nbytes


@pytest.mark.parametrize("step", [lamb_graph.step_from_operators, lamb_graph.step_from_primitives])
def test_lamb_takes_two_passes_for_each_tensor_and_one_tensor_of_scratch(step):
    shapes = [(300, 40), (40,), (7, 1000), (300, 40)]
    graph = lamb_graph.make_graph(shapes, step)
    plan = graph.plan()
    expected = [(shape, *counts, False) for shape in shapes for counts in [(4, 3), (2, 1)]]
    assert [group[1:] for group in plan.groups] == expected
    assert plan.intermediate_bytes <= 300 * 40 * 4 + 1024

    rng = np.random.default_rng(0)
    arrays = [[rng.random(shape, "f") for _ in "gmvw"] for shape in shapes]
    wanted = [lamb_graph.plain_step(*(each.astype("d") for each in four)) for four in arrays]
    graph.run([each for four in arrays for each in four])
    for four, three in zip(arrays, wanted, strict=True):
        np.testing.assert_allclose(four[1:], three, atol=2e-7)
