"""Each kind of file, whole and damaged."""

import copy
import json
import os

import numpy as np
import pytest

import opweld
from ge_files import GRAPHS, SINGLE_OPERATORS, as_model_json, as_om, sample_arrays, sample_model
from opweld.files import containers, loading

TEXT = (GRAPHS / "losses_dynamic.txt").read_text()
BINARY = (GRAPHS / "losses_dynamic.air").read_bytes()
MODEL = sample_model("losses_dynamic.air")[0]


@pytest.fixture
def load(tmp_path):
    def load(content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return opweld.load(tmp_path / "file")

    return load


def assert_gives_losses(graph, **constants):
    arrays = sample_arrays("losses_dynamic")
    results = graph.run({name: arrays[name] for name in graph.inputs} | constants)
    np.testing.assert_allclose(results[3], arrays["out3"], 1e-5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_as_editors_save_it(load, encoding, newline):
    graph = load(f"# größe\n{TEXT}".replace("\n", newline).encode(encoding))
    assert graph.model == MODEL


def test_text_of_a_whole_model_with_attribute_groups(load):
    groups = (
        "attr_groups { attr_group_def { shape_env_attr_group { symbol_to_value { key: 's' } } } }"
    )
    assert_gives_losses(load(f'name: "m" version: 1 {groups} graph {{ {TEXT} }} graph {{ }}'))


def model_with_weights_apart():
    model, ops = sample_model("losses_dynamic.air")
    scale, bias = ops["scale"].attr["value"].t, ops["bias"].attr["value"].t
    weights = bytes(8) + scale.data + bias.data
    scale.desc.data_offset, bias.desc.attr["merged_offset"].i = 8, 48
    for each in (scale, bias):
        each.desc.weight_size, each.data = 40, b""
    return model, weights


@pytest.mark.parametrize("number", ["I", "Q"])
def test_om(load, number):
    assert_gives_losses(load(as_om(*model_with_weights_apart(), number)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_model_as_json_lacks_only_its_constants(load, encoding):
    graph = load(json.dumps(as_model_json(MODEL) | {"newer": 1}).encode(encoding))
    assert graph.check() == load(BINARY).check()
    with pytest.raises(opweld.UnsupportedError, match=r"stripped.*'scale' and 1 more"):
        assert_gives_losses(graph)
    steps = np.arange(10, dtype=np.float32)
    assert_gives_losses(graph, scale=0.5 + steps / 8, bias=steps / 16 - 0.25)


def test_single_operators(load):
    graph = load(SINGLE_OPERATORS)
    findings, types = graph.check()
    assert [(each.severity, each.node) for each in findings] == [("unverified", "3_Pool")]
    assert types["1_ReduceSum"] == [("float16", (-1, 1))]
    assert types["2_Cast"] == [("bfloat16", ())]
    assert types["3_Pool"] == [("float32", ())]
    (sums,) = graph.run({"1_ReduceSum_x": np.ones((2, 3), np.float16)}, fetch=["1_ReduceSum"])
    assert sums.tolist() == [[3], [3]]


def changed_operator(key, **changes):
    entry = copy.deepcopy(SINGLE_OPERATORS[2])
    entry[key][0] |= changes
    return [entry]


@pytest.mark.parametrize("change", [{"type": "float"}, {"shape": [2]}])
def test_single_operator_with_a_wrong_output(load, change):
    (fault,) = load(changed_operator("output_desc", **change)).check()[0]
    assert fault.severity == "fault"
    assert "'0_Cast': Cast: output 'y' is recorded as" in fault.message


def nested_binary(depth):
    model = copy.deepcopy(MODEL)
    attrs = model.attr
    for _ in range(depth):
        attrs = attrs["a"].func.attr
    attrs["a"].i = 1
    return model.SerializeToString()


BAD_FILES = {
    "empty": (b"", "it is empty"),
    "blank": ("\n", "no GE graph"),
    "cut text": (TEXT[:3000], "cut short"),
    "cut text in one line": (TEXT.replace("\n", " ")[:3000], "cut short"),
    "cut binary": (BINARY[:1000], "cut short"),
    "cut om": (as_om(MODEL)[:1000], r"cut short: it has 1000 of \d+ bytes"),
    "cut om header": (as_om(MODEL)[:100], "cut short inside its header"),
    "cut json": (json.dumps(SINGLE_OPERATORS)[:100], "cut short"),
    "encrypted": (as_om(MODEL, encrypted=True), "encrypted"),
    "several models": (as_om(MODEL, models=2), "holds 2 models"),
    "table": (as_om(MODEL)[:256] + b"\xff" * 4000, "partition table"),
    "weights": (as_om(model_with_weights_apart()[0], bytes(50)), "'bias' lies outside"),
    "npz": ((GRAPHS / "losses_dynamic.npz").read_bytes(), "a zip archive"),
    "pico": (b"PICO" + bytes(300), "PICO"),
    "picture": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a GE model"),
    "prose": ("Dear reader,\n", "not a GE graph as text: line 1"),
    "viewer dump": ('node { name: "x" op: "Data" }', "dump for viewers"),
    "latin-1": (f"# größe\n{TEXT}".encode("latin-1"), "save it as UTF-8"),
    "misplaced brace": (f"graph {{ }} {TEXT}", "both `graph` and `op`"),
    "nameless node": ('op { type: "Data" }', "node 0 .* must have a name"),
    "other json": ({"name": "x"}, "neither a model"),
    "model json": ({"graph": [{"op": [{"name": 3}]}]}, "`graph`: `op`: `name`"),
    "msopst": ([{"case_name": "a", "op": "Add"}], "msopst"),
    "no op": ([{}], "entry 0: 'op' is missing"),
    "dtype": (changed_operator("input_desc", type="real"), "input 0: 'real' is not a data type"),
    "half omitted": (changed_operator("input_desc", type="UNDEFINED"), "omitted input needs"),
    "shape": (changed_operator("input_desc", shape="2"), "`shape`: .* is not an array"),
    "extent": (changed_operator("input_desc", shape=[2.5]), "2.5 is not an integer"),
    "outputs": ([{"op": "LambNextRight", "output_desc": []}], "each output .*: y1, y2"),
    "range": (changed_operator("input_desc", shape_range=[[1, 2]]), "one .* for each -1"),
    "attribute": (changed_operator("attr", type="Int"), "'Int' is not a type of attribute"),
    "deep text": ("attr { key: 'a' value { func { " * 5000, "nest deeper"),
    "deep, whole text": ("attr { key: 'a' value { func { " * 40 + "}}}" * 40, "nest deeper"),
    "deep json": ("[" * 100_000, "nest deeper"),
    "deep binary": (nested_binary(40), "nest deeper"),
    "rank": (changed_operator("input_desc", shape=[1] * 17), "limit"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_gets_one_short_line(load, tmp_path, name):
    content, cause = BAD_FILES[name]
    with pytest.raises(opweld.Error, match=cause) as caught:
        load(content)
    path, message = str(caught.value).split(": ", 1)
    assert path == str(tmp_path / "file")
    assert "\n" not in message
    assert len(message) < 300


def test_only_regular_files_are_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path, cause in [("pipe", "not a regular"), (".", "not a regular"), ("x", "No such file")]:
        with pytest.raises(opweld.FileError, match=cause):
            opweld.load(tmp_path / path)


@pytest.mark.parametrize(
    ("start", "limit"),
    [(b" " * (1 << 16), containers.MAX_TEXT_BYTES), (BINARY, containers.MAX_BINARY_BYTES)],
    ids=["text", "binary"],
)
def test_a_file_past_the_limit_is_refused_unread(tmp_path, start, limit):
    with open(tmp_path / "large", "wb") as file:
        file.write(start)
        file.truncate(limit + 1)
    with pytest.raises(opweld.LimitError, match=f"the limit is {limit >> 20} MiB"):
        opweld.load(tmp_path / "large")


def test_too_many_nodes(load):
    model = copy.deepcopy(MODEL)
    model.graph[0].MergeFromString(b"\x32\x00" * loading.MAX_NODES)
    with pytest.raises(opweld.LimitError, match="nodes; the limit is 1048576"):
        load(model.SerializeToString())
