import hypothesis
import pytest

import opweld
from opweld.registry import OPERATORS

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150
)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--ops", default="", help="run only these operators' tests: relu6_grad,add")


def operators_of(item):
    case = getattr(item, "callspec", None) and item.callspec.params.get("case")
    names = {name for mark in item.iter_markers("op") for name in mark.args}
    return names | {getattr(case, "op", None)}


def pytest_collection_modifyitems(config, items):
    wanted = set(filter(None, config.getoption("--ops").split(",")))
    if unknown := wanted - {op.python_name for op in OPERATORS.values()}:
        raise pytest.UsageError(f"no such operator: {', '.join(sorted(unknown))}")
    if wanted:
        kept = [item for item in items if wanted & operators_of(item)]
        config.hook.pytest_deselected(items=list(set(items) - set(kept)))
        items[:] = kept


@pytest.fixture
def restore_threads():
    count = opweld.threads()
    yield
    opweld.set_threads(count)
