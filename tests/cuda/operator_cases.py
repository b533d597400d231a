"""Every operator and dtype, and every way of walking a domain."""

from functools import partial

import c_api as api
import numpy as np
from ml_dtypes import bfloat16
from sides import OnHost

FLOATS = [np.float16, bfloat16, np.float32, np.float64]
GE_CODES = dict(zip(api.DTYPES[1:], [1, 27, 0, 11, 2, 4, 6, 3, 9, 12], strict=True))
ODD_LENGTH = 1301

# These have cases of their own, or no kernel.
NOT_ELEMENTWISE = {"Cast", "Reshape", "MultilabelMarginLoss", "MultilabelMarginLossGrad"}
NOT_ELEMENTWISE |= {"ReduceSum", "ReduceSumD", "ReduceMean", "ReduceMeanD", "SquareSumV1"}
NOT_ELEMENTWISE |= {"Data", "RefData", "Const", "Constant", "Variable", "NetOutput", "NoOp"}

# Each back end has its own exp and log. All other arithmetic has the same bits on both.
TRANSCENDENTAL = {"Exp", "Log", "Pow", "Sigmoid", "Tanh", "LambApplyOptimizerAssign"}
POISSON_SETTINGS = [{"log_input": a, "full": b} for a in (False, True) for b in (False, True)]
ATTRS = {
    "Adds": [{"value": 3.0}],
    "Muls": [{"value": 3.0}],
    "Exp": [{}, {"base": 2.0, "scale": 0.5, "shift": 1.0}],
    "Log": [{}, {"base": 2.0, "scale": 0.5, "shift": 1.0}],
    "PoissonNllLoss": [each | {"reduction": "none"} for each in POISSON_SETTINGS],
    "PoissonNllLossGrad": POISSON_SETTINGS,
    "PoissonNllLossTargetGrad": POISSON_SETTINGS,
}
COEFFICIENT_PORTS = {
    "LambApplyOptimizerAssign": range(4, 12),
    "LambApplyWeightAssign": range(3),
    "LambNextMV": [2, 5, *range(7, 13)],
    "LambNextMVWithDecay": [2, 5, *range(7, 13)],
    "LambNextRight": range(2, 6),
    "LambUpdateWithLr": [0, 1, 2, 3, 6, 7, 8],
    "LambUpdateWithLrV2": [0, 1, 2, 5, 6],
}


def draw(random, dtype, shape):
    if dtype is np.bool_:
        return random.random(shape) < 0.5
    if np.dtype(dtype).kind in "iu":
        return np.array(random.integers(-(2**63), 2**63, shape)).astype(dtype)
    return np.array(random.normal(0, 3, shape)).astype(dtype)


def eighths(random, dtype, shape):
    """Sums of these are exact in f64, so their order does not matter."""
    return (random.integers(-40, 41, shape) / 8).astype(dtype)


def with_special_values(random, array):
    if array.dtype.kind in "iub":
        special = np.array([0, 1, -1, 2**31 - 1, -(2**31)])
    else:
        special = np.array([0.0, -0.0, 1, 6, np.inf, -np.inf, np.nan, 1e-7])
    array[:200] = random.choice(special, 200).astype(array.dtype)
    return array


def elementwise(name, dtype, gpu):
    op = gpu.library.raw.ow_op_find(name.encode())[0]
    is_exact = name not in TRANSCENDENTAL and "Poisson" not in name

    def operand(random, port):
        if port in COEFFICIENT_PORTS.get(name, ()):
            number = random.uniform(0.1, 0.9)
            return [number, np.array(number, dtype), OnHost(np.array(number, dtype))][port % 3]
        if op.inputs[port].own_dtype:
            return draw(random, np.bool_, ODD_LENGTH)
        if is_exact:
            return with_special_values(random, draw(random, dtype, ODD_LENGTH))
        return random.uniform(0.1, 2, ODD_LENGTH).astype(dtype)

    def scenario(side, random):
        for attrs in ATTRS.get(name, [{}]):
            side.call(name, [operand(random, port) for port in range(op.input_count)], **attrs)

    gpu.compare(scenario, ulps=0 if is_exact else 16 if np.dtype(dtype).itemsize > 2 else 1)


