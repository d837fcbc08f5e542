"""A decoder with the sizes of Llama 3.2 1B, a smaller vocabulary and random weights.

smelt gets it with 4-bit weights, as ONNX Runtime's tools write such models. Plain PyTorch has no
such weights, so its twin has float16.

Usage: python gpu_decoder.py FOLDER, to write FOLDER/decoder.onnx.
"""

import sys
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

LAYERS, WIDTH, HIDDEN, HEADS, KV_HEADS, HEAD, WORDS = 16, 2048, 8192, 32, 8, 64, 32000
BLOCK = 32  # weights to a scale
PROMPT, LONGEST = 128, 640  # tokens
PROJECTIONS = {
    "qkv": (WIDTH, (HEADS + 2 * KV_HEADS) * HEAD),
    "mix": (HEADS * HEAD, WIDTH),
    "gate": (WIDTH, HIDDEN),
    "up": (WIDTH, HIDDEN),
    "down": (HIDDEN, WIDTH),
}


def angles() -> Tensor:
    return torch.outer(torch.arange(LONGEST), 10000 ** -(torch.arange(0, HEAD, 2) / HEAD))


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.ModuleDict({name: nn.Linear(*sizes, bias=False) for name, sizes in PROJECTIONS.items()})
        self.cache = nn.Buffer(torch.zeros(2, 1, KV_HEADS, LONGEST, HEAD))

    def forward(self, x: Tensor, position: int, cos: Tensor, sin: Tensor) -> Tensor:
        heads = self.linear["qkv"](functional.rms_norm(x, [WIDTH])).view(1, -1, 1, HEAD)
        low, high = heads[:, : HEADS + KV_HEADS].chunk(2, -1)
        turned = torch.cat([low * cos - high * sin, high * cos + low * sin], -1)
        keys, values = self.cache[..., : position + 1, :]
        keys[:, :, position:], values[:, :, position:] = turned[:, HEADS:], heads[:, HEADS + KV_HEADS :]
        attended = functional.scaled_dot_product_attention(turned[:, :HEADS], keys, values, enable_gqa=True)
        x = x + self.linear["mix"](attended.view(1, -1))
        h = functional.rms_norm(x, [WIDTH])
        result: Tensor = x + self.linear["down"](functional.silu(self.linear["gate"](h)) * self.linear["up"](h))
        return result


class Decoder(nn.Module):
    """Takes one token at a time."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.head = nn.Embedding(WORDS, WIDTH), nn.Linear(WIDTH, WORDS, bias=False)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.cos, self.sin = nn.Buffer(angles().cos()), nn.Buffer(angles().sin())
        self.steps = 0

    def forward(self, token: Tensor) -> Tensor:
        position, self.steps = PROMPT + self.steps % (LONGEST - PROMPT), self.steps + 1
        x = self.words(token)
        for layer in self.layers:
            x = layer(x, position, self.cos[position], self.sin[position])
        logits: Tensor = self.head(functional.rms_norm(x, [WIDTH]))
        return logits.cpu()


def export(path: Path) -> None:
    import onnx  # the machine with the GPU need not have it
    from onnx import TensorProto, helper, numpy_helper

    nodes: list[onnx.NodeProto] = []
    weights: list[TensorProto] = []

    def weight(values: Tensor) -> str:
        weights.append(numpy_helper.from_array(values.numpy(), f"weight{len(weights)}"))
        return str(weights[-1].name)

    def apply(op: str, *inputs: str, more: tuple[str, ...] = (), **attributes: Any) -> str:
        nodes.append(helper.make_node(op, inputs, [f"value{len(nodes)}", *more], **attributes))
        return str(nodes[-1].output[0])

    def project(x: str, depth: int, columns: int) -> str:
        codes = weight(torch.randint(256, (columns, depth // BLOCK, BLOCK // 2), dtype=torch.uint8))
        scales = weight(torch.randn(columns, depth // BLOCK) / 8 / depth**0.5)
        return apply("MatMulNBits", x, codes, scales, domain="com.microsoft", K=depth, N=columns, block_size=BLOCK)

    torch.manual_seed(0)
    ones, tables = weight(torch.ones(WIDTH)), (weight(angles().cos()), weight(angles().sin()))
    x = apply("Cast", apply("Gather", weight(torch.randn(WORDS, WIDTH).half()), "tokens"), to=TensorProto.FLOAT)
    one = weight(torch.ones(1, dtype=torch.int64))
    last = apply("Cast", apply("Sub", apply("ReduceSum", "mask", one, keepdims=0), one), to=TensorProto.INT32)
    length = apply("Cast", apply("Shape", "mask", start=1), to=TensorProto.INT32)
    caches = [f"{kind}{i}" for i in range(LAYERS) for kind in ("keys", "values")]
    for pair in zip(caches[::2], caches[1::2], strict=True):
        qkv = project(apply("RMSNormalization", x, ones), *PROJECTIONS["qkv"])
        attended = apply(
            "GroupQueryAttention",
            *(qkv, "", "", *(f"past.{name}" for name in pair), last, length, *tables),
            more=tuple(f"present.{name}" for name in pair),
            domain="com.microsoft",
            num_heads=HEADS,
            kv_num_heads=KV_HEADS,
            do_rotary=1,
        )
        x = apply("Add", x, project(attended, *PROJECTIONS["mix"]))
        h = apply("RMSNormalization", x, ones)
        gated = apply("Mul", apply("Swish", project(h, *PROJECTIONS["gate"])), project(h, *PROJECTIONS["up"]))
        x = apply("Add", x, project(gated, *PROJECTIONS["down"]))
    nodes.append(helper.make_node("Identity", [project(apply("RMSNormalization", x, ones), WIDTH, WORDS)], ["logits"]))

    def cache_ports(when: str) -> list[onnx.ValueInfoProto]:
        shape: list[int | str] = [1, KV_HEADS, when, HEAD]
        return [helper.make_tensor_value_info(f"{when}.{name}", TensorProto.FLOAT, shape) for name in caches]

    inputs = [
        helper.make_tensor_value_info("tokens", TensorProto.INT64, [1, "new"]),
        helper.make_tensor_value_info("mask", TensorProto.INT64, [1, "length"]),
    ]
    logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, "new", WORDS])
    graph = helper.make_graph(
        nodes, "decoder", inputs + cache_ports("past"), [logits, *cache_ports("present")], weights
    )
    opsets = [helper.make_opsetid("", 24), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets), path)


if __name__ == "__main__":
    export(Path(sys.argv[1]) / "decoder.onnx")
