"""GPTQ and AWQ checkpoints. transformers runs each with the floats that its codes stand for."""

import json
import re
from pathlib import Path
from typing import Any

import torch
from case import Case
from decoder_cases import GPT2, LLAMA, MIXTRAL, SHALLOW
from edits import Weights, change_weights, write_json
from torch import Tensor

# The code that each field of an AWQ word holds, from the lowest bits.
AWQ_ORDER = [0, 2, 4, 6, 1, 3, 5, 7]
LAYERS = r"(_proj|\.c_attn|\.c_fc|\.w[123])\.weight"


def pack(codes: Tensor, bits: int, order: list[int] | None = None) -> Tensor:
    """Packs each row into words."""
    fields = codes.long().unflatten(1, (-1, 32 // bits))[..., order or slice(None)]
    return (fields << torch.arange(0, 32, bits)).sum(-1).int().contiguous()


class Quantizer:
    def __init__(self, layers: str, inputs_first: bool, config: dict[str, Any]) -> None:
        self.layers, self.inputs_first, self.config = layers, inputs_first, config
        self.packed: Weights = {}

    def draw_layer(self, path: str, inputs: int, outputs: int) -> Tensor:
        """Keeps a layer of random codes, and gives its weight as [inputs, outputs]."""
        bits, size = self.config["bits"], self.config["group_size"]
        group = torch.arange(inputs) // (size if size > 0 else inputs)
        if self.config.get("desc_act"):
            group = group[torch.randperm(inputs)]
        grid = (int(group.max()) + 1, outputs)
        is_awq = self.config["quant_method"] == "awq"
        offset = int(not is_awq and self.config.get("checkpoint_format") != "gptq_v2")
        codes = torch.randint(2**bits, (inputs, outputs))
        zeros = torch.randint(offset, 2**bits, grid)
        zeros[0, :2] = torch.tensor([offset, 2**bits - 1])
        if self.config.get("sym"):
            zeros.fill_(2 ** (bits - 1))
        scales = ((1 + torch.rand(grid)) * 2 / 2**bits / inputs**0.5).half()
        self.packed |= {
            f"{path}.qweight": pack(codes, bits, AWQ_ORDER)
            if is_awq
            else pack(codes.T, bits).T.contiguous(),
            f"{path}.qzeros": pack(zeros - offset, bits, AWQ_ORDER if is_awq else None),
            f"{path}.scales": scales,
        }
        if not is_awq:
            self.packed[f"{path}.g_idx"] = group.int()
        return (codes - zeros[group]) * scales[group].float()

    def dequantized(self, weights: Weights) -> Weights:
        for name, old in weights.items():
            if re.search(self.layers, name):
                shape = old.shape if self.inputs_first else old.T.shape
                new = self.draw_layer(name.removesuffix(".weight"), *shape)
                weights[name] = new if self.inputs_first else new.T.contiguous()
        return weights

    def store_codes(self, folder: Path) -> None:
        change_weights(
            lambda w: {k: v for k, v in w.items() if not re.search(self.layers, k)} | self.packed
        )(folder)
        config = json.loads((folder / "config.json").read_text())
        write_json(folder / "config.json", config | {"quantization_config": self.config})


def quantized(
    architecture: str, settings: dict[str, Any], layers: str = LAYERS, **config: Any
) -> Case:
    quantizer = Quantizer(layers, architecture.startswith("GPT2"), config)
    return Case(
        architecture,
        settings | dict(num_hidden_layers=1),
        edits=[change_weights(quantizer.dequantized)],
        final_edits=[quantizer.store_codes],
        dtype="float32",
    )


GPTQ: dict[str, Any] = dict(quant_method="gptq", bits=4, group_size=16)
AWQ: dict[str, Any] = dict(
    quant_method="awq", bits=4, group_size=16, version="gemm", zero_point=True
)
WIDE = LLAMA | dict(hidden_size=32, intermediate_size=48)

CASES = {
    "gptq_symmetric_with_head": quantized(
        "LlamaForCausalLM", WIDE, LAYERS + "|lm_head", **GPTQ, sym=True, lm_head=True
    ),
    # 40 inputs leave a short last group.
    "gptq_reordered": quantized(
        "Qwen2ForCausalLM", WIDE | dict(intermediate_size=40), **GPTQ, sym=False, desc_act=True
    ),
    "gptq_v2_bytes_fused": quantized(
        "Phi3ForCausalLM",
        SHALLOW,
        **GPTQ | dict(bits=8, group_size=-1),
        checkpoint_format="gptq_v2",
    ),
    "gptq_two_bits": quantized(
        "GPT2LMHeadModel", GPT2 | dict(n_layer=1, n_inner=32), **GPTQ | dict(bits=2)
    ),
    "awq": quantized("LlamaForCausalLM", WIDE, **AWQ),
    "awq_experts": quantized(
        "MixtralForCausalLM",
        MIXTRAL | dict(intermediate_size=8, num_local_experts=3),
        **AWQ | dict(group_size=8),
        modules_to_not_convert=["gate"],
    ),
}
