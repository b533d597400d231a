"""The settings of Lamb's parameter groups: which are allowed, and how the kernel gets them."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple, TypeAlias

from torch import Tensor

from opweld._errors import ArgumentError, UnsupportedError

Group: TypeAlias = dict[str, Any]

for_kernel = operator.itemgetter(
    *("lr", "betas", "eps", "weight_decay", "max_lr_snapshot", "bias_correction"),
    *("grad_averaging", "trust_clip", "always_adapt", "decoupled_decay"),
    *("corrected_weight_decay", "maximize"),
)


class Job(NamedTuple):
    """What a step needs besides the parameters and their state."""

    settings: tuple[tuple[Any, ...], ...]
    max_grad_norm: float  # 0 turns clipping off
    grad_scale: Tensor | float | None
    found_inf: Tensor | float | None


def as_number(name: str, value: Any) -> float:
    try:
        if not isinstance(value, str | bytes):
            return float(value.detach() if isinstance(value, Tensor) else value)
    except (TypeError, ValueError, RuntimeError):
        pass
    raise ArgumentError(f"{name} is {value!r}; it must be one number")


def _check_range(name: str, value: Any, limit: float = math.inf) -> None:
    if not 0 <= as_number(name, value) < limit:
        raise ArgumentError(f"{name} is {value}; it must be at least 0 and below {limit}")


def check_group(group: Group) -> None:
    for name in ("lr", "eps", "weight_decay", "max_lr_snapshot"):
        _check_range(name, group[name])
    betas = group["betas"]
    if not hasattr(betas, "__len__") or len(betas) != 2:
        raise ArgumentError(f"betas is {betas!r}; it must be two numbers")
    for k, beta in enumerate(betas):
        _check_range(f"betas[{k}]", beta, 1)
    if group["corrected_weight_decay"] and group["max_lr_snapshot"] == 0:
        raise ArgumentError(
            "corrected_weight_decay divides by the constructor's lr, which is 0; give the peak lr"
        )
    shared_max_grad_norm([group])


def shared_max_grad_norm(groups: list[Group]) -> float:
    """The clipping threshold, or 0 for none. It also refuses what the kernel is not told of."""
    limit = groups[0]["max_grad_norm"]
    for group in groups:
        if group["caution"]:
            raise UnsupportedError("caution=True is not supported; timm's Lamb has it")
        if group["max_grad_norm"] != limit:
            raise ArgumentError(
                f"max_grad_norm is {limit} in one group and {group['max_grad_norm']} in another; "
                "it limits the norm of all gradients together, so it must be the same in all"
            )
    if limit is None:
        return 0.0
    number = as_number("max_grad_norm", limit)
    if not number > 0:
        raise ArgumentError(f"max_grad_norm is {limit}; it must be positive, or None to not clip")
    return number
