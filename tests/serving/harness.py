"""Starts servers on loopback for the checks beside it."""

import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

import numpy as np

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits/digits.onnx"
SAMPLES = np.loadtxt(ROOT / "examples/digits/samples.csv", np.float32, delimiter=",")
LABELS, PIXELS = SAMPLES[:, 0].tolist(), np.ascontiguousarray(SAMPLES[:, 1:]).reshape(-1, 1, 8, 8)


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def get(address: str, path: str) -> str:
    """Returns the body, or nothing after an error."""
    try:
        with urlopen(f"http://{address}{path}", timeout=10) as response:
            return response.read().decode()
    except OSError:
        return ""


def wait_for(what: str, happened: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not happened():
        assert time.monotonic() < deadline, f"a minute has passed without {what}"
        time.sleep(0.05)


@contextmanager
def serving(command: list[str], address: str) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command) as process:
        try:
            wait_for(f"an answer from {address}", lambda: process.poll() or get(address, "/v2/health/ready"))
            assert process.poll() is None, f"{command[0]} has ended"
            yield process
        finally:
            process.terminate()
