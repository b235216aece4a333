"""Reads `dynamic_shapes` and `dynamic_axes` into one list of dynamic axes."""

import dataclasses
import re
import sys
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ._call import Call


@dataclasses.dataclass(frozen=True)
class Bounds:
    low: int | None = None
    high: int | None = None


@dataclasses.dataclass(frozen=True)
class Axis:
    """One dynamic axis of an input."""

    input: int
    axis: int
    size: str | None = None  # A name, or a formula such as "2*n + 1".
    optional: bool = False  # Dim.AUTO: the model may fix it.
    bounds: Bounds = Bounds()
    root: tuple[str, Bounds] | None = None  # The Dim that `size` is, or is derived from.


def from_dynamic_shapes(call: Call, names: Sequence[str], shapes: Any) -> list[Axis]:
    """`shapes` mirrors the arguments, as for torch.export. A key may also be an input's name."""
    if hasattr(shapes, "dynamic_shapes"):  # A ShapesCollection or AdditionalInputs.
        shapes = shapes.dynamic_shapes(call.function, call.args, call.kwargs)
    bound = call.signature.bind(*call.args, **call.kwargs)
    if isinstance(shapes, tuple | list):
        if len(shapes) == len(bound.arguments):
            shapes = dict(zip(bound.arguments, shapes, strict=True))
        elif len(shapes) == len(call.args):  # One for each of *args, too.
            shapes = call.signature.bind_partial(*shapes).arguments
        else:
            raise ValueError(
                f"dynamic_shapes has {len(shapes)} entries for {len(bound.arguments)} arguments"
            )
    elif not isinstance(shapes, Mapping):
        raise TypeError(f"dynamic_shapes must be a dict or a tuple, not {type(shapes).__name__}")
    shapes = dict(shapes)
    for parameter in call.signature.parameters.values():
        if parameter.kind == parameter.VAR_KEYWORD and parameter.name not in call.arguments:
            shapes.update(shapes.pop(parameter.name, None) or {})

    specs: list[Any] = []
    for name, value in call.arguments.items():
        specs += _specs_of(value, shapes.pop(name, None), name, {c.path for c in call.caches})
    for name, spec in shapes.items():
        if not (inputs := _inputs_named(call, names, name)):
            known = ", ".join(dict.fromkeys([*call.arguments, *names]))
            raise ValueError(f"dynamic_shapes has the key {name!r}, which is not among: {known}")
        for index in inputs:
            specs[index] = spec
    return [axis for index, spec in enumerate(specs) for axis in _axes_of(call, index, spec)]


def from_dynamic_axes(
    call: Call, names: Sequence[str], outputs: Sequence[str], declared: Mapping[str, Any]
) -> list[Axis]:
    axes: list[Axis] = []
    for name, spec in declared.items():
        if inputs := _inputs_named(call, names, name):
            if not isinstance(spec, Mapping):
                spec = dict.fromkeys(spec, torch.export.Dim.DYNAMIC)
            axes += [axis for index in inputs for axis in _axes_of(call, index, spec)]
        elif name not in outputs:
            known = ", ".join([*names, *outputs])
            raise ValueError(f"dynamic_axes has the key {name!r}, which is not among: {known}")
    return axes


def as_hints(
    axes: Sequence[Axis], tensors: Sequence[torch.Tensor]
) -> torch.export.ShapesCollection:
    """The `dynamic_shapes` for a capture with `tensors`.

    It leaves out the names, so that Ferry judges the declaration: torch.export refuses a
    named size for any condition that it cannot prove, even one that always holds.
    """
    shapes = torch.export.ShapesCollection()
    for axis in axes:
        hint = torch.export.Dim.AUTO if axis.optional else torch.export.Dim.DYNAMIC
        if axis.bounds != Bounds():
            hint = hint(min=axis.bounds.low, max=axis.bounds.high)
        shapes[tensors[axis.input]][axis.axis] = hint
    return shapes


def as_flags(axes: Sequence[Axis], names: Sequence[str]) -> list[str]:
    flags = [f"--dynamic={names[each.input]}:{each.axis}={each.size or 'auto'}" for each in axes]
    for name, bounds in ranges(axes):
        high = "" if bounds.high is None else bounds.high
        flags.append(f"--range={name}={bounds.low or 0}:{high}")
    return flags


