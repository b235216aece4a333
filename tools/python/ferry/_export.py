"""`ferry.export`: capture, the native program, and the comparison with the live model."""

import contextlib
import inspect
import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Literal

import torch

from . import (
    _arguments,
    _cache_axes,
    _declaration,
    _messages,
    _native,
    _quantization,
    _shapes,
    _tensor_files,
    _torch_options,
)
from ._call import Call
from ._capture import Capture, CaptureOptions, SizeOblivious, capture
from ._destination import Destination
from ._live import LiveComparison
from ._report import reporting
from ._results import (
    CaptureError,
    ExportError,
    ExportResult,
    ExportWarning,
    describe,
)
from ._sizes import Point, SizeSpace
from ._verdict import Verdict

_SIZE_OBLIVIOUS = {False: "off", True: "on", "auto": "auto", "half": "half"}


def export(
    model: torch.nn.Module | torch.export.ExportedProgram | torch.jit.ScriptFunction,
    args: Any = (),
    f: str | os.PathLike[str] | BinaryIO | None = None,
    *,
    kwargs: Mapping[str, Any] | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    opset_version: int | None = None,
    dynamic_shapes: Any = None,
    dynamic_axes: Mapping[str, Mapping[int, str] | Sequence[int]] | None = None,
    dynamo: bool | None = None,
    external_data: bool | None = None,
    target: str | None = None,
    precision: _quantization.Precision | None = None,
    calibration: Any = None,
    max_error: float | None = None,
    optimize: bool = True,
    verify: bool | Literal["strict"] = True,
    thorough: bool = False,
    rtol: float | None = None,
    atol: float | None = None,
    report: bool | str | os.PathLike[str] = False,
    artifacts_dir: str | os.PathLike[str] = ".",
    verbose: bool | None = None,
    strict: bool = False,
    preserve_module_call_signature: Sequence[str] = (),
    prefer_deferred_runtime_asserts_over_guards: bool = False,
    backed_size_oblivious: SizeOblivious = "auto",
    **torch_options: Any,
) -> ExportResult:
    """Exports `model` to ONNX, and compares the result with it at several sizes.

    The arguments are those of torch.onnx.export and torch.export.export, with these differences:

    Args:
        dynamo: True captures with torch.export, and False with torch.jit.trace. None tries
            them in that order.
        external_data: None writes a separate weights file only beyond 2 GiB.
        target: The runtime to write for: "portable" (the default), "onnxruntime", "openvino",
            "tensorrt" or "web".
        precision: "fp32" exports the model as after `model.float()`. "fp16", "int8" and "int4"
            convert weights and products, and keep the types of inputs and outputs.
        calibration: Samples stacked along the first axis, to quantize by and to measure on: a
            tensor, a tuple or a dict of them, or the path of a file that `--calibration` takes.
        max_error: The most that the precision may cost. Layers get more bits to meet it.
        verify: "strict" makes it an error if anything is not checked. (`strict` is an argument of
            torch.export.)
        thorough: Lifts the work budget of verification.
        rtol, atol: The tolerances of verification, in place of those that follow the types.
        report: A path that ends in .html, .md or .json. True stands for an HTML file in
            `artifacts_dir`.
        backed_size_oblivious: Whether a dynamic size whose example is 0 or 1 stays symbolic:
            False, True, "half", or "auto" for True exactly if there is such a size.

    Raises:
        ExportError: The model was not exported. Nothing is written but the report.
        TypeError, ValueError: An argument is wrong, or cannot be honoured.
    """
    _torch_options.check(torch_options, inspect.signature(export).parameters)
    _check_arguments(dynamo, backed_size_oblivious)
    _arguments.check(verify, precision, opset_version)
    _quantization.check(precision, calibration, max_error)
    if dynamic_shapes and dynamic_axes:
        raise ValueError("dynamic_shapes and dynamic_axes are both given")
    if not verify and (thorough or (rtol, atol) != (None, None)):
        raise ValueError("rtol, atol and thorough cannot be honoured with verify=False")
    if external_data and not isinstance(f, str | os.PathLike):
        raise ValueError("external_data=True cannot be honoured unless f is a path")
    passed_on = {
        "strict": strict,
        "preserve_module_call_signature": tuple(preserve_module_call_signature),
        "prefer_deferred_runtime_asserts_over_guards": prefer_deferred_runtime_asserts_over_guards,
    }
    options = CaptureOptions(
        dynamo, backed_size_oblivious, {name: value for name, value in passed_on.items() if value}
    )
    _native.find_program()
    given = Call(model, args, kwargs)
    call = given.in_float32() if precision == "fp32" else given
    destination = Destination(f)
    graph_flags = _arguments.as_flags(
        {
            "opset": opset_version,
            "target": target,
            "size-oblivious": _SIZE_OBLIVIOUS[backed_size_oblivious],
            "runtime-asserts": prefer_deferred_runtime_asserts_over_guards,
            "no-optimize": not optimize,
        }
    )
    flags = _arguments.as_flags(
        {
            "output": destination.staged.name,
            "precision": precision,
            "external-data": external_data,
            "no-verify": not verify,
            "strict": verify == "strict",
            "thorough": thorough,
            "rtol": rtol,
            "atol": atol,
        }
    )

    with contextlib.ExitStack() as stack:
        on_failure = stack.enter_context(contextlib.ExitStack())
        on_failure.callback(destination.folder.cleanup)
        report_path = _report_path(report, artifacts_dir, destination.staged)
        findings = stack.enter_context(reporting(report_path, type(model).__name__))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ferry-")))
        stack.enter_context(call.prepared(not _torch_options.keeps_training_mode(torch_options)))

        outputs = _run_example(call)
        inputs_named = _names("input", input_names, call.paths, taken=output_names or ())
        outputs_named = _names("output", output_names, [n for n, _ in outputs], inputs_named)
        axes = []
        if dynamic_axes:
            axes = _shapes.from_dynamic_axes(call, inputs_named, outputs_named, dynamic_axes)
        elif dynamic_shapes:
            axes = _shapes.from_dynamic_shapes(call, inputs_named, dynamic_shapes)
        axes = _cache_axes.completed(call, axes)

        source = scratch / f"{type(model).__name__}.pt2"
        captured = capture(call, axes, options, source)
        if captured.first_error:
            note = f"captured with torch.jit.trace, because {captured.first_error}"
            findings.add_note(note)
            _warn(note)

        # A program keeps its types, and the native program converts it with its example.
        example = given if isinstance(model, torch.export.ExportedProgram) else call
        _tensor_files.write_inputs(example.tensors, scratch / "example")
        graph_flags += [str(source), f"--inputs={scratch / 'example'}"]
        graph_flags += [f"--input-name={name}" for name in inputs_named]
        graph_flags += [f"--output-name={name}" for name in outputs_named]
        graph_flags += _shapes.as_flags(axes, inputs_named)
        samples = _quantization.for_call(calibration, call, inputs_named)
        flags += _quantization.as_flags(samples, max_error, scratch)
        flags += _arguments.as_flags({"report": findings.draft()})
        with _messages.blaming(captured):
            details = _native.export([*graph_flags, *flags], destination.staged.parent)
            destination.check_weights(external_data)
            space = SizeSpace(details, [tensor.shape for tensor in call.tensors])
            _declaration.check_inputs(axes, details, space)
            dtypes = _dtypes(call, [output for _, output in outputs])
            verdict = Verdict.of(dtypes, precision, rtol, atol)
            compared = destination.staged
            if verify and _quantization.is_quantized(precision):
                # The native program has tied the quantized file to the capture, and this ties the
                # capture to the live model, so that no tolerance has to cover the rounding.
                compared = scratch / "float.onnx"
                _native.export([*graph_flags, f"--output={compared}", "--no-verify"])
            if verify:
                findings.watch(verdict, _quantization.is_quantized(precision))
            live = LiveComparison(call, compared, outputs_named, verdict)
            for point in _points(call, space, captured) if verify else ():
                live.compare(point, space.shapes_at(point))
            if verify == "strict":
                verdict.require_complete()

        remarks = _messages.remarks(details, captured, dynamic_axes or {})
        for note in remarks:
            findings.add_note(note)
        for note in (*details["warnings"], *remarks, *_messages.gaps(details, verdict)):
            _warn(note)
        path = destination.publish()
        findings.output = path
        on_failure.pop_all()
    result = ExportResult(path, captured.method, details, verdict.agreed, destination.folder)
    if verbose:
        print(_messages.summary(result))
    return result


