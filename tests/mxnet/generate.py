"""Writes tests/mxnet/fixtures: small symbols and weights, with MXNet's own results.

Run it with mxnet 1.9.1 and numpy below 1.24. In NAME.npz, run i has the inputs xI_0, xI_1... and
the outputs yI_0, yI_1... Each line of cases.txt is a name and its values for --input.
"""

from __future__ import annotations

import json
import multiprocessing
import os
import pathlib
from collections.abc import Callable

import mxnet as mx
import numpy as np
from models import Case, bert, normal, predict, symbol_of, tagger, whole, with_weights
from mxnet import sym as F
from mxnet.gluon import rnn
from mxnet.gluon.model_zoo.vision import BasicBlockV1, ResNetV1

FIXTURES = pathlib.Path(__file__).parent / "fixtures"
x, y, index = F.var("x"), F.var("y"), F.var("index")


def group(
    heads: list[mx.sym.Symbol],
    inputs: Callable[..., dict[str, np.ndarray]],
    sizes: list[tuple[int, ...]],
    *specs: str,
) -> Case:
    return with_weights(Case(F.Group(heads), inputs, sizes, list(specs)))


def halves(*shape: int) -> np.ndarray:
    """Has ties, zeros and halves."""
    return whole(-6, 7, *shape) / 2


def unary() -> Case:
    anywhere = """abs sign round rint ceil floor trunc fix square cbrt exp expm1 sin cos arctan
        sinh cosh tanh arcsinh degrees radians sigmoid relu softsign erf negative logical_not
        hard_sigmoid zeros_like ones_like identity BlockGrad MakeLoss make_loss"""
    positive = "sqrt rsqrt rcbrt log log2 log10 log1p reciprocal arccosh"
    heads = [getattr(F, name)(x) for name in anywhere.split()]
    heads += [getattr(F, name)(F.abs(x) + 1) for name in positive.split()]
    heads += [getattr(F, name)(x / 4) for name in "tan arcsin arccos arctanh".split()]
    heads += [F.Activation(x, kind) for kind in "relu sigmoid tanh softrelu softsign".split()]
    heads += [F.LeakyReLU(x, act_type=kind) for kind in "leaky elu selu gelu prelu".split()]
    heads += [
        F.clip(x, -1, 0.5),
        F.smooth_l1(x, scalar=0.8),
        F.Dropout(x),
        F.cast(x, "int32"),
        F.amp_cast(x, "float16"),
        F.amp_multicast(x, F.cast(x, "float16"), num_outputs=2),
        F.amp_cast(F.cast(x, "int32"), "float16"),
        F.amp_cast(F.cast(x, "float64"), "float16"),
        F.amp_multicast(
            x, F.cast(x, "float64"), F.cast(x, "float16"), num_outputs=3, cast_narrow=True
        ),
        F.add_n(x, x * x, x),
        F.contrib.div_sqrt_dim(x),
    ]
    return group(heads, lambda n, m: {"x": halves(n, 3, m)}, [(2, 4), (1, 1)], "x=f32[?,3,?]")


def binary() -> Case:
    names = """add sub mul mod maximum minimum hypot equal not_equal greater greater_equal lesser
        lesser_equal logical_and logical_or logical_xor"""
    row, integers = F.slice_axis(y, 0, 0, 1), F.cast(x * 2, "int32")
    heads = [getattr(F, f"broadcast_{name}")(x, row) for name in names.split()]
    heads += [F.broadcast_div(x, row + 4), F.broadcast_power(x + 4, row)]
    heads += [x + y, x - y, x * y, x / (y + 4), (x + 4) ** y, x % y, x > y, x <= y, x == y]
    heads += [x + 1.5, x - 2, 2 - x, x * 3, x / 4, 4 / (x + 4), x**2, F.pow(2, x), x % 2, 5 % x]
    heads += [x > 0.5, x >= 0.5, x < 0.5, x <= 0.5, x == 0.5, x != 0.5]
    heads += [F.maximum(x, y), F.minimum(x, y), F.maximum(x, 1), F.minimum(x, 1), F.hypot(x, 2)]
    heads += [integers / 4, integers % -4, integers > 1, integers * 3]

    def inputs(n: int, m: int) -> dict[str, np.ndarray]:
        return {"x": halves(n, m), "y": halves(n, m)}

    return group(heads, inputs, [(3, 4), (1, 1)], "x=f32[?,?]", "y=f32[?,?]")


