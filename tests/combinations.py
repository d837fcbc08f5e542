"""Writes cases for the combinations of attributes that ONNX's own suite leaves out.

Usage: python tests/combinations.py OUT [--seed N] [--each N]

The expected outputs are ONNX Runtime's. Where it lacks a combination or departs from the
specification, the generator says so and gives another oracle.
"""

import argparse
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from casewriter import Arrays, Case, write
from single import Single

Drawn = tuple[Single, Callable[[Single], Arrays]]
AUTO_PADS = [None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER"]


class Dice(random.Random):
    def ints(self, count: int, low: int, high: int) -> list[int]:
        return [self.randint(low, high) for _ in range(count)]

    def flip(self) -> bool:
        return self.random() < 0.5

    def uniforms(self, low: float, high: float, *shape: int) -> np.ndarray:
        return np.array([self.uniform(low, high) for _ in range(math.prod(shape))], np.float32).reshape(shape)

    def tensor(self, *shape: int) -> np.ndarray:
        return self.uniforms(-1, 1, *shape)

    def maybe(self, *shape: int) -> np.ndarray | None:
        return self.tensor(*shape) if self.flip() else None

    def dynamic(self, rank: int) -> dict[int, Sequence[int]]:
        """Half the cases declare no size for the batch and the spatial axes."""
        return {0: [0, *range(2, rank)]} if self.flip() else {}

    def sliding(self, rank: int, auto_pads: Sequence[str | None] = AUTO_PADS) -> tuple[dict[str, Any], list[int]]:
        """The attributes of a window, and spatial sizes that it fits in."""
        taps, auto_pad = self.ints(rank, 1, 4 if rank < 3 else 3), self.choice(auto_pads)
        dilations = self.ints(rank, 1, 3) if self.flip() else [1] * rank
        pads = None if auto_pad else [self.randrange(k) for k in taps * 2]
        space = [(k - 1) * d + 1 + self.randint(0, 12 // rank) for k, d in zip(taps, dilations, strict=True)]
        return {
            "kernel_shape": taps,
            "strides": self.ints(rank, 1, 3),
            "dilations": dilations,
            "auto_pad": auto_pad,
            "pads": pads,
        }, space

    def channels(self) -> tuple[int, int, int]:
        """Groups, and the channels and filters of each."""
        return self.choice([(1, 1, 1), (1, 3, 5), (1, 9, 18), (2, 2, 3), (3, 4, 1), (10, 1, 1), (3, 1, 2)])


def with_explicit_pads(case: Single) -> Arrays:
    """ONNX Runtime refuses SAME padding on a dilated Conv, and on a pooling it ignores the dilation
    and lets the padding go negative. So it is given the pads that the specification defines."""
    given, x = case.attributes, case.operands[0]
    if not str(given["auto_pad"]).startswith("SAME") or x is None:
        return case.on_runtime()
    axes = zip(x.shape[2:], given["kernel_shape"], given["strides"], given["dilations"], strict=True)
    totals = [max((math.ceil(size / s) - 1) * s + (k - 1) * d + 1 - size, 0) for size, k, s, d in axes]
    less, more = [t // 2 for t in totals], [t - t // 2 for t in totals]
    pads = less + more if given["auto_pad"] == "SAME_UPPER" else more + less
    if case.op != "Conv" and any(p >= k for p, k in zip(pads, given["kernel_shape"] * 2, strict=True)):
        return replace(case, attributes={**given, "auto_pad": None, "pads": pads}).on_reference()
    return replace(case, attributes={**given, "auto_pad": None, "pads": pads}).on_runtime()


def conv(dice: Dice) -> Drawn:
    rank = dice.randint(1, 3)
    (given, space), (groups, channels, filters) = dice.sliding(rank), dice.channels()
    operands = [
        dice.tensor(dice.randint(1, 2), groups * channels, *space),
        dice.tensor(groups * filters, channels, *given["kernel_shape"]),
        dice.maybe(groups * filters),
    ]
    fed = dice.choice([(0,), (0,), (0, 1, 2)])
    return Single(
        "Conv", operands, given | {"group": groups}, fed=fed, dynamic=dice.dynamic(2 + rank)
    ), with_explicit_pads


def conv_transpose(dice: Dice) -> Drawn:
    rank = dice.randint(1, 3)
    (given, _), (groups, channels, filters) = dice.sliding(rank), dice.channels()
    space, extra = dice.ints(rank, 1, 6), [dice.randrange(s) if dice.flip() else 0 for s in given["strides"]]
    axes = zip(space, given["kernel_shape"], given["strides"], given["dilations"], extra, strict=True)
    full = [(size - 1) * s + (k - 1) * d + 1 + e for size, k, s, d, e in axes]
    given |= {"group": groups, "output_padding": extra}
    if given["auto_pad"] != "VALID" and dice.random() < 0.25:
        given |= {
            "pads": None,
            "output_shape": [max(f - dice.randrange(s), 1) for f, s in zip(full, given["strides"], strict=True)],
        }
    elif given["pads"]:
        given["pads"] = [min(p, (f - 1) // 2) for p, f in zip(given["pads"], full * 2, strict=True)]
    operands = [
        dice.tensor(dice.randint(1, 2), groups * channels, *space),
        dice.tensor(groups * channels, filters, *given["kernel_shape"]),
        dice.maybe(groups * filters),
    ]
    fed = dice.choice([(0,), (0,), (0, 1, 2)])
    return Single("ConvTranspose", operands, given, fed=fed, dynamic=dice.dynamic(2 + rank)), Single.on_runtime


def pool(dice: Dice) -> Drawn:
    op, rank = dice.choice(["MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool"]), dice.randint(1, 3)
    given, space = dice.sliding(rank)
    given["ceil_mode"] = int(not given["auto_pad"] and dice.flip())
    own = {"MaxPool": ("storage_order", 0, 1), "AveragePool": ("count_include_pad", 0, 1), "LpPool": ("p", 1, 3)}[op]
    given[own[0]] = dice.randint(*own[1:])
    x = dice.tensor(dice.randint(1, 2), dice.choice([1, 3, 9]), *space)
    outputs = dice.randint(1, 2) if op == "MaxPool" and not given["auto_pad"] else 1
    return Single(op, [x], given, outputs=outputs, dynamic=dice.dynamic(2 + rank)), with_explicit_pads


def with_every_axis_cropped(case: Single) -> Arrays:
    """ONNX Runtime does not crop an axis that keeps its size."""
    outputs = case.on_runtime()
    kept = any(a == b for a, b in zip(case.feed()[0].shape[2:], outputs[0].shape[2:], strict=True))
    return case.on_reference() if kept and case.operands[1] is not None else outputs


def resize(dice: Dice) -> Drawn:
    mode = dice.choice(["nearest", "linear", "cubic"])
    rank = 2 if mode == "cubic" else dice.randint(1, 3)
    transformation = dice.choice(
        [
            "half_pixel",
            "half_pixel_symmetric",
            "pytorch_half_pixel",
            "align_corners",
            "asymmetric",
            "tf_crop_and_resize",
        ]
    )
    antialias = mode != "nearest" and dice.random() < 0.3
    given: dict[str, Any] = {
        "mode": mode,
        "coordinate_transformation_mode": transformation,
        "antialias": int(antialias),
        "nearest_mode": dice.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
        "cubic_coeff_a": dice.choice([-0.5, -0.75]),
        "extrapolation_value": 7.0,
        "exclude_outside": int((mode == "cubic" or antialias) and dice.flip()),
    }
    x = dice.tensor(dice.randint(1, 2), dice.randint(1, 3), *dice.ints(rank, 4, 11))
    lead = 0 if dice.flip() else 2
    if not lead:
        given["axes"] = list(range(2, 2 + rank))
    roi = scales = sizes = None
    if transformation == "tf_crop_and_resize":
        roi = np.concatenate(
            [np.zeros(lead), dice.uniforms(-0.2, 0.4, rank), np.ones(lead), dice.uniforms(0.6, 1.2, rank)]
        ).astype(np.float32)
    if dice.flip():
        scales = np.array(
            [1] * lead + [dice.choice([0.3, 0.5, 0.7, 0.75, 4 / 3, 1.5, 2, 3]) for _ in range(rank)], np.float32
        )
    else:
        sizes = np.array([*x.shape[:lead], *dice.ints(rank, 3 if not lead else 1, 16)], np.int64)
        given["keep_aspect_ratio_policy"] = None if lead else dice.choice(["stretch", "not_larger", "not_smaller"])
    fed = dice.choice([(0,), (0,), (0, 1, 2, 3)])
    return Single(
        "Resize", [x, roi, scales, sizes], given, opset=19, fed=fed, dynamic=dice.dynamic(2 + rank)
    ), with_every_axis_cropped


def upsample(dice: Dice) -> Drawn:
    op, opset, least = dice.choice([("Upsample", 9, 2), ("Resize", 10, 0)])
    scales = np.array([1, 1, *dice.choices([0.5, 0.6, 1.5, 2, 2.6, 3][least:], k=2)], np.float32)
    given = {"mode": dice.choice(["nearest", "linear"])}
    return Single(
        op, [dice.tensor(1, 2, *dice.ints(2, 2, 9)), scales], given, opset, dynamic=dice.dynamic(4)
    ), Single.on_runtime


def resize_ties(dice: Dice) -> Drawn:
    """Sizes at which some places lie halfway, or all but for rounding, under a batch that is left open."""
    mode = dice.choice(["nearest", "nearest", "linear"])
    transformations = ["half_pixel", "half_pixel_symmetric", "asymmetric", "tf_half_pixel_for_nn"]
    given = {
        "mode": mode,
        "coordinate_transformation_mode": dice.choice(transformations),
        "nearest_mode": dice.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
    }
    space = [2 * size for size in dice.ints(2, 1, 14)]
    sizes = np.array([2, 1, dice.choice([space[0], dice.randint(1, 40)]), dice.randint(1, 40)], np.int64)
    operands = [dice.tensor(2, 1, *space), None, None, sizes]
    return Single("Resize", operands, given, opset=19, dynamic=dice.dynamic(4)), Single.on_runtime


def small_pool(dice: Dice) -> Drawn:
    """The window may be larger than the input."""
    op, rank = dice.choice(["MaxPool", "AveragePool", "AveragePool", "LpPool"]), dice.randint(1, 2)
    taps, strides = dice.ints(rank, 2, 5), dice.ints(rank, 2, 4)
    pads = [dice.randrange(2) for _ in taps * 2] if dice.flip() else None
    given: dict[str, Any] = {"kernel_shape": taps, "strides": strides, "pads": pads}
    opset = 22 if op == "LpPool" else dice.choice([12, 22])
    given |= {"ceil_mode": int(dice.random() < 0.3), "count_include_pad": int(dice.flip()) if op[0] == "A" else None}
    x = dice.tensor(1, 3, *(dice.randint(max(k - s + 1, 1), k + 1) for k, s in zip(taps, strides, strict=True)))
    return Single(op, [x], given, opset, dynamic=dice.dynamic(2 + rank)), Single.on_runtime


def infinite_conv_transpose(dice: Dice) -> Drawn:
    """An infinity reaches only the outputs that its taps do."""
    case, oracle = conv_transpose(dice)
    x = case.feed()[0]
    x.flat[dice.randrange(x.size)] = np.inf
    return case, oracle


def float_range(dice: Dice) -> Drawn:
    """The limit is a whole number of steps away, but for rounding."""
    start, step = dice.randint(-12, 12), dice.choice([-3, -1, 1, 2, 3])
    operands = [np.array(tenths / 10, np.float32) for tenths in (start, start + step * dice.randint(1, 9), step)]
    return Single("Range", operands, {}, fed=dice.choice([(0,), (0, 1, 2)])), Single.on_runtime


def pad(dice: Dice) -> Drawn:
    rank, mode = dice.randint(1, 4), dice.choice(["constant", "reflect", "edge", "wrap"])
    x = (dice.tensor(*dice.ints(rank, 4, 7)) * 100).astype(dice.choice([np.float32, np.float64, np.int8, np.int64]))
    axes = [a - rank * dice.flip() for a in dice.sample(range(rank), dice.randint(1, rank))] if dice.flip() else None
    low, high = dice.choice([(-1, 1), (0, 3)] if mode == "reflect" else [(-1, 3), (0, 9)])
    pads = np.array(dice.ints(2 * len(axes or x.shape), low, high), np.int64)
    operands = [
        x,
        pads,
        np.array(7, x.dtype) if dice.flip() else None,
        None if axes is None else np.array(axes, np.int64),
    ]
    fed = dice.choice([(0,), (0, 1, 2)])
    return Single("Pad", operands, {"mode": mode}, fed=fed, dynamic=dice.dynamic(rank)), Single.on_runtime


def with_time_first(case: Single) -> Arrays:
    """ONNX Runtime has no kernel for layout 1, so it is given the transposes."""
    operands = [a.swapaxes(0, 1) if a is not None and i in (0, 5, 6) else a for i, a in enumerate(case.operands)]
    y, *states = replace(case, operands=operands, attributes={**case.attributes, "layout": 0}).on_runtime()
    return [y.transpose(2, 0, 1, 3), *(s.swapaxes(0, 1) for s in states)]


def recurrent(dice: Dice) -> Drawn:
    op, gates, functions = dice.choice([("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3)])
    direction, layout = dice.choice(["forward", "reverse", "bidirectional"]), int(dice.random() < 0.3)
    ways, steps, batch = 1 + (direction == "bidirectional"), dice.randint(1, 5), dice.randint(1, 3)
    width, hidden = dice.randint(1, 5), dice.choice([1, 4, 9])
    given: dict[str, Any] = {
        "direction": direction,
        "hidden_size": hidden,
        "layout": layout,
        "clip": dice.choice([None, None, 0.6]),
    }
    if dice.flip():
        given["activations"] = dice.choices(["Sigmoid", "Tanh", "Softsign"], k=ways * functions)
    given |= {"GRU": {"linear_before_reset": int(dice.flip())}, "LSTM": {"input_forget": int(dice.random() < 0.3)}}.get(
        op, {}
    )
    state = (batch, ways, hidden) if layout else (ways, batch, hidden)
    operands = [
        dice.tensor(*((batch, steps) if layout else (steps, batch)), width),
        dice.tensor(ways, gates * hidden, width),
        dice.tensor(ways, gates * hidden, hidden),
        dice.maybe(ways, 2 * gates * hidden),
        np.array(dice.ints(batch, 1, steps), np.int32) if dice.flip() else None,
        dice.maybe(*state),
        *([dice.maybe(*state), dice.maybe(ways, 3 * hidden)] if op == "LSTM" else []),
    ]
    case = Single(
        op,
        operands,
        given,
        14,
        outputs=2 + (op == "LSTM"),
        fed=(0, 4, 5, 6),
        dynamic={0: [0, 1]} if dice.flip() else {},
    )
    return case, with_time_first if layout else Single.on_runtime


def grid_sample(dice: Dice) -> Drawn:
    mode = dice.choice(["nearest", "linear", "cubic"])
    rank = 2 if mode == "cubic" else dice.randint(2, 3)
    given = {
        "mode": mode,
        "padding_mode": dice.choice(["zeros", "border", "reflection"]),
        "align_corners": int(dice.flip()),
    }
    operands = [dice.tensor(2, 3, *dice.ints(rank, 2, 6)), dice.uniforms(-3.5, 3.5, 2, *dice.ints(rank, 2, 5), rank)]
    return Single("GridSample", operands, given, fed=(0, 1), dynamic=dice.dynamic(2 + rank)), Single.on_runtime


def regions(dice: Dice) -> Drawn:
    count, x = dice.randint(1, 4), dice.tensor(2, 3, *dice.ints(2, 3, 10))
    starts, images = dice.uniforms(-3, 9, count, 2), np.array(dice.ints(count, 0, 1), np.int64)
    boxes, bins = np.hstack([starts, starts + dice.uniforms(0, 9, count, 2)]), dice.ints(2, 1, 3)
    given: dict[str, Any] = {"spatial_scale": dice.choice([0.5, 1.0])}
    if dice.random() < 0.3:
        operands = [x, np.hstack([images[:, None].astype(np.float32), boxes])]
        return Single(
            "MaxRoiPool", operands, given | {"pooled_shape": bins}, 16, fed=(0, 1), dynamic={1: [0]}
        ), Single.on_runtime
    given |= {
        "output_height": bins[0],
        "output_width": bins[1],
        "sampling_ratio": dice.randint(0, 2),
        "mode": dice.choice(["avg", "max"]),
        "coordinate_transformation_mode": dice.choice(["half_pixel", "output_half_pixel"]),
    }
    return Single("RoiAlign", [x, boxes, images], given, 16, fed=(0, 1, 2), dynamic={1: [0], 2: [0]}), Single.on_runtime


def deform_conv(dice: Dice) -> Drawn:
    (given, space), groups, offset_groups = dice.sliding(2, [None]), dice.randint(1, 2), dice.randint(1, 3)
    taps, pads = given["kernel_shape"], given["pads"]
    positions = [
        (space[i] + pads[i] + pads[2 + i] - (taps[i] - 1) * given["dilations"][i] - 1) // given["strides"][i] + 1
        for i in (0, 1)
    ]
    count = offset_groups * math.prod(taps)
    operands = [
        dice.tensor(2, 6, *space),
        dice.tensor(4, 6 // groups, *taps),
        dice.uniforms(-2, 2, 2, 2 * count, *positions),
        dice.maybe(4),
        dice.maybe(2, count, *positions),
    ]
    given |= {"group": groups, "offset_group": offset_groups}
    return Single("DeformConv", operands, given, fed=(0, 2, 4), dynamic=dice.dynamic(4)), Single.on_runtime


def col2im(dice: Dice) -> Drawn:
    rank = dice.randint(1, 3)
    given, space = dice.sliding(rank, [None])
    taps, pads = given.pop("kernel_shape"), given["pads"]
    positions = [
        (space[i] + pads[i] + pads[rank + i] - (taps[i] - 1) * given["dilations"][i] - 1) // given["strides"][i] + 1
        for i in range(rank)
    ]
    operands = [
        dice.tensor(2, 2 * math.prod(taps), math.prod(positions)),
        np.array(space, np.int64),
        np.array(taps, np.int64),
    ]
    case = Single("Col2Im", operands, given, fed=dice.choice([(0,), (0, 1, 2)]), dynamic=dice.dynamic(3))
    return case, Single.on_runtime if rank == 2 else Single.on_reference  # in other ranks the two disagree


def across_channels(dice: Dice) -> Drawn:
    x, vectors = dice.tensor(2, 12, 4, 6), [dice.tensor(12), dice.tensor(12)]
    blocks = {"blocksize": 2, "mode": dice.choice(["DCR", "CRD"])}
    case = dice.choice(
        [
            Single("InstanceNormalization", [x, *vectors], {"epsilon": 0.1}),
            Single("GroupNormalization", [x, *vectors], {"num_groups": dice.choice([1, 3, 12])}, 21),
            Single("LRN", [x], {"size": dice.choice([3, 5]), "alpha": 0.7, "beta": dice.choice([0.6, 0.75])}),
            Single("LpNormalization", [x], {"axis": dice.randint(-4, 3), "p": dice.randint(1, 2)}),
            Single("DepthToSpace", [x], blocks),
            Single("SpaceToDepth", [x], {"blocksize": 2}),
        ]
    )
    return replace(case, dynamic=dice.dynamic(4)), Single.on_runtime


# Each generator, and its share of the cases.
GENERATORS: dict[Callable[[Dice], Drawn], int] = {
    conv: 6,
    conv_transpose: 6,
    pool: 8,
    resize: 10,
    upsample: 1,
    resize_ties: 2,
    small_pool: 2,
    infinite_conv_transpose: 2,
    float_range: 1,
    pad: 4,
    recurrent: 6,
    grid_sample: 2,
    regions: 2,
    deform_conv: 1,
    col2im: 1,
    across_channels: 3,
}


def known(outputs: Arrays) -> Callable[[Arrays], Arrays]:
    return lambda _: outputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", type=int, default=10, help="cases for each share")
    args = parser.parse_args()
    onnxruntime.set_default_logger_severity(3)
    for generate, share in GENERATORS.items():
        for i in range(share * args.each):
            name = f"{generate.__name__}_{i:03}"
            dice = Dice(f"{args.seed} {name}")
            single, oracle = generate(dice)
            x, outputs = single.feed()[0], oracle(single)
            single.channels_last = x.ndim > 2 and dice.flip()
            # The sums have up to a few hundred float32 terms near 1, in any order.
            write(args.out, Case(name, single.model(), [single.feed()], atol=3e-5), known(outputs))


if __name__ == "__main__":
    main()
