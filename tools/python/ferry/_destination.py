"""Keeps an export aside until it has passed every check."""

import os
import shutil
from pathlib import Path
from typing import BinaryIO

from . import _native
from ._results import ExportError, weights_file
from ._staging import StagingFolder


class Destination:
    """A failure leaves no file behind, and keeps an older one whole."""

    def __init__(self, f: str | os.PathLike[str] | BinaryIO | None) -> None:
        self._stream: BinaryIO | None = None
        self._path: Path | None = None
        if isinstance(f, str | os.PathLike):
            self._path = Path(f).absolute()
            if self._path.is_dir():
                raise ExportError(f"cannot write {f}: it is a folder")
        elif f is None or hasattr(f, "write"):
            self._stream = f
        else:
            raise TypeError(f"f must be a path, a binary file or None, not {type(f).__name__}")
        try:
            # Beside the destination, from where a rename can move it.
            self.folder = StagingFolder(self._path.parent if self._path else None)
        except OSError as error:
            raise ExportError(f"cannot write {f}: {error.strerror}") from error
        # The model names its weights file, so it has its final name from the start.
        self.staged = self.folder.path / (self._path.name if self._path else "model.onnx")

    def check_weights(self, external_data: bool | None) -> None:
        if weights_file(self.staged).exists() and (external_data is False or self._path is None):
            raise ExportError(
                "the weights do not fit in one file, so f must be a path, "
                "and external_data must not be False"
            )

    def publish(self) -> Path:
        if self._path is None:
            if self._stream is not None:
                with self.staged.open("rb") as content:
                    shutil.copyfileobj(content, self._stream)
            return self.staged
        _native.run(["_publish", str(self.staged), str(self._path)])
        self.folder.cleanup()
        return self._path
