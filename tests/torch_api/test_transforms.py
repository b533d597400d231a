"""The losses and operators under autograd's checks, compilers and transforms."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import opweld.torch as ours

from .test_losses import REDUCTIONS, with_gradients


def labels(x):
    return ours.labels_from_multi_hot(
        torch.arange(x.numel(), device=x.device).view(x.shape) % 3 == 0
    )


def multilabel(reduction):
    return lambda x, t: ours.multilabel_margin_loss(x * t, labels(x), reduction=reduction)


def poisson(**options):
    return lambda x, t: ours.poisson_nll_loss(x, t, **options)


# Each takes a matrix and a row.
CASES = {
    **{f"multilabel-{each}": multilabel(each) for each in REDUCTIONS},
    "poisson": poisson(),
    "poisson-full": poisson(full=True, reduction="none"),
    "poisson-rate": poisson(log_input=False, full=True, eps=0.1, reduction="sum"),
    "mul_no_nan": ours.mul_no_nan,
    "fused_mul_add": lambda x, t: ours.fused_mul_add(x, t, 0.5),
    "fused_mul_add_add": lambda x, t: ours.fused_mul_add_add(x, t, t, x),
    "relu6": lambda x, t: ours.relu6(4 * x * t - 2),
}
every_case = pytest.mark.parametrize("function", CASES.values(), ids=CASES)


def operands(device, rows=3, columns=4, dtype=torch.float64):
    x = torch.rand(columns, rows, device=device, dtype=dtype).T + 0.2
    t = torch.linspace(0.4, 2.9, columns, device=device, dtype=dtype)
    return x.requires_grad_(), t.requires_grad_()


@pytest.fixture(autouse=True)
def _no_compiled_code():
    torch.compiler.reset()


@every_case
def test_first_and_second_derivatives(function, device):
    args = operands(device)
    assert torch.autograd.gradcheck(function, args, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(function, args, check_fwd_over_rev=True)


@every_case
def test_torch_func(function, device):
    def total(x, t):
        return function(x, t).square().sum()

    x, t = (each.detach() for each in operands(device))
    rows = torch.stack([t, t + 0.1], dim=1)
    expected = torch.stack([with_gradients(total, x, row)[1] * 2 for row in rows.T])
    batched = torch.func.vmap(torch.func.grad(total), in_dims=(None, 1))(x, rows)
    torch.testing.assert_close(batched, expected)
    hessian = torch.autograd.functional.hessian(lambda t: total(x, t), t)
    torch.testing.assert_close(torch.func.hessian(total, argnums=1)(x, t), hessian)


@pytest.mark.parametrize(
    ("name", "arrange"),
    [
        ("multilabel_margin_loss", lambda x, t: (x, labels(x), "none")),
        ("multilabel_margin_loss_grad", lambda x, t: (t[:3], x, labels(x), "none")),
        ("poisson_nll_loss", lambda x, t: (x, t, True, True, 1e-8, "none")),
        ("poisson_nll_loss", lambda x, t: (x, t, False, False, 1e-8, "mean")),
        ("poisson_nll_loss_grad", lambda x, t: (x, t, t[0], True, True, 1e-8, "mean")),
        ("poisson_nll_loss_target_grad", lambda x, t: (x, t, t[0], True, True, 1e-8, "sum")),
        ("mul", lambda x, t: (x, t)),
        ("mul_no_nan", lambda x, t: (t, x)),
        ("fused_mul_add", lambda x, t: (x, t, x)),
        ("fused_mul_add_add", lambda x, t: (x, t, x, t)),
        ("relu6", lambda x, t: (x,)),
        ("relu6_grad", lambda x, t: (x, t)),
    ],
)
def test_opcheck(name, arrange, device):
    args = [
        each.detach().requires_grad_(each.requires_grad) if torch.is_tensor(each) else each
        for each in arrange(*operands(device))
    ]
    results = torch.library.opcheck(getattr(torch.ops.opweld, name).default, tuple(args))
    assert set(results.values()) == {"SUCCESS"}


def assert_compiles_once(function, backend, device):
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend=backend)
    for shape, stance in [((3, 4), "default"), ((7, 5), "fail_on_recompile")]:
        args = operands(device, *shape, torch.float32)
        with torch.compiler.set_stance(stance):
            actual = with_gradients(compiled, *args)
        torch.testing.assert_close(actual, with_gradients(function, *args))


@every_case
def test_compiles_whole_with_dynamic_shapes(function, device):
    assert_compiles_once(function, "aot_eager", device)


def test_compiles_with_inductor(device):
    modules = ours.PoissonNLLLoss(full=True), ours.MultiLabelMarginLoss()

    def model(x, t):
        hidden = ours.relu6(ours.fused_mul_add(x, t, 0.5))
        return modules[0](hidden, t.long()) + modules[1](hidden, labels(x))

    assert_compiles_once(model, "inductor", device)


def test_compiled_multilabel_with_label_0(device):
    compiled = torch.compile(ours.multilabel_margin_loss, fullgraph=True, backend="aot_eager")
    target = torch.tensor([[0, -1]], device=device)
    assert compiled(torch.zeros(1, 2, device=device), target).item() == 0.5


def test_compiled_autocast(device):
    @torch.autocast(device, torch.bfloat16)
    def loss(x, t):
        return ours.poisson_nll_loss(x @ t, x @ t)

    args = operands(device, dtype=torch.float32)
    actual = torch.compile(loss, fullgraph=True, backend="aot_eager")(*args)
    assert actual.dtype == torch.float32
    torch.testing.assert_close(actual, loss(*args))


def test_a_tracer_records_the_call():
    first, second = ([each.detach() for each in operands("cpu")] for _ in range(2))
    function = CASES["poisson"]
    torch.testing.assert_close(make_fx(function)(*first)(*second), function(*second))


@every_case
def test_meta_tensors(function):
    actual, expected = (with_gradients(function, *operands(each)) for each in ("meta", "cpu"))
    assert [(a.shape, a.dtype) for a in actual] == [(e.shape, e.dtype) for e in expected]


@pytest.mark.parametrize("transform", [torch.func.grad, torch.func.jacfwd])
def test_transforms_inside_compiled_code(transform):
    derivative = transform(CASES["poisson"])
    args = [each.detach() for each in operands("cpu")]
    compiled = torch.compile(derivative, backend="aot_eager")
    torch.testing.assert_close(compiled(*args), derivative(*args))


def test_a_dual_tensor_passed_to_compiled_code():
    compiled = torch.compile(ours.relu6, backend="eager")
    x = torch.tensor([1.0, 7.0])
    compiled(x)
    with forward_ad.dual_level():
        y = compiled(forward_ad.make_dual(x, torch.ones(2)))
        assert forward_ad.unpack_dual(y).tangent.tolist() == [1, 0]
