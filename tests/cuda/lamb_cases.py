"""The LAMB step."""

import ctypes as c
from functools import partial

import c_api as api
import numpy as np
from ml_dtypes import bfloat16
from operator_cases import transposed
from sides import OnHost, assert_close

F32 = (np.float32, np.float32)
DEFAULTS = {"lr": 0.01, "beta1": 0.9, "beta2": 0.99, "eps": 1e-6}
DEFAULTS |= {"bias_correction": True, "grad_averaging": True}
GROUPS = [
    {"weight_decay": 0.1},
    {},
    {"weight_decay": 0.1, "decoupled_decay": True, "reference_lr": 0.02, "maximize": True},
    {"always_adapt": True, "trust_clip": True, "bias_correction": False, "grad_averaging": False},
]
# On the emulator, the largest has more chunks than there are resident blocks.
SIZES = [1, 0, 7, 16_384, 150_001, 2051, 65_536, 65_537, 33]


class Model:
    """Parameters with their state. They take turns among the dtypes and among the groups."""

    def __init__(self, side, random, sizes=SIZES, dtypes=(F32,), groups=GROUPS, **settings):
        self.side, self.random, self.sizes = side, random, sizes
        self.dtypes = [dtypes[k % len(dtypes)] for k in range(len(sizes))]
        self.parameters = (api.Parameter * len(sizes))()
        for k, parameter in enumerate(self.parameters):
            dtype = self.dtypes[k][0]
            exact = random.normal(0, 1, sizes[k]).astype(np.result_type(dtype, np.float32))
            weight = exact.astype(dtype)
            weight[::5] = 0.5  # as if written to between steps
            parameter.group, parameter.weight = k % len(groups), side.tensor(weight)
            parameter.exp_avg = side.tensor(np.zeros_like(exact))
            parameter.exp_avg_sq = side.tensor(np.zeros_like(exact))
            if dtype != exact.dtype:
                parameter.master = side.tensor(exact)
        self.new_gradients()
        self.progress = np.zeros((len(groups), 3))
        self.groups = (api.Group * len(groups))()
        for k, group in enumerate(groups):
            self.groups[k] = api.Group(**DEFAULTS | group, progress=side.address(self.progress[k]))
        self.lamb = api.Lamb(
            side.device, self.parameters, len(sizes), self.groups, len(groups), **settings
        )
        self.lamb.total_gradient_squares = side.address(np.zeros(1))
        self.lamb.gradient_squares = side.address(np.zeros(len(sizes)))
        self.lamb.norms = side.address(np.zeros((len(sizes), 2)))
        self.lamb.trust_ratios = side.address(np.zeros(len(sizes)))

    def new_gradients(self, scale=1.0):
        for parameter, size, (_, dtype) in zip(
            self.parameters, self.sizes, self.dtypes, strict=True
        ):
            parameter.gradient = self.side.tensor(self.random.normal(0, scale, size).astype(dtype))

    def scalar(self, operand):
        return c.pointer(self.side.tensor(operand))

    def step(self, phases=api.ALL_PHASES):
        self.side.library.lamb_step(c.byref(self.lamb), phases, c.byref(self.side.context))


def compare(gpu, scenario, precision=np.float32):
    """The norms are added in another order, which may move the trust ratio by an ulp."""
    gpu.compare(scenario, ulps=4 if precision is np.float32 else 256, precision=precision)


def two_steps(side, random, phases=(api.ALL_PHASES,), **settings):
    model = Model(side, random, **settings)
    for _ in range(2):
        for phase in phases:
            model.step(phase)
        model.new_gradients()


def plain_steps(gpu):
    compare(gpu, two_steps)


def clipped_steps(gpu):
    compare(gpu, partial(two_steps, max_grad_norm=1.0))


def mixed_dtypes(gpu):
    dtypes = [(bfloat16, bfloat16), F32, (np.float16, np.float32)]
    compare(gpu, partial(two_steps, dtypes=dtypes, max_grad_norm=1.0))


def float64(gpu):
    dtypes = [(np.float64, np.float64)]
    compare(gpu, partial(two_steps, dtypes=dtypes, max_grad_norm=1.0), np.float64)


def phases_have_the_bits_of_one_launch(gpu):
    together = gpu.results(partial(two_steps, max_grad_norm=1.0))
    phases = (api.MEASURE, api.MOMENTS, api.APPLY)
    apart = gpu.results(partial(two_steps, phases=phases, max_grad_norm=1.0))
    for pair in zip(apart, together, strict=True):
        assert_close(*pair, ulps=0)


def more_than_a_table_holds(gpu):
    """The first group is split between tables, and the last has no parameters."""

    def scenario(side, random):
        groups = [GROUPS[k % 4] | {"lr": 0.001 * k} for k in range(1, 151)]
        model = Model(side, random, [k % 9 for k in range(740)], groups=groups, max_grad_norm=1.0)
        for k, parameter in enumerate(model.parameters):
            parameter.group = 0 if k % 5 else k // 5
        model.step()

    compare(gpu, scenario)


def no_parameters(gpu):
    for groups in (GROUPS, []):
        compare(gpu, partial(two_steps, sizes=[], groups=groups, max_grad_norm=1.0))


def skips_and_scales(gpu):
    def scenario(side, random):
        model = Model(side, random, [5, 20_000, 300], max_grad_norm=1.0)
        model.groups[0].lr_tensor = model.groups[2].lr_tensor = model.scalar(
            np.array(0.5, bfloat16)
        )
        model.groups[1].lr_tensor = model.scalar(OnHost(np.array(0.25, np.float32)))
        model.lamb.grad_scale = model.scalar(np.array(1024, np.float32))
        for scale, found_inf in [(1e3, 0), (1, 1), (np.inf, 0), (np.inf, 1), (1e20, 0)]:
            model.new_gradients(scale)
            model.lamb.found_inf = model.scalar(np.array(found_inf, np.float32))
            model.step()
        if gpu.computes:
            assert side.read(model.progress)[:, :2].tolist() == [[2, 1]] * len(GROUPS)

    compare(gpu, scenario)


def awkward_layouts(gpu):
    def scenario(side, random):
        model = Model(side, random, [40_001, (48, 40), 999], max_grad_norm=1.0)
        for parameter, gradient in zip(
            model.parameters,
            [
                random.normal(0, 1, 40_002).astype(np.float32)[1:],
                transposed(random.normal(0, 1, (48, 40)).astype(np.float32)),
                random.normal(0, 1, 999).astype(np.float32)[::-1],
            ],
            strict=True,
        ):
            parameter.gradient = side.tensor(gradient)
        model.step()

    compare(gpu, scenario)


def cases():
    yield from map(partial, (plain_steps, clipped_steps, mixed_dtypes, float64, no_parameters))
    yield from map(partial, (phases_have_the_bits_of_one_launch, more_than_a_table_holds))
    yield from map(partial, (skips_and_scales, awkward_layouts))
