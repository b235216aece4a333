"""Exports PyTorch models to ONNX, and checks the result. See docs/python.md."""

from typing import TYPE_CHECKING, Any

from ._results import CaptureError, ExportError, ExportResult, ExportWarning, VerificationError

if TYPE_CHECKING:
    from ._export import export
    from ._pretrained.entry import export_pretrained

__all__ = [
    "CaptureError",
    "ExportError",
    "ExportResult",
    "ExportWarning",
    "VerificationError",
    "export",
    "export_pretrained",
]


def __getattr__(name: str) -> Any:
    # The `ferry` command must start quickly, and without torch.
    if name == "export":
        from ._export import export

        return export
    if name == "export_pretrained":
        from ._pretrained.entry import export_pretrained

        return export_pretrained
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
