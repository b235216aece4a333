"""Tiny transformers models with random weights."""

import json

import torch
import transformers

VOCABULARY, PAD, EOS = 60, 1, 2
_TOKENS = {"vocab_size": VOCABULARY, "pad_token_id": PAD, "bos_token_id": 0, "eos_token_id": EOS}
_LAYERS = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
_TEXT = {**_TOKENS, **_LAYERS, "max_position_embeddings": 64}
_GROUPED = {**_TEXT, "num_key_value_heads": 2}
_HALVES = {
    **_TOKENS,
    **{f"{half}_layers": 1 for half in ("encoder", "decoder")},
    **{f"{half}_ffn_dim": 48 for half in ("encoder", "decoder")},
    **{f"{half}_attention_heads": 4 for half in ("encoder", "decoder")},
    "d_model": 32,
    "decoder_start_token_id": 3,
}
_T5 = {**_TOKENS, "d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4}

_CONFIGS = {
    "bert": _TEXT,
    "dinov2": {**_LAYERS, "image_size": 42, "patch_size": 14},
    "clip": {
        "text_config": _TEXT,
        "vision_config": {**_LAYERS, "image_size": 16, "patch_size": 8},
        "projection_dim": 8,
    },
    "electra": {**_TEXT, "embedding_size": 16},
    "gpt2": {**_TOKENS, "n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 64},
    "llama": _GROUPED,
    "mamba": {**_TOKENS, "hidden_size": 16, "num_hidden_layers": 1},
    "marian": {
        **_HALVES,
        "max_position_embeddings": 64,
        "forced_eos_token_id": None,
        "tie_word_embeddings": False,
        "scale_embedding": True,
    },
    "mistral": {**_GROUPED, "sliding_window": 4},
    "mpnet": _TEXT,
    "olmoe": {**_TEXT, "num_hidden_layers": 1, "num_experts": 4, "num_experts_per_tok": 2},
    "opt": {**_TEXT, "ffn_dim": 48, "word_embed_proj_dim": 32},
    "resnet": {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]},
    "t5": {**_T5, "decoder_start_token_id": PAD, "feed_forward_proj": "gated-gelu"},
    "wav2vec2": {
        **_LAYERS,
        "vocab_size": 20,
        "conv_dim": [8, 8],
        "conv_stride": [10, 8],
        "conv_kernel": [10, 8],
        "num_conv_pos_embeddings": 8,
        "num_conv_pos_embedding_groups": 2,
    },
    "whisper": {
        **_HALVES,
        "num_mel_bins": 8,
        "max_source_positions": 10,
        "suppress_tokens": None,
        "begin_suppress_tokens": None,
    },
}


def tiny(architecture, **changes):
    build = getattr(transformers, architecture)
    config = build.config_class(**{**_CONFIGS[build.config_class.model_type], **changes})
    torch.manual_seed(0)
    model = build(config).eval()
    # As initialized, the weights are so small that a model only repeats its last token.
    # Marian normalizes after each layer, and with larger ones it forgets that token.
    spread = 0.15 if config.model_type == "marian" else 0.3
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if weight.requires_grad and not name.endswith("bias"):
                weight.add_(torch.randn_like(weight), alpha=spread)
    return model


def tokens(batch, length):
    return torch.randint(4, VOCABULARY, (batch, length))


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def add_sentence_modules(folder, pooling, *more):
    """Makes a checkpoint one of sentence-transformers."""
    kinds = ["Transformer", "Pooling", *more]
    modules = [
        {"path": f"{index}_{kind}" if index else "", "type": f"sentence_transformers.models.{kind}"}
        for index, kind in enumerate(kinds)
    ]
    write_json(folder / "modules.json", modules)
    write_json(folder / "1_Pooling/config.json", {"word_embedding_dimension": 32, **pooling})
