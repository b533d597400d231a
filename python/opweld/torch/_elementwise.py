"""Elementwise operators with autograd."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from opweld import ops
from opweld._errors import DtypeError
from opweld._tracing import fuse
from opweld.torch._arguments import promoted_dtype, require_tensor
from opweld.torch._operator import Function, Partial, Shortcut, define, empty_broadcast

Operand: TypeAlias = Tensor | float


def _operands(*given: Operand) -> Sequence[Tensor]:
    """Tensors of one dtype. A number becomes a float64 scalar, which `_define` turns back, so that
    it is never rounded to 16 bits."""
    tensors = [each for each in given if isinstance(each, Tensor)]
    if len(tensors) == len(given) and len({each.dtype for each in tensors}) == 1:
        return tensors
    if not tensors or not all(isinstance(each, (Tensor, int, float)) for each in given):
        kinds = ", ".join(type(each).__name__ for each in given)
        raise DtypeError(f"the operands are {kinds}; they must be tensors, or tensors and numbers")
    dtype = promoted_dtype(tensors)
    if not dtype.is_floating_point and any(isinstance(each, float) for each in given):
        dtype = torch.get_default_dtype()
    return [
        each.to(dtype)
        if isinstance(each, Tensor)
        else torch.scalar_tensor(each, dtype=torch.float64, device="cpu")
        for each in given
    ]


def _dtype_of(tensors: Sequence[Tensor]) -> torch.dtype:
    return next((each.dtype for each in tensors if each.dtype != torch.float64), torch.float64)


def _define(operator: Function, *partials: Partial, **options: Any) -> Function:
    def kernel(*tensors: Tensor, out: Tensor | None = None) -> Tensor:
        dtype = _dtype_of(tensors)
        return operator(
            *[each if each.dtype == dtype or each.dim() else each.item() for each in tensors],
            out=out,
        )

    ports = ", ".join(f"Tensor x{k + 1}" for k in range(len(partials)))
    return define(
        f"{operator.__name__}({ports})",
        kernel,
        lambda *tensors: empty_broadcast(tensors, _dtype_of(tensors)),
        partials,
        elementwise=True,
        **options,
    )


def _both_factors(multiply: Function) -> Shortcut:
    """The gradients of both factors in one pass; any addends get the output's."""
    fused = fuse(lambda grad, x1, x2: (multiply(grad, x2), multiply(x1, grad)))

    def shortcut(grad: Tensor, x1: Tensor, x2: Tensor, *addends: None) -> Sequence[Tensor] | None:
        # Each new shape is planned anew, which only a large pass repays.
        if grad.numel() < 1 << 16:
            return None
        return (*fused(grad, x1, x2), *[grad] * len(addends))

    return shortcut


def _define_multiply_add(operator: Function, addends: int) -> Function:
    return _define(
        operator,
        lambda grad, x1, x2, *rest: _mul(grad, x2),
        lambda grad, x1, x2, *rest: _mul(x1, grad),
        *[lambda grad, *operands: grad] * addends,
        unsaved=range(2, 2 + addends),
        shortcut=_both_factors(ops.mul),
    )


def _define_product(operator: Function) -> Function:
    product: Function = _define(
        operator,
        lambda grad, x1, x2: product(grad, x2),
        lambda grad, x1, x2: product(x1, grad),
        shortcut=_both_factors(operator),
    )
    return product


_mul = _define_product(ops.mul)
_mul_no_nan = _define_product(ops.mul_no_nan)
_fused_mul_add = _define_multiply_add(ops.fused_mul_add, 1)
_fused_mul_add_add = _define_multiply_add(ops.fused_mul_add_add, 2)
_relu6_grad: Function = _define(ops.relu6_grad, lambda seed, grad, x: _relu6_grad(seed, x), None)
_relu6 = _define(ops.relu6, _relu6_grad)


def mul_no_nan(x1: Operand, x2: Operand) -> Tensor:
    """x1 * x2, but 0 where x2 is 0, whatever x1 is."""
    return _mul_no_nan(*_operands(x1, x2))


def fused_mul_add(x1: Operand, x2: Operand, x3: Operand) -> Tensor:
    """x1 * x2 + x3, rounded once."""
    return _fused_mul_add(*_operands(x1, x2, x3))


def fused_mul_add_add(x1: Operand, x2: Operand, x3: Operand, x4: Operand) -> Tensor:
    """(x1 * x2 + x3) + x4, in one pass."""
    return _fused_mul_add_add(*_operands(x1, x2, x3, x4))


def relu6(input: Tensor) -> Tensor:
    """min(max(input, 0), 6). The gradient is 0 outside (0, 6), even where inf or NaN arrives."""
    require_tensor("input", input)
    return _relu6(input)
