"""Measures how far rounding can move each element of the live model's outputs."""

from collections.abc import Iterator, Sequence

import torch

from ._call import Call

# An error is explained if some run moved the element by this share of it.
_MARGIN = 6
_RUNS = 16
# In units of roundoff. A 16-bit result is computed in float32 and rounded once.
_SUM_ERROR, _HALF_ERROR = 8, 2


class Uncertainty:
    """The model's own rounding error, and the effect of errors of that size in its operands.

    Both come from a copy of the model in float64. The export has no part in them. `precision` is
    the type that the user asked to compute in, if that is coarser than the model's own.
    """

    def __init__(
        self,
        call: Call,
        inputs: Sequence[torch.Tensor],
        outputs: Sequence[torch.Tensor],
        precision: torch.dtype | None,
    ) -> None:
        # For each output, the further error that each element is allowed.
        self.slack = [torch.zeros(output.shape, dtype=torch.float64) for output in outputs]
        self._runs = _deviations(call, inputs, outputs, precision)

    def measure_again(self) -> bool:
        """Widens `slack` by one more run. Returns False if there is none."""
        try:
            deviations = next(self._runs)
        except Exception:  # Also if the model does not run in float64. The difference then stands.
            return False
        for slack, deviation in zip(self.slack, deviations, strict=True):
            torch.maximum(slack, _MARGIN * deviation, out=slack)
        return True


def _deviations(
    call: Call,
    inputs: Sequence[torch.Tensor],
    outputs: Sequence[torch.Tensor],
    precision: torch.dtype | None,
) -> Iterator[list[torch.Tensor]]:
    wide = call.in_float64()
    wide_inputs = [x.double().clone() if x.is_floating_point() else x for x in inputs]
    exact = [output.cpu() for _, output in wide.run(wide_inputs)]
    yield [_distance(a, b) for a, b in zip(outputs, exact, strict=True)]

    generator = torch.Generator().manual_seed(0)
    operands = list(zip([*inputs, *call.weights()], [*wide_inputs, *wide.weights()], strict=True))
    for _ in range(_RUNS):
        for usual, disturbed in operands:
            if usual.is_floating_point():
                disturbed.data = _disturbed(usual.detach(), precision, generator)
        results = [output.cpu() for _, output in wide.run(wide_inputs)]
        yield [_distance(a, b) for a, b in zip(results, exact, strict=True)]


def _disturbed(
    x: torch.Tensor, precision: torch.dtype | None, generator: torch.Generator
) -> torch.Tensor:
    """Whole numbers, as masks and ids are, stay exact."""
    dtype = precision if precision and x.element_size() > precision.itemsize else x.dtype
    error = torch.finfo(dtype).eps / 2 * (_SUM_ERROR if dtype.itemsize > 2 else _HALF_ERROR)
    noise = 2 * torch.rand(x.shape, generator=generator, dtype=torch.float64).to(x.device) - 1
    return torch.where(x == x.trunc(), x.double(), x.double() * (1 + error * noise))


def _distance(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    if a.shape != b.shape:
        raise ValueError("rounding changes the shape of an output")
    wide = torch.complex128 if a.is_complex() else torch.float64
    return (a.to(wide) - b.to(wide)).abs().nan_to_num(nan=0, posinf=0)