def ranges(axes: Sequence[Axis]) -> list[tuple[str, Bounds]]:
    roots = dict.fromkeys(axis.root for axis in axes)
    return [root for root in roots if root and root[1] != Bounds()]


def _inputs_named(call: Call, names: Sequence[str], name: str) -> list[int]:
    """The name of a cache stands for all its tensors."""
    if name in names:
        return [names.index(name)]
    caches = (cache for cache in call.caches if name in (cache.path, cache.name))
    return [index for cache in caches for index in call.inputs_of(cache)]


def _specs_of(value: Any, spec: Any, path: str, caches: Container[str]) -> Iterator[Any]:
    """Yields the part of `spec` for each tensor in `value`."""
    if torch.is_tensor(value):
        yield spec
        return
    if spec is None or path in caches:
        yield from (spec for leaf in pytree.tree_leaves(value) if torch.is_tensor(leaf))
        return
    parts, structure = pytree.tree_flatten(value, is_leaf=lambda part: part is not value)
    if structure.is_leaf():
        raise ValueError(
            f"dynamic_shapes has an entry for {path}, which is built into the export because it "
            f"is of type {type(value).__name__}; pass a tensor to make it an input"
        )
    if isinstance(value, Mapping) and isinstance(spec, Mapping) and set(spec) <= set(value):
        pairs = [(key, value[key], spec.get(key)) for key in value]
    elif isinstance(spec, tuple | list) and len(spec) == len(parts):
        pairs = list(zip(range(len(parts)), parts, spec, strict=True))
    else:
        raise ValueError(f"dynamic_shapes does not mirror {path}, a {type(value).__name__}: {spec}")
    for key, part, inner in pairs:
        yield from _specs_of(part, inner, f"{path}.{key}", caches)


def _axes_of(call: Call, index: int, spec: Any) -> Iterator[Axis]:
    path, shape = call.paths[index], call.tensors[index].shape
    if isinstance(spec, tuple | list) and len(spec) == len(shape):
        spec = dict(enumerate(spec))
    if not isinstance(spec, Mapping | None):
        raise ValueError(f"{spec} does not describe the axes of {path}, of shape {list(shape)}")
    for axis, dim in (spec or {}).items():
        if not isinstance(axis, int) or not -len(shape) <= axis < len(shape):
            raise ValueError(f"{path} has the shape {list(shape)}, and so no axis {axis!r}")
        axis %= len(shape)
        hint = getattr(getattr(dim, "type", dim), "name", None)
        if dim is None or hint == "STATIC":
            continue
        if isinstance(dim, int):
            if dim != shape[axis]:
                raise ValueError(f"{path}:{axis} is declared as {dim}, but it is {shape[axis]}")
        elif isinstance(dim, str):
            yield Axis(index, axis, dim)
        elif hint in ("AUTO", "DYNAMIC"):
            bounds = _bounds_of(dim)
            if hint == "AUTO" or bounds == Bounds():
                yield Axis(index, axis, optional=hint == "AUTO", bounds=bounds)
            else:  # Only a named size can be given a range.
                name = re.sub(r"\W", "_", f"{path}_dim{axis}", flags=re.ASCII)
                yield Axis(index, axis, name, False, bounds, (name, bounds))
        elif hasattr(dim, "__name__") and hasattr(dim, "max"):
            root: Any = getattr(dim, "root", dim)
            yield Axis(
                index, axis, dim.__name__, False, _bounds_of(dim), (root.__name__, _bounds_of(root))
            )
        else:
            raise TypeError(f"{path}:{axis} is declared as {dim!r}, which is no Dim, name or size")


def _bounds_of(dim: Any) -> Bounds:
    low, high = getattr(dim, "min", None), getattr(dim, "max", None)
    # An unbounded Dim has an infinity of torch's own, or nearly the largest integer.
    bounded = high is not None and high < sys.maxsize - 1
    return Bounds(int(low) if low else None, int(high) if high is not None and bounded else None)
