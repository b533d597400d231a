"""Graphs: building, checking, planning and running. The work is done in C."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from opweld import _core
from opweld._errors import ArgumentError, GraphError
from opweld._types import TensorType, as_type
from opweld.registry import OPERATORS

if TYPE_CHECKING:
    from os import PathLike

    from opweld._core import _Edge, _Recipe, _Runner

INPUT_OPS = ("Data", "RefData")
FED_OPS = (*INPUT_OPS, "Variable")
CONSTANT_OPS = ("Const", "Constant")
Severity = Literal["fault", "warning", "unverified"]
_SEVERITIES: tuple[Severity, ...] = ("fault", "warning", "unverified")


class Node(NamedTuple):
    """An input is "name:k", or "name" for output 0; "name:-1" is a control edge, and "" is
    unconnected. `types` is what is known of the outputs beforehand: it defines those of a Data,
    RefData or Variable node and of an unknown operator, and `check` compares it for the others.

    A Const's `value` is an array or a number, or else a (dtype, shape) pair if its data is to be
    fed. A Variable's `value` is its initial state.
    """

    name: str
    op: str
    inputs: Sequence[str] = ()
    attrs: Mapping[str, Any] = {}
    types: Sequence[tuple[Any, Sequence[int]]] = ()

    @property
    def data_edges(self) -> list[str]:
        """The inputs without the control edges: one for each port."""
        return [edge for edge in self.inputs if split_edge(edge)[1] >= 0]


class Finding(NamedTuple):
    severity: Severity
    node: str
    message: str


class Group(NamedTuple):
    """Nodes that pass over memory together, and how many tensors they read and write."""

    nodes: list[str]
    shape: tuple[int, ...]
    reads: int
    writes: int
    joins_bands: bool  # it takes each band of rows from the group before, still in the cache


class Plan(NamedTuple):
    groups: list[Group]
    intermediate_bytes: int
    updated: list[str]  # the inputs that a run changes in place

    def __str__(self) -> str:
        lines = [
            f"{number:4}  over {list(group.shape)}"
            + (f", in bands with {number - 1}" if group.joins_bands else "")
            + f", reads {group.reads}, writes {group.writes}: {', '.join(group.nodes)}"
            for number, group in enumerate(self.groups)
        ]
        return "\n".join([*lines, f"{self.intermediate_bytes} bytes of intermediates"])


def split_edge(text: str) -> _Edge:
    """The node and the output that "name:k" or "name" stands for."""
    name, colon, output = text.rpartition(":")
    if colon and len(output) < 10 and (output == "-1" or (output.isascii() and output.isdigit())):
        return name, int(output)
    return text or None, 0


def type_at(edge: str, types: Mapping[str, Sequence[TensorType]]) -> TensorType:
    """Looks an edge up in what `infer` or `check` gave."""
    name, k = split_edge(edge)
    outputs = types.get(name or "", ())
    return outputs[k] if 0 <= k < len(outputs) else TensorType("unknown", (-2,))


def _gpu_index(device: str | None) -> int:
    kind, index = split_edge(str(device or "cpu"))
    if kind not in ("cpu", "cuda") or index < 0:
        raise ArgumentError(f"device is {device!r}; it must be 'cpu', 'cuda' or 'cuda:N'")
    return index if kind == "cuda" else -1


class Graph:
    """Nodes in any order. The inputs of the NetOutput node, or else `outputs`, are the results."""

    def __init__(self, nodes: Iterable[Node], outputs: Sequence[str] | None = None) -> None:
        results = [] if outputs is None else [Node("NetOutput", "NetOutput", tuple(outputs))]
        self.nodes: tuple[Node, ...] = (*nodes, *results)
        # One at a time: a list of so many containers would keep the garbage collector busy.
        self._native = _core.graph_create(
            (
                node.name,
                node.op,
                tuple(map(split_edge, node.inputs)),
                dict(node.attrs),
                tuple(map(as_type, node.types)),
            )
            for node in self.nodes
        )
        #: The state of the Variable nodes, which runs update and you may replace.
        self.variables: dict[str, Any] = {
            node.name: node.attrs["value"].copy()
            for node in self.nodes
            if node.op == "Variable" and hasattr(node.attrs.get("value"), "copy")
        }
        self._runners: dict[tuple[Any, ...], _Runner] = {}

    @functools.cached_property
    def inputs(self) -> list[str]:
        """The names of the Data and RefData nodes, in the order of their `index`."""
        nodes = [node for node in self.nodes if node.op in INPUT_OPS]
        if all(isinstance(node.attrs.get("index"), int) for node in nodes):
            nodes.sort(key=lambda node: node.attrs["index"])
        return [node.name for node in nodes]

    @functools.cached_property
    def outputs(self) -> list[str]:
        """The edges that a run gives, in order."""
        return [edge for node in self.nodes if node.op == "NetOutput" for edge in node.data_edges]

    def infer(self) -> dict[str, list[TensorType]]:
        """The types of every node's outputs. It raises at the first fault."""
        _core.graph_infer(self._native)
        return self._types()

    def check(self) -> tuple[list[Finding], dict[str, list[TensorType]]]:
        """All that is wrong, doubtful or unverified; and the types, as far as they are known."""
        found = _core.graph_check(self._native)
        return [Finding(_SEVERITIES[level], *rest) for level, *rest in found], self._types()

    def plan(
        self,
        inputs: Mapping[str, Any] | None = None,
        *,
        fetch: Sequence[str] | None = None,
        fuse: bool = True,
    ) -> Plan:
        """The groups that `run` would make, to print. Inputs may be (dtype, shape) pairs, and are
        needed only where the graph leaves an extent unknown."""
        if inputs is None:
            _core.graph_check(self._native)
            fed = [node.name for node in self.nodes if node.op in FED_OPS]
            inputs = {name: _core.graph_types(self._native, name)[0] for name in fed}
        feeds = {**self.variables, **inputs}
        names = tuple(feeds)
        groups, size, updated = _core.graph_plan(
            self._recipe(names, fetch, fuse), tuple(map(as_type, feeds.values()))
        )
        return Plan([Group(*group) for group in groups], size, [names[k] for k in updated])

    def run(
        self,
        inputs: Mapping[str, Any] | Sequence[Any] = (),
        *,
        fetch: Sequence[str] | None = None,
        out: Sequence[Any] | None = None,
        fuse: bool = True,
        device: str | None = None,
    ) -> list[Any]:
        """Runs the graph and gives its outputs. Inputs that it writes in place are updated.

        Inputs go by position, or by name, where "node:k" replaces any tensor. With `fetch`, only
        the nodes needed for those tensors run. The work is done where the inputs are; `device`
        takes inputs on the host to a GPU and back.
        """
        if not isinstance(inputs, Mapping):
            if len(inputs) not in (0, len(self.inputs)):
                raise GraphError(f"the graph takes {len(self.inputs)} inputs, not {len(inputs)}")
            inputs = dict(zip(self.inputs, inputs, strict=False))
        feeds = {**self.variables, **inputs} if self.variables else inputs
        names = tuple(feeds)
        key = (names, None if fetch is None else tuple(fetch), fuse)
        runner = self._runners.get(key)
        if runner is None:
            recipe = self._recipe(names, fetch, fuse)
            runner = self._runners[key] = _core.make_runner(lambda _: (recipe, None), names)
        gpu = -1 if device is None else _gpu_index(device)
        return runner(tuple(feeds.values()), None if out is None else tuple(out), gpu)[0]

    def save(self, path: str | PathLike[str]) -> None:
        """Writes GE IR, as text (.txt) or binary (.air), with the inferred types filled in."""
        from opweld.files import save

        save(self, path)

    def edge(self, text: str) -> _Edge:
        """As `split_edge`, but a node's own name may end in a colon and a number."""
        return (text, 0) if text in self._by_name else split_edge(text)

    def needed(self, fed: Iterable[str] = (), fetch: Sequence[str] | None = None) -> list[Node]:
        """The nodes that a run depends on, short of the tensors fed; each after its inputs."""
        cut = set(map(self.edge, fed))
        # A control edge still makes a node run, unless there is nothing to it but the tensor fed.
        sources = {node.name for node in self.nodes if node.op in (*FED_OPS, *CONSTANT_OPS)}
        cut |= {(name, -1) for name, _ in cut if name in sources}
        roots = self._side_effects if fetch is None else fetch
        pending: list[_Edge | Node] = [self.edge(text) for text in reversed(roots)]
        order, seen = [], set()
        while pending:
            top = pending.pop()
            if isinstance(top, Node):
                order.append(top)
            elif top not in cut and top[0] not in seen and top[0] in self._by_name:
                seen.add(top[0])
                node = self._by_name[top[0]]
                pending += [node, *map(split_edge, reversed(node.inputs))]
        return order

    @functools.cached_property
    def _side_effects(self) -> list[str]:
        """Control edges to the nodes that a whole run never prunes."""
        kept = {"NetOutput", *(op.name for op in OPERATORS.values() if op.in_place)}
        return [f"{node.name}:-1" for node in self.nodes if node.op in kept]

    @functools.cached_property
    def _by_name(self) -> dict[str | None, Node]:
        return {node.name: node for node in self.nodes}

    def _types(self) -> dict[str, list[TensorType]]:
        return {
            node.name: [TensorType(*each) for each in _core.graph_types(self._native, node.name)]
            for node in self.nodes
        }

    def _recipe(self, fed: Iterable[str], fetch: Sequence[str] | None, fuse: bool) -> _Recipe:
        if isinstance(fetch, str):
            raise ArgumentError(f"fetch must be a list, such as [{fetch!r}]")
        fetched = None if fetch is None else tuple(map(self.edge, fetch))
        return self._native, tuple(map(self.edge, fed)), fetched, not fuse
