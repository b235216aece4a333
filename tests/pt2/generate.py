"""Saves the .pt2 fixtures, with PyTorch's results at several sizes.

Run it once with each of torch 2.6, 2.8 and 2.13, which write the three layouts:

    python tests/pt2/generate.py [CASE...]

CASE.npz holds `RUN.in.N` and `RUN.out.N`; run 0 is the example.
"""

import collections
import copy
import functools
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import models
import numpy as np
import torch
import transforms
from torch.export import Dim
from torch.fx.experimental import _config
from torch.utils._pytree import tree_leaves

VERSION = ".".join(torch.__version__.split(".")[:2])
FOLDER = Path(__file__).parent / "fixtures" / VERSION
NEWEST = VERSION == "2.13"
BATCH = Dim("batch", max=64)


@dataclass
class Case:
    model: Callable[[], torch.nn.Module]
    args: Callable[[int], tuple[Any, ...]] = lambda n: (torch.randn(n, 4),)
    shapes: Any = ({0: BATCH},)
    kwargs: Callable[[int], dict[str, Any]] = lambda n: {}
    options: dict[str, Any] = field(default_factory=dict)
    sizes: tuple[int, ...] = (3, 1, 6)
    size_oblivious: bool = False
    decomposed: bool = False
    gradients: bool = True


def nested_args(n: int) -> tuple[Any, ...]:
    extra = {"gate": torch.rand(n, 1), "ids": torch.arange(n)}
    return (torch.randn(n, 4), torch.randn(n, 4)), extra


def cached_args(n: int) -> tuple[Any, ...]:
    return torch.randn(n, 4), torch.randn(2 * n - 1), torch.randn(n - 1, 4)


ROWS = {0: BATCH}
EVERY_LAYOUT = {
    "cnn": Case(
        models.Cnn,
        lambda n: (torch.randn(n, 2, n + 3, 5),),
        ({0: BATCH, 2: Dim("height", min=3, max=99)},),
    ),
    "nested": Case(
        models.Nested,
        nested_args,
        {"pair": (ROWS, ROWS), "extra": {"gate": ROWS, "ids": ROWS}, "scale": None, "unused": None},
        lambda n: {"scale": 0.5, "unused": torch.zeros(2)},
    ),
    "tied": Case(models.Tied, lambda n: (torch.randint(300, (n,)),)),
    "writes": Case(models.Writes),
    "derived": Case(
        models.Derived,
        lambda n: (torch.randn(n), torch.randn(2 * n + 1)),
        (ROWS, {0: 2 * BATCH + 1}),
    ),
    "branch": Case(models.Branch, lambda n: (torch.rand(n, 4) * (n - 2),)),
}
ANY = Dim.DYNAMIC if NEWEST else None
ANY_ROWS = {0: ANY}
NEWEST_ONLY = {
    "view_or_copy": Case(models.ViewOrCopy),
    "strides": Case(models.Strides, lambda n: (torch.randn(4, n).t(),)),
    "memory": Case(
        models.Memory,
        lambda n: (torch.randn(n, 2, 3, 2).contiguous(memory_format=torch.channels_last),),
    ),
    "gaps": Case(models.Corner, lambda n: (torch.randn(n, 8)[:, ::2],), None, sizes=(3,)),
    "cached": Case(models.Cached, cached_args, (ANY_ROWS,) * 3),
    "asks": Case(
        models.Asks,
        lambda n: (torch.randn(n), torch.randn(n + 2)),
        (ANY_ROWS,) * 2,
        sizes=(3,),
        size_oblivious=True,
    ),
    "selected": Case(models.Selected),
    "while_loop": Case(models.Doubling),
    "scan": Case(models.Running),
    "map": Case(models.Mapped),
    "autocast": Case(models.Autocast),
    "counter": Case(models.Counter),
    "custom": Case(models.Custom),
    "unsupported": Case(models.Unsupported),
    "fixed": Case(models.Fixed, shapes=None, sizes=(3,)),
    "gated": Case(models.Gated, options={"preserve_module_call_signature": ("block",)}),
    "vmap_mask": Case(transforms.MappedMask, lambda n: (torch.randn(2, n + 1, 4),), ({1: ANY},)),
    "vmap_axes": Case(transforms.MappedAxes, shapes=({0: ANY},)),
    "vmap_ensemble": Case(transforms.Ensemble, shapes=None, sizes=(3, 3, 3)),
    "vmap_in_branch": Case(
        transforms.MappedInBranch, lambda n: (torch.rand(3, 4) * (n - 2),), None
    ),
    "vmap_random": Case(transforms.MappedNoise),
    "associative_scan": Case(transforms.Recurrence),
    "stacking_while": Case(transforms.Halvings, lambda n: (torch.rand(n, 4) * n,)),
    "writing_regions": Case(
        transforms.WritingRegions, lambda n: (torch.rand(n, 4) * (n - 2),), gradients=False
    ),
    "wrappers": Case(transforms.Wrappers),
    "effects": Case(transforms.Effects, decomposed=True),
    "foreach": Case(transforms.Foreach),
    "constants": Case(transforms.Constants, shapes=(ANY_ROWS,)),
    "jvp": Case(transforms.Slope, shapes=None, sizes=(3,)),
    "jvp_decomposed": Case(transforms.Slope, shapes=None, sizes=(3, 3, 3), decomposed=True),
    "same_or_copy": Case(
        models.SameOrCopy, lambda n: (torch.randn(2, 1, 1, n),), ({3: ANY},), sizes=(3,)
    ),
    "mutating": Case(transforms.Mutating, decomposed=True),
}


