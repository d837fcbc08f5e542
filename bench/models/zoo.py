"""Well-known architectures at their real size, and two small graphs."""

from pathlib import Path

import torch
import torchvision.models as vision
import transformers as hf
from export import Call, Entry, decoder_entry, encoder_entry, image_entry, unsettle
from onnxruntime.quantization import quantize_dynamic


def minilm_model() -> torch.nn.Module:
    return hf.BertModel(
        hf.BertConfig(
            hidden_size=384,
            num_hidden_layers=6,
            num_attention_heads=12,
            intermediate_size=1536,
            attn_implementation="eager",
        )
    )


def minilm() -> Entry:
    """Opset 14 spells LayerNorm and GELU out as small ops."""
    return encoder_entry(minilm_model(), opset=14)


def resnet18() -> Entry:
    return image_entry(vision.resnet18(), opset=11)


def resnet50() -> Entry:
    return image_entry(vision.resnet50())


def mobilenet_v3() -> Entry:
    return image_entry(vision.mobilenet_v3_large(), dynamo=True, opset=20)


def minilm_int8() -> Entry:
    def quantize(path: Path) -> None:
        quantize_dynamic(path, path, reduce_range=True)

    return encoder_entry(minilm_model(), opset=14, rewrite=quantize)


def bert_base() -> Entry:
    """The dynamo exporter keeps the weights in an external data file."""
    return encoder_entry(hf.BertModel(hf.BertConfig()), dynamo=True, opset=20)


def vit_small() -> Entry:
    model = hf.ViTForImageClassification(
        hf.ViTConfig(
            hidden_size=384,
            num_attention_heads=6,
            intermediate_size=1536,
            num_labels=1000,
        )
    )
    return image_entry(Call(model, lambda m, image: m(image).logits))


def distilgpt2() -> Entry:
    model = hf.GPT2LMHeadModel(hf.GPT2Config(n_layer=6))
    return decoder_entry(model, heads=12, width=64, dynamo=True, opset=18)


def llama_135m() -> Entry:
    model = hf.LlamaForCausalLM(
        hf.LlamaConfig(
            vocab_size=49152,
            hidden_size=576,
            intermediate_size=1536,
            num_hidden_layers=30,
            num_attention_heads=9,
            num_key_value_heads=3,
            tie_word_embeddings=True,
        )
    )
    return decoder_entry(model, heads=3, width=64, dynamo=True, opset=18)


def whisper_tiny_encoder() -> Entry:
    module = Call(unsettle(hf.WhisperModel(hf.WhisperConfig()).encoder), lambda m, mel: m(mel)[0])
    return Entry(module, [{"mel": torch.randn(1, 80, 3000)}])


def bilstm() -> Entry:
    lstm = torch.nn.LSTM(128, 256, num_layers=2, bidirectional=True, batch_first=True)
    feeds = [{"x": torch.randn(1, n, 128)} for n in (100, 7)]
    return Entry(Call(lstm, lambda m, x: m(x)[0]), feeds, {"x": {1: "seq"}})


def small_mlp() -> Entry:
    """A ranking model: one call is microseconds, so per-call overhead decides."""
    nn = torch.nn
    net = nn.Sequential(
        nn.Linear(32, 64),
        nn.SiLU(),
        nn.Linear(64, 32),
        nn.SiLU(),
        nn.Linear(32, 1),
        nn.Sigmoid(),
    )
    return Entry(net, [{"x": torch.randn(n, 32)} for n in (1, 50)], {"x": {0: "batch"}})


def pointwise_chain() -> Entry:
    """Broadcasts, a spelled-out GELU and a gate: all of it belongs in one kernel."""

    def chain(_: torch.nn.Module, x: torch.Tensor, y: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        h = x + bias
        gelu = 0.5 * h * (1 + torch.tanh(0.7978845608 * (h + 0.044715 * h * h * h)))
        return torch.relu(gelu * torch.sigmoid(y) + x)

    feeds = [{"x": torch.randn(n, 1024), "y": torch.randn(n, 1024), "bias": torch.randn(1024)} for n in (2048, 3)]
    return Entry(Call(torch.nn.Identity(), chain), feeds, {"x": {0: "rows"}, "y": {0: "rows"}})


MODELS = [
    minilm,
    resnet18,
    resnet50,
    mobilenet_v3,
    minilm_int8,
    bert_base,
    vit_small,
    distilgpt2,
    llama_135m,
    whisper_tiny_encoder,
    bilstm,
    small_mlp,
    pointwise_chain,
]
