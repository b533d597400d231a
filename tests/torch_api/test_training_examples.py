"""The training examples do what they say."""

import runpy
from pathlib import Path

import pytest
import timm.optim

from opweld.torch import Lamb

from .support import assert_near

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_loss_curve_on_digits_is_timms():
    train = runpy.run_path(str(EXAMPLES / "train_digits.py"))["train"]
    ours, theirs = train(Lamb, 12), train(timm.optim.Lamb, 12)
    assert ours.losses == pytest.approx(theirs.losses, rel=1e-3)
    assert ours.accuracy > 0.9


def test_the_trainer_resumes(tmp_path):
    train_twice = runpy.run_path(str(EXAMPLES / "train_with_trainer.py"))["train_twice"]
    straight, resumed = train_twice(tmp_path, 16)
    optimizer = resumed.optimizer.optimizer
    assert type(optimizer) is Lamb
    assert [int(group["step"]) for group in optimizer.param_groups] == [16, 16]
    assert_near(resumed.model.state_dict(), straight.model.state_dict())
    losses = [entry["loss"] for entry in straight.state.log_history if "loss" in entry]
    assert losses[-1] < losses[0] - 0.2
