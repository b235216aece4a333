"""BERT-like encoders, ViT, and folders of sentence-transformers."""

from typing import Any

import torch
from case import Case, Edit
from edits import add, add_random, remove, rename, scale, to_pickle
from sentence import all_modes, current_layout, legacy_layout, residual_dense

Settings = dict[str, Any]

LAYERS: Settings = dict(
    hidden_size=16, intermediate_size=24, num_hidden_layers=2, num_attention_heads=2
)
BERT = LAYERS | dict(vocab_size=24, max_position_embeddings=16)
# For cases that test only a head or a way to store weights.
SHALLOW = BERT | dict(num_hidden_layers=1)
DISTILBERT: Settings = dict(
    vocab_size=24, max_position_embeddings=16, dim=16, hidden_dim=24, n_layers=1, n_heads=2
)
MODERNBERT = BERT | dict(
    pad_token_id=1, bos_token_id=0, cls_token_id=0, eos_token_id=2, sep_token_id=2
)
VIT = LAYERS | dict(image_size=8, patch_size=4)
POSITION_IDS = torch.arange(16)[None]


def large_activations(factor: float) -> list[Edit]:
    """Edits that take the inputs of BERT's activation to where it clips."""
    return [scale(r"intermediate\.dense", factor), scale(r"\d\.output\.dense", 1 / factor)]


BERT_CASES = {
    "bert_classifier": Case("BertForSequenceClassification", BERT | dict(num_labels=3)),
    "bert_model": Case("BertModel", BERT | dict(type_vocab_size=3, layer_norm_eps=0.05)),
    "bert_model_no_pooler": Case("BertModel", SHALLOW, [remove("pooler")], no_pooler=True),
    "bert_masked": Case(
        "BertForMaskedLM", SHALLOW | dict(hidden_act="relu", layer_norm_eps=0.05), dtype="float16"
    ),
    "bert_masked_untied": Case("BertForMaskedLM", SHALLOW | dict(tie_word_embeddings=False)),
    "bert_masked_as_features": Case(
        "BertForMaskedLM", SHALLOW, task="feature-extraction", loaded_as="BertModel", no_pooler=True
    ),
    # Like bert-base-uncased, which also holds the unused heads of pretraining.
    "bert_masked_legacy_pickle": Case(
        "BertForMaskedLM",
        SHALLOW | dict(position_embedding_type="absolute", gradient_checkpointing=False),
        [
            rename(r"LayerNorm\.weight", "LayerNorm.gamma"),
            rename(r"LayerNorm\.bias", "LayerNorm.beta"),
            add("bert.embeddings.position_ids", POSITION_IDS),
            add_random("bert.pooler.dense.weight", 16, 16),
            add_random("bert.pooler.dense.bias", 16),
            add_random("cls.seq_relationship.weight", 2, 16),
            add_random("cls.seq_relationship.bias", 2),
            to_pickle(
                {"cls.predictions.decoder.weight": "bert.embeddings.word_embeddings.weight"},
                legacy=True,
            ),
        ],
        verbatim=True,
        dtype="float32",
    ),
    "bert_tagger": Case(
        "BertForTokenClassification",
        SHALLOW | dict(num_labels=5, hidden_act="relu6"),
        large_activations(8),
    ),
    "bert_answers": Case(
        "BertForQuestionAnswering", SHALLOW | dict(hidden_act="gelu_10"), large_activations(8)
    ),
}

ROBERTA_CASES = {
    # This head uses GELU whatever hidden_act says.
    "roberta_masked_pickle": Case(
        "RobertaForMaskedLM",
        BERT | dict(type_vocab_size=1, layer_norm_eps=0.05, hidden_act="silu"),
        [
            add("roberta.embeddings.position_ids", POSITION_IDS),
            to_pickle(
                {
                    "lm_head.decoder.weight": "roberta.embeddings.word_embeddings.weight",
                    "lm_head.decoder.bias": "lm_head.bias",
                }
            ),
        ],
    ),
    "roberta_masked_untied": Case("RobertaForMaskedLM", SHALLOW | dict(tie_word_embeddings=False)),
    "roberta_tagger_defaults": Case("RobertaForTokenClassification", SHALLOW, verbatim=True),
    "xlm_roberta_model": Case("XLMRobertaModel", SHALLOW | dict(hidden_act="gelu_python")),
    "xlm_roberta_classifier": Case(
        "XLMRobertaForSequenceClassification", SHALLOW | dict(num_labels=1, type_vocab_size=1)
    ),
    # Positions start after pad_token_id.
    "camembert_answers": Case("CamembertForQuestionAnswering", SHALLOW | dict(pad_token_id=0)),
}

