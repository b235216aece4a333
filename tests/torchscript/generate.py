"""Writes tests/torchscript/fixtures: small archives, with PyTorch's own results.

Run it with torch 2.13. In NAME.npz, run i has the inputs xI_0, xI_1... and the outputs yI_0,
yI_1..., which come from the saved file. Each line of cases.txt is a name and its flags.
"""

import dataclasses
import enum
import io
import pathlib
import pickle
import re
import warnings
import zipfile
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils import _pytree as pytree
from torch.utils import mkldnn

FIXTURES = pathlib.Path(__file__).parent / "fixtures"


@dataclasses.dataclass
class Case:
    module: Any  # Or the bytes of its archive.
    runs: list[tuple[Any, ...]]
    flags: str = ""
    method: str = "forward"
    version: int | None = None  # Replaces the version of the operators.
    loadable: bool = True  # Otherwise the results come from the module that was saved.


def randn(*shape: int) -> Tensor:
    return torch.randn(shape)


def traced(model: Any, runs: list[tuple[Any, ...]], flags: str = "") -> Case:
    return Case(torch.jit.trace(model, runs[0], strict=False, check_trace=False), runs, flags)


def scripted(model: nn.Module, runs: list[tuple[Any, ...]], flags: str) -> Case:
    return Case(torch.jit.script(model.eval()), runs, flags)


def small_cnn() -> nn.Module:
    model = nn.Sequential(
        nn.Conv2d(2, 3, 3),
        nn.BatchNorm2d(3),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2, ceil_mode=True),
        nn.Upsample(scale_factor=2),
        nn.Dropout(),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        nn.Linear(12, 2),
    )
    model[1].running_mean.normal_()
    return model.eval()


def images() -> list[tuple[Any, ...]]:
    return [(randn(2, 2, 6, 7),), (randn(1, 2, 9, 4),)]


