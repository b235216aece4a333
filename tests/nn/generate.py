"""Saves PyTorch's modules with their results, for the modules of core/nn.

    python tests/nn/generate.py    # Needs torch and safetensors.

In modules.safetensors, the weights of case C start with `C.`, and its inputs and
outputs are `C/in.N` and `C/out.N`.
"""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn, randn
from torch.utils._pytree import tree_leaves

FOLDER = Path(__file__).parent / "fixtures"


def save_modules() -> None:
    tensors: dict[str, Tensor] = {}

    def add(name: str, module: nn.Module, *inputs: Tensor, call: Any = None) -> None:
        for key, tensor in module.eval().state_dict().items():
            if tensor.is_floating_point():
                tensor.uniform_(0.5 if "var" in key else -0.6, 0.6)
            tensors[f"{name}.{key}"] = tensor
        outputs = tree_leaves(call(module, *inputs) if call else module(*inputs))
        for kind, values in (("in", inputs), ("out", outputs)):
            for i, value in enumerate(values):
                tensors[f"{name}/{kind}.{i}"] = value.detach().clone().contiguous()

    image = nn.Sequential(
        nn.Conv2d(2, 4, (3, 2), stride=(2, 1), padding=1, groups=2),
        nn.BatchNorm2d(4),
        nn.PReLU(4),
        nn.MaxPool2d(2, ceil_mode=True),
        nn.ConvTranspose2d(4, 6, 3, stride=2, output_padding=1, bias=False),
        nn.GroupNorm(2, 6),
        nn.SiLU(),
        nn.AvgPool2d(3, 2, 1),
        nn.InstanceNorm2d(6, affine=True),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        nn.Dropout(),
        nn.Linear(24, 3),
        nn.LogSoftmax(1),
    )
    add("image", image, randn(2, 2, 9, 7))
    text = nn.Sequential(
        nn.Embedding(9, 6),
        nn.LayerNorm(6),
        nn.GELU("tanh"),
        nn.RMSNorm(6),
        nn.Conv1d(5, 3, 2, dilation=2),
        nn.LeakyReLU(0.2),
        nn.AdaptiveMaxPool1d(2),
    )
    add("text", text, torch.randint(9, (2, 5)))
    add("lstm", nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True), randn(2, 5, 3))
    add("gru", nn.GRU(3, 4, bias=False), randn(5, 2, 3), randn(1, 2, 4))

    padding = torch.tensor([[False] * 5, [False] * 3 + [True] * 2])
    add(
        "attention",
        nn.MultiheadAttention(8, 2, batch_first=True),
        *(randn(2, 3, 8), randn(2, 5, 8), randn(2, 5, 8), padding, randn(4, 3, 5)),
        call=lambda m, q, k, v, p, a: m(q, k, v, p, False, a)[0],
    )
    encoder = nn.TransformerEncoderLayer(8, 2, 12, activation="gelu", batch_first=True)
    add(
        "encoder",
        nn.TransformerEncoder(encoder, 2, enable_nested_tensor=False),
        *(randn(2, 5, 8), padding),
        call=lambda m, x, p: m(x, src_key_padding_mask=p),
    )
    causal = torch.ones(3, 3, dtype=torch.bool).triu(1)
    add(
        "decoder",
        nn.TransformerDecoderLayer(8, 2, 12, batch_first=True, norm_first=True),
        *(randn(2, 3, 8), randn(2, 5, 8), padding),
        call=lambda m, x, memory, p: m(x, memory, causal, memory_key_padding_mask=p),
    )
    save_file(tensors, FOLDER / "modules.safetensors")


def save_checkpoints() -> None:
    """The weights of Linear(2, 1), in each format that LoadWeights reads."""
    state = {"weight": torch.tensor([[1.0, 2.0]]), "bias": torch.tensor([0.5]).half()}
    torch.save(state, FOLDER / "linear.pt")
    sharded = FOLDER / "sharded"
    sharded.mkdir(exist_ok=True)
    for name, tensor in state.items():
        save_file({name: tensor}, sharded / f"{name}.safetensors")
    index = {"weight_map": {name: f"{name}.safetensors" for name in state}}
    (sharded / "model.safetensors.index.json").write_text(json.dumps(index) + "\n")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    torch.manual_seed(0)
    save_modules()
    save_checkpoints()
