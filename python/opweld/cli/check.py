"""`opweld check`."""

from __future__ import annotations

import json
from argparse import Namespace
from collections import Counter
from typing import Any

from opweld.cli.terminal import counted, say, say_table
from opweld.files import FileGraph, load
from opweld.files.disk import naming
from opweld.registry import OPERATORS


def _make_report(graph: FileGraph, strict: bool) -> dict[str, Any]:
    findings, types = graph.check()
    storage = graph.storage()

    def of(severity: str) -> list[dict[str, str]]:
        return [{"node": f.node, "message": f.message} for f in findings if f.severity == severity]

    unverified = {finding["node"] for finding in of("unverified")}
    return {
        "sound": not of("fault") and not (strict and unverified),
        "nodes": len(graph.nodes),
        "verified": len(graph.nodes) - len(unverified),
        "subgraphs": len(graph.model.graph) - 1,
        "tensors": [
            {"name": f"{node.name}:{k}", "op": node.op, "dtype": dtype, "shape": shape}
            | {"storage": storage.get(f"{node.name}:{k}")}
            for node in graph.nodes
            for k, (dtype, shape) in enumerate(types[node.name])
        ],
        "unknown_operators": Counter(n.op for n in graph.nodes if n.op not in OPERATORS),
        "faults": of("fault"),
        "warnings": of("warning"),
        "unverified": of("unverified"),
    }


def _say_report(report: dict[str, Any], strict: bool) -> None:
    say_table(
        [
            (
                each["name"],
                each["op"],
                f"{each['dtype']}{list(each['shape'])}",
                each["storage"] or "",
            )
            for each in report["tensors"]
        ]
    )
    say()
    if report["unknown_operators"]:
        listed = (f"{op} ({count})" for op, count in report["unknown_operators"].items())
        say(f"operators that opweld lacks: {', '.join(listed)}")
    if report["subgraphs"]:
        say(f"not checked: {counted(report['subgraphs'], 'subgraph')}")
    shown = {"unverified": "unverified"} if strict else {}
    for label, key in (shown | {"warning": "warnings", "fault": "faults"}).items():
        for finding in report[key]:
            say(f"{label}: {finding['message']}")
    faults, warnings = (counted(len(report[f"{noun}s"]), noun) for noun in ("fault", "warning"))
    say(
        f"{faults}, {warnings}; verified {report['verified']} of {counted(report['nodes'], 'node')}"
    )


def main(options: Namespace) -> int:
    graph = load(options.file)
    with naming(options.file):
        report = _make_report(graph, options.strict)
    if options.json:
        print(json.dumps(report, indent=2))
    else:
        _say_report(report, options.strict)
    return 0 if report["sound"] else 1
