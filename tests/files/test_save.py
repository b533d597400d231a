"""What `save` writes is fully typed, loses nothing, and loads again."""

import os

import ml_dtypes
import numpy as np
import pytest

import opweld
from ge_files import GRAPHS, data, desc, op, outputs, sample_arrays, sample_model, write
from opweld import Graph, Node
from opweld.files.tensors import recorded_type
from opweld.graph import type_at

BOTH = pytest.mark.parametrize("suffix", [".txt", ".air"])


def reloaded(graph, path):
    graph.save(path)
    return opweld.load(path)


def without_descriptors(model):
    for each in model.graph[0].op:
        each.ClearField("input_desc")
        each.ClearField("output_desc")
    return model


@BOTH
@pytest.mark.parametrize("name", ["all_thirteen.air", "lamb_next_step_untyped.txt"])
def test_descriptors_are_filled_in_and_the_rest_is_kept(tmp_path, name, suffix):
    graph = opweld.load(GRAPHS / name)
    saved, types = reloaded(graph, tmp_path / f"saved{suffix}"), graph.infer()
    assert saved.check() == ([], types)
    for each, node in zip(saved.model.graph[0].op, saved.nodes, strict=True):
        inputs = [type_at(edge, types) for edge in node.data_edges]
        assert [recorded_type(d) for d in each.output_desc] == types[each.name]
        assert not inputs or [recorded_type(d) for d in each.input_desc] == inputs
    first, second = (
        each.run([sample_arrays(name)[key] for key in each.inputs]) for each in (graph, saved)
    )
    assert all(map(np.array_equal, first, second))
    assert graph.model == sample_model(name)[0]
    assert without_descriptors(saved.model) == without_descriptors(graph.model)


@BOTH
def test_subgraphs_and_the_models_attributes_are_kept(tmp_path, suffix):
    model = sample_model("losses_dynamic.air")[0]
    model.attr["blob"].bt = bytes(range(256))
    model.graph.add(name="größe").op.add(name="a", type="B")
    (tmp_path / "a.air").write_bytes(model.SerializeToString())
    saved = reloaded(opweld.load(tmp_path / "a.air"), tmp_path / f"b{suffix}")
    assert without_descriptors(saved.model) == without_descriptors(model)


def test_fields_of_a_newer_schema_are_kept_or_the_save_is_refused(tmp_path):
    newer = b"\xa2\x06\x03new"
    (tmp_path / "a.air").write_bytes((GRAPHS / "losses_dynamic.air").read_bytes() + newer)
    graph = opweld.load(tmp_path / "a.air")
    graph.save(tmp_path / "b.air")
    assert newer in (tmp_path / "b.air").read_bytes()
    with pytest.raises(opweld.FileError, match=r"save it as \.air"):
        graph.save(tmp_path / "b.txt")


def test_a_placeholder_does_not_become_a_claim_of_float(tmp_path):
    placeholder = f"output_desc {desc('FLOAT', [])}"
    nodes = data("x", "UINT32"), op("y", "Identity", ["x:0"], placeholder), outputs("y:0")
    saved = reloaded(opweld.load(write(tmp_path, *nodes)), tmp_path / "saved.txt")
    assert saved.check()[1]["y"] == [("unknown", (2,))]


def test_a_wrong_descriptor_is_put_right(tmp_path):
    nodes = data("x"), op("y", "Neg", ["x:0"], f"output_desc {desc('BOOL', [7])}"), outputs("y:0")
    assert reloaded(opweld.load(write(tmp_path, *nodes)), tmp_path / "b.txt").check()[0] == []


@BOTH
def test_a_graph_built_in_python(tmp_path, suffix):
    graph = Graph(
        [
            Node("x", "Data", types=[("bfloat16", (-1, 2))]),
            Node("total", "Variable", attrs={"value": np.zeros(2, np.float32)}),
            Node("half", "Const", attrs={"value": 0.5}),
            Node("bias", "Const", attrs={"value": np.array([1, 2], ml_dtypes.bfloat16)}),
            Node("y", "FusedMulAdd", ["x", "half", "bias"]),
            Node("wide", "Cast", ["y"], {"dst_type": "float32"}),
            Node("twice", "Muls", ["wide"], {"value": 2}),
            Node("sum", "ReduceSumD", ["twice"], {"axes": 0}),
            Node("add", "AssignAdd", ["y:-1", "total", "sum"]),
        ],
        outputs=["add"],
    )
    x = np.ones((3, 2), ml_dtypes.bfloat16)
    assert graph.run([x])[0].tolist() == [9, 15]
    saved = reloaded(graph, tmp_path / f"built{suffix}")
    assert saved.check()[0] == []
    assert saved.run([x])[0].tolist() == [18, 30]


def test_a_number_that_16_bits_would_ruin_is_refused(tmp_path):
    nodes = [
        Node("x", "Data", types=[("float16", (2,))]),
        Node("eps", "Const", (), {"value": 1e-8}),
    ]
    with pytest.raises(opweld.UnsupportedError, match="'eps': float16 cannot hold 1e-08"):
        Graph([*nodes, Node("y", "Add", ["x", "eps"])], ["y"]).save(tmp_path / "a.txt")
    assert list(tmp_path.iterdir()) == []


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "a.air").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(opweld.FileError, match=r"a\.air: No space left"):
        opweld.load(GRAPHS / "losses_dynamic.air").save(tmp_path / "a.air")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_saving_keeps_links_and_permissions(tmp_path):
    (tmp_path / "real.air").touch(0o600)
    (tmp_path / "link.air").symlink_to("real.air")
    opweld.load(GRAPHS / "losses_dynamic.air").save(tmp_path / "link.air")
    assert (tmp_path / "real.air").stat().st_mode & 0o777 == 0o600
    assert opweld.load(tmp_path / "real.air").inputs == ["x", "target", "counts"]


def test_the_name_must_say_which_form(tmp_path):
    with pytest.raises(opweld.FileError, match=r"must end in \.txt"):
        opweld.load(GRAPHS / "losses_dynamic.air").save(tmp_path / "a.om")
