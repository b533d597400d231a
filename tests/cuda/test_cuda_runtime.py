"""Finding the libraries, the caches, and failures. Each function that takes a `gpu` runs in a
process of its own."""

import ctypes as c
import itertools
import os
import re
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import c_api as api
import lamb_cases
import machines
import multilabel_cases
import numpy as np
import pytest
from machines import Machine, why_unusable
from stream_cases import created, driver


def emulated(name, library="libcuda.so.1"):
    return c.c_int.in_dll(c.CDLL(library), f"emulated_{name}")


def describe(gpu):
    return gpu.library.describe(gpu.device)


def negate(gpu):
    gpu.compare(lambda side, _: side.call("Neg", [np.arange(9.0)]))


def compilations(gpu):
    negate(gpu)
    negate(gpu)
    return emulated("compilations", "libnvrtc.so.13").value


def with_driver_version(version, case, gpu):
    emulated("driver_version").value = version
    return case(gpu)


def with_environment(variables, case, gpu):
    del os.environ["OPWELD_CACHE_DIR"]
    os.environ |= variables
    return case(gpu)


def test_a_missing_driver_is_explained():
    reason = Machine(nvrtc=machines.find_nvrtc()).run_afresh(why_unusable)
    if not reason or "libcuda" not in reason:
        pytest.skip("this machine has a CUDA driver")
    assert "install NVIDIA's driver" in reason


def test_what_cannot_be_used_is_explained(emulator, tmp_path):
    assert "sm_90, 2 multiprocessors" in emulator.run_afresh(describe)
    assert "7.5 or more" in emulator.run_afresh(why_unusable, machines.TOO_OLD)
    assert "no device cuda:-1" in emulator.run_afresh(why_unusable, -1)
    assert "no device cuda:5" in emulator.run_afresh(why_unusable, 5)
    old = partial(with_driver_version, 11080, why_unusable)
    assert "older than CUDA 12" in emulator.run_afresh(old)
    assert "OPWELD_NVRTC" in replace(emulator, nvrtc=tmp_path / "none").run_afresh(why_unusable)
    assert "not NVRTC" in replace(emulator, nvrtc=emulator.driver).run_afresh(why_unusable)


def test_a_missing_compiler_is_explained(emulator):
    """A driver for CUDA 12 has no use for NVRTC 13."""
    reason = replace(emulator, nvrtc=None).run_afresh(
        partial(with_driver_version, 12040, why_unusable)
    )
    if not reason:
        pytest.skip("this machine has NVRTC 12")
    assert 'pip install "opweld[cuda]"' in reason


def test_nvrtc_is_found_in_a_wheel_beside_the_library(emulator, tmp_path):
    for folder, file in [("opweld", machines.LIBRARY), ("nvidia/cu13/lib", emulator.nvrtc)]:
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(file, tmp_path / folder)
    installed = replace(emulator, nvrtc=None, library=tmp_path / "opweld" / machines.LIBRARY.name)
    assert "NVRTC 13.99" in installed.run_afresh(describe)


def describe_after_loading(path, gpu):
    c.CDLL(path)
    return describe(gpu)


def test_nvrtc_is_found_in_the_process(emulator):
    case = partial(describe_after_loading, str(emulator.nvrtc))
    assert "NVRTC 13.99" in replace(emulator, nvrtc=None).run_afresh(case)


def test_a_device_newer_than_the_compiler_gets_ptx(compiler, tmp_path):
    replace(compiler, cache=tmp_path).run_afresh(negate, machines.TOO_NEW)
    (entry,) = tmp_path.iterdir()
    assert b".entry opweld_map" in entry.read_bytes()


def test_lamb_with_the_small_parameters_of_cuda_12_0(emulator):
    emulator.run_afresh(partial(with_driver_version, 12000, lamb_cases.more_than_a_table_holds))


def test_the_disk_cache_is_shared_and_repaired(emulator, tmp_path):
    machine = replace(emulator, cache=tmp_path)
    with machine.workers(2) as workers:
        list(workers.map(machine.run, [negate] * 4))
    (entry,) = tmp_path.iterdir()
    whole = entry.read_bytes()
    assert machine.run_afresh(compilations) == 0
    flipped = whole[:-999] + bytes([whole[-999] ^ 1]) + whole[-998:]
    for damaged in (b"", whole[:-20], flipped, whole.replace(b"negate", b"square")):
        entry.write_bytes(damaged)
        assert machine.run_afresh(compilations) == 1
    assert machine.run_afresh(compilations) == 0
    assert machine.run_afresh(compilations, machines.SM_86) == 1


def test_the_cache_is_in_the_home_and_needs_none(emulator, tmp_path):
    (tmp_path / "file").touch()
    for home, counts in [(tmp_path, [1, 0]), (tmp_path / "file", [1, 1])]:
        case = partial(with_environment, {"HOME": str(home), "XDG_CACHE_HOME": ""}, compilations)
        assert [emulator.run_afresh(case) for _ in counts] == counts
    assert len(list(tmp_path.glob(".cache/opweld/*"))) == 1


