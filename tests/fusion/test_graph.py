"""What a graph means: its order, its writes, its inputs and its faults."""

import numpy as np
import pytest

import opweld
from opweld import Graph, Node


def data(name, *shape, dtype="float32", op="Data"):
    return Node(name, op, types=[(dtype, shape)])


def f32(*values):
    return np.array(values, np.float32)


def lists(arrays):
    return [each.tolist() for each in arrays]


each_way = pytest.mark.parametrize("fuse", [True, False])


def test_it_runs_again_with_new_extents():
    nodes = [data("x", -1, 2), Node("y", "ReduceSumD", ["x"], {"axes": [0]})]
    graph = Graph(nodes, ["y"])
    assert graph.infer()["y"] == [("float32", (2,))]
    for rows in (3, 0, 5000, 3):
        assert lists(graph.run([np.ones((rows, 2), "f")])) == [[rows, rows]]
    with pytest.raises(
        opweld.ShapeError, match=r"node 'x'.* fed float32\[3, 3\]; it takes float32\[-1, 2\]"
    ):
        graph.run([np.ones((3, 3), "f")])


@each_way
def test_a_write_is_never_pruned_and_waits_for_readers_of_the_old_value(fuse):
    nodes = [
        data("w", 2),
        data("x", 2),
        Node("write", "Assign", ["w", "x"]),
        Node("old", "Neg", ["w"]),
        Node("total", "ReduceSumD", ["w"], {"axes": []}),
        Node("new", "Neg", ["w", "write:-1"]),
    ]
    for outputs, expected in [
        ([], []),
        (["old", "total", "w"], [[-1, -2], 3, [1, 2]]),
        (["new", "old"], [[-5, -6], [-1, -2]]),
    ]:
        w = f32(1, 2)
        assert lists(Graph(nodes, outputs).run([w, f32(5, 6)], fuse=fuse)) == expected
        assert w.tolist() == [5, 6]
    warned = {each.node for each in Graph(nodes).check()[0] if each.severity == "warning"}
    assert warned == {"old", "total"}


@each_way
def test_a_swap(fuse):
    inputs = [data("a", 2), data("b", 2), Node("set_a", "Assign", ["a", "b"])]
    a, b = f32(1, 2), f32(3, 4)
    with pytest.raises(opweld.GraphError, match="each have to run before the other"):
        Graph([*inputs, Node("set_b", "Assign", ["b", "a"])]).run([a, b], fuse=fuse)
    Graph([*inputs, Node("kept", "Identity", ["a"]), Node("set_b", "Assign", ["b", "kept"])]).run(
        [a, b], fuse=fuse
    )
    assert lists([a, b]) == [[3, 4], [1, 2]]


def test_a_variable_outlives_a_run():
    start = np.array(5, np.int32)
    nodes = [
        Node("step", "Variable", attrs={"value": start}),
        Node("one", "Const", attrs={"value": 1}),
    ]
    graph = Graph([*nodes, Node("next", "AssignAdd", ["step", "one"])], ["next"])
    assert [graph.run()[0] for _ in range(3)] == [6, 7, 8]
    assert (graph.variables["step"], start) == (8, 5)


def test_a_part_runs_alone():
    nodes = [
        data("x", 2),
        Node("a", "Mystery", ["x"]),
        Node("b", "Neg", ["a:1"]),
        Node("write", "Assign", ["x", "b"]),
    ]
    graph = Graph(nodes, ["b"])
    assert lists(graph.run({"a:1": f32(1, 2, 3)}, fetch=["b:0"])) == [[-1, -2, -3]]
    with pytest.raises(opweld.UnsupportedError, match="node 'a': opweld has no operator 'Mystery'"):
        graph.run([f32(1, 2)])


def test_axes_that_are_fed_may_change():
    graph = Graph(
        [data("x", 2, 3), data("axes", 1, dtype="int64"), Node("y", "ReduceSum", ["x", "axes"])],
        ["y"],
    )
    for axis, expected in [(0, [2, 2, 2]), (1, [3, 3]), (0, [2, 2, 2])]:
        assert lists(graph.run([np.ones((2, 3), "f"), np.array([axis])])) == [expected]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([Node("y", "Neg", ["z"]), Node("z", "Neg", ["y"])], "node '[yz]': Neg: it is in a cycle"),
        ([Node("y", "Neg", ["x", "y:-1"])], "node 'y': Neg: it is in a cycle"),
        ([Node("y", "Add", ["x", "lost"])], "node 'y': Add: input 'x2': there is no node 'lost'"),
        ([Node("y", "Neg", ["x:1"])], "node 'y'.* node 'x' has 1 outputs"),
        ([Node("y", "Neg", ["x", "lost:-1"])], "node 'y'.* control edge from 'lost'"),
        ([Node("y", "Add", ["x", ""])], "node 'y': Add: input 'x2' is not connected"),
        ([Node("y", "Add", ["x"])], "node 'y': Add: it takes 2 inputs"),
        ([Node("y", "Neg", ["x"], {"axis": 1})], "node 'y': Neg: unknown attribute 'axis'"),
        (
            [Node("c", "Const", attrs={"value": f32(1, 2)}), Node("y", "Assign", ["c", "x"])],
            "node 'y'.*'ref'.* is a constant",
        ),
    ],
)
def test_a_fault_names_its_node(nodes, message):
    graph, x = Graph([data("x", 2), *nodes], ["y"]), f32(1, 2)
    for action in (graph.infer, lambda: graph.run([x])):
        with pytest.raises(opweld.Error, match=message):
            action()
    assert [each.severity for each in graph.check()[0]].count("fault") == 1


def test_a_refused_run_changes_nothing():
    graph = Graph([data("w", 2), data("x", 2), Node("y", "AssignAdd", ["w", "x"])], ["y"])
    memory, frozen = f32(1, 2, 3), np.broadcast_to(f32(1, 2), 2)
    for inputs, out, message in [
        ({"w": memory[:2], "x": memory[1:]}, None, "input '[wx]' overlaps input '[wx]'"),
        ({"w": frozen, "x": memory[1:]}, None, "input 'w': it is written to"),
        ({"w": memory[:2]}, None, "node 'x': Data: it must be fed"),
        ({"w": memory[:2], "x": frozen, "z": frozen}, None, "there is no node 'z'"),
        ({"w": memory[:2], "x": frozen}, [f32(0)], r"output 0: it is float32\[1\]"),
    ]:
        with pytest.raises(opweld.Error, match=message):
            graph.run(inputs, out=out)
        assert memory.tolist() == [1, 2, 3]


def test_a_repeated_name_is_refused():
    with pytest.raises(opweld.GraphError, match="node 'x': another node has that name"):
        Graph([data("x"), data("x")])


def test_a_long_chain_needs_no_recursion():
    nodes = [Node(f"n{k + 1}", "Adds", [f"n{k}"], {"value": 1}) for k in range(100_000)]
    graph = Graph([*reversed(nodes), data("n0", 3)], ["n100000"])
    assert lists(graph.run([f32(0, 1, 2)])) == [[100_000, 100_001, 100_002]]


def test_limits_are_refused():
    with pytest.raises(opweld.LimitError, match="inputs are above the limit of 65536"):
        Graph([data("x")], ["x"] * 65537)
    huge = Graph(
        [data("x", 2**58), Node("y", "Neg", ["x"]), Node("z", "ReduceSumD", ["y"], {"axes": []})],
        ["z"],
    )
    with pytest.raises(opweld.OutOfMemoryError):
        huge.run([np.broadcast_to(np.float32(1), 2**58)], fuse=False)
