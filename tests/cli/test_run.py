"""`opweld run`."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import opweld
from ge_files import GRAPHS, attr, const, data, op, outputs, sample_arrays, write

MODELS = sorted(path.stem for path in GRAPHS.glob("*.air"))
STEP, LOSSES = GRAPHS / "lamb_unfused_step.air", GRAPHS / "losses_dynamic.air"
STEP_INPUTS = "--inputs", STEP.with_suffix(".npz")


def saved(name="in.npz", **arrays):
    np.savez(name, **arrays)
    return name


def written():
    with np.load("out.npz") as archive:
        return dict(archive)


@pytest.mark.parametrize("flags", [[], ["--no-fuse"]])
@pytest.mark.parametrize("name", MODELS)
def test_samples(command, name, flags):
    graph, arrays = GRAPHS / f"{name}.air", GRAPHS / f"{name}.npz"
    status, _, err = command(
        "run", graph, "--inputs", arrays, "--expect", arrays, "--output", "out.npz", *flags
    )
    assert (status, err) == (0, "")
    expected = sample_arrays(name)
    assert set(written()) == set(expected) - set(opweld.load(graph).inputs)
    for key, array in written().items():
        np.testing.assert_allclose(array, expected[key], 2e-3, 1e-3, err_msg=key)


@pytest.mark.parametrize("name", MODELS)
def test_random_inputs_are_valid_and_repeat(command, name):
    graph = GRAPHS / f"{name}.air"
    for seed in range(5):
        assert command("run", graph, "--random", seed, "--output", "out.npz").status == 0
        assert all(np.isfinite(array).all() for array in written().values())
    exactly = "--expect", "out.npz", "--rtol", 0
    assert command("run", graph, "--random", 4, *exactly).status == 0
    assert command("run", graph, "--inputs", "out.npz", *exactly).status == 0
    assert command("run", graph, "--random", 5, *exactly).status == 1


def test_random_inputs_take_the_extent_of_those_given(command):
    given = saved(x=np.zeros((6, 10), np.float32))
    command("run", LOSSES, "--inputs", given, "--random", 0, "--output", "out.npz")
    assert written()["target"].shape == (6, 10)


def test_a_part_of_a_graph(command):
    given = saved(**{"next_v:0": np.full((64, 48), 4.0), "grad": np.ones((64, 48))})
    command("run", STEP, "--inputs", given, "--fetch", "Sqrt:0", "Square", "--output", "out.npz")
    assert set(written()) == {"out0", "out1"}
    np.testing.assert_allclose(
        written()["out0"], (4 / (1 - float(np.float32(0.999)) ** 10)) ** 0.5, 1e-6
    )
    np.testing.assert_array_equal(written()["out1"], 1)


def test_expect_names_the_first_node_that_differs(command):
    arrays = sample_arrays(STEP.name)
    device = {
        "out0": arrays["out0"] + 1,
        "next_m:0": arrays["after_m"],
        "Square:0": arrays["grad"] ** 2,
    }
    device["next_m:0"][3, 5] = np.nan
    status, out, _ = command("run", STEP, *STEP_INPUTS, "--expect", saved(**device))
    assert status == 1
    assert "differs in 1 of 3072" in out
    assert "at [3, 5], expected nan" in out
    assert out.endswith("2 of 3 tensors wrong; the first node that differs is 'next_m'\n")


@pytest.mark.parametrize(
    ("expected", "status"),
    [
        ([np.inf, np.nan, 1e-9, 1e-9], 0),
        ([-np.inf, np.nan, 1e-9, 1e-9], 1),
        ([1e30, np.nan, 1e-9, 1e-9], 1),
        ([np.inf, 0, 1e-9, 1e-9], 1),
        ([np.inf, np.nan, 1e-9, 1.01e-9], 1),
        ([[np.inf, np.nan], [1e-9, 1e-9]], 1),
    ],
)
def test_expect_on_special_and_tiny_values(command, tmp_path, expected, status):
    graph = write(tmp_path, data("x", "FLOAT", [4]), op("y", "Abs", ["x:0"]), outputs("y:0"))
    both = saved(x=[np.inf, np.nan, 1e-9, 1e-9], out0=expected)
    assert command("run", graph, "--inputs", both, "--expect", both).status == status


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_bfloat16_is_written_as_float32(command, tmp_path, dtype):
    graph = write(tmp_path, data("file", "BF16"), op("y", "Neg", ["file:0"]), outputs("y:0"))
    given = saved(**{"file:0": np.array([1.5, 2], dtype)})
    command("run", graph, "--inputs", given, "--output", "out.npz")
    assert (written()["out0"].dtype, written()["out0"].tolist()) == (np.float32, [-1.5, -2])


def test_it_names_all_that_it_cannot_run_and_inputs_can_stand_in(command, tmp_path):
    stripped = op(
        "c", "Const", [], attr("value", "t { desc { dtype: DT_FLOAT shape { dim: 2 } } }")
    )
    nodes = data("x"), op("u", "Custom", ["x:0"]), stripped, op("y", "Add", ["u:0", "c:0"])
    graph = write(tmp_path, *nodes, outputs("y:0"))
    refusal = command("run", graph, "--random", 0)
    refusal.assert_refused("the operator Custom (node 'u'); a constant whose data was stripped")
    given = saved(**{"u:0": np.float32([1, 2]), "c": [3, 4]})
    command("run", graph, "--inputs", given, "--output", "out.npz")
    assert written()["out0"].tolist() == [4, 6]


def test_a_variable_starts_from_its_value(command, tmp_path):
    state = const("s", "FLOAT", np.float32([1, 2])).replace('"Const"', '"Variable"')
    graph = write(tmp_path, data("x"), state, op("y", "AssignAdd", ["s:0", "x:0"]), outputs())
    command("run", graph, "--inputs", saved(x=[1, 1]), "--output", "out.npz")
    assert written()["after_s"].tolist() == [2, 3]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"logits:1": 0}, "'logits:1' is no tensor; the inputs are x, target, counts"),
        ({"x:0": 0}, "two arrays for 'x:0'"),
        ({"x": np.zeros((7, 3))}, "it takes float32[-1, 10]"),
        ({"x": np.full((7, 10), 1e300)}, "'x' holds 1e+300, which its dtype, float32, cannot hold"),
        ({"x": np.array(["a"])}, "save it as numbers"),
        ({"x": np.array([None])}, "not an .npz of plain arrays"),
        ({"target": np.full((7, 10), 0.5)}, "'target' holds 0.5"),
        ({"target": np.full((7, 10), 10)}, "10"),
    ],
)
def test_bad_inputs_leave_the_old_output(command, changes, cause):
    Path("out.npz").write_text("old")
    given = saved(**sample_arrays(LOSSES.name) | changes)
    command("run", LOSSES, "--inputs", given, "--output", "out.npz").assert_refused(cause)
    assert Path("out.npz").read_text() == "old"


def test_refusals(command):
    random = "run", LOSSES, "--random", 0
    command("run", LOSSES).assert_refused("missing: 'x' float32[-1, 10], 'target' int32[-1, 10]")
    command("run", LOSSES, "--inputs", LOSSES).assert_refused("not an .npz")
    command(*random, "--fetch", "Cast:1").assert_refused("no tensor 'Cast:1'")
    command(*random, "--expect", saved(out9=0)).assert_refused("'out9' is neither")
    command(*random, "--expect", saved(x=0)).assert_refused("nothing to compare")
    command(*random, "--extent", 2**60).assert_refused("too large to make")
    command(*random, "--device", "npu").assert_refused("it must be 'cpu', 'cuda' or 'cuda:N'")
    command(*random, "--device", "cuda:99").assert_refused("opweld: ")
    command(*random, "--output", "no/out.npz").assert_refused("no/out.npz: No such file")
    command(*random, "--inputs", saved(), "--output", "in.npz").assert_refused("would destroy")
