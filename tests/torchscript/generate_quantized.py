"""Writes fixtures/quantized: small quantized archives, with PyTorch's own results.

Run it with torch 2.13 on x86-64. The files are as generate.py describes them. The tests allow no
neighbouring level, so the data must not round at a tie: pools average odd numbers of elements.
"""

import io
import struct
import warnings
import zipfile
from collections.abc import Callable
from typing import Any

import generate
import numpy as np
import torch
import torch.ao.nn.intrinsic as fused
import torch.ao.nn.quantized as nnq
import torch.ao.nn.quantized.dynamic as nnqd
from generate import Case, randn, scripted, traced
from torch import Tensor, nn
from torch.ao import quantization
from torch.ao.quantization import quantize_fx
from torch.nn import functional as F

FIXTURES = generate.FIXTURES / "quantized"
IMAGE = "f32[batch,2,height,width]"
SEQUENCE = "f32[batch,length,4]"


def images() -> list[tuple[Any, ...]]:
    return [(randn(2, 2, 6, 6),), (randn(1, 2, 6, 10),)]


def sequences() -> list[tuple[Any, ...]]:
    return [(randn(2, 3, 4),), (randn(1, 1, 4),), (randn(3, 5, 4),)]


def calibrated(body: nn.Module, sample: Tensor, qconfig: Any = None) -> nn.Module:
    model = quantization.QuantWrapper(body).eval()
    model.qconfig = qconfig or quantization.get_default_qconfig(torch.backends.quantized.engine)
    quantization.prepare(model, inplace=True)(sample)
    return quantization.convert(model)


def frozen(case: Case) -> Case:
    return Case(torch.jit.freeze(case.module.eval()), case.runs, case.flags)


def with_qnnpack(make: Callable[[], Case]) -> Callable[[], Case]:
    def made() -> Case:
        torch.backends.quantized.engine = "qnnpack"
        return make()

    return made


class Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = fused.ConvReLU2d(nn.Conv2d(2, 4, 3, padding=1), nn.ReLU())
        self.side = nn.Conv2d(4, 4, (3, 1), padding=(2, 0), dilation=(2, 1), groups=2, bias=False)
        self.norm, self.head = nn.BatchNorm2d(4), nn.Linear(8, 3)
        self.sum, self.join = nnq.FloatFunctional(), nnq.FloatFunctional()
        nn.init.normal_(self.norm.running_mean, std=0.2)

    def forward(self, x: Tensor) -> Tensor:
        y = F.max_pool2d(self.stem(x), 2)
        y = self.join.cat([y, self.sum.add_relu(y, self.norm(self.side(y)))], 1)
        return self.head(F.adaptive_avg_pool2d(y, 1).flatten(1))


def residual() -> nn.Module:
    return calibrated(Residual(), randn(8, 2, 6, 6))


class OtherLayers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.line = nn.Conv1d(2, 4, 3, stride=2, padding=1, padding_mode="reflect")
        self.back = nn.ConvTranspose1d(4, 2, 3, stride=2, padding=1, output_padding=1)
        self.volume = fused.ConvReLU3d(nn.Conv3d(1, 2, (1, 2, 2)), nn.ReLU())
        self.wider = nn.ConvTranspose2d(2, 4, 2, stride=(1, 2), groups=2)
        self.rows = fused.LinearReLU(nn.Linear(4, 3), nn.ReLU())

    def forward(self, x: Tensor) -> Tensor:
        y = self.back(self.line(x))
        y = self.volume(y.unsqueeze(1).unsqueeze(1)).squeeze(2)
        return self.rows(self.wider(y).permute(0, 2, 3, 1))


def other_layers() -> Case:
    model = calibrated(OtherLayers(), randn(8, 2, 6), quantization.default_qconfig)
    return scripted(model, [(randn(2, 2, 6),), (randn(1, 2, 3),)], "f32[batch,2,length]")


def float_layer() -> Case:
    """One layer is left out of quantization."""
    kept = nn.Conv2d(2, 2, 3)
    kept.qconfig = None
    body = nn.Sequential(quantization.DeQuantStub(), kept, quantization.QuantStub())
    return traced(calibrated(body, randn(8, 2, 6, 6)), images(), IMAGE)


