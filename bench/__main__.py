"""Times every workload beside its peers and its floor. Run it with `make bench`."""

import argparse
import dataclasses
import gc
import json
import os
import re
import tempfile
from pathlib import Path


def parse_arguments():
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument(
        "filter", nargs="?", default="", help="a regular expression for 'group: case'"
    )
    parser.add_argument("--quick", action="store_true", help="a few cases, in under two minutes")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--threads", type=int, help="for every contender")
    parser.add_argument("--avx2", action="store_true", help="hold every contender to AVX2")
    parser.add_argument("--output", type=Path, default=Path("build/bench"), help="a folder")
    return parser.parse_args()


def restrict(arguments):
    """Before any contender is imported, since each reads these once."""
    if arguments.threads:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.threads])
        os.environ["OMP_NUM_THREADS"] = str(arguments.threads)
    if arguments.avx2:
        os.environ.update(
            OPWELD_ISA="avx2",
            ATEN_CPU_CAPABILITY="avx2",
            MKL_ENABLE_INSTRUCTIONS="AVX2",
            # Its cache would give back kernels that were compiled for AVX-512.
            TORCHINDUCTOR_CACHE_DIR=f"{tempfile.gettempdir()}/opweld-inductor-avx2",
            XLA_FLAGS="--xla_cpu_max_isa=AVX2",
        )
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def describe_machine(setting):
    import torch

    import opweld

    if setting.on_gpu:
        return f"{opweld.describe_gpu()}, PyTorch {torch.__version__}"
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    threads = f"{opweld.isa()}, {opweld.threads()} threads"
    return f"{model[1] if model else 'CPU'}, {threads}, PyTorch {torch.__version__}"


def main():
    arguments = parse_arguments()
    restrict(arguments)
    import torch
    from bench import graphs, lamb, losses, operators, report, scaling, targets, wide
    from bench.setting import Setting
    from bench.timing import time_in_turns
    from rich.console import Console
    from rich.progress import Progress

    setting = Setting(arguments.device, arguments.quick)
    cases = [
        case
        for workload in (lamb, losses, graphs, operators, wide, scaling)
        for case in workload.cases(setting)
        if re.search(arguments.filter, f"{case.group}: {case.name}")
        and (case.quick or not arguments.quick or arguments.filter)
    ]
    if not cases:
        raise SystemExit(f"no case matches {arguments.filter!r}")
    console, results = Console(), []
    console.width = max(console.width, 170)
    with Progress(console=console, auto_refresh=False, transient=True) as progress:
        bar = progress.add_task("", total=len(cases))
        for case in cases:
            progress.update(bar, description=case.group, completed=len(results), refresh=True)
            contenders = case.make()
            seconds = (
                contenders
                if isinstance(contenders["opweld"], float)  # the case has timed itself
                else time_in_turns(
                    contenders, setting.on_gpu, setting.wait, 3 if setting.quick else 7
                )
            )
            results.append(targets.Result(case.group, case.name, seconds, case.facts))
            del contenders
            gc.collect()
            torch.cuda.empty_cache()  # or JAX would find the device full

    machine, verdicts = describe_machine(setting), targets.judge(results, setting.on_gpu)
    report.print_results(console, results, verdicts)
    console.print(machine + "".join(f"\nskipped: {each}" for each in sorted(setting.skipped)))
    arguments.output.mkdir(parents=True, exist_ok=True)
    record = {
        "machine": machine,
        "skipped": sorted(setting.skipped),
        "results": [dataclasses.asdict(result) for result in results],
        "targets": [verdict.as_json() for verdict in verdicts],
    }
    (arguments.output / "results.json").write_text(json.dumps(record, indent=1) + "\n")
    report.draw_chart(results, f"opweld on {machine}", arguments.output / "speed.png")
    console.print(f"wrote {arguments.output}")


main()
