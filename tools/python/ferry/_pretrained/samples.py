"""Makes up inputs for a checkpoint, such as its tokenizer or processor would give."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from .._results import CaptureError
from .live_model import LiveModel

_SAMPLES_PER_STEP = 800  # Of a waveform; 50 ms at 16 kHz.
_IMAGE_SIDE = 224


def input_names(live: LiveModel) -> list[str]:
    """The inputs of an encoder."""
    if live.example_inputs is not None:
        return list(live.example_inputs)
    main = live.model.main_input_name
    if main == "input_ids" and not live.takes("pixel_values"):
        # Tokenizers give no token types to a model that has at most one.
        has_types = getattr(live.model.config, "type_vocab_size", 0) > 1
        return [main, "attention_mask"] + ["token_type_ids"] * (
            has_types and live.takes("token_type_ids")
        )
    if main == "input_values" and hasattr(_encoder_config(live), "conv_stride"):  # A waveform.
        return [main, "attention_mask"] if _processor(live).get("return_attention_mask") else [main]
    if main == "pixel_values" or (main == "input_features" and _has_fixed_frames(live)):
        return [main]
    raise CaptureError(
        f"Ferry cannot make up the inputs of a {type(live.model).__name__}\n"
        "  Pass example_inputs, such as the tensors that the model's processor returns."
    )


def dynamic_axes(
    live: LiveModel, inputs: Mapping[str, torch.Tensor], length: str
) -> dict[str, Any]:
    """The `dynamic_shapes` of an encoder. `length` names the number of tokens."""
    main = inputs.get("input_ids", inputs.get(live.model.main_input_name, torch.empty(())))
    length = length if "input_ids" in inputs else "num_samples"
    rows = {len(x) for x in inputs.values() if x.dim()}
    is_sequence = main.dim() in (2, 3) and not _has_fixed_frames(live)
    axes: dict[str, Any] = {}
    for name, x in inputs.items():
        axes[name] = {0: "batch_size" if len(rows) == 1 else f"{name}_count"} if x.dim() else {}
        if name == "pixel_values" and x.dim() == 4 and _fixed_image_size(live) is None:
            axes[name] |= {2: "height", 3: "width"}
        elif is_sequence and x.shape[:2] == main.shape[:2]:
            # The number of a spectrogram's frames may be fixed.
            axes[name][1] = length if main.dim() == 2 else torch.export.Dim.AUTO
    return axes


def encoder_inputs(
    live: LiveModel,
    names: Sequence[str],
    batch: int,
    length: int,
    declared: Mapping[str, Sequence[int | str]] | None = None,
) -> dict[str, torch.Tensor]:
    """Rows after the first are padded on the right. `declared` has the shapes that a file takes."""
    config, generator = live.model.config, torch.Generator().manual_seed(length)
    if "input_values" in names:
        length *= _SAMPLES_PER_STEP
    kept = torch.tensor([max(1, length - row * length // (batch + 1)) for row in range(batch)])
    mask = (torch.arange(length) < kept[:, None]).long()
    inputs = {}
    for name in names:
        if name == "input_ids":
            ids = tokens(live, batch, length)
            if ends := _ids_of(config, "eos_token_id"):  # BART's classifier looks for it.
                ids[torch.arange(batch), kept - 1] = ends[0]
            inputs[name] = ids.masked_fill(
                mask == 0, next(iter(_ids_of(config, "pad_token_id")), 0)
            )
        elif name == "attention_mask":
            inputs[name] = mask
        elif name == "token_type_ids":
            kinds = max(1, getattr(config, "type_vocab_size", 1))
            inputs[name] = torch.randint(kinds, (batch, length), generator=generator)
        else:
            shape = [batch, *_row_shape(live, name, length)]
            fixed = (declared or {}).get(name, shape)
            shape = [a if isinstance(a, int) else b for a, b in zip(fixed, shape, strict=True)]
            inputs[name] = torch.randn(shape, generator=generator)
    return inputs


def tokens(live: LiveModel, batch: int, length: int, for_decoder: bool = False) -> torch.Tensor:
    """Random tokens other than those to which a model may give a meaning."""
    config = live.model.config.get_text_config(decoder=for_decoder or None)
    owner = live.model.get_decoder() if for_decoder else live.model
    is_ordinary = torch.ones(owner.get_input_embeddings().weight.shape[0], dtype=torch.bool)
    for key in ("pad_token_id", "bos_token_id", "eos_token_id"):
        is_ordinary[[each for each in _ids_of(config, key) if each < len(is_ordinary)]] = False
    ordinary = is_ordinary.nonzero().flatten()
    generator = torch.Generator().manual_seed(batch * length)
    return ordinary[torch.randint(len(ordinary), (batch, length), generator=generator)]


def _ids_of(config: Any, key: str) -> list[int]:
    value = getattr(config, key, None)
    ids = value if isinstance(value, list | tuple) else [value]
    return [
        each for each in ids if each is not None and 0 <= each < getattr(config, "vocab_size", 0)
    ]


def _row_shape(live: LiveModel, name: str, length: int) -> list[int]:
    config = _encoder_config(live)
    if name == "input_values":
        return [length]
    if name == "input_features":
        return [config.num_mel_bins, 2 * config.max_source_positions]
    if name == "pixel_values":
        sides = _fixed_image_size(live) or (_IMAGE_SIDE, _IMAGE_SIDE + 8 * length)
        return [getattr(config, "num_channels", 3), *sides]
    raise CaptureError(f"Ferry cannot make up the input {name}; pass example_inputs")


def _encoder_config(live: LiveModel) -> Any:
    config = live.model.config
    return getattr(config, "encoder", None) or getattr(config, "vision_config", None) or config


def _has_fixed_frames(live: LiveModel) -> bool:
    """Whisper takes spectrograms of one length."""
    config = _encoder_config(live)
    return hasattr(config, "num_mel_bins") and hasattr(config, "max_source_positions")


def _fixed_image_size(live: LiveModel) -> tuple[int, int] | None:
    """The one size that the processor gives, or else the one that the model was made for."""
    processor = _processor(live)
    size = processor.get("crop_size") if processor.get("do_center_crop") else processor.get("size")
    if isinstance(size, dict) and "height" in size:
        return size["height"], size["width"]
    if not (isinstance(size, int) and "max_size" not in processor):
        size = getattr(_encoder_config(live), "image_size", None)
    if size is None:
        return None
    return (size, size) if isinstance(size, int) else (size[0], size[1])


def _processor(live: LiveModel) -> dict[str, Any]:
    path = live.checkpoint / "preprocessor_config.json"
    return json.loads(path.read_bytes()) if path.exists() else {}
