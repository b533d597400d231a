"""DTensors, and sums across ranks."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import torch
import torch.distributed as dist
from torch import Tensor

from opweld._errors import UnsupportedError


class MeshDimension(NamedTuple):
    group: Any  # the ranks along it
    replicated: bool


# How a tensor lies across ranks: empty for one that is whole here.
Spread: TypeAlias = tuple[MeshDimension, ...]


def _is_instance(tensor: Tensor, module: str, name: str) -> bool:
    # These modules are slow to import, and until someone has, there are no such tensors.
    return isinstance(tensor, getattr(sys.modules.get(module), name, ()))


def is_dtensor(tensor: Tensor) -> bool:
    return _is_instance(tensor, "torch.distributed.tensor", "DTensor")


def local_part(tensor: Any) -> Tensor:
    """This rank's part of a DTensor, or any other tensor as it is."""
    tensor = getattr(tensor, "_local_tensor", tensor)  # to_local would make a view each time
    pending = type(tensor) is not Tensor and _is_instance(
        tensor, "torch.distributed._functional_collectives", "AsyncCollectiveTensor"
    )
    local: Tensor = tensor.wait() if pending else tensor
    return local


def placed_like(tensor: Any, parameter: Any, role: str) -> Any:
    """`tensor`, sharded as the parameter is. A plain tensor is taken to be the whole."""
    if not is_dtensor(tensor):
        if not is_dtensor(parameter):
            return tensor
        from torch.distributed.tensor import distribute_tensor

        mesh, placements = parameter.device_mesh, parameter.placements
        return distribute_tensor(tensor.detach(), mesh, placements, src_data_rank=None)
    mesh = tensor.device_mesh
    if not is_dtensor(parameter) or not (
        mesh is parameter.device_mesh or mesh == parameter.device_mesh
    ):
        raise UnsupportedError(f"{role} is a DTensor on a mesh that its parameter is not on")
    if tensor.placements == parameter.placements:
        return tensor
    return tensor.redistribute(placements=parameter.placements)


def spread_of(parameter: Any, known: dict[Any, Spread]) -> Spread:
    """`known` remembers answers, since a model has many parameters and few placements."""
    if not is_dtensor(parameter):
        return ()
    mesh, placements = parameter.device_mesh, parameter.placements
    if (id(mesh), placements) not in known:
        if any(placement.is_partial() for placement in placements):
            raise UnsupportedError("a parameter is placed as Partial; shard or replicate it")
        known[id(mesh), placements] = tuple(
            MeshDimension(mesh.get_group(d), placement.is_replicate())
            for d, placement in enumerate(placements)
            if mesh.size(d) > 1 and mesh.get_coordinate() is not None
        )
    return known[id(mesh), placements]


def all_reduce(tensors: list[Tensor], group: Any) -> None:
    """Sums vectors in place, with one collective."""
    device = tensors[0].device
    if device.type == "cpu" and "cpu:" not in dist.get_backend_config(group):
        device = torch.device("cuda")
    joined = torch.cat([tensor.to(device) for tensor in tensors])
    dist.all_reduce(joined, group=group)
    for tensor, part in zip(tensors, torch.split(joined, [*map(len, tensors)]), strict=True):
        tensor.copy_(part)


def sum_over_meshes(vectors: Iterable[tuple[Spread, Tensor]]) -> None:
    """Turns sums over local parts into sums over whole tensors, in place, with one all-reduce for
    each mesh dimension. Replicas are averaged: they count once, and all see a NaN that one has."""
    by_group: dict[Any, list[Tensor]] = {}
    for spread, vector in vectors:
        for group, replicated in spread:
            by_group.setdefault(group, []).append(vector)
            if replicated:
                vector /= group.size()
    for group, tensors in by_group.items():
        all_reduce(tensors, group)
