"""Lamb among the other parts of PyTorch."""

import copy
import math
import pickle

import pytest
import timm.optim
import torch
from torch.optim import lr_scheduler

import opweld
from opweld.torch import Lamb, register_timm

from .support import (
    assert_near,
    assert_same_bits,
    make_parameters,
    needs_gpu,
    set_gradients,
    snapshot,
    train,
)


def test_closure_and_hooks(device):
    (weight,) = make_parameters(device, shapes=[(5,)])
    optimizer, calls = Lamb([weight], lr=0.1), []
    optimizer.register_step_pre_hook(lambda *_: calls.append("before"))
    optimizer.register_step_post_hook(lambda *_: calls.append("after"))

    def closure():
        calls.append("closure")
        optimizer.zero_grad()
        loss = weight.square().sum()
        loss.backward()
        return loss

    with torch.no_grad():
        assert optimizer.step(closure) > optimizer.step(closure)
    assert calls == ["before", "closure", "after"] * 2


@pytest.mark.parametrize("options", [{}, {"tensor": True}, {"capturable": True}], ids=str)
def test_a_scheduler_that_rewrites_lr_and_betas(options, device):
    def run(kind, tensor=False, **options):
        lr = torch.tensor(1e-3, device=device) if tensor else 1e-3
        optimizer = kind(make_parameters(device), lr, **options)
        scheduler = lr_scheduler.OneCycleLR(optimizer, 0.05, total_steps=12)
        for step in range(12):
            parameters = train(optimizer, [step])
            scheduler.step()
        return parameters

    assert_near(run(Lamb, **options), run(timm.optim.Lamb))


def test_lr_0_moves_only_the_moments(device):
    optimizer = Lamb(make_parameters(device), lr=0, decoupled_decay=True)
    assert_same_bits(train(optimizer, range(2)), make_parameters(device))
    assert all(state["exp_avg"].any() for state in optimizer.state.values())


def test_capturable_keeps_lr_in_one_tensor(device):
    optimizer = Lamb(make_parameters(device), lr=0.25, capturable=True)
    train(optimizer, [0])
    lr = optimizer.param_groups[0]["lr"]
    assert (lr.device.type, float(lr)) == (device, 0.25)
    optimizer.param_groups[0]["lr"] = 0.5
    train(optimizer, [1])
    assert optimizer.param_groups[0]["lr"] is lr
    assert float(lr) == 0.5


@needs_gpu
def test_replays_advance_the_step_and_read_lr():
    eager, captured = (Lamb(make_parameters("cuda"), capturable=each) for each in (False, True))
    expected, actual = train(eager, range(2)), train(captured, range(2))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured.step()
    for lr in (0.1, 0.01, 0.05):
        eager.param_groups[0]["lr"] = lr
        eager.step()
        captured.param_groups[0]["lr"].fill_(lr)
        graph.replay()
    assert_same_bits(actual, expected)
    assert snapshot(captured)["steps"] == [5]


