"""What `check` makes of a file: planted faults are found, and real files' habits are no fault."""

import numpy as np
import pytest

import opweld
from ge_files import attr, const, data, desc, op, outputs, sample_model, write

X = data("x")
ONES = np.ones(2, np.float32)
COMPILED = "has_out_attr: true output_i: 0"


def recorded(*described, **more):
    return f"output_desc {desc(*described, **more)}"


def findings_of(graph):
    return [(each.severity, each.node) for each in graph.check()[0]]


@pytest.fixture
def load(tmp_path):
    return lambda *ops: opweld.load(write(tmp_path, *ops))


FAULTS = {
    "dangling edge": ([op("y", "Neg", ["z:0"])], "input 'x': there is no node 'z'"),
    "missing output": ([op("y", "Neg", ["x:1"])], "there is no 'x:1'"),
    "cycle": ([op("y", "Add", ["x:0", "y:0"])], "cycle"),
    "unconnected": ([op("y", "Add", ["x:0", ""])], "input 'x2' is not connected"),
    "count": ([op("y", "Neg", ["x:0", "x:0"])], "takes 1 inputs"),
    "dtypes": ([data("h", "FLOAT16"), op("y", "Add", ["x:0", "h:0"])], "input 'x2' is float16"),
    "shapes": ([data("z", "FLOAT", [3]), op("y", "Add", ["x:0", "z:0"])], "to broadcast"),
    "output dtype": ([op("y", "Neg", ["x:0"], recorded("INT32", []))], "output 'y' is recorded"),
    "output shape": ([op("y", "Neg", ["x:0"], recorded("FLOAT", [3]))], "output 'y' is recorded"),
    "input": ([op("y", "Neg", ["x:0"], f"input_desc {desc('BOOL')}")], "input 'x' is recorded"),
    "extent": ([data("y", "FLOAT", [-5])], "no extent may be below -1"),
    "misspelt": ([op("y", "Exp", ["x:0"], attr("bias", "f: 1"))], "unknown attribute 'bias'"),
    "misspelt in GE's": ([op("y", "Exp", ["x:0"], attr("scal", "f: 2"), COMPILED)], "'scal'"),
    "kind": ([op("y", "Exp", ["x:0"], attr("scale", "list { f: 2 }"))], "'scale' holds `list`"),
    "short constant": ([const("y", "DOUBLE", ONES)], "8 bytes of data, which is wrong for float64"),
    "long constant": ([const("y", "FLOAT16", ONES)], "8 bytes of data, which is wrong for float16"),
    "same name": ([data("y"), op("y", "Neg", ["x:0"])], "an earlier node has the same name"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_planted_fault(load, name):
    ops, message = FAULTS[name]
    (fault,) = [f for f in load(X, *ops, outputs("y:0")).check()[0] if f.severity == "fault"]
    assert fault.node == "y"
    assert fault.message.startswith("node 'y': ")
    assert message in fault.message


@pytest.mark.parametrize("name", ["misspelt", "kind", "short constant", "same name"])
def test_a_fault_that_would_change_results_stops_a_run(load, name):
    graph = load(X, *FAULTS[name][0], outputs("y:0"))
    with pytest.raises(opweld.Error, match="'y'"):
        graph.run({"x": ONES})
    with pytest.raises(opweld.Error, match="'y'"):
        graph.infer()


def test_all_faults_are_reported_and_each_once(tmp_path):
    model, ops = sample_model("losses_dynamic.air")
    for each in (ops["MultilabelMarginLoss"].output_desc[1], ops["Cast"].input_desc[0]):
        each.shape.dim[:] = [-1, 10]  # is_target as float, and the copy of that at its reader
    ops["PoissonNllLoss"].attr["reduction"].s = b"avg"
    (tmp_path / "a.air").write_bytes(model.SerializeToString())
    first, second = opweld.load(tmp_path / "a.air").check()[0]
    assert "output 'is_target' is recorded as float32[-1, 10], but it is int32" in first.message
    assert "attribute 'reduction' is 'avg'" in second.message


WARNINGS = {
    "no edge orders": [op("n", "Neg", ["x:0"]), op("y", "Assign", ["x:0", "z:0"]), data("z")],
    "no use as an epsilon": [
        const("c", "FLOAT", np.float32(0.5)),
        const("eps", "FLOAT", np.float32(0)),
        op("y", "LambNextRight", ["x:0", "x:0", "c:0", "c:0", "c:0", "eps:0"]),
    ],
    "'NDD' is no known layout": [data("y", "FLOAT", [2], "NDD")],
    "write 'x:0'": [op("y", "Custom", ["x"])],
    "descriptor at both ends": ['op { name: "y" type: "Neg" input: "x:0" }'],
}


@pytest.mark.parametrize("message", WARNINGS)
def test_warning(load, message):
    findings = load(X, *WARNINGS[message], outputs("y:0")).check()[0]
    (warning,) = [each for each in findings if each.severity != "unverified"]
    assert warning.severity == "warning"
    assert message in warning.message


def test_outputs_come_from_the_graph_when_there_is_no_net_output(load):
    negated = X, op("y", "Neg", ["x:0"])
    assert load(*negated, 'output: "y:0"').run([ONES])[0].tolist() == [-1, -1]
    assert "cut short" in load(*negated).check()[0][0].message


def test_bookkeeping_is_no_fault(load):
    compiler = attr("tvm_blockdim", "i: 2"), attr("fusion_scope", "i: -2"), COMPILED
    graph = load(
        op("x", "Data", [""], recorded(), attr("data_type", "i: 0")),
        op("wait", "Recv", [], "").replace("output_desc {}", ""),
        op("n", "Neg", ["wait:-1", "x:0", ""], *compiler),
        op("y", "Cast", ["n:0"], attr("dst_type", "i: 3"), attr("truncate", "b: false")),
        outputs("y:0"),
    )
    assert findings_of(graph) == []
    assert graph.run([ONES])[0].tolist() == [-1, -1]


@pytest.mark.parametrize(
    ("descriptor", "expected"),
    [
        (recorded("INT32", [5]), ("int32", (5,))),
        (recorded("INT32", []), ("int32", (-2,))),
        (recorded("FLOAT", []), ("unknown", (-2,))),
        ('output_desc { dtype: DT_FLOAT layout: "ND" }', ("unknown", (-2,))),
        (recorded("FLOAT", [], more=attr("_meta", 's: ""')), ("float32", (-2,))),
        (recorded("FLOAT", []) + COMPILED, ("float32", ())),
        (recorded("UINT32", [5]), ("unknown", (5,))),
    ],
)
def test_check_carries_on_from_an_unknown_operator(load, descriptor, expected):
    graph = load(X, op("u", "Custom", ["x:0", ""], descriptor), op("y", "Neg", ["u:0"]), outputs())
    findings, types = graph.check()
    assert types["y"] == [expected]
    unverified = ["u"] if expected[0] != "unknown" and expected[1] != (-2,) else ["u", "y"]
    assert [(f.severity, f.node) for f in findings] == [("unverified", n) for n in unverified]


TILED = "FLOAT16", [1, 1, 16, 16], "FRACTAL_NZ", attr("origin_shape", "list { i: 3 i: 5 }")
BEYOND_THE_RULES = {
    "Abs fused by the compiler": [op("y", "Abs", ["x:0", "x:0"], attr("fusion_scope", "i: 2"))],
    "Cast to uint32": [op("y", "Cast", ["x:0"], attr("dst_type", "i: 8"))],
    "Add on int64": [data("n", "INT64"), op("y", "Add", ["n:0", "n:0"])],
    "ReduceSumD in FRACTAL_NZ": [
        data("t", *TILED),
        op("y", "ReduceSumD", ["t:0"], attr("axes", "list { i: 3 }")),
    ],
    "Neg after a Reshape that the compiler removed": [
        op("y", "Neg", ["x:0"], f"input_desc {desc('FLOAT', [2, 1])}", COMPILED)
    ],
}


@pytest.mark.parametrize("kind", BEYOND_THE_RULES)
def test_what_the_rules_do_not_cover_is_unverified_and_does_not_run(load, kind):
    graph = load(X, *BEYOND_THE_RULES[kind], outputs("y:0"))
    assert findings_of(graph) == [("unverified", "y")]
    with pytest.raises(opweld.UnsupportedError, match=f"the operator {kind} \\(node 'y'\\)"):
        graph.run({"x": ONES})


def test_a_device_layout_is_checked_by_its_logical_shape_and_does_not_run(load):
    graph = load(data("t", *TILED), op("y", "Relu", ["t:0"], recorded(*TILED)), outputs("y:0"))
    assert graph.check() == (
        [],
        {"t": [("float16", (3, 5))], "y": [("float16", (3, 5))], "results": []},
    )
    with pytest.raises(opweld.UnsupportedError, match="device layout FRACTAL_NZ"):
        graph.run([np.ones((3, 5), np.float16)])


def test_an_unknown_operator_that_writes_in_place_is_not_pruned(load):
    ports = 'input_desc { name: "var" } output_desc { name: "var" }'
    graph = load(
        X, op("step", "ApplyAdam", ["x:0"], ports), op("y", "Neg", ["x:0"]), outputs("y:0")
    )
    with pytest.raises(opweld.UnsupportedError, match="ApplyAdam"):
        graph.run([ONES])
    assert graph.run([ONES], fetch=["y"])[0].tolist() == [-1, -1]


def test_a_constant_without_its_value_can_be_fed(load):
    graph = load(op("c", "Const", [], recorded()), op("y", "Neg", ["c:0"]), outputs("y:0"))
    assert findings_of(graph) == []
    assert graph.run({"c": ONES})[0].tolist() == [-1, -1]


def file_constant(path):
    attrs = (
        attr("file_path", f's: "{path}"'),
        attr("shape", "list { i: 2 }"),
        attr("dtype", "dt: 0"),
    )
    return op("c", "FileConstant", [], *attrs), outputs("c:0")


def test_file_constant(load, tmp_path):
    np.float32([3, 4]).tofile(tmp_path / "weights")
    for path in ("weights", tmp_path / "weights"):
        assert load(*file_constant(path)).run()[0].tolist() == [3, 4]
    (tmp_path / "elsewhere").mkdir()
    for saved, kind in (("saved.air", "FileConstant"), ("elsewhere/saved.air", "Const")):
        load(*file_constant("weights")).save(tmp_path / saved)
        graph = opweld.load(tmp_path / saved)
        assert (graph.model.graph[0].op[0].type, graph.run()[0].tolist()) == (kind, [3, 4])
    np.float32([3]).tofile(tmp_path / "weights")
    assert findings_of(load(*file_constant("weights"))) == [("fault", "c")]


@pytest.mark.parametrize("path", ["../outside", "{}/outside", "link"])
def test_file_constant_stays_in_the_graphs_folder(tmp_path, path):
    ONES.tofile(tmp_path / "outside")
    (tmp_path / "graph").mkdir()
    (tmp_path / "graph/link").symlink_to(tmp_path / "outside")
    graph = opweld.load(write(tmp_path / "graph", *file_constant(path.format(tmp_path))))
    assert findings_of(graph) == [("warning", "c")]
    with pytest.raises(opweld.UnsupportedError, match="outside the graph's folder"):
        graph.run()


@pytest.mark.parametrize(("source", "warned"), [("x:0", ["scaled", "shifted"]), ("noise:0", [])])
def test_a_scale_of_1_and_a_shift_of_0_are_suspect_only_where_they_may_be_ruined(
    load, source, warned
):
    graph = load(
        data("x", "FLOAT16"),
        op("noise", "Random", [], recorded("FLOAT16")),
        const("one", "FLOAT16", np.float16(1)),
        const("zero", "FLOAT16", np.float16(0)),
        op("scaled", "Mul", [source, "one:0"]),
        op("shifted", "Add", [source, "zero:0"]),
        outputs(),
    )
    assert [node for severity, node in findings_of(graph) if severity == "warning"] == warned
