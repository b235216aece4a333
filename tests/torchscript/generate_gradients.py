"""Writes tests/torchscript/fixtures/gradients, in the layout of generate.py.

Run it with torch 2.13.
"""

import warnings
from collections.abc import Callable
from typing import Any

import generate
import gradient_models as models
import torch
from generate import Case, randn, scripted

FIXTURES = generate.FIXTURES / "gradients"
ROWS = "x=f32[n=4,3]"


def rows() -> list[tuple[Any, ...]]:
    return [(randn(n, 3),) for n in (4, 1, 2)]


def whole_numbers() -> list[tuple[Any, ...]]:
    x = torch.tensor([[0.0, 0, 0], [1, -1, 1], [-2, 0, 2], [1, 1, 0], [-1, -1, -2]])
    return [(x,), (x[1:3],)]


CASES: dict[str, Callable[[], Case]] = {
    "force_field": lambda: scripted(
        models.ForceField(),
        [(randn(n, 3), torch.randint(5, (n,))) for n in (5, 1, 9)],
        "positions=f32[n,3] species=i64[n]",
    ),
    "saliency": lambda: scripted(
        models.Saliency(),
        [(randn(2, 2, 6, 7),), (randn(1, 2, 9, 4),)],
        "image=f32[n,2,h=6,w=7]",
    ),
    "sequences": lambda: scripted(models.Sequences(), generate.sequences(), "x=f32[n,length,4]"),
    "kinks": lambda: scripted(models.Kinks(), whole_numbers(), ROWS),
    "smooth": lambda: scripted(models.Smooth(), rows(), ROWS),
    "flags": lambda: scripted(
        models.Flags(),
        [(randn(2, 3), randn(2, 3)), (randn(4, 3), randn(1, 3))],
        "x=f32[n=2,3] y=f32[m=2,3]",
    ),
    "writes": lambda: scripted(models.Writes(), rows(), ROWS),
    "control_flow": lambda: scripted(models.ControlFlow(), rows(), ROWS),
    "descent": lambda: scripted(models.Descent(), rows(), ROWS),
}


def main() -> None:
    warnings.simplefilter("ignore")
    generate.save_cases(CASES, FIXTURES, optimized=False)
    refused = torch.jit.script(models.Refused()).save_to_buffer()
    generate.write_archive(refused, FIXTURES / "refused.pt")


if __name__ == "__main__":
    main()
