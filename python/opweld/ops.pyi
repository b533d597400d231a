# Generated from the registry by tools/generate.py.

from collections.abc import Sequence
from typing import Any

def abs(
    x: Any,
    *,
    out: Any = None,
) -> Any: ...
def add(
    x1: Any,
    x2: Any,
    *,
    out: Any = None,
) -> Any: ...
def add_v2(
    x1: Any,
    x2: Any,
    *,
    out: Any = None,
) -> Any: ...
def adds(
    x: Any,
    value: float,
    *,
    out: Any = None,
) -> Any: ...
def assign(
    ref: Any,
    value: Any,
    validate_shape: bool = True,
    use_locking: bool = False,
    *,
    out: Any = None,
) -> Any: ...
def assign_add(
    ref: Any,
    value: Any,
    use_locking: bool = False,
    *,
    out: Any = None,
) -> Any: ...
def assign_sub(
    var: Any,
    value: Any,
    use_locking: bool = False,
    *,
    out: Any = None,
) -> Any: ...
def cast(
    x: Any,
    dst_type: Any,
    *,
    out: Any = None,
) -> Any: ...
def clip_by_value(
    x: Any,
    clip_value_min: Any,
    clip_value_max: Any,
    *,
    out: Any = None,
) -> Any: ...
def div(
    x1: Any,
    x2: Any,
    *,
    out: Any = None,
) -> Any: ...
def equal(
    x1: Any,
    x2: Any,
    *,
    out: Any = None,
) -> Any: ...
def exp(
    x: Any,
    base: float = -1.0,
    scale: float = 1.0,
    shift: float = 0.0,
    *,
    out: Any = None,
) -> Any: ...
def fused_mul_add(
    x1: Any,
    x2: Any,
    x3: Any,
    *,
    out: Any = None,
) -> Any: ...
def fused_mul_add_add(
    x1: Any,
    x2: Any,
    x3: Any,
    x4: Any,
    *,
    out: Any = None,
) -> Any: ...
def greater(
    x1: Any,
    x2: Any,
    *,
    out: Any = None,
) -> Any: ...
def greater_equal(
    x1: Any,
    x2: Any,
    *,
    out: Any = None,
) -> Any: ...
def identity(
    x: Any,
    *,
    out: Any = None,
) -> Any: ...
def lamb_apply_optimizer_assign(
    grad: Any,
    inputv: Any,
    inputm: Any,
    input3: Any,
    mul0_x: Any,
    mul1_x: Any,
    mul2_x: Any,
    mul3_x: Any,
    add2_y: Any,
    steps: Any,
    do_use_weight: Any,
    weight_decay_rate: Any,
    *,
    out: Any = None,
) -> tuple[Any, Any, Any]: ...
def lamb_apply_weight_assign(
    input0: Any,
    input1: Any,
    input2: Any,
    input3: Any,
    input_param: Any,
    *,
    out: Any = None,
) -> Any: ...
def lamb_next_m_v(
    input_mul3: Any,
    input_mul2: Any,
    input_realdiv1: Any,
    input_mul1: Any,
    input_mul0: Any,
    input_realdiv0: Any,
    input_mul4: Any,
    mul0_x: Any,
    mul1_sub: Any,
    mul2_x: Any,
    mul3_sub1: Any,
    mul4_x: Any,
    add2_y: Any,
    *,
    out: Any = None,
) -> tuple[Any, Any, Any, Any]: ...
def lamb_next_m_v_with_decay(
    input_mul3: Any,
    input_mul2: Any,
    input_realdiv1: Any,
    input_mul1: Any,
    input_mul0: Any,
    input_realdiv0: Any,
    input_mul4: Any,
    mul0_x: Any,
    mul1_sub: Any,
    mul2_x: Any,
    mul3_sub1: Any,
    mul4_x: Any,
    add2_y: Any,
    *,
    out: Any = None,
) -> tuple[Any, Any, Any, Any]: ...
def lamb_next_right(
    input_square: Any,
    input_mul2: Any,
    mul2_x: Any,
    mul3_x: Any,
    truediv1_recip: Any,
    add2_y: Any,
    *,
    out: Any = None,
) -> tuple[Any, Any]: ...
def lamb_update_with_lr(
    input_greater1: Any,
    input_greater_realdiv: Any,
    input_realdiv: Any,
    input_mul0: Any,
    input_mul1: Any,
    input_sub: Any,
    greater_y: Any,
    select_e: Any,
    minimum_y: Any,
    *,
    out: Any = None,
) -> Any: ...
def lamb_update_with_lr_v2(
    x1: Any,
    x2: Any,
    x3: Any,
    x4: Any,
    x5: Any,
    greater_y: Any,
    select_e: Any,
    *,
    out: Any = None,
) -> Any: ...
def less(
    x1: Any,
    x2: Any,
    *,
    out: Any = None,
) -> Any: ...
def less_equal(
    x1: Any,
    x2: Any,
    *,
    out: Any = None,
) -> Any: ...
def log(
    x: Any,
    base: float = -1.0,
    scale: float = 1.0,
    shift: float = 0.0,
    *,
    out: Any = None,
) -> Any: ...
def maximum(
    x1: Any,
    x2: Any,
    *,
    out: Any = None,
) -> Any: ...
def minimum(
    x1: Any,
    x2: Any,
    *,
    out: Any = None,
) -> Any: ...
def mul(
    x1: Any,
    x2: Any,
    *,
    out: Any = None,
) -> Any: ...
def mul_no_nan(
    x1: Any,
    x2: Any,
    *,
    out: Any = None,
) -> Any: ...
def muls(
    x: Any,
    value: float,
    *,
    out: Any = None,
) -> Any: ...
def multilabel_margin_loss(
    x: Any,
    target: Any,
    reduction: str = "mean",
    *,
    out: Any = None,
) -> tuple[Any, Any]: ...
def multilabel_margin_loss_grad(
    y_grad: Any,
    x: Any,
    target: Any,
    is_target: Any,
    reduction: str = "mean",
    *,
    out: Any = None,
) -> Any: ...
def neg(
    x: Any,
    *,
    out: Any = None,
) -> Any: ...
def poisson_nll_loss(
    input_x: Any,
    target: Any,
    log_input: bool = True,
    full: bool = False,
    eps: float = 1e-08,
    reduction: str = "mean",
    *,
    out: Any = None,
) -> Any: ...
def poisson_nll_loss_grad(
    input_x: Any,
    target: Any,
    loss_grad: Any,
    log_input: bool = True,
    full: bool = False,
    eps: float = 1e-08,
    scale: float = 1.0,
    *,
    out: Any = None,
) -> Any: ...
def poisson_nll_loss_target_grad(
    input_x: Any,
    target: Any,
    loss_grad: Any,
    log_input: bool = True,
    full: bool = False,
    eps: float = 1e-08,
    scale: float = 1.0,
    *,
    out: Any = None,
) -> Any: ...
def pow(
    x1: Any,
    x2: Any,
    *,
    out: Any = None,
) -> Any: ...
def real_div(
    x1: Any,
    x2: Any,
    *,
    out: Any = None,
) -> Any: ...
def reciprocal(
    x: Any,
    *,
    out: Any = None,
) -> Any: ...
def reduce_mean(
    x: Any,
    axes: Any,
    keep_dims: bool = False,
    noop_with_empty_axes: bool = True,
    *,
    out: Any = None,
) -> Any: ...
def reduce_mean_d(
    x: Any,
    axes: int | Sequence[int],
    keep_dims: bool = False,
    noop_with_empty_axes: bool = False,
    *,
    out: Any = None,
) -> Any: ...
def reduce_sum(
    x: Any,
    axes: Any,
    keep_dims: bool = False,
    *,
    out: Any = None,
) -> Any: ...
def reduce_sum_d(
    x: Any,
    axes: int | Sequence[int],
    keep_dims: bool = False,
    *,
    out: Any = None,
) -> Any: ...
def relu(
    x: Any,
    *,
    out: Any = None,
) -> Any: ...
def relu6(
    x: Any,
    *,
    out: Any = None,
) -> Any: ...
def relu6_grad(
    gradients: Any,
    features: Any,
    *,
    out: Any = None,
) -> Any: ...
def reshape(
    x: Any,
    shape: Any,
    axis: int = 0,
    num_axes: int = -1,
    *,
    out: Any = None,
) -> Any: ...
def rsqrt(
    x: Any,
    *,
    out: Any = None,
) -> Any: ...
def select(
    condition: Any,
    x1: Any,
    x2: Any,
    *,
    out: Any = None,
) -> Any: ...
def select_v2(
    condition: Any,
    then: Any,
    else_: Any,
    *,
    out: Any = None,
) -> Any: ...
def sigmoid(
    x: Any,
    *,
    out: Any = None,
) -> Any: ...
def sqrt(
    x: Any,
    *,
    out: Any = None,
) -> Any: ...
def square(
    x: Any,
    *,
    out: Any = None,
) -> Any: ...
def square_sum_v1(
    x: Any,
    axis: int | Sequence[int],
    keep_dims: bool = False,
    *,
    out: Any = None,
) -> Any: ...
def sub(
    x1: Any,
    x2: Any,
    *,
    out: Any = None,
) -> Any: ...
def tanh(
    x: Any,
    *,
    out: Any = None,
) -> Any: ...