def dead_channel() -> Case:
    """The scale of a channel without weights is so small that its bias does not fit an i32."""
    layer = nn.Conv2d(2, 2, 1)
    layer.weight.data[0], layer.bias.data[0] = 0, 30
    return traced(calibrated(nn.Sequential(layer), randn(8, 2, 6, 6)), images(), IMAGE)


class Functional(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv, self.norm = nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4)
        self.weight = nn.Parameter(randn(3, 4))

    def forward(self, x: Tensor) -> Tensor:
        y = F.relu(self.norm(self.conv(x)))
        y = y * torch.sigmoid(y) + y
        return F.linear(torch.sin(F.max_pool2d(y, 2).mean((2, 3))), self.weight)


def graph_mode() -> Case:
    sample, mapping = randn(8, 2, 6, 6), quantization.get_default_qconfig_mapping("x86")
    observed = quantize_fx.prepare_fx(Functional().eval(), mapping, (sample,))
    observed(sample)
    return scripted(quantize_fx.convert_fx(observed), images(), IMAGE)


class Operators(nn.Module):
    """Gives each result's codes, scale and zero point."""

    def __init__(self, signed: bool) -> None:
        super().__init__()
        self.dtype, self.zero = (torch.qint8, -9) if signed else (torch.quint8, 101)
        self.gain, self.shift, self.variance = randn(2), randn(2), torch.rand(2) + 0.5
        self.slopes = torch.quantize_per_tensor(torch.tensor([0.2, -0.3]), 0.0047, 70, self.dtype)

    def methods(self, q: Tensor, r: Tensor) -> list[Tensor]:
        changed, squashed = q.clone(), q.clone()
        changed[:, :1].relu_()
        F.hardsigmoid(squashed, inplace=True)
        return [
            q.transpose(1, 2).contiguous().view(q.size(0), -1),
            q.chunk(2, 1)[1].flip(2).repeat(1, 2, 1, 1),
            F.dropout(q.to("cpu"), 0.5, False),
            changed,
            squashed,
            F.relu6(q),
            F.hardtanh(q, -0.5, 1.2),
            q.clamp(min=0.3),
            F.leaky_relu(q, 0.23),
            F.threshold(q, 0.5, -1.0),
            F.gelu(q),
            q.sigmoid(),
            q.tanh(),
            F.max_pool2d(q, 3, 2, 1),
            F.avg_pool2d(q, 3, 2, 1),
            q[:, :, :3].mean(2),
            q.max(1)[0],
            F.pad(q, [1, 0, 0, 2], value=1.3),
            F.interpolate(q, scale_factor=2.0),
            F.interpolate(q, scale_factor=3.0, mode="bilinear"),
            torch.cat([q, r], 1),
        ]

    def functions(self, q: Tensor, r: Tensor) -> list[Tensor]:
        gain, shift = self.gain, self.shift
        return [
            torch.ops.quantized.add(q, r, 0.0531, 60),
            torch.ops.quantized.mul_relu(q, r, 0.0713, 20),
            torch.ops.quantized.add_scalar(q, 0.4),
            torch.ops.quantized.add_scalar(q, 7.0),
            torch.ops.quantized.add_scalar_relu(q, -6.1),
            torch.ops.quantized.mul_scalar(q, 0.3),
            torch.ops.quantized.mul_scalar_relu(q, -2.0),
            torch.ops.quantized.mul_scalar(q, 0.0),
            torch.ops.quantized.matmul(q, r.transpose(2, 3), 0.213, 70),
            torch.ops.quantized.hardswish(q, 0.0213, 20),
            torch.ops.quantized.elu(q, 0.0413, 80, 1.5),
            torch.ops.quantized.celu(q, 0.0413, 80, 1.5),
            torch.ops.quantized.leaky_relu(q, 0.2, False, 0.0313, 40),
            torch.ops.quantized.prelu(q, self.slopes, 0.0313, 40),
            torch.ops.quantized.sigmoid(q, 0.0053, 3),
            torch.ops.quantized.softmax(q, 1, 0.0053, 3),
            torch.ops.quantized.layer_norm(q.transpose(1, 3), [2], gain, shift, 0.3, 0.0313, 60),
            torch.ops.quantized.group_norm(q, 1, gain, shift, 1e-3, 0.0313, 60),
            torch.ops.quantized.instance_norm(q, gain, shift, 1e-3, 0.0313, 60),
            torch.ops.quantized.batch_norm2d_relu(
                q, gain, shift, shift, self.variance, 1e-3, 0.0313, 60
            ),
        ]

    def forward(self, x: Tensor) -> list[Tensor]:
        q = torch.quantize_per_tensor(x * 2, 0.0371, self.zero, self.dtype)
        r = torch.quantize_per_tensor(x.flip(3), 0.0239, self.zero + 7, self.dtype)
        results = [q > r]
        for y in self.methods(q, r) + self.functions(q, r):
            results += [y.int_repr(), torch.tensor([y.q_scale(), float(y.q_zero_point())])]
        return results


