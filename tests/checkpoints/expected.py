"""Loads a checkpoint folder with transformers, and computes its results for random inputs."""

from pathlib import Path
from typing import Any

import torch
import transformers as hf
from case import SMALL_ROW, Case
from sentence import sentence_embedding
from torch import Tensor

OUTPUTS = ("logits", "last_hidden_state", "pooler_output", "start_logits", "end_logits")
DECODED_TOKENS = 12


def load(case: Case, folder: Path) -> Any:
    model, report = getattr(hf, case.loaded_as or case.architecture).from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    missing = {"pooler.dense.weight", "pooler.dense.bias"} if case.no_pooler else set()
    assert set(report["missing_keys"]) == missing, (folder.name, report)
    assert not report["mismatched_keys"], (folder.name, report)
    return model.eval()


def random_tokens(config: Any, batch: int, length: int) -> Tensor:
    """Ids below SMALL_ROW are left for padding and the ends of a sequence."""
    ids = torch.randint(SMALL_ROW + 1, config.vocab_size, (batch, length))
    # The small token meets the small position. RoBERTa and BART count positions from 2.
    ids[0, [SMALL_ROW - 2, SMALL_ROW]] = SMALL_ROW
    return ids


def encoder_inputs(config: Any, length: int) -> dict[str, Tensor]:
    if config.model_type == "vit":
        size = config.image_size
        height, width = (size, size) if isinstance(size, int) else size
        return {"pixel_values": torch.randn(3, config.num_channels, height, width)}
    if config.model_type == "whisper":
        frames = 2 * config.max_source_positions
        return {"input_features": torch.randn(3, config.num_mel_bins, frames)}
    ids = random_tokens(config, 3, length)
    lengths = torch.tensor([length, 5, 8])
    mask = torch.arange(length) < lengths[:, None]
    if config.model_type == "bart":  # Its classifier reads the last of these.
        ids[:, 2] = ids[torch.arange(3), lengths - 1] = config.eos_token_id
    inputs = {
        "input_ids": ids.masked_fill(~mask, config.pad_token_id),
        "attention_mask": mask.long(),
    }
    if config.model_type == "bert":
        inputs["token_type_ids"] = torch.randint(config.type_vocab_size, ids.shape) * mask
        inputs["token_type_ids"][0, SMALL_ROW] = 0
    return inputs


def run(case: Case, folder: Path) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Returns inputs and outputs."""
    model = load(case, folder)
    config = model.config
    torch.manual_seed(1)
    if case.architecture.endswith(("ForCausalLM", "LMHeadModel")):
        inputs = {"input_ids": random_tokens(config, 2, DECODED_TOKENS)}
        return inputs, {"logits": model(**inputs, use_cache=False).logits}

    inputs = encoder_inputs(config, case.length)
    if case.architecture.endswith("ForConditionalGeneration"):
        if case.task == "feature-extraction":
            return inputs, {"last_hidden_state": model.get_encoder()(**inputs).last_hidden_state}
        inputs["decoder_input_ids"] = random_tokens(config, 3, DECODED_TOKENS)
        inputs["decoder_input_ids"][:, 0] = config.decoder_start_token_id
        result = model(**inputs, use_cache=False)
        encoded = result.encoder_last_hidden_state
        return inputs, {"last_hidden_state": encoded, "logits": result.logits}

    outputs = {name: value for name, value in model(**inputs).items() if name in OUTPUTS}
    if case.no_pooler:
        del outputs["pooler_output"]
    if (folder / "modules.json").exists():
        outputs["sentence_embedding"] = sentence_embedding(folder, inputs)
    return inputs, outputs


@torch.no_grad()
def expected_tensors(case: Case, folder: Path) -> dict[str, Tensor]:
    inputs, outputs = run(case, folder)
    assert all(value.isfinite().all() for value in outputs.values()), folder.name
    return {
        f"{kind}.{name}": value.clone().contiguous()
        for kind, values in (("input", inputs), ("output", outputs))
        for name, value in values.items()
    }
