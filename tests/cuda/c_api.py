"""The public C API through ctypes. The Python package reaches a GPU only through PyTorch."""

import ctypes as c

import numpy as np
from ml_dtypes import bfloat16

DTYPES = [None, np.float16, bfloat16, np.float32, np.float64]
DTYPES += [np.int8, np.uint8, np.int16, np.int32, np.int64, np.bool_]
NUMBER = len(DTYPES)
MAX_RANK = 16
MEASURE, MOMENTS, APPLY, ALL_PHASES = 1, 2, 4, 7


def struct(name, /, **fields):
    return type(name, (c.Structure,), {"_fields_": list(fields.items())})


def array_of(kind, items):
    return (kind * len(items))(*items)


i32, i64, f64, pointer, text, to = (
    c.c_int32,
    c.c_int64,
    c.c_double,
    c.c_void_p,
    c.c_char_p,
    c.POINTER,
)

Device = struct("Device", kind=i32, index=i32)
Shape = struct("Shape", rank=i32, dims=i64 * MAX_RANK)
Tensor = struct(
    "Tensor", data=pointer, dtype=i32, device=Device, shape=Shape, strides=i64 * MAX_RANK
)
AttrValue = type(
    "AttrValue", (c.Union,), {"_fields_": [("number", f64), ("text", text), ("integers", to(i64))]}
)
Attr = struct("Attr", name=text, kind=i32, integer=i64, value=AttrValue)
Args = struct("Args", inputs=to(Tensor), input_count=i32, attrs=to(Attr), attr_count=i32)
Input = struct("Input", name=text, dtypes=c.c_uint32, own_dtype=c.c_bool, by_value=c.c_bool)
Output = struct("Output", name=text, follows=i32, in_place=c.c_bool)
Op = struct(
    "Op",
    name=text,
    summary=text,
    inputs=to(Input),
    input_count=i32,
    outputs=to(Output),
    output_count=i32,
)
Allocate = c.CFUNCTYPE(pointer, pointer, c.c_size_t, Device, pointer)
Release = c.CFUNCTYPE(None, pointer, pointer, Device, pointer)
Allocator = struct("Allocator", allocate=Allocate, release=Release, user=pointer)
HostAllocator = struct(
    "HostAllocator", allocate=c.CFUNCTYPE(pointer, c.c_size_t), release=c.CFUNCTYPE(None, pointer)
)
Context = struct(
    "Context", workspace=pointer, stream=pointer, allocator=to(Allocator), wait=c.c_bool
)

GROUP_NUMBERS = ["beta1", "beta2", "eps", "weight_decay", "reference_lr"]
GROUP_FLAGS = ["bias_correction", "grad_averaging", "trust_clip", "always_adapt"]
GROUP_FLAGS += ["decoupled_decay", "maximize"]
Group = struct(
    "Group",
    lr=f64,
    lr_tensor=to(Tensor),
    **dict.fromkeys(GROUP_NUMBERS, f64),
    **dict.fromkeys(GROUP_FLAGS, c.c_bool),
    progress=pointer,
)
Parameter = struct(
    "Parameter",
    **dict.fromkeys(["weight", "gradient", "exp_avg", "exp_avg_sq", "master"], Tensor),
    group=i32,
)
Lamb = struct(
    "Lamb",
    device=Device,
    parameters=to(Parameter),
    parameter_count=i32,
    groups=to(Group),
    group_count=i32,
    max_grad_norm=f64,
    grad_scale=to(Tensor),
    found_inf=to(Tensor),
    **dict.fromkeys(
        ["total_gradient_squares", "gradient_squares", "norms", "trust_ratios"], pointer
    ),
)

Edge = struct("Edge", node=text, output=i32)
Node = struct(
    "Node",
    name=text,
    op=text,
    inputs=to(Edge),
    input_count=i32,
    attrs=to(Attr),
    attr_count=i32,
    recorded=to(Tensor),
    recorded_count=i32,
)
PlanRequest = struct(
    "PlanRequest",
    feeds=to(Tensor),
    feed_count=i32,
    feed_edges=to(Edge),
    fetches=to(Edge),
    fetch_count=i32,
    device=Device,
    unfused=c.c_bool,
)

CPU = Device(0, 0)


class CallError(Exception):
    """A call's status was not OW_OK."""


class Library:
    """`library.op_call(...)` calls ow_op_call, and raises if it fails."""

    def __init__(self, path):
        self.raw = c.CDLL(str(path))
        self.raw.ow_last_error.restype = text
        self.raw.ow_op_find.restype = self.raw.ow_op_at.restype = to(Op)
        self.raw.ow_plan_output.restype = to(Tensor)

    def __getattr__(self, name):
        def checked(*arguments):
            if getattr(self.raw, f"ow_{name}")(*arguments):
                raise CallError(self.raw.ow_last_error().decode())

        return checked

    def describe(self, device):
        line = c.create_string_buffer(400)
        self.device_describe(device, line, c.c_size_t(len(line)))
        return line.value.decode()


def make_attr(name, value):
    match value:
        case bool():
            return Attr(name.encode(), 0, value)
        case int():
            return Attr(name.encode(), 1, value)
        case float():
            return Attr(name.encode(), 2, 0, AttrValue(number=value))
        case str():
            return Attr(name.encode(), 3, 0, AttrValue(text=value.encode()))
    return Attr(name.encode(), 4, len(value), AttrValue(integers=array_of(i64, value)))


def make_attrs(attrs):
    return array_of(Attr, [make_attr(*item) for item in attrs.items()]), len(attrs)


def make_tensor(array, address, device):
    """A tensor with the type and strides of `array`, whose first element is at `address`."""
    shape = Shape(array.ndim, array.shape)
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return Tensor(address, DTYPES.index(array.dtype.type), device, shape, strides)


def zeros_like(tensor):
    return np.zeros(tensor.shape.dims[: tensor.shape.rank], DTYPES[tensor.dtype])
