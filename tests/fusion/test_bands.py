"""Groups that only sums along rows keep apart run a band of rows at a time."""

import numpy as np
import pytest

import opweld
from opweld import ops
from support import FLOATS, assert_same_bits, dtype_of


def layer_norm(x, weight):
    centred = x - ops.reduce_mean(x, -1, keep_dims=True)
    return centred / ops.sqrt(ops.reduce_mean(centred * centred, -1, keep_dims=True) + 1) * weight


def softmax(x):
    raised = ops.exp(x)
    return raised / ops.reduce_sum(raised, -1, keep_dims=True)


def normal(shape, dtype="float32"):
    return np.random.default_rng(0).standard_normal(shape).astype(dtype_of(dtype))


def joined(function, *arguments, **options):
    plan = opweld.trace(function, *arguments).plan(**options)
    return [group.joins_bands for group in plan.groups]


def assert_near(actual, expected, error=2e-6):
    np.testing.assert_allclose(actual.astype("d"), expected, rtol=error, atol=error)


SHAPES = [(1031, 257), (40001, 7), (9, 65000), (3, 1, 333, 300), (1, 7, 5, 11, 701), (2, 3, 40000)]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_layer_norm_and_a_softmax_match_numpy(shape):
    x, weight = normal(shape), normal(shape[-1:])
    assert joined(softmax, x) == [False, True]
    assert all(joined(layer_norm, x, weight)[1:])
    raised = np.exp(x.astype("d"))
    centred = x - x.mean(-1, "d", keepdims=True)
    normalised = centred / np.sqrt((centred**2).mean(-1, keepdims=True) + 1) * weight
    for given in (x, np.asfortranarray(x)):
        assert_near(opweld.fuse(softmax)(given) * shape[-1], raised / raised.mean(-1)[..., None])
        assert_near(opweld.fuse(layer_norm)(given, weight), normalised)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_number_of_threads_changes_no_bit(shape, dtype, restore_threads):
    x, weight = normal(shape, dtype), normal(shape[-1:], dtype)
    fused = opweld.fuse(layer_norm)
    opweld.set_threads(1)
    expected = fused(x, weight)
    for count in (2, 3, 7):
        opweld.set_threads(count)
        assert_same_bits(fused(x, weight), expected)


def test_what_is_wanted_after_the_bands_is_kept_whole():
    def function(x):
        raised = ops.exp(x)
        total = ops.reduce_sum(raised, 1, keep_dims=True)
        squares = ops.reduce_sum(ops.square(raised / total), 1)
        return total, raised - ops.reduce_sum(squares, 0)

    x = normal((1031, 257))
    assert any(joined(function, x))
    total, rest = opweld.fuse(function)(x)
    raised = np.exp(x.astype("d"))
    assert_near(total, raised.sum(1, keepdims=True))
    assert_near(rest, raised - np.square(raised / raised.sum(1, keepdims=True)).sum(), 1e-5)


def test_a_row_sum_that_is_broadcast_as_a_row_needs_all_rows_first():
    def function(x):
        return x - ops.reduce_sum(x, 1)

    x = np.round(normal((600, 600)))
    assert joined(function, x) == [False, False]
    assert_same_bits(opweld.fuse(function)(x), x - x.sum(1))


def test_a_cluster_that_is_cut_runs_in_bands():
    def function(x):
        for _ in range(100):
            x = x * 0.5 + 1 / 3
        return x

    x = normal((300_007,))
    assert all(joined(function, x)[1:])
    assert_same_bits(opweld.fuse(function)(x), function(x))


def test_small_jobs_long_rows_and_unfused_plans_make_whole_passes():
    assert not any(joined(softmax, normal((100, 100))))
    assert not any(joined(softmax, normal((4, 100_000))))
    assert not any(joined(softmax, normal((1031, 257)), fuse=False))


def test_a_printed_plan_shows_the_bands():
    assert "in bands with 0" in str(opweld.trace(softmax, normal((1031, 257))).plan())
