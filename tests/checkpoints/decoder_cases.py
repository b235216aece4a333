"""Decoder-only families, from GPT-2 to mixtures of experts."""

from typing import Any

import torch
from case import Case
from edits import add, add_random, rename, scale, to_pickle
from sentence import current_layout, last_token

Settings = dict[str, Any]

TOKENS: Settings = dict(vocab_size=24, bos_token_id=0, pad_token_id=1, eos_token_id=2)
LAYERS: Settings = TOKENS | dict(
    hidden_size=16,
    intermediate_size=24,
    num_hidden_layers=2,
    num_attention_heads=2,
    max_position_embeddings=64,
)
LLAMA = LAYERS | dict(num_attention_heads=4, num_key_value_heads=2)
# Heads of 8 elements have four rotary frequencies, enough to tell the scalings apart.
WIDE_HEADS = LAYERS | dict(num_key_value_heads=1)
HEAD_DIM = LLAMA | dict(head_dim=6)
ONE_HEAD = WIDE_HEADS | dict(hidden_size=8, num_hidden_layers=1, num_attention_heads=1)
QWEN3_MOE = LLAMA | dict(num_experts=4, num_experts_per_tok=2, moe_intermediate_size=4)
MIXTRAL = LLAMA | dict(intermediate_size=4)
GPT2: Settings = TOKENS | dict(n_embd=16, n_layer=2, n_head=2, n_positions=32)
SMALL_GPT2 = GPT2 | dict(n_inner=24)
# For cases that test only a head.
SHALLOW = LAYERS | dict(num_hidden_layers=1)

SLIDING_FIRST = ["sliding_attention", "full_attention"]
SLIDING_LAST = ["full_attention", "sliding_attention"]
CAUSAL_MASK = torch.ones(1, 1, 32, 32).tril()
LONGROPE: Settings = dict(short_factor=[1.1, 1.3, 1.7, 2.0], long_factor=[1.5, 2.5, 4.0, 7.0])
LLAMA3: Settings = dict(
    factor=8.0, low_freq_factor=1.5, high_freq_factor=4.0, original_max_position_embeddings=48
)


def rope(kind: str = "default", theta: float = 100.0, **parameters: Any) -> Settings:
    return {"rope_parameters": dict(rope_type=kind, rope_theta=theta, **parameters)}


LLAMA_CASES = {
    "llama": Case("LlamaForCausalLM", LLAMA, dtype="float32"),
    "llama_sharded": Case(
        "LlamaForCausalLM", LLAMA | dict(tie_word_embeddings=True), shard_size="3KB"
    ),
    "llama_biases_linear_rope": Case(
        "LlamaForCausalLM",
        HEAD_DIM
        | rope("linear", factor=2.5)
        | dict(attention_bias=True, mlp_bias=True, rms_norm_eps=0.05, hidden_act="relu2"),
    ),
    "llama_dynamic_rope_below": Case(
        "LlamaForCausalLM",
        WIDE_HEADS | rope("dynamic", factor=3.0) | dict(max_position_embeddings=16),
        one_pass=True,
    ),
    "llama_dynamic_rope_above": Case(
        "LlamaForCausalLM",
        WIDE_HEADS | rope("dynamic", factor=3.0) | dict(max_position_embeddings=8),
        one_pass=True,
    ),
    "llama_yarn_options": Case(
        "LlamaForCausalLM",
        WIDE_HEADS
        | rope(
            "yarn",
            factor=4.0,
            original_max_position_embeddings=64,
            beta_fast=6.0,
            beta_slow=0.5,
            truncate=False,
            mscale=2.0,
            mscale_all_dim=0.5,
        )
        | dict(max_position_embeddings=256, hidden_act="mish"),
    ),
    "llama_yarn_attention_factor": Case(
        "LlamaForCausalLM",
        WIDE_HEADS
        | rope("yarn", factor=None, original_max_position_embeddings=24, attention_factor=1.4)
        | dict(hidden_act="swish"),
    ),
    "llama3_rope": Case("LlamaForCausalLM", WIDE_HEADS | rope("llama3", **LLAMA3)),
    "llama3_rope_v4": Case(
        "LlamaForCausalLM",
        WIDE_HEADS | dict(rope_theta=80, rope_scaling=dict(LLAMA3, rope_type="llama3")),
        verbatim=True,
    ),
    "llama_v4_pickle_shards": Case(
        "LlamaForCausalLM",
        LAYERS | dict(rope_scaling=dict(type="linear", factor=2.0), pretraining_tp=2),
        [
            add("model.layers.{}.self_attn.rotary_emb.inv_freq", 0.1 ** torch.arange(4.0)),
            to_pickle({}, shards=2),
        ],
        verbatim=True,
        dtype="float16",
    ),
    "llama_tied_but_different": Case(
        "LlamaForCausalLM",
        LLAMA | dict(tie_word_embeddings=True),
        [add_random("lm_head.weight", 24, 16)],
    ),
    "llama_tied_only_head_stored": Case(
        "LlamaForCausalLM",
        LLAMA | dict(tie_word_embeddings=True, hidden_act="hardswish"),
        [rename(r"model\.embed_tokens", "lm_head")],
    ),
    "llama_model": Case("LlamaModel", LLAMA | dict(hidden_act="tanh")),
    "llama_model_not_causal": Case("LlamaModel", LLAMA | dict(is_causal=False)),
    "llama_classifier": Case(
        "LlamaForSequenceClassification", LLAMA | dict(num_labels=3, hidden_act="sigmoid")
    ),
    "llama_tagger": Case(
        "LlamaForTokenClassification", LLAMA | dict(num_labels=5, hidden_act="leaky_relu")
    ),
    "llama_answers": Case("LlamaForQuestionAnswering", LLAMA | dict(hidden_act="linear")),
}

