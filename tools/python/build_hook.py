"""Builds the native program, and adds it to the wheel as ferry/native."""

import platform
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NativeProgramHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError(
                "an editable install would lack the native program; put tools/python on "
                "PYTHONPATH, and set FERRY_PROGRAM to bazel-bin/tools/ferry"
            )
        root = Path(self.root)
        was_built = (root / "bazel-out").is_symlink()
        self._scratch = tempfile.TemporaryDirectory()
        native = Path(self._scratch.name, "native")
        try:
            subprocess.run([root / "tools/package/folder.sh", native], check=True)
        finally:
            # pip deletes its clone, which would leave a Bazel server and its outputs behind.
            if not was_built and (root / "bazel-out").is_symlink():
                subprocess.run([root / "bazelw", "clean", "--expunge"], cwd=root)
        build_data.update(pure_python=False, tag=f"py3-none-manylinux_2_28_{platform.machine()}")
        build_data["force_include"][str(native)] = "ferry/native"
        # pip puts the shell completions under the environment's share/.
        share = (native / "share").rename(native.with_name("share"))
        build_data["shared_data"][str(share)] = "share"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
