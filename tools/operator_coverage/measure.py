"""Counts the operators of PyTorch's OpInfo database that Ferry exports correctly.

    pip install torch onnxruntime expecttest
    python tools/operator_coverage/measure.py --ferry bazel-bin/tools/ferry

PyTorch saves a model that applies an operator to a few of its samples. The export must give
PyTorch's results in ONNX Runtime. Every operator that is not right gets a line with the reason.
The exit status is 1 if an export is wrong, or if Ferry crashes.
"""

from __future__ import annotations

import argparse
import collections
import enum
import multiprocessing
import pathlib
import random
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import onnxruntime
import torch
from torch import Tensor
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

FORMATS = ("pt2", "torchscript")
# An operator is tried in the first of these that it takes.
DTYPES = (torch.float32, torch.int64, torch.bool)
RELATIVE_ERROR, ABSOLUTE_ERROR = 1e-3, 1e-4
TIME_LIMIT = 300  # Seconds, for one operator.


class Outcome(enum.Enum):
    RIGHT = "right"
    REFUSED = "refused"
    WRONG = "wrong"  # Also a file that does not run, and a crash.
    LEFT_OUT = "left out"  # PyTorch has no fixed result, or cannot save the model.


Verdict = tuple[Outcome, str]


class Application(torch.nn.Module):
    """Takes the tensors of the samples as its inputs, and gives dense real tensors."""

    def __init__(self, operator: Any, samples: Sequence[Any]) -> None:
        super().__init__()
        self.operator = operator
        self.leaves, self.nesting = pytree.tree_flatten(
            [(sample.input, sample.args, sample.kwargs) for sample in samples]
        )
        self.slots = [i for i, leaf in enumerate(self.leaves) if isinstance(leaf, Tensor)]
        self.arrays = [self.leaves[slot].detach().numpy().copy() for slot in self.slots]
        for slot in self.slots:
            self.leaves[slot] = None

    def example(self) -> tuple[Tensor, ...]:
        """New copies each time, since operators may write to them."""
        return tuple(torch.tensor(array) for array in self.arrays)

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        leaves = list(self.leaves)
        for slot, tensor in zip(self.slots, tensors, strict=True):
            leaves[slot] = tensor
        results = [
            self.operator.op(first, *rest, **named)
            for first, rest, named in pytree.tree_unflatten(leaves, self.nesting)
        ]
        return tuple(plain(x) for x in pytree.tree_leaves(results) if isinstance(x, Tensor))


def plain(x: Tensor) -> Tensor:
    x = x if x.layout == torch.strided else x.to_dense()
    return torch.view_as_real(x.resolve_conj()) if x.is_complex() else x


def results_of(run: Any, model: Application) -> list[np.ndarray]:
    with torch.no_grad():
        return [x.detach().numpy() for x in run(*model.example())]