def reshape() -> Case:
    shapes = [(0, -1), (-1, 0, 1), (0, -2), (-2, 1), (-3, -2), (0, -3), (0, -4, 2, -1, -2)]
    shapes += [(0, -4, -1, 3, 0), (-4, 1, -1, -3), (2, -1)]
    heads = [F.reshape(x, shape) for shape in shapes]
    heads += [F.reshape(x, (-1, 0), reverse=True), F.reshape(x, (-3, 0), reverse=True)]
    numpy_shapes = [(-2, -1), (-5, -4), (-2, -6, 2, -1, -2), (-4,)]
    reshape_like_numpy = mx.sym.npx.reshape
    heads += [reshape_like_numpy(x.as_np_ndarray(), s).as_nd_ndarray() for s in numpy_shapes]
    column = F.expand_dims(x, -1)
    heads += [
        reshape_like_numpy(column.as_np_ndarray(), (-2, -2, -2, -3)).as_nd_ndarray(),
        F.reshape(x, target_shape=(0, 2, 0), keep_highest=True),
        F.flatten(x),
        column,
        F.squeeze(column, 3),
        F.reshape_like(x, F.transpose(x)),
        F.reshape_like(x, F.flatten(x), lhs_begin=1, lhs_end=3, rhs_begin=1, rhs_end=2),
        F.broadcast_to(column, (0, 0, 0, 2)),
        F.broadcast_axis(column, 3, 2),
        F.broadcast_like(F.mean(x, 1, keepdims=True), x),
        F.broadcast_like(column, x, lhs_axes=(3,), rhs_axes=(0,)),
        F.depth_to_space(F.concat(column, column * 2), 2),
        F.space_to_depth(F.reshape(F.concat(x, -x, dim=2), (0, 1, 6, -1)), 2),
        F.shape_array(x),
        F.size_array(x),
    ]
    return group(heads, lambda n, m: {"x": halves(n, 6, m)}, [(2, 3), (1, 1)], "x=f32[?,6,?]")


def layout() -> Case:
    widths = (0, 0, 0, 0, 1, 2, 2, 1)
    small = F.slice(x, (None, None, 1, 1), (None, None, None, -1))
    heads = [F.pad(x, mode, widths, 1.5) for mode in ("constant", "edge", "reflect")]
    heads += [
        F.transpose(x),
        F.transpose(x, (0, 2, 3, 1)),
        F.swapaxes(x, 1, 3),
        F.concat(x, -x),
        F.stack(x, -x, axis=-1),
        F.split(x, 2),
        F.split(x, 2, squeeze_axis=True),
        F.split_v2(x, (1, 2), axis=2),
        F.split_v2(x, 2, axis=1),
        small,
        F.slice(x, (None, 1, -1, 2), (None, None, 0, None), (-1, None, -1, -2)),
        F.slice_axis(x, -1, -3, -1),
        F.slice_like(x, small),
        F.slice_like(x, small, axes=(-1,)),
        F.Crop(x, offset=(1, 0), h_w=(2, 2)),
        F.Crop(x, small, center_crop=True),
        F.reverse(x, (0, 3)),
        F.tile(small, (2, 1, 1, 1, 2)),
        F.repeat(small, 2),
        F.repeat(small, 2, axis=-2),
    ]
    sizes: list[tuple[int, ...]] = [(2, 3, 4), (1, 4, 3)]
    return group(heads, lambda n, h, w: {"x": halves(n, 2, h, w)}, sizes, "x=f32[?,2,?,?]")


