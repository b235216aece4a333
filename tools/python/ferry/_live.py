"""Compares an export with the live model.

The native program compares it only with the capture, which may itself be wrong at other sizes.
"""

import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch

from . import _native, _tensor_files
from ._call import Call
from ._compare import Tolerance, difference, is_small_error
from ._results import ExportError, VerificationError, describe
from ._sizes import Point, label
from ._uncertainty import Uncertainty

_MASK_SIZE = 1e4


@dataclasses.dataclass
class LiveComparison:
    call: Call
    model: Path
    output_names: Sequence[str]
    tolerance: Tolerance
    agreed: list[Point] = dataclasses.field(default_factory=list)
    # For each reason, what was not checked.
    gaps: dict[str, list[str]] = dataclasses.field(default_factory=dict)

    def compare(self, point: Point, shapes: Sequence[Sequence[int]]) -> None:
        """Raises VerificationError unless both agree on inputs of these shapes."""
        try:
            inputs, expected, is_random = self._run_model(shapes)
        except Exception as error:
            cause = describe(error).splitlines()[0]
            self._note(label(point), f"where the live model fails with {cause}")
            return
        if len(expected) != len(self.output_names):
            raise VerificationError(
                f"at {label(point)}, the live model has {len(expected)} outputs "
                f"and the export {len(self.output_names)}"
            )
        actual = self._run_export(point, inputs)
        if is_random:
            self._note(f"the values at {label(point)}", "where the model is random")
        is_checked = not is_random
        tolerance = None if is_random else self.tolerance
        uncertainty = Uncertainty(self.call, inputs, expected)
        for name, want, got, slack in zip(
            self.output_names, expected, actual, uncertainty.slack, strict=True
        ):
            if difference(want, got, tolerance) is None:
                continue
            while problem := difference(want, got, tolerance, slack):
                if not (tolerance and tolerance.by_typical_size and uncertainty.measure_again()):
                    raise VerificationError(
                        f"at {label(point)}, {name} differs from the live model: {problem}"
                    )
            if not is_small_error(want, got, self.tolerance):
                is_checked = False
                self._note(
                    f"{name} at {label(point)}",
                    "where the live model's own rounding is as large as the difference",
                )
        if is_checked:
            self.agreed.append(point)

    def not_checked(self) -> list[str]:
        """One line for each reason."""
        return [
            f"{items[0]}{f' and {len(items) - 1} more' if items[1:] else ''}, {reason}"
            for reason, items in self.gaps.items()
        ]

    def _note(self, what: str, reason: str) -> None:
        self.gaps.setdefault(reason, []).append(what)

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
