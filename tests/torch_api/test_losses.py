"""The drop-in losses, in eager mode."""

import inspect
import math

import pytest
import torch
from torch.nn import functional

import opweld
import opweld.torch as ours

REDUCTIONS = ["none", "sum", "mean"]


def with_gradients(function, *args, **options):
    """The result, and the gradient for each floating argument."""
    args = [a.detach().requires_grad_(a.is_floating_point()) for a in args]
    result = function(*args, **options)
    seed = torch.linspace(0.5, 2, result.numel()).to(result).reshape(result.shape)
    return result, *torch.autograd.grad(result, [a for a in args if a.requires_grad], seed)


def assert_like_pytorch(name, *args, **options):
    torch.testing.assert_close(
        with_gradients(getattr(ours, name), *args, **options),
        with_gradients(getattr(functional, name), *args, **options),
    )


@pytest.mark.parametrize(
    ("name", "home"),
    [
        ("multilabel_margin_loss", functional),
        ("poisson_nll_loss", functional),
        ("MultiLabelMarginLoss", torch.nn),
        ("PoissonNLLLoss", torch.nn),
    ],
)
def test_signatures_are_pytorchs(name, home):
    def arguments(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [(each.name, each.default) for each in parameters]

    assert arguments(ours) == arguments(home)


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("shape", [(9, 80), (1, 5), (7,), (3, 1)])
def test_multilabel_matches_pytorch(shape, reduction, device):
    x = torch.randn(shape, device=device)
    target = ours.labels_from_multi_hot(torch.rand(shape, device=device) < 0.3)
    assert_like_pytorch("multilabel_margin_loss", x, target, reduction=reduction)


def test_multilabel_of_a_scalar_and_of_strided_operands():
    assert_like_pytorch("multilabel_margin_loss", torch.tensor(0.5), torch.tensor(0))
    target = torch.tensor([2, 0, -1, 0]).expand(6, 4)
    assert_like_pytorch("multilabel_margin_loss", torch.randn(4, 6).T, target)


@pytest.mark.parametrize(("labels", "expected"), [([3, 0, -1, 1], 0.85), ([0, 0, -1, 0], 2.05)])
def test_multilabel_worked_examples(labels, expected, device):
    x, target = (torch.tensor(each, device=device) for each in ([0.1, 0.2, 0.4, 0.8], labels))
    assert ours.multilabel_margin_loss(x, target).item() == pytest.approx(expected)


def test_multilabel_of_an_empty_batch_and_of_nan(device):
    x, target = torch.ones(0, 3, device=device), torch.ones(0, 3, device=device).long()
    loss, grad = with_gradients(ours.multilabel_margin_loss, x, target, reduction="sum")
    assert (loss.item(), grad.shape) == (0, (0, 3))
    assert ours.multilabel_margin_loss(x, target).isnan()
    x, target = x.new_tensor([0, math.nan]), target.new_tensor([0, -1])
    assert ours.multilabel_margin_loss(x, target).isnan()


@pytest.mark.parametrize("label", [3, -(10**12)])
def test_a_bad_label_is_named(label):
    target = torch.tensor([[0, -1, 0], [1, label, -1]])
    with pytest.raises(opweld.Error, match=rf"row 1\b.*{label}|{label}.*row 1\b"):
        ours.multilabel_margin_loss(torch.ones(2, 3, requires_grad=True), target)


def test_labels_from_multi_hot(device):
    mask = torch.tensor([[0, 1, 0, 1], [0, 0, 0, 0], [1, 1, 1, 1]], device=device)
    for dtype in (torch.bool, torch.int64, torch.float32):
        labels = ours.labels_from_multi_hot(mask.to(dtype))
        assert labels.tolist() == [[1, 3, -1, -1], [-1] * 4, [0, 1, 2, 3]]
    with pytest.raises(opweld.Error, match="0 and 1"):
        ours.labels_from_multi_hot(labels.cpu())


def poisson_operands(x_shape, t_shape, device):
    x = torch.rand(x_shape, device=device) + 0.2
    return x, torch.randint(1, 6, t_shape, device=device).float()


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("log_input", [False, True])
def test_poisson_matches_pytorch(log_input, full, reduction, device):
    x, t = poisson_operands((5, 37), (5, 37), device)
    options = {"log_input": log_input, "full": full, "eps": 0.01, "reduction": reduction}
    assert_like_pytorch("poisson_nll_loss", x, t, **options)


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("shapes", [((4, 1), (3,)), ((), (5,)), ((2, 3), ()), ((), ())], ids=str)
def test_poisson_broadcasts(shapes, reduction, device):
    assert_like_pytorch("poisson_nll_loss", *poisson_operands(*shapes, device), reduction=reduction)


@pytest.mark.parametrize(
    ("x_dtype", "t_dtype"),
    [
        (torch.float32, torch.int64),
        (torch.float64, torch.uint8),
        (torch.float32, torch.bool),
        (torch.bfloat16, torch.float32),
        (torch.float32, torch.float64),
    ],
)
def test_poisson_promotes(x_dtype, t_dtype, device):
    x, t = poisson_operands((20,), (20,), device)
    x, t = x.to(x_dtype), t.to(t_dtype)
    loss, grad, *_ = with_gradients(ours.poisson_nll_loss, x, t)
    expected = with_gradients(functional.poisson_nll_loss, x.double(), t.double())
    torch.testing.assert_close(loss, expected[0].to(functional.poisson_nll_loss(x, t).dtype))
    torch.testing.assert_close(grad, expected[1].to(x_dtype))


@pytest.mark.parametrize(
    ("x", "t", "dtype", "options", "expected"),
    [
        (3, 5, torch.float32, {"log_input": False, "full": True, "eps": 0}, 2.2777856),
        (0, 0, torch.float16, {"log_input": False}, 0),
        (9, 8000, torch.float16, {"full": True}, 6.07),
        (1e7, 1e7, torch.float32, {"log_input": False, "full": True}, 8.977986),
    ],
)
def test_poisson_worked_examples(x, t, dtype, options, expected, device):
    x, t = torch.tensor([x, t], dtype=dtype, device=device)
    loss = ours.poisson_nll_loss(x, t, **options)
    assert loss.item() == pytest.approx(expected, rel=4 * torch.finfo(dtype).eps)


def test_poisson_does_not_round_integer_counts_to_16_bits():
    x, t = torch.tensor([11.5], dtype=torch.float16), torch.tensor([98_765])
    expected = functional.poisson_nll_loss(x.double(), t.double(), full=True)
    torch.testing.assert_close(ours.poisson_nll_loss(x, t, full=True), expected.half())


def test_poisson_target_gradient_is_finite_at_0(device):
    x, t = torch.tensor([0.5, 0.0], device=device, requires_grad=True)
    assert torch.autograd.grad(ours.poisson_nll_loss(x, t, full=True), t)[0].item() == -0.5


def test_poisson_of_nothing(device):
    empty = torch.ones(0, 2, device=device)
    loss, grad, _ = with_gradients(ours.poisson_nll_loss, empty, empty)
    assert (loss.isnan().item(), grad.shape) == (True, (0, 2))


@pytest.mark.parametrize("name", ["multilabel_margin_loss", "poisson_nll_loss"])
def test_autocast_gives_float32(name, device):
    x = torch.randn(4, 3, device=device, dtype=torch.bfloat16)
    with torch.autocast(device, torch.bfloat16):
        assert_like_pytorch(name, x, torch.tensor([[2, 0, -1]] * 4, device=device))


@pytest.mark.filterwarnings("ignore:size_average")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("MultiLabelMarginLoss", {"reduction": "none"}),
        ("MultiLabelMarginLoss", {"size_average": False}),
        ("PoissonNLLLoss", {"log_input": False, "full": True, "eps": 0.5, "reduce": False}),
    ],
)
def test_modules(name, options):
    args = torch.rand(2, 3), torch.tensor([[2, 0, 1], [1, 1, 1]])
    expected = getattr(torch.nn, name)(**options)(*args)
    torch.testing.assert_close(getattr(ours, name)(**options)(*args), expected)


@pytest.mark.parametrize("loss", [ours.multilabel_margin_loss, ours.poisson_nll_loss])
def test_bad_arguments(loss):
    x, t = torch.ones(2, 3), torch.ones(2, 3).long()
    with pytest.warns(UserWarning, match="size_average"):
        assert loss(x, t, size_average=False) == loss(x, t, reduction="sum")
    with pytest.raises(opweld.ArgumentError, match="reduction"):
        loss(x, t, reduction="median")
    with pytest.raises(opweld.ShapeError):
        loss(x, t[:, :2])
    with pytest.raises(opweld.DtypeError, match="target"):
        loss(x, t.tolist())
