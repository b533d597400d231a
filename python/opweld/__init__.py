"""Fused training operators for CPU and CUDA. PyTorch users want `opweld.torch`."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from opweld import _core, ops
from opweld._core import describe_gpu, isa, set_threads, threads
from opweld._errors import (
    ArgumentError,
    DeviceError,
    DtypeError,
    Error,
    FileError,
    GraphError,
    LimitError,
    OutOfMemoryError,
    ShapeError,
    UnsupportedError,
)
from opweld._tracing import fuse, trace
from opweld._types import TensorType, infer
from opweld.graph import Graph, Node

if TYPE_CHECKING:
    from opweld import torch as torch
    from opweld.files import load

__version__ = _core.version()
__all__ = [
    "ArgumentError",
    "DeviceError",
    "DtypeError",
    "Error",
    "FileError",
    "Graph",
    "GraphError",
    "LimitError",
    "Node",
    "OutOfMemoryError",
    "ShapeError",
    "TensorType",
    "UnsupportedError",
    "describe_gpu",
    "fuse",
    "infer",
    "isa",
    "load",
    "ops",
    "set_threads",
    "threads",
    "trace",
]


def __getattr__(name: str) -> Any:
    # PyTorch and protobuf are slow to import, so they wait until they are wanted.
    if name == "torch":
        return importlib.import_module("opweld.torch")
    if name == "load":
        return importlib.import_module("opweld.files").load
    raise AttributeError(f"module 'opweld' has no attribute {name!r}")