def reduction() -> Case:
    heads = [getattr(F, name)(x, 1) for name in "sum mean prod max min nansum nanprod".split()]
    matrix, other = F.flatten(x), F.swapaxes(x, 1, 2)
    heads += [
        F.sum(x),
        F.mean(x, (0, -1), keepdims=True),
        F.max(x, 1, exclude=True),
        F.norm(x),
        F.norm(x, 1, (0, 2), keepdims=True),
        F.argmax(x, 1),
        F.argmin(x, -1, keepdims=True),
        F.argmax_channel(matrix),
        F.sort(x),
        F.sort(x, 1, is_ascend=False),
        F.argsort(x, 0, dtype="int32"),
        F.topk(x),
        F.topk(x, 1, 2, "both", is_ascend=True),
        F.topk(x, 1, 2, "mask"),
        F.topk(x, None, 2, "value"),
        F.cumsum(x, 1),
        F.dot(matrix, matrix, transpose_b=True),
        F.dot(x, x, transpose_a=True),
        F.dot(x, x, transpose_b=True),
        F.dot(F.reshape(x, -1), F.reshape(x, -1)),
        F.batch_dot(x, other),
        F.batch_dot(x, x, transpose_a=True),
        F.linalg.gemm2(x, x, transpose_b=True, alpha=0.5),
        F.linalg.gemm(x, other, F.batch_dot(x, other), beta=2),
    ]
    return group(heads, lambda n, m: {"x": normal(n, 3, m)}, [(2, 2), (1, 3)], "x=f32[?,3,?]")


def indexing() -> Case:
    column = F.slice_axis(index, 1, 0, 1).reshape(-1)
    inside = F.clip(index, 0, 2)
    heads = [
        F.Embedding(index, input_dim=4, output_dim=2),
        F.take(x, index),
        F.take(x, index, axis=1, mode="wrap"),
        F.pick(x, column),
        F.pick(x, column, 1, keepdims=True, mode="wrap"),
        F.batch_take(x, F.cast(column, "int32")),
        F.gather_nd(F.transpose(x), F.stack(inside, inside * 0)),
        F.one_hot(index, 3, on_value=2, off_value=-1, dtype="int32"),
        F.where(x > 0, x, x * 2),
        F.where(column, x, x * 2),
        F.zeros((2, 1)),
        F.ones(2, "int32"),
        F.full((1, 2), 2.5),
        F.arange(3),
        F.arange(1, 3, 0.5, repeat=2),
        F.eye(2, 3, 1),
        F.contrib.arange_like(x, start=1, step=0.5),
        F.contrib.arange_like(x, axis=0),
    ]

    def inputs(n: int, m: int) -> dict[str, np.ndarray]:
        return {"index": whole(-2, 6, n, m), "x": halves(n, 3)}

    return group(heads, inputs, [(4, 2), (1, 3)], "x=f32[n,3]", "index=f32[n,?]")


def layer() -> Case:
    pooled = F.mean(x, (2, 3))
    heads = [
        F.FullyConnected(F.mean(x, 2), num_hidden=2),
        F.FullyConnected(x, num_hidden=2, flatten=False, no_bias=True),
        F.BatchNorm(x),
        F.BatchNorm(x, axis=-1, fix_gamma=False, eps=0.1),
        F.LayerNorm(x),
        F.LayerNorm(x, axis=1),
        F.InstanceNorm(x),
        F.GroupNorm(x, num_groups=2),
        F.LRN(x, nsize=3, alpha=0.5),
        *(F.L2Normalization(x, mode=mode) for mode in ("instance", "channel", "spatial")),
        F.softmax(x, axis=1, temperature=2),
        F.log_softmax(x),
        F.softmin(x),
        F.SoftmaxActivation(x),
        F.SoftmaxActivation(x, "channel"),
        F.SoftmaxOutput(F.mean(x, 3)),
        F.SoftmaxOutput(x, multi_output=True),
        F.SoftmaxOutput(x, preserve_shape=True),
        F.LinearRegressionOutput(pooled),
        F.LogisticRegressionOutput(pooled),
        F.MAERegressionOutput(pooled),
        F.SVMOutput(pooled),
    ]
    return group(heads, lambda n, h: {"x": normal(n, 4, h, 2)}, [(2, 2), (1, 3)], "x=f32[?,4,?,2]")


