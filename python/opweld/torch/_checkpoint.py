"""Lamb's state dicts, and those of other optimizers with the same moments."""

from __future__ import annotations

import math
from typing import Any

from torch import Tensor

from opweld._errors import ArgumentError
from opweld.torch._results import COUNTS
from opweld.torch._settings import Group, as_number, check_group
from opweld.torch._state import fitted_state

# Settings of other optimizers, and the value with which each changes nothing.
_FOREIGN = {
    "max_coeff": math.inf,
    "min_coeff": 0,
    "amsgrad": False,
    "caution": False,
    "differentiable": False,
}
_FOREIGN_STATE = ("step", "max_exp_avg_sq")


def _count(name: str, value: Any) -> int:
    number = as_number(name, value)
    if not (number >= 0 and number.is_integer()):
        raise ArgumentError(f"{name} is {number}; it must be a whole number, at least 0")
    return int(number)


def make_portable(state_dict: dict[str, Any]) -> None:
    for group in state_dict["param_groups"]:
        group.update({name: _count(name, group.get(name, 0)) for name in COUNTS})
        group.pop("clip_group", None)  # ZeroRedundancyOptimizer copies its arguments into groups


def _read_group(saved: Group, live: Group, states: dict[Any, Any], notes: list[str]) -> Group:
    group = {**live, **saved}
    for name, harmless in _FOREIGN.items():
        if group.pop(name, harmless) != harmless:
            notes.append(f"{name}={saved.get(name)} is not supported, and is ignored")
    group["caution"] = False
    if group["max_grad_norm"] == 0:
        group["max_grad_norm"] = None
    own = [states[key]["step"] for key in saved["params"] if "step" in states.get(key, ())]
    steps = {_count("step", step) for step in own or [saved.get("step", 0)]}
    if len(steps) > 1:
        notes.append(
            f"the step counts in a group go from {min(steps)} to {max(steps)}, but Lamb keeps one "
            "for each group, and takes the largest"
        )
    group["step"] = max(steps)
    group["skipped_steps"] = _count("skipped_steps", saved.get("skipped_steps", 0))
    check_group(group)
    return group


def read(
    saved: dict[str, Any], groups: list[Group], owned: dict[Tensor, Any]
) -> tuple[list[Group], dict[Tensor, Any], list[str]]:
    """The groups and states that `saved` stands for, and notes on what in it cannot be honoured.
    It changes nothing. Call it with grad mode off."""
    if "state" not in saved or "param_groups" not in saved:
        raise ArgumentError("an optimizer's state dict must have 'state' and 'param_groups'")
    theirs, ours = ([len(g["params"]) for g in each] for each in (saved["param_groups"], groups))
    if theirs != ours:
        raise ArgumentError(
            f"the saved groups have {theirs} parameters, but this optimizer's have {ours}"
        )
    notes: list[str] = []
    loaded, states = [], {}
    for group, live in zip(saved["param_groups"], groups, strict=True):
        loaded.append(_read_group(group, live, saved["state"], notes))
        for key, parameter in zip(group["params"], live["params"], strict=True):
            state = saved["state"].get(key, {})
            state = {name: value for name, value in state.items() if name not in _FOREIGN_STATE}
            if state:
                states[parameter] = fitted_state(parameter, state, owned.get(parameter, {}))
    limit = loaded[0]["max_grad_norm"]
    for group in loaded:
        if group["max_grad_norm"] != limit:
            notes.append(f"max_grad_norm differs between groups, and the first's, {limit}, is used")
            group["max_grad_norm"] = limit
    return loaded, states, list(dict.fromkeys(notes))
