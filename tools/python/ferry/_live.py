"""Compares an export with the live model.

The native program compares it only with the capture, which may itself be wrong at other sizes.
"""

import contextlib
import dataclasses
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch

from . import _native, _tensor_files
from ._call import Call
from ._compare import is_near
from ._results import ExportError, VerificationError
from ._sizes import Point, label
from ._verdict import Verdict

_MASK_SIZE = 1e4
_QUANTIZED_NODE = re.compile(r" = (::)?((Dynamic)?QuantizeLinear|MatMulInteger)\(")


@dataclasses.dataclass
class LiveComparison:
    call: Call
    model: Path
    output_names: Sequence[str]
    verdict: Verdict

    def compare(self, point: Point, shapes: Sequence[Sequence[int]]) -> None:
        """Raises VerificationError unless both agree on inputs of these shapes."""
        try:
            inputs, expected, is_random = self._run_model(shapes)
        except Exception as error:
            self.verdict.note_failure(point, error)
            return
        with self.verdict.running_export(point):
            if len(expected) != len(self.output_names):
                raise VerificationError(
                    f"at {label(point)}, the live model has {len(expected)} outputs "
                    f"and the export {len(self.output_names)}"
                )
            actual = run_export(self.model, inputs, len(expected), point)
        named = list(zip(self.output_names, expected, strict=True))
        # Some models draw random numbers that only training uses, such as to skip layers.
        if is_random and self._repeats(inputs, expected):
            # Two equal runs may be chance, so a difference is still no error.
            with contextlib.suppress(VerificationError):
                self.verdict.judge(point, self.call, inputs, named, actual)
                return
        try:
            self.verdict.judge(point, self.call, inputs, named, actual, is_random)
        except VerificationError:
            if not (all(map(is_near, expected, actual)) and self._is_quantized()):
                raise
            self.verdict.note_ties(point)

    def _is_quantized(self) -> bool:
        graph = _native.run(["inspect", str(self.model)])
        return _QUANTIZED_NODE.search(graph) is not None

    def _repeats(self, inputs: list[torch.Tensor], outputs: list[torch.Tensor]) -> bool:
        return all(map(torch.equal, outputs, (again.cpu() for _, again in self.call.run(inputs))))

    def _run_model(
        self, shapes: Sequence[Sequence[int]]
    ) -> tuple[list[torch.Tensor], list[torch.Tensor], bool]:
        generator = torch.Generator().manual_seed(0)
        pairs = list(zip(self.call.samples, shapes, strict=True))
        inputs = [_resized(tensor.detach(), shape, generator) for tensor, shape in pairs]
        state = torch.get_rng_state()
        try:
            outputs = self.call.run(inputs)
        except Exception:
            # An integer may be a length or an index along an axis that has shrunk.
            shrunk = [n for x, s in pairs for n, old in zip(s, x.shape, strict=True) if n < old]
            if not shrunk:
                raise
            inputs = [x.clamp(max=min(shrunk)) if _is_index(x) else x for x in inputs]
            outputs = self.call.run(inputs)
        is_random = not torch.equal(state, torch.get_rng_state())
        return inputs, [output.cpu() for _, output in outputs], is_random


def run_export(
    model: Path, inputs: Sequence[torch.Tensor], output_count: int, point: Point
) -> list[torch.Tensor]:
    """Runs the file in Ferry's runtime, on inputs that the live model accepts."""
    with tempfile.TemporaryDirectory(prefix="ferry-") as scratch:
        folder = Path(scratch, "tensors")
        _tensor_files.write_inputs(inputs, folder)
        try:
            _native.run(["run", str(model), f"--inputs={folder}", f"--output={folder}"])
        except ExportError as error:
            raise VerificationError(
                f"at {label(point)}, the live model runs and the export does not: {error}"
            ) from None
        return _tensor_files.read_outputs(folder, output_count)


def _is_index(tensor: torch.Tensor) -> bool:
    return tensor.dtype in (torch.int32, torch.int64)


def _resized(
    example: torch.Tensor, shape: Sequence[int], generator: torch.Generator
) -> torch.Tensor:
    """Stretches the example, so that its values stay valid and in their order."""
    if list(example.shape) == list(shape):
        return example
    if example.numel() == 0:
        return example.new_zeros(shape)
    result = example.cpu()
    for axis, (old, new) in enumerate(zip(example.shape, shape, strict=True)):
        result = result.index_select(axis, torch.arange(new) * old // max(new, 1))
    if result.is_floating_point() and result.element_size() > 1:
        # Equal rows would hide faults. Masks and whole numbers must stay as they are.
        pool = example.cpu().flatten()
        if not torch.equal(pool, pool.floor()):
            other = pool[torch.randint(pool.numel(), result.shape, generator=generator)]
            ordinary = (result.abs() < _MASK_SIZE) & (other.abs() < _MASK_SIZE)
            result = torch.where(ordinary, result + (other - result) / 4, result)
    return result.to(example.device)