def spatial() -> Case:
    window = {"kernel": (3, 2), "stride": (2, 3), "pad": (1, 1)}
    heads = [
        F.Pooling(x, pool_type=kind, pooling_convention=convention, p_value=2, **window)
        for kind in ("max", "avg", "sum", "lp")
        for convention in ("valid", "full")
    ]
    full = {"kernel": (3, 3), "stride": (2, 2), "pooling_convention": "full"}
    line, small = F.mean(x, 3), F.Pooling(x, kernel=(2, 2), stride=(2, 2))
    resize = F.contrib.BilinearResize2D
    heads += [
        F.Pooling(x, **full),
        F.Pooling(x, pool_type="avg", pad=(1, 1), count_include_pad=False, **full),
        F.Pooling(x, pool_type="avg", kernel=(2, 2), stride=(2, 2), pooling_convention="full"),
        F.Pooling(x, pool_type="avg", count_include_pad=False, **window),
        F.Pooling(F.transpose(x, (0, 2, 3, 1)), layout="NHWC", **window),
        F.Pooling(line, kernel=(2,)),
        *(F.Pooling(x, pool_type=kind, global_pool=True) for kind in ("max", "avg", "sum")),
        F.Convolution(x, num_filter=2, **window),
        F.Convolution(x, kernel=(2, 2), dilate=(2, 1), num_filter=2, num_group=2, no_bias=True),
        F.Convolution(line, kernel=(2,), num_filter=1),
        F.Convolution(F.expand_dims(small, 2), kernel=(1, 2, 1), num_filter=1),
        F.Deconvolution(small, num_filter=1, adj=(1, 0), **window),
        F.Deconvolution(line, kernel=(2,), num_filter=2, num_group=2, no_bias=False),
        F.Deconvolution(small, kernel=(3, 3), stride=(2, 2), target_shape=(4, 3), num_filter=1),
        F.contrib.AdaptiveAvgPooling2D(x, (2, 3)),
        F.contrib.AdaptiveAvgPooling2D(x, 1),
        F.UpSampling(small, scale=2, sample_type="nearest"),
        F.UpSampling(small, -small, scale=2, sample_type="nearest", multi_input_mode="sum"),
        F.UpSampling(small, scale=2, sample_type="bilinear", num_filter=2),
        resize(x, height=3, width=4),
        resize(small, scale_height=1.5, scale_width=1.7),
        resize(small, scale_height=2, scale_width=2, mode="odd_scale"),
        resize(small, x, mode="like", align_corners=False),
        resize(small, mode="to_odd_up"),
        F.BilinearSampler(x, small / 2),
    ]
    sizes: list[tuple[int, ...]] = [(1, 6, 7), (2, 5, 4)]
    return group(heads, lambda n, h, w: {"x": normal(n, 2, h, w)}, sizes, "x=f32[?,2,?,?]")


