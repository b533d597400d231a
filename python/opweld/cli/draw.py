"""`opweld draw`: the graph as DOT, or as SVG by way of Graphviz."""

from __future__ import annotations

import textwrap
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from opweld._errors import Error, FileError, UnsupportedError
from opweld._types import TensorType
from opweld.cli.feeds import DEFAULT_EXTENT, Types, lacking_inputs, with_extent
from opweld.cli.terminal import printable
from opweld.files import FileGraph, load
from opweld.files.disk import replacing, require_distinct
from opweld.graph import CONSTANT_OPS, FED_OPS, Finding, Node, split_edge
from opweld.registry import OPERATORS

_STYLES = {  # the first that applies is used
    "fault": 'fillcolor="#ffd6d6", color="#c01c28", penwidth=2',
    "warning": 'fillcolor="#fff1c2", color="#b97900", penwidth=2',
    "unverified": 'fillcolor="#eeeeee", style="filled,rounded,dashed"',
}


def _label(lines: Sequence[str]) -> str:
    """Graphviz reads backslashes and entities even between quotes."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    wrapped = (
        part
        for line in lines
        for part in textwrap.wrap(printable(line), 44, max_lines=12, break_on_hyphens=False)
    )
    return '"' + "\\n".join(part.translate(escapes) for part in wrapped) + '"'


def _single_value(node: Node) -> str | None:
    value = node.attrs.get("value") if node.op in CONSTANT_OPS else None
    if value is None or isinstance(value, TensorType) or value.size > 4 or value.ndim > 1:
        return None
    text = ", ".join(f"{float(each):.4g}" for each in value.flat)
    return f"[{text}]" if value.ndim else text


def _groups(graph: FileGraph, types: Types) -> list[list[str]] | None:
    try:
        lacking = lacking_inputs(graph, types, {}, None)
        plan = graph.plan({n: with_extent(n, each, DEFAULT_EXTENT) for n, each in lacking.items()})
    except Error:
        return None
    return [group.nodes for group in plan.groups]


class _Picture:
    def __init__(self, graph: FileGraph) -> None:
        self.graph, self.storage = graph, graph.storage()
        findings, self.types = graph.check()
        self.findings: dict[str, list[Finding]] = {}
        for finding in findings:
            self.findings.setdefault(finding.node, []).append(finding)
        self.ids: dict[str | None, str] = {node.name: f"n{k}" for k, node in enumerate(graph.nodes)}
        # Coefficients would bury the picture in edges, so they are written where they are used.
        used = {split_edge(edge)[0] for node in graph.nodes for edge in node.data_edges}
        self.inlined: dict[str | None, str] = {
            node.name: f"{node.name} = {value}"
            for node in graph.nodes
            if node.name in used and node.name not in self.findings and not node.inputs
            if (value := _single_value(node))
        }

    def lines(self) -> Iterator[str]:
        groups = _groups(self.graph, self.types)
        title = [self.graph.model.graph[0].name]
        title += ["(it cannot run, so no groups are shown)"] * (groups is None)
        yield "digraph {"
        yield f'graph [fontname="sans-serif", label={_label(title)}, labelloc=t, ranksep=0.4]'
        yield 'node [fontname="sans-serif", fontsize=11, shape=box, style="filled,rounded"]'
        yield 'edge [fontname="sans-serif", fontsize=9, color="#555555", arrowsize=0.7]'
        for node in self.graph.nodes:
            if node.name not in self.inlined:
                yield self._box(node)
                yield from self._arrows(node)
        for number, names in enumerate(groups or ()):
            members = "; ".join(self.ids[name] for name in names if name not in self.inlined)
            yield (
                f'subgraph cluster_{number} {{ label="group {number}"; labeljust=l; fontsize=10; '
                f'style="filled,rounded"; color="#9bb8d8"; fillcolor="#e8f1fb"; {members} }}'
            )
        yield "}"

    def _box(self, node: Node) -> str:
        lines = [node.name] if node.name == node.op else [node.name, node.op]
        sources = dict.fromkeys(split_edge(edge)[0] for edge in node.data_edges)
        lines += [self.inlined[name] for name in sources if name in self.inlined]
        outputs = self.types[node.name]
        for k, each in enumerate(outputs):
            number = f"{k}: " if len(outputs) > 1 else ""
            lines.append(f"-> {number}{each} {self.storage.get(f'{node.name}:{k}', '')}")
        findings = self.findings.get(node.name, [])
        for severity, _, message in findings:
            cause = message.removeprefix(f"node '{node.name}': ").removeprefix(f"{node.op}: ")
            lines.append(severity if severity == "unverified" else f"{severity}: {cause}")
        styles = (
            style for key, style in _STYLES.items() if any(f.severity == key for f in findings)
        )
        plain = 'fillcolor="#dcf3dc"' if node.op in (*FED_OPS, "NetOutput") else "fillcolor=white"
        return f"{self.ids[node.name]} [label={_label(lines)}, {next(styles, plain)}]"

    def _arrows(self, node: Node) -> Iterator[str]:
        updated = OPERATORS[node.op].in_place.values() if node.op in OPERATORS else ()
        controls = [edge for edge in node.inputs if split_edge(edge)[1] < 0]
        for slot, (name, k) in enumerate(map(split_edge, [*node.data_edges, *controls])):
            if name not in self.ids or name in self.inlined:
                continue
            notes = [f":{k}"] * (k >= 0 and len(self.types[name or ""]) > 1)
            notes += ["in place"] * (slot in updated)
            notes += [f"out{slot}"] * (k >= 0 and node.op == "NetOutput")
            style = "dashed" if k < 0 else "bold" if slot in updated else "solid"
            ends = f"{self.ids[name]} -> {self.ids[node.name]}"
            yield f'{ends} [style={style}, label=" {" ".join(notes)}"]'


def _render(dot: bytes) -> bytes:
    hint = "or write a .dot file"
    try:
        import graphviz  # type: ignore[import-untyped]
    except ImportError:
        raise UnsupportedError(f"for SVG, `pip install 'opweld[draw]'`; {hint}") from None
    try:
        return bytes(graphviz.pipe("dot", "svg", dot, quiet=True))
    except graphviz.ExecutableNotFound:
        raise UnsupportedError(f"for SVG, install Graphviz, which has `dot`; {hint}") from None
    except graphviz.CalledProcessError as error:
        raise UnsupportedError(f"Graphviz failed with status {error.returncode}; {hint}") from None


def main(options: Namespace) -> int:
    suffix = Path(options.output or "graph.dot").suffix.lower()
    if suffix not in (".svg", ".dot", ".gv"):
        raise FileError(f"{options.output}: its name must end in .svg or .dot")
    require_distinct(options.output, options.file)
    dot = "\n".join([*_Picture(load(options.file)).lines(), ""])
    if options.output is None:
        print(dot, end="")
    else:
        data = _render(dot.encode()) if suffix == ".svg" else dot.encode()
        with replacing(options.output) as file:
            file.write(data)
    return 0
