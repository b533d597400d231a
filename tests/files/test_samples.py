"""The sample graphs give the results of a float64 evaluation."""

import numpy as np
import pytest

import opweld
from ge_files import GRAPHS, SAMPLES, sample_arrays


def test_every_sample_is_found():
    assert len(SAMPLES) == 11


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("name", SAMPLES)
def test_results(name, fuse):
    graph, arrays = opweld.load(GRAPHS / name), sample_arrays(name)
    inputs = {each: arrays[each].copy() for each in graph.inputs}
    found = {f"out{k}": each for k, each in enumerate(graph.run(inputs, fuse=fuse))}
    found |= {f"after_{each}": inputs[each] for each in inputs if f"after_{each}" in arrays}
    assert {*found, *inputs} == set(arrays)
    for key, actual in found.items():
        expected = arrays[key]
        bound = 2e-3 if actual.dtype == np.float16 else 1e-6
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, 0, bound * abs(expected).max(), err_msg=key)
    for each in inputs:
        assert f"after_{each}" in arrays or np.array_equal(inputs[each], arrays[each])


@pytest.mark.parametrize("name", SAMPLES)
def test_check_finds_nothing_and_knows_every_type(name):
    findings, types = opweld.load(GRAPHS / name).check()
    assert findings == []
    assert all(t.dtype != "unknown" and t.shape != (-2,) for each in types.values() for t in each)


def test_unknown_extents_are_inferred_and_may_change_between_runs():
    graph, arrays = opweld.load(GRAPHS / "losses_dynamic.air"), sample_arrays("losses_dynamic")
    assert graph.infer()["MultilabelMarginLoss"] == [("float32", ()), ("int32", (-1, 10))]
    for rows in (7, 2):
        poisson = graph.run([arrays[name][:rows] for name in graph.inputs])[3]
        np.testing.assert_allclose(poisson, arrays["out3"][:rows], 1e-5)
