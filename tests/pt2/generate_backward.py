"""Saves the fixture whose backward operators make_fx has recorded. Run it with torch 2.13."""

import generate
import torch
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional as F


class Saliency(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv1d(2, 4, 3, stride=2, groups=2)
        self.norm = nn.LayerNorm(4)

    def forward(self, x: Tensor) -> Tensor:
        probe = x.clone().requires_grad_()
        tokens = self.norm(F.logsigmoid(self.conv(probe)).transpose(1, 2))[:, None]
        scores = F.scaled_dot_product_attention(tokens, tokens, tokens)[:, 0, -1]
        losses = F.cross_entropy(scores, scores.argmin(1), reduction="none")
        return torch.autograd.grad(losses.sum(), probe)[0]


def recorded() -> nn.Module:
    record = make_fx(Saliency().requires_grad_(False), {}, "symbolic", _allow_non_fake_inputs=True)
    return record(torch.randn(3, 2, 11))


if __name__ == "__main__":
    dynamic = torch.export.Dim.DYNAMIC
    case = generate.Case(
        recorded, lambda n: (torch.randn(n, 2, n + 8),), ({0: dynamic, 2: dynamic},)
    )
    generate.save("backward", case)
