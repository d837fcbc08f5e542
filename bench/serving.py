"""Prints a Markdown table of the requests a second and the 99th percentile of smelt's server and KServe's.

A case is a folder with model.onnx and test_data_set_0/input_K.pb. wrk posts those inputs over REST,
from clients that each wait for their answer. The servers take turns, each keeps its best round, and
they must agree on the outputs first.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
import onnx
from tritonclient.http import InferenceServerClient, InferInput, InferRequestedOutput
from tritonclient.utils import np_to_triton_dtype

HERE = Path(__file__).parent
CORES = len(os.sched_getaffinity(0))


@contextmanager
def running(command: list[str], descriptors: tuple[int, ...] = ()) -> Iterator[None]:
    with subprocess.Popen(command, pass_fds=descriptors, stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def start_servers(stack: ExitStack, program: str, model: str) -> dict[str, str]:
    """Returns the address of each."""
    addresses = {}
    for name, flags in {"smelt": [], "smelt, unbatched": ["--max-batch=1"]}.items():
        with socket.create_server(("127.0.0.1", 0)) as probe:
            addresses[name] = f"127.0.0.1:{probe.getsockname()[1]}"
        command = [program, "serve", model, "--name=m", "--log-level=error", "--listen", addresses[name], *flags]
        stack.enter_context(running(command))
    for name, workers in {"KServe": 1, f"KServe, {CORES} workers": CORES}.items():
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        addresses[name] = f"127.0.0.1:{listener.getsockname()[1]}"
        command = [sys.executable, str(HERE / "kserve_peer.py"), model, str(CORES // workers), str(listener.fileno())]
        for _ in range(workers):
            stack.enter_context(running(command, (listener.fileno(),)))
    return addresses


def request_body(case: Path, binary: bool) -> tuple[bytes, int | None]:
    """Returns it with the length of its JSON, if tensors follow that."""
    graph = onnx.load(case / "model.onnx", load_external_data=False).graph
    inputs = []
    for k, port in enumerate(graph.input):
        array = onnx.numpy_helper.to_array(onnx.load_tensor(case / "test_data_set_0" / f"input_{k}.pb"))
        inputs.append(InferInput(port.name, list(array.shape), np_to_triton_dtype(array.dtype)))
        inputs[-1].set_data_from_numpy(array, binary_data=binary)
    outputs = None if binary else [InferRequestedOutput(port.name, binary_data=False) for port in graph.output]
    return InferenceServerClient.generate_request_body(inputs, outputs)


def first_output(address: str, body: bytes, length: int | None) -> np.ndarray:
    header = "Inference-Header-Content-Length"
    headers = {"Content-Type": "application/octet-stream", header: str(length)}
    request = Request(
        f"http://{address}/v2/models/m/infer", body, headers if length else {"Content-Type": "application/json"}
    )
    for _ in range(600):
        try:
            with urlopen(request, timeout=120) as response:
                result = InferenceServerClient.parse_response_body(
                    response.read(), header_length=response.headers[header]
                )
        except OSError as error:
            if not isinstance(getattr(error, "reason", None), ConnectionRefusedError):
                raise
            time.sleep(0.1)
        else:
            if bool(length) != (header in response.headers):
                sys.exit(f"{address} does not answer in the form that it is asked in")
            return result.as_numpy(result.get_response()["outputs"][0]["name"])
    sys.exit(f"nothing listens at {address}")


def load(address: str, clients: int, seconds: int, payload: list[str]) -> tuple[float, float]:
    """Returns the requests a second, and the 99th percentile in ms."""
    command = ["wrk", "-t1", f"-c{clients}", f"-d{seconds}", "--timeout=60", "-s", str(HERE / "post.lua")]
    printed = subprocess.check_output([*command, f"http://{address}/v2/models/m/infer", "--", *payload], text=True)
    report = json.loads(printed.splitlines()[-1])
    if report["failures"]:
        sys.exit(f"{report['failures']} requests to {address} failed")
    time.sleep(0.3)  # for the server to finish what the clients have left behind
    return report["requests"] / report["seconds"], report["p99_ms"]


def compare(case: Path, form: str, addresses: dict[str, str], args: argparse.Namespace) -> None:
    body, length = request_body(case, form == "binary")
    outputs = [first_output(address, body, length) for address in addresses.values()]
    for output in outputs[1:]:
        np.testing.assert_allclose(output, outputs[0], rtol=1e-3, atol=1e-4)
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(body)
        payload = [file.name, str(length)] if length else [file.name]
        for clients in args.clients:
            rounds = [[load(a, clients, args.seconds, payload) for a in addresses.values()] for _ in range(args.rounds)]
            cells = [f"{rate:.0f} / {p99:.2f}" for rate, p99 in map(max, zip(*rounds, strict=True))]
            print(f"| {case.name} | {form} | {clients} | " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--compile", required=True, help="the built command")
    parser.add_argument("--clients", type=int, nargs="+", default=[1, 32])
    parser.add_argument("--forms", nargs="+", choices=["json", "binary"], default=["json", "binary"])
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seconds", type=int, default=2)
    args = parser.parse_args()

    print(f"Requests a second / 99th percentile in ms, on {CORES} cores that wrk shares\n")
    for case in args.cases:
        with ExitStack() as stack:
            addresses = start_servers(stack, args.compile, str(case / "model.onnx"))
            if case == args.cases[0]:
                print(
                    "| model | tensors | clients | "
                    + " | ".join(addresses)
                    + " |\n"
                    + "|---" * (3 + len(addresses))
                    + "|"
                )
            for form in args.forms:
                compare(case, form, addresses, args)


if __name__ == "__main__":
    main()
