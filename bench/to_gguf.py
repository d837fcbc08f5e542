"""Writes a model of the Llama architecture as llama.cpp's Q4_0, for timing. Usage: to_gguf.py REPOSITORY OUT

Every matrix is in 4 bits, the embedding included, so that it is as large as smelt's. The file has no
vocabulary, and is fed with the ids of tokens.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (it teaches NumPy bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file


def interleaved(w: np.ndarray, heads: int) -> np.ndarray:
    """Transformers rotates the two halves of a head, and llama.cpp neighbouring pairs."""
    return w.reshape(heads, 2, -1, w.shape[1]).swapaxes(1, 2).reshape(w.shape)


def main(repository: str, out: str) -> None:
    config = json.loads(Path(hf_hub_download(repository, "config.json")).read_text())
    if config["model_type"] != "llama":
        sys.exit(f"{repository} is of the type {config['model_type']}, but must be llama")
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(out, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in load_file(hf_hub_download(repository, "model.safetensors")).items():
        w, part = stored.astype(np.float32), name.split(".")[-2]
        if part in heads:
            w = interleaved(w, heads[part])
        kind = gguf.GGMLQuantizationType.Q4_0 if w.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), gguf.quantize(w, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
