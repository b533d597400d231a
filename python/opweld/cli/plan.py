"""`opweld plan`."""

from __future__ import annotations

from argparse import Namespace

from opweld.cli.feeds import choose_extent, lacking_inputs, read_feeds, with_extent
from opweld.cli.terminal import printable
from opweld.files import load


def main(options: Namespace) -> int:
    graph = load(options.file)
    types = graph.check()[1]
    given = read_feeds(graph, types, options)
    extent = choose_extent(types, given, options.extent)
    lacking = lacking_inputs(graph, types, given, options.fetch)
    assumed = {name: with_extent(name, declared, extent) for name, declared in lacking.items()}
    plan = graph.plan({**given, **assumed}, fetch=options.fetch, fuse=options.fuse)
    groups = [group._replace(nodes=list(map(printable, group.nodes))) for group in plan.groups]
    print(plan._replace(groups=groups))
    return 0
