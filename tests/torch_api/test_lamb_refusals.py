"""Bad input gets a clear error, and changes nothing."""

import inspect
import math

import pytest
import torch
from timm.optim import Lamb as TimmLamb
from torch.nn import Parameter

import opweld
from opweld.torch import Lamb

from .support import assert_same_bits, make_parameters, set_gradients, snapshot, train

BAD_SETTINGS = [
    {"betas": (1.0, 0.9)},
    {"betas": (0.9, 1.0)},
    {"betas": (-0.1, 0.9)},
    {"lr": -1.0},
    {"lr": math.nan},
    {"lr": torch.tensor(-1.0)},
    {"eps": -1e-6},
    {"weight_decay": -0.1},
    {"max_grad_norm": 0},
    {"max_grad_norm": -1.0},
    {"caution": True},
]
MALFORMED = [{"betas": (0.9,)}, {"betas": 0.9}, {"lr": "0.1"}, {"lr": torch.ones(2)}]


def refused(match):
    return pytest.raises(opweld.Error, match=match, check=lambda e: isinstance(e, ValueError))


def test_arguments_are_timms():
    def positional(kind):
        arguments = inspect.signature(kind).parameters.values()
        return [(a.name, a.default) for a in arguments if a.kind == a.POSITIONAL_OR_KEYWORD]

    assert positional(Lamb) == [each for each in positional(TimmLamb) if each[0] != "foreach"]


@pytest.mark.parametrize("bad", BAD_SETTINGS + MALFORMED, ids=str)
def test_bad_settings_are_refused_at_once(bad):
    (name,) = bad
    first, second, *_ = make_parameters()
    with refused(name):
        Lamb([first], **bad)
    optimizer = Lamb([first])
    with refused(name):
        optimizer.add_param_group({"params": [second], **bad})
    assert len(optimizer.param_groups) == 1


@pytest.mark.parametrize("bad", BAD_SETTINGS, ids=str)
def test_bad_settings_written_later_stop_the_step(bad):
    optimizer = Lamb(make_parameters())
    train(optimizer, [0])
    before = snapshot(optimizer)
    optimizer.param_groups[0].update(bad)
    with refused(next(iter(bad)).removesuffix("s")):
        optimizer.step()
    assert_same_bits(snapshot(optimizer), before)


def test_settings_that_do_not_go_together():
    first, second, *_ = make_parameters()
    with refused("same in all"):
        Lamb([{"params": [first]}, {"params": [second], "max_grad_norm": 2}])
    with refused("peak lr"):
        Lamb([first], lr=0, decoupled_decay=True, corrected_weight_decay=True)
    with refused("ProcessGroup"):
        Lamb([first], clip_group=0)


@pytest.mark.filterwarnings("ignore:.*duplicate parameters")
def test_the_same_parameter_twice():
    weight = make_parameters()[0]
    with refused("twice"):
        Lamb([weight, weight])
    with refused("more than one"):
        Lamb([{"params": [weight]}, {"params": [weight]}])


def test_overlapping_parameters(device):
    memory = torch.ones(10, device=device)
    optimizer = Lamb([Parameter(memory[:6]), Parameter(memory[5:])])
    with refused("overlaps"):
        train(optimizer, [0])
    assert memory.tolist() == [1] * 10
    assert not optimizer.state


@pytest.mark.parametrize("earlier_steps", [0, 2])
def test_a_sparse_gradient(earlier_steps, device):
    optimizer = Lamb(make_parameters(device))
    parameters = train(optimizer, range(earlier_steps))
    before = snapshot(optimizer)
    set_gradients(parameters, 5)
    parameters[2].grad = parameters[2].grad.to_sparse()
    with refused("sparse"):
        optimizer.step()
    assert_same_bits(snapshot(optimizer), before)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"dtype": torch.complex64}, "complex64"), ({"device": "meta"}, "meta")],
)
def test_parameters_that_cannot_be_updated(options, message):
    with pytest.raises(opweld.Error, match=message):
        train(Lamb([Parameter(torch.ones(3, **options))]), [0])


def test_a_parameter_that_changed_shape():
    optimizer = Lamb(make_parameters())
    train(optimizer, [0])[1].data = torch.ones(50)
    with refused(r"exp_avg has shape \[33\]"):
        train(optimizer, [1])
