"""The operators' descriptors, as the C registry has them."""

from __future__ import annotations

import keyword
from typing import Any, NamedTuple

from opweld import _core


class Input(NamedTuple):
    name: str
    dtypes: list[str]
    own_dtype: bool  # free to differ from the dtype that the other inputs share
    by_value: bool  # the output's shape depends on its data


class Output(NamedTuple):
    name: str
    follows: int  # the input whose dtype it has, or -1 if the operator has a rule of its own
    in_place: bool


class Attribute(NamedTuple):
    name: str
    kind: str
    required: bool
    default: Any
    choices: list[str]


class Operator(NamedTuple):
    name: str
    summary: str
    inputs: list[Input]
    outputs: list[Output]
    attributes: list[Attribute]
    broadcasts: bool  # every output has the shape that the inputs broadcast to
    callable: bool  # it is in opweld.ops, and not only a node of graphs

    @property
    def python_name(self) -> str:
        return "".join(f"_{c.lower()}" if c.isupper() else c for c in self.name)[1:]

    @property
    def in_place(self) -> dict[int, int]:
        """For each output that is an input updated, that input."""
        return {k: port.follows for k, port in enumerate(self.outputs) if port.in_place}

    @property
    def parameters(self) -> list[str]:
        """The Python function's names for the inputs."""
        return [port.name + "_" * keyword.iskeyword(port.name) for port in self.inputs]


OPERATORS = {
    name: Operator(
        name,
        summary,
        [Input(*port) for port in inputs],
        [Output(*port) for port in outputs],
        [Attribute(*attribute) for attribute in attributes],
        *flags,
    )
    for name, summary, inputs, outputs, attributes, *flags in _core.operators()
}
