"""Finds and runs the native `ferry` program."""

import importlib.util
import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ._results import ExportError, VerificationError

FOUND_A_DIFFERENCE = 3

# For each runtime: the variable that names its library, its package, and the library in there.
_RUNTIMES = [
    ("FERRY_ONNXRUNTIME", "onnxruntime", "capi/libonnxruntime.so*"),
    ("FERRY_OPENVINO", "openvino", "libs/libopenvino_c.so*"),
]


class NeedsCapture(ExportError):
    """The program has no definition of this checkpoint, which torch.export may still capture."""


def find_program() -> str:
    program = os.environ.get("FERRY_PROGRAM") or Path(__file__).parent / "native/bin/ferry"
    if not (os.path.isfile(program) and os.access(program, os.X_OK)):
        raise ExportError(
            f"there is no program at {program}; install Ferry with pip, "
            "or set FERRY_PROGRAM to the path of a `ferry` program"
        )
    return os.path.abspath(program)


def environment() -> dict[str, str]:
    """The program's environment, which leads it to the runtimes that pip has installed."""
    variables = dict(os.environ)
    for variable, package, pattern in _RUNTIMES:
        if variable not in variables and (library := _find_in_package(package, pattern)):
            variables[variable] = str(library)
    return variables


def _find_in_package(package: str, pattern: str) -> Path | None:
    try:
        spec = importlib.util.find_spec(package)
    except ValueError:  # Something without a spec stands in for it in sys.modules.
        return None
    folders = (spec.submodule_search_locations if spec else None) or []
    return min((file for folder in folders for file in Path(folder).glob(pattern)), default=None)


def run(words: Sequence[str], folder: Path | None = None) -> str:
    """Returns the program's standard output, or raises its error."""
    done = subprocess.run(
        [find_program(), *words],
        cwd=folder,
        env=environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode == 0:
        return done.stdout
    cause = done.stderr.strip().removeprefix("error: ")
    if done.returncode == FOUND_A_DIFFERENCE:
        raise VerificationError(cause)
    if done.returncode < 0:
        cause = f"the ferry program was ended by signal {-done.returncode}\n{cause}"
    raise (NeedsCapture if _asks_for_capture(done.stdout) else ExportError)(cause)


def _asks_for_capture(output: str) -> bool:
    try:
        return json.loads(output).get("needs_capture", False)
    except ValueError:  # Only `--json` prints JSON, and not for a wrong flag.
        return False


def export(words: Sequence[str], folder: Path | None = None) -> dict[str, Any]:
    return json.loads(run(["export", *words, "--json"], folder))
