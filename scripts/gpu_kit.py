"""Tests the target cuda on this machine's GPU, and then times it beside PyTorch.

It runs from the folder that scripts/gpu-kit builds. Both sides start and end with their data on
the device, and wait for each run. PyTorch is eager, with cuDNN's search for algorithms on.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import torch
from gpu_networks import NETWORKS, Network

KIT = Path(__file__).resolve().parent
RESULT = re.compile(r"BenchmarkModel/(\w+)\S*\s+\d+\s+([\d.]+) ns/op\s+([\d.e+-]+) %bandwidth")


def environment() -> dict[str, str]:
    """Lends smelt the NVRTC and cuBLAS of this PyTorch, if it came with NVIDIA's wheels."""
    wheels = Path(torch.__file__).parents[1].glob("nvidia/*/lib")
    return {"SMELT_CUDA_PATH": ":".join(map(str, wheels)), "SMELT_TEST_GPU": "1", **os.environ}


def time_torch(network: Network, batch: int, tf32: bool, seconds: float) -> float:
    """Returns the milliseconds of a run."""
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = tf32
    torch.backends.cudnn.benchmark = True
    device = "cuda" if torch.cuda.is_available() else "cpu"
    module = network.build().eval().to(device)
    inputs = [x.to(device) for x in network.inputs(batch)]

    def run() -> None:
        with torch.inference_mode():
            module(*inputs)
        if device == "cuda":
            torch.cuda.synchronize()

    for _ in range(3):
        run()
    runs, start = 0, time.perf_counter()
    while runs == 0 or time.perf_counter() - start < seconds:
        run()
        runs += 1
    return 1000 * (time.perf_counter() - start) / runs


def time_smelt(name: str, batch: int, seconds: float) -> dict[str, tuple[float, float]]:
    """Returns the milliseconds of a run, and the percentage of the memory's peak, for each way."""
    model = {"SMELT_GPU_MODEL": str(KIT / f"{name}.onnx"), "SMELT_GPU_BATCH": str(batch)}
    flags = ["-test.run=^$", "-test.bench=Model", f"-test.benchtime={seconds}s"]
    done = subprocess.run(
        [str(KIT / "cuda.test"), *flags], env=environment() | model, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return {way: (float(ns) / 1e6, float(part)) for way, ns, part in RESULT.findall(done.stdout)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=NETWORKS, help="default: all")
    parser.add_argument("--seconds", type=float, default=2, help="for each timing")
    parser.add_argument("--batch", type=int, help="in place of each network's own")
    parser.add_argument("--no-tests", action="store_true")
    args = parser.parse_args()

    failed = False
    for test in [] if args.no_tests else [["nvidia.test"], ["cuda.test", "-all"]]:
        done = subprocess.run([str(KIT / test[0]), *test[1:]], env=environment(), check=False)
        failed |= done.returncode != 0

    where = torch.cuda.get_device_name() if torch.cuda.is_available() else "the CPU: it sees no GPU"
    print(f"\nMilliseconds for a run. PyTorch {torch.__version__} is on {where}.\n")
    print("| network | batch | smelt | no cuBLAS | PyTorch | smelt, TF32 | PyTorch, TF32 | memory |")
    print("|---" * 8 + "|")
    for name in args.networks:
        for batch in [args.batch] if args.batch else NETWORKS[name].batches:
            ours = time_smelt(name, batch, args.seconds)
            exact, rounded = (time_torch(NETWORKS[name], batch, t, args.seconds) for t in (False, True))
            times = [ours["float32"][0], ours["own"][0], exact, ours["tf32"][0], rounded]
            cells = [name, str(batch), *(f"{t:.3f}" for t in times), f"{ours['float32'][1]:.0f}%"]
            print("|", " | ".join(cells), "|", flush=True)
    print("\nmemory: the bytes of inputs and outputs a second, as a part of the GPU's peak.")
    sys.exit(failed)


if __name__ == "__main__":
    main()
