"""What the kernel writes besides weights and state. It all stays in the device's memory, so that
the host need not wait, and a captured graph keeps it up to date."""

from __future__ import annotations

import torch
from torch import Tensor

from opweld.torch._settings import Group, as_number

# The first fields of ow_lamb_progress, under their names in a parameter group.
COUNTS = ("step", "skipped_steps")


def _zeros(device: torch.device, *shape: int) -> Tensor:
    return torch.zeros(shape, dtype=torch.float64, device=device)


class Results:
    """Sums and ratios, with room for `capacity` parameters."""

    def __init__(self, capacity: int, device: torch.device) -> None:
        self.capacity = capacity
        self.values = _zeros(device, 1 + 4 * capacity)
        self.total_gradient_squares, self.gradient_squares, self.norms, self.trust_ratios = (
            torch.split(self.values, [1, capacity, 2 * capacity, capacity])
        )


class Progress:
    """An ow_lamb_progress for each group. The groups' counts become views of it. Whoever puts
    something else there, as a loader does, has set the count."""

    def __init__(self, groups: list[Group], device: torch.device) -> None:
        self.device = device
        self.values = _zeros(device, len(groups), 3)
        self.values[:, 2] = torch.nan
        self._views = [(row[0], row[1]) for row in self.values]
        self.gradient_norm = self.values[0, 2]
        self._rates = _zeros(device, len(groups)).unbind()

    def fits(self, groups: list[Group], device: torch.device) -> bool:
        return len(groups) == len(self._views) and device == self.device

    def _is_foreign_rate(self, group: Group) -> bool:
        lr = group["lr"]
        return group["capturable"] and not (isinstance(lr, Tensor) and lr.device == self.device)

    def is_current(self, groups: list[Group]) -> bool:
        return len(groups) == len(self._views) and all(
            group.get("step") is step
            and group.get("skipped_steps") is skipped
            and not self._is_foreign_rate(group)
            for group, (step, skipped) in zip(groups, self._views, strict=True)
        )

    def adopt(self, groups: list[Group]) -> None:
        """Takes over the groups' counts, and the lr of those that a graph may capture."""
        moves = [
            (group, name, view)
            for group, views in zip(groups, self._views, strict=True)
            for name, view in zip(COUNTS, views, strict=True)
            if group.get(name) is not view
        ]
        moves += [
            (group, "lr", rate)
            for group, rate in zip(groups, self._rates, strict=True)
            if self._is_foreign_rate(group)
        ]
        # All are read before any is written, in case groups have changed places.
        numbers = [as_number(name, group.get(name, 0)) for group, name, _ in moves]
        for (group, name, view), number in zip(moves, numbers, strict=True):
            group[name] = view.fill_(number)
