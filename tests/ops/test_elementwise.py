import numpy as np
import pytest

import opweld
from ops.table import BY_PYTHON_NAME, CASES, TESTED_APART, Near
from support import DEVICES, assert_same_bits, call, copy_of

each_case = pytest.mark.parametrize("case", CASES, ids=str)
each_case_and_dtype = pytest.mark.parametrize(
    ("case", "dtype"), [(case, dtype) for case in CASES for dtype in case.dtypes], ids=str
)
each_device = pytest.mark.parametrize("device", DEVICES)


def test_every_operator_has_a_row():
    callable_ops = {name for name, op in BY_PYTHON_NAME.items() if op.callable}
    assert callable_ops == {case.op for case in CASES} | TESTED_APART


@each_device
@each_case_and_dtype
def test_agrees_with_the_reference_and_with_inference(case, dtype, device):
    has_coefficients = any(isinstance(maker, Near) for maker in case.makers)
    for coefficients in ["tensors", "scalars", "numbers"] if has_coefficients else ["tensors"]:
        inputs = case.make_inputs(dtype, (7, 331), coefficients)
        outputs = call(case.op, inputs, device, **case.attrs)
        case.check(inputs, outputs)
        inferred = opweld.infer(case.described.name, inputs, **case.attrs)
        assert inferred == [(each.dtype.name, each.shape) for each in outputs]


@each_device
@each_case_and_dtype
def test_gives_the_same_bits_at_any_position(case, dtype, device):
    inputs = case.make_inputs(dtype, (100,), "scalars")
    whole = call(case.op, inputs, device, **case.attrs)
    for begin, end in [(0, 0), (99, 100), (3, 6), (1, 18), (33, 100)]:
        part = [each[begin:end] if each.ndim else each for each in inputs]
        for actual, expected in zip(call(case.op, part, device, **case.attrs), whole, strict=True):
            assert_same_bits(actual, expected[begin:end])


@each_device
@each_case_and_dtype
@pytest.mark.parametrize("width", [37, 165])
def test_any_input_may_broadcast(case, dtype, device, width):
    updated = {port.follows for port in case.described.outputs if port.in_place}
    inputs = case.make_inputs(dtype, (5, width))
    for port in set(range(len(inputs))) - updated if len(inputs) > 1 else ():
        for small in (inputs[port][0], inputs[port][:, :1], inputs[port][:1, :1]):
            spread = np.broadcast_to(small, (5, width)).copy()
            results = [
                call(case.op, [*inputs[:port], each, *inputs[port + 1 :]], device, **case.attrs)
                for each in (small, spread)
            ]
            for actual, expected in zip(*results, strict=True):
                assert_same_bits(actual, expected)


@each_case
def test_an_output_may_be_an_input(case):
    inputs = case.make_inputs("float32", (3000,), "numbers")
    expected = call(case.op, inputs, **case.attrs)
    updated = {port.follows for port in case.described.outputs if port.in_place}
    for port, given in enumerate(inputs):
        fits = isinstance(given, np.ndarray) and given.dtype == expected[0].dtype
        if not fits or case.described.outputs[0].in_place != (port in updated):
            continue
        copies = [copy_of(each) for each in inputs]
        out = (copies[port], *[None] * (len(expected) - 1))
        getattr(opweld.ops, case.op)(*copies, **case.attrs, out=out)
        assert_same_bits(copies[port], expected[0])


SPECIALS = [0.0, -0.0, 1.0, -1.0, 6.0, 0.5, -2.5, np.inf, -np.inf, np.nan, 1e-40, 3e38]
SIMPLE = [case for case in CASES if len(case.makers) <= 3 and not case.size and not case.attrs]


@each_device
@pytest.mark.parametrize("case", [case for case in SIMPLE if "select" not in case.op], ids=str)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_special_values(case, dtype, device):
    grids = np.meshgrid(*[np.array(SPECIALS, dtype)] * len(case.makers))
    inputs = [grid.ravel() for grid in grids]
    case.check(inputs, call(case.op, inputs, device))


@each_device
@pytest.mark.op("fused_mul_add", "fused_mul_add_add", "mul_no_nan")
def test_integers_wrap(device):
    a, b, c = np.random.default_rng(0).integers(-(2**31), 2**31, (3, 67), dtype=np.int32)
    assert_same_bits(call("fused_mul_add", [a, b, c], device)[0], a * b + c)
    assert_same_bits(call("fused_mul_add_add", [a, b, c, 7], device)[0], a * b + c + 7)
    assert_same_bits(call("mul_no_nan", [a, b], device)[0], a * b)


@each_device
@pytest.mark.parametrize("op", ["exp", "log", "tanh", "sigmoid"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_transcendentals_over_the_whole_range(op, dtype, device):
    """tests/c/exhaustive.c tries every float32."""
    rng = np.random.default_rng(0)
    any_bits = np.frombuffer(rng.bytes(400_000), dtype)
    x = np.concatenate(
        [any_bits, rng.uniform(-760, 760, 50_000), rng.uniform(0, 2, 50_000)],
        dtype=dtype,
        casting="same_kind",
    )
    x = x[x == x]
    next(case for case in CASES if case.op == op).check([x], call(op, [x], device))
