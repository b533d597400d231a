"""A wide spread of cases beside PyTorch, and the interfaces that the other workloads leave out."""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from bench.floor import BUILD
from bench.operators import BY_NAME, contenders, make_tensors, operands_of
from bench.setting import DTYPES, Case, check

import opweld
from opweld import ops

COUNT = 1 << 22


def versus(setting, ours, theirs, *tensors):
    """Both sides make their results."""
    check(
        ours(*tensors), theirs(*(each.float() if each.itemsize == 2 else each for each in tensors))
    )
    return {
        "opweld": functools.partial(ours, *tensors),
        "torch": functools.partial(theirs, *tensors),
        **setting.compiled(theirs, *tensors),
    }


def multiply_add(setting, *tensors):
    return contenders(setting, BY_NAME["fused_mul_add"], list(tensors))


def layouts(setting):
    random = setting.random
    for inner in range(1, 8):
        shape = (COUNT // inner, inner)
        yield (
            f"inner extent {inner}, row and column",
            lambda s=shape: multiply_add(setting, random(s), random(s[1]), random((s[0], 1))),
        )
    yield (
        "slices of 5 of 8 columns",
        lambda: multiply_add(setting, *(random((COUNT // 8, 8))[:, :5] for _ in range(3))),
    )
    yield (
        "every second element",
        lambda: multiply_add(setting, *(random(COUNT)[::2] for _ in range(3))),
    )
    for name in ("f32", "bf16"):
        make = functools.partial(random, dtype=DTYPES[name])
        yield (
            f"transposed 1531 x 2777 {name}",
            lambda make=make: multiply_add(
                setting, make((1531, 2777)), make((2777, 1531)).T, make((1531, 2777))
            ),
        )
        yield (
            f"column broadcast 40000 x 100 {name}",
            lambda make=make: multiply_add(
                setting, make((40000, 100)), make((40000, 1)), make((40000, 1))
            ),
        )
    for channels in (3, 64):
        shape = (COUNT // channels // 3136, channels, 56, 56)

        def last(shape=shape):
            return random(shape).contiguous(memory_format=torch.channels_last)

        yield (
            f"channels last, {channels} channels, by channel",
            lambda last=last, c=channels: multiply_add(
                setting, last(), random((c, 1, 1)), random((c, 1, 1))
            ),
        )
        yield (
            f"channels last with first, {channels} channels",
            lambda last=last, s=shape: multiply_add(setting, last(), random(s), last()),
        )
    for count in (8000, 8300, 19_000, 21_000, 60_001):
        yield (
            f"{count} elements, near a threshold",
            lambda n=count: multiply_add(setting, *(random(n) for _ in range(3))),
        )
    for name, scale in [("subnormal", 1e-40), ("zero-heavy", None)]:

        def special(op, scale=scale):
            tensors = make_tensors(setting, op, 1 << 18, torch.float32)
            return contenders(
                setting, op, [t * (scale or torch.rand_like(t) > 0.9) for t in tensors]
            )

        for op in ("fused_mul_add", "lamb_next_right"):
            yield f"{op}, {name} data", functools.partial(special, BY_NAME[op])


def sums(setting):
    for shape in [
        (COUNT,),
        (2048, 2048),
        (COUNT // 3, 3),
        (3, COUNT // 3),
        (100_000, 40),
        (32, 64, 2048),
    ]:
        for axis in range(len(shape)):
            ours, theirs = (
                lambda x, axis=axis, f=f: f(x, axis) for f in (ops.reduce_sum, torch.sum)
            )
            yield (
                f"sum of {list(shape)} over axis {axis}",
                lambda s=shape, a=ours, b=theirs: versus(
                    setting, a, b, setting.random(s, positive=True)
                ),
            )


def primitives(setting):
    pairs = {
        "exp": (ops.exp, torch.exp),
        "log": (ops.log, torch.log),
        "tanh": (ops.tanh, torch.tanh),
        "sigmoid": (ops.sigmoid, torch.sigmoid),
        "pow": (lambda x: ops.pow(x, x), lambda x: x**x),
        "times a number": (lambda x: ops.mul(x, 0.5), lambda x: x * 0.5),
        "greater": (lambda x: ops.greater(x, 0.5), lambda x: x > 0.5),
        "cast to bfloat16": (lambda x: ops.cast(x, 27), lambda x: x.bfloat16()),
        "cast to int32": (lambda x: ops.cast(x, 3), lambda x: x.int()),
    }
    for name, pair in pairs.items():
        for dtype in (torch.float32, torch.float64) if name in ("exp", "log") else (torch.float32,):
            yield (
                f"{name}, 256K {dtype}".replace("torch.", ""),
                lambda p=pair, d=dtype: versus(setting, *p, setting.random(1 << 18, d, True)),
            )
    for name in ("fused_mul_add", "lamb_next_m_v"):

        def fresh(op=BY_NAME[name]):
            ours = getattr(ops, op.name)
            tensors = make_tensors(setting, op, 1 << 24, torch.float32)
            return versus(
                setting,
                lambda *t: ours(*operands_of(op, t)),
                functools.partial(op.formula, torch),
                *tensors,
            )

        yield f"{name} into new tensors, 16M", fresh


def normalize(x, mean, scale, weight, bias):
    return (x - mean) * scale * weight + bias


def rms_norm(x, weight):
    if isinstance(x, torch.Tensor):
        return x * torch.rsqrt((x * x).mean(1, keepdim=True) + 1e-6) * weight
    return x * ops.rsqrt(ops.reduce_mean(x * x, 1, keep_dims=True) + 1e-6) * weight


def fused_rows(setting):
    for rows, width in [(1300, 200), (340, 768), (5000, 768)]:
        for function, shapes in [
            (normalize, [(rows, width), (rows, 1), (rows, 1), width, width]),
            (rms_norm, [(rows, width), width]),
        ]:
            yield (
                f"fused {function.__name__}, {rows} x {width}",
                lambda f=function, shapes=shapes: versus(
                    setting, opweld.fuse(f), f, *map(setting.random, shapes)
                ),
            )


def with_numpy(count):
    a, b, c = (np.random.default_rng(k).standard_normal(count, np.float32) for k in range(3))
    np.testing.assert_allclose(ops.fused_mul_add(a, b, c), a * b + c, atol=1e-5)
    return {"opweld": lambda: ops.fused_mul_add(a, b, c), "numpy": lambda: a * b + c}


def command(*arguments):
    def run(*arguments):
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    return {"opweld": run(*arguments), "bare Python": run("-c", "pass")}


def from_c(name):
    lines = subprocess.run([BUILD / "calls"], check=True, capture_output=True, text=True).stdout
    return {"opweld": float(dict(map(str.split, lines.splitlines()))[name])}


FIRST_CALL = """
import functools, time, torch, opweld
from bench.graphs import chain
x = torch.ones(1024, device="cuda")
opweld.ops.neg(x)  # loads NVRTC
start = time.perf_counter()
opweld.fuse(functools.partial(chain, opweld.ops))(x, x, x)
torch.cuda.synchronize()
print(time.perf_counter() - start)
"""


def new_kernel():
    """The first call in a process: with an empty cache, and with what that one left."""
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "OPWELD_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
        return {
            name: float(
                subprocess.check_output([sys.executable, "-c", FIRST_CALL], env=environment)
            )
            for name in ("opweld", "from the cache")
        }


def cases(setting):
    for name, make in [
        *layouts(setting),
        *sums(setting),
        *primitives(setting),
        *fused_rows(setting),
    ]:
        yield Case("wide", name, make)
    if setting.on_gpu:
        yield Case("compiling", "chain of 20", new_kernel)
        return
    for count in (1000, 100_003, 10_000_019, 100_000_007):
        yield Case("wide", f"NumPy arrays, {count} elements", functools.partial(with_numpy, count))
    for name in ("FusedMulAdd", "LambNextMV"):
        yield Case("start", f"{name} from C, 1K", functools.partial(from_c, name), True)
    graph = Path(__file__).parent.parent / "tests" / "graphs" / "lamb_apply_step"
    output = Path(tempfile.gettempdir()) / "opweld-bench.npz"
    for name, arguments in {
        "import opweld": ["-c", "import opweld"],
        "opweld check": ["-m", "opweld", "check", f"{graph}.air"],
        "opweld run": ["-m", "opweld", "run", f"{graph}.air", "--random", "0", "--output", output],
    }.items():
        yield Case("start", name, functools.partial(command, *arguments), name != "opweld run")
