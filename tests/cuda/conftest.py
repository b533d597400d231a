import os

import pytest
from machines import Machine, build_emulator, find_nvrtc, why_unusable


@pytest.fixture(scope="session")
def emulator(tmp_path_factory):
    folder = tmp_path_factory.mktemp("emulator")
    return Machine(*build_emulator(folder), cache=folder / "cache")


@pytest.fixture(scope="session")
def compiler(emulator):
    """The real NVRTC, behind the emulated driver."""
    nvrtc = find_nvrtc()
    if not nvrtc:
        pytest.skip('NVRTC is not installed: pip install "opweld[cuda]"')
    return Machine(emulator.driver, nvrtc, emulator.cache, computes=False)


@pytest.fixture(scope="session")
def gpu(tmp_path_factory):
    machine = Machine(nvrtc=find_nvrtc(), cache=tmp_path_factory.mktemp("cache"))
    if reason := machine.run_afresh(why_unusable):
        pytest.skip(reason)
    return machine


@pytest.fixture(scope="session")
def outcome(request):
    """Waits for the test's case on a machine. The first call for a machine starts all the selected
    cases that use it, so that they run side by side."""
    pools, futures = {}, {}

    def wait(test, machine):
        if test.function not in pools:
            for pool in pools.values():
                pool.shutdown()
            pool = pools[test.function] = machine.workers(min(len(os.sched_getaffinity(0)), 8))
            for item in request.session.items:
                if getattr(item, "function", None) is test.function:
                    given = item.callspec.params
                    futures[item] = pool.submit(machine.run, given["case"], given.get("index", 0))
        return futures.pop(test).result()

    yield wait
    for pool in pools.values():
        pool.shutdown(cancel_futures=True)
