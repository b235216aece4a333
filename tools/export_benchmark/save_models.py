"""Saves the benchmark's models, with random weights, as NAME.pt2 and as traced NAME.pt.

Needs torch, torchvision, transformers and 16 GB of disk.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import torch
import torchvision
import transformers
from torch import Tensor, nn


class FirstOutput(nn.Module):
    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, ids: Tensor) -> Tensor:
        return self.net(ids)[0]


def llama(layers: int, width: int, inner: int, heads: int, groups: int) -> nn.Module:
    config = transformers.LlamaConfig(
        num_hidden_layers=layers,
        hidden_size=width,
        intermediate_size=inner,
        num_attention_heads=heads,
        num_key_value_heads=groups,
        use_cache=False,
    )
    return FirstOutput(transformers.LlamaForCausalLM(config))


def wide_layers(dtype: torch.dtype) -> nn.Module:
    layers: list[nn.Module] = []
    for _ in range(6):
        layers += [nn.Linear(4096, 11008, False), nn.SiLU(), nn.Linear(11008, 4096, False)]
    return nn.Sequential(*layers).to(dtype)


def example_for(model: nn.Module) -> Tensor:
    if isinstance(model, FirstOutput):
        return torch.randint(1000, (2, 64))
    if isinstance(model, nn.Sequential):
        return torch.randn(2, 16, 4096, dtype=next(model.parameters()).dtype)
    return torch.randn(2, 3, 224, 224)


MODELS: dict[str, Callable[[], nn.Module]] = {
    "resnet50": torchvision.models.resnet50,
    "bert_base": lambda: FirstOutput(transformers.BertModel(transformers.BertConfig())),
    "llama_deep": lambda: llama(80, 64, 128, 4, 2),
    "llama_1b": lambda: llama(22, 2048, 5632, 32, 4),
    "wide_f32": lambda: wide_layers(torch.float32),
    "wide_bf16": lambda: wide_layers(torch.bfloat16),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.names:
        model = MODELS[name]().eval()
        example = (example_for(model),)
        is_image = example[0].dim() == 4
        axes = {axis: torch.export.Dim.DYNAMIC for axis in range(1 if is_image else 2)}
        program = torch.export.export(model, example, dynamic_shapes=(axes,))
        torch.export.save(program, options.folder / f"{name}.pt2")
        torch.jit.trace(model, example, check_trace=False).save(options.folder / f"{name}.pt")


if __name__ == "__main__":
    main()
