"""Tests the target cuda on this machine's GPU, and then times it beside PyTorch.

It runs from the folder that scripts/gpu-kit builds. Both sides start and end with their data on
the device, and wait for each run. PyTorch is eager, with cuDNN's search for algorithms on.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import torch
from gpu_decoder import Decoder
from gpu_networks import NETWORKS, Network

KIT = Path(__file__).resolve().parent
RESULT = re.compile(r"Benchmark\w+/(\w+)\S*\s+\d+\s+([\d.]+) ns/op\s+([\d.e+-]+) %bandwidth")
DECODER = Network(lambda: Decoder().half(), lambda _: (torch.zeros(1, dtype=torch.int64),), [1])


def environment() -> dict[str, str]:
    """Lends smelt the libraries of this PyTorch, if it came with NVIDIA's wheels."""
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


def time_smelt(benchmark: str, name: str, batch: int, seconds: float) -> dict[str, tuple[float, float]]:
    """Returns the milliseconds of a run, and the percentage of the memory's peak, for each way."""
    model = {"SMELT_GPU_MODEL": str(KIT / f"{name}.onnx"), "SMELT_GPU_BATCH": str(batch)}
    flags = ["-test.run=^$", f"-test.bench={benchmark}", f"-test.benchtime={seconds}s"]
    done = subprocess.run(
        [str(KIT / "cuda.test"), *flags], env=environment() | model, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return {way: (float(ns) / 1e6, float(part)) for way, ns, part in RESULT.findall(done.stdout)}


def run_tests() -> bool:
    """Runs all tests, and then all that launch kernels under each of compute-sanitizer's tools."""
    commands = [[str(KIT / "nvidia.test")], [str(KIT / "cuda.test"), "-all"]]
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    if sanitizer := shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit):
        launching = [*commands[1], "-test.run=^Test(Kernels|Models|Schedules)$"]
        tools = ("memcheck", "racecheck", "synccheck")
        commands += [[sanitizer, "--tool", tool, "--error-exitcode", "1", *launching] for tool in tools]
    else:
        print("compute-sanitizer is not installed, so no kernel runs under it.", flush=True)
    statuses = [subprocess.run(command, env=environment(), check=False).returncode for command in commands]
    return not any(statuses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=[*NETWORKS, "decoder"], help="default: all")
    parser.add_argument("--seconds", type=float, default=2, help="for each timing")
    parser.add_argument("--batch", type=int, help="in place of each network's own")
    parser.add_argument("--no-tests", action="store_true")
    args = parser.parse_args()

    passed = args.no_tests or run_tests()

    where = torch.cuda.get_device_name() if torch.cuda.is_available() else "the CPU: it sees no GPU"
    print(f"\nMilliseconds for a run. PyTorch {torch.__version__} is on {where}.\n")
    print("| network | batch | smelt | own kernels | PyTorch | smelt, rounding | PyTorch, TF32 | memory |")
    print("|---" * 8 + "|")
    for name in args.networks:
        benchmark, network = ("Decoder", DECODER) if name == "decoder" else ("Model", NETWORKS[name])
        for batch in [args.batch] if args.batch else network.batches:
            ours = time_smelt(benchmark, name, batch, args.seconds)
            exact, rounded = (time_torch(network, batch, t, args.seconds) for t in (False, True))
            times = [ours["default"][0], ours["own"][0], exact, ours["rounding"][0], rounded]
            cells = [name, str(batch), *(f"{t:.3f}" for t in times), f"{ours['default'][1]:.0f}%"]
            print("|", " | ".join(cells), "|", flush=True)
    print("\nown kernels: without cuBLAS and cuDNN. rounding: with TF32 and RoundFactors.")
    print("decoder: one token, with 4-bit weights for smelt and float16 for PyTorch.")
    print("memory: the bytes of inputs and outputs a second, or the decoder's weights, as a part of the GPU's peak.")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
