"""The Poisson negative log-likelihood loss."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from opweld import ops
from opweld.torch._arguments import (
    autocast_loss_input,
    chosen_reduction,
    promoted_dtype,
    require_tensor,
    widened,
)
from opweld.torch._operator import Function, define, empty_broadcast

_SETTINGS = "bool log_input, bool full, float eps, str reduction"

# From x, t, log_input, full and eps to a second derivative of each term. These are rarely wanted,
# and must be differentiable in turn, so they are made of PyTorch's operators.
_Curvature = Callable[[Tensor, Tensor, bool, bool, float], Tensor]


def _by_x_twice(x: Tensor, t: Tensor, log_input: bool, full: bool, eps: float) -> Tensor:
    return x.exp() if log_input else t / (x + eps) / (x + eps)


def _by_x_and_t(x: Tensor, t: Tensor, log_input: bool, full: bool, eps: float) -> Tensor:
    return x.new_full((), -1) if log_input else -1 / (x + eps)


def _by_t_twice(x: Tensor, t: Tensor, log_input: bool, full: bool, eps: float) -> Tensor:
    inverse = 1 / t.clamp(min=1)
    return torch.where((t > 1) & full, inverse * (1 - inverse / 2), 0)


def _second_partial(curvature: _Curvature) -> Function:
    def partial(seed: Tensor, x: Tensor, t: Tensor, loss_grad: Tensor, *settings: Any) -> Tensor:
        terms = widened(seed) * loss_grad * curvature(widened(x), widened(t), *settings[:3])
        return terms / seed.numel() if settings[3] == "mean" else terms

    return partial


def _define_gradient(operator: Function, by_x: _Curvature, by_t: _Curvature) -> Function:
    """Gives a function of the loss's gradient, and then of the loss's arguments."""

    def kernel(x: Tensor, t: Tensor, grad: Tensor, *settings: Any, out: Any = None) -> Tensor:
        terms = 1
        if settings[3] == "mean":
            terms = (x if x.shape == t.shape else torch.broadcast_tensors(x, t)[0]).numel()  # type: ignore[no-untyped-call]
        return operator(x, t, grad, *settings[:3], 1 / max(terms, 1), out=out)

    gradient: Function = define(
        f"{operator.__name__}(Tensor x, Tensor target, Tensor loss_grad, {_SETTINGS})",
        kernel,
        lambda x, t, grad, *settings: empty_broadcast((x, t, grad), x.dtype),
        (
            _second_partial(by_x),
            _second_partial(by_t),
            lambda seed, x, t, grad, *settings: gradient(x, t, seed, *settings),
        ),
    )
    return lambda grad, x, t, *settings: gradient(x, t, grad, *settings)


def _make_loss(x: Tensor, t: Tensor, *settings: Any) -> Tensor:
    if settings[3] == "none":
        return empty_broadcast((x, t), x.dtype)
    return (t if x.is_cpu else x).new_empty(())


_loss = define(
    f"poisson_nll_loss(Tensor x, Tensor target, {_SETTINGS})",
    ops.poisson_nll_loss,
    _make_loss,
    (
        _define_gradient(ops.poisson_nll_loss_grad, _by_x_twice, _by_x_and_t),
        _define_gradient(ops.poisson_nll_loss_target_grad, _by_x_and_t, _by_t_twice),
    ),
)


def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """As `torch.nn.functional.poisson_nll_loss`."""
    require_tensor("input", input)
    require_tensor("target", target)
    reduction = chosen_reduction(size_average, reduce, reduction)
    settings = (bool(log_input), bool(full), float(eps), reduction)
    input, target = autocast_loss_input(input), autocast_loss_input(target)
    if input.dtype == target.dtype and input.is_floating_point():
        return _loss(input, target, *settings)
    dtype = promoted_dtype((input, target))
    if not dtype.is_floating_point:
        dtype = torch.get_default_dtype()
    wide = torch.promote_types(dtype, torch.float32)  # 16 bits would round the counts
    return _loss(input.to(wide), target.to(wide), *settings).to(dtype)


class PoissonNLLLoss(torch.nn.PoissonNLLLoss):
    """As `torch.nn.PoissonNLLLoss`."""

    def forward(self, log_input: Tensor, target: Tensor) -> Tensor:
        return poisson_nll_loss(
            log_input, target, self.log_input, self.full, eps=self.eps, reduction=self.reduction
        )