def mismatch(actual: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> str:
    """Empty if the two agree."""
    kinds = [[f"{x.dtype}{list(x.shape)}" for x in side] for side in (actual, expected)]
    if kinds[0] != kinds[1]:
        return f"gives {kinds[0]} instead of {kinds[1]}"
    for index, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        agrees = (
            np.allclose(got, wanted, RELATIVE_ERROR, ABSOLUTE_ERROR, equal_nan=True)
            if np.issubdtype(wanted.dtype, np.floating)
            else np.array_equal(got, wanted)
        )
        if not agrees:
            return f"output {index} differs"
    return ""


def build_model(operator: Any, options: argparse.Namespace) -> Application:
    if operator.has_nondeterministic_output:
        raise ValueError("its values are not defined")
    dtypes = [dtype for dtype in DTYPES if operator.supports_dtype(dtype, "cpu")]
    if not dtypes:
        raise ValueError("it takes no f32, i64 or bool on a CPU")
    samples = list(operator.sample_inputs("cpu", dtypes[0]))
    random.Random(options.seed).shuffle(samples)
    return Application(operator, samples[: options.samples])


def save_model(model: Application, file_format: str, path: pathlib.Path) -> list[np.ndarray]:
    """Gives the results to expect. Raises an error if the saved model does not have them."""
    expected = results_of(model, model)
    if not expected or not model.arrays:
        raise ValueError("it takes or gives no tensor")
    if file_format == "pt2":
        program = torch.export.export(model, model.example())
        torch.export.save(program, path)
        saved = program.module()
    else:
        torch.jit.trace(model, model.example(), check_trace=False).save(path)
        saved = torch.jit.load(path)
    # Only the saved model shows this, since OpInfo seeds its random operators.
    with torch.jit.optimized_execution(False):
        generator = torch.get_rng_state()
        problem = mismatch(results_of(saved, model), expected)
    if not torch.equal(generator, torch.get_rng_state()):
        raise ValueError("it draws random numbers")
    if problem:
        raise ValueError(f"the saved model {problem}")
    return expected


def summary(text: object) -> str:
    return next(iter(str(text).strip().splitlines()), "")[:160]


def try_export(
    model: Application,
    source: pathlib.Path,
    expected: Sequence[np.ndarray],
    options: argparse.Namespace,
) -> Verdict:
    target = source.with_suffix(".onnx")
    command = [options.ferry, "export", source, "-o", target, *options.flags]
    if source.suffix == ".pt":
        np.savez(source.with_suffix(".npz"), *model.arrays)
        command += ["--inputs", source.with_suffix(".npz")]
    export = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if export.returncode < 0:
        return Outcome.WRONG, f"Ferry got signal {-export.returncode}"
    if export.returncode != 0:
        return Outcome.REFUSED, summary(export.stderr)
    try:
        session = onnxruntime.InferenceSession(target, providers=["CPUExecutionProvider"])
        names = [value.name for value in session.get_inputs()]
        actual = session.run(None, dict(zip(names, model.arrays, strict=True)))
    except Exception as error:
        return Outcome.WRONG, summary(error)
    problem = mismatch(actual, expected)
    return Outcome.WRONG if problem else Outcome.RIGHT, problem


def report_on(
    operator: Any, file_format: str, options: argparse.Namespace, folder: str, pipe: Connection
) -> None:
    """Sends the verdict that holds if the process ends there, and then the final one."""
    source = pathlib.Path(folder, "model.pt2" if file_format == "pt2" else "model.pt")
    try:
        model = build_model(operator, options)
        expected = save_model(model, file_format, source)
    except Exception as error:
        pipe.send((Outcome.LEFT_OUT, summary(error)))
        return
    pipe.send((Outcome.WRONG, "the export or its run crashed, or took too long"))
    pipe.send(try_export(model, source, expected, options))


def measure(operator: Any, file_format: str, options: argparse.Namespace) -> Verdict:
    """Works in a child process, since some samples crash PyTorch or ONNX Runtime."""
    verdict = Outcome.LEFT_OUT, "PyTorch crashed, or took too long"
    receiver, sender = multiprocessing.Pipe(duplex=False)
    with receiver, sender, tempfile.TemporaryDirectory() as folder:
        child = multiprocessing.get_context("fork").Process(
            target=report_on, args=(operator, file_format, options, folder, sender)
        )
        child.start()
        child.join(TIME_LIMIT)
        child.kill()
        while receiver.poll():
            verdict = receiver.recv()
    return verdict


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--ferry", default="ferry", help="the command to measure")
    parser.add_argument("--format", choices=FORMATS, action="append", help="by default, both")
    parser.add_argument("--samples", type=int, default=3, help="how many for each operator")
    parser.add_argument("--seed", type=int, default=0, help="chooses the samples")
    parser.add_argument("--match", default="", help="a regular expression for operators' names")
    parser.add_argument("flags", nargs="*", help="for `ferry export`, after `--`")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(4)
    torch.set_num_threads(1)  # A child cannot use its parent's threads.
    # The first capture imports much, which each child would otherwise do again.
    torch.export.export(torch.nn.ReLU(), (torch.ones(1),))
    operators = [each for each in op_db if re.search(options.match, each.full_name)]
    wrong = 0
    for file_format in options.format or FORMATS:
        tally: collections.Counter[Outcome] = collections.Counter()
        for operator in operators:
            outcome, reason = measure(operator, file_format, options)
            tally[outcome] += 1
            if outcome is not Outcome.RIGHT:
                print(f"{outcome.value:9} {operator.full_name}: {reason}", flush=True)
        counts = ", ".join(f"{tally[outcome]} {outcome.value}" for outcome in Outcome)
        print(f"{file_format}, torch {torch.__version__}: {counts}", flush=True)
        wrong += tally[Outcome.WRONG]
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