@needs_gpu
@pytest.mark.parametrize(("capturable", "steps"), [(False, 1), (True, 0)])
def test_a_capture_that_would_replay_wrongly_is_refused(capturable, steps):
    optimizer = Lamb(make_parameters("cuda"), capturable=capturable)
    train(optimizer, range(steps))
    with pytest.raises(opweld.Error, match="capture"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        optimizer.step()


@needs_gpu
def test_the_host_may_run_far_ahead():
    def run(wait):
        parameters = make_parameters("cuda")
        optimizer = Lamb(parameters)
        optimizer.grad_scale, optimizer.found_inf = torch.tensor([2.0, 0.0], device="cuda")
        train(optimizer, range(2))
        torch.cuda._sleep(10**8)
        torch.cuda.set_sync_debug_mode("default" if wait else "error")
        for step in range(100):
            for parameter in parameters:
                parameter.grad = (parameter.detach() + step).sin()
            optimizer.step()
            if wait:
                torch.cuda.synchronize()
        return parameters

    try:
        ahead = run(wait=False)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_same_bits(ahead, run(wait=True))


def scaled_step(scaler, optimizer, step, unscale, overflow=False):
    parameters = optimizer.param_groups[0]["params"]
    set_gradients(parameters, step)
    for parameter in parameters:
        parameter.grad = scaler.scale(parameter.grad)
    if overflow:
        parameters[1].grad[0] = math.inf
    if unscale:
        scaler.unscale_(optimizer)
    scaler.step(optimizer)
    scaler.update()
    return parameters


@pytest.mark.filterwarnings("error:Lamb skipped")
@pytest.mark.parametrize("max_grad_norm", [1.0, None])
@pytest.mark.parametrize("unscale", [False, True])
def test_grad_scaler(unscale, max_grad_norm, device):
    scaled, plain = (Lamb(make_parameters(device), max_grad_norm=max_grad_norm) for _ in range(2))
    scaler = torch.amp.GradScaler(device)
    scaled_step(scaler, scaled, 0, unscale)
    before = snapshot(scaled)
    scaled_step(scaler, scaled, 1, unscale, overflow=True)
    assert_same_bits(snapshot(scaled), before)
    assert (scaled.skipped_steps, scaled.trust_ratios, scaler.get_scale()) == (0, {}, 2**15)
    scaled_step(scaler, scaled, 1, unscale)
    train(plain, range(2))
    assert_same_bits(snapshot(scaled), snapshot(plain))
    assert scaled.gradient_norm == plain.gradient_norm


@pytest.mark.parametrize("earlier_steps", [0, 1])
def test_autograd_sees_the_update(earlier_steps, device):
    optimizer = Lamb(make_parameters(device))
    loss = train(optimizer, range(earlier_steps))[0].square().sum()
    train(optimizer, [1])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("earlier_steps", [0, 3])
def test_copies_go_their_own_way(duplicate, earlier_steps, device):
    original = Lamb(make_parameters(device, torch.bfloat16), lr=0.01, max_grad_norm=0.5)
    train(original, range(earlier_steps))
    twin, before = duplicate(original), snapshot(original)
    train(twin, range(3, 6))
    assert_same_bits(snapshot(original), before)
    train(original, range(3, 6))
    assert_same_bits(snapshot(twin), snapshot(original))


def test_a_count_written_to_a_group_is_used():
    def run(kind):
        optimizer = kind(make_parameters(), weight_decay=0)
        train(optimizer, range(2))
        optimizer.param_groups[0]["step"] = torch.tensor(500.0)
        return train(optimizer, range(2, 4))

    assert_near(run(Lamb), run(timm.optim.Lamb))


def test_a_parameter_subclass():
    class Tagged(torch.nn.Parameter):
        pass

    tagged = Lamb([Tagged(each.detach()) for each in make_parameters()])
    plain = Lamb(make_parameters())
    for optimizer in (tagged, plain):
        train(optimizer, range(3))
    assert_same_bits(snapshot(tagged), snapshot(plain))


def test_inside_and_beside_compiled_code(device):
    def run(compile):
        torch.manual_seed(0)
        model = torch.nn.Linear(4, 3, device=device)
        optimizer, forward = Lamb(model.parameters(), lr=0.1), compile(model)
        step = compile(lambda: optimizer.step())
        for _ in range(3):
            optimizer.zero_grad()
            forward(torch.ones(2, 4, device=device)).square().sum().backward()
            step()
        return snapshot(optimizer)

    assert_near(run(torch.compile(backend="aot_eager")), run(lambda function: function))


def test_timms_factory():
    names = register_timm()
    assert names == register_timm()
    assert {"opweldlamb", "opweldlambc", "opweldlambw"} <= set(names)
    for name in names:
        model = torch.nn.Linear(5, 4)
        ours, theirs = (
            timm.optim.create_optimizer_v2(copy.deepcopy(model), each, lr=0.1, weight_decay=0.1)
            for each in (name, name.removeprefix("opweld"))
        )
        assert type(ours) is Lamb
        assert_near(train(ours, range(5)), train(theirs, range(5)))
