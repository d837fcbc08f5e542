"""Cases for the quantised layers of com.microsoft. Its QLinear ops and products are in quantized.py."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import onnx

from casewriter import Case
from contrib import (
    HEADS,
    HIDDEN,
    SIZE,
    Inputs,
    Weight,
    case,
    integers,
    normal,
    rng,
    weight,
)
from contrib_attention import mask


def quantized() -> Iterator[Case]:
    def codes(*shape: int) -> Weight:
        """Seven bits, past which ONNX Runtime's AVX2 products saturate."""
        return Weight(integers(-64, 64, *shape).astype(np.int8))

    def scales(*shape: int) -> Weight:
        return Weight(rng.uniform(0.002, 0.006, shape).astype(np.float32))

    def lstm(ways: int, columns: Sequence[int], b: int, s: int, p: int) -> Inputs:
        zeros = Weight(np.zeros((ways, *columns), np.int8))
        return [
            normal(s, b, 10),
            codes(ways, 10, 32),
            codes(ways, 8, 32),
            weight(ways, 64),
            None,
            normal(ways, b, 8),
            normal(ways, b, 8),
            None,
            scales(ways, *columns),
            zeros,
            scales(ways, *columns),
            zeros,
        ]

    for (direction, ways), columns in itertools.product((("forward", 1), ("bidirectional", 2)), ((), (32,))):
        yield case(
            "DynamicQuantizeLSTM",
            f"{direction}_scales{len(columns)}",
            partial(lstm, ways, columns),
            "yhc",
            hidden_size=8,
            direction=direction,
        )

    def attended(b: int, s: int, p: int) -> Inputs:
        x, zero = integers(0, 256, b, s, 24).astype(np.uint8), np.array(120, np.uint8)
        return [
            x,
            codes(24, 3 * HIDDEN),
            weight(3 * HIDDEN),
            scales(),
            scales(3 * HIDDEN),
            mask("keys", b, s, s + p),
            zero,
            codes(),
            normal(2, b, HEADS, p, SIZE),
        ]

    yield case("QAttention", "", attended, "yp", num_heads=HEADS, unidirectional=1)


def embeddings() -> Iterator[Case]:
    def inputs(dtype: type, segmented: bool, b: int, s: int, p: int) -> Inputs:
        shapes = [(50, 20), (32, 20), (2, 20) if segmented else None, (20,), (20,)]
        tables = [Weight(integers(0, 256, *shape).astype(dtype)) if shape else None for shape in shapes]
        scales = [Weight(np.array(rng.uniform(0.005, 0.01), np.float32)) if shape else None for shape in shapes]
        zeros = [Weight(integers(0, 256).astype(dtype)) if shape else None for shape in shapes]
        return [
            integers(0, 50, b, s),
            integers(0, 2, b, s) if segmented else None,
            *tables,
            mask("keys", b, s, s) if segmented else None,
            *scales,
            *zeros,
        ]

    yield case("QEmbedLayerNormalization", "", partial(inputs, np.uint8, True), "ym")
    yield case("QEmbedLayerNormalization", "signed", partial(inputs, np.int8, False), "ym", epsilon=0.1)

    def packed(row: int, b: int, s: int, p: int) -> Inputs:
        """No byte has bit 6, so every float in them is finite and below 2."""
        return [Weight(integers(0, 256, 9, row).astype(np.uint8) & 0xBF), integers(-1, 11, b, s)]

    for kind, row in {
        0: 1024,
        1: 512,
        2: 144,
        6: 176,
        8: 272,
        13: 176,
        14: 210,
        20: 144,
        23: 136,
        30: 512,
        42: 72,
    }.items():
        yield case(
            "GatherPacked",
            f"type{kind}",
            partial(packed, row),
            packed_type=kind,
            K=256,
            output_dtype=onnx.TensorProto.FLOAT,
        )


def cases() -> Iterator[Case]:
    yield from quantized()
    yield from embeddings()
