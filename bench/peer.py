"""Times a peer as `compile bench --json` times smelt. Usage: peer.py PEER MODEL FEED.npz THREADS SECONDS PRECISION"""

import json
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np

Run = Callable[[list[np.ndarray]], object]
Load = Callable[[str, int], Run]


# Each imports its own package, so that a process holds only the peer whose memory is measured.
def onnx_runtime(precision: str) -> Load:
    """It has no bfloat16 on x86, and keeps float32."""
    import onnxruntime

    def load(model: str, threads: int) -> Run:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        names = [port.name for port in session.get_inputs()]
        return lambda feed: session.run(None, dict(zip(names, feed, strict=True)))

    return load


def open_vino(precision: str) -> Load:
    import openvino

    hint = {"float32": "f32", "bfloat16": "bf16"}[precision]

    def load(model: str, threads: int) -> Run:
        settings = {"INFERENCE_PRECISION_HINT": hint, "INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY"}
        request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
        return lambda feed: request.infer(feed, share_inputs=True, share_outputs=True)

    return load


PEERS = {"onnxruntime": onnx_runtime, "openvino": open_vino}


def main(peer: str, model: str, feed_file: str, threads: int, seconds: float, precision: str) -> None:
    load, feed = PEERS[peer](precision), list(np.load(feed_file).values())
    start = time.perf_counter()
    run = load(model, threads)
    loaded = time.perf_counter()
    run(feed)
    first = time.perf_counter()
    run(feed)
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (before := time.perf_counter()) < deadline or len(times) < 3:
        run(feed)
        times.append(time.perf_counter() - before)
    figures = {"median_ms": statistics.median(times), "load_ms": loaded - start, "first_ms": first - loaded}
    print(json.dumps({name: 1e3 * value for name, value in figures.items()}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]), float(sys.argv[5]), sys.argv[6])
