"""Records a model as a file that the native program reads."""

import dataclasses
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import torch
from torch.export import ExportedProgram
from torch.fx.experimental import _config as shape_config
from torch.utils import _pytree as pytree

from . import _attention, _shapes
from ._call import Call, copies, dotted
from ._results import CaptureError, describe

SizeOblivious = bool | Literal["auto", "half"]


@dataclasses.dataclass
class Capture:
    method: Literal["torch.export", "torch.jit.trace"]
    # Why torch.export was given up, if it was.
    first_error: str | None = None
    # The source lines at which a trace may have frozen a value.
    frozen: list[str] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class CaptureOptions:
    dynamo: bool | None
    size_oblivious: SizeOblivious
    for_torch_export: dict[str, Any]  # Only the keywords that differ from their defaults.


def capture(
    call: Call, axes: Sequence[_shapes.Axis], options: CaptureOptions, path: Path
) -> Capture:
    if isinstance(call.model, ExportedProgram):
        _refuse(options, "the model is already an ExportedProgram", dynamo=False)
        try:
            torch.export.save(call.model, path)
        except Exception as error:
            raise CaptureError(f"torch.export.save failed: {describe(error)}") from error
        return Capture("torch.export")
    scripted = isinstance(call.model, torch.jit.ScriptModule | torch.jit.ScriptFunction)
    if scripted:
        _refuse(options, "torch.export does not take TorchScript", dynamo=True)
    elif options.dynamo is False:
        _refuse(options, "dynamo=False does not use torch.export")

    first_error = None
    if not scripted and options.dynamo is not False:
        try:
            _export(call, axes, options, path)
            return Capture("torch.export")
        except Exception as error:
            first_error = f"torch.export failed: {describe(error)}"
            if options.dynamo:
                raise CaptureError(first_error) from error
    try:
        return Capture("torch.jit.trace", first_error, _trace(call, path))
    except Exception as error:
        causes = [first_error, f"torch.jit.trace failed: {describe(error)}"]
        raise CaptureError("\n".join(filter(None, causes))) from error


def _refuse(options: CaptureOptions, reason: str, dynamo: bool | None = None) -> None:
    given = list(options.for_torch_export)
    if dynamo is not None and options.dynamo is dynamo:
        given.append(f"dynamo={dynamo}")
    if given:
        raise ValueError(f"{', '.join(given)} cannot be honoured: {reason}")


def _export(call: Call, axes: Sequence[_shapes.Axis], options: CaptureOptions, path: Path) -> None:
    tensors = copies(call.tensors)
    oblivious = bool(options.size_oblivious)
    if options.size_oblivious == "auto":
        # A cache starts empty, whatever the example holds.
        oblivious = any(tensors[each.input].shape[each.axis] < 2 for each in axes) or bool(
            axes and call.caches
        )
    model, (args, kwargs) = call.model, call.arguments_with(tensors)
    keywords = dict(options.for_torch_export)
    # torch.export cannot match dynamic shapes to what a model takes as **kwargs.
    unmatched = axes and not set(kwargs) <= set(call.signature.parameters)
    if unmatched or call.caches or call.returns_cache:
        model, args, kwargs = _Flat(call), (tuple(tensors),), {}
        kept = keywords.get("preserve_module_call_signature", ())
        keywords["preserve_module_call_signature"] = tuple(f"model.{name}" for name in kept)
    hints = _shapes.as_hints(axes, tensors).dynamic_shapes(model, args, kwargs) if axes else None
    with (
        call.buffers_restored(),
        _attention.for_any_length(),
        shape_config.patch(backed_size_oblivious=oblivious),
    ):
        program = torch.export.export(model, args, kwargs, dynamic_shapes=hints, **keywords)
    # A class that is not registered for it, such as a named tuple, cannot be saved. The
    # native program is given the names and the example, so it needs none of them.
    signature = program.module_call_graph[0].signature
    signature.out_spec = pytree.tree_structure([0] * signature.out_spec.num_leaves)
    signature.in_spec = pytree.tree_structure(_as_builtins((args, kwargs)))
    program.example_inputs = None
    torch.export.save(program, path)


def _as_builtins(tree: Any) -> Any:
    """The same paths to the same leaves, through dicts and tuples alone."""
    parts, structure = pytree.tree_flatten_with_path(tree, is_leaf=lambda part: part is not tree)
    if structure.is_leaf():
        return tree
    if type(tree) in (tuple, list):
        return tuple(_as_builtins(part) for _, part in parts)
    return {dotted(path): _as_builtins(part) for path, part in parts}


class _Flat(torch.nn.Module):
    """Takes and returns only tensors, as a trace must."""

    def __init__(self, call: Call) -> None:
        super().__init__()
        self.model = call.model  # Makes the model's weights this module's.
        self._call = call

    def forward(self, inputs: tuple[torch.Tensor, ...] = ()) -> tuple[torch.Tensor, ...]:
        return tuple(output for _, output in self._call(inputs, for_capture=True))


def _trace(call: Call, path: Path) -> list[str]:
    inputs = (tuple(copies(call.tensors)),) if call.tensors else ()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with call.buffers_restored():
            traced = torch.jit.trace(_Flat(call), inputs, check_trace=False)
        traced.save(str(path))
    places = [
        f"{each.filename}:{each.lineno}: {str(each.message).split('. ')[0]}"
        for each in caught
        # Those of torch's own layers come from checks of their arguments.
        if issubclass(each.category, torch.jit.TracerWarning)
        and not Path(each.filename).is_relative_to(Path(torch.nn.__file__).parent)
    ]
    return list(dict.fromkeys(places))
