"""A function for each operator: NumPy or PyTorch in, the same kind out.

Attributes follow the inputs. `out` takes a result's buffer, or a tuple with one (or None) for each
output. An in-place output is its input, updated.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from opweld import _core
from opweld.registry import OPERATORS, Operator


def _make_function(op: Operator) -> Callable[..., Any]:
    attributes = [a.name if a.required else f"{a.name}={a.default!r}" for a in op.attributes]
    signature = ", ".join([*op.parameters, *attributes, "*", "out=None"])
    doc = f"{op.python_name}({signature})\n--\n\n{op.name}: {op.summary}"
    return _core.make_function(op.name, op.python_name, doc, __name__)


_functions = {op.python_name: _make_function(op) for op in OPERATORS.values() if op.callable}
globals().update(_functions)
__all__ = list(_functions)