def cast_inputs(random, dtype):
    """Values at the limits of each dtype, and those that rounding twice would get wrong."""
    if dtype is np.bool_:
        return draw(random, np.uint8, 99).view(np.bool_)
    ties = [
        2**top + 2 ** (top - bits) for top in (14, 30, 62) for bits in (8, 11, 24) if top > bits
    ]
    whole = [n + step for n in [*ties, 0, 2**7, 2**8, 2**15, 2**31, 65520] for step in (-1, 0, 1)]
    whole = np.array([*whole, *(-n for n in whole), 2**63 - 1, -(2**63)])
    if np.dtype(dtype).kind in "iu":
        return np.concatenate([whole.astype(dtype), draw(random, dtype, 99)])
    reals = [whole * (1 + nudge) for nudge in (0, 2.0**-40, -(2.0**-40))]
    reals += [[np.nan, np.inf, -np.inf, -0.0, 1e300, 1e-300, 1e-40, 3e-8], random.normal(0, 99, 99)]
    with np.errstate(over="ignore"):
        return np.concatenate(reals).astype(dtype)


def casts(dtype, gpu):
    def scenario(side, random):
        x = cast_inputs(random, dtype)
        for code in GE_CODES.values():
            side.call("Cast", [x], dst_type=code)

    gpu.compare(scenario)


def transposed(array):
    return array.T.copy().T


# Each takes a maker of arrays, and gives the three inputs and the output.
LAYOUTS = {
    "one element": lambda new: [new(), 2.5, OnHost(new()), new()],
    "empty": lambda new: [new(0, 3), new(3), new(0, 1), new(0, 3)],
    "shorter than a pack": lambda new: [new(3), new(3), new(3), new(3)],
    "many waves": lambda new: [new(150_001) for _ in range(4)],
    "in place": lambda new: [x := new(999), new(999), x, x],
    "misaligned": lambda new: [new(999)[1:], new(998), new(999)[:-1], new(1001)[3:]],
    "broadcasts": lambda new: [new(37, 24), new(24), new(37, 1), new(37, 24)],
    "odd rows": lambda new: [new(37, 23), new(23), new(37, 1), new(37, 23)],
    "padded rows": lambda new: [new(9, 17)[:, :16], new(9, 16), new(9, 16), new(9, 24)[:, :16]],
    "transposed": lambda new: [transposed(new(96, 80)), new(96, 80), new(80), new(96, 80)],
    "transposed, odd": lambda new: [
        transposed(new(3, 37, 35)),
        new(3, 37, 35),
        2.0,
        new(3, 37, 35),
    ],
    "transposed, prime extents": lambda new: [
        transposed(new(131, 67)),
        new(131, 67),
        new(131, 1),
        new(132, 70)[:131, :67],
    ],
    "transposed, short rows": lambda new: [transposed(new(300, 3)), new(300, 3), 2.0, new(300, 3)],
    "backwards and gaps": lambda new: [new(640)[::-1], new(640), new(1920)[::3], new(1280)[::2]],
    "rank 16": lambda new: [new(*[2, 1] * 8), new(*[1, 2] * 8), 1.5, new(*[2] * 16)],
}


def layout(name, dtype, gpu):
    def scenario(side, random):
        *inputs, output = LAYOUTS[name](lambda *shape: draw(random, dtype, shape))
        side.call("FusedMulAdd", inputs, [output])

    gpu.compare(scenario)


def fills_and_copies(gpu):
    def scenario(side, random):
        side.call("Assign", [draw(random, np.float16, 999), 0.1], validate_shape=False)
        side.call("Reshape", [transposed(draw(random, np.int8, (48, 32))), OnHost(np.array([-1]))])
        side.call("AssignAdd", [draw(random, np.int32, ()), 1.0])

    gpu.compare(scenario)