def sequence() -> Case:
    lengths, state = F.var("lengths"), F.var("state")
    by_length = {"sequence_length": lengths, "use_sequence_length": True}
    options = {"state_size": 2, "num_layers": 1, "state_outputs": True}
    scores = F.contrib.interleaved_matmul_encdec_qk(F.slice_axis(x, 2, 0, 2), x, heads=2)
    unrolled, _ = mx.rnn.LSTMCell(2).unroll(2, [F.mean(x, 0), F.max(x, 0)], merge_outputs=True)
    heads = [
        F.SequenceMask(x, value=-1, **by_length),
        F.SequenceMask(F.swapaxes(x, 0, 1), axis=1, **by_length),
        F.SequenceLast(x),
        F.SequenceLast(x, **by_length),
        F.SequenceReverse(x),
        F.SequenceReverse(x, **by_length),
        *(F.RNN(x, state=state, mode=m, **options) for m in ("rnn_relu", "rnn_tanh", "gru")),
        F.RNN(x, state=state, state_cell=-state, mode="lstm", **options),
        scores,
        F.contrib.interleaved_matmul_encdec_valatt(x, scores, heads=2),
        unrolled,
    ]

    def inputs(t: int, n: int) -> dict[str, np.ndarray]:
        return {"x": normal(t, n, 4), "lengths": whole(1, t + 1, n), "state": normal(1, n, 2)}

    specs = ("x=f32[?,?,4]", "lengths=f32[?]", "state=f32[1,?,2]")
    return group(heads, inputs, [(4, 3), (1, 1)], *specs)


def detection() -> Case:
    found, regions = F.var("found"), F.var("regions")
    boxes = F.slice_axis(found, 2, 2, 6)
    nms, align = F.contrib.box_nms, F.contrib.ROIAlign
    heads = [
        nms(found, overlap_thresh=0.2),
        nms(found, overlap_thresh=0.1, valid_thresh=0.2, topk=4, id_index=0, background_id=0),
        nms(found, id_index=0, force_suppress=True, in_format="center"),
        F.contrib.box_iou(boxes, F.mean(boxes, 0)),
        F.contrib.box_decode(boxes / 4, F.mean(boxes, 0, keepdims=True), 0.1, 0.2, 0.3, 0.4, 0.3),
        F.contrib.box_decode(boxes / 4, F.mean(boxes, 0, keepdims=True), format="corner"),
        align(x, regions, (2, 3), 0.5),
        align(x, regions, (2, 2), 0.5, sample_ratio=2, aligned=True),
        F.ROIPooling(x, regions, (2, 3), 0.5),
    ]

    def corners(scale: float, *shape: int) -> np.ndarray:
        low = np.random.uniform(0, scale, (*shape, 2))
        return np.concatenate([low, low + np.random.uniform(0.5, 2, low.shape) * scale], -1)

    def inputs(n: int, m: int, side: int) -> dict[str, np.ndarray]:
        fields = [whole(0, 3, n, m, 1), np.random.uniform(-0.1, 1, (n, m, 1)), corners(2, n, m)]
        return {
            "found": np.concatenate(fields, -1).astype(np.float32),
            "x": normal(n, 2, side, side + 1),
            "regions": np.hstack([whole(0, n, m, 1), corners(side, m)]).astype(np.float32),
        }

    specs = ("found=f32[?,?,6]", "x=f32[?,2,?,?]", "regions=f32[?,5]")
    return group(heads, inputs, [(2, 7, 5), (1, 3, 8)], *specs)


def chance() -> Case:
    """Gives only what does not depend on the draws."""
    certain = F.one_hot(F.argmax(x, 1), 3)
    draws = [
        F.random.uniform(2, 3, (2, 2)),
        F.random.uniform_like(x, low=2, high=3),
        F.random.normal(2.5, 0.01, (2, 2)),
        F.random.normal_like(x, loc=2.5, scale=0.01),
    ]
    heads = [(draw >= 2) * (draw <= 3) for draw in draws]
    heads += [F.sample_multinomial(certain), F.sample_multinomial(certain, 2, get_prob=True)]
    return group(heads, lambda n: {"x": normal(n, 3)}, [(4,), (1,)], "x=f32[?,3]")


