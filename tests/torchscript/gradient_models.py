"""Scripted models that take gradients. generate_gradients.py saves them."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def leaf(x: Tensor) -> Tensor:
    return x.detach().clone().requires_grad_()


def slope(y: Tensor, x: Tensor) -> Tensor:
    """Each element of y gets another weight, and the result can be differentiated again."""
    weights = torch.arange(y.numel()).cos().view(y.shape)
    gradient = torch.autograd.grad([(y * weights).sum()], [x], create_graph=True)[0]
    assert gradient is not None
    return gradient


class ForceField(nn.Module):
    """Continuous filters on the distances of pairs within a cutoff, as in SchNet."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(5, 4)
        self.filter = nn.Sequential(nn.Linear(3, 4), nn.Softplus(), nn.Linear(4, 4))
        self.readout = nn.Sequential(nn.LayerNorm(4), nn.Linear(4, 2), nn.SiLU(inplace=True))

    def forward(self, positions: Tensor, species: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        with torch.no_grad():
            pairs = (torch.cdist(positions, positions) < 2.5).nonzero()
        positions.requires_grad_(True)
        strain = torch.zeros(3, 3).requires_grad_()
        strained = positions + positions @ strain
        i, j = pairs[:, 0], pairs[:, 1]
        distance = torch.norm(strained.index_select(0, i) - strained[j], dim=-1)
        basis = torch.exp(-((distance[:, None] - torch.linspace(0, 2, 3)) ** 2))
        cutoff = 0.5 * (torch.cos(distance * 1.25) + 1)
        features = self.embedding(species)
        messages = features[j] * self.filter(basis) * cutoff[:, None]
        features += torch.zeros_like(features).index_add_(0, i, messages)
        close = distance[(distance > 0) & (distance < 1.5)]
        energy = self.readout(features).sum() + close.pow(-1).sum()
        forces, stress = torch.autograd.grad([energy], [positions, strain])
        assert forces is not None and stress is not None
        return energy, -forces, stress


class Saliency(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(2, 4, 3, stride=2, padding=1, padding_mode="reflect"),
            nn.BatchNorm2d(4),
            nn.ReLU(inplace=True),
            nn.ConvTranspose2d(4, 4, 3, stride=2, output_padding=1, groups=2),
            nn.MaxPool2d(3, 2, 1),
        )
        self.head = nn.Sequential(
            nn.GroupNorm(2, 4),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            nn.AvgPool2d(3, 2, 1, count_include_pad=False),
            nn.Hardswish(),
            nn.AdaptiveAvgPool2d(2),
            nn.Flatten(),
            nn.Dropout(),
            nn.Linear(16, 3),
        )

    def forward(self, image: Tensor) -> list[Tensor | None]:
        x = leaf(image)
        maps = self.features(x)
        score = self.head(maps).log_softmax(1).max(1)[0].sum()
        weights = [self.features[0].weight, self.features[3].weight]
        return torch.autograd.grad([score], [x, maps] + weights)


class Sequences(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(4, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(4, 4, batch_first=True)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = leaf(x)
        y, (_, memory) = self.lstm(x)
        y = self.gru(y)[0]
        y = F.scaled_dot_product_attention(y, x, y, is_causal=True) + memory.sum()
        return slope(y, x), slope(y, self.lstm.weight_hh_l0_reverse)


class Kinks(nn.Module):
    """Its input is whole numbers."""

    def forward(self, x: Tensor) -> Tensor:
        x = leaf(x)
        other, index = x.flip(1), torch.arange(x.numel()).view(x.shape) % 2
        results = [
            x.abs(),
            x.relu(),
            x.clamp(-1, 1),
            x.clamp(other, other + 1),
            x.sign(),
            F.hardtanh(x),
            F.relu6(3 * x),
            F.hardswish(3 * x),
            F.hardsigmoid(3 * x),
            F.leaky_relu(x),
            F.elu(x, 2.0),
            F.celu(60 * x, 0.5),
            F.softshrink(x, 1.0),
            torch.maximum(x, other),
            x.amax(1),
            x.max(1)[0],
            x.min(),
            x.prod(1),
            x.norm(2, 1),
            x.norm(1, 1),
            x.norm(3, 1),
            x.norm(float("inf"), 1),
            x.std(1),
            torch.cdist(x, x),
            F.normalize(x + 3),
            F.cosine_similarity(x + 3, other, 1),
            F.adaptive_max_pool1d(x, 2),
            F.max_pool1d(x, 2, 1),
            torch.atan2(x + 3, other),
            torch.logaddexp(x, other),
            x.logsumexp(1),
            x.sinc(),
            x.abs().log1p(),
            x.expm1(),
            F.smooth_l1_loss(x, other),
            x.abs() ** other.abs().detach().clamp(min=1),
            torch.zeros_like(x).scatter_reduce(1, index, x, "amax", include_self=False),
        ]
        return torch.stack([slope(y, x) for y in results])


class Smooth(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = leaf(x)
        square = x.t() @ x + torch.eye(3)
        image = x.view(1, 1, -1, 3)
        results = [
            x.sin(),
            x.tan().atan(),
            x.erf(),
            x.asinh(),
            x.cosh(),
            x.sigmoid().logit(),
            F.gelu(x),
            F.gelu(x, approximate="tanh"),
            F.mish(x),
            F.logsigmoid(x),
            x.softmax(0),
            x.cumsum(0),
            x.var(1),
            x[:, ::2],
            x[-1],
            x.repeat(2, 1),
            x.tril(),
            x.unfold(1, 2, 1),
            torch.cat(x.chunk(3, 1), 0),
            x.sort(1)[0],
            x.diagonal(),
            square.inverse(),
            square.det(),
            torch.cross(x, x.roll(1, 1), 1),
            torch.einsum("ij,kj->ik", x, x),
            F.layer_norm(x, [3]),
            x / (x * x + 1).sqrt(),
            F.grid_sample(image, x[None, None, :, :2].tanh(), align_corners=False),
        ]
        first = [slope(y, x) for y in results]
        return torch.stack(first), torch.stack([slope(y * x, x) for y in first])


class Flags(nn.Module):
    def forward(self, x: Tensor, y: Tensor) -> list[Tensor | None]:
        x, y, unused = x.clone(), leaf(y), leaf(x)
        before = x * 3
        x.requires_grad_()
        with torch.no_grad():
            frozen = x.exp()
        a = x * before + x.detach().sin() * frozen + torch.ones_like(unused)
        b = (x * y).tanh()
        seeds: list[Tensor | None] = [frozen, b.detach()]
        results = torch.autograd.grad([a, b], [x, y, unused], seeds, True, False, True)
        first = results[0]
        assert first is not None and results[2] is None
        assert a.requires_grad and not frozen.requires_grad and not first.requires_grad
        (a * first).sum().backward(retain_graph=True)
        b.sum().backward()
        return [first, results[1], x.grad, y.grad]


class Writes(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        x = leaf(x)
        y = x * 2
        column = y[:, 1]
        y.mul_(x).sin_()
        z = torch.zeros(x.size(0), 4)
        z[:, 1:] = y
        z[0].mul_(column.sum())
        z[:, 2] += column
        z[z > 0.5] = 0.25
        copy = z.reshape(-1) + 1
        copy.relu_()
        return slope(copy, x)


class ControlFlow(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = leaf(x)
        state, total = x[0].cos(), torch.zeros(3)
        rows = []
        for i in range(x.size(0)):
            state = (state * x[i] + i).tanh()
            if bool(state.sum() > 0):
                state = state * state
            total += state * x[0]
            rows.append(state.clone())
        y = torch.stack(rows) + total
        if x.size(0) > 2:
            y[0] *= 2
        while bool(y.abs().max() > 0.5):
            y = y.sin() / 2
        first = slope(y, x)
        return first, slope(first * x, x), torch.stack([slope(y[i], x) for i in range(x.size(0))])


class Descent(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        for _ in range(x.size(0)):
            x = x.detach().requires_grad_()
            x = x - 0.25 * slope(x.sin() * x, x)
        return x


class Refused(nn.Module):
    """A method for each cause."""

    @torch.jit.export
    def operator(self, x: Tensor) -> Tensor:
        x = leaf(x)
        return slope(torch.lgamma(x), x)

    @torch.jit.export
    def dropout(self, x: Tensor) -> Tensor:
        x = leaf(x)
        return slope(torch.dropout(x, 0.5, True), x)

    @torch.jit.export
    def shared(self, x: Tensor) -> Tensor:
        x = leaf(x)
        y = x * 2
        y.reshape(-1).mul_(3)
        return slope(y, x)

    @torch.jit.export
    def reshaped(self, x: Tensor) -> Tensor:
        x = leaf(x)
        return slope((x * 2).t_(), x)

    @torch.jit.export
    def carried(self, x: Tensor) -> Tensor:
        x = leaf(x)
        y = x * 2
        for _ in range(x.size(0)):
            y = y * slope(y, x)
        return y

    @torch.jit.export
    def unused(self, x: Tensor) -> Tensor:
        return slope(leaf(x) * 2, leaf(x))
