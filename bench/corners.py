"""Writes single ops at the sizes that real models have, but no products or convolutions.

    python bench/corners.py OUT [REGEXP]

Each case is a folder for `bench/run`. Its dims are free wherever an exporter would leave them so.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from casewriter import Case, write

rng = np.random.default_rng(0)


def noise(*shape: int) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)


def below(limit: int, *shape: int) -> np.ndarray:
    return rng.integers(0, limit, shape)


def pixels(*shape: int) -> np.ndarray:
    return rng.integers(0, 256, shape, np.uint8)


def ints(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def floats(*values: float) -> np.ndarray:
    return np.array(values, np.float32)


def case(name: str, inputs: str, body: str, *feed: np.ndarray, **weights: np.ndarray) -> Case:
    """The body computes y. An input such as "x:N,3,H,W" has those dims, and the type of its array."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 20]> g() => (y) {{ {body} }}')
    for spec, array in zip(inputs.split(), feed, strict=True):
        port, dims = spec.split(":")
        shape = [int(d) if d.isdigit() else d for d in dims.split(",") if d]
        elem = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(port, elem, shape))
    model.graph.initializer.extend(numpy_helper.from_array(array, key) for key, array in weights.items())
    return Case(name, model, [feed], rtol=1e-3, atol=1e-3)


def transposes() -> Iterator[Case]:
    def permuted(name: str, dims: str, perm: str, x: np.ndarray) -> Case:
        return case(name, f"x:{dims}", f"y = Transpose<perm=[{perm}]>(x)", x)

    yield permuted("to_channels_last", "N,64,H,W", "0,2,3,1", noise(1, 64, 112, 112))
    yield permuted("to_channels_first", "N,H,W,96", "0,3,1,2", noise(1, 56, 56, 96))
    yield permuted("pixels_to_planes", "N,H,W,3", "0,3,1,2", noise(1, 480, 640, 3))
    yield permuted("bytes_to_pixels", "3,H,W", "1,2,0", pixels(3, 720, 1280))
    yield permuted("bytes_to_planes", "H,W,C", "2,0,1", pixels(720, 1280, 3))
    yield permuted("transpose_bytes", "A,B", "1,0", pixels(1500, 1000))
    yield permuted("transpose_halves", "N,A,B", "0,2,1", noise(4, 500, 384).astype(np.float16))
    yield permuted("transpose_int64", "A,B", "1,0", below(99, 600, 700))
    yield permuted("transpose_keys", "B,S,12,64", "0,2,3,1", noise(4, 128, 12, 64))
    yield permuted("transpose_detections", "N,84,K", "0,2,1", noise(1, 84, 8400))
    yield permuted("transpose_small_matrices", "N,7,7", "0,2,1", noise(10000, 7, 7))
    yield permuted("transpose_pairs", "2,N", "1,0", noise(2, 300000))
    yield case("pixel_shuffle", "x:N,64,H,W", 'y = DepthToSpace<blocksize=2,mode="CRD">(x)', noise(1, 64, 96, 96))
    yield case("pixel_shuffle_4", "x:N,48,H,W", 'y = DepthToSpace<blocksize=4,mode="CRD">(x)', noise(1, 48, 128, 128))
    yield case(
        "cut_into_patches",
        "x:N,3,224,224",
        "r = Reshape(x, s) y = Transpose<perm=[0,2,4,3,5,1]>(r)",
        noise(4, 3, 224, 224),
        s=ints(0, 3, 14, 16, 14, 16),
    )


def copies() -> Iterator[Case]:
    image, around = noise(1, 32, 128, 128), ints(0, 0, 1, 1, 0, 0, 1, 1)
    for mode in "constant", "edge", "wrap":
        yield case(f"pad_{mode}", "x:N,32,H,W", f'y = Pad<mode="{mode}">(x, p)', image, p=around)
    reflect = 'y = Pad<mode="reflect">(x, p)'
    yield case("pad_audio", "x:N,T", reflect, noise(1, 480000), p=ints(0, 200, 0, 200))
    yield case("pad_pixels", "x:N,H,W,3", "y = Pad(x, p)", pixels(1, 480, 640, 3), p=ints(0, 80, 8, 0, 0, 80, 8, 0))
    yield case("tile_rows", "x:N,C", "y = Tile(x, r)", noise(300, 256), r=ints(4, 2))
    yield case("tile_pairs", "x:N,2", "y = Tile(x, r)", noise(100000, 2), r=ints(1, 3))
    yield case("expand_last_axis", "x:N,1", "y = Expand(x, s)", noise(200000, 1), s=ints(1, 4))
    yield case("join_columns", "a:N,1 b:N,4", "y = Concat<axis=1>(a, b, a)", noise(100000, 1), noise(100000, 4))
    yield case("join_channels", "a:N,32,H,W", "y = Concat<axis=1>(a, a)", image)
    yield case("stack_pairs", "a:N,C,1", "n = Neg(a) y = Concat<axis=2>(n, a)", noise(4000, 64, 1))
    flip = {"a": ints(-1), "b": ints(-(10**9)), "c": ints(3)}
    yield case("flip_rows", "x:N,32,H,W", "y = Slice(x, a, b, c, a)", image, **flip)
    yield case("flip_colours", "x:N,H,W,3", "y = Slice(x, a, b, c, a)", pixels(1, 480, 640, 3), **flip)
    yield case("slice_boxes", "x:N,85", "y = Slice(x, a, b, c)", noise(25200, 85), a=ints(0), b=ints(4), c=ints(1))
    yield case("upper_triangle", "x:N,S,S", "y = Trilu(x)", noise(2, 512, 512))


