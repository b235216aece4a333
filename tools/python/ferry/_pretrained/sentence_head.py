"""The modules that follow the transformer in a sentence-transformers folder."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from .._results import ExportError

# Each takes states [batch, length, width] and a mask [batch, length, 1] of the same type.
_Reduction = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def _weighted_mean(states: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return (states * weights).sum(1) / weights.sum(1).clamp(min=1e-9)


def _token(states: torch.Tensor, mask: torch.Tensor, number: Any) -> torch.Tensor:
    """The state of the unpadded token with this number, counting from 1."""
    return (states * mask * (mask.cumsum(1) == number)).sum(1)


# By the mode's name: its switch in older folders, which join the modes in this order.
_MODES: dict[str, tuple[str, _Reduction]] = {
    "cls": ("cls_token", lambda x, mask: _token(x, mask, 1)),
    "max": ("max_tokens", lambda x, mask: x.masked_fill(mask == 0, -torch.inf).amax(1)),
    "mean": ("mean_tokens", _weighted_mean),
    "mean_sqrt_len_tokens": (
        "mean_sqrt_len_tokens",
        lambda x, mask: _weighted_mean(x, mask) * mask.sum(1).sqrt(),
    ),
    "weightedmean": (
        "weightedmean_tokens",
        lambda x, mask: _weighted_mean(x, mask.cumsum(1) * mask),
    ),
    "lasttoken": ("lasttoken", lambda x, mask: _token(x, mask, mask.sum(1, keepdim=True))),
}


class SentenceHead(torch.nn.Module):
    def __init__(self, modes: list[str], layers: list[torch.nn.Module]) -> None:
        super().__init__()
        self.modes = modes
        self.layers = torch.nn.Sequential(*layers)

    def forward(self, states: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        mask = attention_mask[..., None].to(states.dtype)
        return self.layers(torch.cat([_MODES[mode][1](states, mask) for mode in self.modes], 1))


class _Normalize(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize(x, dim=-1)


class _Truncate(torch.nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x[:, : self.width]


def load(checkpoint: Path) -> SentenceHead | None:
    """None unless modules.json lists a Pooling module."""
    listing = checkpoint / "modules.json"
    modules = json.loads(listing.read_bytes()) if listing.exists() else []
    kinds = [module["type"].rpartition(".")[2] for module in modules]
    if "Pooling" not in kinds:
        return None
    if kinds[:2] != ["Transformer", "Pooling"] or not set(kinds[2:]) <= {"Dense", "Normalize"}:
        raise ExportError(
            f"{listing} lists {', '.join(kinds)}; Ferry takes a Transformer and a Pooling module, "
            "and after them only Dense and Normalize"
        )
    folders = [checkpoint / module["path"] for module in modules]
    layers: list[torch.nn.Module] = []
    for kind, folder in zip(kinds[2:], folders[2:], strict=True):
        config = _config_of(folder, is_required=kind == "Dense")
        layers += _dense(folder, config) if kind == "Dense" else [_Normalize()]
    settings = checkpoint / "config_sentence_transformers.json"
    if settings.exists() and (width := json.loads(settings.read_bytes()).get("truncate_dim")):
        layers.append(_Truncate(width))
    return SentenceHead(_modes_of(folders[1]), layers).eval()


def _config_of(folder: Path, is_required: bool) -> dict[str, Any]:
    path = folder / "config.json"
    if not path.exists():
        if is_required:
            raise ExportError(f"{path} is missing")
        return {}
    config = json.loads(path.read_bytes())
    for key in ("module_input_name", "module_output_name", "use_residual"):
        if config.get(key) not in (None, False, "sentence_embedding"):
            raise ExportError(f"{path} sets {key} to {config[key]!r}, which Ferry lacks")
    return config


def _modes_of(folder: Path) -> list[str]:
    config = _config_of(folder, is_required=True)
    switched = [mode for mode, (key, _) in _MODES.items() if config.get(f"pooling_mode_{key}")]
    modes = config.get("pooling_mode") or switched or "mean"
    modes = [modes] if isinstance(modes, str) else modes
    for mode in modes:
        if mode not in _MODES:
            raise ExportError(f"{folder} has the pooling mode {mode!r}, which Ferry lacks")
    return modes


def _dense(folder: Path, config: dict[str, Any]) -> list[torch.nn.Module]:
    from safetensors.torch import load_file

    name = config.get("activation_function", "torch.nn.Tanh")
    activation = getattr(torch.nn, name.rpartition(".")[2], None)
    if not name.startswith("torch.nn.") or not isinstance(activation, type):
        raise ExportError(f"{folder} has the activation {name}, which is no class of torch.nn")
    if (folder / "model.safetensors").exists():
        weights = load_file(folder / "model.safetensors")
    elif (folder / "pytorch_model.bin").exists():
        weights = torch.load(folder / "pytorch_model.bin", map_location="cpu", weights_only=True)
    else:
        raise ExportError(f"{folder} has neither model.safetensors nor pytorch_model.bin")
    linear = torch.nn.Linear(
        config["in_features"], config["out_features"], config.get("bias", True)
    )
    torch.nn.ModuleDict({"linear": linear}).load_state_dict(weights)
    return [linear, activation()]
