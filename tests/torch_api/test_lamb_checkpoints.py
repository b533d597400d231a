"""Saving and loading."""

import copy
import io

import pytest
import torch
from timm.optim import Lamb as TimmLamb
from torch.nn import Parameter

import opweld
from opweld.torch import Lamb

from .support import assert_near, assert_same_bits, make_parameters, parameters_of, snapshot, train


def through_a_file(state_dict):
    file = io.BytesIO()
    torch.save(state_dict, file)
    file.seek(0)
    return torch.load(file, map_location="cpu", weights_only=True)


def resumed(source, saved=None, kind=Lamb, **options):
    optimizer = kind([Parameter(p.detach().clone()) for p in parameters_of(source)], **options)
    optimizer.load_state_dict(through_a_file(saved or source.state_dict()))
    return optimizer


def trained(kind=Lamb, **options):
    optimizer = kind(make_parameters(), **options)
    train(optimizer, range(3))
    return optimizer


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_a_resume_is_exact_and_brings_its_settings(dtype, device):
    options = {"decoupled_decay": True, "corrected_weight_decay": True, "maximize": True}
    original = Lamb(make_parameters(device, dtype), lr=0.02, max_grad_norm=3.0, **options)
    original.param_groups[0]["lr"] = 0.005
    train(original, range(3))
    twin = resumed(original)
    for optimizer in (original, twin):
        optimizer.add_param_group({"params": make_parameters(device, dtype), "lr": 0.1, **options})
        train(optimizer, range(3, 6))
    assert_same_bits(snapshot(twin), snapshot(original))


def test_loading_goes_back_in_time_and_shares_no_memory():
    optimizer = trained()
    saved, before = copy.deepcopy(optimizer.state_dict()), snapshot(optimizer)
    for _ in range(2):
        train(optimizer, range(3, 5))
        optimizer.load_state_dict(saved)
        assert_same_bits(snapshot(optimizer)["state"], before["state"])
        assert snapshot(optimizer)["steps"] == [3]


def test_a_fresh_state_dict_is_complete():
    frozen, *trainable = parameters = make_parameters(dtype=torch.bfloat16)
    frozen.requires_grad_(False)
    saved = Lamb(parameters).state_dict()
    assert saved["param_groups"][0]["step"] == 0
    zeros = [torch.zeros(each.shape) for each in trainable]
    expected = {
        k + 1: {"exp_avg": zeros[k], "exp_avg_sq": zeros[k], "master_weight": each.float()}
        for k, each in enumerate(trainable)
    }
    assert_same_bits(saved["state"], expected)


def test_the_users_hooks_see_whole_state_dicts():
    source, target, seen = trained(), Lamb(make_parameters()), []
    source.register_state_dict_post_hook(lambda _, saved: {"wrapped": saved})
    target.register_load_state_dict_pre_hook(lambda _, saved: saved["wrapped"])
    target.register_load_state_dict_post_hook(lambda loaded: seen.append(snapshot(loaded)["state"]))
    target.load_state_dict(source.state_dict())
    assert_same_bits(seen, [snapshot(source)["state"]])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("first", "second"), [(TimmLamb, Lamb), (Lamb, TimmLamb)])
def test_to_and_from_timm(first, second):
    original = trained(first, lr=0.02, trust_clip=True)
    twin = resumed(original, kind=second)
    assert_near(train(twin, range(3, 6)), train(original, range(3, 6)))


def as_saved_by(source, own_steps=None, **group):
    """A state dict of `source`'s moments with another optimizer's settings."""
    saved = copy.deepcopy(source.state_dict())
    for state, step in zip(saved["state"].values(), own_steps or (), strict=False):
        state["step"] = step
    common = {"lr": 1e-3, "betas": (0.9, 0.999), "eps": 1e-6, "weight_decay": 0.01}
    saved["param_groups"] = [{"params": saved["param_groups"][0]["params"], **common, **group}]
    return saved


@pytest.mark.filterwarnings("error")
def test_from_apex():
    original = trained(trust_clip=True, max_grad_norm=2.0)
    saved = as_saved_by(original, step=3, grad_averaging=True, max_grad_norm=2.0)
    twin = resumed(original, saved, trust_clip=True)
    assert_same_bits(train(twin, [3]), train(original, [3]))


