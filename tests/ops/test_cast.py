import fractions
import math

import ml_dtypes
import numpy as np
import pytest

from support import DEVICES, FLOATS, assert_same_bits, call, dtype_of

pytestmark = [pytest.mark.op("cast"), pytest.mark.parametrize("device", DEVICES)]
DTYPES = [*FLOATS, "int8", "uint8", "int16", "int32", "int64", "bool"]


def cast(x, dtype, device):
    return call("cast", [x], device, dst_type=dtype)[0]


def nearest(number, dtype):
    """One rounding to nearest even, in exact arithmetic."""
    info = ml_dtypes.finfo(dtype_of(dtype))
    if number == 0 or not math.isfinite(number):
        return float(number)
    exponent = abs(number).bit_length() if isinstance(number, int) else math.frexp(number)[1]
    unit = fractions.Fraction(2) ** (max(exponent - 1, info.minexp) - info.nmant)
    size = round(abs(fractions.Fraction(number)) / unit) * unit
    return math.copysign(math.inf if size > float(info.max) else float(size), number)


def convert(number, dtype):
    if dtype == "bool":
        return number != 0
    if dtype in FLOATS:
        return nearest(number, dtype)
    info = np.iinfo(dtype)
    if isinstance(number, int):
        return (number - info.min) % 2**info.bits + info.min
    return 0 if math.isnan(number) else int(min(max(number, info.min), info.max))


def samples(dtype):
    rng = np.random.default_rng(0)
    # Just off the ties of each narrower dtype, where rounding twice goes wrong.
    ties = [2**60 + 2 ** (60 - bits) + nudge for bits in (8, 11, 24, 53) for nudge in (-1, 0, 1)]
    if dtype == "bool":
        return np.array([True, False] * 20)
    if dtype not in FLOATS:
        values = np.array([*ties, 0, 1, -1, 2**24 + 2**16 + 1, 2**63 - 1, -(2**63)])
        return np.append(values, rng.integers(-(2**63), 2**63, 200) >> np.arange(200) % 64).astype(
            dtype
        )
    near = [1 + 2.0**-bits + nudge for bits in (8, 11, 24) for nudge in (-(2.0**-45), 0, 2.0**-45)]
    edges = [0, 0.99, 127.5, 255.5, 65519, 65520, 2**31, 2**63, 1e300, 1e-7, 1e-40, np.inf, np.nan]
    values = np.array([*near, *edges, *np.exp(rng.uniform(-50, 50, 100))])
    with np.errstate(over="ignore"):
        return np.append(values, -values).astype(dtype_of(dtype))


@pytest.mark.parametrize("source", DTYPES)
@pytest.mark.parametrize("result", DTYPES)
def test_every_pair_rounds_once(source, result, device):
    x = samples(source)
    numbers = [float(each) if source in FLOATS else int(each) for each in x]
    expected = np.array([convert(number, result) for number in numbers]).astype(dtype_of(result))
    assert_same_bits(cast(x, result, device), expected)
    assert_same_bits(cast(x[:1], result, device), expected[:1])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_all_16_bit_values_and_the_ties_between_them(dtype, device):
    every = np.arange(2**16, dtype=np.uint16).view(dtype_of(dtype))
    with np.errstate(all="ignore"):
        wide = every.astype(np.float32)
        assert_same_bits(cast(every, "float32", device), wide)
        ties = (wide[:-1] / np.float64(2) + wide[1:] / np.float64(2)).astype(np.float32)
        for x in (
            wide,
            ties,
            np.nextafter(ties, np.float32(np.inf)),
            np.nextafter(ties, np.float32(0)),
        ):
            assert_same_bits(cast(x, dtype, device), x.astype(every.dtype))
