import numpy as np
import pytest

import opweld
from fusion import random_graphs
from support import assert_same_bits


@pytest.mark.parametrize("seed", range(150))
def test_fused_equals_unfused_equals_one_call_at_a_time(seed):
    graph, feeds, expected, after = random_graphs.make(seed, size=[25, 60, 300][seed % 3])
    assert [each for each in graph.check()[0] if each.severity != "warning"] == []
    for fuse, order in [(True, "C"), (False, "C"), (True, "F")]:
        given = {name: np.array(value, order=order) for name, value in feeds.items()}
        for actual, wanted in zip(graph.run(given, fuse=fuse), expected, strict=True):
            assert_same_bits(actual, wanted)
        for name, wanted in after.items():
            assert_same_bits(given[name], wanted)


@pytest.mark.parametrize("seed", range(20))
def test_the_order_of_nodes_does_not_matter(seed):
    graph, feeds, expected, _ = random_graphs.make(seed, size=80)
    shuffled = [graph.nodes[k] for k in np.random.default_rng(seed).permutation(len(graph.nodes))]
    for actual, wanted in zip(opweld.Graph(shuffled).run(feeds), expected, strict=True):
        assert_same_bits(actual, wanted)