LLAMA_LIKE_CASES = {
    "mistral_window": Case("MistralForCausalLM", HEAD_DIM | rope() | dict(sliding_window=5)),
    "mistral_v4_null_window": Case(
        "MistralForCausalLM", LLAMA | dict(sliding_window=None, rope_theta=50.0), verbatim=True
    ),
    "qwen2_v4_window": Case(
        "Qwen2ForCausalLM",
        WIDE_HEADS
        | dict(use_sliding_window=True, sliding_window=4, max_window_layers=1, rope_theta=100.0)
        | dict(rope_scaling=dict(type="yarn", factor=4.0, original_max_position_embeddings=16)),
        verbatim=True,
    ),
    "qwen2_v4_unused_window": Case(
        "Qwen2ForCausalLM",
        LLAMA
        | dict(use_sliding_window=False, sliding_window=4, max_window_layers=1)
        | dict(tie_word_embeddings=True, rope_scaling=None),
        verbatim=True,
    ),
    "qwen3": Case(
        "Qwen3ForCausalLM",
        HEAD_DIM
        | rope()
        | dict(attention_bias=True, rms_norm_eps=0.05)
        | dict(use_sliding_window=True, sliding_window=3, layer_types=SLIDING_FIRST),
        dtype="float16",
    ),
    "qwen3_defaults": Case("Qwen3ForCausalLM", ONE_HEAD, verbatim=True),
    "sentence_last_token": Case("Qwen3Model", HEAD_DIM, [current_layout(last_token)]),
    "phi3_window_partial_rope": Case(
        "Phi3ForCausalLM",
        WIDE_HEADS | rope(partial_rotary_factor=0.75) | dict(sliding_window=5, rms_norm_eps=0.05),
    ),
    "phi3_longrope_below": Case(
        "Phi3ForCausalLM",
        WIDE_HEADS | rope("longrope", **LONGROPE) | dict(original_max_position_embeddings=12),
        one_pass=True,
    ),
    "phi3_longrope_above": Case(
        "Phi3ForCausalLM",
        WIDE_HEADS
        | rope("longrope", factor=3.0, **LONGROPE)
        | dict(original_max_position_embeddings=11),
        one_pass=True,
    ),
    "phi3_v4_su": Case(
        "Phi3ForCausalLM",
        LAYERS
        | dict(original_max_position_embeddings=8, rope_theta=100.0)
        | dict(rope_scaling=dict(LONGROPE, type="su", original_max_position_embeddings=8)),
        verbatim=True,
        one_pass=True,
    ),
    "phi3_v4_partial_longrope": Case(
        "Phi3ForCausalLM",
        WIDE_HEADS
        | dict(original_max_position_embeddings=8, partial_rotary_factor=0.5)
        | dict(rope_scaling=dict(type="longrope", short_factor=[1, 1.5], long_factor=[2, 5.0]))
        | dict(tie_word_embeddings=True),
        verbatim=True,
        one_pass=True,
    ),
    "smollm3": Case(
        "SmolLM3ForCausalLM",
        LLAMA | rope() | dict(no_rope_layers=[0, 1], attention_bias=True, mlp_bias=True),
    ),
    "smollm3_interval_window": Case(
        "SmolLM3ForCausalLM",
        LLAMA | dict(no_rope_layer_interval=2, use_sliding_window=True, sliding_window=4),
        verbatim=True,
    ),
    "smollm3_defaults": Case(
        "SmolLM3ForCausalLM", ONE_HEAD | dict(num_hidden_layers=4), verbatim=True
    ),
    "granite": Case(
        "GraniteForCausalLM",
        LLAMA
        | dict(embedding_multiplier=3.0, residual_multiplier=0.4, attention_multiplier=0.8)
        | dict(logits_scaling=2.0, attention_bias=True, mlp_bias=True, tie_word_embeddings=True),
    ),
    "granite_defaults": Case("GraniteForCausalLM", LAYERS, verbatim=True),
    "olmo2": Case(
        "Olmo2ForCausalLM", LLAMA | rope() | dict(attention_bias=True, rms_norm_eps=0.05)
    ),
    "olmo2_defaults": Case("Olmo2ForCausalLM", LAYERS, verbatim=True),
}

