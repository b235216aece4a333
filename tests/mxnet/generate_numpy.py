"""Writes tests/mxnet/fixtures/numpy1 or numpy2: Gluon blocks that use the NumPy interface.

Run it once with mxnet 1.9.1 and once with 2.0.0b1, with numpy below 1.24. The two save the same
code under other operators and attributes. The files are as in generate.py.
"""

from __future__ import annotations

import json
import pathlib
import tempfile
from collections.abc import Callable
from typing import Any

import mxnet as mx
import numpy
from mxnet.gluon import HybridBlock, nn, rnn

IS_MXNET2 = mx.__version__.startswith("2")
FIXTURES = pathlib.Path(__file__).parent / "fixtures" / ("numpy2" if IS_MXNET2 else "numpy1")
SHAPES = [(2, 3, 4), (3, 3, 2)]

# Is given the modules np and npx, then x, which has ties, zeros and halves, and y, which has none.
Formulas = Callable[[Any, Any, Any, Any], list[Any]]


def arithmetic(np: Any, npx: Any, x: Any, y: Any) -> list[Any]:
    i, mask, half = (x * 2).astype("int32"), x > 0, x.astype("float16")
    heads = [x - y[:, :1], x / (y + 9), x % x, (x + 4) ** y, 2 - x, 4 / (x + 4), 5 % x, -x, 2**x]
    heads += [i + 2, i + 2.5, i / 2, i / (i + 9), i % -4, i + x, half + i, half * y.sum()]
    heads += [mask * x, mask + mask, mask * 2, 1 - mask, x >= y, x < 0.5, i > 1.5, i == 1.5]
    heads += [np.maximum(i, 1.5), np.hypot(x, y), np.arctan2(2, x), np.copysign(x, y)]
    heads += [np.ldexp(x, y), np.bitwise_and(i, i + 3), np.bitwise_xor(mask, y > 0), np.invert(i)]
    if IS_MXNET2:
        heads += [
            x // (y + 9),
            i // (i - 9),
            np.fmod(i, 4),
            np.fmax(np.log(x), y),
            np.logaddexp(x, y),
        ]
        heads += [np.logical_and(x, y > 0), np.logical_xor(x, 1), i >= x]
    return heads


def functions(np: Any, npx: Any, x: Any, y: Any) -> list[Any]:
    anywhere = "abs sign ceil floor fix rint around square cbrt exp sin tanh degrees logical_not"
    i, special = (x * 2).astype("int32"), np.log(x)
    heads = [getattr(np, name)(x) for name in anywhere.split()]
    heads += [getattr(np, name)(special) for name in "isnan isinf isneginf isfinite".split()]
    heads += [np.nan_to_num(special, nan=2, neginf=-5), np.around(y, 1), np.sqrt(i + 9)]
    heads += [np.clip(x, None, 0.5), np.clip(i, 0, None), npx.relu(x), npx.sigmoid(x)]
    heads += [npx.erfinv(x / 4), npx.gammaln(x + 4)]
    if IS_MXNET2:
        heads += [npx.masked_softmax(x, y[:, :1] > 0, axis=1, temperature=2)]
        heads += [npx.masked_log_softmax(x, y > 0), npx.round_ste(x), npx.norm(x)]
    return heads


