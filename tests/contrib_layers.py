"""Cases for the norms, activations and fused products of com.microsoft."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from casewriter import Arrays, Case
from contrib import (
    Inputs,
    amended,
    case,
    computed,
    in_half_precision,
    integers,
    normal,
    weight,
)


def norms() -> Iterator[Case]:
    def skipped(weights: int, shared: bool, b: int, s: int, p: int) -> Inputs:
        return [normal(b, s, 20), normal(s, 20) if shared else normal(b, s, 20), *(weight(20) for _ in range(weights))]

    for op, most in (("SkipLayerNormalization", 3), ("SkipSimplifiedLayerNormalization", 2)):
        for weights in range(1, most + 1):
            yield case(op, f"weights{weights}", partial(skipped, weights, False), "y--s", epsilon=0.01)
        yield case(op, "shared_skip", partial(skipped, most, True), "yuvs")
    yield case("SimplifiedLayerNormalization", "", lambda b, s, p: [normal(b, s, 20), weight(20)], epsilon=1e-6)
    yield case("SimplifiedLayerNormalization", "axis", lambda b, s, p: [normal(b, 3, 5), weight(3, 5)], "yr", axis=1)

    def embedded(has: str, b: int, s: int, p: int) -> Inputs:
        segments = "segments" in has
        return [
            integers(0, 50, b, s),
            integers(0, 2, b, s) if segments else None,
            weight(50, 20),
            weight(32, 20),
            weight(2, 20) if segments else None,
            weight(20),
            weight(20),
            (np.arange(s) <= integers(0, s, b, 1)).astype(np.int32) if "mask" in has else None,
            integers(0, 32, 1, s) if "positions" in has else None,
        ]

    for has in ("", "segments_mask", "mask_positions"):
        yield case("EmbedLayerNormalization", has, partial(embedded, has), "yms")


def fused() -> Iterator[Case]:
    def biased(count: int, b: int, s: int, p: int) -> Inputs:
        return [3 * normal(b, s, 20), *(weight(20) for _ in range(count))]

    for op, count in (("Gelu", 0), ("QuickGelu", 0), ("FastGelu", 0), ("FastGelu", 1), ("BiasGelu", 1)):
        yield case(op, f"biases{count}", partial(biased, count))

    def operands(flags: Sequence[int], b: int, s: int, p: int) -> Inputs:
        shapes = [[b, 2, *matrix[:: -1 if flag else 1]] for matrix, flag in zip(([s, 7], [7, 3]), flags)]
        return [
            normal(*([shape[2], *shape[:2], shape[3]] if flag else shape)) for shape, flag in zip(shapes, flags[2:])
        ]

    for flags in itertools.product((0, 1), repeat=4):
        named: dict[str, Any] = dict(zip(("transA", "transB", "transBatchA", "transBatchB"), flags))
        yield case("FusedMatMul", "".join(map(str, flags)), partial(operands, flags), alpha=0.5, **named)
    yield case("FusedMatMul", "vector", lambda b, s, p: [normal(7), normal(b, s, 7)], transA=1, transB=1)

    for name, listed in (
        ("Relu", []),
        ("Tanh", []),
        ("Sigmoid", []),
        ("LeakyRelu", [0.3]),
        ("HardSigmoid", [0.3, 0.4]),
        ("Clip", [-0.2, 0.7]),
    ):
        parameters: dict[str, Any] = {"activation_params": listed} if listed else {}
        yield case(
            "FusedConv",
            name,
            lambda b, s, p: [normal(b, 4, s, 6), weight(6, 2, 3, 3), weight(6), normal(b, 6, s, 3)],
            activation=name,
            group=2,
            pads=[1] * 4,
            strides=[1, 2],
            **parameters,
        )
        if name != "Clip":
            parameters = dict(zip(("activation_alpha", "activation_beta"), listed))
            yield case(
                "FusedGemm",
                name,
                lambda b, s, p: [normal(s, 7), weight(9, 7), weight(9)],
                activation=name,
                transB=1,
                alpha=0.5,
                beta=2.0,
                **parameters,
            )


def group_norms() -> Iterator[Case]:
    """ONNX Runtime's optimiser writes these for Stable Diffusion, but has them on no CPU."""

    def inputs(last: int, skip: str, b: int, s: int, p: int) -> Inputs:
        shape = (b, s, 3, 12) if last else (b, 12, s, 3)
        skips: dict[str, Inputs] = {
            "": [],
            "whole": [normal(*shape)],
            "rows": [normal(b, 12), weight(12)],
            "pixel": [normal(b, 1, 1, 12), weight(12)],
        }
        return [normal(*shape), weight(12), weight(12), *skips[skip]]

    def expected(
        last: int, activation: int, x: np.ndarray, gamma: np.ndarray, beta: np.ndarray, *added: np.ndarray
    ) -> Arrays:
        for term in added:
            x = x + (term[:, None, None] if term.ndim == 2 else term)
        groups = (np.moveaxis(x, 3, 1) if last else x).reshape(len(x), 3, 4, -1)
        normed = (groups - groups.mean((2, 3), keepdims=True)) / np.sqrt(groups.var((2, 3), keepdims=True) + 0.1)
        y = normed.reshape(len(x), 12, -1, 3) * gamma[:, None, None] + beta[:, None, None]
        y = y / (1 + np.exp(-y)) if activation else y
        return [np.moveaxis(y, 1, 3) if last else y, x][: 1 + bool(added)]

    for last, activation, skip in ((1, 1, ""), (0, 0, ""), (1, 0, "whole"), (1, 1, "rows"), (1, 0, "pixel")):
        attributes: dict[str, Any] = {"groups": 3, "epsilon": 0.1, "channels_last": last, "activation": activation}
        op, outputs = ("SkipGroupNorm", "ys") if skip else ("GroupNorm", "y")
        yield computed(
            case(op, f"last{last}_{skip}", partial(inputs, last, skip), outputs, **attributes),
            partial(expected, last, activation),
        )