def resizes() -> Iterator[Case]:
    def resized(name: str, attributes: str, x: np.ndarray, *sizes: int) -> Case:
        return case(name, f"x:N,{x.shape[1]},H,W", f'y = Resize<{attributes}>(x, "", "", s)', x, s=ints(*sizes))

    yield resized("resize_linear", 'mode="linear"', noise(1, 21, 64, 64), 1, 21, 256, 256)
    corners = 'mode="linear",coordinate_transformation_mode="align_corners"'
    yield resized("resize_corners", corners, noise(1, 128, 20, 20), 1, 128, 40, 40)
    yield resized("shrink_linear", 'mode="linear"', noise(1, 3, 720, 1280), 1, 3, 320, 320)
    yield resized("shrink_nearest", 'mode="nearest"', noise(1, 3, 720, 1280), 1, 3, 300, 300)
    yield resized("shrink_cubic_antialias", 'mode="cubic",antialias=1', noise(1, 3, 480, 640), 1, 3, 224, 224)
    yield resized("resize_mask", 'mode="nearest"', pixels(1, 8, 160, 160), 1, 8, 640, 640)
    scaled = 'y = Resize<mode="{}">(x, "", s)'.format
    yield case("resize_pixels", "x:N,H,W,3", scaled("nearest"), noise(1, 240, 320, 3), s=floats(1, 2, 2, 1))
    yield case("resize_signal", "x:N,64,T", scaled("nearest"), noise(1, 64, 2000), s=floats(1, 1, 8))
    grid = rng.uniform(-1, 1, (1, 256, 256, 2)).astype(np.float32)
    for mode in "linear", "nearest":
        warp = f'y = GridSample<mode="{mode}",padding_mode="border">(x, g)'
        yield case(f"warp_{mode}", "x:N,3,H,W g:N,P,Q,2", warp, noise(1, 3, 256, 256), grid)


def lookups() -> Iterator[Case]:
    yield case("embed", "i:B,S", "y = Gather(t, i)", below(5000, 8, 128), t=noise(5000, 384))
    yield case("embed_narrow", "i:B,S", "y = Gather(t, i)", below(50000, 4000, 26), t=noise(50000, 4))
    yield case("look_up_table", "i:N", "y = Gather(t, i)", below(256, 500000), t=noise(256))
    yield case("gather_boxes", "x:N,K i:M", "y = Gather(x, i)", noise(20000, 4), below(20000, 100000))
    along = "y = GatherElements<axis={}>(x, i)".format
    yield case("gather_down", "x:N,C i:K,C", along(0), noise(1000, 256), below(1000, 1000, 256))
    yield case("gather_labels", "x:N,C i:N,1", along(1), noise(100000, 10), below(10, 100000, 1))
    yield case("gather_points", "x:A,B i:K,2", "y = GatherND(x, i)", noise(300, 300), below(300, 200000, 2))
    scatter = 'y = ScatterElements<axis={},reduction="add">(x, i, u)'.format
    edges = np.repeat(below(2000, 8000, 1), 64, 1)
    yield case("scatter_messages", "x:N,64 i:E,64 u:E,64", scatter(0), noise(2000, 64), edges, noise(8000, 64))
    yield case("histogram", "x:N i:E u:E", scatter(0), noise(1000), below(1000, 300000), noise(300000))
    yield case("scatter_along", "x:N,C i:N,K u:N,K", scatter(1), noise(4000, 64), below(64, 4000, 8), noise(4000, 8))
    yield case("nonzero_of_mask", "x:N,H,W", "y = NonZero(x)", noise(4, 400, 400) > 1)


