"""Tensor descriptors and tensor data, to and from opweld's types."""

from __future__ import annotations

import re
from typing import Any

from opweld import _core
from opweld._types import TensorType
from opweld.files.schema import DATA_TYPES, Message

ANY_SHAPE = (-2,)
UNKNOWN = TensorType("unknown", ANY_SHAPE)

#: GE's names for dtypes, by a descriptor's number; and by the number that attributes use.
FILE_DTYPES: list[str] = DATA_TYPES.split()
ATTR_DTYPES: list[str] = [
    *("FLOAT", "FLOAT16", "INT8", "INT32", "UINT8", "UNDEFINED", "INT16", "UINT16", "UINT32"),
    *("INT64", "UINT64", "DOUBLE", "BOOL", *FILE_DTYPES[13:28], "UNDEFINED", *FILE_DTYPES[28:]),
]
_OUR_DTYPES = {name: _core.dtype_from_ge(code) for code, name in enumerate(ATTR_DTYPES)}
_FILE_NUMBERS = {ours: FILE_DTYPES.index(name) for name, ours in _OUR_DTYPES.items()}

# The formats that are plain row-major or say nothing, by GE's number. All others are tiled.
_PLAIN_FORMATS = {
    0: "NCHW",
    1: "NHWC",
    2: "ND",
    14: "CHWN",
    16: "HWCN",
    26: "MD",
    27: "NDHWC",
    30: "NCDHW",
    31: "DHWCN",
    34: "CN",
    35: "NC",
    36: "DHWNC",
    40: "RESERVED",
    41: "ALL",
    42: "NULL",
    47: "NCL",
}
_PLAIN_LAYOUTS = {*_PLAIN_FORMATS.values(), "UNDEFINED", ""}
_TILED_LAYOUTS = re.compile(r"\w*(FRACTAL|C0|C1|DECONV|LOOKUP|FSR_|BN_|FILTER_)\w*|format \d+")


def attr_of(owner: Message, name: str) -> Message | None:
    return owner.attr.get(name)  # indexing would add the entry


def attr_dtype(code: int) -> str:
    """GE's name for the dtype that an attribute holds."""
    return ATTR_DTYPES[code] if 0 <= code < len(ATTR_DTYPES) else "UNDEFINED"


def ge_dtype(desc: Message) -> str:
    override = attr_of(desc, "__tensor_desc_data_type__")
    if override is not None:
        return "DUAL" if override.i == 13 else attr_dtype(override.i)
    number: int = desc.dtype
    return FILE_DTYPES[number] if 0 <= number < len(FILE_DTYPES) else f"number {number}"


def our_dtype(ge_name: str) -> str:
    return _OUR_DTYPES.get(ge_name, "unknown")


def foreign_dtype(ge_name: str) -> str | None:
    """The name to show for a dtype that GE has and opweld lacks."""
    return ge_name.lower() if ge_name != "UNDEFINED" and our_dtype(ge_name) == "unknown" else None


def device_layout(desc: Message) -> str | None:
    """The name of the layout, unless it is row-major."""
    name: str = desc.layout.partition(":")[0].upper().removeprefix("FORMAT_")
    number = attr_of(desc, "format_for_int")
    if number is None:
        return None if name in _PLAIN_LAYOUTS else name
    if number.i & 0xFF in _PLAIN_FORMATS:  # the upper bits hold a sub-format
        return None
    return f"format {number.i}" if name in _PLAIN_LAYOUTS else name


def is_known_layout(name: str) -> bool:
    return _TILED_LAYOUTS.fullmatch(name) is not None


def recorded_type(desc: Message, *, trusted: bool = False) -> TensorType:
    """The logical type. No extents may mean a scalar or that nothing was inferred, and torchair
    calls every such tensor float, so that reads as unknown unless the descriptor is `trusted`."""
    dtype, shape = our_dtype(ge_dtype(desc)), tuple(desc.shape.dim)
    if device_layout(desc):
        origin = attr_of(desc, "origin_shape")
        return TensorType(dtype, tuple(origin.list.i) if origin and origin.list.i else ANY_SHAPE)
    if shape:
        return TensorType(dtype, shape)
    marked = attr_of(desc, "origin_shape_initialized")
    if desc.HasField("shape") and (trusted or (marked and marked.b)):
        return TensorType(dtype, ())
    is_placeholder = dtype == "float32" and not trusted and "_meta" not in desc.attr
    return UNKNOWN if is_placeholder else TensorType(dtype, ANY_SHAPE)


def record_shape(desc: Message, shape: tuple[int, ...]) -> None:
    desc.shape.SetInParent()
    desc.shape.dim[:] = shape
    if not shape or "origin_shape" in desc.attr:  # this also tells a scalar from a placeholder
        desc.attr["origin_shape"].list.val_type = "VT_LIST_INT"
        desc.attr["origin_shape"].list.i[:] = shape
        desc.attr["origin_shape_initialized"].b = True


def record_type(desc: Message, given: TensorType) -> None:
    """Writes what is known of a type."""
    if given == UNKNOWN:
        return
    if given.dtype != "unknown":
        desc.dtype = _FILE_NUMBERS[given.dtype]
    elif not foreign_dtype(ge_dtype(desc)):
        desc.ClearField("dtype")  # beside a shape, a placeholder's float would be a claim
    if not device_layout(desc):
        desc.layout = desc.layout or "ND"
        record_shape(desc, given.shape)


def merged(first: TensorType, second: TensorType) -> TensorType | None:
    """All that two accounts of one tensor say, or None if they contradict each other."""
    dtypes = {first.dtype, second.dtype} - {"unknown"}
    if len(dtypes) > 1:
        return None
    dtype = dtypes.pop() if dtypes else "unknown"
    if ANY_SHAPE in (first.shape, second.shape):
        return TensorType(dtype, second.shape if first.shape == ANY_SHAPE else first.shape)
    pairs = list(zip(first.shape, second.shape, strict=False))
    if len(first.shape) != len(second.shape) or any(-1 != a != b != -1 for a, b in pairs):
        return None
    return TensorType(dtype, tuple(map(max, pairs)))


def record_tensor(tensor: Message, array: Any) -> None:
    record_type(tensor.desc, TensorType(array.dtype.name, array.shape))
    tensor.data = array.tobytes()