DISTILBERT_CASES = {
    # The stored table of positions is used, even if it is not sinusoidal.
    "distilbert_model": Case(
        "DistilBertModel", DISTILBERT | dict(n_layers=2, sinusoidal_pos_embds=True)
    ),
    "distilbert_masked": Case("DistilBertForMaskedLM", DISTILBERT | dict(activation="relu")),
    "distilbert_classifier": Case(
        "DistilBertForSequenceClassification", DISTILBERT | dict(num_labels=3)
    ),
    "distilbert_tagger_defaults": Case(
        "DistilBertForTokenClassification", DISTILBERT, verbatim=True
    ),
    "distilbert_answers": Case("DistilBertForQuestionAnswering", DISTILBERT),
}

MODERNBERT_CASES = {
    "modernbert_model_defaults": Case(
        "ModernBertModel",
        MODERNBERT | dict(num_hidden_layers=4, intermediate_size=8, local_attention=6),
        verbatim=True,
    ),
    "modernbert_masked_v4": Case(
        "ModernBertForMaskedLM",
        MODERNBERT
        | dict(num_hidden_layers=3, local_attention=5, global_attn_every_n_layers=2)
        | dict(global_rope_theta=200.0, local_rope_theta=20.0),
        verbatim=True,
    ),
    "modernbert_masked_untied": Case(
        "ModernBertForMaskedLM", MODERNBERT | dict(tie_word_embeddings=False, decoder_bias=False)
    ),
    "modernbert_classifier_mean": Case(
        "ModernBertForSequenceClassification",
        MODERNBERT
        | dict(num_labels=3, classifier_pooling="mean", classifier_activation="silu")
        | dict(attention_bias=True, mlp_bias=True, norm_bias=True, classifier_bias=True)
        | dict(norm_eps=0.05, hidden_activation="relu", local_attention=4)
        | dict(
            layer_types=["sliding_attention", "full_attention"],
            rope_parameters=dict(
                full_attention=dict(rope_type="linear", factor=2.0, rope_theta=200.0),
                sliding_attention=dict(rope_type="default", rope_theta=20.0),
            ),
        ),
    ),
    "modernbert_classifier": Case("ModernBertForSequenceClassification", MODERNBERT),
    "modernbert_tagger": Case(
        "ModernBertForTokenClassification", MODERNBERT | dict(num_labels=5, norm_bias=True)
    ),
    "modernbert_answers": Case("ModernBertForQuestionAnswering", MODERNBERT | dict(mlp_bias=True)),
}

VIT_CASES = {
    "vit_classifier_defaults": Case("ViTForImageClassification", VIT, verbatim=True),
    # The last column of pixels belongs to no patch.
    "vit_model_not_square": Case(
        "ViTModel",
        VIT
        | dict(image_size=[6, 13], patch_size=[3, 4], num_channels=2, qkv_bias=False)
        | dict(layer_norm_eps=0.05, hidden_act="quick_gelu"),
    ),
    "vit_model_pooler": Case(
        "ViTModel", VIT | dict(num_hidden_layers=1, pooler_output_size=6, pooler_act="sigmoid")
    ),
    "vit_module_names": Case(
        "ViTForImageClassification", VIT | dict(num_labels=5), module_names=True
    ),
}

SENTENCE_CASES = {
    "sentence_mean": Case("BertModel", BERT, [legacy_layout("mean_tokens")]),
    "sentence_legacy_modes": Case(
        "DistilBertModel",
        DISTILBERT,
        [
            legacy_layout(
                "cls_token",
                "mean_tokens",
                "max_tokens",
                "weightedmean_tokens",
                "lasttoken",
                dense=True,
            )
        ],
    ),
    "sentence_all_modes": Case("BertModel", SHALLOW, [current_layout(all_modes)], dtype="float32"),
    "sentence_residual_dense": Case(
        "XLMRobertaModel", SHALLOW, [current_layout(residual_dense)], dtype="float32"
    ),
}

CASES = (
    BERT_CASES | ROBERTA_CASES | DISTILBERT_CASES | MODERNBERT_CASES | VIT_CASES | SENTENCE_CASES
)
