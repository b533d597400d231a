"""Turns a kernel and its derivatives into a function that all of PyTorch can work with.

A registered operator costs more to call than a small loss does to compute. So plain tensors go
straight to the kernel, and the operator serves compilers, tracers, transforms and subclasses.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.autograd import forward_ad

Function: TypeAlias = Callable[..., Tensor]
# From the output's gradient and all the arguments, to one argument's gradient. It may leave
# broadcast dimensions unsummed. None stands for a derivative of zero.
Partial: TypeAlias = Function | None
# From the output's gradient and all the arguments, to every tensor's gradient; or to None.
Shortcut: TypeAlias = Callable[..., Sequence[Tensor] | None]

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)
_is_transformed = torch._C._are_functorch_transforms_active
_has_storage = torch._C._has_storage
_count_dispatch_modes = torch._C._len_torch_dispatch_stack
_is_tracing = torch._C._is_tracing


def _has_tangents() -> bool:
    return forward_ad._current_level >= 0


def are_plain(tensors: Sequence[Tensor]) -> bool:
    """Whether a kernel may read their memory behind PyTorch's back."""
    for tensor in tensors:
        if type(tensor) not in _PLAIN_TYPES or not _has_storage(tensor) or tensor.is_meta:
            return False
    return not (_count_dispatch_modes() or _is_tracing() or _is_transformed() or _has_tangents())


def empty_broadcast(tensors: Sequence[Tensor], dtype: torch.dtype) -> Tensor:
    """An elementwise result, laid out like the first operand that has its shape."""
    shape = torch.broadcast_shapes(*(tensor.shape for tensor in tensors))  # type: ignore[no-untyped-call]
    device = next((tensor.device for tensor in tensors if not tensor.is_cpu), tensors[0].device)
    for tensor in tensors:
        if tensor.dim() == len(shape) and tensor.shape == shape:
            return torch.empty_like(tensor, dtype=dtype, device=device)
    return torch.empty(shape, dtype=dtype, device=device)


def _batching_rule(operator: Function, count: int, elementwise: bool) -> Callable[..., Any]:
    def broadcast(info: Any, dims: Sequence[int | None], *args: Any) -> tuple[Tensor, int]:
        pairs = list(zip(args[:count], dims, strict=False))
        rank = max(tensor.dim() - (dim is not None) for tensor, dim in pairs)
        aligned = [
            tensor
            if dim is None
            else tensor.movedim(dim, 0)[(slice(None), *[None] * (rank + 1 - tensor.dim()))]
            for tensor, dim in pairs
        ]
        return operator(*aligned, *args[count:]), 0

    def loop(info: Any, dims: Sequence[int | None], *args: Any) -> tuple[Tensor, int]:
        pairs = list(zip(args, dims, strict=True))
        results = [
            operator(*(each if dim is None else each.select(dim, k) for each, dim in pairs))
            for k in range(info.batch_size)
        ]
        return torch.stack(results), 0

    return broadcast if elementwise else loop


def _tangent(ctx: Any, partials: Sequence[Partial], tangents: Sequence[Tensor | None]) -> Tensor:
    """The backward pass is linear in the output's gradient; forward mode is its transpose."""
    args = (*ctx.saved_tensors, *ctx.settings)
    shape, dtype, device = ctx.output_type
    zeros = torch.zeros(shape, dtype=dtype, device=device)
    moving = [
        (partial, arg, tangent)
        for partial, arg, tangent in zip(partials, args, tangents, strict=False)
        if partial is not None and tangent is not None
    ]

    def backward(grad: Tensor) -> list[Tensor]:
        return [partial(grad, *args).sum_to_size(arg.shape).to(arg) for partial, arg, _ in moving]

    if not moving:
        return zeros
    result: Tensor = torch.func.vjp(backward, zeros)[1]([each for _, _, each in moving])[0]
    return result


def define(
    schema: str,
    kernel: Function,
    make_result: Function,
    partials: Sequence[Partial],
    *,
    elementwise: bool = False,
    unsaved: Sequence[int] = (),
    shortcut: Shortcut | None = None,
) -> Function:
    """Registers `opweld::<schema>`, whose tensors come before its other arguments.

    `kernel` takes the arguments and an optional `out`, and `make_result` makes an empty result
    from them. There is a partial for each tensor. `unsaved` numbers those that no partial reads.
    `shortcut` is tried where plain gradients are wanted and will not be differentiated.
    """
    name, _, signature = schema.partition("(")
    count = len(partials)

    def save(ctx: Any, inputs: Sequence[Any], output: Tensor | None = None) -> None:
        tensors = inputs[:count]
        if unsaved:
            tensors = [None if k in unsaved else each for k, each in enumerate(tensors)]
        ctx.save_for_backward(*tensors)
        ctx.settings = inputs[count:]

    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        wanted = ctx.needs_input_grad
        grads: list[Tensor | None] = [None] * (count + len(ctx.settings))
        if grad is None:
            return tuple(grads)
        tensors = ctx.saved_tensors
        if shortcut and wanted[0] and wanted[1] and not torch.is_grad_enabled():
            fused = are_plain((grad, *tensors[:2])) and shortcut(grad, *tensors)
            if fused:
                return tuple(fused)
        for k, partial in enumerate(partials):
            if partial is not None and wanted[k]:
                grads[k] = partial(grad, *tensors, *ctx.settings)
        return tuple(grads)

    def run(*args: Any) -> Tensor:
        # A compiler relies on the strides that it was told of.
        return kernel(*args, out=make_result(*args))

    def forward(ctx: Any, *args: Any) -> Tensor:
        save(ctx, args)
        return kernel(*args)

    def save_for_transforms(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:count])
        ctx.save_for_forward(*inputs[:count])
        ctx.settings = inputs[count:]
        ctx.output_type = (output.shape, output.dtype, output.device)
        ctx.set_materialize_grads(False)

    registered = torch.library.custom_op(
        f"opweld::{name}", run, mutates_args=(), schema=f"({signature} -> Tensor"
    )
    operator: Function = getattr(torch.ops.opweld, name).default
    registered.register_fake(make_result)
    registered.register_autograd(backward, setup_context=save)
    registered.register_vmap(_batching_rule(operator, count, elementwise))

    def make_function(**methods: Callable[..., Any]) -> Any:
        members = {key: staticmethod(method) for key, method in methods.items()}
        return type(
            name.title().replace("_", ""),
            (torch.autograd.Function,),
            {**members, "backward": staticmethod(backward), "generate_vmap_rule": True},
        )

    # Function.apply only adds what transforms need to the method of its base.
    apply_plainly: Function = super(torch.autograd.Function, make_function(forward=forward)).apply
    apply_transformed: Function = make_function(
        forward=lambda *args: operator(*args),
        setup_context=save_for_transforms,
        jvp=lambda ctx, *tangents: _tangent(ctx, partials, tangents),
    ).apply

    def call(*args: Any) -> Tensor:
        if torch.compiler.is_dynamo_compiling():
            # A registered operator would silently give a tangent of zero, so break the graph.
            return (apply_transformed if _has_tangents() else operator)(*args)
        tensors = args[:count]
        if not are_plain(tensors):
            return (apply_transformed if _is_transformed() or _has_tangents() else operator)(*args)
        if torch.is_grad_enabled():
            for tensor in tensors:
                if tensor.requires_grad:
                    return apply_plainly(*args)
        return kernel(*args)

    return call
