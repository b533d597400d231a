"""Runs one scenario on the CPU and on a GPU, and compares all the memory that it used."""

import ctypes as c
from dataclasses import dataclass

import c_api as api
import numpy as np
from ml_dtypes import finfo


@dataclass
class OnHost:
    """An operand that stays in the host's memory. A Python float is a host number."""

    array: np.ndarray


def owner_of(array):
    return array if array.base is None else array.base


class Side:
    """One device, with a copy of each array that it is shown. A view stays a view of the copy."""

    def __init__(self, library, device):
        self.library, self.device = library, device
        self.context = api.Context()
        self.copies = {}
        self.on_host = []

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for _, memory in self.copies.values():
            self.library.raw.ow_device_release(self.device, memory)

    def address(self, array):
        owner = owner_of(array)
        if id(owner) not in self.copies:
            memory = c.c_void_p()
            self.library.device_allocate(self.device, c.c_size_t(owner.nbytes), c.byref(memory))
            self.copies[id(owner)] = owner, memory
            self.write(owner, owner)
        start = self.copies[id(owner)][1].value
        return start and start + array.ctypes.data - owner.ctypes.data

    def write(self, owner, values):
        source, size = c.c_void_p(values.ctypes.data), c.c_size_t(owner.nbytes)
        self.library.device_write(self.device, self.copies[id(owner)][1], source, size)

    def read(self, owner):
        values = np.empty_like(owner)
        target, size = c.c_void_p(values.ctypes.data), c.c_size_t(owner.nbytes)
        self.library.device_read(self.device, target, self.copies[id(owner)][1], size)
        return values

    def memory(self):
        return [self.read(owner) for owner, _ in self.copies.values()]

    def tensor(self, operand):
        match operand:
            case api.Tensor():
                return operand
            case float():
                tensor = self.tensor(OnHost(np.array(operand)))
                tensor.dtype = api.NUMBER
                return tensor
            case OnHost(array):
                self.on_host.append(array)
                return api.make_tensor(array, array.ctypes.data, api.CPU)
        return api.make_tensor(operand, self.address(operand), self.device)

    def tensors(self, operands):
        return api.array_of(api.Tensor, [self.tensor(each) for each in operands]), len(operands)

    def call(self, name, inputs, outputs=None, **attrs):
        """Gives the arrays that stand for the outputs."""
        op = self.library.raw.ow_op_find(name.encode())
        args = api.Args(*self.tensors(inputs), *api.make_attrs(attrs))
        if outputs is None:
            ports = op[0].outputs[: op[0].output_count]
            types = (api.Tensor * len(ports))()
            self.library.op_infer(op, c.byref(args), types, len(ports))
            outputs = [
                inputs[port.follows] if port.in_place else api.zeros_like(inferred)
                for port, inferred in zip(ports, types, strict=True)
            ]
        self.library.op_call(op, c.byref(args), *self.tensors(outputs), c.byref(self.context))
        return outputs


def assert_close(actual, expected, ulps, precision=None):
    """With no ulps the bits must agree, except for those of a NaN. An ulp is that of the element,
    or of 1 if that is more; and of its dtype, or of `precision` if that is coarser."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if actual.dtype.kind in "iub":
        np.testing.assert_array_equal(actual, expected)
        return
    eps = max(float(finfo(dtype).eps) for dtype in (actual.dtype, precision or actual.dtype))
    with np.errstate(invalid="ignore"):
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_allclose(actual, expected, rtol=ulps * eps, atol=ulps * eps)
    if ulps == 0:
        np.testing.assert_array_equal(
            np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0])
        )


@dataclass
class Gpu:
    library: api.Library
    device: api.Device
    computes: bool  # if not, kernels are compiled and launched, but nothing runs them

    def side(self):
        return Side(self.library, self.device)

    def results(self, scenario, device=None):
        with Side(self.library, device or self.device) as side:
            scenario(side, np.random.default_rng(0))
            return side.memory()

    def compare(self, scenario, ulps=0, precision=None):
        """`scenario(side, random)` must do on the GPU what it does on the CPU."""
        actual = self.results(scenario)
        if self.computes:
            for pair in zip(actual, self.results(scenario, api.CPU), strict=True):
                assert_close(*pair, ulps, precision)
