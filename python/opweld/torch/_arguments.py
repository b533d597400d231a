"""PyTorch's conventions for arguments: promotion, autocast and reductions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import _reduction

from opweld._errors import ArgumentError, DtypeError

_NARROW = (torch.float16, torch.bfloat16)


def require_tensor(name: str, given: Any) -> None:
    if not isinstance(given, Tensor):
        raise DtypeError(f"{name} is {type(given).__name__}; it must be a tensor")


def widened(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype in _NARROW else tensor


def autocast_loss_input(tensor: Tensor) -> Tensor:
    """Under autocast, losses are float32."""
    if tensor.dtype in _NARROW and torch.is_autocast_enabled("cuda" if tensor.is_cuda else "cpu"):
        return tensor.float()
    return tensor


def promoted_dtype(tensors: Sequence[Tensor]) -> torch.dtype:
    """Floats outrank integers, and among either, tensors with dimensions outrank scalars."""
    if any(tensor.is_complex() for tensor in tensors):
        raise DtypeError("a tensor is complex; opweld takes real ones")
    tensors = [each for each in tensors if each.is_floating_point()] or tensors
    tensors = [each for each in tensors if each.dim() > 0] or tensors
    dtype = tensors[0].dtype
    for tensor in tensors[1:]:
        dtype = torch.promote_types(dtype, tensor.dtype)
    return dtype


def chosen_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    if size_average is not None or reduce is not None:
        return _reduction.legacy_get_string(size_average, reduce)
    if reduction not in ("mean", "sum", "none"):
        raise ArgumentError(f"reduction is {reduction!r}; it must be 'none', 'sum' or 'mean'")
    return reduction
