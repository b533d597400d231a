"""Calls floor.c, on arrays of its own that are made as the contenders' are."""

import ctypes
from pathlib import Path

import opweld

BUILD = Path(__file__).parent.parent / "build" / "dev" / "bench"


class Streams(ctypes.Structure):
    _fields_ = (
        ("reads", ctypes.c_void_p * 8),
        ("writes", ctypes.c_void_p * 8),
        ("read_count", ctypes.c_int32),
        ("write_count", ctypes.c_int32),
    )


def make_floor(make_buffer, size, reads, writes, in_place=0):
    """Streams `size` bytes of each buffer; `in_place` of the writes go to what was read.

    `make_buffer(size)` gives a filled buffer and its address.
    """
    buffers = [make_buffer(size) for _ in range(reads + writes - in_place)]
    addresses = [address for _, address in buffers]
    streams = Streams(
        tuple(addresses[:reads]), tuple(addresses[len(addresses) - writes :]), reads, writes
    )
    stream = ctypes.CDLL(str(BUILD / "libfloor.so")).stream
    arguments = (ctypes.byref(streams), ctypes.c_int64(size), opweld.threads())
    return lambda keep=buffers: stream(*arguments)
