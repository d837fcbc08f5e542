"""Cases for the ops of com.microsoft that carry a state from one call to the next."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from casewriter import Arrays, Case
from contrib import HEADS, SIZE, Inputs, Weight, amended, case, computed, integers, normal, rng, run_node, weight


def offsets(b: int, s: int) -> np.ndarray:
    """Of b sequences with b * s + b - 1 tokens in all."""
    return np.array([0, *(s * i + i - 1 for i in range(1, b + 1))], np.int32)


def windowed(op: str, window: int, past: int, time: int, attributes: dict[str, Any], *given: np.ndarray) -> Arrays:
    """The outputs with a state_window, from runs on each prefix. Inputs before `past` and after it have a `time` axis."""
    steps, runs = given[0].shape[time], []
    for count in range(steps - window + 1, steps + 1):
        timed = [
            x.take(range(max(count, 1)), time) if x.ndim == 3 and (i == 0 or time == 1) else x
            for i, x in enumerate(given)
        ]
        y, state = run_node(op, [*timed[:past], given[past][-1], *timed[past + 1 :]], "ys", **attributes)
        runs.append(state * np.float32(count > 0))
    return [y, np.stack(runs)]


def linear_attention() -> Iterator[Case]:
    def inputs(heads: Sequence[int], rule: str, window: Sequence[int], b: int, s: int, p: int) -> Inputs:
        decay = -abs(normal(b, s, heads[2] * (SIZE if rule == "gated" else 1))) if "gated" in rule else None
        beta = abs(normal(b, s, 1 if rule == "delta" else heads[2])) / 3 if "delta" in rule else None
        return [
            *(normal(b, s, count * SIZE) / 4 for count in heads),
            normal(*window, b, heads[2], SIZE, SIZE),
            decay,
            beta,
        ]

    for rule, heads in (
        ("gated_delta", (4, 2, 2)),
        ("gated_delta", (2, 2, 4)),
        ("gated", (2, 4, 4)),
        ("delta", (4, 1, 2)),
        ("linear", (2, 2, 2)),
    ):
        variant = rule + "".join(map(str, heads))
        yield case(
            "LinearAttention",
            variant,
            partial(inputs, heads, rule, ()),
            "ys",
            q_num_heads=heads[0],
            kv_num_heads=heads[2],
            update_rule=rule,
            scale=0.3 * (rule == "gated"),
        )
    plain: dict[str, Any] = {"q_num_heads": 2, "kv_num_heads": 2}
    one = case(
        "LinearAttention", "window", partial(inputs, (2, 2, 2), "gated_delta", (3,)), "ys", state_window=3, **plain
    )
    yield computed(one, partial(windowed, "LinearAttention", 3, 3, 1, plain))


def gated_delta_net() -> Iterator[Case]:
    def inputs(has: str, b: int, s: int, p: int) -> Inputs:
        tokens = (b, s) if "batched" in has else (b * s + (b - 1) * ("ragged" in has),)
        qkv: Inputs = [normal(*tokens, *shape) / 4 for shape in ((2, SIZE), (2, SIZE), (HEADS, 8))]
        if "packed" in has:
            qkv = [normal(*tokens, 4 * SIZE + HEADS * 8) / 4, None, None]
        each = (HEADS, SIZE) if "keywise" in has else (HEADS,)
        return [
            *qkv,
            offsets(b, s) if "ragged" in has else None,
            None if "undecayed" in has else -abs(normal(*tokens, *each)),
            None if "additive" in has else abs(normal(*tokens, HEADS)) / 3,
            None if "fresh" in has else normal(b, HEADS, 8, SIZE),
            *([weight(HEADS), weight(*each)] if "activated" in has else [None, None]),
            integers(1, 5, b) if "captured" in has else None,
            np.array([p % 3 == 0], np.int32) if "switched" in has else None,
        ]

    def clear_uncaptured(has: str, feed: Arrays, outputs: Arrays) -> Arrays:
        b = len(outputs[1])
        lengths = np.diff(feed[3]) if "ragged" in has else outputs[0].size // (b * HEADS * 8)
        kept = np.arange(3) < np.minimum(feed[-2 if "switched" in has else -1], lengths)[:, None]
        widths = (HEADS * (SIZE if "keywise" in has else 1), 2 * SIZE, HEADS * 8)
        return [*outputs[:2], np.where(np.hstack([kept.repeat(width, 1) for width in widths]), outputs[2], 0)]

    variants: dict[str, dict[str, Any]] = {
        "batched": {},
        "": {"scale": 0.4, "qk_l2_norm": 1},
        "ragged_fresh": {},
        "packed_activated": {"gate_activation": "softplus", "beta_activation": "sigmoid"},
        "packed_batched_keywise_activated": {"gate_activation": "qwen"},
        "packed_ragged_keywise_activated": {"gate_activation": "kda", "gate_lower_bound": -2.0},
        "batched_activated": {"gate_activation": "sigmoid"},
        "undecayed": {"update_rule": "delta"},
        "additive_keywise": {"update_rule": "gated"},
        "captured_undecayed_additive": {"update_rule": "linear"},
        "captured_ragged": {"qk_l2_norm": 1},
        "captured_batched_keywise_switched": {},
    }
    for has, attributes in variants.items():
        if "captured" in has:
            one = case("GatedDeltaNet", has, partial(inputs, has), "ysu", state_update_capacity=3, **attributes)
            yield amended(one, partial(clear_uncaptured, has))
        else:
            yield case("GatedDeltaNet", has, partial(inputs, has), "ys", **attributes)
    yield case(
        "LinearAttentionGate", "", lambda b, s, p: [9 * normal(b, s, 6), weight(6), weight(6), normal(b, s, 6)], "yz"
    )
    yield case("LinearAttentionGate", "decay", lambda b, s, p: [normal(b, s, 6), weight(6), weight(6)])


def causal_convolutions() -> Iterator[Case]:
    op, taps = partial(case, "CausalConvWithState"), [weight(6, 1, 4), weight(6)]
    yield op("", lambda b, s, p: [normal(b, 6, s), *taps, normal(b, 6, 3)], "ys", activation="silu")
    yield op("fresh", lambda b, s, p: [normal(b, 6, s), taps[0]], "ys", dilation=2)
    yield op("last", lambda b, s, p: [normal(b, s, 2, 3), *taps, normal(b, 6, 2, 3)], "ys", channels_last=1, dilation=2)
    one = op("window", lambda b, s, p: [normal(b, 6, s), *taps, normal(3, b, 6, 3)], "ys", state_window=3)
    yield computed(one, partial(windowed, "CausalConvWithState", 3, 3, 2, {}))

    def extended(x: np.ndarray, w: np.ndarray, bias: np.ndarray, past: np.ndarray) -> Arrays:
        x = x[..., 2:8]
        y = run_node("CausalConvWithState", [x, w, bias, past[..., 2:].swapaxes(1, 2)], "ys", channels_last=1)[0]
        return [y, np.dstack([past, x.swapaxes(1, 2)])[..., -5:], np.pad(x, [(0, 0), (0, 2), (0, 0)])[:, :2]]

    layout = {
        "channels_last": 1,
        "state_channels_last": 0,
        "state_length": 5,
        "input_channel_offset": 2,
        "input_channels": 6,
    }
    yield computed(
        op(
            "extended",
            lambda b, s, p: [normal(b, s, 9), *taps, normal(b, 6, 5)],
            "ysu",
            state_update_capacity=2,
            **layout,
        ),
        extended,
    )

    def packed(captured: bool, b: int, s: int, p: int) -> Inputs:
        rest = [taps[1], normal(b, 6, 6), integers(-1, 5, b)] if captured else [None, normal(b, 6, 3)]
        return [normal(b * s + b - 1, 6), taps[0], offsets(b, s), *rest]

    yield case("VarlenCausalConvWithState", "", partial(packed, False), "ys")
    yield case(
        "VarlenCausalConvWithState",
        "captured",
        partial(packed, True),
        "ysu",
        dilation=2,
        activation="swish",
        state_update_capacity=3,
    )


def n_gram_hashes() -> Iterator[Case]:
    def inputs(packed: bool, has: str, b: int, s: int, p: int) -> Inputs:
        dtype = np.int32 if "narrow" in has else np.int64
        shape = (b * s + b - 1,) if packed else (b, s)
        tables = [Weight(rng.integers(1, np.iinfo(dtype).max, 5, dtype)), Weight(integers(50, 999, 6).astype(dtype))]
        optional = [
            integers(0, 5, b, 3).astype(dtype) if "past" in has else None,
            Weight(integers(0, 9999, 6).astype(dtype)) if "offsets" in has else None,
            np.array(2, dtype) if "eos" in has else None,
            (integers(0, 4, *shape) == 0).astype(np.int32) if "segments" in has else None,
        ]
        ids = integers(0, 5, *shape).astype(dtype)
        if not packed:
            return [ids, *tables, *optional]
        return [
            ids,
            *tables,
            offsets(b, s),
            *optional,
            integers(0, 2, b, 3) if "past_segments" in has else None,
            integers(0, 5, b),
        ]

    sizes: dict[str, Any] = {"max_ngram_size": 4, "n_head_per_ngram": 2, "pad_id": 7}
    for has in (
        "",
        "narrow_past_offsets",
        "eos",
        "past_eos_reset",
        "segments",
        "past_segments_eos_reset",
        "segments_past_eos",
    ):
        attributes = sizes | {"reset_on_eos": int("reset" in has)}
        y, present, updates = "mni" if "narrow" in has else "lLI"
        yield case("NGramHashMapping", has, partial(inputs, False, has), y + present, **attributes)
        outputs = y + present + ("m" if "segments" in has else "-") + updates
        yield case(
            "VarlenNGramHashMapping", has, partial(inputs, True, has), outputs, state_update_capacity=3, **attributes
        )


def cases() -> Iterator[Case]:
    yield from linear_attention()
    yield from gated_delta_net()
    yield from causal_convolutions()
    yield from n_gram_hashes()
