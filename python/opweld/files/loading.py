"""`load`, and the graph that it gives."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from opweld._errors import GraphError, LimitError, UnsupportedError
from opweld._types import TensorType
from opweld.files import tensors
from opweld.files.containers import read_model
from opweld.files.disk import PathLike, naming, real_folder
from opweld.files.nodes import NodeReader, data_edges, is_compiled
from opweld.files.schema import Message
from opweld.graph import CONSTANT_OPS, Finding, Graph, Node, split_edge, type_at
from opweld.registry import OPERATORS

if TYPE_CHECKING:
    from opweld._core import _Recipe

MAX_NODES = 1 << 20  # the C library's limit, applied before the time is spent


def load(path: PathLike) -> FileGraph:
    """Reads GE IR as text or .air, the graph in an .om, a model as JSON, or `atc --singleop` JSON.

    The content tells which it is. A graph with faults loads, so that `check` can list them.
    """
    with naming(path):
        return FileGraph(read_model(Path(path)), real_folder(path))


class FileGraph(Graph):
    """A graph that keeps its file's ModelDef, for what nodes leave out and for `save`."""

    def __init__(self, model: Message, folder: Path) -> None:
        self.model, self.folder = model, folder
        graph = model.graph[0]
        if len(graph.op) > MAX_NODES:
            raise LimitError(f"it has {len(graph.op)} nodes; the limit is {MAX_NODES}")
        reader = NodeReader(graph, folder)
        has_results = any(node.op == "NetOutput" for node in reader.nodes)
        super().__init__(reader.nodes, None if has_results else list(graph.output) or None)
        self._findings, self._obstacles = reader.findings, reader.obstacles
        if not has_results and not graph.output:
            doubt = "the graph has no NetOutput node and no `output`; is the file cut short?"
            self._findings.append(Finding("warning", graph.op[-1].name, doubt))

    def infer(self) -> dict[str, list[TensorType]]:
        for finding in self._findings:
            if finding.severity == "fault":
                raise GraphError(finding.message)
        return super().infer()

    def check(self) -> tuple[list[Finding], dict[str, list[TensorType]]]:
        findings, types = super().check()
        findings += [
            *self._findings,
            *self._compare_inputs(types),
            *self._missing_descriptors(types),
        ]
        position = {node.name: k for k, node in enumerate(self.nodes)}
        return sorted(findings, key=lambda finding: position.get(finding.node, 0)), types

    def storage(self) -> dict[str, str]:
        """For each "node:k" that has one: its device layout, or its dtype that opweld lacks."""
        notes = {
            f"{op.name}:{k}": tensors.foreign_dtype(tensors.ge_dtype(desc))
            or tensors.device_layout(desc)
            for op in self.model.graph[0].op
            for k, desc in enumerate(op.output_desc)
        }
        return {edge: note for edge, note in notes.items() if note}

    def _compare_inputs(self, types: dict[str, list[TensorType]]) -> Iterator[Finding]:
        """The C library compares the outputs' descriptors, and this the inputs'."""
        at_source = {
            node.name: [TensorType(d, tuple(s)) for d, s in node.types] for node in self.nodes
        }
        for op in self.model.graph[0].op:
            ports = OPERATORS[op.type].inputs if op.type in OPERATORS else []
            for slot, (edge, desc) in enumerate(zip(data_edges(op), op.input_desc, strict=False)):
                recorded = tensors.recorded_type(desc, trusted=is_compiled(op))
                actual = type_at(edge, types)
                if is_compiled(op) and math.prod(recorded.shape) == math.prod(actual.shape):
                    recorded = recorded._replace(shape=actual.shape)  # a Reshape was removed
                is_copy = recorded == type_at(edge, at_source)  # and so reported there
                if not is_copy and tensors.merged(recorded, actual) is None:
                    port = f"'{ports[slot].name}'" if slot < len(ports) else slot
                    message = f"input {port} is recorded as {recorded}, but '{edge}' is {actual}"
                    yield Finding("fault", op.name, f"node '{op.name}': {op.type}: {message}")

    def _missing_descriptors(self, types: dict[str, list[TensorType]]) -> Iterator[Finding]:
        ops = self.model.graph[0].op
        described = {op.name: len(op.output_desc) for op in ops}
        lacking = [
            op.name
            for op in ops
            for slot, (name, k) in enumerate(map(split_edge, data_edges(op)))
            if name and name in described and k < len(types[name])
            if slot >= len(op.input_desc) or k >= described[name]
        ]
        if lacking:
            message = f"GE needs a descriptor at both ends of an edge, and {len(lacking)} lack one"
            yield Finding(
                "warning", lacking[0], f"node '{lacking[0]}': {message}; `save` adds them"
            )

    def require_runnable(self, fed: Iterable[str], fetch: Sequence[str] | None) -> None:
        """Names at once all that stands in the way of a run, other than missing inputs."""
        ops = self.model.graph[0].op
        for node, op in zip(self.nodes, ops, strict=False):
            if node.name != op.name:  # no edge can tell the two apart
                raise GraphError(f"two nodes are named '{op.name}'")
        if fetch is None:
            # An operator that opweld lacks may write in place too, and that is never pruned.
            writers = [f"{op.name}:-1" for op in ops if _writes_in_place(op)]
            fetch = [*self._side_effects, *writers]
        causes: dict[str, list[str]] = {}
        for node in self.needed(fed, fetch):
            if cause := self._obstacle(node):
                causes.setdefault(cause, []).append(node.name)
        if causes:
            listed = [
                f"{cause} (node '{first}'{f' and {len(others)} more' if others else ''})"
                for cause, (first, *others) in causes.items()
            ]
            raise UnsupportedError("opweld cannot run " + "; ".join(listed))

    def _obstacle(self, node: Node) -> str | None:
        if node.op not in OPERATORS:
            return f"the operator {node.op}"
        if node.name in self._obstacles:
            return self._obstacles[node.name]
        if node.op in CONSTANT_OPS and isinstance(node.attrs["value"], TensorType):
            return "a constant whose data was stripped, unless it is given as an input"
        return None

    def _recipe(self, fed: Iterable[str], fetch: Sequence[str] | None, fuse: bool) -> _Recipe:
        recipe = super()._recipe(fed, fetch, fuse)
        self.require_runnable(fed, fetch)
        return recipe


def _writes_in_place(op: Message) -> bool:
    inputs = {desc.name for desc in op.input_desc}
    return op.type not in OPERATORS and any(d.name and d.name in inputs for d in op.output_desc)