def save_program(program: torch.export.ExportedProgram, path: Path) -> None:
    """Keeps only the names of source files, which PyTorch records with their folders."""
    for module in program.graph_module.modules():
        for node in module.graph.nodes:
            if trace := node.meta.get("stack_trace"):
                node.meta["stack_trace"] = re.sub(r'File "[^"]*/', 'File "', trace)
            node.meta.pop("from_node", None)
    torch.export.save(program, path)
    for folder in (Path(torch.__file__).parent, Path(__file__).resolve().parent):
        assert bytes(folder) not in path.read_bytes(), f"{path} names {folder}"


def as_output(result: Any) -> torch.Tensor:
    return torch.as_tensor(result, dtype=torch.float64 if isinstance(result, float) else None)


def save(name: str, case: Case) -> None:
    torch.manual_seed(0)
    model = case.model().eval()
    runs = [(case.args(n), case.kwargs(n)) for n in case.sizes]
    args, kwargs = copy.deepcopy(runs[0])
    with _config.patch({"backed_size_oblivious": True} if case.size_oblivious else {}):
        program = torch.export.export(
            model, args, kwargs, dynamic_shapes=case.shapes, strict=False, **case.options
        )
    if case.decomposed:
        program = program.run_decompositions()
    save_program(program, FOLDER / f"{name}.pt2")
    arrays: dict[str, Any] = {}
    for run, (args, kwargs) in enumerate(runs):
        inputs = [x.clone() for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        results = tree_leaves(copy.deepcopy(model)(*args, **kwargs))
        outputs = [as_output(x) for x in results if not isinstance(x, str | None)]
        for kind, tensors in (("in", inputs), ("out", outputs)):
            for i, x in enumerate(tensors):
                arrays[f"{run}.{kind}.{i}"] = x.detach().contiguous().numpy()
    np.savez(FOLDER / f"{name}.npz", **arrays)


def save_look_alikes() -> None:
    torch.save(models.Gate().state_dict(), FOLDER / "state_dict.pt")
    with torch.device("meta"):
        program = torch.export.export(models.Gated(), (torch.empty(3, 4),))
    save_program(program, FOLDER / "without_data.pt2")


def save_unusual_samples() -> None:
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torchvision import tv_tensors

    ramp = torch.arange(6.0).view(2, 3)
    marked = ramp.clone()
    torch._dynamo.mark_dynamic(marked, 0, min=2, max=9)
    boxes = tv_tensors.BoundingBoxes(torch.ones(1, 4), format="XYXY", canvas_size=(4, 4))
    held = collections.defaultdict(list, a=[marked], b=collections.deque([tv_tensors.Mask(ramp)]))
    program = torch.export.export(transforms.Sum(), (held, boxes))
    save_program(program, FOLDER / "annotated_samples.pt2")

    with FakeTensorMode():
        query = torch.empty(1, 2, 3, 8, device="cuda")
    program = torch.export.export(transforms.EfficientAttention(), (query,))
    save_program(program, FOLDER / "fake_cuda.pt2")


def save_gradients() -> None:
    from torch.export.experimental import _export_forward_backward

    program = torch.export.export(transforms.Loss(), (torch.ones(2, 3),))
    save_program(_export_forward_backward(program), FOLDER / "gradients.pt2")


def main() -> None:
    cases = EVERY_LAYOUT | (NEWEST_ONLY if NEWEST else {})
    jobs: dict[str, Callable[[], None]] = {
        name: torch.set_grad_enabled(case.gradients)(functools.partial(save, name, case))
        for name, case in cases.items()
    }
    if NEWEST:
        jobs["look_alikes"] = save_look_alikes
        jobs["unusual_samples"] = save_unusual_samples
        jobs["gradients"] = save_gradients
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or jobs:
        jobs[name]()


if __name__ == "__main__":
    main()
