"""Writes tests/torchscript/fixtures/nested_tensors, in the layout of generate.py.

Run it with torch 2.13. The results are those of inference, with gradients disabled.
"""

import warnings
from collections.abc import Callable
from typing import Any

import generate
import torch
from generate import Case, randn, scripted, traced
from torch import Tensor, nn
from torch.nn import functional as F

FIXTURES = generate.FIXTURES / "nested_tensors"
SEQUENCES = "x=f32[batch,length=5,4]"
PADDED = SEQUENCES + " padding=bool[batch,length]"


class Ragged(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(4, 4), nn.LayerNorm(4)
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)

    def forward(self, x: Tensor) -> list[Tensor]:
        a = torch.nested.as_nested_tensor([x[0, 1:], x[-1], x[0, :1] * 2])
        b = F.gelu(self.norm(self.linear(a))) * a + a.relu()
        b.mul_(2)
        scores = (a @ b.transpose(1, 2)).softmax(-1)
        heads = b.reshape(3, -1, 2, 2).transpose(1, 2).contiguous()
        attended, weights = self.attention(a, a, a)
        nested = [
            b,
            scores,
            torch.bmm(scores, a),
            scores.sum([-1], keepdim=True),
            F.scaled_dot_product_attention(heads, heads, heads),
            torch.cat([b.chunk(2, -1)[1].contiguous(), a], -1).unsqueeze(1),
            attended,
        ]
        padded = [each.to_padded_tensor(-1.0) for each in nested]
        return [*padded, weights, b.to_padded_tensor(7.0, (3, 9, 5)), b[0], torch.cat(b.unbind())]


class FromMask(nn.Module):
    def forward(self, x: Tensor, padding: Tensor) -> tuple[Tensor, Tensor]:
        nested = torch._nested_tensor_from_mask(x, ~padding, False).softmax(1)
        aligned = torch._nested_tensor_from_mask_left_aligned(x, ~padding)
        return nested.to_padded_tensor(0.5), torch.tensor(aligned)


class Encoder(nn.Module):
    def __init__(self, norm: bool, **options: Any) -> None:
        super().__init__()
        layer = nn.TransformerEncoderLayer(4, 2, 3, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, nn.LayerNorm(4) if norm else None, **options)

    def forward(self, x: Tensor, padding: Tensor) -> Tensor:
        return self.encoder(x, src_key_padding_mask=padding)


class Refused(nn.Module):
    @torch.jit.export
    def returned(self, x: Tensor) -> Tensor:
        return torch._nested_tensor_from_tensor_list([x, x[1:]])

    @torch.jit.export
    def operator(self, x: Tensor) -> Tensor:
        return torch._nested_tensor_from_tensor_list([x, x[1:]]).narrow(0, 0, 1).unbind()[0]


def padded(*masks: list[str]) -> list[tuple[Any, ...]]:
    paddings = [torch.tensor([[place == "-" for place in row] for row in mask]) for mask in masks]
    return [(randn(*padding.shape, 4), padding) for padding in paddings]


AT_THE_END = (["xxx--", "xxxxx"], ["x-"], ["xx-", "---", "x--"])
WITH_GAPS = ["-xx", "xx-"]
CASES: dict[str, Callable[[], Case]] = {
    "ragged": lambda: traced(
        Ragged().eval(), [(randn(2, 5, 4),), (randn(1, 2, 4),), (randn(3, 8, 4),)], SEQUENCES
    ),
    "from_mask": lambda: scripted(FromMask(), padded(*AT_THE_END[:2], WITH_GAPS), PADDED),
    "encoder": lambda: scripted(Encoder(False), padded(*AT_THE_END, WITH_GAPS), PADDED),
    "unchecked_encoder": lambda: Case(
        torch.jit.freeze(torch.jit.script(Encoder(True, mask_check=False).eval())),
        padded(*AT_THE_END, WITH_GAPS),
        PADDED,
    ),
    "traced_encoder": lambda: traced(Encoder(False).eval(), padded(*AT_THE_END), PADDED),
}


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    generate.save_cases(CASES, FIXTURES, optimized=False)
    refused = torch.jit.script(Refused()).save_to_buffer()
    generate.write_archive(refused, FIXTURES / "refused.pt")


if __name__ == "__main__":
    main()