class Sizes(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        batch, length, width = x.shape
        heads = x.view(batch, length, 2, width // 2).transpose(1, 2)
        attended = F.scaled_dot_product_attention(heads, heads, heads, scale=width**-0.5)
        half = torch.div(length + 1, 2, rounding_mode="trunc")
        length += 1
        padded = torch.zeros(batch, length)
        padded[:, 1:] = x[..., 0]
        return attended.reshape(-1, width), x[:, :half], padded + torch.arange(length) / batch


class Numbers(nn.Module):
    def forward(self, ids: Tensor, small: Tensor) -> tuple[Tensor, ...]:
        real = torch.tensor(0.5, dtype=torch.float64)
        return ids * 0.5, ids / 2, ids // 2, ids + 2, small.sum() * 0.1, ids * real, 1 - small


class Nested(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.shared = nn.Linear(3, 3)

    def forward(self, features: dict[str, Tensor], past: tuple[Tensor, list[Tensor]]) -> Any:
        state = self.shared(self.shared(features["item"]) + past[0])
        return {"state": state, "score": (state * past[1][1]).sum(1).half()}


class Spellings(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 1, 3, padding="same")

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        wide = torch.ops.aten.upsample_bilinear2d(x, [9, 14], False, 1.5, 2.0)
        parts = x.tensor_split(torch.tensor([1, 3]), -1)
        last = x.contiguous(memory_format=torch.channels_last).to("cpu", torch.int32, copy=True)
        return self.conv(x), wide, parts[1], last, torch.ops.aten._cast_Half(x)


class FrozenSize(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.view(int(x.shape[0]) * 3) + 1


class Branches(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, int, Tensor]:
        assert x.dim() == 2 and x.size(0) > 0, "a batch of rows is needed"
        y, count = x.clone(), 0
        if x.sum() > 0:
            y[:, 0] += 1
            count = x.size(0)
        elif x.size(0) > 2 and x.size(0) % 2 == 1:
            y *= 2
        pair = (x, y) if x.mean() > 0 else (y[:1], -x)
        return y, pair[0], count, self.first_large(x)

    def first_large(self, x: Tensor) -> Tensor:
        for row in x:
            if row.abs().max() > 1:
                return row * 2
        return x[0]


class Loops(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(3, 2)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, int]:
        state = (x.new_zeros(x.size(1), 2), x.new_zeros(x.size(1), 2))
        steps, outputs = x.unbind(0), [state[0]]
        for i in range(len(steps)):
            state = self.cell(steps[i], state)
            outputs += [state[0]]
        table, grown, mixed = torch.zeros_like(x), x[:1], torch.zeros_like(x[0])
        pieces: list[Tensor] = []
        for t in range(x.size(0)):
            table[t] = x[t] * t
            grown = torch.cat([grown, x[t : t + 1]])
            pieces.append(x[t : t + 1] + 1)
            mixed += x[t]
            mixed = mixed.tanh()
        y, trips = x.abs() + 0.1, 0
        while y.sum() < 100:
            y, trips = y * 2, trips + 1
            if trips == 4:
                break
        return torch.stack(outputs, 1), table, grown, torch.cat(pieces, -1), mixed, y, trips


class Mode(enum.Enum):
    SUM = 1
    MEAN = 2


class Scores(NamedTuple):
    total: Tensor
    parts: list[Tensor]


@torch.jit.script
class Tally:
    def __init__(self, start: Tensor) -> None:
        self.value = start

    def add(self, more: Tensor) -> None:
        self.value = self.value + more


class Containers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleDict({"a": nn.Linear(3, 3), "b": nn.Tanh()})
        self.mode, self.scales = Mode.MEAN, {"a": 2.0, "c": 3.0}
        self.register_buffer("enabled", torch.tensor(True))

    def forward(
        self,
        features: dict[str, Tensor],
        more: list[Tensor],
        count: int,
        mask: Tensor | None = None,
        unused: Tensor | None = None,
        kind: str = "gelü",
    ) -> Scores:
        tally = Tally(torch.tensor([1, count, 3], dtype=torch.float32))
        for name, layer in self.layers.items():
            if name in features and bool(self.enabled):
                tally.add(layer(features[name]) * self.scales.get(name, 1.0))
        parts = [part * i for i, part in enumerate(more[::-1])]
        parts.insert(0, parts.pop())
        for step in range(7, 0, -3):
            tally.add(more[0] * (step // 2 + step**0.5))
        with torch.no_grad():
            total = tally.value if mask is None else tally.value.masked_fill(mask, float("-inf"))
        if unused is not None or not kind.startswith("gel") or self.mode == Mode.SUM:
            total = total * 0
        return Scores(torch.jit.wait(torch.jit.fork(torch.exp, total / 100)), parts)

    @torch.jit.export
    def pool(self, x: Tensor) -> Tensor:
        return x.mean(list(range(1, x.dim())))


class StockLayers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed, self.rnn = nn.Embedding(9, 4), nn.GRU(4, 4, batch_first=True)
        self.encoder = nn.TransformerEncoderLayer(4, 2, 4, batch_first=True)

    def forward(self, ids: Tensor) -> Tensor:
        return self.encoder(self.rnn(self.embed(ids))[0], src_key_padding_mask=ids == 0)


class Decoder(nn.Module):
    """Stock attention asks whether its operands are one tensor, and about gradients."""

    def __init__(self) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True).requires_grad_(False)

    def forward(self, x: Tensor) -> Tensor:
        state = x
        with torch.no_grad():
            for _ in range(x.size(0)):
                state = self.attention(state, x, x)[0]
            return self.attention(state, state, state)[0]


class Hooked(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.scale = torch.tensor([1.0, 2.0])

    @torch.jit.export
    def __getstate__(self) -> tuple[Tensor, bool]:
        return self.scale / 4, self.training

    @torch.jit.export
    def __setstate__(self, state: tuple[Tensor, bool]) -> None:
        self.scale, self.training = state[0] * 4, state[1]

    def forward(self, x: Tensor) -> Tensor:
        return x * self.scale


def before(self: Any, inputs: tuple[Tensor]) -> tuple[Tensor]:
    return (inputs[0] + 1,)


def after(self: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output - inputs[0]


def hooked() -> Case:
    model = Hooked()
    model.register_forward_pre_hook(before)
    model.register_forward_hook(after)
    return scripted(model, [(randn(2, 2),)], "x=f32[2,2]")


class OldOperators(nn.Module):
    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return ids / (ids - 9), ids / 2.0, torch.full([2], 3)


class RankByBatch(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if x.size(0) > 4:
            return x.sum(0)
        return x * 2


def reshaped_alias(x: Tensor) -> tuple[Tensor, Tensor]:
    y = x * 2
    same, view = F.dropout(y.float(), training=False).flatten(1), y.view_as(x)
    y.t_()
    return same, view


def nested_inputs(batch: int) -> tuple[Any, ...]:
    features = {"user": randn(batch), "item": randn(batch, 3)}
    return features, (randn(batch, 3), [randn(1), randn(batch, 3)])


def container_inputs(batch: int) -> tuple[Any, ...]:
    features = {"b": randn(batch, 3), "a": randn(batch, 3)}
    return features, [randn(3), randn(3)], batch, randn(batch, 3) > 0


class Projections(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(4, 3), nn.Linear(4, 3)

    def forward(self, x: Tensor) -> Tensor:
        return self.first(x).relu() * self.second(x)


def in_onednn() -> Case:
    model = nn.Sequential(nn.Conv2d(2, 3, 3, (2, 1), (0, 1)), nn.ReLU(), nn.Linear(7, 2)).eval()
    converted = mkldnn.to_mkldnn(model)
    runs = [(randn(n, 2, 6, 7),) for n in (2, 1)]
    return traced(nn.Sequential(Convert(True), converted, Convert(False)), runs, "f32[n,2,6,7]")


class Convert(nn.Module):
    def __init__(self, inwards: bool) -> None:
        super().__init__()
        self.inwards = inwards

    def forward(self, x: Tensor) -> Tensor:
        return x.to_mkldnn() if self.inwards else x.to_dense()


@torch.jit.interface
class Layer(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        pass


class Routed(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.experts = nn.ModuleList([nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4)])

    def forward(self, x: Tensor) -> Tensor:
        rows = []
        for row in x.flatten(0, 1):
            expert: Layer = self.experts[int(row[:3].argmax())]
            rows.append(expert.forward(row))
        return torch.stack(rows)


def sequences() -> list[tuple[Any, ...]]:
    return [(randn(2, 5, 4),), (randn(1, 1, 4),), (randn(3, 8, 4),)]


IDS = torch.tensor([[7, -7, 4]])
IMAGE = "input=f32[?,2,?,?]"
CASES: dict[str, Callable[[], Case]] = {
    "traced_cnn": lambda: traced(small_cnn(), images(), IMAGE),
    "scripted_cnn": lambda: scripted(small_cnn(), images(), "input=f32[?,2,h=6,w=7]"),
    "frozen_cnn": lambda: Case(
        torch.jit.freeze(torch.jit.trace(small_cnn(), images()[0])), images(), "f32[?,2,?,?]"
    ),
    "function": lambda: traced(lambda x: x.softmax(-1, torch.float64), [(randn(2, 3),)], "[2,3]"),
    "sizes": lambda: traced(Sizes(), sequences(), "x=f32[batch,length,4]"),
    "numbers": lambda: traced(Numbers(), [(IDS, IDS.half())]),
    "nested": lambda: traced(
        Nested(),
        [nested_inputs(2), nested_inputs(1)],
        "features.user=[n] features.item=[n,3] past.0=[n,3] past.1.1=[n,3]",
    ),
    "spellings": lambda: traced(Spellings(), images()[:1]),
    "frozen_size": lambda: traced(FrozenSize(), [(randn(2, 3),)]),
    "branches": lambda: scripted(
        Branches(),
        [
            (randn(n, 3) * scale + shift,)
            for n in (1, 3, 4)
            for scale, shift in ((1, 1), (0.1, -0.3))
        ],
        "x=f32[batch,3]",
    ),
    "loops": lambda: scripted(
        Loops(), [(randn(4, 2, 3),), (randn(1, 1, 3),), (randn(7, 3, 3),)], "x=f32[time,batch,3]"
    ),
    "containers": lambda: scripted(
        Containers(),
        [container_inputs(2), container_inputs(1)],
        "features.b=[n,3] features.a=[n,3] more.0=[3] more.1=[3] mask=bool[n,3]",
    ),
    "method": lambda: Case(
        torch.jit.script(Containers()), sequences(), "--method=pool x=[?,?,4]", "pool"
    ),
    "stock_layers": lambda: scripted(
        StockLayers(),
        [(torch.tensor([[3, 1, 0], [8, 2, 5]]),), (torch.tensor([[4]]),)],
        "ids=i64[batch,length]",
    ),
    "hooked": hooked,
    "old_operators": lambda: Case(
        torch.jit.script(OldOperators()), [(IDS,)], "ids=i64[1,3]", version=3
    ),
    "rank_by_batch": lambda: scripted(RankByBatch(), [(randn(2, 3),)], "x=f32[2,3]"),
    "optimized": lambda: Case(
        torch.jit.optimize_for_inference(torch.jit.script(Projections().eval())),
        sequences(),
        "x=f32[batch,length,4]",
    ),
    "in_onednn": in_onednn,
    "routed": lambda: scripted(Routed(), sequences(), "x=f32[batch,length,4]"),
    "decoder": lambda: scripted(Decoder(), sequences(), "x=f32[batch,length,4]"),
    "traced_alias": lambda: traced(reshaped_alias, [(randn(2, 3),), (randn(4, 3),)], "[n,3]"),
}


def without_folders(debug: bytes) -> bytes:
    """Saved models name their source files by absolute paths. Only a script's text has offsets."""
    marker, strings, ranges = pickle.loads(debug)
    short = [
        re.sub(r"/\S*/(?:site-packages/|(?=(?:generate\w*|\w*models)\.py))", "", text)
        for text in strings
    ]
    return pickle.dumps((marker, tuple(short), ranges), protocol=2)


def write_archive(archive: bytes, path: pathlib.Path, version: int | None = None) -> None:
    with zipfile.ZipFile(io.BytesIO(archive)) as source, zipfile.ZipFile(path, "w") as target:
        for entry in source.infolist():
            content = source.read(entry)
            if entry.filename.endswith(".debug_pkl"):
                content = without_folders(content)
            if entry.filename.endswith("/version") and version is not None:
                content = f"{version}\n".encode()
            target.writestr(zipfile.ZipInfo(entry.filename), content, entry.compress_type)


def save(name: str, case: Case) -> None:
    archive = case.module if isinstance(case.module, bytes) else case.module.save_to_buffer()
    path = FIXTURES / f"{name}.pt"
    write_archive(archive, path, case.version)
    saved = torch.jit.load(path) if case.loadable else case.module
    run = saved if case.method == "forward" else getattr(saved, case.method)
    arrays: dict[str, Any] = {}
    for i, args in enumerate(case.runs):
        for letter, tree in (("x", args), ("y", run(*args))):
            for k, leaf in enumerate(pytree.tree_leaves(tree)):
                arrays[f"{letter}{i}_{k}"] = torch.as_tensor(leaf).detach().contiguous().numpy()
    np.savez_compressed(FIXTURES / f"{name}.npz", **arrays)


def save_cases(cases: dict[str, Callable[[], Case]], folder: pathlib.Path, optimized: bool) -> None:
    """Saves each case in `folder`, which is FIXTURES or inside it, and lists them in cases.txt."""
    folder.mkdir(exist_ok=True)
    lines = []
    for name, make in cases.items():
        torch.manual_seed(0)
        case = make()
        with torch.jit.optimized_execution(optimized):
            save(str(folder.relative_to(FIXTURES) / name), case)
        lines.append(f"{name} {case.flags}".strip() + "\n")
    (folder / "cases.txt").write_text("".join(lines))


def main() -> None:
    warnings.simplefilter("ignore")
    save_cases(CASES, FIXTURES, optimized=True)


if __name__ == "__main__":
    main()
