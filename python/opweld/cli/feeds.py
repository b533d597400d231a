"""Works out what a run is fed: what --inputs gives, and what is still lacking."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Mapping

from opweld._errors import GraphError, ShapeError
from opweld._types import TensorType
from opweld.cli.archives import Array, converted, read_archive
from opweld.files import FileGraph
from opweld.graph import FED_OPS, Graph, type_at

Types = Mapping[str, list[TensorType]]
DEFAULT_EXTENT = 4


def tensor_named(graph: Graph, types: Types, text: str) -> str | None:
    """The "node:k" that a user's name for a tensor stands for, if there is one."""
    name, k = graph.edge(text)
    return f"{name}:{k}" if 0 <= k < len(types.get(name or "", ())) else None


def is_result_name(key: str) -> bool:
    return re.fullmatch(r"out\d{1,9}|after_.+", key, re.DOTALL | re.ASCII) is not None


def read_feeds(graph: FileGraph, types: Types, options: Namespace) -> dict[str, Array]:
    """The given arrays and the variables, by "node:k". It refuses a run that cannot be made."""
    for text in options.fetch or ():
        if not tensor_named(graph, types, text):
            raise GraphError(f"--fetch: the graph has no tensor '{text}'")
    given: dict[str, Array] = {}
    for key, array in (read_archive(options.inputs) if options.inputs else {}).items():
        edge = tensor_named(graph, types, key)
        if edge in given:
            raise GraphError(f"{options.inputs}: it has two arrays for '{edge}'")
        if edge:
            given[edge] = converted(key, array, type_at(edge, types).dtype)
        elif not is_result_name(key):  # one file may hold both inputs and results
            inputs = ", ".join(graph.inputs[:20]) + ", ..." * (len(graph.inputs) > 20)
            raise GraphError(f"{options.inputs}: '{key}' is no tensor; the inputs are {inputs}")
    graph.require_runnable(given, options.fetch)
    state, graph.variables = graph.variables, {}  # from here on they are feeds like any other
    return {f"{name}:0": array for name, array in state.items()} | given


def lacking_inputs(
    graph: Graph, types: Types, given: Mapping[str, Array], fetch: list[str] | None
) -> dict[str, TensorType]:
    nodes = graph.needed(given, fetch)
    return {node.name: types[node.name][0] for node in nodes if node.op in FED_OPS}


def choose_extent(types: Types, given: Mapping[str, Array], extent: int | None) -> int:
    """Unless the user chose one, it follows the given inputs, so that batch sizes agree."""
    seen = (
        actual
        for edge, array in given.items()
        for declared, actual in zip(type_at(edge, types).shape, array.shape, strict=False)
        if declared == -1
    )
    return next(seen, DEFAULT_EXTENT) if extent is None else extent


def with_extent(name: str, declared: TensorType, extent: int) -> TensorType:
    if declared.dtype == "unknown" or declared.shape == (-2,):
        raise ShapeError(f"input '{name}' is {declared}, so it must be given with --inputs")
    return declared._replace(shape=tuple(extent if each < 0 else each for each in declared.shape))
