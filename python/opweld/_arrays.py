"""The slow paths of the C extension: what it cannot read from an object by itself."""

from __future__ import annotations

import sys
from typing import Any, NoReturn

import numpy as np

from opweld._errors import DtypeError, UnsupportedError
from opweld._tracing import Tracer

DTYPES = (
    *("float16", "bfloat16", "float32", "float64"),
    *("int8", "uint8", "int16", "int32", "int64", "bool"),
)


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    import ml_dtypes  # slower to import than all the rest together

    bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return bfloat16


def empty_like(model: Any, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    return np.empty_like(model, dtype, subok=False)


def adapt(given: Any) -> tuple[Any, bool, bool] | None:
    """An array that has the buffer protocol, whether it stands for bfloat16, and whether it is a
    copy; or None for a traced value."""
    if isinstance(given, Tracer):
        return None
    if not hasattr(given, "__array__"):
        raise DtypeError(f"it is {type(given).__name__}; it must be an array, a tensor or a number")
    array = np.asarray(given)
    if array.dtype.name not in DTYPES:
        raise DtypeError(f"it is {array.dtype.name}; opweld has {', '.join(DTYPES)}")
    if not array.dtype.isnative or any(stride % array.itemsize for stride in array.strides):
        array = array.astype(numpy_dtype(array.dtype.name), order="C")
    is_bfloat16 = array.dtype.name == "bfloat16"
    return array.view(np.uint16) if is_bfloat16 else array, is_bfloat16, array is not given


def pytorch_parts(given: Any) -> tuple[Any, ...] | None:
    """What the extension needs of PyTorch, if `given` is a tensor."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(given, torch.Tensor):
        return None
    if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
        raise UnsupportedError(f"opweld needs PyTorch 2.10 or later, not {torch.__version__}")
    dtypes = {name: getattr(torch, name) for name in DTYPES}
    cpu = torch.device("cpu")

    def empty_strided(shape: Any, strides: Any, dtype: str, gpu: int) -> Any:
        device = cpu if gpu < 0 else gpu
        return torch.empty_strided(shape, strides, dtype=dtypes[dtype], device=device)

    return (
        torch.Tensor,
        torch.Tensor.__dlpack_c_exchange_api__,
        torch.Tensor.requires_grad,
        torch.Tensor.is_neg.__get__(torch.empty(0, device=cpu)),
        torch._C._increment_version,
        torch.is_grad_enabled,
        empty_strided,
    )


def refuse_tensor(tensor: Any) -> NoReturn:
    dtype = str(tensor.dtype).removeprefix("torch.")
    if dtype not in DTYPES:
        raise DtypeError(f"it is {dtype}; opweld has {', '.join(DTYPES)}")
    raise UnsupportedError(
        f"it is a {type(tensor).__name__} with layout {tensor.layout} on {tensor.device}; "
        "opweld takes dense tensors in CPU or CUDA memory"
    )
