"""Prints how near the inner loops of the main NEON kernels come to a core's peak, in llvm-mca's model of it.

    .cache/python/bin/python scripts/simulate_neon.py [--cpu neoverse-v2] [--mca llvm-mca-22] [--show] [REGEXP]

Each kernel is that of a small model, as `compile inspect` lists it under qemu-aarch64, whose processor has sdot and
bfdot. Its inner loop is the one with the most multiplies. llvm-mca takes every load to hit the first cache.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

rng = np.random.default_rng(0)


def model(inputs: str, body: str, **weights: np.ndarray) -> onnx.ModelProto:
    header = '<ir_version: 10, opset_import: ["": 23, "com.microsoft": 1]>'
    made = onnx.parser.parse_model(f"{header} g({inputs}) => (y) {{ {body} }}")
    made.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    return made


def noise(*shape: int) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)


def kernels() -> Iterator[tuple[str, str, onnx.ModelProto, list[str]]]:
    """Yields a name, the instruction that multiplies, a model and its flags."""
    matmul = model("float[120,256] x", "y = MatMul(x, w)", w=noise(256, 256))
    yield "float32 GEMM", "fmla", matmul, []
    yield "bfloat16 GEMM", "bfdot", matmul, ["--precision", "bfloat16"]
    w = rng.integers(-128, 128, (256, 256), np.int8)
    yield "int8 GEMM", "sdot", model("uint8[120,256] x", "y = MatMulInteger(x, w)", w=w), []
    codes, scales = rng.integers(0, 256, (256, 8, 16), np.uint8), noise(256 * 8)
    for left, multiply, level in ("int8", "sdot", 4), ("float32", "fmla", 0):
        body = f"y = com.microsoft.MatMulNBits<K=256, N=256, bits=4, block_size=32, accuracy_level={level}>(x, w, s)"
        for name, rows in ("one row", 1), ("many rows", 120):
            yield f"4-bit by {left}, {name}", multiply, model(f"float[{rows},256] x", body, w=codes, s=scales), []
    strided = model("float[1,16,96,96] x", "y = Conv<pads=[1,1,1,1], strides=[2,2]>(x, w)", w=noise(32, 16, 3, 3))
    yield "direct convolution", "fmla", strided, []
    for side in 3, 5, 7:
        # The 1 by 1 convolution puts the channels last, as they are within a network.
        body = 'h = Conv(x, v) y = Conv<group=64, auto_pad="SAME_UPPER">(h, w)'
        windows = model("float[1,64,56,56] x", body, v=noise(64, 64, 1, 1), w=noise(64, 1, side, side))
        yield f"depthwise {side}×{side}", "fmla", windows, []
    heads = ", ".join(f"float[1,8,384,64] {name}" for name in "qkv")
    yield "attention", "fmla", model(heads, "y = Attention(q, k, v)"), []


def output(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def last_kernel(command: str, path: str, flags: list[str]) -> list[str]:
    """Returns the listing of a model's last launch that is no copy."""
    inspect = ["qemu-aarch64", "-cpu", "max", command, "inspect", path, *flags]
    name = [k["name"] for k in json.loads(output(*inspect, "--json"))["kernels"] if k["title"] != "copy"][-1]
    return [line.strip() for line in output(*inspect, "--kernel", name, "--emit", "asm").splitlines()]


def innermost_loops(listing: list[str]) -> Iterator[list[str]]:
    """Yields each without its labels. A branch out of it leads to a padded edge, and counts as not taken."""
    tops: dict[str, int] = {}
    for i, line in enumerate(listing):
        if line.endswith(":"):
            tops[line[:-1]] = i
        elif line.startswith("b.") and (top := tops.get(line.split()[1])) is not None:
            yield [line for line in listing[top : i + 1] if not line.endswith(":")]
            tops.clear()


def simulate(lines: list[str], args: argparse.Namespace) -> dict[str, Any]:
    flags = ["-mtriple=aarch64", f"-mcpu={args.cpu}", "-iterations=300", "-json"]
    return json.loads(output(args.mca, *flags, text="\n".join(lines)))["CodeRegions"][0]["SummaryView"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", metavar="REGEXP", help="picks kernels by name")
    parser.add_argument("--cpu", default="neoverse-v2")
    parser.add_argument("--mca", default="llvm-mca-22")
    parser.add_argument("--compile", help="the command, built for arm64; default: build it")
    parser.add_argument("--show", action="store_true", help="print each loop")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        command, path = args.compile or f"{scratch}/compile", f"{scratch}/model.onnx"
        if not args.compile:
            build = [
                "go",
                "build",
                "-C",
                str(Path(__file__).parent.parent),
                "-tags",
                "nocuda",
                "-o",
                command,
                "./cmd/compile",
            ]
            subprocess.run(build, env=os.environ | {"GOARCH": "arm64", "CGO_ENABLED": "0"}, check=True)
        print("| kernel | multiplies | other vector arithmetic | cycles | of the peak |\n|---|---|---|---|---|")
        for name, multiply, made, flags in kernels():
            if not re.search(args.pattern, name):
                continue
            onnx.save(made, path)
            loops = innermost_loops(last_kernel(command, path, flags))
            loop = max(loops, key=lambda loop: sum(line.startswith(multiply) for line in loop))
            multiplies = [line for line in loop if line.startswith(multiply)]
            others = sum(bool(re.match(r"\w+ v\d", line)) for line in loop) - len(multiplies)
            whole, alone = simulate(loop, args), simulate(multiplies, args)
            cycles = whole["TotalCycles"] / whole["Iterations"]
            share = alone["BlockRThroughput"] / cycles
            print(f"| {name} | {len(multiplies)} `{multiply}` | {others} | {cycles:.1f} | {share:.0%} |", flush=True)
            if args.show:
                print(*loop, sep="\n")


if __name__ == "__main__":
    main()
