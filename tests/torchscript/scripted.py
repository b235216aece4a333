"""Scripts the body of a method, and has PyTorch compute what it gives at several sizes."""

import io
import itertools
import linecache
import sys
import textwrap
import types
import warnings
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

# The shapes of `x`. The first is the example.
SHAPES = [(3, 2), (1, 1), (2, 3), (3, 3), (5, 4), (4, 1), (1, 2), (0, 2)]

# What a body can use.
PRELUDE = """
import enum
from typing import Any, Dict, List, Optional, Tuple
import torch
from torch import Tensor

class Box:
    def __init__(self, held: Tensor):
        self.held = held

class Mode(enum.Enum):
    FAST = 1
    EXACT = 2

def pick(first: Tensor, second: Tensor, takes_first: bool) -> Tensor:
    if takes_first:
        return first
    return second

def search(first: Tensor, second: Tensor, count: int) -> Tensor:
    for i in range(count):
        if bool(first[i].sum() > 0):
            return first
    return second

def or_else(maybe: Optional[Tensor], other: Tensor) -> Tensor:
    return other if maybe is None else maybe

class Programs(torch.nn.Module):
    kept: List[Tensor]
    scales: List[float]
    place: Optional[torch.device]

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(2))
        self.register_buffer("buffer", torch.ones(2))
        self.kept, self.scales, self.place = [], [], torch.device("cpu")
"""
_serials = itertools.count()


def input_of(run: int) -> torch.Tensor:
    """Small integers, so that rounding cannot flip a branch. The sums alternate in sign."""
    x = torch.randint(-3, 4, SHAPES[run], generator=torch.Generator().manual_seed(run)).float()
    x[:1, :1] += x.sum() == 0
    return x if (x.sum() > 0) == (run % 2 == 0) else 0 - x


def define(bodies: dict[str, str]) -> Any:
    """A class of modules with a method for each body."""
    source = PRELUDE
    for name, body in bodies.items():
        source += f"\n    @torch.jit.export\n    def {name}(self, x):\n"
        source += textwrap.indent(body, " " * 8) + "\n"
    # TorchScript reads the source by the file's name, and caches classes by the module's.
    module = types.ModuleType(f"programs{next(_serials)}")
    module.__file__ = "programs.py"
    linecache.cache["programs.py"] = (len(source), None, source.splitlines(True), "programs.py")
    sys.modules[module.__name__] = module
    exec(compile(source, "programs.py", "exec"), module.__dict__)
    return module.Programs


def archive_of(module_class: Any) -> bytes:
    saved = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.jit.save(torch.jit.script(module_class().eval()), saved)
    return saved.getvalue()


def results_of(module: Any, method: str, run: int) -> list[np.ndarray] | None:
    """None if the method raises."""
    try:
        with torch.jit.optimized_execution(False):
            leaves = pytree.tree_leaves(getattr(module, method)(input_of(run)))
    except Exception:  # Python and TorchScript raise errors of many types.
        return None
    return [
        leaf.detach().contiguous().numpy() if isinstance(leaf, torch.Tensor) else np.array(leaf)
        for leaf in leaves
    ]


def saved_results(archive: bytes, method: str, run: int) -> list[np.ndarray] | None:
    """From a newly loaded module, as an export starts from the saved state on every run."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return results_of(torch.jit.load(io.BytesIO(archive)), method, run)
