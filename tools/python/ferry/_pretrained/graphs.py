"""Captures the graphs of a checkpoint that the native program has no definition of."""

import contextlib
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers

from .._attention import provably_causal
from .._export import export
from .._quantization import is_path
from .._report import Report
from .._results import CaptureError, ExportWarning, weights_file
from . import modules, samples
from .live_model import Kind, LiveModel

MODEL, ENCODER, DECODER = "model.onnx", "encoder_model.onnx", "decoder_model_merged.onnx"

_BATCH, _LENGTH, _NEW_TOKENS = 2, 11, 3  # The example's sizes.
_TOKENS = {0: "batch_size", 1: "sequence_length"}
_SOURCE = {0: "batch_size", 1: "encoder_sequence_length"}


def capture(
    live: LiveModel,
    folder: Path,
    options: dict[str, Any],
    calibration: Any = None,
    findings: Report | None = None,
) -> dict[str, Any]:
    """Writes the graphs into `folder`, and returns a report like the native program's.

    `options` are keywords of `export`.
    """
    if live.missing:
        more = f" and {len(live.missing) - 1} more" if live.missing[1:] else ""
        raise CaptureError(
            f"the checkpoint lacks {live.missing[0]}{more}, "
            f"which a {type(live.model).__name__} needs"
        )
    if calibration is not None:
        options = {**options, "calibration": _with_usual_inputs(live, calibration)}
    folder.mkdir(parents=True)
    shares_buffers = live.kind is Kind.DECODER and options["target"] == "onnxruntime"
    with (
        _experts_without_branches(live.model),
        provably_causal() if shares_buffers else contextlib.nullcontext(),
    ):
        reports = []
        for name, module, inputs, axes in _graphs(live):
            own = {**options, "report": findings and findings.draft(name)}
            reports.append(_export_graph(module, inputs, axes, folder / name, own))
    return {**reports[-1], "task": live.task, "parts": reports[:-1]}


def _with_usual_inputs(live: LiveModel, calibration: Any) -> dict[str, torch.Tensor]:
    """Adds the mask and the positions that transformers would assume."""
    if live.kind is Kind.ENCODER_DECODER:
        raise ValueError("calibration cannot be honoured for an encoder-decoder that is captured")
    if is_path(calibration):
        raise ValueError("for a model that is captured, calibration must be tensors by name")
    given = {name: torch.as_tensor(x) for name, x in calibration.items()}
    if "input_ids" in given:
        mask = given.setdefault("attention_mask", torch.ones_like(given["input_ids"]))
        if live.kind is Kind.DECODER and live.takes("position_ids"):
            given.setdefault("position_ids", (mask.long().cumsum(-1) - 1).clamp(min=0))
    return given


def _graphs(
    live: LiveModel,
) -> Iterator[tuple[str, torch.nn.Module, dict[str, Any], dict[str, Any]]]:
    """For each file: its name, and the module with its example and dynamic axes."""
    inputs: dict[str, Any]
    if live.kind is Kind.DECODER:
        if not live.takes("past_key_values"):
            raise CaptureError(f"a {type(live.model).__name__} has no cache of keys and values")
        if live.takes("pixel_values") or live.takes("input_features"):
            message = "the export takes only text, and leaves out the model's images or audio"
            warnings.warn(message, ExportWarning, stacklevel=2)
        ids = samples.tokens(live, _BATCH, _NEW_TOKENS)
        inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        if live.takes("position_ids"):
            inputs["position_ids"] = torch.arange(_NEW_TOKENS).repeat(_BATCH, 1)
        axes = dict.fromkeys(inputs, _TOKENS)
        # With the config, a cache has the layers that the model needs, which `export` may refuse.
        inputs["past_key_values"] = transformers.DynamicCache(config=live.model.config)
        yield MODEL, modules.Decoder(live.model), inputs, axes
        return
    source = live.example_inputs or samples.encoder_inputs(
        live, samples.input_names(live), _BATCH, _LENGTH
    )
    if live.kind is Kind.ENCODER:
        yield MODEL, modules.Encoder(live), source, samples.dynamic_axes(live, source, _TOKENS[1])
        return
    encoder = modules.SourceEncoder(live.model.get_encoder())
    yield ENCODER, encoder, source, samples.dynamic_axes(live, source, _SOURCE[1])
    with torch.no_grad():
        states = encoder(**source)["last_hidden_state"]
    ids = samples.tokens(live, len(states), _NEW_TOKENS, for_decoder=True)
    inputs = {"input_ids": ids, "encoder_hidden_states": states}
    axes = {"input_ids": _TOKENS, "encoder_hidden_states": _SOURCE}
    if (mask := source.get("attention_mask")) is not None:
        inputs["encoder_attention_mask"] = mask
        # A mask of audio samples is longer than the encoder's states.
        is_shortened = mask.shape != states.shape[:2]
        axes["encoder_attention_mask"] = {**_SOURCE, 1: "num_samples"} if is_shortened else _SOURCE
    empty = (transformers.DynamicCache() for _ in range(2))
    inputs["past_key_values"] = transformers.EncoderDecoderCache(*empty)
    yield DECODER, modules.TargetDecoder(live.model), inputs, axes


def _export_graph(
    module: torch.nn.Module,
    inputs: dict[str, Any],
    axes: dict[str, Any],
    path: Path,
    options: dict[str, Any],
) -> dict[str, Any]:
    # No trace as a fallback: it would keep the example's answer to every question about sizes.
    result = export(
        module,
        (),
        path,
        kwargs=inputs,
        dynamic_axes=axes,
        dynamo=True,
        backed_size_oblivious=True,
        **options,
    )
    if weights_file(path).exists():
        data = path.with_name(path.name + "_data")  # The name that the loaders look for.
        path.write_bytes(_with_weights_in(path, data.name))
        weights_file(path).rename(data)
    return result.details


def _with_weights_in(model: Path, name: str) -> bytes:
    """The model, naming another weights file. A name of the same length needs no parsing."""
    location = rb"(?s)(\n\x08location\x12..?)" + re.escape(os.fsencode(weights_file(model).name))
    return re.sub(location, lambda found: found[1] + os.fsencode(name), model.read_bytes())


@contextlib.contextmanager
def _experts_without_branches(model: Any) -> Iterator[None]:
    """Of transformers' ways to run a mixture of experts, this one has shapes that are known."""
    usual = getattr(model.config, "_experts_implementation", None)
    if usual != "grouped_mm":
        yield
        return
    model.set_experts_implementation("batched_mm")
    try:
        yield
    finally:
        model.set_experts_implementation(usual)
