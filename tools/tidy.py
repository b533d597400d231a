"""Runs clang-tidy on every C and C++ file, as the build in the given folder compiles it."""

import concurrent.futures
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

GCC_ONLY = re.compile("^-m.*-strategy|^-f(no-)?(disable|sched|gcse|tree-|move-loop)")
# The wheel of clang-tidy comes without it.
OMP_HEADER = "/usr/lib/llvm-22/lib/clang/22/include/omp.h"


def tidy(job):
    file, flags = job
    done = subprocess.run(
        ["clang-tidy", "--quiet", file, "--", *flags], capture_output=True, text=True
    )
    return done.stdout + done.stderr if done.returncode else ""


def main():
    build = Path(sys.argv[1])
    shutil.copy(OMP_HEADER, build)
    commands = json.loads((build / "compile_commands.json").read_text())
    jobs = []
    for command in commands:
        words = shlex.split(command["command"])
        flags = [each for each in words[1 : words.index("-o")] if not GCC_ONLY.search(each)]
        jobs.append((command["file"], [*flags, f"-idirafter{build}"]))
    # The tests compile these themselves.
    emulator = ["-std=c++23", "-Isrc", '-DCOMPILER="g++"', '-DEMULATOR_FOLDER="."']
    jobs += [(file, emulator) for file in Path("tests").rglob("*.cpp")]
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        return "".join(pool.map(tidy, jobs)) or None


if __name__ == "__main__":
    sys.exit(main())
