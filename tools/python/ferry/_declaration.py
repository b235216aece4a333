"""Checks that an export declares the sizes that the user asked for."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from . import _shapes
from ._results import ExportError
from ._sizes import SizeSpace


def check_inputs(axes: Sequence[_shapes.Axis], details: dict[str, Any], space: SizeSpace) -> None:
    for each in axes:
        port = details["inputs"][each.input]
        size = port["shape"][each.axis]
        if isinstance(size, int) and not each.optional:
            raise ExportError(
                f"{port['name']}:{each.axis} is declared dynamic, but the model fixes it at {size}"
                "\n  Leave it out, or declare it as Dim.AUTO."
            )
    for name, bounds in _shapes.ranges(axes):
        for bound in (bounds.low, bounds.high):
            if bound is not None and (condition := space.objection({name: bound})):
                raise ExportError(
                    f"{name} is declared to reach {bound}, but the model needs {condition}"
                )


def other_output_labels(declared: Mapping[str, Any], details: dict[str, Any]) -> Iterator[str]:
    """An output's sizes follow from the inputs', so `dynamic_axes` cannot name them freely."""
    for port in details["outputs"]:
        spec, shape = declared.get(port["name"], ()), port["shape"]
        for axis in spec:
            if not -len(shape) <= axis < len(shape):
                raise ValueError(f"{port['name']} has the shape {shape}, and so no axis {axis}")
            wanted = spec[axis] if isinstance(spec, Mapping) else None
            if isinstance(shape[axis], int) or wanted not in (None, shape[axis]):
                yield (
                    f"the file gives the output axis {port['name']}:{axis} its real size, "
                    f"{shape[axis]}, in place of {wanted or 'a dynamic one'}"
                )
