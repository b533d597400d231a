"""On the CPU, consecutive nodes run in registers, a block at a time."""

import functools

import numpy as np
import pytest

import opweld
from ops.table import assert_close, widen
from opweld import ops
from support import FLOATS, assert_same_bits, dtype_of, run_python

# Either side of a vector, a block and a tile on each instruction set, and of prefetching.
LENGTHS = [2, 15, 16, 63, 64, 65, 255, 256, 257, 1000, 2049, 600_011]
FUNCTIONS = {
    "add": ops.add,
    "sub": ops.sub,
    "mul": ops.mul,
    "div": ops.div,
    "maximum": ops.maximum,
    "minimum": ops.minimum,
    "mul_no_nan": ops.mul_no_nan,
    "relu6_grad": ops.relu6_grad,
    "pow": ops.pow,
    "fused_mul_add": lambda a, b: ops.fused_mul_add(a, b, a),
    "fused_mul_add with a number": lambda a, b: ops.fused_mul_add(a, 0.3, b),
    "fused_mul_add_add": lambda a, b: ops.fused_mul_add_add(b, 1.7, a, -0.1),
    "select": lambda a, b: ops.select_v2(ops.less(a, b), a, b),
    "clip": lambda a, b: ops.clip_by_value(a, -0.7, b),
    "unary": lambda a, b: ops.tanh(ops.exp(ops.log(ops.sqrt(ops.relu(ops.add(a, b)))))),
}


def any_bits(dtype, count, seed):
    """Half are of every size, with subnormals and NaNs of all payloads; half are near 1."""
    rng, dtype = np.random.default_rng(seed), dtype_of(dtype)
    x = rng.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype)
    x[::2] = rng.standard_normal(x[::2].size)
    x[3::40], x[5::40] = np.inf, 0
    return x


def assert_fusion_changes_no_bit(function, *inputs):
    for fused, alone in zip(opweld.fuse(function)(*inputs), function(*inputs), strict=True):
        assert_same_bits(fused, alone)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_formula_with_each_kind_of_operand(name, dtype):
    def function(x, y, number):
        f, held = FUNCTIONS[name], functools.partial(ops.neg, x)
        results = [f(held(), y), f(y, held()), f(held(), number), f(held(), held())]
        results += [] if name == "clip" else [f(number, held())]
        # Only a result that is used again is rounded in its register.
        return [ops.sub(ops.mul(each, 3), y) for each in results]

    x, y = (any_bits(dtype, 20_003, seed) for seed in (0, 1))
    assert_fusion_changes_no_bit(function, x, y, 0.1)


def test_a_nan_stays_one_whatever_its_payload():
    def function(x, wide, number):
        narrowed = ops.cast(wide, "bfloat16")
        return [ops.add(ops.add(x, each), x) for each in (number, narrowed)]

    x = np.ones(300, dtype_of("bfloat16"))
    wide = np.resize(np.uint32([0x7FFFFFFF, 0xFFFFFFFF, 0x7F800001]), 300).view(np.float32)
    number = float(np.uint64(2**63 - 1).view(np.float64))
    for result in opweld.fuse(function)(x, wide, number):
        assert np.isnan(result.astype("f")).all()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("offset", [0, 1])
def test_every_tail_and_alignment(dtype, offset):
    def function(x, y):
        shared = ops.add(ops.mul(x, y), 1.5)
        for _ in range(6):
            x = ops.div(ops.sub(shared, x), ops.add(ops.abs(y), 2))
        return shared, x, ops.greater(x, shared), ops.cast(x, "float16")

    for length in LENGTHS:
        inputs = (any_bits(dtype, length + offset, seed)[offset:] for seed in (0, 1))
        assert_fusion_changes_no_bit(function, *inputs)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("width", [200, 512, 1001, 2100, 16_400])
def test_rows_and_columns(dtype, width):
    def function(x, column, row):
        scaled = ops.mul(ops.sub(x, column), row)
        return scaled, ops.maximum(column, ops.add(scaled, column))

    x = any_bits(dtype, 37 * (width + 3), 0).reshape(37, -1)
    for rows in (x[:, :width], x[:, 3:].copy()):
        assert_fusion_changes_no_bit(function, rows, x[:, 1:2], any_bits(dtype, width, 1))


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_last_block_that_reaches_back_updates_nothing_twice(dtype):
    update = opweld.fuse(lambda x: ops.assign(x, ops.add(ops.mul(x, 2), 1)))
    for length in LENGTHS:
        x = np.ones(length, dtype_of(dtype))
        update(x)
        assert (x == 3).all()


@pytest.mark.parametrize("dtype", FLOATS)
def test_whole_sums_take_only_the_rounded_elements(dtype, restore_threads):
    @opweld.fuse
    def function(x):
        terms = ops.div(0.01, x)  # infinite in the lanes past the end
        return terms, ops.reduce_sum(terms, 0), ops.reduce_mean(ops.mul(terms, x), 0)

    for length in LENGTHS:
        x = np.random.default_rng(length).uniform(1, 2, length).astype(dtype_of(dtype))
        opweld.set_threads(1)
        terms, total, mean = results = function(x)
        assert_same_bits(terms, ops.div(0.01, x))
        units = 16 if dtype == "float64" else 0.51
        for actual, exact in [(total, widen(terms).sum()), (mean, widen(ops.mul(terms, x)).mean())]:
            assert_close(actual, exact, units, exact)
        opweld.set_threads(3)
        for actual, expected in zip(function(x), results, strict=True):
            assert_same_bits(actual, expected)


def test_a_square_that_overflows_is_not_hidden_by_its_sum():
    mean_square = opweld.fuse(lambda x: ops.reduce_mean(ops.square(x), 0))
    assert mean_square(np.float32([1e20] + [0] * 999)) == np.inf


def test_many_values_alive_at_once():
    def function(*inputs):
        products = [ops.mul(each, 1.5) for each in inputs]
        first = functools.reduce(ops.add, products)
        return [functools.reduce(ops.sub, reversed(products), first)]

    assert_fusion_changes_no_bit(function, *(any_bits("bfloat16", 700, k) for k in range(20)))


def test_the_widest_group_fits_the_stack_that_is_promised():
    code = """
import threading, numpy as np, opweld
from opweld import ops
@opweld.fuse
def function(*inputs):
    products = [a * b for a, b in zip(inputs[:20], inputs[::-1])]
    return sum(products, ops.pow(inputs[0], inputs[1])) - sum(products[::-1])
@opweld.fuse
def reusing(total, *inputs):
    for k in range(0, 90, 3):
        total = ops.fused_mul_add_add(total, *inputs[k % 45 : k % 45 + 3])
    return total
inputs = [np.ones((600, 600), "f").transpose(k % 2, 1 - k % 2) for k in range(36)]
def run():
    print(function(*inputs).max(), ops.lamb_next_m_v(*inputs[:13])[1].max())
    print(reusing(*(each.astype("f2") for each in inputs + inputs[1:20:2])).max())
threading.stack_size(256 << 10)
threading.Thread(target=run).start()
"""
    assert run_python(code, OMP_STACKSIZE="256K") == "1.0 2.0\n61.0"


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_a_result_too_large_for_the_cache(dtype):
    x = np.resize(any_bits(dtype, 1001, 0), (21 << 20) // dtype_of(dtype).itemsize + 5)
    assert_fusion_changes_no_bit(lambda x: [ops.sub(ops.add(ops.mul(x, x), 1), x)], x)
