"""Prints Markdown tables of smelt's time, start-up time and peak memory beside its peers'.

A case is a folder with model.onnx and test_data_set_0/input_K.pb, or the name of a model or a suite in
bench/models. The runtimes take turns, each in a process of its own, and each keeps its best figures of
all the rounds.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

Figures = dict[str, float]
PEERS = ["onnxruntime", "openvino"]

# A child's peak memory starts from its parent's, so this process loads no tensors itself.
CONVERT = """
import sys, numpy, onnx
tensors = [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in sys.argv[2:]]
numpy.savez(sys.argv[1], *tensors)
"""


def measure(command: list[str]) -> Figures | None:
    """Returns None if the runtime cannot run the model."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        return None
    report = json.loads(printed)
    start = report["load_ms"] + report["first_ms"]
    return {"time": report["median_ms"], "start": start, "memory": usage.ru_maxrss / 1024}


def compare(case: Path, threads: int, args: argparse.Namespace) -> dict[str, Figures]:
    model, data = str(case / "model.onnx"), case / "test_data_set_0"
    inputs = [data / f"input_{k}.pb" for k, _ in enumerate(data.glob("input_*.pb"))]
    with tempfile.NamedTemporaryFile(suffix=".npz") as feed:
        subprocess.run([sys.executable, "-c", CONVERT, feed.name, *inputs], check=True)
        ours = ["bench", model, "--data", str(data), "--threads", str(threads), "--seconds", args.seconds, "--json"]
        peer = [sys.executable, str(Path(__file__).with_name("peer.py"))]
        commands = {"smelt": [args.compile, *ours, "--precision", args.precision]}
        theirs = [model, feed.name, str(threads), args.seconds, args.precision]
        commands |= {name: [*peer, name, *theirs] for name in args.peers}
        best: dict[str, Figures] = {}
        for _ in range(args.rounds):
            for name, command in commands.items():
                if figures := measure(command):
                    best[name] = {key: min(x, best.get(name, figures)[key]) for key, x in figures.items()}
    if "smelt" not in best:
        sys.exit(f"smelt cannot run {case}")
    return best


def folders(cases: list[str]) -> list[Path]:
    """Makes the cases that are given by name."""
    found = [Path(case) for case in cases if Path(case, "model.onnx").exists()]
    if names := [case for case in cases if Path(case) not in found]:
        make = Path(__file__).parent / "models" / "make"
        made = subprocess.run([str(make), *names], stdout=subprocess.PIPE, text=True, check=False)
        if made.returncode:
            sys.exit(made.returncode)
        found += map(Path, made.stdout.splitlines())
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["zoo", "wide"], help="default: zoo wide")
    parser.add_argument("--compile", required=True, help="the built command")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--precision", choices=["float32", "bfloat16"], default="float32", help="also OpenVINO's")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", default="1")
    args = parser.parse_args()

    cases, runtimes = folders(args.cases), ["smelt", *args.peers]
    print("Each cell has smelt, " + ", ".join(f"{name} {version(name)}" for name in args.peers))
    for threads in args.threads:
        print(f"\nThreads: {threads}\n\n| model | ms a run | speed-up | ms to the first result | peak MiB |")
        print("|---|---|---|---|---|")
        speedups: dict[str, list[float]] = {name: [] for name in args.peers}
        for case in cases:
            best = compare(case, threads, args)
            ratios = {name: best[name]["time"] / best["smelt"]["time"] for name in args.peers if name in best}
            for name, ratio in ratios.items():
                speedups[name].append(ratio)
            time, start, memory = (
                " / ".join(format(best[name][key], form) if name in best else "fails" for name in runtimes)
                for key, form in (("time", ".4g"), ("start", ".0f"), ("memory", ".0f"))
            )
            ahead = " / ".join(f"{ratios[name]:.2f}" if name in ratios else "" for name in args.peers)
            print(f"| {case.name} | {time} | {ahead} | {start} | {memory} |", flush=True)
        means = " / ".join(f"{statistics.geometric_mean(r):.2f}" if r else "" for r in speedups.values())
        print(f"| geometric mean | | {means} | | |")


if __name__ == "__main__":
    main()
