"""Parameters and gradients for the optimizer's tests."""

import pytest
import torch
from torch.nn import Parameter

SHAPES = [(17, 9), (33,), (4, 3, 2, 5), ()]

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def noise(shape, seed):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def make_parameters(device="cpu", dtype=torch.float32, shapes=SHAPES):
    return [Parameter(noise(shape, k).to(device, dtype)) for k, shape in enumerate(shapes)]


def parameters_of(optimizer):
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def gradient_for(index, shape, step):
    # The scale varies, so that clipping acts at some steps and not at others.
    return noise(shape, 1000 * step + index + 100) * (0.01 if step % 3 == 0 else 1)


def set_gradients(parameters, step):
    for k, parameter in enumerate(parameters):
        parameter.grad = gradient_for(k, parameter.shape, step).to(parameter)


def train(optimizer, steps):
    """Takes the numbered steps, and gives the parameters."""
    parameters = parameters_of(optimizer)
    for step in steps:
        set_gradients(parameters, step)
        optimizer.step()
    return parameters


def assert_same_bits(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def assert_near(actual, expected):
    torch.testing.assert_close(
        actual, expected, rtol=1e-5, atol=2e-6, check_dtype=False, check_device=False
    )


def snapshot(optimizer):
    """Copies of all that a step may change."""
    return {
        "weights": [parameter.detach().clone() for parameter in parameters_of(optimizer)],
        "state": [{k: v.clone() for k, v in state.items()} for state in optimizer.state.values()],
        "steps": [int(group["step"]) for group in optimizer.param_groups],
    }
