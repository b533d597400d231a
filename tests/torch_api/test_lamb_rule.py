"""The numbers that a step gives."""

import ctypes
import math
import mmap
import os

import numpy as np
import pytest
import torch
from timm.optim import Lamb as TimmLamb
from torch.nn import Parameter

import opweld
from opweld.torch import Lamb

from .support import (
    assert_near,
    assert_same_bits,
    make_parameters,
    needs_gpu,
    noise,
    set_gradients,
    snapshot,
    train,
)

OPTIONS = [
    {},
    {"lr": 0.02},
    {"bias_correction": False},
    {"betas": (0.5, 0.9)},
    {"betas": (0.0, 0.0)},
    {"eps": 1e-2},
    {"weight_decay": 0.0},
    {"weight_decay": 0.3},
    {"grad_averaging": False},
    {"max_grad_norm": None},
    {"max_grad_norm": 5.0},
    {"trust_clip": True},
    {"always_adapt": True, "weight_decay": 0.0},
    {"decoupled_decay": True, "weight_decay": 0.3},
    {"decoupled_decay": True, "corrected_weight_decay": True, "weight_decay": 0.3},
]


def train_with_decaying_lr(kind, options, device="cpu", dtype=torch.float32):
    optimizer = kind(make_parameters(device, dtype), **options)
    for step in range(200):
        parameters = train(optimizer, [step])
        optimizer.param_groups[0]["lr"] *= 0.99
    return parameters


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_200_steps_match_timm(options, device):
    ours = train_with_decaying_lr(Lamb, options, device)
    assert_near(ours, train_with_decaying_lr(TimmLamb, options))


def test_float64_matches_timm_to_float64_rounding(device):
    ours = train_with_decaying_lr(Lamb, {}, device, torch.float64)
    theirs = train_with_decaying_lr(TimmLamb, {}, device, torch.float64)
    torch.testing.assert_close(ours, theirs, rtol=1e-12, atol=1e-12)


def test_groups_keep_their_own_settings_and_counts(device):
    def run(kind):
        a, b, c, d = make_parameters(device)
        optimizer = kind([{"params": [a], "lr": 0.05}, {"params": [b, c], "weight_decay": 0}])
        train(optimizer, range(4))
        optimizer.add_param_group({"params": [d], "betas": (0.5, 0.7)})
        return train(optimizer, range(4, 9)), [int(g["step"]) for g in optimizer.param_groups]

    assert_near(run(Lamb), run(TimmLamb))


def one_step(device, gradient=(1.0, -2.0), **options):
    weight = Parameter(torch.tensor([3.0, 4.0], device=device))
    weight.grad = torch.tensor(gradient, device=device)
    optimizer = Lamb([weight], lr=0.1, **options)
    optimizer.step()
    return weight, optimizer


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [2.6342363, 4.340906]),
        ({"weight_decay": 0}, [2.9, 4.1]),
        ({"weight_decay": 0, "always_adapt": True}, [2.6464467, 4.3535533]),
        ({"weight_decay": 0, "maximize": True}, [3.1, 3.9]),
    ],
)
def test_worked_examples(options, expected, device):
    weight, _ = one_step(device, max_grad_norm=None, **options)
    assert weight.tolist() == pytest.approx(expected, rel=1e-6)


def test_the_last_step_can_be_read(device):
    weight, optimizer = one_step(device)
    for _ in range(2):  # the first step makes state, and takes another path than later ones
        before = weight.detach().clone()
        optimizer.step()
        assert optimizer.gradient_norm == pytest.approx(math.sqrt(5))
        update = torch.tensor([1, -1], device=device) + 0.01 * before
        ratio = float(before.norm() / update.norm())
        assert optimizer.trust_ratios == {weight: pytest.approx(ratio, rel=1e-4)}
    weight, optimizer = one_step(device, max_grad_norm=None)
    assert optimizer.gradient_norm is None
    assert optimizer.trust_ratios == {weight: pytest.approx(5 / math.hypot(1.03, 0.96), rel=1e-5)}
    assert (Lamb([weight]).gradient_norm, Lamb([weight]).trust_ratios) == (None, {})