def reductions(np: Any, npx: Any, x: Any, y: Any) -> list[Any]:
    i, mask, norm = (x * 2).astype("int32"), x > 0, np.linalg.norm
    heads = [x.sum(), np.sum(x, (0, -1), keepdims=True), np.sum(x, ()), np.sum(mask, 1)]
    heads += [np.sum(x, 1, dtype="int32"), np.mean(i, 1), x.mean(), np.prod(i, 1), x.max(axis=1)]
    heads += [np.min(x), np.std(x, 1, ddof=1), np.var(x, (1, 2), keepdims=True), np.all(x, 1)]
    heads += [np.any(mask), np.argmax(y), np.argmin(x, -1), np.cumsum(mask, 1), np.argsort(x, 1)]
    heads += [*np.average(x, 1, y * y, returned=True), np.average(x, 1, np.arange(1, 4))]
    heads += [norm(x), norm(x, 3, 1), norm(x, "inf", 1), norm(x, "fro", (1, 2))]
    heads += [np.diff(x, 2, 1), np.trace(x, 1, 1, 2), np.dot(x, np.swapaxes(y, 1, 2))]
    heads += [np.dot(x, y[0, 0]), np.matmul(x, y[0].T), np.tensordot(x, y[0], 2), np.inner(x, y)]
    heads += [np.einsum("bij,bkj->bik", x, y), np.einsum("...j,...j", x, y)]
    if IS_MXNET2:
        heads += [np.kron(x[0], y[0]), np.cross(x, y, axis=1)]
    return heads


def layout(np: Any, npx: Any, x: Any, y: Any) -> list[Any]:
    widths = ((1, 0), (2, 4), (0, 0))
    heads = [x.reshape(-1), x.T, np.moveaxis(x, (0, 1), (2, 0)), np.squeeze(x[:, :1], 1)]
    heads += [np.broadcast_to(x[:, :1], (2, -2, 2, -2)), np.atleast_3d(x[0]), x[:, ::2, ::-1]]
    heads += [np.concatenate([x, y], -1), np.stack([x, y], -1), np.vstack([x[0, 0], y[0, 0]])]
    # MXNet forgets the shapes of the arrays that some of these join, so they get their own.
    heads += [np.hstack([x * 2, y * 2]), np.dstack([x[1], y[1]])]
    heads += [np.flip(x), np.roll(x, 1), np.roll(x, 1, (0, 2))]
    heads += [*np.array_split(x, 2, 1), *np.hsplit(x, (1,))]
    heads += [np.rot90(x, 3, (2, 1)), np.repeat(x, 2, 1), np.tril(x, -1), np.diag(x[0], -1)]
    heads += [np.pad(x, widths, mode) for mode in "constant edge reflect symmetric".split()]
    heads += [np.pad(x, widths, "maximum"), np.diagonal(x)]
    if IS_MXNET2:
        heads += [np.rollaxis(x, 0, 2), np.repeat(x, [1, 0, 2], 1), np.triu(x, 1)]
    else:
        heads += [np.concatenate([x * 3, y * 3], None)]
    return heads


def selection(np: Any, npx: Any, x: Any, y: Any) -> list[Any]:
    i, mask, k = (x * 2).astype("int32"), x > 0, (y > 0).astype("int64")
    heads = [np.where(x[0, 0], x, y), np.where(mask, 1.5, y), np.where(mask, i, 2.5)]
    heads += [np.where(mask, 1, 0), npx.nonzero(mask), np.take(x[0, :, 0], k[0, 0, 0])]
    heads += [np.zeros((2, 0)), np.ones(()), np.full((1, 2), 2), np.full_like(i, 2.5)]
    heads += [np.arange(5, 0, -2, dtype="int64"), np.linspace(0.5, 1, 4, endpoint=False)]
    heads += [np.logspace(0, 1, 3), np.eye(2, 3, 1), np.identity(2), np.blackman(5)]
    heads += [np.random.uniform(x, x + 1) >= x, np.random.normal(2.5, 0.01, (2, 2)) > 2]
    heads += [npx.image.to_tensor((x * 2 + 6).astype("uint8"))]
    heads += [npx.image.normalize(np.swapaxes(x, 0, 1), mean=(0.1, 0.2, 0.3), std=2)]
    if IS_MXNET2:
        heads += [x[k - 1, k], np.tri(3, 2, -1), npx.index_add(x, k[0, :2], y[0, 0, :1])]
    else:
        heads += [np.indices((2, 3))]
    return heads


