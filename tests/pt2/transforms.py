"""Models that use function transforms, higher-order operators and unusual signatures.

They need torch 2.13, so each imports what older versions lack when it runs.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class MappedMask(nn.Module):
    """A rule on one query and one key, mapped over four axes, as transformers builds masks."""

    def forward(self, x: Tensor) -> Tensor:
        kept = x[..., 0] > -0.5

        def rule(example: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
            is_kept = torch.ops.aten.index(kept, [example, key])
            return query.new_ones((), dtype=torch.bool) & (key <= query) & is_kept

        for axis in (3, 2, 1, 0):
            rule = torch.vmap(rule, tuple(0 if i == axis else None for i in range(4)))
        places = torch.arange(x.size(1))
        mask = rule(torch.arange(x.size(0)), torch.arange(1), places, places)
        return F.scaled_dot_product_attention(x[:, None], x[:, None], x[:, None], mask)


class MappedAxes(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        y = x * 2

        def body(column: Tensor, whole: Tensor) -> tuple[Tensor, ...]:
            filled = column.new_zeros(2, column.size(0))
            filled[1] = column
            column.add_(1)
            return filled, column.sin(), whole.sum(0), whole + 1

        return *torch.vmap(body, in_dims=(-1, None), out_dims=(0, -1, 0, None))(y, x), y


class Ensemble(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.kernels = nn.Parameter(torch.randn(3, 2, 1, 2))
        self.gains = nn.Parameter(torch.randn(3, 6))
        self.heads = nn.Parameter(torch.randn(3, 2, 6))

    def forward(self, x: Tensor) -> Tensor:
        def member(kernel: Tensor, gain: Tensor, head: Tensor) -> Tensor:
            features = F.conv1d(x[:, None], kernel).flatten(1)
            return F.linear(F.layer_norm(features, (6,), gain), head).softmax(-1)

        return torch.vmap(member)(self.kernels, self.gains, self.heads)


class MappedInBranch(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        outer = torch.vmap(torch.vmap(torch.dot, (None, 0)), (0, None))
        return torch.cond(x.sum() > 0, lambda x: outer(x, x + 1), lambda x: x[:, :3].clone(), (x,))


class MappedNoise(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return tuple(
            torch.vmap(lambda row: torch.rand(4) + torch.rand_like(row), randomness=kind)(x)
            for kind in ("same", "different")
        )


class Recurrence(nn.Module):
    """The public function takes this path only for tensors on a GPU."""

    def forward(self, x: Tensor) -> Any:
        from torch._higher_order_ops.associative_scan import associative_scan_op

        def combine(gain: Tensor, state: Tensor, decay: Tensor, step: Tensor) -> list[Tensor]:
            return [gain * decay, state * decay + step]

        return associative_scan_op(combine, [x.sigmoid(), x], ())


class Halvings(nn.Module):
    def forward(self, x: Tensor) -> Any:
        from torch._higher_order_ops.while_loop import while_loop_stack_output_op

        return while_loop_stack_output_op(lambda y: y.max() > 1, lambda y: (y / 2,), (x,), ())


class WritingRegions(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        y, total = x * 2, x + 1

        def clear_column(y: Tensor) -> Tensor:
            y[:, 0].zero_()
            return y.sin()

        def accumulate(trip: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
            total.add_(step)
            return trip + 1, step * total.tanh()

        chosen = torch.cond(x.sum() > 0, clear_column, lambda y: y.cos(), (y,))
        _, step = torch.while_loop(lambda trip, _: trip < 3, accumulate, (torch.tensor(0), x))
        return chosen, y, step, total


class Wrappers(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        from torch._higher_order_ops import hints_wrapper, invoke_subgraph, out_dtype, strict_mode

        y = hints_wrapper(lambda a, b: a * b, (x, x + 1), {}, hints={"unroll": True})
        y = strict_mode(lambda a: a.sin(), (y,))
        (y,) = invoke_subgraph(torch.fx.symbolic_trace(lambda a: (a.cos(),)), "block", y)
        torch._higher_order_ops.print("y is {y}", y=y)
        codes = (x * 30).to(torch.int8)
        product = out_dtype(torch.ops.aten.mm.default, torch.int32, codes, codes.t())
        return y, product, out_dtype(torch.ops.aten.mul.Scalar, torch.int32, codes, 100)


class Effects(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        torch.ops.aten._print("inverting")
        return torch.linalg.inv(x.t() @ x + torch.eye(4))


class Foreach(nn.Module):
    def forward(self, x: Tensor) -> list[Tensor]:
        parts = torch._foreach_add([x, x[0]], [x.sin(), x[0] * 2], alpha=3)
        torch._foreach_mul_(parts, [0.5, -2.0])
        torch._foreach_addcmul_(parts, [x, x[0]], [x, x[0]], 0.25)
        return [*parts, *torch._foreach_norm(parts, 1)]


class Constants(nn.Module):
    def forward(self, x: Tensor) -> dict[str, Any]:
        root = torch.sym_sqrt(x.numel())
        square = x.flatten()[: math.trunc(root) ** 2]
        return {"y": x / root, "label": "cat", "count": 3, "none": None, "sum": square.sum()}


@torch.library.custom_op("mylib::increment", mutates_args=("x",))
def increment(x: Tensor) -> None:
    x.add_(1)


class Mutating(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        y = x * 2
        increment(y)
        return y


class Slope(nn.Module):
    def forward(self, x: Tensor) -> Any:
        return torch.func.jvp(torch.tanh, (x,), (x.cos(),))


class Sum(nn.Module):
    def forward(self, held: dict[str, list[Tensor]], boxes: Tensor) -> Tensor:
        return held["a"][0].sum(0) + held["b"][0] + boxes.sum()


class EfficientAttention(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        kernel = torch.ops.aten._scaled_dot_product_efficient_attention
        return kernel(x, x, x, None, False, is_causal=True)[0]


class Loss(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(3))

    def forward(self, x: Tensor) -> Tensor:
        return (x * self.gain).square().sum()
