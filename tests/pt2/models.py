"""The models behind the .pt2 fixtures. Tests cite the text of some lines."""

import torch
from torch import Tensor, nn


class Cnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 4, 3, padding=1)
        self.norm = nn.BatchNorm2d(4)
        self.head = nn.Linear(4, 3)
        self.norm.running_mean.normal_()
        self.norm.running_var.uniform_(0.5, 2)

    def forward(self, image: Tensor) -> Tensor:
        return self.head(self.norm(self.conv(image)).relu_().mean((2, 3)))


class Nested(nn.Module):
    def forward(
        self, pair: tuple[Tensor, Tensor], extra: dict[str, Tensor], *, scale: float, unused: Tensor
    ) -> dict[str, Tensor | list[Tensor]]:
        total = pair[0] + pair[1] * scale
        floor = total.clamp(min=float("-inf"))
        return {"total": floor, "parts": [total * extra["gate"], extra["ids"] + 1]}


class Tied(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(300, 8)
        self.project = nn.Linear(8, 300, bias=False)
        self.project.weight = self.embed.weight
        self.strided = nn.Parameter(torch.randn(10, 20)[2:, 3:19:2].t())
        self.register_buffer("offset", torch.randn(8), persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.project(self.embed(tokens) @ self.strided + self.offset)


class Writes(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        y = x * 2
        column = y.t()[1]
        y[:, 0] = 0
        y.view(-1)[::2].add_(1)
        y[:, 2:].mul_(y[:, :2])
        return y, column + 1


class ViewOrCopy(nn.Module):
    """The first two results are views of `y` only if there is one row."""

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        y = x + 1
        rectified = y.t().reshape(-1).relu_()
        packed = y[:, :2].contiguous()
        y.mul_(2)
        packed[:, 0] = 7
        copied = y[:, ::2].ravel().neg_()
        torch.einsum("ij->ji", y)[3].add_(1)
        return rectified, packed, copied, y


class Strides(nn.Module):
    """Its input is transposed, and so is what it computes from that."""

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        corner = x.as_strided((1, 2), (1, 3)) * 2
        zeros = torch.zeros_like(x)
        zeros.flatten().add_(1)
        zeros.t().reshape(-1)[::3].add_(2)
        x.t().flatten().mul_(3)
        return corner, zeros, (x * 2).as_strided((2,), (1,), 1), x + 0


class Memory(nn.Module):
    """Its input is channels-last, and its table starts inside a longer one."""

    table: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 4, 1)
        self.register_buffer("table", torch.randn(8)[2:])

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        y = self.conv(x)[:, 1:]
        rows = y.as_strided((y.size(0), 2), (y.stride(0), y.stride(3)), y.storage_offset() + 1)
        across = x[:, :, 0, 0].t() * 2
        same = across.contiguous()
        across.t_()
        exponents = x.abs().view(torch.int32) // 2**23
        return rows * 1, self.table.as_strided((3, 3), (1, 1), 3) * 1, same, exponents


class SameOrCopy(nn.Module):
    """`to` gives its operand only if the images have one pixel and one channel."""

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        images = (x * 2).permute(0, 3, 1, 2)
        rows = images.to(memory_format=torch.contiguous_format)
        rows.transpose_(0, 1)
        return images + 1, rows


class Corner(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.as_strided((2, 2), (1, 2)) * 2


class Cached(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.positions = nn.Embedding(32, 4)

    def forward(self, x: Tensor, mask: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        total = past.size(0) + x.size(0)
        # transformers pads a shorter mask, and cuts a longer one.
        if mask.size(0) < total or mask.size(0) > total:
            raise ValueError("the mask must cover the past and the new tokens")
        keys = torch.cat([past, x + self.positions(torch.arange(x.size(0)) + past.size(0))])
        return (x @ keys.t() + mask[torch.arange(total)]).softmax(1) @ keys, keys


class Asks(nn.Module):
    def forward(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return x + 1 if x.size(0) > 1 else x, y + 1 if y.size(0) // 4 else y


class Derived(nn.Module):
    def forward(self, short: Tensor, long: Tensor) -> Tensor:
        return long[1::2] + short


class Selected(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x[x.sum(1) > 0] * 2


class Branch(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos() * 2, (x,))


class Doubling(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return torch._higher_order_ops.while_loop(
            lambda n, y: y.abs().sum() < 100,
            lambda n, y: (n + 1, y * 2),
            (torch.tensor(0), x),
        )


class Running(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        def step(state: Tensor, row: Tensor) -> tuple[Tensor, Tensor]:
            return state * 0.5 + row, state - row

        return torch._higher_order_ops.scan(step, torch.zeros(4), x)


class Mapped(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch._higher_order_ops.map(lambda row, by: row.cumsum(0) * by, x, x.sum())


class Autocast(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(4, 4)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            return self.project(x), x + 1


class Counter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("total", torch.ones(4))

    def forward(self, x: Tensor) -> Tensor:
        self.total.add_(x.sum(0))
        x.mul_(2)
        return x + self.total


@torch.library.custom_op("mylib::swish", mutates_args=())
def swish(x: Tensor, beta: float) -> Tensor:
    return x * (beta * x).sigmoid()


@swish.register_fake
def _(x: Tensor, beta: float) -> Tensor:
    return torch.empty_like(x)


class Custom(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return swish(x + 1, 1.5)


class Gradient(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.aten.rrelu_with_noise_backward(x, x, x, 0.1, 0.3, False, False)


class Unsupported(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.inner = Gradient()

    def forward(self, x: Tensor) -> Tensor:
        return self.inner(swish(swish(x, 1.0), 2.0))


class Fixed(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.view(12)


class Gate(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(4, 4)

    def forward(self, gate: Tensor, value: Tensor) -> Tensor:
        return self.project(value) * gate.sigmoid()


class Gated(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.block = Gate()

    def forward(self, x: Tensor) -> Tensor:
        return self.block(x.sin(), x.cos()) + 1
