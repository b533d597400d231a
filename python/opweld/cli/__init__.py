"""The `opweld` command. Each subcommand is a module, imported only when it is the one that runs."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

import opweld
from opweld.cli.terminal import complain

_FILE = "GE IR as text or .air, an .om, a model as JSON, or the input of `atc --singleop`"


def natural(text: str) -> int:
    if int(text) < 0:
        raise ValueError
    return int(text)


def tolerance(text: str) -> float:
    if not 0 <= float(text) < float("inf"):
        raise ValueError
    return float(text)


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="opweld", description="Checks, runs and draws GE graphs with no device."
    )
    parser.add_argument("--version", action="version", version=f"opweld {opweld.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, status: str | None = None) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, epilog=status)

    ops = command("ops", "list the operators, or show one's ports and rules")
    ops.add_argument("name", nargs="?", help="such as LambNextMV or lamb_next_m_v")
    command("info", "show the version, instruction set, threads and GPU")
    check = command(
        "check",
        "show every tensor's type, and every fault",
        "Exit status: 0 sound, 1 faults found, 2 unreadable.",
    )
    run = command(
        "run",
        "run a graph, or a part of one",
        "Exit status: 0 done, 1 results differ from --expect, 2 it could not run.",
    )
    plan = command("plan", "show the fused groups that a run would make")
    draw = command("draw", "draw a graph with its types, fused groups and faults")
    for each in (check, run, plan, draw):
        each.add_argument("file", help=_FILE)

    check.add_argument("--json", action="store_true", help="report as JSON")
    check.add_argument("--strict", action="store_true", help="fail if any node is unverified")
    draw.add_argument("--output", metavar="FILE", help="an .svg or a .dot; else DOT is printed")
    for each in (run, plan):
        add = each.add_argument
        add("--inputs", metavar="NPZ", help="arrays named after inputs, or after any node:k")
        add(
            "--fetch",
            metavar="NODE:K",
            nargs="+",
            action="extend",
            help="give these tensors in place of the graph's outputs",
        )
        add("--extent", metavar="N", type=natural, help="stands for -1 in an input's shape (4)")
        add("--no-fuse", dest="fuse", action="store_false", help="run each node on its own")
    add = run.add_argument
    add("--random", metavar="SEED", type=natural, help="make the inputs that are not given")
    add("--output", metavar="NPZ", help="write out0, out1, ... and after_<input> here")
    add("--expect", metavar="NPZ", help="compare with out0, ..., after_<input> and node:k here")
    add("--rtol", type=tolerance, help="relative tolerance (by dtype)")
    add("--atol", type=tolerance, help="absolute tolerance (rtol times a tensor's median size)")
    add("--device", default="cpu", help="cpu, cuda or cuda:N (cpu)")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _make_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = importlib.import_module(f"opweld.cli.{options.command}").main(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `head`; Python flushes once more at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (opweld.Error, OSError, MemoryError) as error:
        complain(str(error) or "out of memory")
        return 2
    return status
