"""The parameter shapes of models."""


def bert(width=768, layers=12):
    def dense(outputs, inputs):
        return [(outputs, inputs), (outputs,)]

    norm = [(width,), (width,)]
    layer = [
        *dense(width, width) * 4,
        *norm,
        *dense(4 * width, width),
        *dense(width, 4 * width),
        *norm,
    ]
    return [(30522, width), (512, width), (2, width), *norm, *layer * layers, *dense(width, width)]


def llama_layers(width=2048, hidden=7168, layers=16):
    return [
        *[(width, width)] * 4,
        *[(hidden, width)] * 2,
        (width, hidden),
        (width,),
        (width,),
    ] * layers


def from_timm(name):
    import timm
    import torch

    with torch.device("meta"):
        return [tuple(p.shape) for p in timm.create_model(name).parameters()]


SHAPES = {
    "BERT-base": bert,
    "ResNet-50": lambda: from_timm("resnet50"),
    "MobileNetV3": lambda: from_timm("mobilenetv3_small_100"),
    "BERT-large": lambda: bert(1024, 24),
    "Llama layers": llama_layers,
    "ViT-small": lambda: from_timm("vit_small_patch16_224"),
    "EfficientNet-B0": lambda: from_timm("efficientnet_b0"),
    "5000 tiny tensors": lambda: [(1 + k * 37 % 200,) for k in range(5000)],
    "one huge tensor": lambda: [(100_000_001,)],
}