def operators(signed: bool) -> Case:
    return scripted(Operators(signed), [(randn(1, 2, 3, 4),), (randn(2, 2, 4, 3),)], IMAGE)


class Grids(nn.Module):
    """Scales by channel, and scales that only a run can tell."""

    def __init__(self) -> None:
        super().__init__()
        self.scales, self.zeros = torch.rand(4) / 50 + 0.01, torch.tensor([3, -8, 0, 20])
        self.table = torch.quantize_per_channel(
            randn(2, 4), self.scales, self.zeros, 1, torch.qint8
        )
        self.layer = calibrated(nn.Sequential(nn.Linear(4, 4)), randn(32, 4)).module

    def forward(self, x: Tensor) -> list[Tensor]:
        channels = torch.quantize_per_channel(x, self.scales, self.zeros, 2, torch.qint8)
        results = [channels.int_repr(), channels.dequantize(), x @ self.table.dequantize().t()]
        for values in [x, x.abs(), -x.abs(), x * 1e-4, x * 0, x.sign() * 0.7]:
            for q in [
                torch.quantize_per_tensor_dynamic(values, torch.quint8, True),
                torch.quantize_per_tensor_dynamic(values, torch.qint8, False),
            ]:
                results += [torch.tensor([q.q_scale() * 1000, float(q.q_zero_point())])]
        q = torch.quantize_per_tensor_dynamic(x, torch.quint8, True)
        if x.sum() > 0:
            q = q.tanh()
        for _ in range(x.size(1)):
            q = self.layer(q.relu())
        return results + [q.dequantize()]


