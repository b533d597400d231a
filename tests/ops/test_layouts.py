"""Strides, alignment, overlap and threads, which the loops own for every operator."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opweld
from opweld import ops
from support import DEVICES, FLOATS, assert_same_bits, call, dtype_of

EXTENTS = st.sampled_from([0, 1, 1, 2, 3, 4, 7, 8, 17, 33, 130, 700])
SHAPES = st.lists(EXTENTS, max_size=4).filter(lambda shape: np.prod(np.maximum(shape, 1)) < 300_000)


@st.composite
def views(draw, shape, dtype, may_broadcast=True):
    """Random values seen through a permutation, steps, reversals and an odd address."""
    if may_broadcast:
        shape = [extent if draw(st.integers(0, 4)) else 1 for extent in shape]
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 1, 1, 2, -1])) for _ in shape]
    stored = [shape[d] * abs(steps[d]) for d in order]
    dtype, offset = dtype_of(dtype), draw(st.sampled_from([0, 0, 1, 16]))
    memory = np.zeros(int(np.prod(stored)) * dtype.itemsize + offset, np.uint8)
    array = memory[offset:].view(dtype).reshape(stored)
    array[...] = np.random.default_rng(draw(st.integers(0, 99))).standard_normal(stored) * 9
    return array.transpose(np.argsort(order).astype(int))[
        (*(slice(None, None, s) for s in steps), ...)
    ]


@pytest.mark.parametrize("device", DEVICES)
@given(st.data(), SHAPES, st.sampled_from([*FLOATS, "int32"]))
def test_strided_inputs_equal_contiguous_ones(device, data, shape, dtype):
    inputs = [data.draw(views(shape, dtype)) for _ in range(3)]
    plain = [each.copy() for each in np.broadcast_arrays(*inputs)]
    (result,) = call("fused_mul_add", inputs, device)
    assert opweld.infer("FusedMulAdd", inputs) == [(dtype, result.shape)]
    assert_same_bits(result, call("fused_mul_add", plain, device)[0])


@given(st.data(), SHAPES, st.sampled_from(FLOATS))
def test_strided_outputs_and_in_place_operands(data, shape, dtype):
    g, v, m, w, out = (data.draw(views(shape, dtype, may_broadcast=False)) for _ in range(5))
    np.abs(v, out=v)
    settings = (0.9, 0.1, 0.99, 0.01, 1e-3, 3, 1, 0.1)
    expected = ops.lamb_apply_optimizer_assign(*(each.copy() for each in (g, v, m, w)), *settings)
    results = ops.lamb_apply_optimizer_assign(g, v, m, w, *settings, out=(out, None, None))
    for result, buffer, wanted in zip(results, (out, v, m), expected, strict=True):
        assert result is buffer
        assert_same_bits(buffer, wanted)


@given(st.data(), SHAPES, st.sampled_from(["int8", "int16", "int32", "int64"]))
def test_copies_of_every_element_size(data, shape, dtype):
    x, out = (data.draw(views(shape, dtype, may_broadcast=False)) for _ in range(2))
    assert_same_bits(ops.identity(x, out=out), x)


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64"])
@pytest.mark.parametrize("rows", [64, 301, 70_001])
def test_short_rows_with_every_gap_and_step(dtype, rows):
    memory = np.random.default_rng(0).integers(-100, 100, rows * 70).astype(dtype)
    widths = [1, 2, 3, 5, 8, 16, 17, 33] if rows < 1000 else [1, 5]
    for width, step, pitch in itertools.product(widths, [0, 1, 2], [1, 2, 3, 8, 31, 64, 65]):
        strides = (pitch * memory.itemsize, step * memory.itemsize)
        x = np.lib.stride_tricks.as_strided(memory, (rows, width), strides)
        assert_same_bits(ops.identity(x, out=np.zeros(x.shape, dtype)), x)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_column_beside_rows_of_any_length(dtype):
    column = np.arange(41).astype(dtype)[:, None]
    for width in range(1, 140):
        assert_same_bits(
            ops.add(np.ones((41, width), dtype), column), (column + 1).repeat(width, 1)
        )


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
@pytest.mark.parametrize("width", [64, 100, 2048, 2049, 16_400])
@pytest.mark.parametrize("count", [50_000, 11 << 20])  # within the cache, and stored past it
def test_rows_and_columns_where_they_lie(dtype, width, count, restore_threads):
    opweld.set_threads(3)
    rows = count // width
    x = np.resize(np.arange(251).astype(dtype_of(dtype)), (rows, width))
    row, column = x[-1].copy(), x[:, 1:2]
    expected = ops.fused_mul_add(x, np.tile(row, (rows, 1)), column.repeat(width, 1))
    memory = np.zeros(x.size + 64, x.dtype)
    for offset in (0, 3):
        start = -memory.ctypes.data % 64 // x.itemsize + offset
        out = memory[start : start + x.size].reshape(x.shape)
        ops.fused_mul_add(x, row, column, out=out)
        assert np.array_equal(out.view(np.uint8), expected.view(np.uint8))


@pytest.mark.op("reshape")
@given(st.data(), SHAPES)
def test_reshape(data, shape):
    x, out = (
        data.draw(views(each, "float32", may_broadcast=False)) for each in (shape, shape[::-1])
    )
    assert_same_bits(ops.reshape(x, shape[::-1], out=out), x.reshape(shape[::-1]))
    assert_same_bits(ops.reshape(x, [-1]), x.ravel())


@given(st.data(), SHAPES)
def test_strided_sums(data, shape):
    x = data.draw(views(shape, "int32", may_broadcast=False))
    axes = tuple(d for d in range(len(shape)) if data.draw(st.booleans()))
    expected = np.asarray(x.sum(axes, dtype=np.int32))
    out = data.draw(views(expected.shape, "int32", may_broadcast=False))
    assert_same_bits(ops.reduce_sum(x, axes, out=out), expected)


@given(st.data())
def test_overlap_gives_the_right_result_or_changes_nothing(data):
    memory = np.arange(240, dtype="f").reshape(12, 20)

    def window():
        row, column, step = (data.draw(st.integers(0, high)) for high in (8, 12, 1))
        part = memory[row : row + 4, column :: step + 1][:, :4]
        return part.T if data.draw(st.booleans()) else part

    x, out, before = window(), window(), memory.copy()
    expected = x * 2 + 1
    try:
        ops.fused_mul_add(x, 2, 1, out=out)
    except opweld.ArgumentError:
        assert_same_bits(memory, before)
    else:
        assert_same_bits(out, expected)


def test_columns_of_one_matrix_do_not_count_as_overlap():
    memory = np.arange(20, dtype="f").reshape(5, 4)
    ops.neg(memory[:, :2], out=memory[:, 2:])
    assert_same_bits(memory[:, 2:], -memory[:, :2])


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("offset", [0, 3])
def test_a_result_too_large_for_the_cache(dtype, offset, restore_threads):
    x = np.resize(np.arange(1001).astype(dtype), (26 << 20) // np.dtype(dtype).itemsize + 5)
    expected = np.resize(np.arange(1001).astype(dtype) * 2, x.size)
    for threads in (1, 3):
        opweld.set_threads(threads)
        out = np.zeros(x.size + offset, dtype)[offset:]
        assert np.array_equal(ops.add(x, x, out=out).view(np.uint8), expected.view(np.uint8))


def test_large_strided_operands_stored_past_the_cache():
    x = np.resize(np.arange(1001, dtype="f"), (2003, 2003))
    for other in (x.T, x[0], x[:, :1], x[:, ::-1]):
        assert_same_bits(ops.add(x, other), x + other)


def test_a_result_is_laid_out_like_its_input():
    x = np.zeros((4, 5, 6), "f").transpose(1, 2, 0)
    assert ops.neg(x).strides == x.strides
