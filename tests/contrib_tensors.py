"""Cases for the ops of com.microsoft on matrices, images and plain tensors."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from casewriter import Arrays, Case
from contrib import Inputs, Weight, case, computed, integers, normal, rng, weight
from single import Single


def forerunners() -> Iterator[Case]:
    yield case("SampleOp", "", lambda b, s, p: [normal(b, s)])
    yield case("GatherND", "", lambda b, s, p: [normal(3, 4, s), integers(-3, 3, b, 2, 2)])
    yield case("ExpandDims", "", lambda b, s, p: [normal(b, s), Weight(np.array(-2, np.int32))])
    yield case("Trilu", "", lambda b, s, p: [normal(b, s, 6)])
    yield case("Trilu", "lower", lambda b, s, p: [normal(b, s, 6), np.array(p - 4)], upper=0)
    yield case("Unique", "", lambda b, s, p: [normal(s + 4).round() + 0], "ylL")
    yield case("Range", "", lambda b, s, p: [np.array([p], np.int32), np.array([s], np.int32)], "m")
    yield case("Range", "floats", lambda b, s, p: [np.array(x, np.float32) for x in (s, p / 3, -0.3 * b)])
    for mode in ("constant", "reflect", "edge"):
        yield case("Pad", mode, lambda b, s, p: [normal(b + 2, 5), np.array([[b, -1, 0, 2]]), normal(1)], mode=mode)
    for corners, mode, padding in ((0, "bilinear", "zeros"), (1, "nearest", "border"), (0, "bicubic", "reflection")):
        yield case(
            "GridSample",
            mode,
            lambda b, s, p: [normal(b, 2, 5, 6), normal(b, s, 3, 2)],
            mode=mode,
            padding_mode=padding,
            align_corners=corners,
        )


def matrices() -> Iterator[Case]:
    yield case("CDist", "", lambda b, s, p: [normal(s, 21), weight(9, 21)], metric="sqeuclidean")
    yield case("CDist", "doubles", lambda b, s, p: [rng.random((s, 3)), rng.random((b, 3))], "d", metric="euclidean")
    yield case("Inverse", "", lambda b, s, p: [normal(b, s, s) + 9 * np.eye(s, dtype=np.float32)[::-1]])
    yield case("DynamicTimeWarping", "", lambda b, s, p: [normal(1, s, p + 3)], "m")
    yield case("DynamicTimeWarping", "ties", lambda b, s, p: [normal(p + 3, s).round()], "m")
    yield case("UnfoldTensor", "", lambda b, s, p: [normal(b, s + 2)], size=3)
    yield case("UnfoldTensor", "steps", lambda b, s, p: [normal(b, s + 3, 2)], size=4, step=3, dim=1)


def hashes() -> Iterator[Case]:
    def numbers(dtype: type, b: int, s: int, p: int) -> Inputs:
        return [abs(99 * normal(b, s)).astype(dtype)]

    for dtype in (np.int32, np.uint64, np.float32, np.float64):
        yield case("MurmurHash3", dtype.__name__, partial(numbers, dtype), "U", seed=-5)
    yield case(
        "MurmurHash3",
        "strings",
        lambda b, s, p: [np.array(["größer als ein Wort"[:i] for i in range(s)], object)],
        "m",
        positive=0,
    )


def images() -> Iterator[Case]:
    def crops(b: int, s: int, p: int) -> Inputs:
        boxes = np.vstack([[0, 0, 1, 1], rng.uniform(-0.2, 1.2, (s, 4))]).astype(np.float32)
        return [normal(b, 2, 7, 4 + p), boxes, integers(0, b, s + 1), np.array([b, 5], np.int32)]

    for mode in ("bilinear", "nearest"):
        yield case("CropAndResize", mode, crops, mode=mode, extrapolation_value=2.5)
    yield case(
        "ConvTransposeWithDynamicPads",
        "",
        lambda b, s, p: [normal(b, 4, s + 2, 5), weight(4, 3, 3, 2), np.array([b, 0, 1, p // 3]), weight(6)],
        group=2,
        strides=[2, 3],
        dilations=[1, 2],
        output_padding=[1, 0],
    )
    window: dict[str, Any] = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1], "dilations": [1, 2]}
    yield case(
        "NhwcMaxPool",
        "",
        lambda b, s, p: [integers(-128, 128, b, s + 3, 6, 5).astype(np.int8)],
        "b",
        ceil_mode=1,
        **window,
    )

    def convolved(x: np.ndarray, w: np.ndarray, bias: np.ndarray) -> Arrays:
        y = Single("Conv", [np.moveaxis(x, 3, 1), np.moveaxis(w, 3, 1), bias], window | {"group": 2}).on_runtime()[0]
        return [np.moveaxis(y, 1, 3)]

    yield computed(
        case(
            "NhwcConv", "", lambda b, s, p: [normal(b, s + 2, 6, 8), weight(6, 3, 2, 4), weight(6)], group=2, **window
        ),
        convolved,
    )


def cases() -> Iterator[Case]:
    yield from forerunners()
    yield from matrices()
    yield from hashes()
    yield from images()