class Perceptron(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = fused.LinearReLU(nn.Linear(4, 6), nn.ReLU())
        self.by_row, self.half_weights = nn.Linear(6, 5, bias=False), nn.Linear(5, 3)

    def forward(self, x: Tensor) -> Tensor:
        return self.half_weights(self.by_row(self.first(x)).mean(1))


def perceptron() -> Case:
    configs = {
        "first": quantization.default_dynamic_qconfig,
        "by_row": quantization.per_channel_dynamic_qconfig,
        "half_weights": quantization.float16_dynamic_qconfig,
    }
    return traced(quantization.quantize_dynamic(Perceptron(), configs), sequences(), SEQUENCE)


def dynamic_convolution() -> Case:
    layer = nn.Conv2d(2, 3, 3)
    dynamic = nnqd.Conv2d(2, 3, 3)
    weight = torch.quantize_per_tensor(layer.weight.data, 0.002, 0, torch.qint8)
    dynamic.set_weight_bias(weight, layer.bias.data)
    return traced(nn.Sequential(dynamic), images(), IMAGE)


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(4, 3, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(6, 2)

    def forward(self, x: Tensor) -> list[Tensor]:
        y, (hidden, memory) = self.lstm(x)
        z, last = self.gru(y.transpose(0, 1))
        return [y, hidden, memory, z, last]


def recurrent(dtype: torch.dtype) -> Case:
    return traced(quantization.quantize_dynamic(Recurrent(), dtype=dtype), sequences(), SEQUENCE)


class PackedSequences(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(4, 3, bidirectional=True)

    def forward(self, x: Tensor, lengths: Tensor) -> list[Tensor]:
        y, (hidden, memory) = self.lstm(nn.utils.rnn.pack_padded_sequence(x, lengths, True))
        return [nn.utils.rnn.pad_packed_sequence(y)[0], hidden, memory]


def packed_sequences() -> Case:
    runs = [(randn(3, 4, 4), torch.tensor([4, 2, 1])), (randn(2, 3, 4), torch.tensor([2, 2]))]
    model = quantization.quantize_dynamic(PackedSequences())
    return scripted(
        model, runs, "x=" + SEQUENCE + " lengths=i64[batch] --inputs=" + example(runs[0])
    )


def example(run: tuple[Any, ...]) -> str:
    """Lengths must fall, which generated ones would not."""
    np.savez(FIXTURES / "lengths.npz", x=run[0].numpy(), lengths=run[1].numpy())
    return "tests/torchscript/fixtures/quantized/lengths.npz"


class Cells(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.gru = nn.LSTMCell(4, 3), nn.GRUCell(4, 3)
        self.tanh, self.relu = nn.RNNCell(4, 3), nn.RNNCell(4, 3, nonlinearity="relu")

    def forward(self, x: Tensor) -> list[Tensor]:
        hidden, memory = self.lstm(x[:, 0], self.lstm(x[:, -1]))
        x = x.mean(1)
        return [memory, self.gru(x, hidden), self.tanh(x, hidden), self.relu(x, hidden)]


class Tables(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bytes, self.nibbles = nn.Embedding(5, 4), nn.Embedding(5, 4)
        self.bag = nn.EmbeddingBag(5, 4, mode="sum", include_last_offset=True)
        self.small_bag = nn.EmbeddingBag(5, 4, mode="sum", include_last_offset=True)

    def forward(self, ids: Tensor) -> list[Tensor]:
        flat = ids.flatten()
        offsets = torch.tensor([0, 1, 1, flat.size(0)])
        return [
            self.bytes(ids),
            self.nibbles(ids),
            self.bag(flat, offsets, flat / 3),
            self.small_bag(flat, offsets),
        ]


def tables() -> Case:
    byte = quantization.float_qparams_weight_only_qconfig
    nibble = quantization.float_qparams_weight_only_qconfig_4bit
    configs = {"bytes": byte, "nibbles": nibble, "bag": byte, "small_bag": nibble}
    runs = [(torch.tensor([[3, 1, 0], [4, 2, 1]]),), (torch.tensor([[4, 0]]),)]
    model = quantization.quantize_dynamic(Tables(), configs)
    model.nibbles.dtype = torch.quint4x2  # The conversion forgets it.
    # PyTorch saves tables of 4 bits, but cannot load them.
    return Case(torch.jit.script(model), runs, "ids=i64[batch,length]", loadable=False)


class Pickled(bytes):
    """A value that is already encoded."""


def pickled(value: Any) -> bytes:
    if isinstance(value, Pickled):
        return value
    if value is None or isinstance(value, bool):
        return {None: b"N", False: b"\x89", True: b"\x88"}[value]
    if isinstance(value, str):
        return b"X" + struct.pack("<i", len(value)) + value.encode()
    if isinstance(value, int):
        return b"J" + struct.pack("<i", value)
    if isinstance(value, float):
        return b"G" + struct.pack(">d", value)
    items = b"".join(map(pickled, value))
    return b"(" + items + b"t" if isinstance(value, tuple) else b"](" + items + b"e"


def named(name: str) -> Pickled:
    return Pickled("c{}\n{}\n".format(*name.rsplit(".", 1)).encode())


def called(name: str, *args: Any) -> Pickled:
    return Pickled(named(name) + pickled(args) + b"R")


def with_state_of_version(version: int) -> bytes:
    """A frozen convolution whose state has a form that PyTorch reads, but no longer writes."""
    torch.manual_seed(0)
    layer = nn.Conv2d(2, 4, 2, stride=(2, 1), padding=(0, 1), dilation=(1, 2), groups=2)
    model = calibrated(nn.Sequential(layer), randn(8, 2, 6, 6), quantization.default_qconfig)
    storages: list[bytes] = []

    def tensor(x: Tensor, storage: str) -> Pickled:
        x = x.detach().contiguous()
        key = ("storage", named(f"torch.{storage}Storage"), str(len(storages)), "cpu", x.numel())
        storages.append((x.int_repr() if x.is_quantized else x).numpy().tobytes())
        args = [Pickled(pickled(key) + b"Q"), 0, tuple(x.shape), x.stride()]
        rest = False, called("collections.OrderedDict")
        if not x.is_quantized:
            return called("torch._utils._rebuild_tensor_v2", *args, *rest)
        quantizer = named("torch.per_tensor_affine"), x.q_scale(), x.q_zero_point()
        return called("torch._utils._rebuild_qtensor", *args, quantizer, *rest)

    weight, bias = tensor(model.module[0].weight(), "QInt8"), tensor(layer.bias, "Float")
    lists = layer.stride, layer.padding, layer.dilation
    state: tuple[Any, ...]
    if version == 1:
        each = ([tensor(torch.tensor([n]), "Long") for n in pair] for pair in lists)
        state = weight, bias, *(called("torch.jit._pickle.build_tensorlist", x) for x in each)
        state += (tensor(torch.tensor([layer.groups]), "Long"),)
    else:
        settings = [2, *(n for pair in lists for n in pair), 0, 0, layer.groups, 0]
        tensors = [None, weight, bias], "List[Optional[Tensor]]"
        state = (3, called("torch.jit._pickle.build_intlist", settings))
        state += (called("torch.jit._pickle.restore_type_tag", *tensors),)
    packed = named("__torch__.torch.classes.quantized.Conv2dPackedParamsBase") + b")\x81"
    original = io.BytesIO(frozen(traced(model, images())).module.save_to_buffer())
    changed = io.BytesIO()
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(changed, "w") as target:
        for entry in source.infolist():
            if "/constants" not in entry.filename:
                target.writestr(entry, source.read(entry))
        target.writestr("archive/constants.pkl", b"\x80\x02(" + packed + pickled(state) + b"bt.")
        for key, content in enumerate(storages):
            target.writestr(f"archive/constants/{key}", content)
    return changed.getvalue()


CASES: dict[str, Callable[[], Case]] = {
    "residual": lambda: traced(residual(), images(), IMAGE),
    "residual_frozen": with_qnnpack(lambda: frozen(traced(residual(), images(), IMAGE))),
    "other_layers": other_layers,
    "other_layers_frozen": lambda: frozen(other_layers()),
    "state_version_1": lambda: Case(with_state_of_version(1), images(), IMAGE),
    "state_version_3": lambda: Case(with_state_of_version(3), images(), IMAGE),
    "float_layer": float_layer,
    "dead_channel": dead_channel,
    "graph_mode": graph_mode,
    "operators": lambda: operators(signed=False),
    "operators_signed": lambda: operators(signed=True),
    "grids": lambda: scripted(Grids(), sequences(), SEQUENCE),
    "perceptron": perceptron,
    "dynamic_convolution": dynamic_convolution,
    "recurrent": lambda: frozen(recurrent(torch.qint8)),
    "recurrent_half": lambda: frozen(recurrent(torch.float16)),
    "packed_sequences": packed_sequences,
    "cells": lambda: frozen(traced(quantization.quantize_dynamic(Cells()), sequences(), SEQUENCE)),
    "tables": tables,
}


def save_quantized_input() -> None:
    x = torch.quantize_per_tensor(randn(3), 0.1, 3, torch.quint8)
    archive = torch.jit.trace(nnq.DeQuantize(), x).save_to_buffer()
    generate.write_archive(archive, FIXTURES / "quantized_input.pt")


def main() -> None:
    warnings.simplefilter("ignore")
    FIXTURES.mkdir(exist_ok=True)
    lines = []
    for name, make in CASES.items():
        torch.manual_seed(0)
        torch.backends.quantized.engine = "x86"
        case = make()
        generate.save(f"quantized/{name}", case)
        lines.append(f"{name} {case.flags}\n")
    (FIXTURES / "cases.txt").write_text("".join(lines))
    save_quantized_input()


if __name__ == "__main__":
    main()