def test_gradients_are_left_alone(device):
    weight, optimizer = one_step(device, maximize=True)
    optimizer.step()
    assert weight.grad.tolist() == [1, -2]


def test_gradients_whose_squares_overflow_are_clipped(device):
    huge, optimizer = one_step(device, (1e20, -2e20))
    assert_near(huge, one_step(device)[0])
    assert optimizer.gradient_norm == pytest.approx(math.sqrt(5) * 1e20)


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_broken_gradient_skips_the_step(bad, device, recwarn):
    optimizer = Lamb(make_parameters(device))
    parameters = train(optimizer, range(2))
    before = snapshot(optimizer)
    parameters[1].grad[5] = bad
    optimizer.step()
    assert_same_bits(snapshot(optimizer), before)
    assert (optimizer.skipped_steps, optimizer.trust_ratios) == (1, {})
    assert any("skipped a step" in str(each.message) for each in recwarn) == (device == "cpu")
    assert_same_bits(train(optimizer, [2]), train(Lamb(make_parameters(device)), range(3)))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_16_bit_weights_move_as_float32_ones_do(dtype, device):
    narrow, wide = (Parameter(torch.ones(50, dtype=d, device=device)) for d in (dtype, None))
    narrow.grad = noise(50, 0).to(narrow)
    wide.grad = narrow.grad.float()
    optimizers = Lamb([narrow]), Lamb([wide])
    for optimizer in optimizers * 100:
        optimizer.step()
    assert (narrow - 1).abs().min() > 0.05
    assert_same_bits(narrow, wide.to(dtype))
    assert_same_bits(
        optimizers[0].state[narrow], optimizers[1].state[wide] | {"master_weight": wide}
    )


def test_a_write_to_a_16_bit_parameter_stays(device):
    optimizer = Lamb(make_parameters(device, torch.bfloat16), lr=1e-5)
    weight = train(optimizer, range(2))[0]
    weight.data.clamp_(-0.5, 0.5)
    written = weight.detach().clone()
    train(optimizer, [2])
    torch.testing.assert_close(weight, written, rtol=1e-2, atol=1e-4)


def unaligned(tensor):
    return tensor.new_empty(tensor.numel() + 1)[1:].view(tensor.shape).copy_(tensor)


def gapped(tensor):
    return tensor.new_empty(*tensor.shape, 2)[..., 0].copy_(tensor)


def odd_unit_strides(tensor):
    strides = [7 if n == 1 else s for n, s in zip(tensor.shape, tensor.stride(), strict=True)]
    return tensor.as_strided(tensor.shape, strides)


def channels_last(tensor):
    return tensor.contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("weight_layout", "gradient_layout"),
    [
        (channels_last, torch.clone),
        (torch.clone, channels_last),
        (channels_last, channels_last),
        (odd_unit_strides, torch.clone),
        (unaligned, unaligned),
        (gapped, gapped),
        (torch.clone, lambda tensor: torch._neg_view(-tensor)),
    ],
)
def test_layouts_do_not_matter(weight_layout, gradient_layout, dtype, device):
    (plain,) = make_parameters(device, dtype, [(6, 5, 1, 4)])
    odd = Parameter(weight_layout(plain.detach().clone()))
    optimizers = Lamb([plain], lr=0.1), Lamb([odd], lr=0.1)
    for step in range(3):
        set_gradients([plain], step)
        odd.grad = gradient_layout(plain.grad)
        for optimizer in optimizers:
            optimizer.step()
    assert_near(optimizers[1].state[odd], optimizers[0].state[plain])
    torch.testing.assert_close(odd, plain)


def test_swapped_storage_and_parameters_are_used(device):
    optimizer = Lamb(make_parameters(device))
    parameters = train(optimizer, range(2))
    abandoned = parameters[0].data, parameters[1]
    kept = [each.clone() for each in abandoned]
    parameters[0].data = parameters[0].data.clone()
    new = optimizer.param_groups[0]["params"][1] = Parameter(parameters[1].detach().clone())
    optimizer.state[new] = optimizer.state.pop(parameters[1])
    assert_same_bits(train(optimizer, [2]), train(Lamb(make_parameters(device)), range(3)))
    assert_same_bits(abandoned, kept)


