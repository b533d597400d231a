"""The 13 operators. Every contender writes into buffers that exist already."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from bench.losses import multilabel_data
from bench.setting import DTYPES, Case, as_tuple, check
from torch.nn import functional

import opweld

X, P = "any", "positive"  # tensor operands; the others are numbers
BETAS = (0.9, 0.1, 0.999, 0.001)


@dataclass
class Operator:
    name: str
    operands: tuple
    formula: Callable  # from torch or jax.numpy, and the tensors
    eager: Callable | None = None  # from the tensors and the outputs, where PyTorch has better
    attrs: dict = field(default_factory=dict)
    updated: dict = field(default_factory=dict)  # for each in-place output, its tensor
    streams: bool = True  # it has a floor


def optimizer_assign(xp, g, v, m, w):
    v, m = 0.999 * v + 0.001 * g * g, 0.9 * m + 0.1 * g
    return m / (1 - 0.9**10) / (xp.sqrt(v / (1 - 0.999**10)) + 1e-3) + 0.01 * w, v, m


def next_mv(decay, xp, g2, v, g, m, w):
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g2
    y4 = m / 0.65 / (xp.sqrt(v / 0.01) + 1e-3)
    return m / 0.65 / xp.sqrt(v / 0.01 + 1e-3) + 0.01 * w, m, v, y4 + 0.01 * w if decay else y4


def next_right(xp, g, v):
    v = 0.999 * v + 0.001 * g * g
    return v, xp.sqrt(v * 100) + 1e-3


def descend(xp, u, w):
    return w - 0.0005 * u


def descend_eagerly(u, w, out):
    torch.add(w, u, alpha=-0.0005, out=out)


NEXT_MV = (P, P, 0.01, X, X, 0.65, X, *BETAS, 0.01, 1e-3)
OPERATORS = [
    Operator(
        "fused_mul_add",
        (X, X, X),
        lambda xp, a, b, c: a * b + c,
        lambda a, b, c, out: torch.addcmul(c, a, b, out=out),
    ),
    Operator(
        "fused_mul_add_add",
        (X, X, X, X),
        lambda xp, a, b, c, d: a * b + c + d,
        lambda a, b, c, d, out: torch.addcmul(c, a, b, out=out).add_(d),
    ),
    Operator(
        "mul_no_nan",
        (X, X),
        lambda xp, a, b: xp.where(b == 0, 0, a * b),
        lambda a, b, out: torch.mul(a, b, out=out).masked_fill_(b == 0, 0),
    ),
    Operator(
        "relu6_grad",
        (X, X),
        lambda xp, g, x: xp.where((x > 0) & (x < 6), g, 0),
        lambda g, x, out: torch.ops.aten.hardtanh_backward.grad_input(g, x, 0, 6, grad_input=out),
    ),
    Operator(
        "poisson_nll_loss",
        (X, P),
        lambda xp, x, t: (xp.exp(x) - t * x).mean(),
        lambda x, t, out: functional.poisson_nll_loss(x, t),
        streams=False,
    ),
    Operator(
        "lamb_apply_optimizer_assign",
        (X, P, X, X, *BETAS, 1e-3, 10, 1, 0.01),
        optimizer_assign,
        updated={1: 1, 2: 2},
    ),
    Operator(
        "lamb_apply_weight_assign", (3.0, 6.0, 1e-3, X, X), descend, descend_eagerly, updated={0: 1}
    ),
    Operator("lamb_next_m_v", NEXT_MV, functools.partial(next_mv, False)),
    Operator("lamb_next_m_v_with_decay", NEXT_MV, functools.partial(next_mv, True)),
    Operator("lamb_next_right", (X, P, *BETAS[2:], 100.0, 1e-3), next_right),
    Operator(
        "lamb_update_with_lr", (1.0, 3.0, 6.0, 1e-3, X, X, 0.0, 1.0, 10.0), descend, descend_eagerly
    ),
    Operator("lamb_update_with_lr_v2", (3.0, 6.0, 1e-3, X, X, 0.0, 1.0), descend, descend_eagerly),
]
BY_NAME = {op.name: op for op in OPERATORS}


def make_tensors(setting, op, shape, dtype):
    return [setting.random(shape, dtype, each == P) for each in op.operands if each in (X, P)]


def operands_of(op, tensors):
    remaining = iter(tensors)
    return [next(remaining) if each in (X, P) else each for each in op.operands]


def contenders(setting, op, tensors, floor=False):
    function, operands = getattr(opweld.ops, op.name), operands_of(op, tensors)
    expected = op.formula(torch, *(each.float().clone() for each in tensors))
    outputs = as_tuple(function(*operands))
    check(outputs, expected)

    def into(*given):
        results = as_tuple(op.formula(torch, *given[: len(tensors)]))
        made = iter(given[len(tensors) :])
        for k, result in enumerate(results):
            (given[op.updated[k]] if k in op.updated else next(made)).copy_(result)

    fresh = [each for k, each in enumerate(outputs) if k not in op.updated]
    eager = (
        functools.partial(op.eager, *tensors, *outputs)
        if op.eager
        else functools.partial(op.formula, torch, *tensors)
    )
    jax = setting.jax()
    formula = jax and (lambda *arrays: as_tuple(op.formula(jax.numpy, *arrays)))
    found = {
        "opweld": functools.partial(function, *operands, out=outputs),
        "torch": eager,
        **setting.compiled(into, *tensors, *fresh),
        # JAX has no strides, and would be handed a transposed operand ready made.
        **(
            setting.jitted(formula, tensors, op.updated)
            if all(t.is_contiguous() for t in tensors)
            else {}
        ),
    }
    if floor:
        found["floor"] = setting.floor(
            tensors[0].nbytes, len(tensors), len(outputs), len(op.updated)
        )
    return found


def multilabel_contenders(setting, count, dtype):
    x, target = multilabel_data(setting, count // min(count // 16, 1024), min(count // 16, 1024), 3)
    x, wide = x.to(dtype), x.to(dtype).float()  # PyTorch has it only in f32 and f64 on the CPU
    outputs = opweld.ops.multilabel_margin_loss(x, target)
    check(outputs[0], functional.multilabel_margin_loss(wide, target))
    return {
        "opweld": lambda: opweld.ops.multilabel_margin_loss(x, target, out=outputs),
        "torch": lambda: functional.multilabel_margin_loss(wide, target),
    }


LAYOUTS = {
    "row broadcast": lambda tensors: [tensors[0][0].clone(), *tensors[1:]],
    "column broadcast": lambda tensors: [tensors[0][:, :1].clone(), *tensors[1:]],
    "transposed": lambda tensors: [tensors[0], tensors[1].T, *tensors[2:]],
    "odd length": lambda tensors: [each.flatten()[1:-2] for each in tensors],
}


def small_call(setting, op, as_numpy, facts):
    tensors = make_tensors(setting, op, 1024, torch.float32)
    operands = operands_of(op, [each.numpy() for each in tensors] if as_numpy else tensors)
    call = functools.partial(getattr(opweld.ops, op.name), *operands)
    facts.update(operands=len(operands), outputs=len(as_tuple(call())))
    a, b, c = setting.random((3, 1024))
    return {
        "opweld": call,
        "addcmul": functools.partial(torch.addcmul, a, b, c),
        "empty_like": functools.partial(torch.empty_like, a),
    }


def cases(setting):
    largest = 64 << 20 if setting.on_gpu else 16 << 20
    sizes = {"1K": 1 << 10, "256K": 1 << 18, f"{largest >> 20}M": largest}
    for label, count in sizes.items():
        for dtype_name, dtype in DTYPES.items():
            quick = dtype_name == "f32" and label == "256K"
            for op in OPERATORS:

                def make(op=op, count=count, dtype=dtype):
                    tensors = make_tensors(setting, op, count, dtype)
                    return contenders(setting, op, tensors, op.streams and count == largest)

                yield Case("operators", f"{op.name} {label} {dtype_name}", make, quick)
            make = functools.partial(multilabel_contenders, setting, count, dtype)
            yield Case("operators", f"multilabel_margin_loss {label} {dtype_name}", make, quick)
    for name in ("fused_mul_add", "relu6_grad", "lamb_next_m_v"):
        for layout, arrange in LAYOUTS.items():

            def make(op=BY_NAME[name], arrange=arrange):
                return contenders(
                    setting, op, arrange(make_tensors(setting, op, (2048, 2048), torch.float32))
                )

            yield Case("operators", f"{name} 4M f32 {layout}", make)
    for op in (op for op in OPERATORS if op.streams):
        for kind in ["torch"] if setting.on_gpu else ["torch", "numpy"]:
            facts = {}
            make = functools.partial(small_call, setting, op, kind == "numpy", facts)
            yield Case("calls", f"{op.name} {kind}", make, op is OPERATORS[0], facts)
