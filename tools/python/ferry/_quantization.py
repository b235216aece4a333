"""The keywords `calibration` and `max_error`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from ._call import Call

Precision = Literal["fp32", "fp16", "int8", "int4"]


def is_quantized(precision: str | None) -> bool:
    return precision in ("int8", "int4")


def check(precision: str | None, calibration: Any, max_error: Any) -> None:
    if isinstance(max_error, bool) or not isinstance(max_error, int | float | None):
        raise TypeError(f"max_error must be a number or None, not {max_error!r}")
    if precision in (None, "fp32") and (calibration is not None or max_error is not None):
        raise ValueError("calibration and max_error need the precision 'fp16', 'int8' or 'int4'")


def is_path(calibration: Any) -> bool:
    return isinstance(calibration, str | os.PathLike)


def for_call(calibration: Any, call: "Call", names: Sequence[str]) -> Any:
    """The samples by the export's input names, with an empty cache unless they have one."""
    if calibration is None or is_path(calibration):
        return calibration
    if isinstance(calibration, Mapping):
        renamed = dict(zip(call.paths, names, strict=True))
        samples = {k if k in names else renamed.get(k, k): x for k, x in calibration.items()}
    else:
        given = calibration if isinstance(calibration, tuple | list) else (calibration,)
        if len(given) > len(names):
            raise ValueError(f"calibration has {len(given)} tensors, but the inputs are {names}")
        samples = dict(zip(names, given, strict=False))
    count = min(map(len, samples.values()), default=0)
    for index in (index for cache in call.caches for index in call.inputs_of(cache)):
        example = call.tensors[index]
        empty = example.new_zeros((count, example.shape[1], 0, *example.shape[3:]))
        samples.setdefault(names[index], empty)
    return samples


def as_flags(calibration: Any, max_error: float | None, scratch: Path) -> list[str]:
    """Samples that are not in a file yet go to `scratch`."""
    flags = [] if max_error is None else [f"--max-error={max_error!r}"]
    if calibration is None:
        return flags
    if is_path(calibration):
        return [*flags, f"--calibration={Path(calibration).absolute()}"]
    if not isinstance(calibration, Mapping):
        raise TypeError("calibration must be a path, or tensors by the names of the inputs")
    # A native export of a checkpoint does not need torch otherwise.
    import torch

    from . import _tensor_files

    folder = scratch / "calibration"
    tensors = [torch.as_tensor(x) for x in calibration.values()]
    _tensor_files.write_inputs(tensors, folder, list(calibration))
    return [*flags, f"--calibration={folder}"]
