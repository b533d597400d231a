"""The elementwise operators, in eager mode."""

import math

import pytest
import torch

import opweld
import opweld.torch as ours

from .test_losses import with_gradients

REFERENCES = {
    ours.mul_no_nan: lambda a, b: a * b,
    ours.fused_mul_add: lambda a, b, c: a * b + c,
    ours.fused_mul_add_add: lambda a, b, c, d: a * b + c + d,
    ours.relu6: lambda a: torch.nn.functional.relu6(a),
}


@pytest.mark.parametrize("function", REFERENCES)
@pytest.mark.parametrize(
    "shapes",
    [[(5, 7)] * 4, [(4, 1), (3,), (), (2, 1, 1)], [(300, 301)] * 4, [(300, 301), (301,), (), ()]],
    ids=["alike", "broadcast", "large", "large-broadcast"],
)
def test_values_and_gradients(function, shapes, device):
    reference = REFERENCES[function]
    args = [4 * torch.randn(shape, dtype=torch.float64, device=device) for shape in shapes]
    args = args[: reference.__code__.co_argcount]
    torch.testing.assert_close(with_gradients(function, *args), with_gradients(reference, *args))


@pytest.mark.parametrize("count", [1, 70_000])
def test_mul_no_nan_masks(count, device):
    x1, x2 = torch.tensor([[math.inf, 3], [0, 0]], device=device).repeat(1, count).requires_grad_()
    y = ours.mul_no_nan(x1, x2)
    dx1, dx2 = torch.autograd.grad(y, (x1, x2), y.new_tensor([0, 1]).repeat(count))
    assert (y.tolist(), dx1.tolist()) == ([0, 0] * count,) * 2
    assert dx2.tolist() == [0, 3] * count


def test_relu6_stops_any_gradient_where_it_is_flat(device):
    x = torch.tensor([0, 6, -1, 7, *[math.nan] * 67], device=device, requires_grad=True)
    (grad,) = torch.autograd.grad(ours.relu6(x), x, torch.full_like(x, math.inf))
    assert grad.tolist() == [0] * 71


@pytest.mark.parametrize("shape", [(), (3,), (70_000,)])
def test_numbers_are_not_rounded_to_16_bits(shape, device):
    x = torch.full(shape, 2.0**15, dtype=torch.float16, device=device, requires_grad=True)
    y = ours.fused_mul_add(x, 2.0**-30, 0)
    y.backward(x.detach())
    for result in (y, x.grad):
        torch.testing.assert_close(result, torch.full_like(x, 2.0**-15), rtol=0, atol=0)


@pytest.mark.parametrize(
    "args",
    [
        (torch.ones(2, dtype=torch.bfloat16), torch.ones(2), torch.ones(2, dtype=torch.int64)),
        (torch.ones(2, dtype=torch.float16), torch.tensor(2.0, dtype=torch.float64), 1),
        (torch.ones(2, dtype=torch.int32), 3, 4),
        (torch.ones(2, dtype=torch.int32), 0.5, 4),
        (2, torch.tensor(3.0, dtype=torch.float64), 1),
    ],
)
def test_dtypes_promote_as_in_pytorch(args):
    torch.testing.assert_close(ours.fused_mul_add(*args), args[0] * args[1] + args[2])


def test_an_addend_may_change_before_the_backward_pass():
    x, addend = torch.ones(3, requires_grad=True), torch.ones(3)
    y = ours.fused_mul_add(x, x, addend)
    addend += 1
    y += 1
    y.sum().backward()
    assert x.grad.tolist() == [2, 2, 2]


@pytest.mark.parametrize("args", [(1.0, 2.0), (torch.ones(2), [1, 2]), (torch.ones(2) * 1j, 2)])
def test_bad_operands(args):
    with pytest.raises(opweld.DtypeError):
        ours.mul_no_nan(*args)


def test_ops_never_drop_a_gradient_silently():
    x = torch.ones(3, requires_grad=True)
    with pytest.raises(opweld.Error, match=r"opweld\.torch"):
        opweld.ops.relu6(x)
    with torch.no_grad():
        assert opweld.ops.relu6(x).tolist() == [1, 1, 1]
