"""Loads a checkpoint with transformers, in float32 and with eager attention."""

import dataclasses
import enum
import inspect
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import transformers

from .._results import CaptureError, ExportError, describe
from . import sentence_head

# For each task, the classes that may load it. The first that knows the architecture does.
_AUTO_CLASSES = {
    "text-generation": ("AutoModelForCausalLM",),
    "text2text-generation": ("AutoModelForSeq2SeqLM",),
    "automatic-speech-recognition": ("AutoModelForSpeechSeq2Seq", "AutoModelForCTC"),
    "feature-extraction": ("AutoModelForTextEncoding", "AutoModel"),
    "fill-mask": ("AutoModelForMaskedLM",),
    "text-classification": ("AutoModelForSequenceClassification",),
    "token-classification": ("AutoModelForTokenClassification",),
    "question-answering": ("AutoModelForQuestionAnswering",),
    "image-classification": ("AutoModelForImageClassification",),
}
_TASK_SYNONYMS = {
    "image-feature-extraction": "feature-extraction",
    "sentence-similarity": "feature-extraction",
    "summarization": "text2text-generation",
    "translation": "text2text-generation",
    "zero-shot-classification": "text-classification",
}
_POOLER = re.compile(r"(^|\.)pooler\.")
# Checkpoints leave out this weight of speech models, which only training uses.
_ONLY_FOR_TRAINING = re.compile(r"(^|\.)masked_spec_embed$")


class Kind(enum.Enum):
    ENCODER = enum.auto()  # Anything that runs once: one graph without a cache.
    DECODER = enum.auto()
    ENCODER_DECODER = enum.auto()


@dataclasses.dataclass(frozen=True)
class LiveModel:
    model: Any
    kind: Kind
    checkpoint: Path
    task: str | None
    sentence_head: torch.nn.Module | None
    # Weights that the checkpoint lacks, and that transformers has filled with random values.
    missing: list[str]
    has_pooler: bool
    example_inputs: dict[str, torch.Tensor] | None

    def takes(self, argument: str) -> bool:
        return argument in inspect.signature(self.model.forward).parameters


def load(
    checkpoint: Path,
    task: str | None,
    trust_remote_code: bool,
    example_inputs: Mapping[str, Any] | None,
) -> LiveModel:
    if task is not None:
        task = task.removesuffix("-with-past")
        task = _TASK_SYNONYMS.get(task, task)
    head = sentence_head.load(checkpoint) if task in (None, "feature-extraction") else None
    task = "feature-extraction" if head else task
    try:
        config = transformers.AutoConfig.from_pretrained(
            checkpoint, trust_remote_code=trust_remote_code
        )
        # Only eager attention is defined in full by every architecture, with soft caps and sinks.
        model, loading = _class_of(config, task, trust_remote_code).from_pretrained(
            checkpoint,
            dtype=torch.float32,
            attn_implementation="eager",
            trust_remote_code=trust_remote_code,
            output_loading_info=True,
        )
    except ExportError:
        raise
    except Exception as error:
        raise CaptureError(f"transformers cannot load {checkpoint}: {describe(error)}") from error

    kind = Kind.ENCODER
    if model.can_generate() and task not in ("feature-extraction", "fill-mask"):
        kind = Kind.ENCODER_DECODER if model.config.is_encoder_decoder else Kind.DECODER
    elif task == "feature-extraction" and _is_speech_encoder_decoder(model):
        model = model.get_encoder()
    if example_inputs is not None and kind is Kind.DECODER:
        raise ValueError("example_inputs cannot be honoured: a decoder's inputs are fixed")
    missing = sorted(loading["missing_keys"])
    # Only a classifier needs the pooler. If another model lacks it, it is no output either.
    is_optional = model.base_model is model or kind is not Kind.ENCODER
    pooler = [key for key in missing if is_optional and _POOLER.search(key)]
    missing = [key for key in missing if key not in pooler and not _ONLY_FOR_TRAINING.search(key)]
    examples = None if example_inputs is None else _as_tensors(example_inputs)
    return LiveModel(model.eval(), kind, checkpoint, task, head, missing, not pooler, examples)


def _class_of(config: Any, task: str | None, trust_remote_code: bool) -> Any:
    custom = getattr(config, "auto_map", {}) if trust_remote_code else {}
    if task is None:
        name = (config.architectures or ["AutoModel"])[0]
        serving = [auto for auto, code in custom.items() if str(code).endswith("." + name)]
        # Code often names one class for AutoModel too, and the head is the more exact.
        found = getattr(transformers, max(serving, key=len, default=name), None)
        if found is None:
            raise CaptureError(
                f"transformers {transformers.__version__} has no class {name}\n"
                "  Pass `task`, or trust_remote_code=True if the checkpoint brings its own code."
            )
        return found
    for name in _AUTO_CLASSES[task]:
        auto = getattr(transformers, name)
        if name in custom or type(config) in auto._model_mapping:
            return auto
    raise CaptureError(f"transformers has no {task} head for a {config.model_type} model")


def _is_speech_encoder_decoder(model: Any) -> bool:
    return model.config.is_encoder_decoder and model.main_input_name in (
        "input_features",
        "input_values",
    )


def _as_tensors(inputs: Mapping[str, Any]) -> dict[str, torch.Tensor]:
    if not isinstance(inputs, Mapping) or not inputs:
        raise TypeError("example_inputs must map the names of the model's arguments to tensors")
    tensors = {name: torch.as_tensor(value) for name, value in inputs.items()}
    return {name: x.float() if x.is_floating_point() else x for name, x in tensors.items()}
