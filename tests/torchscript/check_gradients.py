"""Compares exported gradients with PyTorch's, on the samples of its operator database, OpInfo.

python tests/torchscript/check_gradients.py bazel-bin/tools/ferry [--only 'nn.*'] [--order 2]

Each sample is tried as it is, and rounded, which puts it on ties and kinks. Elements where
PyTorch's gradient is not finite are not compared. It needs torch, expecttest and onnxruntime. A
refusal is counted. A wrong result, a model that fails and a crash make the exit status 1.
"""

import argparse
import collections
import fnmatch
import pathlib
import random
import subprocess
import sys
import tempfile
import warnings
from typing import Any

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

FAULTS = ("wrong", "fails", "crash")
# PyTorch does not say which of equal elements these pick.
ORDERS = ("sort", "msort", "topk")
SOURCE = """
def forward(self, {parameters}):
    inputs = [x.clone().requires_grad_() for x in [{names}]]
    total = self.loss({items})
    results = inputs
    for _ in range({order}):
        gradients = torch.autograd.grad([total], inputs, create_graph=True)
        results = [torch.jit._unwrap_optional(g) for g in gradients]
        total = torch.stack([(g * g).sum() for g in results]).sum()
    return results
"""


class Loss(nn.Module):
    """A number that depends on each float operand of a sample, and on each of its results."""

    def __init__(self, op: Any, sample: Any) -> None:
        super().__init__()
        self.op = op
        leaves, self.tree = pytree.tree_flatten((sample.input, sample.args, sample.kwargs))
        self.places = [i for i, leaf in enumerate(leaves) if is_float(leaf) and leaf.requires_grad]
        self.leaves = [x.detach() if isinstance(x, Tensor) else x for x in leaves]

    def forward(self, *inputs: Tensor) -> Tensor:
        leaves = list(self.leaves)
        for place, x in zip(self.places, inputs, strict=True):
            leaves[place] = x
        first, args, kwargs = pytree.tree_unflatten(leaves, self.tree)
        total = torch.stack([(x * x).sum() for x in inputs]).sum() / 100
        for y in filter(is_float, pytree.tree_leaves(self.op(first, *args, **kwargs))):
            weights = torch.arange(y.numel()).cos().view(y.shape)
            total = total + (weights * (y.float() + y.float().tanh())).sum()
        return total


class Derivative(nn.Module):
    def __init__(self, loss: Loss, order: int) -> None:
        super().__init__()
        self.loss, self.order = loss, order

    def forward(self, *given: Tensor) -> list[Tensor]:
        inputs = [x.clone().requires_grad_() for x in given]
        total = self.loss(*inputs)
        for _ in range(self.order):
            results = torch.autograd.grad(total, inputs, create_graph=True)
            total = torch.stack([(g * g).sum() for g in results]).sum()
        return [g.detach() for g in results]


def is_float(leaf: Any) -> bool:
    return isinstance(leaf, Tensor) and leaf.is_floating_point() and leaf.layout == torch.strided


def save_script(model: Derivative, inputs: list[Tensor], path: pathlib.Path) -> list[Tensor]:
    names = [f"x{i}" for i in range(len(inputs))]
    source = SOURCE.format(
        parameters=", ".join(names),
        names=", ".join(names),
        items=", ".join(f"inputs[{i}]" for i in range(len(inputs))),
        order=model.order,
    )
    holder = type("Holder", (nn.Module,), {})()
    holder.loss = torch.jit.trace(model.loss, tuple(inputs), check_trace=False)
    scripted = torch.jit.script(holder)
    scripted.define(source)
    scripted.save(str(path))
    with torch.jit.optimized_execution(False):
        return [g.detach() for g in torch.jit.load(path)(*inputs)]


def save_program(model: Derivative, inputs: list[Tensor], path: pathlib.Path) -> list[Tensor]:
    recorded = make_fx(model)(*inputs)
    if any(name in recorded.code for name in ("bernoulli", "dropout", "rand")):
        raise ValueError("its results are random")
    torch.export.save(torch.export.export(recorded, tuple(inputs)), path)
    return recorded(*inputs)


def judge(options: argparse.Namespace, loss: Loss, inputs: list[Tensor]) -> tuple[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = pathlib.Path(scratch)
        source, out = folder / f"model.{options.format}", folder / "model.onnx"
        command = [options.ferry, "export", str(source), "-o", str(out)]
        save = save_script if options.format == "pt" else save_program
        try:
            expected = save(Derivative(loss, options.order), inputs, source)
        except Exception as error:  # PyTorch rejects the sample, with errors of many types.
            return "skipped", " ".join(str(error).split())[:200]
        arrays = [x.contiguous().numpy() for x in inputs]
        if options.format == "pt":
            np.savez(folder / "inputs.npz", *arrays)
            command += ["--inputs", str(folder / "inputs.npz")]
        done = subprocess.run([*command, "--no-verify"], capture_output=True, text=True)
        if done.returncode != 0:
            return "refused" if done.returncode == 1 else "crash", done.stderr.partition("\n")[0]
        try:
            session = onnxruntime.InferenceSession(out)
            names = [value.name for value in session.get_inputs()]
            actual = session.run(None, dict(zip(names, arrays, strict=True)))
        except Exception as error:
            return "fails", str(error)[:200]
    for got, want in zip(actual, (g.numpy() for g in expected), strict=True):
        finite = np.isfinite(want)
        scale = np.abs(want[finite]).max(initial=0.01)
        if got.shape != want.shape or not np.allclose(got[finite], want[finite], 0, 2e-3 * scale):
            return "wrong", f"{got.ravel()[:6]} for {want.ravel()[:6]}"
    return "ok", ""


def check(options: argparse.Namespace, op: Any) -> tuple[str, str]:
    """The worst outcome of some samples."""
    torch.manual_seed(0)
    samples = list(op.sample_inputs("cpu", torch.float32, requires_grad=True))
    outcomes = {"skipped": ""}
    for sample in random.Random(0).sample(samples, min(options.samples, len(samples))):
        loss = Loss(op, sample)
        inputs = [loss.leaves[i].clone() for i in loss.places]
        variants = [inputs] if op.name in ORDERS else [inputs, [(x / 2).round() for x in inputs]]
        for rounded, variant in enumerate(variants if inputs else []):
            outcome, detail = judge(options, loss, variant)
            shapes = [list(x.shape) for x in inputs]
            outcomes[outcome] = f"{detail} ({shapes}, {rounded=})" if detail else ""
            if outcome == "refused":
                break
    worst = next(each for each in (*FAULTS, "refused", "ok", "skipped") if each in outcomes)
    return worst, outcomes[worst]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("ferry")
    parser.add_argument("--only", nargs="+", default=["*"], metavar="GLOB")
    parser.add_argument("--order", type=int, default=1, help="of the derivative")
    parser.add_argument("--samples", type=int, default=3, help="for each operator")
    parser.add_argument(
        "--format", choices=["pt", "pt2"], default="pt", help="scripted, or recorded by make_fx"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(4)
    counts: collections.Counter[str] = collections.Counter()
    for op in op_db:
        name = f"{op.name}.{op.variant_test_name}".rstrip(".")
        chosen = any(fnmatch.fnmatch(name, glob) for glob in options.only)
        if chosen and op.supports_autograd and torch.float32 in op.supported_backward_dtypes("cpu"):
            outcome, detail = check(options, op)
            counts[outcome] += 1
            print(f"{outcome:8}{name} {detail}", flush=True)
    print(dict(counts))
    return int(any(counts[fault] for fault in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
