"""Rewrites the files that follow from the operator table.

./bazelw build //tests/operators:print
python tests/operators/update.py list      # In docs/operators.md.
python tests/operators/update.py results   # Needs torch, torchao and torchvision.
"""

from __future__ import annotations

import argparse
import builtins
import math
import operator
import pathlib
import re
import subprocess
import sys
import warnings
from collections.abc import Callable
from typing import Any

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parent.parent
TYPES = {
    "bool": "bool",
    "u8": "uint8",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "f8e4m3fnuz": "float8_e4m3fnuz",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "c64": "complex64",
    "c128": "complex128",
}
LITERAL = re.compile(r"(\w+)\[([\d,]*)\]\{([^}]*)\}")
# Samples of other namespaces have no counterpart in PyTorch.
NAMESPACES = (
    "aten",
    "python",
    "quantized_decomposed",
    "torch_attn",
    "torch_nn",
    "torchao",
    "torchvision",
)
# Only ExecuTorch defines these.
ELSEWHERE = "quantized_decomposed::embedding_"


def find_operator(name: str) -> Callable[..., Any]:
    import torch
    import torch.ao.quantization.fx._decomposed
    import torch.nn.modules.linear_cross_entropy
    import torchao.quantization  # noqa: F401 (These four register their operators.)
    import torchvision  # noqa: F401
    from gpu_stand_ins import STAND_INS

    if name in STAND_INS:
        return STAND_INS[name]
    namespace, _, name = name.partition("::")
    if namespace != "python":
        return getattr(getattr(torch.ops, namespace), name)
    if name.startswith("sym_"):
        return getattr(torch, name)
    return next(getattr(m, name) for m in (operator, math, builtins) if hasattr(m, name))


def run(call: str) -> Any:
    import torch

    def tensor(dtype: torch.dtype, shape: list[int], elements: list[float]) -> torch.Tensor:
        if dtype.is_complex:
            parts = tensor(dtype.to_real(), [*shape, 2], elements)
            return torch.view_as_complex(parts)
        return torch.tensor(elements, dtype=dtype).reshape(shape)

    name, _, arguments = call.partition("(")
    scope = {short: getattr(torch, long) for short, long in TYPES.items()}
    scope |= {"inf": math.inf, "nan": math.nan, "tensor": tensor, "op": find_operator(name)}
    torch.manual_seed(0)
    return eval("op(" + LITERAL.sub(r"tensor(\1, [\2], [\3])", arguments), scope)


def shortest(number: float, dtype: Any) -> str:
    """Keeps a few digits more than the tests compare."""
    if not dtype.is_floating_point:
        return str(int(number))
    return f"{number:.10g}" if dtype.itemsize == 8 else f"{number:.7g}"


def describe(result: Any) -> str:
    import torch

    if isinstance(result, (list, tuple)):
        return ", ".join(map(describe, result))
    if result is None:
        return ""
    x = torch.as_tensor(result, dtype=torch.float64 if isinstance(result, float) else None)
    if x.is_complex():
        x = torch.view_as_real(x.resolve_conj())
    if x.is_floating_point() and x.itemsize == 1:
        x = x.view(torch.uint8)
    name = next(short for short, long in TYPES.items() if x.dtype == getattr(torch, long))
    elements = ",".join(shortest(number, x.dtype) for number in x.flatten().tolist())
    return f"{name}[{','.join(map(str, x.shape))}]{{{elements}}}"


def update_results(samples: str) -> int:
    import torch

    warnings.simplefilter("ignore")
    lines, failures = set(), 0
    for key, call in (line.split("\t") for line in samples.splitlines()):
        if key.partition("::")[0] not in NAMESPACES or key.startswith(ELSEWHERE):
            continue
        try:
            lines.add(f"{key} = {describe(run(call))}".rstrip() + "\n")
        except Exception as error:
            print(f"{key}: {str(error).splitlines()[0]}", file=sys.stderr)
            failures += 1
    header = f"# Written by update.py with torch {torch.__version__}.\n"
    (HERE / "pytorch_results.txt").write_text(header + "".join(sorted(lines)))
    return int(failures > 0)


def update_list(section: str) -> int:
    """The list is the last section of its page."""
    page = ROOT / "docs/operators.md"
    page.write_text(page.read_text().partition(section.splitlines()[0])[0] + section)
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["list", "results"])
    parser.add_argument("--printer", default=str(ROOT / "bazel-bin/tests/operators/print"))
    options = parser.parse_args()
    if options.what == "list":
        return update_list(subprocess.check_output([options.printer, "list"], text=True))
    return update_results(subprocess.check_output([options.printer, "samples"], text=True))


if __name__ == "__main__":
    sys.exit(main())
