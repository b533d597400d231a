"""Writes the operator reference and the type stub of `opweld.ops` from the registry.

Run it after adding or changing an operator: PYTHONPATH=python python tools/generate.py
"""

from __future__ import annotations

from pathlib import Path

from opweld.cli.ops import port_rows
from opweld.registry import OPERATORS, Attribute, Operator

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "Generated from the registry by tools/generate.py."

INTRODUCTION = """\
# Operators

Inputs and outputs are in the order of GE's prototypes. The inputs of a node share one dtype, apart
from those marked "own dtype". A `number` is a plain Python or C number: it takes the dtype of the
tensors beside it, and is never rounded to 16 bits. Shapes broadcast as in NumPy. `opweld ops NAME`
prints the same tables.
"""

PYTHON_TYPES = {"string": "str", "ints": "int | Sequence[int]"}


def section(op: Operator) -> str:
    call = f"`opweld.ops.{op.python_name}`" if op.callable else "Only a node of graphs."
    lines = [f"## {op.name}", "", call, "", op.summary.replace("*", r"\*").replace("<", r"\<")]
    if rows := port_rows(op):
        lines += ["", "| | Name | Rule |", "|---|---|---|"]
        lines += [f"| {kind} | `{name}` | {rule} |" for kind, name, rule in rows]
    return "\n".join(lines) + "\n"


def reference() -> str:
    ops = [op for _, op in sorted(OPERATORS.items())]
    index = ",\n".join(f"[{op.name}](#{op.name.lower()})" for op in ops) + "\n"
    return "\n".join([f"<!-- {NOTICE} -->\n", INTRODUCTION, index, *map(section, ops)])


def parameter(attribute: Attribute) -> str:
    kind = PYTHON_TYPES.get(attribute.kind, attribute.kind)
    if attribute.name == "dst_type":
        kind = "Any"  # GE's code, a name, or NumPy's or PyTorch's dtype
    return f"{attribute.name}: {kind}" + ("" if attribute.required else f" = {attribute.default!r}")


def declaration(op: Operator) -> str:
    parameters = [f"{name}: Any" for name in op.parameters] + list(map(parameter, op.attributes))
    result = "Any" if len(op.outputs) == 1 else f"tuple[{', '.join(['Any'] * len(op.outputs))}]"
    # The trailing comma keeps the formatter from joining the lines.
    listed = "".join(f"    {each},\n" for each in [*parameters, "*", "out: Any = None"])
    return f"def {op.python_name}(\n{listed}) -> {result}: ...\n".replace("'", '"')


def stub() -> str:
    imports = "from collections.abc import Sequence\nfrom typing import Any\n"
    functions = [declaration(op) for _, op in sorted(OPERATORS.items()) if op.callable]
    return f"# {NOTICE}\n\n{imports}\n{''.join(functions)}"


GENERATED = {"docs/operators.md": reference, "python/opweld/ops.pyi": stub}

if __name__ == "__main__":
    for path, make in GENERATED.items():
        (ROOT / path).write_text(make(), encoding="utf-8")
