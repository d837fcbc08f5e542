"""Cases for the searches of com.microsoft, around decoders of one layer with the ports that exporters give them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper, parser

from casewriter import Arrays, Case, onnx_runtime
from contrib import amended, case, integers, normal

WORDS, PAD, EOS, STAMPS = 16, 0, 3, 10
WEIGHTS = {
    "words": normal(WORDS, 8),
    "places": normal(20, 8),
    "qkv": normal(8, 24) / 2,
    "zeros": np.zeros(24, np.float32),
    "out": normal(8, WORDS) / 2,
    "odds": np.eye(WORDS, dtype=np.float32)[EOS] * 1.5 - 40 * (np.arange(WORDS) == PAD).astype(np.float32),
    "heads": np.array([0, 0, 2, 4]),
    "last": np.array([-1]),
}
SELF, CROSS = "float[B,2,P,4]", "float[B,2,E,4]"
BUFFERS = "int32[1] past_sequence_length, int32[1] beam_width, int32[B,K,M] cache_indirection"


def subgraph(text: str) -> onnx.GraphProto:
    graph = parser.parse_graph(text)
    used = {name for node in graph.node for name in node.input}
    graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in WEIGHTS.items() if name in used)
    return graph


def gpt(*, shared: bool = False, scale: float = 0.5) -> onnx.GraphProto:
    return subgraph(f"""gpt(int32[B,S] input_ids, int32[B,S] position_ids, int32[B,T] attention_mask, float[2,B,2,P,4] past_0
        {", int32[1] past_sequence_length" * shared}) => (float[B,S,{WORDS}] logits, float[2,B,2,T,4] present_0) {{
        w = Gather(words, input_ids)  p = Gather(places, position_ids)  x = Add(w, p)
        a, present_0 = com.microsoft.Attention<num_heads=2, unidirectional=1, scale={scale}, past_present_share_buffer={int(shared)}>(
            x, qkv, zeros, attention_mask, past_0 {', "", past_sequence_length' * shared})
        h = Add(x, a)  raw = MatMul(h, out)  logits = Add(raw, odds) }}""")


def decoding(ids: str, mask: str, past: str, cross: str) -> str:
    return f"""x = Gather(words, {ids})
        a, present_key_self_0, present_value_self_0 = com.microsoft.MultiHeadAttention<num_heads=2, unidirectional=1>(x, x, x {past})
        c = com.microsoft.MultiHeadAttention<num_heads=2>(a, {cross}_key_cross_0, {cross}_value_cross_0 {mask})
        h = Sum(x, a, c)  raw = MatMul(h, out)  logits = Add(raw, odds)"""


def encoder_and_decoder(has: str) -> dict[str, onnx.GraphProto]:
    """T5 or Whisper, in each form that ONNX Runtime takes."""
    audio = "audio" in has
    mask_port, mask = ("", "") if audio else (", int32[B,E] encoder_attention_mask", ', "", encoder_attention_mask')
    logits, presents = (
        f"float[B,S,{WORDS}] logits",
        "float[B,2,T,4] present_key_self_0, float[B,2,T,4] present_value_self_0",
    )
    crosses = f"{CROSS} present_key_cross_0, {CROSS} present_value_cross_0"
    ports = ("float[B,E,8]" if audio else "int32[B,E]") + " encoder_input_ids" + mask_port
    encoding = f"""encoder_hidden_states = {"Tanh(" if audio else "Gather(words, "}encoder_input_ids)
        split = Reshape(encoder_hidden_states, heads)  present_key_cross_0 = Transpose<perm=[0,2,1,3]>(split)
        present_value_cross_0 = Sin(present_key_cross_0)"""
    encoder = f"e({ports}) => ({crosses}) {{ {encoding} }}"
    if "encodes_only" not in has:
        encoder = f"""e({ports}, int32[B,S] decoder_input_ids) => ({logits}, float[B,E,8] encoder_hidden_states, {presents}, {crosses}) {{
            {encoding} {decoding("decoder_input_ids", mask, "", "present")} }}"""
    past = ', "", "", "", past_key_self_0, past_value_self_0' + ", past_sequence_length, cache_indirection" * (
        "shared" in has
    )
    whole = "whole" in has
    decoder = f"""d(int32[B,{"L" if whole else 1}] input_ids {mask_port} {", float[B,E,8] encoder_hidden_states" * whole},
        {SELF} past_key_self_0, {SELF} past_value_self_0, {CROSS} past_key_cross_0, {CROSS} past_value_cross_0
        {f", {BUFFERS}" * ("shared" in has)}) => ({logits}, {presents}) {{
        token = Gather<axis=1>(input_ids, last) {decoding("token", mask, past, "past")} }}"""
    return {"encoder": subgraph(encoder), "decoder": subgraph(decoder)}


def one(number: float) -> np.ndarray:
    return np.array([number], np.int32 if isinstance(number, int) else np.float32)


def prompts(b: int, s: int) -> np.ndarray:
    """Those after the first are padded on the left."""
    length = 2 + s % 3
    return integers(4, WORDS, b, length) * (np.arange(length) >= np.arange(b)[:, None])


def search(op: str, variant: str, order: Sequence[str], has: str, outputs: str, attributes: Mapping[str, Any]) -> Case:
    """`order` names the op's inputs after the first two, and those that `has` names are given.

    ONNX Runtime leaves the scores of a sequence that has ended unspecified, so with that output none ends.
    """

    def inputs(b: int, s: int, p: int) -> list[np.ndarray | None]:
        source = normal(b, 5, 8) if "audio" in has else prompts(b, s)
        allowed = np.arange(WORDS) % 5 != p % 5
        values = {
            "min": one(20 if "s" in outputs or "endless" in has else 6 * ("min" in has)),
            "beams": one({0: 3, 6: 1}.get(p, 4)),
            "returned": one(1 + (p == 0)),
            "length": one(1.3 - p / 4),
            "repetition": one(1.4),
            "vocabulary": allowed.astype(np.int32),
            "prefix": integers(0, 4, b, WORDS).clip(0, 1),
            "mask": (source != PAD).astype(np.int32) * (np.arange(source.shape[-1]) != 1)
            | (np.arange(source.shape[-1]) == source.shape[-1] - 1),
            "forced": integers(4, STAMPS, b, 2),
            "stamps": one(int(p < 6)),
            "temperature": one(0.7),
            "presence": np.tile(~allowed, (b, 1)).astype(np.int32),
            "seed": one(77 * p),
        }
        return [
            source,
            one(9 + b),
            *(
                values[name] if name in ("min", "beams", "returned", "length", *has.split("_")) else None
                for name in order
            ),
        ]

    return case(op, f"{variant}_{has}", inputs, outputs, eos_token_id=EOS, pad_token_id=PAD, **attributes)


ONE_BEAM = ["min", "repetition", "vocabulary", "prefix", "mask"]
BEAMS = ["min", "beams", "returned", "length", "repetition", "vocabulary", "prefix", "mask", "forced", "stamps"]
RULES = "min_repetition_vocabulary_prefix"


def cleared(feed: Arrays, outputs: Arrays) -> Arrays:
    """ONNX Runtime leaves stale tokens in the padding once every sequence has ended."""
    is_new = np.arange(outputs[0].shape[1]) >= feed[0].shape[1]
    return [np.where(((outputs[0] == PAD) & is_new).cumsum(1) > 0, PAD, outputs[0])]


def one_beam() -> Iterator[Case]:
    def op(name: str, variant: str, has: str, **attributes: Any) -> Case:
        order = [*ONE_BEAM, "presence", "seed"] if name == "Sampling" else ONE_BEAM
        return search(name, variant, order, has, "m", {"decoder": gpt()} | attributes)

    plain = amended(op("GreedySearch", "gpt", ""), cleared)
    yield plain
    yield replace(op("GreedySearch", "shared", "", decoder=gpt(shared=True)), expected=plain.expected)  # not on a CPU
    for each in (
        op("GreedySearch", "gpt", f"{RULES}_mask", init_decoder=gpt(scale=2.0), no_repeat_ngram_size=2),
        op("Sampling", "gpt", "seed", top_p=1.0, temperature=1.5),
        op("Sampling", "nucleus", RULES, top_p=0.6, min_tokens_to_keep=2),
        op("Sampling", "custom", "seed", top_p=0.7, custom=1, filter_value=-30.0),
    ):
        yield amended(each, cleared)

    # A large penalty forbids, as a vocab_mask does. ONNX Runtime takes it from the first score alone.
    masked = onnx_runtime(op("Sampling", "", "vocabulary", top_p=0.9).model)
    present = op("Sampling", "gpt", "presence", top_p=0.9, presence_penalty=99.0)
    yield replace(present, expected=lambda feed: cleared(feed, masked([*feed[:-1], 1 - feed[-1][0]])))


def beams() -> Iterator[Case]:
    for outputs in ("mf", "mfs"):
        yield search("BeamSearch", outputs, BEAMS, "", outputs, {"decoder": gpt(), "vocab_size": WORDS})
    yield search(
        "BeamSearch",
        "gpt",
        BEAMS,
        f"{RULES}_length",
        "mf",
        {"decoder": gpt(), "early_stopping": 1, "no_repeat_ngram_size": 3},
    )
    t5: dict[str, Any] = {"model_type": 1, "decoder_start_token_id": 1}
    for has in ("length", "whole_mask_min", "encodes_only_repetition"):
        yield search("BeamSearch", "t5", BEAMS, has, "mfs" if "whole" in has else "mf", t5 | encoder_and_decoder(has))

    # ONNX Runtime has an encoder only in a beam search, whose one beam is greedy while it may not end.
    t5 |= encoder_and_decoder("")
    beam = onnx_runtime(search("BeamSearch", "", BEAMS, "", "m", t5).model)

    def greedily(feed: Arrays) -> Arrays:
        return [beam([*feed, one(1), one(1), one(1.0)])[0][:, 0]]

    for op in ("GreedySearch", "Sampling"):
        yield replace(search(op, "t5", ONE_BEAM, "endless", "m", t5), expected=greedily)

    whisper = {
        "model_type": 2,
        "early_stopping": 1,
        "decoder_start_token_id": 4,
        "translate_token_id": 5,
        "transcribe_token_id": 6,
        "start_of_lm_token_id": 7,
        "no_timestamps_token_id": 9,
        "beginning_timestamp_token_id": STAMPS,
    }
    order = [*BEAMS, "heads", "extra", "temperature"]
    plain = search("WhisperBeamSearch", "", order, "audio_min", "mf", whisper | encoder_and_decoder("audio"))
    yield plain
    shared = search(
        "WhisperBeamSearch", "shared", order, "audio_min", "mf", whisper | encoder_and_decoder("audio_shared")
    )
    yield replace(shared, expected=onnx_runtime(plain.model))
    for has in ("audio_forced_stamps_min", f"audio_whole_temperature_{RULES}"):
        yield search("WhisperBeamSearch", "", order, has, "mf", whisper | encoder_and_decoder(has))

    scored = search("WhisperBeamSearch", "", order, "audio", "mfs", whisper | encoder_and_decoder("audio"))
    silent = search(
        "WhisperBeamSearch",
        "",
        order,
        "audio",
        "mfs-p",
        whisper | encoder_and_decoder("audio") | {"no_speech_token_id": 8},
    )
    yield replace(silent, expected=amended(scored, lambda feed, out: [*out, np.exp(out[2][0, :, 0, 8])]).expected)


def cases() -> Iterator[Case]:
    yield from one_beam()
    yield from beams()
    for size in (1, 2, 3):
        yield case(
            "NGramRepeatBlock",
            f"size{size}",
            lambda b, s, p: [integers(0, 3, b, s).astype(np.int64), normal(b, 5)],
            ngram_size=size,
        )
