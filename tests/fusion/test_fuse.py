import numpy as np
import pytest
import torch

import opweld
from opweld import ops
from support import DEVICES, assert_same_bits, to_array, to_tensor

X = np.linspace(-2, 2, 37, dtype="f")
Y = X[::-1] + np.float32(0.25)


@pytest.mark.parametrize("device", DEVICES)
def test_python_operators(device):
    def function(x, y):
        arithmetic = (1 - x) * y / (2 + abs(y)) + -(x**2) - 3 / (+y + 9) * 2
        return arithmetic, x > y, 0 >= x, (x < 1) & (y <= 1), ~(x == 0) | (y != y), x != 0  # noqa: SIM300

    results = opweld.fuse(function)(to_tensor(X, device), to_tensor(Y, device))
    assert isinstance(results, tuple)
    for actual, expected in zip(results, function(X, Y), strict=True):
        assert_same_bits(to_array(actual), expected)


def test_it_is_traced_once_for_each_signature():
    traced = []

    @opweld.fuse
    def scaled(x, factor, *, negate=False):
        traced.append((x.dtype, x.shape, negate))
        return ops.neg(x * (factor / 2)) if negate else x * (factor / 2)

    for factor in (1, 2.5, -3):
        assert_same_bits(scaled(X, factor), X * (factor / 2))
        assert_same_bits(scaled(X[:5], factor, negate=True), -X[:5] * (factor / 2))
        assert_same_bits(scaled(X[:5], factor, negate=False), X[:5] * (factor / 2))
    assert sorted(set(traced)) == [
        ("float32", (5,), False),
        ("float32", (5,), True),
        ("float32", (37,), False),
    ]
    assert len(traced) == 3


def test_static_arguments_that_are_equal_in_python_stay_apart():
    fused = opweld.fuse(lambda x, factors: x * factors[0])
    assert_same_bits(fused(X, (0.0,)), X * 0.0)
    assert_same_bits(fused(X, (-0.0,)), X * -0.0)


def test_a_number_is_not_rounded_to_the_tensor_s_dtype():
    x = np.full(3, 1024, np.float16)
    assert opweld.fuse(lambda x, a: x * (a * a))(x, 2.0**-15).tolist() == [2.0**-20] * 3


def test_a_fraction_is_refused_beside_integers():
    fused, x = opweld.fuse(lambda x, a: x * a), np.arange(3, dtype=np.int32)
    assert fused(x, 2.0).tolist() == [0, 2, 4]
    for action in (
        lambda: fused(x, 0.5),
        lambda: opweld.fuse(lambda x: x * 0.5)(x),
        lambda: ops.mul(x, 0.5),
    ):
        with pytest.raises(ValueError, match="must be an int32"):
            action()


def test_writes_in_place_follow_python_s_order():
    def function(w, g):
        before, alias = w * 2, w
        w -= g
        w *= 3
        return [before, alias + 1]

    w, eager = X.copy(), X.copy()
    for actual, expected in zip(opweld.fuse(function)(w, Y), function(eager, Y), strict=True):
        assert_same_bits(actual, expected)
    assert_same_bits(w, eager)


def test_an_old_value_may_be_used_after_a_write():
    def swap(a, b):
        kept = a + 0
        ops.assign(a, b)
        ops.assign(b, kept)

    a, b = X.copy(), Y.copy()
    assert opweld.fuse(swap)(a, b) is None
    assert (a.tolist(), b.tolist()) == (Y.tolist(), X.tolist())


def test_fused_functions_nest():
    inner = opweld.fuse(lambda x, y: x * y)
    outer = opweld.fuse(lambda x: inner(x, 2) + inner(x, x))
    assert_same_bits(outer(X), X * 2 + X * X)
    assert len(opweld.trace(outer, X).plan().groups) == 1


@pytest.mark.parametrize(
    ("function", "argument", "message"),
    [
        (lambda x: x if x > 0 else -x, X, "cannot branch on a traced value"),
        (lambda x: x * float(x), X, "cannot branch on a traced value"),
        (lambda x: x + Y, X, "ndarray that is not one of its arguments"),
        (lambda x: Y + x, X, "ndarray that is not one of its arguments"),
        (lambda x: ops.neg(x, out=x), X, "takes no `out`"),
        (lambda x: -x, torch.ones(2, requires_grad=True), "requires grad.*opweld.torch"),
        (lambda x: -x, [1, 2], "it is list"),
    ],
)
def test_refusals(function, argument, message):
    with pytest.raises(opweld.Error, match=message):
        opweld.fuse(function)(argument)
