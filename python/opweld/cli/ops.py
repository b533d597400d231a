"""`opweld ops`, and the tables that it shares with the operator reference."""

from __future__ import annotations

import difflib
import textwrap
from argparse import Namespace

from opweld._errors import ArgumentError
from opweld.cli.terminal import say, say_table
from opweld.registry import OPERATORS, Attribute, Input, Operator, Output


def _input_row(port: Input) -> tuple[str, str, str]:
    notes = ["own dtype"] * port.own_dtype + ["its values decide the shape"] * port.by_value
    return "input", port.name, "; ".join([", ".join(port.dtypes), *notes])


def _output_row(op: Operator, port: Output) -> tuple[str, str, str]:
    followed = op.inputs[port.follows].name if port.follows >= 0 else None
    dtype = f"dtype of {followed}" if followed else "dtype by the operator's rule"
    shape = "broadcast shape" if op.broadcasts else "shape by the operator's rule"
    return "output", port.name, f"{followed}, in place" if port.in_place else f"{dtype}; {shape}"


def _attribute_row(attribute: Attribute) -> tuple[str, str, str]:
    kind = " or ".join(map(repr, attribute.choices)) or attribute.kind
    default = "required" if attribute.required else f"default {attribute.default!r}"
    return "attribute", attribute.name, f"{kind}; {default}"


def port_rows(op: Operator) -> list[tuple[str, str, str]]:
    return [
        *map(_input_row, op.inputs),
        *(_output_row(op, port) for port in op.outputs),
        *map(_attribute_row, op.attributes),
    ]


def _find(name: str) -> Operator:
    by_key = {op.name.lower(): op for op in OPERATORS.values()}
    key = name.replace("_", "").lower()
    if key in by_key:
        return by_key[key]
    close = [by_key[each].name for each in difflib.get_close_matches(key, by_key)]
    hint = f"did you mean {' or '.join(close)}?" if close else "`opweld ops` lists them"
    raise ArgumentError(f"there is no operator '{name}'; {hint}")


def main(options: Namespace) -> int:
    if options.name is None:
        say_table(
            [
                (name, textwrap.shorten(op.summary, 72, placeholder=" ..."))
                for name, op in sorted(OPERATORS.items())
            ]
        )
        return 0
    op = _find(options.name)
    say(f"{op.name}: opweld.ops.{op.python_name}" if op.callable else op.name)
    print(textwrap.fill(op.summary, 100), end="\n\n")
    say_table(port_rows(op), indent="  ")
    return 0
