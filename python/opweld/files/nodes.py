"""Turns the OpDefs of a graph into Nodes, and notes what the C library cannot see in those."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import Any

from opweld._errors import FileError
from opweld._types import TensorType
from opweld.files import attributes, tensors
from opweld.files.disk import naming, regular_size
from opweld.files.schema import Message
from opweld.files.tensors import ANY_SHAPE, UNKNOWN, attr_of, device_layout, recorded_type
from opweld.graph import CONSTANT_OPS, FED_OPS, Finding, Node, Severity, split_edge
from opweld.registry import OPERATORS

# The compiler adds these to order its streams and to clear memory. They compute nothing.
_SCHEDULING_OPS = ("Send", "Recv", "AtomicAddrClean")
_OTHER_INTEGERS = {"int8", "uint8", "int16", "int64"}


def is_compiled(op: Message) -> bool:
    """Whether the node has been given its place in memory, so that its descriptors are final."""
    return bool(op.input_i or op.output_i)


def data_edges(op: Message) -> list[str]:
    """One for each input slot."""
    return [edge if ":" in edge else "" for edge in op.input if split_edge(edge)[1] >= 0]


class NodeReader:
    def __init__(self, graph: Message, folder: Path) -> None:
        self.findings: list[Finding] = []
        #: Why a node cannot run, where its operator does not tell.
        self.obstacles: dict[str, str] = {}
        self._folder = folder
        self._ops: dict[str, Message] = {}
        for op in graph.op:
            self._ops.setdefault(op.name, op)
        self._seen: set[str] = set()
        self.nodes = [self._read(op, position) for position, op in enumerate(graph.op)]

    def _report(self, severity: Severity, op: Message, message: str) -> None:
        self.findings.append(Finding(severity, op.name, f"node '{op.name}': {op.type}: {message}"))

    def _read(self, op: Message, position: int) -> Node:
        if not op.name or not op.type:
            raise FileError(f"node {position} ('{op.name}') must have a name and a type")
        name = op.name
        if name in self._seen:
            self._report("fault", op, "an earlier node has the same name")
            name = f"{name} (node {position})"
        self._seen.add(name)
        kind = self._operator(op)
        trusted = is_compiled(op) or kind in (*FED_OPS, *CONSTANT_OPS)
        types = [
            self._valid(op, f"output {k}", recorded_type(desc, trusted=trusted))
            for k, desc in enumerate(op.output_desc if kind != "NetOutput" else ())
        ]
        if kind in FED_OPS and not types:
            types = [recorded_type(op.input_desc[0], trusted=True) if op.input_desc else UNKNOWN]
        self._note_storage(op)
        attrs = self._attributes(op, kind, types[0] if types else UNKNOWN)
        return Node(name, kind, self._edges(op, kind), attrs, types)

    def _valid(self, op: Message, port: str, found: TensorType) -> TensorType:
        if found.shape == ANY_SHAPE or min(found.shape, default=0) >= -1:
            return found
        self._report("fault", op, f"{port} is recorded as {found}; no extent may be below -1")
        return TensorType(found.dtype, ANY_SHAPE)

    def _operator(self, op: Message) -> str:
        """Where a node is not what its type's rules describe, it gets a type that has no rules."""
        kind: str = op.type
        if kind == "FileConstant":
            return "Const"
        if kind in _SCHEDULING_OPS and not op.output_desc and not data_edges(op):
            return "NoOp"
        if kind not in OPERATORS or not OPERATORS[kind].callable:
            return kind
        variant = self._variant(op)
        return f"{kind} {variant}" if variant else kind

    def _variant(self, op: Message) -> str | None:
        described = OPERATORS[op.type]
        scope, target = attr_of(op, "fusion_scope"), attr_of(op, "dst_type")
        if scope is not None and scope.i >= 0:  # a fused kernel keeps the type of its first node
            return "fused by the compiler"
        layouts = self._layouts(op)
        if layouts and not described.broadcasts:  # its axes would be those of the tiles
            return f"in {layouts[0]}"
        if target and (dtype := tensors.foreign_dtype(tensors.attr_dtype(target.i or target.dt))):
            return f"to {dtype}"
        sources = [self._source(edge) for edge in data_edges(op)]
        if is_compiled(op) and any(map(_is_reshaped, sources, op.input_desc)):
            return "after a Reshape that the compiler removed"
        # GE's plain arithmetic takes more integer dtypes than opweld's.
        ports = zip(described.inputs, sources, strict=False)
        shared = [pair for pair in ports if not pair[0].own_dtype]
        dtypes = {recorded_type(desc).dtype for _, desc in shared if desc} - {"unknown"}
        taken = shared[0][0].dtypes if shared else []
        general = "int32" in taken and not op.type.startswith("FusedMulAdd")
        if general and len(dtypes) == 1 and dtypes <= _OTHER_INTEGERS - set(taken):
            return f"on {dtypes.pop()}"
        return None

    def _source(self, edge: str) -> Message | None:
        """The descriptor at the start of an edge."""
        name, k = split_edge(edge)
        descs = self._ops[name].output_desc if name in self._ops else ()
        return descs[k] if k < len(descs) else None

    def _layouts(self, op: Message) -> list[str]:
        descs = [*filter(None, map(self._source, data_edges(op))), *op.input_desc, *op.output_desc]
        return list(filter(None, map(device_layout, descs)))

    def _note_storage(self, op: Message) -> None:
        if op.type in OPERATORS and (layouts := self._layouts(op)):
            self.obstacles[op.name] = f"the device layout {layouts[0]}"
        for desc in op.output_desc:
            if (layout := device_layout(desc)) and not tensors.is_known_layout(layout):
                self._report(
                    "warning", op, f"'{layout}' is no known layout, so it is taken as tiled"
                )
            if dtype := tensors.foreign_dtype(tensors.ge_dtype(desc)):
                self.obstacles[op.name] = f"the dtype {dtype}"

    def _edges(self, op: Message, kind: str) -> list[str]:
        for edge in op.input:
            if edge and ":" not in edge:
                hint = f"GE takes the input '{edge}' as unconnected; write '{edge}:0'"
                self._report("fault" if kind == "NetOutput" else "warning", op, hint)
        edges = data_edges(op)
        if kind in OPERATORS and kind != "NetOutput":
            needed = len(OPERATORS[kind].inputs) if OPERATORS[kind].callable else 0
            while len(edges) > needed and not edges[-1]:  # optional inputs, left out
                edges.pop()
        return edges + [edge for edge in op.input if split_edge(edge)[1] < 0]

    def _attributes(self, op: Message, kind: str, recorded: TensorType) -> dict[str, Any]:
        if op.type == "FileConstant":
            return {"value": self._file_constant(op, recorded)}
        if kind not in OPERATORS:
            return {}
        attrs: dict[str, Any] = {"value": recorded} if kind in CONSTANT_OPS else {}
        for name in attributes.meant_for(OPERATORS[kind], op):
            attr = op.attr[name]
            if name == "value" and not OPERATORS[kind].callable:
                value = self._tensor(op, attr.t) if attr.HasField("t") else None
            else:
                value = attributes.plain_value(attr)
            if value is None:
                held = attr.WhichOneof("value") or "nothing"
                self._refuse(op, f"attribute '{name}' holds `{held}`, which is of no use to it")
            elif kind != "Variable" or not isinstance(value, TensorType):
                attrs[name] = value
        return attrs

    def _refuse(self, op: Message, message: str) -> None:
        self._report("fault", op, message)
        self.obstacles[op.name] = message

    def _tensor(self, op: Message, tensor: Message) -> Any:
        """An array, or only its type if the data is absent or of no use."""
        found = recorded_type(tensor.desc, trusted=True)
        if device_layout(tensor.desc):
            return self._valid(op, "its value", found)
        found = self._valid(op, "its value", found._replace(shape=tuple(tensor.desc.shape.dim)))
        data = tensor.data
        stripped = not data and 0 not in found.shape
        return found if stripped or not self._fits(op, found, len(data)) else _array(data, found)

    def _fits(self, op: Message, found: TensorType, size: int) -> bool:
        from opweld._arrays import numpy_dtype

        if found.dtype == "unknown":
            return False
        needed = math.prod(found.shape) * numpy_dtype(found.dtype).itemsize
        if size != needed or min(found.shape, default=0) < 0:
            self._refuse(op, f"its value has {size} bytes of data, which is wrong for {found}")
            return False
        return True

    def _file_constant(self, op: Message, recorded: TensorType) -> Any:
        code, shape, given = (attr_of(op, name) for name in ("dtype", "shape", "file_path"))
        dtype = tensors.our_dtype(tensors.attr_dtype(code.dt or code.i)) if code else recorded.dtype
        extents = tuple(shape.list.i) if shape else recorded.shape
        found = self._valid(op, "its value", TensorType(dtype, extents))
        name = os.fsdecode(given.s) if given else ""
        try:
            if not name or "\0" in name:
                raise FileError("it has no usable `file_path`")
            with naming(given.s.decode(errors="replace") if given else name):
                path = Path(os.path.realpath(self._folder / name))
                if not path.is_relative_to(self._folder):
                    raise FileError("it is outside the graph's folder")
                fits = self._fits(op, found, regular_size(path))
                return _array(path.read_bytes(), found) if fits else found
        except FileError as error:
            self._report("warning", op, f"its data was not read: {error}")
            self.obstacles[op.name] = f"a constant whose data was not read: {error}"
            return found


def _array(data: bytes, found: TensorType) -> Any:
    import numpy as np

    from opweld._arrays import numpy_dtype

    flat = np.frombuffer(data, numpy_dtype(found.dtype))
    try:
        return (flat.view(np.uint8) != 0 if found.dtype == "bool" else flat).reshape(found.shape)
    except ValueError:  # past NumPy's limits, and so past those that the graph is about to apply
        return found


def _is_reshaped(source: Message | None, desc: Message) -> bool:
    if source is None:
        return False
    given, taken = (recorded_type(each, trusted=True) for each in (source, desc))
    return tensors.merged(given, given._replace(shape=taken.shape)) is None