class NumpyBlock(HybridBlock):
    """Calls `compute` as each version of Gluon wants it."""

    def compute(self, np: Any, npx: Any, x: Any, y: Any) -> list[Any]:
        raise NotImplementedError

    if IS_MXNET2:

        def forward(self, x: Any, y: Any) -> list[Any]:
            return self.compute(mx.np, mx.npx, x, y)

    else:

        def hybrid_forward(self, F: Any, x: Any, y: Any) -> list[Any]:
            return self.compute(F.np, F.npx, x, y)


class Group(NumpyBlock):
    def __init__(self, formulas: Formulas) -> None:
        super().__init__()
        self.formulas = formulas

    def compute(self, np: Any, npx: Any, x: Any, y: Any) -> list[Any]:
        return self.formulas(np, npx, x, y)


class Encoder(NumpyBlock):
    """A convolution, causal attention and an LSTM, over [batch, 3, time]."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.HybridSequential()
        self.stem.add(nn.Conv1D(4, 3, padding=1), nn.BatchNorm(), nn.Swish(), nn.Dropout(0.5))
        self.qkv = nn.Dense(12, flatten=False)
        self.norm = nn.LayerNorm()
        self.lstm = rnn.LSTM(3, layout="NTC", input_size=4)

    def compute(self, np: Any, npx: Any, x: Any, y: Any) -> list[Any]:
        steps = np.swapaxes(self.stem(x), 1, 2)
        q, k, v = np.split(npx.reshape(self.qkv(steps), (-2, -2, 2, -1)), 3, axis=-1)
        time = npx.arange_like(steps, axis=1)
        visible = np.expand_dims(time, 1) >= time
        scores = np.where(visible, np.einsum("bqhd,bkhd->bhqk", q, k) / 2**0.5, -1e9)
        context = np.matmul(npx.softmax(scores), v.transpose((0, 2, 1, 3)))
        steps = self.norm(steps + npx.reshape(context.transpose((0, 2, 1, 3)), (-2, -2, -5)))
        state = np.expand_dims(y.mean(axis=2), 0)
        outputs, _ = self.lstm(steps, [state, state * 2])
        return [outputs, outputs[:, -1].argmax(axis=-1)]


def save(name: str, block: HybridBlock) -> None:
    numpy.random.seed(0)
    mx.random.seed(0)
    block.initialize(mx.init.Normal(0.5))
    block.hybridize()
    arrays: dict[str, numpy.ndarray] = {}
    for run, shape in enumerate(SHAPES):
        inputs = [numpy.random.randint(-6, 7, shape) / 2, numpy.random.standard_normal(shape)]
        given = [mx.np.array(each, dtype="float32") for each in inputs]
        arrays |= {f"x{run}_{i}": each.asnumpy() for i, each in enumerate(given)}
        arrays |= {f"y{run}_{i}": each.asnumpy() for i, each in enumerate(block(*given))}
    numpy.savez_compressed(FIXTURES / f"{name}.npz", **arrays)
    with tempfile.TemporaryDirectory() as folder:
        block.export(f"{folder}/net")
        graph = json.loads(pathlib.Path(folder, "net-symbol.json").read_text())
        if block.collect_params():
            weights = pathlib.Path(folder, "net-0000.params").read_bytes()
            (FIXTURES / f"{name}-0000.params").write_bytes(weights)
    nodes = ",\n".join(json.dumps(node) for node in graph.pop("nodes"))
    text = f'{{"nodes": [\n{nodes}\n],\n{json.dumps(graph)[1:]}\n'
    (FIXTURES / f"{name}-symbol.json").write_text(text)


def main() -> None:
    mx.npx.set_np()
    FIXTURES.mkdir(exist_ok=True)
    groups = [arithmetic, functions, reductions, layout, selection]
    blocks = {each.__name__: Group(each) for each in groups} | {"encoder": Encoder()}
    for name, block in blocks.items():
        save(name, block)
    specs = "data0=f32[n,3,m] data1=f32[n,3,m]"
    (FIXTURES / "cases.txt").write_text("".join(f"{name} {specs}\n" for name in blocks))


if __name__ == "__main__":
    main()
