"""Small models, each quantized in one of PyTorch's ways. Each takes one tensor."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.ao.quantization as eager
import torchao.quantization as ao
from torch import Tensor, nn
from torchao.quantization.pt2e import allow_exported_model_train_eval, quantize_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86


def tokens(batch: int) -> Tensor:
    return torch.randn(batch, 2, 32)


def images(batch: int) -> Tensor:
    return torch.randn(batch, 4, 5, 5)


@dataclass
class Case:
    model: nn.Module
    input: Callable[[int], Tensor] = tokens
    # The endings of the files to save. "core.pt2" is after run_decompositions().
    forms: Sequence[str] = ("pt2",)


def convolutions() -> nn.Module:
    """Without biases, which ONNX Runtime would round."""
    return nn.Sequential(nn.Conv2d(4, 8, 3, bias=False), nn.ReLU(), nn.Conv2d(8, 8, 2, bias=False))


def by_pt2e(model: nn.Module, draw: Callable[[int], Tensor], is_dynamic: bool) -> Case:
    shapes = ({0: torch.export.Dim.DYNAMIC},)
    captured = torch.export.export(model.eval(), (draw(4),), dynamic_shapes=shapes).module()
    config = x86.get_default_x86_inductor_quantization_config(is_dynamic=is_dynamic)
    observed = quantize_pt2e.prepare_pt2e(captured, x86.X86InductorQuantizer().set_global(config))
    observed(draw(16))
    converted = allow_exported_model_train_eval(quantize_pt2e.convert_pt2e(observed))
    return Case(nn.Sequential(converted), draw)


def trained(observes: bool, forms: Sequence[str]) -> Case:
    model = eager.QuantWrapper(convolutions()).train()
    model.qconfig = eager.get_default_qat_qconfig("x86")
    eager.prepare_qat(model, inplace=True)(images(16))
    return Case(
        model.eval() if observes else model.eval().apply(eager.disable_observer), images, forms
    )


def by_torchao(config: Any, forms: Sequence[str] = ("pt2", "core.pt2")) -> Case:
    model = nn.Sequential(nn.Linear(32, 40)).eval()
    ao.quantize_(model, config)
    return Case(model, forms=forms)


def quantized_table() -> Case:
    model = nn.Sequential(nn.Embedding(20, 32))
    config = ao.IntxWeightOnlyConfig(torch.int8, ao.PerGroup(16), ao.MappingType.ASYMMETRIC)
    ao.quantize_(model, config, lambda module, _: isinstance(module, nn.Embedding))
    return Case(model, lambda batch: torch.randint(20, (batch, 2)))


class Product(Tensor):
    """Stands for `left * right`, where `left` may be a Product too."""

    left: Tensor
    right: Tensor

    def __new__(cls, left: Tensor, right: Tensor) -> Any:
        return Tensor._make_wrapper_subclass(cls, left.shape, dtype=right.dtype)

    def __init__(self, left: Tensor, right: Tensor) -> None:
        self.left, self.right = left, right

    def __repr__(self) -> str:
        return type(self).__name__

    def __tensor_flatten__(self) -> tuple[list[str], None]:
        return ["left", "right"], None

    @classmethod
    def __tensor_unflatten__(cls, inner: dict[str, Tensor], *_: Any) -> Tensor:
        return cls(inner["left"], inner["right"])

    def plain(self) -> Tensor:
        return (
            self.left.plain() if isinstance(self.left, Product) else self.left.float()
        ) * self.right

    @classmethod
    def __torch_dispatch__(cls, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op is torch.ops.aten.detach.default:
            return cls(op(args[0].left), op(args[0].right))
        return op(*(x.plain() if isinstance(x, Product) else x for x in args), **(kwargs or {}))


class Wrapped(nn.Module):
    """Either unwraps its weight, or leaves that to the weight's class."""

    def __init__(self, unwraps: bool) -> None:
        super().__init__()
        codes = torch.randint(-128, 128, (32, 12), dtype=torch.int8)
        weight = Product(Product(codes, torch.rand(12) / 100), torch.rand(()))
        self.weight, self.unwraps = nn.Parameter(weight, requires_grad=False), unwraps

    def forward(self, x: Tensor) -> Tensor:
        weight: Any = self.weight
        return x @ (weight.plain() if self.unwraps else weight)


class Float8(nn.Module):
    """Gives every code of each type as a number, and rounds to each type."""

    TYPES = (torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz)

    def __init__(self) -> None:
        super().__init__()
        for i, dtype in enumerate(self.TYPES):
            self.register_buffer(f"codes{i}", torch.arange(256).byte().view(dtype).clone())

    def forward(self, x: Tensor) -> list[Tensor]:
        results = [x.to(dtype) for dtype in self.TYPES] + list(self.buffers())
        return [y.float().nan_to_num(nan=0.1, posinf=1e6, neginf=-1e6) for y in results]


def hard_roundings(batch: int) -> Tensor:
    ties = [1.0625, 1.0626, 1.125, 1.1875, 1.375, 2**-10, 3 * 2**-10, 2**-17, 3 * 2**-18]
    overflows = [247, 248, 464, 465, 61439, 61440, 65535, 1e9, math.inf, math.nan]
    edges = torch.tensor(ties + overflows).expand(batch, -1)
    return torch.cat([edges, -edges, torch.randn(batch, 8)], 1)


GROUPS = ao.PerGroup(16)
CASES: dict[str, Callable[[], Case]] = {
    "pt2e_static": lambda: by_pt2e(convolutions(), images, False),
    "pt2e_dynamic": lambda: by_pt2e(nn.Sequential(nn.Linear(32, 40)), tokens, True),
    "trained": lambda: trained(False, ("pt2", "core.pt2", "pt")),
    "observing": lambda: trained(True, ("pt2",)),
    "int8_weights": lambda: by_torchao(ao.Int8WeightOnlyConfig()),
    "int8_products": lambda: by_torchao(ao.Int8DynamicActivationInt8WeightConfig()),
    "int4_groups": lambda: by_torchao(
        ao.IntxWeightOnlyConfig(torch.int4, GROUPS, ao.MappingType.ASYMMETRIC)
    ),
    "int4_rows": lambda: by_torchao(ao.IntxWeightOnlyConfig(torch.int4, ao.PerAxis(0)), ("pt2",)),
    "int4_tokens": lambda: by_torchao(
        ao.Int8DynamicActivationIntxWeightConfig(torch.int4, GROUPS), ("pt2",)
    ),
    "table": quantized_table,
    "nested": lambda: Case(Wrapped(unwraps=True)),
    "opaque": lambda: Case(Wrapped(unwraps=False), forms=("pt2", "core.pt2")),
    "float8": lambda: Case(Float8(), hard_roundings, ("pt2", "pt")),
}
