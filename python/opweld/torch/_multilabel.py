"""The multilabel margin loss."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from opweld import ops
from opweld._errors import ArgumentError, ShapeError
from opweld.torch._arguments import autocast_loss_input, chosen_reduction, require_tensor
from opweld.torch._operator import Function, define


def _loss_kernel(x: Tensor, target: Tensor, reduction: Any, out: Tensor | None = None) -> Tensor:
    loss: Tensor = ops.multilabel_margin_loss(x, target, reduction, out=(out, False))[0]
    return loss


def _grad_kernel(
    y_grad: Tensor, x: Tensor, target: Tensor, reduction: Any, out: Tensor | None = None
) -> Tensor:
    grad: Tensor = ops.multilabel_margin_loss_grad(y_grad, x, target, None, reduction, out=out)
    return grad


def _grad_by_y_grad(seed: Tensor, y_grad: Tensor, x: Tensor, target: Tensor, how: str) -> Tensor:
    terms = seed * _grad(torch.ones_like(y_grad), x, target, how)
    return terms.sum(-1) if how == "none" else terms.sum()


_grad: Function = define(
    "multilabel_margin_loss_grad(Tensor y_grad, Tensor x, Tensor target, str reduction)",
    _grad_kernel,
    lambda y_grad, x, target, reduction: x.new_empty(x.shape),
    (_grad_by_y_grad, None, None),
)
_loss = define(
    "multilabel_margin_loss(Tensor x, Tensor target, str reduction)",
    _loss_kernel,
    lambda x, target, reduction: x.new_empty(x.shape[:-1] if reduction == "none" else ()),
    (_grad, None),
)


def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """As `torch.nn.functional.multilabel_margin_loss`.

    A row of `target` lists class indices, and ends at its first -1. It is not a mask:
    `labels_from_multi_hot` converts one.
    """
    require_tensor("input", input)
    require_tensor("target", target)
    if input.dim() == 0 or target.dim() == 0:
        input, target = torch.atleast_1d(input, target)  # type: ignore[no-untyped-call]
    reduction = chosen_reduction(size_average, reduce, reduction)
    return _loss(autocast_loss_input(input), target, reduction)


class MultiLabelMarginLoss(torch.nn.MultiLabelMarginLoss):
    """As `torch.nn.MultiLabelMarginLoss`."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return multilabel_margin_loss(input, target, reduction=self.reduction)


def labels_from_multi_hot(mask: Tensor) -> Tensor:
    """Turns rows of 0 and 1 into the loss's target: [0, 1, 0, 1] becomes [1, 3, -1, -1].

    Other values are refused on the CPU. Where looking would mean a wait or a graph break, all that
    are not 0 count as 1.
    """
    require_tensor("mask", mask)
    if mask.dim() == 0:
        raise ShapeError("mask is a scalar; its last dimension must be the classes")
    chosen = mask != 0
    if mask.is_cpu and not torch.compiler.is_compiling() and (chosen & (mask != 1)).any():
        raise ArgumentError("mask holds values other than 0 and 1; is it a list of labels already?")
    is_label, classes = torch.sort(chosen.to(torch.uint8), dim=-1, descending=True, stable=True)
    return torch.where(is_label != 0, classes, -1)
