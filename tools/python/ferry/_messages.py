"""What an export tells its user."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from . import _declaration
from ._capture import Capture
from ._results import ExportError, ExportResult
from ._sizes import label
from ._verdict import Verdict

_SHOWN_LINES = 8


@contextlib.contextmanager
def blaming(captured: Capture) -> Iterator[None]:
    """Adds to an error what the trace may have frozen."""
    try:
        yield
    except ExportError as error:
        if captured.frozen:
            error.args = (f"{error}\n  {_frozen_lines(captured)}",)
        raise


def _frozen_lines(captured: Capture) -> str:
    lines = captured.frozen[:_SHOWN_LINES]
    if len(captured.frozen) > len(lines):
        lines.append(f"and {len(captured.frozen) - len(lines)} more")
    return "\n    ".join(["The trace keeps the example's values at these lines:", *lines])


def remarks(details: dict[str, Any], captured: Capture, labels: Mapping[str, Any]) -> list[str]:
    """The warnings that the native program cannot give."""
    return [
        *([_frozen_lines(captured)] if captured.frozen else []),
        *_declaration.other_output_labels(labels, details),
    ]


def gaps(details: dict[str, Any], live: Verdict) -> list[str]:
    unchecked = (details["verification"] or {}).get("not_checked", []) + live.not_checked()
    return [f"not checked: {line}" for line in unchecked]


def summary(result: ExportResult) -> str:
    details = result.details
    lines = [
        f"Wrote {result.path}: opset {details['opset']}, captured with {result.captured_with}, "
        f"{details['backend']} backend"
    ]
    for kind in ("input", "output"):
        for port in details[f"{kind}s"]:
            sizes = ", ".join(map(str, port["shape"]))
            lines.append(f"  {kind:6}  {port['name']}  {port['dtype']}[{sizes}]")
    lines += [f"  sizes   {condition}" for condition in details["sizes"]]
    if cost := details["quantization"]:
        error = float("inf") if cost["error"] is None else cost["error"]
        lines.append(f"  cost    {cost['metric']} {error:.3g}, on {cost['measured_on']}")
    lines += [f"  agrees with the live model at {label(point)}" for point in result.compared_at]
    return "\n".join(lines)
