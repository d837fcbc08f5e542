"""Writes cases for the quantised ops. Usage: python quantized.py OUT

ONNX Runtime gives the expected outputs, and ONNX's own evaluator those of the ops that it lacks.
"""

import itertools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from casewriter import Arrays, Case, write

rng = np.random.default_rng(0)
BYTES = (np.uint8, np.int8)
Node = tuple[str, dict[str, Any], list[Any]]  # op, attributes, inputs; one input is fed


def codes(dtype: Any, *shape: int) -> np.ndarray:
    """Signed codes keep to seven bits, past which ONNX Runtime's AVX2 products saturate."""
    low, high = (0, 256) if dtype is np.uint8 else (-64, 64)
    return rng.integers(low, high, shape).astype(dtype)


def scales(*shape: int) -> np.ndarray:
    return rng.uniform(0.01, 0.03, shape).astype(np.float32)


def normal(*shape: int) -> np.ndarray:
    return rng.standard_normal(shape).astype(np.float32)


def quantized(dtype: Any, *shape: int) -> list[np.ndarray]:
    return [codes(dtype, *shape), scales(), codes(dtype)]


def result(dtype: Any, scale: float) -> list[np.ndarray]:
    return [scales() * np.float32(scale), codes(dtype)]


def conversions() -> Iterator[Node]:
    for dtype, domain in itertools.product(BYTES, ("", "com.microsoft.")):
        granularities: list[tuple[dict[str, int], tuple[int, ...]]] = [({}, ()), ({"axis": -1}, (7,))]
        if not domain:
            granularities += [({"axis": 1, "block_size": 2}, (3, 3, 7)), ({"axis": 2, "block_size": 4}, (3, 5, 2))]
        for attributes, shape in granularities:
            parameters = [scales(*shape), codes(dtype, *shape)]
            yield domain + "QuantizeLinear", attributes, [normal(3, 5, 7), *parameters]
            yield domain + "DequantizeLinear", attributes, [codes(dtype, 3, 5, 7), *parameters]


