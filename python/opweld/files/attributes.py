"""Node attributes, to and from the values that a Node holds."""

from __future__ import annotations

import difflib
from typing import Any

from opweld._errors import UnsupportedError
from opweld.files.schema import Message
from opweld.registry import Operator

# What TensorFlow's converter and GE's passes leave on nodes, with no bearing on the result.
_HARMLESS = {"T", "Tidx", "Tshape", "SrcT", "DstT", "truncate", "Truncate", "is_input_const"}
_HARMLESS |= {"OwnerGraphIsUnknown", "INPUT_IS_VAR", "OUTPUT_IS_VAR", "reference"}


def plain_value(attr: Message) -> Any:
    """None if no operator takes an attribute of this kind."""
    member = attr.WhichOneof("value")
    if member == "s":
        return attr.s.decode(errors="replace")
    if member == "list":
        filled = {field.name for field, _ in attr.list.ListFields()}
        return list(attr.list.i) if filled <= {"i", "val_type"} else None
    return getattr(attr, member) if member in ("i", "f", "b", "dt") else None


def meant_for(described: Operator, op: Message) -> list[str]:
    """The names of the attributes that are meant for the operator, be they right or wrong.

    GE sets `has_out_attr` on the nodes that it writes, and adds attributes without end. There, only
    a near miss of a missing name counts as a mistake. Elsewhere every unknown name does.
    """
    known = [attribute.name for attribute in described.attributes]
    missing = [name for name in known if name not in op.attr]
    lenient = op.has_out_attr or not described.callable

    def is_meant(name: str) -> bool:
        if name in known:
            return True
        if name.startswith("_") or name in _HARMLESS:
            return False
        if (op.type, name) == ("ReduceSum", "noop_with_empty_axes"):
            return not op.attr[name].b  # newer prototypes have it, and true is what opweld does
        return not lenient or bool(difflib.get_close_matches(name, missing, cutoff=0.75))

    return sorted(filter(is_meant, op.attr))


def record_value(attr: Message, value: Any) -> None:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, bool):
        attr.b = value
    elif isinstance(value, int):
        attr.i = value
    elif isinstance(value, float):
        attr.f = value
    elif isinstance(value, str):
        attr.s = value.encode()
    elif isinstance(value, list | tuple):
        attr.list.val_type = "VT_LIST_INT"
        attr.list.i.extend(value)
    else:
        raise UnsupportedError(f"an attribute of type {type(value).__name__} cannot be saved")
