"""T5, BART and Whisper."""

from typing import Any

from case import Case
from edits import add_random, remove, to_pickle

Settings = dict[str, Any]

T5: Settings = dict(
    vocab_size=24, d_model=16, d_kv=4, d_ff=24, num_layers=2, num_heads=4, decoder_start_token_id=0
)
FEW_BUCKETS: Settings = dict(relative_attention_num_buckets=8, relative_attention_max_distance=10)
LAYERS: Settings = dict(
    vocab_size=24,
    d_model=16,
    encoder_layers=1,
    decoder_layers=1,
    encoder_ffn_dim=24,
    decoder_ffn_dim=20,
    encoder_attention_heads=2,
    decoder_attention_heads=4,
)
BART = LAYERS | dict(max_position_embeddings=32)
WHISPER = LAYERS | dict(
    num_mel_bins=6,
    max_source_positions=7,
    max_target_positions=32,
    bos_token_id=0,
    pad_token_id=1,
    eos_token_id=2,
    decoder_start_token_id=0,
    begin_suppress_tokens=None,
)

CASES = {
    "t5": Case("T5ForConditionalGeneration", T5 | FEW_BUCKETS),
    "t5_v4_gated_untied": Case(
        "T5ForConditionalGeneration",
        T5
        | dict(feed_forward_proj="gated-gelu", tie_word_embeddings=False)
        | dict(d_kv=6, num_heads=2, num_layers=1, num_decoder_layers=2),
        [add_random("lm_head.weight", 24, 16)],
        verbatim=True,
    ),
    # transformers 5 saves this as tie_word_embeddings=true and scale_decoder_outputs=false.
    "t5_gated_unscaled": Case(
        "T5ForConditionalGeneration",
        T5
        | FEW_BUCKETS
        | dict(feed_forward_proj="gated-silu", tie_word_embeddings=False)
        | dict(num_decoder_layers=1, layer_norm_epsilon=0.05),
        [add_random("lm_head.weight", 24, 16)],
    ),
    # Like t5-small, which also holds a position bias for cross-attention that nothing uses.
    "t5_pickle_defaults": Case(
        "T5ForConditionalGeneration",
        T5 | dict(num_layers=1),
        [
            add_random(
                "decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight", 32, 4
            ),
            to_pickle(
                {
                    "encoder.embed_tokens.weight": "shared.weight",
                    "decoder.embed_tokens.weight": "shared.weight",
                    "lm_head.weight": "shared.weight",
                }
            ),
        ],
        verbatim=True,
    ),
    "t5_encoder_long": Case("T5EncoderModel", T5, length=140),
    "bart": Case(
        "BartForConditionalGeneration",
        BART | dict(decoder_layers=2, scale_embedding=True, activation_function="relu"),
    ),
    "bart_defaults": Case(
        "BartForConditionalGeneration", BART, [remove("final_logits_bias")], verbatim=True
    ),
    "bart_untied": Case("BartForConditionalGeneration", BART | dict(tie_word_embeddings=False)),
    "bart_model": Case("BartModel", BART | dict(encoder_layers=2, decoder_start_token_id=0)),
    "bart_classifier": Case("BartForSequenceClassification", BART),
    "bart_answers": Case("BartForQuestionAnswering", BART),
    "whisper": Case(
        "WhisperForConditionalGeneration", WHISPER | dict(decoder_layers=2), verbatim=True
    ),
    # transformers ignores scale_embedding in this family. The convolutions always use GELU.
    "whisper_untied": Case(
        "WhisperForConditionalGeneration",
        WHISPER | dict(tie_word_embeddings=False, scale_embedding=True, activation_function="relu"),
        dtype="float16",
    ),
    "whisper_as_features": Case(
        "WhisperForConditionalGeneration",
        WHISPER | dict(encoder_layers=2),
        task="feature-extraction",
    ),
}
