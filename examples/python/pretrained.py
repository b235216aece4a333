"""Exports pretrained t5-small and whisper-tiny from the Hugging Face Hub.

Needs transformers. Writes t5.onnx and whisper.onnx in the current folder.
"""

import ferry
import torch
import transformers
from torch.export import Dim

BATCH, TARGET = Dim("batch"), Dim("target")


def export_t5() -> None:
    name = "google-t5/t5-small"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    prompts = ["translate English to German: The ferry is late.", "summarize: It rained."]
    inputs = tokenizer(prompts, padding=True, return_tensors="pt")
    answers = tokenizer(["<pad> Die Fähre", "<pad> rain"], padding=True, return_tensors="pt")
    source = {0: BATCH, 1: Dim("source")}
    ferry.export(
        transformers.T5ForConditionalGeneration.from_pretrained(name),
        (inputs.input_ids, inputs.attention_mask, answers.input_ids),
        "t5.onnx",
        kwargs={"use_cache": False},
        dynamic_shapes={
            "input_ids": source,
            "attention_mask": source,
            "decoder_input_ids": {0: BATCH, 1: TARGET},
        },
        verbose=True,
    )


def export_whisper() -> None:
    name = "openai/whisper-tiny"
    processor = transformers.WhisperProcessor.from_pretrained(name)
    tone = torch.sin(torch.arange(16_000) * 0.2).numpy()
    features = processor(tone, sampling_rate=16_000, return_tensors="pt").input_features
    tokens = processor.tokenizer("Hello there", return_tensors="pt").input_ids
    ferry.export(
        transformers.WhisperForConditionalGeneration.from_pretrained(name),
        (features,),
        "whisper.onnx",
        kwargs={"decoder_input_ids": tokens, "use_cache": False},
        dynamic_shapes={"input_features": {0: BATCH}, "decoder_input_ids": {0: BATCH, 1: TARGET}},
        verbose=True,
    )


if __name__ == "__main__":
    export_t5()
    export_whisper()
