"""Decides whether two tensors agree, by the rule of the native program's verification."""

import dataclasses
from collections.abc import Iterable

import torch

# Relative and absolute, for values that come from floats of this type. The coarsest is first.
_BY_TYPE = {
    torch.bfloat16: (4e-2, 1e-3),
    torch.float16: (5e-3, 1e-4),
    torch.float32: (1e-4, 1e-6),
    torch.float64: (1e-7, 1e-12),
}


@dataclasses.dataclass(frozen=True)
class Tolerance:
    relative: float
    absolute: float
    # A small element is a difference of ordinary ones, and has their rounding error.
    by_typical_size: bool

    @classmethod
    def of(
        cls, dtypes: Iterable[torch.dtype], rtol: float | None, atol: float | None
    ) -> "Tolerance":
        present = set(dtypes)
        coarsest = next((dtype for dtype in _BY_TYPE if dtype in present), torch.float32)
        relative, absolute = _BY_TYPE[coarsest]
        return cls(
            relative if rtol is None else rtol,
            absolute if atol is None else atol,
            by_typical_size=rtol is None and atol is None,
        )

    def widened(self, amount: float) -> "Tolerance":
        return dataclasses.replace(self, absolute=self.absolute + amount)


def largest_error(a: torch.Tensor, b: torch.Tensor) -> float:
    """Among the finite elements of two tensors of one shape."""
    if a.shape != b.shape or a.numel() == 0 or not a.is_floating_point():
        return 0
    return float((a.double() - b.double()).abs().nan_to_num(nan=0, posinf=0).max())


def difference(want: torch.Tensor, got: torch.Tensor, tolerance: Tolerance | None) -> str | None:
    """How `got` differs, if it does. Without a tolerance, only types and shapes count."""
    if (want.dtype, want.shape) != (got.dtype, got.shape):
        return _both(f"{want.dtype}{list(want.shape)}", f"{got.dtype}{list(got.shape)}")
    if tolerance is None:
        return None
    if want.is_complex():
        want, got = torch.view_as_real(want), torch.view_as_real(got)
    if want.is_floating_point():
        want, got = want.double(), got.double()
        size = want.abs().nan_to_num(nan=0, posinf=0)
        if tolerance.by_typical_size:
            size = size.clamp(min=_typical(size))
        close = (want - got).abs() <= tolerance.absolute + tolerance.relative * size
        wrong = ~(close | (want == got) | (want.isnan() & got.isnan()))
    else:
        wrong = want != got
    if not wrong.any():
        return None
    first = wrong.nonzero()[0].tolist()
    values = (f"{each[tuple(first)].item():.7g}" for each in (want, got))
    if not first:
        return _both(*values)
    return f"at {first} {_both(*values)}; {int(wrong.sum())} of {wrong.numel()} differ"


def _both(want: str, got: str) -> str:
    return f"the model gives {want} and the export {got}"


def _typical(sizes: torch.Tensor) -> float:
    """The size of an ordinary element, undisturbed by zeros and by mask values."""
    sizes = sizes[sizes > 0]
    if sizes.numel() == 0:
        return 0.0
    quartile = sizes.kthvalue(sizes.numel() // 4 + 1).values
    return min(float(sizes.square().mean().sqrt()), 4 * float(quartile))