def defaults() -> Case:
    """Operators without their optional attributes, on few axes and on integers."""
    vector, integers = F.mean(x, (0, 2, 3)), F.cast(F.abs(x) * 2 + 1, "int32")
    heads = [getattr(F, name)(integers) for name in "sqrt log sigmoid smooth_l1".split()]
    heads += [
        F.SoftmaxOutput(x),
        F.SoftmaxOutput(vector),
        F.SoftmaxOutput(F.cast(x, "float64")),
        F.L2Normalization(vector),
        F.smooth_l1(x),
        F.LeakyReLU(x, act_type="rrelu")[0],
        F.LRN(x * 9, nsize=3),
        F.InstanceNorm(x / 100),
        F.split_v2(x, 2, axis=1),
        F.clip(integers, 1.5, 4.5),
    ]
    return group(heads, lambda n, h: {"x": halves(n, 3, h, 2)}, [(2, 2), (1, 3)], "x=f32[?,3,?,2]")


def resnet() -> Case:
    def inputs(n: int, h: int, w: int) -> dict[str, np.ndarray]:
        return {"data": halves(n, 3, h, w)}

    net = ResNetV1(BasicBlockV1, [1, 1], [2, 2, 4], classes=3)
    symbol = F.SoftmaxOutput(symbol_of(net, inputs(1, 8, 8)), name="softmax")
    sizes: list[tuple[int, ...]] = [(2, 16, 12), (1, 9, 21), (3, 5, 5)]
    return with_weights(Case(symbol, inputs, sizes, ["data=f32[?,?,?,?]"]))


CASES: dict[str, Callable[[], Case]] = {
    make.__name__: make
    for make in (unary, binary, reshape, layout, reduction, indexing, layer, spatial)
    + (sequence, detection, chance, resnet, bert, defaults)
} | {"lstm": tagger, "gru": lambda: tagger(rnn.GRU)}


def save(name: str, case: Case) -> None:
    graph = json.loads(case.symbol.tojson(remove_amp_cast=False))
    nodes = ",\n".join(json.dumps(node) for node in graph.pop("nodes"))
    text = f'{{"nodes": [\n{nodes}\n],\n{json.dumps(graph)[1:]}\n'
    (FIXTURES / f"{name}-symbol.json").write_text(text)
    if case.weights:
        mx.nd.save(str(FIXTURES / f"{name}-0000.params"), case.weights)
    arrays: dict[str, np.ndarray] = {}
    for run, size in enumerate(case.sizes):
        inputs = case.inputs(*size)
        ordered = [inputs[each] for each in case.symbol.list_arguments() if each in inputs]
        arrays |= {f"x{run}_{i}": array for i, array in enumerate(ordered)}
        arrays |= {f"y{run}_{i}": array for i, array in enumerate(predict(case, inputs))}
    np.savez_compressed(FIXTURES / f"{name}.npz", **arrays)


def write(names: list[str], with_mkldnn: bool) -> list[str]:
    os.environ["MXNET_MKLDNN_ENABLED"] = str(int(with_mkldnn))  # Read once in each process.
    os.environ["MXNET_STORAGE_FALLBACK_LOG_VERBOSE"] = os.environ["MXNET_SUBGRAPH_VERBOSE"] = "0"
    lines = []
    for name in names:
        np.random.seed(0)
        case = CASES[name]()
        save(name, case)
        lines.append(" ".join([name, *case.specs]) + "\n")
    return lines


def main() -> None:
    FIXTURES.mkdir(exist_ok=True)
    # MXNet's own kernels are the reference, but RNN fails with MKLDNN switched off, and
    # SoftmaxOutput has another default with it, as users have it.
    stock = ["sequence", "lstm", "gru", "defaults"]
    jobs = [([name for name in CASES if name not in stock], False), (stock, True)]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        results = pool.starmap(write, jobs, chunksize=1)
    (FIXTURES / "cases.txt").write_text("".join(line for lines in results for line in lines))


if __name__ == "__main__":
    main()