def reductions() -> Iterator[Case]:
    def reduced(name: str, op: str, dims: str, x: np.ndarray, *axes: int) -> Case:
        return case(name, f"x:{dims}", f"y = {op}(x, a)", x, a=ints(*axes))

    yield reduced("sum_of_three", "ReduceSum", "N,3", noise(300000, 3), 1)
    yield reduced("norm_of_short_rows", "ReduceL2", "N,D", noise(100000, 8), 1)
    yield reduced("max_of_classes", "ReduceMax", "N,80", noise(8400, 80), 1)
    yield reduced("mean_of_tokens", "ReduceMean", "B,S,384", noise(16, 128, 384), 1)
    yield reduced("max_of_points", "ReduceMax", "B,N,C", noise(1, 4096, 256), 1)
    yield reduced("sum_of_narrow_columns", "ReduceSum", "N,3", noise(300000, 3), 0)
    yield reduced("mean_of_channels", "ReduceMean", "N,C,H,W", noise(1, 256, 56, 56), 1)
    yield reduced("mean_of_each_channel", "ReduceMean", "N,C,H,W", noise(32, 128, 7, 7), 0, 2, 3)
    yield reduced("min_of_all", "ReduceMin", "N,C", noise(1000, 1000), 0, 1)
    yield case("argmax_of_ten", "x:N,10", "y = ArgMax<axis=1>(x)", noise(100000, 10))
    yield case("softmax_of_two", "x:N,C", "y = Softmax(x)", noise(200000, 2))
    yield case("softmax_of_bins", "x:N,16,4,K", "y = Softmax<axis=1>(x)", noise(1, 16, 4, 8400))
    yield case("normalise_short_rows", "x:N,12", "y = LayerNormalization(x, s)", noise(50000, 12), s=noise(12))
    yield case("scale_colours", "x:N,H,W,3", "y = Mul(x, s)", noise(1, 480, 640, 3), s=noise(3))
    yield case("cumsum_of_one_row", "x:N", "y = CumSum(x, a)", below(3, 500000), a=np.array(0))
    yield case("cumsum_down", "x:N,C", "y = CumSum(x, a)", noise(1000, 512), a=np.array(0))


def selections() -> Iterator[Case]:
    top = "y, i = TopK<axis={}>(x, k)".format
    yield case("sort", "x:N", top(0), noise(200000), k=ints(200000))
    yield case("sort_rows", "x:N,C", top(1), noise(2000, 100), k=ints(100))
    yield case("choose_experts", "x:N,E", top(1), noise(20000, 8), k=ints(2))
    yield case("best_proposals", "x:N,C", top(1), noise(1, 24000), k=ints(300))
    yield case("nearest_neighbours", "x:N,C", top(1), noise(1024, 1024), k=ints(20))
    yield case("best_of_columns", "x:N,C", top(0), noise(1000, 500), k=ints(5))
    yield case("unique_ids", "x:N", "y = Unique(x)", below(10**6, 100000))
    yield case("unique_rows", "x:N,3", "y = Unique<axis=0>(x)", below(20, 30000, 3))
    boxes = rng.uniform([0, 0, 5, 5], [640, 640, 60, 60], (1, 5000, 4)).astype(np.float32)
    suppress = "y = NonMaxSuppression<center_point_box=1>(b, s, m, o)"
    yield case("suppress_one_class", "b:1,N,4 s:1,1,N", suppress, boxes, noise(1, 1, 5000), m=ints(5000), o=floats(0.5))


