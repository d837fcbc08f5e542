"""Cases for the attentions of com.microsoft and their rotary embeddings."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import onnx
import onnxruntime

from casewriter import Arrays, Case
from contrib import (
    HEADS,
    HIDDEN,
    SIZE,
    Inputs,
    Weight,
    amended,
    angles,
    case,
    computed,
    in_half_precision,
    integers,
    normal,
    rng,
    run_node,
    weight,
)


def mask(kind: str, b: int, s: int, total: int) -> np.ndarray | None:
    """Every query sees some key, so no result hangs on rounding a penalty."""
    ends = integers(1, total + 1, b)
    keys = (np.arange(total) < ends[:, None]).astype(np.int32)
    return {
        "unmasked": None,
        "ends": ends,
        "starts": np.concatenate([ends, ends // 2]),
        "packing": np.concatenate([ends, integers(0, 3, 2 * b + 2)]),
        "keys": keys,
        "pairs": integers(0, 2, b, s, total) | (np.arange(total) == 0),
    }[kind]


def attention() -> Iterator[Case]:
    def inputs(
        kind: str, cached: bool, b: int, s: int, p: int, *, biased: bool = False, width: int = 3 * HIDDEN
    ) -> Inputs:
        total = s + p * cached
        past, bias = normal(2, b, HEADS, p, SIZE) if cached else None, normal(1, HEADS, s, total) if biased else None
        return [normal(b, s, 24), weight(24, width), weight(width), mask(kind, b, s, total), past, bias]

    for kind in ("unmasked", "ends", "keys", "pairs"):
        yield case("Attention", kind, partial(inputs, kind, False), num_heads=HEADS)
    for kind, causal in itertools.product(("unmasked", "ends", "starts", "keys", "pairs"), (0, 1)):
        if not (causal and kind == "starts"):
            yield case(
                "Attention",
                f"{kind}_past_causal{causal}",
                partial(inputs, kind, True),
                "yp",
                num_heads=HEADS,
                unidirectional=causal,
            )
    yield case(
        "Attention",
        "bias",
        partial(inputs, "keys", False, biased=True),
        num_heads=HEADS,
        scale=0.3,
        mask_filter_value=-2.0,
    )
    yield case(
        "Attention", "sizes", partial(inputs, "keys", False, width=96), num_heads=HEADS, qkv_hidden_sizes=[24, 24, 48]
    )


def multi_head_attention() -> Iterator[Case]:
    op = partial(case, "MultiHeadAttention", num_heads=HEADS)

    def crossed(kind: str, b: int, s: int, p: int) -> Inputs:
        return [
            normal(b, s, HIDDEN),
            normal(b, p + 3, HIDDEN),
            normal(b, p + 3, 32),
            weight(2 * HIDDEN + 32),
            mask(kind, b, s, p + 3),
        ]

    def cached(kind: str, b: int, s: int, p: int) -> Inputs:
        qkv, past = [normal(b, s, HIDDEN) for _ in "qkv"], [normal(b, HEADS, p, SIZE) for _ in "kv"]
        return [*qkv, weight(3 * HIDDEN), mask(kind, b, s, s + p), normal(b, 1, s, s + p), *past]

    for kind in ("unmasked", "ends", "packing", "keys", "pairs"):
        yield op(f"cross_{kind}", partial(crossed, kind))
    for kind, causal in itertools.product(("unmasked", "keys"), (0, 1)):
        yield op(f"past_{kind}_causal{causal}", partial(cached, kind), "ykv", unidirectional=causal)
    yield op("scores", partial(cached, "unmasked"), "ykvs", scale=0.1)
    yield op("causal", lambda b, s, p: [normal(b, s, HIDDEN) for _ in "qkv"], "ykv", unidirectional=1)
    yield op("cross_causal", partial(crossed, "unmasked"), unidirectional=1)
    yield op(
        "cross_cached",
        lambda b, s, p: [normal(b, s, HIDDEN), *(normal(b, HEADS, 7, SIZE) for _ in "kv"), weight(3 * HIDDEN)],
    )


def group_query_attention() -> Iterator[Case]:
    def inputs(b: int, s: int, p: int, has: str) -> Inputs:
        lengths = integers(s, s + p + 1, b) if "ragged" in has else np.full(b, s + p, np.int32)
        qkv: Inputs = [normal(b, s, heads * SIZE) for heads in (HEADS, 2, 2)]
        if "packed" in has:
            qkv = [normal(b, s, (HEADS + 4) * SIZE), None, None]
        past = [normal(b, 2, 30 if "buffer" in has else p, SIZE) for _ in "kv"]
        return [
            *qkv,
            *past,
            lengths - 1,
            np.array(s + p, np.int32),
            *(angles(SIZE) if "rotary" in has else [None, None]),
            integers(0, 40, b, s).astype(np.int64) if "positions" in has else None,
            normal(b, 1, s, s + p) if "bias" in has else None,
            weight(HEADS) if "sink" in has else None,
        ]

    variants: dict[str, dict[str, Any]] = {
        "": {},
        "packed": {},
        "ragged": {},
        "buffer": {},
        "bias": {"scale": 0.4},
        "sink": {},
        "rotary": {},
        "rotary_packed_ragged_buffer": {},
        "rotary_positions": {},
        "rotary_interleaved": {"rotary_interleaved": 1},
        "window": {"local_window_size": 3},
        "window_ragged": {"local_window_size": 2},
        "softcap_bias": {"softcap": 1.5},
        "smooth": {"smooth_softmax": 1},
        "both_ways": {"causal": 0},
    }
    op = partial(case, "GroupQueryAttention", outputs="ykv", num_heads=HEADS, kv_num_heads=2)
    for has, attributes in variants.items():
        yield op(has, partial(inputs, has=has), do_rotary=int("rotary" in has), **attributes)

    yield op("weights", partial(inputs, has=""), outputs="ykvw", qk_output=2)
    yield op("scores", partial(inputs, has="bias"), outputs="ykvw", qk_output=1, softcap=2.0, causal=0)

    def prompts(b: int, s: int, p: int) -> Inputs:
        qkv = [normal(b, s, heads * 2 * SIZE) for heads in (HEADS, 2, 2)]
        return [*qkv, None, None, integers(0, s, b), np.array(s, np.int32), *angles(SIZE)]

    def shared_cache(b: int, s: int, p: int) -> Inputs:
        none, past = normal(b, 0, 2 * SIZE), [normal(b, 2, s + p, SIZE) for _ in "kv"]
        return [
            normal(b, s, HIDDEN),
            none,
            none,
            *past,
            np.full(b, s + p - 1, np.int32),
            np.array(s + p, np.int32),
            *angles(SIZE),
        ]

    yield op("shared_cache", shared_cache, do_rotary=1)
    yield op("padded_prompts_partly_rotated", prompts, do_rotary=1)


def rotary_embedding() -> Iterator[Case]:
    def inputs(rank: int, each: bool, width: int, b: int, s: int, p: int) -> Inputs:
        x = normal(b, s, HIDDEN) if rank == 3 else normal(b, HEADS, s, SIZE)
        return [x, (integers(0, 40, b, s) if each else np.array([p])).astype(np.int64), *angles(width)]

    for rank, each, width, interleaved in itertools.product((3, 4), (False, True), (SIZE, 6), (0, 1)):
        partly: dict[str, Any] = {"rotary_embedding_dim": width, "num_heads": HEADS} if width < SIZE else {}
        variant = f"rank{rank}_each{each}_width{width}_interleaved{interleaved}"
        yield case("RotaryEmbedding", variant, partial(inputs, rank, each, width), interleaved=interleaved, **partly)


def masked_rows() -> Iterator[Case]:
    """Left padding hides every key that the first queries may see."""

    def bias(hidden: float, b: int, s: int) -> np.ndarray:
        return np.broadcast_to(np.where(np.arange(s) < s // 2, hidden, 0), (b, 1, s, s)).astype(np.float32)

    def multi_head(hidden: float, b: int, s: int, p: int) -> Inputs:
        return [*(normal(b, s, HIDDEN) for _ in "qkv"), None, None, bias(hidden, b, s)]

    def grouped(hidden: float, b: int, s: int, p: int) -> Inputs:
        lengths = [np.full(b, s - 1, np.int32), np.array(s, np.int32)]
        return [*(normal(b, s, HIDDEN) for _ in "qkv"), None, None, *lengths, None, None, None, bias(hidden, b, s)]

    for name, hidden in (("infinity", -np.inf), ("lowest", float(np.finfo(np.float32).min))):
        yield case(
            "MultiHeadAttention",
            f"rows_of_{name}",
            partial(multi_head, hidden),
            "y--s",
            num_heads=HEADS,
            unidirectional=1,
        )
        yield case(
            "GroupQueryAttention",
            f"rows_of_{name}",
            partial(grouped, hidden),
            "ykv",
            num_heads=HEADS,
            kv_num_heads=HEADS,
        )


def shared_buffers() -> Iterator[Case]:
    capacity = 25

    def buffers(b: int, p: int) -> list[np.ndarray]:
        return [*(normal(b, HEADS, capacity, SIZE) for _ in "kv"), np.array([p], np.int32)]

    def multi_head(width: int, b: int, s: int, p: int) -> Inputs:
        rows = b * max(width, 1)
        qkv = [normal(rows, s, HIDDEN) for _ in "qkv"]
        beams = integers(0, width, b, width, capacity) if width else None
        return [
            *qkv,
            weight(3 * HIDDEN),
            mask("keys", rows, s, s + p),
            normal(1, HEADS, s, s + p),
            *buffers(rows, p),
            beams,
        ]

    def step(width: int, b: int, s: int, p: int) -> Inputs:
        q, k, v, bias, *rest, beams = multi_head(width, b, 1, p)
        return [q, k, v, *rest, np.array([width], np.int32) if width else None, beams, bias]

    decoder = partial(case, "DecoderMaskedMultiHeadAttention", num_heads=HEADS)
    for width in (0, 1, 3):
        yield case(
            "MultiHeadAttention",
            f"buffer_beams{width}",
            partial(multi_head, width),
            "ykv",
            num_heads=HEADS,
            unidirectional=1,
        )
        yield decoder(
            f"beams{width}",
            partial(step, width),
            "ykvs",
            past_present_share_buffer=1,
            output_qk=1,
            scale=0.2,
            mask_filter_value=-3.0,
        )
    yield decoder(
        "cross",
        lambda b, s, p: [normal(b, 1, HIDDEN), *(normal(b, HEADS, s, SIZE) for _ in "kv"), mask("keys", b, 1, s)],
        "y--s",
        output_qk=1,
    )


def attention_of_gpus() -> Iterator[Case]:
    """A shared buffer, rotation and a mask of rank 4, each held to the ops that run on a CPU."""

    def inputs(b: int, s: int, p: int) -> Inputs:
        pairs = integers(0, 2, b, 1, 25, 25) | (np.arange(25) == 0)
        return [
            normal(b, s, 24),
            weight(24, 3 * HIDDEN),
            None,
            pairs,
            normal(2, b, HEADS, 25, SIZE),
            None,
            np.array([p], np.int32),
        ]

    def expected(*given: np.ndarray) -> Arrays:
        x, w, _, pairs, past, _, used = given
        turns = np.outer(np.arange(25), 10000.0 ** -(np.arange(4) / 4)).astype(np.float32)
        *qk, v = np.split(x @ w, 3, -1)
        tables = [used.astype(np.int64), np.cos(turns), np.sin(turns)]
        q, k = (run_node("RotaryEmbedding", [t, *tables], num_heads=HEADS, rotary_embedding_dim=8)[0] for t in qk)
        seen = pairs[:, 0, used[0] : used[0] + x.shape[1], : used[0] + x.shape[1]]
        y, *present = run_node("MultiHeadAttention", [q, k, v, None, seen, None, *past, used], "ykv", num_heads=HEADS)
        return [y, np.stack(present)]

    attributes: dict[str, Any] = {"past_present_share_buffer": 1, "do_rotary": 1, "rotary_embedding_dim": 8}
    yield computed(case("Attention", "rotary_buffer", inputs, "yp", num_heads=HEADS, **attributes), expected)


def special_caches() -> Iterator[Case]:
    """GroupQueryAttention with a window-sized cache, a quantised one, or both."""
    size = 32  # the least for which ONNX Runtime slides a cache of 4 bits

    def inputs(capacity: int, bits: int, scales: Sequence[int], has: str, b: int, s: int, p: int) -> Inputs:
        p *= 1 + bool(capacity)
        lengths = integers(s + 1, s + p + 1, b) if s == 1 or "chunks" in has and p else np.full(b, s + p, np.int32)
        shape = (b, 2, capacity or p, size // 2 if bits == 4 else size)
        past = [
            integers(0, 256, *shape).astype(np.uint8 if bits == 4 else np.int8) if bits else normal(*shape)
            for _ in "kv"
        ]
        steps = [Weight(rng.uniform(2, 4, scales).astype(np.float32) / 2 ** (bits - 1)) if bits else None for _ in "kv"]
        return [
            *(normal(b, s, heads * size) for heads in (HEADS, 2, 2)),
            *past,
            lengths - 1,
            np.array(s + p, np.int32),
            *(angles(size) if "rotary" in has else [None, None]),
            None,
            normal(1, HEADS, s, s + p) if "bias" in has else None,
            None,
            *steps,
            None,
            None,
            np.full(b, s, np.int32) if "chunks" in has else None,
        ]

    def clear_evicted(feed: Arrays, outputs: Arrays) -> Arrays:
        capacity, lengths = feed[3].shape[2], feed[5] + 1
        held = lengths - np.maximum(lengths - 4, 0) // (capacity - 3) * (capacity - 3)
        keep = np.arange(capacity)[:, None] < held[:, None, None, None]
        return [outputs[0], *(np.where(keep, cache, 0) for cache in outputs[1:])]

    def op(capacity: int, bits: int, scales: Sequence[int], has: str) -> Case:
        attributes: dict[str, Any] = {"do_rotary": int("rotary" in has), "num_heads": HEADS, "kv_num_heads": 2}
        if capacity:
            attributes |= {"sliding_window_cache": 1, "local_window_size": 4}
        if bits:
            kind = "PER_TENSOR" if len(scales) == 1 else "PER_CHANNEL"
            attributes |= {"kv_cache_bit_width": bits, "k_quant_type": kind, "v_quant_type": kind}
        name, outputs = f"capacity{capacity}_bits{bits}_scales{len(scales)}_{has}", {0: "ykv", 4: "yqQ", 8: "ybB"}[bits]
        one = case("GroupQueryAttention", name, partial(inputs, capacity, bits, scales, has), outputs, **attributes)
        return amended(one, clear_evicted) if capacity else one

    for capacity, has in itertools.product((4, 7), ("", "rotary_bias", "rotary_chunks")):
        yield op(capacity, 0, (), has)
    for bits in (4, 8):
        yield op(0, bits, (1,), "")
        yield op(0, bits, (1, 2, 1, size), "rotary_bias")
        yield op(6, bits, (1, 2, 1, size), "")


def multimodal_rotary_embedding() -> Iterator[Case]:
    def inputs(rank: int, width: int, b: int, s: int, p: int) -> Inputs:
        x = normal(b, s, HIDDEN) if rank == 3 else normal(b, HEADS, s, SIZE)
        return [x, integers(0, 40, 3, b, s).astype(np.int64), *angles(width)]

    for layout, (rank, sections, interleaved) in itertools.product(
        (0, 1), ((3, [4, 3, 1], 0), (4, [1, 4, 3], 1), (3, [2, 0, 1], 1))
    ):
        width = 2 * sum(sections)
        partly: dict[str, Any] = {"rotary_embedding_dim": width, "scale": 0.5} if width < SIZE else {}
        variant = f"layout{layout}_rank{rank}_width{width}"
        yield case(
            "MRotaryEmbedding",
            variant,
            partial(inputs, rank, width),
            mrope_section=sections,
            num_heads=HEADS,
            mrope_layout=layout,
            interleaved=interleaved,
            **partly,
        )


def sparse_attention() -> Iterator[Case]:
    def inputs(packed: bool, b: int, s: int, p: int) -> Inputs:
        s, p = (1, 37) if p else (35, 0)
        qkv: Inputs = [normal(b, s, heads * SIZE) for heads in (HEADS, 2, 2)]
        if packed:
            qkv = [normal(b, s, (HEADS + 4) * SIZE), None, None]
        rows, columns = (
            np.array([[0, 1, 2, 4], [0, 1, 3, 5]], np.int32),
            np.array([[0, 1, 0, 2, -1], [0, 0, 1, 1, 2]], np.int32),
        )
        lengths = np.full(b, s + p, np.int32)  # where they differ, the weights of ONNX Runtime do not add up to 1
        caches = [normal(b, 2, 40, SIZE) for _ in "kv"]
        return [
            *qkv,
            *caches,
            Weight(rows),
            Weight(columns),
            np.array(s + p, np.int32),
            lengths,
            *(angles(SIZE) if packed else []),
        ]

    def in_place(model: onnx.ModelProto, feed: Arrays) -> Arrays:
        """ONNX Runtime insists on one buffer for past and present."""
        session = onnxruntime.InferenceSession(model.SerializeToString())
        binding = session.io_binding()
        values = {
            port.name: onnxruntime.OrtValue.ortvalue_from_numpy(x.copy()) for port, x in zip(model.graph.input, feed)
        }
        for name, value in values.items():
            binding.bind_ortvalue_input(name, value)
        binding.bind_output("y")
        binding.bind_ortvalue_output("k", values["x3"])
        binding.bind_ortvalue_output("v", values["x4"])
        session.run_with_iobinding(binding)
        return binding.copy_outputs_to_cpu()

    for packed in (0, 1):
        rotary: dict[str, Any] = {"do_rotary": 1, "rotary_interleaved": 1, "scale": 0.2} if packed else {}
        one = case(
            "SparseAttention",
            f"packed{packed}",
            partial(inputs, bool(packed)),
            "ykv",
            num_heads=HEADS,
            kv_num_heads=2,
            sparse_block_size=16,
            **rotary,
        )
        yield replace(one, expected=partial(in_place, one.model))


def cases() -> Iterator[Case]:
    yield from attention()
    yield from multi_head_attention()
    yield from group_query_attention()
    yield from rotary_embedding()
    yield from masked_rows()
    yield from shared_buffers()
    yield from attention_of_gpus()
    yield from special_caches()
    yield from multimodal_rotary_embedding()
    yield in_half_precision(next(multi_head_attention()))
    yield in_half_precision(next(group_query_attention()))
    yield in_half_precision(next(rotary_embedding()))
    yield from sparse_attention()