def coefficients_that_vary(gpu):
    def scenario(side, random):
        side.call(
            "LambUpdateWithLr", [draw(random, np.float32, (8, 1 + 15 * (k % 2))) for k in range(9)]
        )

    gpu.compare(scenario)


# Shapes of one kind share a kernel, and differ in how threads and blocks share the sums.
SUMS = {
    "all": ([(1,), (3,), (1301,), (200_003,), (0,)], [0]),
    "rows": ([(700, 8), (33, 64), (5, 1024), (2, 40_000), (20_000, 16), (0, 8), (8, 0)], [1]),
    "odd rows": ([(700, 3), (3, 9001)], [1]),
    "columns": ([(700, 8), (3, 1024), (2, 80_000), (3000, 264), (0, 8)], [0]),
    "odd columns": ([(9001, 3), (50, 301)], [0]),
    "middle": ([(5, 301, 16), (300, 2, 8)], [1]),
    "outer and inner": ([(70, 3, 40), (2, 500, 8)], [0, 2]),
    "alternate": ([(3, 5, 7, 2, 9)], [1, 3]),
    "an axis of one": ([(1, 1000), (1, 8)], [0]),
}


def sums(name, op, dtype, gpu):
    shapes, axes = SUMS[name]

    def scenario(side, random):
        for shape in shapes:
            x = (draw if dtype is np.int32 else eighths)(random, dtype, shape)
            side.call(op, [x], **{"axis" if op == "SquareSumV1" else "axes": axes})

    gpu.compare(scenario)


def strided_sums(gpu):
    def scenario(side, random):
        x = draw(random, np.float32, (40, 31, 24))
        out = np.zeros((24, 80), np.float32)[::-1, ::2].T
        side.call("ReduceSum", [x[::-1, 1:], OnHost(np.array([1]))], [out])
        side.call("ReduceMean", [transposed(x), OnHost(np.array([0, 1]))])

    gpu.compare(scenario, ulps=1)


def reduced_poisson(dtype, gpu):
    def scenario(side, random):
        x, target = (random.uniform(0.1, 3, 30_001).astype(dtype) for _ in range(2))
        for settings in POISSON_SETTINGS:
            side.call("PoissonNllLoss", [x, target], **settings)

    gpu.compare(scenario, ulps=16 if dtype is np.float64 else 2)


def beyond_32_bits(gpu):
    """Too slow for the emulator."""
    count = 2**32 + 21
    with gpu.side() as side:
        flags = np.zeros(count, np.bool_)
        side.call("Assign", [flags, np.ones(1, np.bool_)], validate_shape=False)
        assert side.read(flags).all()
        (mean,) = side.call("ReduceMeanD", [np.broadcast_to(np.full(1, 3.0), count)], axes=[0])
        assert side.read(mean) == 3


def cases(library):
    for k in range(library.raw.ow_op_count()):
        op = library.raw.ow_op_at(k)[0]
        name = op.name.decode()
        if name in NOT_ELEMENTWISE:
            continue
        for dtype in [*FLOATS, np.int32]:
            if op.inputs[op.input_count - 1].dtypes >> api.DTYPES.index(dtype) & 1:
                yield partial(elementwise, name, dtype)
    for dtype in GE_CODES:
        yield partial(casts, dtype)
    for name in LAYOUTS:
        yield from (partial(layout, name, dtype) for dtype in (np.float16, np.float32))
    for name in SUMS:
        yield partial(sums, name, "ReduceSumD", np.float32)
    for name in ("all", "columns"):
        yield partial(sums, name, "ReduceSumD", np.int32)
        yield partial(sums, name, "ReduceMeanD", bfloat16)
        yield partial(sums, name, "SquareSumV1", np.float64)
    yield from (partial(reduced_poisson, dtype) for dtype in FLOATS)
    yield from map(partial, (fills_and_copies, coefficients_that_vary, strided_sums))
