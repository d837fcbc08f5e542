"""Cases for the norms, activations and fused products of com.microsoft."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from casewriter import Case
from contrib import (
    Inputs,
    case,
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


def cases() -> Iterator[Case]:
    yield from norms()
    yield from fused()
    yield in_half_precision(next(norms()))
