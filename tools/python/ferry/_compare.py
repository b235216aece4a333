"""Decides whether two tensors agree, by the rule of the native program's verification."""

import dataclasses
import math
from collections.abc import Iterable

import torch

# Relative and absolute, for values that come from floats of this type. The coarsest is first.
_BY_TYPE = {
    torch.bfloat16: (4e-2, 1e-3),
    torch.float16: (5e-3, 1e-4),
    torch.float32: (1e-4, 1e-6),
    torch.float64: (1e-7, 1e-12),
}
_GAP = 256
_MOST_FROM_TIES = 0.25  # As a share of the L2 norm.
# No typical size exceeds the peak of its row or column, if that has this many elements.
_LEAST_SLICE = 8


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


def is_small_error(want: torch.Tensor, got: torch.Tensor, tolerance: Tolerance) -> bool:
    """With a larger error, an element that is uncertain has hardly been checked."""
    relative = 0.25 if tolerance.relative > _BY_TYPE[torch.float32][0] else 0.01
    size = want.abs().double().nan_to_num(nan=0, posinf=0)
    allowed = tolerance.absolute + relative * size.clamp(min=float(size.median()))
    return not ((want - got).abs() > allowed).any()


def is_near(want: torch.Tensor, got: torch.Tensor) -> bool:
    """Whether activations that fell on other sides of ties could be all that parts the two."""
    if (want.dtype, want.shape) != (got.dtype, got.shape) or not want.is_floating_point():
        return torch.equal(want, got)
    return bool((want.double() - got).norm() <= _MOST_FROM_TIES * want.double().norm())


def difference(
    want: torch.Tensor,
    got: torch.Tensor,
    tolerance: Tolerance | None,
    slack: torch.Tensor | None = None,
) -> str | None:
    """How `got` differs, if it does. Without a tolerance, only types and shapes count.

    `slack` has a further error that is allowed for each element.
    """
    if (want.dtype, want.shape) != (got.dtype, got.shape):
        return _both(f"{want.dtype}{list(want.shape)}", f"{got.dtype}{list(got.shape)}")
    if tolerance is None:
        return None
    if want.is_complex():
        want, got = torch.view_as_real(want), torch.view_as_real(got)
        slack = None if slack is None else slack[..., None]
    if want.is_floating_point():
        want, got = want.double(), got.double()
        size = want.abs().nan_to_num(nan=0, posinf=0)
        if tolerance.by_typical_size:
            size = torch.maximum(size, _typical(size))
        allowed = tolerance.absolute + tolerance.relative * size
        close = (want - got).abs() <= (allowed if slack is None else allowed + slack)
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


def largest_errors(want: torch.Tensor, got: torch.Tensor) -> tuple[float, float]:
    """The absolute and the relative one. Near zero, that is relative to the typical size."""
    if (want.dtype, want.shape) != (got.dtype, got.shape):
        return math.inf, math.inf
    if want.numel() == 0:
        return 0.0, 0.0
    if want.is_complex():
        want, got = torch.view_as_real(want), torch.view_as_real(got)
    want, got = want.double(), got.double()
    same = (want == got) | (want.isnan() & got.isnan())
    errors = (want - got).abs().nan_to_num(nan=math.inf, posinf=math.inf).masked_fill(same, 0)
    size = want.abs().nan_to_num(nan=0, posinf=0)
    size = torch.maximum(size, _typical(size))
    return float(errors.max()), float((errors / size.masked_fill(size == 0, 1)).max())


def _both(want: str, got: str) -> str:
    return f"the model gives {want} and the export {got}"


def _typical(sizes: torch.Tensor) -> torch.Tensor:
    """For each element, the size of an ordinary one among those of its magnitude.

    Large values must not widen the tolerance of small ones, so magnitudes with a wide gap between
    them, as scores and a mask's -1e9 have, count apart.
    """
    typical = torch.zeros_like(sizes)
    ordered = sizes[sizes > 0].sort().values
    starts = (ordered[1:] > ordered[:-1] * _GAP).nonzero().flatten() + 1
    for index, group in enumerate(ordered.tensor_split(starts) if len(ordered) else ()):
        # Zeros go with the smallest group, unless that is a mask.
        lowest = 0 if index == 0 and group[-1] > 2 * group[0] else group[0]
        typical[sizes >= lowest] = torch.minimum(4 * group[len(group) // 4], group[-1])
    for axis, length in enumerate(sizes.shape):
        if length > 1 and sizes.numel() >= length * _LEAST_SLICE:
            others = [each for each in range(sizes.dim()) if each != axis]
            typical = torch.minimum(typical, sizes.amax(others, keepdim=True))
    return typical
