"""Writes a graph as text or .air, with its inferred types in its descriptors."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import EncodeError

from opweld._errors import FileError, LimitError, UnsupportedError
from opweld._types import TensorType, as_type, ge_code
from opweld.files import containers, tensors
from opweld.files.attributes import record_value
from opweld.files.disk import PathLike, real_folder, replacing
from opweld.files.loading import FileGraph
from opweld.files.nodes import data_edges, is_compiled
from opweld.files.schema import Message, ModelDef
from opweld.graph import CONSTANT_OPS, FED_OPS, Graph, Node, split_edge, type_at
from opweld.registry import OPERATORS

Types = dict[str, list[TensorType]]


def save(graph: Graph, path: PathLike) -> None:
    with replacing(path) as file:
        suffix = Path(path).suffix.lower()
        if suffix not in (".txt", ".air"):
            raise FileError("its name must end in .txt for text, or .air for binary")
        model = ModelDef()
        if isinstance(graph, FileGraph):
            model.CopyFrom(graph.model)
        else:
            graph = _with_tensor_constants(graph)
            _add_nodes(model.graph.add(name=Path(path).stem), graph)
        moves = isinstance(graph, FileGraph) and graph.folder != real_folder(path)
        types = graph.check()[1]
        for op, node in zip(model.graph[0].op, graph.nodes, strict=False):
            _fill_descriptors(op, node, types)
            if op.type == "FileConstant" and moves and not isinstance(node.attrs["value"], tuple):
                op.type = "Const"  # its file is out of reach from the new folder
                tensors.record_tensor(op.attr["value"].t, node.attrs["value"])
            if node.name in graph.variables:
                tensors.record_tensor(op.attr["value"].t, _as_array(graph.variables[node.name]))
        try:
            data = (
                _as_text(model) if suffix == ".txt" else model.SerializeToString(deterministic=True)
            )
        except EncodeError:
            raise LimitError("the model is past protobuf's limit of 2 GiB") from None
        if suffix == ".txt" and len(data) > containers.MAX_TEXT_BYTES:
            raise LimitError("the text would be past the limit for reading it; save it as .air")
        file.write(data)


def _as_text(model: Message) -> bytes:
    size = model.ByteSize()
    model.DiscardUnknownFields()
    if model.ByteSize() != size:
        raise FileError("text cannot hold the fields that opweld has no names for; save it as .air")
    is_bare = len(model.graph) == 1 and len(model.ListFields()) == 1
    return text_format.MessageToString(model.graph[0] if is_bare else model).encode()


def _fill_descriptors(op: Message, node: Node, types: Types) -> None:
    described = OPERATORS.get(node.op)
    outputs = types[node.name]
    inputs = outputs if node.op in FED_OPS else [type_at(edge, types) for edge in data_edges(op)]
    for descs, found, ports in (
        (op.input_desc, inputs, described.inputs if described else ()),
        (op.output_desc, outputs, described.outputs if described else ()),
    ):
        for k, inferred in enumerate(found):
            desc = descs[k] if k < len(descs) else descs.add()
            if k < len(ports) and not desc.name:  # GE knows an in-place output by its name
                desc.name = ports[k].name
            recorded = tensors.recorded_type(desc, trusted=is_compiled(op))
            final = tensors.merged(recorded, inferred)
            # The compiler replaces a Reshape with another shape at the input that follows.
            is_reshape = final is None and is_compiled(op) and found is not outputs
            if final != recorded and not is_reshape:
                tensors.record_type(desc, final or inferred)


def _as_array(value: Any) -> Any:
    import numpy as np

    from opweld._arrays import numpy_dtype

    dtype = as_type(value).dtype
    if hasattr(value, "detach"):  # PyTorch, whose bfloat16 has no way to NumPy
        value = value.detach().cpu()
        value = (value.float() if dtype == "bfloat16" else value).numpy()
    return np.asarray(value, numpy_dtype(dtype))


def _add_nodes(target: Message, graph: Graph) -> None:
    index = {name: k for k, name in enumerate(graph.inputs)}
    for node in graph.nodes:
        edges = sorted(map(split_edge, node.inputs), key=lambda edge: edge[1] < 0)
        op = target.op.add(name=node.name, type=node.op)
        op.input.extend(f"{name}:{k}" if name else "" for name, k in edges)
        specs = OPERATORS[node.op].attributes if node.op in OPERATORS else []
        kinds = {spec.name: spec.kind for spec in specs}
        # GE wants every attribute of the prototype, and a reader should not have to know defaults.
        attrs = {spec.name: spec.default for spec in specs if spec.default is not None}
        attrs |= node.attrs
        if node.name in index:
            attrs["index"] = index[node.name]
        for name, value in attrs.items():
            if value is not None:
                _record_attribute(op.attr[name], name, kinds.get(name), value)
        if node.op in OPERATORS and OPERATORS[node.op].in_place:
            op.attr["reference"].b = True


def _record_attribute(attr: Message, name: str, kind: str | None, value: Any) -> None:
    if kind == "tensor" and isinstance(value, tuple):
        tensors.record_type(attr.t.desc, as_type(value))
    elif kind == "tensor":
        tensors.record_tensor(attr.t, _as_array(value))
    elif name == "dst_type" and not isinstance(value, int):
        attr.i = ge_code(value)
    elif isinstance(value, int) and kind in ("float", "ints", "bool"):
        record_value(attr, {"float": float(value), "ints": [value], "bool": bool(value)}[kind])
    else:
        record_value(attr, value)


def _with_tensor_constants(graph: Graph) -> Graph:
    """GE has no plain numbers, so each takes the dtype of the tensors that it is used with."""
    types = graph.check()[1]
    wanted: dict[str, set[str]] = {
        name: set() for name, found in types.items() if TensorType("number", ()) in found
    }
    if not wanted:
        return graph
    for node in graph.nodes:
        ports = OPERATORS[node.op].inputs if node.op in OPERATORS else []
        pairs = zip(node.data_edges, ports, strict=False)
        shared = [edge for edge, port in pairs if not port.own_dtype]
        dtypes = {type_at(edge, types).dtype for edge in shared} - {"number", "unknown"}
        for name, _ in map(split_edge, shared):
            if name in wanted:
                wanted[name] |= dtypes or {"float32"}
    typed = Graph(_as_tensor(n, wanted[n.name]) if n.name in wanted else n for n in graph.nodes)
    typed.variables = graph.variables
    return typed


def _as_tensor(node: Node, dtypes: set[str]) -> Node:
    import numpy as np

    from opweld._arrays import numpy_dtype

    cause = "GE has no plain numbers"
    if node.op in CONSTANT_OPS and len(dtypes) <= 1:
        dtype, number = dtypes.pop() if dtypes else "float32", node.attrs["value"]
        with np.errstate(all="ignore"):
            value = np.array(float(number)).astype(numpy_dtype(dtype))
        if dtype == "float32" or float(value) == number or number != number:
            return node._replace(attrs={"value": value}, types=())
        cause = f"{dtype} cannot hold {number} exactly"
    raise UnsupportedError(f"node '{node.name}': {cause}; make it an array of the dtype you want")
