"""Keeps an export aside until it has passed every check."""

import contextlib
import fcntl
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ._results import ExportError, weights_file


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
            parent = self._path.parent if self._path else None
            self.folder = tempfile.TemporaryDirectory(prefix=".ferry-", dir=parent)
        except OSError as error:
            raise ExportError(f"cannot write {f}: {error.strerror}") from error
        # The model names its weights file, so it has its final name from the start.
        self.staged = Path(self.folder.name, self._path.name if self._path else "model.onnx")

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
        with _turn(self._path.parent):
            if weights_file(self.staged).exists():
                _publish_pair(self.staged, self._path)
            else:
                self.staged.replace(self._path)
        self.folder.cleanup()
        return self._path


@contextlib.contextmanager
def _turn(folder: Path) -> Iterator[None]:
    """Holds the lock with which the command's exports into a folder take turns."""
    path = folder / ".ferry-lock"
    while True:
        with path.open("ab") as lock:
            with contextlib.suppress(OSError):  # Some network file systems have no locks.
                fcntl.flock(lock, fcntl.LOCK_EX)
            # The holder before us may have removed the file that we waited for.
            if os.fstat(lock.fileno()).st_nlink > 0:
                try:
                    yield
                finally:
                    path.unlink(missing_ok=True)
                return


def with_weights_in(model: Path, name: str) -> bytes:
    """The model, naming another weights file. A name of the same length needs no parsing."""
    location = rb"(?s)(\n\x08location\x12..?)" + re.escape(os.fsencode(weights_file(model).name))
    return re.sub(location, lambda found: found[1] + os.fsencode(name), model.read_bytes())


def _publish_pair(staged: Path, path: Path) -> None:
    """At every moment `path` names weights that are its own, whether old or new."""
    new, data = weights_file(staged), weights_file(path)
    spare = data.with_suffix("." + secrets.token_hex(2))
    while spare.exists():
        spare = data.with_suffix("." + secrets.token_hex(2))
    replaces = data.exists()
    if replaces:
        try:
            spare.hardlink_to(new)
        except OSError:
            shutil.copyfile(new, spare)
        interim = staged.with_name("interim-" + staged.name)
        interim.write_bytes(with_weights_in(staged, spare.name))
        interim.replace(path)
    new.replace(data)
    staged.replace(path)
    if replaces:
        spare.unlink()
