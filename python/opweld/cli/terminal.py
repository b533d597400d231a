"""Printing. Names come from files, so control characters are shown and never obeyed."""

from __future__ import annotations

import sys
from collections.abc import Sequence


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(text: str = "") -> None:
    print(printable(text))


def complain(text: str) -> None:
    print(f"opweld: {printable(text)}", file=sys.stderr)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def say_table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    # One very long name should not push every other row aside.
    widths = [
        max((len(cell) for cell in column if len(cell) <= 48), default=0)
        for column in zip(*cells, strict=True)
    ]
    for row in cells:
        print(indent + "  ".join(map(str.ljust, row, widths)).rstrip())