def under_another_context(gpu):
    describe(gpu)
    other = created("cuDevicePrimaryCtxRetain", machines.SM_86)
    driver("cuCtxPushCurrent_v2", other)
    negate(gpu)
    assert created("cuCtxGetCurrent").value == other.value


def test_the_threads_device_is_left_as_it_was(emulator):
    emulator.run_afresh(under_another_context)


def one_call_of_each_sort(side):
    random = np.random.default_rng(0)
    x, target = multilabel_cases.batch(random, "one class", np.float32)
    loss = [side.tensor(each) for each in (x, target, np.zeros((), np.float32), target.copy())]
    total = [side.tensor(np.zeros(shape, np.float32)) for shape in (99_999, ())]
    side.context.wait = True
    return [
        partial(side.call, "ReduceSumD", total[:1], total[1:], axes=[0]),
        partial(side.call, multilabel_cases.LOSS, loss[:2], loss[2:]),
        lamb_cases.Model(side, random, [9], max_grad_norm=1.0).step,
    ]


def failure_of(call):
    try:
        call()
    except api.CallError as error:
        return str(error)
    return None


def fail_each_driver_call(gpu):
    emulator = c.CDLL("libcuda.so.1")
    with gpu.side() as side:
        for call in one_call_of_each_sort(side):
            reported = 0
            for calls in itertools.count():
                held = emulator.emulated_allocations()
                emulator.emulated_fail_after(calls)
                message = failure_of(call)
                if emulator.emulated_fail_after(-1) >= 0:
                    break
                assert created("cuCtxGetCurrent").value is None
                if message:
                    assert "an emulated error" in message
                    assert emulator.emulated_allocations() == held or "cuCtxPop" in message
                    reported += 1
            assert message is None
            # Only the four calls that release the scratch memory have nobody to report to.
            assert reported >= calls - 4 > 0


def test_every_failure_of_the_driver_is_reported(emulator):
    replace(emulator, cache="").run_afresh(fail_each_driver_call)


def fail_each_allocation(gpu):
    blocks, allowed = {}, [0]

    def allocate(size):
        allowed[0] -= 1
        if allowed[0] < 0:
            return None
        block = c.create_string_buffer(size)
        blocks[c.addressof(block)] = block
        return c.addressof(block)

    functions = dict(api.HostAllocator._fields_)
    allocator = api.HostAllocator(functions["allocate"](allocate), functions["release"](blocks.pop))
    with gpu.side() as side:
        gpu.library.raw.ow_set_host_allocator(c.byref(allocator))
        for call in one_call_of_each_sort(side):
            for count in itertools.count():
                allowed[0] = count
                message = failure_of(call)
                assert not blocks
                if not message:
                    break
                assert "out of memory" in message
            assert count > 0


def test_a_failed_allocation_leaks_nothing(emulator, tmp_path):
    replace(emulator, cache=tmp_path).run_afresh(fail_each_allocation)


def test_the_driver_is_declared_as_in_nvidias_header(compiler):
    header = compiler.nvrtc.parents[1] / "include/cuda.h"
    if not header.exists():
        pytest.skip("NVRTC came without cuda.h")
    theirs = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.S)
    ours = (Path(__file__).parents[2] / "src/cuda/driver.h").read_text()
    constants = {
        "OUT_OF_MEMORY": "CUDA_ERROR_OUT_OF_MEMORY",
        "COOPERATIVE_LAUNCH_TOO_LARGE": "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE",
        "NOT_SUPPORTED": "CUDA_ERROR_NOT_SUPPORTED",
        "PROCESSORS": "ATTRIBUTE_MULTIPROCESSOR_COUNT",
        "CAPABILITY_MAJOR": "ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR",
        "CAPABILITY_MINOR": "ATTRIBUTE_COMPUTE_CAPABILITY_MINOR",
        "SHARED_PER_PROCESSOR": "ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR",
        "COOPERATIVE_LAUNCH": "ATTRIBUTE_COOPERATIVE_LAUNCH",
        "MEMORY_POOLS": "ATTRIBUTE_MEMORY_POOLS_SUPPORTED",
        "MAX_DYNAMIC_SHARED": "FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES",
        "CAPTURE_RELAXED": "CAPTURE_MODE_RELAXED",
        "SUCCESS": "CUDA_SUCCESS",
    }
    for name, value in re.findall(r"OW_CU_(\w+) = (\d+)", ours):
        assert re.search(rf"{constants[name]}\s*= {value}\b", theirs), name
    launch = re.search(r"#define OW_LAUNCH_PARAMETERS(.*?)\n\n", ours, re.S)[1]
    functions = re.findall(
        r'X\((cu\w+), "(\w*)",([^)]*)\)', ours.replace("OW_LAUNCH_PARAMETERS", launch)
    )
    assert len(functions) > 20
    for name, suffix, parameters in functions:
        assert bool(re.search(rf"#define {name}\s.*{name}_v2", theirs)) == (suffix == "_v2"), name
        declared = re.search(rf"CUDAAPI {name}\(([^)]*)\)", theirs)[1]
        assert declared.count(",") == parameters.count(","), name
