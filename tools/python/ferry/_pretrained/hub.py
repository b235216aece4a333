"""Finds a checkpoint's folder, and downloads the files of it that an export needs."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from .._results import ExportError, describe

_SIDE_FILES = (
    "*.json",
    "*.txt",
    "*.jinja",
    "*.model",
    "tokenizer.model*",
    "*.spm",
    "*.tiktoken",
    "*.codes",
)
# transformers prefers them in this order too.
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")


def folder_of(name: str | os.PathLike[str], revision: str | None, with_code: bool) -> Path:
    if Path(name).is_dir():
        if revision is not None:
            raise ValueError(f"revision={revision!r} cannot be honoured: {name} is a folder")
        return Path(name)
    if not isinstance(name, str) or Path(name).exists() or name.startswith(("/", ".", "~")):
        raise ExportError(f"{name} is not a folder")
    try:
        import huggingface_hub
    except ImportError:
        raise ExportError(
            f"{name} is not a folder, and downloading it needs the package huggingface_hub"
        ) from None

    def download(wanted: Sequence[str], unwanted: Sequence[str] = ()) -> Path:
        nonlocal revision
        try:
            folder = huggingface_hub.snapshot_download(
                name, revision=revision, allow_patterns=list(wanted), ignore_patterns=list(unwanted)
            )
        except Exception as error:
            raise ExportError(
                f"{name} is not a folder, and cannot be downloaded: {describe(error)}"
            ) from error
        # The folder is named after the commit. A branch might move between two downloads.
        revision = Path(folder).name
        return Path(folder)

    # Most subfolders hold the model in other formats.
    folder = download([*_SIDE_FILES, *(["*.py"] if with_code else [])], unwanted=["*/*"])
    download(["additional_chat_templates/*"])
    _download_weights(download, folder, "")
    for path in _module_paths(folder):
        download([f"{path}/*.json"])
        _download_weights(download, folder, f"{path}/")
    return folder


def _download_weights(download: Callable[[list[str]], Path], folder: Path, prefix: str) -> None:
    for name in _WEIGHTS:
        whole, index = folder / f"{prefix}{name}", folder / f"{prefix}{name}.index.json"
        download([prefix + name])
        if whole.exists():
            return
        if index.exists():
            shards = json.loads(index.read_bytes())["weight_map"].values()
            download(sorted({prefix + shard for shard in shards}))
            return


def _module_paths(folder: Path) -> list[str]:
    listing = folder / "modules.json"
    modules = json.loads(listing.read_bytes()) if listing.exists() else []
    return [module["path"] for module in modules if module.get("path")]
