"""Chooses between the native program and a capture, and publishes what passes the comparison."""

import contextlib
import importlib.util
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from .. import _arguments, _native, _quantization
from .._report import reporting
from .._results import ExportError, ExportResult, ExportWarning
from .._staging import StagingFolder
from . import hub


def export_pretrained(
    name_or_folder: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    task: str | None = None,
    precision: _quantization.Precision | None = None,
    calibration: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    max_error: float | None = None,
    target: str | None = None,
    opset_version: int | None = None,
    external_data: bool = False,
    verify: bool | Literal["strict"] = True,
    revision: str | None = None,
    trust_remote_code: bool = False,
    example_inputs: Mapping[str, Any] | None = None,
    report: str | os.PathLike[str] | None = None,
) -> ExportResult:
    """Exports a Hugging Face checkpoint to the folder `out`, and compares it with the live model.

    An architecture that the native program defines needs neither torch nor transformers. Any
    other is captured with torch.export.

    Args:
        name_or_folder: A checkpoint's folder, or else a model's name on the Hugging Face Hub.
        task: The head, as for `ferry export --task`. By default it follows config.json.
        precision: The default is "fp32", in whatever type the weights are stored.
        calibration: What the tokenizer or processor gives for some samples, or a file of that.
        max_error, target, opset_version, verify: As for `export`.
        external_data: Writes the weights to a file of their own even below 2 GiB.
        revision: The branch, tag or commit to download.
        trust_remote_code: Lets transformers run the Python code that the checkpoint names.
        example_inputs: Tensors by name, for an encoder whose inputs Ferry cannot make up.
        report: A path that ends in .html, .md or .json. It is also written after a failure.

    Raises:
        ExportError: The model was not exported, and `out` is as it was.
        TypeError, ValueError: An argument is wrong, or cannot be honoured.
    """
    _arguments.check(verify, precision, opset_version)
    _quantization.check(precision, calibration, max_error)
    _native.find_program()
    out = Path(out).absolute()
    checkpoint = hub.folder_of(name_or_folder, revision, trust_remote_code).absolute()
    if out.exists() and out.samefile(checkpoint):
        raise ExportError(f"writing {out} would change the checkpoint; choose another folder")
    lacking = " and ".join(each for each in ("torch", "transformers") if not _is_installed(each))
    if lacking and verify == "strict":
        raise ExportError(f"verification is strict, and the live model needs {lacking}")
    compares = bool(verify) and not lacking
    graph_flags = _arguments.as_flags({"task": task, "target": target, "opset": opset_version})
    flags = graph_flags + _arguments.as_flags(
        {
            "precision": precision,
            "external-data": external_data,
            "no-verify": not verify,
            "strict": verify == "strict",
        }
    )

    with reporting(report, str(checkpoint)) as findings, _staging_folder(out) as staging:
        details, refusal = None, None
        flags += _quantization.as_flags(calibration, max_error, staging.parent)
        flags += _arguments.as_flags({"report": findings.draft()})
        try:
            first = staging if compares else out
            details = _native.export([str(checkpoint), f"--output={first}", *flags])
        except _native.NeedsCapture as error:
            refusal = str(error).splitlines()[0]
        if details is not None and not compares:
            gaps = [f"the live model, which needs {lacking}"] if verify else []
            for gap in gaps:
                findings.add_gap(gap)
            findings.output = out
            _warn(_notes_of(details), gaps)
            return ExportResult(out, "ferry", details, [])
        if lacking:
            raise ExportError(f"{refusal}\n  Capturing it with torch.export needs {lacking}.")

        from . import comparison, graphs, live_model

        is_native = details is not None
        task = details["task"] if details else task
        live = live_model.load(checkpoint, task, trust_remote_code, example_inputs)
        graph_options: dict[str, Any] = {"target": target, "opset_version": opset_version}
        if details is None:
            options = {"precision": precision, "max_error": max_error, "verify": verify}
            options |= {"external_data": external_data or None}
            findings.task = live.task
            options |= graph_options
            details = graphs.capture(live, staging / "onnx", options, calibration, findings)
        agreed, gaps = [], []
        if verify:
            compared, facts = staging, details
            if _quantization.is_quantized(precision):
                # As in `export`, the live model is compared with the graphs before rounding.
                compared = staging.with_name("float")
                plain = [str(checkpoint), f"--output={compared}", "--no-verify", *graph_flags]
                facts = (
                    _native.export(plain)
                    if is_native
                    else graphs.capture(live, compared / "onnx", graph_options | {"verify": False})
                )
            verdict = comparison.compare(live, compared / "onnx", facts, precision, findings)
            if verify == "strict":
                verdict.require_complete()
            agreed, gaps = verdict.agreed, verdict.not_checked()
        # `export` has given the notes of a capture already.
        _warn(_notes_of(details) if is_native else [], gaps)
        flags = _arguments.as_flags({"graphs": staging / "onnx", "task": task, "output": out})
        published = _native.export([str(staging if is_native else checkpoint), *flags])
        findings.output = out
        _warn(published["warnings"], [])
    details = {**details, "source": str(checkpoint), "output": str(out)}
    return ExportResult(out, "ferry" if is_native else "torch.export", details, agreed)


def _is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


@contextlib.contextmanager
def _staging_folder(out: Path) -> Iterator[Path]:
    """A new path on the file system of `out`, so that publishing copies no weights."""
    if out.exists() and not out.is_dir():
        raise ExportError(f"cannot write the folder {out}: it is a file")
    try:
        nearest = next(each for each in (out, *out.parents) if each.exists())
        folder = StagingFolder(nearest)
    except OSError as error:
        raise ExportError(f"cannot write {out}: {error.strerror}") from error
    try:
        yield folder.path / "export"
    finally:
        folder.cleanup()


def _notes_of(details: dict[str, Any]) -> Iterator[str]:
    """The warnings of the whole include what was not checked in its parts."""
    for part in (*details["parts"], details):
        yield from part["warnings"]
    for line in (details["verification"] or {}).get("not_checked", []):
        yield f"not checked: {line}"


def _warn(notes: Iterable[str], gaps: Iterable[str]) -> None:
    for note in dict.fromkeys([*notes, *(f"not checked: {gap}" for gap in gaps)]):
        warnings.warn(note, ExportWarning, stacklevel=3)
