"""What the exports return and raise."""

import dataclasses
import os
import shutil
from pathlib import Path
from typing import Any

from ._staging import StagingFolder


class ExportError(RuntimeError):
    """The model was not exported. The first line states the cause."""


class CaptureError(ExportError):
    """PyTorch could not run the model, or record it as a graph."""


class VerificationError(ExportError):
    """The export computes something other than the model does."""


class ExportWarning(UserWarning):
    """The export succeeded, but it assumes something or was not fully checked."""


@dataclasses.dataclass(frozen=True)
class ExportResult:
    """A finished export.

    Attributes:
        path: The ONNX file. If `f` was not a path, it lasts only as long as this object.
            From `export_pretrained`, the folder.
        captured_with: "torch.export" or "torch.jit.trace"; or "ferry" for a checkpoint whose
            architecture the native program defines.
        details: What `ferry export --json` printed: inputs, outputs, sizes, backend and more.
        compared_at: The sizes at which the export agreed with the live model.
    """

    path: Path
    captured_with: str
    details: dict[str, Any] = dataclasses.field(repr=False)
    compared_at: list[dict[str, int]]
    _folder: StagingFolder | None = dataclasses.field(default=None, repr=False)

    def save(self, destination: str | os.PathLike[str]) -> None:
        """Copies the ONNX file."""
        if self.path.is_dir():
            raise ExportError(f"{self.path} is a folder; copy it with shutil.copytree")
        if weights_file(self.path).exists():
            raise ExportError(
                f"{self.path.name} refers to its weights file by name; "
                "pass the destination to ferry.export instead"
            )
        from ._destination import Destination  # It imports this module.

        copy = Destination(os.path.realpath(destination))
        try:
            shutil.copyfile(self.path, copy.staged)
            copy.publish()
        finally:
            copy.folder.cleanup()


def weights_file(model: Path) -> Path:
    return model.with_name(model.name + ".data")


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip()}"
