"""Finds trailing white space, missing final newlines and conflict markers in the files given."""

import re
import sys
from pathlib import Path

FAULTS = {
    "trailing white space": re.compile(rb"[ \t\r]+$", re.MULTILINE),
    "conflict marker": re.compile(rb"^(<{7} |={7}$|>{7} )", re.MULTILINE),
    "no final newline": re.compile(rb"[^\n]\Z"),
}


def faults_in(path):
    data = path.read_bytes() if path.is_file() else b""
    for fault, pattern in FAULTS.items() if b"\0" not in data else ():
        for found in pattern.finditer(data):
            line = data.count(b"\n", 0, found.start()) + 1
            yield f"{path}:{line}: {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(fault for name in sys.argv[1:] for fault in faults_in(Path(name))) or None)
