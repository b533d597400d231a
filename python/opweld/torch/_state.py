"""Which tensors Lamb can update, and the state that it keeps for each."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from opweld._errors import ArgumentError, DtypeError, ShapeError, UnsupportedError
from opweld.torch import _sharding

MOMENTS = ("exp_avg", "exp_avg_sq")
MASTER = "master_weight"
_STATE_DTYPES = {
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
    torch.float32: torch.float32,
    torch.float64: torch.float64,
}


def refuse_flattened(parameter: Tensor) -> None:
    if hasattr(parameter, "_fsdp_flattened") or hasattr(parameter, "_is_flat_param"):
        raise UnsupportedError(
            "FullyShardedDataParallel flattens parameters, which hides the whole tensors whose "
            "norms LAMB needs; use torch.distributed.fsdp.fully_shard"
        )


def memory_of(tensor: Tensor, role: str) -> Tensor:
    """The dense tensor that holds this rank's part of `tensor`."""
    local = _sharding.local_part(tensor)
    if local.layout != torch.strided:
        raise UnsupportedError(f"{role} has layout {local.layout}; Lamb takes no sparse tensors")
    wraps = type(local).__torch_dispatch__ is not Tensor.__torch_dispatch__
    if wraps or local.is_neg() or not (local.is_cpu or local.is_cuda):
        raise UnsupportedError(
            f"{role} is a {'negated ' * local.is_neg()}{type(local).__name__} on {local.device}; "
            "Lamb takes tensors and DTensors in CPU or CUDA memory"
        )
    return local


def _fit(key: str, given: Any, parameter: Tensor, dtype: torch.dtype, copy: bool) -> Tensor:
    if not isinstance(given, Tensor):
        raise ArgumentError(f"a parameter's state has no tensor {key!r}, so it is not LAMB's")
    if given.shape != parameter.shape:
        raise ShapeError(
            f"{key} has shape {list(given.shape)}; it must have its parameter's, "
            f"{list(parameter.shape)}"
        )
    if given.is_meta:  # the state of a model that had no memory yet
        return _fresh(key, parameter, dtype)
    placed: Tensor = _sharding.placed_like(given, parameter, key)
    if not copy and placed.dtype == dtype and placed.device == parameter.device:
        return placed
    fitted = torch.empty_like(parameter, dtype=dtype)
    _sharding.local_part(fitted).copy_(_sharding.local_part(placed))
    return fitted


def _fresh(key: str, parameter: Tensor, dtype: torch.dtype) -> Tensor:
    if key == MASTER:
        return parameter.detach().to(dtype)
    return torch.zeros_like(parameter, dtype=dtype)


def _keys(weight: Tensor) -> tuple[str, ...]:
    return (*MOMENTS, MASTER) if weight.itemsize == 2 else MOMENTS


def state_memory(weight: Tensor, state: Mapping[str, Any]) -> list[Tensor] | None:
    """The local tensors of `state` in the kernel's order, if they suit this local weight."""
    wanted = (_STATE_DTYPES.get(weight.dtype), weight.device, weight.shape)
    tensors = [_sharding.local_part(state.get(key)) for key in _keys(weight)]
    for each in tensors:
        if not isinstance(each, Tensor) or (each.dtype, each.device, each.shape) != wanted:
            return None
    return tensors


def fitted_state(
    parameter: Tensor, state: Mapping[str, Any], owned: Mapping[str, Any]
) -> dict[str, Any]:
    """`state` with all that the kernel needs, in the dtype and place that suit the parameter now.
    It shares only tensors that are in `owned`. Call it with grad mode off."""
    dtype = _STATE_DTYPES.get(parameter.dtype)
    if dtype is None:
        raise DtypeError(
            f"a parameter is {parameter.dtype}; it must be float16, bfloat16, float32 or float64"
        )
    fitted = {key: value for key, value in state.items() if key != MASTER}
    for key in _keys(parameter):
        if not state or (key == MASTER and key not in state):
            fitted[key] = _fresh(key, parameter, dtype)
        else:
            given = state.get(key)
            fitted[key] = _fit(key, given, parameter, dtype, copy=given is not owned.get(key))
    return fitted
