"""Hidden folders that the native program clears away if this process is killed."""

import contextlib
import fcntl
import os
import secrets
import shutil
import tempfile
import weakref
from pathlib import Path


class StagingFolder:
    """Named and locked as in core/base/leftovers.h. Without a `parent`, it is in TMPDIR."""

    def __init__(self, parent: Path | None) -> None:
        while True:
            name = f".ferry-staging-{os.getpid()}-{secrets.token_hex(3)}"
            folder = Path(parent or tempfile.gettempdir(), name)
            try:
                folder.mkdir(mode=0o700)
            except FileExistsError:
                continue
            # Until it is locked, another export may take it for a leftover.
            if (claim := _claim(folder)) is not None:
                break
        self.cleanup = weakref.finalize(self, _remove, folder, claim)
        # Names at the top are those of the native program's records.
        self.path = folder / "new"
        self.path.mkdir()


def _claim(folder: Path) -> int | None:
    try:
        claim = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        return None
    with contextlib.suppress(OSError):  # Some network file systems have no locks.
        fcntl.flock(claim, fcntl.LOCK_EX)
    if folder.exists():
        return claim
    os.close(claim)
    return None


def _remove(folder: Path, claim: int) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    os.close(claim)