def position_biases() -> Iterator[Case]:
    """The buckets of T5, by the formula of its paper's code."""

    def expected(both_ways: int, table: np.ndarray, queries: np.ndarray, keys: np.ndarray) -> Arrays:
        ahead, buckets = np.arange(int(keys)) - np.arange(int(queries))[:, None], 32 >> both_ways
        distance, exact = abs(ahead) if both_ways else np.maximum(-ahead, 0), buckets // 2
        far = exact + (np.log2(np.maximum(distance, 1) / exact) / np.log2(128 / exact) * exact).astype(int)
        bucket = np.where(distance < exact, distance, np.minimum(far, buckets - 1)) + both_ways * buckets * (ahead > 0)
        return [table.reshape(1, 2, 32)[..., bucket]]

    for both_ways in (0, 1):
        one = case(
            "RelativePositionBias",
            f"both_ways{both_ways}",
            lambda b, s, p: [weight(32, 2), np.array(7 * s), np.array(7 * s)],
            max_distance=128,
            is_bidirectional=both_ways,
        )
        yield computed(one, partial(expected, both_ways))


def word_embeddings() -> Iterator[Case]:
    def inputs(b: int, s: int, p: int) -> Inputs:
        return [
            integers(1, 9, s + 1, 7) * (np.arange(7) < np.arange(s + 1)[:, None]),
            weight(5, 1, 3, 4),
            weight(5),
            weight(9, 4),
        ]

    one = case("WordConvEmbedding", "", inputs, embedding_size=5, conv_window_size=3, char_embedding_size=4)
    yield amended(
        one, lambda feed, out: [np.where(feed[0][:, :1] > 0, out[0], 0)]
    )  # it writes nothing for an empty word


def cases() -> Iterator[Case]:
    yield from norms()
    yield from fused()
    yield in_half_precision(next(norms()))
    yield from group_norms()
    yield from position_biases()
    yield from word_embeddings()
