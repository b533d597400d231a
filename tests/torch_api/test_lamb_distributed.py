"""Lamb on several gloo processes. They are slow to start, so each set runs all its cases."""

import contextlib

import pytest
from torch import multiprocessing

from . import distributed_cases

# Three ranks come after two, and so find their checkpoints. Four make a mesh of two dimensions.
PLAN = {
    2: list(distributed_cases.CASES),
    3: list(distributed_cases.CASES),
    4: ["two_all_reduces_for_each_mesh_dimension"],
}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    slow_imports = ["torch._dynamo", "torch.distributed.checkpoint.state_dict"]
    multiprocessing.set_forkserver_preload(slow_imports)
    for size, names in PLAN.items():
        with contextlib.suppress(multiprocessing.ProcessRaisedException):  # it is in a report
            multiprocessing.start_processes(
                distributed_cases.run_rank, (size, names, folder), size, start_method="forkserver"
            )
    return folder


@pytest.mark.parametrize(("size", "name"), [(size, name) for size in PLAN for name in PLAN[size]])
def test_on_ranks(size, name, reports):
    texts = [path.read_text() for path in reports.glob(f"{name}.{size}.*")]
    assert not any(texts), "\n".join(texts)
    assert len(texts) == size, "the ranks stopped before this case"
