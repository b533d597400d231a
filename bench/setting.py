"""What every workload shares: the device, the data and the peers' compilers."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from bench.floor import make_floor

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


@dataclass
class Case:
    group: str
    name: str
    make: Callable  # checks opweld's result, and gives the contenders by name
    quick: bool = False
    facts: dict = field(default_factory=dict)  # what targets go by; `make` may add to them


@dataclass
class Setting:
    device: str
    quick: bool  # leave out the peers that take long to compile
    skipped: set = field(default_factory=set)
    unfinished: object = None  # JAX's latest result

    @property
    def on_gpu(self):
        return self.device != "cpu"

    def wait(self):
        if self.on_gpu:
            torch.cuda.synchronize()
        if self.unfinished is not None:
            self.unfinished.block_until_ready()
            self.unfinished = None

    def finish(self, array):
        """Ends a call of JAX. On a GPU it may run ahead of the device, as the others do."""
        self.unfinished = array
        if not self.on_gpu:
            self.wait()

    def optional(self, module):
        try:
            return importlib.import_module(module)
        except ImportError:
            self.skipped.add(f"{module} (not installed)")
            return None

    def jax(self):
        jax = self.optional("jax")
        if jax and (jax.default_backend() != "cpu") != self.on_gpu:
            self.skipped.add("jax (not on this device)")
            return None
        return jax

    def random(self, shape, dtype=torch.float32, positive=False):
        made = (torch.rand if positive else torch.randn)(shape, device=self.device)
        return (made + 0.1 if positive else made).to(dtype)

    def compiled(self, function, *arguments, name="torch.compile", options=None):
        """{name: call}, or nothing in quick mode."""
        if self.quick:
            self.skipped.add("torch.compile (quick mode)")
            return {}
        torch.compiler.reset()
        fast = torch.compile(function, dynamic=False, fullgraph=True, options=options)
        return {name: lambda: fast(*arguments)}

    def jitted(self, function, tensors, updated=None):
        """{"jax.jit": call}. Each result overwrites a donated buffer: the argument that `updated`
        gives for its index, or else the same result of the call before."""
        jax = self.jax()
        if not jax:
            return {}
        updated = updated or {}
        arrays = [jax.numpy.array(jax.dlpack.from_dlpack(t.contiguous())) for t in tensors]
        kept = [None if k in updated.values() else each for k, each in enumerate(arrays)]

        def into(results, given):
            for result, argument in updated.items():
                given[argument] = results[result]
            return function(*given)

        fast = jax.jit(into, donate_argnums=0, keep_unused=True)
        results = [jax.jit(function)(*arrays)]

        def call():
            results[0] = fast(results[0], kept)
            self.finish(as_tuple(results[0])[-1])

        return {"jax.jit": call}

    def floor(self, size, reads, writes, in_place=0):
        if self.on_gpu:
            source, result = (self.random(size * (reads + writes) // 8) for _ in range(2))
            return lambda: result.copy_(source)

        def make_buffer(size):
            buffer = torch.rand(size // 4)
            return buffer, buffer.data_ptr()

        return make_floor(make_buffer, size, reads, writes, in_place)


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def check(actual, expected):
    """Against results worked out in f32 or better, with a margin for the dtype."""
    for got, wanted in zip(as_tuple(actual), as_tuple(expected), strict=True):
        margin = max(torch.finfo(got.dtype).eps * 4, 1e-4) if got.is_floating_point() else 0
        torch.testing.assert_close(got.float(), wanted.to(got).float(), rtol=margin, atol=margin)
