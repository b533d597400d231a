"""Seeded inputs that are valid for what the graph does with them."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from enum import IntEnum

import numpy as np

from opweld._arrays import numpy_dtype
from opweld._errors import GraphError, LimitError
from opweld._types import TensorType
from opweld.cli.archives import Array
from opweld.graph import Node, split_edge
from opweld.registry import OPERATORS


class Role(IntEnum):
    """A tensor with several takes the greatest."""

    ANY = 0
    FRACTION = 1  # between 0 and 1: a second moment, a norm, a beta, an epsilon, a rate
    COUNT = 2
    FLAG = 3
    LABELS = 4
    EXTENTS = 5  # axes or a shape, which cannot be made up


def _fractions(*slots: int) -> dict[int, Role]:
    return dict.fromkeys(slots, Role.FRACTION)


_NEXT_MV = _fractions(0, 1, 2, 5, *range(7, 13))
_ROLES: dict[str, dict[int, Role]] = {
    "LambApplyOptimizerAssign": _fractions(1, *range(4, 12)) | {9: Role.COUNT},
    "LambApplyWeightAssign": _fractions(0, 1, 2),
    "LambNextMV": _NEXT_MV,
    "LambNextMVWithDecay": _NEXT_MV,
    "LambNextRight": _fractions(1, 2, 3, 4, 5),
    "LambUpdateWithLr": _fractions(0, 1, 2, 3, 6, 7) | {8: Role.COUNT},
    "LambUpdateWithLrV2": _fractions(0, 1, 2, 5, 6),
    "MultilabelMarginLoss": {1: Role.LABELS},
    "MultilabelMarginLossGrad": {2: Role.LABELS, 3: Role.FLAG},
    "PoissonNllLoss": {1: Role.COUNT},
    **{op: _fractions(0) for op in ("Sqrt", "Rsqrt", "Log", "Reciprocal", "Pow")},
    **{op: _fractions(1) for op in ("RealDiv", "Div")},
}
# A role passes back through copies whole, and through these if it asks only for a sign.
_COPIES = {"Identity", "Cast", "Reshape", "Assign"}
_SIGNED = {"Add", "AddV2", "Adds", "Sub", "Mul", "Muls", "MulNoNan", "RealDiv", "Div", "AssignAdd"}
_SIGNED |= {"FusedMulAdd", "FusedMulAddAdd", "Minimum", "Maximum", "ClipByValue", "Select"}
_SIGNED |= {"SelectV2", "ReduceSum", "ReduceSumD", "ReduceMean", "ReduceMeanD"}


def _find_roles(nodes: Sequence[Node]) -> dict[str | None, Role]:
    roles: dict[str | None, Role] = {}
    for node in reversed(nodes):
        own = dict(_ROLES.get(node.op, {}))
        if node.op == "PoissonNllLoss" and not node.attrs.get("log_input", True):
            own[0] = Role.FRACTION
        wanted = roles.get(node.name, Role.ANY)
        is_square = node.op == "Mul" and len(set(node.data_edges)) == 1
        if node.op not in _COPIES:
            wanted = (
                min(wanted, Role.FRACTION) if node.op in _SIGNED and not is_square else Role.ANY
            )
        ports = OPERATORS[node.op].inputs
        for slot, (edge, port) in enumerate(zip(node.data_edges, ports, strict=False)):
            role = Role.EXTENTS if port.by_value else max(wanted, own.get(slot, Role.ANY))
            source = split_edge(edge)[0]
            roles[source] = max(role, roles.get(source, Role.ANY))
    return roles


def _labels(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    classes = np.arange(shape[-1] if shape else 1)
    rows = rng.permuted(np.broadcast_to(classes, shape or (1,)), axis=-1)
    counts = rng.integers(1, max(len(classes) // 2, 1), (*shape[:-1], 1), endpoint=True)
    return np.where(classes < counts, rows, -1).reshape(shape)


def _draw(rng: np.random.Generator, role: Role, wanted: TensorType) -> Array:
    dtype, shape = wanted
    if role == Role.LABELS:
        return _labels(rng, shape)
    if role == Role.FLAG or dtype == "bool":
        return rng.integers(0, 2, shape)
    if role == Role.COUNT or "int" in dtype:
        return rng.integers(-10 if role == Role.ANY and dtype != "uint8" else 1, 11, shape)
    return rng.uniform(0.1, 0.9, shape) if role == Role.FRACTION else rng.standard_normal(shape)


def make_inputs(
    seed: int, wanted: Mapping[str, TensorType], nodes: Sequence[Node]
) -> dict[str, Array]:
    """`nodes` are those that will run, each after its inputs."""
    roles, arrays = _find_roles(nodes), {}
    for name, declared in wanted.items():
        role = roles.get(name, Role.ANY)
        if role == Role.EXTENTS:
            raise GraphError(f"input '{name}' holds axes or a shape; give it with --inputs")
        # Each input has its own stream, so that giving one does not change the others.
        rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        try:
            arrays[name] = np.array(_draw(rng, role, declared), numpy_dtype(declared.dtype))
        except (ValueError, OverflowError, MemoryError):
            raise LimitError(f"input '{name}' is {declared}, too large to make") from None
    return arrays
