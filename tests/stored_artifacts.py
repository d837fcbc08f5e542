"""Writes the artifacts that every later version must run. Usage: stored_artifacts.py COMPILE OUT

Run it once for each new format version, with OUT as testdata/artifacts/format-N and COMPILE as the
command that writes it. Cases that OUT has already are left alone. The expected outputs are ONNX Runtime's.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from casewriter import Case, write

random = np.random.default_rng(0)


def normal(*shape: int) -> np.ndarray:
    return random.normal(size=shape).astype(np.float32)


def case(name: str, text: str, feed: list[np.ndarray], **weights: np.ndarray) -> Case:
    head = '<ir_version: 10, opset_import: ["": 20, "com.microsoft": 1, "ai.onnx.ml": 4]>'
    model = onnx.parser.parse_model(head + text)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return Case(name, model, [feed], atol=1e-4)


CASES = [
    case(
        "image",
        """g(float[N,3,16,16] x) => (float[N,32,4,4] y) {
        c = Conv<strides=[2,2], pads=[1,1,1,1]>(x, stem)  r = Relu(c)  d = Conv<pads=[1,1,1,1]>(r, square)
        s = Add(d, r)  y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(s) }""",
        [normal(1, 3, 16, 16)],
        stem=normal(32, 3, 3, 3) / 5,
        square=normal(32, 32, 3, 3) / 17,
    ),
    case(
        "attention",
        """g(int64[B,S] ids) => (float[B,S,20] y) {
        e = Gather(table, ids)  h = LayerNormalization(e, gain)  k = Transpose<perm=[0,2,1]>(h)
        s = MatMul(h, k)  p = Softmax(s)  a = MatMul(p, e)  g = Gelu(a)  t = Transpose(table)  y = MatMul(g, t) }""",
        [random.integers(0, 20, (2, 5))],
        table=normal(20, 8),
        gain=normal(8),
    ),
    case(
        "quantized",
        """g(float[N,10] x) => (float[N,6] y) {
        q, scale, zero = DynamicQuantizeLinear(x)  p = MatMulInteger(q, w, zero)
        f = Cast<to=1>(p)  y = Mul(f, scale) }""",
        [normal(3, 10)],
        w=random.integers(-60, 60, (10, 6), np.int8),
    ),
    case(
        "control",
        """g(float[N] x, int64[2] shape, bool c) => (float[?,?] y, float[?] top, int64[?] at, int64[1] size)
        <int64 three = {3}, int64 zero = {0}, int64[1] two = {2}, int64[1,1] first = {0}, float[1] nine = {9}> {
        b = If(c) <then_branch = t() => (float[N] p) { p = CumSum(x, zero) },
                   else_branch = e() => (float[N] q) { q = Neg(x) }>
        last, trail = Loop(three, c, b) <body = l(int64 i, bool go, float[N] u) => (bool on, float[N] v, float[N] w) {
            on = Identity(go)  v = Add(u, x)  w = ScatterND(u, first, nine) }>
        y = Reshape(trail, shape)  both = Concat<axis=0>(last, x)  top, at = TopK(both, two)  size = Shape(both) }""",
        [normal(4), np.array([2, -1]), np.array(True)],
    ),
    case(
        "carried",
        "g(float[N,3] x, int64[1] axes) => (float[?] y) { y = ReduceSum<keepdims=0>(x, axes) }",
        [normal(2, 3), np.array([1])],
    ),
    case(
        "winograd",
        """g(float[1,48,8,8] x) => (float[1,32,24,24] y)
        <int64[4] thrice = {1, 1, 3, 3}, int64[2] from = {0, 0}, int64[2] to = {1, 32}> {
        a = Conv<pads=[1,1,1,1]>(x, for_small_tiles)  b = Slice(a, from, to)  c = Tile(b, thrice)
        y = Conv<pads=[1,1,1,1]>(c, for_large_tiles) }""",
        [normal(1, 48, 8, 8)],
        for_small_tiles=normal(48, 48, 3, 3) / 40,
        for_large_tiles=normal(32, 32, 3, 3) / 34,
    ),
    case(
        "groups",
        """g(float[N,8,6,6] x) => (float[N,24,?,?] y) {
        g = Conv<group=2>(x, narrow)  y = Conv<group=24, pads=[1,1,1,1]>(g, depthwise) }""",
        [normal(2, 8, 6, 6)],
        narrow=normal(24, 4, 3, 3) / 6,
        depthwise=normal(24, 1, 3, 3) / 3,
    ),
    case(
        "bytes",
        """g(uint8[N,8,5,5] x) => (int32[N,20,5,5] y) <uint8 zero = {7}> {
        y = ConvInteger<pads=[1,1,1,1]>(x, w, zero) }""",
        [random.integers(0, 256, (1, 8, 5, 5), np.uint8)],
        w=random.integers(0, 256, (20, 8, 3, 3), np.uint8),
    ),
    case(
        "narrow",
        # Smaller weights would be expanded by folding.
        """g(float[N,256] x) => (float[N,208] y) {
        h = com.microsoft.MatMulNBits<K=256, N=320, bits=4, block_size=32>(x, codes, scales)
        w = Cast<to=1>(halves)  y = MatMul(h, w) }""",
        [normal(3, 256)],
        codes=random.integers(0, 256, (320, 8, 16), np.uint8),
        scales=normal(320 * 8) / 70,
        halves=(normal(320, 208) / 18).astype(np.float16),
    ),
    case(
        "sizes",
        """g(float[N] x, float[M] other, int64[1] start) => (float[?] y, int64[?] counted, int64[N] place)
        <int64[1] end = {1000}, int64[2] pads = {1, 2}, int64 zero = {0}, int64 one = {1}> {
        s = Slice(x, start, end)  y = Pad(s, pads)  both = Add(x, other)  n = Size(both)  counted = Range(zero, n, one)
        place = ai.onnx.ml.LabelEncoder<keys_floats=[1.0, 3.0, 2.0], values_int64s=[10, 30, 20]>(x) }""",
        [np.arange(4, dtype=np.float32), normal(1), np.array([1])],
    ),
    case(
        "decoder",
        """g(float[B,S,64] x, float[B,1,P,16] k, float[B,1,P,16] v, int32[B] last, int32 total)
        => (float[B,S,48] y, float[B,1,?,16] keys, float[B,1,?,16] values) {
        qkv = com.microsoft.MatMulNBits<K=64, N=64, bits=4, block_size=16, accuracy_level=4>(x, codes, scales, zeros)
        a, keys, values = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1>(qkv, "", "", k, v, last, total)
        y = com.microsoft.MatMulNBits<K=32, N=48, bits=8, block_size=32>(a, bytes, steps) }""",
        [normal(1, 1, 64), normal(1, 1, 3, 16), normal(1, 1, 3, 16), np.array([3], np.int32), np.array(4, np.int32)],
        codes=random.integers(0, 256, (64, 4, 8), np.uint8),
        scales=normal(64 * 4) / 50,
        zeros=random.integers(0, 256, (64, 2), np.uint8),
        bytes=random.integers(0, 256, (48, 1, 32), np.uint8),
        steps=normal(48) / 400,
    ),
    case(
        "dequantized",
        """g(float[N,260] x) => (float[N,256] y) <float scale = {0.001}> {
        w = DequantizeLinear(codes, scale)  y = MatMul(x, w) }""",
        [normal(2, 260)],
        codes=random.integers(-99, 99, (260, 256), np.int8),
    ),
    case(
        "trees",
        """g(float[N,3] x) => (float[N,1] y) {
        y = ai.onnx.ml.TreeEnsembleRegressor<n_targets=1,
            nodes_treeids=[0,0,0,0,0,1,1,1], nodes_nodeids=[0,1,2,3,4,0,1,2], nodes_featureids=[0,0,2,0,0,1,0,0],
            nodes_modes=["BRANCH_LEQ","LEAF","BRANCH_LEQ","LEAF","LEAF","BRANCH_LEQ","LEAF","LEAF"],
            nodes_values=[-0.5,0.0,0.25,0.0,0.0,0.0,0.0,0.0],
            nodes_truenodeids=[1,0,3,0,0,1,0,0], nodes_falsenodeids=[2,0,4,0,0,2,0,0],
            target_treeids=[0,0,0,1,1], target_nodeids=[1,3,4,1,2], target_ids=[0,0,0,0,0],
            target_weights=[1.0,2.0,4.0,8.0,16.0]>(x) }""",
        [normal(20, 3)],
    ),
]

if __name__ == "__main__":
    command, out = sys.argv[1], Path(sys.argv[2])
    for each in CASES:
        folder = out / each.name
        if not folder.exists():
            write(out, each)
            subprocess.run([command, folder / "model.onnx", "-o", folder / "model.smelt"], check=True)