def _check_arguments(dynamo: Any, size_oblivious: Any) -> None:
    if not isinstance(dynamo, bool | None):
        raise TypeError(f"dynamo must be True, False or None, not {dynamo!r}")
    if size_oblivious not in tuple(_SIZE_OBLIVIOUS):
        raise ValueError(
            f"backed_size_oblivious must be False, True, 'auto' or 'half', not {size_oblivious!r}"
        )


def _points(call: Call, space: SizeSpace, captured: Capture) -> list[Point]:
    # torch.export records what it assumes about sizes, and a trace does not.
    points = [space.example, *space.others(far=captured.method == "torch.jit.trace")]
    first_step = space.emptied(_cache_axes.lengths(call))
    if first_step not in points and not space.objection(first_step):
        points.append(first_step)
    return points


def _report_path(
    report: bool | str | os.PathLike[str], folder: str | os.PathLike[str], model: Path
) -> Path | None:
    if report is True:
        Path(folder).mkdir(parents=True, exist_ok=True)
        return Path(folder, f"{model.stem}.report.html")
    return Path(report) if report else None


def _run_example(call: Call) -> list[tuple[str, torch.Tensor]]:
    try:
        call.complete_caches()
        return call.run(call.tensors)
    except ExportError:
        raise
    except Exception as error:
        raise CaptureError(f"the model fails on its example: {describe(error)}") from error


def _names(
    kind: str, given: Sequence[str] | None, defaults: list[str], taken: Sequence[str]
) -> list[str]:
    """The user's names, and then the default ones for the rest."""
    names = list(given or ())
    if isinstance(given, str) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"{kind}_names must be a list of strings, not {given!r}")
    if len(names) > len(defaults):
        raise ValueError(f"{kind}_names has {len(names)} names, but the {kind}s are {defaults}")
    for name in defaults[len(names) :]:
        while name in names or name in taken:
            name += "_in" if kind == "input" else "_out"
        names.append(name)
    return names


def _dtypes(call: Call, outputs: list[torch.Tensor]) -> Iterator[torch.dtype]:
    return (tensor.dtype for tensor in (*call.tensors, *call.weights(), *outputs))


def _warn(message: str) -> None:
    warnings.warn(message, ExportWarning, stacklevel=3)
