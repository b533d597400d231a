"""Arrays, devices and comparisons that the tests share."""

import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np

import opweld

ROOT = Path(__file__).parent.parent
FLOATS = ["float16", "bfloat16", "float32", "float64"]


def _has_gpu():
    try:
        return bool(opweld.describe_gpu())
    except opweld.DeviceError:
        return False


DEVICES = ["cpu", "cuda"] if _has_gpu() else ["cpu"]


def dtype_of(name):
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def to_tensor(array, device="cpu"):
    """A PyTorch tensor with the array's values and, where PyTorch allows, its strides."""
    import torch

    if not isinstance(array, np.ndarray):
        return array
    bits = array.view(f"i{array.itemsize}") if array.dtype.name == "bfloat16" else array
    plain = torch.from_numpy(bits.copy()).to(device).view(getattr(torch, array.dtype.name))
    strides = [stride // array.itemsize for stride in array.strides]
    if min(strides, default=1) <= 0:
        return plain
    return torch.empty_strided(array.shape, strides, dtype=plain.dtype, device=device).copy_(plain)


def to_array(tensor):
    import torch

    if tensor.dtype == torch.bfloat16:
        return tensor.cpu().view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.cpu().numpy()


def call(name, inputs, device="cpu", **attrs):
    """The outputs of an operator on copies of NumPy inputs, as a list of arrays."""
    copied = [copy_of(each) if device == "cpu" else to_tensor(each, device) for each in inputs]
    results = getattr(opweld.ops, name)(*copied, **attrs)
    results = results if isinstance(results, tuple) else (results,)
    return [each if isinstance(each, np.ndarray) else to_array(each) for each in results]


def copy_of(given):
    """A copy with the same strides and alignment."""
    if not isinstance(given, np.ndarray) or given.size == 0:
        return given
    low, high = np.lib.array_utils.byte_bounds(given)
    memory = np.zeros(high - low + 64, np.uint8)
    start = (low - memory.ctypes.data) % 64 + given.ctypes.data - low
    copy = np.ndarray(given.shape, given.dtype, memory, start, given.strides)
    copy[...] = given
    return copy


def assert_same_bits(actual, expected):
    """Any NaN equals any other, since processors differ in which one they keep."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    unsigned = f"u{actual.itemsize}"
    with np.errstate(invalid="ignore"):
        both_nan = (actual != actual) & (expected != expected)
    differ = (actual.view(unsigned) != expected.view(unsigned)) & ~both_nan
    assert not differ.any(), f"{actual[differ][:5]} should be {expected[differ][:5]}"


def run_python(code, **environment):
    """What the code prints in a new interpreter."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python"), **environment}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
