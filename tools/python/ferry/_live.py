"""Compares an export with the live model.

The native program compares it only with the capture, which may itself be wrong at other sizes.
"""

import dataclasses
import functools
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch

from . import _native, _tensor_files
from ._call import Call
from ._compare import Tolerance, difference, largest_error
from ._results import ExportError, VerificationError, describe
from ._sizes import Point, label

_MASK_SIZE = 1e4
# The model and the export each have a rounding error, and neither is the smallest possible.
_ROUNDING_MARGIN = 4


@dataclasses.dataclass
class LiveComparison:
    call: Call
    model: Path
    output_names: Sequence[str]
    tolerance: Tolerance
    agreed: list[Point] = dataclasses.field(default_factory=list)
    not_checked: list[str] = dataclasses.field(default_factory=list)

    def compare(self, point: Point, shapes: Sequence[Sequence[int]]) -> None:
        """Raises VerificationError unless both agree on inputs of these shapes."""
        try:
            inputs, expected, is_random = self._run_model(shapes)
        except Exception as error:
            cause = describe(error).splitlines()[0]
            self.not_checked.append(f"{label(point)}, where the live model fails with {cause}")
            return
        if len(expected) != len(self.output_names):
            raise VerificationError(
                f"at {label(point)}, the live model has {len(expected)} outputs "
                f"and the export {len(self.output_names)}"
            )
        actual = self._run_export(point, inputs)
        gaps = [f"the values at {label(point)}, where the model is random"] if is_random else []
        rounding = functools.cache(lambda: self._rounding_errors(inputs, expected))
        for index, (name, want, got) in enumerate(
            zip(self.output_names, expected, actual, strict=True)
        ):
            problem = difference(want, got, None if is_random else self.tolerance)
            if problem is None:
                continue
            own = rounding()[index] if self.tolerance.by_typical_size and not is_random else 0
            if not own or difference(want, got, self.tolerance.widened(_ROUNDING_MARGIN * own)):
                raise VerificationError(
                    f"at {label(point)}, {name} differs from the live model: {problem}"
                )
            gaps.append(
                f"{name} at {label(point)} to the usual tolerance: it is off by "
                f"{largest_error(want, got):.1e}, and the live model's own rounding by {own:.1e}"
            )
        self.not_checked += gaps
        if not gaps:
            self.agreed.append(point)

    def _rounding_errors(
        self, inputs: Sequence[torch.Tensor], outputs: Sequence[torch.Tensor]
    ) -> list[float]:
        """How far each output is from that of the model in float64; 0 where that is unknown."""
        try:
            exact = self.call.in_float64().run(
                [x.double() if x.is_floating_point() else x for x in inputs]
            )
            return [largest_error(a, b.cpu()) for a, (_, b) in zip(outputs, exact, strict=True)]
        except Exception:  # Not every model runs in float64. The difference then stands.
            return [0] * len(outputs)

    def _run_model(
        self, shapes: Sequence[Sequence[int]]
    ) -> tuple[list[torch.Tensor], list[torch.Tensor], bool]:
        generator = torch.Generator().manual_seed(0)
        pairs = list(zip(self.call.tensors, shapes, strict=True))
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

    def _run_export(self, point: Point, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        with tempfile.TemporaryDirectory(prefix="ferry-") as scratch:
            folder = Path(scratch, "tensors")
            _tensor_files.write_inputs(inputs, folder)
            try:
                _native.run(["run", str(self.model), f"--inputs={folder}", f"--output={folder}"])
            except ExportError as error:
                raise VerificationError(
                    f"at {label(point)}, the live model runs and the export does not: {error}"
                ) from None
            return _tensor_files.read_outputs(folder, len(self.output_names))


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
