"""`opweld info`."""

from __future__ import annotations

from argparse import Namespace

import opweld
from opweld.cli.terminal import say_table


def main(options: Namespace) -> int:
    try:
        gpu = opweld.describe_gpu()
    except opweld.Error as error:
        gpu = f"none ({error})"
    say_table(
        [
            ("version", opweld.__version__),
            ("instruction set", opweld.isa()),
            ("threads", str(opweld.threads())),
            ("GPU", gpu),
        ]
    )
    return 0
