"""The general step: it makes state, and adds up norms across devices and ranks between the phases
of the kernel. Call it with grad mode off."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import torch
from torch import Tensor

from opweld import _core
from opweld._errors import ArgumentError, ShapeError
from opweld.torch import _sharding
from opweld.torch._results import Results
from opweld.torch._settings import Group, Job
from opweld.torch._sharding import Spread
from opweld.torch._state import fitted_state, memory_of, refuse_flattened, state_memory

if TYPE_CHECKING:
    from opweld._core import _LambScratch

MEASURE, UPDATE_MOMENTS, APPLY = 1, 2, 4  # ow_lamb_phases

# A group's number; then the weight, its gradient, the moments, and any master weight.
Row: TypeAlias = tuple[Any, ...]


def is_capturing(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_current_stream_capturing()


def refuse_if_capturing(device: torch.device) -> None:
    """What is set up during a capture would be set up again by every replay."""
    if is_capturing(device):
        raise ArgumentError(
            "Lamb has something to set up, which a CUDA graph must not capture; take a step first, "
            "and from then on change lr only in place"
        )


def _send(value: Any, device: torch.device) -> Any:
    # A scalar on the host serves any device.
    return value.to(device) if isinstance(value, Tensor) and value.is_cuda else value


@dataclass
class _Batch:
    """The work of one device. Parameters that are spread alike are next to each other."""

    job: Job
    progress: Tensor
    results: Results
    members: list[tuple[int, Tensor]]  # with the number of the group
    spans: list[tuple[Spread, slice]]
    rows: list[Row]


class PhasedStep:
    def __init__(
        self,
        scratch: _LambScratch,
        groups: list[Group],
        states: dict[Tensor, Any],
        job: Job,
        progress: Tensor,
    ) -> None:
        self._scratch, self._states, self._job, self._home = scratch, states, job, progress.device
        self._stepped: dict[int, Tensor] = {}  # by id, which is quicker to hash
        self._new_states: dict[Tensor, Any] = {}  # kept only if the step is not refused
        places: dict[torch.device, dict[Spread, list[tuple[int, Tensor]]]] = {self._home: {}}
        spreads: dict[Any, Spread] = {}
        for number, group in enumerate(groups):
            for parameter in group["params"]:
                refuse_flattened(parameter)
                spread = _sharding.spread_of(parameter, spreads)
                if spread or parameter.grad is not None:
                    place = places.setdefault(memory_of(parameter, "a parameter").device, {})
                    place.setdefault(spread, []).append((number, parameter))
        self._is_spread = any(spreads.values())
        self._batches = [self._batch(progress.to(device), each) for device, each in places.items()]

    def _batch(self, progress: Tensor, place: dict[Spread, list[tuple[int, Tensor]]]) -> _Batch:
        members: list[tuple[int, Tensor]] = []
        spans = []
        for spread, alike in place.items():
            spans.append((spread, slice(len(members), len(members) + len(alike))))
            members += alike
        job, device = self._job, progress.device
        job = Job(
            tuple((_send(lr, device), *rest) for lr, *rest in job.settings),
            job.max_grad_norm,
            _send(job.grad_scale, device),
            _send(job.found_inf, device),
        )
        # With no gradient, a shard is an empty row: every rank must send as many sums.
        nothing = (torch.empty(0, dtype=torch.float32, device=device),) * 4
        rows = [
            (number, *nothing) if each.grad is None else self._row(number, each, each.grad)
            for number, each in members
        ]
        return _Batch(job, progress, Results(len(members), device), members, spans, rows)

    def _row(self, number: int, parameter: Tensor, gradient: Tensor) -> Row:
        gradient = _sharding.placed_like(gradient, parameter, "a gradient")
        gradient = memory_of(_sharding.local_part(gradient).resolve_neg(), "a gradient")
        weight, state = _sharding.local_part(parameter), self._states.get(parameter, {})
        kept = state_memory(weight, state)
        if kept is None:
            refuse_if_capturing(weight.device)
            state = self._new_states[parameter] = fitted_state(parameter, state, state)
            kept = state_memory(weight, state)
        if kept is None:
            raise ShapeError("a parameter's shard does not have the shape of its state's")
        self._stepped[id(parameter)] = parameter
        return (number, weight, gradient, *kept)

    def _run(self, phases: int) -> None:
        for each in self._batches:
            values = each.results.values
            _core.lamb_phases(self._scratch, each.job, each.progress, values, each.rows, phases)

    def _agree_on_gradients(self) -> None:
        """Sums the gradients' squares over shards. A shard that has no gradient, of a tensor that
        has one elsewhere, gets zeros, as it would have in the whole tensor."""
        vectors, doubts = [], []
        for batch in self._batches:
            squares = batch.results.gradient_squares
            present = torch.ones_like(squares)
            absent = [k for k, (_, each) in enumerate(batch.members) if each.grad is None]
            for k in absent:
                present[k].zero_()
            doubts.append(
                (batch, present, [k for k in absent if batch.members[k][1].requires_grad])
            )
            vectors += [
                (how, each[span]) for how, span in batch.spans for each in (squares, present)
            ]
        _sharding.sum_over_meshes(vectors)
        for batch, present, absent in doubts:
            batch.results.total_gradient_squares.copy_(batch.results.gradient_squares.sum())
            elsewhere = present.tolist() if absent else []  # this waits for the device
            for k in absent:
                if elsewhere[k]:
                    number, parameter = batch.members[k]
                    batch.rows[k] = self._row(number, parameter, torch.zeros_like(parameter))

    def _agree_on_total(self, clip_group: Any) -> None:
        totals = [batch.results.total_gradient_squares for batch in self._batches]
        total = torch.cat([each.to(self._home) for each in totals]).sum(0, keepdim=True)
        if clip_group is not None:
            scale = self._batches[0].job.grad_scale  # each rank's scaler goes its own way
            squared = 1 if scale is None else torch.as_tensor(scale).reshape(()).double() ** 2
            total /= squared
            _sharding.all_reduce([total], clip_group)
            total *= squared
        for each in totals:
            each.copy_(total)

    def take(self, clip_group: Any) -> list[tuple[list[Tensor | None], Results]]:
        """Gives each device's results, and whose they are."""
        self._run(MEASURE)  # this also checks all devices' arguments before any has changed
        if self._is_spread:
            self._agree_on_gradients()
        if self._job.max_grad_norm:
            self._agree_on_total(clip_group)
        if self._is_spread:
            self._run(UPDATE_MOMENTS)
            _sharding.sum_over_meshes(
                (spread, batch.results.norms[2 * span.start : 2 * span.stop])
                for batch in self._batches
                for spread, span in batch.spans
            )
            self._run(APPLY)
        else:
            self._run(UPDATE_MOMENTS | APPLY)
        self._states.update(self._new_states)
        # A DTensor has a version counter apart from its local tensor's.
        torch.autograd.graph.increment_version(
            [*filter(_sharding.is_dtensor, self._stepped.values())]
        )
        return [
            ([self._stepped.get(id(each)) for _, each in batch.members], batch.results)
            for batch in self._batches
        ]
