"""Saves a Llama checkpoint with random bfloat16 weights, by default in the shape of a 7B model.

Needs torch and safetensors. It holds one shard in memory at a time.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import save_file

LAYERS_IN_A_SHARD = 2
Shapes = dict[str, tuple[int, ...]]


def shards(layers: int, width: int, inner: int, vocabulary: int) -> Iterator[Shapes]:
    table = (vocabulary, width)
    yield {
        "model.embed_tokens.weight": table,
        "lm_head.weight": table,
        "model.norm.weight": (width,),
    }
    layer: Shapes = {
        **{f"self_attn.{name}_proj": (width, width) for name in "qkvo"},
        "mlp.gate_proj": (inner, width),
        "mlp.up_proj": (inner, width),
        "mlp.down_proj": (width, inner),
        "input_layernorm": (width,),
        "post_attention_layernorm": (width,),
    }
    for first in range(0, layers, LAYERS_IN_A_SHARD):
        yield {
            f"model.layers.{i}.{name}.weight": shape
            for i in range(first, min(first + LAYERS_IN_A_SHARD, layers))
            for name, shape in layer.items()
        }


def random_weight(shape: tuple[int, ...]) -> torch.Tensor:
    return torch.empty(shape).normal_(float(len(shape) == 1), 0.02).bfloat16()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--layers", type=int, default=32)
    parser.add_argument("--width", type=int, default=4096)
    parser.add_argument("--inner", type=int, default=11008)
    parser.add_argument("--vocabulary", type=int, default=32000)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    weight_map: dict[str, str] = {}
    for i, shapes in enumerate(
        shards(options.layers, options.width, options.inner, options.vocabulary)
    ):
        file = f"model-{i:05}.safetensors"
        weights = {name: random_weight(shape) for name, shape in shapes.items()}
        save_file(weights, options.folder / file)
        weight_map |= dict.fromkeys(shapes, file)
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "hidden_size": options.width,
        "intermediate_size": options.inner,
        "num_attention_heads": max(options.width // 128, 1),
        "num_hidden_layers": options.layers,
        "vocab_size": options.vocabulary,
    }
    (options.folder / "config.json").write_text(json.dumps(config))
    index = json.dumps({"metadata": {}, "weight_map": weight_map})
    (options.folder / "model.safetensors.index.json").write_text(index)


if __name__ == "__main__":
    main()
