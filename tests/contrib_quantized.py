"""Cases for the quantised layers of com.microsoft. Its QLinear ops and products are in quantized.py."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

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


def cases() -> Iterator[Case]:
    yield from quantized()
