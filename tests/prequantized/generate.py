"""Saves models that PyTorch has quantized, with its results at several sizes.

    python tests/prequantized/generate.py    # Needs torch 2.13 and torchao 0.18.

CASE.npz holds the inputs `xRUN_0` and the outputs `yRUN_N`; run 0 is the example.
"""

import io
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import models
import numpy as np
import torch
from torch.utils._pytree import tree_leaves

FOLDER = Path(__file__).parent / "fixtures"
BATCHES = (3, 1, 5)


def save_program(program: torch.export.ExportedProgram, path: Path) -> None:
    """Keeps only the names of source files, which PyTorch records with their folders."""
    for node in program.graph.nodes:
        if trace := node.meta.get("stack_trace"):
            node.meta["stack_trace"] = re.sub(r'File "[^"]*/', 'File "', trace)
        node.meta.pop("from_node", None)
    torch.export.save(program, path)


def save_trace(model: torch.nn.Module, example: torch.Tensor, path: Path) -> None:
    """Leaves out the debug entries, which name source files."""
    whole = io.BytesIO()
    torch.jit.save(torch.jit.trace(model, example, check_trace=False), whole)
    with zipfile.ZipFile(whole) as old, zipfile.ZipFile(path, "w") as new:
        for entry in old.infolist():
            if not entry.filename.endswith(".debug_pkl"):
                new.writestr(entry, old.read(entry))


def save(name: str, make: Callable[[], models.Case]) -> None:
    torch.manual_seed(0)
    case = make()
    inputs = [case.input(batch) for batch in BATCHES]
    arrays: dict[str, Any] = {}
    for run, x in enumerate(inputs):
        arrays[f"x{run}_0"] = x.numpy()
        for i, y in enumerate(tree_leaves(case.model(x))):
            arrays[f"y{run}_{i}"] = y.detach().contiguous().numpy()
    np.savez(FOLDER / f"{name}.npz", **arrays)
    if "pt" in case.forms:
        save_trace(case.model, inputs[0], FOLDER / f"{name}.pt")
    program = torch.export.export(
        case.model, (inputs[0],), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},)
    )
    if "pt2" in case.forms:
        save_program(program, FOLDER / f"{name}.pt2")
    if "core.pt2" in case.forms:
        save_program(program.run_decompositions(), FOLDER / f"{name}.core.pt2")


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    for name, make in models.CASES.items():
        save(name, make)
    for path in FOLDER.iterdir():
        for folder in (Path(torch.__file__).parent.parent, Path(__file__).resolve().parent):
            assert bytes(folder) not in path.read_bytes(), f"{path} names {folder}"


if __name__ == "__main__":
    main()
