"""Tells the kinds of file apart, and reads each into a ModelDef."""

from __future__ import annotations

import codecs
import io
import json
import re
import struct
import textwrap
from pathlib import Path

from google.protobuf import text_format
from google.protobuf.message import Error as ProtobufError

from opweld._errors import FileError, LimitError
from opweld.files.disk import regular_size
from opweld.files.json_forms import model_from_json
from opweld.files.schema import GraphDef, Message, ModelDef, TextFile
from opweld.files.tensors import attr_of

MAX_BINARY_BYTES = 2 << 30  # protobuf's own limit
MAX_TEXT_BYTES = 512 << 20
MAX_NESTING = 100  # protobuf's own limit

_FOREIGN = {
    b"PK\x03\x04": "a zip archive, such as an .npz or a PyTorch checkpoint",
    b"\x93NUMPY": "a NumPy array",
    b"\x1f\x8b": "compressed with gzip",
    b"PICO": "an .om of the unrelated PICO format",
    b"version https://git-lfs": "a Git LFS pointer to a file that was not fetched",
}
_TOO_DEEP = f"its messages nest deeper than the limit of {MAX_NESTING}"


def read_model(path: Path) -> Message:
    size = regular_size(path)
    with path.open("rb") as file:
        head = file.read(1 << 16)
        for magic, kind in _FOREIGN.items():
            if head.startswith(magic):
                raise FileError(f"it is not a GE graph: it is {kind}")
        is_text = _is_text(head)
        limit = MAX_TEXT_BYTES if is_text else MAX_BINARY_BYTES
        if size > limit:
            raise LimitError(f"it has {size} bytes; the limit is {limit >> 20} MiB")
        file.seek(0)
        if is_text:
            model = _from_text(io.TextIOWrapper(file, json.detect_encoding(head)))
        else:
            model = (_from_om if head.startswith(b"IMOD") else _from_binary)(file.read())
    if not model.graph or not model.graph[0].op:
        raise FileError("it holds no GE graph, or one with no nodes" if size else "it is empty")
    return model


def _is_text(head: bytes) -> bool:
    # Field tags put control characters at the start of every binary model.
    marked = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return marked or not (head.startswith(b"IMOD") or re.search(rb"[\0-\x08\x0e-\x19]", head))


def _from_text(file: io.TextIOWrapper) -> Message:
    try:
        with file:
            text = file.read()
        return model_from_json(text) if re.match(r"\s*[\[{]", text) else _from_text_format(text)
    except UnicodeError as error:
        raise FileError(f"it is not valid Unicode text ({error}); save it as UTF-8") from None
    except (RecursionError, ProtobufError):
        raise LimitError(_TOO_DEEP) from None


def _from_text_format(text: str) -> Message:
    try:
        parsed = text_format.Parse(text, TextFile())
    except (text_format.ParseError, ValueError) as error:
        if 'TextFile" has no field named "node"' in str(error):
            raise FileError("it is a dump for viewers, not GE IR; use the .txt dump") from None
        # The message may quote a whole line, and a line may be the whole file.
        cause = textwrap.shorten(re.sub(r" : '.{80,}': ", " : ", str(error))[:400], 200)
        raise FileError(f"it is cut short, or not a GE graph as text: line {cause}") from None
    if parsed.graph and parsed.op:
        raise FileError("it has both `graph` and `op` at its top level; is a brace misplaced?")
    if parsed.graph:
        return ModelDef.FromString(parsed.SerializeToString())
    return ModelDef(graph=[GraphDef.FromString(parsed.SerializeToString())])


def _from_binary(data: bytes) -> Message:
    try:
        return ModelDef.FromString(data)
    except ProtobufError as error:
        if "depth" in str(error).lower():
            raise LimitError(_TOO_DEEP) from None
        raise FileError("it is cut short, or not a GE model: protobuf cannot decode it") from None


_OM_HEADER = struct.Struct("<4xI68xIB75xI96x")  # its size, the length after it, encrypted, models
_OM_GRAPH, _OM_WEIGHTS = 0, 1


def _from_om(data: bytes) -> Message:
    if len(data) < _OM_HEADER.size:
        raise FileError("the .om is cut short inside its header")
    header_size, length, encrypted, models = _OM_HEADER.unpack_from(data)
    if encrypted:
        raise FileError("the .om is encrypted")
    if len(data) < header_size + length:
        raise FileError(f"the .om is cut short: it has {len(data)} of {header_size + length} bytes")
    if models > 1:
        raise FileError(f"the .om holds {models} models; opweld reads those that hold one")
    body = memoryview(data)[header_size:]
    # No field says how wide the table's numbers are.
    partitions = _partitions(body, "I") or _partitions(body, "Q")
    if not partitions:
        raise FileError("the .om's partition table is damaged, or lists no graph")
    model = _from_binary(bytes(partitions[_OM_GRAPH]))
    _restore_weights(model, partitions.get(_OM_WEIGHTS, memoryview(b"")))
    return model


def _partitions(body: memoryview, number: str) -> dict[int, memoryview] | None:
    width, count = struct.calcsize(f"<{number}"), int.from_bytes(body[:4], "little")
    end = width * (1 + 3 * count)
    if end > len(body):
        return None
    partitions = {}
    for kind, offset, size in struct.iter_unpack(f"<3{number}", body[width:end]):
        if kind in partitions or kind >= 32 or end + offset + size > len(body):
            return None
        partitions[kind] = body[end + offset :][:size]
    return partitions if partitions.get(_OM_GRAPH) else None


def _restore_weights(model: Message, weights: memoryview) -> None:
    room = 4 * len(weights) + (64 << 20)  # constants may share bytes, but not without end
    for op in (op for graph in model.graph for op in graph.op):
        value = attr_of(op, "value")
        if value is None or not value.HasField("t") or value.t.data:
            continue
        desc, merged = value.t.desc, attr_of(value.t.desc, "merged_offset")
        start = desc.data_offset if merged is None else merged.i
        if weights and desc.weight_size:
            if not 0 <= start <= start + desc.weight_size <= len(weights):
                raise FileError(f"the data of constant '{op.name}' lies outside the .om's weights")
            room -= desc.weight_size
            if room < 0:
                raise LimitError("its constants come to more than four times the .om's weights")
            value.t.data = bytes(weights[start : start + desc.weight_size])
