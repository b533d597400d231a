"""The two JSON forms: a model as `atc` prints it, and the input of `atc --singleop`."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from opweld._errors import FileError
from opweld.files.schema import Message, ModelDef
from opweld.files.tensors import ATTR_DTYPES, FILE_DTYPES, our_dtype, record_shape, record_tensor
from opweld.registry import OPERATORS

_KINDS: dict[type, str] = {dict: "an object", list: "an array", str: "a string", int: "an integer"}


def model_from_json(text: str) -> Message:
    try:
        document = json.loads(text)
    except ValueError as error:
        raise FileError(f"it is cut short, or not valid JSON: {error}") from None
    model = ModelDef()
    if isinstance(document, list):
        _add_single_operators(model.graph.add(name="single_operators"), document)
    elif "graph" in document:
        with _reading("the model"):
            _fill(model, document)
    else:
        raise FileError("it is JSON, but neither a model with `graph` nor an array of operators")
    return ModelDef.FromString(model.SerializeToString())  # applies the limit on nesting


@contextlib.contextmanager
def _reading(place: str) -> Iterator[None]:
    """JSON may hold anything anywhere, and protobuf and NumPy refuse what does not fit."""
    try:
        yield
    except KeyError as error:
        raise FileError(f"{place}: {error} is missing") from None
    except (TypeError, ValueError, ArithmeticError) as error:
        raise FileError(f"{place}: {str(error)[:300]}") from None


def _expect(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{json.dumps(value)[:40]} is not {_KINDS[kind]}")
    return value


def _scalar(field: Any, value: Any) -> Any:
    if field.type == field.TYPE_BYTES:
        return _expect(value, str).encode()
    if field.type == field.TYPE_STRING:
        return _expect(value, str)
    if field.type == field.TYPE_INT64:
        return _expect(value, int)
    return float(value) if field.type == field.TYPE_FLOAT else value


def _fill(message: Message, source: Any) -> None:
    message.SetInParent()
    for name, value in _expect({} if source is None else source, dict).items():
        field = message.DESCRIPTOR.fields_by_name.get(name)
        if field is not None:  # newer releases print more
            with _reading(f"`{name}`"):
                _fill_field(message, field, value)


def _fill_field(message: Message, field: Any, value: Any) -> None:
    target, inner = getattr(message, field.name), field.message_type
    if inner and inner.GetOptions().map_entry:
        for entry in _expect(value or [], list):
            key = _expect(entry, dict)["key"]
            if inner.fields_by_name["value"].message_type:
                _fill(target[key], entry.get("value"))
            else:
                target[key] = entry.get("value", 0)
    elif hasattr(target, "extend"):
        for each in _expect(value or [], list):
            if inner:
                _fill(target.add(), each)
            else:
                target.append(_scalar(field, each))
    elif inner:
        _fill(target, value)
    elif value is not None and field.name != "data":  # tensor data cannot survive as JSON text
        setattr(message, field.name, _scalar(field, value))


_SPELLINGS = {"FLOAT32": "FLOAT", "FLOAT64": "DOUBLE", "BFLOAT16": "BF16"}
_SPELLINGS |= {"FP32": "FLOAT", "FP16": "FLOAT16", "HALF": "FLOAT16"}


def _dtype_named(text: Any) -> str:
    name: str = _expect(text, str).upper().removeprefix("DT_")
    name = _SPELLINGS.get(name, name)
    if name not in FILE_DTYPES:
        raise ValueError(f"{text!r} is not a data type")
    return name


def _add_single_operators(graph: Message, entries: list[Any]) -> None:
    """Each operator stands apart, with a Data or Const node for each input."""
    results = []
    for position, entry in enumerate(entries):
        with _reading(f"entry {position}"):
            if "case_name" in _expect(entry, dict):
                raise ValueError("it is an msopst test case, not input for `atc --singleop`")
            if "op" in entry or "compile_flag" not in entry:
                op = _add_operator(graph, f"{position}_{entry['op']}", entry)
                results += [(f"{op.name}:{k}", desc) for k, desc in enumerate(op.output_desc)]
    if graph.op:
        edges, descs = zip(*results, strict=True) if results else ((), ())
        graph.op.add(name="NetOutput", type="NetOutput", input=edges, input_desc=descs)


def _add_operator(graph: Message, name: str, entry: dict[str, Any]) -> Message:
    kind = _expect(entry["op"], str)
    ports = [port.name for port in OPERATORS[kind].inputs] if kind in OPERATORS else []
    op = type(graph)().op.add(name=name, type=kind)
    for k, tensor in enumerate(_expect(entry.get("input_desc", []), list)):
        with _reading(f"input {k}"):
            desc = op.input_desc.add()
            _describe(desc, tensor)
            source = f"{name}_{ports[k] if k < len(ports) else k}"
            op.input.append(f"{source}:0" if desc.dtype else "")
            if desc.dtype:
                _add_source(graph.op.add(name=source, output_desc=[desc]), tensor)
    for k, tensor in enumerate(_expect(entry["output_desc"], list)):
        with _reading(f"output {k}"):
            _describe(op.output_desc.add(), tensor)
            if not op.output_desc[k].dtype:
                raise ValueError("an output cannot be omitted")
    if kind in OPERATORS and len(op.output_desc) < len(OPERATORS[kind].outputs):
        ports = [port.name for port in OPERATORS[kind].outputs]
        raise ValueError(f"`output_desc` must describe each output of {kind}: {', '.join(ports)}")
    for k, attr in enumerate(_expect(entry.get("attr") or [], list)):
        with _reading(f"attribute {k}"):
            _fill(op.attr[_expect(_expect(attr, dict)["name"], str)], _attr_as_model_json(attr))
    graph.op.append(op)
    return op


def _describe(desc: Message, tensor: Any) -> None:
    dtype = _dtype_named(_expect(tensor, dict)["type"])
    desc.dtype, desc.layout = FILE_DTYPES.index(dtype), _expect(tensor["format"], str).upper()
    if (dtype == "UNDEFINED") != (desc.layout in ("RESERVED", "UNDEFINED")):
        raise ValueError("an omitted input needs `type` UNDEFINED and `format` RESERVED, both")
    if dtype != "UNDEFINED":
        with _reading("`shape`"):
            record_shape(desc, tuple(_expect(n, int) for n in _expect(tensor["shape"], list)))
        origin = tensor.get("origin_shape", tensor["shape"])
        _fill(desc.attr["origin_shape"], {"list": {"i": origin}})
    if "origin_format" in tensor:
        _fill(desc.attr["origin_format"], {"s": tensor["origin_format"]})
    if tensor.get("shape_range"):
        # This form has a range for each unknown extent; a descriptor has one for every extent.
        given = list(_expect(tensor["shape_range"], list))
        if len(given) != list(desc.shape.dim).count(-1):
            raise ValueError("`shape_range` must have one [low, high] for each -1 in `shape`")
        ranges = [given.pop(0) if extent == -1 else [extent] * 2 for extent in desc.shape.dim]
        _fill(desc.attr["shape_range"], _nested_ints(ranges))
    desc.name = tensor.get("name", "")


def _add_source(op: Message, tensor: dict[str, Any]) -> None:
    import numpy as np

    from opweld._arrays import numpy_dtype

    desc = op.output_desc[0]
    dtype = our_dtype(FILE_DTYPES[desc.dtype])
    if not tensor.get("is_const") or "const_value" not in tensor or dtype == "unknown":
        op.type = "Data"
        op.input_desc.append(desc)
        return
    op.type = "Const"
    with _reading("`const_value`"), np.errstate(over="raise"):
        values = np.array(tensor["const_value"], numpy_dtype(dtype))
        record_tensor(op.attr["value"].t, values.reshape(tuple(desc.shape.dim)))


def _nested_ints(rows: Any) -> dict[str, Any]:
    return {"list_list_int": {"list_list_i": [{"list_i": row} for row in _expect(rows, list)]}}


def _attr_as_model_json(attr: dict[str, Any]) -> dict[str, Any]:
    members = {"bool": "b", "int": "i", "float": "f", "string": "s"}
    kind, value = _expect(attr["type"], str), attr["value"]
    if kind == "data_type":
        return {"dt": ATTR_DTYPES.index(_dtype_named(value)) if isinstance(value, str) else value}
    if kind == "list_list_int":
        return _nested_ints(value)
    if kind in members:
        return {members[kind]: value}
    if kind.removeprefix("list_") in members:
        return {"list": {members[kind.removeprefix("list_")]: value}}
    raise ValueError(f"{kind!r} is not a type of attribute")