def others() -> Iterator[Case]:
    image, matrix, volume = noise(1, 32, 128, 128), noise(1000, 500), noise(1, 8, 24, 32, 32)
    halve = "kernel_shape=[2,2],strides=[2,2]"
    yield case("pool_and_unpool", "x:N,32,H,W", f"p, i = MaxPool<{halve}>(x) y = MaxUnpool<{halve}>(p, i)", image)
    fold = "y = Col2Im<pads=[1,1,1,1]>(x, s, w)"
    yield case("fold_patches", "x:N,144,L", fold, noise(1, 144, 4096), s=ints(64, 64), w=ints(3, 3))
    reverse = "y = ReverseSequence(x, n)"
    yield case("reverse_sequences", "x:T,B,128 n:B", reverse, noise(200, 16, 128), 1 + below(200, 16))
    yield case("cumsum_backwards", "x:N,C", "y = CumSum<reverse=1,exclusive=1>(x, a)", matrix, a=np.array(1))
    yield case("hardmax", "x:N,C", "y = Hardmax(x)", matrix)
    yield case("argmin_down", "x:N,C", "y = ArgMin<axis=0>(x)", matrix)
    yield case("log_sum_exp_down", "x:N,C", "y = ReduceLogSumExp(x, a)", matrix, a=ints(0))
    yield case("softmax_down", "x:N,C", "y = Softmax<axis=0>(x)", matrix)
    yield case("normalise_channels", "x:N,32,H,W", "y = LpNormalization<axis=1>(x)", image)
    yield case("sum_of_outer_axes", "x:N,T,H,C", "y = ReduceSum(x, a)", noise(16, 100, 8, 64), a=ints(0, 2))
    yield case("sum_of_integers", "x:N,C", "y = ReduceSum(x, a)", below(9, 2000, 256), a=ints(1))
    yield case("max_of_bytes", "x:N,H,W", "y = ReduceMax(x, a)", pixels(8, 480, 640), a=ints(0))
    yield case("choose_by_mask", "m:N,C x:N,C", "y = Where(m, x, z)", matrix > 0, matrix, z=floats(0))
    yield case("compare_and_combine", "x:N,C", "g = Greater(x, z) y = Not(g)", matrix, z=floats(0))
    yield case("add_bytes", "x:N,H,W", "y = Add(x, x)", pixels(3, 480, 640))
    yield case("masks_combined", "a:N,C", "n = Not(a) y = Xor(n, a)", pixels(2000, 1000) > 99)
    yield case("floats_to_bytes", "x:N,32,H,W", "y = Cast<to=2>(x)", np.abs(image) * 40)
    yield case("quantise", "x:N,32,H,W", "y = QuantizeLinear(x, s)", image, s=np.array(0.02, np.float32))
    yield case("split_last_axis", "x:N,4", "y, b, c, d = Split<axis=1,num_outputs=4>(x)", noise(200000, 4))
    yield case("depth_to_space", "x:N,32,H,W", "y = DepthToSpace<blocksize=2>(x)", image)
    yield case(
        "every_other_sample", "x:N", "y = Slice(x, a, b, a, c)", noise(10**6), a=ints(0), b=ints(10**9), c=ints(2)
    )
    yield case("swap_rows", "x:N,S,8,4", "y = Transpose<perm=[0,2,1,3]>(x)", noise(8, 2000, 8, 4))
    yield case("reverse_axes", "x:A,B,C", "y = Transpose(x)", noise(100, 60, 80))
    yield case("pad_volume", "x:N,8,D,H,W", "y = Pad(x, p)", volume, p=ints(0, 0, 1, 1, 1, 0, 0, 1, 1, 1))
    yield case("pad_short_rows", "x:N,3", "y = Pad(x, p)", noise(200000, 3), p=ints(0, 0, 0, 1))
    yield case("pad_by_an_input", "x:N,32,H,W p:8", "y = Pad(x, p)", image, ints(0, 0, 1, 1, 0, 0, 2, 2))
    trilinear = 'y = Resize<mode="linear">(x, "", s)'
    yield case("resize_volume", "x:N,8,D,H,W", trilinear, volume, s=floats(1, 1, 2, 2, 2))
    grid = rng.uniform(-1, 1, (1, 64, 64, 2)).astype(np.float32)
    yield case("warp_cubic", "x:N,32,H,W g:N,P,Q,2", 'y = GridSample<mode="cubic">(x, g)', image, grid)
    yield case("affine_grid", "t:N,2,3", "y = AffineGrid(t, s)", noise(4, 2, 3), s=ints(4, 3, 256, 256))
    spectra = "y = STFT(x, h, w)"
    yield case("spectrogram", "x:N,T,1", spectra, noise(1, 48000, 1) / 20, h=np.array(160), w=noise(400))
    yield case("small_determinants", "x:N,3,3", "y = Det(x)", noise(20000, 3, 3))
    points = rng.permutation(90000)[:50000]
    places = np.stack([points // 300, points % 300], 1)
    yield case("scatter_points", "x:A,B i:K,2 u:K", "y = ScatterND(x, i, u)", noise(300, 300), places, noise(50000))
    yield case("compress_flat", "x:N m:N", "y = Compress(x, m)", noise(500000), noise(500000) > 0)


def doubles() -> Iterator[Case]:
    x = np.abs(rng.standard_normal(300000))
    for op in "Log", "Sin", "Sigmoid":
        yield case(f"{op.lower()}_double", "x:N", f"y = {op}(x)", x)
    yield case("pow_double", "x:N", "y = Pow(x, p)", x, p=np.array(1.7))
    yield case("pow_integer", "x:N", "y = Pow(x, p)", below(100, 300000), p=np.array(3))


def main() -> None:
    folder, pattern = Path(sys.argv[1]), "".join(sys.argv[2:3])
    for group in transposes, copies, resizes, lookups, reductions, selections, others, doubles:
        for made in group():
            if re.search(pattern, made.name):
                write(folder, made)


if __name__ == "__main__":
    main()
