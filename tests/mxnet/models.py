"""Sequence models in Gluon, and what the fixtures and the full-size check share."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import mxnet as mx
import numpy as np
from mxnet.gluon import HybridBlock, nn, rnn

VOCABULARY = 50


@dataclasses.dataclass
class Case:
    symbol: mx.sym.Symbol
    inputs: Callable[..., dict[str, np.ndarray]]
    sizes: list[tuple[int, ...]]
    specs: list[str]  # The values of --input.
    weights: dict[str, mx.nd.NDArray] = dataclasses.field(default_factory=dict)


def normal(*shape: int) -> np.ndarray:
    return np.random.standard_normal(shape).astype(np.float32)


def whole(low: int, high: int, *shape: int) -> np.ndarray:
    return np.random.randint(low, high, shape).astype(np.float32)


def draw(name: str, shape: tuple[int, ...]) -> mx.nd.NDArray:
    """A weight that has a say in the output, which the default ones and zeros do not."""
    if name.endswith(("gamma", "_var")):
        return mx.nd.array(np.random.uniform(0.7, 1.3, shape))
    fan_in = np.prod(shape[1:]) if len(shape) > 1 else 25
    return mx.nd.array(normal(*shape) / np.sqrt(fan_in))


def with_weights(case: Case) -> Case:
    """Draws every variable that is neither an input nor a label."""
    given = {name: array.shape for name, array in case.inputs(*case.sizes[0]).items()}
    arguments, _, states = case.symbol.infer_shape(**given)
    for kind, names, shapes in (
        ("arg", case.symbol.list_arguments(), arguments),
        ("aux", case.symbol.list_auxiliary_states(), states),
    ):
        for name, shape in zip(names, shapes, strict=True):
            if name not in given and not name.endswith("label"):
                case.weights[f"{kind}:{name}"] = draw(name, shape)
    return case


def predict(case: Case, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
    executor = case.symbol.simple_bind(
        mx.cpu(),
        grad_req="null",
        type_dict={name: array.dtype for name, array in inputs.items()},
        **{name: array.shape for name, array in inputs.items()},
    )
    for name, weight in case.weights.items():
        kind, _, bare = name.partition(":")
        (executor.arg_dict if kind == "arg" else executor.aux_dict)[bare][:] = weight
    for name, array in inputs.items():
        executor.arg_dict[name][:] = array
    return [output.asnumpy() for output in executor.forward(is_train=False)]


def symbol_of(block: HybridBlock, inputs: dict[str, np.ndarray]) -> mx.sym.Symbol:
    """The graph that `block.export` writes, with these names for its inputs."""
    block.initialize()
    block(*map(mx.nd.array, inputs.values()))  # Fixes the shapes of the weights.
    outputs = block(*map(mx.sym.var, inputs))
    return mx.sym.Group(outputs) if isinstance(outputs, tuple) else outputs


class Tagger(HybridBlock):
    """Leaves the initial states to Gluon, which makes them zeros of an unknown batch size."""

    def __init__(self, cell: type[HybridBlock], width: int) -> None:
        super().__init__()
        with self.name_scope():
            self.embed = nn.Embedding(VOCABULARY, width)
            self.layers = cell(width, 2, "NTC", bidirectional=True, input_size=width)
            self.head = nn.Dense(5, flatten=False)

    def hybrid_forward(self, F: Any, tokens: Any) -> Any:
        return F.log_softmax(self.head(self.layers(self.embed(tokens))))


class BertLayer(HybridBlock):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        with self.name_scope():
            self.qkv = nn.Dense(3 * width, flatten=False)
            self.project = nn.Dense(width, flatten=False)
            self.widen = nn.Dense(2 * width, flatten=False)
            self.narrow = nn.Dense(width, flatten=False)
            self.first_norm = nn.LayerNorm(epsilon=1e-12)
            self.second_norm = nn.LayerNorm(epsilon=1e-12)

    def hybrid_forward(self, F: Any, x: Any, lengths: Any) -> Any:
        qkv = self.qkv(x)
        scores = F.contrib.interleaved_matmul_selfatt_qk(qkv, heads=self.heads)
        each_head = F.broadcast_axis(F.expand_dims(lengths, 1), axis=1, size=self.heads)
        weights = F.softmax(scores, F.reshape(each_head, (-3, 0)), use_length=True)
        context = F.contrib.interleaved_matmul_selfatt_valatt(
            qkv, F.Dropout(weights, 0.1), heads=self.heads
        )
        x = self.first_norm(x + self.project(context))
        return self.second_norm(x + self.narrow(F.LeakyReLU(self.widen(x), act_type="gelu")))


class Bert(HybridBlock):
    def __init__(self, width: int, heads: int, depth: int, longest: int) -> None:
        super().__init__()
        with self.name_scope():
            self.words = nn.Embedding(VOCABULARY, width)
            self.segments = nn.Embedding(2, width)
            self.positions = nn.Embedding(longest, width)
            self.norm = nn.LayerNorm(epsilon=1e-12)
            self.layers = nn.HybridSequential()
            self.layers.add(*(BertLayer(width, heads) for _ in range(depth)))
            self.pooler = nn.Dense(width, "tanh")

    def hybrid_forward(self, F: Any, tokens: Any, segments: Any, lengths: Any) -> Any:
        x = F.swapaxes(self.words(tokens) + self.segments(segments), 0, 1)
        steps = F.contrib.arange_like(x, axis=0)
        x = self.norm(F.broadcast_add(x, F.expand_dims(self.positions(steps), 1)))
        each_step = F.broadcast_mul(
            F.reshape(lengths, (-1, 1)), F.ones_like(steps).reshape((1, -1))
        )
        for layer in self.layers:
            x = layer(x, F.cast(each_step, "int32"))
        x = F.swapaxes(F.SequenceMask(x, lengths, use_sequence_length=True), 0, 1)
        return x, self.pooler(F.slice(x, begin=(None, 0), end=(None, 1)))


SEQUENCES: list[tuple[int, ...]] = [(2, 7), (1, 1), (5, 19)]


def tagger(cell: type[HybridBlock] = rnn.LSTM, width: int = 4) -> Case:
    def inputs(batch: int, length: int) -> dict[str, np.ndarray]:
        return {"tokens": whole(0, VOCABULARY, batch, length)}

    symbol = symbol_of(Tagger(cell, width), inputs(2, 3))
    return with_weights(Case(symbol, inputs, SEQUENCES, ["tokens=f32[?,?]"]))


def bert(width: int = 8, heads: int = 2, depth: int = 1, longest: int = 32) -> Case:
    def inputs(batch: int, length: int) -> dict[str, np.ndarray]:
        return {
            "tokens": whole(0, VOCABULARY, batch, length),
            "segments": whole(0, 2, batch, length),
            "lengths": whole(1, length + 1, batch),
        }

    symbol = symbol_of(Bert(width, heads, depth, longest), inputs(2, 3))
    specs = ["tokens=f32[?,?]", "segments=f32[?,?]", "lengths=f32[?]"]
    return with_weights(Case(symbol, inputs, SEQUENCES, specs))
