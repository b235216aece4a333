"""Makes the programs and libraries of a bundle meet manylinux_2_28, or says why they cannot.

The libraries need a newer C++ runtime than that policy lets a host have, so a bundle carries its
own, and its search path prefers that copy. auditwheel takes every required version of libstdc++ for
a demand on the host, though. So the newer ones are dropped, and their symbols are found by name.
"""

import sys
from pathlib import Path

import lief

NEWEST_VERSIONS = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}


def is_too_new(version: str) -> bool:
    family, _, number = version.partition("_")
    parts = tuple(int(part) for part in number.split(".") if part.isdigit())
    return parts > NEWEST_VERSIONS.get(family, parts)


def conform(file: Path, libraries: Path) -> None:
    binary = lief.ELF.parse(file)
    if binary is None:
        sys.exit(f"error: {file} is neither a program nor a library")
    too_new = [
        (needed, version.name)
        for needed in binary.symbols_version_requirement
        for version in needed.get_auxiliary_symbols()
        if is_too_new(str(version.name))
    ]
    for needed, name in too_new:
        if not (libraries / needed.name).exists():
            sys.exit(f"error: {file.name} needs {name!s} of the host's {needed.name}")
        for version in binary.symbols_version:
            if version.has_auxiliary_version and version.symbol_version_auxiliary.name == name:
                version.as_global()
        needed.remove_aux_requirement(name)
    if too_new:
        binary.write(file)


def main() -> None:
    bundle = Path(sys.argv[1])
    for file in [*bundle.glob("bin/*"), *bundle.glob("lib/*")]:
        conform(file, bundle / "lib")


if __name__ == "__main__":
    main()