def products() -> Iterator[Node]:
    types = [(np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8)]
    for (left, right), per in itertools.product(types, [(), (18,)]):
        a, b = quantized(left, 2, 5, 33), [codes(right, 33, 18), scales(*per), codes(right, *per)]
        yield "MatMulInteger", {}, [a[0], b[0], a[2], b[2]]
        yield "QLinearMatMul", {}, [*a, *b, *result(left, 40)]
        yield "com.microsoft.MatMulIntegerToFloat", {}, [a[0], b[0], a[1], b[1], a[2], b[2], normal(18)]
        yield "com.microsoft.DynamicQuantizeMatMul", {}, [normal(2, 5, 33), *b, normal(18)]
        bias = rng.integers(-9999, 9999, 18).astype(np.int32)
        for out in ([], result(left, 40)):
            inputs = [*quantized(left, 33, 5), b[0].T.copy(), *b[1:], bias, *out]
            yield "com.microsoft.QGemm", {"transA": 1, "transB": 1, "alpha": 0.5}, inputs
        for group in (1, 2, 6):
            attributes = {"group": group, "pads": [1, 0, 2, 1], "strides": [2, 1], "dilations": [1, 2]}
            x, w = quantized(left, 2, 6, 6, 6), [codes(right, 18, 6 // group, 3, 2), scales(*per), codes(right)]
            yield "ConvInteger", attributes, [x[0], w[0], x[2], w[2]]
            inputs = [*x, *w, *result(left, 40), bias]
            yield "QLinearConv", attributes, inputs
            yield "com.microsoft.QLinearConv", attributes | {"channels_last": 1}, inputs
    yield (
        "com.microsoft.MatMulInteger16",
        {},
        [codes(np.int8, *shape).astype(np.int16) * 99 for shape in ((3, 4), (4, 5))],
    )


def qlinear() -> Iterator[Node]:
    for dtype in BYTES:
        x, out = quantized(dtype, 2, 3, 5, 6), result(dtype, 2)
        for op in ("Add", "Mul"):
            yield f"com.microsoft.QLinear{op}", {}, [*x, *quantized(dtype, 3, 1, 6), *out]
        yield "com.microsoft.QLinearLeakyRelu", {"alpha": 0.3}, [*x, *out]
        yield "com.microsoft.QLinearSigmoid", {}, [*x, *out]
        yield "com.microsoft.QLinearConcat", {"axis": -3}, [*out, *x, *quantized(dtype, 2, 1, 5, 6)]
        yield "com.microsoft.QLinearWhere", {}, [normal(5, 6) > 0, *x, *quantized(dtype, 6), *out]
        for last in (0, 1):
            pool = {"kernel_shape": [2, 3], "pads": [1, 1, 0, 1], "strides": [2, 1], "channels_last": last}
            yield "com.microsoft.QLinearAveragePool", pool, [*x, *out]
            for counted in (0, 1):
                overhanging = {"kernel_shape": [4, 4], "strides": [3, 3], "ceil_mode": 1, "count_include_pad": counted}
                yield "com.microsoft.QLinearAveragePool", pool | overhanging, [*x, *out]
            yield "com.microsoft.QLinearGlobalAveragePool", {"channels_last": last}, [*x, *out]
        probabilities = [np.float32(1 / 256), dtype(np.iinfo(dtype).min)]
        for opset in (11, 13):
            yield "com.microsoft.QLinearSoftmax", {"axis": 2, "opset": opset}, [*x, *probabilities]


def blocks() -> Iterator[Node]:
    for bits, depth in itertools.product((2, 4, 8), (64, 83)):
        count = -(-depth // 16)
        attributes = {"K": depth, "N": 19, "bits": bits, "block_size": 16}
        inputs = [normal(2, 3, depth), codes(np.uint8, 19, count, 2 * bits), scales(19, count)]
        packed = codes(np.uint8, 19, -(-count * bits // 8))
        yield "com.microsoft.MatMulNBits", attributes, inputs
        yield "com.microsoft.MatMulNBits", attributes, [*inputs, packed, None, normal(19)]
        if bits == 4:
            groups = rng.integers(0, count, depth).astype(np.int32)
            yield "com.microsoft.MatMulNBits", attributes, [*inputs, normal(19, count)]
            # Given groups, ONNX Runtime ignores any zero points.
            yield "com.microsoft.MatMulNBits", attributes, [*inputs, None, groups]
    for kind in (0, 1):
        attributes = {"K": 21, "N": 5, "block_size": 16, "quant_type": kind}
        yield "com.microsoft.MatMulBnb4", attributes, [normal(3, 21), codes(np.uint8, 53), scales(7)]
    indices = np.array([[0, -1, 3], [17, 99, 2]])
    for bits in (2, 4, 8):
        inputs = [codes(np.uint8, 20, 6 * bits), indices, scales(20, 3)]
        for zeros in ([], [codes(np.uint8, 20, -(-3 * bits // 8))]):
            yield "com.microsoft.GatherBlockQuantized", {"bits": bits, "block_size": 16}, inputs + zeros
    int4 = helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4)
    for picked, blocked in itertools.product((0, 1), (0, 1)):
        shape = (2, 40) if blocked == 0 else (20, 3)
        data, points = (rng.integers(-8, 8, s).astype(int4) for s in ((20, 40), shape))
        attributes = {"gather_axis": picked, "quantize_axis": blocked, "block_size": 16}
        yield "com.microsoft.GatherBlockQuantized", attributes, [data, indices, scales(*shape), points]


GGUF = {  # the elements and bytes of a block
    "q1_0": (128, 18), "q2_0": (64, 18), "q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22), "q5_1": (32, 24),
    "q8_0": (32, 34), "q8_1": (32, 36), "q2_k": (256, 84), "q3_k": (256, 110), "q4_k": (256, 144),
    "q5_k": (256, 176), "q6_k": (256, 210), "q8_k": (256, 292), "iq4_nl": (32, 18), "iq4_xs": (256, 136),
    "tq1_0": (256, 54), "tq2_0": (256, 66), "mxfp4": (32, 17), "nvfp4": (64, 36),
}  # fmt: skip


def packed() -> Iterator[Node]:
    for name, (elements, size) in GGUF.items():
        count = 8192 // elements
        yield (
            "DequantizePacked",
            {"format": f"gguf:{name}", "shape": [count, elements]},
            [codes(np.uint8, count * size)],
        )
    for radix, group in ((2, 1), (16, 1), (128, 1), (256, 1), (3, 5), (4, 2), (200, 8)):
        for word in (onnx.TensorProto.UINT8, onnx.TensorProto.UINT32):
            attributes = {"radix": radix, "group_size": group, "axis": 0, "output_type": word}
            yield "Pack", attributes, [rng.integers(0, radix, (13, 3)).astype(np.uint8)]
    for bits, dtype in itertools.product((1, 3, 4, 8), (np.uint8, np.uint32)):
        words = rng.integers(0, 2**32, (2, -(-13 * bits // (8 * np.dtype(dtype).itemsize)))).astype(dtype)
        yield "Unpack", {"bits": bits}, [words, np.int64(13)]


def case_of(number: int, node: Node, opset: int) -> Case:
    """One node, whose other inputs are weights."""
    qualified, attributes, inputs = node
    domain, _, op = qualified.rpartition(".")
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    weights = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    name = "x1" if op == "GatherBlockQuantized" else "x0"
    fed = weights.pop(name)
    graph = helper.make_graph(
        [helper.make_node(op, names, ["y"], domain=domain, **attributes)],
        op,
        [helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(fed.dtype), fed.shape)],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(x, name) for name, x in weights.items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return Case(f"{op}_{number}", helper.make_model(graph, opset_imports=opsets, ir_version=10), [[fed]])


def evaluator(model: onnx.ModelProto) -> Callable[[Arrays], Arrays]:
    return lambda feed: [np.asarray(y) for y in ReferenceEvaluator(model).run(None, {"x0": feed[0]})]


def main(folder: Path) -> None:
    for number, node in enumerate(itertools.chain(conversions(), products(), qlinear(), blocks())):
        write(folder, case_of(number, node, 21))
    for number, node in enumerate(packed()):
        case = case_of(number, node, 29)
        with np.errstate(all="ignore"):  # random bytes make infinite scales
            write(folder, case, evaluator(case.model))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
