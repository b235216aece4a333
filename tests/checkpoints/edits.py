"""Edits that turn a freshly saved checkpoint into one as people really have them."""

import io
import json
import pickle
import pickletools
import re
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from case import Edit
from safetensors.torch import load, save_file
from torch import Tensor

Weights = dict[str, Tensor]


def write_json(path: Path, value: Any) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value, indent=2) + "\n")


def read_weights(folder: Path) -> Weights:
    return dict(sorted(load((folder / "model.safetensors").read_bytes()).items()))


def change_weights(change: Callable[[Weights], Weights]) -> Edit:
    def edit(folder: Path) -> None:
        weights = change(read_weights(folder))
        save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})

    return edit


def rename(pattern: str, replacement: str) -> Edit:
    return change_weights(lambda w: {re.sub(pattern, replacement, k): v for k, v in w.items()})


def remove(pattern: str) -> Edit:
    return change_weights(lambda w: {k: v for k, v in w.items() if not re.search(pattern, k)})


def scale(pattern: str, factor: float) -> Edit:
    return change_weights(
        lambda w: {k: v * factor if re.search(pattern, k) else v for k, v in w.items()}
    )


def add(name: str, tensor: Tensor) -> Edit:
    """A `{}` in the name stands for each of two layers."""
    return change_weights(lambda w: w | {name.format(i): tensor.clone() for i in range(2)})


def add_random(name: str, *shape: int) -> Edit:
    return change_weights(lambda w: w | {name: (0.3 * torch.randn(shape)).bfloat16()})


def to_pickle(tied: dict[str, str], shards: int = 1, legacy: bool = False) -> Edit:
    """Stores pytorch_model.bin, where each key of `tied` is a second name for its value."""

    def edit(folder: Path) -> None:
        weights = read_weights(folder)
        weights |= {alias: weights[name].detach() for alias, name in tied.items()}
        (folder / "model.safetensors").unlink()
        save = save_before_torch_1_6 if legacy else torch.save
        if shards == 1:
            save(weights, folder / "pytorch_model.bin")
            return
        files = {
            name: f"pytorch_model-{1 + i * shards // len(weights):05}-of-{shards:05}.bin"
            for i, name in enumerate(weights)
        }
        for file in set(files.values()):
            save({k: v for k, v in weights.items() if files[k] == file}, folder / file)
        size = sum(tensor.nbytes for tensor in weights.values())
        index = {"metadata": {"total_size": size}, "weight_map": files}
        write_json(folder / "pytorch_model.bin.index.json", index)

    return edit


def save_before_torch_1_6(weights: Weights, path: Path) -> None:
    """This format names and orders storages by address. Numbering them makes it reproducible."""

    def pickled(text: str) -> bytes:
        return pickle.BINUNICODE + struct.pack("<I", len(text)) + text.encode()

    stream = io.BytesIO()
    torch.save(weights, stream, _use_new_zipfile_serialization=False)
    stream.seek(0)
    for _ in ("magic number", "version", "system", "tensors"):
        list(pickletools.genops(stream))
    header = stream.getvalue()[: stream.tell()]
    storages = [tensor.untyped_storage() for tensor in weights.values()]
    sizes = {str(storage._cdata): storage.nbytes() for storage in storages}
    # Each record is an 8-byte count followed by the elements.
    records = {address: stream.read(8 + sizes[address]) for address in pickle.load(stream)}
    numbers = {address: str(i) for i, address in enumerate(sizes)}
    for address, number in numbers.items():
        header = header.replace(pickled(address), pickled(number))
    order = sorted(numbers, key=numbers.__getitem__)
    keys = pickle.dumps([numbers[address] for address in order], protocol=2)
    path.write_bytes(header + keys + b"".join(records[address] for address in order))
