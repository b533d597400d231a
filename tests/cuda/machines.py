"""The three machines that a case runs on. Each has worker processes of its own, because a process
can load only one driver, and because a kernel that strays ends the process."""

import ctypes as c
import faulthandler
import multiprocessing
import os
import subprocess
import sysconfig
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import c_api as api
from sides import Gpu

HERE = Path(__file__).parent
LIBRARY = Path(os.environ.get("OPWELD_LIBRARY", HERE.parents[1] / "build/dev/libopweld.so"))
COMPILER = os.environ.get("CXX", "g++")
PATIENCE = 600  # seconds, after which a case is taken to hang

# The emulated devices, in the order of emulator/driver.cpp. SM_75 refuses a cooperative launch
# and has no memory pools; SM_86 says beforehand that it has no such launch.
SM_90, SM_75, SM_86, TOO_OLD, TOO_NEW = range(5)


@dataclass(frozen=True)
class Machine:
    driver: Path | None = None  # None: what the library finds
    nvrtc: Path | None = None
    cache: Path | str = ""
    computes: bool = True
    library: Path = LIBRARY

    def workers(self, count=1):
        context = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(count, context, self.install)

    def install(self):
        os.environ |= {"OPWELD_CACHE_DIR": str(self.cache), "OMP_NUM_THREADS": "1"}
        os.environ["CUDA_CACHE_DISABLE"] = "1"  # NVRTC has a cache of its own
        if self.nvrtc:
            os.environ["OPWELD_NVRTC"] = str(self.nvrtc)
        if self.driver:  # the library's dlopen then finds it by its name
            c.CDLL(str(self.driver), c.RTLD_GLOBAL)

    def run(self, case, index=0):
        """In a worker."""
        faulthandler.enable()
        faulthandler.dump_traceback_later(PATIENCE, exit=True)
        try:
            return case(Gpu(api.Library(self.library), api.Device(1, index), self.computes))
        finally:
            faulthandler.cancel_dump_traceback_later()

    def run_afresh(self, case, index=0):
        with self.workers() as worker:
            return worker.submit(self.run, case, index).result()


def build_emulator(folder):
    """Gives the paths of its driver and of its compiler."""
    sources = HERE / "emulator"
    flags = ["-std=c++23", "-O1", "-shared", "-fPIC", "-pthread", "-U_FORTIFY_SOURCE"]
    libraries = {
        "libcuda.so.1": [sources / "driver.cpp", sources / "grid.cpp"],
        "libnvrtc.so.13": [sources / "nvrtc.cpp"],
    }
    builds = [
        subprocess.Popen(
            [COMPILER, *flags, *files, f"-Wl,-soname,{name}", "-ldl", "-o", folder / name]
        )
        for name, files in libraries.items()
    ]
    assert [build.wait() for build in builds] == [0, 0]
    return [folder / name for name in libraries]


def find_nvrtc():
    folders = [
        *Path(sysconfig.get_path("platlib")).glob("nvidia/*/lib"),
        Path("/usr/local/cuda/lib64"),
    ]
    return next((path for folder in folders for path in folder.glob("libnvrtc.so.1[23]")), None)


def why_unusable(gpu):
    try:
        gpu.library.describe(gpu.device)
    except api.CallError as error:
        return str(error)
    return None
