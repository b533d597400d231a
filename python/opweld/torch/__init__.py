"""For PyTorch: the LAMB optimizer, drop-in losses, and operators with autograd."""

from opweld.torch._elementwise import fused_mul_add, fused_mul_add_add, mul_no_nan, relu6
from opweld.torch._lamb import Lamb
from opweld.torch._multilabel import (
    MultiLabelMarginLoss,
    labels_from_multi_hot,
    multilabel_margin_loss,
)
from opweld.torch._poisson import PoissonNLLLoss, poisson_nll_loss
from opweld.torch._timm import register_timm

__all__ = [
    "Lamb",
    "MultiLabelMarginLoss",
    "PoissonNLLLoss",
    "fused_mul_add",
    "fused_mul_add_add",
    "labels_from_multi_hot",
    "mul_no_nan",
    "multilabel_margin_loss",
    "poisson_nll_loss",
    "register_timm",
    "relu6",
]

# Pickles name a class by its module, so that must be one that stays.
for _public in (Lamb, MultiLabelMarginLoss, PoissonNLLLoss):
    _public.__module__ = __name__
