"""Runs clang-tidy on all cores, and skips the files that have passed unchanged."""

import argparse
import functools
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# What Bazel defines for single targets.
STRING_DEFINES = re.compile(r"\bFERRY_[A-Z0-9_]+(?==')")
# Most files reach these, so parsing them once saves a third of the time. A longer list loses
# that again, since clang-tidy loads all of it for each file.
COMMON_HEADERS = """
    algorithm array cmath filesystem functional map memory optional ranges set span string variant
    vector absl/container/flat_hash_map.h absl/container/flat_hash_set.h absl/status/statusor.h
    absl/strings/str_cat.h absl/strings/str_join.h
"""


@functools.cache
def direct_includes(file: Path) -> list[Path]:
    names = re.findall(r'^#include "ferry/(.+)"', file.read_text(), re.MULTILINE)
    paths = [Path(folder, name) for name in names for folder in (".", "api")]
    return [path for path in paths if path.exists()]


def digest(file: Path, settings: str) -> str:
    """Covers the file and every header of the project that it reaches."""
    reached = {file}
    pending = [file]
    while pending:
        new = set(direct_includes(pending.pop())) - reached
        reached |= new
        pending += new
    hasher = hashlib.sha256(settings.encode())
    for path in sorted(reached):
        hasher.update(bytes(path) + path.read_bytes())
    return hasher.hexdigest()


def flags_for(file: Path, libraries: Path) -> list[str]:
    build = file.with_name("BUILD")
    names = STRING_DEFINES.findall(build.read_text()) if build.exists() else []
    return [
        "-std=c++20",
        "-DFERRY_ISA=portable",
        "-DONNX_ML=1",
        "-DONNX_NAMESPACE=onnx",
        *(f'-D{name}=""' for name in names),
        *(
            f"-isystem{libraries / 'include' / folder}"
            for folder in ("", "eigen3", "onnxruntime/core/session")
        ),
    ]


def cuda_flags(toolkit: Path) -> list[str]:
    """The host's pass over a .cu file parses the kernels too."""
    return [
        "-xcuda",
        "--cuda-host-only",
        "-nocudalib",
        f"--cuda-path={toolkit}",
        *(f"-isystem{folder}" for folder in toolkit.glob("targets/*/include")),
    ]


def precompile(header: Path, libraries: Path) -> Path:
    header.write_text("".join(f"#include <{name}>\n" for name in COMMON_HEADERS.split()))
    compiled = header.with_suffix(".pch")
    command = ["clang-22", "-xc++-header", "-fpch-instantiate-templates", str(header)]
    subprocess.run([*command, "-o", compiled, *flags_for(header, libraries)], check=True)
    return compiled


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libraries", type=Path, required=True)
    parser.add_argument("--cuda", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output(["clang-tidy", "--version"], text=True)
    settings = version + Path(".clang-tidy").read_text()

    def passes(file: Path, include: str, common: Path) -> bool:
        flags = flags_for(file, options.libraries)
        stamp = options.cache / digest(file, settings + " ".join(flags))
        if stamp.exists():
            return True
        command = ["clang-tidy", "--quiet", "--config-file=.clang-tidy", str(file)]
        flags += cuda_flags(options.cuda) if file.suffix == ".cu" else ["-include-pch", str(common)]
        result = subprocess.run(
            [*command, "--", f"-I{include}", f"-I{include}/api", *flags],
            capture_output=True,
            text=True,
        )
        if result.returncode == 0:
            stamp.touch()
        else:
            print((result.stdout or result.stderr).replace(f"{include}/ferry/", ""), flush=True)
        return result.returncode == 0

    with tempfile.TemporaryDirectory() as include:
        Path(include, "ferry").symlink_to(Path.cwd())
        # Users include api/ferry.h as ferry/ferry.h.
        Path(include, "api").mkdir()
        Path(include, "api/ferry").symlink_to(Path.cwd() / "api")
        # Clang's CUDA prelude includes this header of cuRAND, which Ferry does not install.
        Path(include, "curand_mtgp32_kernel.h").touch()
        common = precompile(Path(include, "common.h"), options.libraries)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            results = list(pool.map(lambda file: passes(file, include, common), options.files))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
