"""Tensor types, and inference on them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from opweld import _core
from opweld._errors import ArgumentError, DtypeError


class TensorType(NamedTuple):
    """A dtype's name and a shape. An extent of -1 is unknown, and (-2,) is unknown rank."""

    dtype: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


def dtype_name(dtype: Any) -> str:
    """The name of a dtype given as text, or as NumPy's or PyTorch's object for it."""
    return getattr(dtype, "__name__", None) or str(dtype).removeprefix("torch.")


def ge_code(dtype: Any) -> int:
    """The number that GE's attributes use for a dtype."""
    name = dtype_name(dtype)
    for code in range(32):
        if name != "unknown" and _core.dtype_from_ge(code) == name:
            return code
    raise DtypeError(f"{name!r} is not a dtype that opweld has")


def as_type(given: Any) -> TensorType:
    """The type of a (dtype, shape) pair, an array, a tensor or a number."""
    if isinstance(given, int | float):
        return TensorType("number", ())
    try:
        dtype, shape = (given.dtype, given.shape) if hasattr(given, "shape") else given
        return TensorType(dtype_name(dtype), tuple(extent.__index__() for extent in shape))
    except (AttributeError, TypeError, ValueError):
        raise ArgumentError(f"{given!r} is not a type, such as ('float32', (2, 3))") from None


def _is_integer_list(given: Any) -> bool:
    return isinstance(given, Sequence) and all(isinstance(each, int) for each in given)


def infer(op: str, inputs: Iterable[Any], /, **attrs: Any) -> list[tuple[str, tuple[int, ...]]]:
    """The (dtype, shape) of each output of the operator with this GE name.

    An input is a (dtype, shape) pair, an array or a number. Axes, and the shape for Reshape, may
    be lists of integers.
    """
    types = [list(given) if _is_integer_list(given) else as_type(given) for given in inputs]
    return _core.infer(op, list(types), attrs)
