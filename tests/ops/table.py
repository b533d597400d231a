"""A row for each operator: how to make its inputs, what it should give, and how closely.

The references work in long double, so that they can judge float64 too. docs/accuracy.md states the
same bounds: an error of `units` times the compute dtype's epsilon times `size`, before the one
rounding to a 16-bit dtype.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np

from opweld.registry import OPERATORS
from support import dtype_of

BY_PYTHON_NAME = {op.python_name: op for op in OPERATORS.values()}


def signed(rng, shape):
    return rng.standard_normal(shape) * 3 * (rng.random(shape) > 0.1)


def positive(rng, shape):
    return np.exp(rng.uniform(-4, 4, shape))


def counts(rng, shape):
    return np.floor(positive(rng, shape))


def bools(rng, shape):
    return np.asarray(rng.random(shape) > 0.5)


@dataclass(frozen=True)
class Near:
    """A coefficient: usually one number, but any tensor near it will do."""

    value: float

    def __call__(self, rng, shape):
        return self.value * rng.uniform(0.8, 1, shape)


@dataclass(frozen=True)
class Case:
    op: str
    makers: tuple
    reference: Callable
    units: float = 0.5
    size: Callable | None = None  # of the largest terms; by default, of the result
    attrs: dict = field(default_factory=dict)

    def __str__(self):
        return "-".join([self.op, *(f"{key}={value}" for key, value in self.attrs.items())])

    @property
    def described(self):
        return BY_PYTHON_NAME[self.op]

    @property
    def dtypes(self):
        ports = [set(port.dtypes) for port in self.described.inputs if not port.own_dtype]
        return sorted(set.intersection(*ports) - {"number"})

    def make_inputs(self, dtype, shape, coefficients="tensors", seed=0):
        rng = np.random.default_rng(seed)

        def make(maker):
            if isinstance(maker, Near) and coefficients == "numbers":
                return maker.value
            scalar = isinstance(maker, Near) and coefficients == "scalars"
            values = np.asarray(maker(rng, () if scalar else shape))
            if maker is bools:
                return values
            if "int" in dtype:
                values = np.asarray(
                    np.ceil(np.abs(values)) if dtype == "uint8" else np.ceil(values)
                )
            return values.astype(dtype_of(dtype))

        return [make(maker) for maker in self.makers]

    def check(self, inputs, outputs):
        exact = [widen(each) for each in inputs]
        with np.errstate(all="ignore"):
            expected = as_tuple(self.reference(*exact, **self.attrs))
            sizes = (
                as_tuple(self.size(*map(abs_of, exact), **self.attrs)) if self.size else expected
            )
        for actual, wanted, size in zip(outputs, expected, sizes, strict=True):
            assert_close(actual, wanted, self.units, size)


def widen(given):
    array = np.asarray(given)
    return array if array.dtype == bool else array.astype(np.float64).astype(np.longdouble)


def abs_of(array):
    return array if array.dtype == bool else np.abs(array)


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def assert_close(actual, expected, units, size):
    expected = np.broadcast_to(expected, actual.shape)
    if "float" not in actual.dtype.name:
        np.testing.assert_array_equal(actual, expected)
        return
    stored = ml_dtypes.finfo(actual.dtype)
    compute = np.finfo(np.float64 if actual.itemsize == 8 else np.float32)
    with np.errstate(all="ignore"):
        bound = units * float(compute.eps) * np.abs(size) + float(stored.smallest_subnormal)
        if actual.itemsize == 2:
            bound = bound + float(stored.eps) / 2 * (np.abs(expected) + bound)
        got, rounded = widen(actual), widen(expected.astype(np.float64).astype(actual.dtype))
        same = (got == rounded) | (np.isnan(got) & np.isnan(expected))
        wrong = ~(same | (np.abs(got - expected) <= bound))
    assert not wrong.any(), f"{got[wrong][:5]} should be {expected[wrong][:5]}"


def poisson(x, t, log_input, full, eps=1e-8, reduction="none"):
    loss = np.exp(x) - t * x if log_input else x - t * np.log(x + eps)
    two_pi = 8 * np.arctan(np.longdouble(1))
    large = np.maximum(t, 1)
    stirling = large * np.log(large) - large + np.log(two_pi * large) / 2
    return loss + np.where(full & (t > 1), stirling, 0)


def poisson_size(x, t, log_input, full, eps=1e-8, reduction="none"):
    """With `full` and t > 1, test_losses.py holds the loss to a far tighter bound."""
    terms = np.exp(x) + t * x if log_input else x + t * (1 + np.abs(np.log(x + eps)))
    return terms + full * np.where(t > 1, t * (1 + np.log(t)), 0)


def poisson_grad(x, t, dy, log_input, scale, sign=-1):
    return dy * scale * (np.exp(x) + sign * t if log_input else 1 + sign * t / (x + 1e-8))


def poisson_target_grad(x, t, dy, log_input, full):
    slope = -x if log_input else -np.log(x + 1e-8)
    return dy * (slope + np.where(full & (t > 1), np.log(t) + 0.5 / t, 0))


def optimizer_assign(g, v, m, w, b1, a1, b2, a2, eps, t, d, decay):
    v, m = b2 * v + a2 * g * g, b1 * m + a1 * g
    return m / (1 - b1**t) / (np.sqrt(v / (1 - b2**t)) + eps) + w * decay * d, v, m


def next_mv(g2, v, c2, g, m, c1, w, b1, a1, b2, a2, decay, eps, decays=False):
    m, v = b1 * m + a1 * g, b2 * v + a2 * g2
    y4 = m / c1 / (np.sqrt(v / c2) + eps) + decays * decay * w
    return m / c1 / np.sqrt(v / c2 + eps) + decay * w, m, v, y4


def next_right(g, v, b2, a2, recip, eps):
    v = b2 * v + a2 * g * g
    return v, np.sqrt(v * recip) + eps


def weight_assign(a, b, lr, u, w, sign=-1):
    return w + sign * u * lr * np.where((a > 0) & (b > 0), a / b, 1)


def update_with_lr(a, b, c, lr, u, w, low, fallback, high, sign=-1):
    ratio = np.where((a > low) & (b > low), b / c, fallback)
    return w + sign * np.maximum(np.minimum(ratio, high), low) * lr * u


def update_with_lr_v2(a, b, lr, u, w, low, fallback, sign=-1):
    return w + sign * np.where((a > low) & (b > low), a / b, fallback) * lr * u


def adding(formula):
    return lambda *inputs, **attrs: formula(*inputs, **attrs, sign=1)


def exponent(x, base=-1, scale=1, shift=0):
    return (shift + scale * x) * (1 if base == -1 else np.log(np.longdouble(base)))


def logarithm(x, base=-1, scale=1, shift=0):
    return np.log(shift + scale * x) / (1 if base == -1 else np.log(np.longdouble(base)))


ONE, TWO, THREE = (signed,), (signed,) * 2, (signed,) * 3
BETAS = (Near(0.9), Near(0.1), Near(0.99), Near(0.01))
NEXT_MV = (positive, positive, Near(0.01), *TWO, Near(0.65), signed, *BETAS, Near(0.05), Near(1e-3))
SCALED = {"base": 2.0, "scale": 0.5, "shift": 0.25}

CASES = [
    Case("fused_mul_add", THREE, lambda a, b, c: a * b + c, 0.5),
    Case(
        "fused_mul_add_add",
        (signed,) * 4,
        lambda a, b, c, d: a * b + c + d,
        1,
        lambda a, b, c, d: a * b + c + d,
    ),
    Case("mul_no_nan", TWO, lambda a, b: np.where(b == 0, 0, a * b)),
    Case("relu6_grad", TWO, lambda g, x: np.where((x > 0) & (x < 6), g, 0), 0),
    Case("relu6", ONE, lambda x: np.clip(x, 0, 6), 0),
    Case(
        "lamb_apply_optimizer_assign",
        (signed, positive, *TWO, *BETAS, Near(1e-6), Near(10), Near(1), Near(0.01)),
        optimizer_assign,
        4,
        optimizer_assign,
    ),
    Case(
        "lamb_apply_weight_assign",
        (Near(3), Near(7), Near(0.1), *TWO),
        weight_assign,
        2,
        adding(weight_assign),
    ),
    Case("lamb_next_m_v", NEXT_MV, next_mv, 4, next_mv),
    Case(
        "lamb_next_m_v_with_decay",
        NEXT_MV,
        lambda *inputs: next_mv(*inputs, decays=True),
        4,
        lambda *inputs: next_mv(*inputs, decays=True),
    ),
    Case("lamb_next_right", (signed, positive, *BETAS[2:], Near(100), Near(1e-6)), next_right, 3),
    Case(
        "lamb_update_with_lr",
        (Near(1), Near(1), Near(1), Near(0.1), *TWO, Near(0.95), Near(1), Near(1.2)),
        update_with_lr,
        2,
        adding(update_with_lr),
    ),
    Case(
        "lamb_update_with_lr_v2",
        (Near(1), Near(3), Near(0.1), *TWO, Near(0.95), Near(2)),
        update_with_lr_v2,
        2,
        adding(update_with_lr_v2),
    ),
    *(
        Case(
            "poisson_nll_loss",
            (signed if log_input else positive, counts),
            poisson,
            4,
            poisson_size,
            {"log_input": log_input, "full": full, "reduction": "none"},
        )
        for log_input in (True, False)
        for full in (True, False)
    ),
    *(
        Case(
            "poisson_nll_loss_grad",
            (signed if log_input else positive, counts, Near(2)),
            poisson_grad,
            4,
            adding(poisson_grad),
            {"log_input": log_input, "scale": 0.25},
        )
        for log_input in (True, False)
    ),
    *(
        Case(
            "poisson_nll_loss_target_grad",
            (signed if log_input else positive, counts, Near(2)),
            poisson_target_grad,
            4,
            lambda x, t, dy, **_: dy * (5 + x + np.log(t + 1)),
            {"log_input": log_input, "full": full},
        )
        for log_input, full in [(True, True), (False, True), (False, False)]
    ),
    *(Case(op, TWO, np.add) for op in ("add", "add_v2", "assign_add")),
    *(Case(op, TWO, np.subtract) for op in ("sub", "assign_sub")),
    *(Case(op, TWO, np.divide) for op in ("real_div", "div")),
    Case("mul", TWO, np.multiply),
    Case("pow", (positive, signed), np.power, 4),
    Case("minimum", TWO, np.minimum, 0),
    Case("maximum", TWO, np.maximum, 0),
    Case("clip_by_value", THREE, lambda x, low, high: np.maximum(np.minimum(x, high), low), 0),
    Case("neg", ONE, np.negative, 0),
    Case("abs", ONE, np.abs, 0),
    Case("square", ONE, np.square),
    Case("sqrt", ONE, np.sqrt),
    Case("rsqrt", (positive,), lambda x: 1 / np.sqrt(x), 1),
    Case("reciprocal", ONE, np.reciprocal),
    Case("adds", ONE, lambda x, value: x + value, attrs={"value": 0.375}),
    Case("muls", ONE, lambda x, value: x * value, attrs={"value": 0.375}),
    Case("exp", ONE, np.exp, 2),
    Case(
        "exp",
        ONE,
        lambda x, **attrs: np.exp(exponent(x, **attrs)),
        2,
        lambda x, **attrs: np.exp(exponent(x, **attrs)) * (1 + exponent(x, **attrs)),
        SCALED,
    ),
    Case("log", (positive,), np.log, 2),
    Case(
        "log",
        (positive,),
        logarithm,
        3,
        lambda x, **attrs: 1 + np.abs(logarithm(x, **attrs)),
        SCALED,
    ),
    Case("relu", ONE, lambda x: np.maximum(x, 0), 0),
    Case("sigmoid", ONE, lambda x: 1 / (1 + np.exp(-x)), 3),
    Case("tanh", ONE, np.tanh, 3),
    *(
        Case(op, TWO, getattr(np, op))
        for op in ("greater", "greater_equal", "less", "less_equal", "equal")
    ),
    *(Case(op, (bools, *TWO), np.where, 0) for op in ("select", "select_v2")),
    Case("identity", ONE, lambda x: x, 0),
    Case("assign", TWO, lambda _, value, **attrs: value, 0, attrs={"validate_shape": False}),
]

# These are not elementwise, and have a file of their own.
TESTED_APART = {
    *("cast", "reshape", "multilabel_margin_loss", "multilabel_margin_loss_grad"),
    *("reduce_sum", "reduce_sum_d", "reduce_mean", "reduce_mean_d", "square_sum_v1"),
}
