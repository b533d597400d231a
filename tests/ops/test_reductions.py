import itertools

import numpy as np
import pytest

import opweld
from ops.table import assert_close, widen
from support import DEVICES, FLOATS, assert_same_bits, call, dtype_of

pytestmark = pytest.mark.op(
    "reduce_sum", "reduce_sum_d", "reduce_mean", "reduce_mean_d", "square_sum_v1"
)
each_device = pytest.mark.parametrize("device", DEVICES)
SHAPES = [
    (1,),
    (70001,),
    (3, 5000),
    (5000, 3),
    (257, 130),
    (2, 3, 4, 5),
    (7, 1, 150, 33),
    (4, 0, 3),
]


def subsets(rank):
    return [axes for n in range(rank) for axes in itertools.combinations(range(rank), n + 1)]


@each_device
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_over_every_set_of_axes(device, dtype, shape):
    x = np.random.default_rng(0).standard_normal(shape).astype(dtype_of(dtype)) / dtype_of(
        dtype
    ).type(4)
    units = 16 if dtype == "float64" else 0.51
    for (number, axes), given in itertools.product(enumerate(subsets(len(shape))), [x, x.T]):
        keep = {"keep_dims": bool(number % 2)}
        total, size, squares = (
            each.sum(axes, keepdims=keep["keep_dims"])
            for each in (widen(given), np.abs(widen(given)), widen(given) ** 2)
        )
        (summed,) = call("reduce_sum", [given, axes], device, **keep)
        assert opweld.infer("ReduceSum", [given, axes], **keep) == [(dtype, total.shape)]
        assert_close(summed, total, units, size)
        assert_same_bits(call("reduce_sum_d", [given], device, axes=axes, **keep)[0], summed)
        assert_close(
            call("square_sum_v1", [given], device, axis=axes, **keep)[0], squares, units, squares
        )
        backwards, terms = (
            [axis - len(shape) for axis in axes],
            np.prod([given.shape[k] for k in axes]),
        )
        (mean,) = call("reduce_mean", [given, backwards], device, **keep)
        with np.errstate(invalid="ignore"):
            assert_close(mean, total / terms, units, size / terms)
        assert_same_bits(call("reduce_mean_d", [given], device, axes=axes, **keep)[0], mean)


@pytest.mark.parametrize("dtype", [*FLOATS, "int32"])
def test_short_rows_and_few_rows(dtype):
    whole = np.random.default_rng(0).integers(-1, 2, (2101, 131))  # so that every sum is exact
    for terms in [*range(2, 19), 40, 127, 128, 131]:
        expected = whole[:, :terms].sum(1).astype(dtype_of(dtype))
        sliced = whole.astype(expected.dtype)[:, :terms]
        for x, axis in [(sliced, 1), (sliced.copy(), 1), (sliced.T.copy(), 0)]:
            for step in (1, 2):
                memory = np.full(step * expected.size + 16, 7, expected.dtype)
                out = memory[: step * expected.size : step]
                assert_same_bits(opweld.ops.reduce_sum(x, axis, out=out), expected)
                out[:] = 7
                assert (memory == 7).all()


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64", "int32"])
def test_long_narrow_columns(dtype):
    whole = np.random.default_rng(0).integers(-1, 2, (9001, 127))
    for width in [*range(2, 19), 40, 63, 64, 96, 127]:
        x = whole[:, :width].astype(dtype_of(dtype))
        assert_same_bits(opweld.ops.reduce_sum(x, 0), whole[:, :width].sum(0).astype(x.dtype))


@each_device
def test_empty_axes(device):
    x = np.arange(6, dtype="f").reshape(2, 3)
    assert_same_bits(call("reduce_sum", [x, []], device)[0], x)
    assert_same_bits(call("reduce_mean", [x, []], device)[0], x)
    assert call("reduce_mean", [x, []], device, noop_with_empty_axes=False)[0] == 2.5
    assert call("reduce_sum_d", [x], device, axes=[])[0] == 15
    assert call("reduce_mean_d", [x], device, axes=[])[0] == 2.5
    assert call("square_sum_v1", [x], device, axis=[])[0] == 55


@each_device
def test_integer_sums_wrap(device):
    x = np.full((3000, 3000), 2**31 - 1, np.int32)
    for axes in [(0,), (1,), (0, 1)]:
        assert_same_bits(call("reduce_sum", [x, axes], device)[0], x.sum(axes, dtype=np.int32))


def test_a_hundred_million_terms():
    x = np.broadcast_to(np.float32(0.1), (10**8,))
    assert opweld.ops.reduce_sum(x, 0) == np.float32(float(np.float32(0.1)) * 10**8)
    assert opweld.ops.reduce_mean(x, 0) == np.float32(0.1)


@pytest.mark.parametrize("term", [0.1, 0.01, 1 / 3, np.pi])
def test_equal_doubles_do_not_pile_up_their_rounding(term):
    fused = opweld.fuse(lambda x: opweld.ops.reduce_sum(opweld.ops.abs(-x), 0))
    x = np.full((3, 1_000_003), term)
    exact = np.longdouble(term) * x.shape[1]
    for actual in (opweld.ops.reduce_sum(x, 1), opweld.ops.reduce_sum(x[0], 0), fused(x[0])):
        assert_close(actual, exact, 4, exact)
    x[:, 5] = np.inf
    assert opweld.ops.reduce_sum(x[0], 0) == fused(x[0]) == np.inf


@each_device
def test_squares_do_not_overflow_on_the_way(device):
    assert call("reduce_mean", [np.full(1000, 60000, np.float16), 0], device)[0] == 60000


@pytest.mark.parametrize("shape", [(1_000_003,), (300, 4001), (200_000, 3), (40, 50, 600)], ids=str)
def test_any_thread_count_gives_the_same_bits(shape, restore_threads):
    x = np.random.default_rng(0).standard_normal(shape)
    for axes in subsets(len(shape)):
        opweld.set_threads(1)
        expected = opweld.ops.reduce_sum(x, axes)
        assert_close(expected, widen(x).sum(axes), 16, np.abs(x).sum(axes))
        for threads in (2, 5):
            opweld.set_threads(threads)
            assert_same_bits(opweld.ops.reduce_sum(x, axes), expected)
