"""Writes tests/linear_algebra/fixtures: saved models, with PyTorch's own results.

Run it with torch 2.13 from the repository's root: python -m tests.linear_algebra.generate
In NAME.npz, run i has the inputs xI_0, xI_1... and the outputs yI_0, yI_1...
"""

import dataclasses
import pathlib
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from tests.linear_algebra import models
from tests.torchscript.generate import write_archive

FIXTURES = pathlib.Path(__file__).parent / "fixtures"
Runs = list[tuple[Tensor, ...]]


@dataclasses.dataclass
class Case:
    model: Callable[[], nn.Module]
    runs: Callable[[], Runs]
    inputs: str  # Values for --input. Each `?` or name is a dynamic size.
    traced: bool = False  # Otherwise scripted.
    also_pt2: bool = False  # For the sizes of the first run.


def shaped(*shapes: tuple[int, ...]) -> Callable[[], Runs]:
    return lambda: [(torch.randn(shape),) for shape in shapes]


def graphs() -> Runs:
    return [
        (torch.randn(nodes, 3), torch.randint(nodes, (2, edges)), torch.randn(edges))
        for nodes, edges in ((4, 9), (7, 30), (3, 0))
    ]


ROWS = shaped((7, 4), (12, 4), (6, 4), (9, 4))
CASES = {
    "eigenvectors": Case(
        models.Eigenvectors, shaped((2, 7, 4), (3, 12, 4)), "f32[b=2,n=7,4]", also_pt2=True
    ),
    "singular_vectors": Case(
        models.SingularVectors, shaped((6, 4), (3, 7), (5, 5)), "f32[m=6,n=4]"
    ),
    "low_rank": Case(models.LowRank, shaped((10, 4), (6, 4)), "f32[n=10,4]"),
    "alignment": Case(models.Alignment, ROWS, "f32[n=7,4]"),
    "complex_spectra": Case(
        models.ComplexSpectra, shaped((5, 3, 2), (8, 3, 2)), "f32[n=5,3,2]", traced=True
    ),
    "saved_sparse": Case(models.SavedSparse, ROWS, "f32[n=7,4]", traced=True),
    "graph_layer": Case(models.GraphLayer, graphs, "f32[n=4,3] i64[2,e=9] f32[e=9]", also_pt2=True),
}
REFUSED = {
    "scores": models.Scores,
    "extra_columns": models.ExtraColumns,
    "equal_values": models.EqualValues,
    "rare_branch": models.RareBranch,
    "sparse_output": models.SparseOutput,
    "sparse_square": models.SparseSquare,
}


def save_pt2(model: nn.Module, example: tuple[Tensor, ...], path: pathlib.Path) -> None:
    program = torch.export.export(model, example)
    for node in program.graph.nodes:
        node.meta["stack_trace"] = re.sub(
            r'File "[^"]*/', 'File "', node.meta.get("stack_trace", "")
        )
        node.meta.pop("from_node", None)
    torch.export.save(program, path)


def save(name: str, case: Case) -> None:
    torch.manual_seed(0)
    model, runs = case.model().eval(), case.runs()
    module = (
        torch.jit.trace(model, runs[0], strict=False, check_trace=False)
        if case.traced
        else torch.jit.script(model)
    )
    write_archive(module.save_to_buffer(), FIXTURES / f"{name}.pt")
    if case.also_pt2:
        save_pt2(model, runs[0], FIXTURES / f"{name}.pt2")
    arrays: dict[str, Any] = {}
    for i, args in enumerate(runs):
        for letter, tree in (("x", args), ("y", model(*args))):
            for k, leaf in enumerate(pytree.tree_leaves(tree)):
                arrays[f"{letter}{i}_{k}"] = leaf.detach().contiguous().numpy()
    np.savez_compressed(FIXTURES / f"{name}.npz", **arrays)


def main() -> None:
    warnings.simplefilter("ignore")
    FIXTURES.mkdir(exist_ok=True)
    for name, case in CASES.items():
        save(name, case)
    for name, model in REFUSED.items():
        write_archive(torch.jit.script(model()).save_to_buffer(), FIXTURES / f"{name}.pt")
    lines = [f"{name} {case.inputs}\n" for name, case in CASES.items()]
    (FIXTURES / "cases.txt").write_text("".join(lines))


if __name__ == "__main__":
    main()
