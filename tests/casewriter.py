"""Writes models with their inputs and expected outputs, in the layout of ONNX's backend tests."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

Arrays = Sequence[np.ndarray]


@dataclass
class Case:
    """A model and the inputs of each run, in the order of those that have no initializer."""

    name: str
    model: onnx.ModelProto
    feeds: Sequence[Arrays]
    rtol: float = 1e-4
    atol: float = 1e-5
    expected: Callable[[Arrays], Arrays] | None = None  # where ONNX Runtime's outputs will not do


def onnx_runtime(model: onnx.ModelProto) -> Callable[[Arrays], Arrays]:
    """Runs each node as it is written, and on one thread, since some results depend on their count."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [port.name for port in session.get_inputs()]
    return lambda feed: session.run(None, dict(zip(names, feed, strict=True)))


def proto(value: object) -> onnx.TensorProto | onnx.MapProto | onnx.SequenceProto:
    """Takes a dict for a map to float32, and a list for a sequence of those."""
    if isinstance(value, list):
        return helper.make_sequence("", onnx.SequenceProto.MAP, [proto(item) for item in value])
    if isinstance(value, dict):
        keys = [key.encode() if isinstance(key, str) else key for key in value]
        items = helper.make_sequence("", onnx.SequenceProto.TENSOR, [proto(np.float32(x)) for x in value.values()])
        return helper.make_map(
            "", onnx.TensorProto.STRING if isinstance(keys[0], bytes) else onnx.TensorProto.INT64, keys, items
        )
    return numpy_helper.from_array(np.asarray(value))


def write(folder: Path, case: Case, run: Callable[[Arrays], Arrays] | None = None) -> None:
    """Writes case below folder, with the outputs that run gives, or else the case's own or ONNX Runtime's."""
    run = run or case.expected or onnx_runtime(case.model)
    sets = [{"input": feed, "output": run(feed)} for feed in case.feeds]
    folder /= case.name
    folder.mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")
    (folder / "data.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}))
    for number, kinds in enumerate(sets):
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        for kind, arrays in kinds.items():
            for i, array in enumerate(arrays):
                (data / f"{kind}_{i}.pb").write_bytes(proto(array).SerializeToString())
