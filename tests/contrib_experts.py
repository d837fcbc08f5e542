"""Cases for the mixtures of experts of com.microsoft."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from casewriter import Arrays, Case
from contrib import (
    Inputs,
    Weight,
    case,
    computed,
    in_half_precision,
    integers,
    normal,
    rng,
    run_node,
    weight,
)

EXPERTS, WIDE, NARROW = 5, 64, 96
SWIGLU: dict[str, Any] = {"activation_type": "swiglu", "swiglu_fusion": 1, "k": 2}
CLIPPED: dict[str, Any] = SWIGLU | {"activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 0.7}


def layer(rows: int, columns: int, *, biased: bool = True) -> list[Weight | None]:
    return [Weight(normal(EXPERTS, rows, columns) / 8), weight(EXPERTS, rows) if biased else None]


def mixtures() -> Iterator[Case]:
    def inputs(fused: int, biased: bool, b: int, s: int, p: int) -> Inputs:
        layers = [*layer(fused * NARROW, WIDE, biased=biased), *layer(WIDE, NARROW, biased=biased)]
        return [normal(b, s, WIDE) if biased else normal(b * s, WIDE), normal(b * s, EXPERTS), *layers]

    yield case("MoE", "swiglu", partial(inputs, 2, True), normalize_routing_weights=1, **SWIGLU)
    yield case("MoE", "clipped", partial(inputs, 2, False), **CLIPPED)
    for k, activation in enumerate(("relu", "gelu", "silu", "identity")):
        yield case(
            "MoE",
            activation,
            partial(inputs, 1, k < 2),
            activation_type=activation,
            k=k + 1,
            normalize_routing_weights=k % 2,
        )
    yield case(
        "MoE", "ties", lambda b, s, p: [normal(s, WIDE), normal(s, EXPERTS).round(), *inputs(1, True, b, s, p)[2:]], k=2
    )


def mixtures_of_gpus() -> Iterator[Case]:
    """Layouts, activations and a routing that ONNX Runtime has on no CPU, against their definitions."""

    def inputs(fused: int, b: int, s: int, p: int) -> Inputs:
        third = layer(NARROW, WIDE) if fused == 1 else [None, None]
        return [
            normal(s, WIDE),
            3 + normal(s, EXPERTS) / 10,
            *layer(fused * NARROW, WIDE),
            *layer(WIDE, NARROW),
            *third,
        ]

    def expected(activate: Callable[[np.ndarray, np.ndarray], np.ndarray], sparse: bool, *given: np.ndarray) -> Arrays:
        x, scores, w1, b1, w2, b2, w3, b3 = given
        y = np.zeros_like(x)
        for token, row in enumerate(scores):
            order = np.argsort(-row)
            for rank, e in enumerate(order[:2]):
                rivals = row[order[rank:]] if sparse else row
                if sparse:
                    rivals = rivals[(row[e] - rivals) / np.maximum(abs(rivals), row[e]) <= 0.02]
                h = w1[e] @ x[token] + b1[e]
                gate, linear = np.split(h, 2) if w3 is None else (h, w3[e] @ x[token] + b3[e])
                y[token] += (w2[e] @ activate(gate, linear) + b2[e]) / np.exp(rivals - row[e]).sum()
        return [y]

    def silu(x: np.ndarray) -> np.ndarray:
        return x / (1 + np.exp(-x))

    late = {"swiglu_limit": 0.5, "swiglu_limit_after_activation": 1}
    variants: list[tuple[str, int, dict[str, Any], Callable[[np.ndarray, np.ndarray], np.ndarray]]] = [
        ("silu", 1, {"use_sparse_mixer": 1}, lambda g, u: silu(g) * u),
        ("relu2", 1, {}, lambda g, u: np.maximum(g, 0) ** 2 * u),
        ("geglu", 2, {"swiglu_fusion": 2}, lambda g, u: run_node("FastGelu", [g])[0] * u),
        ("swiglu", 1, late, lambda g, u: np.minimum(silu(g), 0.5) * u.clip(-0.5, 0.5)),
    ]
    for activation, fused, attributes, activate in variants:
        one = case(
            "MoE", f"{activation}_of_gpus", partial(inputs, fused), k=2, activation_type=activation, **attributes
        )
        yield computed(one, partial(expected, activate, "use_sparse_mixer" in attributes))


def octets(*shape: int) -> Weight:
    return Weight(integers(0, 256, *shape).astype(np.uint8))


def quantized_mixtures() -> Iterator[Case]:
    def inputs(bits: Sequence[int], block: int, has: str, b: int, s: int, p: int) -> Inputs:
        layers: list[Weight | None] = []
        zeros = []
        for width, (rows, depth) in zip(bits, ((NARROW * (1 if "plain" in has else 2), WIDE), (WIDE, NARROW))):
            shape = (rows, depth // block) if block else (rows,)
            scales = Weight(rng.uniform(0.1, 0.4, (EXPERTS, *shape)).astype(np.float32) / 2**width)
            layers += [
                octets(EXPERTS, rows, depth * width // 8),
                scales,
                weight(EXPERTS, rows) if "bias" in has else None,
            ]
            zeros.append(octets(EXPERTS, *shape[:-1], -(-shape[-1] * width // 8)) if "zeros" in has else None)
        shares = abs(normal(b * s, EXPERTS)) if "shares" in has else None
        return [normal(b, s, WIDE), normal(b * s, EXPERTS), *layers, None, None, None, *zeros, None, shares]

    def op(bits: Sequence[int], block: int, has: str, **attributes: Any) -> Case:
        attributes |= {"expert_weight_bits": bits[0]} | ({"block_size": block} if block else {})
        if bits[0] != bits[1]:
            attributes["fc2_expert_weight_bits"] = bits[1]
        one = case(
            "QMoE", f"bits{bits[0]}{bits[1]}_block{block}_{has}", partial(inputs, bits, block, has), **attributes
        )
        # With blocks of 8 bits, ONNX Runtime rounds the activations to 8 bits as well.
        return replace(one, atol=2e-2) if block and 8 in bits else one

    for bits, block, has in itertools.product((4, 8, 2), (32, 0), ("bias", "zeros")):
        yield op((bits, bits), block, has, **CLIPPED)

    def unpacked(x: np.ndarray, scores: np.ndarray, *given: np.ndarray) -> Arrays:
        """ONNX Runtime has no mixed widths on a CPU, so it gets their values as floats."""
        layers = []
        for bits, (w, scales, bias) in ((3, given[:3]), (4, given[3:6])):
            digits = np.unpackbits(w, -1, bitorder="little").reshape(*w.shape[:2], -1, bits)
            values = (digits @ 2 ** np.arange(bits) - 2 ** (bits - 1)) * scales.repeat(32, -1)
            layers += [values.astype(np.float32), bias]
        return run_node("MoE", [x, scores, *layers], normalize_routing_weights=1, **SWIGLU)

    yield computed(op((3, 4), 32, "bias", **SWIGLU), unpacked)

    def apart(b: int, s: int, p: int) -> Inputs:
        plain, third = (inputs((4, 4), 32, "plain_bias_zeros", b, s, p) for _ in range(2))
        return [*plain[:8], *third[2:5], *plain[11:13], third[11]]

    def interleaved(*given: np.ndarray) -> Arrays:
        """A CPU has no third projection either, but takes its rows between those of the first."""
        w, scales, bias, zeros = (
            np.stack([given[i], given[j]], 2).reshape(EXPERTS, -1, *given[i].shape[2:])
            for i, j in ((2, 8), (3, 9), (4, 10), (11, 13))
        )
        return run_node(
            "QMoE",
            [*given[:2], w, scales, bias, *given[5:8], None, None, None, zeros, given[12]],
            block_size=32,
            **SWIGLU,
        )

    yield computed(case("QMoE", "third", apart, block_size=32, activation_type="swiglu", k=2), interleaved)
    yield replace(op((4, 4), 32, "rounded", accuracy_level=4, **SWIGLU), atol=2e-2)
    yield op((4, 4), 16, "plain", activation_type="silu", k=3)
    yield op((4, 4), 0, "shares", **SWIGLU)
    yield op((4, 4), 0, "shares_normalised", normalize_routing_weights=1, **SWIGLU)


def routers() -> Iterator[Case]:
    op = partial(case, "MoEGroupRouter", top_k=3)
    yield op("", lambda b, s, p: [normal(b, s, 12), weight(12)])
    yield op("groups", lambda b, s, p: [normal(s, 12), weight(12)], n_group=4, topk_group=2, router_sentinel=-7.0)
    yield op("whole_groups", lambda b, s, p: [normal(s, 12), weight(12)], n_group=3, group_topk=9)
    yield op("scores", lambda b, s, p: [normal(s, 12), weight(12)], "-sw")
    yield op("projected", lambda b, s, p: [normal(s, 256) / 4, weight(12), weight(12, 256)], "-sw")


def cases() -> Iterator[Case]:
    yield from mixtures()
    yield from mixtures_of_gpus()
    yield from quantized_mixtures()
    yield from routers()
    yield in_half_precision(next(mixtures()))
    yield in_half_precision(next(quantized_mixtures()))
