"""Stand-ins, on the CPU, for operators that PyTorch implements only on a GPU.

Their results are PyTorch's own attention and norms, under the masks that the kernels' source
describes. None has been compared with a GPU. Results that Ferry leaves out are zeros.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Results = tuple[Tensor, ...]


def padded(count: int, *results: Tensor) -> Results:
    return results + (torch.zeros(()),) * (count - len(results))


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    scale: float | None,
    before: int = -1,
    after: int = -1,
    ends_align: bool = False,
) -> Results:
    """The output and the log-sum-exp, for operands of [..., head, position, size]."""
    shape = query.size(-2), key.size(-2)
    diagonal = shape[1] - shape[0] if ends_align else 0
    seen = torch.ones(shape, dtype=torch.bool)
    if after >= 0:
        seen = seen.tril(diagonal + after)
    if before >= 0:
        seen = seen.triu(diagonal - before)
    mask = torch.where(seen, 0.0 if bias is None else bias, -math.inf)
    output = F.scaled_dot_product_attention(query, key, value, mask, scale=scale, enable_gqa=True)
    key = key.repeat_interleave(query.size(-3) // key.size(-3), -3)
    sums = (query @ key.mT * (scale or query.size(-1) ** -0.5) + mask).logsumexp(-1)
    return output, sums.where(seen.any(-1), math.inf)


def by_positions(
    operands: tuple[Tensor, ...], bounds: tuple[Tensor | None, Tensor | None], *rest: Any
) -> Results:
    """The same for [..., position, head, size], one packed sequence at a time."""
    query, key, value = (x.transpose(-2, -3) for x in operands)
    queries, keys = (
        itertools.starmap(slice, itertools.pairwise([0, None] if b is None else b.tolist()))
        for b in bounds
    )
    parts = [
        attend(query[..., q, :], key[..., k, :], value[..., k, :], *rest)
        for q, k in zip(queries, keys, strict=True)
    ]
    outputs, sums = zip(*parts, strict=True)
    return torch.cat(outputs, -2).transpose(-2, -3), torch.cat(sums, -1)


def flash(*args: Any, scale: float | None = None) -> Results:
    causal = args[4:5] == (True,)
    return padded(9, *attend(args[0], args[1], args[2], None, scale, -1, 0 if causal else -1, True))


def start_aligned(count: int, causal_index: int) -> Callable[..., Results]:
    def run(*args: Any, scale: float | None = None) -> Results:
        after = 0 if args[causal_index : causal_index + 1] == (True,) else -1
        return padded(count, attend(args[0], args[1], args[2], args[3], scale, after=after)[0])

    return run


def flash_forward(*args: Any, window_size_left: int = -1, window_size_right: int = -1) -> Results:
    window = window_size_left, 0 if args[8] else window_size_right
    return padded(5, *by_positions(args[:3], (args[3], args[4]), None, None, *window, True))


def varlen(*args: Any) -> Results:
    return padded(3, *by_positions(args[:3], (args[3], args[4]), None, args[8], *args[9], True))


def efficient_forward(*args: Any, window_size: int = 0) -> Results:
    kind = args[9]
    window = window_size - 1, 0 if kind else -1, kind == 2
    return padded(6, by_positions(args[:3], (args[4], args[5]), args[3], None, *window)[0])


STAND_INS: dict[str, Callable[..., Results]] = {
    "aten::_scaled_dot_product_flash_attention": flash,
    "aten::_scaled_dot_product_efficient_attention": start_aligned(4, causal_index=6),
    "aten::_scaled_dot_product_cudnn_attention": start_aligned(9, causal_index=6),
    "aten::_scaled_dot_product_fused_attention_overrideable": start_aligned(9, causal_index=5),
    "aten::_flash_attention_forward": flash_forward,
    "aten::_efficient_attention_forward": efficient_forward,
    "torch_attn::_varlen_attn": varlen,
    "aten::cudnn_batch_norm": lambda *args: padded(4, torch.batch_norm(*args, cudnn_enabled=False)),
    "aten::miopen_batch_norm": lambda *args: padded(
        3, torch.batch_norm(*args, cudnn_enabled=False)
    ),
    "aten::_fused_rms_norm": lambda *args: padded(2, torch.rms_norm(*args)),
}
