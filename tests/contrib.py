"""Describes cases for the ops of com.microsoft.

ONNX's suite has none, so ONNX Runtime gives the expected outputs. Each case runs at several sizes,
and the dims that differ between them are dynamic.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from casewriter import Arrays, Case, onnx_runtime

FLOAT = onnx.TensorProto.FLOAT
RESULT_TYPES = {
    "m": np.int32,
    "n": np.int32,
    "i": np.int32,
    "I": np.int64,
    "l": np.int64,
    "L": np.int64,
    "b": np.int8,
    "B": np.int8,
    "q": np.uint8,
    "Q": np.uint8,
    "U": np.uint32,
    "d": np.float64,
}
rng = np.random.default_rng(0)
HEADS, SIZE, HIDDEN = 4, 16, 64
# Batch, new positions and past positions: a prompt, a decoding step, and a further chunk.
SIZES = [(2, 5, 0), (3, 1, 6), (1, 19, 4)]


@dataclass
class Weight:
    """An input that is an initializer."""

    array: np.ndarray


Inputs = Sequence[np.ndarray | Weight | None]


def normal(*shape: int) -> np.ndarray:
    return rng.standard_normal(shape).astype(np.float32)


def weight(*shape: int) -> Weight:
    return Weight(normal(*shape) / 4)


def integers(low: int, high: int, *shape: int) -> np.ndarray:
    return rng.integers(low, high, shape).astype(np.int32)


def angles(width: int) -> list[Weight]:
    turns = np.outer(np.arange(40), 100.0 ** -np.linspace(0, 1, width // 2)).astype(np.float32)
    return [Weight(np.cos(turns)), Weight(np.sin(turns))]


def case(
    op: str, variant: str, inputs: Callable[[int, int, int], Inputs], outputs: str = "y", **attributes: Any
) -> Case:
    """One node. `inputs` takes each of SIZES.

    `outputs` has a letter for each: "-" for one left out, one of RESULT_TYPES, or any other for float32.
    """
    sets = [inputs(*sizes) for sizes in SIZES]
    names = ["" if x is None else f"x{i}" for i, x in enumerate(sets[0])]
    feeds = [{name: x for name, x in zip(names, given) if isinstance(x, np.ndarray)} for given in sets]
    ports = []
    for name, x in feeds[0].items():
        axes = zip(*(feed[name].shape for feed in feeds))
        shape = [sizes[0] if len(set(sizes)) == 1 else "n" + "_".join(map(str, sizes)) for sizes in axes]
        ports.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), shape))
    weights = [numpy_helper.from_array(x.array, name) for name, x in zip(names, sets[0]) if isinstance(x, Weight)]
    results = [letter.strip("-") for letter in outputs]
    domain = "" if op == "SimplifiedLayerNormalization" else "com.microsoft"
    node = helper.make_node(op, names, results, domain=domain, **attributes)
    types = {name: np.dtype(RESULT_TYPES.get(name, np.float32)) for name in results if name}
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(t), None) for name, t in types.items()
    ]
    graph = helper.make_graph([node], op, ports, declared, weights)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return Case(f"{op}_{variant}".strip("_"), model, [list(feed.values()) for feed in feeds])


def in_half_precision(full: Case) -> Case:
    model = onnx.ModelProto()
    model.CopyFrom(full.model)
    for port in (*model.graph.input, *model.graph.output):
        if port.type.tensor_type.elem_type == FLOAT:
            port.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    for tensor in model.graph.initializer:
        if tensor.data_type == FLOAT:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), tensor.name))
    feeds = [[x.astype(np.float16) if x.dtype == np.float32 else x for x in feed] for feed in full.feeds]
    # Outputs near 1 are 1e-3 apart, and ONNX Runtime also rounds between its steps.
    return Case(full.name + "_half", model, feeds, rtol=4e-3, atol=4e-3)


def amended(of: Case, amend: Callable[[Arrays, Arrays], Arrays]) -> Case:
    """Passes ONNX Runtime's outputs, after the inputs, through `amend`: to clear what it leaves unspecified."""
    run = onnx_runtime(of.model)
    return replace(of, expected=lambda feed: amend(feed, run(feed)))


def computed(of: Case, expected: Callable[..., Arrays]) -> Case:
    """For what ONNX Runtime runs on no CPU: `expected` takes the node's inputs, weights too, and gives its outputs."""
    graph = of.model.graph
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}

    def run(feed: Arrays) -> Arrays:
        values = weights | {port.name: x for port, x in zip(graph.input, feed, strict=True)}
        return expected(*(values.get(name) for name in graph.node[0].input))

    return replace(of, expected=run)


def run_node(op: str, inputs: Sequence[np.ndarray | None], outputs: str = "y", **attributes: Any) -> Arrays:
    """What ONNX Runtime gives for one node."""
    one = case(op, "", lambda b, s, p: inputs, outputs, **attributes)
    return onnx_runtime(one.model)(one.feeds[0])
