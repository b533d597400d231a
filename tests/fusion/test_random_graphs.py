import numpy as np
import pytest

import opweld
from fusion import random_graphs
from support import assert_same_bits


def check_every_way(graph, feeds, expected, after):
    assert [each for each in graph.check()[0] if each.severity != "warning"] == []
    for fuse, order in [(True, "C"), (False, "C"), (True, "F")]:
        given = {name: np.array(value, order=order) for name, value in feeds.items()}
        for actual, wanted in zip(graph.run(given, fuse=fuse), expected, strict=True):
            assert_same_bits(actual, wanted)
        for name, wanted in after.items():
            assert_same_bits(given[name], wanted)


@pytest.mark.parametrize("seed", range(150))
def test_fused_equals_unfused_equals_one_call_at_a_time(seed):
    check_every_way(*random_graphs.make(seed, size=[25, 60, 300][seed % 3]))


@pytest.mark.parametrize("shape", [(451, 451), (5, 301, 170), (60, 60, 60), (3, 1, 7, 12001)])
def test_and_so_it_does_in_bands(shape):
    banded = 0
    for seed in range(12):
        graph, *rest = random_graphs.make(seed, size=36, shape=shape)
        banded += any(group.joins_bands for group in graph.plan().groups)
        check_every_way(graph, *rest)
    assert banded >= 3


@pytest.mark.parametrize("seed", range(20))
def test_the_order_of_nodes_does_not_matter(seed):
    graph, feeds, expected, _ = random_graphs.make(seed, size=80)
    shuffled = [graph.nodes[k] for k in np.random.default_rng(seed).permutation(len(graph.nodes))]
    for actual, wanted in zip(opweld.Graph(shuffled).run(feeds), expected, strict=True):
        assert_same_bits(actual, wanted)
