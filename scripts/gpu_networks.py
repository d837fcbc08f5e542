"""The networks of the GPU benchmark, with random weights, in nothing but torch.

Usage: python gpu_networks.py FOLDER, to export each as FOLDER/NAME.onnx.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional


class Chain(nn.Module):
    """A gated GELU, spelled out: one kernel, bound by the speed of memory."""

    def __init__(self) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.randn(1024))

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        h = x + self.bias
        gelu = 0.5 * h * (1 + torch.tanh(0.7978845608 * (h + 0.044715 * h * h * h)))
        return torch.relu(gelu * torch.sigmoid(y) + x)


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        _, length, width = x.shape
        q, k, v = (
            part(x).view(-1, length, self.heads, width // self.heads).transpose(1, 2)
            for part in (self.query, self.key, self.value)
        )
        attended = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        x = self.first_norm(x + self.mix(attended))
        result: Tensor = self.second_norm(x + self.narrow(functional.gelu(self.widen(x))))
        return result


class Encoder(nn.Module):
    """BERT with 12 heads, on 128 tokens with no padding."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(30522, width), nn.Parameter(torch.randn(128, width))
        self.layers = nn.Sequential(nn.LayerNorm(width), *(EncoderLayer(width, 12) for _ in range(layers)))

    def forward(self, ids: Tensor) -> Tensor:
        result: Tensor = self.layers(self.words(ids) + self.places)
        return result


def convolution(before: int, after: int, size: int, stride: int = 1) -> nn.Conv2d:
    """Has a bias in place of batch normalisation, as a network has once that is folded."""
    return nn.Conv2d(before, after, size, stride, size // 2)


class Bottleneck(nn.Module):
    def __init__(self, before: int, width: int, stride: int) -> None:
        super().__init__()
        self.path = nn.Sequential(
            convolution(before, width, 1),
            nn.ReLU(),
            convolution(width, width, 3, stride),
            nn.ReLU(),
            convolution(width, 4 * width, 1),
        )
        same = before == 4 * width
        self.shortcut = nn.Identity() if same else convolution(before, 4 * width, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.path(x) + self.shortcut(x))


def resnet50() -> nn.Module:
    layers: list[nn.Module] = [convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    before = 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            layers.append(Bottleneck(before, width, 2 if block == 0 and width > 64 else 1))
            before = 4 * width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(before, 1000))


@dataclass
class Network:
    build: Callable[[], nn.Module]
    inputs: Callable[[int], tuple[Tensor, ...]]  # for a batch
    batches: list[int]


def tokens(batch: int) -> tuple[Tensor, ...]:
    return (torch.randint(30522, (batch, 128)),)


NETWORKS = {
    # Two inputs and an output of this many rows make 1 GiB.
    "pointwise_chain": Network(Chain, lambda n: (torch.randn(n, 1024), torch.randn(n, 1024)), [87382]),
    "minilm": Network(lambda: Encoder(384, 6), tokens, [1, 32]),
    "bert_float16": Network(lambda: Encoder(768, 12).half(), tokens, [1, 32]),
    "resnet50": Network(resnet50, lambda n: (torch.randn(n, 3, 224, 224),), [1, 32]),
}


def export(folder: Path) -> None:
    for name, network in NETWORKS.items():
        torch.manual_seed(0)
        inputs = network.inputs(2)
        names = [f"input{i}" for i in range(len(inputs))]
        torch.onnx.export(
            network.build().eval(),
            inputs,
            folder / f"{name}.onnx",
            input_names=names,
            dynamic_axes={name: {0: "batch"} for name in names},
            opset_version=17,
            dynamo=False,
        )


if __name__ == "__main__":
    export(Path(sys.argv[1]))
