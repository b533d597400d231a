"""The LAMB step, through opweld.torch.Lamb."""

import functools

import torch
from bench.models import SHAPES
from bench.setting import Case, check

import opweld


def parameters(setting, shapes, dtype=torch.float32):
    torch.manual_seed(0)
    made = [torch.nn.Parameter(setting.random(shape, dtype)) for shape in shapes]
    for each in made:
        each.grad = setting.random(each.shape, dtype)
    return made


def optax_step(setting, weights, clips):
    jax = setting.jax()
    optax = jax and not setting.quick and setting.optional("optax")
    if not optax:
        return {}
    lamb = optax.lamb(1e-3, weight_decay=0.01)
    lamb = optax.chain(optax.clip_by_global_norm(1.0), lamb) if clips else lamb
    arrays, gradients = (
        [jax.numpy.array(jax.dlpack.from_dlpack(each.detach())) for each in tensors]
        for tensors in (weights, [each.grad for each in weights])
    )

    @functools.partial(jax.jit, donate_argnums=0)
    def step(held, gradients):
        updates, state = lamb.update(gradients, held[1], held[0])
        return optax.apply_updates(held[0], updates), state

    held = [(arrays, lamb.init(arrays))]

    def call():
        held[0] = step(held[0], gradients)
        setting.finish(held[0][0][0])

    return {"optax": call}


def peer_steps(setting, make, max_grad_norm):
    found = {}
    if timm := setting.optional("timm.optim"):
        found["timm"] = timm.Lamb(make(), max_grad_norm=max_grad_norm).step
    if setting.on_gpu and (apex := setting.optional("apex.optimizers")):
        found["apex"] = apex.FusedLAMB(make(), max_grad_norm=max_grad_norm or float("inf")).step
    if setting.on_gpu and (deepspeed := setting.optional("deepspeed.ops.lamb")):
        found["DeepSpeed"] = deepspeed.FusedLamb(make(), weight_decay=0.01).step
    return found


def contenders(setting, model, dtype, clips):
    shapes = SHAPES[model]()
    make = functools.partial(parameters, setting, shapes, dtype)
    max_grad_norm = 1.0 if clips else None
    ours = opweld.torch.Lamb(weights := make(), max_grad_norm=max_grad_norm)
    found = {"opweld": ours.step, **peer_steps(setting, make, max_grad_norm)}
    if "timm" in found:
        found["opweld"](), found["timm"]()
        check(
            [each.detach() for each in weights],
            [each.detach() for each in found["timm"].__self__.param_groups[0]["params"]],
        )
    size = sum(each.nbytes for each in weights)
    if dtype == torch.float32 and len(shapes) < 1000:
        found |= optax_step(setting, weights, clips)
    if clips:
        found["unclipped"] = opweld.torch.Lamb(make(), max_grad_norm=None).step
        # The read is timed after a step, so the gradients are as cold as they are for clipping.
        read = setting.floor(size, 1, 0)
        return {**found, "unclipped and read": lambda: (found["unclipped"](), read())}
    found["AdamW"] = torch.optim.AdamW(make(), fused=True).step
    return {**found, "floor": setting.floor(size, 4, 3, 3)} if dtype == torch.float32 else found


def cases(setting):
    models = ["BERT-base", "ResNet-50", "MobileNetV3"]
    for model in models + (["BERT-large", "Llama layers"] if setting.on_gpu else []):
        for dtype, clips in [
            ("float32", False),
            ("float32", True),
            ("bfloat16", False),
            ("bfloat16", True),
        ]:
            make = functools.partial(contenders, setting, model, getattr(torch, dtype), clips)
            name = f"{model} {dtype}{' clipped' * clips}"
            quick = dtype == "float32" and (
                model == "ResNet-50" or (model == "MobileNetV3" and not clips)
            )
            yield Case("lamb", name, make, quick, {"model": model, "dtype": dtype, "clips": clips})
    for model in ["ViT-small", "EfficientNet-B0", "5000 tiny tensors", "one huge tensor"]:
        make = functools.partial(contenders, setting, model, torch.float32, False)
        yield Case("wide", f"LAMB, {model}", make)