EXPERT_CASES = {
    "mixtral": Case("MixtralForCausalLM", MIXTRAL | dict(num_local_experts=4)),
    "mixtral_packed": Case(
        "MixtralForCausalLM",
        MIXTRAL
        | dict(num_local_experts=5, num_experts_per_tok=3, sliding_window=5, head_dim=6)
        | dict(hidden_act="quick_gelu"),
        module_names=True,
    ),
    "mixtral_defaults": Case(
        "MixtralForCausalLM", ONE_HEAD | dict(intermediate_size=4), verbatim=True
    ),
    "qwen3_moe": Case(
        "Qwen3MoeForCausalLM",
        QWEN3_MOE | dict(norm_topk_prob=True, mlp_only_layers=[1], head_dim=6, attention_bias=True),
    ),
    "qwen3_moe_packed": Case(
        "Qwen3MoeForCausalLM", QWEN3_MOE | dict(num_experts_per_tok=1), module_names=True
    ),
    # Unlike Qwen3, this family ignores max_window_layers.
    "qwen3_moe_v4_sparse_step": Case(
        "Qwen3MoeForCausalLM",
        QWEN3_MOE
        | dict(decoder_sparse_step=2, rope_theta=100.0)
        | dict(use_sliding_window=True, sliding_window=4, max_window_layers=1),
        verbatim=True,
    ),
}

GEMMA_CASES = {
    "gemma": Case(
        "GemmaForCausalLM",
        HEAD_DIM | rope() | dict(hidden_size=12, attention_bias=True, rms_norm_eps=0.05),
    ),
    # transformers 4 read hidden_activation, and transformers 5 reads hidden_act.
    "gemma_v4_defaults": Case(
        "GemmaForCausalLM",
        ONE_HEAD | dict(hidden_act="gelu", hidden_activation="gelu_pytorch_tanh"),
        verbatim=True,
    ),
    "gemma2": Case(
        "Gemma2ForCausalLM",
        HEAD_DIM
        | dict(sliding_window=5, layer_types=SLIDING_LAST, query_pre_attn_scalar=3)
        | dict(attn_logit_softcapping=1.5, final_logit_softcapping=3.0, attention_bias=True),
    ),
    "gemma2_v4_defaults": Case(
        "Gemma2ForCausalLM",
        HEAD_DIM | dict(sliding_window=4),
        [scale("q_proj", 32)],  # So that the default soft cap of 50 matters.
        verbatim=True,
    ),
    "gemma2_null_caps": Case(
        "Gemma2ForCausalLM",
        HEAD_DIM
        | dict(attn_logit_softcapping=None, final_logit_softcapping=None, query_pre_attn_scalar=2)
        | dict(tie_word_embeddings=False, hidden_activation="gelu_python_tanh"),
    ),
    # transformers ignores attn_logit_softcapping in this family.
    "gemma3": Case(
        "Gemma3ForCausalLM",
        HEAD_DIM
        | dict(sliding_window=5, layer_types=SLIDING_LAST, query_pre_attn_scalar=3)
        | dict(attn_logit_softcapping=1.5, final_logit_softcapping=3.0, attention_bias=True)
        | dict(
            rope_parameters=dict(
                full_attention=dict(rope_type="linear", factor=3.0, rope_theta=200.0),
                sliding_attention=dict(rope_type="default", rope_theta=20.0),
            )
        ),
    ),
    "gemma3_v4": Case(
        "Gemma3ForCausalLM",
        HEAD_DIM
        | dict(sliding_window=4, sliding_window_pattern=2, query_pre_attn_scalar=5)
        | dict(rope_theta=200.0, rope_local_base_freq=20.0)
        | dict(rope_scaling=dict(rope_type="linear", factor=3.0)),
        verbatim=True,
    ),
    "gemma3_defaults": Case(
        "Gemma3ForCausalLM",
        ONE_HEAD | dict(num_hidden_layers=6, head_dim=8, intermediate_size=4, sliding_window=4),
        [scale("q_norm", 8)],  # Offsets the default query_pre_attn_scalar of 256.
        verbatim=True,
    ),
    "gemma3_bidirectional": Case(
        "Gemma3TextModel",
        HEAD_DIM
        | dict(use_bidirectional_attention=True, sliding_window=6, layer_types=SLIDING_FIRST)
        | dict(query_pre_attn_scalar=5),
    ),
}

