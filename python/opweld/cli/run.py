"""`opweld run`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping, Sequence

import numpy as np

from opweld._errors import GraphError
from opweld._types import as_type
from opweld.cli import feeds
from opweld.cli.archives import Array, read_archive, write_archive
from opweld.cli.compare import Pair, report_differences
from opweld.cli.random_inputs import make_inputs
from opweld.cli.terminal import complain, say_table
from opweld.files import FileGraph, load
from opweld.files.disk import require_distinct
from opweld.graph import Graph, Node
from opweld.registry import OPERATORS


def _random_inputs(
    graph: Graph, types: feeds.Types, given: Mapping[str, Array], options: Namespace
) -> dict[str, Array]:
    lacking = feeds.lacking_inputs(graph, types, given, options.fetch)
    if lacking and options.random is None:
        listed = ", ".join(f"'{name}' {declared}" for name, declared in list(lacking.items())[:20])
        raise GraphError(f"inputs are missing: {listed}; give --inputs or --random SEED")
    extent = feeds.choose_extent(types, given, options.extent)
    wanted = {name: feeds.with_extent(name, declared, extent) for name, declared in lacking.items()}
    return make_inputs(options.random, wanted, graph.needed(given, options.fetch))


def _last_writes(nodes: Sequence[Node], fed: Mapping[str, Array]) -> dict[str, str]:
    """For each fed tensor that is updated in place, the output that holds its final value."""
    buffers, last = {edge: edge for edge in fed}, {}
    for node in nodes:
        for k, slot in OPERATORS[node.op].in_place.items():
            for edge in buffers.keys() & node.data_edges[slot : slot + 1]:
                buffers[f"{node.name}:{k}"] = buffers[edge]
                last[buffers[edge]] = f"{node.name}:{k}"
    return last


def _sort_expected(
    graph: FileGraph, types: feeds.Types, path: str, results: Sequence[str], fed: Sequence[str]
) -> tuple[dict[str, Array], dict[str, str]]:
    """The arrays to compare, and the edges of those that are not among the results."""
    arrays, extra = {}, {}
    for key, array in read_archive(path).items():
        edge = feeds.tensor_named(graph, types, key)
        if key not in results and edge is None:
            raise GraphError(
                f"{path}: '{key}' is neither a node:k nor one of this run's results, "
                f"which are {', '.join(results)}"
            )
        is_input = edge in fed or (edge or "").removesuffix(":0") in graph.inputs
        if key in results or not is_input:  # one file may hold both inputs and results
            arrays[key] = array
        if key not in results and edge and not is_input:
            extra[key] = edge
    if not arrays:
        raise GraphError(f"{path}: it holds only inputs, so there is nothing to compare")
    return arrays, extra


def _summary(array: Array) -> str:
    with np.errstate(all="ignore"):
        values = array.astype(np.float64)
        if values.size <= 1:
            return "".join(f"{value:.7g}" for value in values.flat)
        return f"min {values.min():.7g}, mean {values.mean():.7g}, max {values.max():.7g}"


def main(options: Namespace) -> int:
    require_distinct(options.output, options.file, options.inputs, options.expect)
    graph = load(options.file)
    findings, types = graph.check()
    given = feeds.read_feeds(graph, types, options)
    made = _random_inputs(graph, types, given, options)
    fed = given | {f"{name}:0": array for name, array in made.items()}

    outputs = [
        feeds.tensor_named(graph, types, text) or text for text in options.fetch or graph.outputs
    ]
    written = _last_writes(graph.needed(fed, options.fetch), fed)
    edges = {f"out{k}": edge for k, edge in enumerate(outputs)}
    edges |= {f"after_{edge.removesuffix(':0')}": last for edge, last in written.items()}
    if not edges:
        raise GraphError("the graph has no outputs; is the file cut short? Name some with --fetch")
    expected, extra = dict[str, Array](), dict[str, str]()
    if options.expect:
        expected, extra = _sort_expected(graph, types, options.expect, list(edges), list(fed))

    def run(fetch: Sequence[str] | None) -> list[Array]:
        """The outputs, and then the updated inputs."""
        updated = _last_writes(graph.needed(fed, fetch), fed)
        copies = {edge: fed[edge].copy() for edge in updated}
        arrays = graph.run(fed | copies, fetch=fetch, fuse=options.fuse, device=options.device)
        return [np.asarray(each) for each in (*arrays, *copies.values())]

    results = dict(zip(edges, run(options.fetch), strict=True))
    inner = dict(zip(extra, run(list(extra.values())), strict=False)) if extra else {}
    if options.output:
        write_archive(options.output, made | results)
    for finding in findings:
        if finding.severity != "unverified":
            complain(f"{finding.severity}: {finding.message}")
    if not options.expect:
        say_table([(key, edges[key], str(as_type(a)), _summary(a)) for key, a in results.items()])
        return 0
    edges, results = edges | extra, results | inner
    pairs = [Pair(key, edges[key], results[key], array) for key, array in expected.items()]
    nodes = graph.needed(fed, list(edges.values()))
    return int(report_differences(pairs, nodes, types, options.rtol, options.atol))