def test_from_deepspeed():
    original = trained(max_grad_norm=None)
    saved = as_saved_by(original, [3, 3, 1, 3], max_grad_norm=0.0, max_coeff=10.0, min_coeff=0.01)
    with pytest.warns(UserWarning, match="Lamb") as caught:
        twin = resumed(original, saved)
    messages = " ".join(str(each.message) for each in caught)
    assert all(each in messages for each in ("max_coeff=10", "min_coeff=0.01", "from 1 to 3"))
    assert_same_bits(train(twin, [3]), train(original, [3]))


@pytest.mark.filterwarnings("error")
def test_from_adam():
    # With neither decay nor clipping, LAMB is Adam.
    adam = trained(torch.optim.Adam, lr=0.03)
    twin = resumed(adam, max_grad_norm=None)
    assert_near(train(twin, range(3, 6)), train(adam, range(3, 6)))


@pytest.mark.parametrize(("kind", "name"), [(torch.optim.Adam, "amsgrad"), (TimmLamb, "caution")])
def test_what_cannot_be_honoured_is_named(kind, name):
    with pytest.warns(UserWarning, match=name):
        twin = resumed(trained(kind, **{name: True}))
    train(twin, [3])
    assert snapshot(twin)["steps"] == [4]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda saved: saved["state"][3].update(exp_avg=torch.ones(2)), "shape"),
        (lambda saved: saved["state"][3].pop("exp_avg_sq"), "exp_avg_sq"),
        (lambda saved: saved["param_groups"][0].update(betas=(1, 1)), "betas"),
        (lambda saved: saved["param_groups"][0].update(step=-1), "step"),
        (lambda saved: saved["param_groups"][0]["params"].pop(), "groups"),
        (lambda saved: saved.pop("state"), "state"),
    ],
)
def test_a_damaged_state_dict_changes_nothing(damage, message):
    saved = Lamb(make_parameters(), lr=0.5).state_dict()
    damage(saved)
    optimizer = trained()
    with pytest.raises(opweld.Error, match=message):
        optimizer.load_state_dict(saved)
    assert_same_bits(train(optimizer, [3]), train(trained(), [3]))


# What version 0.1.0 saves. Every release must load it, so never edit it: add another.
FROZEN = {
    "state": {
        0: {
            "exp_avg": torch.tensor([0.25, -0.5]),
            "exp_avg_sq": torch.tensor([0.125, 0.75]),
            "master_weight": torch.tensor([3.001, 4.002]),
        }
    },
    "param_groups": [
        {
            "lr": 0.05,
            "bias_correction": True,
            "betas": (0.8, 0.9),
            "eps": 1e-3,
            "weight_decay": 0.2,
            "grad_averaging": False,
            "max_grad_norm": 2.0,
            "trust_clip": False,
            "always_adapt": True,
            "caution": False,
            "decoupled_decay": True,
            "corrected_weight_decay": True,
            "max_lr_snapshot": 0.1,
            "maximize": True,
            "capturable": False,
            "step": 7,
            "skipped_steps": 2,
            "params": [0],
        }
    ],
}


@pytest.mark.filterwarnings("error")
def test_the_first_releases_checkpoint_opens_whole():
    weight = Parameter(torch.tensor([3, 4], dtype=torch.bfloat16))
    optimizer = Lamb([weight])
    optimizer.load_state_dict(FROZEN)
    again = optimizer.state_dict()
    assert_same_bits(again["state"], FROZEN["state"])
    assert again["param_groups"][0].items() >= FROZEN["param_groups"][0].items()

    master = Parameter(FROZEN["state"][0]["master_weight"].clone())
    reference = TimmLamb([master], max_grad_norm=2.0)
    reference.load_state_dict(copy.deepcopy(FROZEN))
    weight.grad, master.grad = weight.new_tensor([1, -2]), torch.tensor([-1.0, 2.0])
    optimizer.step()
    reference.step()
    assert_near(optimizer.state[weight]["master_weight"], master)
    assert optimizer.skipped_steps == 2