GPT_CASES = {
    "gpt2": Case(
        "GPT2LMHeadModel",
        SMALL_GPT2
        | dict(scale_attn_by_inverse_layer_idx=True, reorder_and_upcast_attn=True)
        | dict(layer_norm_epsilon=0.05),
    ),
    "gpt2_unscaled_untied": Case(
        "GPT2LMHeadModel",
        SMALL_GPT2
        | dict(scale_attn_weights=False, tie_word_embeddings=False, activation_function="relu"),
    ),
    "gpt2_no_prefix_defaults": Case(
        "GPT2LMHeadModel",
        GPT2 | dict(n_ctx=32),
        [
            rename(r"^transformer\.", ""),
            add("h.{}.attn.bias", CAUSAL_MASK),
            add("h.{}.attn.masked_bias", torch.tensor(-1e4)),
        ],
        verbatim=True,
    ),
    "gpt2_pickle": Case(
        "GPT2LMHeadModel",
        SMALL_GPT2,
        [
            add("transformer.h.{}.attn.bias", CAUSAL_MASK.byte()),
            to_pickle({"lm_head.weight": "transformer.wte.weight"}),
        ],
    ),
    "gpt2_model": Case("GPT2Model", SMALL_GPT2 | dict(activation_function="gelu_accurate")),
    "gpt2_classifier": Case("GPT2ForSequenceClassification", SMALL_GPT2 | dict(num_labels=1)),
    "gpt2_tagger": Case("GPT2ForTokenClassification", SMALL_GPT2 | dict(num_labels=5)),
    "gpt2_answers": Case("GPT2ForQuestionAnswering", SMALL_GPT2),
    "gpt_neox_sequential": Case(
        "GPTNeoXForCausalLM",
        LAYERS
        | rope("linear", factor=2.0, partial_rotary_factor=0.5)
        | dict(use_parallel_residual=False, attention_bias=False, layer_norm_eps=0.05)
        | dict(tie_word_embeddings=True, hidden_act="gelu_fast"),
    ),
    "gpt_neox_v4": Case(
        "GPTNeoXForCausalLM",
        LAYERS | dict(rotary_pct=0.75, rotary_emb_base=50, max_position_embeddings=32),
        [
            add("gpt_neox.layers.{}.attention.bias", CAUSAL_MASK.bool()),
            add("gpt_neox.layers.{}.attention.masked_bias", torch.tensor(-1e9).half()),
            add("gpt_neox.layers.{}.attention.rotary_emb.inv_freq", 50 ** -(torch.arange(3) / 3)),
        ],
        verbatim=True,
        dtype="float16",
    ),
    "gpt_neox_module_names": Case("GPTNeoXForCausalLM", SHALLOW, module_names=True),
    "gpt_neox_model_defaults": Case("GPTNeoXModel", LAYERS, verbatim=True),
    "gpt_neox_classifier": Case(
        "GPTNeoXForSequenceClassification", SHALLOW | dict(num_labels=3, hidden_act="laplace")
    ),
    "gpt_neox_tagger": Case(
        "GPTNeoXForTokenClassification", SHALLOW | dict(num_labels=5, hidden_act="sqrtsoftplus")
    ),
    "gpt_neox_answers": Case("GPTNeoXForQuestionAnswering", SHALLOW),
}

CASES = LLAMA_CASES | LLAMA_LIKE_CASES | EXPERT_CASES | GEMMA_CASES | GPT_CASES