def test_a_model_may_change_dtype_between_steps(device):
    optimizer = Lamb(make_parameters(device))
    for step, dtype in enumerate([torch.float32, torch.float64, torch.float32]):
        for parameter in optimizer.param_groups[0]["params"]:
            parameter.grad, parameter.data = None, parameter.data.to(dtype)
        parameters = train(optimizer, [step])
    assert_near(parameters, train(Lamb(make_parameters(device)), range(3)))


def test_nothing_to_do(device):
    unused, empty = make_parameters(device, shapes=[(3,), (0, 4)])
    optimizer = Lamb([{"params": []}, {"params": [unused, empty]}])
    optimizer.step()
    empty.grad = torch.zeros_like(empty)
    optimizer.step()
    optimizer.step()
    assert_same_bits(unused, make_parameters(device, shapes=[(3,)])[0])
    assert snapshot(optimizer)["steps"] == [3, 3]
    assert optimizer.gradient_norm == 0


def test_gradients_that_come_and_go(device):
    def run(kind):
        parameters = make_parameters(device)
        optimizer = kind(parameters, lr=0.01)
        for step in range(9):
            set_gradients(parameters, step)
            parameters[step % 4].grad = None
            optimizer.step()
        return parameters

    assert_near(run(Lamb), run(TimmLamb))


def test_mixed_dtypes_share_one_clipping_norm(device):
    dtypes = torch.float32, torch.bfloat16, torch.float64, torch.float16
    mixed = [Parameter(noise(40, k).to(device, dtype)) for k, dtype in enumerate(dtypes)]
    wide = [Parameter(each.detach().double()) for each in mixed]
    ours, theirs = Lamb(mixed, lr=0.05), TimmLamb(wide, lr=0.05)
    for step in range(4):
        train(ours, [step])
        for narrow, parameter in zip(mixed, wide, strict=True):
            parameter.grad = narrow.grad.double()
        theirs.step()
    assert_near([ours.state[each].get("master_weight", each) for each in mixed], wide)


@needs_gpu
def test_mixed_devices_share_one_clipping_norm():
    mixed = make_parameters()[:2] + make_parameters("cuda")[2:]
    assert_near(train(Lamb(mixed), range(5)), train(Lamb(make_parameters()), range(5)))


@pytest.mark.usefixtures("restore_threads")
def test_thread_count_changes_no_bit():
    def run(threads):
        opweld.set_threads(threads)
        return train(Lamb(make_parameters(shapes=[(300, 1001), (7,), (90_000,)])), range(3))

    assert_same_bits(run(1), run(3))


def repeating(window, count):
    """`count` float32 elements, in which the same `window` elements of memory recur."""
    size, fixed = 4 * window, 0x10
    span = mmap.mmap(-1, -(-count // window) * size, mmap.MAP_PRIVATE, prot=mmap.PROT_READ)
    start = np.frombuffer(span, np.uint8).ctypes.data
    map_at = ctypes.CDLL(None).mmap
    map_at.restype = ctypes.c_void_p
    map_at.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
    flags, access = mmap.MAP_SHARED | mmap.MAP_POPULATE | fixed, mmap.PROT_READ | mmap.PROT_WRITE
    with open(os.memfd_create("window"), "wb") as file:
        file.truncate(size)
        for at in range(start, start + len(span), size):
            assert map_at(at, size, access, flags, file.fileno(), 0) == at
    return torch.frombuffer(span, dtype=torch.float32, count=count)


@pytest.mark.filterwarnings("ignore:The given buffer is not writable")
@pytest.mark.usefixtures("restore_threads")
def test_a_tensor_above_2_to_the_31_elements():
    # Real memory would take 32 GiB. Here each visit to an element takes 1 from its window.
    window, count = 2**20, 2**31 + 77
    weight = Parameter(repeating(window, count))
    weight.grad = repeating(window, count)
    weight.grad[:window] = 1
    optimizer = Lamb([weight], lr=1, betas=(0, 0), eps=0, weight_decay=0, max_grad_norm=None)
    optimizer.state[weight] = {key: repeating(window, count) for key in ("exp_avg", "exp_avg_sq")}
    opweld.set_threads(1)
    optimizer.step()
    assert_same_bits(weight[:window], -2048.0 - (torch.arange(window) < 77).float())
