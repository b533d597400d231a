"""The drop-in losses, through opweld.torch."""

import functools

import torch
from bench.setting import DTYPES, Case, check
from torch.nn import functional

import opweld

MULTILABEL = [(256, 80, 3), (4096, 1000, 10), (128, 32768, 40), (64, 4096, 1024)]


def multilabel_data(setting, rows, classes, labels):
    target = torch.rand(rows, classes, device=setting.device).argsort(1)
    target[:, labels:] = -1
    return setting.random((rows, classes)), target


def with_backward(loss, x, *rest):
    x = x.detach().requires_grad_()
    return lambda: torch.autograd.grad(loss(x, *rest), x)


def pair(ours, theirs, backward, *inputs):
    make = with_backward if backward else functools.partial
    found = {"opweld": make(ours, *inputs), "torch": make(theirs, *inputs)}
    # One reference for every device. docs/performance.md says why it is the CPU's.
    on_host = (t.cpu().float() if t.is_floating_point() else t.cpu() for t in inputs)
    check(found["opweld"](), make(theirs, *on_host)())
    return found


def multilabel(setting, size, backward):
    ours, theirs = opweld.torch.multilabel_margin_loss, functional.multilabel_margin_loss
    return pair(ours, theirs, backward, *multilabel_data(setting, *size))


def poisson(setting, count, dtype, backward=False):
    x = setting.random(count, dtype)
    t = torch.poisson(setting.random(count, positive=True) * 4).to(dtype)
    ours, theirs = (
        functools.partial(each.poisson_nll_loss, full=True) for each in (opweld.torch, functional)
    )
    found = pair(ours, theirs, backward, x, t)
    if backward:
        return found
    jax = setting.jax()

    def formula(x, t):
        xp = jax.numpy
        stirling = t * xp.log(t) - t + 0.5 * xp.log(2 * xp.pi * t)
        return (xp.exp(x) - t * x + xp.where(t > 1, stirling, 0)).mean()

    return {**found, **setting.compiled(theirs, x, t), **setting.jitted(formula, [x, t])}


def cases(setting):
    for size in MULTILABEL:
        for backward in (False, True):
            name = f"{size} {'with backward' if backward else 'forward'}"
            make = functools.partial(multilabel, setting, size, backward)
            yield Case(
                "multilabel",
                name,
                make,
                backward and size[1] <= 1000,
                {"size": size, "backward": backward},
            )
    largest = 64 << 20 if setting.on_gpu else 16 << 20
    for name, dtype in DTYPES.items():
        make = functools.partial(poisson, setting, largest, dtype)
        yield Case(
            "poisson", f"full mean {largest >> 20}M {name}", make, name == "f32", {"dtype": name}
        )
    for count in (1 << 10, 1 << 20):
        make = functools.partial(poisson, setting, count, torch.float32, backward=True)
        yield Case("wide", f"poisson with backward, {count} elements", make)
