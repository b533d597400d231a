"""Compares results with those of a device, and reports where they first part."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from opweld._types import TensorType
from opweld.cli.archives import Array, as_numbers
from opweld.cli.terminal import counted, say, say_table
from opweld.graph import Node, split_edge

# Loose enough for another order of rounding over a few dozen nodes.
_RTOL = {"bfloat16": 6e-2, "float16": 1e-2, "float32": 1e-4, "float64": 1e-10}


class Pair(NamedTuple):
    key: str
    edge: str
    actual: Array
    expected: Array


def _tolerances(nodes: Sequence[Node], types: Mapping[str, list[TensorType]]) -> dict[str, float]:
    """A tensor is as coarse as the coarsest that it was computed from."""
    found: dict[str, float] = {}
    for node in nodes:
        sources = (split_edge(edge)[0] or "" for edge in node.data_edges)
        upstream = [found.get(name, 0.0) for name in sources]
        found[node.name] = max([0.0, *upstream, *(_RTOL.get(t.dtype, 0) for t in types[node.name])])
    return found


def _measure(pair: Pair, rtol: float, atol: float | None) -> tuple[list[str], bool]:
    """The cells for the largest errors and the verdict, and whether the two differ."""
    actual, expected = pair.actual, as_numbers(pair.key, pair.expected, pair.actual.dtype.name)
    if actual.shape != expected.shape and not actual.size == expected.size == 1:
        return ["", "", f"differs: the expected shape is {list(expected.shape)}"], True
    ours, theirs = actual.astype(np.float64).ravel(), expected.astype(np.float64).ravel()
    with np.errstate(all="ignore"):
        same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        error, size = np.where(same, 0, np.abs(ours - theirs)), np.abs(theirs)
        relative = np.where(same, 0, error / size)
        if "float" in actual.dtype.name:
            # Sums cancel, so a small element may carry the rounding error of a typical one.
            sizes = size[np.isfinite(size)]
            typical = np.median(sizes) if sizes.size else 0
            bound = rtol * size + (rtol * typical if atol is None else atol)
            wrong = ~(same | (np.isfinite(error) & (error <= bound)))
        else:
            wrong = actual.ravel() != expected.ravel()
    verdict = "ok"
    if wrong.any():
        first = int(wrong.argmax())
        index = [int(each) for each in np.unravel_index(first, actual.shape)]
        verdict = f"differs in {wrong.sum()} of {wrong.size}: "
        verdict += f"{ours[first]:.7g} at {index}, expected {theirs[first]:.7g}"
    return [f"{error.max(initial=0):.2e}", f"{relative.max(initial=0):.2e}", verdict], wrong.any()


def report_differences(
    pairs: Sequence[Pair],
    nodes: Sequence[Node],
    types: Mapping[str, list[TensorType]],
    rtol: float | None,
    atol: float | None,
) -> bool:
    """Prints a row for each pair, in the order of `nodes`. Tells whether any differs."""
    position = {node.name: k for k, node in enumerate(nodes)}
    tolerances = _tolerances(nodes, types)
    rows = [["name", "tensor", "type", "max error", "max relative", ""]]
    differing = []
    for pair in sorted(pairs, key=lambda pair: position.get(split_edge(pair.edge)[0] or "", -1)):
        name = split_edge(pair.edge)[0] or ""
        default = max(tolerances.get(name, 0), _RTOL.get(pair.actual.dtype.name, 0))
        cells, differs = _measure(pair, default if rtol is None else rtol, atol)
        found = TensorType(pair.actual.dtype.name, pair.actual.shape)
        rows.append([pair.key, pair.edge, str(found), *cells])
        if differs:
            differing.append(name)
    say_table(rows)
    compared = counted(len(pairs), "tensor")
    if differing:
        say(
            f"{len(differing)} of {compared} wrong; the first node that differs is '{differing[0]}'"
        )
    else:
        say(f"{compared} as expected")
    return bool(differing)
